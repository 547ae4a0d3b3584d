"""New projects beside the past ones: which are most alike, and where a new one is like none."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from metaopt.core.arrays import Bools, Floats
from metaopt_problems.effort.constants import RATING_WORDS, RATINGS
from metaopt_problems.effort.estimating.basis import Basis
from metaopt_problems.effort.models.preprocessing.features import Features
from metaopt_problems.effort.tables import find_drivers
from metaopt_problems.effort.tables.spellings import MODE
from metaopt_problems.effort.validation.peers import Peers, find_peers, with_usual_size

_SIMILAR = 5
_SPANNING = np.array([0.5, 0.9, 0.1, 0.7, 0.3])
_SIZE_WEIGHT = 4.0  # against all other inputs together


class Precedents:
    def __init__(self, basis: Basis, X: pd.DataFrame) -> None:
        self.basis = basis
        self.past = basis.comparable(basis.past.X)
        self.new = basis.comparable(with_usual_size(X, basis.past.X))
        self.finished = basis.past.with_unsized
        self.peers = find_peers(self.finished.X, self.finished.y, X[X.columns.intersection(self.finished.X.columns)])

    @cached_property
    def _features(self) -> tuple[Features, Floats]:
        features = Features.learn(self.past)
        return features, features.transform(self.past)[:, 1:]

    def similar(self, rows: Sequence[int]) -> list[list[dict[str, Any]]]:
        """For some of the new projects, the nearest past ones by standardised inputs. Of equals, the latest."""
        (features, others), past, new = self._features, self.basis.past, self.new.iloc[list(rows)]
        sizes, lengths = np.log(self.past.iloc[:, 0].to_numpy()), (others**2).sum(axis=1)
        spread, latest_first, found = max(others.var(axis=0).sum(), 1.0), past.order[::-1], []
        for size, row in zip(new.iloc[:, 0], features.transform(new)[:, 1:], strict=True):
            apart = (lengths - 2 * (others @ row)) / spread  # the squared distance, up to a constant
            apart += _SIZE_WEIGHT * (sizes - np.log(size)) ** 2 / (sizes.var() or 1.0)
            nearest = latest_first[np.argsort(apart.round(9)[latest_first], kind="stable")[:_SIMILAR]]
            found.append([{"project": past.labels[k], "size": past.X.iat[k, 0], "effort": past.y[k]} for k in nearest])
        for group in self.peers:
            for place in np.flatnonzero(np.isin(rows, group.items)):
                found[place] = self._spanning(group)
        return found

    def _spanning(self, group: Peers) -> list[dict[str, Any]]:
        """A few of an unsized item's peers that show their spread: the median one, and then some on either side."""
        by_effort = group.past[np.argsort(group.efforts, kind="stable")]
        shown = dict.fromkeys(by_effort[(_SPANNING * len(by_effort)).astype(int)].tolist())
        X, y, labels = self.finished
        return [{"project": labels[k], "size": X.iat[k, 0], "effort": y[k]} for k in shown]

    def outside(self) -> list[list[str]]:
        """For each new project, the inputs that lie outside the past projects' range."""
        found: list[list[str]] = [[] for _ in range(len(self.new))]
        for name, rows, values, past in self._ranges():
            for row in np.flatnonzero(rows):
                found[row].append(f"{name} is {self._spelled(name, values[row])} ({past})")
        return found

    def _spelled(self, name: str, value: Any) -> str:
        return self.basis.past.layout.spelled(name, value, ",.6g") if isinstance(value, float) else str(value)

    def _ranges(self) -> Iterator[tuple[str, Bools, Any, str]]:
        noun = self.basis.past.layout.noun
        drivers, words = find_drivers(self.past), np.array([RATING_WORDS[rating] for rating in RATINGS], object)
        driver_in = {column: driver for driver, column in drivers.columns.items() if driver != MODE}
        # A published model's ratings do not depend on the bundled projects.
        for name in self.past.columns if self.basis.is_calibrated else self.past.columns[:1]:
            past, new = self.past[name].dropna(), self.new[name]
            if past.empty:
                continue
            if name in driver_in:
                seen, places = drivers.ratings(self.past, driver_in[name]), drivers.ratings(self.new, driver_in[name])
                low, high = seen[seen >= 0].min(), seen.max()
                beyond = (places >= 0) & ((places < low) | (places > high))
                if low < high or not self.basis.equation:  # COCOMO keeps a constant driver as published
                    yield name, beyond, words[places], _span(noun, words[low], words[high])
            elif past.dtype == float:
                low, high = past.min(), past.max()
                span = _span(noun, self._spelled(name, low), self._spelled(name, high))
                yield name, ((new < low) | (new > high)).to_numpy(), new.tolist(), span
            else:
                yield name, (new.notna() & ~new.isin(past.unique())).to_numpy(), new.tolist(), f"no past {noun} was"


def _span(noun: str, low: str, high: str) -> str:
    return f"past {noun}s: {low}" if low == high else f"past {noun}s: {low} to {high}"
