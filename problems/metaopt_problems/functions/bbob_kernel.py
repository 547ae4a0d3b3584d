"""One kernel for all of BBOB. A point is shifted, rotated, distorted and rotated again, and then evaluated.

Each landscape is 0 at z = 0, its lowest point.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.elementary import exp, exp2, log2, sin_pi_squared, sin_turns
from metaopt.core.jit import jit, kernel

SCHWEFEL_OPTIMUM = 420.96874637
LUNACEK_OPTIMUM = 2.5
_TURNS = 0.5 / math.pi  # in a radian

_HEADER = 7  # numbers before the solution, in `Instance.data`


@kernel
def power(base: float, exponent: float) -> float:
    """`base ** exponent`, in a form that can be vectorised."""
    return exp2(exponent * log2(base))


@kernel
def oscillate(z: float) -> float:
    """T_osz: smooth irregularities at every scale."""
    turns = _TURNS * math.log(2.0) * log2(abs(z) + 1e-300)
    first, second = (10.0, 7.9) if z > 0.0 else (5.5, 3.1)
    return z * exp(0.049 * (sin_turns(first * turns) + sin_turns(second * turns)))


@kernel
def quadratic(z: Floats, weights: Floats) -> float:
    """A weighted sum of squares: the sphere, the ellipsoids, the discus and the bent cigar."""
    total = 0.0
    for j in range(len(z)):
        total += weights[j] * z[j] * z[j]
    return total


@kernel
def _ripple(z: float) -> float:
    return 20.0 * sin_pi_squared(z)  # 10 - 10 cos(2 pi z)


@kernel
def rastrigin(z: Floats, scales: Floats, skew: float) -> float:
    """Functions 3, 4 and 15. `skew` stretches the positive side of every other coordinate, for function 4."""
    total = 0.0
    for j in range(len(z)):
        scaled = z[j] * scales[j] * (skew if (j % 2 == 0) & (z[j] > 0.0) else 1.0)
        total += scaled * scaled + _ripple(scaled)
    return total


@kernel
def slope(z: Floats, slopes: Floats) -> float:
    """Function 5, the linear slope, which is flat beyond its optimum."""
    total = 0.0
    for j in range(len(z)):
        total += max(-slopes[j] * z[j], 0.0)
    return total


@kernel
def sector(z: Floats, side: Floats) -> float:
    """Function 6, the attractive sector."""
    total = 0.0
    for j in range(len(z)):
        total += z[j] * z[j] * (1e4 if z[j] * side[j] > 0.0 else 1.0)
    return power(oscillate(total), 0.9)


@kernel
def _valley(z: float, following: float) -> float:
    return 100.0 * (following - z * (z + 2.0)) ** 2 + z * z


@kernel
def rosenbrock(z: Floats, scale: float) -> float:
    """Functions 8 and 9."""
    total = 0.0
    for j in range(len(z) - 1):
        total += _valley(scale * z[j], scale * z[j + 1])
    return total


@kernel
def griewank_rosenbrock(z: Floats, scale: float) -> float:
    """Function 19."""
    total = 0.0
    for j in range(len(z) - 1):
        depth = _valley(scale * z[j], scale * z[j + 1])
        total += depth / 400.0 + _ripple(_TURNS * depth)
    return total / (len(z) - 1)


@kernel
def different_powers(z: Floats) -> float:
    """Function 14."""
    total = 0.0
    for j in range(len(z)):
        total += power(abs(z[j]), 2.0 + 4.0 * j / (len(z) - 1))
    return math.sqrt(total)


@kernel
def weierstrass(z: Floats) -> float:
    """Function 16."""
    total = 0.0
    for j in range(len(z)):
        height = 2.0
        frequency = 1.0
        for _ in range(12):
            total += height * sin_pi_squared(frequency * z[j])
            height *= 0.5
            frequency *= 3.0
    return 10.0 * (total / len(z)) ** 3


@kernel
def schaffer(z: Floats) -> float:
    """Functions 17 and 18, Schaffer's F7."""
    total = 0.0
    for j in range(len(z) - 1):
        squares = z[j] * z[j] + z[j + 1] * z[j + 1]
        total += math.sqrt(math.sqrt(squares)) * (1.0 + sin_pi_squared(50.0 / math.pi * power(squares, 0.1)))
    return (total / (len(z) - 1)) ** 2


@kernel
def schwefel(z: Floats, side: Floats, scales: Floats) -> float:
    """Function 20."""
    total = outside = before = 0.0
    for j in range(len(z)):
        mirrored = 2.0 * side[j] * z[j]
        x = SCHWEFEL_OPTIMUM + 100.0 * scales[j] * (mirrored + 0.25 * before)
        before = mirrored
        total += 418.9828872724339 - x * sin_turns(_TURNS * math.sqrt(abs(x)))
        outside += max(abs(x) - 500.0, 0.0) ** 2
    return 0.01 * (total / len(z) + outside)


@kernel
def gallagher(z: Floats, peaks: Floats) -> float:
    """Functions 21 and 22, Gallagher's peaks.

    `peaks` holds, for each in turn, the logarithm of its height, its centre and its steepness.
    """
    dim = len(z)
    highest = -np.inf
    for start in range(0, len(peaks), 1 + 2 * dim):
        centre = peaks[start + 1 :]
        steepness = peaks[start + 1 + dim :]
        distance = 0.0
        for j in range(dim):
            distance += steepness[j] * (z[j] - centre[j]) ** 2
        highest = max(highest, peaks[start] - 0.5 * distance / dim)
    return oscillate(10.0 - math.exp(highest)) ** 2


