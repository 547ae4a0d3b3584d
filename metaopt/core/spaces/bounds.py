"""Reading the `bounds` argument: pairs, SciPy's `Bounds`, or variables alone, in a list or by name."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from metaopt.core.arrays import Bools, Floats, Ints
from metaopt.core.limits import MAX_DIM
from metaopt.core.spaces.forms import Alone, Form, Listed, Named, Nested
from metaopt.core.spaces.nesting import is_nested
from metaopt.core.spaces.space import ASINH, LOG, NORMALISED, Space
from metaopt.core.spaces.variables import INTEGER, KEY, MEMBER, REAL, Binary, Integer, Real, Variable, Weights
from metaopt.errors import InputError

_TOO_WIDE = 1e12  # for a linear scale, on which numbers near 1 would have under four digits
_DECADES = 4  # of a positive range, past which a logarithmic scale is suggested
_FEW = 50  # coordinates
_NO_PERMUTATIONS = np.zeros((0, 2), np.int64)


def read_space(bounds: Any, integrality: object = None, names: Sequence[str] | None = None) -> Space:
    """The space that `minimize`'s `bounds` and `integrality` describe, with a name for each coordinate if given."""
    if hasattr(bounds, "__next__"):  # such as zip(lower, upper)
        bounds = list(bounds)
    if isinstance(bounds, Space):
        space = bounds
        scale_open = np.zeros(bounds.dim, bool)
    elif typed := _read_variables(bounds):
        space, scale_open = _of_variables(*_with_nested(*typed))
    else:
        lower, upper = _read_pairs(bounds)
        kind = np.zeros(len(lower), np.int64)
        scale = np.zeros(len(lower), np.int64)
        space = Space(lower, upper, kind, scale, _NO_PERMUTATIONS, hints=_transposed(bounds, lower, upper))
        scale_open = np.ones(space.dim, bool)
    if names is not None:
        if not len(names := tuple(map(str, names))) == len(set(names)) == space.dim:
            raise InputError(f"there are {space.dim} coordinates, so as many different names are needed")
        space = replace(space, given_names=names)
    if integrality is not None:
        if space.form.variables:
            raise InputError("integrality goes with a list of bounds: among variables, use Integer(low, high)")
        space = replace(space, kind=np.where(_integer_mask(integrality, space.dim), INTEGER, REAL))
    return space if _is_ordinary(space) else _with_scales(_checked(space), scale_open)


def _is_ordinary(space: Space) -> bool:
    """Whether it is a small box that needs no check and no other scale. Most are, and Python sees that soonest."""
    if space.dim > _FEW or not space.is_box:
        return False
    pairs = zip(space.lower.tolist(), space.upper.tolist(), strict=True)
    return all(0 <= high - low <= _TOO_WIDE and not 0 < low < high / 10**_DECADES for low, high in pairs)


def _read_variables(bounds: object) -> tuple[Mapping[str, Variable], Form] | None:
    if isinstance(bounds, Variable):
        return {"x": bounds}, Alone(bounds)
    if isinstance(bounds, Mapping) and bounds:
        for name in bounds:
            if not isinstance(name, str) or not name:
                raise InputError(f"a variable's name must be text, not {name!r:.80}")
        variables = {name: _as_variable(given, name) for name, given in bounds.items()}
        return variables, Named(variables)
    if not isinstance(bounds, list | tuple) or not any(isinstance(each, Variable) for each in bounds):
        return None
    variables = {f"x{k}": _as_variable(given, f"variable {k}") for k, given in enumerate(bounds)}
    are_numbers = all(isinstance(each, Real | Integer | Binary) for each in variables.values())
    return variables, Form() if are_numbers else Listed(variables)


def _with_nested(variables: Mapping[str, Variable], form: Form) -> tuple[Mapping[str, Variable], Form]:
    """Add the variables that lie inside choices, each after its choice."""
    if isinstance(form, Alone | Named | Listed) and any(map(is_nested, variables.values())):
        form = Nested(form)
        return form.variables, form
    return variables, form


