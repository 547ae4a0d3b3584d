"""The transcript of a run: its evaluations as they came, from which `result.evaluations` is made on request."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from metaopt.core.arrays import Floats, Ints, Tables
from metaopt.core.constraints import Constraint
from metaopt.core.labels import Further, FurtherByRow
from metaopt.core.problem import Problem
from metaopt.engine.records.layout import RecordLayout

MOST_BYTES = 100_000_000
MOST_RESIDUALS = 1000  # that each get a column
COMPILED = "a compiled objective keeps them all only in a log, so give the run log='run.csv'"

_FULL = f"the first ones have filled the {MOST_BYTES // 10**6} MB that a run keeps, and a log would hold them all"
_LOST = "the earlier ones were made by another process"
_ROW_BYTES = 320  # that Python's objects take for an evaluation which comes alone
_CELL_BYTES = 100  # of a further output


@dataclass(eq=False)
class Transcript:
    """The bytes of the evaluations, in the lots in which they came. It only grows, so a result can refer to it."""

    room: int = field(default_factory=lambda: MOST_BYTES)
    why_closed: str = _FULL  # once there is no room
    # For each lot of evaluations that came together: their ids, their seconds, their points, and each of their tables.
    # A tuple for each lot would keep the garbage collector busy.
    lots: list[Any] = field(default_factory=list)
    further: dict[int, Further] = field(default_factory=dict)  # by id
    failures: dict[int, tuple[str, str]] = field(default_factory=dict)  # by id, the kind and the cause
    timings: list[tuple[Ints, Floats]] = field(default_factory=list)  # the ids and seconds that a log has supplied
    retracted: set[int] = field(default_factory=set)  # the ids of failures that were an outage
    resumed_at: int = 0  # as in the log

    def add(self, ids: Sequence[int], points: bytes, tables: Tables, seconds: float) -> None:
        """Keep evaluations, as far as there is room. Their points come as the bytes of an array."""
        records = tables[0].tobytes()
        size = len(points) + len(records) + _ROW_BYTES * len(ids)
        if size <= self.room and len(tables) == 1:  # the usual case
            self.lots += ids, seconds, points, records
        elif self.room > 0:
            size += sum([table.nbytes for table in tables[1:]])
            kept = min(math.ceil(self.room * len(ids) / size), len(ids))
            parts = [table[:kept].tobytes() for table in tables]
            self.lots += ids[:kept], seconds, points[: len(points) * kept // len(ids)], *parts
        self.room -= size

    def add_further(self, ids: Sequence[int] | Ints, further: FurtherByRow) -> None:
        """Keep further outputs, which are by their row in `ids`."""
        for row, cells in further.items():
            if self.room > 0:
                self.further[int(ids[row])] = cells
                self.room -= _CELL_BYTES * len(cells) + sum(len(x) for x in cells.values() if isinstance(x, str))

    def add_failure(self, id: int, kind: str, cause: str) -> None:
        if self.room > 0:
            self.failures[id] = kind, cause
            self.room -= _CELL_BYTES + len(cause)

    def close(self, why: str) -> None:
        """Keep no more."""
        self.room = 0
        self.why_closed = why

    @property
    def why_partial(self) -> str:
        """Why it lacks some of the run's evaluations, if it does."""
        return self.why_closed if self.room <= 0 else _LOST


class Moment(NamedTuple):
    """How a run stood when a result was made."""

    problem: Problem
    layout: RecordLayout
    constraints: list[Constraint]
    lots: int  # the length of that list
    best: Floats  # the improvements or the front, as rows of the evaluation's number, its point and its record
    record: Floats  # of the answer
    seed: int
    nfev: int
    why_partial: str  # if the transcript lacks some evaluations


def condensed(problem: Problem, tables: Tables) -> Tables:
    """Tables as they are kept: with the sum of squares in the place of very many residuals."""
    count = tables[0].shape[1] - problem.n_constraints
    if count <= MOST_RESIDUALS:
        return tables
    with np.errstate(over="ignore", invalid="ignore"):
        values = problem.sum_of_squares(tables[0][:, :count])
    return [np.column_stack([values, tables[0][:, count:]]), *tables[1:]]
