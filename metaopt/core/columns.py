"""The columns of a log: their names, the cells of a point and its record, and the option that a cell names."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.labels import Further
from metaopt.core.problem import Problem
from metaopt.files.csv_file import as_text, read_number
from metaopt.files.messages import printable

Cells = dict[str, str | float | None]  # of a row, by the names of their columns

STEPS = "asked_at", "told_at"  # only an `Optimizer` writes these
FAILURES = {"error": "error", "failed": "error", "crash": "crash", "timeout": "timeout"}  # the kind of each status
STATUSES = ("ok", "pending", "invalid", *FAILURES)
OUTPUT = re.compile(r"value|(residual|g|constraint\d+)\[\d+\]")

MOST_FURTHER = 1000  # columns

_ABOUT = "error", "seed", "resumed_at", "space"
_OURS = re.compile("|".join([OUTPUT.pattern, "status", "seconds", *_ABOUT, *STEPS, "id"]))


class Columns:
    """The variables, `value`, `status`, `seconds`, the other outputs, what resuming needs, and `id`.

    `counts` is the width of each of a record's tables, or 0 until a call has shown it. `further` has the names of the
    further outputs that calls have shown.
    """

    def __init__(self, problem: Problem, counts: Sequence[int], further: Iterable[str] = ()) -> None:
        self.problem = problem
        self.counts = list(counts)
        space = problem.space
        values = _numbered("residual", counts[0] - problem.n_constraints) if problem.residuals else ["value"]
        if len(problem.senses) > 1:
            values = [_apart(name, "objective") for name in problem.senses]
        self.variables = [_apart(name, "variable", values) for name in space.names]
        self.tables = [values + _numbered("g", problem.n_constraints if counts[0] else 0)]
        self.tables += [_numbered(f"constraint{k}", count) for k, count in enumerate(counts[1:])]
        value = ["value"] if problem.returns.values <= 1 else []
        outputs = [name for table in self.tables for name in table if name != "value"]
        steps = STEPS if problem.is_told else ()
        taken = {*self.variables, *values}
        self.further = {name: _apart_in_any_case(name, taken) for name in further}  # the column of each
        outputs_and_further = dict.fromkeys([*outputs, *self.further.values()])
        self.header = [*self.variables, *value, "status", "seconds", *outputs_and_further, *_ABOUT, *steps, "id"]
        self.needed = [*self.variables, *value, "status", *outputs]
        self.options = {j: Labels(choice.labels) for j, choice in space.choices.items()}
        about = [space.names, (space.lower + 0.0).tolist(), (space.upper + 0.0).tolist(), space.kind.tolist()]
        about += [[sorted(labels.plain) for labels in self.options.values()]]
        if space.grids or len(space.simplices):  # other spaces keep the hash that release 0.2.0 gave them
            about += [[grid.step for grid in space.grids.values()], space.simplices.tolist()]
        self.space = "s" + hashlib.sha256(json.dumps(about).encode()).hexdigest()[:8]  # a letter, so that it stays text

    def fitted_to(self, header: Sequence[str]) -> "Columns":
        """With the widths that a header shows."""
        stems = [name.partition("[")[0] for name in header if OUTPUT.fullmatch(name)]
        residuals = stems.count("residual")
        first = self.counts[0] or (residuals and residuals + self.problem.n_constraints)
        others = [count or stems.count(f"constraint{k}") for k, count in enumerate(self.counts[1:])]
        return Columns(self.problem, [first, *others], self.further)

    def widened_for(self, tables: Sequence[Floats], further: Iterable[Further] = ()) -> "Columns":
        """With the widths and the further outputs that these records show. It is itself if they show nothing new."""
        counts = list(self.counts)
        for k, table in enumerate(tables):
            counts[k] = counts[k] or table.shape[1]
        new = dict.fromkeys(name for cells in further for name in cells if name not in self.further)
        names = [*self.further, *new][:MOST_FURTHER] if new else self.further
        if counts == self.counts and len(names) == len(self.further):
            return self
        return Columns(self.problem, counts, names)

    def of_point(self, point: Floats) -> Cells:
        """Return the cells of the variables."""
        cells = self.problem.space.cells(point)
        for j, labels in self.options.items():
            if cells[j] is not None:
                cells[j] = labels.written[int(point[j])]
        return dict(zip(self.variables, cells, strict=True))

    def of_record(self, record: Sequence[Floats]) -> Cells:
        """Return the cells of the outputs, and whether they are valid as the status."""
        found = {
            name: x
            for names, row in zip(self.tables, record, strict=True)
            for name, x in zip(names, row.tolist(), strict=False)
        }
        values = record[0][: len(record[0]) - self.problem.n_constraints]
        if self.problem.residuals and len(values):
            found["value"] = float(self.problem.sum_of_squares(values))
        valid = all(map(len, record)) and np.isfinite(values).all() and all(x == x for x in found.values())
        cells: Cells = {name: x for name, x in found.items() if x == x}
        cells["status"] = "ok" if valid else "invalid"
        return cells

    def of_further(self, further: Further) -> Cells:
        """Return the cells of the further outputs."""
        known = ((self.further[name], x) for name, x in further.items() if name in self.further and x == x)
        return {column: _text_cell(x) if isinstance(x, str) else x for column, x in known}


class Labels:
    """The cells of a choice's options. They stay apart when a spreadsheet writes FALSE for False, or 1 for 1.0."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.plain = [cell(label) for label in labels]
        meanings = [_meaning(text, "point") for text in self.plain]
        uses = Counter(meanings)
        self.written = list(self.plain)
        for k, meaning in enumerate(meanings):
            if uses[meaning] > 1:
                self.written[k] += f" #{k}"
        self._by_meaning = {meaning: k for k, meaning in enumerate(meanings) if uses[meaning] == 1}
        spellings = Counter(self.plain)  # release 0.2.0 wrote these, even where they mean the same
        self._by_text = {text: k for k, text in enumerate(self.plain) if spellings[text] == 1}
        self._by_text |= {text: k for k, text in enumerate(self.written)}

    def index(self, text: str, mark: str) -> int | None:
        """Return the option that a cell names in a file with this decimal mark, if it names one."""
        found = self._by_text.get(text)
        return self._by_meaning.get(_meaning(text, mark)) if found is None else found


