"""The lock by which commands take turns in one folder."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path


@contextmanager
def locked(folder: Path, tell: Callable[[str], None]) -> Iterator[None]:
    """SQLite's own lock, on an empty file: it works on every system, and goes with a process that is killed."""
    with closing(sqlite3.connect(folder / ".lock", timeout=0.2)) as lock:
        if not _take(lock):
            tell(f"Another command is using {folder}. Waiting for it to end.")
            while not _take(lock):
                pass
        yield


def _take(lock: sqlite3.Connection) -> bool:
    try:
        lock.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True
