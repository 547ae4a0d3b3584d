"""Carrying a function to another process as it is now, with the state of the user's own modules.

Importing a module again loses what the program has changed in it. Pickling it by value loses what its import does,
such as setting a library's precision, and fails on a lock or an open file. So a worker does both:

1. It imports each of the user's modules that the function reaches, from the source that was sent.
2. It sets every global and class attribute of those modules to the value that it has here. Functions go by value too,
   and read the globals of the worker's module.

Classes, numba's functions and handles such as locks are not copied. They are pickled as their `Address`, where the
worker finds its own. Any other value that cannot be pickled is refused by name, once the function uses it.
"""

import ctypes
import inspect
import io
import marshal
import pickle
import random
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from enum import EnumMeta
from functools import cached_property, partial
from importlib import import_module
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple, NoReturn

import cloudpickle
import numpy as np

from metaopt.core.entry_points import from_files
from metaopt.errors import InputError
from metaopt.evaluation.pools import modules
from metaopt.package import RUN_FROM

# What an import makes as well as the program could, since it holds no data of its own.
_HANDLES = (
    *(type(threading.Lock()), type(threading.RLock()), threading.Condition, threading.Semaphore, threading.local),
    *(Executor, cached_property, ctypes.CDLL, ctypes._CFuncPtr),  # type: ignore[attr-defined]
    *(io.FileIO, io.BufferedReader, io.BufferedWriter, io.BufferedRandom),
)
_ATOMS = type(None), bool, int, float, complex, str, bytes, tuple  # equal ones may be one object
_FUNCTION_FIELDS = "__name__", "__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__", "__dict__"

_registering = threading.RLock()
_refusals: list[InputError] = []  # on a worker: raised in the call under way, which may have caught them


class NotPortable(InputError):
    """The work cannot reach a worker, so no call of it is to blame."""


class Address(NamedTuple):
    """Where an object is found after an import, and what must be there."""

    path: tuple[str, ...]  # a module, and then attributes
    label: str


class Assignment(NamedTuple):
    """An attribute of a module, class or object, with the value that it has here."""

    owner: object
    name: str
    value: object


