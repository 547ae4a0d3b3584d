"""Evaluated points that an algorithm can start from: those of its sample, and those that were told from elsewhere."""

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.engine.records.scoring import Scoring, rated

MOST_KNOWN = 2000  # that wait for the next stage; the best are kept

Known = list[tuple[Floats, Floats]]  # rows of the unit cube, with their records


def best_known(known: Known, scoring: Scoring, count: int) -> tuple[Floats, Floats, Floats, Floats]:
    """The best rows, best first, with their records, costs and outputs. Several objectives go by their fronts."""
    trial, records = known[0] if len(known) == 1 else map(np.concatenate, zip(*known, strict=True))
    costs, outputs = rated(scoring, records)
    best = costs.argsort(kind="stable")[:count]
    if len(scoring.weights) > 1 and not scoring.weights.any() and len(costs) > count:
        from moocore import pareto_rank

        fronts = pareto_rank(np.nan_to_num(outputs[:, : scoring.values], nan=np.finfo(float).max))
        best = np.lexsort([fronts, costs])[:count]
    return trial[best], records[best], costs[best], outputs[best]
