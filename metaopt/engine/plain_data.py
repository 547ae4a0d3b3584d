"""A run's state as JSON and arrays.

Reading unpickles nothing and imports no module that the file names. A class is looked up among those already loaded,
must be a NamedTuple or a dataclass, and is filled in without running its code.
"""

import io
import math
import pickle
import sys
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from metaopt.core.algorithm import scalars
from metaopt.errors import InputError


class UnknownClass(LookupError):
    """A stored class is not loaded, or has other fields now."""


def _field_names(kind: Any) -> list[str] | None:
    if isinstance(kind, type) and issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return list(kind._fields)
    return [each.name for each in fields(kind)] if isinstance(kind, type) and is_dataclass(kind) else None


def _place_in_base(value: Any) -> dict[str, Any] | None:
    """For a view of another array, where in that it lies."""
    base = getattr(value, "base", None) if type(value) is np.ndarray else None
    if type(base) is np.ndarray and base.flags.forc and value.dtype.kind in "biuf" and value.size:
        return {"offset": value.ctypes.data - base.ctypes.data, "shape": value.shape, "strides": value.strides}
    return None


def pickled(given: object, state: object) -> bytes:
    """Two pickles in a row. The state's views stay views, which NumPy would copy apart."""
    import cloudpickle  # objectives, constraints, callbacks and choices are often lambdas

    class KeepingViews(cloudpickle.Pickler):
        keeps = False

        def reducer_override(self, value: Any) -> Any:
            if self.keeps and (place := _place_in_base(value)):
                return np.ndarray, (place["shape"], value.dtype, value.base, place["offset"], place["strides"])
            return super().reducer_override(value)

    pickler = KeepingViews(stream := io.BytesIO())
    pickler.dump(given)
    pickler.keeps = True
    pickler.dump(state)
    return stream.getvalue()


def unpickled(stored: bytes) -> tuple[Any, Any]:
    """The inverse of `pickled`."""
    load = pickle.Unpickler(io.BytesIO(stored)).load
    return load(), load()


class Packer:
    """Values become JSON. All but the simplest are entries in `objects`, so that what is shared stays shared.

    The objects that are `given` are stored by their names alone, and the `Unpacker` is given them again.
    """

    def __init__(self, given: Mapping[str, object]) -> None:
        self._names = {id(value): name for name, value in given.items()}
        self.objects: list[dict[str, Any]] = []
        self.arrays: dict[str, Any] = {}
        self._seen: dict[int, tuple[int, Any]] = {}  # holds on to the value, or its id could be used again

    def pack(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
            return value
        if id(value) not in self._seen:
            number = len(self.objects)
            self._seen[id(value)] = number, value  # first, since a dataclass may lead back to itself
            self.objects.append({})
            self.objects[number] = self._describe(value)
        return {"object": self._seen[id(value)][0]}

    def _describe(self, value: Any) -> dict[str, Any]:
        kind = type(value)
        if id(value) in self._names:
            return {"kind": "given", "name": self._names[id(value)]}
        if place := _place_in_base(value):
            return {"kind": "view", "of": self.pack(value.base), "dtype": value.dtype.str, "place": place}
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            name = f"a{len(self.arrays)}"
            self.arrays[name] = value
            return {"kind": "array" if isinstance(value, np.ndarray) else "scalar", "name": name}
        if kind is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
            return {"kind": "generator", "state": value.bit_generator.state}
        if kind is float:
            return {"kind": "float", "text": repr(value)}
        if kind in (list, tuple, dict):
            return {"kind": kind.__name__, "items": [self.pack(x) for x in (value.items() if kind is dict else value)]}
        if (names := _field_names(kind)) is None or "." in kind.__qualname__:
            rule = "arrays, numbers, text, and NamedTuples and dataclasses from the top level of a module"
            raise InputError(f"a checkpoint holds {rule}, not a {kind.__qualname__}")
        items = {name: self.pack(getattr(value, name)) for name in names}
        return {"kind": "record", "module": kind.__module__, "name": kind.__name__, "items": items}


class Unpacker:
    """The inverse of `Packer`."""

    def __init__(self, objects: list[dict[str, Any]], arrays: Mapping[str, Any], given: Mapping[str, object]) -> None:
        self.arrays = arrays
        self.given = given
        self.objects = objects
        self.made: dict[int, Any] = {}

    def unpack(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        number = value["object"]
        if number not in self.made:
            self.made[number] = self._make(self.objects[number], number)
        return self.made[number]

    def _make(self, entry: dict[str, Any], number: int) -> Any:
        match entry["kind"]:
            case "given":
                return self.given[entry["name"]]
            case "array":
                return self.arrays[entry["name"]]
            case "view" if np.dtype(entry["dtype"]).kind in "biuf":  # NumPy checks that it lies within its base
                return np.ndarray(dtype=entry["dtype"], buffer=self.unpack(entry["of"]), **entry["place"])
            case "scalar":
                value = self.arrays[entry["name"]][()]
                return (
                    scalars(**dict(zip(value.dtype.names, value.item(), strict=True))) if value.dtype.names else value
                )
            case "generator":
                generator = np.random.default_rng()
                generator.bit_generator.state = entry["state"]
                return generator
            case "float":
                return float(entry["text"])
            case "record":
                return self._record(entry, number)
        return {"list": list, "tuple": tuple, "dict": dict}[entry["kind"]](map(self.unpack, entry["items"]))

    def _record(self, entry: dict[str, Any], number: int) -> Any:
        kind: Any = getattr(sys.modules.get(entry["module"]), "__dict__", {}).get(entry["name"])
        if _field_names(kind) != list(entry["items"]):
            raise UnknownClass(entry["name"])
        if issubclass(kind, tuple):
            return tuple.__new__(kind, map(self.unpack, entry["items"].values()))
        made = self.made[number] = object.__new__(kind)
        for name, value in entry["items"].items():
            object.__setattr__(made, name, self.unpack(value))
        return made
