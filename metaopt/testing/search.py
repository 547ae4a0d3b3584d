"""What an algorithm does with awkward objectives, boxes, budgets and populations, and with each kind of variable."""

import math
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from metaopt.api.optimizer import Optimizer
from metaopt.api.solve import minimize
from metaopt.core.arrays import Floats
from metaopt.core.spaces.variables import Binary, Choice, Integer, Permutation, Real
from metaopt.errors import InputWarning
from metaopt.plugins import registry
from metaopt.testing.recording import (
    BOX,
    Algo,
    RecordedRun,
    as_posed,
    bowl,
    only_if,
    posed,
    record,
    refusal,
    require,
    require_described,
)
from metaopt.testing.repeatability import through_a_checkpoint

_LONG = 8000  # evaluations: enough in two dimensions to converge, and to restart

_OPTIONS = ["text", None, (1, 2)]
_MIXED = {"rate": Real(1e-4, 1, log=True), "count": Integer(-2, 9), "option": Choice(_OPTIONS), "mask": Binary(4)}
_ORDERS = {"order": Permutation(7), "pair": Permutation(2)}


def is_described(algo: Algo) -> None:
    """It has a docstring, and each parameter has help and a legal default."""
    for turn in registry.algorithm(algo).turns:
        require_described(turn)


def beats_random_search(algo: Algo) -> None:
    """It beats random search on a sphere that is shifted, so that a pull toward the origin earns nothing."""
    own = np.median([_shifted(algo, 8, seed).result.fun for seed in range(5)])
    floor = np.median([_random_error(8, seed) for seed in range(5)])
    _require_ahead(algo, own, floor, 0.5)


def works_in_300_dimensions(algo: Algo) -> None:
    """It repeats and beats random search on long rows, which reach vectorised loops and refill the generator."""
    first = _shifted(algo, 300, seed=0, evals=1000)
    second = _shifted(algo, 300, seed=0, evals=1000)
    require(np.array_equal(first.points, second.points), "the same seed gave other points")
    _require_ahead(algo, _shifted(algo, 300, seed=0).result.fun, _random_error(300, seed=0), 1.0)


def _shifted(algo: Algo, dim: int, seed: int, evals: int = 5000) -> RecordedRun:
    optimum = np.random.default_rng(0).uniform(-80, 80, dim)
    return record(algo, lambda x: bowl(x - optimum), [(-100, 100)] * dim, max_evals=evals, seed=seed)


@cache
def _random_error(dim: int, seed: int) -> float:
    return _shifted("random", dim, seed).result.fun


def _require_ahead(algo: Algo, own: float, floor: float, share: float) -> None:
    if any(turn.spec.partition(":")[0] != "random" for turn in registry.algorithm(algo).turns):
        fault = f"its error on a shifted sphere is {own:.3g}, and that of random search {floor:.3g}"
        require(own < share * floor, fault)


def ranks_invalid_values_last(algo: Algo) -> None:
    """It keeps searching when half of the space gives NaN or an infinity."""
    for seed, invalid in enumerate((math.nan, math.inf, -math.inf) * 2):
        with warnings.catch_warnings(action="ignore", category=InputWarning):  # the hint about -inf
            run = record(algo, partial(_bowl_or, invalid), seed=seed, max_evals=2000)
        _require_no_nan(run, f"where half of the space gives {invalid}")


def _bowl_or(invalid: float, points: Floats) -> Floats:
    return np.where(points[:, 0] < 0, invalid, bowl(points))


