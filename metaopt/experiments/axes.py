"""The values that a parameter takes, as a grid or a range, and the settings that those give."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from metaopt.core.parameters import Parameter
from metaopt.errors import InputError, unknown
from metaopt.experiments.plan import check_size

SAMPLERS = ("sobol", "lhs")
RANGE_KEYS = {"low", "high", "log"}

_NUMBERS = re.compile(r"[\d.,][-+\d.,eE ]*")
_SPAN = re.compile(r"([-+]?\d{1,18})\s*\.\.\s*([-+]?\d{1,18})")
_RANGE = re.compile(r"(?:([^:]+):([^:]+)(?::\s*(log|linear)\s*)?|(log|linear))", re.IGNORECASE)


@dataclass(frozen=True)
class Range:
    """Values to sample. What is left out is taken from the parameter's declared tuning range."""

    low: float | None = None
    high: float | None = None
    log: bool | None = None


@dataclass(frozen=True)
class Span:
    """A checked range of one parameter."""

    low: float
    high: float
    log: bool
    whole: bool

    def at(self, share: float) -> float:
        """The value at a share of the way, rounded so that a spec stays readable."""
        margin = 0.5 if self.whole else 0.0  # so that each whole number gets its share
        low, high = self.low - margin, self.high + margin
        if self.log:
            value = math.exp((1 - share) * math.log(low) + share * math.log(high))
            scale = min(value, high - low)
        else:
            value = (1 - share) * low + share * high
            scale = high / 2 - low / 2  # halved first, since the width may overflow
        value = round(value) if self.whole else round(value, 4 - math.floor(math.log10(scale or 1)))
        return min(max(value, self.low), self.high)


Axis = Span | list[Any]


def read_options(options: Iterable[str]) -> dict[str, Any]:
    """The `vary` mapping of `KEY=VALUES` words. A key alone asks for its declared range."""
    vary: dict[str, Any] = {}
    for option in options:
        if not isinstance(option, str):
            raise InputError(f"write what to vary like 'pop=20,40,80', not {option!r}")
        last = next(reversed(vary), "")
        if vary.get(last) is not None and _NUMBERS.fullmatch(option):
            vary[last] += f",{option}"  # `pop=20, 40, 80` reaches a command as three words
            continue
        key, equals, values = (part.strip() for part in option.partition("="))
        if not key:
            raise InputError(f"cannot read {option!r}: write what to vary as one word, like pop=20,40,80")
        if key in vary:
            raise InputError(f"{key} is varied twice: list all its values at once, as in {key}=20,40,80")
        vary[key] = values if equals else None
    return vary


def read_axis(parameter: Parameter, given: Any) -> Axis:
    """From a list of values, a `Range`, a mapping of its fields, text as on the command line, or None."""
    name, is_number = parameter.name, parameter.type in (int, float)
    if isinstance(given, str):
        given = _read_text(given, name) if is_number else split_list(given, name)
    elif isinstance(given, Mapping):
        if strays := given.keys() - RANGE_KEYS:
            raise unknown(f"key in the range of {name}", min(map(str, strays)), RANGE_KEYS)
        given = Range(**given)
    if given is None or (isinstance(given, Range) and given == Range()):
        if parameter.choices or parameter.type is bool:
            return list(parameter.choices or (False, True))
        given = Range()
    if isinstance(given, Range):
        return _span(parameter, given)
    values = list(given) if isinstance(given, Iterable) else [given]
    if not values:
        raise InputError(f"{name} has no values")
    return values


def _read_text(text: str, name: str) -> Range | list[str]:
    found = _RANGE.fullmatch(text.strip())
    if found:
        scale = found[3] or found[4]
        return Range(found[1], found[2], None if scale is None else scale.lower() == "log")  # type: ignore[arg-type]
    if ":" in text or re.search(r"\.\d+\.\.|\.\.-?\d*\.\d", text):
        raise InputError(f"cannot read {name}={text}: write a range as LOW:HIGH or LOW:HIGH:log, and a grid as 1,2,4")
    return listed_values(text, name)


def listed_values(text: str, name: str) -> list[str]:
    """Each value of a list such as `20,40,80` or `1..5,8`, as text."""
    values: list[str] = []
    for item in split_list(text, name):
        span = _SPAN.fullmatch(item)
        if span and int(span[1]) <= int(span[2]):
            check_size(len(values) + int(span[2]) - int(span[1]) + 1)
            values += map(str, range(int(span[1]), int(span[2]) + 1))
        elif ".." in item:
            raise InputError(f"cannot read {name}={item}: a..b takes whole numbers, the lower first, as in 1..24")
        else:
            values.append(item)
    return values


def split_list(text: str, name: str) -> list[str]:
    items = [item.strip() for item in text.split(",") if item.strip()]
    if not items:
        raise InputError(f"{name} has no values; write them like {name}=20,40,80")
    return items


def _span(parameter: Parameter, given: Range) -> Span:
    name = parameter.name
    if parameter.type not in (int, float):
        raise InputError(f"{name} is {parameter.legal}, so it has no range: list its values, as in {name}=a,b")
    if parameter.tune is None and (given.low is None or given.high is None):
        raise InputError(f"{name} declares no tuning range: give one as {name}=LOW:HIGH, or values as {name}=1,2,4")
    ends = zip((given.low, given.high), parameter.tune or (None, None), strict=True)
    low, high = (parameter.convert(declared if end is None else end) for end, declared in ends)
    if low is None or high is None or not low < high:
        raise InputError(f"the range of {name} must go from a lower number to a higher one, not from {low} to {high}")
    declared_log = parameter.log and given.low is None and given.high is None
    log = declared_log if given.log is None else Parameter("log", bool, False, False).convert(given.log)
    if log and low <= 0:
        raise InputError(f"a logarithmic range of {name} must start above 0, not at {low}")
    return Span(low, high, log, parameter.type is int)


def count_settings(axes: Iterable[Axis], samples: int) -> int:
    sizes = [len(axis) if isinstance(axis, list) else None for axis in axes]
    return math.prod(size for size in sizes if size is not None) * (samples if None in sizes else 1)


def settings(axes: Mapping[str, Axis], samples: int, sampler: str, seed: int) -> Iterator[dict[str, Any]]:
    """Every combination of the grids, with each of `samples` points that cover all the ranges together."""
    grids = {name: axis for name, axis in axes.items() if isinstance(axis, list)}
    spans = {name: axis for name, axis in sorted(axes.items()) if isinstance(axis, Span)}
    shares = _sample(len(spans), samples, sampler, seed) if spans else [[]]
    points = [{name: span.at(share) for (name, span), share in zip(spans.items(), row, strict=True)} for row in shares]
    for values, point in product(product(*grids.values()), points):
        chosen = dict(zip(grids, values, strict=True)) | point
        yield {name: chosen[name] for name in axes}


def _sample(dim: int, samples: int, sampler: str, seed: int) -> Sequence[Sequence[float]]:
    from scipy.stats import qmc

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The balance properties")  # of Sobol's points, unless they are a power of two
        return (qmc.Sobol if sampler == "sobol" else qmc.LatinHypercube)(dim, rng=seed).random(samples).tolist()
