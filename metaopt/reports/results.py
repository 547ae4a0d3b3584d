"""What a report is made from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from pandas import DataFrame

from metaopt.experiments.loading import load_confirmation, load_runs
from metaopt.experiments.runs import OK, RunTable
from metaopt.experiments.store import Store


@dataclass(frozen=True, eq=False, kw_only=True)
class Results(RunTable):
    """A table of runs, whose columns `RunTable` describes, with what else a report says of the experiment."""

    confirmation: DataFrame | None = None  # a sweep's best settings on fresh seeds, with the columns of `rows`
    title: str = "Benchmark"
    command: str = ""
    versions: Mapping[str, str] = field(default_factory=dict)  # of Python, the libraries and the machine

    @classmethod
    def of(cls, store: Store) -> Results:
        """All that a store holds. The `histories` can be read while it is open."""
        about = {name: store.about[name] for name in ("title", "command", "versions")}
        table = load_runs(store)
        return cls(**vars(table), confirmation=load_confirmation(store, table), **about)

    def describe_failures(self) -> str:
        """How many runs failed, and why the first did. Empty if none has."""
        rows, design = self.rows, self.design
        failed = rows[rows["status"] != OK]
        if not len(failed):
            return ""
        first = failed.iloc[0]
        example = f"{first[design.competitor.name]} on {first[design.case.name]}: {first['error']}"
        return f"{len(failed):,} of {len(rows):,} runs failed. The first was {example}"
