"""A user's file that travels with a task, so that a worker needs no shared disk."""

from __future__ import annotations

import atexit
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from metaopt.core.errors import InputError
from metaopt.core.storage import replacing
from metaopt.experiments.plan import digest

MAX_BYTES = 500_000_000


@dataclass(frozen=True)
class CarriedFile:
    """Equal, and hashable, by path and digest: a worker can remember what it made of one."""

    path: str
    digest: str
    contents: bytes = field(compare=False, repr=False)

    @classmethod
    def read(cls, given: str | Path) -> CarriedFile:
        path = Path(given).expanduser().absolute()
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{given} is past the limit of {MAX_BYTES // 10**6} MB for a file that is sent to workers")
        contents = path.read_bytes()
        return cls(str(path), digest(contents), contents)

    def place(self) -> Path:
        """The file itself, with its neighbours, if it is here and unchanged. Otherwise a copy of the same name."""
        original = Path(self.path)
        with suppress(OSError):
            if original.read_bytes() == self.contents:
                return original
        copy = _scratch() / self.digest / original.name
        copy.parent.mkdir(parents=True, exist_ok=True)
        with replacing(copy) as unfinished:
            unfinished.write_bytes(self.contents)
        return copy


@cache
def _scratch() -> Path:
    folder = tempfile.mkdtemp(prefix="metaopt-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
