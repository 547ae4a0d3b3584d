"""Calibrating as a search: the box and loss for a set of past projects, and the equation that a point stands for."""

from dataclasses import replace

import numpy as np

from metaopt.core.arrays import Floats, Ints
from metaopt.core.elementary import LOG2_E
from metaopt.core.problem import Problem
from metaopt_problems.effort.constants import BY_MODE, DRIVERS, MODES
from metaopt_problems.effort.models.cocomo.equation import Equation
from metaopt_problems.effort.models.cocomo.objective import LossTerms, Prior, compile_loss
from metaopt_problems.effort.models.cocomo.projects import Projects
from metaopt_problems.effort.models.cocomo.settings import Calibrating

A_RANGE, B_RANGE, STRENGTH_RANGE = (0.1, 10.0), (0.1, 2.0), (0.25, 4.0)

_EVALUATIONS = 20_000
_ROOMY_A = (0.4, 5.0)  # a first guess outside it moves A's range
# Shrinkage toward the published values, against the sum of all projects' errors. The modes share their level.
_B_STIFFNESS, _STRENGTH_STIFFNESS, _MODE_STIFFNESS = 20.0, 1.0, 2.0


class Calibration:
    """A point is A and B, for each mode that occurs if the form has modes, and then the strengths."""

    def __init__(self, published: Equation, projects: Projects, effort: Floats, settings: Calibrating) -> None:
        self.published, self.projects, self.effort, self.settings = published, projects, effort, settings
        self.shrunk = settings.fit == "drivers"
        self.groups, self.group_of_row = np.unique(projects.group, return_inverse=True)
        self.free = (np.ptp(projects.values, axis=0) > 0) & self.shrunk
        self.drivers = [driver for driver, free in zip(DRIVERS[projects.form], self.free, strict=True) if free]
        self.pairs = np.column_stack([published.a, published.b])[self.groups]
        self.guess = self._first_guess()
        suffixes = [f"_{list(MODES)[group]}" if projects.form in BY_MODE else "" for group in self.groups]
        self.names = [letter + suffix for suffix in suffixes for letter in "AB"] + self.drivers
        self.bounds = np.array([self._a_range(), B_RANGE] * len(self.groups) + [STRENGTH_RANGE] * len(self.drivers))

    def on(self, rows: Ints) -> "Calibration":
        """The same calibration on some of the projects. It knows nothing of the others."""
        return Calibration(self.published, self.projects[rows], self.effort[rows], self.settings)

    def problem(self) -> Problem:
        objective = compile_loss(self.settings.loss, self._terms(), self._prior(), self.bounds)
        return Problem(objective, self.bounds, names=self.names, max_evals=_EVALUATIONS)

    def at_limits(self, point: Floats) -> list[str]:
        """A sentence if an A or a B has run into an end of its range."""
        pressed = np.isclose(point[:, None], self.bounds, rtol=1e-3).any(axis=1)
        names = " and ".join(self.names[k] for k in np.flatnonzero(pressed[: self.pairs.size]))
        return [f"The fit stopped at the end of the range of {names}: these projects suit it badly."] if names else []

    def equation(self, point: Floats) -> Equation:
        """A mode with no past project keeps its published shape, at the level of the others."""
        first = self.pairs.size
        fitted = replace(self.published, strengths=dict(zip(self.drivers, point[first:].tolist(), strict=True)))
        level = np.median(self.effort / fitted.effort(self.projects)) if len(self.groups) < len(fitted.a) else 1.0
        a, b = level * np.array(fitted.a), np.array(fitted.b)
        a[self.groups], b[self.groups] = point[0:first:2], point[1:first:2]
        return replace(fitted, a=tuple(a.tolist()), b=tuple(b.tolist()))

    def _first_guess(self) -> Floats:
        """The published point with every A scaled and every B shifted alike, by least squares on logarithms."""
        residuals, size = np.log(self.effort / self.published.effort(self.projects)), np.log(self.projects.size)
        centred = size - size.mean()
        shift = centred @ residuals / (centred @ centred + _B_STIFFNESS)
        shift = np.clip(shift, B_RANGE[0] - self.pairs[:, 1].min(), B_RANGE[1] - self.pairs[:, 1].max())
        pairs = self.pairs * [np.exp(np.mean(residuals - shift * size)), 1.0] + [0.0, shift]
        return np.r_[pairs.ravel(), np.ones(len(self.drivers))]

    def _a_range(self) -> tuple[float, float]:
        """It follows the projects where they are far from COCOMO's, as in another unit of size."""
        a = self.guess[: self.pairs.size : 2].mean()
        stays = not self.shrunk and A_RANGE[0] < a < A_RANGE[1]
        scale = 1.0 if stays else float(a / np.clip(a, *_ROOMY_A))
        return A_RANGE[0] * scale, A_RANGE[1] * scale

    def _terms(self) -> LossTerms:
        size, effects = np.log2(self.projects.size), self.projects.effects * LOG2_E
        actual = np.log2(self.effort * self.published.months_per_effort)
        offset = self.projects.nominal_exponent * size + effects[:, ~self.free].sum(axis=1) - actual
        return LossTerms(offset, size, effects[:, self.free], self._weights / len(size), self.group_of_row)

    def _prior(self) -> Prior:
        levels = self.guess[: self.pairs.size : 2]
        centre = np.column_stack([levels, self.pairs[:, 1]]).ravel()
        on_a = _MODE_STIFFNESS / levels**2 if len(levels) > 1 else np.zeros_like(levels)
        on_pairs = np.column_stack([on_a, np.full(len(levels), _B_STIFFNESS)]).ravel()
        scale = self.shrunk * self._weights.mean() / len(self.effort)
        return Prior(centre, scale * on_pairs, scale * _STRENGTH_STIFFNESS)

    @property
    def _weights(self) -> Floats:
        """An absolute error is the relative one times the effort."""
        return self.effort if self.settings.loss == "mae" else np.ones(len(self.effort))
