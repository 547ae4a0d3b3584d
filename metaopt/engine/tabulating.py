"""From a run's transcript to the table of its evaluations."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from metaopt.core.arrays import Bools, Floats, Ints
from metaopt.core.columns import Columns
from metaopt.core.evaluations import NO_ID, Evaluations
from metaopt.core.labels import FurtherByRow
from metaopt.core.problem import Problem
from metaopt.core.values import MASKED
from metaopt.engine.records.layout import RecordLayout
from metaopt.engine.records.scoring import are_feasible
from metaopt.engine.transcript import MOST_RESIDUALS, Moment, Transcript, condensed


class _Rows(NamedTuple):
    ids: Ints
    seconds: Floats
    points: Floats
    records: Floats  # without the linear constraints


def tabulate(transcript: Transcript, moment: Moment) -> Evaluations:
    """The evaluations that a run had at some moment, with the columns of its log."""
    problem = moment.problem
    layout = moment.layout
    widths = np.diff([0, *layout.ends]).tolist()  # of the tables, as they are kept
    if _is_condensed(problem, layout):
        widths[0] = 1 + problem.n_constraints
    rows = _unpacked(transcript, moment, widths)
    whole = len(rows.ids)
    if whole < moment.nfev:
        rows = _with_best(rows, moment)
    further = {row: transcript.further[id] for row, id in enumerate(rows.ids.tolist()) if id in transcript.further}
    columns = Columns(problem, layout.counts).widened_for((), further.values())

    cells = _record_cells(columns, rows.records, widths, layout)
    cells |= _further_cells(columns, further, len(rows.ids))
    cells["error"] = np.full(len(rows.ids), None)
    for row in np.flatnonzero(np.isin(rows.ids, list(transcript.failures))).tolist():
        cells["status"][row], cells["error"][row] = transcript.failures[rows.ids[row]]
    is_valid = cells["status"] == "ok"
    objectives = columns.tables[0][: len(problem.signs)] if len(problem.signs) > 1 else ["value"]
    values = np.column_stack([cells[name] for name in objectives])
    values[~is_valid] = np.nan

    about = {"seed": moment.seed, "resumed_at": transcript.resumed_at, "space": columns.space}
    known: dict[str, object] = {**cells, **about, "seconds": rows.seconds, "id": rows.ids}
    ordered = {name: known[name] for name in columns.header if name in known}
    feasible = _feasible(rows, moment, widths)
    if len(layout.scoring.columns) > layout.scoring.values:
        ordered = _with_feasible(ordered, feasible & is_valid, columns)
    residuals = moment.record[: layout.ends[0] - problem.n_constraints]
    return Evaluations(
        space=problem.space,
        variables=columns.variables,
        points=rows.points,
        values=values,
        feasible=feasible,
        others=ordered,
        residuals=np.where(residuals == MASKED, np.nan, residuals) if problem.residuals else None,
        signs=problem.signs,
        optimum=problem.optimum,
        reference=None if problem.reference is None else np.array(problem.reference, float),
        whole=whole,
        nfev=moment.nfev,
        gap=moment.why_partial if whole < moment.nfev else "",
    )


def _unpacked(transcript: Transcript, moment: Moment, widths: list[int]) -> _Rows:
    """The evaluations of the first lots, by their ids."""
    step = 3 + len(widths)
    lot_ids, lot_seconds, lot_points, *lot_tables = (transcript.lots[k : moment.lots : step] for k in range(step))
    counts = list(map(len, lot_ids))
    ids = np.fromiter(chain.from_iterable(lot_ids), np.int64)
    seconds = np.repeat(np.array(lot_seconds), counts)
    points = np.frombuffer(b"".join(lot_points)).reshape(len(ids), moment.problem.dim)
    tables = []
    for lot_table, width in zip(lot_tables, widths, strict=True):
        failed = np.full(width, np.nan).tobytes()  # a table of failures alone may be narrower
        parts = zip(lot_table, counts, strict=True)
        joined = b"".join([part if len(part) == count * len(failed) else count * failed for part, count in parts])
        tables.append(np.frombuffer(joined).reshape(len(ids), width))
    order = ids.argsort(kind="stable")
    order = order[~np.isin(ids[order], list(transcript.retracted))]
    rows = _Rows(ids[order], seconds[order], points[order], np.hstack(tables)[order])
    for timed, logged in list(transcript.timings) if len(order) else ():
        places = rows.ids.searchsorted(timed).clip(max=len(order) - 1)
        is_kept = rows.ids[places] == timed
        rows.seconds[places[is_kept]] = logged[is_kept]
    return rows


def _with_best(rows: _Rows, moment: Moment) -> _Rows:
    """Add the improvements, or the front, that are not among the rows."""
    dim = moment.problem.dim
    best = moment.best[moment.best[:, 0].argsort(kind="stable")]
    if len(moment.problem.signs) == 1:
        best = best[best[:, 0] > rows.ids.max(initial=NO_ID) + 1]
        best = best[np.unique(best[:, 0], return_index=True)[1]]
    else:
        candidates = rows.points[np.isin(rows.records[:, 0], best[:, 1 + dim])]
        known = {point.tobytes() for point in candidates}
        best = best[np.array([row[1 : 1 + dim].tobytes() not in known for row in best], bool)]
    tables = np.split(best[:, 1 + dim :], moment.layout.ends, axis=1)[:-1]
    records = np.hstack(condensed(moment.problem, tables))
    later = _Rows(best[:, 0].astype(np.int64) - 1, np.full(len(best), np.nan), best[:, 1 : 1 + dim], records)
    return _Rows._make(map(np.concatenate, zip(rows, later, strict=True)))


def _record_cells(columns: Columns, records: Floats, widths: list[int], layout: RecordLayout) -> dict[str, np.ndarray]:
    """The columns of the outputs and the status, as `Columns.of_record` gives them for one row."""
    problem = columns.problem
    count = widths[0] - problem.n_constraints
    names = columns.tables
    if _is_condensed(problem, layout):
        names = [["value", *names[0][len(names[0]) - problem.n_constraints :]], *names[1:]]
    cells: dict[str, np.ndarray] = {}
    for own, table in zip(names, np.split(records, np.cumsum(widths)[:-1], axis=1), strict=True):
        cells |= dict(zip(own, np.where(table == MASKED, np.nan, table).T, strict=False))
    values = records[:, :count]
    if problem.residuals and "value" not in cells:
        with np.errstate(over="ignore", invalid="ignore"):
            cells["value"] = problem.sum_of_squares(values)
        values = cells["value"][:, None]
    is_valid = np.isfinite(values).all(axis=1) & ~np.isnan(records[:, count:]).any(axis=1)
    cells["status"] = np.array(["invalid", "ok"], object)[is_valid.astype(int)]
    return cells


def _further_cells(columns: Columns, further: FurtherByRow, count: int) -> dict[str, np.ndarray]:
    """The columns of the further outputs, with None where a call gave none."""
    cells = {column: np.full(count, None) for column in columns.further.values()}
    for row, outputs in further.items():
        for name in outputs.keys() & columns.further.keys():
            cells[columns.further[name]][row] = outputs[name]
    return cells


def _feasible(rows: _Rows, moment: Moment, widths: list[int]) -> Bools:
    """Which rows meet the constraints. In a condensed record, their cells come earlier than the layout says."""
    layout = moment.layout
    scoring = layout.scoring._replace(columns=layout.scoring.columns - (layout.ends[0] - widths[0]))
    linear = [(each.matrix @ rows.points.T).T for each in moment.constraints if each.fun is None]
    return are_feasible(scoring, np.hstack([rows.records, *linear]))


def _is_condensed(problem: Problem, layout: RecordLayout) -> bool:
    return problem.residuals and layout.ends[0] - problem.n_constraints > MOST_RESIDUALS


def _with_feasible(cells: dict[str, object], feasible: np.ndarray, columns: Columns) -> dict[str, object]:
    """Put a column `feasible` after `status`. It gets a longer name if the user has one of that name."""
    name = "feasible (constraints)" if "feasible" in columns.header else "feasible"
    items = list(cells.items())
    items.insert(list(cells).index("status") + 1, (name, feasible))
    return dict(items)
