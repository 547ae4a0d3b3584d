"""Sizes past which input is refused, before any memory is taken."""

MAX_DIM = 1_000_000
MAX_POP = 1_000_000
MAX_CELLS = 100_000_000  # population x dimension: 0.8 GB for each array of points
MAX_EVALS = 10**15
