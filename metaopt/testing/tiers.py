"""A built-in algorithm runs as plain Python or as machine code, and that never changes a point."""

from typing import Any

import numpy as np

from metaopt.api.solve import solve
from metaopt.compiler import tiers
from metaopt.core.arrays import Floats
from metaopt.core.spaces.variables import Binary, Choice, Integer, Permutation, Real
from metaopt.package import is_framework
from metaopt.plugins import registry
from metaopt.testing.recording import Algo, only_if, require

_MIXED = {"rate": Real(1e-4, 1, log=True), "count": Integer(-2, 9), "option": Choice([0, 1, 2]), "mask": Binary(4)}
_RING = {"type": "ineq", "fun": lambda x: 9 - (x * x).sum()}

# Plain Python takes a long loop over `vrange` at once, and a short one pass by pass, so there are both.
SETTINGS: dict[str, dict[str, Any]] = {
    "three variables": {"bounds": [(-5, 5)] * 3, "max_evals": 900},
    "many variables": {"bounds": [(-5, 5)] * 19, "max_evals": 600},
    "a constraint": {"bounds": [(-5, 5)] * 9, "constraints": _RING, "max_evals": 400},
    "mixed variables": {"bounds": _MIXED, "max_evals": 40},
    "a permutation": {"bounds": _MIXED | {"order": Permutation(9)}, "max_evals": 250},
}


def visited(algo: Algo, setting: str, tier: str, compiles_after: int = -1) -> Floats:
    """The points of a run in one tier, or of one that changes to machine code after so many evaluations."""
    rows: list[Floats] = []
    solves = registry.algorithm(algo).solves[0]

    def rippled(point: Any) -> Any:
        """It fails in a part of the space. It calls nothing that rounds differently on another machine."""
        x = np.hstack(list(point.values())) if isinstance(point, dict) else point.copy()
        rows.append(x)
        if len(rows) == compiles_after:
            tiers.latest.compile()
        terms = (x - 1) * np.arange(1, len(x) + 1) + np.abs(x % 1 - 0.25) + (np.nan if x[1] > 4.5 else 0)
        value = (terms * terms).sum()
        return {"value": value, "residuals": terms, "objectives": (value, (x * x).sum())}[solves]

    posed: dict[str, Any] = {"residuals": solves == "residuals", "objectives": 2 if solves == "objectives" else 1}
    with tiers.forced(tier):
        solve(rippled, algo=algo, seed=7, **SETTINGS[setting], **posed)
    return np.array(rows)


@only_if(lambda algo: all(is_framework(type(turn).__module__) for turn in registry.algorithm(algo).turns))
def is_the_same_in_both_tiers(algo: Algo) -> None:
    """Plain Python, machine code, and a change from one to the other in mid-run evaluate the same points."""
    for setting in SETTINGS:
        compiled = visited(algo, setting, tiers.COMPILED)
        plain = visited(algo, setting, tiers.PYTHON)
        require(plain.tobytes() == compiled.tobytes(), f"plain Python visited other points, with {setting}")
        changing = visited(algo, setting, tiers.PYTHON, compiles_after=len(compiled) // 3)
        require(changing.tobytes() == compiled.tobytes(), f"a change of tier changed the points, with {setting}")


CHECKS = (is_the_same_in_both_tiers,)
