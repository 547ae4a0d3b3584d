"""Named tuples that stand for dicts, DataFrames and objects, whose values are constants in compiled code."""

import inspect
import operator
import re
from collections import namedtuple
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, Sequence, ValuesView
from functools import cache
from numbers import Integral, Real
from typing import Any

import numba
import numpy as np
from numba import extending, types
from numba.extending import overload

from metaopt.compiler.generic import Implementation, generic, written

# Dicts.


@cache
def fields_class(keys: tuple[str, ...]) -> Any:
    """A named tuple that stands for a dict with these keys: compiled code reads it as `p["rate"]`."""
    made = namedtuple("Fields", keys, rename=True)  # type: ignore[misc]
    made.metaopt_keys = keys  # type: ignore[attr-defined]
    return made


def has_text_keys(mapping: Mapping[Any, Any]) -> bool:
    """Whether `as_fields` can stand for a dict."""
    return bool(mapping) and all(isinstance(key, str) for key in mapping)


def as_fields(values: Mapping[str, object]) -> Any:
    """The named tuple for a dict whose keys are text."""
    return fields_class(tuple(values))(*values.values())


def _keys_of(kind: types.Type) -> tuple[str, ...]:
    return getattr(getattr(kind, "instance_class", None), "metaopt_keys", ())


@overload(operator.getitem, prefer_literal=True)
def _by_key(fields, key):  # type: ignore[no-untyped-def]
    keys = _keys_of(fields)
    if isinstance(key, types.StringLiteral):
        return written("fields, key", f"fields[{keys.index(key.literal_value)}]") if key.literal_value in keys else None
    if keys and isinstance(key, types.UnicodeType):
        return written("fields, key", f"[{_each('fields[{}]', keys)}][place(keys, key)]", keys=keys, place=_place)
    return None


@generic
def _place(keys: types.Type, key: types.Type) -> Implementation:
    def place(keys: Sequence[object], key: object) -> int:
        for k in range(len(keys)):
            if keys[k] == key:
                return k
        raise KeyError

    return place


def _each(pattern: str, keys: Sequence[object]) -> str:
    return "".join(pattern.format(k) + ", " for k in range(len(keys)))


@generic
def looked_up(keys: types.Type, values: types.Type, key: types.Type) -> Implementation:
    """The value for a key, in a dict that is given as a tuple of its keys and one of its values."""
    return lambda keys, values, key: values[_place(keys, key)]


def is_dict(kind: types.Type) -> bool:
    """Whether a type is that of the stand-in for a dict or a DataFrame."""
    return bool(_keys_of(kind))


@generic
def keys(mapping: types.Type) -> Implementation:
    """`mapping.keys()`"""
    return written("mapping", "keys", keys=_keys_of(mapping))


@generic
def values(mapping: types.Type) -> Implementation:
    """`mapping.values()`"""
    return written("mapping", f"[{_each('mapping[{}]', _keys_of(mapping))}]")


@generic
def items(mapping: types.Type) -> Implementation:
    """`mapping.items()`"""
    return lambda mapping: list(zip(keys(mapping), values(mapping)))  # noqa: B905


def alike(members: list[Any]) -> list[Any]:
    """Tuples that differ only in holding a whole number where another holds a float, as tuples of one type.

    Compiled code can loop only over values of one type.
    """
    if all(isinstance(each, Real) and not isinstance(each, bool) for each in members):
        return members if all(isinstance(each, Integral) for each in members) else [float(each) for each in members]
    first = members[0]
    if not isinstance(first, tuple) or any(
        type(each) is not type(first) or len(each) != len(first) for each in members
    ):
        return members
    columns = [alike(list(column)) for column in zip(*members, strict=True)]
    return [tuple.__new__(type(first), [column[k] for column in columns]) for k in range(len(members))]


# Objects.


def object_class(name: str, fields: tuple[str, ...]) -> Any:
    """A new class of named tuples, with a numba type of its own, to which methods can be added."""
    made = namedtuple("Frozen" + re.sub(r"\W", "", name), fields, rename=True)  # type: ignore[misc]
    made._fields = fields  # type: ignore[assignment]  # numba reads these, and allows a leading underscore
    kind = type(name, (types.NamedTuple,), {})
    extending.register_model(kind)(extending.models.TupleModel)
    extending.typeof_impl.register(made)(lambda value, context: kind([numba.typeof(each) for each in value], made))
    made.metaopt_type = kind  # type: ignore[attr-defined]
    return made


def add_method(stand_in: Any, name: str, implementation: Implementation) -> None:
    """Give the instances of an `object_class` a method in compiled code."""
    extending.overload_method(stand_in.metaopt_type, name, strict=False)(_choosing(implementation))


def add_property(stand_in: Any, name: str, implementation: Implementation) -> None:
    """Give the instances of an `object_class` a property in compiled code."""
    extending.overload_attribute(stand_in.metaopt_type, name, strict=False)(_choosing(implementation))


def _choosing(implementation: Implementation) -> Callable[..., Implementation]:
    def choose(*kinds: types.Type, **keywords: types.Type) -> Implementation:
        return implementation

    choose.__signature__ = inspect.signature(implementation)  # type: ignore[attr-defined]
    return choose


# pandas.


def is_column(value: Any) -> bool:
    """Whether a value is a pandas Series or Index."""
    return _is_pandas(value) and value.ndim == 1


def is_table(value: Any) -> bool:
    """Whether a value is a DataFrame."""
    return _is_pandas(value) and value.ndim == 2


def _is_pandas(value: object) -> bool:
    return any(str(kind.__module__).startswith("pandas") and hasattr(kind, "to_numpy") for kind in type(value).__mro__)


def as_constant(value: object) -> object:
    """What pandas or a dict gave, with rows that come one by one as a list of them."""
    if not isinstance(value, Iterator | KeysView | ValuesView | ItemsView):
        return value
    rows: list[Any] = list(value)
    is_labelled = [isinstance(row, tuple) and len(row) == 2 and is_column(row[1]) for row in rows]  # by iterrows
    return [(label, row.to_dict()) for label, row in rows] if rows and all(is_labelled) else rows


def as_columns(table: Any, mentioned: set[str]) -> Any:
    """The named tuple for a DataFrame: its columns of numbers that the code mentions, its `shape` and its `values`."""
    columns = {name: table[name].to_numpy() for name in table.columns if name in mentioned}
    fields = {"shape": table.shape} | columns
    if not mentioned.isdisjoint({"values", "to_numpy"}):
        fields = {"values": table.to_numpy()} | fields
    usable = {name: each for name, each in fields.items() if name == "shape" or each.dtype.kind in "fiubc"}
    return as_fields({name: each if name == "shape" else np.array(each, order="C") for name, each in usable.items()})


@generic
def to_numpy(data: types.Type) -> Implementation:
    """`data.to_numpy()` or `data.values`, of a column, which is an array by now, or of a DataFrame."""
    return (lambda data: data) if isinstance(data, types.Array) else lambda data: data.values


@generic
def length(data: types.Type) -> Implementation:
    """`len`, which for a DataFrame is its number of rows."""
    return (lambda data: data.shape[0]) if "shape" in _keys_of(data) else lambda data: len(data)
