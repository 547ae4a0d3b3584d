"""The one exception for bad input, and help in wording it."""

from collections.abc import Iterable
from difflib import get_close_matches

INTERRUPTED = 130  # the shell's exit status for Ctrl-C


class InputError(ValueError):
    """Something the user gave cannot be used. The command line prints the message without a traceback."""


class InputWarning(UserWarning):
    """Something the user gave can be read in two ways, or is probably not what they meant."""


def was_interrupted(error: BaseException | None) -> bool:
    """Whether Ctrl-C is behind an error: numba and others wrap a KeyboardInterrupt in errors of their own."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


def why_stopped(error: BaseException) -> str:
    """The message of a run that an exception ended."""
    return "interrupted" if was_interrupted(error) else "stopped by an error"


def with_notes(error: BaseException) -> str:
    """An error's message with its notes, such as the point at which it arose, on one line."""
    return ", ".join([str(error), *getattr(error, "__notes__", ())])


def unknown(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a name that is not among the valid ones, with the nearest of them."""
    names = sorted(valid)
    if not names:
        return InputError(f"unknown {kind} {name!r}: there are none to choose from")
    by_case = {choice.lower(): choice for choice in names}
    nearest = [by_case[match] for match in get_close_matches(name.lower(), by_case, cutoff=0.5)]
    hint = f"Did you mean {' or '.join(nearest)}? " if nearest else ""
    return InputError(f"unknown {kind} {name!r}. {hint}Choose from: {', '.join(names)}")
