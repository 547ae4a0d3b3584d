"""A DataFrame that is given to `Optimizer.tell`. Its columns have the names of the log's, or of further outputs."""

import math
from typing import TYPE_CHECKING

import numpy as np

from metaopt.api.campaign import Campaign
from metaopt.core.arrays import Floats
from metaopt.core.columns import FAILURES, Columns, as_typed, cell, is_named
from metaopt.core.labels import FurtherByRow, as_cells
from metaopt.errors import InputError
from metaopt.evaluation.calls import Records, told_records
from metaopt.files.csv_file import read_number

if TYPE_CHECKING:
    from pandas import DataFrame


class ToldFrame:
    """Reads the ids, the points and the values of a frame's rows."""

    def __init__(self, frame: "DataFrame", campaign: Campaign) -> None:
        self.campaign = campaign
        self.problem = campaign.run.problem
        if frame.index.name == "id" and "id" not in frame:
            frame = frame.reset_index()
        self.frame = frame.rename(columns=lambda name: cell(str(name).strip()))
        self.columns = Columns(self.problem, campaign.run.layout.counts).fitted_to(list(self.frame))
        for name in self.columns.needed:  # where the log says `id (variable)`, a frame may say `id`
            bare = name.rpartition(" (")[0]
            if name not in self.frame and bare and bare not in self.columns.needed:
                self.frame = self.frame.rename(columns={bare: name})
        for name in self.frame.columns[self.frame.columns.duplicated()]:
            if name in self.columns.header:
                raise InputError(f"the table has two columns called {name}")

    @property
    def names_points(self) -> bool:
        """Whether it says which points its rows are, and is not only a table of values."""
        return any(name in self.frame for name in ["id", *self.columns.variables, *self.problem.space.form.variables])

    def tell(self, values: object = None) -> None:
        """Tell the rows with these values, or else those that have their own."""
        returns = self.problem.returns
        if values is None:
            table = self._keep_finished()
            told = Records([table], further=self._further())
        else:
            told = told_records(returns, values, len(self.frame))
        if told.size:
            ids = self._ids()
            self.campaign.tell(ids, self._points(ids), told)

    def _further(self) -> FurtherByRow:
        """The cells of the columns that are neither the log's own nor an index that pandas has written."""
        ours = {*self.columns.header, *self.problem.space.form.variables, "feasible"}
        others = [k for k, name in enumerate(self.frame) if name not in ours and is_named(name)]
        if not others:
            return {}
        table = self.frame.iloc[:, others].astype(object).rename(columns=as_typed)
        return {k: as_cells(dict(row.dropna().items())) for k, (_, row) in enumerate(table.iterrows())}

    def _keep_finished(self) -> Floats:
        """Drop the rows that have no value yet and are not marked as failed, and return the values of the others."""
        names = self.columns.tables[0] or ["residual[0]"]
        if missing := [name for name in names if name not in self.frame]:
            raise InputError(f"the table has no column {missing[0]}: add it, or use tell(values, points=table)")
        statuses = self.frame["status"] if "status" in self.frame else [""] * len(self.frame)
        words = [str(status).strip().lower() for status in statuses]
        has_failed = np.array([word in FAILURES or word == "invalid" for word in words], bool)
        table = np.full((len(words), len(names)), np.nan)
        table[~has_failed] = np.column_stack([_numbers(self.frame[~has_failed], name) for name in names])
        is_finished = has_failed | ~np.isnan(table).any(axis=1)
        self.frame = self.frame[is_finished]
        return table[is_finished]

    def _ids(self) -> list[int | None] | None:
        if "id" not in self.frame:
            return None
        numbers = _numbers(self.frame, "id").tolist()
        for number in numbers:
            if not math.isnan(number) and (number < 0 or not number.is_integer()):
                raise InputError(f"the table has {number:g} for an id, which must be one of the optimizer's or empty")
        return [None if math.isnan(number) else int(number) for number in numbers]

    def _points(self, ids: list[int | None] | None) -> Floats:
        """Return the points of the rows. A variable without a column is as it was asked."""
        space = self.problem.space
        names = self.columns.variables
        missing = [name for name in names if name not in self.frame]
        if missing and space.form.variables and all(name in self.frame for name in space.form.variables):
            whole = self.frame[list(space.form.variables)]  # a cell holds a whole array, as from a list of dicts
            return space.form.encode(whole.to_dict("records"), "the table")
        if missing and ids is None and not space.given_names and self.frame.shape[1] == space.dim:
            return space.form.encode(self.frame.to_numpy(), "the table")
        if missing and (ids is None or None in ids):
            raise InputError(f"the table has no column {missing[0]}, which a row without an id needs")
        points = np.full((len(self.frame), space.dim), np.nan)
        if ids is not None and missing:
            pending = set(self.campaign.pending_ids())
            asked = {row: id for row, id in enumerate(ids) if id is not None and id in pending}
            points[list(asked)] = self.campaign.points_of(list(asked.values()))
        for j, name in enumerate(names):
            if name in self.frame:
                points[:, j] = self._options(j, name) if j in space.choices else _numbers(self.frame, name)
        return points

    def _options(self, j: int, name: str) -> list[float]:
        """Return the index of each cell's option. A cell holds it or its label, and pandas reads "None" as missing."""
        labels = self.columns.options[j]
        choice = self.problem.space.choices[j]
        indices: list[float] = []
        for value, is_missing in zip(self.frame[name].tolist(), self.frame[name].isna(), strict=True):
            same = (k for k, option in enumerate(choice.options) if option is value)
            index = next(same, labels.index("None" if is_missing else cell(str(value)), "point"))
            if index is None and not is_missing:
                raise InputError(f"the table has {value!r:.80} for {name}, which is none of its options")
            indices.append(math.nan if index is None else index)
        return indices


def _numbers(frame: "DataFrame", name: str) -> Floats:
    column = frame[name]
    if column.dtype.kind in "iufb":
        return column.to_numpy(float, na_value=np.nan)
    try:
        return np.array([read_number(str(each), "point") for each in column.astype(object).where(column.notna(), "")])
    except ValueError as error:
        raise InputError(f"in the table's column {name}, {error}") from None
