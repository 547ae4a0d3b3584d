"""The folder that a run leaves behind, and the record of the files that metaopt wrote in it.

No other file there is ever replaced or deleted. The record lists each file's name and hash, so a file that the user has
edited counts as theirs. A line is added before its file is moved into place, so that a kill or a second command cannot
leave a file of ours unlisted.
"""

import hashlib
import itertools
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from os.path import expanduser
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote, unquote

from metaopt.errors import InputError
from metaopt.files.atomic import sync

RUNS = Path("runs")
LOCK = ".metaopt-lock"
RECORD = ".metaopt-files"
KEPT_FROM_0_1 = "written-by-0.1.0"

_SCRATCH = ".metaopt-update-"
_LINE = re.compile(r"^([0-9a-f]{64})  ((?!/|.*\.\./)\S+)$", re.MULTILINE)
_SECTIONS = "confirmation|effects|ranking|medians|held-out|pairs|details|failures"
# Release 0.1.0 kept no record. For the file that marks each kind of its folders: its files, and what each contains.
_WRITTEN_BY_0_1 = {
    "results.sqlite": {
        r"report\.html": rb"default-src 'none'; img-src data:",
        r"(results|confirmation)\.csv": rb"\A\w+,\w+,\w+,seed,",
        r"tables/(summary|ranking|pairs|pairs-within)\.csv": rb"\A\w+,[\w,]*(runs,failed|effect)\b",
        rf"tables/({_SECTIONS})\.(md|tex)": rb"\A(### |\\begin\{table\}\[htbp\])",
        r"figures/(effects|heat-maps|ranks|boxes|convergence|targets)\.(svg|pdf)": rb"Matplotlib",
    },
    "run.json": {
        r"(run|result|calibration|training)\.json": rb'"format": 1',
        r"(coefficients|convergence)\.csv": rb"\A(name,value,low,high|evals,best_value)",
        r"(projects|loss)\.csv": rb"\A(project,size,actual,estimate,mre|epoch,searched_training)",
        r"(convergence|estimates|loss)\.png": rb"Matplotlib",
    },
}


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
            (parent / RECORD).touch(exist_ok=False)
            return parent
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{slug(label)}".rstrip("-")
    for number in itertools.count(1):
        folder = parent / (f"{name}-{number}" if number > 1 else name)
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def slug(text: str) -> str:
    """Any text as part of a file's name."""
    return re.sub(r"[^A-Za-z0-9]+", "-", text).strip("-")[:60]


def nearby(folder: Path) -> Path:
    """The path from the working directory, if the folder lies below that."""
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


def remove_unused(folder: Path) -> None:
    """Take back a folder from `new_folder` in which nothing was written."""
    if all(path.name in (RECORD, LOCK) for path in folder.iterdir()):
        for name in RECORD, LOCK:
            (folder / name).unlink(missing_ok=True)
        if folder.parent.name == RUNS.name:
            folder.rmdir()


@contextmanager
def updating(folder: Path, replaces: tuple[str, ...] = ()) -> Iterator[Path]:
    """Yield an empty scratch folder, whose files then move into `folder`: all of them, or none if one is refused.

    Our earlier files whose names start with one of `replaces` are deleted unless they were written again.
    Writes to the scratch folder join this update, so that many files wait for the disk only once.
    """
    folder.mkdir(parents=True, exist_ok=True)
    if any(part.startswith(_SCRATCH) for part in folder.parts[-2:]):
        yield folder
        return
    with TemporaryDirectory(prefix=_SCRATCH, dir=folder) as name:
        scratch = Path(name)
        yield scratch
        new = {each: _hash(scratch / each) for each in _files_in(scratch, "**/*")}
        record = Record(folder)
        record.refuse_others(each for each in new if _hash(folder / each) != new[each])
        record.add(new)
        sync(record.path, *(scratch / each for each in new))
        for each in new:
            (folder / each).parent.mkdir(parents=True, exist_ok=True)
            (scratch / each).replace(folder / each)
    sync(*{folder / parent for each in new for parent in Path(each).parents})
    record.delete(each for each in record.hashes if each.startswith(replaces) and each not in new)


class Record:
    """A folder's record, which is begun if there is none."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / RECORD
        self.hashes: dict[str, set[str]] = {}  # of every content that a file has had
        if not self.path.exists():
            self.add(_adopt(folder))
            self.path.touch()
        for digest, name in _LINE.findall(self.path.read_text("ascii", "replace")):
            self.hashes.setdefault(unquote(name), set()).add(digest)

    def owns(self, name: str) -> bool:
        """Whether a file is as we wrote it."""
        return name in self.hashes and _hash(self.folder / name) in self.hashes[name]

    def refuse_others(self, names: Iterable[str]) -> None:
        """Raise an `InputError` if writing one of these would replace a file that is not ours."""
        for name in names:
            if os.path.lexists(self.folder / name) and not self.owns(name):
                why = "was changed after metaopt wrote it" if name in self.hashes else "was not written by metaopt"
                raise InputError(f"{self.folder / name} {why}, so it is not replaced: rename or move it, and try again")

    def add(self, hashes: Mapping[str, str]) -> None:
        lines = [
            f"{digest}  {quote(name)}" for name, digest in hashes.items() if digest not in self.hashes.get(name, ())
        ]
        if lines:
            with self.path.open("a", encoding="ascii") as file:
                file.write("\n".join(["", *lines, ""]))  # on a fresh line, in case a power cut tore the last

    def delete(self, names: Iterable[str]) -> None:
        """Delete those of the files that are ours, and the folders that this empties."""
        for name in filter(self.owns, names):
            (self.folder / name).unlink(missing_ok=True)
            with suppress(OSError):
                for parent in Path(name).parents[:-1]:
                    (self.folder / parent).rmdir()


def _adopt(folder: Path) -> dict[str, str]:
    """The hashes of what release 0.1.0 wrote. Nothing shows whether the user has edited it, so a copy is kept."""
    known = [each for mark, files in _WRITTEN_BY_0_1.items() if (folder / mark).exists() for each in files.items()]
    if not known:
        return {}
    adopted = {}
    for name in [*_files_in(folder, "*"), *_files_in(folder, "*/*")]:
        if any(re.fullmatch(called, name) and re.search(text, (folder / name).read_bytes()) for called, text in known):
            copy = folder / KEPT_FROM_0_1 / name
            if not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(folder / name, copy)
                sync(copy)
            adopted[name] = _hash(copy)
    return adopted


def _files_in(folder: Path, pattern: str) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.glob(pattern) if path.is_file())


def _hash(path: Path) -> str:
    """The SHA-256 of a plain file. For anything else it is empty."""
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
