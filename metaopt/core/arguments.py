"""Refusing a call of one of our classes that does not fit its signature, in the words that the user wrote."""

import inspect
from functools import wraps
from typing import Any, TypeVar

from metaopt.errors import InputError, unknown

Class = TypeVar("Class", bound=type)


def checks_arguments(cls: Class) -> Class:
    """Make a class answer an unknown, missing or surplus argument with an `InputError` that names the class."""
    init = cls.__init__  # type: ignore[misc]

    @wraps(init)
    def checked(self: object, /, *args: Any, **keywords: Any) -> None:
        try:
            init(self, *args, **keywords)
        except TypeError:
            _refuse_misfit(type(self).__name__, inspect.signature(init.__get__(self)), args, keywords)
            raise

    cls.__init__ = checked  # type: ignore[misc]
    return cls


def _refuse_misfit(name: str, signature: inspect.Signature, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    for keyword in keywords:
        if keyword not in signature.parameters:
            raise unknown(f"{name} keyword", keyword, signature.parameters) from None
    try:
        signature.bind(*args, **keywords)
    except TypeError as error:
        listed = signature.parameters.values()
        words = [f"{each.name}=" if each.kind is each.KEYWORD_ONLY else each.name for each in listed]
        raise InputError(f"{name}: {error}; it is written {name}({', '.join(words)})") from None
