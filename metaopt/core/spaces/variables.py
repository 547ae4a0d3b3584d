"""The kinds of variable. Each takes one or more coordinates of a row of numbers, and reads its value from them."""

import math
from collections.abc import Iterable, Mapping, Set
from dataclasses import KW_ONLY, dataclass, field
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from numbers import Real as RealNumber
from typing import Any, ClassVar, NamedTuple

import numpy as np

from metaopt.core.arguments import checks_arguments
from metaopt.core.arrays import Floats
from metaopt.core.limits import MAX_DIM
from metaopt.errors import InputError

# The kinds of coordinate. An INTEGER has evenly spaced values in an order, and a CHOICE values in no order. A KEY is an
# item's place in a permutation, and a MEMBER an item of a subset.
REAL, INTEGER, CHOICE, KEY, MEMBER = range(5)

_MOST_STEPS = 2**40  # of a grid, whose values must stay apart after rounding

_LARGEST_DENOMINATOR = 10**12
_ROUNDING = 1e-6  # of a step: a number this near to a value of the grid stands for it


class Grid(NamedTuple):
    """Evenly spaced values, as `step=` gives them.

    Value k is (first + k stride) / denominator. Whole numerators make three steps of 0.05 exactly 0.15.
    """

    first: float
    stride: float
    denominator: float
    last: float  # the highest k

    @classmethod
    def of(cls, low: float, high: float, step: float) -> "Grid":
        """The values from `low` in steps, as far as they stay within `high`."""
        fractions = [Fraction(number).limit_denominator(_LARGEST_DENOMINATOR) for number in (low, step)]
        denominator = math.lcm(*(each.denominator for each in fractions))
        first, stride = (each * denominator for each in fractions)
        last = float(math.floor((high - low) / step + _ROUNDING))
        is_exact = list(map(float, fractions)) == [low, step] and max(abs(first) + last * stride, denominator) < 2**53
        if is_exact:
            return cls(float(first), float(stride), float(denominator), last)
        return cls(low, step, 1.0, last)

    @property
    def step(self) -> float:
        return self.stride / self.denominator

    @property
    def ends(self) -> tuple[float, float]:
        return self.first / self.denominator, (self.first + self.last * self.stride) / self.denominator

    @property
    def is_whole(self) -> bool:
        return self.ends[0].is_integer() and self.step.is_integer()

    def values(self, indices: Floats) -> Floats:
        return (self.first + indices * self.stride) / self.denominator

    def indices(self, numbers: Floats) -> Floats:
        """Return the index of the nearest value to each number."""
        return np.rint((numbers - self.ends[0]) / self.step)

    def snapped(self, numbers: Floats) -> Floats:
        """The same numbers, but exactly on the grid where only rounding kept them off it."""
        nearest = self.values(self.indices(numbers))
        return np.where(np.abs(nearest - numbers) <= _ROUNDING * self.step, nearest, numbers)


