"""The dispatcher and the backend on it, without a run."""

import os
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metaopt.core.spaces.forms import Form
from metaopt.core.values import Returns
from metaopt.evaluation.calls import Calls
from metaopt.evaluation.dispatch import CallDispatcher, Reply
from metaopt.evaluation.pooled import PoolBackend
from metaopt.evaluation.pools.pool import Crashed, Pool, TimedOut


class Unreliable(Pool):
    """Cancels calls or cuts them short as `mishaps` say, and crashes on the `fatal` items."""

    workers = 3

    def __init__(self, mishaps, fatal):
        self.mishaps = iter(mishaps)
        self.fatal = fatal
        self.calls = []

    def submit(self, items):
        future = Future()
        mishap = next(self.mishaps, None)
        if mishap == "cancel":
            future.cancel()
            return future
        items = items[:1] if mishap == "short" else items
        self.calls.append(items)
        if self.fatal.intersection(items):
            future.set_exception(Crashed())
        else:
            future.set_result(Reply([-item for item in items], len(items), 1e-3 * len(items)))
        return future


def dispatch(pool, count, **options):
    dispatcher = CallDispatcher(pool, call_seconds=0.0205, **options)
    dispatcher.add(list(range(count)))
    while dispatcher.queued or dispatcher.under_way:
        dispatcher.send(dispatcher.fitting)
        dispatcher.receive(1)
    return dispatcher.take()


@given(st.lists(st.sampled_from(["cancel", "short", None])), st.sets(st.integers(0, 59)), st.booleans())
def test_each_item_finishes_once_and_only_those_to_blame_fail(mishaps, fatal, retry_crashes):
    finished = dispatch(Unreliable(mishaps, fatal), 60, retry_crashes=retry_crashes)
    assert sorted(item for each in finished for item in each.items) == list(range(60))
    assert {item for each in finished if each.error for item in each.items} == fatal
    assert all(each.results == [-item for item in each.items] for each in finished if not each.error)


def test_calls_grow_to_fit_their_time():
    pool = Unreliable([], set())
    dispatch(pool, 123)
    assert [len(call) for call in pool.calls] == [1] * 3 + [20] * 6


@pytest.mark.parametrize("retry_crashes", [False, True])
def test_a_lone_crash_is_tried_again_only_on_request(retry_crashes):
    pool = Unreliable([], {0})
    dispatch(pool, 1, retry_crashes=retry_crashes)
    assert len(pool.calls) == 1 + retry_crashes


@pytest.fixture
def threads():
    with ThreadPoolExecutor(2) as executor:
        yield executor


def backend_of(fun, workers, vectorized=False, **options):
    options = {"seed": 1, "timeout": None, "skip_errors": False, "singly": False} | options
    return closing(PoolBackend(Calls(fun, Form(), Returns(), [], vectorized=vectorized), workers, **options))


def submit(backend, ids):
    backend.submit(ids, np.array(ids, float).reshape(-1, 1).repeat(2, axis=1))


def evaluate(backend, ids):
    """Each id's value or error, at the point whose two coordinates are that id."""
    submit(backend, ids)
    found = {}
    while len(found) < len(ids):
        submit(backend, [])
        for each in backend.collect():
            found |= dict(zip(each.ids, [each.error] if each.error else each.tables[0][:, 0], strict=True))
    return found


def test_an_error_a_crash_and_a_timeout_each_come_back_with_their_point():
    def fragile(x):
        {1: lambda: 1 / 0, 2: lambda: os._exit(9), 3: lambda: time.sleep(60)}.get(x[0], bool)()
        return x[0]

    with backend_of(fragile, 2, timeout=0.5) as backend:
        found = evaluate(backend, range(5))
    assert [type(found[id]) for id in (1, 2, 3)] == [ZeroDivisionError, Crashed, TimedOut]
    assert (found[0], found[4]) == (0, 4)


def test_noise_depends_on_the_id_and_not_on_the_workers():
    with backend_of(lambda x: np.random.random(), 1) as one, backend_of(lambda x: np.random.random(), 2) as two:
        found = evaluate(one, range(40))
        assert found == evaluate(two, range(20, 40)) | evaluate(two, range(20))
    assert len(set(found.values())) == 40


@pytest.mark.parametrize("singly", [False, True])
def test_quick_points_share_a_call_unless_each_has_to_be_logged(threads, singly):
    with backend_of(sum, threads, singly=singly) as backend:
        submit(backend, range(100))
        sizes = []
        while sum(sizes) < 100:
            sizes += [len(each.ids) for each in backend.collect()]
    assert (max(sizes) == 1) == singly


def test_a_vectorised_function_gets_equal_shares_and_never_a_square_one_first(threads):
    sizes = []
    with backend_of(lambda rows: sizes.append(len(rows)) or rows[:, 0], threads, True, singly=True) as backend:
        evaluate(backend, range(4))
        evaluate(backend, range(4, 24))
    assert sizes[:2] == [1, 1] and sizes[-2:] == [10, 10]


def test_a_vectorised_error_is_traced_to_its_point_only_if_errors_are_skipped(threads):
    def picky(rows):
        values = rows[:, 0].copy()
        rows[:] = 0
        if 7 in values:
            raise ValueError("seven")
        return values

    with backend_of(picky, threads, True, skip_errors=True) as backend:
        found = evaluate(backend, range(10))
    assert str(found.pop(7)) == "seven" and all(id == value for id, value in found.items())
    with backend_of(picky, threads, True) as backend, pytest.raises(ValueError, match="seven"):
        evaluate(backend, range(10))


def test_ctrl_c_is_raised_and_what_finished_before_it_can_be_drained():
    lock = threading.Lock()  # which keeps the function in this process

    def interrupted(x):
        if x[0] == 3 and not lock.locked():
            raise KeyboardInterrupt
        return x[0]

    with backend_of(interrupted, None) as backend:
        evaluate(backend, [0])
        with pytest.raises(KeyboardInterrupt):
            evaluate(backend, range(1, 9))
        assert [each.ids for each in backend.drain(wait=False)] == [[1, 2]]


def test_draining_waits_for_the_calls_under_way_and_begins_no_other(threads):
    go = threading.Event()
    with backend_of(lambda x: float(go.wait(60)), threads) as backend:
        submit(backend, range(9))
        assert backend.collect() == []
        go.set()
        assert sorted(each.ids for each in backend.drain(wait=True)) == [[0], [1]]
        assert backend.collect() == []
