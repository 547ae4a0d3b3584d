"""`OptunaSampler`: an Optuna sampler that asks an `Optimizer` for each trial's parameters.

Before each trial it tells the optimiser of the trials that have ended. When those show another space or other
constraints, or the budget is spent, a new optimiser takes over and is told of them all. So the study's storage is the
only state that must last.
"""

import math
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

from metaopt.api.optimizer import Optimizer
from metaopt.core.algorithm import Algorithm
from metaopt.core.options import Options
from metaopt.core.seeds import choose_seed, derive_seed
from metaopt.core.spaces.variables import Choice, Integer, Real, Variable
from metaopt.package import DISTRIBUTION
from metaopt.plugins import registry

_NEEDS_OPTUNA = f"OptunaSampler needs Optuna 5 or later: pip install '{DISTRIBUTION}[optuna]'"
try:
    from optuna import Study
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
    from optuna.samplers import BaseSampler, RandomSampler
    from optuna.study import StudyDirection
    from optuna.trial import FrozenTrial, TrialState
except ImportError as error:
    raise ImportError(_NEEDS_OPTUNA) from error
if not hasattr(FrozenTrial, "constraints"):
    raise ImportError(_NEEDS_OPTUNA)

_FIRST_BUDGET = 100  # trials, without `max_evals`
_MOVING = 0.1  # a range that has changed in this share of its trials, and twice or more, follows other parameters

Numeric = FloatDistribution | IntDistribution
Point = dict[str, float]  # for each parameter: its value, its option's index, or its share of a moving range
Key = frozenset[tuple[str, float]]  # a point, in a form that can be looked up


class OptunaSampler(BaseSampler):
    """A sampler for `optuna.create_study`, for one objective or several, with the constraints that trials set.

    A study declares no space, so a parameter's first value is random. One that belongs to an option of a categorical
    parameter is searched only under that option. When a range changes, the search goes on from the trials that lie in
    the new one, and a range that depends on another parameter is searched as a share of it.

    The search learns from enqueued, added and stored trials, and from those of other processes. Processes may share a
    seed, but only threads steer clear of each other's running trials.

    Args:
        max_evals: How many trials the study is to have in all, since the search plans for its budget. By default it
            plans for 100. Whenever the study outgrows the budget, that is doubled.
        seed: The same seed gives the same trials, if they run one at a time.
        algo: As in `minimize`.
        constraints_func: As in Optuna's samplers, in place of `trial.set_constraint`: it returns the constraint values
            of a trial, which is feasible if all are at most 0.
    """

    def __init__(
        self,
        max_evals: int | None = None,
        seed: int | None = None,
        *,
        algo: str | Algorithm = "auto",
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
    ) -> None:
        self.max_evals = Options(max_evals=max_evals).max_evals
        self.seed = choose_seed(seed)
        self.algo = registry.algorithm(algo)
        self.constraints_func = constraints_func
        self._lock = threading.Lock()
        self._history = StudyHistory(None)
        self._search: StudySearch | None = None

    def __getstate__(self) -> dict[str, object]:
        with self._lock:
            return deepcopy(vars(self) | {"_lock": None})  # now, while no other thread changes it

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        with self._lock:
            return self._read(study).parameters.searchable()

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        with self._lock:
            history = self._read(study)
            space = history.parameters.space(search_space)
            plan = StudyPlan(space, tuple(history.constraints), self._budget(len(history)))
            if self._search is None or self._search.plan != plan or self._search.is_spent:
                self._search = StudySearch(plan, history, self.algo, derive_seed(self.seed, trial.number))
            params = self._search.ask(trial.number)
        if params is None:
            return {name: self.sample_independent(study, trial, name, each) for name, each in search_space.items()}
        return params

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """Return the value of a parameter whose range moves. One that the search has not given is drawn at random."""
        with self._lock:
            share = None if self._search is None else self._search.share(trial.number, param_name)
        if share is not None and isinstance(param_distribution, Numeric):
            return value_at(share, param_distribution)
        random = RandomSampler(derive_seed(self.seed, trial.number, param_name) % 2**32)
        return random.sample_independent(study, trial, param_name, param_distribution)

    def after_trial(self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None) -> None:
        if self.constraints_func is not None:
            from optuna.samplers._base import _process_constraints_after_trial  # which Optuna 7 is to drop

            _process_constraints_after_trial(self.constraints_func, study, trial, state)

    def _read(self, study: Study) -> "StudyHistory":
        """Bring the history up to date. If this is another study, begin again."""
        trials = Study.get_trials(study, deepcopy=False)  # Hyperband's subclass would give only one bracket's
        identity = study.study_name, trials[0].datetime_start
        if identity != self._history.identity:
            self._history = StudyHistory(identity)
            self._search = None
        self._history.update(trials, study.directions)
        return self._history

    def _budget(self, trials: int) -> int:
        budget = self.max_evals or _FIRST_BUDGET
        while budget < trials:
            budget *= 2
        return budget