class Variable:
    """One value or, with a `size`, an array of them."""

    dtype: ClassVar[type]
    size: int | None
    log: bool | None = False

    def __post_init__(self) -> None:
        if self.size is not None:
            self._check_count("size", MAX_DIM, f"the limit of {MAX_DIM:,}")

    def _check_count(self, name: str, most: int, most_in_words: str) -> None:
        count = getattr(self, name)
        if not (isinstance(count, Integral) and not isinstance(count, bool) and 1 <= int(count) <= most):
            rule = f"a whole number from 1 to {most_in_words}"
            raise InputError(f"the {name} of a {type(self).__name__} must be {rule}, not {count!r:.80}")

    @property
    def kind(self) -> int:
        """The kind of its coordinates."""
        raise NotImplementedError

    @property
    def grid(self) -> Grid | None:
        """Its values, if it has a step."""
        return None

    @property
    def count(self) -> int:
        """How many coordinates it takes."""
        return self.size or 1

    @property
    def ends(self) -> tuple[float, float]:
        """The lowest and the highest number that one of its coordinates can hold."""
        raise NotImplementedError

    @property
    def resting(self) -> Floats:
        """Its coordinates in a point in which it is inactive. A search may go on from there, so they are central."""
        low, high = self.ends
        middle = math.sqrt(low) * math.sqrt(high) if self.log else low / 2 + high / 2
        if not math.isfinite(middle):
            middle = 1.0
        if self.grid is not None:
            return self.grid.values(np.full(self.count, self.grid.last // 2))
        if self.kind != REAL:
            return np.full(self.count, float(math.ceil(middle - 0.5)))
        return np.full(self.count, min(max(middle, low), high))

    def holds(self, cells: Floats) -> bool:
        """Whether numbers are within its ends, and whole if they must be."""
        low, high = self.ends
        are_whole = self.dtype is float or (cells == np.rint(cells)).all()
        return bool(are_whole and (cells >= low).all() and (cells <= high).all())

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
@dataclass(frozen=True, repr=False)
class _Range(Variable):
    low: float | None
    high: float | None
    _: KW_ONLY
    log: bool | None = None
    size: int | None = None
    step: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            low, high = self._bounds
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"{self!r:.120} needs two numbers, and an array of values takes size=") from None
        is_open = self.kind == REAL and low < high  # on one side or both, if it is not finite
        if not (is_open or (math.isfinite(low) and math.isfinite(high) and low <= high)):
            raise InputError(f"{self!r} needs finite bounds, with the lower one first")
        if self.log not in (None, True, False):  # any text would pass for true, "uniform" too
            raise InputError(f"the log of a {type(self).__name__} must be True or False, not {self.log!r:.80}")
        if self.log and low <= 0:
            raise InputError(f"{self!r} is on a logarithmic scale, so it must start above 0")
        if self.step is not None:
            self._check_step(self.step, low, high)

    def __repr__(self) -> str:
        """Show `step` only if there is one, since stored experiments hold the text without it."""
        step = "" if self.step is None else f", step={self.step!r}"
        return f"{type(self).__name__}(low={self.low!r}, high={self.high!r}, log={self.log}, size={self.size}{step})"

    def _check_step(self, step: float, low: float, high: float) -> None:
        if isinstance(step, bool) or not isinstance(step, RealNumber) or not 0 < step < math.inf:
            raise InputError(f"{self!r:.120} needs a step that is a number above 0")
        if self.log:
            raise InputError(f"{self!r} cannot have both a step and a log scale: use Choice([...], ordered=True)")
        if self.dtype is int and not (float(step).is_integer() and low.is_integer()):
            raise InputError(f"{self!r} needs whole numbers as its low and its step")
        if not max(-low, high) / step < _MOST_STEPS:
            raise InputError(f"{self!r} has a step that is too small for its bounds: leave the step out")
        if low < high and not Grid.of(low, high, step).last:
            raise InputError(f"{self!r} has a step that is longer than its range")

    @property
    def _bounds(self) -> tuple[float, float]:
        low = -math.inf if self.low is None else float(self.low)
        high = math.inf if self.high is None else float(self.high)
        return low, high

    @cached_property
    def grid(self) -> Grid | None:
        return None if self.step is None else Grid.of(*self._bounds, float(self.step))

    @property
    def kind(self) -> int:
        return REAL if self.dtype is float and self.step is None else INTEGER

    @property
    def ends(self) -> tuple[float, float]:
        return self._bounds if self.grid is None else self.grid.ends

    def encode(self, value: Any) -> Floats:
        cells = super().encode(value)
        return cells if self.grid is None else self.grid.snapped(cells)


class Real(_Range):
    """A real number from `low` to `high`. Given an `x0`, either may be None or infinite.

    Args:
        log: True gives each decade the same share of the search. False keeps the scale linear, however wide it is.
        size: Makes it an array of that many numbers.
        step: It takes only the values `low`, `low + step` and so on, up to `high`.
    """

    dtype = float


class Integer(_Range):
    """A whole number from `low` to `high`, both included. `log`, `size` and `step` are those of `Real`."""

    dtype = int


@checks_arguments
@dataclass(frozen=True)
class Binary(Variable):
    """True or False, or a boolean array of `size` bits, which can serve as a mask."""

    size: int | None = None
    kind = INTEGER
    dtype = bool
    ends = (0.0, 1.0)


@checks_arguments
@dataclass(frozen=True)
class Permutation(Variable):
    """An order of `size` items: an integer array that holds each of 0, 1, ..., size - 1 once."""

    size: int
    kind = KEY
    dtype = int

    @property
    def ends(self) -> tuple[float, float]:
        return 0.0, self.size - 1.0

    @property
    def resting(self) -> Floats:
        return np.arange(float(self.size))


@checks_arguments
@dataclass(frozen=True)
class Subset(Variable):
    """`size` different whole numbers from 0 to `items` - 1, as a sorted integer array."""

    items: int
    size: int
    kind = MEMBER
    dtype = int

    def __post_init__(self) -> None:
        self._check_count("items", MAX_DIM, f"the limit of {MAX_DIM:,}")
        self._check_count("size", self.items, f"its {self.items:,} items")

    @property
    def ends(self) -> tuple[float, float]:
        return 0.0, self.items - 1.0

    @property
    def resting(self) -> Floats:
        return np.arange(float(self.size))

    def encode(self, value: Any) -> Floats:
        return np.sort(super().encode(list(value)))


@checks_arguments
@dataclass(frozen=True)
class Weights(Variable):
    """An array of `size` numbers that are not negative and have a sum of 1. Any of them may be exactly 0.

    Args:
        at_most: No more than this many are above 0.
    """

    size: int
    _: KW_ONLY
    at_most: int | None = None
    kind = REAL
    dtype = float

    def __post_init__(self) -> None:
        self._check_count("size", MAX_DIM, f"the limit of {MAX_DIM:,}")
        if self.at_most is not None:
            self._check_count("at_most", self.size, f"its size, {self.size:,}")

    @property
    def most(self) -> int:
        """How many may be above 0."""
        return self.at_most or self.size

    @property
    def ends(self) -> tuple[float, float]:
        return (1.0 if self.size == 1 else 0.0), 1.0

    @property
    def resting(self) -> Floats:
        return np.where(np.arange(self.size) < self.most, 1 / self.most, 0.0)


@checks_arguments
@dataclass(frozen=True, eq=False, repr=False)
class Choice(Variable):
    """One of `options`, which may be any Python objects.

    An option that is a variable, or a dict that holds one, is searched while it is chosen. From a dict of such dicts,
    the choice is a key, and the function also gets the entries under that key. An option with no entries is `{}`.
    A dict that holds no variable at all gives only its keys.

    Choices nest to any depth. One name in two options is two variables, and a name may not also be used outside the
    choice. A `vectorized` function of a nested choice gets a list of points.

    Args:
        size: Makes it a list of that many options.
        ordered: Neighbours in the list are alike, as in `[16, 32, 64]`.
    """

    options: Any
    _: KW_ONLY
    size: int | None = None
    ordered: bool = False
    as_dict: Mapping[Any, Any] | None = field(init=False, default=None)  # the options, if given as a dict of dicts
    dtype = object

    def __post_init__(self) -> None:
        super().__post_init__()
        # A set's order changes from one process to the next, and a seed would not repeat the run.
        if isinstance(self.options, str | bytes | set | frozenset) or not isinstance(self.options, Iterable):
            raise InputError(f"a Choice takes a list of options, not {self.options!r:.80}")
        if self.ordered not in (True, False):
            raise InputError(f"the ordered of a Choice must be True or False, not {self.ordered!r:.80}")
        entries = self.options.values() if isinstance(self.options, Mapping) else ()
        if any(isinstance(each, Mapping | Variable) for each in entries):
            object.__setattr__(self, "as_dict", dict(self.options))
        object.__setattr__(self, "options", tuple(self.options))
        if not self.options:
            raise InputError("a Choice needs at least one option")
        if self.is_nested and self.size is not None:
            raise InputError("a Choice that holds variables takes no size: write one Choice for each place")

    def __repr__(self) -> str:
        options = dict(zip(self.options, self.branches, strict=True)) if self.branches else self.options
        return f"Choice(options={options!r}, size={self.size}{', ordered=True' if self.ordered else ''})"

    @cached_property
    def branches(self) -> tuple[Mapping[str, Any], ...]:
        """The entries under each key of a dict of options. A dict that holds no variable gives only its keys."""
        if self.as_dict is None or not holds_variable(self.as_dict):
            return ()
        return tuple(_branch(key, entries) for key, entries in self.as_dict.items())

    @cached_property
    def is_nested(self) -> bool:
        """Whether some option has variables of its own."""
        return bool(self.branches) or any(map(holds_variable, self.options))

    @property
    def kind(self) -> int:
        return INTEGER if self.ordered else CHOICE

    @property
    def ends(self) -> tuple[float, float]:
        return 0.0, len(self.options) - 1.0

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """A different text for each option, for files. It is the same in every process."""
        texts = [_label(option) for option in self.options]
        return tuple(texts if len(set(texts)) == len(texts) else (f"{text} #{k}" for k, text in enumerate(texts)))

    def decode(self, cells: Floats) -> Any:
        if self.size is None:
            return self.options[int(cells[0])]
        return [self.options[k] for k in cells.astype(int).tolist()]

    def decode_rows(self, cells: Floats) -> Any:
        values = np.fromiter(self.options, object)[(cells[:, 0] if self.size is None else cells).astype(int)]
        are_numbers = set(map(type, self.options)) in ({int}, {float})
        return values.astype(type(self.options[0])) if are_numbers else values

    def encode(self, value: Any) -> Floats:
        return super().encode(self._index(value) if self.size is None else [self._index(each) for each in value])

    def _index(self, value: object) -> int:
        """Find a value among the options: the same object, else an equal one, else one with the same label."""
        for k, option in enumerate(self.options):
            if option is value:
                return k
        if equal := [k for k, option in enumerate(self.options) if is_equal(option, value)]:
            return min(equal, key=lambda k: type(self.options[k]) is not type(value))  # 1 equals True
        return self.labels.index(_label(value))


def holds_variable(given: object) -> bool:
    """Whether this is a variable, or a dict with one at any depth."""
    return isinstance(given, Variable) or (isinstance(given, Mapping) and any(map(holds_variable, given.values())))


def _branch(key: object, entries: object) -> Mapping[str, Any]:
    if entries is None:
        return {}
    if not isinstance(entries, Mapping):
        rule = "a dict of its variables by name, or {} if it has none"
        raise InputError(f"the option {key!r:.80} of a Choice must have {rule}, not {entries!r:.80}")
    return dict(entries)


def is_equal(first: Any, second: Any) -> bool:
    try:
        return bool(np.shape(first) == np.shape(second) and np.all(first == second))
    except (TypeError, ValueError):
        return False


def _label(option: object) -> str:
    if isinstance(option, str):
        return option
    if isinstance(option, Variable):
        return type(option).__name__
    if isinstance(option, Mapping) and holds_variable(option):
        return " ".join(f"{name}={_label(each)}" for name, each in option.items())
    if isinstance(name := getattr(option, "__name__", None), str):
        return name
    if isinstance(option, Set):  # whose order changes from one process to the next
        return f"{{{', '.join(sorted(map(_label, option)))}}}"
    text = " ".join((repr(dict(option)) if isinstance(option, Mapping) else str(option)).split())
    return type(option).__name__ if " at 0x" in text else text
