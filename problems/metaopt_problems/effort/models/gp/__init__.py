"""Tree genetic programming in numba."""
