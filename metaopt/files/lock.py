"""The locks by which commands take turns in one folder, and runs in one log."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from metaopt.errors import InputError
from metaopt.files import messages
from metaopt.files.folder import LOCK
from metaopt.files.storage import writing_in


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


@contextmanager
def locked_log(path: Path, seconds: float = 0.0) -> Iterator[None]:
    """Have a log to oneself, or raise an `InputError` after waiting that long. The lock goes with a killed process.

    It is held on a hidden file beside the log, which may therefore be read and replaced meanwhile.
    """
    from filelock import FileLock, Timeout

    real = path.resolve()
    lock = FileLock(real.with_name(f".{real.name}.lock"), thread_local=False)
    with writing_in(path.parent):
        real.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(seconds, poll_interval=0.01)
        except Timeout:
            raise InputError(f"another run is writing the log {path}: wait for it to end") from None
    try:
        yield
    finally:
        lock.release()
