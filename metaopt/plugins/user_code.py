"""Running a user's own Python file, and naming the place in it where something went wrong."""

import ast
import re
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib import invalidate_caches
from os.path import expanduser
from pathlib import Path
from types import ModuleType

from metaopt.errors import InputError
from metaopt.package import RUN_FROM

Sources = tuple[tuple[str, bytes], ...]

_NUMBA_NOISE = re.compile(r"\x1b\[[0-9;]*m|Failed in nopython mode.*\n|\n\n(?s:.*)")  # colours, and its call stack
_brought: dict[str, tuple[Path, list[bytes]]] = {}  # users' top-level modules, with their folder and their sources
_loading = threading.RLock()  # running a file changes sys.path and sys.modules


def split_source(source: str) -> tuple[Path, str]:
    """The path and the object's name in `model.py:cost`. The name may be empty."""
    found = re.fullmatch(r"(.*\.py):(.*)", source, re.IGNORECASE | re.DOTALL)
    if not found:
        return Path(expanduser(source)), ""
    return Path(expanduser(found[1])), found[2].strip()


def local_sources(path: Path) -> dict[str, bytes]:
    """The contents of a file and of the modules beside it that it imports, directly or not, by relative path."""
    found: dict[str, bytes] = {}
    waiting = [path]
    for each in waiting:
        relative = each.relative_to(path.parent).as_posix()
        if relative not in found:
            found[relative] = each.read_bytes()
            for name in sorted(_imported_names(found[relative]) - {"metaopt", *sys.stdlib_module_names}):
                waiting += [*path.parent.glob(f"{name}.py"), *sorted(path.parent.glob(f"{name}/**/*.py"))]
    return found


def write_files(contents: Mapping[str, bytes], folder: Path) -> None:
    """Write files such as those of `local_sources` into a folder, each at its relative path."""
    for relative, content in contents.items():
        (folder / relative).parent.mkdir(parents=True, exist_ok=True)
        (folder / relative).write_bytes(content)


@lru_cache(maxsize=256)
def _imported_names(source: bytes) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # running the file says where
        return set()
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {module.partition(".")[0] for module in modules}


def load_module(path: Path) -> ModuleType:
    """The file as a module. It runs once, and again only if it or a module beside it has been edited."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    with _loading, blaming(path):
        return _run(path.absolute(), tuple(local_sources(path).items()))


@lru_cache(maxsize=32)
def _run(path: Path, sources: Sources) -> ModuleType:
    _make_way(path, sources)
    sys.path[:] = [str(path.parent), *(entry for entry in sys.path if entry != str(path.parent))]
    invalidate_caches()
    is_free = path.stem in _brought and path.stem not in sys.stdlib_module_names
    if is_free and path.stem in sys.modules:  # a neighbour has imported it
        return sys.modules[path.stem]
    module = ModuleType(path.stem if is_free else f"_user_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    # Stored bytecode would hide an edit that is made within a second and keeps the file's length.
    before = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        exec(compile(sources[0][1], path, "exec", dont_inherit=True), vars(module))
    except BaseException:
        sys.modules.pop(module.__name__, None)
        raise
    finally:
        sys.dont_write_bytecode = before
    _mark(module, path, sources)
    return module


def _mark(module: ModuleType, path: Path, sources: Sources) -> None:
    """Keep the source in the module and in those that it imported from beside it, so that workers get that text."""
    texts = {str(path.parent / relative): content for relative, content in sources}
    brought = [each for name, each in list(sys.modules.items()) if name.partition(".")[0] in _brought]
    for each in module, *brought:
        if getattr(each, "__file__", None) in texts:
            vars(each).setdefault(RUN_FROM, texts[str(each.__file__)])


def _make_way(path: Path, sources: Sources) -> None:
    """Forget the modules that could stand in for this file's own: another folder's `helpers`, or an older one.

    The others stay, so that the state of an algorithm can still be pickled once a problem's file has run too.
    """
    needed: dict[str, tuple[Path, list[bytes]]] = {}
    for relative, content in sorted(sources):
        top_level = relative.partition("/")[0].removesuffix(".py")
        _, contents = needed.setdefault(top_level, (path.parent, []))
        contents.append(content)
    outdated = {name for name in needed.keys() & _brought.keys() if needed[name] != _brought[name]}
    if any(_brought[name][0] == path.parent for name in outdated):  # edited, and its neighbours may have imported it
        outdated |= {name for name, (folder, _) in _brought.items() if folder == path.parent}
    for name in [name for name in sys.modules if name.partition(".")[0] in outdated]:
        del sys.modules[name]
    for name in outdated:
        del _brought[name]
    _brought.update({name: origin for name, origin in needed.items() if name not in sys.modules})


@dataclass(frozen=True)
class FileFunction:
    """A function in a user's file, which names the line on which it fails."""

    path: Path
    fun: Callable[..., object]

    def __call__(self, x: object, *args: object) -> object:
        try:
            return self.fun(x, *args)
        except (Exception, SystemExit) as error:
            raise explain(error, self.path) from error


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn a failure of the user's code into one message with its file and line."""
    path = path.absolute()  # that code may change the working directory
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, InputError | OSError | MemoryError) and not place_in(error, path):
            raise
        raise explain(error, path) from error


def explain(error: BaseException, path: Path) -> InputError:
    """One message, with the file and line, for a failure of code that was run from the file at an absolute path."""
    what = error.msg if isinstance(error, SyntaxError) else str(error)
    if hasattr(error, "loc"):  # one of numba's
        what = _NUMBA_NOISE.sub("", what)
    kind = "" if isinstance(error, InputError) else type(error).__name__
    explained = InputError(": ".join(filter(None, [place_in(error, path) or path.name, kind, what.strip()])))
    explained.__notes__ = list(getattr(error, "__notes__", ()))
    return explained


def place_in(error: BaseException, path: Path) -> str:
    """The innermost line of the user's own code on the way to the error, if there is one."""
    lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        lines.append((error.filename, error.lineno))
    if hasattr(getattr(error, "loc", None), "filename"):  # where numba could not compile
        lines.append((error.loc.filename, error.loc.line))  # type: ignore[attr-defined]
    names = list(local_sources(path)) if path.is_file() else [path.name]
    own = {str(path.parent / name): name for name in names}
    return next((f"{own[file]}, line {line}" for file, line in reversed(lines) if file in own), "")
