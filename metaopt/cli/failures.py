"""How a command ends when it cannot go on."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

import click

from metaopt.cli import output
from metaopt.errors import INTERRUPTED, InputError, was_interrupted, with_notes


@contextmanager
def one_message() -> Iterator[None]:
    """Bad input, a full disk and the like end a command with one message. A fault of ours keeps its traceback."""
    try:
        yield
    except (click.exceptions.Exit, click.ClickException):
        raise
    except BaseException as error:
        if was_interrupted(error):
            output.inform("Interrupted.")
            raise click.exceptions.Exit(INTERRUPTED) from None
        message = _explain(error)
        if message is None:
            raise
        raise click.ClickException(output.printable(message)) from error


def _explain(error: BaseException) -> str | None:
    if isinstance(error, InputError):
        return with_notes(error)
    if isinstance(error, MemoryError):
        return f"out of memory ({error})" if str(error) else "out of memory"
    if isinstance(error, OSError) and error.errno != errno.EPIPE:  # click ends quietly on a broken pipe
        path = error.filename2 or error.filename
        return f"{path}: {error.strerror}" if path else error.strerror or str(error)
    return None
