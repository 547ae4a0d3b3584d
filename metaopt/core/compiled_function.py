"""A user's function that the compiled loop calls: one that numba has compiled, or a plain one with `compile=True`."""

import math
import time
import warnings
from collections import OrderedDict
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from metaopt.compiler import adapters
from metaopt.compiler.closures import NOTHING, Handle, Pinned, as_dispatcher
from metaopt.compiler.failures import STARTS_AS_ZERO, explained
from metaopt.compiler.fingerprint import fingerprint
from metaopt.compiler.options import jit_is_disabled
from metaopt.compiler.translation.frozen import as_fields
from metaopt.core import ticker
from metaopt.core.arrays import Floats
from metaopt.core.objective import EVALUATE, CompiledObjective
from metaopt.core.spaces.forms import Form, Listed, Named, Nested
from metaopt.core.values import Returns
from metaopt.errors import InputError, InputWarning

_CHECKED_POINTS = 4  # that are compared with the plain function
_CHECKED_SECONDS = 0.5  # a point that takes longer is the last of them
_TOLERANCE = 1e-5  # of the plain value
_ROUNDING = 1e-12  # of a typical value: a few thousand units in the last place, as a long sum may lose
_REPEATS = 8  # calls that must agree before a difference is an error, since a count's noise often draws the same
_MOST_REMEMBERED = 64
_LEFT_TO_PYTHON = (
    "the compiled function left each of its first points to plain Python, so compile may gain nothing. That happens "
    "where a whole number needs over 64 bits or has a negative power, and where an `except` is needed"
)


@dataclass(frozen=True, eq=False)
class Usage:
    """How a function is called, and what it returns."""

    form: Form
    dim: int
    returns: Returns
    args: tuple[object, ...] = ()
    vectorized: bool = False

    @cached_property
    def call(self) -> adapters.Call:
        parts = tuple(
            adapters.Part(name, cells.start, variable.size, variable.dtype, getattr(variable, "options", ()))
            for name, variable, cells in getattr(self.form, "slots", ())
        )
        container = "dict" if isinstance(self.form, Named) else "list" if isinstance(self.form, Listed) else None
        row = (adapters.Part("x", 0, self.dim, float),)
        is_pair = bool(self.returns.n_constraints)
        return adapters.Call(parts or row, container, self.vectorized, is_pair, self.returns.names)


def as_compiled(fun: object, usage: Usage, compile: bool) -> CompiledObjective | None:
    """A function in the form that the compiled loop calls, where there is one."""
    if isinstance(fun, CompiledObjective):
        return fun
    if isinstance(usage.form, Nested):
        if compile:
            raise InputError("compile=True needs points of one type, so it cannot take a Choice that holds variables")
        return None
    if compile and not jit_is_disabled():
        return Recompiled(fun, usage)
    if (dispatcher := as_dispatcher(fun)) is None:
        return None
    compiled = NumbaFunction(dispatcher, usage)
    return None if compiled.kernel is None else compiled


