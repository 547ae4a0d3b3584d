"""The steps that `de` and `lshade` share."""

from metaopt.core.arrays import Floats
from metaopt.core.jit import inline
from metaopt.core.population import inside


@inline
def other_than(u: float, count: int, first: int, second: int, third: int) -> int:
    """From one uniform draw, an index below `count` that is none of three distinct ones; -1 stands for none."""
    low, high = min(first, second, third), max(first, second, third)
    middle = first + second + third - low - high
    index = int(u * (count - 1 - (second >= 0) - (third >= 0)))
    index += (low >= 0) & (index >= low)
    index += (middle >= 0) & (index >= middle)
    return index + (index >= high)


@inline
def cross(parent: Floats, mutant: Floats, u: Floats, rate: float) -> None:
    """Binomial crossover, in place. `u` has a draw for each coordinate, then one to pick one that must cross."""
    dim = len(parent)
    u[int(u[dim] * dim)] = -1.0
    for j in range(dim):
        mutant[j] = inside(parent[j], mutant[j]) if u[j] < rate else parent[j]
