"""Workers, and calls that fail."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

import metaopt

BOX = [(-5, 5)] * 3


def run(fun, algo="de", bounds=BOX, **options):
    return metaopt.minimize(fun, bounds, algo, **{"max_evals": 60, "seed": 1} | options)


def test_the_result_depends_on_the_batch_and_not_on_the_workers():
    def uneven(x):
        time.sleep(0.001 * (x[0] > 0))
        return float(((x - 1) ** 2).sum())

    expected = run(uneven, "auto", batch=6)
    with ThreadPoolExecutor(3) as executor:
        for options in {"workers": executor}, {"workers": 2, "batch": 6}:
            assert np.array_equal(run(uneven, "auto", **options).history, expected.history)


def test_one_worker_has_as_many_blas_threads_as_each_of_several():
    def threads(x):
        return max(each["num_threads"] for each in threadpool_info())

    assert [run(threads, max_evals=1, workers=workers).fun for workers in (1, 2)] == [1, 1]


def test_workers_draw_different_noise_and_the_same_in_every_run():
    own = np.random.default_rng(0)

    def draws(workers):
        run(lambda x: own.random() + np.random.random(), workers=workers, batch=1, log=f"{workers}.csv")
        return sorted(pd.read_csv(f"{workers}.csv")["value"])

    two = draws(2)
    assert len(set(two)) == 60 and two == draws(3)


def test_a_parallel_numba_objective_does_not_abort_the_workqueue():
    script = """if True:
        import numba, metaopt
        @numba.njit(parallel=True)
        def cost(x):
            total = 0.0
            for i in numba.prange(300_000):
                total += (x[0] - i * 1e-6) ** 2
            return total
        print(metaopt.minimize(cost, [(0, 1)], "de", max_evals=600, workers=2).nfev)
    """
    environment = os.environ | {"NUMBA_THREADING_LAYER": "workqueue"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment).strip() == b"600"


def test_errors_crashes_and_hangs_each_cost_one_point_and_are_counted():
    def fragile(x):
        with open("calls", "a") as file:
            print(x[0], file=file)
        {1: lambda: 1 / 0, 2: sys.exit, 3: lambda: os._exit(9), 4: lambda: time.sleep(60)}.get(x[0], bool)()
        return abs(x[0] - 3)

    options = {"bounds": [(0, 9)], "integrality": True, "noisy": False, "log": "evals.csv", "resume": True}
    for _ in range(2):  # the second run reads it all from the log
        result = run(fragile, timeout=1, on_error="skip", **options)
        assert (result.fun, result.nfev, len(Path("calls").read_text().split())) == (2, 10, 10)
        assert "1 crash, 2 errors, 1 timeout" in result.message
    log = pd.read_csv("evals.csv").set_index("x0").sort_index()
    assert list(log["status"][:5]) == ["ok", "error", "error", "crash", "timeout"]
    assert log["error"][1] == "ZeroDivisionError: division by zero" and log["seconds"][4] >= 1


def test_a_crash_names_its_point_and_a_resumed_run_passes_over_it():
    def crashing(x):
        return os._exit(1) if x[0] == 27 else x[0]

    options = {"bounds": [(0, 40)], "integrality": True, "workers": 2}
    for log in None, "evals.csv":
        with pytest.raises(RuntimeError, match=r"exit status 1 at the point \(27\)"):
            run(crashing, log=log, **options)
    assert run(crashing, log="evals.csv", resume=True, **options).failures == {"crash": 1}


def test_a_vectorised_call_that_fails_costs_only_the_point_to_blame():
    def picky(points):
        assert (points != 7).all()
        return -points[:, 0]

    result = run(picky, bounds=[(0, 20)], integrality=True, vectorized=True, on_error="skip")
    assert (result.fun, result.failures) == (-20, {"error": 1})


def test_a_run_in_which_everything_fails_ends_early_with_the_first_error():
    lock, calls = threading.Lock(), []  # which keeps the function in this process

    def broken(x):
        calls.append(lock)
        raise OSError(f"no licence {len(calls)}")

    with pytest.raises(OSError, match=r"no licence 1\n") as raised:
        run(broken, max_evals=1000, on_error="skip")
    assert len(calls) == raised.value.result.nfev == 100


def test_the_timeout_leaves_out_compiling():
    assert run(numba.njit(lambda x: np.abs(x).max()), max_evals=3, timeout=0.2).failures == {}


@pytest.mark.parametrize("options", [{"timeout": 0}, {"on_error": "ignore"}, {"resume": True}, {"workers": "many"}])
def test_a_bad_keyword_is_named(options):
    with pytest.raises(metaopt.InputError, match=next(iter(options))):
        run(sum, **options)


def test_ctrl_c_keeps_the_evaluations_that_ended_behind_a_slow_one():
    over, calls = threading.Event(), []

    def first_hangs(x):
        calls.append(x)
        if x is calls[0]:
            over.wait(60)
        elif len(calls) == 20:
            os.kill(os.getpid(), signal.SIGINT)
            over.wait(60)
        return x @ x

    with ThreadPoolExecutor(2) as executor:
        with pytest.raises(KeyboardInterrupt) as raised:
            run(first_hangs, workers=executor, log="evals.csv")
        over.set()
    assert raised.value.result.nfev == len(pd.read_csv("evals.csv")) == 18


def test_the_time_limit_counts_the_calls_under_way():
    calls = []
    with ThreadPoolExecutor(4) as executor:
        result = run(lambda x: calls.append(time.sleep(0.05)) or x @ x, workers=executor, max_time=0.1, max_evals=999)
    assert result.status == "time" and result.nfev == len(calls) < 30


def test_progress_shows_the_count_and_the_best(capsys):
    result = run(sum, progress=True)
    assert f"60 of 60 evaluations, best {result.fun:.6g}" in capsys.readouterr().err
