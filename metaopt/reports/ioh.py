"""Exports runs in IOHprofiler's format, for IOHanalyzer and iohinspector."""

from collections.abc import Iterable, Iterator
from itertools import count, groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metaopt.analysis.names import split, without
from metaopt.analysis.scores import score_runs
from metaopt.core.arrays import Floats
from metaopt.errors import InputError
from metaopt.files.folder import slug, updating
from metaopt.files.storage import to_json, writing_in
from metaopt.reports.results import Results

_VERSION = "0.3.18"  # of IOHexperimenter, whose files these follow
_FIRST_OTHER_ID = 101


class _Run(NamedTuple):
    """The columns of `score_runs` that the export needs, and the problem's dimension."""

    case: str
    competitor: str
    dim: int
    evals: float
    sign: float
    optimum: float
    failed: bool
    traced: bool


def export_ioh(results: Results, folder: Path | str) -> Path:
    """Write `ioh/` in a folder, with a folder for each algorithm, in place of an earlier export."""
    if results.histories is None:
        raise InputError("these runs have no histories of evaluations, so there is nothing to export to IOHprofiler")
    with writing_in(Path(folder)), updating(Path(folder), replaces=("ioh/",)) as scratch:
        _write(results, scratch / "ioh")
    return Path(folder) / "ioh"


def _write(results: Results, folder: Path) -> None:
    assert results.histories is not None
    runs = score_runs(results)
    runs["dim"] = results.rows.reindex(columns=["dim"])["dim"].astype(float).fillna(1).astype(int).to_numpy()
    # A failed run stays, as one that spends the budget and reaches no target.
    runs["evals"] = runs["evals"].mask(runs["failed"], runs.groupby("case")["evals"].transform("max")).fillna(1)
    functions = _functions(runs["case"].unique())
    homes = {name: folder / f"{n:03}-{slug(name)}" for n, name in enumerate(runs["competitor"].unique(), 1)}
    listings: dict[Path, dict[str, Any]] = {}
    for cell in _cells(runs, results.histories()):
        run, _ = cell[0]
        number, name, instance = functions[run.case]
        stem = f"f{number}_{slug(name)}"
        home = homes[run.competitor]
        listing = listings.setdefault(home / f"IOHprofiler_{stem}.json", _listing(run, number, name))
        data = f"data_{stem}/IOHprofiler_f{number}_DIM{run.dim}.dat"
        scenario = listing["scenarios"].setdefault(run.dim, {"dimension": run.dim, "path": data, "runs": []})
        (home / data).parent.mkdir(parents=True, exist_ok=True)
        with (home / data).open("a", encoding="ascii") as file:
            for run, history in cell:
                steps = _steps(run, history)
                file.write("evaluations raw_y\n" + "".join(f"{evals:.0f} {y!r}\n" for evals, y in steps))
                scenario["runs"].append({"instance": instance, **_ending(steps)})
    for path, listing in listings.items():
        path.write_text(to_json(listing | {"scenarios": list(listing["scenarios"].values())}), encoding="ascii")


def _cells(runs: pd.DataFrame, histories: Iterable[Floats]) -> Iterator[list[tuple[_Run, Floats]]]:
    """Yield the runs of each competitor on each case, with their histories. A competitor with none is left out."""
    rows = map(_Run._make, runs[list(_Run._fields)].itertuples(index=False))
    traced = ((run, history) for run, history in zip(rows, histories, strict=True) if run.traced)
    for _, cell in groupby(traced, lambda pair: (pair[0].case, pair[0].competitor)):
        yield list(cell)


def _functions(cases: Iterable[str]) -> dict[str, tuple[int, str, int]]:
    """Each case's function number, name and instance. A suite's own numbers are kept where they are free."""
    numbers: dict[str, int] = {}
    others = count(_FIRST_OTHER_ID)
    found = {}
    for case in cases:
        name = without(case, {"dim", "instance"})
        settings = split(case)[1]
        if name not in numbers:
            own = _whole(settings.get("function"))
            is_free = 0 < own < _FIRST_OTHER_ID and own not in numbers.values()
            numbers[name] = own if is_free else next(others)
        found[case] = numbers[name], name, _whole(settings.get("instance")) or 1
    return found


def _whole(text: str | None) -> int:
    return int(text) if text and text.isdecimal() else 0


def _listing(run: _Run, number: int, name: str) -> dict[str, object]:
    return {
        "version": _VERSION,
        "suite": "metaopt",
        "function_id": number,
        "function_name": name,
        "maximization": bool(run.sign < 0),
        "algorithm": {"name": run.competitor, "info": "metaopt"},
        "attributes": ["evaluations", "raw_y"],
        "scenarios": {},
    }


def _steps(run: _Run, history: Floats) -> list[list[float]]:
    """Rows of evaluations and the best value. As in IOHexperimenter, a minimum that is known counts as zero."""
    origin = run.optimum if run.sign > 0 and np.isfinite(run.optimum) else 0.0
    steps = [] if run.failed else (history - [0.0, origin]).tolist()
    if not steps or steps[0][0] > 1:  # readers tell where a run starts by its first evaluation
        steps.insert(0, [1, float(run.sign * np.inf)])
    if steps[-1][0] < run.evals:
        steps.append([run.evals, steps[-1][1]])
    return steps


def _ending(steps: list[list[float]]) -> dict[str, object]:
    spent, best = steps[-1]
    reached = next(evals for evals, y in steps if y == best)
    return {"evals": int(spent), "best": {"evals": int(reached), "y": best, "x": []}}
