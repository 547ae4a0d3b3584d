"""Machine code on disk.

numba's own cache misses an edited callee or constant, fails on a damaged file or a read-only folder, and can mix
up entries that two processes write at once. Here an entry is one checksummed file, named by the fingerprint of the
code that it was compiled from. Trouble with an entry means compiling again, and is logged to `metaopt.compile`.
"""

import hashlib
import itertools
import os
import pickle
import secrets
import sys
from contextlib import suppress
from pathlib import Path

import numba
import numpy as np
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from metaopt.compiler.caching import Source, describe_types, log, warn_of_failure
from metaopt.compiler.fingerprint import Walk
from metaopt.compiler.generic import Context
from metaopt.compiler.options import Options
from metaopt.files.atomic import replacing

_VERSIONS_KEPT = 32  # of one function for one signature: closures, sizes, and the last edits


def _number_functions_anew() -> None:
    """numba tells symbols apart by a count from 1, so code that another process cached could take a symbol's place."""
    FunctionIdentity._unique_ids = itertools.count(secrets.randbits(48))


_number_functions_anew()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_number_functions_anew)


class DiskCache(NullCache):
    """The cache of one function under some options. `result` is the class of what it holds."""

    def __init__(self, source: Source, options: Options, result: type[CompileResult]) -> None:
        self._source = source
        self._options = options
        self._result = result
        self._home = source.home
        self._compiled_from: set[str] = set()  # the fingerprints under which it was compiled in this process

    def load_overload(self, signature: object, context: Context) -> CompileResult | None:
        context.refresh()
        try:
            self._compiled_from.add(digest := self._walk().digest)
            if (path := self._path(signature, context, digest)) and path.exists():
                stored = path.read_bytes()
                if stored[:32] != hashlib.sha256(stored[32:]).digest():
                    raise ValueError("an entry is damaged")
                return self._result._rebuild(context, *pickle.loads(stored[32:]))
        except Exception as error:
            warn_of_failure(error)
        log.info("compiling %s", self._home.__qualname__)
        return None

    def save_overload(self, signature: object, compiled: CompileResult) -> None:
        if compiled.library.has_dynamic_globals or compiled.lifted:  # it holds addresses in this process
            return
        try:
            walk = self._walk()
            if _is_current(walk) and (path := self._path(signature, compiled.target_context, walk.digest)):
                code = dumps(compiled._reduce())
                with replacing(path, durable=False) as scratch:
                    scratch.write_bytes(hashlib.sha256(code).digest() + code)
                _remove_old_versions(path)
        except Exception as error:
            warn_of_failure(error)

    def _walk(self) -> Walk:
        return Walk([*self._source, self._options])

    def _path(self, signature: object, context: Context, digest: str) -> Path | None:
        """Return an entry's file, or None for a function that was typed at a prompt, and so has no folder."""
        try:
            folder = CompileResultCacheImpl(self._home).locator.get_cache_path()
        except RuntimeError:
            if os.path.exists(self._home.__code__.co_filename):
                raise OSError("no folder for it is writable; name one in NUMBA_CACHE_DIR") from None
            return None
        machine = context.codegen().magic_tuple(), numba.config.BOUNDSCHECK, sys.version, numba.__version__
        kind = describe_types(signature), self._result.__name__, self._home.__module__, machine, np.__version__
        variant = hashlib.sha256(repr(kind).encode()).hexdigest()[:16]
        name = f"{Path(self._home.__code__.co_filename).stem}.{self._home.__name__.strip('<>')}"
        return Path(folder, f"{name}-{variant}-{digest[:32]}.nbc")


def _is_current(walk: Walk) -> bool:
    """False if a callee was compiled before one of its globals changed: its caller now holds the old value."""
    callees = (getattr(value, "__dict__", {}).get("callee") for _, value in walk.reached.values())
    caches = (getattr(callee, "_cache", None) for callee in callees)
    return all(each._compiled_from <= {each._walk().digest} for each in caches if isinstance(each, DiskCache))


def _remove_old_versions(path: Path) -> None:
    stem = path.name.rpartition("-")[0]
    versions = [path.with_name(name) for name in os.listdir(path.parent) if name.startswith(stem)]
    if len(versions) > _VERSIONS_KEPT:
        with suppress(FileNotFoundError):  # another process is at it too
            min(versions, key=os.path.getmtime).unlink()
