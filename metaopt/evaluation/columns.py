"""The columns of a log: from a point and its record to a row of text, and back."""

import hashlib
import json
import re
from collections.abc import MutableSequence, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.problem import Problem
from metaopt.files.csv_file import as_text
from metaopt.files.messages import printable

LAST = "error", "seed", "resumed_at", "space"
_OURS = re.compile(rf"value|status|seconds|{'|'.join(LAST)}|(residual|g|constraint\d+)\[\d+\]")


class Columns:
    """The variables, `value`, `status`, `seconds`, the other outputs, `LAST`, and any `notes` that the user added.

    `counts` is the width of each of a record's tables, or 0 until a call has shown it.
    """

    def __init__(self, problem: Problem, counts: Sequence[int], notes: Sequence[str] = ()) -> None:
        self.problem, self.counts, self.notes = problem, list(counts), notes
        space, own = problem.space, problem.n_constraints
        values = _numbered("residual", counts[0] - own) if problem.residuals else ["value"]
        if len(problem.senses) > 1:
            values = [_apart(name, "objective") for name in problem.senses]
        self.variables = [_apart(name, "variable", values) for name in space.names]
        self.tables = [values + _numbered("g", own if counts[0] else 0)]
        self.tables += [_numbered(f"constraint{k}", count) for k, count in enumerate(counts[1:])]
        value = ["value"] if problem.returns.values <= 1 else []
        outputs = (name for table in self.tables for name in table if name != "value")
        self.header = [*self.variables, *value, "status", "seconds", *outputs, *LAST, *notes]
        self.options = {j: [cell(label) for label in choice.labels] for j, choice in space.choices.items()}
        about = [space.names, (space.lower + 0.0).tolist(), (space.upper + 0.0).tolist(), space.kind.tolist()]
        about += [[sorted(labels) for labels in self.options.values()]]
        self.space = "s" + hashlib.sha256(json.dumps(about).encode()).hexdigest()[:8]  # a letter, so that it stays text

    def fitted_to(self, header: Sequence[str]) -> "Columns":
        """With the widths that a log's header shows."""
        stems = [name.partition("[")[0] for name in header if _OURS.fullmatch(name)]
        residuals = stems.count("residual")
        first = self.counts[0] or (residuals and residuals + self.problem.n_constraints)
        others = [count or stems.count(f"constraint{k}") for k, count in enumerate(self.counts[1:])]
        notes = header[header.index("space") + 1 :] if "space" in header else ()
        return Columns(self.problem, [first, *others], notes)

    def write(self, point: Floats, record: Sequence[Floats]) -> dict[str, Any]:
        """The cells of the variables and the outputs, and whether they are valid as the status."""
        cells = self.problem.space.cells(point)
        for j, labels in self.options.items():
            if cells[j] is not None:
                cells[j] = labels[int(point[j])]
        found = {
            name: x
            for names, row in zip(self.tables, record, strict=True)
            for name, x in zip(names, row.tolist(), strict=False)
        }
        values = record[0][: len(record[0]) - self.problem.n_constraints]
        if self.problem.residuals and len(values):
            found["value"] = float(self.problem.sum_of_squares(values))
        valid = all(map(len, record)) and np.isfinite(values).all() and all(x == x for x in found.values())
        known = {name: x for name, x in found.items() if x == x}
        return dict(zip(self.variables, cells, strict=True)) | known | {"status": "ok" if valid else "invalid"}

    def read(self, cells: list[str], points: MutableSequence[float], tables: Sequence[MutableSequence[float]]) -> None:
        """Add a row's numbers to flat arrays. This is the inverse of `write`, and raises ValueError for a bad cell."""
        if len(cells) != len(self.header):
            raise ValueError(f"it has {len(cells)} cells for {len(self.header)} columns")
        point: list[str | int] = [*cells[: len(self.variables)]]
        inactive = {j for j in self.problem.space.conditions[:, 0].tolist() if not cells[j]}
        inactive -= {j for j in inactive if "" in self.options.get(j, ())}
        for j in self.options.keys() - inactive:
            point[j] = self._option(j, cells[j])
        for j in inactive:
            point[j] = "nan"
        points.extend(map(float, point))
        for table, places in zip(tables, self._places, strict=True):
            table.extend([float(cells[place] or "nan") for place in places])

    @cached_property
    def _places(self) -> list[list[int]]:
        """Where in a row the cells of each table are."""
        place = {name: k for k, name in enumerate(self.header[: self.header.index("space")])}
        return [[place[name] for name in names] for names in self.tables]

    def _option(self, j: int, text: str) -> int:
        if text not in self.options[j]:
            raise ValueError(f"{text!r} is no option of {self.variables[j]}")
        return self.options[j].index(text)


def cell(text: str) -> str:
    """On one line, so that a line is a row, and safe in a spreadsheet."""
    return as_text(printable(text).replace("\n", "\\n"))


def _apart(name: str, kind: str, taken: Sequence[str] = ()) -> str:
    return cell(f"{name} ({kind})" if _OURS.fullmatch(name) or name in taken else name)


def _numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}[{k}]" for k in range(count)]
