"""Ctrl-C at a moment when the run is whole, so that it can be saved, and word of compiled code that hangs.

Python hears a signal only between two bytecodes. But the signal's number also goes to a socket, at which the ticker's
thread looks. If it stays there, the main thread is stuck, and that thread tells the guards.
"""

import atexit
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import FrameType
from typing import Any

from metaopt.core import ticker
from metaopt.errors import INTERRUPTED
from metaopt.files.messages import inform

_GRACE_TICKS = 10


class CriticalSection:
    """A step that Ctrl-C must not cut in two. Sections may nest, and a guard asks whether one `is_open`."""

    def __init__(self) -> None:
        self.depth = 0
        self.broken = False  # whether an error has left a step half done

    @property
    def is_open(self) -> bool:
        return self.depth > 0

    def __enter__(self) -> None:
        self.depth += 1

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.depth -= 1
        if error is not None:
            self.broken = True


class guarded:
    """Inside, Ctrl-C is raised at once unless `must_wait()`, and in any case again by `check`. A second never waits.

    A handler that the program has set for Ctrl-C is left alone, and so is any thread but the main one.

    Args:
        terminate: SIGTERM counts as Ctrl-C.
        on_hang: Called from another thread if a second Ctrl-C, or SIGTERM, finds the main one stuck in compiled code.
    """

    def __init__(
        self, must_wait: Callable[[], bool] = bool, terminate: bool = False, on_hang: Callable[[], object] = bool
    ) -> None:
        self.must_wait = must_wait
        self.terminate = terminate
        self.on_hang = on_hang
        self.replaced: dict[int, Any] = {}  # the handlers, by signal
        self.listens = False

    def __enter__(self) -> None:
        if threading.current_thread() is not threading.main_thread():
            return
        if self.terminate:
            self.replaced[signal.SIGTERM] = signal.signal(signal.SIGTERM, _receive)
        if self.terminate or (not _guards and signal.getsignal(signal.SIGINT) is signal.default_int_handler):
            self.replaced[signal.SIGINT] = signal.signal(signal.SIGINT, _receive)
        _guards.append(self)
        if self.replaced:
            theirs = signal.set_wakeup_fd(_sockets()[1].fileno(), warn_on_full_buffer=False)
            self.listens = theirs == -1
            if not self.listens:  # an event loop needs it
                signal.set_wakeup_fd(theirs)

    def __exit__(self, *error: object) -> None:
        global _received
        if not _guards or _guards[-1] is not self:  # on another thread, or in a forked process
            return
        if self.listens:
            signal.set_wakeup_fd(-1)
        _guards.pop()
        for number, handler in self.replaced.items():
            signal.signal(number, handler)
        if not _guards:
            _received = 0


_guards: list[guarded] = []  # of the main thread, innermost last
_received = 0
_unheard = 0  # signals that wait for the main thread
_unheard_ticks = 0  # since the last of them came


def end_program() -> None:
    """The `on_hang` of a command, which owns its process. No library call may use it."""
    with suppress(OSError, ValueError):
        sys.stdout.flush()
    os._exit(INTERRUPTED)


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
    """On the ticker's thread, look for signals that the main thread has not heard, and act if they stay unheard."""
    global _unheard, _unheard_ticks
    numbers = _read_signals(socket.MSG_PEEK) if _guards else b""
    ours = [number for number in numbers if signal.getsignal(number) is _receive]
    if numbers and not ours:
        _read_signals()
    _unheard_ticks = _unheard_ticks + 1 if len(ours) == _unheard else 0
    _unheard = len(ours)
    if not ours or _unheard_ticks != _GRACE_TICKS:
        return
    if len(ours) + _received == 1 and signal.SIGTERM not in ours:
        inform("Waiting for the call under way. Press Ctrl-C again for the best point so far.")
        return
    for guard in reversed(_guards):
        with suppress(Exception):  # an outer guard must still have its turn
            guard.on_hang()


def _leave_to_parent() -> None:
    """Drop the guards in a process that the objective forks, whose signals are no concern of the run."""
    global _received
    if any(guard.replaced for guard in _guards):
        signal.set_wakeup_fd(-1)
    while _guards:
        for number, handler in _guards.pop().replaced.items():
            signal.signal(number, handler)
    _received = 0
    _sockets.cache_clear()


ticker.listeners.append(_overhear)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_parent)
