"""Problems: a space, an objective over it, and what else is known."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from metaopt.compiler.closures import as_dispatcher
from metaopt.core import entry_points, losses
from metaopt.core.arguments import checks_arguments
from metaopt.core.arrays import Floats
from metaopt.core.findings import Findings
from metaopt.core.limits import MAX_OBJECTIVES
from metaopt.core.objective import CompiledObjective
from metaopt.core.options import option
from metaopt.core.parameters import Parameter, Plugin
from metaopt.core.result import Result
from metaopt.core.spaces.anchoring import open_bounds
from metaopt.core.spaces.bounds import read_space
from metaopt.core.spaces.space import Space
from metaopt.core.values import MASKED, Returns
from metaopt.errors import InputError
from metaopt.package import is_ours

# Solves a related problem with the run's algorithm and budget. The number tells the refits' seeds apart.
Refit = Callable[["Problem", int], Result]

_N_CONSTRAINTS = Parameter("n_constraints", int, False, 0, low=0, high=100_000)
_OBJECTIVES = Parameter("objectives", int, False, 1, low=1, high=MAX_OBJECTIVES)
_SENSES = "min", "max", "minimize", "maximize", "minimise", "maximise"
_DIFFERENCES = "2-point", "3-point", "cs"  # what SciPy takes for `jac` where there is none
_TIMEOUT = Parameter("timeout", float, True, None, low=1e-3)
_ON_ERROR = Parameter("on_error", str, False, "raise", choices=("raise", "skip"))
_LOSS = Parameter("loss", str, False, "linear", choices=losses.LOSSES)
_F_SCALE = Parameter("f_scale", float, False, 1.0, low=1e-150, high=1e150)
_ABSOLUTE_SIGMA = Parameter("absolute_sigma", bool, False, False)
_NOISY = Parameter("noisy", bool, True, None)


@checks_arguments
@dataclass(eq=False)
class Problem:
    """What to optimise: a function with its space, and whatever else is known of it.

    `fun` is a function of one point, of a batch if `vectorized`, or a `CompiledObjective`. The fields that are
    declared with `option` are also keywords of `minimize`.
    """

    fun: Callable[..., Any]
    bounds: Any = None  # None needs an `x0`
    _: KW_ONLY
    names: Sequence[str] | None = None  # of the coordinates
    args: tuple[Any, ...] = option("Further arguments of `fun`.", default=())
    vectorized: bool = option(
        "`fun` takes a batch of points, such as an `(n, d)` array, and returns `n` values.", default=False
    )
    jac: Callable[..., Any] | bool | None = option(
        "The gradient of `fun`, or for residuals their Jacobian, as a function with the same arguments. `True` says "
        "that `fun` returns `(value, gradient)`. Descents use it in place of differences, after one check."
    )
    compile: bool = option(
        "Compile a plain `fun`, with its helpers and the constraints. It runs many times faster, and its rounding "
        "changes.",
        default=False,
    )
    maximize: bool = option("Higher values are better.", default=False)
    objectives: Any = option(
        "`fun` returns this many values, from 2 to 10, and the result is the Pareto front. A dict such as "
        '`{"cost": "min", "strength": "max"}` gives each a name and a direction.',
        default=1,
    )
    residuals: bool = option("`fun` returns residuals, and the value is the sum of their squares.", default=False)
    loss: str = option(
        'With residuals: "soft_l1", "huber", "cauchy" or "arctan" makes outliers count for less, as in SciPy.',
        default="linear",
    )
    f_scale: float = option("The size of a residual beyond which the loss treats it as an outlier.", default=1.0)
    absolute_sigma: bool = option(
        "The residuals are divided by their true standard deviations, so their scatter is not to scale the errors.",
        default=False,
    )
    integrality: ArrayLike | None = option("True for each coordinate that takes whole numbers only.")
    constraints: Any = option(
        "SciPy's constraint objects, whose functions take one point. Feasible beats infeasible. They add to those of "
        "a problem.",
        default=(),
    )
    n_constraints: int = option(
        "`fun` returns `(value, g)`, where `g` is this many numbers, feasible if all are at most 0.", default=0
    )
    noisy: bool | None = option(
        "Whether a point's value varies from call to call. By default the best point is evaluated again to find out, "
        "which `False` spares. With noise, the result is a mean of fresh evaluations."
    )
    timeout: float | None = option(
        "Seconds after which an evaluation is ended, with the programs that it started, and is a failed point."
    )
    on_error: str = option(
        'With `"skip"`, an exception or a crash is a failed point. The default, `"raise"`, names the point. Under '
        '`"skip"` or a `timeout`, `fun` runs in another process, so what it changes in memory stays there.',
        default="raise",
    )
    x0: Any = None  # where runs start, unless they are given another start
    optimum: float | None = None  # the best value, if it is known
    reference: ArrayLike | None = None  # with several objectives, the point from which hypervolumes are measured
    max_evals: int | None = None  # the budget of a run that is given none
    report: Callable[[Result, Refit], Findings] | None = None
    refits: int = 0  # how many the report makes, for a progress bar
    spec: str = ""
    space: Space = field(init=False, repr=False)
    senses: dict[str, str] = field(init=False, repr=False)  # "min" or "max" for each objective's name
    signs: Floats = field(init=False, repr=False)  # -1 for each that is maximised

    def __post_init__(self) -> None:
        if not callable(self.fun):
            raise InputError(f"the objective must be a function, not {self.fun!r}")
        self.args = self.args if isinstance(self.args, tuple) else (self.args,)  # as SciPy does
        self.n_constraints = _N_CONSTRAINTS.convert(self.n_constraints)
        self.noisy = _NOISY.convert(self.noisy)
        self.senses = _read_objectives(self.objectives, self.maximize)
        self.signs = np.array([-1.0 if sense == "max" else 1.0 for sense in self.senses.values()])
        if self.residuals and self.signs.tolist() != [1.0]:
            raise InputError("a sum of squared residuals is one objective, and can only be minimised")
        if self.residuals:
            self.loss = _LOSS.convert(self.loss)
            self.f_scale = _F_SCALE.convert(self.f_scale)
            self.absolute_sigma = _ABSOLUTE_SIGMA.convert(self.absolute_sigma)
        elif self.loss != "linear" or self.f_scale != 1.0 or self.absolute_sigma:
            raise InputError("loss, f_scale and absolute_sigma are for a fit: they need residuals=True")
        if self.jac is not None:
            self._read_jac()
        if self.reference is not None and np.shape(self.reference) != self.signs.shape:
            raise InputError(f"the reference point needs a value for each of the {len(self.signs)} objectives")
        if self.timeout is not None or self.on_error != "raise":
            self.timeout = None if self.timeout == np.inf else _TIMEOUT.convert(self.timeout)
            self.on_error = _ON_ERROR.convert(self.on_error)
        if hasattr(self.bounds, "__next__"):  # such as zip(lower, upper)
            self.bounds = list(self.bounds)
        if hasattr(self.constraints, "__next__"):  # every run reads them
            self.constraints = list(self.constraints)
        bounds = open_bounds(self.x0) if self.bounds is None else self.bounds
        self.space = read_space(bounds, self.integrality, self.names)

    def _read_jac(self) -> None:
        if self.jac is False or (isinstance(self.jac, str) and self.jac in _DIFFERENCES):
            self.jac = None
        elif self.jac is not True and not callable(self.jac):
            raise InputError(f"jac must be a function, or True if fun returns (value, gradient), not {self.jac!r:.80}")
        elif len(self.signs) > 1:
            raise InputError("a search for several objectives uses no gradients: leave out jac")
        elif self.jac is True and self.is_told:
            raise InputError("an Optimizer is told only values: give jac as a function, which it will call")
        elif self.jac is True and self.compile:
            raise InputError("compile=True does not go with jac=True: give jac as a function of its own")

    @property
    def dim(self) -> int:
        return self.space.dim

    @property
    def lower(self) -> Floats:
        return self.space.lower

    @property
    def upper(self) -> Floats:
        return self.space.upper

    @cached_property
    def returns(self) -> Returns:
        several = tuple(self.senses) if len(self.senses) > 1 else ()
        return Returns(0 if self.residuals else len(self.signs), self.n_constraints, several)

    @property
    def is_told(self) -> bool:
        """Whether its user evaluates the points, and tells their values."""
        return self.fun is told

    @property
    def may_be_noisy(self) -> bool:
        """Whether its values need confirming. Those of our own kernels do not."""
        if self.noisy is not None:
            return self.noisy
        is_kernel = isinstance(self.fun, CompiledObjective) and self.fun.pure
        return not (is_kernel and is_ours(self.fun.kernel.__module__))  # type: ignore[attr-defined]

    @property
    def is_plain(self) -> bool:
        """Whether the objective is plain Python, and is to stay so."""
        if self.jac is True:  # Python parts the value from the gradient
            return True
        return not (self.compile or isinstance(self.fun, CompiledObjective) or as_dispatcher(self.fun) is not None)

    @property
    def robust_loss(self) -> losses.Loss:
        return losses.Loss(losses.LOSSES.index(self.loss), float(self.f_scale))

    def sum_of_squares(self, residuals: Floats) -> Floats:
        """The value of each row of residuals: under the loss, and without those that are masked."""
        return losses.total(self.robust_loss, np.where(residuals == MASKED, 0.0, residuals))

    def compiled(self) -> CompiledObjective | None:
        """The objective in the form that the compiled loop calls, if there is one."""
        if self.is_plain:
            return None
        from metaopt.core.compiled_function import Usage, as_compiled  # it imports numba

        usage = Usage(self.space.form, self.dim, self.returns, self.args, self.vectorized)
        return as_compiled(self.fun, usage, self.compile)

    def __call__(self, x: Any) -> Any:
        """The value of one point, or the values of several."""
        form = self.space.form
        rows = form.encode(x, "the point")
        if rows.ndim != 2 or rows.shape[1] != self.dim:
            raise InputError(f"a point has {self.dim} coordinates, but the array given has shape {np.shape(x)}")
        outputs = self.outputs(rows)
        values = outputs[:, : outputs.shape[1] - self.n_constraints]
        if len(self.signs) > 1:
            return values[0] if form.is_one(x) else values
        values = self.sum_of_squares(values) if self.residuals else values[:, 0]
        return float(values[0]) if form.is_one(x) else values

    def outputs(self, rows: Floats) -> Floats:
        """All that `fun` returns, as a row for each row of numbers."""
        form = self.space.form
        returns = self.returns
        if compiled := self.compiled():
            return compiled(rows).reshape(len(rows), -1)
        fun = self._without_gradient if self.jac is True else self.fun
        if self.vectorized:
            table = returns.rows(fun(form.batch(rows), *self.args), len(rows))
        else:
            table = returns.table([returns.row(fun(x, *self.args)) for x in form.each(rows)])
        if table.shape[1] <= self.n_constraints:  # every point has failed
            return np.full((len(rows), 1 + self.n_constraints), np.nan)
        return table

    def _without_gradient(self, *arguments: object) -> object:
        returned = self.fun(*arguments)
        return returned[0] if isinstance(returned, tuple | list) else returned


def told(x: object) -> None:
    """The objective of an `Optimizer`, whose user evaluates the points."""


def _read_objectives(given: object, maximize: bool) -> dict[str, str]:
    """From how many there are, or from their directions in a list or by name."""
    if isinstance(given, list | tuple):
        given = {f"f{k + 1}": sense for k, sense in enumerate(given)}
    if not isinstance(given, Mapping):
        count = 1 if given is None else _OBJECTIVES.convert(given)
        names = [f"f{k + 1}" for k in range(count)] if count > 1 else ["value"]
        return dict.fromkeys(names, "max" if maximize else "min")
    if not 2 <= len(given) <= MAX_OBJECTIVES:
        raise InputError(f"objectives must name from 2 to {MAX_OBJECTIVES} of them, not {len(given)}")
    if maximize:
        raise InputError("these objectives have their own directions, so pass them to minimize")
    for name, sense in given.items():
        if str(sense).lower() not in _SENSES:
            raise InputError(f"the objective {name} must be 'min' or 'max', not {sense!r}")
    return {str(name): str(sense).lower()[:3] for name, sense in given.items()}


class Recipe(Plugin):
    """A registered problem: its parameters, and how to build it from them."""

    suite: ClassVar[Mapping[str, str]] = {}  # the lists that an experiment takes for parameters that are not given

    def build(self) -> Problem:
        raise NotImplementedError

    def files(self) -> Iterable[str]:
        """The parameters that now name a local file. Experiments hash those files and carry them to workers."""
        return ()

    def for_workers(self) -> Recipe:
        """The same problem, with what another machine could not fetch for itself named as one of its `files`."""
        return self

    @property
    def spec(self) -> str:
        return entry_points.spec_of(entry_points.PROBLEMS, self)
