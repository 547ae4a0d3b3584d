import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from metaopt.core.population import argsort, clip, make_archive, merge, roulette

sizes = st.sampled_from([1, 2, 3, 7, 50, 601, 2000])


@given(sizes, st.sampled_from([2, 10, 10**9]), st.integers(0, 99))
def test_argsort_is_numpys_stable_one(size, distinct, seed):
    costs, order = np.random.default_rng(seed).integers(distinct, size=size).astype(float), np.empty(size, np.int64)
    argsort(costs, order)
    assert order.tolist() == costs.argsort(kind="stable").tolist()


@given(sizes, sizes, st.sampled_from([3, 10**9]), st.integers(0, 99))
def test_an_archive_holds_the_best_seen_and_the_older_of_a_tie(size, batch, distinct, seed):
    costs = np.random.default_rng(seed).integers(distinct, size=size + 3 * batch).astype(float)
    costs[:size].sort()
    points = np.arange(len(costs), dtype=float)[:, None].copy()
    archive = make_archive(points[:size], costs[:size], batch)
    for start in range(size, len(costs), batch):
        merge(archive, points[start : start + batch], costs[start : start + batch])
    best = costs.argsort(kind="stable")[:size]
    assert archive.points[archive.row, 0].tolist() == best.tolist()
    assert archive.cost.tolist() == costs[best].tolist()


@given(st.lists(st.floats(0, 10), min_size=1, max_size=20), st.floats(0, 1, exclude_max=True))
def test_spin_is_a_search_of_the_cumulative_weights(weights, u):
    wheel = np.cumsum(weights)
    assert roulette(wheel, u) == min(np.searchsorted(wheel, u * wheel[-1], side="right"), len(wheel) - 1)


def test_clipping_leaves_nothing_outside_the_unit_interval():
    assert [clip(value) for value in (np.nan, -np.inf, -1.0, 0.25, 2.0, np.inf)] == [0, 0, 0, 0.25, 1, 1]
