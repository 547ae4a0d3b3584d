"""Tables of any length, for timing."""

import numpy as np

from metaopt_problems.effort import load


def rated(rows):
    """The NASA projects in COCOMO II ratings, drawn again, with noise on size and effort."""
    random = np.random.default_rng(0)
    frame = load("nasa93-dem").frame.sample(rows, replace=True, random_state=0)
    noisy = {name: (frame[name] * random.lognormal(0, 0.2, rows)).round(2) for name in ("kloc", "effort")}
    return frame.assign(id=np.arange(rows) + 1, **noisy)
