"""The estimates of new projects, their total and the warnings on them, as one document."""

from typing import Any, NamedTuple, TypedDict

import numpy as np
import pandas as pd

from metaopt.core.arrays import Floats
from metaopt.errors import InputError
from metaopt.reports.words import listed
from metaopt_problems.effort import metrics
from metaopt_problems.effort.estimating.basis import Basis
from metaopt_problems.effort.estimating.job import Prepared
from metaopt_problems.effort.estimating.reasons import Precedents, explain
from metaopt_problems.effort.models.base import Trained
from metaopt_problems.effort.tables import NewProjects, Units
from metaopt_problems.effort.tables.new_projects import UNSIZED
from metaopt_problems.effort.tables.units import factor, planned_in
from metaopt_problems.effort.validation.intervals import size_spread
from metaopt_problems.effort.validation.remaining import promptness, with_usual_size
from metaopt_problems.effort.validation.splits import FEWEST_PROJECTS
from metaopt_problems.effort.validation.totals import Total

FORMAT = 1
MOST_EXPLAINED = 100  # projects

_MOST_WARNED = 3  # projects that get a warning of their own
_COMPARED_METRICS = ("sa", "mae", "mdmre", "pred25", "bias")
_SAME = 0.005  # amounts within this share of each other are called the same


class OwnEstimate(TypedDict):
    """How the team's own estimate did on the past projects, beside the model."""

    column: str
    projects: int
    own: dict[str, float]  # the metrics of `_COMPARED_METRICS`
    model: dict[str, float]
    sum_ratio: float  # of the team's estimates to the actual efforts
    beaten: bool
    verdict: str


def _judge_own_estimate(basis: Basis, new: NewProjects) -> OwnEstimate | None:
    """Score the team's estimate and the model on the held-out projects that have both."""
    past = basis.past
    record = basis.record
    if past.own_estimate is None:
        return None
    known = past.own_estimate[record.rows] > 0
    if known.sum() < FEWEST_PROJECTS:
        return None
    column = str(past.layout.estimate)
    actual = record.actual[known]
    own = past.own_estimate[record.rows][known]
    theirs = metrics.score(actual, own)
    ours = metrics.score(actual, record.median[known])
    gap = own.sum() / actual.sum() - 1
    beaten = metrics.beats(ours["mae"], theirs["mae"])
    if beaten:
        outcome = "beats"
    elif ours["mae"] < theirs["mae"]:
        outcome = "does not clearly beat"
    else:
        outcome = "does not beat"
    verdict = (
        f"The model {outcome} the team's own estimate ({column}) on single items: over {len(actual):,} past ones, its "
        f"mean error was {_against(ours['mae'], theirs['mae'])} the team's. "
        f"The team's estimates added up to {_against(1 + gap, 1)} the actual effort."
    )
    if not beaten and column not in new.X.columns and not basis.equation:
        verdict += f" If at least half of the new {past.layout.noun}s have {column!r}, the model will use it."
    return {
        "column": column,
        "projects": len(actual),
        "own": {name: theirs[name] for name in _COMPARED_METRICS},
        "model": {name: ours[name] for name in _COMPARED_METRICS},
        "sum_ratio": 1 + gap,
        "beaten": beaten,
        "verdict": verdict,
    }


def _against(value: float, other: float) -> str:
    """One amount against another, in words such as "12% more than"."""
    if abs(value - other) <= _SAME * other:
        return "the same as"
    if value > 2 * other:
        return f"{value / other:.1f} times" if other else "more than"
    return f"{abs(value / other - 1):.0%} {'more' if value > other else 'less'} than"


class EffortBudget(NamedTuple):
    """The effort that the total should stay within."""

    amount: float
    unit: str | None  # if the user gave one


class Forecast(NamedTuple):
    """The document that `--json` prints, and what the manager's page needs besides."""

    document: dict[str, Any]
    total: Total
    basis: Basis
    X: pd.DataFrame
    precedents: Precedents


