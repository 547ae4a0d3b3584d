"""Outputs that carry their names: a dict, a named tuple, a Series, a DataFrame or a structured array.

Those beside the values that the search needs are *further* outputs. Each becomes a plain cell at once, so that it can
leave a worker, fit in a log and not be changed by a later call.
"""

from collections.abc import Collection, Mapping, Sequence
from numbers import Number
from typing import TYPE_CHECKING, Any

import numpy as np

from metaopt.errors import InputError

if TYPE_CHECKING:
    from metaopt.core.values import Returns

_UNLABELLED = {float, int, np.float64, tuple, list}  # the usual outputs, which are spared the search for labels

Further = dict[str, bool | int | float | str]  # of one point, by name
FurtherByRow = Mapping[int, Further]  # of the points of a batch that have any

MOST_ITEMS = 100  # of an array or a dict whose items each get a cell
_MOST_LETTERS = 1000
_DEEPEST = 3  # containers within each other
_PLAIN = {bool, int, float}


def by_name(returned: Any, names: Sequence[str], in_order: Sequence[str]) -> list[object] | None:
    """The output of each name, or None if the outputs are to be read by position.

    Args:
        returned: What a function returned, for one point or for a batch.
        names: The outputs that are wanted. There may be others.
        in_order: The name that each position stands for. Labels that lack some names must not contradict these.
    """
    if is_unlabelled(returned):
        return None
    if _is_frame(returned) and not has_names(returned, names) and has_names(returned.T, names):
        returned = returned.T
    labels = labels_of(returned)
    missing = [name for name in names if name not in labels]
    if not missing:
        return [labelled(returned, name) for name in names]
    if isinstance(returned, Mapping) or _contradicts(labels, names, in_order):
        found = ", ".join(map(repr, labels)) or "none"
        raise InputError(
            f"the objective must give one of its outputs the name {missing[0]!r}, but their names are {found:.200}"
        )
    return None


def has_names(returned: object, names: Sequence[str]) -> bool:
    """Whether it is a dict, or has one of these names among its labels."""
    return isinstance(returned, Mapping) or not _folded(names).keys().isdisjoint(_folded(labels_of(returned)))


def is_unlabelled(returned: object) -> bool:
    """Whether it is one of the usual outputs, which have no names."""
    return type(returned) in _UNLABELLED or (type(returned) is np.ndarray and not returned.dtype.names)


def labels_of(returned: Any) -> Collection[object]:
    """The names that its outputs carry, if any."""
    if isinstance(returned, np.ndarray | np.void):
        return returned.dtype.names or ()
    if isinstance(returned, Mapping):
        return returned.keys()
    if isinstance(returned, tuple):
        return getattr(returned, "_fields", ())
    if _is_frame(returned):
        return list(returned.columns)
    if hasattr(returned, "iloc") and returned.index.dtype.kind == "O":  # numbers and dates name no output
        return returned.index.tolist()
    return ()


def labelled(returned: Any, label: Any) -> object:
    """The output that has one of those names."""
    return getattr(returned, label) if isinstance(returned, tuple) else returned[label]


def as_dict(returned: object) -> dict[Any, object]:
    """All the outputs that have names, as a new dict."""
    if isinstance(returned, Mapping):
        return dict(returned)
    return {label: labelled(returned, label) for label in labels_of(returned)}


def _is_frame(returned: object) -> bool:
    return hasattr(returned, "columns") and hasattr(returned, "iloc")


def _contradicts(labels: Collection[object], names: Sequence[str], in_order: Sequence[str]) -> bool:
    """Whether a label is one of the names, in any case, but stands in another place."""
    places = _folded(in_order)
    wanted = _folded(names)
    return any(label in wanted and places.get(label) != place for label, place in _folded(labels).items())


def _folded(labels: Collection[object]) -> dict[str, int]:
    """The place of each label that is text, by its lower case."""
    return {label.lower(): place for place, label in enumerate(labels) if isinstance(label, str)}


# Further outputs.


def further_of_point(returned: Any, returns: "Returns") -> Further:
    """The further outputs of one point, whose other outputs `returns` has read."""
    if returns.n_constraints and type(returned) in (tuple, list):
        returned = returned[0]
    return {} if is_unlabelled(returned) else as_cells(_others(returned, returns))


def as_cells(outputs: Mapping[Any, Any]) -> Further:
    """Outputs by name, as plain numbers and text."""
    cells: Further = {}
    for name, output in outputs.items():
        if type(output) in _PLAIN:  # the usual case, without a call
            cells[str(name)] = output
        else:
            _put(cells, str(name), output)
    return cells


def further_of_batch(returned: Any, returns: "Returns", count: int) -> FurtherByRow:
    """The further outputs of `count` points. An output that has no item for each point holds for them all."""
    if type(returned) is np.ndarray and returned.dtype.kind == "f":  # the usual cases
        return {}
    if type(returned) is list and set(map(type, returned)) <= {float, np.float64}:
        return {}
    if returns.n_constraints and type(returned) is tuple:
        returned = returned[0]
    rows: dict[int, Further] = {}
    for name, column in _others(returned, returns).items():
        for row, output in enumerate(_items(column) if _length(column) == count else [column] * count):
            _put(rows.setdefault(row, {}), str(name), output)
    if rows or not isinstance(returned, list | tuple | np.ndarray) or _length(returned) != count:
        return rows
    found = ((row, each) for row, each in enumerate(returned) if not isinstance(each, float))
    return {row: cells for row, each in found if (cells := further_of_point(each, returns))}


def _others(returned: Any, returns: "Returns") -> dict[Any, Any]:
    """The outputs that have a name which is not one of those declared. Outputs that are read in order have none."""
    labels = labels_of(returned)
    if not labels or any(name not in labels for name in returns.names):
        return {}
    others = as_dict(returned)
    for name in (*returns.names, "g"):
        others.pop(name, None)
    return others


def _put(cells: Further, name: str, output: Any, depth: int = 0) -> None:
    """Add the cells of an output. None has none, and what is neither a number nor a short container is text."""
    name = name.strip()  # as a log's header is read
    if type(output) in _PLAIN:
        cells[name] = output
        return
    if output is None:
        return
    length = len(output) if isinstance(output, Mapping) else _length(output)
    if length is None:
        cells[name] = _single(output)
        return
    shape = tuple(getattr(output, "shape", [length]))
    if len(shape) > 1 or length > MOST_ITEMS or depth >= _DEEPEST:
        cells[name] = f"{type(output).__name__} of shape {shape}"
    elif labels_of(output):
        for label, item in as_dict(output).items():
            _put(cells, f"{name}.{label}", item, depth + 1)
    else:
        for k, item in enumerate(_items(output)):
            _put(cells, f"{name}[{k}]", item, depth + 1)


def _single(output: Any) -> bool | int | float | str:
    """A number of NumPy's or a tensor's as Python's own, and anything else as text."""
    if getattr(output, "shape", None) == () and hasattr(output, "item"):
        output = output.item()
    if type(output) in _PLAIN:
        return output
    if isinstance(output, Number) and hasattr(output, "__float__"):
        return float(output)
    return str(output)[:_MOST_LETTERS]


def _length(output: object) -> int | None:
    """The length of a list, a tuple or anything shaped like an array, and None for anything else."""
    if isinstance(output, list | tuple):
        return len(output)
    shape = getattr(output, "shape", None)
    return shape[0] if isinstance(shape, tuple) and shape else None


def _items(output: Any) -> list[object]:
    return list(output.to_numpy() if hasattr(output, "to_numpy") else output)
