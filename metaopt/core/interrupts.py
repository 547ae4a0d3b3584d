"""Ctrl-C at a moment when the run is whole, so that it can be saved, and a way out of compiled code that hangs.

Python hears a signal only between two bytecodes. But the signal's number also goes to a socket, at which the ticker's
thread looks. If it stays there, the main thread is stuck, and that thread saves the best point and ends the program.
"""

import atexit
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from types import FrameType
from typing import Any, NamedTuple

from metaopt.core import ticker
from metaopt.errors import INTERRUPTED
from metaopt.files.messages import inform

_GRACE_TICKS = 10


class _Guard(NamedTuple):
    must_wait: Callable[[], bool]
    rescue: Callable[[], Any] | None
    before: dict[Any, Any]  # the handlers that it replaced


_guards: list[_Guard] = []  # of the main thread, innermost last
_received = 0
_unheard = 0, 0  # how many signals wait for the main thread, and the ticks since the last one came


@contextmanager
def guarded(
    must_wait: Callable[[], bool] = bool, terminate: bool = False, rescue: Callable[[], Any] | None = None
) -> Iterator[None]:
    """Inside, Ctrl-C is raised at once unless `must_wait()`, and in any case again by `check`. A second never waits.

    With `terminate`, SIGTERM counts as Ctrl-C. A handler that the program has set for Ctrl-C is left alone.
    The outermost `rescue` is called from another thread, just before a hung program is ended.
    """
    global _received
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [signal.SIGTERM] if terminate else []
    if terminate or (not _guards and signal.getsignal(signal.SIGINT) is signal.default_int_handler):
        numbers.append(signal.SIGINT)
    _guards.append(_Guard(must_wait, rescue, {number: signal.signal(number, _receive) for number in numbers}))
    if listens := bool(numbers):
        theirs = signal.set_wakeup_fd(_sockets()[1].fileno(), warn_on_full_buffer=False)
        if not (listens := theirs == -1):  # an event loop needs it
            signal.set_wakeup_fd(theirs)
    try:
        yield
    finally:
        if listens:
            signal.set_wakeup_fd(-1)
        for number, handler in _guards.pop().before.items() if _guards else ():
            signal.signal(number, handler)
        _received *= bool(_guards)


def check() -> None:
    """Raise KeyboardInterrupt if Ctrl-C was pressed, whatever has caught it since."""
    if _received:
        raise KeyboardInterrupt


def _receive(number: int, frame: FrameType | None) -> None:
    global _received
    _received += 1
    _read_signals()
    ticker.tick()
    if _received > 1 or not (_guards and _guards[-1].must_wait()):
        raise KeyboardInterrupt


@cache
def _sockets() -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair()
    for end in pair:
        end.setblocking(False)
        atexit.register(end.close)
    return pair


def _read_signals(flags: int = 0) -> bytes:
    try:
        return _sockets()[0].recv(4096, flags)
    except BlockingIOError:
        return b""


def _overhear() -> None:
    """On the ticker's thread."""
    global _unheard
    numbers = _read_signals(socket.MSG_PEEK) if _guards else b""
    ours = [number for number in numbers if signal.getsignal(number) is _receive]
    if numbers and not ours:
        _read_signals()
    _unheard = len(ours), _unheard[1] + 1 if len(ours) == _unheard[0] else 0
    if not ours or _unheard[1] != _GRACE_TICKS:
        return
    if len(ours) + _received == 1 and signal.SIGTERM not in ours:
        inform("Waiting for the call under way. Press Ctrl-C again to end it.")
        return
    try:
        next((guard.rescue for guard in _guards if guard.rescue), bool)()
    finally:
        if not hasattr(sys, "ps1") and "ipykernel" not in sys.modules:  # a session holds more than this run
            with suppress(OSError, ValueError):
                sys.stdout.flush()
            os._exit(INTERRUPTED)


def _leave_to_parent() -> None:
    """The signals of a process that the objective forks are no concern of the run."""
    global _received
    if any(guard.before for guard in _guards):
        signal.set_wakeup_fd(-1)
    while _guards:
        for number, handler in _guards.pop().before.items():
            signal.signal(number, handler)
    _received = 0
    _sockets.cache_clear()


ticker.listeners.append(_overhear)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_parent)
