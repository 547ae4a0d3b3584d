"""From rows of the unit cube to points, in compiled code."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from metaopt.compiler.alignment import aligned, packed
from metaopt.compiler.operations import flat, vrange
from metaopt.core.arrays import Floats, Ints
from metaopt.core.elementary import exp, sinh
from metaopt.core.jit import kernel
from metaopt.core.population import argsort, clip, copy_row
from metaopt.core.spaces.space import ASINH, LOG, Space

_CHUNK_CELLS = 1024  # of the points decoded and evaluated at a time, so that they stay in the first-level cache
_PAST_THE_ENDS = 1e-15  # on a curved scale, so that rounding does not keep a bound from being reached

_NEGLIGIBLE = 1e-10  # a share that counts as 0, so that a search which only nears its bounds reaches them


class SpaceEncoding(NamedTuple):
    """A space's searched coordinates, as arrays. It has scratch space, so each run needs its own."""

    edges: Floats  # low and high, each repeated for a chunk of rows
    ends: Floats  # lower and upper bounds
    logs: Ints  # the coordinates of each sort
    asinhs: Ints
    origin: Floats  # of the hyperbolic scale
    unit: Floats
    binned: Ints
    choices: Ints
    options: Ints  # for each of `choices`, the option in each bin
    permutations: Ints
    places: Ints  # of the searched coordinates in a point
    fixed: Ints  # the other places, and their values
    values: Floats
    work: Floats
    column: Floats
    order: Ints


class StructuredEncoding(NamedTuple):
    """The same for a space with steps, subsets, weights or nested choices. These go by the coordinates of a point."""

    plain: SpaceEncoding
    stepped: Ints
    grids: Floats  # for each of `stepped`: first, stride and denominator
    subsets: Ints
    simplices: Ints
    conditions: Ints
    resting: Floats
    levels: Floats
    members: Floats  # scratch


