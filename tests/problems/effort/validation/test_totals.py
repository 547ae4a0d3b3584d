import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metaopt_problems.effort.validation import totals
from metaopt_problems.effort.validation.totals import TrackRecord


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    monkeypatch.setattr(totals, "DRAWS", 1000)


def tasks(seed, rows, shared=0.0, period=100):
    """True medians, and efforts with a lognormal error of 0.8 and one of `shared` for each period."""
    random = np.random.default_rng(seed)
    median = random.choice([1.0, 2, 3, 5, 8], rows)
    errors = random.normal(0, 0.8, rows) + random.normal(0, shared, rows)[np.arange(rows) // period]
    return median, median * np.exp(errors)


def test_the_expected_value_is_the_lognormal_mean():
    median, actual = tasks(0, 20_000)
    total = TrackRecord.of(actual, median[None]).total(median[:50])
    assert total.expected == pytest.approx(median[:50] * np.exp(0.8**2 / 2), rel=0.03)


@pytest.mark.parametrize(("past", "shared"), [(1500, 0.0), (1500, 0.3), (30, 0.0)])
def test_the_range_holds_four_times_in_five(past, shared):
    held = []
    for seed in range(120):
        median, actual = tasks(seed, past + 100, shared)
        total = TrackRecord.of(actual[:past], median[None, :past]).total(median[past:])
        held.append(total.low <= actual[past:].sum() <= total.high)
    assert 0.7 <= np.mean(held) <= 0.92


def test_errors_that_move_together_are_found_through_the_dates():
    median, actual = tasks(1, 3000, shared=0.3)
    mixed = np.random.default_rng(0).permutation(3000)
    unordered, dated = (
        TrackRecord.of(actual[mixed], median[None, mixed], order).total(median[:100])
        for order in (None, np.argsort(mixed))
    )
    assert unordered.high / unordered.low < 1.45 and dated.high / dated.low > 1.8


def test_a_lasting_change_is_followed():
    median, actual = tasks(2, 8000)
    actual[4000:] *= 2
    total = TrackRecord.of(actual, median[None]).total(median[:200])
    assert total.effort == pytest.approx(2 * median[:200].sum() * np.exp(0.8**2 / 2), rel=0.06)


def test_rows_sorted_by_effort_are_no_history():
    median, actual = tasks(3, 4000)
    rising = np.argsort(actual)
    total = TrackRecord.of(actual[rising], median[None, rising]).total(median[:200])
    assert total.backtest is None and total.effort == pytest.approx(median[:200].sum() * np.exp(0.32), rel=0.06)


def test_the_total_of_one_project_has_its_interval():
    median, actual = tasks(4, 50)
    record = TrackRecord.of(actual, median[None])
    total = record.total(np.array([4.0]))
    assert (total.low, total.p50, total.high) == pytest.approx(
        np.insert(record.residuals.interval(4.0), 1, 4), rel=0.01
    )


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(2, 80), st.integers(1, 20), st.sampled_from([0, 1, 4]), st.floats(1e-3, 1e6))
def test_the_figures_agree_in_any_unit(seed, past, new, noise, unit):
    median, actual = tasks(seed, past + new)
    actual = median * (actual / median) ** noise
    total, scaled = (
        TrackRecord.of(k * actual[:past], k * median[None, :past]).total(k * median[past:]) for k in (1, unit)
    )
    assert 0 < total.low <= total.p50 <= total.p80 <= total.p90 == total.high < np.inf
    assert total.expected.sum() == pytest.approx(total.effort) and total.chance(total.p80) >= 0.799
    assert scaled.effort == pytest.approx(unit * total.effort)
