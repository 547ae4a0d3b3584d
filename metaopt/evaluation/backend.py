"""A backend takes points by id, calls the user's code on them, and gives back what that returned.

The simplest makes the calls in this thread. `compiled.py` and `pooled.py` have the others.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from metaopt.core import interrupts, ticker
from metaopt.core.arrays import Floats, Tables
from metaopt.core.labels import FurtherByRow
from metaopt.evaluation.calls import Calls, Records

if TYPE_CHECKING:
    from metaopt.core.derivatives import Gradients

_SLICE_SECONDS = 0.02  # of evaluations, between two looks at the time limit
_NO_POINTS = np.zeros((0, 0))

# Takes the ids of some points, their tables and the seconds that each took. It returns the next ids and points.
Exchange = Callable[[Sequence[int], Tables, float], tuple[Sequence[int], Floats]]


@dataclass(slots=True)
class Evaluated:
    """Finished evaluations: either some whose calls returned, or a single one whose call failed."""

    ids: Sequence[int]
    tables: Tables
    seconds: float  # that each of them took
    error: BaseException | None = None  # why the call failed; its tables then have no columns
    further: FurtherByRow | None = None
    gradients: "Gradients | None" = None


class Backend:
    """Evaluates points. Its owner submits up to `free` of them, collects what has finished, and closes it."""

    singly = False  # whether each evaluation must be collected before its worker begins another; the owner sets it

    @property
    def free(self) -> int:
        """How many more points it can take now."""
        raise NotImplementedError

    def submit(self, ids: Sequence[int], points: Floats) -> None:
        """Queue rows of numbers, or none. The user's function may change them."""
        raise NotImplementedError

    def collect(self) -> list[Evaluated]:
        """Work or wait for about a tick, or for one long call, and return what has finished."""
        raise NotImplementedError

    def drain(self, wait: bool) -> list[Evaluated]:
        """Begin no further call, and return what has finished. With `wait`, the calls under way finish first."""
        return []

    def close(self) -> None:
        """End the threads and processes that it started."""


class LocalBackend(Backend):
    """Evaluates in this thread, in `collect`, until the ticker ticks.

    Args:
        timed: The run has a time limit, so the backend takes only as many points as fit in a slice.
    """

    def __init__(self, calls: Calls, timed: bool = False) -> None:
        self.calls = calls
        self.timed = timed
        self.pace = _SLICE_SECONDS  # the seconds that a point took last
        self._is_first = True
        self._ids: Sequence[int] = ()
        self._points = _NO_POINTS

    @property
    def free(self) -> int:
        if self._ids:
            return 0
        if self.calls.vectorized or not (self.singly or self.timed):
            return sys.maxsize
        return 1 if self.singly else self._fitting

    @property
    def _fitting(self) -> int:
        """How many points fit in a slice."""
        return int(_SLICE_SECONDS / self.pace) or 1

    def submit(self, ids: Sequence[int], points: Floats) -> None:
        if ids:
            self._ids = ids
            self._points = points

    def collect(self) -> list[Evaluated]:
        if not self._ids:
            return []
        began = perf_counter()
        records = self._evaluator()(self._points)
        return self._finished(records, perf_counter() - began)

    def collect_in_turn(self, exchange: Exchange) -> list[Evaluated]:
        """As `collect`, but until the ticker ticks, records that are whole and plain are exchanged for new points."""
        evaluate = self._evaluator()
        tick = ticker.count
        while self._ids:
            began = perf_counter()
            records = evaluate(self._points)
            seconds = perf_counter() - began
            tables, error, further, gradients = records
            count = len(self._ids)
            if error is not None or further or gradients or len(tables[0]) < count or ticker.count != tick:
                return self._finished(records, seconds)
            self._ids, self._points = exchange(self._ids, tables, seconds / count)
        return []

    def _finished(self, records: Records, seconds: float) -> list[Evaluated]:
        """Give the records of the first points their ids. The points after those stay queued."""
        ids = self._ids
        tables, error, further, gradients = records
        count = len(tables[0])
        settled = count if error is None else count + 1
        self.pace = seconds / settled + 1e-9
        if error is None and count == len(ids):
            self._ids = ()
            return [Evaluated(ids, tables, self.pace, None, further, gradients)]
        self._ids = ids[settled:]
        self._points = self._points[settled:]
        evaluated = [Evaluated(ids[:count], tables, self.pace, None, further, gradients)] if count else []
        if error is not None:
            evaluated.append(Evaluated(ids[count:settled], self.calls.failed(1).tables, self.pace, error))
        return evaluated

    def _evaluator(self) -> Callable[[Floats], Records]:
        calls = self.calls
        return self._evaluate_batch if calls.vectorized or calls.compiled else calls.evaluate

    def _evaluate_batch(self, points: Floats) -> Records:
        """The records of the first points, from one call that takes many."""
        calls = self.calls
        if calls.vectorized and self._is_first:
            self._is_first = False
            points = points[: calls.unlike_dim(len(points), points.shape[1])]
        records = calls.evaluate(points)
        if records.error is None:
            interrupts.check()  # a bare `except:` may have swallowed Ctrl-C, and made these values up
        return records
