"""Writing and reading stored files: whole or not at all, and with a format version."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from metaopt.errors import InputError
from metaopt.files.folder import updating
from metaopt.package import DISTRIBUTION

_PACKAGES = (DISTRIBUTION, "numpy", "numba", "llvmlite", "scipy", "pandas", "scikit-learn", "matplotlib")


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """Turn a failure to write into a message with the folder. A full disk names no file by itself."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror or error}") from error


def write_bytes(path: Path, content: bytes) -> None:
    """Write a file in a run's folder. One of that name that is not ours is refused: see `folder.Record`."""
    with updating(path.parent) as scratch:
        (scratch / path.name).write_bytes(content)


def write_text(path: Path, text: str) -> None:
    """Write text in UTF-8, as `write_bytes` does."""
    write_bytes(path, text.encode(errors="backslashreplace"))


def to_json(document: object) -> str:
    """Strict JSON: NumPy values become plain ones, and NaN and infinities null."""
    return json.dumps(_plain(document), indent=2, allow_nan=False) + "\n"


def _plain(value: object) -> object:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, Path) else value


def read_json(path: Path, newest_format: int) -> dict[str, Any]:
    """A stored document, refused if it is damaged or its `format` is newer than this release knows."""
    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from None
    check_format(path, document.get("format") if isinstance(document, dict) else None, newest_format)
    return document


@cache
def our_version() -> str:
    """The version of the installed release."""
    from importlib.metadata import version

    return version(DISTRIBUTION)


def check_format(path: Path, found: object, newest: int) -> None:
    """Refuse a file whose format version is missing, or newer than this release reads."""
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{path} is damaged, or was not written by metaopt: it has no format version")
    if found > newest:
        raise InputError(f"{path} has format {found}, and this metaopt reads up to {newest}: upgrade metaopt")


def environment(*plugins: str) -> dict[str, str]:
    """The versions of Python, of the libraries that a result may depend on and of more packages, and the platform."""
    import platform
    from importlib.metadata import PackageNotFoundError, version

    found = {"python": platform.python_version()}
    for package in dict.fromkeys(filter(None, _PACKAGES + plugins)):
        with suppress(PackageNotFoundError):
            found["metaopt" if package == DISTRIBUTION else package] = version(package)
    return found | {"platform": f"{platform.system()} {platform.machine()}"}
