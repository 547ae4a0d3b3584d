"""Functions, arguments, results and errors as bytes, for another process."""

import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cloudpickle

from metaopt.errors import InputError


class NotPortable(InputError):
    """The work cannot reach a worker, so no call of it is to blame."""


def pack(work: Any) -> bytes:
    """Pickle it, lambdas and closures too, or raise `NotPortable`."""
    try:
        return cloudpickle.dumps(work)
    except Exception as error:
        raise NotPortable(f"workers need an objective that can be sent to another process: {error}") from error


def can_travel(work: Any) -> bool:
    """Whether it can be sent to another process."""
    with suppress(NotPortable):
        return bool(pack(work))
    return False


def load(packed: bytes) -> Any:
    """The inverse of `pack`."""
    try:
        return pickle.loads(packed)
    except Exception as error:
        raise NotPortable(f"the workers cannot load the objective: {error}") from error


def answer(call: Callable[[], Any]) -> bytes:
    """What a call returns or raises, for `read_answer`."""
    try:
        return cloudpickle.dumps((call(), None))
    except BaseException as error:
        return cloudpickle.dumps((None, portable(error)))
    finally:
        for stream in sys.stdout, sys.stderr:  # a worker may be killed at any time
            with suppress(OSError, ValueError, AttributeError):
                stream.flush()


def read_answer(packed: bytes) -> Any:
    """Return what the call behind `answer` returned, or raise what it raised."""
    value, error = pickle.loads(packed)
    if error is not None:
        raise error
    return value


def portable(error: BaseException) -> BaseException:
    """Make an error travel with its class, attributes and traceback; or if it cannot, at least with its text."""
    from tblib import pickling_support

    try:
        pickling_support.install(error)
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return portable(RuntimeError(f"{type(error).__name__}: {error}").with_traceback(error.__traceback__))
    return error
