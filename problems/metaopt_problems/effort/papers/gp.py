"""Mahadev and Gowrishankar: genetic programming on three tables."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from pandas import DataFrame

from metaopt_problems.effort import metrics
from metaopt_problems.effort.papers.study import OURS, Claim, Draw, Exhibit, ModelJob, Replication, Row, Study, bars
from metaopt_problems.effort.tables import Table
from metaopt_problems.effort.validation.splits import repeated_folds

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CITATION = "Mahadev and Gowrishankar, Estimation of Effort in Software Projects using Genetic Programming"
_WHY = (
    "The paper does not list its inputs, and the errors depend on them: China's table has columns that are computed "
    "from the effort, and the leak-free column leaves out those and whatever is unknown until a project ends."
)
_PRINTED = {"desharnais": (11.970, 93.827), "china": (13.264, 87.374), "albrecht": (55.493, 58.333)}  # Table 2
_MEASURES = {"MMRE %": "mmre", "PRED(25) %": "pred25"}
_PAPERS_MODEL = "gp:scaling=none,parsimony=0,max_length=63"
_FOLDS = 5
_REPEATS = 5


def replicate(study: Study) -> Replication:
    """Validate the paper's model with its inputs and with leak-free ones, and our default model beside them."""
    tables = study.tables(tuple(_PRINTED))
    repeats = study.repeats or _REPEATS
    splits = {name: repeated_folds(len(table.y), _FOLDS, repeats, study.seed) for name, table in tables.items()}
    jobs = {}
    for name, table in tables.items():
        y = table.y.to_numpy(float)
        jobs[name, "as described"] = ModelJob(_PAPERS_MODEL, _every_number(table), y, splits[name])
        jobs[name, "leak-free"] = ModelJob(_PAPERS_MODEL, table.X, y, splits[name])
        jobs[name, "ours"] = ModelJob("gp", table.X, y, splits[name])
    found = study.held_out(jobs)
    results = []
    by_fold = []
    for name, table in tables.items():
        actual = table.y.to_numpy(float)
        estimates = [found[name, column] for column in ("as described", "leak-free", "ours")]
        scores = [metrics.score_repeats(actual, each) for each in estimates]
        for (label, key), printed in zip(_MEASURES.items(), _PRINTED[name], strict=True):
            results.append(_row((name, label), printed, [each[key] for each in scores]))
        for fold, split in enumerate(splits[name][:_FOLDS], 1):
            errors = [metrics.relative_errors(actual, each[0])[split.test].mean() for each in estimates]
            by_fold.append(_row((name, str(fold)), np.nan, errors))
    exhibits = [
        Exhibit("table-2", "Table 2: results", ("data", "metric"), results, OURS),
        Exhibit("figure-2", "Figure 2: MMRE % in each fold", ("data", "fold"), by_fold, OURS, brief=False),
    ]
    notes = [
        f"Both measured columns run {_PAPERS_MODEL}, with the paper's Table 1, held out in {_FOLDS} folds x {repeats} "
        "repeats. The paper gives no number of folds and no length of tree.",
        "As described: every column but the effort and the identifiers, all as numbers. Leak-free: what is known at "
        "the start, with codes as categories. Our defaults: gp, leak-free.",
        *_on_desharnais(tables.get("desharnais")),
    ]
    mmre = [row.under(row.keys[0]) for row in results if row.keys[1] == "MMRE %"]
    pred = [row.under(row.keys[0]) for row in results if row.keys[1] == "PRED(25) %"]
    figures: dict[str, Draw] = {
        "table-2": bars(mmre, "Table 2: mean relative error", "MMRE %", OURS),
        "table-2-pred": bars(pred, "Table 2: estimates within 25%", "PRED(25) %", OURS),
        "figure-2": partial(_draw_folds, by_fold),
    }
    return Replication(_CITATION, _WHY, exhibits, figures, notes, [_claim(row) for row in mmre])


def _claim(mmre: Row) -> Claim:
    return Claim(
        f"Genetic programming reaches an MMRE of {mmre.printed:.1f}% on {mmre.keys[0]}.",
        not metrics.beats(mmre.printed, mmre.leak_free),
        f"It reaches {mmre.leak_free:.1f}%.",
    )


def _every_number(table: Table) -> DataFrame:
    """The size and every other column of numbers, even those that leak the effort."""
    others = [name for name, role in table.roles.items() if role not in ("identifier", "effort", "size")]
    numbers = table.frame[[table.size, *others]].select_dtypes("number")
    return DataFrame(numbers.to_numpy(float, na_value=np.nan), columns=numbers.columns)


def _row(keys: tuple[str, ...], printed: float, fractions: Sequence[float]) -> Row:
    described, leak_free, ours = (100 * each for each in fractions)
    return Row(keys, printed, described, leak_free, (ours,))


def _on_desharnais(table: Table | None) -> list[str]:
    if table is None:
        return []
    share = metrics.score(table.frame["PointsAdjust"], table.frame["PointsNonAjust"])["pred25"]
    return [f"On desharnais, estimating the column PointsAdjust by PointsNonAjust has a PRED(25) of {share:.3%}."]


def _draw_folds(rows: Sequence[Row], axes: Axes) -> None:
    for colour, start in enumerate(range(0, len(rows), _FOLDS)):
        own = rows[start : start + _FOLDS]
        name = rows[start].keys[0]
        folds = [row.keys[1] for row in own]
        axes.plot(folds, [row.as_described for row in own], "o-", color=f"C{colour}", label=f"{name}, as described")
        axes.plot(folds, [row.leak_free for row in own], "x--", color=f"C{colour}", label=f"{name}, leak-free")
    axes.set(xlabel="fold", ylabel="MMRE %", title="Figure 2: MMRE in each fold of the first repeat")
    axes.figure.legend(loc="outside lower center", ncols=len(rows) // _FOLDS)
