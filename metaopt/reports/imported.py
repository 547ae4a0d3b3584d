"""Puts another library's runs beside ours, and names whatever is not alike."""

import re
from collections.abc import Iterator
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
from metaopt.reports.imported_csv import HEADINGS, letters, plain_numbers, precision, read_cells, with_our_headings
from metaopt.reports.results import Results
from metaopt.reports.words import listed

_FAILURE = re.compile(r"fail|error|crash|infeasible|exception|abort|killed", re.IGNORECASE)
_ROUNDED = range(4, 10)  # digits. Fewer are taken as exact, such as counts; more are finer than a tie.
_SIZES = ["dim", "instance"]  # settings of a problem that may have a column of their own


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
    def __init__(self, ours: Results, path: Path) -> None:
        self.ours, self.path = ours, path
        self.problems = ours.rows.reindex(columns=["problem", "dim", "optimum", "maximize"]).groupby("problem").first()
        self.by_stem: dict[str, dict[str, dict[str, str]]] = {}
        for name, dim in self.problems["dim"].items():
            stem, settings = split(name)
            self.by_stem.setdefault(stem, {})[name] = ({} if pd.isna(dim) else {"dim": f"{dim:.0f}"}) | settings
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
        """A row for each run or step of one. The file has that, or a column for each problem."""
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
            if len(blank := named.index[named[column] == ""]):
                raise InputError(f"line {blank[0]} names no {column}: each line should be one run")
            named[column] = named[column].str.replace(r"^'(?=[-+=@])", "", regex=True)  # our own guard on formulas
        alike = named["algo"].str.normalize("NFKC").str.casefold()
        named["algo"] = named["algo"].groupby(alike.to_numpy()).transform("first")
        return named.rename_axis("line").reset_index()

    def _fits(self, name: str, **sizes: str) -> list[str]:
        """Those of our problems that a name may mean: all that it says of them must be so."""
        stem, settings = split(name)
        said = ({key: re.sub(r"[.,]0$", "", size) for key, size in sizes.items() if size} | settings).items()
        candidates = self.by_stem.get(stem, {})
        if name in candidates:
            candidates = {name: candidates[name]}

        def agrees(has: dict[str, str], key: str, value: str) -> bool:
            return has[key].lower() == value.lower() if key in has else key in sizes or not value

        return [ours for ours, has in candidates.items() if all(agrees(has, key, value) for key, value in said)]

    def _on_our_problems(self, cells: pd.DataFrame) -> pd.DataFrame:
        sizes = [key for key in _SIZES if key in cells]
        matched, assumed, others = pd.Series(None, cells.index, dtype=object), [], []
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
        best = (signs * lines["best_value"].where(lines["status"] == OK)).groupby(lines["run"]).cummin() * signs
        lines["best_value"] = best.fillna(lines["best_value"])
        steps = lines[best.notna() & lines.duplicated("run", keep=False)]
        points, places = steps[["evals", "best_value"]].astype(float).to_numpy(), steps.groupby("run").indices
        if places:
            self.notes.append("its curves are known at its own steps only, so its evaluations needed may be too high")
        rows = lines.drop_duplicates("run", keep="last")
        curves = [points[places.get(run, [])] for run in rows["run"]]
        return rows.assign(run=rows.groupby(["problem", "algo"]).cumcount() + 1), curves