def estimate_all(prepared: Prepared, level: float, rate: float | None, budget: EffortBudget | None = None) -> Forecast:
    """Estimate each new project and their total. `rate` is the cost of the unit that people plan in."""
    basis = prepared.basis
    new = prepared.new
    layout = basis.past.layout
    units = layout.units
    if rate:
        rate *= factor(units.effort, planned_in(units.effort))
    precedents = Precedents(basis, new.X)
    X = with_usual_size(new.X, basis.past.X)
    spent = np.zeros(len(X)) if new.spent is None else new.spent
    spread = size_spread(basis.model.predict, X, new.spread)
    median = basis.model.predict(X)
    _check_sound(median[None], new.labels)
    prompt = promptness(*basis.past.lifetimes, basis.past.y)
    total = basis.record.total(median, level, spread, spent, precedents.peers, prompt)

    figures = _figures(basis, X, median, total, spent, spread, rate)
    _check_sound(np.array(list(figures.values())), new.labels)
    estimates = _each_estimate(new, figures, total, spent, precedents)
    first = X.iloc[:MOST_EXPLAINED]
    drivers = explain(basis, first)
    similar = precedents.similar(range(len(first)))
    for row, estimate in enumerate(estimates[:MOST_EXPLAINED]):
        estimate["drivers"] = [] if total.informed[row] else drivers[row]
        estimate["similar"] = similar[row]

    unsized = [note for note in new.notes if note.startswith(UNSIZED)]
    notes = [*prepared.notes, *(note for note in new.notes if note not in unsized)]
    if len(estimates) > len(first):
        notes.append(f"Drivers and similar {layout.noun}s are given for the first {len(first)} {layout.noun}s.")
    own = _judge_own_estimate(basis, new)
    unbeaten = [own["verdict"]] if own and not own["beaten"] else []
    limit = None if budget is None else _in_unit(budget, units.effort, total.effort)
    document = {
        "format": FORMAT,
        "model": basis.title,
        "noun": layout.noun,
        "size_scale": layout.scale,
        "size_column": new.X.columns[0],
        "size_unit": units.size,
        "effort_unit": units.effort,
        "level": level,
        "rate": rate,
        "interval": basis.interval,
        "accuracy": basis.record.residuals.accuracy,
        "own_estimate": own,
        "total": _total(total, new, rate, limit),
        "with_finished": _with_finished(total, new.finished, limit),
        "estimates": estimates,
        "warnings": [
            *unbeaten,
            *(f"The total leaves out rows that have no size. {note}" for note in unsized),
            *basis.warnings,
            *_on_extrapolation(basis, estimates),
            *_on_replaced_estimates(basis, X),
        ],
        "notes": list(dict.fromkeys(notes)),
    }
    return Forecast(document, total, basis, X, precedents)


