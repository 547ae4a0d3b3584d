"""Which form of the kernels a run uses: plain Python at first, and machine code once that pays.

Both forms give the same bits, so the choice changes only the time. A run in plain Python loses about 0.1 ms on each
evaluation, and compiling takes some seconds. So a process keeps an account of what it has lost on each kind of run, and
compiles when that, with what the run at hand is still bound to lose, reaches the cost of compiling.
"""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from time import thread_time
from types import ModuleType
from typing import Any
from weakref import WeakSet

import numpy as np

from metaopt.compiler.closures import NOTHING, Binding, Caller, Handle, Pinned, Signature
from metaopt.compiler.forms import TwoForms, has_source, with_attributes
from metaopt.errors import InputError

PYTHON = "python"
COMPILED = "compiled"

# Processor seconds, as `benchmarks/first_answer.py costs` measures them. Within a factor of two is near enough.
_SETTING_UP = 0.45  # to import numba and to load its first machine code
_LOADING = 0.05  # the machine code of a kind of run, after that
_COMPILING_A_RUN = 2.0  # its closures and small kernels
_COMPILING_A_KERNEL = 0.07
_COMPILING_A_BYTE = 2e-4  # of a kernel's bytecode

_TRIAL = 0.15  # seconds that a run loses before its pace is trusted, since its first steps make the plain forms
_FORESEEN_PACE = 2e-4  # seconds an evaluation, at most. A slower pace is often that of a stage that will soon end.

# Beyond these, one call might keep plain Python from the clock and from Ctrl-C for seconds.
_LARGE_CELLS = 500_000
_LARGE_ROWS = 600


@dataclass
class _Account:
    """What this process knows of one kind of run."""

    lost: float = 0.0  # seconds in plain forms
    is_compiled: bool = False


_accounts: defaultdict[Hashable, _Account] = defaultdict(_Account)
_lost_in_calls: defaultdict[TwoForms, float] = defaultdict(float)  # that Python made of each kernel
_forced: list[str] = []


@contextmanager
def forced(tier: str) -> Iterator[None]:
    """Let the runs that begin in this block use one tier, as METAOPT_TIER does."""
    _forced.append(tier)
    try:
        yield
    finally:
        _forced.pop()


def _forced_tier() -> str:
    tier = _forced[-1] if _forced else os.environ.get("METAOPT_TIER", "")
    if tier not in ("", PYTHON, COMPILED):
        raise InputError(f"METAOPT_TIER must be {PYTHON} or {COMPILED}, not {tier!r}")
    return tier


