"""Two-sided tests between two rivals, their effect sizes, and Holm's correction."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count

import numpy as np
from scipy import special, stats

from metaopt.core.arrays import Floats
from metaopt.stats.ranks import ALPHA

Pair = tuple[Floats, Floats]
# Each test takes many pairs of samples, and gives for each the p-value and the chance that the first is the better.
Test = Callable[[Sequence[Pair]], tuple[Floats, Floats]]

_EXACT_RANK_SUM = 8  # SciPy's own thresholds
_EXACT_SIGNED_RANK = 50


def rank_sum(pairs: Sequence[Pair]) -> tuple[Floats, Floats]:
    """Wilcoxon's rank-sum test on independent runs, and Vargha and Delaney's A12."""
    p, chance = np.ones(len(pairs)), np.full(len(pairs), 0.5)
    by_size = defaultdict(list)
    for index, (first, second) in enumerate(pairs):
        by_size[len(first), len(second)].append(index)
    for (n, m), members in by_size.items():
        both = np.array([np.concatenate(pairs[index]) for index in members])
        ordered = np.sort(both, axis=1)
        varies = ordered[:, 0] < ordered[:, -1]
        exact = (ordered[:, 1:] > ordered[:, :-1]).all(axis=1) & (min(n, m) <= _EXACT_RANK_SUM)
        for method, chosen in (("exact", exact), ("asymptotic", varies & ~exact)):
            if chosen.any():
                found = stats.mannwhitneyu(both[chosen, :n], both[chosen, n:], axis=1, method=method)
                places = np.array(members)[chosen]
                # With ties and few runs, the normal approximation can fall below what any ordering could give.
                p[places] = np.maximum(found.pvalue, min(1.0, 2 / special.comb(n + m, n)))
                chance[places] = 1 - found.statistic / (n * m)
    return p, chance


def signed_rank(pairs: Sequence[Pair]) -> tuple[Floats, Floats]:
    """Wilcoxon's signed-rank test on paired costs, and the share of the ranks that favours the first."""
    found = np.array([_signed_rank(_gains(*pair)) for pair in pairs]).reshape(-1, 2)
    return found[:, 0], found[:, 1]


def _signed_rank(gains: Floats) -> tuple[float, float]:
    gains = gains[gains != 0]
    if not len(gains):
        return 1.0, 0.5
    ranks = stats.rankdata(np.abs(gains))
    won, total = ranks[gains > 0].sum(), ranks.sum()
    if len(gains) > _EXACT_SIGNED_RANK:
        return float(stats.wilcoxon(np.sign(gains) * ranks, method="asymptotic").pvalue), won / total
    # SciPy is exact under ties only by listing every pattern of signs, which takes too long for hundreds of pairs.
    chances = np.zeros(round(2 * total) + 1)
    chances[0] = 1.0
    for doubled in np.rint(2 * ranks).astype(int):
        chances = (chances + np.roll(chances, doubled)) / 2
    return min(1.0, 2 * chances[: round(2 * min(won, total - won)) + 1].sum()), won / total


def corrected_t(pairs: Sequence[Pair], overlap: float) -> tuple[Floats, Floats]:
    """Nadeau and Bengio's t-test for splits of one table, and the share of splits that the first wins.

    `overlap` is test rows / training rows. The variance never falls below that share, however many splits are made.
    """
    found = np.array([_corrected_t(_gains(*pair), overlap) for pair in pairs]).reshape(-1, 2)
    return found[:, 0], found[:, 1]


def _corrected_t(gains: Floats, overlap: float) -> tuple[float, float]:
    if not gains.any():
        return 1.0, 0.5
    share = float(np.mean(np.sign(gains)) + 1) / 2
    if len(gains) < 2 or math.isinf(overlap):
        return 1.0, share
    # A failure has no size: it counts as the widest difference seen.
    widest = np.abs(gains[np.isfinite(gains)]).max(initial=0.0) or 1.0
    gains = np.clip(gains, -widest, widest) / widest
    error = math.sqrt((1 / len(gains) + overlap) * gains.var(ddof=1))
    if (gains.mean() > 0) != (share > 0.5):  # better on average but not on most splits: neither is the better
        return 1.0, share
    return (2 * float(special.stdtr(len(gains) - 1, -abs(gains.mean()) / error)) if error else 0.0), share


def _gains(first: Floats, second: Floats) -> Floats:
    """By how much the first is better. Two failures are a tie."""
    return np.subtract(second, first, out=np.zeros(len(first)), where=first != second)


def holm(p: Floats, family: int) -> Floats:
    """Holm's adjusted p-values. Of a `family` of more tests than were made, the others count as p = 1."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * (family - np.arange(len(p))))
    return np.minimum(adjusted, 1.0)


def needed(test: Test, size: int, family: int) -> int:
    """The least sample size, from `size` up, at which a clean sweep is significant among `family` tests."""

    def suffices(n: int) -> bool:
        costs = np.arange(n, dtype=float)
        return bool(test([(costs, costs + n)])[0][0] * family < ALPHA)

    return next(filter(suffices, count(max(size, 1))))


def magnitude(chance: float) -> str:
    """Vargha and Delaney's words for the size of an effect."""
    size = max(chance, 1 - chance)
    return "large" if size >= 0.71 else "medium" if size >= 0.64 else "small" if size >= 0.56 else "negligible"
