"""Replacing a file whole or not at all, also in a power cut."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

_TOGETHER = 16


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is written without error.

    Whatever is at `path` is lost, so a run's outputs go through `folder.updating` instead. A cache that checks its own
    files need not be `durable`, which waits for the disk.
    """
    scratch = path.with_name(f".{path.stem}-{os.urandom(4).hex()}{path.suffix}")
    try:
        yield scratch
        if durable:
            sync(scratch)
        scratch.replace(path)
        if durable:
            sync(path.parent)
    finally:
        scratch.unlink(missing_ok=True)


def sync(*paths: Path) -> None:
    """Wait until these files' contents, or these folders' lists of names, are on the disk."""
    if len(paths) == 1:
        return _sync(paths[0])
    with ThreadPoolExecutor(_TOGETHER) as threads:  # a disk serves many at once in little more time than one
        list(threads.map(_sync, paths))


def _sync(path: Path) -> None:
    is_folder = path.is_dir()
    with suppress(OSError) if is_folder else nullcontext():  # Windows and some network disks cannot sync a folder
        descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
