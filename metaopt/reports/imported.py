"""Reads a CSV of another library's runs, puts them beside ours, and names whatever is not alike."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from metaopt.analysis.names import split
from metaopt.core.arrays import Floats
from metaopt.errors import InputError
from metaopt.experiments.runs import FAILED, OK, Design
from metaopt.files.csv_file import NUMBER, plain_number
from metaopt.files.text import decode, find_separator, read_bytes, read_rows, split_lines
from metaopt.reports.results import Results
from metaopt.reports.words import listed

_FAILURE = re.compile(r"fail|error|crash|infeasible|exception|abort|killed", re.IGNORECASE)
_ROUNDED = range(4, 10)  # digits. Fewer are taken as exact, such as counts; more are finer than a tie.
_SIZES = ["dim", "instance"]  # settings of a problem that may have a column of their own

# Our columns, and what they may be called, the likeliest first. Only letters count.
HEADINGS = {
    "problem": "problem problemname function functionname func benchmark task",
    "algo": "algo algorithm algorithmname alg optimizer optimiser solver method model",
    "best_value": "bestvalue bestfitness bestf besty bestcost bestsofar fbest best "
    "fitness fun objective cost value score f",
    "run": "run runid trial repeat repetition rep",
    "seed": "seed",
    "evals": "evals evaluations nfev nfe fes fevals nevals neval functionevaluations budget maxevals",
    "dim": "dim dimension dimensions ndim d",
    "instance": "instance",
    "cpu_seconds": "cpuseconds cputime",
    "status": "status",
    "feasible": "feasible",
}

_TITLE_LINES = 30
_MISSING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "inf", "+inf", "-inf", "failed", "error"}
_WRAPPED = re.compile(r"^(?:np\.float\d+|array)?[(\[]+\s*(.*?)\s*[)\]]+$")  # as NumPy prints one value


def add_csv(results: Results, path: Path | str) -> Results:
    """The results with the runs of a CSV file added. Its notes say what was assumed or left out."""
    path = Path(path)
    if results.design.score != Design().score:
        raise InputError(f"{path} cannot be added: only the runs of optimisers can be ranked beside a CSV")
    try:
        return _Addition(results, path).results()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


class _Addition:
    """The reading of one file, with the notes that it gives rise to."""

    def __init__(self, ours: Results, path: Path) -> None:
        self.ours = ours
        self.path = path
        self.problems = ours.rows.reindex(columns=["problem", "dim", "optimum", "maximize"]).groupby("problem").first()
        self.by_stem: dict[str, dict[str, dict[str, str]]] = {}
        for name, dim in self.problems["dim"].items():
            stem, settings = split(name)
            if pd.notna(dim):
                settings.setdefault("dim", f"{dim:.0f}")
            self.by_stem.setdefault(stem, {})[name] = settings
        self.notes: list[str] = []

    def results(self) -> Results:
        cells = self._on_our_problems(self._read())
        values = plain_numbers(cells["best_value"])
        rows, curves = self._runs(self._rows(cells, values.astype(float)), cells.reset_index())
        rounding = dict(self.ours.rounding)
        digits, decimals = precision(values)
        if digits in _ROUNDED and (rows["best_value"] % 1 > 0).any():
            self.notes.append(f"its values have at most {digits} digits, so a run that rounds to one ties with it")
            for name in rows["problem"].unique():
                before = rounding.get(name, (digits, decimals))
                rounding[name] = min(before[0], digits), min(before[1], decimals)
        return replace(
            self.ours,
            rows=pd.concat([self.ours.rows, rows], ignore_index=True),
            histories=partial(self._histories, curves) if self.ours.histories else None,
            notes=[*self.ours.notes, *(f"{self.path.name}: {note}." for note in self.notes)],
            rounding=rounding,
        )

    def _histories(self, added: list[Floats]) -> Iterator[Floats]:
        assert self.ours.histories is not None
        return chain(self.ours.histories(), added)

    def _read(self) -> pd.DataFrame:
        """The cells, with a row for each run or step of one. A file with a column for each problem is stacked."""
        scores = set(HEADINGS["best_value"].split())
        known = set(" ".join(HEADINGS.values()).split())

        def is_header(row: list[str]) -> bool:
            words = [letters(cell) for cell in row if cell]
            if scores.intersection(words):
                return len(known.intersection(words)) > 1 or len(words) == 1
            names = [cell for cell in row if cell and letters(cell) not in known]
            return any(map(self._fits, names)) and not any(re.fullmatch(r"[-+\d.,e]+", name) for name in names)

        cells = read_cells(self.path, is_header)
        named = with_our_headings(cells)
        if "best_value" not in named:
            columns = [(name, column) for name, column in cells.items() if name and letters(name) not in known]
            named = pd.concat(named.assign(best_value=column, problem=name) for name, column in columns)
        if "problem" not in named:
            if len(self.problems) > 1:
                raise InputError(f"add a column called problem, with one of: {listed(list(self.problems.index))}")
            named["problem"] = self.problems.index[0]
            self.notes.append(f"it names no problem, so its runs are taken to be on {self.problems.index[0]}")
        if "algo" not in named:
            named["algo"] = self.path.stem
        for column in ("problem", "algo"):
            blank = named.index[named[column] == ""]
            if len(blank):
                raise InputError(f"line {blank[0]} names no {column}: each line should be one run")
            named[column] = named[column].str.replace(r"^'(?=[-+=@])", "", regex=True)  # our own guard on formulas
        alike = named["algo"].str.normalize("NFKC").str.casefold()
        named["algo"] = named["algo"].groupby(alike.to_numpy()).transform("first")
        return named.rename_axis("line").reset_index()

    def _fits(self, name: str, **sizes: str) -> list[str]:
        """Our problems that a name may mean: those with its stem, and with every setting and size that it gives."""
        stem, settings = split(name)
        said = {key: re.sub(r"[.,]0$", "", size) for key, size in sizes.items() if size} | settings
        candidates = self.by_stem.get(stem, {})
        if name in candidates:
            candidates = {name: candidates[name]}

        def agrees(has: dict[str, str], key: str, value: str) -> bool:
            if key in has:
                return has[key].lower() == value.lower()
            return key in sizes or not value

        return [ours for ours, has in candidates.items() if all(agrees(has, key, value) for key, value in said.items())]

    def _on_our_problems(self, cells: pd.DataFrame) -> pd.DataFrame:
        sizes = [key for key in _SIZES if key in cells]
        matched = pd.Series(None, cells.index, dtype=object)
        assumed = []
        others = []
        for (name, *values), rows in cells.groupby(["problem", *sizes], sort=False):
            said = dict(zip(sizes, values, strict=True))
            fits = self._fits(name, **said)
            theirs = name + "".join(f" ({key} {value})" for key, value in said.items() if value)
            if len(fits) > 1:
                raise InputError(f"the problem {theirs} could be {listed(fits, 'or')}: write its name as we do")
            if not fits:
                others.append(theirs)
                continue
            matched[rows.index] = fits[0]
            if fits[0] != name:
                assumed.append(f"{theirs} as {fits[0]}")
        if matched.isna().all():
            raise InputError(f"it has runs on {listed(others)}, and ours are on {listed(list(self.problems.index))}")
        if others:
            self.notes.append(f"left out its runs on {listed(others)}, where we have none")
        if assumed:
            self.notes.append(f"took {listed(assumed)}. Check that the bounds, and any shift, were the same as ours")
        return cells.assign(problem=matched).dropna(subset="problem").set_index("line")

    def _rows(self, cells: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
        rows = cells[["problem", "algo"]].assign(best_value=values.to_numpy()).join(self.problems, on="problem")
        taken = set(self.ours.rows["algo"])
        rows["algo"] = [f"{name} ({self.path.stem})" if name in taken else name for name in rows["algo"]]
        if twice := taken.intersection(rows["algo"]):
            raise InputError(f"{min(twice)} is in the report already: give each file once, and files different names")
        optional = ["seed", "evals", "cpu_seconds", "status", "feasible"]
        given = cells.reindex(columns=optional, fill_value="").astype(object)
        rows["seed"] = given["seed"].to_numpy()
        rows["evals"] = plain_numbers(given["evals"], whole=True).astype(float).round().astype("Int64").array
        rows["cpu_seconds"] = plain_numbers(given["cpu_seconds"]).astype(float).to_numpy()
        if rows["evals"].isna().all():
            self.notes.append("it has no column of evaluations, so nothing shows that its budgets equal ours")
        errors = np.select(
            [given["status"].str.contains(_FAILURE), given["feasible"].str.lower().isin(["false", "0", "no"])],
            [given["status"], "infeasible"],
            np.where(np.isfinite(rows["best_value"]), "", "no finite value"),
        )
        return rows.assign(status=np.where(errors == "", OK, FAILED), error=errors, source=self.path.name)

    def _runs(self, lines: pd.DataFrame, cells: pd.DataFrame) -> tuple[pd.DataFrame, list[Floats]]:
        """A row and a history for each run. Several lines of one run, at different evaluations, are its curve."""
        lines = lines.reset_index(drop=True)
        keys = [cells[key] for key in ("run", "seed") if key in cells and (cells[key] != "").any()]
        lines["run"] = lines.groupby([lines["problem"], lines["algo"], *(keys or [lines.index])], sort=False).ngroup()
        again = lines.duplicated(["run", "evals"]) | (lines.duplicated("run", keep=False) & lines["evals"].isna())
        if again.any():
            raise InputError(
                f"line {cells['line'][again].iloc[0]} repeats a run: give one line for each, with its final value, "
                "or for a curve one line for each number of evaluations"
            )
        lines = lines.sort_values(["run", "evals"], kind="stable")
        signs = np.where(lines["maximize"].astype(float) == 1, -1.0, 1.0)
        costs = signs * lines["best_value"].where(lines["status"] == OK)
        best = signs * costs.groupby(lines["run"]).cummin()
        lines["best_value"] = best.fillna(lines["best_value"])
        steps = lines[best.notna() & lines.duplicated("run", keep=False)]
        points = steps[["evals", "best_value"]].astype(float).to_numpy()
        places = steps.groupby("run").indices
        if places:
            self.notes.append("its curves are known at its own steps only, so its evaluations needed may be too high")
        rows = lines.drop_duplicates("run", keep="last")
        curves = [points[places.get(run, [])] for run in rows["run"]]
        return rows.assign(run=rows.groupby(["problem", "algo"]).cumcount() + 1), curves


def letters(heading: str) -> str:
    """A heading's letters alone, in lower case, by which its spellings are matched."""
    return re.sub(r"[^a-z]", "", heading.lower())


