"""ul Hassan et al. (2022): COCOMO tuned by three algorithms, and a network whose initial weights HACO-BA chooses."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from metaopt_problems.effort import metrics
from metaopt_problems.effort.constants import IN_COCOMO2_RATINGS
from metaopt_problems.effort.models import create
from metaopt_problems.effort.papers import haco_ba_network
from metaopt_problems.effort.papers.haco_ba_network import FOLDS, MEASURES
from metaopt_problems.effort.papers.replication import Claim, Exhibit, Replication, Row, bars
from metaopt_problems.effort.papers.study import Study
from metaopt_problems.effort.tables import Table, load
from metaopt_problems.effort.validation.splits import repeated_folds

_CITATION = (
    "ul Hassan et al., Optimizing Deep Learning Model for Software Cost Estimation Using Hybrid Meta-Heuristic "
    "Algorithmic Approach, 2022"
)
_WHY = (
    "The printed errors are on a scale that the paper's formulas do not give, and the described column scores each "
    "fit on the projects that it learned from, whereas the leak-free column scores it on projects held out."
)
_FIGURES = {"nasa93": 4, "cocomo81": 5, "kemerer": 6}
_METHODS = {
    "Basic COCOMO": "cocomo81:form=basic,fit=none",
    "BAT": "cocomo2:fit=ab,loss=mmre,algo=bat",
    "ACO": "cocomo2:fit=ab,loss=mmre,algo=aco",
    "HACO-BA": "cocomo2:fit=ab,loss=mmre,algo=haco-ba",
}
_TABLE_4 = {  # MRE, MMRE, MBRE and PRED of each method
    "nasa93": ((1.93, 4.95, 6.39, 8.04), (1.51, 3.87, 5.00, 6.30), (1.67, 4.28, 5.53, 6.96), (1.06, 2.72, 3.51, 4.42)),
    "cocomo81": (
        (2.76, 7.07, 9.12, 11.49),
        (1.87, 4.78, 6.16, 7.77),
        (2.19, 5.61, 7.24, 9.12),
        (1.35, 3.47, 4.47, 5.63),
    ),
    "kemerer": (
        (2.79, 7.15, 9.23, 11.62),
        (1.97, 5.04, 6.51, 8.20),
        (2.49, 6.38, 8.23, 10.37),
        (1.61, 4.12, 5.31, 6.69),
    ),
}
_REPEATS = 5


def replicate(study: Study) -> Replication:
    tables, repeats = study.tables((*_TABLE_4, "china")), study.repeats or _REPEATS
    rows = _table_4(study, {name: tables[name] for name in _TABLE_4 if name in tables}, repeats)
    exhibits, figures, claims = haco_ba_network.experiments(study, tables, repeats)
    if rows:
        exhibits.insert(0, Exhibit("table-4", "Table 4: COCOMO, tuned", ("data", "method", "metric"), rows))
        claims[:0] = _claims(rows)
    for name in _FIGURES.keys() & tables.keys():
        mmre = [row.under(row.keys[1]) for row in rows if row.keys[0] == name and row.keys[2] == "MMRE"]
        figures[f"figure-{_FIGURES[name]}"] = bars(
            mmre, f"Figure {_FIGURES[name]}: {name}", "MMRE", printed_as="MMRE, on the paper's own scale"
        )
    notes = [
        "The paper averages over three folds, and does not say whether any is held out. As described: fitted and "
        f"scored on all rows. Leak-free: held out, in {FOLDS} folds x {repeats} repeats.",
        "Table 4: the algorithms minimise the MMRE of COCOMO II over A and B. Basic COCOMO is as published, so it "
        "learns nothing. MRE belongs to one project, so its median stands here; PRED is the share within 25%.",
        *haco_ba_network.NOTES,
    ]
    return Replication(_CITATION, _WHY, exhibits, figures, notes, claims)


def _claims(rows: list[Row]) -> list[Claim]:
    mmre = {
        method: float(np.mean([row.leak_free for row in rows if row.keys[1:] == (method, "MMRE")]))
        for method in _METHODS
    }
    hybrid, basic = mmre["HACO-BA"], mmre["Basic COCOMO"]
    better, worse = sorted([mmre["BAT"], mmre["ACO"]])
    outcome = "ties"
    if metrics.beats(hybrid, better):
        outcome = "beats"
    elif metrics.beats(worse, hybrid):
        outcome = "loses to"
    return [
        Claim(
            "Tuned COCOMO II beats Basic COCOMO.",
            metrics.beats(hybrid, basic),
            f"Its mean MMRE over the tables is {hybrid:.3f}, against {basic:.3f}.",
        ),
        Claim(
            "HACO-BA tunes COCOMO better than BAT and ACO.",
            outcome == "beats",
            f"It {outcome} its parents on these tables: {hybrid:.3f}, against {mmre['BAT']:.3f} and {mmre['ACO']:.3f}.",
        ),
    ]


def _table_4(study: Study, tables: Mapping[str, Table], repeats: int) -> list[Row]:
    rated = {name: load(IN_COCOMO2_RATINGS.get(name, name)) for name in tables}
    cells = list(product(tables, _METHODS))
    jobs = [
        (spec, rated[name] if spec.startswith("cocomo2") else tables[name], repeats, study.seed)
        for name, spec in product(tables, _METHODS.values())
    ]
    printed = [figures for name in tables for figures in _TABLE_4[name]]
    return [
        Row((*cell, label), figure, fit[key], held_out[key])
        for cell, figures, (fit, held_out) in zip(cells, printed, study.map(_calibrate, jobs), strict=True)
        for (label, key), figure in zip(MEASURES.items(), figures, strict=True)
    ]


def _calibrate(spec: str, table: Table, repeats: int, seed: int) -> tuple[dict[str, float], dict[str, float]]:
    """The metrics on the rows that were fitted, and on rows held out."""
    model, y = create(spec), table.y.to_numpy(np.float64)
    held_out = model.held_out(table.X, y, repeated_folds(len(y), FOLDS, repeats, seed), seed)
    return metrics.score(y, model.train(table.X, y, seed).predict(table.X)), metrics.score_repeats(y, held_out)
