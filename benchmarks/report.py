"""Times the report on made-up results of several shapes. Run: python benchmarks/report.py [FOLDER]

The target is under a minute for 100,000 runs. With a folder, the reports are kept there to be looked at.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from metaopt.experiments.runs import Varied
from metaopt.reports.report import write_report
from metaopt.reports.results import Results

TARGET_SECONDS = 60
SHAPES = [(7, 3, 30), (10, 10, 1000), (10_000, 1, 10), (500, 20, 10), (10, 500, 20), (30, 3334, 1)]
STEPS = np.geomspace(1, 10_000, 60).round()
PACE = np.linspace(0, 1, len(STEPS)) ** 3


def made_up(settings: int, problems: int, runs: int) -> Results:
    """Many settings are a sweep of two parameters, and a few are algorithms."""
    random = np.random.default_rng(1)
    problem, setting, run = np.indices((problems, settings, runs)).reshape(3, -1)
    pop, rate = random.integers(10, 200, settings), random.random(settings)
    swept = settings > 30
    names = [f"de:pop={pop[n]},cr={rate[n]}" if swept else f"algo-{n}" for n in range(settings)]
    best = 10 ** random.normal(8 * (rate[setting] - 0.7) ** 2 + pop[setting] / 50 - problem % 7, 0.7)
    rows = pd.DataFrame({"problem": [f"f{n}:dim=10" for n in problem], "algo": np.array(names)[setting], "run": run})
    rows = rows.assign(evals=10_000, best_value=best, status="ok", optimum=0.0, cpu_seconds=0.01)
    return Results(
        rows.assign(pop=pop[setting], cr=rate[setting]),
        histories=lambda: (np.column_stack([STEPS, 1e9 * (value / 1e9) ** PACE]) for value in best),
        varied=[Varied("pop"), Varied("cr")] if swept else [],
    )


def main(folder: Path) -> None:
    print(f"settings  problems     runs  CPU seconds  page MB  (target: {TARGET_SECONDS} s)")
    for shape in SHAPES:
        results, start = made_up(*shape), time.process_time()
        page = write_report(results, folder / "x".join(map(str, shape))).page
        seconds, megabytes = time.process_time() - start, page.stat().st_size / 1e6
        print(f"{shape[0]:8,}  {shape[1]:8,}  {len(results.rows):7,}  {seconds:11.1f}  {megabytes:7.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
