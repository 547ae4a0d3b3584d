"""What `solve` says of a calibration: the published model, the fit and the held-out result, side by side."""

from __future__ import annotations

import math
import shlex
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.findings import Findings
from metaopt.core.problem import Refit
from metaopt.core.result import Result
from metaopt_problems.effort import metrics
from metaopt_problems.effort.constants import BY_MODE, MEANINGS, TITLES
from metaopt_problems.effort.estimating.basis import NAME, Calibrated, Past, Saved
from metaopt_problems.effort.models.cocomo import verdict
from metaopt_problems.effort.models.cocomo.calibration import Calibration
from metaopt_problems.effort.models.cocomo.model import LOSSES
from metaopt_problems.effort.tables import Table
from metaopt_problems.effort.validation.splits import Holdout, Split, Splits, cross_predict
from metaopt_problems.effort.validation.totals import TrackRecord

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = {"published": "published", "fit": "fit on all rows", "held_out": "held out"}
_PAPERS_METRICS = "mmre", "mdmre", "mbre", "pred25"
_MOST_POINTS = 2000  # in the plot
_CLEARLY_LOW = 0.9  # a bias under this is worth a remark


class _Estimates(NamedTuple):
    """Each project's actual effort beside its three estimates, which are NaN where there is none."""

    actual: Floats
    published: Floats
    fit: Floats
    held_out: Floats  # the geometric mean over the repeats


def report(
    calibration: Calibration, table: Table, holdout: Holdout, plan: Splits, result: Result, refit: Refit
) -> Findings:
    """Calibrate again on each split's training rows, and report that beside the fit and the published model."""
    projects = calibration.projects
    actual = calibration.effort

    def estimate(number: int, split: Split) -> Floats:
        part = calibration.on(split.train)
        return part.equation(refit(part.problem(), number).x).effort(projects[split.test])

    equation = calibration.equation(result.x)
    held_out = cross_predict(plan.splits, len(actual), estimate)
    fit = equation.effort(projects)
    published = np.full(len(actual), np.nan)
    scores = {
        "published": dict.fromkeys(metrics.LABELS, np.nan),
        "fit": metrics.score(actual, fit),
        "held_out": metrics.score_repeats(actual, held_out),
    }
    warnings = verdict.too_few(len(actual))
    judged = []
    conclusion = "The published model does not apply to this table's units, so only a calibrated one can estimate it."
    if verdict.has_published(table.X):
        published = calibration.published.effort(projects)
        scores["published"] = verdict.score_published(actual, held_out, published)
        paid, conclusion = verdict.compare(actual, held_out, published, projects.form)
        if paid:
            judged = _on_mmre(scores)
        else:
            warnings.append(conclusion)
        tested = int(np.isfinite(held_out).any(axis=0).sum())
        if tested < len(actual):
            judged.insert(0, f"The published and held-out columns are over the same {tested:,} projects.")
    judged += metrics.deciding_projects(actual, held_out, table.labels)
    past = Past.of(table, holdout)
    calibrated = Calibrated(equation, TrackRecord.of(actual, held_out, past.order), warnings)
    model = "cocomo81" if projects.form in BY_MODE else "cocomo2"
    saved = Saved(past, model, result.seed, calibrated)
    estimates = _Estimates(actual, published, fit, np.exp(np.log(held_out).mean(axis=0)))
    notes = [
        _what_was_fitted(calibration, table),
        " ".join([_what_to_trust(plan), *judged, *verdict.too_few(len(actual))]),
        " ".join([*table.notes, *verdict.assumptions(table.X, equation), *calibration.at_limits(result.x)]),
        f"To estimate a new project: metaopt estimate --from {{run_dir}} {_size_option(table)}",
    ]
    return Findings(
        scores,
        labels=_labels(calibration),
        notes=[note for note in notes if note],
        tables={"projects": _each_project(table, estimates)},
        documents={NAME: saved.document()},
        plots={"estimates": partial(_draw, table, estimates)},
        conclusion=f"{conclusion} {_on_share(scores)}",
        brief=_PAPERS_METRICS,
    )


def _labels(calibration: Calibration) -> dict[str, str]:
    """What the report calls each metric, column and coefficient."""
    minimised = LOSSES[calibration.settings.loss]
    if calibration.shrunk:
        minimised += " + shrinkage penalty"
    coefficients = {name: _in_words(name) for name in calibration.names}
    return metrics.LABELS | _COLUMNS | {"best_value": minimised} | coefficients


