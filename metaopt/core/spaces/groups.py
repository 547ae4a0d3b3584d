"""Variables whose coordinates only mean something together: subsets and weights. Decoding and moves share these."""

from metaopt.core.arrays import Floats, Ints
from metaopt.core.jit import kernel
from metaopt.core.population import argsort

_NEGLIGIBLE = 1e-10  # a share that counts as 0, so that a search which only nears its bounds reaches them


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
