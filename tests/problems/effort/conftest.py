import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from threadpoolctl import threadpool_limits

from metaopt.cli.main import main


class Commands:
    """Runs `metaopt` in this process."""

    def __call__(self, line, *more):
        result = CliRunner().invoke(main, [*line.split(), *more, "--no-plots", "--json"], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    def one(self, options, *more):
        (estimate,) = self(f"estimate {options}", *more)["estimates"]
        return estimate

    def text(self, line):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return result.output

    def refusal(self, line):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code != 0
        return result.stderr


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Commands()


@pytest.fixture(autouse=True, scope="package")
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def made_up():
    """Makes projects whose effort is a power of size and crew, times a factor for the language, with noise."""

    def make(rows, seed=0, noise=0.2):
        random = np.random.default_rng(seed)
        size, crew = random.lognormal(5, 1, rows), random.lognormal(1, 0.5, rows)
        language = random.choice(["c", "java", "sql"], rows)
        factor = pd.Series(language).map({"c": 2.0, "java": 1.0, "sql": 0.5}).to_numpy()
        X = pd.DataFrame({"size": size, "crew": crew, "floor": random.integers(0, 9, rows), "language": language})
        return X, 3 * size**0.9 * crew**0.5 * factor * random.lognormal(0, noise, rows)

    return make


@pytest.fixture(scope="session")
def make_export():
    """Makes up projects under ISBSG's column names. Each of the first six breaks one rule of the paper's filter."""

    def make(rows):
        random = np.random.default_rng(0)
        size, rate = random.lognormal(5.5, 0.9, rows).round(), random.lognormal(2.5, 0.8, rows).round(1)
        frame = pd.DataFrame(
            {
                "ISBSG Project ID": 10_000 + np.arange(rows),
                "Data Quality Rating": random.choice(["A", "B"], rows),
                "Industry Sector": random.choice(["Banking", "Insurance", "Government"], rows),
                "Application Group": random.choice(["Business Application", "Real-Time Application"], rows),
                "Development Type": "New Development",
                "Language Type": random.choice(["3GL", "4GL"], rows),
                "Count Approach": random.choice(["IFPUG 4+", "IFPUG old"], rows),
                "Functional Size": size,
                "Normalised Work Effort Level 1": (size * rate).round(),
                "Normalised Level 1 PDR (ufp)": rate,
                "Project Elapsed Time": ((size * rate) ** 0.3 * random.lognormal(0, 0.2, rows)).round(1),
                "Used Methodology": np.where(np.arange(rows) % 4, None, "Yes"),
            }
        )
        faults = {"Data Quality Rating": "C", "Development Type": "Enhancement", "Count Approach": "COSMIC"}
        faults |= dict.fromkeys(["Normalised Work Effort Level 1", "Normalised Level 1 PDR (ufp)", "Language Type"])
        for row, (column, cell) in enumerate(faults.items()):
            frame.loc[row, column] = cell
        return frame

    return make


@pytest.fixture
def experiment(tmp_path, monkeypatch):
    """Runs `metaopt` in an empty folder, and returns its JSON document or, if it is to fail, its message."""
    monkeypatch.chdir(tmp_path)

    def invoke(words, fails=False):
        result = CliRunner().invoke(main, [*words.split(), "--workers=1", "--json"], catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result.stderr if fails else json.loads(result.stdout, parse_constant=pytest.fail)

    return invoke


@pytest.fixture(scope="session")
def release():
    """Invented tasks: 90 finished, 6 dropped, 12 under way and 12 not begun. `hours` is what each has had so far."""
    random = np.random.default_rng(0)
    stage = np.repeat(["finished", "dropped", "begun", "waiting"], [90, 6, 12, 12])
    points = random.choice([1, 2, 3, 5, 8], len(stage))
    whole = np.ceil(16 * points * random.lognormal(0, 0.5, len(stage))) / 4
    share = pd.Series(stage).map({"finished": 1.0, "dropped": 0.1, "begun": 0.5, "waiting": 0.0})
    created = pd.Series(pd.date_range("2025-01-06 09:30", periods=len(stage)))
    closed = created + pd.to_timedelta(np.ceil(whole / 2), "D")
    return pd.DataFrame(
        {
            "number": 101 + np.arange(len(stage)),
            "stage": stage,
            "kind": random.choice(["Bug", "Story"], len(stage)),
            "who": random.choice(["Ann Lee", "Bo Chen", "Cy Diaz"], len(stage)),
            "points": points,
            "guess": 4.0 * points,
            "hours": np.ceil(4 * whole * share) / 4,
            "created": created,
            "closed": closed.where(np.isin(stage, ["finished", "dropped"])),
        }
    )
