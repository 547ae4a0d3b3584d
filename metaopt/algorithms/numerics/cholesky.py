"""Cholesky's factorisation, without LAPACK, whose threads change the rounding."""

import math

from metaopt.core.arrays import Floats
from metaopt.core.jit import kernel
from metaopt.core.population import dot

_LEAST_PIVOT = 1e-15  # against its diagonal element


@kernel
def factorise(matrix: Floats, factor: Floats) -> bool:
    """Write the factor of a lower triangle, or of a diagonal given as one column. False if rounding uses up a pivot."""
    for j in range(len(factor)):
        row = factor[j]
        last = min(j, factor.shape[1] - 1)
        for k in range(last):
            row[k] = (matrix[j, k] - dot(row[:k], factor[k])) / factor[k, k]
        pivot = matrix[j, last] - dot(row[:last], row)
        if not pivot > _LEAST_PIVOT * matrix[j, last]:
            return False
        row[last] = math.sqrt(pivot)
    return True


@kernel
def solve_lower(factor: Floats, vector: Floats) -> None:
    """Replace `vector` by L^-1 `vector`."""
    for j in range(len(vector)):
        vector[j] = (vector[j] - dot(vector[:j], factor[j])) / factor[j, j]


@kernel
def solve_upper(factor: Floats, vector: Floats) -> None:
    """Replace `vector` by L^-T `vector`."""
    for j in range(len(vector) - 1, -1, -1):
        vector[j] /= factor[j, j]
        for k in range(j):
            vector[k] -= vector[j] * factor[j, k]
