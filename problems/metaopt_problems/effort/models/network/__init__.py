"""A fully connected network in numba, and the search for its initial weights."""
