"""A log knows its function."""

import importlib
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.optimize import NonlinearConstraint

import metaopt
from metaopt import Choice, InputError

BOX = [(-5, 5)] * 2
LOG = Path("evals.csv")


def run(fun, bounds=BOX, algo="de", **options):
    return metaopt.minimize(fun, bounds, algo, **{"max_evals": 40, "seed": 1, "log": LOG, "resume": True} | options)


def counted(x, centre=0.0, label=""):
    os.environ["CALLS"] += "."  # where no fingerprint sees it
    return float(((x - centre) ** 2).sum())


@pytest.fixture(autouse=True)
def calls(monkeypatch):
    """Returns how many calls there were since it was last asked."""
    monkeypatch.setenv("CALLS", "")

    def count():
        made = len(os.environ["CALLS"])
        os.environ["CALLS"] = ""
        return made

    return count


def test_the_same_function_is_not_called_and_the_message_counts_the_logged_values(calls):
    assert "log" not in run(counted).message and calls() == 40
    assert "40 values came from the log" in run(counted).message and calls() == 0


def test_a_harmless_change_costs_one_call_outside_the_budget_and_only_once(calls):
    run(counted)
    calls()
    assert run(counted, args=(0.0, "new"), max_evals=60).nfev == len(pd.read_csv(LOG)) == 60 and calls() == 21
    assert run(counted, args=(0.0, "new"), max_evals=60).nfev == 60 and calls() == 0


def limit(shift):
    return NonlinearConstraint(lambda x: x[0] + shift, -np.inf, 9)


def two(x, shift):
    return x[0], x[1] + shift


def low(x):
    return x * x


def high(x):
    return x * x + 10


@pytest.mark.parametrize(
    "options",
    [
        lambda shift: {"fun": counted, "args": (shift,)},
        lambda shift: {"fun": counted, "args": (shift,), "workers": 2},
        lambda shift: {"fun": lambda x: x @ x + 1e-5 * shift},
        lambda shift: {"fun": lambda x: np.nan if shift else x @ x},
        lambda shift: {"fun": lambda rows: rows[:, 0] + shift, "vectorized": True},
        lambda shift: {"fun": counted, "constraints": limit(shift)},
        lambda shift: {"fun": two, "args": (shift,), "objectives": 2, "algo": "nsga2"},
        lambda shift: {"fun": metaopt.Problem(lambda x: x - shift, BOX, residuals=True), "bounds": None},
        lambda shift: {
            "fun": lambda p: p["f"](p["x"]),
            "bounds": {
                "x": (-1, 1),
                "f": Choice([lambda x, f=f: f(x) for f in ([high, low] if shift else [low, high])]),
            },
        },
    ],
    ids=["args", "workers", "slight", "invalid", "vectorised", "constraint", "objectives", "residuals", "options"],
)
def test_a_change_of_the_values_is_refused_and_the_log_is_left_alone(options):
    run(**options(0))
    before = LOG.read_bytes()
    with pytest.raises(InputError, match=r"but the function now gives .* x0"):
        run(**options(1), max_evals=60)
    assert LOG.read_bytes() == before and run(**options(0), max_evals=60).nfev == 60


def test_an_edited_data_file_is_noticed():
    def cost(x):
        return counted(x, np.loadtxt("centre.txt"))

    Path("centre.txt").write_text("0")
    run(cost)
    Path("centre.txt").write_text("2.5")
    with pytest.raises(InputError, match="has changed"):
        run(cost)


def test_the_state_of_a_module_that_is_imported_inside_is_noticed(tmp_path, monkeypatch):
    def cost(x):
        import centres

        return counted(x, centres.CENTRE)

    Path("centres.py").write_text("CENTRE = 0")
    monkeypatch.syspath_prepend(tmp_path)
    centres = importlib.import_module("centres")
    try:
        run(cost)
        centres.CENTRE = 2
        with pytest.raises(InputError, match="has changed"):
            run(cost)
    finally:
        del sys.modules["centres"]


def test_a_log_without_a_fingerprint_is_checked():
    run(counted)
    rows = pd.read_csv(LOG, dtype=str)
    rows.assign(space=rows["space"].str.split().str[0]).to_csv(LOG, index=False)
    assert run(counted).nfev == 40
    with pytest.raises(InputError, match="has changed"):
        run(counted, args=(1.0,))


@settings(max_examples=12, suppress_health_check=list(HealthCheck))
@given(st.integers(0, 1000), st.sampled_from(["de", "auto"]), st.sampled_from([1e-9, 1e-3, 1.0]))
def test_noise_is_allowed_for_and_hides_no_large_change(seed, algo, size):
    rng = np.random.default_rng(seed)

    def noisy(x, shift, label):
        return counted(x) + shift + size * rng.normal()

    LOG.unlink(missing_ok=True)
    run(noisy, algo=algo, args=(0, "old"), max_evals=100)
    with pytest.raises(InputError, match="has changed"):
        run(noisy, algo=algo, args=(max(100 * size, 1e-3), "old"), max_evals=100)
    assert "from the log" in run(noisy, algo=algo, args=(0, "new"), max_evals=100).message
