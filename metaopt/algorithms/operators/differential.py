"""The steps that `de` and `lshade` share."""

from metaopt.core.arrays import Floats
from metaopt.core.jit import kernel
from metaopt.core.population import midpoint_repair


@kernel
def other_than(u: float, count: int, first: int, second: int, third: int) -> int:
    """From one uniform draw, an index below `count` that is none of three distinct ones; -1 stands for none."""
    low, high = min(first, second, third), max(first, second, third)
    middle = first + second + third - low - high
    index = int(u * (count - 1 - (second >= 0) - (third >= 0)))
    index += (low >= 0) & (index >= low)
    index += (middle >= 0) & (index >= middle)
    return index + (index >= high)


@kernel
def force_crossing(u: Floats, dim: int) -> None:
    """`u` has a draw for each coordinate. The one after those picks a coordinate that crosses at any rate."""
    u[int(u[dim] * dim)] = -1.0


@kernel
def cross(parent: float, mutant: float, draw: float, rate: float) -> float:
    """Binomial crossover of one coordinate."""
    return midpoint_repair(parent, mutant) if draw < rate else parent