def read_cells(path: Path, is_header: Callable[[list[str]], bool]) -> pd.DataFrame:
    """The text under the first row that `is_header`, indexed by line. Empty rows and comments are left out."""
    lines = split_lines(decode(read_bytes(path))[0])
    rows = {}
    for line, written in read_rows(lines, find_separator(lines)):
        row = [" ".join(cell.split()) for cell in written]
        if any(row) and not row[0].startswith("# "):
            rows[line] = row
    start = next((line for line in list(rows)[:_TITLE_LINES] if is_header(rows[line])), None)
    if start is None:
        raise InputError("found no column of results. The header should read: problem,algo,run,evals,best_value")
    header = rows[start]
    body = {line: row for line, row in rows.items() if line > start and row != header}
    if not body:
        raise InputError("there are no runs under the header")
    for line, row in body.items():
        if any(row[len(header) :]):
            raise InputError(f"line {line} has more cells than the header: put names that hold commas in quotes")
    cells = [(row + [""] * len(header))[: len(header)] for row in body.values()]
    return pd.DataFrame(cells, index=list(body), columns=header, dtype=object)


def with_our_headings(cells: pd.DataFrame) -> pd.DataFrame:
    """The columns that we know, under our names."""
    given = [letters(heading) for heading in cells.columns]
    found = {}
    for ours, words in HEADINGS.items():
        if word := next((word for word in words.split() if word in given), None):
            if given.count(word) > 1:
                alike = [heading for heading in cells.columns if letters(heading) == word]
                raise InputError(f"the columns {' and '.join(alike[:2])} could both be {ours}: keep one")
            found[ours] = cells.iloc[:, given.index(word)]
    return pd.DataFrame(found)