def _in_words(name: str) -> str:
    """A driver, or a coefficient such as `A` or `B_organic`, with its meaning."""
    meaning = MEANINGS.get(name) or {"A": "effort at 1 KLOC", "B": "growth with size"}[name[0]]
    return f"{name} ({meaning})"


def _on_share(scores: dict[str, dict[str, float]]) -> str:
    ours = scores["held_out"]["pred25"]
    published = scores["published"]["pred25"]
    against = "" if np.isnan(published) else f", against {published:.0%} as published"
    return f"Once calibrated, {ours:.0%} of the held-out estimates came within 25% of the actual effort{against}."


def _size_option(table: Table) -> str:
    """The option of `metaopt estimate` that gives a project of the table's median size."""
    size = float(table.X[table.size].median())
    if table.units.kloc_per_size:
        return f"--kloc {size * table.units.kloc_per_size:g}"
    if table.units.size == "fp":
        return f"--fp {size:g}"
    return shlex.join(["--set", f"{table.size}={size:g}"])


def _what_was_fitted(calibration: Calibration, table: Table) -> str:
    loss = LOSSES[calibration.settings.loss]
    shrunk = ", shrunk toward the published values" if calibration.shrunk else ""
    text = (
        f"This is {TITLES[calibration.projects.form]}, calibrated on the {len(table.y):,} projects of {table.name} "
        f"by minimising {loss}{shrunk}."
    )
    if calibration.drivers:
        text += " A driver's value is its strength: 1 as published, 2 for its effect squared."
    return text


def _what_to_trust(plan: Splits) -> str:
    return (
        f"Trust the held-out column: each project there was estimated by a fit that had not seen it ({plan.words}). "
        "The fit on all rows has seen the answers, so it flatters. result.json has more metrics, such as MAE and RMSE."
    )


def _on_mmre(scores: dict[str, dict[str, float]]) -> list[str]:
    """A sentence if the published model has the lower MMRE only because it underestimates."""
    published = scores["published"]
    misleads = published["mmre"] < scores["held_out"]["mmre"] and published["bias"] < _CLEARLY_LOW
    if not misleads:
        return []
    shortfall = f"its typical estimate is {1 - published['bias']:.0%} too low"
    return [f"The published model's MMRE is lower, but MMRE rewards underestimating, and {shortfall}."]


def _each_project(table: Table, estimates: _Estimates) -> dict[str, Floats | list[str]]:
    actual, published, fit, held_out = estimates
    return {
        "project": table.labels,
        "size": table.X[table.size].to_numpy(),
        "actual": actual,
        "estimate": fit,
        "mre": metrics.relative_errors(actual, fit),
        "held_out_estimate": held_out,
        "held_out_mre": metrics.relative_errors(actual, held_out),
        "published_estimate": published,
        "published_mre": metrics.relative_errors(actual, published),
    }


def _draw(table: Table, estimates: _Estimates, axes: Axes) -> None:
    """Plot the published and the held-out estimates against the actual efforts."""
    step = math.ceil(len(table.y) / _MOST_POINTS)
    actual = estimates.actual[::step]
    published = estimates.published[::step]
    held_out = estimates.held_out[::step]
    ends = np.array([actual.min() / 1.3, actual.max() * 1.3])
    axes.fill_between(ends, 0.75 * ends, 1.25 * ends, color="#dddddd", linewidth=0, label="within 25%")
    axes.plot(ends, ends, color="#777777", linewidth=0.8)
    if np.isfinite(published).any():
        axes.plot(actual, published, "x", color="C1", markersize=4.5, alpha=0.7, label="published")
    axes.plot(
        actual, held_out, "o", color="C0", markersize=4.5, alpha=0.8, markeredgewidth=0, label="calibrated, held out"
    )
    unit = "" if table.units.effort == "unknown" else f" ({table.units.effort})"
    title = f"Estimate against actual effort: {table.name[-40:]}"
    if step > 1:
        title += f", one project in {step}"
    axes.set(xscale="log", yscale="log", xlabel=f"actual{unit}", ylabel=f"estimate{unit}", title=title)
    axes.minorticks_off()  # their labels overlap, and they take longer to draw than all the rest
    if ends[1] < 100 * ends[0]:
        for axis in axes.xaxis, axes.yaxis:
            axis.get_major_locator().set_params(subs=(1, 2, 5))  # type: ignore[call-arg]  # it is a LogLocator
            axis.set_major_formatter("{x:,.10g}")
    axes.legend(loc="upper left")