def _require_no_nan(run: RecordedRun, where: str) -> None:
    """Fail if the algorithm proposes NaN. The driver moves that to a bound, so that is where it shows."""
    late = run.points[len(run.points) // 2 :]
    stuck = (np.abs(late) == 5.0).mean(axis=0).max()
    require(stuck < 0.9, f"{stuck:.0%} of the later points lie on a bound, as NaN would, {where}")


def says_when_nothing_is_valid(algo: Algo) -> None:
    """If every value is NaN, the run ends and its result says so."""
    result = record(algo, lambda x: np.full(len(x), math.nan), max_evals=3000).result
    require("nothing valid" in result.failure, f"the message is {result.message!r}")


def copes_with_any_values(algo: Algo) -> None:
    """It copes with plateaus, noise, and values at both ends of the floating-point range."""
    noise = np.random.default_rng(0)
    objectives = {
        "steps": lambda x: np.floor(bowl(x)),
        "noise": lambda x: bowl(x) + noise.normal(size=len(x)),
        "huge values": lambda x: (bowl(x) - 30.0) * 1e306,
        "tiny values": lambda x: bowl(x) * 1e-310,
        "a large offset": lambda x: bowl(x) - 1e13,
        "a bowl": bowl,
    }
    for name, fun in objectives.items():
        _require_no_nan(record(algo, fun, BOX[:2], max_evals=_LONG), f"on {name}")
    record(algo, lambda x: np.zeros(len(x)), BOX[:2], max_evals=_LONG)


@only_if(lambda algo: "residuals" not in posed(algo))
def maximizes(algo: Algo) -> None:
    """Maximising -f visits the points of minimising f."""
    lowest = record(algo)
    highest = record(algo, lambda x: -bowl(x), sign=-1.0)
    require(np.array_equal(lowest.points, highest.points), "maximising -f and minimising f visit different points")


def stays_in_any_box(algo: Algo) -> None:
    """It stays in boxes that are lopsided, huge, tiny, flat, a line or a point, with the optimum in a corner."""
    boxes = (
        [(0.1, 0.3), (-7, -2), (1e-9, 1e-8), (100, 1e6)],
        [(-1.7e308, 1.7e308), (1e307, 1e308)],
        [(0, 5e-324), (1e-300, 2e-300), (1, 1 + 2e-16), (1e15, 1e15 + 1)],
        [(-5, 5), (2, 2), (0, 0), (-5, 5)],
        [(-5, 5)],
        [(3, 3), (0.1, 0.1)],
    )
    for box in boxes:
        record(algo, lambda x: np.sum(x / 4, axis=1), box, max_evals=3000)


def refuses_bad_bounds(algo: Algo) -> None:
    """Bounds that are reversed, not finite or no pair are refused before any evaluation."""

    def never(x: Floats) -> float:
        raise AssertionError("a point was evaluated within bad bounds")

    for pair in (5, -5), (0, math.inf), (math.nan, 1), (0, 1, 2):
        message = refusal(minimize, never, [(0, 1), pair], algo)
        require("coordinate 1" in message, f"the bounds {pair} were not refused by their coordinate: {message!r}")


def keeps_or_refuses_a_tiny_population(algo: Algo) -> None:
    """A small `pop` is either used as given, or refused with the least that would work."""
    chosen = registry.algorithm(algo)
    if "pop" not in chosen.declared:
        return
    for size in 1, 2, 3, 4, 5, 7:
        if message := refusal(registry.algorithm, chosen, pop=size):
            require(any(str(least) in message for least in range(size + 1, 10)), f"no minimum is stated in {message!r}")
            continue
        for box in BOX, BOX[:1]:
            batches = record(registry.algorithm(chosen, pop=size), bounds=box).batches
            require({size, 2 * size} & set(batches), f"with pop={size}, generations had {sorted(set(batches))} points")


def runs_at_the_ends_of_its_parameters(algo: Algo) -> None:
    """It runs with every choice, and at both ends of each legal and tuning range, short of the largest sizes."""
    chosen = registry.algorithm(algo)
    for each in chosen.declared.values():
        ends = [end for end in (each.low, each.high, *(each.tune or ())) if end is not None and end <= 1000]
        values = (True, False) if each.type is bool else each.choices or ends
        for value in values:
            if not refusal(registry.algorithm, chosen, **{each.name: value}):
                record(registry.algorithm(chosen, **{each.name: value}), max_evals=2000)


def spends_the_exact_budget(algo: Algo) -> None:
    """It spends its budget exactly, also one that is smaller than a generation, or no multiple of one."""
    for budget in 1, 2, 5, 19, 20, 21, 51, 205, 1001:
        record(algo, max_evals=budget)


def keeps_integers_whole(algo: Algo) -> None:
    """Whole numbers stay whole, also beside real coordinates, and where the budget is larger than the grid."""
    mixed = record(algo, integrality=[True, False, True, False]).points
    require((mixed[:, ::2] % 1 == 0).all() and (mixed[:, 1::2] % 1).any(), "the wrong coordinates are whole")
    require(np.isin(record(algo, bounds=[(0, 1)] * 2, integrality=True).points, (0, 1)).all(), "a bit was not 0 or 1")
    grid = record(algo, bounds=[(0, 3)] * 10, integrality=True).points
    require(np.isin(grid, (0, 1, 2, 3)).all(), "a point was not whole")


def starts_from_x0(algo: Algo) -> None:
    """The points of `x0` are evaluated first, exactly as given."""
    for count in 1, 3, 150:
        start = np.random.default_rng(0).uniform(-5, 5, (count, len(BOX)))
        require(np.array_equal(record(algo, x0=start).points[:count], start), f"{count} points of x0 were not first")


def prefers_feasible_points(algo: Algo) -> None:
    """The result is the best feasible point, or says that there is none."""
    constraint: dict[str, Any] = {"type": "ineq", "fun": lambda x: x[0] - 2.0}
    run = record(algo, constraints=constraint)
    best = run.values[run.points[:, 0] >= 2.0].min(initial=math.inf)
    require(run.result.fun == best, f"the best feasible value was {best}, but the result has {run.result.fun}")
    result = record(algo, constraints=constraint | {"fun": lambda x: x[0] - 6.0}).result
    require(not result.success and not result.feasible, "a result that cannot be feasible does not say so")


@only_if(lambda algo: not posed(algo))  # a front has no target, and a fit goes on to find its standard errors
def stops_at_the_target(algo: Algo) -> None:
    """No generation follows the one that reaches the target."""
    run = record(algo, target=10.0, max_evals=5000, noisy=False)
    first = int(np.argmax(run.values <= 10.0))
    require(first >= len(run.values) - run.batches[-1], "it went on after the generation that reached the target")


@only_if(lambda algo: "objectives" in registry.algorithm(algo).solves)
def finds_a_front(algo: Algo) -> None:
    """It finds the whole front between the optima of two bowls, whose units are far apart."""
    result = minimize(_two_bowls, BOX, algo, objectives=2, vectorized=True, max_evals=_LONG, seed=7)
    distances = np.sqrt(result.fun / [1e-6, 1e6])  # they sum to 4 on the true front
    require(np.median(distances.sum(axis=1)) < 4.2, "the front is far from the true one")
    require(np.diff([0, *np.sort(distances[:, 0]), 4]).max() < 0.5, "the front has a gap, or stops short")


def _two_bowls(points: Floats) -> Floats:
    return np.column_stack([1e-6 * bowl(points), 1e6 * bowl(points + 2.0)])


def _cost(point: dict[str, Any]) -> float:
    """The cost of a point that has some of the variables, after a check that each is legal."""
    p: dict[str, Any] = {"rate": 0.01, "count": 3, "option": None, "mask": np.zeros(4, bool), "order": np.arange(7)}
    p |= point
    legal = 1e-4 <= p["rate"] <= 1 and p["count"] in range(-2, 10) and p["option"] in _OPTIONS
    require(legal and p["mask"].dtype == bool and sorted(p["order"]) == list(range(7)), f"{point} is not in the space")
    misplaced = np.abs(p["order"] - np.arange(7)).sum()
    of_option = 0 if p["option"] is None else 1
    return float(abs(np.log(100 * p["rate"])) + abs(p["count"] - 3) + of_option + p["mask"].sum() + misplaced)


def _visited(optimizer: Optimizer, algo: Algo, stored: Callable[[Optimizer], Optimizer] | None = None) -> list[str]:
    """The points of a run, which goes on from a stored copy after 60 of them."""
    points: list[str] = []
    while not optimizer.done:
        if stored and len(points) >= 60:
            optimizer = stored(optimizer)
            stored = None
        asked = optimizer.ask()
        points += map(str, asked)
        optimizer.tell(as_posed(algo, np.array([_cost(point) for point in asked])))
    return points


def searches_every_kind_of_variable(algo: Algo) -> None:
    """It spends its budget on points of the space, and resumes there from a checkpoint."""
    for space in _MIXED, _ORDERS, _MIXED | _ORDERS:
        begin = partial(Optimizer, space, algo, max_evals=120, seed=7, **posed(algo))
        points = _visited(begin(), algo)
        require(len(points) == 120, f"{len(points)} of 120 evaluations were spent on {space}")
        resumed = _visited(begin(), algo, partial(through_a_checkpoint, fresh=begin()))
        require(points == resumed, f"a resumed run visited other points than an unbroken one, on {space}")


def exhausts_a_small_space(algo: Algo) -> None:
    """Each point is evaluated once."""
    space = {name: _MIXED[name] for name in ("option", "mask")} | {"pair": _ORDERS["pair"]}
    points = _visited(Optimizer(space, algo, max_evals=500, seed=7, noisy=False, **posed(algo)), algo)
    require(len(points) == len(set(points)) == 96, f"{len(points)} evaluations saw {len(set(points))} of 96 points")


CHECKS = (
    is_described,
    beats_random_search,
    works_in_300_dimensions,
    ranks_invalid_values_last,
    says_when_nothing_is_valid,
    copes_with_any_values,
    maximizes,
    stays_in_any_box,
    refuses_bad_bounds,
    keeps_or_refuses_a_tiny_population,
    runs_at_the_ends_of_its_parameters,
    spends_the_exact_budget,
    keeps_integers_whole,
    starts_from_x0,
    prefers_feasible_points,
    stops_at_the_target,
    finds_a_front,
    searches_every_kind_of_variable,
    exhausts_a_small_space,
)
