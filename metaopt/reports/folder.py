"""The folder that a run leaves behind, and the record of what it ran on."""

import itertools
import platform
import re
import time
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from os.path import expanduser
from pathlib import Path

from metaopt.errors import InputError
from metaopt.plugins.catalogue import DISTRIBUTION

RUNS = Path("runs")

_CLAIM = ".metaopt-run"
_PACKAGES = (DISTRIBUTION, "numpy", "numba", "llvmlite", "scipy", "pandas", "scikit-learn", "matplotlib")


def new_folder(out: Path | str | None, label: str) -> Path:
    """A folder that no other run has: `out` itself if it is new or empty, else a dated one in it, or under runs/."""
    parent = RUNS if out is None else Path(expanduser(out))
    try:
        return _claim(parent, label, itself=out is not None)
    except OSError as error:
        why = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"cannot keep results in {parent} ({why}): choose another folder with --out") from error


def _claim(parent: Path, label: str, itself: bool) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    if itself and not any(parent.iterdir()):
        with suppress(FileExistsError):  # another run got there first
            (parent / _CLAIM).touch(exist_ok=False)
            return parent
    name = time.strftime("%Y%m%d-%H%M%S-") + re.sub(r"[^A-Za-z0-9]+", "-", label)[:60]
    for number in itertools.count(1):
        folder = parent / (name.rstrip("-") + (f"-{number}" if number > 1 else ""))
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def nearby(folder: Path) -> Path:
    """The path from the working directory, if the folder lies below that."""
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


def environment(*plugins: str) -> dict[str, str]:
    """The versions of Python, of the libraries that a result may depend on and of more packages, and the platform."""
    found = {"python": platform.python_version()}
    for package in dict.fromkeys(filter(None, _PACKAGES + plugins)):
        with suppress(PackageNotFoundError):
            found["metaopt" if package == DISTRIBUTION else package] = version(package)
    return found | {"platform": f"{platform.system()} {platform.machine()}"}


def remove_unused(folder: Path) -> None:
    """Take back a folder from `new_folder` in which nothing was written."""
    if all(path.name == _CLAIM for path in folder.iterdir()):
        (folder / _CLAIM).unlink(missing_ok=True)
        if folder.parent.name == RUNS.name:
            folder.rmdir()
