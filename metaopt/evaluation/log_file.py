"""A log as a file of text, in whatever form a spreadsheet has saved it."""

import csv
import io
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from metaopt.core.columns import OUTPUT, STATUSES, STEPS, Cells, Columns, as_typed
from metaopt.errors import InputError
from metaopt.files.atomic import replacing
from metaopt.files.storage import writing_in
from metaopt.files.text import find_encoding, read_rows

_SAMPLE_BYTES = 65_536
_TITLE_LINES = 30
_SAMPLE_ROWS = 100
_SEPARATORS = ",;\t|"
_DECIMAL = re.compile(r"\d([.,])\d+(?:[eE][-+]?\d+)?\s*$")


def log_path(given: object, resume: bool) -> Path:
    """Return the path that a user gave for a log, unless something is in the way."""
    if not isinstance(given, str | os.PathLike) or not os.fspath(given):
        raise InputError(f"log must be the path of a file, such as 'evals.csv', not {given!r:.80}")
    path = Path(os.path.expanduser(given)).absolute()
    if os.path.lexists(path) and not path.is_file():
        raise InputError(f"the log {given} must be a plain file")
    if not resume and path.exists() and path.stat().st_size:
        raise InputError(f"the log {given} exists already: resume from it, or name another file")
    return path


class LogFile:
    """Reads and writes a log in its own encoding, separator, header and decimal mark. The file need not exist.

    A row is known by the number of its first line. Columns are known by name, and all others are the user's.
    """

    def __init__(self, path: Path, columns: Columns) -> None:
        self.path = path
        self.columns = columns
        self.encoding = "utf-8"
        self.separator = ","
        self.mark = "point"
        self.header = list(columns.header)
        self.header_line = 0  # which is 0 while the file has none
        self.is_unended = False  # whether the last line was found to lack its end
        self.torn: dict[int, list[str]] = {}  # the last row, if it was found to be cut short
        if path.exists():
            self._find_encoding()
            self._find_header()
        if self.header_line:
            self._find_mark()

    @property
    def can_append(self) -> bool:
        """Whether rows can be added as the file is. Ask only after all `rows` have been read."""
        return self.header_line > 0 and self.encoding.startswith("utf-8") and not (self.is_unended or self._missing())

    def refusal(self, why: str) -> InputError:
        return InputError(f"the log {self.path} {why}. It is left as it was")

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the line and the cells of each row under the header, with a cell for each column."""
        if not self.header_line:
            return
        width = len(self.header)
        for line, cells in self._all_rows():
            if line <= self.header_line:
                continue
            if len(cells) != width:
                if any(map(str.strip, cells[width:])) and not cells[0].startswith("#"):
                    raise self.refusal(f"is damaged in row {line}: it has {len(cells)} cells for {width} columns")
                if self.is_unended and self._is_torn(cells):
                    self.torn = {line: cells}
                    return
                cells = (cells + [""] * width)[:width]
            yield line, cells

    def as_bytes(self, rows: Iterable[Cells]) -> bytes:
        """Return new rows, for the end of a file to which one `can_append`."""
        return self._encoded(map(self._in_order, rows))

    def mend(self, without: Collection[int] = ()) -> None:
        """Replace the file by one in Unicode that has all our columns and whole lines, less the rows at these lines.

        Rows may move to other lines.
        """
        header = list(self.header)
        sources: list[int | None] = list(range(len(header)))
        for name in self._missing():  # each goes before the next of ours, so that `id` is last
            later = self.columns.header[self.columns.header.index(name) + 1 :]
            place = next((header.index(each) for each in later if each in self.header), len(header))
            header.insert(place, name)
            sources.insert(place, None)
        encoding = (
            "utf-8" if self.encoding == "utf-8" else "utf-8-sig"
        )  # whose mark tells a spreadsheet that it is UTF-8
        with (
            self._replacement() as scratch,
            scratch.open("w", encoding=encoding, errors="surrogateescape", newline="") as file,
        ):
            writer = csv.writer(file, delimiter=self.separator)
            titles = [line.rstrip("\r\n") + "\r\n" for line in islice(self._lines(), max(self.header_line - 1, 0))]
            file.writelines(titles)
            writer.writerow(header)
            for line, cells in self.rows():
                if line not in without:
                    writer.writerow(["" if source is None else cells[source] for source in sources])
        self.encoding = encoding
        self.header = header
        self.header_line = len(titles) + 1
        self.is_unended = False
        self.torn = {}

    def lines_as_bytes(self) -> list[bytes]:
        """Read the whole file, for `update`."""
        return self.path.read_bytes().splitlines(keepends=True)

    def update(self, lines: list[bytes], changes: Mapping[int, Cells], additions: Sequence[Cells] = ()) -> bytes:
        """Replace a file to which one `can_append`, and return what it now holds. Every row stays on its line.

        Args:
            lines: Those of the file. They are changed too, so that they can serve the next call.
            changes: By line, the cells to set in a row.
            additions: New rows, which take a line each.
        """
        for line, change in changes.items():
            texts = (lines[k].decode(errors="surrogateescape") for k in range(line - 1, len(lines)))
            reader = csv.reader(texts, delimiter=self.separator, skipinitialspace=True)
            cells: list[object] = [*next(reader)]
            cells += [""] * (len(self.header) - len(cells))
            for name, value in change.items():
                cells[self.header.index(name)] = self._spelled(value)
            changed = self._encoded([cells]).splitlines(keepends=True)  # a note may take several lines
            lines[line - 1 : line - 1 + reader.line_num] = changed
        lines += self.as_bytes(additions).splitlines(keepends=True)
        content = b"".join(lines)
        with self._replacement() as scratch:
            scratch.write_bytes(content)
        return content

    def _encoded(self, rows: Iterable[Iterable[object]]) -> bytes:
        text = io.StringIO()
        csv.writer(text, delimiter=self.separator).writerows(rows)
        return text.getvalue().encode(errors="surrogateescape")

    def _in_order(self, row: Cells) -> Iterable[object]:
        cells = map(row.get, self.header)
        return cells if self.mark == "point" else map(self._spelled, cells)

    def _spelled(self, value: object) -> object:
        return str(value).replace(".", ",") if self.mark == "comma" and isinstance(value, float) else value

    def _missing(self) -> list[str]:
        present = set(self.header)
        return [name for name in self.columns.header if name not in present]

    @contextmanager
    def _replacement(self) -> Iterator[Path]:
        """Yield the path of the file that will take this one's place, and its permissions."""
        with writing_in(self.path.parent), replacing(self.path.resolve()) as scratch:
            yield scratch
            if self.path.exists():
                shutil.copymode(self.path, scratch)

    def _lines(self) -> Iterator[str]:
        """Yield the lines. Bytes that do not fit the encoding are carried through as they are."""
        if not self.path.exists():
            return
        with self.path.open(encoding=self.encoding, errors="surrogateescape", newline="") as file:
            for line in file:
                if line[-1] not in "\r\n":
                    self.is_unended = True
                    line = line.rstrip("\0\x1a")  # a power cut can leave zeros
                yield line

    def _all_rows(self) -> Iterator[tuple[int, list[str]]]:
        self.is_unended = False
        try:
            yield from read_rows(self._lines(), self.separator)
        except (InputError, UnicodeError) as error:
            raise self.refusal(f"is damaged: {error}") from None

    def _is_torn(self, cells: Sequence[str]) -> bool:
        """Whether a last row that has no end may have been cut before its numbers were whole."""
        last = max(map(self.header.index, self.columns.needed))
        if len(cells) == last + 1 and self.header[last] == "status":
            return cells[last] not in STATUSES
        return len(cells) <= last + 1

    def _find_encoding(self) -> None:
        with self.path.open("rb") as file:
            sample = file.read(_SAMPLE_BYTES).rstrip(b"\0")
        try:
            found = find_encoding(sample).lower() if sample else "ascii"
        except InputError:
            raise self.refusal("is not text: save it as CSV") from None
        self.encoding = "utf-8" if found == "ascii" else found

    def _find_header(self) -> None:
        """The header is the first line that has our column `status` under one of the usual separators."""
        lines = list(islice(self._lines(), _TITLE_LINES))
        for number, line in enumerate(lines, 1):
            for separator in _SEPARATORS:
                names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                is_whole = not (self.is_unended and len(lines) == 1)
                if is_whole and len(names) > 1 and "status" in (name.strip().lower() for name in names):
                    self.separator = separator
                    self.header_line = number
                    self._take_header(names)
                    return
        text = "".join(lines).strip()
        if not ",".join(self.columns.header).startswith(text):  # or else it is empty, or was torn in its header
            found = text.splitlines()[0].split(",")
            raise self.refusal(f"has the columns {_some(found)}, but this problem's are {_some(self.columns.header)}")

    def _take_header(self, names: list[str]) -> None:
        self.columns = self.columns.fitted_to([name.strip().lower() for name in names])
        ours = [*self.columns.header, *STEPS]
        fold = as_typed if "status" in names else _letters  # only where our own names have been respelled
        spellings = {fold(name): name for name in ours}
        header = [name if name in ours else spellings.get(fold(name), name) for name in names]
        for name in self.columns.needed:  # in release 0.2.0 a variable could be called `id`
            bare = name.rpartition(" (")[0]
            if name not in header and bare in ("id", *STEPS) and bare in header:
                header[header.index(bare)] = name
        self.header = header
        self._refuse_other_problem()
        if len(set(header)) < len(header):
            for name in ours:
                if header.count(name) > 1:
                    raise self.refusal(f"has two columns called {name}: rename one")

    def _refuse_other_problem(self) -> None:
        """Refuse a header that lacks a variable or an output of this problem, or has an output of another."""
        present = set(self.header)
        if lacking := [name for name in self.columns.needed if name not in present]:
            why = f"lacks the columns {_some(lacking)}, and has {_some(self.header)}"
            if set(lacking) <= set(self.columns.variables):
                why += ". For a new variable, add its column, with the setting that it had in each row"
            raise self.refusal(why)
        needed = set(self.columns.needed)
        if others := [name for name in self.header if OUTPUT.fullmatch(name) and name not in needed]:
            raise self.refusal(f"has the columns {_some(others)}, which are no outputs of this problem")

    def _find_mark(self) -> None:
        """The decimal mark is the one that most of our numbers have."""
        labels = {self.columns.variables[j] for j in self.columns.options}
        numeric = {*self.columns.needed, "seconds"} - labels
        places = [place for place, name in enumerate(self.header) if name in numeric]
        cells = (row[place] for _, row in islice(self.rows(), _SAMPLE_ROWS) for place in places)
        marks = [found[1] for found in map(_DECIMAL.search, cells) if found]
        if marks.count(",") > marks.count(".") or (not marks and self.separator == ";"):
            self.mark = "comma"


def _letters(name: str) -> str:
    return re.sub(r"[ _-]", "", as_typed(name).lower())


def _some(names: Sequence[str]) -> str:
    return f"({', '.join(names):.200})"
