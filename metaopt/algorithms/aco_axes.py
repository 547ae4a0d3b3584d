"""The rotated coordinate system of ACO_R.

Each axis points from a guide to an archive member, far ones preferred, and is orthogonal to the axes before it.
Building the axes takes archive x dimension^2 steps, so they serve many ants, and newcomers are projected onto them.
"""

import math
from typing import NamedTuple

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.jit import kernel
from metaopt.core.population import copy_row, dot
from metaopt.core.random import Rng, uniform

_UNROLL = 4  # coordinates projected in one pass over the archive; the arrays are padded with zeros


class Axes(NamedTuple):
    origin: Floats
    directions: Floats  # one in each row; zero where the archive spans fewer dimensions
    transposed: Floats  # the same, one in each column
    coordinates: Floats  # axis x member
    offsets: Floats  # scratch, coordinate x member: the archive seen from the origin
    squares: Floats  # scratch: each member's squared distance from the span of the axes so far


def make_axes(dim: int, members: int) -> Axes:
    padded = -(-dim // _UNROLL) * _UNROLL
    shapes = (dim, padded), (dim, dim), (dim, members), (padded, members)
    directions, transposed, coordinates, offsets = (np.zeros(shape) for shape in shapes)
    return Axes(np.zeros(dim), directions, transposed, coordinates, offsets, np.zeros(members))


@kernel
def _pick_far(squares: Floats, u: float) -> int:
    """A member, by the fourth power of its distance; -1 if all lie on the guide."""
    total = dot(squares, squares)
    left = u * total
    for e in range(len(squares) if total > 1e-200 else 0):
        left -= squares[e] ** 2
        if left < 0.0:
            return e
    return -1


@kernel
def _orthonormalise(directions: Floats, a: int) -> None:
    """Gram and Schmidt's step for row a. Rounding spoils it where nearly all cancels, so then it is taken again."""
    direction = directions[a]
    square = dot(direction, direction)
    for _ in range(3):
        for b in range(a):
            along = dot(direction, directions[b])
            for j in range(len(direction)):
                direction[j] -= along * directions[b, j]
        before, square = square, dot(direction, direction)
        if square > 1e-8 * before:
            break
    scale = 1.0 / math.sqrt(square) if square > 1e-200 else 0.0
    for j in range(len(direction)):
        direction[j] *= scale


@kernel
def _project_all(direction: Floats, offsets: Floats, along: Floats) -> None:
    for e in range(len(along)):
        along[e] = 0.0
    for j in range(0, len(offsets), _UNROLL):
        w, x, y, z = direction[j], direction[j + 1], direction[j + 2], direction[j + 3]
        for e in range(len(along)):
            along[e] += w * offsets[j, e] + x * offsets[j + 1, e] + y * offsets[j + 2, e] + z * offsets[j + 3, e]


@kernel
def build_axes(axes: Axes, rng: Rng, members: Floats, guide: Floats) -> None:
    """New axes around the guide."""
    offsets, squares, dim = axes.offsets, axes.squares, len(guide)
    copy_row(axes.origin, guide)
    for e in range(len(members)):
        square = 0.0
        for j in range(dim):
            offset = offsets[j, e] = members[e, j] - guide[j]
            square += offset * offset
        squares[e] = square
    for a in range(dim):
        member, direction, along = _pick_far(squares, uniform(rng)), axes.directions[a], axes.coordinates[a]
        for j in range(dim):
            direction[j] = offsets[j, member] if member >= 0 else 0.0
        _orthonormalise(axes.directions, a)
        _project_all(direction, offsets, along)
        for j in range(dim):
            axes.transposed[j, a] = direction[j]
        for e in range(len(along)):
            squares[e] = max(squares[e] - along[e] ** 2, 1e-15 * squares[e])  # what is left may be lost in rounding


@kernel
def project(axes: Axes, members: Floats, member: int) -> None:
    """Enter the coordinates of a member that is new since the axes were built."""
    point, origin = members[member], axes.origin
    for a in range(len(axes.directions)):
        along = 0.0
        for j in range(len(origin)):
            along += axes.directions[a, j] * (point[j] - origin[j])
        axes.coordinates[a, member] = along