class StudyHistory:
    """The trials of one study, whichever process ran them."""

    def __init__(self, identity: object) -> None:
        self.identity = identity
        self.signs: list[float] = []  # -1 for each objective that is maximised
        self.open: list[FrozenTrial] = []
        self.ended: list[FrozenTrial] = []  # in the order in which they were found to have ended
        self.parameters = SeenParameters()
        self.constraints: dict[str, None] = {}  # their names, in the order in which they came

    def __len__(self) -> int:
        return len(self.open) + len(self.ended)

    def update(self, trials: list[FrozenTrial], directions: list[StudyDirection]) -> None:
        """Read the trials that were open, and those that are new."""
        self.signs = [-1.0 if each == StudyDirection.MAXIMIZE else 1.0 for each in directions]
        unread = [trials[trial.number] for trial in self.open] + trials[len(self) :]
        self.open = []
        for trial in unread:
            if not trial.state.is_finished():
                self.open.append(trial)
                continue
            self.ended.append(trial)
            self.parameters.add(trial)
            self.constraints |= dict.fromkeys(trial.constraints)

    def outputs(self, trial: FrozenTrial) -> object:
        """Return what an objective of ours would have returned for a trial, with every value to be minimised.

        A pruned trial counts as failed, since what it reported need not be on the scale of the values.
        """
        if trial.state != TrialState.COMPLETE:
            return math.nan
        values = [sign * value for sign, value in zip(self.signs, trial.values, strict=True)]
        if not self.constraints:
            return values
        given = trial.constraints
        return values, [given.get(name, 0.0) for name in self.constraints]


class StudyPlan(NamedTuple):
    """What an optimiser is made for."""

    space: "StudySpace"
    constraints: tuple[str, ...]
    budget: int