class NumbaFunction(CompiledObjective):
    """A numba function. Where it raises, and until its `width` is known, Python calls it instead of the adapter."""

    kernel: Any

    def __init__(self, fun: Any, usage: Usage) -> None:
        returns = usage.returns
        super().__init__(None, pure=False, width=returns.values and returns.values + returns.n_constraints)  # type: ignore[arg-type]
        self.fun = fun
        self.usage = usage
        self.heeds_ticker = not usage.vectorized
        self._find_kernel()

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.fun, self.usage)

    def _find_kernel(self) -> None:
        """Set `kernel` to the function's adapter, which is kept until the function itself is compiled anew."""
        args = self.usage.args
        known = vars(self.fun).setdefault("_metaopt_adapters", {})
        if not all(map(adapters.is_passed, args)):
            return
        key = adapters.adapter_key(self.usage.call), Pinned(args).kind if args else ()
        compiled_for, self.kernel = known.get(key, ({None}, None))
        if not compiled_for <= self._versions():
            self.kernel = adapters.adapter(self.fun, self.usage.call, args)
            try:
                with explained(self.fun):
                    self._pinned(0, args).bind(self.kernel, EVALUATE)
            except InputError:  # called from Python instead, it works or fails in its own words
                self.kernel = None
            known[key] = self._versions(), self.kernel

    def _versions(self) -> set[object]:
        """The machine code that numba has for the function, by its libraries."""
        return {each.library for each in dict.values(self.fun.overloads)}  # an ordered dict would hash its slow keys

    def table(self, points: Floats) -> Floats:
        if not len(points):
            return np.empty((0, self.width or 1))
        if self.width and len(table := self._from_kernel(points)):
            return table
        table = self._from_python(points if self.usage.vectorized else points[:1], self.usage.args)
        if not self.width and (table.shape[1] > 1 or not np.isnan(table).all()):  # a failure shows no width
            self.width = table.shape[1]
        return table

    def bound(self, first: int = 0, own_thread: bool = False) -> tuple[Handle, object]:
        if not self.width:
            return NOTHING, None
        if own_thread:
            pinned = self._pinned(first, deepcopy(self.usage.args))  # they may be scratch
        else:
            pinned = self._pinned(first, self.usage.args) if first else self._own
        return pinned.bind(self.kernel, EVALUATE), pinned

    def _pinned(self, first: int, args: tuple[object, ...]) -> Pinned:
        limits = self.usage.returns.n_constraints
        return Pinned((ticker.counter, first, self.width - limits, limits, tuple(filter(adapters.is_passed, args))))

    def _from_kernel(self, points: Floats, args: tuple[object, ...] | None = None) -> Floats:
        pinned = self._pinned(0, args) if args is not None else self._own
        table = np.empty((len(points), self.width))
        return table[: pinned.caller(self.kernel, EVALUATE)((np.ascontiguousarray(points), table))]

    @cached_property
    def _own(self) -> Pinned:
        return self._pinned(0, self.usage.args)

    def _from_python(self, rows: Floats, args: tuple[object, ...]) -> Floats:
        form = self.usage.form
        returns = self.usage.returns
        rows = rows.copy()
        point = self._for_python(form.batch(rows) if self.usage.vectorized else form.decode(rows[0]))
        return returns.rows(self.fun(point, *args), len(rows) if self.usage.vectorized else None)

    def _for_python(self, point: object) -> object:
        if as_dispatcher(self.fun) is None:
            return point
        return as_fields(point) if isinstance(point, dict) else tuple(point) if isinstance(point, list) else point


@dataclass
class _Code:
    """What this process knows of a function with its present globals."""

    kernel: Any = None
    width: int = 0
    unchecked: int = _CHECKED_POINTS
    first_outputs: list[Floats] = field(default_factory=list)  # of the plain function, at the checked points
    is_noisy: bool = False
    changes_args: bool = False
    has_served: bool = False  # the compiled code has evaluated one of the checked points


_codes: OrderedDict[tuple[str, str], _Code] = OrderedDict()


