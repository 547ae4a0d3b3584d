"""What a worker does with some points. No numba here, so that workers start quickly."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

from metaopt.core import ticker
from metaopt.core.arrays import Floats
from metaopt.core.seeds import derive_seed
from metaopt.evaluation.calls import Calls, Records
from metaopt.evaluation.pools.generators import Generators
from metaopt.evaluation.pools.packing import portable


class Attempt:
    """`Calls` for a pool. A copy in another process draws its noise from the run's seed and the evaluation's number."""

    def __init__(self, calls: Calls, seed: int) -> None:
        self.calls, self.seed = calls, seed
        self.generators: Generators | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, generators=Generators())

    def __call__(self, rows: Floats, numbers: list[int]) -> tuple[Records, float]:
        """The records of the first rows, and the seconds that they took."""
        calls = self.calls
        if self.generators is not None:
            calls = replace(calls, prepare=partial(self._seeded, numbers))
            self.generators.seed(derive_seed(self.seed, "batch", numbers[0]))
        began = perf_counter()
        with ticker.ticking():
            try:
                tables, error = calls(rows)
            except BaseException as raised:  # by a call on all the rows
                tables, error = calls.failed(0).tables, raised
        seconds = perf_counter() - began
        return Records(tables, portable(error) if error is not None and self.generators else error), seconds

    def _seeded(self, numbers: list[int], points: Iterable[Any]) -> Iterator[Any]:
        assert self.generators is not None
        for number, point in zip(numbers, points, strict=True):
            self.generators.seed(derive_seed(self.seed, "point", number))
            yield point