class StudySearch:
    """One optimiser, and the points that it has given to trials."""

    def __init__(self, plan: StudyPlan, history: StudyHistory, algo: Algorithm, seed: int) -> None:
        self.plan = plan
        self.history = history
        self.read = 0  # how many of the trials that have ended
        self.out: dict[int, tuple[int, Point]] = {}  # by a trial's number, the id and the point that it was given
        self.elsewhere: dict[Key, object] = {}  # the outputs of the trials that had their points from elsewhere
        outside = sum(plan.space.point(trial) is None for trial in history.ended)
        self.optimizer = Optimizer(
            plan.space.variables(),
            algo,
            max_evals=plan.budget - outside,
            seed=seed,
            objectives=len(history.signs),
            n_constraints=len(plan.constraints),
            noisy=False,  # which spares the trials that would repeat the best
        )

    @property
    def is_spent(self) -> bool:
        """Whether its budget is used up. That may happen early, since a point that is asked again counts again."""
        return self.optimizer.nfev + len(self.out) >= self.optimizer.max_evals

    def ask(self, number: int) -> dict[str, object] | None:
        """Return a trial's parameters, or None once a small space is exhausted, or while a generation is out.

        Samplers in several processes may come upon the same point. The trial that has it then serves them all.
        """
        self._tell_ended()
        running = self._running_elsewhere()
        while not self.optimizer.done and (points := self.optimizer.ask(1)):
            id = self.optimizer.pending_ids[-1]
            key = _key(points[0])
            if key in self.elsewhere:
                self.optimizer.tell([self.elsewhere[key]], points, ids=[id])
            elif key in running:
                self.out[running.pop(key)] = id, points[0]
            else:
                self.out[number] = id, points[0]
                return self.plan.space.params(points[0])
        return None

    def share(self, number: int, name: str) -> float | None:
        """Return the share of a moving range that a trial was given, if it was."""
        if number not in self.out or self.plan.space.distributions.get(name) is not None:
            return None
        _, point = self.out[number]
        return point.get(name)

    def _tell_ended(self) -> None:
        """Tell of the trials that have ended. Those from elsewhere go first, as the others lead to the next point."""
        trials = self.history.ended[self.read :]
        self.read = len(self.history.ended)
        self._tell_unasked([trial for trial in trials if trial.number not in self.out])
        for trial in trials:
            if trial.number in self.out:
                id, asked = self.out.pop(trial.number)
                if id in self.optimizer.pending_ids:  # or else trials from elsewhere have taken the last of the budget
                    self.optimizer.tell([self.history.outputs(trial)], [self.plan.space.point(trial, asked)], ids=[id])

    def _tell_unasked(self, trials: list[FrozenTrial]) -> None:
        points = []
        outputs = []
        for trial in trials:
            if point := self.plan.space.point(trial):
                points.append(point)
                outputs.append(self.history.outputs(trial))
        self.elsewhere.update(zip(map(_key, points), outputs, strict=True))
        self.optimizer.tell(outputs, points, ids=[None] * len(points))

    def _running_elsewhere(self) -> dict[Key, int]:
        """Return the number of each open trial that has its point from elsewhere, by that point."""
        trials = (trial for trial in self.history.open if trial.params and trial.number not in self.out)
        return {_key(point): trial.number for trial in trials if (point := self.plan.space.point(trial))}


def _key(point: Point) -> Key:
    return frozenset(point.items())


# The space. A study declares none, so it is read from the trials that have ended.


class StudyOption(NamedTuple):
    """One option of a categorical parameter."""

    choice: str
    number: int


@dataclass(frozen=True)
class StudySpace:
    """The parameters to search, and the translation between their values and a point."""

    distributions: dict[str, BaseDistribution | None]  # None for a moving range, of which a share is searched
    owners: dict[str, StudyOption]  # of the parameters that exist only under one option

    def variables(self, owner: StudyOption | None = None) -> dict[str, Variable]:
        """Return the variables at the top, or those under an option."""
        return {name: self._variable(name) for name in self._names_under(owner)}

    def params(self, point: Point) -> dict[str, object]:
        """Return the values of a point's parameters, but for those whose range moves."""
        known = {name: self.distributions[name] for name in point}
        return {name: each.to_external_repr(point[name]) for name, each in known.items() if each is not None}

    def point(self, trial: FrozenTrial, asked: Point | None = None) -> Point | None:
        """Return the point of a trial, or None if nobody asked for it and it lies outside the space.

        A parameter that the trial lacks is as it was asked, or else in the middle of its range.
        """
        numbers = {name: self._number(trial, name) for name in trial.params if name in self.distributions}
        inside = {name: number for name, number in numbers.items() if number is not None}
        if asked is None and len(inside) < len(numbers):
            return None
        return self._active((asked or {}) | inside, None)

    def _names_under(self, owner: StudyOption | None) -> list[str]:
        return [name for name in self.distributions if self.owners.get(name) == owner]

    def _variable(self, name: str) -> Variable:
        distribution = self.distributions[name]
        if distribution is None:
            return Real(0, 1)
        if isinstance(distribution, CategoricalDistribution):
            return Choice({k: self.variables(StudyOption(name, k)) for k in range(len(distribution.choices))})
        if isinstance(distribution, IntDistribution):
            step = None if distribution.step == 1 else distribution.step
            return Integer(distribution.low, distribution.high, log=distribution.log, step=step)
        assert isinstance(distribution, FloatDistribution)
        return Real(distribution.low, distribution.high, log=distribution.log, step=distribution.step)

    def _number(self, trial: FrozenTrial, name: str) -> float | None:
        """Return a trial's number for a parameter, or None if the space does not hold its value."""
        distribution = self.distributions[name]
        value = trial.params[name]
        if distribution is None:
            own = trial.distributions[name]
            return share_of(value, own) if isinstance(own, Numeric) else None
        try:
            number = distribution.to_internal_repr(value)
        except (TypeError, ValueError):
            return None
        return number if distribution._contains(number) else None

    def _active(self, numbers: Point, owner: StudyOption | None) -> Point:
        """Return a number for each parameter under an option, and for those under their options in turn."""
        point = {}
        for name in self._names_under(owner):
            point[name] = numbers[name] if name in numbers else self._variable(name).resting[0]
            if isinstance(self.distributions[name], CategoricalDistribution):
                point |= self._active(numbers, StudyOption(name, int(point[name])))
        return point