@kernel
def katsuura(z: Floats) -> float:
    """Function 23."""
    dim = len(z)
    logarithm = 0.0
    for j in range(dim):
        total = 0.0
        scale = 1.0
        for _ in range(32):
            scale *= 2.0
            total += abs(scale * z[j] - np.rint(scale * z[j])) * (1.0 / scale)
        logarithm += math.log1p((j + 1) * total)
    return 10.0 / dim**2 * math.expm1(10.0 / dim**1.2 * logarithm)


@kernel
def lunacek(z: Floats, x: Floats, side: Floats) -> float:
    """Function 24: two funnels over the point as it was given, under Rastrigin's ripples over `z`."""
    dim = len(z)
    width = 1.0 - 0.5 / (math.sqrt(dim + 20.0) - 4.1)
    other = -math.sqrt((LUNACEK_OPTIMUM**2 - 1.0) / width)
    deep = shallow = ripples = 0.0
    for j in range(dim):
        deep += (2.0 * side[j] * x[j] - LUNACEK_OPTIMUM) ** 2
        shallow += (2.0 * side[j] * x[j] - other) ** 2
        ripples += _ripple(z[j])
    return min(deep, dim + width * shallow) + ripples


@dataclass
class Instance:
    """All the numbers of one function. A matrix that is None is the identity."""

    solution: Floats
    shape: Floats = field(default_factory=lambda: np.zeros(0))  # what the landscape needs
    first: Floats | None = None
    oscillates: bool = False
    asymmetry: float = 0.0
    second: Floats | None = None
    penalty: float = 0.0  # on the squared distance from [-5, 5]

    def data(self, function: int, best_value: float) -> Floats:
        """The instance as the one flat array that `evaluate` reads."""
        first = np.zeros(0) if self.first is None else self.first.ravel()
        second = np.zeros(0) if self.second is None else self.second.ravel()
        header = [function, best_value, self.oscillates, self.asymmetry, self.penalty, len(first), len(second)]
        return np.concatenate([header, self.solution, first, second, self.shape])


@kernel
def _rotate(matrix: Floats, source: Floats, target: Floats) -> None:
    """Write matrix x source. The matrix is flat, and an empty one is the identity."""
    dim = len(source)
    for i in range(dim):
        total = 0.0 if len(matrix) else source[i]
        row = matrix[i * dim : (i + 1) * dim]
        for j in range(len(row)):
            total += row[j] * source[j]
        target[i] = total


@kernel
def _distort(z: Floats, oscillates: float, asymmetry: float) -> None:
    if oscillates:
        for j in range(len(z)):
            z[j] = oscillate(z[j])
    if asymmetry:
        for j in range(len(z)):  # T_asy
            size = abs(z[j])
            raised = power(size, 1.0 + asymmetry * j / (len(z) - 1) * math.sqrt(size))
            z[j] = raised if z[j] > 0.0 else z[j]


@kernel
def _round_to_steps(z: Floats) -> None:
    for j in range(len(z)):
        z[j] = np.floor(z[j] + 0.5) if abs(z[j]) > 0.5 else np.floor(10.0 * z[j] + 0.5) / 10.0


@kernel
def _landscape(function: int, z: Floats, x: Floats, shape: Floats) -> float:
    """One function's value at `z`, which is the point `x` after all its transformations."""
    if function == 3 or function == 4 or function == 15:
        return rastrigin(z, shape, 10.0 if function == 4 else 1.0)
    if function == 5:
        return slope(z, shape)
    if function == 6:
        return sector(z, shape)
    if function == 8 or function == 9:
        return rosenbrock(z, shape[0])
    if function == 13:
        return quadratic(z, shape) + 100.0 * math.sqrt(quadratic(z, shape[len(z) :]))
    if function == 14:
        return different_powers(z)
    if function == 16:
        return weierstrass(z)
    if function == 17 or function == 18:
        return schaffer(z)
    if function == 19:
        return griewank_rosenbrock(z, shape[0])
    if function == 20:
        return schwefel(z, shape, shape[len(z) :])
    if function == 21 or function == 22:
        return gallagher(z, shape)
    if function == 23:
        return katsuura(z)
    if function == 24:
        return lunacek(z, x, shape)
    return quadratic(z, shape)


@jit
def evaluate(points: Floats, data: Floats, out: Floats) -> None:
    """Write each point's value. `data` is that of an `Instance`."""
    dim = points.shape[1]
    function = int(data[0])
    best_value = data[1]
    oscillates = data[2]
    asymmetry = data[3]
    penalty = data[4]
    first_at = _HEADER + dim
    second_at = first_at + int(data[5])
    shape_at = second_at + int(data[6])
    z = np.empty(dim)
    between = np.empty(dim)
    for i in range(len(points)):
        x = points[i]
        outside = 0.0
        for j in range(dim):
            z[j] = x[j] - data[_HEADER + j]
            outside += max(abs(x[j]) - 5.0, 0.0) ** 2
        _rotate(data[first_at:second_at], z, between)
        _distort(between, oscillates, asymmetry)
        if function == 7:
            _round_to_steps(between)
        _rotate(data[second_at:shape_at], between, z)
        out[i] = best_value + (_landscape(function, z, x, data[shape_at:]) + penalty * outside)
