"""Plain words on a calibration: what was assumed, and whether it beat the published model."""

import numpy as np
import pandas as pd

from metaopt.core.arrays import Floats
from metaopt.errors import InputError
from metaopt.reports.words import listed
from metaopt_problems.effort.constants import BY_MODE, DRIVERS, TITLES, USUAL_MODE
from metaopt_problems.effort.metrics import beats, score_repeats
from metaopt_problems.effort.models.cocomo.conversion import source_of
from metaopt_problems.effort.models.cocomo.equation import Equation
from metaopt_problems.effort.tables import find_drivers, units_of

_FEW_PROJECTS = 10


def score_published(actual: Floats, held_out: Floats, published: Floats) -> dict[str, float]:
    """The published model's metrics on just the projects that were held out, so that the two can be compared."""
    return score_repeats(actual, np.where(np.isnan(held_out), np.nan, published))


def compare(actual: Floats, held_out: Floats, published: Floats, form: str) -> tuple[bool, str]:
    """Whether calibrating beat the published model, by held-out MBRE, and a sentence that says so."""
    ours = score_repeats(actual, held_out)
    theirs = score_published(actual, held_out, published)
    figures = f"the published model on held-out projects (MBRE {ours['mbre']:.3f} against {theirs['mbre']:.3f})"
    if beats(ours["mbre"], theirs["mbre"]):
        but = ", though not in MAE, which the largest projects decide" if ours["mae"] >= theirs["mae"] else ""
        return True, f"Calibrating beat {figures}{but}."
    clearly = " by a clear margin" if ours["mbre"] < theirs["mbre"] else ""
    return False, f"Calibrating did not beat {figures}{clearly}: prefer published {TITLES[form]}."


def too_few(rows: int, noun: str = "project") -> list[str]:
    """A warning if the table is too small for its errors to be trusted."""
    if rows >= _FEW_PROJECTS:
        return []
    return [f"{rows} past {noun}s are few, so the errors and intervals are rough."]


def has_published(X: pd.DataFrame) -> bool:
    """Whether the published coefficients apply. They do not to a size or an effort in a unit of its own."""
    units = units_of(X)
    return units.size != "other" and units.effort != "unknown"


def assumptions(X: pd.DataFrame, equation: Equation) -> list[str]:
    """What COCOMO converted or took for granted in a table of past projects."""
    units = units_of(X)
    drivers = find_drivers(X)
    title = TITLES[equation.form]
    notes = []
    if units.size == "fp":
        notes.append(f"A function point counts as {equation.kloc_per_size * 1000:.0f} lines; `language` sets that.")
    if units.size == "other":
        notes.append(f"{X.columns[0]} is not in lines or function points, so the published model does not apply.")
    elif units.months_per_effort is None:
        notes.append("The unit of effort is not known, so the published model does not apply.")
    elif units.months_per_effort != 1:
        notes.append(f"Efforts are in {units.effort}; A gives person-months of 152 hours.")
    wanted = DRIVERS[equation.form]
    rated = [driver for driver in wanted if source_of(drivers, equation.form, driver)]
    absent = [driver for driver in wanted if driver not in rated]
    if absent and not rated:
        notes.append("The table has no ratings, so every cost driver is nominal.")
    elif len(absent) > len(rated):
        notes.append(f"The table rates only {listed(rated, most=12)}, so its other drivers are nominal.")
    elif absent:
        notes.append(f"Absent from the table, so nominal: {', '.join(absent)}.")
    if unused := [name for name in X.columns[1:] if name not in drivers.columns.values()]:
        notes.append(f"COCOMO does not use {listed(unused)}; the model auto does.")
    if drivers.family not in (None, equation.form) and rated:
        notes.append(f"The ratings are those of {TITLES[drivers.family]}, and were converted for {title}.")
    if equation.form in BY_MODE and "mode" not in drivers.columns:
        notes.append(f"The table has no development mode, so every project is {USUAL_MODE}.")
    return notes


def on_new_ratings(X: pd.DataFrame, form: str) -> list[str]:
    """Notes on what becomes of new projects' ratings under a form that is not their own."""
    drivers = find_drivers(X)
    given = [driver for driver, column in drivers.columns.items() if X[column].notna().any()]
    if drivers.family in (None, form) or not given:
        return []
    used = {source_of(drivers, form, driver) for driver in DRIVERS[form]} | {"mode"}
    unused = ", ".join(driver for driver in given if driver not in used)
    if unused and "early" in (form, drivers.family):
        raise InputError(f"{TITLES[form]} has no {unused}: its drivers are {', '.join(DRIVERS[form]) or 'none'}")
    notes = []
    if DRIVERS[form]:
        notes.append(f"The new ratings were converted from {TITLES[drivers.family]} to {TITLES[form]}.")
    if unused:
        notes.append(f"Left out, as {TITLES[form]} has no such driver: {unused}.")
    return notes
