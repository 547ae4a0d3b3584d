"""Every algorithm runs on every space: names, log scales, whole numbers, choices, bits and permutations."""

from collections.abc import Callable
from typing import Any

import numpy as np

from metaopt.api.optimizer import Optimizer
from metaopt.core.spaces.variables import Binary, Choice, Integer, Permutation, Real
from metaopt.testing.recording import Algo, as_posed, posed, require
from metaopt.testing.repeatability import through_a_checkpoint

_OPTIONS = ["text", None, (1, 2)]
_MIXED = {"rate": Real(1e-4, 1, log=True), "count": Integer(-2, 9), "option": Choice(_OPTIONS), "mask": Binary(4)}
_ORDERS = {"order": Permutation(7), "pair": Permutation(2)}


def _cost(point: dict[str, Any]) -> float:
    """Of a point that has some of the variables. It checks each."""
    p: dict[str, Any] = {"rate": 0.01, "count": 3, "option": None, "mask": np.zeros(4, bool), "order": np.arange(7)}
    p |= point
    legal = 1e-4 <= p["rate"] <= 1 and p["count"] in range(-2, 10) and p["option"] in _OPTIONS
    require(legal and p["mask"].dtype == bool and sorted(p["order"]) == list(range(7)), f"{point} is not in the space")
    misplaced = np.abs(p["order"] - np.arange(7)).sum()
    return float(abs(np.log(100 * p["rate"])) + abs(p["count"] - 3) + bool(p["option"]) + p["mask"].sum() + misplaced)


def _visited(optimizer: Optimizer, algo: Algo, stored: Callable[[Optimizer], Optimizer] | None = None) -> list[str]:
    """The points of a run, which goes on from a stored copy after 60 of them."""
    points: list[str] = []
    while not optimizer.done:
        if stored and len(points) >= 60:
            optimizer, stored = stored(optimizer), None
        asked = optimizer.ask()
        points += map(str, asked)
        optimizer.tell(as_posed(algo, np.array([_cost(point) for point in asked])))
    return points


def searches_every_kind_of_variable(algo: Algo) -> None:
    """It spends its budget on points of the space, and resumes there from a checkpoint."""
    for space in _MIXED, _ORDERS, _MIXED | _ORDERS:

        def begin(space: Any = space) -> Optimizer:
            return Optimizer(space, algo, max_evals=120, seed=7, **posed(algo))

        points = _visited(begin(), algo)
        require(len(points) == 120, f"{len(points)} of 120 evaluations were spent on {space}")
        resumed = _visited(begin(), algo, lambda optimizer, begin=begin: through_a_checkpoint(optimizer, begin()))  # type: ignore[misc]
        require(points == resumed, f"a resumed run visited other points than an unbroken one, on {space}")


def exhausts_a_small_space(algo: Algo) -> None:
    """Each point is evaluated once."""
    space = {name: _MIXED[name] for name in ("option", "mask")} | {"pair": _ORDERS["pair"]}
    points = _visited(Optimizer(space, algo, max_evals=500, seed=7, noisy=False, **posed(algo)), algo)
    require(len(points) == len(set(points)) == 96, f"{len(points)} evaluations saw {len(set(points))} of 96 points")


CHECKS = (searches_every_kind_of_variable, exhausts_a_small_space)
