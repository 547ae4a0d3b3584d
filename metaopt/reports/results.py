"""What a report is made from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from pandas import DataFrame

from metaopt.analysis.scores import with_hypervolumes
from metaopt.core.arrays import Floats
from metaopt.errors import InputError
from metaopt.experiments.loading import load_runs
from metaopt.experiments.plan import CONFIRMATION, MAIN
from metaopt.experiments.runs import OK, RunTable
from metaopt.experiments.store import Store


@dataclass(frozen=True, eq=False, kw_only=True)
class Results(RunTable):
    """A table of runs, whose columns `RunTable` describes, with what else a report says of the experiment."""

    confirmation: DataFrame | None = None  # a sweep's best settings on fresh seeds, with the columns of `rows`
    confirmation_histories: Callable[[], Iterable[Floats]] | None = None
    control: str = ""  # the competitor against which all the others are tested
    title: str = "Benchmark"
    command: str = ""
    versions: Mapping[str, str] = field(default_factory=dict)  # of Python, the libraries and the machine

    @classmethod
    def of(cls, store: Store) -> Results:
        """All that a store holds. The `histories` can be read while it is open."""
        table = load_runs(store, MAIN)
        if table is None:
            raise InputError(f"{store.folder} holds no finished run yet")
        table = with_hypervolumes(table)
        about = {name: store.about[name] for name in ("title", "command", "versions", "control") if name in store.about}
        if fresh := load_runs(store, CONFIRMATION):
            fresh = with_hypervolumes(fresh, like=table.objectives)
            about |= {"confirmation": fresh.rows, "confirmation_histories": fresh.histories}
        return cls(**vars(table), **about)

    @property
    def fresh(self) -> Results | None:
        """The runs of the confirmation, if there are any, as an experiment of their own."""
        if self.confirmation is None or not len(self.confirmation):
            return None
        return replace(self, rows=self.confirmation, histories=self.confirmation_histories)

    def describe_failures(self) -> str:
        """How many runs failed, and why the first did. Empty if none has."""
        rows = self.rows
        design = self.design
        failed = rows[rows["status"] != OK]
        if not len(failed):
            return ""
        first = failed.iloc[0]
        example = f"{first[design.competitor.name]} on {first[design.case.name]}: {first['error']}"
        return f"{len(failed):,} of {len(rows):,} runs failed. The first was {example}"
