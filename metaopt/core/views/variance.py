"""How much of the variance of a function is due to each of its inputs, from values at points that may crowd.

A Gaussian process with an ANOVA kernel (Durrande, Ginsbourger, Roustant and Carraro 2013) is fitted to the values. Each
input's part of that kernel is a sum of features which are orthonormal over the input's whole range. So the model's
total effects (Homma and Saltelli 1996) have a closed form, and weigh all the range alike, wherever the points lie.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from metaopt.core.arrays import Floats, Ints

_MOST_ORDERS = 24  # of the features of one input
_MOST_FEATURES = 480  # of all inputs together, as long as each keeps a parabola
_MOST_FACTORS = 12  # of the kernel; inputs that share one do not interact
_SIZE_SPREAD = 2.0  # the prior's standard deviation of the logarithm of an input's variance
_TILT_SPREAD = 2.0
_LEAST_NOISE = 1e-10
_JITTER = 1e-13


class Input(NamedTuple):
    """An input's place at each point, from 0 to 1, with all places equally likely. It is NaN where it is inactive."""

    places: Floats  # or a table of its own features, each with a mean of 0 and a variance of 1
    levels: int = 0  # if it has few values; each then lies in the middle of an equal share of the range
    is_ordered: bool = True
    presence: float = 1.0  # the chance that it is active


class TotalEffects(NamedTuple):
    variances: Floats  # by input: the variance that it causes, alone or together with others
    explained: float  # the share of the values' variance that the model predicts when each is left out


def total_effects(inputs: Sequence[Input], values: Floats) -> TotalEffects:
    """Fit a model for a smooth function and one for a rough one, and ask the likelier. The values must vary."""
    standard = (values - values.mean()) / values.std()
    fits = [_Anova.of(inputs, standard, is_smooth).fitted() for is_smooth in (True, False)]
    found = min(fits, key=lambda fit: fit.misfit).effects()
    return found._replace(variances=found.variances * values.var())


def _features(each: Input, most: int, is_smooth: bool) -> tuple[np.ndarray, np.ndarray]:
    """An input's features at the points, and their orders: polynomials if the function is smooth, and else cosines."""
    if each.places.ndim > 1:
        return each.places, np.zeros(each.places.shape[1], int)
    count = each.levels - 1 if each.levels else most
    if each.is_ordered:
        count = min(count, most)
    orders = np.arange(1, count + 1)
    if not (is_smooth and each.is_ordered):
        return math.sqrt(2) * np.cos(np.pi * np.outer(each.places, orders)), orders * each.is_ordered
    polynomials = np.polynomial.legendre.legvander(2 * each.places - 1, count)
    if not each.levels:
        return polynomials[:, 1:] * np.sqrt(2 * orders + 1), orders
    middles = (2 * np.arange(each.levels) + 1) / each.levels - 1
    orthonormal = np.linalg.qr(np.polynomial.legendre.legvander(middles, count))[0] * math.sqrt(each.levels)
    return orthonormal[np.nan_to_num(each.places * each.levels).astype(int), 1:], orders


