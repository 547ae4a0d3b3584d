"""COCOMO as an effort model, and the choices of its calibration, which the problems `cocomo2` and `cocomo81` share."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.parameters import Plugin, param
from metaopt.errors import InputError
from metaopt_problems.effort.constants import LINES_PER_POINT, USUAL_LANGUAGE
from metaopt_problems.effort.models.base import Model

if TYPE_CHECKING:
    from pandas import DataFrame

    from metaopt_problems.effort.models.cocomo.equation import Equation

LOSSES = {
    "mbre": "MBRE",
    "mmre": "MMRE",
    "mae": "MAE",
    "log": "the mean absolute log ratio",
    "pred25": "the share of estimates more than 25% off",
}
FITS = ("drivers", "ab")

_FARTHEST = 6.0  # the published model is less than so many times off on every public table


class Calibrating(Plugin):
    """The choices of a calibration that all forms of COCOMO have."""

    fit: str = param(
        "drivers",
        "drivers: A, B and a strength for each driver that varies, shrunk toward the published values; "
        "ab: A and B alone, with no shrinkage",
        choices=FITS,
    )
    loss: str = param("mbre", "the error to minimise; mmre rewards underestimating", choices=tuple(LOSSES))
    language: str = param(USUAL_LANGUAGE, "turns a size in function points into lines", choices=tuple(LINES_PER_POINT))

    def form_for(self, family: str | None) -> str:
        """The key in `constants.DRIVERS` of the form to use on a table that is rated for `family`."""
        raise NotImplementedError


class CalibratingII(Calibrating):
    """The choices of a calibration of COCOMO II."""

    form: str | None = param(
        None, "the set of cost drivers; auto takes the table's", choices=("post-architecture", "early")
    )

    def form_for(self, family: str | None) -> str:
        return "early" if (self.form or family) == "early" else "cocomo2"


class Calibrating81(Calibrating):
    """The choices of a calibration of COCOMO 81."""

    form: str = param("intermediate", "with the 15 cost drivers, or without", choices=("intermediate", "basic"))

    def form_for(self, family: str | None) -> str:
        return "basic" if self.form == "basic" else "cocomo81"


class CocomoModel(Model, Calibrating):
    """What the two models share: published COCOMO, calibrated by an optimiser."""

    fit: str = param(
        "drivers", "as in the problem of the same name, or none for the published model", choices=(*FITS, "none")
    )
    algo: str = param("haco-ba", "the optimiser that calibrates")
    evals: int | None = param(None, "its budget; auto is the problem's own", low=1)

    def published(self, X: DataFrame) -> Equation:
        """The published equation, in the form and the units that suit these projects."""
        from metaopt_problems.effort.models.cocomo.equation import Equation
        from metaopt_problems.effort.tables import find_drivers, units_of

        form = self.form_for(find_drivers(X).family)
        return Equation.published(form, units_of(X), self.language)

    def learn(self, X: DataFrame, y: Floats, seed: int) -> Equation:
        published = self.published(X)
        if self.fit == "none":
            return _in_unit_of(y, published, X)
        from metaopt import minimize
        from metaopt_problems.effort.models.cocomo.calibration import Calibration

        calibration = Calibration(published, published.projects(X), y, self)
        problem = calibration.problem()
        start = calibration.guess.clip(problem.lower, problem.upper)
        result = minimize(problem, algo=self.algo, max_evals=self.evals, seed=seed, x0=start)
        return calibration.equation(result.x)


def _in_unit_of(y: Floats, published: Equation, X: DataFrame) -> Equation:
    """The published equation in the unit of the efforts.

    If they name none, their size shows whether they are person-months or hours, which are 152 times apart.
    """
    from metaopt_problems.effort.tables import Units, units_of

    if units_of(X).months_per_effort:
        return published
    per_month = float(np.median(y / published.predict(X)))
    for unit in "person-months", "hours":
        months = Units("kloc", unit).months_per_effort or 1.0
        if 1 / _FARTHEST < per_month * months < _FARTHEST:
            return replace(published, months_per_effort=months)
    raise InputError(
        f"the published model needs the unit of y, whose efforts are {per_month:.3g} times its person-months: "
        'give y as a Series with a name such as "effort (days)"'
    )


class Cocomo2Model(CocomoModel, CalibratingII):
    """COCOMO II, calibrated on the past projects."""


class Cocomo81Model(CocomoModel, Calibrating81):
    """COCOMO 81, calibrated on the past projects of each development mode."""
