import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import pytest
from click.testing import CliRunner

from metaopt.cli.main import main
from metaopt.evaluation.pools.pool import Pool
from metaopt.experiments import runner

# A noisy objective that waits while a file called `hold` exists, once a process has made some runs.
MODEL = """
import os, time
import numpy as np

calls = 0

def cost(x):
    global calls
    calls += 1
    while calls > 100 and os.path.exists({hold!r}):
        time.sleep(0.01)
    return float(np.sum((x - 1) ** 2) + np.random.random())
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def model(tmp_path):
    """The spec of a user's file."""
    (tmp_path / "work" / "model.py").write_text(MODEL.format(hold=str(tmp_path / "work" / "hold")))
    return "model.py:cost:bounds=-5:5,dim=3"


@pytest.fixture
def cli():
    """Runs a command in this process, and returns its JSON document or, if it `fails`, its message."""

    def run(line, fails=False):
        result = CliRunner().invoke(main, [*line.split(), "--json", "--no-plots"], catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result.stderr if fails else json.loads(result.stdout) | {"stderr": result.stderr}

    return run


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("metaopt.reports.report.write_report", lambda *given: None)


@pytest.fixture
def in_this_process(monkeypatch):
    """Spares a command its workers."""
    monkeypatch.setattr(runner, "choose_pool", lambda *given: Pool(runner.perform))


@pytest.fixture
def start():
    """Starts Python in a process group of its own, as a terminal would, and ends what is left of it."""
    started = []

    def begin(line, **options):
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True} | options
        started.append(subprocess.Popen([sys.executable, *line.split()], start_new_session=True, **options))
        return started[-1]

    yield begin
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


@pytest.fixture
def until():
    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.02)
        return found

    return wait


@pytest.fixture
def saved():
    """How many runs a folder holds, while a command may be writing to it."""

    def count(folder):
        with (
            suppress(sqlite3.OperationalError),
            closing(sqlite3.connect(f"file:{folder}/results.sqlite?mode=ro", uri=True)) as database,
        ):
            return database.execute("SELECT count(*) FROM runs").fetchone()[0]
        return 0

    return count


@pytest.fixture
def same_rows():
    """Asserts that DataFrames or folders hold the same runs, to the last digit. Only CPU time may differ."""
    import pandas as pd

    def rows(given):
        frame = (
            pd.read_csv(f"{given}/results.csv", converters={"best_value": float}) if isinstance(given, str) else given
        )
        return frame[["problem", "algo", "run", "seed", "evals", "best_value", "status"]].to_dict("records")

    def check(first, second):
        assert rows(first) == rows(second)

    return check
