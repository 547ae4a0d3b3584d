"""What each parameter of a sweep does, alone and in pairs."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from metaopt.reports.drawing import (
    WIDTH,
    Figure,
    add_legend,
    grid_shape,
    label,
    legend_shape,
    panels,
    spans_decades,
    style,
    use_logs,
)
from metaopt.reports.markup import Table
from metaopt.reports.results import Varied
from metaopt.reports.standings import Standings
from metaopt.reports.words import number

_MAX_LEVELS = 12  # past this, numbers are put in bins
_MAX_LINES = 7
_MAX_MAPS = 6
_PLACE = "% of runs that do better"


@dataclass(frozen=True)
class Factor:
    """A varied parameter, with its values sorted into a few levels."""

    varied: Varied
    levels: pd.Series  # the level of each run that has the parameter
    names: list[str]  # of the levels

    @classmethod
    def of(cls, varied: Varied, values: pd.Series) -> "Factor":
        numbers = pd.to_numeric(values.astype(str), errors="coerce")
        if numbers.isna().any():
            codes, words = pd.factorize(values.astype(str))
            return cls(varied, pd.Series(codes, values.index), list(words))
        distinct = np.unique(numbers)
        count = len(distinct)
        # Sampled values are unequally spaced, and each comes with its own values of the other parameters.
        is_grid = count <= _MAX_LEVELS or (count <= 2 * _MAX_LEVELS and (distinct % 1 == 0).all())
        bins = np.array_split(distinct, count if is_grid else min(8, round(count**0.5)))
        codes = np.searchsorted([members[-1] for members in bins], numbers)
        names = [_short(part[0]) + (f"–{_short(part[-1])}" if len(part) > 1 else "") for part in bins]
        return cls(varied, pd.Series(codes, values.index), names)


def _short(value: float) -> str:
    return f"{value:.0f}" if value % 1 == 0 or abs(value) >= 1000 else f"{value:.3g}"


class Effects:
    """A sweep's parameters, the most influential first."""

    def __init__(self, standings: Standings) -> None:
        self.standings, self.runs = standings, standings.runs
        rows = standings.results.rows.reset_index(drop=True)
        given = {item: rows[item.column].dropna() for item in standings.results.varied}
        factors = [Factor.of(item, values) for item, values in given.items() if values.nunique() > 1]
        self.shares = {factor.varied: self._share(factor) for factor in factors}
        self.factors = sorted(factors, key=lambda factor: (factor.varied.of_case, -self.shares[factor.varied]))

    def _share(self, factor: Factor) -> float:
        """The share of the variance in the runs' ranks that the levels explain, less what chance would (Kelley's ε²)."""
        runs = self.runs.loc[factor.levels.index]
        ranks = runs["gap"].fillna(runs["tied"]).rank() if factor.varied.of_case else runs["place"]
        freedom = len(ranks) - len(factor.names)
        if freedom < 1 or not ranks.var() > 0:
            return 0.0
        left = ((ranks - ranks.groupby(factor.levels).transform("mean")) ** 2).sum() / freedom
        return max(0.0, 1 - left / ranks.var())

    def _response(self, *factors: Factor) -> tuple[pd.Series, str, bool]:
        """What is plotted against some parameters, its name, and whether higher is better.

        Scores of different cases are not comparable, so settings are then compared by their place within each case.
        """
        runs = self.runs
        if len(self.standings.cases) > 1 and not all(factor.varied.of_case for factor in factors):
            return 100 * runs["place"], _PLACE, False
        if runs["optimum"].notna().all():
            return runs["gap"].clip(lower=runs["floor"]), "gap to the optimum", False
        return runs["sign"] * runs["tied"], self.standings.design.score.noun, bool((runs["sign"] < 0).all())

    def table(self) -> Table:
        rows = []
        for factor in self.factors:
            response, name, higher = self._response(factor)
            medians = response.groupby(factor.levels).median().sort_values(ascending=not higher)
            ends = [medians.index[medians == medians.iloc[end]] for end in (0, -1)]
            best, worst = (", ".join(factor.names[int(level)] for level in levels) for levels in ends)
            figures = [number(medians.iloc[0], 3), number(medians.iloc[-1], 3), f"{self.shares[factor.varied]:.0%}"]
            rows.append([factor.varied.column, name, best, worst, *figures])
        header = ["Parameter", "Measure", "Best at", "Worst at", "Best median", "Worst median", "Explains"]
        caption = (
            "Medians over all runs at each value, whatever the other parameters. "
            "The last column is the share of the variance in the runs' ranks that the parameter explains alone."
        )
        return Table("Effects of the parameters", caption, header, rows, text_columns=4)

    def _lines(self, factor: Factor) -> pd.Series:
        """Which line each run belongs to: different algorithms, or different problems, are not pooled."""
        runs = self.runs.loc[factor.levels.index]
        algorithm, problem = (runs[column].str.partition(":")[0] for column in ("competitor", "case"))
        return algorithm + " on " + problem if factor.varied.of_case else algorithm

    def figure(self) -> Figure:
        lines = [self._lines(factor) for factor in self.factors]
        names = list(dict.fromkeys(name for line in lines for name in line.unique()[:_MAX_LINES]))
        shape = grid_shape(len(self.factors))

        def draw(axes: Any) -> None:
            figure = axes.figure
            for panel, factor, line in zip(panels(axes, len(lines), shape), self.factors, lines, strict=True):
                self._draw_effect(panel, factor, line[line.isin(names)], names)
            if len(names) > 1:
                add_legend(figure, names, names)

        caption = "Each parameter's effect, over all values of the others: the median run, and the middle half of runs."
        height = shape[0] * 3.4 + (legend_shape(names)[1] if len(names) > 1 else 0)
        return Figure("effects", caption, draw, (min(WIDTH, 2 + 5 * shape[1]), height))

    def _draw_effect(self, axes: Any, factor: Factor, line: pd.Series, names: list[str]) -> None:
        response, name, _ = self._response(factor)
        found = response[line.index].groupby([line, factor.levels[line.index]]).quantile([0.25, 0.5, 0.75]).unstack()
        found = found.where(np.isfinite(found))
        for line_name, part in found.groupby(level=0):
            levels, look = part.index.get_level_values(1), style(names.index(line_name))
            axes.fill_between(levels, part[0.25], part[0.75], color=look["color"], alpha=0.15, linewidth=0)
            axes.plot(levels, part[0.5], **look, marker="o", markersize=4)
        if name == _PLACE:
            axes.set_ylim(0, 100)
        elif spans_decades(found.to_numpy().ravel()):
            use_logs(axes, "y")
        axes.set_ylabel(name)
        _label_levels(axes.xaxis, factor)

    def heat_maps(self) -> Figure | None:
        met = [pair for pair in combinations(self.factors, 2) if pair[0].levels.index.isin(pair[1].levels.index).any()]
        pairs = sorted(met, key=lambda pair: -sum(self.shares[factor.varied] for factor in pair))[:_MAX_MAPS]
        if not pairs:
            return None
        shape = grid_shape(len(pairs), most_columns=2)

        def draw(axes: Any) -> None:
            for panel, pair in zip(panels(axes, len(pairs), shape), pairs, strict=True):
                self._draw_map(panel, *pair)

        caption = "The median run for each pair of values. Light is better, and white was not tried or failed."
        if len(pairs) < len(met):
            caption += f" Shown: the {len(pairs)} pairs of {len(met)} with the largest effects."
        return Figure("heat-maps", caption, draw, (min(WIDTH, 2 + 5 * shape[1]), shape[0] * 4.2))

    def _draw_map(self, axes: Any, across: Factor, up: Factor) -> None:
        response, name, higher = self._response(across, up)
        medians = response.groupby([up.levels, across.levels]).median().unstack()
        values = medians.reindex(index=range(len(up.names)), columns=range(len(across.names))).to_numpy()
        values = np.ma.masked_invalid(values)
        scale = "log" if spans_decades(values.compressed()) and name != _PLACE else "linear"
        colours = "viridis" if higher else "viridis_r"
        image = axes.imshow(values, origin="lower", aspect="auto", cmap=colours, norm=scale, interpolation="none")
        axes.figure.colorbar(image, ax=axes, label=name)
        if max(values.shape) <= 6:
            for (row, column), value in np.ma.ndenumerate(values):
                ink = "black" if (image.norm(value) > 0.55) == higher else "white"
                axes.text(column, row, number(value, 3), ha="center", va="center", color=ink, fontsize=8)
        axes.grid(False)
        _label_levels(axes.xaxis, across)
        _label_levels(axes.yaxis, up)


def _label_levels(axis: Any, factor: Factor) -> None:
    step = 1 + (len(factor.names) - 1) // _MAX_LEVELS
    names = [label(name, 20) for name in factor.names[::step]]
    slanted = axis.axis_name == "x" and sum(len(name) + 2 for name in names) > 34
    look = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axis.set_ticks(range(0, len(factor.names), step), names, fontsize=9, **look)
    axis.set_label_text(factor.varied.column)
