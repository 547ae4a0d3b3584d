"""Time and memory of loading long tables, beside pandas reading the same file without understanding it."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
from made_up import rated

ROWS = (10_000, 100_000)
MEASURE = """
import resource, sys, time
import pandas as pd
from metaopt_problems.effort import load
path = sys.argv[1]
began = time.process_time()
{call}(path)
print(time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
PEERS = {".csv": "pd.read_csv", ".xlsx": "pd.read_excel"}


def measured(rows: int) -> pd.DataFrame:
    """The worst case: nearly every cell is different."""
    random = np.random.default_rng(0)
    columns = {f"x{k}": random.lognormal(3, 1, rows).round(4) for k in range(24)}
    return rated(rows)[["kloc", "effort"]].assign(**columns)


def save(frame: pd.DataFrame, path: Path) -> None:
    if path.suffix == ".csv":
        frame.to_csv(path, index=False)
        return
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [list(frame), *frame.to_numpy(object).tolist()]:
        sheet.append(row)
    book.save(path)


def cost(call: str, path: Path) -> tuple[float, float]:
    """CPU seconds and peak megabytes, in a process of its own."""
    command = [sys.executable, "-c", MEASURE.format(call=call), str(path)]
    seconds, peak = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    return float(seconds), int(peak) / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    print(f"{'26 columns':16}{'rows':>9}{'load s':>9}{'peak MB':>9}{'pandas s':>10}")
    with tempfile.TemporaryDirectory() as folder:
        for make, suffix in (rated, ".csv"), (measured, ".csv"), (rated, ".xlsx"):
            for rows in ROWS:
                path = Path(folder, make.__name__ + suffix)
                save(make(rows), path)
                (seconds, peak), (peer, _) = cost("load", path), cost(PEERS[suffix], path)
                print(f"{path.name:16}{rows:9,}{seconds:9.2f}{peak:9.0f}{peer:10.2f}", flush=True)
    print("Target: 100,000 rows in seconds and well under 1,000 MB, and ten times the rows in ten times the time.")


if __name__ == "__main__":
    main()
