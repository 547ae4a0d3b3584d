"""Nested choices: a tree of variables, of which only those under the chosen options are *active*.

A row has coordinates for every variable of the tree, and those of a choice come before those of its options. A node
reads its value from a whole row, and writes a value to one. It leaves the coordinates of inactive variables alone.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.spaces.variables import Choice, Variable, holds_variable, is_equal
from metaopt.errors import InputError, unknown


class Activation(NamedTuple):
    """What makes a variable active: the choice at a coordinate is active, and has an option."""

    parent: int
    option: int


class Node(Protocol):
    def read(self, row: Floats) -> Any: ...

    def write(self, value: Any, row: Floats, what: str) -> None: ...


@dataclass
class _Constant:
    path: str
    value: object

    def read(self, row: Floats) -> Any:
        return self.value

    def write(self, value: Any, row: Floats, what: str) -> None:
        if value is not self.value and not is_equal(value, self.value):
            raise InputError(f"{what} has {value!r:.80} for {self.path}, which is always {self.value!r:.80}")


@dataclass
class Leaf:
    """A variable with its place in the tree and in a row."""

    path: str
    variable: Variable
    cells: slice
    condition: Activation | None

    def read(self, row: Floats) -> Any:
        return self.variable.decode(row[self.cells])

    def write(self, value: Any, row: Floats, what: str) -> None:
        with suppress(TypeError, ValueError):
            row[self.cells] = self.variable.encode(value)
            if self.variable.holds(row[self.cells]):
                return
        raise InputError(f"{what} has {value!r:.80} for {self.path}, which is a {self.variable!r:.200}")


@dataclass
class _Alternatives:
    """A choice from a list. Its value is that of the chosen option."""

    choice: Leaf
    options: list[Node]

    def read(self, row: Floats) -> Any:
        return self.options[int(row[self.choice.cells.start])].read(row)

    def write(self, value: Any, row: Floats, what: str) -> None:
        fitting = []
        for index, option in enumerate(self.options):
            written = row.copy()
            written[self.choice.cells] = index
            with suppress(InputError):
                option.write(value, written, what)
                fitting.append(written)
        if not fitting:
            raise InputError(f"{what} has {value!r:.80} for {self.choice.path}, which fits none of its options")
        row[:] = min(fitting, key=lambda written: type(self.read(written)) is not type(value))  # 1 is not 1.0


@dataclass
class _Dict:
    """A dict of nodes. A choice from a dict is a key, and the entries of its option join this dict."""

    entries: dict[str, Node] = field(default_factory=dict)
    branches: list[tuple[Leaf, list["_Dict"]]] = field(default_factory=list)

    @property
    def names(self) -> set[str]:
        """All that may be among its keys."""
        return set(self.entries).union(*(option.names for _, options in self.branches for option in options))

    def read(self, row: Floats) -> dict[str, Any]:
        values = {name: node.read(row) for name, node in self.entries.items()}
        for choice, options in self.branches:
            values |= options[int(row[choice.cells.start])].read(row)
        return values

    def write(self, value: Any, row: Floats, what: str) -> None:
        if not isinstance(value, Mapping):
            raise InputError(f"{what} must be a dict with {', '.join(self.entries):.200}, or a list of such dicts")
        active = self._write_active(value, row, what)
        for name in value.keys() - active:
            if name in self.names:
                raise InputError(f"{what} has a value for {name}, which belongs to an option that it does not choose")
            raise unknown(f"variable in {what},", str(name), active)

    def _write_active(self, values: Mapping[str, Any], row: Floats, what: str) -> list[str]:
        for name, node in self.entries.items():
            if name in values:
                node.write(values[name], row, what)
            elif not isinstance(node, _Constant):
                raise InputError(f"{what} has no value for {name}")
        active = list(self.entries)
        for choice, options in self.branches:
            active += options[int(row[choice.cells.start])]._write_active(values, row, what)
        return active


class VariableTree:
    """The nodes of some named variables, and a flat list of their leaves."""

    def __init__(self, variables: Mapping[str, Variable]) -> None:
        self.leaves: list[Leaf] = []
        self.root: Node = self._dict(variables, "", None)

    @property
    def dim(self) -> int:
        return self.leaves[-1].cells.stop if self.leaves else 0

    def row(self, values: object, what: str) -> Floats:
        """The row of a point, with NaN for its inactive variables."""
        row = np.full(self.dim, np.nan)
        self.root.write(values, row, what)
        return row

    def _node(self, given: Any, path: str, condition: Activation | None) -> Node:
        if not holds_variable(given):
            return _Constant(path, given)
        if isinstance(given, Mapping):
            return self._dict(given, f"{path}.", condition)
        if has_branches(given):
            raise unnamed_branches()
        leaf = self._leaf(given, path, condition)
        if not is_nested(given):
            return leaf
        options = []
        for k, option in enumerate(given.options):
            word = given.labels[k] if isinstance(option, Variable) else k  # a dict's label is long
            options.append(self._node(option, f"{path}.{word}", _under(leaf, k)))
        return _Alternatives(leaf, options)

    def _leaf(self, variable: Variable, path: str, condition: Activation | None) -> Leaf:
        self.leaves.append(Leaf(path, variable, slice(self.dim, self.dim + variable.count), condition))
        return self.leaves[-1]

    def _dict(self, given: Mapping[str, Any], prefix: str, condition: Activation | None) -> _Dict:
        made = _Dict()
        taken = set(given)
        for name, each in given.items():
            if not isinstance(name, str) or not name:
                raise InputError(f"a variable's name must be text, not {name!r:.80}")
            if not has_branches(each):
                made.entries[name] = self._node(each, prefix + name, condition)
                continue
            leaf = made.entries[name] = self._leaf(each, prefix + name, condition)
            options = [
                self._dict(branch, f"{leaf.path}.{each.labels[k]}.", _under(leaf, k))
                for k, branch in enumerate(each.branches)
            ]
            inner = set().union(*(option.names for option in options))
            if clashes := sorted(inner & taken):
                raise InputError(f"{clashes[0]} is a name both inside the Choice {name} and outside it: rename one")
            taken |= inner
            made.branches.append((leaf, options))
        return made


def _under(choice: Leaf, option: int) -> Activation | None:
    """Return what makes an option's variables active. An only option is active whenever its choice is."""
    return Activation(choice.cells.start, option) if choice.variable.ends[1] else choice.condition


def is_nested(given: object) -> bool:
    return isinstance(given, Choice) and given.is_nested


def has_branches(given: object) -> bool:
    return isinstance(given, Choice) and bool(given.branches)


def unnamed_branches() -> InputError:
    return InputError('a Choice from a dict with variables needs a name of its own, as in {"model": Choice({...})}')
