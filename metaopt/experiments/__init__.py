"""Benchmarks and sweeps: a plan of keyed tasks, one runner, and a store that lets it resume."""
