"""A total is less sure of items that are larger or smaller than all that came before."""

import numpy as np
import pytest

from metaopt_problems.effort.validation.totals import TrackRecord


@pytest.mark.parametrize(("edge", "beyond"), [(8.0, 160.0), (1.0, 0.05)])
def test_the_range_of_a_total_widens_outside_the_past_estimates(edge, beyond):
    random = np.random.default_rng(0)
    estimates = random.choice([1.0, 2, 3, 5, 8], 200)
    record = TrackRecord.of(estimates * random.lognormal(0, 0.3, 200), estimates[None])
    known = record.total(np.full(20, edge))
    unknown = record.total(np.full(20, beyond))
    assert unknown.high / unknown.low > 3 * known.high / known.low
