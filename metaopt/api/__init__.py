"""The doors to a run: `minimize`, `Optimizer` and `least_squares`. They wire the engine to the evaluations."""