def _each_estimate(
    new: NewProjects, figures: dict[str, Floats], total: Total, spent: Floats, precedents: Precedents
) -> list[dict[str, Any]]:
    """Each project's part of the document, before its drivers and its similar projects are added."""
    columns = {
        "project": new.labels,
        "size": new.X.iloc[:, 0].tolist(),
        **{name: values.tolist() for name, values in figures.items()},
        "expected": total.expected.tolist(),
        "spent": spent.tolist(),
        "remaining": (total.expected - spent).tolist(),
        "outside": precedents.outside(),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _total(total: Total, new: NewProjects, rate: float | None, budget: float | None) -> dict[str, float]:
    """The total's part of the document."""
    names = "effort", "spent", "remaining", "low", "high", "p50", "p80", "p90"
    figures = {name: getattr(total, name) for name in names}
    if budget is not None:
        figures |= {"budget": budget, "chance": total.chance(budget)}
    if rate is not None:
        figures["cost"] = rate * total.effort
    if new.own_estimate is not None and (new.own_estimate > 0).all():
        figures["own_estimate"] = float(new.own_estimate.sum())
    return figures


def _with_finished(total: Total, finished: Floats | None, budget: float | None) -> dict[str, float] | None:
    """The total of the open items and the finished ones that were listed with them, such as all those of a release."""
    if finished is None or not finished.any():
        return None
    done = float(finished.sum())
    figures = {"items": len(finished), "unlogged": int((finished == 0).sum()), "finished": done}
    figures |= {name: done + getattr(total, name) for name in ("effort", "low", "high", "p50", "p80", "p90")}
    if budget is not None:
        figures["chance"] = total.chance(budget - done) if budget > done else 0.0
    return figures


def _in_unit(budget: EffortBudget, wanted: str, total: float) -> float:
    """The budget in the table's unit, which is `wanted`.

    A bare number may be in that unit or in the one that is shown, as with seconds that are shown as hours. Those differ
    sixtyfold or more, so the one that puts the budget nearer the total is taken.
    """

    def distance(unit: str) -> float:
        return abs(np.log(budget.amount * factor(unit, wanted) / total))

    given = budget.unit or min(wanted, planned_in(wanted), key=distance)
    if given != wanted and not all(Units("other", unit).months_per_effort for unit in (given, wanted)):
        raise InputError(f"--budget is in {given}, but the unit of the past efforts is {wanted}: give a plain number")
    return budget.amount * factor(given, wanted)


def _figures(
    basis: Basis,
    X: pd.DataFrame,
    median: Floats,
    total: Total,
    spent: Floats,
    spread: Floats | None,
    rate: float | None,
) -> dict[str, Floats]:
    """Each item's median effort and its interval, with the schedule and the cost of each."""
    effort = median.copy()
    low, high = basis.record.residuals.interval(median, total.level, spread)
    for values, chance in (effort, 0.5), (low, (1 - total.level) / 2), (high, (1 + total.level) / 2):
        values[total.informed] = spent[total.informed] + total.left.quantile(chance)
    figures = {"effort": effort, "low": low, "high": high}
    ends = {"": effort, "_low": low, "_high": high}
    equation = basis.equation
    if equation and basis.past.layout.units.months_per_effort:
        projects = equation.projects(X)
        figures |= {f"months{end}": equation.months(projects, each) for end, each in ends.items()}
        figures["staff"] = effort * equation.months_per_effort / figures["months"]
    if rate is not None:
        figures |= {f"cost{end}": rate * each for end, each in ends.items()}
    return figures


def _check_sound(figures: Floats, labels: list[str]) -> None:
    """Refuse an item with a figure that is not positive and finite. `figures` has a column for each item."""
    sound = metrics.is_amount(figures).all(axis=0)
    if not sound.all():
        label = labels[sound.argmin()]
        raise InputError(f"{label} is too far from any real project for this model to give it an effort")


def _on_extrapolation(basis: Basis, estimates: list[dict[str, Any]]) -> list[str]:
    """Warnings about the projects that lie outside the past ones' range."""
    strays = [each for each in estimates if each["outside"]]
    where = "the calibration's range" if basis.is_calibrated else "the range of the bundled projects"
    noun = basis.past.layout.noun
    warnings = []
    for stray in strays[:_MOST_WARNED]:
        name = f"This {noun}" if len(estimates) == 1 else f"{noun.title()} {stray['project']}"
        inputs = "; ".join(stray["outside"])
        warnings.append(f"{name} lies outside {where}, so it may miss by more than the interval says: {inputs}.")
    if len(strays) > _MOST_WARNED:  # a list would bury the total
        others = listed([each["project"] for each in strays[1:]], most=_MOST_WARNED + 1)
        return [f"{warnings[0]} So do {others}: see estimates.csv."]
    return warnings


def _on_replaced_estimates(basis: Basis, X: pd.DataFrame) -> list[str]:
    """A warning if `Trained.predict` had to replace some of the model's own estimates."""
    if not isinstance(basis.model, Trained):
        return []
    raw = basis.model.fitted.predict(X)
    usable = metrics.is_amount(raw)
    if usable.all():
        return []
    nouns = f"{basis.past.layout.noun}s"
    return [f"The model gave no positive effort for {(~usable).sum():,} of the {nouns}; a past effort stands in."]