class Shipment:
    """Packs a function for workers once, and then the arguments of each call. It may raise `NotPortable`.

    The `shared` objects go with the function, and arguments only refer to them.
    """

    def __init__(self, function: object, shared: Sequence[object] = ()) -> None:
        self.sources: dict[str, modules.ModuleSource] = {}
        self.carried: dict[int, ModuleType] = {}  # by the id of their globals
        self.addresses: dict[int, Address | int] = {}  # by id: an address, or an index into `shared`
        self._placed: list[object] = [*shared]  # or their ids could be used again
        self.has_shared = bool(shared)
        self._sought: set[str] = set()
        self.met: dict[int, object] = {}  # by id, the functions, classes and modules that have been followed
        self.function = self._pack((shared, function))
        self.addresses |= {id(each): index for index, each in enumerate(shared)}

    def arguments(self, arguments: tuple[object, ...]) -> bytes:
        """Pack the arguments of a call."""
        file = io.BytesIO()
        try:
            if not self.has_shared:  # then they are plain data, such as points, and this is quicker
                return cloudpickle.dumps(arguments)
            _Pickler(file, self, follow=False).dump(arguments)
        except Exception as error:
            raise self._refusal(arguments, error) from error
        return file.getvalue()

    def _pack(self, work: object) -> bytes:
        """Pickle the state of the modules and then the work, until that leads to no further module."""
        while True:
            known = list(self.carried.values())
            file = io.BytesIO()
            with _by_value(known):
                self._place_what_imports_make(known)
                assignments = [each for module in known for each in self._assignments(module, (module.__name__,))]
                pickler = _Pickler(file, self)
                try:
                    pickler.dump(assignments)
                    pickler.dump(work)
                except Exception as error:
                    if len(self.carried) == len(known):
                        raise self._refusal(work, error) from error
            if len(self.carried) == len(known):
                return pickle.dumps((self.sources, file.getvalue()))
            if known:
                self._carry_what_they_hold(len(known))

    def _carry_what_they_hold(self, first: int) -> None:
        """Carry the modules to which the values of the latest ones lead, so that each link costs no pass over all."""
        while latest := list(self.carried.values())[first:]:
            first += len(latest)
            with _by_value(list(self.carried.values())):
                self._place_what_imports_make(latest)
                for module in latest:
                    list(self._assignments(module, (module.__name__,)))

    def carry(self, module: ModuleType | None) -> None:
        """Send a module's state, if it is the user's, and likewise for its package and all that it imports."""
        if not isinstance(module, ModuleType) or id(vars(module)) in self.carried or not modules.is_users(module):
            return
        self.carried[id(vars(module))] = module
        name = module.__name__
        if sys.modules.get(name) is not module:  # another file of this name has taken its place
            return
        source = modules.source_of(module)
        self.sources[name] = source or modules.ModuleSource(None, vars(module).get("__path__"), b"")
        self.carry(sys.modules.get(name.rpartition(".")[0]))
        self.follow(self._imports_of(name))

    def follow(self, imports: Iterable[modules.Import]) -> None:
        """Send the user's modules among those that some code imports."""
        for statement in imports:
            for name in statement.modules:
                self._seek(name)

    def _seek(self, name: str) -> None:
        if not name or name in self._sought:
            return
        self._sought.add(name)
        package = name.rpartition(".")[0]
        self._seek(package)
        if name in sys.modules:
            self.carry(sys.modules[name])
            return
        folders = self.sources[package].folders if package in self.sources else None
        if (folders or not package) and (source := modules.find_source(name, folders)):
            self.sources[name] = source
            self.follow(self._imports_of(name))

    def _imports_of(self, name: str) -> list[modules.Import]:
        source = self.sources[name]
        return modules.imports_in_text(source.text, name.rpartition(".")[0] if source.folders is None else name)

    def _is_imported(self, module: ModuleType) -> bool:
        """Whether the worker runs a module's source."""
        return sys.modules.get(module.__name__) is module and self.sources[module.__name__].file is not None

    def _place_what_imports_make(self, known: list[ModuleType]) -> None:
        self._place(np.random.mtrand._rand, ("numpy.random.mtrand", "_rand"))  # behind `from numpy.random import x`
        self._place(random._inst, ("random", "_inst"))
        for module in filter(self._is_imported, known):
            for library, names in self._imports_of(module.__name__):
                if library in sys.modules and library not in self.sources:
                    members = vars(sys.modules[library])
                    for name in members.keys() if "*" in names else members.keys() & names:
                        self._place(members[name], (library, name))
        for module in filter(self._is_imported, known):
            self._place_members(module, (module.__name__,))

    def _place_members(self, owner: object, path: tuple[str, ...]) -> None:
        for name, value in _members(owner):
            is_definition = _is_defined_in(value, path[0]) and not isinstance(value, FunctionType | staticmethod)
            if (is_definition or _is_handle(value)) and self._place(value, (*path, name)) and isinstance(value, type):
                self._place_members(value, (*path, name))

    def _place(self, value: object, path: tuple[str, ...]) -> bool:
        if type(value) in _ATOMS or isinstance(value, ModuleType) or id(value) in self.addresses:
            return False
        self.addresses[id(value)] = Address(path, _label(value))
        self._placed.append(value)
        return True

    def _assignments(self, owner: object, path: tuple[str, ...]) -> Iterator[Assignment]:
        """List what makes the worker's module, class or object equal to ours."""
        for name, value in _members(owner):
            here = (*path, name)
            if not self._can_pickle(value):
                if not self._can_be_made_again(value, path[0]):
                    yield Assignment(owner, name, _Absent(here, _label(value)))
                    continue
                self._place(value, here)
            address = self.addresses.get(id(value))
            if isinstance(address, Address) and address.path == here:
                yield from self._assignments_within(value, here)
            yield Assignment(owner, name, value)

    def _assignments_within(self, placed: object, path: tuple[str, ...]) -> Iterator[Assignment]:
        if isinstance(placed, type) or self._is_users_object(placed):
            yield from self._assignments(placed, path)
            return
        wrapped = _find(placed, ["__wrapped__"])
        if wrapped is not None and self._can_pickle(wrapped):
            yield Assignment(placed, "__wrapped__", wrapped)

    def _can_be_made_again(self, value: object, name: str) -> bool:
        """Whether the worker's import stands for a value that cannot be pickled."""
        module = sys.modules.get(name)
        if module is None or id(vars(module)) not in self.carried or not self._is_imported(module):
            return False
        is_as_imported = RUN_FROM in vars(module)  # we ran the file, and no program of the user's has had it since
        return is_as_imported or _is_handle(value) or self._is_users_object(value) or _is_defined_in(value, name)

    def _is_users_object(self, value: object) -> bool:
        return type(value).__module__ in self.sources and hasattr(value, "__dict__")

    def _can_pickle(self, value: object) -> bool:
        if id(value) in self.addresses:
            return True
        try:
            _Pickler(io.BytesIO(), self, trial=True).dump(value)
        except Exception:
            return False
        return True

    def _refusal(self, work: object, error: Exception) -> NotPortable:
        """Name the variable that holds what cannot be pickled, by going down through the parts that fail."""
        culprit = ""
        seen = {id(work)}
        while failing := [part for part in _parts(work) if id(part[1]) not in seen and not self._can_pickle(part[1])]:
            name, work = failing[0]
            seen.add(id(work))
            culprit = name or culprit
        cause = f"{culprit} cannot be sent to another process" if culprit else "it cannot be sent to another process"
        return NotPortable(f"workers need a copy of the objective, but {cause}: {error}")