class Recompiled(NumbaFunction):
    """A function under `compile=True`. It is compiled at its first point, and checked at its first few."""

    def _find_kernel(self) -> None:
        usage = self.usage
        passed: tuple[Any, ...] = tuple(filter(adapters.is_passed, usage.args))
        shapes = [np.shape(each) for each in passed], Pinned(passed).kind if passed else ()
        options = [part.options for part in usage.call.parts]
        parts = [part[:-1] for part in usage.call.parts], usage.call[1:]
        key = fingerprint(self.fun, options, adapters.constants_among(usage.args)), repr((shapes, parts, usage.returns))
        self._code = _codes[key] = _codes.pop(key, _Code())
        if len(_codes) > _MOST_REMEMBERED:
            _codes.popitem(last=False)
        self._adopt()

    def _adopt(self) -> None:
        code = self._code
        self.kernel = code.kernel
        self.width = code.width or self.width
        self.pure = not (code.is_noisy or code.changes_args)

    def table(self, points: Floats) -> Floats:
        if self._code.unchecked > 0 and len(points):
            points = points[:1]
            if (failure := self._check(points)) is not None:
                return failure
        self._adopt()
        return super().table(points)

    def bound(self, first: int = 0, own_thread: bool = False) -> tuple[Handle, object]:
        self._adopt()
        return (NOTHING, None) if self._code.unchecked > 0 else super().bound(first, own_thread)

    def plain_table(self, rows: Floats) -> Floats:
        """The outputs of the user's plain function, with a row for each of `rows`. It gets copies of `args`."""
        batches = [rows] if self.usage.vectorized else [row[None] for row in rows]
        tables = [self._from_python(batch, deepcopy(self.usage.args)) for batch in batches]
        width = max([self.width or 1, *(table.shape[1] for table in tables)])  # a failed point is a single NaN
        return np.vstack([np.empty((0, width)), *(np.broadcast_to(each, (len(each), width)) for each in tables)])

    def refuse_difference(self, row: Floats, plain: Floats, compiled: Floats) -> None:
        """Raise an `InputError` if the compiled outputs at a point differ from the plain ones beyond rounding.

        That is by over 1e-5 of the plain value, and by more than the rounding of the function's typical values.
        A function whose value does not repeat is noisy, and is not compared.
        """
        plain = np.ravel(plain)
        compiled = np.ravel(compiled)
        if self._code.is_noisy or self._agree(plain, compiled):
            return
        if not self._repeats(np.reshape(row, (1, -1)), plain):  # it may be noisy in some places only
            return
        raise InputError(
            f"compiled, {getattr(self.fun, '__name__', 'the function')} gives {_in_words(compiled)} where the plain "
            f"function gives {_in_words(plain)}, at the point {_in_words(np.ravel(row))}. It may treat a list or a "
            "pandas column as NumPy would not, or magnify rounding errors: change that, or leave out compile"
        )

    def _agree(self, plain: Floats, compiled: Floats) -> bool:
        if plain.shape != compiled.shape:
            return False
        pairs = zip(plain.tolist(), compiled.tolist(), strict=True)
        if all(abs(ours - theirs) <= _TOLERANCE * abs(theirs) < math.inf for theirs, ours in pairs):
            return True  # the usual case
        seen = [each for each in self._code.first_outputs if each.shape == plain.shape]
        sizes = np.ma.masked_invalid(np.abs(seen or [np.zeros_like(plain)]))
        typical = sizes.min(axis=0).filled(0.0)  # not the mean, which one penalty of 1e20 would dominate
        with np.errstate(invalid="ignore"):
            is_close = np.abs(compiled - plain) <= np.maximum(_TOLERANCE * np.abs(plain), _ROUNDING * typical)
        is_same = (compiled == plain) | (np.isnan(compiled) & np.isnan(plain))
        return bool(np.all(is_same | (is_close & np.isfinite(plain))))

    def _repeats(self, row: Floats, plain: Floats, times: int = _REPEATS) -> bool:
        """Whether the plain function gives the same outputs again. If not, it is known as noisy from then on."""
        again = (self.plain_table(row).ravel() for _ in range(times))
        if not all(np.array_equal(plain.ravel(), each, equal_nan=True) for each in again):
            self._code.is_noisy = True
        return not self._code.is_noisy

    def _check(self, row: Floats) -> Floats | None:
        """Compare the two functions on copies of the arguments. Returns the plain one's NaN if it shows no width."""
        code = self._code
        args = deepcopy(self.usage.args)
        began = time.perf_counter()
        plain = self._from_python(row, args)
        is_slow = time.perf_counter() - began > _CHECKED_SECONDS
        if code.kernel is None:
            if not self.width and plain.shape[1] == 1 and np.isnan(plain).all():
                return plain
            self._compile(plain.shape[1])
        plain = np.broadcast_to(plain, (1, code.width))
        code.first_outputs.append(plain[0])
        code.changes_args |= fingerprint(args) != fingerprint(deepcopy(self.usage.args))
        self._repeats(row, plain, times=1)
        self._adopt()
        compiled = self._from_kernel(row, deepcopy(self.usage.args))
        if len(compiled):  # or else the compiled code has left this point to Python
            self.refuse_difference(row, plain, compiled)
            code.has_served = True
        code.unchecked = 0 if is_slow else code.unchecked - 1
        if not code.unchecked and not code.has_served:
            warnings.warn(_LEFT_TO_PYTHON, InputWarning, stacklevel=2)
        return None

    def _compile(self, width: int) -> None:
        self.width = width
        try:
            kernel = self._compiled(widens_zeros=False)
        except InputError as error:
            if STARTS_AS_ZERO not in str(error):
                raise
            try:
                kernel = self._compiled(widens_zeros=True)
            except InputError:
                raise error from error.__cause__
        self._code.kernel = kernel
        self._code.width = width

    def _compiled(self, widens_zeros: bool) -> Any:
        usage = self.usage
        counts = self.width - usage.returns.n_constraints, usage.returns.n_constraints
        with explained(self.fun):
            kernel = adapters.recompiled(self.fun, usage.call, usage.args, counts, widens_zeros)
            self._own.bind(kernel, EVALUATE)
        return kernel


def _in_words(table: Floats) -> str:
    return np.array2string(table.squeeze(), threshold=6, separator=", ", precision=10)
