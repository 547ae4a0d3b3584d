"""The estimates themselves, as one document."""

from typing import Any

import numpy as np
import pandas as pd

from metaopt.core.arrays import Floats
from metaopt.errors import InputError
from metaopt_problems.effort.estimating.basis import Basis
from metaopt_problems.effort.estimating.job import Prepared
from metaopt_problems.effort.estimating.precedents import Precedents
from metaopt_problems.effort.estimating.reasons import explain
from metaopt_problems.effort.models.base import Trained
from metaopt_problems.effort.tables import NewProjects

FORMAT = 1
MOST_EXPLAINED = 100  # projects

_MOST_WARNED = 5


def estimate_all(prepared: Prepared, level: float, rate: float | None) -> dict[str, Any]:
    basis, new = prepared.basis, prepared.new
    columns = {name: values.tolist() for name, values in _figures(basis, new, level, rate).items()}
    precedents, first = Precedents(basis, new.X), new.X.iloc[:MOST_EXPLAINED]
    columns = {"project": new.labels, **columns, "outside": precedents.outside()}
    estimates = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for each, drivers, similar in zip(estimates, explain(basis, first), precedents.similar(len(first)), strict=False):
        each.update(drivers=drivers, similar=similar)
    notes = [*prepared.notes, *new.notes]
    if len(estimates) > len(first):
        notes.append(f"Drivers and similar projects are given for the first {len(first)} projects.")
    units = basis.past.layout.units
    return {
        "format": FORMAT,
        "model": basis.title,
        "size_column": new.X.columns[0],
        "size_unit": units.size,
        "effort_unit": units.effort,
        "level": level,
        "rate": rate,
        "interval": basis.interval,
        "accuracy": basis.residuals.accuracy,
        "estimates": estimates,
        "warnings": [*basis.warnings, *_outside(basis, estimates), *_replaced(basis, new.X)],
        "notes": list(dict.fromkeys(notes)),
    }


def _figures(basis: Basis, new: NewProjects, level: float, rate: float | None) -> dict[str, Floats]:
    effort = basis.model.predict(new.X)
    low, high = basis.residuals.interval(effort, level)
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
    if more := len(strays) - len(warnings):
        warnings.append(f"{more:,} more lie outside {where}: see estimates.csv.")
    return warnings


def _replaced(basis: Basis, X: pd.DataFrame) -> list[str]:
    if not isinstance(basis.model, Trained):
        return []
    raw = basis.model.fitted.predict(X)
    if count := int((~((raw > 0) & (raw < np.inf))).sum()):
        return [f"The model gave no positive effort for {count:,} of the projects; a past effort stands in."]
    return []
