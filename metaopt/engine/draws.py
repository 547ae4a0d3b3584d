"""Fresh evaluations of points that the run has had before, and their statistics."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from metaopt.core.arrays import Floats, Ints, Tables
from metaopt.engine.pending import Work
from metaopt.engine.records.layout import stacked
from metaopt.engine.records.scoring import rated
from metaopt.engine.workspace import Workspace

_LARGEST_EXPONENT = 480  # of numbers whose squares can be summed
_NO_OWNERS = np.zeros(0, np.int64)
_NO_POINTS = np.zeros((0, 0))


@dataclass(eq=False)
class Draws(Work):
    """The draws of some points, which take turns. They count in the budget, but the archive never sees them."""

    is_observed: ClassVar[bool] = False

    workspace: Workspace
    candidates: Floats
    owners: Ints = field(default_factory=lambda: _NO_OWNERS)  # of each draw: its row of `candidates`
    queue: Floats = field(default_factory=lambda: _NO_POINTS)  # the points of the latest round
    told: list[Tables] = field(default_factory=list)
    scored: int = 0

    def draw(self, owners: Ints) -> "Draws":
        """Queue a round with a draw for each of these rows of `candidates`."""
        self.owners = np.concatenate([self.owners[: self.scored], owners]) if self.scored else owners
        self.queue = self.candidates.take(owners, axis=0)
        self.waiting = len(owners)
        self.workspace.budget.promise(self.waiting)
        return self

    def points(self, start: int, stop: int) -> Floats:
        first = len(self.queue) - (len(self.owners) - self.scored)
        return self.queue[first + start : first + stop]

    def take(self, tables: Tables, count: int) -> None:
        tables = [table.copy() for table in tables]
        asked = self.candidates.take(self.owners[self.scored : self.scored + count], axis=0)
        told = self.points(0, count)
        if told.tobytes() != asked.tobytes():  # a laboratory has set another point, which says nothing about this one
            tables[0][(told != asked).any(axis=1)] = np.nan
        self.told.append(tables)
        self.scored += count
        self.waiting -= count
        self.workspace.budget.spend(count)

    def all_records(self) -> tuple[Ints, Floats]:
        """The owner and the record of each draw so far."""
        owners = self.owners[: self.scored]
        if not self.scored:
            return owners, np.zeros((0, self.workspace.archive.layout.width))
        return owners, self.workspace.archive.records_of(self.candidates.take(owners, axis=0), stacked(self.told))

    def valid(self) -> tuple[Ints, Floats, Floats]:
        """The owner, the record and the outputs of each draw that has not failed. A failure is no evidence."""
        owners, records = self.all_records()
        outputs = outputs_of(self.workspace, records)
        is_valid = np.isfinite(outputs).all(axis=1)
        return owners[is_valid], records[is_valid], outputs[is_valid]


def outputs_of(workspace: Workspace, records: Floats) -> Floats:
    """The outputs of records as the problem defines them: with no margins, and no sum of the objectives."""
    scoring = workspace.archive.layout.scoring
    if len(scoring.weights) > 1:
        scoring = scoring._replace(weights=np.zeros(len(scoring.weights)))
    return rated(scoring, np.ascontiguousarray(records))[1]


def values_of(workspace: Workspace, outputs: Floats) -> Floats:
    """The first objective of each row of outputs, or its sum of squares."""
    residuals = workspace.archive.layout.outputs.residuals
    return np.square(outputs[:, :residuals]).sum(axis=1) if residuals else outputs[:, 0]


def means(owners: Ints, table: Floats, count: int) -> Floats:
    """The mean row of each of `count` owners, or NaN for one that has none. Equal rows give exactly that row."""
    units = _units(table)
    table = table / units
    found = np.full((count, table.shape[1]), np.nan)
    found[owners] = table
    shifts = np.zeros_like(found)
    with np.errstate(invalid="ignore"):
        np.add.at(shifts, owners, np.nan_to_num(table - found[owners], posinf=0.0, neginf=0.0))
    return units * (found + shifts / np.maximum(np.bincount(owners, minlength=count), 1)[:, None])


def pooled_deviations(owners: Ints, table: Floats) -> tuple[Floats, int]:
    """The standard deviation of each column among the rows of one owner, and its degrees of freedom."""
    freedom = len(owners) - len(np.unique(owners))
    if not freedom:
        return np.full(table.shape[1], np.nan), 0
    halves = table / 2 - means(owners, table, owners.max() + 1)[owners] / 2  # a whole deviation may overflow
    units = _units(halves)
    with np.errstate(over="ignore"):
        return 2 * np.sqrt(np.square(halves / units).sum(axis=0) / freedom) * units, freedom


def standard_errors(deviations: Floats, freedom: int, counts: Ints | int) -> Floats:
    """Of means of that many draws. They allow for the error of the deviations, as Student's distribution does."""
    with np.errstate(over="ignore"):
        return deviations * np.sqrt(max(freedom, 3) / (max(freedom, 3) - 2) / counts)


def _units(table: Floats) -> Floats:
    """For each column a power of two, mostly 1, in which sums and squares do not overflow. It changes no digit."""
    exponents = np.frexp(table)[1].max(axis=0, initial=_LARGEST_EXPONENT)
    return np.ldexp(1.0, exponents - _LARGEST_EXPONENT)
