"""Ctrl-C at a moment when the run can be saved."""

import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

from metaopt.engine.optimizer import Optimizer

_STEPS = Optimizer.take.__code__, Optimizer.evaluate.__code__  # all that changes a run happens inside these


@contextmanager
def between_steps() -> Iterator[Callable[[], None]]:
    """Yield a check that raises KeyboardInterrupt once Ctrl-C was pressed or a scheduler sent SIGTERM.

    Only a step is waited for. In a slow objective or in the compiler, the interrupt is raised at once. So is a second.
    """
    received: list[int] = []

    def receive(number: int, frame: FrameType | None) -> None:
        received.append(number)
        stack = [each for each, _ in traceback.walk_stack(frame)]
        compiling = any(each.f_globals.get("__name__") == "numba.core.compiler" for each in stack)
        if len(received) > 1 or compiling or not any(each.f_code in _STEPS for each in stack):
            raise KeyboardInterrupt

    def check() -> None:
        if received:
            raise KeyboardInterrupt

    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGINT, signal.SIGTERM:
                handlers.callback(signal.signal, number, signal.signal(number, receive))
        yield check


def broke_a_step(error: BaseException | None) -> bool:
    """Whether the error left the run half way through a step, from where it cannot go on."""
    while error is not None:
        if any(frame.f_code in _STEPS for frame, _ in traceback.walk_tb(error.__traceback__)):
            return True
        error = error.__context__
    return False
