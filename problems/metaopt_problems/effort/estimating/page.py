"""The manager's page: the total and its chances, what drives it, similar work, and how such forecasts have fared.

Its charts are inline SVG, which prints sharply and needs no matplotlib.
"""

import math
from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from metaopt.core.arrays import Floats
from metaopt.reports.markup import render_page
from metaopt_problems.effort.estimating.estimates import Forecast
from metaopt_problems.effort.estimating.reasons import explain_total
from metaopt_problems.effort.estimating.wording import Wording, input_name, percent, rounded
from metaopt_problems.effort.validation.totals import Backtest, replay

# A chart's frame, in a picture of 720 by 222.
_LEFT = 72
_RIGHT = 700
_TOP = 14
_BOTTOM = 180

_MOST_LABELS = 6  # under a chart of bars
_MOST_ITEMS = 5
_MOST_INPUTS = 5
_MOST_DOTS = 600


@dataclass(frozen=True)
class ChartAxis:
    """Places the values from `low` to `high` between two coordinates of the picture."""

    low: float
    high: float
    start: float
    end: float
    log: bool = False

    @classmethod
    def around(cls, values: ArrayLike, start: float, end: float, log: bool = False) -> Self:
        least = float(np.min(values))
        most = float(np.max(values))
        if log:
            return cls(least / 1.3, most * 1.3, start, end, log)
        margin = 0.04 * (most - least) or 0.1 * most or 1.0
        return cls(max(least - margin, 0.0), most + margin, start, end)

    def __call__(self, values: ArrayLike) -> Floats:
        low = self._scaled(self.low)
        high = self._scaled(self.high)
        return (self.start + (self.end - self.start) * (self._scaled(values) - low) / (high - low)).round(1)

    def _scaled(self, values: ArrayLike) -> Floats:
        return np.log(values) if self.log else np.asarray(values)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Round values, each as its coordinate and its label."""
        if self.log:
            first = math.floor(math.log10(self.low))
            last = math.ceil(math.log10(self.high))
            digits = (1, 2, 5) if last - first < 4 else (1,)
            powers = range(first, last + 1, 1 + (last - first) // 8)
            values = [digit * 10.0**power for power in powers for digit in digits]
        else:
            rough = (self.high - self.low) / 8
            unit = 10.0 ** math.floor(math.log10(rough))
            step = next((digit * unit for digit in (1, 2, 5) if digit * unit >= rough), 10 * unit)
            values = [step * k for k in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]
        return [(float(self(value)), f"{value:,.10g}") for value in values if self.low <= value <= self.high]


@dataclass(frozen=True)
class BarAxis:
    """Spreads bars evenly across the frame, with the names of a few of them as its ticks."""

    names: list[str]

    @property
    def places(self) -> Floats:
        """The coordinate of each bar's middle."""
        count = len(self.names)
        return ChartAxis(-0.5, count - 0.5, _LEFT, _RIGHT)(np.arange(count))

    @property
    def width(self) -> float:
        return round(0.7 * (_RIGHT - _LEFT) / len(self.names), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        step = math.ceil(len(self.names) / _MOST_LABELS)
        return list(zip(self.places[::step], self.names[::step], strict=True))


def path(x: Floats, y: Floats) -> str:
    """The `points` of a polyline."""
    return " ".join(f"{one:g},{other:g}" for one, other in zip(x, y, strict=True))


def render(forecast: Forecast) -> str:
    """The page, as one file of HTML that loads nothing else."""
    document = forecast.document
    total = forecast.total
    basis = forecast.basis
    words = Wording(document)
    estimates = document["estimates"]
    amounts = np.array([(each["remaining"], each["spent"]) for each in estimates])
    _, first, counts = np.unique(amounts, axis=0, return_index=True, return_counts=True)  # equal items are one line
    chosen = np.argsort(-counts * amounts[first, 0], kind="stable")[:_MOST_ITEMS]
    fresh = ~total.informed
    largest = first[chosen].tolist()
    similar = forecast.precedents.similar(largest)
    return render_page(
        "metaopt_problems.effort.estimating",
        "report.html",
        rounded=rounded,
        percent=percent,
        input_name=input_name,
        document=document,
        words=words,
        today=date.today().isoformat(),
        frame={"left": _LEFT, "right": _RIGHT, "top": _TOP, "bottom": _BOTTOM},
        curve=_curve(forecast, words.scale),
        fresh=[each for each, is_fresh in zip(estimates, fresh, strict=True) if is_fresh],
        inputs=explain_total(basis, forecast.X[fresh], total.expected[fresh])[:_MOST_INPUTS] if fresh.any() else [],
        largest=[
            estimates[row] | {"count": count, "similar": alike}
            for row, count, alike in zip(largest, counts[chosen], similar, strict=True)
        ],
        periods=_periods(forecast, total.backtest, words.scale) if total.backtest and not total.spent else None,
        days=_days(forecast, words.scale) if total.spent else None,
        dots=_dots(forecast, words.scale),
    )


def _curve(forecast: Forecast, scale: float) -> dict[str, object]:
    """The chance of staying within each effort. A budget far outside the curve is left off it."""
    total = forecast.document["total"]
    chances = np.linspace(0.01, 0.97, 97)
    efforts = np.quantile(forecast.total.draws, chances) * scale
    budget = total.get("budget", np.nan) * scale
    width = np.ptp(efforts)
    near = [budget] if efforts[0] - width <= budget <= efforts[-1] + width else []
    x = ChartAxis.around([*efforts, *near], _LEFT, _RIGHT)
    y = ChartAxis(0, 100, _BOTTOM, _TOP)
    return {
        "x": x,
        "y": y,
        "line": path(x(efforts), y(100 * chances)),
        "marks": [(f"P{share}", x(total[f"p{share}"] * scale), y(share)) for share in (50, 80, 90)],
        "budget": x(budget) if near else None,
    }


def _periods(forecast: Forecast, backtest: Backtest, scale: float) -> dict[str, object]:
    """The actual effort of each past period, beside its forecast from the periods before it."""
    past = forecast.basis.past
    rows = forecast.basis.record.rows[backtest.starts]
    x = BarAxis([past.dates[row] if past.dates else f"row {row + 1:,}" for row in rows])
    y = ChartAxis.around(np.r_[0, backtest.actual, backtest.forecast] * scale, _BOTTOM, _TOP)
    gaps = backtest.actual / backtest.forecast - 1
    return {
        "x": x,
        "y": y,
        "bars": list(zip(x.places, y(backtest.actual * scale), strict=True)),
        "width": x.width,
        "line": path(x.places, y(backtest.forecast * scale)),
        "count": len(rows),
        "length": backtest.length,
        "is_dated": bool(past.dates),
        "overall": backtest.forecast.sum() / backtest.actual.sum(),
        "typical": np.median(np.abs(gaps)),
        "extremes": (gaps.min(), gaps.max()),
    }


def _days(forecast: Forecast, scale: float) -> dict[str, object] | None:
    """Releases like this one, with as many items begun and waiting, as they would have been forecast on past days."""
    past = forecast.basis.past
    record = forecast.basis.record
    started, closed = past.lifetimes
    begun = sum(each["spent"] > 0 for each in forecast.document["estimates"])
    waiting = len(forecast.X) - begun
    days = replay(record, started[record.rows], closed[record.rows], begun, waiting, forecast.total.level)
    if not days:
        return None
    actual, expected, low, high = np.array([day[1:] for day in days]).T * scale
    x = BarAxis([str(each.day) for each in days])
    y = ChartAxis.around(np.r_[0, actual, expected, high], _BOTTOM, _TOP)
    return {
        "x": x,
        "y": y,
        "marks": list(zip(x.places, y(actual), y(expected), y(low), y(high), strict=True)),
        "width": x.width,
        "count": len(days),
        "typical": np.median(np.abs(expected / actual - 1)),
        "held": int(((low <= actual) & (actual <= high)).sum()),
    }


def _dots(forecast: Forecast, scale: float) -> dict[str, object]:
    """Each past project's actual effort against its held-out estimate."""
    record = forecast.basis.record
    step = math.ceil(len(record.actual) / _MOST_DOTS)
    median = record.median[::step] * scale
    actual = record.actual[::step] * scale
    both = np.r_[median, actual]
    x = ChartAxis.around(both, _LEFT, _RIGHT, log=True)
    y = ChartAxis.around(both, _BOTTOM, _TOP, log=True)
    return {"x": x, "y": y, "points": list(zip(x(median), y(actual), strict=True)), "step": step}
