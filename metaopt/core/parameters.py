"""Parameters, declared once: validation, specs, help, sweeps and the reference all read the declaration."""

import math
import os
from dataclasses import dataclass, field, fields
from functools import cache
from types import NoneType
from typing import Any, dataclass_transform, get_args, get_type_hints

from metaopt.errors import InputError, unknown

_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class Parameter:
    """One declared parameter. If it is `optional`, None (`auto` in a spec) leaves the choice to the plugin."""

    name: str
    type: type
    optional: bool
    default: Any
    help: str = ""
    low: float | None = None
    high: float | None = None
    tune: tuple[float, float] | None = None
    log: bool = False
    choices: tuple[str, ...] = ()

    @property
    def legal(self) -> str:
        """The legal values, in words."""
        if self.choices:
            return "one of " + ", ".join(self.choices)
        kind = {bool: "true or false", int: "a whole number", float: "a number"}.get(self.type, "text")
        if self.low is not None and self.high is not None:
            return f"{kind} from {self.low:,} to {self.high:,}"
        if self.low is not None:
            return f"{kind}, at least {self.low:,}"
        return kind if self.high is None else f"{kind}, at most {self.high:,}"

    @property
    def tuning(self) -> Any:
        """What a sweep tries by default, as a `Real`, `Integer` or `Choice`. None if nothing is declared."""
        from metaopt.core.spaces.variables import Choice, Integer, Real  # NumPy, which `--help` does not wait for

        if self.choices or self.type is bool:
            return Choice(self.choices or (False, True))
        return self.tune and (Integer if self.type is int else Real)(*self.tune, log=self.log)

    def convert(self, value: object) -> Any:
        """The value, or its text, as the declared type; refused if it is not legal."""
        word = str(value).strip().lower()
        if self.optional and (value is None or word == "auto"):
            return None
        try:
            return self._convert(value, word)
        except (KeyError, TypeError, ValueError, OverflowError):
            raise InputError(f"{self.name} must be {self.legal}, not {value!r}") from None

    def _convert(self, value: Any, word: str) -> Any:
        if self.type is bool:
            return _TRUTH[word]
        if self.choices:
            return {choice.lower(): choice for choice in self.choices}[word]
        if self.type is str:
            return str(value) if isinstance(value, int | float) else os.fspath(value)
        number = int(word) if word.isdecimal() else float(word)
        too_low = self.low is not None and number < self.low
        too_high = self.high is not None and number > self.high
        if too_low or too_high or not math.isfinite(number) or (self.type is int and number != int(number)):
            raise ValueError(word)
        return self.type(number)


def param(
    default: Any,
    help: str,
    *,
    low: float | None = None,
    high: float | None = None,
    tune: tuple[float, float] | None = None,
    log: bool = False,
    choices: tuple[str, ...] = (),
) -> Any:
    """Declare a field of a plugin: legal from `low` to `high`, and swept over `tune`, on a `log` scale or not."""
    declared = {"help": help, "low": low, "high": high, "tune": tune, "log": log, "choices": choices}
    return field(default=default, metadata=declared)


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Plugin:
    """Every subclass is a frozen dataclass whose fields are bool, int, float or str parameters."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True)(cls)

    def __post_init__(self) -> None:
        for name, parameter in parameters(type(self)).items():
            if getattr(self, name) is not parameter.default:
                object.__setattr__(self, name, parameter.convert(getattr(self, name)))
        self.check()

    def check(self) -> None:
        """Raise `InputError` if the parameters, each legal alone, do not go together."""

    @property
    def declared(self) -> dict[str, Parameter]:
        """Every parameter's declaration."""
        return parameters(type(self))

    @property
    def settings(self) -> dict[str, Any]:
        """Every parameter's value."""
        return {name: getattr(self, name) for name in parameters(type(self))}

    @property
    def changed(self) -> dict[str, Any]:
        """The values that are not the defaults."""
        declared = self.declared
        return {name: value for name, value in self.settings.items() if value != declared[name].default}


def parameters(plugin: Any) -> dict[str, Parameter]:
    """The parameters that a plugin class declares, by name."""
    return _declared(plugin)


@cache
def _declared(plugin: Any) -> dict[str, Parameter]:
    hints = get_type_hints(plugin)
    declared = {}
    for each in fields(plugin):
        kinds = get_args(hints[each.name]) or (hints[each.name],)
        kind = next(kind for kind in kinds if kind is not NoneType)
        declared[each.name] = Parameter(each.name, kind, NoneType in kinds, each.default, **each.metadata)
    return declared


def configure(plugin: Any, name: str, settings: dict[str, Any]) -> Any:
    """An instance of a plugin class, with errors that say which plugin refused."""
    for key in settings:
        if key not in parameters(plugin):
            raise unknown(f"{name} parameter", key, parameters(plugin))
    try:
        return plugin(**settings)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
