"""The columns of a CSV of another library's runs: what they may be called, and their numbers."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from metaopt.errors import InputError
from metaopt.files.numbers import NUMBER, plain_number
from metaopt.files.text import decode, find_separator, read_bytes, read_rows, split_lines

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


def letters(heading: str) -> str:
    """A heading's letters alone, in lower case, by which its spellings are matched."""
    return re.sub(r"[^a-z]", "", heading.lower())


def read_cells(path: Path, is_header: Callable[[list[str]], bool]) -> pd.DataFrame:
    """The text under the first row that `is_header`, indexed by line. Empty rows and comments are left out."""
    lines = split_lines(decode(read_bytes(path))[0])
    numbered = [
        (line, [" ".join(cell.split()) for cell in row]) for line, row in read_rows(lines, find_separator(lines))
    ]
    rows = {line: row for line, row in numbered if any(row) and not row[0].startswith("# ")}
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
    given, found = [letters(heading) for heading in cells.columns], {}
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
    readings, misfits = [], []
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
    elif len(readings) == 2 and len(unclear := texts[texts.str.contains(",")]):
        line = unclear.index[0]
        raise InputError(f"line {line}: the comma in {cells[line]} may mark decimals or thousands. Use decimal points")
    return readings[0].reindex(cells.index)


def precision(numbers: pd.Series) -> tuple[int, int]:
    """The most significant digits, and the most decimals, with which any of some plain numbers is written."""
    parts = numbers.dropna().str.extract(r"(\d*)\.?(\d*)(?:[eE](.+))?$")
    digits = (parts[0] + parts[1]).str.lstrip("0").str.len()
    decimals = parts[1].str.len() - parts[2].astype(float).fillna(0)
    return int(np.max(digits.to_numpy(), initial=0)), int(np.max(decimals.to_numpy(), initial=0))