def _as_variable(given: Any, name: str) -> Variable:
    if isinstance(given, Variable):
        return given
    if isinstance(given, range) or not _is_pair(given):
        kinds = "a (low, high) pair, Real, Integer, Choice, Binary, Permutation, Subset or Weights"
        raise InputError(f"{name} must be {kinds}, not {given!r:.80}; one of a list is Choice([...])")
    try:
        return Real(*given)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _of_variables(variables: Mapping[str, Variable], form: Form) -> tuple[Space, Bools]:
    counts = np.array([each.count for each in variables.values()])
    _check_dim(counts.sum())
    lower, upper = np.repeat([each.ends for each in variables.values()], counts, axis=0).T.copy()
    kind, log, scale_open = np.repeat([(v.kind, bool(v.log), v.log is None) for v in variables.values()], counts, 0).T
    scale = LOG * log
    placed = list(zip(variables.values(), (counts.cumsum() - counts).tolist(), counts.cumsum().tolist(), strict=True))
    free = [(each, start, stop) for each, start, stop in placed if lower[start] < upper[start]]
    simplices = [(start, stop, each.most) for each, start, stop in free if isinstance(each, Weights)]
    for start, stop, _ in simplices:
        scale[start:stop] = NORMALISED
    names = None
    if isinstance(form, Named | Listed | Nested):
        suffixes = ([""] if v.size is None else [f"[{k}]" for k in range(v.size)] for v in variables.values())
        names = tuple(name + suffix for name, each in zip(variables, suffixes, strict=True) for suffix in each)
        if len(set(names)) < len(names):
            raise InputError(f"a variable and an array's element are both called {Counter(names).most_common(1)[0][0]}")
    space = Space(
        lower=lower,
        upper=upper,
        kind=kind.copy(),
        scale=scale,
        permutations=_table([(start, stop) for each, start, stop in free if each.kind == KEY], 2),
        form=form,
        given_names=names,
        subsets=_table([(start, stop) for each, start, stop in free if each.kind == MEMBER], 2),
        simplices=_table(simplices, 3),
        grids={j: each.grid for each, start, stop in placed if each.grid for j in range(start, stop)},
    )
    if isinstance(form, Nested):
        space = _with_conditions(space, form)
    return space, scale_open > 0


def _with_conditions(space: Space, form: Nested) -> Space:
    inner = [leaf for leaf in form.tree.leaves if leaf.condition]
    conditions = [(j, *(leaf.condition or ())) for leaf in inner for j in range(space.dim)[leaf.cells]]
    resting = np.array([number for leaf in inner for number in leaf.variable.resting])
    return replace(space, conditions=_table(conditions, 3), resting=resting)


def _table(rows: Sequence[Sequence[int]], width: int) -> Ints:
    return np.array(rows, np.int64).reshape(-1, width)


def _read_pairs(bounds: Any) -> tuple[Floats, Floats]:
    if hasattr(bounds, "lb") and hasattr(bounds, "ub"):
        if np.shape(bounds.lb) != np.shape(bounds.ub):
            raise InputError(f"the bounds have {np.size(bounds.lb)} lower and {np.size(bounds.ub)} upper values")
        bounds = np.column_stack([bounds.lb, bounds.ub])
    if isinstance(bounds, str | set) or not bool(np.iterable(bounds)) or not len(bounds):
        raise InputError(f"bounds must be a list of (low, high) pairs, or a dict of variables, not {bounds!r:.80}")
    _check_dim(len(bounds))
    pairs = _numbers(bounds)
    if pairs is None or pairs.shape != (len(bounds), 2):
        j, pair = next((j, pair) for j, pair in enumerate(bounds) if not _is_pair(pair))
        raise InputError(
            f"the bounds of coordinate {j} are {pair!r:.80}, not a pair of numbers; "
            "give [(low, high), ...], one pair each, or zip(lower, upper)"
        )
    if np.count_nonzero(np.isnan(pairs)):  # None stands for no bound, as in SciPy
        is_none = [[end is None for end in pair] for pair in bounds]
        pairs = np.where(is_none, [-np.inf, np.inf], pairs)
    return pairs[:, 0].copy(), pairs[:, 1].copy()


