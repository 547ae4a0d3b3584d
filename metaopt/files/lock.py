"""The lock by which commands take turns in one folder."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from metaopt.errors import InputError
from metaopt.files import messages

LOCK = ".metaopt-lock"


@contextmanager
def locked(folder: Path, wait: bool = True) -> Iterator[None]:
    """Have a folder to oneself. If another command has it, say so and `wait`, or else raise an `InputError`.

    This is SQLite's own lock on an empty file, which works on every system and goes with a process that is killed.
    """
    with ExitStack() as stack:
        try:
            lock = stack.enter_context(closing(sqlite3.connect(folder / LOCK, timeout=0.2)))
            if not _take(lock):
                if not wait:
                    raise InputError(f"another command is using {folder}: wait for it to end")
                messages.inform(f"Another command is using {folder}. Waiting for it to end.")
                while not _take(lock):
                    pass
        except sqlite3.Error as error:
            raise InputError(f"cannot write in {folder}: {error}. Is the folder read-only, or the disk full?") from None
        yield


def _take(lock: sqlite3.Connection) -> bool:
    try:
        lock.execute("PRAGMA journal_mode = OFF")  # nothing is written, so no second file is needed
        lock.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True
