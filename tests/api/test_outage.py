"""A failure of the site is not charged to the points."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import metaopt

BOX = [(-5, 5)] * 2


class Site:
    """Fails in the calls for which `is_down`. It cannot be pickled, and so stays in this process."""

    def __init__(self, is_down):
        self.hidden = threading.local()
        self.calls = []
        self.is_down = is_down

    def __call__(self, x):
        self.calls.append(x)
        if self.is_down(len(self.calls)):
            raise OSError("no licence")
        return float(x @ x)


def run(site, algo="auto", **options):
    return metaopt.minimize(site, BOX, algo, **{"max_evals": 60, "seed": 1, "on_error": "skip"} | options)


@pytest.mark.parametrize(("algo", "good"), [("auto", 15), ("de", 15), ("de", 50)])
def test_an_outage_ends_the_run_and_costs_nothing(algo, good, tmp_path):
    options = {"log": tmp_path / "evals.csv", "resume": True}
    with pytest.raises(OSError, match="has worked before") as stopped:
        run(site := Site(lambda call: call > good), algo, **options)
    assert (stopped.value.result.nfev, stopped.value.result.failures) == (good, {}) and len(site.calls) < good + 40
    assert list(pd.read_csv(options["log"])["status"]) == ["ok"] * good
    result = run(Site(lambda call: False), algo, **options)
    assert (result.fun, result.failures) == (run(Site(lambda call: False), algo).fun, {})


def test_an_outage_on_workers_charges_at_most_the_calls_under_way(tmp_path):
    with ThreadPoolExecutor(4) as threads, pytest.raises(OSError, match="has worked before"):
        run(Site(lambda call: call > 20), workers=threads, max_evals=200, log=tmp_path / "evals.csv")
    statuses = list(pd.read_csv(tmp_path / "evals.csv")["status"])
    assert statuses.count("ok") == 20 and statuses.count("error") < 4


def test_failures_count_if_a_point_that_has_worked_still_does():
    site = Site(lambda call: 5 < call <= 15)
    result = run(site, "random", noisy=False, batch=1)
    assert (result.nfev, len(site.calls)) == (60, 61) and result.failures["error"] == 10


def test_a_function_that_fails_at_random_is_no_outage():
    draw = random.Random(0)
    assert run(Site(lambda call: call > 1 and draw.random() < 0.6), "random", max_evals=1500).nfev == 1500


def test_a_run_in_which_nothing_works_ends_after_a_hundred_failures():
    with pytest.raises(OSError, match="all 100 evaluations failed"):
        run(Site(lambda call: True), max_evals=500)
    assert run(Site(lambda call: call < 99), max_evals=120).success
