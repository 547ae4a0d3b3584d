"""The estimates themselves, as one document."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metaopt.core.arrays import Floats
from metaopt.errors import InputError
from metaopt.reports.words import listed
from metaopt_problems.effort.estimating.basis import Basis
from metaopt_problems.effort.estimating.job import Prepared
from metaopt_problems.effort.estimating.own_estimate import judge_own_estimate
from metaopt_problems.effort.estimating.precedents import Precedents
from metaopt_problems.effort.estimating.reasons import explain
from metaopt_problems.effort.models.base import Trained
from metaopt_problems.effort.tables import NewProjects, Units
from metaopt_problems.effort.tables.new_projects import UNSIZED
from metaopt_problems.effort.tables.units import factor, planned_in
from metaopt_problems.effort.validation.intervals import size_spread
from metaopt_problems.effort.validation.totals import Total

FORMAT = 1
MOST_EXPLAINED = 100  # projects

_MOST_WARNED = 3


class Forecast(NamedTuple):
    """The document that `--json` prints, and what the manager's page needs besides."""

    document: dict[str, Any]
    total: Total
    basis: Basis
    X: pd.DataFrame
    precedents: Precedents


def estimate_all(
    prepared: Prepared, level: float, rate: float | None, budget: tuple[float, str | None] | None = None
) -> Forecast:
    """`rate` is the cost of the unit that people plan in. `budget` is an amount, and its unit if that was given."""
    basis, new, units = prepared.basis, prepared.new, prepared.basis.past.layout.units
    rate = rate and rate * factor(units.effort, planned_in(units.effort))
    spread = size_spread(basis.model.predict, new.X, new.spread)
    figures = _figures(basis, new, level, spread, rate)
    total = basis.record.total(figures["effort"], level, spread)
    figures["expected"] = total.expected
    columns = {name: values.tolist() for name, values in figures.items()}
    precedents, first = Precedents(basis, new.X), new.X.iloc[:MOST_EXPLAINED]
    columns = {"project": new.labels, **columns, "outside": precedents.outside()}
    estimates = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    alike = precedents.similar(range(len(first)))
    for each, drivers, similar in zip(estimates, explain(basis, first), alike, strict=False):
        each.update(drivers=drivers, similar=similar)
    unsized = [note for note in new.notes if note.startswith(UNSIZED)]
    notes = [*prepared.notes, *(note for note in new.notes if note not in unsized)]
    if len(estimates) > len(first):
        notes.append(f"Drivers and similar projects are given for the first {len(first)} projects.")
    own = judge_own_estimate(basis, list(new.X.columns))
    unbeaten = [own["verdict"]] if own and not own["beaten"] else []
    document = {
        "format": FORMAT,
        "model": basis.title,
        "size_column": new.X.columns[0],
        "size_unit": units.size,
        "effort_unit": units.effort,
        "level": level,
        "rate": rate,
        "interval": basis.interval,
        "accuracy": basis.record.residuals.accuracy,
        "own_estimate": own,
        "total": _total(total, new, rate, budget and _in_unit(*budget, units.effort, total.effort)),
        "estimates": estimates,
        "warnings": [
            *unbeaten,
            *(f"The total leaves out rows that have no size. {note}" for note in unsized),
            *basis.warnings,
            *_outside(basis, estimates),
            *_replaced(basis, new.X),
        ],
        "notes": list(dict.fromkeys(notes)),
    }
    return Forecast(document, total, basis, new.X, precedents)


def _total(total: Total, new: NewProjects, rate: float | None, budget: float | None) -> dict[str, float]:
    figures = {name: getattr(total, name) for name in ("effort", "low", "high", "p50", "p80", "p90")}
    if budget is not None:
        figures |= {"budget": budget, "chance": total.chance(budget)}
    if rate is not None:
        figures["cost"] = rate * total.effort
    if new.own_estimate is not None and (new.own_estimate > 0).all():
        figures["own_estimate"] = float(new.own_estimate.sum())
    return figures


def _in_unit(amount: float, given: str | None, wanted: str, total: float) -> float:
    """A bare number is in the table's unit or in the one that is shown. They differ sixtyfold or more, if at all."""
    given = given or min(
        wanted, planned_in(wanted), key=lambda unit: abs(np.log(amount * factor(unit, wanted) / total))
    )
    if given != wanted and not all(Units("other", unit).months_per_effort for unit in (given, wanted)):
        raise InputError(f"--budget is in {given}, but the unit of the past efforts is {wanted}: give a plain number")
    return amount * factor(given, wanted)


def _figures(
    basis: Basis, new: NewProjects, level: float, spread: Floats | None, rate: float | None
) -> dict[str, Floats]:
    effort = basis.model.predict(new.X)
    low, high = basis.record.residuals.interval(effort, level, spread)
    figures = {"size": new.X.iloc[:, 0].to_numpy(), "effort": effort, "low": low, "high": high}
    ends = {"": effort, "_low": low, "_high": high}
    if (equation := basis.equation) and basis.past.layout.units.months_per_effort:
        projects = equation.projects(new.X)
        figures |= {f"months{end}": equation.months(projects, each) for end, each in ends.items()}
        figures["staff"] = effort * equation.months_per_effort / figures["months"]
    if rate is not None:
        figures |= {f"cost{end}": rate * each for end, each in ends.items()}
    table = np.array(list(figures.values()))
    sound = ((table > 0) & (table < np.inf)).all(axis=0)
    if not sound.all():
        row = int(sound.argmin())
        raise InputError(f"{new.labels[row]} is too far from any real project for this model to give it an effort")
    return figures


def _outside(basis: Basis, estimates: list[dict[str, Any]]) -> list[str]:
    strays = [each for each in estimates if each["outside"]]
    where = "the calibration's range" if basis.is_calibrated else "the range of the bundled projects"
    warnings = [
        f"{'This project' if len(estimates) == 1 else 'Project ' + each['project']} lies outside {where}, "
        f"so it may miss by more than the interval says: {'; '.join(each['outside'])}."
        for each in strays[:_MOST_WARNED]
    ]
    if len(strays) > _MOST_WARNED:  # a list would bury the total
        others = listed([each["project"] for each in strays[1:]], most=_MOST_WARNED + 1)
        return [f"{warnings[0]} So do {others}: see estimates.csv."]
    return warnings


def _replaced(basis: Basis, X: pd.DataFrame) -> list[str]:
    if not isinstance(basis.model, Trained):
        return []
    raw = basis.model.fitted.predict(X)
    if count := int((~((raw > 0) & (raw < np.inf))).sum()):
        return [f"The model gave no positive effort for {count:,} of the projects; a past effort stands in."]
    return []