def _transposed(bounds: object, lower: Floats, upper: Floats) -> tuple[str, ...]:
    """A hint if the bounds may have been meant as `(lower, upper)`, which in two dimensions looks like two pairs."""
    if len(lower) != 2 or hasattr(bounds, "lb") or not (lower[0] < lower[1] and upper[0] < upper[1]):
        return ()
    of_arrays = isinstance(bounds, list | tuple) and isinstance(bounds[0], np.ndarray)
    if not (of_arrays or (isinstance(bounds, tuple) and isinstance(bounds[0], list)) or (lower == upper).any()):
        return ()
    read = f"x0 from {lower[0]:g} to {upper[0]:g}, and x1 from {lower[1]:g} to {upper[1]:g}"
    return (f"the bounds were read as {read}; if they are (lower, upper), pass zip(lower, upper)",)


def _checked(space: Space) -> Space:
    def refuse(wrong: Bools, why: str) -> None:
        for j in wrong.nonzero()[0][:1]:
            raise InputError(f"the bounds of {space.label(j)} are ({lower[j]}, {upper[j]}): {why}")

    lower = space.lower
    upper = space.upper
    whole = space.integer & ~space.stepped
    refuse(~((lower < np.inf) & (upper > -np.inf)), "each must be a finite number, or None for no bound")
    refuse(lower > upper, "the lower one is above the upper one")
    if not whole.any():
        return space
    refuse(whole & (np.isinf(lower) | np.isinf(upper)), "a whole number needs finite ones")
    refuse(whole & (np.ceil(lower) > upper), "no whole number lies between them")
    refuse(whole & (np.maximum(-lower, upper) > 2.0**51), "whole numbers go up to 2**51")
    return replace(space, lower=np.where(whole, np.ceil(lower), lower), upper=np.where(whole, np.floor(upper), upper))


def _with_scales(space: Space, scale_open: Bools) -> Space:
    """Where the user named no scale: ASINH for bounds that stand for no bounds, and a hint for many decades."""
    lower = space.lower
    upper = space.upper
    half_widths = upper / 2 - lower / 2
    is_open = np.isinf(half_widths) & (space.scale != LOG)
    unbounded = is_open | (scale_open & (half_widths > _TOO_WIDE / 2))
    decades = scale_open & ~space.stepped & ~is_open & (lower > 0) & (upper / 10**_DECADES > lower)
    if not (unbounded.any() or decades.any()):
        return space
    unbounded &= is_open | ((lower <= 1) & (upper >= -1) & ~space.integer)
    hints = [
        f"{space.label(j)} spans more than {_DECADES} decades, of which a linear search sees little but the last: "
        f"consider {'Integer' if space.integer[j] else 'Real'}({lower[j]:g}, {upper[j]:g}, log=True), "
        "or log=False to keep it linear"
        for j in decades.nonzero()[0][:1]
    ]
    return replace(space, scale=np.where(unbounded, ASINH, space.scale), hints=(*space.hints, *hints))


def _check_dim(dim: int) -> None:
    if dim > MAX_DIM:
        raise InputError(f"{dim:,} coordinates are past the limit of {MAX_DIM:,}")


def _numbers(given: object) -> Floats | None:
    try:
        return np.asarray(given, dtype=float)
    except (TypeError, ValueError, OverflowError):
        return None


def _is_pair(given: object) -> bool:
    numbers = _numbers(given)
    return numbers is not None and numbers.shape == (2,)


def _integer_mask(integrality: object, dim: int) -> Bools:
    flags = _numbers(integrality)
    if flags is None or flags.shape not in ((), (1,), (dim,)) or not np.isin(flags, (0, 1)).all():
        raise InputError(f"integrality must be True or False for each of the {dim} coordinates, not {integrality!r}")
    return np.broadcast_to(flags, dim).astype(bool)
