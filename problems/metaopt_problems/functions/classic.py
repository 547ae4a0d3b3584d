"""Five classic test functions in any dimension. The optimum, 0, is shifted off the origin unless `shift=false`."""

import math
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.elementary import sin_pi_squared
from metaopt.core.jit import kernel
from metaopt.core.limits import MAX_DIM
from metaopt.core.objective import CompiledObjective
from metaopt.core.parameters import param
from metaopt.core.problem import Problem, Recipe
from metaopt.core.random import fill_uniform, make_rng
from metaopt.core.seeds import derive_seed


@kernel
def sphere(points: Floats, optimum: Floats, out: Floats) -> None:
    for i in range(len(points)):
        total = 0.0
        for j in range(points.shape[1]):
            total += (points[i, j] - optimum[j]) ** 2
        out[i] = total


@kernel
def rastrigin(points: Floats, optimum: Floats, out: Floats) -> None:
    for i in range(len(points)):
        total = 0.0
        for j in range(points.shape[1]):
            z = points[i, j] - optimum[j]
            total += z * z + 20.0 * sin_pi_squared(z)  # 10 - 10 cos(2 pi z)
        out[i] = total


@kernel
def rosenbrock(points: Floats, optimum: Floats, out: Floats) -> None:
    for i in range(len(points)):
        total = 0.0
        for j in range(points.shape[1] - 1):
            z = points[i, j] - optimum[j]  # the textbook's x - 1
            following = points[i, j + 1] - optimum[j + 1]
            total += 100.0 * (following - z * (z + 2.0)) ** 2 + z * z
        out[i] = total


@kernel
def ackley(points: Floats, optimum: Floats, out: Floats) -> None:
    dim = points.shape[1]
    for i in range(len(points)):
        squares = ripple = 0.0
        for j in range(dim):
            z = points[i, j] - optimum[j]
            squares += z * z
            ripple += 2.0 * sin_pi_squared(z)  # 1 - cos(2 pi z)
        out[i] = -20.0 * math.expm1(-0.2 * math.sqrt(squares / dim)) - math.e * math.expm1(-ripple / dim)


@kernel
def griewank(points: Floats, data: Floats, out: Floats) -> None:
    dim = points.shape[1]
    optimum = data[:dim]
    turns = data[dim:]
    for i in range(len(points)):
        squares = 0.0
        product = 1.0
        for j in range(dim):
            z = points[i, j] - optimum[j]
            squares += z * z
            product *= 1.0 - 2.0 * sin_pi_squared(z * turns[j])  # cos(z / sqrt(j + 1))
        out[i] = squares / 4000.0 + (1.0 - product)


def instance_draws(name: str, instance: int, shape: tuple[int, int]) -> Floats:
    """The uniform numbers that define one instance of the problem with this name."""
    draws = np.empty(shape)
    fill_uniform(make_rng(derive_seed(instance, name)), draws)
    return draws


class ClassicFunction(Recipe):
    """What the five have in common. A subclass gives its `kernel`, and the `half_width` of its box."""

    dim: int = param(10, "number of coordinates", low=1, high=MAX_DIM, tune=(2, 100), log=True)
    shift: bool = param(True, "move the optimum to a point drawn from the inner 80% of each range")
    instance: int = param(1, "which shift", low=1)

    kernel: ClassVar[Callable[[Floats, Floats, Floats], None]]
    half_width: ClassVar[float]
    textbook_optimum: ClassVar[float] = 0.0

    def solution(self) -> Floats:
        """The point at which the value is 0."""
        if not self.shift:
            return np.full(self.dim, self.textbook_optimum)
        draws = instance_draws(type(self).__name__, self.instance, (1, self.dim))
        return 0.8 * self.half_width * (2.0 * draws[0] - 1.0)

    def data(self) -> Floats:
        return self.solution()

    def build(self) -> Problem:
        bounds = np.tile([-self.half_width, self.half_width], (self.dim, 1))
        return Problem(CompiledObjective(type(self).kernel, self.data()), bounds, optimum=0.0)


class Sphere(ClassicFunction):
    """The sum of squares, in [-100, 100]: smooth, separable, one minimum."""

    kernel = sphere
    half_width = 100.0


class Rastrigin(ClassicFunction):
    """Rastrigin's function, in [-5.12, 5.12]: separable, with a grid of local minima."""

    kernel = rastrigin
    half_width = 5.12


class Rosenbrock(ClassicFunction):
    """Rosenbrock's function, in [-30, 30]: a narrow curved valley."""

    dim: int = param(10, "number of coordinates", low=2, high=MAX_DIM, tune=(2, 100), log=True)

    kernel = rosenbrock
    half_width = 30.0
    textbook_optimum = 1.0


class Ackley(ClassicFunction):
    """Ackley's function, in [-32.768, 32.768]: a rippled plain with one deep funnel."""

    kernel = ackley
    half_width = 32.768


class Griewank(ClassicFunction):
    """Griewank's function, in [-600, 600]: a bowl with fine ripples that couple the coordinates."""

    kernel = griewank
    half_width = 600.0

    def data(self) -> Floats:
        return np.concatenate([self.solution(), 1.0 / (2.0 * math.pi * np.sqrt(np.arange(1, self.dim + 1)))])
