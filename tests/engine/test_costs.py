"""Time and memory fit the job, and a library leaves its host as it found it. Work is counted here, never timed."""

import gc
import subprocess
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint

import metaopt
from metaopt.api.driving import finish
from metaopt.api.matching import Matcher
from metaopt.api.solve import begin
from metaopt.core.options import Options
from metaopt.engine.run import Run

BOX = [(-5, 5)] * 3


def bowl(points):
    return ((points - 1) ** 2).sum(axis=-1)


@pytest.mark.parametrize("algo", ["de", "auto"])
def test_a_run_that_has_ended_is_freed_without_the_garbage_collector(algo):
    gc.disable()
    try:
        run = begin(metaopt.Problem(bowl, BOX), algo, Options(max_evals=300, seed=1))
        finish(run)
        workspace = weakref.ref(run.workspace)
        del run
        assert workspace() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("keywords", [{}, {"vectorized": True}, {"constraints": NonlinearConstraint(np.sum, 0, 1)}])
def test_a_search_that_runs_alone_skips_the_steps_of_tell_and_finds_the_same(monkeypatch, keywords):
    told = []
    tell = Run.tell
    monkeypatch.setattr(Run, "tell", lambda run, ids, *rest: told.extend(ids) or tell(run, ids, *rest))
    quick = metaopt.minimize(bowl, BOX, "de:pop=10", max_evals=600, seed=1, **keywords)
    assert len(told) < 300
    watched = metaopt.minimize(bowl, BOX, "de:pop=10", max_evals=600, seed=1, callback=lambda _: False, **keywords)
    assert quick.generations == watched.generations
    assert quick.evaluations.drop(columns="seconds").equals(watched.evaluations.drop(columns="seconds"))


def test_planning_a_run_on_workers_takes_no_fingerprint_of_its_function(monkeypatch):
    monkeypatch.delattr(metaopt.Problem, "compiled")
    assert begin(metaopt.Problem(bowl, BOX, compile=True), "auto", Options(workers=2)).options.batch == 2


def test_the_memory_of_a_fit_does_not_grow_with_its_evaluations():
    times = np.linspace(0, 1, 100_000)

    def peak(max_evals):
        tracemalloc.start()
        metaopt.least_squares(lambda p: p[0] * times + p[1] - times**2, BOX[:2], max_evals=max_evals, seed=1)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(20)
    assert peak(300) < 100 * times.nbytes


@pytest.mark.parametrize("stop_after", [1, 700])  # in the first sample, and in a generation
def test_a_costly_projection_is_made_only_for_the_points_that_are_evaluated(stop_after):
    limits = LinearConstraint(np.random.default_rng(0).normal(size=(100, 100)), ub=30)
    optimizer = metaopt.Optimizer([(-5, 5)] * 100, "de:pop=600", constraints=limits, seed=1)
    whole = metaopt.Optimizer([(-5, 5)] * 100, "de:pop=600", constraints=limits, seed=1)
    if stop_after > 600:
        for each in optimizer, whole:
            each.tell(bowl(each.ask()))
    first = optimizer.ask(3)
    work = optimizer.run.pending.queue[0]
    decoded = work.decoded if stop_after == 1 else work.now["decoded"]
    assert decoded <= optimizer.run.workspace.cube.at_once < 600
    assert np.array_equal(np.vstack([first, optimizer.ask(597)]), whole.ask())


@pytest.mark.parametrize("kind", [float, np.float32])
def test_telling_points_one_by_one_indexes_their_generation_once(monkeypatch, kind):
    made = []
    monkeypatch.setattr("metaopt.api.campaign.Matcher", lambda *given: made.append(1) or Matcher(*given))
    optimizer = metaopt.Optimizer(BOX, "de:pop=300", seed=1)
    for point in optimizer.ask()[::-1].astype(kind):
        optimizer.tell(bowl(point), points=point)
    assert (len(made), optimizer.nfev, optimizer.result.generations) == (1, 300, 1)


def test_several_threads_can_tell_one_optimizer():
    optimizer = metaopt.Optimizer(BOX, "de:pop=64", max_evals=3200, seed=1, noisy=False)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as threads:
            while not optimizer.done:
                list(threads.map(lambda x: optimizer.tell(bowl(x), points=x), optimizer.ask()))
    finally:
        sys.setswitchinterval(interval)
    expected = metaopt.minimize(bowl, BOX, "de:pop=64", max_evals=3200, seed=1, noisy=False)
    assert np.array_equal(optimizer.result.history, expected.history)


def test_residuals_that_exist_only_in_a_small_feasible_region_are_found():
    inside = NonlinearConstraint(lambda p: np.abs(p - 3).max(), 0, 0.05, keep_feasible=True)
    fit = metaopt.least_squares(lambda p: np.append(p - 3.01, 1), BOX, constraints=inside, max_evals=1500, seed=1)
    assert fit.x == pytest.approx(3.01, abs=1e-4)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_a_compiled_call_that_hangs_is_reported_and_the_program_is_not_ended():
    script = """if True:
        import os, signal, threading, time, numba, numpy as np, metaopt
        flags = np.zeros(2)
        @numba.njit(nogil=True)
        def cost(x, flags):
            if x[0] < 1e-5:  # not in the first generation
                flags[0] = 1
                while flags[1] == 0:
                    np.random.random()
            return x[0]
        def press_twice():
            while not flags[0]:
                time.sleep(0.05)
            for _ in range(2):
                os.kill(os.getpid(), signal.SIGINT)
                time.sleep(1.5)
            flags[1] = 1
        threading.Thread(target=press_twice).start()
        try:
            metaopt.minimize(cost, [(0, 1)], "de", args=(flags,), x0=[0.5], seed=1)
        except KeyboardInterrupt:
            print("alive")
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=200)
    assert done.stdout == "alive\n" and "does not return. The best value was" in done.stderr