class Tier:
    """The form of one run's kernels. It changes at most once, from plain Python to machine code.

    Args:
        kind: Equal for runs that use the same kernels.
        needs_machine_code: The run is not one for plain Python, unless that is forced.
    """

    def __init__(self, kind: Hashable, needs_machine_code: bool) -> None:
        global latest
        self._arguments = kind, needs_machine_code
        self._account = _accounts[kind]
        choice = _forced_tier()
        self._is_forced = bool(choice)
        self.is_compiled = choice == COMPILED
        if not choice:
            self.is_compiled = needs_machine_code or self._account.is_compiled or not has_source(has_source)
            self._account.is_compiled |= self.is_compiled
        if not self.is_compiled:
            self._lost_before = self._account.lost
            self._owners: WeakSet[Binding] = WeakSet()
            self._roots: set[TwoForms] = set()  # the kernels that closures call
            self._cost: float | None = None  # of machine code for them
        latest = self

    def __reduce__(self) -> tuple[type, tuple[Hashable, bool]]:
        return Tier, self._arguments

    def pin(self, value: object, owner: Binding) -> "Pin":
        """The value, ready to be bound to kernels. When the tier changes, its owner is told to `unbind`."""
        if self.is_compiled:
            return Pinned(value)
        self._owners.add(owner)
        return PlainPinned(value, self)

    def review(self, evals_done: int = 0, evals_ahead: float = 0.0) -> None:
        """Compile, if that has come to pay. `evals_ahead` are those that the run is sure to make."""
        if self.is_compiled or self._is_forced:
            return
        lost = self._account.lost
        own = lost - self._lost_before
        if evals_done and own >= _TRIAL:
            lost += evals_ahead * min(own / evals_done, _FORESEEN_PACE)
        if lost >= _loading_seconds() and lost >= self.machine_code_seconds():
            self.compile()

    def expect(self, value: object, rows: int = 0) -> None:
        """Compile if a value that is about to be pinned, or its generation, is too large for plain Python."""
        if not (self.is_compiled or self._is_forced) and (rows > _LARGE_ROWS or _cells(value) > _LARGE_CELLS):
            self.compile()

    def compile(self) -> None:
        """Go on in machine code. No kernel of the run may be under way."""
        global latest
        if self.is_compiled:
            return
        self.is_compiled = True
        self._account.is_compiled |= not self._is_forced
        latest = self
        for owner in self._owners:
            owner.unbind()

    def call(self, kernel: TwoForms, args: tuple[object, ...], keywords: dict[str, object]) -> Any:
        """Call a kernel from Python. One that is called much, or on much, is compiled by itself."""
        if self.is_compiled:
            return kernel.compiled(*args, **keywords)
        is_costly = _lost_in_calls[kernel] >= _SETTING_UP or _cells(args) > _LARGE_CELLS
        if is_costly and not self._is_forced:
            return kernel.compiled(*args, **keywords)
        before = self._account.lost
        result = self.run(partial(kernel.plain, **keywords), with_attributes(args))
        _lost_in_calls[kernel] += self._account.lost - before
        return result

    def run(self, plain: Callable[..., Any], args: tuple[object, ...]) -> Any:
        """Call a plain form, which like machine code reports no floating-point errors, and count the time."""
        began = thread_time()
        with np.errstate(all="ignore"):
            result = plain(*args)
        self._account.lost += thread_time() - began
        return result.item() if isinstance(result, np.generic) else result

    def note_use(self, kernel: TwoForms) -> None:
        if kernel not in self._roots:
            self._roots.add(kernel)
            self._cost = None

    def machine_code_seconds(self) -> float:
        """What it would take to load, or to compile, the kernels that the run has used so far."""
        if self._cost is None:
            from metaopt.compiler.caching import has_entry

            roots = [root for root in self._roots if not has_entry(root.py_func)]
            kernels = [kernel for kernel in _reach(roots) if not has_entry(kernel.py_func)]
            size = sum(len(kernel.py_func.__code__.co_code) for kernel in kernels)
            compiling = _COMPILING_A_RUN + _COMPILING_A_KERNEL * len(kernels) + _COMPILING_A_BYTE * size
            self._cost = _loading_seconds() + (compiling if kernels else 0.0)
        return self._cost


def _reach(roots: list[TwoForms]) -> set[TwoForms]:
    """Some kernels, and all that they name directly or not."""
    found = set(roots)
    waiting = list(roots)
    while waiting:
        function = waiting.pop().py_func
        names = function.__code__.co_names
        named = [function.__globals__.get(name) for name in names]
        named += [vars(module).get(name) for module in named if isinstance(module, ModuleType) for name in names]
        new = {each for each in named if isinstance(each, TwoForms) and hasattr(each, "py_func")} - found
        found |= new
        waiting += new
    return found


def call_once(function: Callable[..., object], args: tuple[object, ...], rows: int) -> None:
    """Call a step on a generation of that many rows. A small one is not worth compiling, in whichever tier it ran."""
    is_small = rows <= _LARGE_ROWS // 3 and _cells(args) <= _LARGE_CELLS
    if is_small and isinstance(function, TwoForms) and has_source(has_source):
        latest.run(function.plain, with_attributes(args))
    else:
        function(*args)


def _loading_seconds() -> float:
    return _LOADING if "metaopt.compiler.layouts" in sys.modules else _SETTING_UP


def _cells(value: object) -> int:
    if isinstance(value, tuple):
        return sum(map(_cells, value))
    return value.size if isinstance(value, np.ndarray) else 0


class PlainPinned:
    """What `Pinned` is to machine code, for plain forms."""

    def __init__(self, value: object, tier: Tier) -> None:
        self._tier = tier
        self.replace(value)

    def replace(self, value: object) -> None:
        self._value = with_attributes(value)

    def bind(self, function: object, signature: Signature) -> Handle:
        """Return the closure of a kernel, or NOTHING for a plugin's function, which has no plain form."""
        if not isinstance(function, TwoForms):
            return NOTHING
        self._tier.note_use(function)
        return (lambda *args: function.plain(self._value, *args),)

    def caller(self, function: object, signature: Signature) -> Caller:
        return partial(self._tier.run, self.bind(function, signature)[0])


Pin = Pinned | PlainPinned

# The tier of the run that began or changed last. It serves the calls that Python makes of kernels.
latest = Tier(None, needs_machine_code=False)
