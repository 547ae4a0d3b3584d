"""COCOMO's equations for effort and schedule, with published or calibrated coefficients, and the projects in them."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from metaopt.core.arrays import Bools, Floats, Ints
from metaopt.errors import InputError
from metaopt_problems.effort import constants
from metaopt_problems.effort.constants import (
    BY_MODE,
    DRIVERS,
    LINES_PER_POINT,
    MODES,
    NOMINAL,
    SCALE_FACTORS,
    SCHEDULE_STRETCH,
    TITLES,
    USUAL_LANGUAGE,
)
from metaopt_problems.effort.metrics import is_amount
from metaopt_problems.effort.models.base import Fitted
from metaopt_problems.effort.models.cocomo import conversion
from metaopt_problems.effort.tables import Units, find_drivers
from metaopt_problems.effort.tables.ratings import values_at


@dataclass(frozen=True)
class Projects:
    """Projects as COCOMO's equations see them: a row for each, and a column of `values` for each driver of the form."""

    form: str
    size: Floats  # in thousands of lines, unless the table has a unit of its own
    values: Floats  # multipliers and scale factors
    group: Ints  # the development mode, or 0 in COCOMO II
    stretch: Floats  # of the schedule

    @classmethod
    def of(cls, X: pd.DataFrame, form: str, kloc_per_size: float) -> Self:
        """The projects of a table, with their ratings converted to the form's."""
        drivers = find_drivers(X)
        values = np.empty((len(X), len(DRIVERS[form])))
        for column, driver in enumerate(DRIVERS[form]):
            values[:, column] = conversion.values(X, drivers, form, driver)
        if form in BY_MODE:
            group = conversion.modes(X, drivers)
            stretch = np.ones(len(X))
        else:
            group = np.zeros(len(X), np.int64)
            stretch = values_at(SCHEDULE_STRETCH, conversion.ratings(X, drivers, form, "sced"))
        return cls(form, _sizes(X) * kloc_per_size, values, group, stretch)

    def __len__(self) -> int:
        return len(self.size)

    def __getitem__(self, rows: Ints) -> Self:
        return replace(
            self, size=self.size[rows], values=self.values[rows], group=self.group[rows], stretch=self.stretch[rows]
        )

    @property
    def is_scale_factor(self) -> Bools:
        return np.array([driver in SCALE_FACTORS for driver in DRIVERS[self.form]], bool)

    @property
    def nominal(self) -> Floats:
        return np.array([scale[NOMINAL] for scale in DRIVERS[self.form].values()])

    @property
    def nominal_exponent(self) -> float:
        """What nominal scale factors add to B."""
        return float(self.nominal[self.is_scale_factor].sum() / 100)

    @property
    def effects(self) -> Floats:
        """What each driver adds to the log of the published estimate, by not being nominal."""
        # A scale factor acts through the power of size. A multiplier's effect, its log, is written over that.
        through_size = (self.values - self.nominal) / 100 * np.log(self.size)[:, None]
        return np.log(self.values, out=through_size, where=~self.is_scale_factor)


def kloc_per_size(units: Units, language: str) -> float:
    """The thousands of lines in one unit of a table's size. A size in a unit of its own is taken as it is."""
    if units.size == "fp":
        return LINES_PER_POINT[language] / 1000
    return units.kloc_per_size or 1.0


def _sizes(X: pd.DataFrame) -> Floats:
    sizes = pd.to_numeric(X.iloc[:, 0], errors="coerce").to_numpy(float, na_value=np.nan)
    sound = is_amount(sizes)
    if not sound.all():
        row = int(sound.argmin())
        raise InputError(f"every size must be a positive number, but {X.columns[0]} holds {X.iloc[row, 0]}")
    return sizes


@dataclass(frozen=True)
class Equation(Fitted):
    """person-months = A * KLOC^(B + scale factors / 100) * multipliers.

    A driver's strength is the power to which its whole effect is raised: 1 as published, 0 for no effect.
    """

    form: str
    a: tuple[float, ...]  # for each development mode, or one in COCOMO II
    b: tuple[float, ...]
    kloc_per_size: float = 1.0
    months_per_effort: float = 1.0
    strengths: dict[str, float] = field(default_factory=dict)  # those that were calibrated

    def __post_init__(self) -> None:
        positive = np.array([*self.a, self.kloc_per_size, self.months_per_effort], float)
        powers = np.array([*self.b, *self._all_strengths], float)
        groups = len(MODES) if self.form in BY_MODE else 1
        has_all = len(self.a) == len(self.b) == groups
        are_finite = np.isfinite([*positive, *powers]).all()
        if not (has_all and are_finite and (positive > 0).all()):
            raise ValueError("its coefficients must be numbers, and every A positive")

    @classmethod
    def published(cls, form: str, units: Units, language: str = USUAL_LANGUAGE) -> Self:
        """The published equation, for a table in these units. An unknown unit of effort is taken as person-months."""
        a: tuple[float, ...] = (constants.A,)
        b: tuple[float, ...] = (constants.B,)
        if form in BY_MODE:
            a = tuple(mode.a_basic if form == "basic" else mode.a_intermediate for mode in MODES.values())
            b = tuple(mode.b for mode in MODES.values())
        return cls(form, a, b, kloc_per_size(units, language), units.months_per_effort or 1.0)

    def projects(self, X: pd.DataFrame) -> Projects:
        return Projects.of(X, self.form, self.kloc_per_size)

    def predict(self, X: pd.DataFrame) -> Floats:
        return self.effort(self.projects(X))

    def effort(self, projects: Projects) -> Floats:
        """Each project's estimate, in the table's unit."""
        exponent = np.take(self.b, projects.group) + projects.nominal_exponent
        logs = exponent * np.log(projects.size) + projects.effects @ self._all_strengths
        return np.take(self.a, projects.group) * np.exp(logs) / self.months_per_effort

    def months(self, projects: Projects, effort: Floats) -> Floats:
        """The calendar months that go with an effort. These coefficients are always the published ones."""
        person_months = effort * self.months_per_effort
        if self.form in BY_MODE:
            exponent = np.take([mode.d for mode in MODES.values()], projects.group)
            return constants.COCOMO81_C * person_months**exponent
        # The schedule follows from the effort without the multiplier of the required schedule.
        sced_column = list(DRIVERS[self.form]).index("sced")
        sced = projects.values[:, sced_column] ** self.strengths.get("sced", 1.0)
        scale_factors = projects.values[:, projects.is_scale_factor].sum(axis=1)
        exponent = constants.D + 0.2 * scale_factors / 100
        return constants.C * (person_months / sced) ** exponent * projects.stretch

    def describe(self) -> str:
        groups = [f"{mode} " for mode in MODES] if self.form in BY_MODE else [""]
        pairs = [f"{group}A = {a:.4g}, B = {b:.4g}" for group, a, b in zip(groups, self.a, self.b, strict=True)]
        text = f"{TITLES[self.form]} with {'; '.join(pairs)}"
        if self.strengths:
            text += "; strengths " + ", ".join(f"{driver} {value:.2f}" for driver, value in self.strengths.items())
        return text

    @property
    def _all_strengths(self) -> Floats:
        return np.array([self.strengths.get(driver, 1.0) for driver in DRIVERS[self.form]])
