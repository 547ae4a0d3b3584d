"""The two learners of `auto`, each of which also gives its errors on rows that it left out.

The Gaussian process has a finite basis, so that time grows in step with the rows. It is a sum of straight lines and a
smooth surface. How much each may explain is learned from the evidence (MacKay 1992, "Bayesian interpolation"), starting
from a prior guess that a few rows cannot overturn. The surface is exact up to `_LANDMARKS` rows, and beyond that
Nyström's approximation (Williams and Seeger 2001).

The forest has extremely randomised trees (Geurts et al. 2006), each grown on a sample drawn without replacement.
scikit-learn's forest knows its left-out rows only under the bootstrap, which hides a third of a small table from
every tree.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.tree import ExtraTreeRegressor

from metaopt.core.arrays import Floats, Ints

_LANDMARKS = 100
_CHUNK = 4096  # rows of the basis that are held at a time
_LENGTH = 3.0  # of the exponential kernel, where a typical row lies 1 from the centre
# The prior standard deviations of the smooth surface and of the noise.
_SURFACE = 0.4
_NOISE = 0.3
# How many observations each prior is worth.
_GROUP_TRUST = 3.0
_LINE_TRUST = 8.0
_NOISE_TRUST = 1.0
_OUTLIER = 8.0  # in standard deviations; a row that is off by more loses weight
_PASSES = 3  # of weighing the outliers, at most
_STEPS = 10  # of raising the evidence, in each pass
_MAD_TO_SD = 1.4826  # for a normal distribution

_SHARE = 0.9  # of the rows, for each tree
# In a large table each tree gets so many rows or this share, whichever is more.
_MOST_ROWS = 1000
_SHARE_IF_LARGE = 0.1
_TRIED = 0.4  # the share of the inputs that a split tries


@dataclass(frozen=True)
class Nystrom:
    """Places rows by their distance to some landmarks, such that products of places give the kernel."""

    landmarks: Floats
    whitening: Floats

    @classmethod
    def learn(cls, points: Floats, seed: int) -> Self:
        landmarks = points[np.random.default_rng(seed).permutation(len(points))[:_LANDMARKS]]
        values, vectors = np.linalg.eigh(_kernel(landmarks, landmarks))
        distinct = values > 1e-6
        return cls(landmarks, vectors[:, distinct] / np.sqrt(values[distinct]))

    def chunks(self, lines: Floats, points: Floats) -> Iterator[tuple[slice, Floats]]:
        """Yield some rows at a time, with their values of the lines and of the basis."""
        for start in range(0, len(lines), _CHUNK):
            rows = slice(start, start + _CHUNK)
            yield rows, np.hstack([lines[rows], _kernel(points[rows], self.landmarks) @ self.whitening])


def _kernel(points: Floats, landmarks: Floats) -> Floats:
    return np.exp(cdist(points, landmarks) / -_LENGTH)


@dataclass(frozen=True)
class NystromProcess:
    basis: Nystrom
    coefficients: Floats

    def predict(self, lines: Floats, points: Floats) -> Floats:
        return np.concatenate([chunk @ self.coefficients for _, chunk in self.basis.chunks(lines, points)])


@dataclass(frozen=True)
class ProcessFit:
    process: NystromProcess
    left_out: Floats  # each training row's answer from the other rows
    weights: Floats  # those given, less for outliers


def fit_process(
    lines: Floats, groups: Ints, spreads: Floats, points: Floats, target: Floats, given: Floats, seed: int
) -> ProcessFit:
    """Fit the process, with less weight on outliers.

    `target` is linear in `lines` and smooth in `points`, with noise of a variance inverse to the `given` weights.

    Each line belongs to one of `groups`, whose slopes have the prior standard deviations `spreads`.
    """
    basis = Nystrom.learn(points, seed)
    groups = np.r_[groups, np.full(basis.whitening.shape[1], len(spreads))]
    variances = _Variances(groups, np.r_[spreads, _SURFACE] ** 2, lines.shape[1])
    weights = given
    residuals = np.empty(len(target))
    for _ in range(_PASSES):
        gram = np.zeros((len(groups), len(groups)))
        moments = np.zeros(len(groups))
        for rows, chunk in basis.chunks(lines, points):
            weighted = chunk.T * weights[rows]
            gram += weighted @ chunk
            moments += weighted @ target[rows]
        coefficients, covariance = variances.update(gram, moments, float(weights @ target**2), len(target))
        surprise = np.empty(len(target))
        for rows, chunk in basis.chunks(lines, points):
            leverage = np.einsum("ij,ij->i", chunk @ covariance, chunk) * weights[rows] / variances.noise
            unexplained = np.maximum(1 - leverage, 1e-9)
            residuals[rows] = (target[rows] - chunk @ coefficients) / unexplained
            surprise[rows] = np.abs(residuals[rows]) * np.sqrt(unexplained * given[rows])
        limit = _OUTLIER * max(_MAD_TO_SD * float(np.median(surprise)), 0.5 * np.sqrt(variances.noise))
        before = weights
        weights = given * (limit / np.maximum(surprise, limit)) ** 2
        if np.array_equal(before, weights):
            break
    return ProcessFit(NystromProcess(basis, coefficients), target - residuals, weights)


class _Variances:
    """The variances of the noise, of each group of coefficients, and of each line within its group."""

    def __init__(self, groups: Ints, priors: Floats, lines: int) -> None:
        self.groups = groups
        self.priors = priors
        self.lines = lines
        self.of_group = priors
        self.relative = np.ones(len(groups))
        self.noise = _NOISE**2

    def update(self, gram: Floats, moments: Floats, squares: float, rows: int) -> tuple[Floats, Floats]:
        """Raise the evidence, and return the mean and covariance of the coefficients."""
        groups = self.groups
        lines = slice(self.lines)
        count = len(self.priors)
        for _ in range(_STEPS):
            mean, covariance = self._posterior(gram, moments)
            determined = 1 - np.diag(covariance) / self._variances
            explained = _GROUP_TRUST * self.priors + np.bincount(groups, mean**2 / self.relative, count)
            self.of_group = explained / (_GROUP_TRUST + np.bincount(groups, determined, count))
            self.relative[lines] = ((_LINE_TRUST + mean**2 / self.of_group[groups]) / (_LINE_TRUST + determined))[lines]
            unexplained_squares = max(squares - float(2 * mean @ moments - mean @ gram @ mean), 0.0)
            self.noise = (_NOISE_TRUST * _NOISE**2 + unexplained_squares) / (_NOISE_TRUST + rows - determined.sum())
        return self._posterior(gram, moments)

    @property
    def _variances(self) -> Floats:
        return self.of_group[self.groups] * self.relative

    def _posterior(self, gram: Floats, moments: Floats) -> tuple[Floats, Floats]:
        covariance = np.asarray(np.linalg.inv(gram / self.noise + np.diag(1 / self._variances)), float)
        return covariance @ moments / self.noise, covariance


@dataclass(frozen=True)
class ExtraTrees:
    """A grown forest, whose answer is the mean of its trees'."""

    trees: list[ExtraTreeRegressor]

    def predict(self, inputs: Floats) -> Floats:
        cells = np.ascontiguousarray(inputs, np.float32)
        answers = (tree.predict(cells, check_input=False) for tree in self.trees)
        return sum(answers, np.zeros(len(cells))) / len(self.trees)


def grow_forest(trees: int, inputs: Floats, target: Floats, weights: Floats, seed: int) -> tuple[ExtraTrees, Floats]:
    """The forest, and each row's answer from the trees that did not see it."""
    random = np.random.RandomState(seed)
    cells = np.ascontiguousarray(inputs, np.float32)
    rows = int(np.clip(_SHARE * len(target), 1, max(_MOST_ROWS, _SHARE_IF_LARGE * len(target))))
    grown = []
    sums = np.zeros(len(target))
    counts = np.zeros(len(target))
    for _ in range(trees):
        seen, unseen = np.split(random.permutation(len(target)), [rows])
        tree = ExtraTreeRegressor(max_features=_TRIED, min_samples_leaf=2, random_state=random.randint(2**31))
        grown.append(tree.fit(cells[seen], target[seen], weights[seen], check_input=False))
        sums[unseen] += tree.predict(cells[unseen], check_input=False)
        counts[unseen] += 1
    return ExtraTrees(grown), sums / np.maximum(counts, 1)