def plain_numbers(cells: pd.Series, whole: bool = False) -> pd.Series:
    """A column's numbers as Python writes them, and NaN where one is missing. One decimal mark holds for all."""
    texts = cells.str.lstrip("'").str.replace(_WRAPPED, r"\1", regex=True).str.replace("−", "-")
    texts = texts[~texts.str.lower().isin(_MISSING)]
    readings = []
    misfits = []
    for mark in NUMBER:
        reading = texts.map(partial(plain_number, mark=mark)).astype(object)
        if reading.notna().all():
            readings.append(reading)
        misfits.append(texts.index[reading.isna()])
    if not readings:
        line = min(misfits, key=len)[0]
        raise InputError(f"line {line}: {cells.name} is {cells[line][:40]!r}, which is not a number like the others")
    if whole:  # 5,000 and 5.000 evaluations are five thousand
        readings.sort(key=lambda reading: -reading.astype(float).sum())
    elif len(readings) == 2 and (has_comma := texts.str.contains(",")).any():
        line = texts.index[has_comma][0]
        raise InputError(f"line {line}: the comma in {cells[line]} may mark decimals or thousands. Use decimal points")
    return readings[0].reindex(cells.index)


def precision(numbers: pd.Series) -> tuple[int, int]:
    """The most significant digits, and the most decimals, with which any of some plain numbers is written."""
    parts = numbers.dropna().str.extract(r"(\d*)\.?(\d*)(?:[eE](.+))?$")
    digits = (parts[0] + parts[1]).str.lstrip("0").str.len()
    decimals = parts[1].str.len() - parts[2].astype(float).fillna(0)
    return int(np.max(digits.to_numpy(), initial=0)), int(np.max(decimals.to_numpy(), initial=0))