@dataclass(frozen=True)
class _Anova:
    """The kernel is a product of factors, each 1 plus a weighted sum over some features.

    The logarithm of a feature's weight is the sum of its input's size, of a level, of a tilt for the first order, and
    of a decay times its order's roughness. The parameters are the sizes, and then the level, the tilt, the logarithm of
    the decay, and that of the noise.
    """

    values: Floats
    features: Floats  # a column for each
    owners: Ints  # the input of each feature
    factors: list[Ints]  # the features of each
    orders: Ints  # 0 for those of an input that has no order
    roughness: Floats
    presence: Floats

    @classmethod
    def of(cls, inputs: Sequence[Input], values: Floats, is_smooth: bool) -> "_Anova":
        most = min(max(_MOST_FEATURES // len(inputs), 2), _MOST_ORDERS)
        parts = [_features(each, most, is_smooth) for each in inputs]
        owners = np.repeat(np.arange(len(inputs)), [len(orders) for _, orders in parts])
        orders = np.concatenate([orders for _, orders in parts])
        is_active = np.array([~np.isnan(each.places).reshape(len(values), -1)[:, 0] for each in inputs]).T
        return cls(
            values=values,
            features=np.where(is_active[:, owners], np.nan_to_num(np.hstack([table for table, _ in parts])), 0.0),
            owners=owners,
            factors=[np.flatnonzero(owners % _MOST_FACTORS == k) for k in range(min(len(inputs), _MOST_FACTORS))],
            orders=orders,
            roughness=np.maximum(orders - 2, 0) / 4 if is_smooth else np.log(np.maximum(orders / 2, 1)),
            presence=np.array([each.presence for each in inputs])[owners],
        )

    def fitted(self) -> "_Posterior":
        """Fit the most probable parameters, and return the model under them."""
        count = int(self.owners[-1]) + 1
        start = [*[0.0] * count, math.log(0.1 / count), 0.0, math.log(3), -6.0]
        shared = [(math.log(1e-5 / count), 0), (-8, 8), (0, 3.5), (math.log(_LEAST_NOISE), 2)]

        def misfit_and_slopes(parameters: Floats) -> tuple[float, Floats]:
            try:
                posterior = _Posterior(self, parameters)
            except linalg.LinAlgError:
                return 1e10, np.zeros(len(parameters))
            return posterior.misfit, posterior.slopes()

        bounds = [(-15, 8)] * count + shared
        options = {"maxiter": 100 if count <= 2 * _MOST_FACTORS else 40, "ftol": 1e-6}
        best = optimize.minimize(misfit_and_slopes, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return _Posterior(self, best.x)

    def kernels(self, weights: Floats) -> list[Floats]:
        """The factors at all pairs of points."""
        kernels = []
        for own in self.factors:
            scaled = self.features[:, own] * np.sqrt(weights[own])
            kernel = scaled @ scaled.T  # NumPy sees that it is symmetric, and does half the work
            kernel += 1
            kernels.append(kernel)
        return kernels

    def along_features(self, matrix: Floats, kernels: list[Floats]) -> Floats:
        """For each feature f, the quadratic form f' (matrix * the product of the other factors) f."""
        whole = matrix * math.prod(kernels)
        forms = np.empty(len(self.owners))
        for own, kernel in zip(self.factors, kernels, strict=True):
            others = whole / np.where(kernel == 0, 1, kernel)
            features = self.features[:, own]
            forms[own] = (features * (others @ features)).sum(axis=0)
        return forms


class _Posterior:
    """A model under some parameters, given its values. The kernel's own scale is the likeliest."""

    def __init__(self, model: _Anova, parameters: Floats) -> None:
        self.model = model
        self.sizes = parameters[:-4]
        level, self.tilt, decay, noise = parameters[-4:]
        self.decay = math.exp(decay)
        logs = self.sizes[model.owners] + level + self.tilt * (model.orders == 1) - self.decay * model.roughness
        self.weights = np.exp(logs) / np.where(model.orders == 0, np.bincount(model.owners)[model.owners], 1)
        self.kernels = model.kernels(self.weights)

        # The prior variance of the function, with its constant, and each feature's part in that.
        self.parts = self.weights * model.presence
        sums = [1 + self.parts[own].sum() for own in model.factors]
        self.variance = math.prod(sums)
        for own, total in zip(model.factors, sums, strict=True):
            self.parts[own] *= self.variance / total
        self.noise = math.exp(noise)  # as a share of the variance without the constant

        count = len(model.values)
        nugget = self.noise * (self.variance - 1) + _JITTER
        lower = linalg.cholesky(math.prod(self.kernels) + nugget * np.eye(count), lower=True, check_finite=False)
        half = linalg.lapack.dpotri(lower, lower=True)[0]
        self.inverse = half + np.tril(half, -1).T
        self.loads = self.inverse @ model.values
        self.scale = float(np.square(linalg.solve_triangular(lower, model.values, lower=True)).mean())
        prior = np.square(self.sizes / _SIZE_SPREAD).sum() + (self.tilt / _TILT_SPREAD) ** 2
        self.misfit = float(count * math.log(self.scale) / 2 + np.log(lower.diagonal()).sum() + prior / 2)

    def slopes(self) -> Floats:
        """The gradient of `misfit` (Rasmussen and Williams 2006, eq. 5.9)."""
        model = self.model
        matrix = (self.inverse - np.outer(self.loads, self.loads) / self.scale) / 2
        by_nugget = matrix.trace() * self.noise
        by_weight = model.along_features(matrix, self.kernels) * self.weights + by_nugget * self.parts
        by_size = np.bincount(model.owners, by_weight) + self.sizes / _SIZE_SPREAD**2
        by_tilt = by_weight[model.orders == 1].sum() + self.tilt / _TILT_SPREAD**2
        by_decay = -self.decay * by_weight @ model.roughness
        return np.array([*by_size, by_weight.sum(), by_tilt, by_decay, by_nugget * (self.variance - 1)])

    def effects(self) -> TotalEffects:
        """The expected total effects. Where no point lies, they count what the model deems likely there."""
        model = self.model
        squares = self.weights**2 * model.presence
        matrix = np.outer(self.loads, self.loads) - self.scale * self.inverse
        by_feature = self.scale * self.parts + squares * model.along_features(matrix, model.kernels(squares))
        misses = self.loads / self.inverse.diagonal()
        return TotalEffects(np.bincount(model.owners, by_feature).clip(0), 1 - float(np.square(misses).mean()))
