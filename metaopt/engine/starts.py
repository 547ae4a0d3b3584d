"""Evaluated points from which the next stage starts: its sample, points from elsewhere, and an earlier turn's best."""

from dataclasses import dataclass, field

import numpy as np

from metaopt.core.arrays import Floats, Ints
from metaopt.engine.archive import Archive
from metaopt.engine.records.scoring import Scoring

_MOST_KEPT = 2000  # of the points from elsewhere


@dataclass(eq=False)
class Starts:
    """Rows of the unit cube with their records, in the lots in which they came."""

    lots: list[tuple[Floats, Floats]] = field(default_factory=list)
    has_x0: bool = False  # whether the search was given points to start from

    def __len__(self) -> int:
        return sum(len(trial) for trial, _ in self.lots)

    def add(self, trial: Floats, records: Floats) -> None:
        self.lots.append((trial, records))

    def offer(self, trial: Floats, records: Floats, archive: Archive) -> None:
        """Add points that no sample has drawn, and keep only the best of all."""
        self.add(trial, records)
        self.has_x0 = True
        if len(self) > _MOST_KEPT:
            trial, records = self._joined()
            best = _best(*archive.rated(records), archive.scoring, _MOST_KEPT)
            self.lots = [(trial[best], records[best])]

    def pop_best(self, count: int, archive: Archive) -> tuple[Floats, Floats, Floats]:
        """The best rows, best first, with their costs and outputs. The others are dropped."""
        trial, records = self._joined()
        self.lots = []
        costs, outputs = archive.rated(records)
        best = _best(costs, outputs, archive.scoring, count)
        return trial.take(best, axis=0), costs[best], outputs.take(best, axis=0)

    def _joined(self) -> tuple[Floats, Floats]:
        if len(self.lots) == 1:
            return self.lots[0]
        trials, records = zip(*self.lots, strict=True)
        return np.concatenate(trials), np.concatenate(records)


def _best(costs: Floats, outputs: Floats, scoring: Scoring, count: int) -> Ints:
    """The indices of the `count` lowest costs. With several objectives, feasible points go by their fronts."""
    by_fronts = len(scoring.weights) > 1 and not scoring.weights.any() and len(costs) > count
    if not by_fronts:
        return costs.argsort(kind="stable")[:count]
    from moocore import pareto_rank

    fronts = pareto_rank(np.nan_to_num(outputs[:, : scoring.values], nan=np.finfo(float).max))
    return np.lexsort([fronts, costs])[:count]