class SeenParameters:
    """What the trials that have ended show of a study's parameters."""

    def __init__(self) -> None:
        self.latest: dict[str, BaseDistribution] = {}
        self.trials: Counter[str] = Counter()  # that had each parameter
        self.changes: Counter[str] = Counter()  # of each one's range, from one of those trials to the next
        self.chosen: Counter[StudyOption] = Counter()  # how many had each option
        self.beside: dict[str, list[StudyOption]] = {}  # the options that all trials with a parameter had

    def add(self, trial: FrozenTrial) -> None:
        options = [
            StudyOption(name, int(distribution.to_internal_repr(trial.params[name])))
            for name, distribution in trial.distributions.items()
            if isinstance(distribution, CategoricalDistribution)
        ]
        self.chosen.update(options)
        for name, distribution in trial.distributions.items():
            if self.latest.get(name, distribution) != distribution:
                self.changes[name] += 1
            self.latest[name] = distribution
            self.trials[name] += 1
            self.beside[name] = [option for option in self.beside.get(name, options) if option in options]

    def searchable(self) -> dict[str, BaseDistribution]:
        """Return the latest distribution of each parameter that has more than one value."""
        return {name: each for name, each in self.latest.items() if not each.single() or self._moves(name)}

    def space(self, distributions: Mapping[str, BaseDistribution]) -> StudySpace:
        """Return the space of some of the parameters."""
        fixed = {name: None if self._moves(name) else each for name, each in distributions.items()}
        owners = {name: owner for name in fixed if (owner := self._owner(name, distributions))}
        return StudySpace(fixed, owners)

    def _moves(self, name: str) -> bool:
        changes_often = self.changes[name] >= max(2, _MOVING * self.trials[name])
        return changes_often and isinstance(self.latest[name], Numeric)

    def _owner(self, name: str, choices: Mapping[str, BaseDistribution]) -> StudyOption | None:
        """Return the rarest option that every trial with a parameter had, where some other trial chose another.

        A parameter that several options share has none, so that what one of them shows of it serves the others.
        """
        options = [
            option
            for option in self.beside.get(name, ())
            if option.choice in choices and self.chosen[option] < self.trials[option.choice]
        ]
        return min(options, key=self.chosen.__getitem__, default=None)


def share_of(value: float, distribution: Numeric) -> float:
    """Return how far along its range a value lies, from 0 to 1."""
    scale = math.log if distribution.log else float
    low, high = _edges(distribution)
    if low == high:
        return 0.5
    return (scale(min(max(value, low), high)) - scale(low)) / (scale(high) - scale(low))


def value_at(share: float, distribution: Numeric) -> float:
    """Return the value that lies at a share of a range."""
    low, high = _edges(distribution)
    value = low * (high / low) ** share if distribution.log else low + share * (high - low)
    if distribution.step is not None:
        value = distribution.low + distribution.step * round((value - distribution.low) / distribution.step)
    return min(max(value, distribution.low), distribution.high)


def _edges(distribution: Numeric) -> tuple[float, float]:
    """Return the ends of a range, half a step further out so that its first and last values get whole bins."""
    margin = (distribution.step or 0) / 2
    return distribution.low - margin, distribution.high + margin
