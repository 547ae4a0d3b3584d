"""Every kind of pool keeps the same promises."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed, wait
from contextlib import ExitStack, closing, suppress

import psutil
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from metaopt.core.blas import one_blas_thread
from metaopt.evaluation.pools import open_pool, places
from metaopt.evaluation.pools.packing import NotPortable
from metaopt.evaluation.pools.pool import Crashed, TimedOut

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses process groups")


@pytest.fixture(scope="module", params=["processes", "thread executor", "process executor", "dask"])
def workers(request):
    if request.param == "processes":
        yield 2
    elif request.param == "dask":
        distributed = pytest.importorskip("distributed")
        local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
        local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        with (
            distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster,
            distributed.Client(cluster, set_as_default=False) as client,
        ):
            yield client
    else:
        spawn = multiprocessing.get_context("spawn")
        with ThreadPoolExecutor(2) if "thread" in request.param else ProcessPoolExecutor(2, spawn) as executor:
            yield executor


def caller():
    return lambda call, *arguments: call(*arguments)


def ended(pid, seconds=10):
    deadline = time.monotonic() + seconds
    with suppress(psutil.NoSuchProcess):
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
    return True


def test_an_error_keeps_its_class_attributes_and_line(workers):
    class Diverged(Exception):
        def __init__(self, step, residual):
            super().__init__(f"diverged at step {step}")
            self.residual = residual

    def diverge(residual):
        raise Diverged(17, residual())

    assert places(workers) == 2
    with closing(open_pool(diverge, workers)) as pool:
        with pytest.raises(Diverged, match="step 17") as raised:
            pool.submit(float).result()
        assert raised.value.residual == 0 and raised.traceback[-1].name == "diverge"
        assert "step 17" in str(pool.submit(lambda: threading.Lock()).exception())


def test_a_crash_and_a_timeout_cost_one_call_and_leave_no_program(workers, tmp_path):
    def hang():
        children = [subprocess.Popen(["sleep", "60"], start_new_session=apart) for apart in (False, True)]
        (tmp_path / "pids").write_text(" ".join(str(child.pid) for child in children))
        time.sleep(60)

    with closing(open_pool(caller(), workers, timeout=1)) as pool:
        hung, crashed = pool.submit(hang), pool.submit(os._exit, 3)
        with pytest.raises(Crashed, match="exit status 3"):
            crashed.result()
        with pytest.raises(TimedOut):
            hung.result()
        assert all(ended(int(pid)) for pid in (tmp_path / "pids").read_text().split())
        assert [pool.submit(abs, -n).result() for n in range(4)] == [0, 1, 2, 3]


def test_calls_come_back_as_they_end_and_the_function_keeps_its_state(workers, tmp_path):
    calls = []

    def count(waits):
        while waits and not (tmp_path / "go").exists():
            time.sleep(0.01)
        calls.append(1)
        return len(calls)

    with closing(open_pool(count, workers)) as pool:
        slow, quick = pool.submit(True), pool.submit(False)
        assert next(as_completed([slow, quick])) is quick
        (tmp_path / "go").touch()
        assert max(pool.submit(False).result() for _ in range(8)) >= 4


def test_a_worker_is_light_and_may_start_processes_and_ends_with_its_pool():
    def inside():
        with multiprocessing.Pool(1) as inner:
            return os.getpid(), inner.map(abs, [-1]), multiprocessing.get_start_method(), "numba" in sys.modules

    with closing(open_pool(inside, 1)) as pool:
        pid, *found = pool.submit().result()
    assert found == [[1], multiprocessing.get_start_method(), False] and ended(pid, 0)


def test_a_function_that_cannot_travel_is_refused():
    lock = threading.Lock()
    with pytest.raises(NotPortable, match="lock cannot be sent to another process"):
        open_pool(lambda: lock, 2)


def test_a_killed_parent_takes_a_worker_that_holds_the_interpreter_and_its_program():
    script = """if True:
        import ctypes, os, subprocess
        from metaopt.evaluation.pools import open_pool
        def hold():
            print(os.getpid(), subprocess.Popen(["sleep", "60"]).pid, flush=True)
            ctypes.PyDLL(None).sleep(60)
        open_pool(hold, 1).submit().result()
    """
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        pids = parent.stdout.readline().split()
        parent.send_signal(signal.SIGKILL)
    assert len(pids) == 2 and all(ended(int(pid)) for pid in pids)


def test_two_pools_on_one_executor_keep_their_processes_until_they_end(workers):
    with closing(open_pool(os.getpid, workers, 60)) as one, closing(open_pool(os.getpid, workers, 60)) as other:
        pids = {pool.submit().result() for _ in range(5) for pool in (one, other)}
    assert len(pids) <= 4  # one for each pool and thread
    with closing(open_pool(time.sleep, workers, 60)) as later:
        wait([later.submit(0.2), later.submit(0.2)])
        assert all(ended(pid) for pid in pids)


def test_blas_gets_its_threads_back_when_the_last_of_overlapping_runs_ends():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"), ExitStack() as first, ExitStack() as second:
        first.enter_context(one_blas_thread())
        second.enter_context(one_blas_thread())
        first.close()
        assert threads() == {1}
        second.close()
        assert threads() == {2}
