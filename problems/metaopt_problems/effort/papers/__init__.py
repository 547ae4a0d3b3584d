"""Replications of the papers: what each printed, what its method gives as described, and what it gives leak-free.

A paper is a module with a function `replicate(study: Study) -> Replication`.
"""

from __future__ import annotations

from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from metaopt.errors import unknown

if TYPE_CHECKING:
    from metaopt_problems.effort.papers.study import Replication, Study

PAPERS = ("gp", "haco-ba", "isbsg-stacking", "rf-stacking")


def replicate(paper: str, study: Study | None = None) -> Replication:
    """Replicate one of `PAPERS`: by default on its own tables, in this process."""
    from metaopt_problems.effort.papers.study import Study

    name = paper.strip().lower()
    if name not in PAPERS:
        raise unknown("paper", paper, PAPERS)
    study = replace(study or Study(), notes=[])
    module = import_module(f"{__name__}.{name.replace('-', '_')}")
    found = module.replicate(study)
    return replace(found, notes=[*found.notes, *study.notes])
