"""A run in one .npz file: its arrays, and a JSON header that says how they fit together.

Reading unpickles nothing and imports no module that the file names. A class is looked up among those already loaded,
must be a NamedTuple or a dataclass, and is filled in without running its code.
"""

import json
import math
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from metaopt.core import entry_points
from metaopt.core.algorithm import scalars
from metaopt.engine.run import Run
from metaopt.errors import InputError
from metaopt.files.atomic import replacing
from metaopt.files.storage import check_format
from metaopt.plugins import registry

FORMAT = 2


def save(path: Path, run: Run, identity: Mapping[str, Any]) -> None:
    """Store a run between two steps, atomically. `identity` is plain JSON that `restore` must be given again."""
    packer = _Packer()
    header = {"format": FORMAT, "identity": identity, "run": packer.pack(run.snapshot()), "objects": packer.objects}
    text = json.dumps(header | {"edges": packer.pack(run.problem.space.edges)}, allow_nan=False)
    with replacing(path) as scratch:
        np.savez(scratch, header=np.frombuffer(text.encode(), np.uint8), **packer.arrays)


def restore(path: Path, run: Run, identity: Mapping[str, Any]) -> None:
    """Bring a new run, made with the same settings, to the step that was stored."""
    with path.open("rb") as file:
        try:
            with np.load(file, allow_pickle=False) as stored:
                arrays = dict(stored)
            header = json.loads(arrays["header"].tobytes())
            check_format(path, header.get("format"), FORMAT)
            if changed := [name for name, value in identity.items() if header["identity"].get(name) != value]:
                raise InputError(f"{path} was written with other settings: they differ in {', '.join(changed)}")
            unpack = _Unpacker(header["objects"], arrays).unpack
            snapshot, same_box = unpack(header["run"]), np.array_equal(unpack(header["edges"]), run.problem.space.edges)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # zipfile, zlib and NumPy have many ways to say it
            raise InputError(f"{path} is damaged: remove it, and the run will resume from its start") from error
    if not same_box:
        raise InputError(f"{path} was written for other bounds than the problem has now")
    run.restore(snapshot)


def _field_names(kind: Any) -> list[str] | None:
    if isinstance(kind, type) and issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return list(kind._fields)
    return [each.name for each in fields(kind)] if isinstance(kind, type) and is_dataclass(kind) else None


class _Packer:
    """Values become JSON. All but the simplest are entries in `objects`, so that what is shared stays shared."""

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.arrays: dict[str, Any] = {}
        self._seen: dict[int, tuple[int, Any]] = {}  # holds on to the value, or its id could be used again

    def pack(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
            return value
        if id(value) not in self._seen:
            self.objects.append(self._describe(value))
            self._seen[id(value)] = len(self.objects) - 1, value
        return {"object": self._seen[id(value)][0]}

    def _describe(self, value: Any) -> dict[str, Any]:
        kind = type(value)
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


class _Unpacker:
    def __init__(self, objects: list[dict[str, Any]], arrays: Mapping[str, Any]) -> None:
        self.arrays = arrays
        self.made: list[Any] = []
        for entry in objects:  # each after all that it holds
            self.made.append(self._make(entry))

    def unpack(self, value: Any) -> Any:
        return self.made[value["object"]] if isinstance(value, dict) else value

    def _make(self, entry: dict[str, Any]) -> Any:
        match entry["kind"]:
            case "array":
                return self.arrays[entry["name"]]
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
                return self._record(entry)
        return {"list": list, "tuple": tuple, "dict": dict}[entry["kind"]](map(self.unpack, entry["items"]))

    def _record(self, entry: dict[str, Any]) -> Any:
        kind = _loaded_class(entry["module"], entry["name"])
        if _field_names(kind) != list(entry["items"]):
            raise InputError(f"the checkpoint's {entry['module']}.{entry['name']} is not as it is installed now")
        values = {name: self.unpack(value) for name, value in entry["items"].items()}
        if issubclass(kind, tuple):
            return tuple.__new__(kind, values.values())
        made = object.__new__(kind)
        for name, value in values.items():
            object.__setattr__(made, name, value)
        return made


def _loaded_class(module: str, name: str) -> Any:
    if module not in sys.modules:  # a scheduler may have asked the registry for another algorithm
        for algorithm in entry_points.registered(entry_points.ALGORITHMS):
            with suppress(InputError):
                registry.load(entry_points.ALGORITHMS, algorithm)
    return vars(sys.modules[module]).get(name) if module in sys.modules else None
