"""Algorithms: they propose points in the unit cube and learn from their costs. The driver does the rest."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import FrozenInstanceError, dataclass, field, fields, replace
from functools import cache, partial
from operator import itemgetter
from typing import Any, ClassVar, NamedTuple

import numpy as np

from metaopt.core import entry_points
from metaopt.core.arrays import Floats, Ints
from metaopt.core.limits import MAX_POP
from metaopt.core.outputs import Outputs
from metaopt.core.parameters import Plugin, configure, param
from metaopt.core.random import Rng, fill_uniform
from metaopt.core.spaces.space import Space
from metaopt.errors import InputError

STILL_WORKING = -2
"""What `ask` returns when it has no points yet and must be called again. In between, a run can hear its time limit."""

# What `scalars` makes: a record whose fields compiled code reads and writes as attributes.
Scalars = Any
_NEEDED_BY_NUMPY = {"copy", "dtype", "item"}  # Python reads a field of such a name as `now["copy"]`


@dataclass(eq=False)
class Observations:
    """What a run has evaluated and is still evaluating, for an algorithm that fits a model to all of it.

    The points are rows of the unit cube, oldest first, whoever proposed them. The run has one such object, which it
    brings up to date before each `ask` and `tell` in plain Python.
    """

    points: Floats
    costs: Floats
    outputs: Floats
    pending: Floats  # the points that wait for their values
    model: object = None  # what an algorithm has learned from them, for its other stages

    def add(self, points: Floats, costs: Floats, outputs: Floats) -> None:
        """Append some evaluations."""
        self.points = np.vstack([self.points, points])
        self.costs = np.append(self.costs, costs)
        self.outputs = np.vstack([self.outputs, outputs])

    def keep(self, rows: Ints) -> None:
        """Forget all but these rows."""
        self.points = self.points[rows]
        self.costs = self.costs[rows]
        self.outputs = self.outputs[rows]


def _unobserved() -> Observations:
    raise InputError("this task belongs to no run, so it has no observations")


@dataclass(slots=True)
class SearchTask:
    """What an algorithm may know when a stage begins."""

    space: Space  # without the fixed coordinates
    outputs: Outputs
    rng: Rng
    max_evals: int  # of the whole run
    spent: int  # evaluations so far
    budget: int  # evaluations that this stage may use
    stage: int  # how many stages came before; for most algorithms, their restarts
    previous: Any  # the state in which the last stage ended, or None
    best_point: Floats  # the best so far, in the unit cube
    best_cost: float  # inf before the first evaluation
    best_outputs: Floats
    has_x0: bool
    noisy: bool = False  # whether there is noise that is large beside the differences that the search is resolving
    jitter: Floats = field(default_factory=lambda: np.zeros(1))  # each output's deviation between draws of one point
    converges: bool = False  # whether the run ends once independent descents agree
    has_jac: bool = False  # whether the user gives derivatives, which a stage gets by `Algorithm.wanted_slopes`
    batch: int = 1  # how many points can be evaluated at a time
    finder: Stage | None = None  # the stage that found the best point, if that ran beside the others
    front: Any = None  # of several objectives: `front(most)` gives Pareto points in the unit cube, and their outputs
    sample_outputs: Floats = field(default_factory=lambda: np.zeros((0, 1)))  # in `start`, those of its points
    observations: Callable[[], Observations] = _unobserved  # the run's, which are kept from the first call on

    @property
    def sample_objectives(self) -> Floats:
        return self.sample_outputs[:, : self.outputs.objectives]

    @property
    def constrained(self) -> bool:
        return bool(len(self.outputs.equality))

    @property
    def dim(self) -> int:
        return self.space.dim

    def uniform(self, count: int) -> Floats:
        """Draws from [0, 1), for choices that are made in plain Python."""
        draws = np.empty(count)
        fill_uniform(self.rng, draws)
        return draws

    def whole_batches(self, size: int) -> int:
        """A default population's size, rounded up so that no worker is idle in its last batch."""
        return -(-size // self.batch) * self.batch

    def affordable(self, size: int, evals_each: int) -> int:
        """A default population's size, cut to what this stage's budget can evolve and to 80 MB an array."""
        return min(size, self.budget // evals_each, 10_000_000 // self.dim)


@dataclass(frozen=True, eq=False)
class StageReport:
    """What a stage found out about the problem. A scheduler reads this, and never another algorithm's state."""

    smooth: bool = False  # a descent's steps gained about what its slopes predicted
    kinked: bool = False  # its steps kept failing, or the objective had no slope
    stepped: bool = False  # along some coordinate the outputs changed only by jumps
    stranded: bool = False  # it ended outside a constraint that had no slope to follow
    minimum: tuple[float, float] | None = None  # a range around the cost at which a fit from a new start came to rest
    objectives: Floats | None = None  # of several, a row for each member of the last population


class Members(NamedTuple):
    """A population as its algorithm keeps it."""

    points: Floats  # in the unit cube
    costs: Floats
    objectives: Floats = np.zeros((0, 0))  # of several, a row for each point, as `outputs` had them


@dataclass(eq=False)
class SlopeRequest:
    """The parts of a state through which it gets the user's derivatives, while `ask` returns STILL_WORKING."""

    point: Floats  # in the unit cube; it has been evaluated
    outputs: Floats  # there
    axes: Ints
    slopes: Floats  # gets a row of outputs for each of the axes, with NaN where `jac` has failed
    now: Scalars  # the state sets its field `waits`, and the run clears it


@dataclass
class Stage:
    """One algorithm's part of a run. It ends when `ask` returns 0, or with the generation that uses up `evals`."""

    algorithm: Algorithm
    state: Any = None  # to go on from; if None, the driver draws a sample and calls `start`
    evals: int | None = None
    notes: dict[str, Any] = field(default_factory=dict)  # a scheduler's memory: numbers, text, arrays, states, stages
    weights: Floats | None = None  # with several objectives, this weighted sum is the cost, and takes their place
    companion: Stage | None = None  # with a state: it has the first claim on empty places while this stage lasts

    @property
    def report(self) -> StageReport:
        """What the stage has found out so far."""
        return StageReport() if self.state is None else self.algorithm.report(self.state)


class Algorithm(Plugin):
    """Parameters, a state, and two functions over that state.

    `ask(state, rng, progress)` writes points into the first rows of `state.trial` and returns how many, or 0 for
    a restart. `progress` is the share of the stage's budget that is spent. The driver clips the rows to the unit
    cube in place and evaluates them. `tell(state, costs)` then gets one finite cost for each row: lower is better.

    A state that has the field `outputs`, with a row of `task.outputs.width` cells for each row of `trial`, also gets
    the objectives or residuals and the constraint values there, before each `tell`. Unless it solves several
    objectives, its points are then evaluated as proposed, and not moved onto the linear constraints.

    If both are compiled, the whole loop is. Otherwise they are called as plain Python.
    """

    solves: ClassVar[tuple[str, ...]] = "value", "residuals"  # the kinds of `Outputs` that it can minimise
    meets_equalities: ClassVar[bool] = False  # if not, a run that ends infeasible suggests one that does
    detects_noise: ClassVar[bool] = False  # whether it heeds `task.noisy`, which is then found out from the start
    keeps_within_reach: ClassVar[bool] = False  # whether it needs no fence where a bound is missing
    races_options: ClassVar[bool] = False  # whether under noise a race among few points may have the whole budget
    searches_side_by_side: ClassVar[bool] = False  # whether it has a `side_stage`

    ask: ClassVar[Callable[[Any, Rng, float], int]]
    tell: ClassVar[Callable[[Any, Floats], None]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.__setattr__ = _refuse_attribute  # type: ignore[method-assign,assignment]
        for each in fields(cls):
            if each.name in ("turns", "declared", "changing"):
                raise InputError(f"every algorithm has `{each.name}`, so give {cls.__name__}'s parameter another name")
        for name, arguments in ("ask", "state, rng, progress"), ("tell", "state, costs"):
            if name in vars(cls) and [*inspect.signature(getattr(cls, name)).parameters][:1] == ["self"]:
                raise InputError(
                    f"{cls.__name__}.{name} takes no self: write `@staticmethod` above `def {name}({arguments})`, "
                    "and put the parameters that it needs in the state, in `start`"
                )

    def sample_size(self, task: SearchTask) -> int:
        """How many uniform points the driver evaluates before `start`. Points of `x0` take their places."""
        if not hasattr(self, "pop"):
            raise InputError(f'{type(self).__name__} needs `pop: int = param(30, "points")`, or a `sample_size` method')
        return self.pop

    def start(self, task: SearchTask, points: Floats, costs: Floats) -> Any:
        """The first state, from the sample sorted best first: a NamedTuple of arrays, numbers and `scalars`."""
        raise NotImplementedError

    def next_stage(self, task: SearchTask, last: Stage | None) -> Stage:
        """What runs next. Only an algorithm that schedules others needs to override this."""
        return Stage(self if task.batch == 1 else self._filling(task))

    def side_stage(self, task: SearchTask, count: int) -> Stage:
        """A stage with a state, to run beside those under way when places are empty. It follows `count` others."""
        raise NotImplementedError

    def report(self, state: Any) -> StageReport:
        """Say what a state shows about the problem. By default it shows nothing."""
        return StageReport()

    def last_population(self, state: Any) -> Members | None:
        """The members that a state keeps, for `result.population`. With None, the last generation stands for them."""
        return None

    def set_incumbent(self, state: Any, cost: float) -> None:
        """Tell a paused state of the run's best cost, so that a search that cannot catch up may end early."""

    def wanted_slopes(self, state: Any) -> SlopeRequest | None:
        """Where a state asks for the user's derivatives. By default it has no use for them."""
        return None

    def _filling(self, task: SearchTask) -> Algorithm:
        """Round a default `pop` up to whole batches, if over an eighth of the workers would otherwise be idle."""
        pop = self.settings.get("pop")
        if isinstance(pop, int) and "pop" not in self.changed and pop < 7 / 8 * task.whole_batches(pop):
            with suppress(InputError):  # past a limit or rule of its own
                return replace(self, pop=task.whole_batches(pop))  # type: ignore[call-arg]
        return self

    def candidates(self, stage: Stage) -> list[Floats]:
        """Under noise: points of the unit cube that may be better than the luckiest draw, such as a mean."""
        return [] if stage.algorithm is self else stage.algorithm.candidates(stage)

    @property
    def spec(self) -> str:
        return entry_points.spec_of(entry_points.ALGORITHMS, self)

    @property
    def turns(self) -> tuple[Algorithm, ...]:
        """The algorithms that a run takes one after the other: the parts of `de+sqp`, and otherwise this one alone."""
        return (self,)

    def changing(self, settings: Mapping[str, Any]) -> Algorithm:
        """The same algorithm with other values for some parameters."""
        return configure(type(self), self.spec, self.changed | dict(settings))


def _refuse_attribute(algorithm: Algorithm, name: str, value: object) -> None:
    raise FrozenInstanceError(
        f"an algorithm cannot set self.{name}: declare a parameter with `param`, and keep all that changes in the state"
    )


def population(default: int | None, help: str, low: int) -> Any:
    """Declare the `pop` parameter."""
    return param(default, help, low=low, high=MAX_POP, tune=(max(low, 10), 200), log=True)


def scalars(**values: float) -> Scalars:
    """Numbers that kernels can change in place, as in `state.now.loudness *= 0.9`. Whole numbers stay int64."""
    numbers = tuple(values.values())
    return np.array([numbers], _record_type(tuple(values), tuple(map(type, numbers))))[0]


class _Scalars(np.void):  # type: ignore[misc]
    """A record whose fields are attributes, as in `np.record`, which takes ten times as long to read one."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Callable[[], Scalars], tuple[()]]:
        """A record that NumPy unpickles drops what is assigned to it, so it is made anew."""
        return partial(scalars, **dict(zip(self.dtype.names or (), self.item(), strict=True))), ()


@cache
def _record_type(names: tuple[str, ...], kinds: tuple[type, ...]) -> np.dtype:
    layout = [(name, float if issubclass(kind, float) else np.int64) for name, kind in zip(names, kinds, strict=True)]
    attributes = {name: _attribute(name) for name in names if name not in _NEEDED_BY_NUMPY}
    return np.dtype((type("Scalars", (_Scalars,), {"__slots__": ()} | attributes), layout))


def _attribute(name: str) -> property:
    def write(record: _Scalars, value: float) -> None:
        record[name] = value

    return property(itemgetter(name), write)