class _Pickler(cloudpickle.Pickler):
    """Pickles for a `Shipment`, and with `follow` tells it of the modules that it meets. A `trial` copies no array."""

    def __init__(self, file: io.BytesIO, shipment: Shipment, follow: bool = True, trial: bool = False) -> None:
        super().__init__(file, protocol=5, buffer_callback=(lambda buffer: False) if trial else None)
        self.shipment = shipment
        self.follow = follow

    def persistent_id(self, value: object) -> Address | int | None:
        return self.shipment.addresses.get(id(value))

    def reducer_override(self, value: object) -> Any:
        may_lead_on = callable(value) or isinstance(value, ModuleType)
        if self.follow and may_lead_on and id(value) not in self.shipment.met:
            self.shipment.met[id(value)] = value
            self._carry_modules_of(value)
        carried = self.shipment.carried
        if isinstance(value, ModuleType):
            if sys.modules.get(value.__name__) is value:
                return import_module, (value.__name__,)
            if id(vars(value)) in carried:
                return ModuleType, (value.__name__,)
        elif isinstance(value, FunctionType) and id(value.__globals__) in carried:
            return _reduce_function(value, carried[id(value.__globals__)])
        elif isinstance(value, CodeType):  # cloudpickle would drop its file, by which an error is placed
            return marshal.loads, (marshal.dumps(value),)
        elif isinstance(value, CellType):
            return _reduce_cell(value)
        elif isinstance(value, type):
            package = value.__module__.partition(".")[0]
            if package in self.shipment.sources and value.__module__ not in self.shipment.sources:
                return NotImplemented  # by name, since it is of a compiled module in the user's package
        elif type(value) in from_files:
            return value.__reduce_ex__(5)  # and not with its file, which is sent like any module
        return super().reducer_override(value)

    def _carry_modules_of(self, value: object) -> None:
        """Carry the module of what has a name in it. A lambda or a closure needs only the globals that it reads."""
        if isinstance(value, ModuleType):
            self.shipment.carry(value)
            return
        if isinstance(value, FunctionType) and not _is_from_library(value):
            self.shipment.follow(modules.imports_in_code(value.__code__, value.__globals__.get("__package__")))
        home = getattr(value, "__module__", None)
        if not isinstance(home, str) or home not in sys.modules:
            return
        module = sys.modules[home]
        is_named = (
            _is_defined_in(value, home) and _find(module, getattr(value, "__qualname__", "").split(".")) is not None
        )
        if is_named or RUN_FROM in vars(module):
            self.shipment.carry(module)


@contextmanager
def _by_value(carried: list[ModuleType]) -> Iterator[None]:
    """Have cloudpickle copy what these modules define, and then leave its registry as it was."""
    with _registering:
        theirs = cloudpickle.list_registry_pickle_by_value()
        added = [each for each in carried if sys.modules.get(each.__name__) is each and each.__name__ not in theirs]
        try:
            for module in added:
                cloudpickle.register_pickle_by_value(module)
            yield
        finally:
            for module in added:
                with suppress(ValueError):
                    cloudpickle.unregister_pickle_by_value(module)


