"""`auto`: a Gaussian process and a forest, which both learn corrections to a first guess of effort.

The guess is a power law in size, moved part of the way that COCOMO's ratings say. Tables of projects are small, so
both learners are shrunk toward it, and outside the past projects the estimate follows it again.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.parameters import param
from metaopt_problems.effort.models.base import Fitted, Model, one_thread

if TYPE_CHECKING:
    from pandas import DataFrame

    from metaopt_problems.effort.models.auto.learners import ExtraTrees, NystromProcess
    from metaopt_problems.effort.models.auto.views import RandomEffects, View, Viewer

_RATING_TRUST = 0.4  # the share of COCOMO's published effects that the guess takes
# Prior standard deviations of the constant, the powers of size and of COCOMO's effects, and all other slopes together.
_SPREADS = (10.0, 0.5, 0.3, 0.1)
_POWER_SPREAD = 0.5  # of the guess's power of size, around 1
_TILT_SPREAD = 0.16  # of the slope on COCOMO's effects that is fitted for the trees
_LEAST_NOISE = 0.01
_SIZE_WEIGHT = 0.5  # large projects hold most of the effort and scatter less, so weight grows with the rank of size
_LEAN = 0.02  # absolute error is flat around the median, and relative error falls below it: aim this much lower
_TRUST_SPREAD = 0.3  # the prior, around 1, of how much of the learners' correction holds on left-out rows
_EVEN_TRUST = 80.0  # how many projects the even blend is worth


class AutoModel(Model):
    """The most accurate on public tables: a Gaussian process and a forest, anchored on size or COCOMO."""

    trees: int = param(100, "trees in the forest", low=20, high=2000)

    def learn(self, X: DataFrame, y: Floats, seed: int) -> Blend:
        from metaopt_problems.effort.models.auto import learners
        from metaopt_problems.effort.models.auto.views import RandomEffects, Viewer, wide_categories

        wide = wide_categories(X)
        viewer = Viewer.learn(X.drop(columns=wide), y)
        view = viewer.view(X)
        frame = Frame.around(view)
        power = 1.0 + _slope(view.size, np.log(y) - _guess(view, 1.0), np.ones(len(y)), _POWER_SPREAD)
        excess = np.log(y) - _guess(view, power)
        level = float(excess.mean())
        effects = RandomEffects.learn(X[wide], excess - level)
        target = excess - level - effects.predict(X)

        lines = frame.lines(view)
        points = frame.points(view)
        groups = np.minimum(np.arange(lines.shape[1]), len(_SPREADS) - 1)
        weights = np.exp(_SIZE_WEIGHT * view.ranks[:, 0])
        with one_thread():
            smooth = learners.fit_process(lines, groups, np.array(_SPREADS), points, target, weights, seed)
        del lines, points  # a large table's take much memory
        # Trees cannot follow a slope, so the one on COCOMO's effects is fitted for them.
        tilt = _slope(view.rated, target, smooth.weights, _TILT_SPREAD)
        tilted = tilt * (view.rated - frame.centre[1])
        trees, left_out = learners.grow_forest(self.trees, _splittable(view), target - tilted, smooth.weights, seed)

        # The left-out answers show how to blend the two learners, and how far to trust the blend.
        differences = tilted + left_out - smooth.left_out
        share = _forest_share(target - smooth.left_out, differences, smooth.weights)
        blended = smooth.left_out + share * differences
        trust = float(np.clip(1.0 + _slope(blended, target - blended, smooth.weights, _TRUST_SPREAD), 0.0, 1.0))
        return Blend(
            viewer=viewer,
            frame=frame,
            level=level - _LEAN,
            power=power,
            effects=effects,
            process=smooth.process,
            forest=trees,
            tilt=tilt,
            forest_share=share,
            trust=trust,
        )


def _guess(view: View, power: float) -> Floats:
    """The first guess of log effort, up to a constant."""
    return power * view.size + _RATING_TRUST * view.rated


def _splittable(view: View) -> Floats:
    """The inputs on which the trees split."""
    return np.column_stack([view.logs, view.size + view.rated, view.rated])


def _slope(x: Floats, target: Floats, weights: Floats, prior: float) -> float:
    """The slope of the target on x by weighted least squares, shrunk toward 0 by a normal prior of this spread."""
    x = x - np.average(x, weights=weights)
    target = target - np.average(target, weights=weights)
    moment = weights @ (x * target)
    spread = weights @ x**2 + 1e-12
    noise = weights @ (target - moment / spread * x) ** 2 / max(len(target) - 2, 1) + _LEAST_NOISE
    return float(moment / (spread + noise / prior**2))


def _forest_share(residuals: Floats, differences: Floats, weights: Floats) -> float:
    """The least-squares share of the forest on left-out rows, drawn toward a half."""
    spread = weights @ differences**2
    if spread < 1e-12:
        return 0.5
    evidence = spread / (weights @ (residuals - differences / 2) ** 2 / len(residuals) + 1e-12)
    best = np.clip(weights @ (residuals * differences) / spread, 0.0, 1.0)
    return float((evidence * best + _EVEN_TRUST * 0.5) / (evidence + _EVEN_TRUST))


@dataclass(frozen=True)
class Frame:
    """Centres and scales a view for the Gaussian process."""

    sizes: tuple[float, float]  # beyond these, effort follows the power law
    centre: Floats
    scale: float

    @classmethod
    def around(cls, view: View) -> Frame:
        centre = np.array([view.size.mean(), view.rated.mean()])
        scale = float(np.sqrt(view.logs.var(axis=0).sum())) or 1.0
        return cls((view.size.min(), view.size.max()), centre, scale)

    def lines(self, view: View) -> Floats:
        """The inputs in which the process is linear: a constant, size, COCOMO's effects, and all others."""
        powers = np.column_stack([view.size.clip(*self.sizes), view.rated]) - self.centre
        return np.column_stack([np.ones(len(powers)), powers, view.logs[:, 1:] / self.scale])

    def points(self, view: View) -> Floats:
        """The inputs in which the process is smooth."""
        return view.ranks / self.scale


@dataclass(frozen=True)
class Blend(Fitted):
    """What `auto` has learned: the first guess, and the two learners that correct it."""

    viewer: Viewer
    frame: Frame
    level: float
    power: float
    effects: RandomEffects
    process: NystromProcess
    forest: ExtraTrees
    tilt: float
    forest_share: float
    trust: float  # the share of their correction that the estimate takes

    def predict(self, X: DataFrame) -> Floats:
        view = self.viewer.view(X)
        smooth = self.process.predict(self.frame.lines(view), self.frame.points(view))
        stepped = self.forest.predict(_splittable(view)) + self.tilt * (view.rated - self.frame.centre[1])
        guess = _guess(view, self.power) + self.level + self.effects.predict(X)
        return np.exp(guess + self.trust * (smooth + self.forest_share * (stepped - smooth)))

    def describe(self) -> str:
        features = self.viewer.features
        guess = " and ".join([features.numbers[0], *self.viewer.measures])
        if features.first_guess.cocomo:
            guess += " with COCOMO's ratings"
        blend = f"a blend of {1 - self.forest_share:.0%} Gaussian process and {self.forest_share:.0%} forest"
        return f"{blend}, anchored on {guess}" if features.first_guess.usual_size else blend
