"""The user's own modules: finding them and their source here, and importing them from that source on a worker."""

import dis
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path
from tempfile import TemporaryDirectory
from types import CodeType, ModuleType
from typing import NamedTuple

from metaopt.evaluation.pools.generators import seeded_import
from metaopt.package import RUN_FROM, is_ours


class ModuleSource(NamedTuple):
    """What a worker needs to import a module."""

    file: str | None
    folders: list[str] | None  # of a package
    text: bytes


class Import(NamedTuple):
    """An import statement."""

    module: str
    names: tuple[str, ...]  # after `from module import`

    @property
    def modules(self) -> list[str]:
        """The modules that it may load, since each of the names may be one."""
        return [self.module, *(f"{self.module}.{name}" for name in self.names)]


def is_users(module: ModuleType) -> bool:
    """Whether a module is the user's own Python: not ours, not installed, not compiled, and not the main script."""
    about = vars(module)
    name = about.get("__name__", "__main__")
    package = name.partition(".")[0]
    if is_ours(name) or package in ("__main__", "__mp_main__") or package in sys.stdlib_module_names:
        return False
    if about.get("__file__") or about.get("__path__"):
        return _is_users_place(about.get("__file__"), about.get("__path__"))
    if package != name:  # libraries make submodules of all kinds while they run
        return package in sys.modules and is_users(sys.modules[package])
    return about.get("__spec__") is None


def _is_users_place(file: str | None, folders: Sequence[str] | None) -> bool:
    from metaopt.compiler.fingerprint import is_installed  # which imports numba, and no worker gets here

    if file is None:
        return not any(is_installed(f"{folder}/__init__.py") for folder in folders or ())
    return file.lower().endswith(".py") and not is_installed(file)


def source_of(module: ModuleType) -> ModuleSource | None:
    """Return the source of a loaded module, or None if a worker cannot or must not run it."""
    about = vars(module)
    if getattr(about.get("__spec__"), "_initializing", False):  # running it would start this run again
        return None
    if RUN_FROM in about:
        return ModuleSource(about["__file__"], about.get("__path__"), about[RUN_FROM])
    return _read(about.get("__file__"), about.get("__path__"))


def find_source(name: str, folders: list[str] | None) -> ModuleSource | None:
    """Return the source of a user's module that is not loaded, without running it. `folders` are its package's."""
    if folders is None and (is_ours(name) or name in sys.stdlib_module_names):
        return None
    spec = PathFinder.find_spec(name.rpartition(".")[2], folders)
    if spec is None:
        return None
    # A namespace package would look for its folders anew, as if it had no parent.
    its_folders = getattr(spec.submodule_search_locations, "_path", spec.submodule_search_locations)
    return _read(spec.origin, its_folders) if _is_users_place(spec.origin, its_folders) else None


def _read(file: str | None, folders: Sequence[str] | None) -> ModuleSource | None:
    if file is None:
        return None if folders is None else ModuleSource(None, list(folders), b"")
    try:
        return ModuleSource(file, None if folders is None else list(folders), Path(file).read_bytes())
    except OSError:
        return None


@lru_cache(maxsize=256)
def imports_in_text(text: bytes, package: str | None) -> list[Import]:
    """List the imports in a module's source."""
    try:
        return imports_in_code(compile(text, "", "exec", dont_inherit=True), package)
    except (SyntaxError, ValueError):  # importing it says where
        return []


@lru_cache(maxsize=1024)
def imports_in_code(code: CodeType, package: str | None) -> list[Import]:
    """List the imports in code and in its inner functions, with those that name their module in a constant."""
    found = []
    if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                with suppress(ImportError):  # a relative import outside a package
                    found.append(Import(resolve_name("." * level.argval + step.argval, package), names.argval or ()))
    imports_by_name = not {"import_module", "__import__"}.isdisjoint(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            found += imports_in_code(constant, package)
        elif imports_by_name and isinstance(constant, str) and all(map(str.isidentifier, constant.split("."))):
            found.append(Import(constant, ()))
    return found


class Importer(MetaPathFinder, Loader):
    """Imports the user's modules on a worker, from the sources that were sent."""

    def __init__(self, sources: dict[str, ModuleSource]) -> None:
        self.sources = sources
        self.modules: dict[str, ModuleType] = {}  # while it is not active

    @contextmanager
    def active(self) -> Iterator[None]:
        """Put these modules in place of the process's own of the same names, which an executor's other work needs."""
        theirs = self._swap(self.modules)
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            self.modules = self._swap(theirs)

    def _swap(self, modules: dict[str, ModuleType]) -> dict[str, ModuleType]:
        before = {name: sys.modules.pop(name) for name in self.sources if name in sys.modules}
        sys.modules.update(modules)
        return before

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.sources:
            return None
        file, folders, text = self.sources[name]
        if file is not None and not Path(file).is_file():  # on another machine; numba's own cache needs a file
            file = str(Path(self._copies.name, f"{name}.py"))
            Path(file).write_bytes(text)
        spec = ModuleSpec(name, self, origin=file)
        spec.has_location = file is not None
        spec.submodule_search_locations = folders
        return spec

    def exec_module(self, module: ModuleType) -> None:
        text = self.sources[module.__name__].text
        with seeded_import():
            exec(compile(text, vars(module).get("__file__") or "", "exec", dont_inherit=True), vars(module))

    @cached_property
    def _copies(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="metaopt-")
