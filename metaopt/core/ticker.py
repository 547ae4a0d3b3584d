"""A counter that a thread advances twenty times a second while a run is under way.

Loops over points watch it, which costs far less than a clock. So they come up for air in time for a time limit or
Ctrl-C, even when a cheap objective turns costly.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

_SECONDS = 0.05

counter = np.zeros(1, np.int64)  # for compiled code
count = 0  # for Python, which reads it faster

listeners: list[Callable[[], None]] = []  # called by the thread after each tick

_lock = threading.Lock()
_runs = _begun_at = 0
_ticking = False


def tick() -> None:
    global count
    counter[0] = count = count + 1


@contextmanager
def ticking() -> Iterator[None]:
    """Keep the counter advancing in this block. One thread serves many short runs, and ends soon after the last."""
    global _runs, _ticking, _begun_at
    with _lock:
        if not _ticking:
            threading.Thread(target=_tick_while_needed, name="metaopt-ticker", daemon=True).start()
        _runs += 1
        _ticking = True
        _begun_at = count
    try:
        yield
    finally:
        with _lock:
            _runs -= 1


def _tick_while_needed() -> None:
    global _ticking
    while True:
        time.sleep(_SECONDS)
        tick()
        for listener in listeners:
            listener()
        with _lock:
            if not _runs and count > _begun_at + 1:
                _ticking = False
                return


def _forget_thread() -> None:
    global _lock, _ticking
    _lock = threading.Lock()
    _ticking = False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_thread)