def _members(owner: object) -> list[tuple[str, object]]:
    """List the attributes that a program may have changed, which leaves out Python's and numba's internal ones."""
    if isinstance(owner, EnumMeta) or type(owner).__module__.startswith("numba."):
        return []
    return [(name, value) for name, value in list(vars(owner).items()) if not _is_bookkeeping(name, value)]


def _is_bookkeeping(name: str, value: object) -> bool:
    if isinstance(value, FunctionType):  # such as the methods that `dataclass` writes
        return (
            name.startswith("__") and getattr(inspect.unwrap(value), "__code__", value.__code__).co_filename[0] == "<"
        )
    is_special = name.startswith("__") and name.endswith("__")
    return is_special or name.startswith("_abc_") or inspect.ismemberdescriptor(value)


def _is_defined_in(value: object, module: str) -> bool:
    """Whether it is a class or a function, perhaps decorated, that has a name of its own in a module."""
    if not isinstance(value, type | FunctionType) and "__wrapped__" not in getattr(value, "__dict__", ()):
        return False
    return getattr(value, "__module__", None) == module and "<" not in getattr(value, "__qualname__", "<")


def _is_handle(value: object) -> bool:
    if isinstance(value, io.TextIOWrapper):  # cloudpickle copies one that is only read
        return value.closed or value.writable()
    return isinstance(value, _HANDLES)


def _is_from_library(function: FunctionType) -> bool:
    name = function.__globals__.get("__name__", "__main__")
    return name != "__main__" and name in sys.modules and not modules.is_users(sys.modules[name])


def _label(value: object) -> str:
    """Describe an object by what a second import would give it too: its type, and its name if it has one."""
    if isinstance(value, io.IOBase):
        name = getattr(value, "name", None)
    elif isinstance(value, ctypes.CDLL):
        name = value._name
    else:
        name = getattr(value, "__qualname__", None) if callable(value) else None
    return f"{type(value).__name__} {name}" if isinstance(name, str) else type(value).__name__


def _parts(value: object) -> list[tuple[str, object]]:
    """List what an object holds, with the names that the user gave."""
    if isinstance(value, FunctionType):
        named = list(inspect.getclosurevars(value).nonlocals.items())
        named += [(name, value.__globals__[name]) for name in value.__code__.co_names if name in value.__globals__]
        return [*named, ("", value.__defaults__), ("", value.__kwdefaults__)]
    if isinstance(value, MethodType):
        return [("", value.__self__), ("", value.__func__)]
    if isinstance(value, partial):
        return [("", value.func), ("", value.args), *value.keywords.items()]
    if isinstance(value, dict | list | tuple):
        return [("", each) for each in (value.values() if isinstance(value, dict) else value)]
    return list(getattr(value, "__dict__", {}).items())


def _find(owner: object, names: Sequence[str]) -> object:
    """Follow attributes without running any descriptor. None if one is missing."""
    for name in names:
        owner = getattr(owner, "__dict__", {}).get(name)
    return owner


def _definition(module: ModuleType, code: CodeType) -> FunctionType | None:
    """Find the function that a module defines under the name of this code, beneath any decorators."""

    def matches(value: object) -> bool:
        return isinstance(value, FunctionType) and value.__code__.co_qualname == code.co_qualname

    found = inspect.unwrap(_find(module, code.co_qualname.split(".")), stop=matches)  # type: ignore[arg-type]
    return found if matches(found) and found.__code__.co_freevars == code.co_freevars else None


def _reduce_function(function: FunctionType, module: ModuleType) -> tuple[object, ...]:
    """Unlike cloudpickle's own copy, this one shares its globals with the module, so each sees the other's changes."""
    code = function.__code__
    arguments = module, code, function.__closure__, _definition(module, code) is function
    state = {name: getattr(function, name) for name in _FUNCTION_FIELDS}
    return _make_function, arguments, state, None, None, _set_attributes


def _make_function(
    module: ModuleType, code: CodeType, closure: tuple[CellType, ...] | None, is_defined: bool
) -> FunctionType:
    """Update the import's function where there is one, since numba and others know a function by its identity."""
    function = _definition(module, code) if is_defined else None
    if function is None:
        return FunctionType(code, vars(module), closure=closure)
    function.__code__ = code
    return function


