"""The answer of a run under `compile=True`, as the user's plain function gives it.

A search seeks out the places where compiled code differs from Python, so the answer is where the two are compared.
"""

from dataclasses import replace

import numpy as np

from metaopt.core.result import Result
from metaopt.engine.run import Run
from metaopt.evaluation.calls import Calls
from metaopt.evaluation.compiled import compiled_constraints


def in_plain_python(run: Run, calls: Calls) -> Result:
    """The run's result, with the plain function's values. A difference beyond rounding is an `InputError`."""
    problem = run.problem
    result = run.result
    if not (problem.compile and calls.compiled and result.success) or run.workspace.noise.found:
        return result
    rows = result.row.reshape(-1, problem.dim)
    tables = []
    for function in calls.fun, *compiled_constraints(calls):
        plain = function.plain_table(rows)
        if plain is not None:
            for row, theirs, ours in zip(rows, plain, function(rows).reshape(len(rows), -1), strict=True):
                function.refuse_difference(row, theirs, ours)
        tables.append(plain)
    if tables[0] is None:
        return result
    values = tables[0][:, : tables[0].shape[1] - problem.n_constraints]
    if result.objectives:
        return replace(result, fun=values)
    value = float(problem.sum_of_squares(values)[0] if problem.residuals else values[0, 0])
    history = result.history.copy()
    history[problem.signs[0] * history[:, 1] <= max(problem.signs[0] * np.array([value, result.fun])), 1] = value
    return replace(result, fun=value, history=history)
