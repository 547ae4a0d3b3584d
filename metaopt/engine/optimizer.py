"""Ask and tell: a run whose points the caller evaluates."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from metaopt.compiler.decorators import clock
from metaopt.core.algorithm import Algorithm
from metaopt.core.arrays import Floats
from metaopt.core.box import Box
from metaopt.core.limits import MAX_EVALS
from metaopt.core.objective import CompiledObjective
from metaopt.core.parameters import Parameter
from metaopt.core.result import Result
from metaopt.core.seeds import choose_seed
from metaopt.core.values import as_values
from metaopt.engine.constraints.limits import read_constraints, values_and_aims, violation
from metaopt.engine.constraints.projection import LinearLimits
from metaopt.engine.constraints.repair import repair
from metaopt.engine.driver import Driver
from metaopt.engine.loop import INFEASIBLE, INVALID, make_ledger
from metaopt.errors import InputError
from metaopt.plugins import registry

_MAX_EVALS = Parameter("max_evals", int, True, None, low=1, high=MAX_EVALS)
_MAX_TIME = Parameter("max_time", float, True, None, low=0)
_TARGET = Parameter("target", float, True, None)


def default_budget(dim: int) -> int:
    """The evaluations of a run that is given no budget."""
    return min(max(2_000 * dim, 10_000), 1_000_000)


class Optimizer:
    """A run, one generation at a time. It can be pickled at any step, and goes on as if it had not been.

        opt = Optimizer(bounds, algo="cmaes", max_evals=10_000, seed=1)
        while not opt.done:
            opt.tell([fun(x) for x in opt.ask()])

    The keywords are those of `minimize`.
    """

    def __init__(
        self,
        bounds: Any,
        algo: str | Algorithm = "auto",
        *,
        max_evals: int | None = None,
        seed: Any = None,
        x0: ArrayLike | None = None,
        integrality: ArrayLike | None = None,
        constraints: Any = (),
        target: float | None = None,
        max_time: float | None = None,
        callback: Callable[[Result], Any] | None = None,
        maximize: bool = False,
    ) -> None:
        box = bounds if isinstance(bounds, Box) else Box.of(bounds, integrality)
        if callback is not None and not callable(callback):
            raise InputError(f"callback must be a function of the result so far, not {callback!r}")
        self.seed = choose_seed(seed)
        self.max_evals: int = _MAX_EVALS.convert(max_evals) or default_budget(box.dim)
        self.max_time = None if max_time == math.inf else _MAX_TIME.convert(max_time)
        self.target = None if target == (math.inf if maximize else -math.inf) else _TARGET.convert(target)
        self.callback = callback
        self.constraints = read_constraints(constraints, box)
        self._linear = LinearLimits.of(self.constraints, box)
        start = np.zeros((0, box.dim)) if x0 is None else box.check_points(x0, "x0")
        ledger = make_ledger(box.without_fixed(), self.max_evals, -1.0 if maximize else 1.0, self.target)
        self.driver = Driver(box, registry.algorithm(algo), self.seed, ledger, start, bool(self.constraints))
        self._approach_constraints()
        self._stopped = ""
        self._asked = False
        self._started = clock()

    def __getstate__(self) -> dict[str, Any]:
        import cloudpickle  # constraints and callbacks are often lambdas

        functions = cloudpickle.dumps((self.constraints, self.callback))
        return vars(self) | {"constraints": functions, "callback": None, "_started": self.elapsed}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        import cloudpickle

        vars(self).update(saved)
        self.constraints, self.callback = cloudpickle.loads(saved["constraints"])
        self._started = clock() - saved["_started"]

    @property
    def done(self) -> bool:
        return bool(self._stopped) or not self.driver.waiting

    @property
    def nfev(self) -> int:
        return self.driver.evals

    @property
    def elapsed(self) -> float:
        """Seconds that count toward `max_time`: not those spent compiling, nor pickled."""
        return clock() - self._started

    def ask(self) -> Floats:
        """The `(n, d)` points to evaluate next. Asking again before `tell` gives the same points."""
        if self.done:
            raise InputError(f"there is nothing more to ask: {self._reason()}")
        self._asked = True
        return self.driver.points()

    def tell(self, values: ArrayLike) -> None:
        """Give the value of each point from `ask`, in order; NaN for one that failed."""
        if not self._asked:
            raise InputError("tell needs the values of points from ask: call ask first")
        given = list(values) if hasattr(values, "__next__") else values  # type: ignore[arg-type]
        self.take(as_values(given, self.driver.waiting))

    def take(self, values: Floats) -> None:
        """Like `tell`, for checked values, which may be those of only the first waiting points."""
        driver = self.driver
        ends_generation = len(values) == driver.waiting
        if self.constraints:
            driver.tell(values, violation(self.constraints, driver.points()[: len(values)]))
            if ends_generation:
                self._approach_constraints()
        else:
            driver.tell(values)
        self._asked = False
        if self.callback is not None and ends_generation and self._callback_stops():
            self.stop("the callback asked to stop")
        self._check_time()

    def evaluate(self, objective: CompiledObjective, allowance: int) -> None:
        """Spend up to `allowance` evaluations in compiled code."""
        self.driver.evaluate(objective, allowance)
        self._check_time()

    def stop(self, reason: str) -> None:
        """End the run, with the reason for its message. A run that has ended keeps its own."""
        if not self.done:
            self._stopped = reason

    @property
    def result(self) -> Result:
        """The best so far; at any step."""
        now = self.driver.ledger.now
        cost, outside = float(now["best_cost"]), float(now["best_violation"])
        value = float(now["best_value"]) if math.isfinite(now["best_value"]) else math.nan
        history = self.driver.ledger.history[: now["entries"]]
        last = [[self.nfev, value]] if len(history) and history[-1, 0] < self.nfev else history[:0]
        verdict = ""
        if INFEASIBLE <= cost < INVALID:
            verdict = f"; no feasible point with a value was found, and the nearest is infeasible by {outside:.3g}"
            if outside < 1e-9:
                verdict += ": if two inequalities stand for an equality, give them as one"
        elif cost == INVALID:
            verdict = "; nothing valid was found: the objective gave no finite value"
        return Result(
            x=self.driver.best_x(),
            fun=value,
            nfev=self.nfev,
            success=cost < INFEASIBLE,
            message=self._reason() + verdict,
            seed=self.seed,
            algo=self.driver.algorithm.spec,
            feasible=cost < INFEASIBLE,
            violation=outside,
            history=np.concatenate([history, last]),
        )

    def _reason(self) -> str:
        now = self.driver.ledger.now
        if self._stopped or self.driver.waiting:
            return self._stopped or "still running"
        if now["best_cost"] < INFEASIBLE and now["sign"] * now["best_value"] <= now["target"]:
            return f"reached the target of {self.target:g}"
        return f"spent the budget of {self.max_evals:,} evaluations"

    def _approach_constraints(self) -> None:
        def measure(trial: Floats) -> Floats:
            return values_and_aims(self.constraints, self.driver.to_box(trial))

        if (linear := self._linear) is not None:
            self.driver.adjust(lambda trial: linear.project(trial, self.driver.to_box(trial)))
        if any(constraint.narrow.any() for constraint in self.constraints):
            self.driver.adjust(lambda trial: repair(trial, measure, self.driver.searched.steps == 0))

    def _callback_stops(self) -> bool:
        assert self.callback is not None
        try:
            return bool(self.callback(self.result))
        except StopIteration:
            return True

    def _check_time(self) -> None:
        if self.max_time is not None and self.elapsed >= self.max_time:
            self.stop(f"reached the time limit of {self.max_time:g} s")
