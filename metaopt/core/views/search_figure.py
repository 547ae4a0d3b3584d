"""The figure of a run with one value: its convergence, each variable against the value, and the best of its arrays."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from metaopt.core.arrays import Bools, Floats, Ints
from metaopt.core.evaluations import Evaluations
from metaopt.core.spaces.space import ASINH, LOG, Space
from metaopt.core.spaces.variables import Binary, Permutation, Subset, Variable, Weights
from metaopt.core.views import charts
from metaopt.core.views.charts import COLOURS, HUGE, elided
from metaopt.errors import InputError, unknown

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from metaopt.core.result import Result

Panel = Callable[["Axes"], None]

_MOST_VARIABLES = 12  # that each get a panel unasked
_FIRST_VARIABLES = 4  # that get one if there are more
_MOST_ASKED = 48
_MOST_ARRAYS = 4
_MOST_LABELS = 40  # along the whole width
_LABEL_LETTERS = 22  # that fit under one of four panels
_MOST_LISTED = 10  # items in a title
_SKIPPED = 500  # the scale leaves out one evaluation in so many, at the start
_FIRST_GUESSES = 10  # evaluations whose values set a linear scale; later ones may already crowd around the best
_MOST_STRETCH = 20  # of that scale by worse values, past which they are left off it
_SLANTED: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor", "fontsize": 8}


@dataclass(frozen=True)
class ValueAxis:
    """The axis of the value, which the panels share. It shows the gap to an optimum that is known."""

    label: str
    optimum: float | None
    is_log: bool
    low: float
    high: float
    worse_edge: float  # 0 for the bottom, and 1 for the top

    @classmethod
    def of(cls, result: "Result", table: Evaluations, label: str) -> "ValueAxis":
        """Choose the scale. It leaves out a long run's first guesses, and if it is linear a few very bad values."""
        start = result.nfev // _SKIPPED
        values = table.values[np.isfinite(table.values[:, 0]) & (table.ids >= start), 0]
        bests = result.history[max(result.history[:, 0].searchsorted(start, "right") - 1, 0) :, 1]
        values = np.concatenate([values, bests]).clip(-HUGE, HUGE)
        sign = table.signs[0]
        if table.optimum is not None:
            values = np.abs(values - table.optimum)
            label += ", less the known optimum"
            sign = 1.0
        edge = float(sign > 0)
        if not len(values):
            return cls(label, table.optimum, False, 0.0, 1.0, edge)
        if sign > 0 and values.min() >= 0 and charts.spans_decades(values[values > 0]):
            low = max(values[values > 0].min() / (1 if values.min() else 10), 1e-250)
            return cls(label, table.optimum, True, low, values.max(), edge)
        costs = sign * values
        typical = np.quantile(costs[:_FIRST_GUESSES], 0.75, method="lower")
        worst = costs.max()
        if worst - costs.min() > _MOST_STRETCH * (typical - costs.min()) > 0:
            worst = typical + 3 * (typical - costs.min())
        low, high = sorted([sign * costs.min(), sign * worst])
        return cls(label, table.optimum, False, low, high, edge)

    def heights(self, values: Floats) -> Floats:
        """Where values are drawn. Those that are off the scale lie at its end."""
        return self._measured(values).clip(self.low, self.high)

    def are_off(self, values: Floats) -> Bools:
        """Which values are too bad for the scale."""
        measured = self._measured(values)
        return measured > self.high if self.worse_edge else measured < self.low

    def _measured(self, values: Floats) -> Floats:
        values = values.clip(-HUGE, HUGE)
        return values if self.optimum is None else np.abs(values - self.optimum)

    def put_on(self, axes: "Axes") -> None:
        if self.is_log:
            charts.use_logs(axes, "y", ticks=5)
        axes.update_datalim([(1.0, self.low), (1.0, self.high)], updatex=False)
        axes.set_ymargin(0.08)  # with room for the marks of failures


