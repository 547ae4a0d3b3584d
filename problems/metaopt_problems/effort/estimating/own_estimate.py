"""The team's own estimate is the thing to beat: how it did on the past projects, beside the model."""

from typing import Any

from metaopt_problems.effort import metrics
from metaopt_problems.effort.estimating.basis import Basis
from metaopt_problems.effort.validation.holdout import FEWEST_PROJECTS

_SHOWN = ("sa", "mae", "mdmre", "pred25", "bias")


def judge_own_estimate(basis: Basis, inputs: list[str]) -> dict[str, Any] | None:
    """Both on the same projects: those that have an own estimate and were held out. `inputs` are the model's."""
    past, record = basis.past, basis.record
    if past.own_estimate is None or (known := past.own_estimate[record.rows] > 0).sum() < FEWEST_PROJECTS:
        return None
    actual, own, column = record.actual[known], past.own_estimate[record.rows][known], past.layout.estimate
    theirs, ours = metrics.score(actual, own), metrics.score(actual, record.median[known])
    beaten, gap = metrics.beats(ours["mae"], theirs["mae"]), own.sum() / actual.sum() - 1
    outcome = "beats" if beaten else "does not clearly beat" if ours["mae"] < theirs["mae"] else "does not beat"
    verdict = (
        f"The model {outcome} the team's own estimate ({column}) on single items: over {len(actual):,} past ones, its "
        f"mean error was {_against(ours['mae'], theirs['mae'])} the team's. "
        f"The team's estimates added up to {_against(1 + gap, 1)} the actual effort."
    )
    if not beaten and column not in inputs and not basis.equation:
        verdict += f" Give the new {past.layout.noun}s a column {column!r}, and the model will use it."
    return {
        "column": column,
        "projects": len(actual),
        "own": {name: theirs[name] for name in _SHOWN},
        "model": {name: ours[name] for name in _SHOWN},
        "sum_ratio": 1 + gap,
        "beaten": beaten,
        "verdict": verdict,
    }


def _against(value: float, other: float) -> str:
    if abs(value - other) <= 0.005 * other:
        return "the same as"
    if value > 2 * other:
        return f"{value / other:.1f} times" if other else "more than"
    return f"{abs(value / other - 1):.0%} {'more' if value > other else 'less'} than"