def cell(text: str) -> str:
    """On one line, so that a line is a row, and safe in a spreadsheet."""
    return as_text(printable(text).replace("\n", "\\n"))


def as_typed(text: str) -> str:
    """Return a cell without what saving may add or change: spaces around it, an apostrophe, the form of its accents."""
    return unicodedata.normalize("NFC", text.strip().lstrip("'"))


def read_output(text: str, mark: str) -> bool | int | float | str:
    """Read a cell that may hold anything. One that begins with an apostrophe is text."""
    if text.startswith("'"):
        return as_typed(text)
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        number = read_number(text, mark)
    except ValueError:
        return as_typed(text)
    return int(text) if text.removeprefix("-").isdecimal() and abs(number) < 2**63 else number


def _text_cell(text: str) -> str:
    """A cell that is read as text again, even if that text is "007" or "True"."""
    written = cell(text)
    return written if isinstance(read_output(written, "point"), str) else f"'{written}"


def is_named(name: str) -> bool:
    """Whether a column has a name. pandas writes its index in one without, and later calls that one Unnamed."""
    return bool(name.strip()) and not name.startswith("Unnamed: ")


def _meaning(text: str, mark: str) -> str:
    """What is left of a cell after any spreadsheet has saved it."""
    text = as_typed(text)
    if text.lower() in ("", "true", "false"):
        return text.lower()
    try:
        return f"{read_number(text, mark):.9g}"
    except ValueError:
        return text


def _apart(name: str, kind: str, taken: Sequence[str] = ()) -> str:
    return cell(f"{name} ({kind})" if _OURS.fullmatch(name) or name in taken else name)


def _apart_in_any_case(name: str, taken: set[str]) -> str:
    """The column of a further output. A spreadsheet's header is read without regard to case."""
    return cell(f"{name} (output)" if _OURS.fullmatch(name.strip().lower()) or cell(name) in taken else name)


def _numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}[{k}]" for k in range(count)]