class SearchPanels:
    """Draws the panels of one result. `label` names its value."""

    def __init__(self, result: "Result", table: Evaluations, label: str = "value") -> None:
        self.result = result
        self.table = table
        self.space = table.space
        self.axis = ValueAxis.of(result, table, label)
        self.rows = charts.some_rows(len(table.points))

    def convergence(self, axes: "Axes") -> None:
        """The best value so far, over the evaluations."""
        self._dots(axes, self.table.ids.astype(float) + 1, self.rows)
        evals, values = self.result.history[~self.axis.are_off(self.result.history[:, 1])].T
        if len(evals):
            look = {"color": COLOURS[1], "marker": "D", "markevery": [-1], "markeredgecolor": "white"}
            axes.step(evals, self.axis.heights(values), where="post", label="best so far", **look)  # type: ignore[arg-type]
        # Most runs make nearly all their gain early, which a linear axis would squeeze against its edge.
        charts.count_evaluations(axes, in_logs=self.result.nfev >= 1000 and not self.axis.is_log)
        axes.set_ylabel(elided(self.axis.label, 60), wrap=True)

    def variable(self, j: int, axes: "Axes") -> None:
        """The value against one coordinate, where that is active."""
        space = self.space
        numbers = self.table.points[:, j].clip(-HUGE, HUGE)
        if j in space.choices or (space.binned[j] and space.levels[j] <= 3):  # side by side, so that dots show
            width = 0.3 * (space.grids[j].step if j in space.grids else 1)
            numbers = numbers + width * (np.random.default_rng(0).random(len(numbers)) - 0.5)
        self._dots(axes, numbers, self.rows[space.active(self.table.points[self.rows])[:, j]])
        if np.isfinite(self.result.fun) and space.active(self.result.row)[j]:
            place = self.result.row[j].clip(-HUGE, HUGE)
            height = self.axis.heights(np.array([self.result.fun]))
            axes.plot(place, height, "D", color=COLOURS[1], markeredgecolor="white", markersize=7)
        _mark_range(axes, space, j)
        axes.set_xlabel(_axis_label(space.name(j)))

    def profile(self, coordinates: Ints, axes: "Axes") -> None:
        """Where the best point lies along each of many coordinates."""
        best = self.result.row[coordinates]
        is_bounded = np.isfinite([self.space.lower, self.space.upper]).all()
        if is_bounded:
            best = self.space.to_unit(self.result.row)[coordinates]
            axes.set_yticks([0, 1], ["low", "high"])
            axes.set_ylim(-0.08, 1.08)
        shown = charts.some_rows(len(best))
        axes.plot(shown, best[shown], "D", color=COLOURS[1], markersize=4 if len(best) < 100 else 2.5)
        named = range(0, len(best), 1 + (len(best) - 1) // _MOST_LABELS)
        axes.set_xticks(named, [elided(self.space.name(int(coordinates[k])), 12) for k in named], **_SLANTED)
        axes.set_title(f"The best point's {len(best):,} variables" + (", between their bounds" if is_bounded else ""))

    def residuals(self, axes: "Axes") -> None:
        assert self.table.residuals is not None
        shown = charts.some_rows(len(self.table.residuals))
        axes.axhline(0, color=charts.FAINT, linewidth=1)
        axes.plot(shown, self.table.residuals[shown], "o", markersize=3)
        axes.locator_params("x", integer=True)
        axes.set(xlabel="index", ylabel="residual", title="The best point's residuals")

    def _dots(self, axes: "Axes", across: Floats, rows: Ints) -> None:
        """Draw evaluations, the later the darker. Failures and values off the scale are marked along the worse edge."""
        self.axis.put_on(axes)
        table = self.table
        heights = self.axis.heights(table.values[:, 0])
        has_failed = np.isnan(heights[rows])
        is_off = self.axis.are_off(table.values[rows, 0])
        is_drawn = ~has_failed & ~is_off
        size = 16 if len(self.rows) < 300 else 6
        if len(outside := rows[is_drawn & ~table.feasible[rows]]):
            axes.scatter(across[outside], heights[outside], size, "none", edgecolors=charts.FAINT, label="infeasible")
        if len(inside := rows[is_drawn & table.feasible[rows]]):
            shades = charts.shades(table.ids[inside] / max(table.nfev, 1))
            label = "evaluations, the later the darker" if table.whole else "improvements"
            axes.scatter(across[inside], heights[inside], size, shades, linewidths=0, label=label)
        arrow = "^" if self.axis.worse_edge else "v"
        self._mark_edge(axes, across[rows[is_off]], arrow, COLOURS[5], "off the scale")
        self._mark_edge(axes, across[rows[has_failed]], "x", COLOURS[3], "failed")

    def _mark_edge(self, axes: "Axes", across: Floats, marker: str, colour: str, label: str) -> None:
        if len(across):
            edge = np.full(len(across), 0.02 + 0.96 * self.axis.worse_edge)
            axes.plot(
                across, edge, marker, color=colour, markersize=4, transform=axes.get_xaxis_transform(), label=label
            )


def search_figure(
    result: "Result", variables: Iterable[str] | None, subject: str = "", label: str = "value"
) -> "Figure":
    """Draw a run. `variables` are those that get a panel, `subject` names the problem, and `label` its value."""
    table = result.table
    panels = SearchPanels(result, table, label)
    space = table.space
    arrays = [(name, each, cells) for name, each, cells in space.slots if _is_drawn_whole(each)]
    is_single: Bools = space.lower < space.upper
    for _, _, cells in arrays:
        is_single[cells] = False
    singles = np.flatnonzero(is_single)

    wide: list[Panel] = []
    if np.isfinite(result.row).all():
        active = space.active(result.row)
        chosen = [(name, each, cells) for name, each, cells in arrays if active[cells.start]][:_MOST_ARRAYS]
        wide += [partial(_draw_array, name, each, result.row[cells]) for name, each, cells in chosen]
        if table.residuals is not None:
            wide.append(panels.residuals)
        if len(singles) > _MOST_VARIABLES:
            singles = singles[active[singles]]
        if len(singles) > _MOST_VARIABLES:
            wide.append(partial(panels.profile, singles))
    if variables is not None:
        singles = _coordinates(space, variables)
    elif len(singles) > _MOST_VARIABLES:
        singles = singles[:_FIRST_VARIABLES]
    rows, columns = charts.grid_shape(len(singles), 4) if len(singles) != 4 else (1, 4)

    heights = [3.0] + [1.9] * (len(wide) + rows)
    with charts.new_figure((charts.RESULT_WIDTH, sum(heights) + 1.0)) as figure:
        grid = figure.add_gridspec(len(heights), columns, height_ratios=heights)
        top = figure.add_subplot(grid[0, :])
        panels.convergence(top)
        top.set_title(f"{charts.heading(result.algo, subject)}: {_outcome(result)}")
        for row, panel in enumerate(wide, 1):
            panel(figure.add_subplot(grid[row, :]))
        for k, j in enumerate(singles.tolist()):
            axes = figure.add_subplot(grid[1 + len(wide) + k // columns, k % columns])
            panels.variable(j, axes)
            axes.tick_params(labelleft=k % columns == 0)
            axes.set_ylim(top.get_ylim())
        charts.add_key(figure, [top], table.shortfall if table.whole else "")
    return figure


def _outcome(result: "Result") -> str:
    found = f"best {result.fun:.6g}" if result.success else "nothing valid"
    if result.fun_stderr is not None:
        found += f" ± {result.fun_stderr:.2g}"
    return f"{found} after {result.nfev:,} evaluations"


def _coordinates(space: Space, variables: Iterable[str]) -> Ints:
    """The coordinates that these names stand for. The name of an array or an option stands for all that is in it."""
    places: dict[str, list[int]] = {}
    for name, _, cells in space.slots:
        words = name.split(".")
        for count in range(1, len(words) + 1):
            places.setdefault(".".join(words[:count]), []).extend(range(cells.start, cells.stop))
    places |= {name: [j] for j, name in enumerate(space.names)}
    chosen: list[int] = []
    for name in variables if np.iterable(variables) and not isinstance(variables, str) else [variables]:
        if str(name) not in places:
            raise unknown("variable", str(name), places)
        chosen += places[str(name)]
    if len(chosen) > _MOST_ASKED:
        raise InputError(f"a figure has room for {_MOST_ASKED} variables, not {len(chosen):,}")
    return np.array(chosen, np.int64)


def _axis_label(name: str) -> str:
    """A variable's name, in two lines if it is a long path such as `model.forest.min_samples_leaf`."""
    path, dot, last = name.rpartition(".")
    if len(name) <= _LABEL_LETTERS or not dot:
        return elided(name, _LABEL_LETTERS)
    return f"{elided(path, _LABEL_LETTERS)}.\n{elided(last, _LABEL_LETTERS)}"


def _mark_range(axes: "Axes", space: Space, j: int) -> None:
    """Show a coordinate's whole range, on its own scale."""
    low = space.lower[j]
    high = space.upper[j]
    if j in space.choices:
        labels = space.choices[j].labels
        shown = range(0, len(labels), 1 + (len(labels) - 1) // 8)
        texts = [elided(labels[k], 18) for k in shown]
        axes.set_xticks(shown, texts)
        if len(texts) * max(map(len, texts)) > 22:
            axes.set_xticks(shown, texts, **_SLANTED)
        axes.set_xlim(low - 0.5, high + 0.5)
        return
    if space.scale[j] != ASINH and np.isfinite([low, high]).all():
        axes.update_datalim([(max(low, -HUGE), 1.0), (min(high, HUGE), 1.0)], updatey=False)
    if space.scale[j] != LOG:
        axes.locator_params("x", nbins=4, integer=bool(space.binned[j] and not space.stepped[j]))
    elif high / 100 >= low:
        charts.use_logs(axes, "x", ticks=4)
    else:  # it may hold one power of ten, or none
        axes.set_xscale("log")
        marks = [low, np.sqrt(low) * np.sqrt(high), high]
        marks[1] = round(marks[1]) if space.binned[j] else float(f"{marks[1]:.2g}")
        axes.set_xticks(marks, [f"{mark:,g}" for mark in marks])
        axes.set_xticks([], minor=True)
    axes.autoscale_view(scaley=False)


def _is_drawn_whole(variable: Variable) -> bool:
    return isinstance(variable, Permutation | Subset | Weights | Binary) and variable.size is not None


def _draw_array(name: str, variable: Variable, cells: Floats, axes: "Axes") -> None:
    """The best order as a path through its items, and the best mask, subset or weights as bars."""
    name = elided(name)
    axes.locator_params("x", integer=True)
    if isinstance(variable, Permutation):
        is_short = len(cells) <= _MOST_LABELS
        axes.plot(cells, "-o" if is_short else "-", color=COLOURS[1], linewidth=0.8, markersize=12, mfc="white")
        for place, item in enumerate(cells.tolist() if is_short else ()):
            axes.text(place, item, f"{item:.0f}", ha="center", va="center_baseline", fontsize=7)
        axes.locator_params("y", integer=True)
        axes.set(xlabel="place", ylabel="item", ymargin=0.12, title=f"The best order of {name}")
        return
    if isinstance(variable, Subset):
        cells = np.bincount(cells.astype(int), minlength=variable.items).astype(float)
    chosen = np.flatnonzero(cells)
    axes.vlines(chosen, 0, cells[chosen], color=COLOURS[1], linewidth=min(max(400 / len(cells), 0.3), 24))
    if len(cells) <= _MOST_LABELS:
        axes.set_xticks(range(len(cells)))
    if not isinstance(variable, Weights):
        axes.set_yticks([])
    axes.set(xlim=(-0.6, len(cells) - 0.4), ylim=(0, None), xlabel="item")
    items = ": " + ", ".join(map(str, chosen)) if 0 < len(chosen) <= _MOST_LISTED else ""
    axes.set_title(f"The best {name} has {len(chosen):,} of {len(cells):,} items{items}")