def chunk_rows(space: Space) -> int:
    return max(_CHUNK_CELLS // space.dim, 1)


def decoder(space: Space) -> tuple[Callable[..., None], object]:
    """A kernel `decode(encoding, trial, points)`, and its first argument. A box of reals needs little compiling."""
    searched = space.searched
    edges = aligned((2, chunk_rows(space), searched.dim))
    edges[:] = searched.edges[:, None]
    if searched.dim == space.dim and space.is_box:
        return decode_box, edges
    edges += np.array([-1, 1])[:, None, None] * (searched.scale > 0) * _PAST_THE_ENDS * np.abs(edges)
    options = np.zeros((len(searched.bins), max(map(len, searched.bins.values()), default=0)), np.int64)
    for row, dealt in zip(options, searched.bins.values(), strict=True):
        row[: len(dealt)] = dealt
    logs, asinhs, binned = (
        np.flatnonzero(m) for m in (searched.scale == LOG, searched.scale == ASINH, searched.binned)
    )
    encoding = SpaceEncoding(
        edges=edges,
        ends=np.array([searched.lower, searched.upper]),
        logs=logs,
        asinhs=asinhs,
        origin=np.zeros(searched.dim) if searched.origin is None else searched.origin,
        unit=np.ones(searched.dim) if searched.unit is None else searched.unit,
        binned=binned,
        choices=np.array(list(searched.bins), np.int64),
        options=options,
        permutations=np.ascontiguousarray(searched.permutations),
        places=np.flatnonzero(space.free),
        fixed=np.flatnonzero(~space.free),
        values=space.lower[~space.free],
        work=np.empty(edges.shape[1:]),
        column=np.empty(edges.shape[1]),
        order=np.zeros(searched.dim, np.int64),
    )
    if not (space.grids or len(space.subsets) or len(space.simplices) or len(space.conditions)):
        return decode, packed(encoding)
    stepped = np.flatnonzero(space.stepped & (space.lower < space.upper))
    structured = StructuredEncoding(
        plain=packed(encoding),
        stepped=stepped,
        grids=np.array([space.grids[j][:3] for j in stepped.tolist()]).reshape(-1, 3),
        subsets=space.subsets.copy(),
        simplices=space.simplices.copy(),
        conditions=space.conditions.copy(),
        resting=space.resting.copy(),
        levels=space.levels.copy(),
        members=np.empty(space.dim),
    )
    return decode_structured, structured


def from_unit(space: Space, trial: Floats) -> Floats:
    """The points, as rows of numbers, that rows of the searched coordinates' unit cube stand for."""
    function, encoding = decoder(space)
    points = np.empty((len(trial), space.dim))
    function(encoding, np.array(trial, float, order="C"), points)
    return points


@kernel
def _between(low: float, high: float, share: float) -> float:
    """Interpolate: exactly at both ends, never outside them, and safely where the width overflows."""
    value = (1.0 - share) * low + share * high
    value = value if value > low else low
    return value if value < high else high


@kernel
def _whole(value: float, lowest: float, highest: float) -> float:
    return min(max(np.rint(value), lowest), highest) + 0.0  # adding zero turns -0 into 0


@kernel
def decode_box(edges: Floats, trial: Floats, points: Floats) -> None:
    """Clip `trial` to the unit cube, in place, and map it linearly to `points`."""
    chunk = edges.shape[1]
    low = flat(edges[0])
    high = flat(edges[1])
    for start in range(0, len(trial), chunk):
        shares = flat(trial[start : start + chunk])
        out = flat(points[start : start + chunk])
        clipped = False
        for k in vrange(len(shares)):
            share = clip(shares[k])
            clipped |= share != shares[k]
            out[k] = _between(low[k], high[k], share)
        for k in vrange(len(shares) if clipped else 0):  # seldom needed, and writing costs more than reading
            shares[k] = clip(shares[k])


@kernel
def _sort_by_keys(keys: Floats, order: Ints, items: Floats) -> None:
    """Write the items in the order of their keys. Keys that lie in bins of their own need no sorting."""
    count = len(keys)
    last = len(keys) - 1
    for k in vrange(count):
        items[k] = -1.0
    for k in range(count):
        items[np.uint64(min(int(keys[k] * count), last))] = k
    empty = False
    for k in range(count):
        empty |= items[k] < 0.0
    if empty:
        argsort(keys, order)
        for k in vrange(count):
            items[k] = order[k]


@kernel
def _exponentiate(cells: Floats, lowest: float, highest: float, scratch: Floats) -> None:
    """Replace cells by their exponentials, within bounds. It works on contiguous scratch, to be vectorised."""
    copy_row(scratch[: len(cells)], cells)
    for i in vrange(len(cells)):
        scratch[i] = min(max(exp(scratch[i]), lowest), highest)
    copy_row(cells, scratch)


@kernel
def decode(e: SpaceEncoding, trial: Floats, points: Floats) -> None:
    """`decode_box`, followed by scales, whole numbers, choices, permutations and fixed values."""
    chunk = len(e.work)
    lower = e.ends[0]
    upper = e.ends[1]
    for start in range(0, len(trial), chunk):
        shares = trial[start : start + chunk]
        whole = points[start : start + chunk]
        rows = len(shares)
        out = e.work[:rows] if len(e.fixed) else whole[:rows]
        decode_box(e.edges, shares, out)
        for j in e.logs:
            _exponentiate(out[:, j], lower[j], upper[j], e.column)
        for j in e.asinhs:
            for i in vrange(rows):
                out[i, j] = min(max(e.origin[j] + e.unit[j] * sinh(out[i, j]), lower[j]), upper[j])
        for j in e.binned:
            for i in vrange(rows):
                out[i, j] = _whole(out[i, j], lower[j], upper[j])
        for k in range(len(e.choices)):
            for i in range(rows):
                out[i, e.choices[k]] = e.options[k, int(out[i, e.choices[k]])]
        for k in range(len(e.permutations)):
            first = e.permutations[k, 0]
            stop = e.permutations[k, 1]
            for i in range(rows):
                _sort_by_keys(shares[i, first:stop], e.order, out[i, first:stop])
        for i in range(rows if len(e.fixed) else 0):
            for j in range(len(e.places)):
                whole[i, np.uint64(e.places[j])] = out[i, j]
            for j in range(len(e.fixed)):
                whole[i, np.uint64(e.fixed[j])] = e.values[j]


@kernel
def separate(members: Floats, items: float, order: Ints) -> None:
    """Move members that repeat to the next free items. `order` gets their places, from the lowest to the highest."""
    argsort(members, order)
    previous = -1.0
    for rank in range(len(members)):
        previous = max(members[order[rank]], previous + 1.0)
        members[order[rank]] = min(previous, items - (len(members) - rank))


@kernel
def keep_largest(shares: Floats, most: int, order: Ints) -> None:
    """Set to 0 all but the `most` largest shares, and those that are negligible. If none is left, make those equal."""
    count = len(shares)
    held = 0
    for j in range(count):
        if shares[j] < _NEGLIGIBLE:
            shares[j] = 0.0
        else:
            held += 1
    if held == 0:
        for j in range(most):
            shares[j] = 0.5
    elif held > most:
        argsort(shares, order)
        for rank in range(count - most):
            shares[order[rank]] = 0.0


@kernel
def _sort_members(members: Floats, items: float, order: Ints, scratch: Floats) -> None:
    separate(members, items, order)
    for rank in range(len(members)):
        scratch[rank] = members[order[rank]]
    for rank in range(len(members)):
        members[rank] = scratch[rank]


@kernel
def _normalise(weights: Floats, most: int, order: Ints) -> None:
    keep_largest(weights, most, order)
    total = 0.0
    for j in range(len(weights)):
        total += weights[j]
    for j in range(len(weights)):
        weights[j] /= total


@kernel
def _put_to_rest(conditions: Ints, resting: Floats, point: Floats) -> None:
    """Give the inactive variables their resting values.

    An inactive choice first gets -1, which is no option, so that the variables under it are inactive too.
    """
    for k in range(len(conditions)):
        if point[conditions[k, 1]] != conditions[k, 2]:
            point[conditions[k, 0]] = -1.0
    for k in range(len(conditions) - 1, -1, -1):
        if point[conditions[k, 1]] != conditions[k, 2]:
            point[conditions[k, 0]] = resting[k]


@kernel
def decode_structured(e: StructuredEncoding, trial: Floats, points: Floats) -> None:
    """`decode`, followed by steps, subsets, weights and the inactive variables."""
    decode(e.plain, trial, points)
    for i in range(len(trial)):
        point = points[i]
        for k in range(len(e.stepped)):
            j = e.stepped[k]
            point[j] = (e.grids[k, 0] + point[j] * e.grids[k, 1]) / e.grids[k, 2]
        for k in range(len(e.subsets)):
            start = e.subsets[k, 0]
            _sort_members(point[start : e.subsets[k, 1]], e.levels[start], e.plain.order, e.members)
        for k in range(len(e.simplices)):
            _normalise(point[e.simplices[k, 0] : e.simplices[k, 1]], e.simplices[k, 2], e.plain.order)
        _put_to_rest(e.conditions, e.resting, point)