def _reduce_cell(cell: CellType) -> tuple[object, ...]:
    """Fill the cell once it exists, since it may hold the function that it belongs to."""
    try:
        return _make_cell, (), {"cell_contents": cell.cell_contents}, None, None, _set_attributes
    except ValueError:  # not assigned yet
        return _make_cell, ()


def _make_cell() -> CellType:
    return CellType()


def _set_attributes(owner: object, values: dict[str, object]) -> None:
    for name, value in values.items():
        setattr(owner, name, value)


class _Absent:
    """Stands on a worker for a value that could not be sent. Any use of it is refused."""

    def __init__(self, path: tuple[str, ...], label: str) -> None:
        self._address = Address(path, label)

    def __reduce__(self) -> tuple[object, ...]:
        return _Absent, tuple(self._address)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):  # which tools look for in any object
            raise AttributeError(name)
        self._refuse()

    def _refuse(self, *arguments: object, **keywords: object) -> NoReturn:
        path, label = self._address
        refusal = NotPortable(
            f"the objective uses {'.'.join(path)} ({label}), which cannot be sent to another process: "
            "make it in a function that the objective calls, and keep it with functools.cache"
        )
        _refusals.append(refusal)
        raise refusal

    __call__ = __enter__ = __exit__ = __iter__ = __next__ = __getitem__ = __setitem__ = _refuse
    __bool__ = __len__ = __contains__ = __float__ = __array__ = _refuse


class Unpacked:
    """A packed function on a worker. Call it, and load its arguments, while its `importer` is active."""

    def __init__(self, packed: bytes) -> None:
        sources, self._pickled = pickle.loads(packed)
        self.importer = modules.Importer(sources)
        self.shared: Sequence[object] = ()

    def load(self) -> None:
        """Import the user's modules, give them their state, and load the function."""
        unpickler = self._unpickler(self._pickled)
        self._pickled = b""
        with _loading():
            for owner, name, value in unpickler.load():
                if isinstance(owner, type):
                    setattr(owner, name, value)
                else:
                    vars(owner)[name] = value
            self.shared, self.function = unpickler.load()

    def prepare(self, arguments: bytes) -> Callable[[], object]:
        """Load the arguments of a call, and return that call."""
        with _loading():
            return partial(self.function, *self._unpickler(arguments).load())

    def _unpickler(self, pickled: bytes) -> pickle.Unpickler:
        return _Unpickler(io.BytesIO(pickled), self)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, unpacked: Unpacked) -> None:
        super().__init__(file)
        self.unpacked = unpacked

    def persistent_load(self, address: Address | int) -> object:
        if isinstance(address, int):
            return self.unpacked.shared[address]
        found = _find(import_module(address.path[0]), address.path[1:])
        return found if _label(found) == address.label else _Absent(*address)


@contextmanager
def _loading() -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise NotPortable(f"the workers cannot load the objective: {error}") from error


def can_travel(function: object) -> bool:
    """Whether a function can be sent to another process."""
    try:
        Shipment(function)
    except NotPortable:
        return False
    return True


def answer(call: Callable[[], object]) -> bytes:
    """Pack what a call returns or raises, for `read_answer`."""
    _refusals.clear()
    try:
        value = call()
        if _refusals:
            raise _refusals[0]
        return cloudpickle.dumps((value, None))
    except BaseException as error:
        return cloudpickle.dumps((None, portable(error)))
    finally:
        for stream in sys.stdout, sys.stderr:  # a worker may be killed at any time
            with suppress(OSError, ValueError, AttributeError):
                stream.flush()


def read_answer(packed: bytes) -> Any:
    """Return what the call behind `answer` returned, or raise what it raised."""
    value, error = pickle.loads(packed)
    if error is not None:
        raise error
    return value


def portable(error: BaseException) -> BaseException:
    """Make an error travel with its class, attributes and traceback; or if it cannot, at least with its text."""
    from tblib import pickling_support

    try:
        pickling_support.install(error)
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return portable(RuntimeError(f"{type(error).__name__}: {error}").with_traceback(error.__traceback__))
    return error
