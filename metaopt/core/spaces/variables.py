"""The kinds of variable. Each takes one or more coordinates of a row of numbers, and reads its value from them."""

import math
from collections.abc import Iterable, Mapping, Set
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from metaopt.core.arguments import checks_arguments
from metaopt.core.arrays import Floats
from metaopt.core.limits import MAX_DIM
from metaopt.errors import InputError

REAL, INTEGER, CHOICE, KEY = range(4)  # kinds of coordinate; a key is an item's place in a permutation


class Variable:
    """One value or, with a `size`, an array of them."""

    kind: ClassVar[int]
    dtype: ClassVar[type]
    size: int | None
    log: bool | None = False

    def __post_init__(self) -> None:
        whole = isinstance(self.size, Integral) and not isinstance(self.size, bool)
        if self.size is not None and not (whole and 1 <= self.size <= MAX_DIM):
            rule = f"a whole number from 1 to the limit of {MAX_DIM:,}"
            raise InputError(f"the size of a {type(self).__name__} must be {rule}, not {self.size!r:.80}")

    @property
    def count(self) -> int:
        """How many coordinates it takes."""
        return self.size or 1

    @property
    def ends(self) -> tuple[float, float]:
        """The lowest and the highest number that one of its coordinates can hold."""
        raise NotImplementedError

    def decode(self, cells: Floats) -> Any:
        """Its value, from its coordinates of one point."""
        return self.dtype(cells[0]) if self.size is None else cells.astype(self.dtype)

    def decode_rows(self, cells: Floats) -> Any:
        """Its values, from its coordinates of several points."""
        return (cells[:, 0] if self.size is None else cells).astype(self.dtype)

    def encode(self, value: Any) -> Floats:
        """The inverse of `decode`. The space checks the bounds."""
        cells = np.asarray(value, float)
        if cells.shape != (() if self.size is None else (self.size,)):
            raise ValueError(value)
        return cells.reshape(-1)


@checks_arguments
@dataclass(frozen=True)
class _Range(Variable):
    low: float
    high: float
    _: KW_ONLY
    log: bool | None = None
    size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            low, high = self.ends
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"{self!r:.120} needs two numbers, and an array of values takes size=") from None
        if not (math.isfinite(low) and math.isfinite(high) and low <= high):
            raise InputError(f"{self!r} needs finite bounds, with the lower one first")
        if self.log not in (None, True, False):  # any text would pass for true, "uniform" too
            raise InputError(f"the log of a {type(self).__name__} must be True or False, not {self.log!r:.80}")
        if self.log and low <= 0:
            raise InputError(f"{self!r} is on a logarithmic scale, so it must start above 0")

    @property
    def ends(self) -> tuple[float, float]:
        return float(self.low), float(self.high)


class Real(_Range):
    """A real number from `low` to `high`.

    Args:
        log: True gives each decade the same share of the search. False keeps the scale linear, however wide it is.
        size: Makes it an array of that many numbers.
    """

    kind, dtype = REAL, float


class Integer(_Range):
    """A whole number from `low` to `high`, both included. `log` and `size` are those of `Real`."""

    kind, dtype = INTEGER, int


@checks_arguments
@dataclass(frozen=True)
class Binary(Variable):
    """True or False, or a boolean array of `size` bits, which can serve as a mask."""

    size: int | None = None
    kind, dtype, ends = INTEGER, bool, (0.0, 1.0)


@checks_arguments
@dataclass(frozen=True)
class Permutation(Variable):
    """An order of `size` items: an integer array that holds each of 0, 1, ..., size - 1 once."""

    size: int
    kind, dtype = KEY, int

    @property
    def ends(self) -> tuple[float, float]:
        return 0.0, self.size - 1.0


@checks_arguments
@dataclass(frozen=True, eq=False)
class Choice(Variable):
    """One of `options`, which may be any Python objects and have no order. With a `size` it is a list of them."""

    options: Any
    _: KW_ONLY
    size: int | None = None
    kind, dtype = CHOICE, object

    def __post_init__(self) -> None:
        super().__post_init__()
        # A set's order changes from one process to the next, and a seed would not repeat the run.
        if isinstance(self.options, str | bytes | set | frozenset) or not isinstance(self.options, Iterable):
            raise InputError(f"a Choice takes a list of options, not {self.options!r:.80}")
        object.__setattr__(self, "options", tuple(self.options))
        if not self.options:
            raise InputError("a Choice needs at least one option")

    @property
    def ends(self) -> tuple[float, float]:
        return 0.0, len(self.options) - 1.0

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """A different text for each option, for files. It is the same in every process."""
        texts = [_label(option) for option in self.options]
        return tuple(texts if len(set(texts)) == len(texts) else (f"{text} #{k}" for k, text in enumerate(texts)))

    def decode(self, cells: Floats) -> Any:
        return self.options[int(cells[0])] if self.size is None else [self.options[int(k)] for k in cells]

    def decode_rows(self, cells: Floats) -> Any:
        values = np.fromiter(self.options, object)[(cells[:, 0] if self.size is None else cells).astype(int)]
        return values.astype(type(self.options[0])) if set(map(type, self.options)) in ({int}, {float}) else values

    def encode(self, value: Any) -> Floats:
        return super().encode(self._index(value) if self.size is None else [self._index(each) for each in value])

    def _index(self, value: Any) -> int:
        """By identity first, and then by type, since 1 equals True and arrays have no plain equality."""
        same = (k for k, option in enumerate(self.options) if option is value)
        equal = sorted(
            (type(option) is not type(value), k) for k, option in enumerate(self.options) if _equal(option, value)
        )
        for index in (*same, *(k for _, k in equal)):
            return index
        return self.labels.index(_label(value))


def _equal(first: Any, second: Any) -> bool:
    try:
        return bool(np.shape(first) == np.shape(second) and np.all(first == second))
    except (TypeError, ValueError):
        return False


def _label(option: Any) -> str:
    if isinstance(option, str):
        return option
    if isinstance(getattr(option, "__name__", None), str):
        return option.__name__
    if isinstance(option, Set):  # whose order changes from one process to the next
        return f"{{{', '.join(sorted(map(_label, option)))}}}"
    text = " ".join((repr(dict(option)) if isinstance(option, Mapping) else str(option)).split())
    return type(option).__name__ if " at 0x" in text else text
