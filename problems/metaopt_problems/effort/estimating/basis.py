"""What an estimate rests on: a fitted model, its past projects, and its errors on them.

A calibration is saved as one JSON file that holds all three.
"""

import io
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from metaopt.core.arrays import Floats, Ints
from metaopt.core.parameters import parameters
from metaopt.errors import InputError
from metaopt.files.storage import read_json
from metaopt.reports.words import listed
from metaopt_problems.effort.constants import BY_MODE, DRIVERS, IN_COCOMO2_RATINGS, TITLES
from metaopt_problems.effort.models.base import Model, Trained
from metaopt_problems.effort.models.cocomo import conversion, verdict
from metaopt_problems.effort.models.cocomo.equation import Equation
from metaopt_problems.effort.models.cocomo.model import CocomoModel
from metaopt_problems.effort.tables import Layout, Table, Units, find_drivers, load
from metaopt_problems.effort.tables.table import PastWork, record
from metaopt_problems.effort.tables.units import SIZE_UNITS
from metaopt_problems.effort.validation.intervals import Residuals
from metaopt_problems.effort.validation.remaining import Days
from metaopt_problems.effort.validation.splits import Holdout, Split, check_enough
from metaopt_problems.effort.validation.totals import TrackRecord

FORMAT = 2
NAME = "calibration"

_AUTO_CHANGED = "auto is fitted again, and has changed since release 0.1.0 stored this, so its estimates differ."

_BUNDLED = ("nasa93", "cocomo81", "kemerer")


@dataclass(frozen=True, eq=False)
class Past:
    """The finished projects that an estimate rests on."""

    name: str
    X: pd.DataFrame
    y: Floats
    labels: list[str]
    layout: Layout
    holdout: Holdout = field(default_factory=Holdout)
    keys: list[int] = field(default_factory=list)  # for `holdout`
    own_estimate: Floats | None = None  # the team's, and NaN where it had none
    dates: list[str] = field(default_factory=list)  # as 2024-12-31, or empty where a project has none
    closed: list[str] = field(default_factory=list)  # the dates of closing, likewise
    unsized: PastWork | None = None

    @classmethod
    def of(cls, table: Table, chosen: Holdout) -> Self:
        # A problem is a Holdout too, but its other parameters must not be saved.
        holdout = Holdout(**{name: getattr(chosen, name) for name in parameters(Holdout)})
        return cls(
            name=table.name,
            X=table.X,
            y=table.y.to_numpy(float),
            labels=table.labels,
            layout=Layout.of(table),
            holdout=holdout,
            keys=holdout.keys_of(table),
            own_estimate=None if table.own_estimate is None else table.own_estimate.to_numpy(float),
            dates=_as_texts(table.dates),
            closed=_as_texts(table.closed),
            unsized=table.unsized,
        )

    @property
    def lifetimes(self) -> tuple[Days, Days]:
        """The days of each row's start and closing, which are NaT where they are not known."""
        blank = [""] * len(self.y)
        return np.array(self.dates or blank, "datetime64[D]"), np.array(self.closed or blank, "datetime64[D]")

    @property
    def with_unsized(self) -> PastWork:
        """All finished work: that with a size from the oldest to the newest, and then that with none."""
        order = self.order
        sized = PastWork(self.X.iloc[order], self.y[order], [self.labels[row] for row in order])
        if self.unsized is None:
            return sized
        X = pd.concat([sized.X, self.unsized.X], ignore_index=True)[self.X.columns]
        return PastWork(X, np.r_[sized.y, self.unsized.y], sized.labels + self.unsized.labels)

    @property
    def order(self) -> Ints:
        """The rows from the oldest to the newest: by their dates, or else as they stand."""
        return np.argsort(self.dates, kind="stable") if self.dates else np.arange(len(self.y))

    @property
    def splits(self) -> list[Split]:
        return self.holdout.split(len(self.y), self.keys).splits


def _as_texts(dates: pd.Series | None) -> list[str]:
    return [] if dates is None else dates.dt.strftime("%Y-%m-%d").fillna("").tolist()


@dataclass(frozen=True, eq=False)
class Calibrated:
    """A COCOMO equation with what validation showed of it."""

    equation: Equation
    record: TrackRecord
    warnings: list[str]

    def document(self, rows: int) -> dict[str, object]:
        track = self.record
        held_out = np.full(rows, np.nan)
        held_out[track.rows] = track.median
        residuals = {"values": track.residuals.values, "projects": track.residuals.projects}
        return {
            "equation": asdict(self.equation),
            "residuals": residuals,
            "held_out": held_out,
            "warnings": self.warnings,
        }


@dataclass(frozen=True, eq=False)
class Saved:
    """The content of calibration.json.

    COCOMO is kept as its coefficients. Any other model is fitted again, from its spec and seed.
    """

    past: Past
    model: str
    seed: int
    calibrated: Calibrated | None
    notes: tuple[str, ...] = ()  # on reading it

    def document(self) -> dict[str, object]:
        X = self.past.X
        rows = pd.concat([pd.DataFrame({0: self.past.labels, 1: self.past.y}), X.reset_index(drop=True)], axis=1)
        past = {
            "name": self.past.name,
            "layout": self.past.layout.to_json(),
            "holdout": self.past.holdout.changed,
            "keys": self.past.keys,
            "own_estimate": self.past.own_estimate,
            "dates": self.past.dates,
            "closed": self.past.closed,
            "unsized": None if self.past.unsized is None else _unsized_document(self.past.unsized),
            "rows": rows.to_csv(header=False, index=False, lineterminator="\r\n"),  # label, effort, then the columns
        }
        calibrated = None if self.calibrated is None else self.calibrated.document(len(X))
        return {"format": FORMAT, "model": self.model, "seed": self.seed, "calibrated": calibrated, "past": past}


def _unsized_document(unsized: PastWork) -> dict[str, object]:
    inputs = {name: column.to_numpy(object, na_value=None).tolist() for name, column in unsized.X.items()}
    return {"labels": unsized.labels, "efforts": unsized.y, "inputs": inputs}


def _read_unsized(stored: dict[str, Any]) -> PastWork:
    labels = list(map(str, stored["labels"]))
    y = np.array(stored["efforts"], float)
    if y.shape != (len(labels),) or not (y > 0).all():
        raise ValueError("its unsized tasks must each have a positive effort")
    return PastWork(pd.DataFrame(stored["inputs"], range(len(y)), dtype="category"), y, labels)


def read_saved(place: Path) -> Saved:
    """Read a calibration from the folder of a `solve` or an `estimate`, or from the file itself."""
    path = place / f"{NAME}.json" if place.is_dir() else place
    if not path.is_file():
        lack = f"{place} has no {NAME}.json" if place.is_dir() else f"there is no folder {place}"
        raise InputError(f"{lack}: --from takes a folder left by `metaopt solve cocomo2` or `metaopt estimate --data`")
    document = read_json(path, FORMAT)
    try:
        past = _read_past(document["past"])
        model = str(document["model"])
        calibrated = _read_calibrated(document["calibrated"], past) if document["calibrated"] else None
        is_old_auto = document["format"] == 1 and model.partition(":")[0] == "auto"
        notes = (_AUTO_CHANGED,) if is_old_auto else ()
        return Saved(past, model, int(document["seed"]), calibrated, notes)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged, or is no calibration: {cause}") from None


def _read_calibrated(stored: dict[str, Any], past: Past) -> Calibrated:
    equation = Equation(**stored["equation"])
    if "misses" in stored:
        stored = _from_format_1(stored, equation, past)
    values = np.array(stored["residuals"]["values"], float)
    held_out = np.array(stored["held_out"], float)
    if values.ndim != 1 or not np.isfinite(values).all() or not len(values):
        raise ValueError("its residuals must be numbers")
    if held_out.shape != past.y.shape or (held_out <= 0).any() or np.isfinite(held_out).sum() < 2:
        raise ValueError("its held-out estimates must be positive numbers, one for each project")
    residuals = Residuals(values, int(stored["residuals"]["projects"]))
    track = replace(TrackRecord.of(past.y, held_out[None], past.order), residuals=residuals)
    return Calibrated(equation, track, list(map(str, stored["warnings"])))


def _from_format_1(stored: dict[str, Any], equation: Equation, past: Past) -> dict[str, Any]:
    """A calibration of format 1 in today's format.

    That format kept the residuals without their projects. Each project gets the residual of the rank that it has in the
    fit.
    """
    values = np.array(stored["misses"]["residuals"], float)
    ranks = np.argsort(np.argsort(past.y / equation.predict(past.X)))
    held_out = past.y / np.exp(np.quantile(values, (ranks + 0.5) / len(ranks), method="hazen"))
    return stored | {"residuals": {"values": values, "projects": stored["misses"]["projects"]}, "held_out": held_out}


def _read_past(stored: dict[str, Any]) -> Past:
    layout = Layout.from_json(stored["layout"])
    rows = pd.read_csv(io.StringIO(stored["rows"]), header=None, dtype=object, keep_default_na=False, na_values=[""])
    kinds = {name: "category" if kind == "category" else float for name, kind in layout.kinds.items()}
    X = rows.iloc[:, 2:].set_axis(list(kinds), axis=1).astype(kinds)
    y = rows[1].to_numpy(float)
    if not ((y > 0) & (X.iloc[:, 0] > 0)).all():
        raise ValueError("its efforts and sizes must be positive")
    if layout.units.size not in SIZE_UNITS or layout.drivers.family not in (None, *DRIVERS):
        raise ValueError("its unit of size or its form of COCOMO is unknown")
    holdout = Holdout(**stored["holdout"])
    keys = list(map(int, stored["keys"]))
    if holdout.validate in ("group", "time") and len(keys) != len(y):
        raise ValueError(f"every project must have its {holdout.by or 'date'}")
    own = None if stored.get("own_estimate") is None else np.array(stored["own_estimate"], float)
    dates = list(map(str, stored.get("dates", ())))
    closed = list(map(str, stored.get("closed", ())))
    np.array(dates + closed, "datetime64[D]")  # refuses what is no date
    estimates_fit = own is None or own.shape == y.shape
    dates_fit = all(len(days) in (0, len(y)) for days in (dates, closed))
    if not (estimates_fit and dates_fit):
        raise ValueError("it must have one date and one own estimate for each project, or none")
    record(X, layout.units, layout.drivers)
    unsized = _read_unsized(stored["unsized"]) if stored.get("unsized") else None
    labels = rows[0].fillna("").tolist()
    return Past(str(stored["name"]), X, y, labels, layout, holdout, keys, own, dates, closed, unsized)


@dataclass(frozen=True, eq=False)
class Basis:
    """A model that is ready to estimate, with the past projects and its track record on them."""

    model: Equation | Trained
    past: Past
    record: TrackRecord
    title: str
    interval: str  # where the interval comes from
    warnings: list[str]
    is_calibrated: bool = True

    @property
    def equation(self) -> Equation | None:
        return self.model if isinstance(self.model, Equation) else None

    def comparable(self, X: pd.DataFrame) -> pd.DataFrame:
        """The projects in the model's own terms, whichever form of COCOMO they were rated for."""
        return conversion.as_rated_for(X, self.equation.form) if self.equation else X


def published(form: str) -> Basis:
    """The basis of a published model. Its past projects are those of the bundled tables."""
    editions = {} if form in BY_MODE else IN_COCOMO2_RATINGS
    tables = [load(editions.get(name, name)) for name in _BUNDLED]
    equation = Equation.published(form, Units("kloc", "person-months"))
    layout = Layout.published(form)
    tested = replace(equation, form="cocomo2") if form == "early" else equation  # no bundled table has early ratings
    y = np.concatenate([table.y for table in tables])
    estimates = [tested.predict(table.X) for table in tables]
    record = TrackRecord.of(y, np.concatenate(estimates)[None])
    biases = [np.median(each / table.y) for each, table in zip(estimates, tables, strict=True)]
    X = pd.concat([conversion.as_rated_for(table.X, form) for table in tables], ignore_index=True)
    labels = [f"{table.name} {label}" for table in tables for label in table.labels]
    past = Past(listed(table.name for table in tables), X, y, labels, layout)
    whose = "the post-architecture model's" if form == "early" else "the published model's"
    interval = (
        f"The interval comes from {whose} errors on the bundled tables {past.name}, {len(y)} projects from before "
        f"1990. From table to table, its typical estimate was {min(biases):.1f} to {max(biases):.1f} times the actual "
        "effort, so calibrate on your own projects with --data if you can."
    )
    return Basis(equation, past, record, f"published {TITLES[form]}", interval, [], is_calibrated=False)


def calibrate_cocomo(model: CocomoModel, past: Past, seed: int) -> Calibrated:
    """Calibrate on all past projects, and validate that on held-out ones."""
    held_out = model.held_out(past.X, past.y, past.splits, seed)
    warnings = []
    if model.fit != "none":
        warnings = _warnings(past, held_out, model.published(past.X))
    equation = model.learn(past.X, past.y, seed)
    return Calibrated(equation, TrackRecord.of(past.y, held_out, past.order), warnings)


def of_calibrated(calibrated: Calibrated, past: Past) -> Basis:
    """The basis of a calibrated COCOMO equation."""
    equation = calibrated.equation
    as_published = tuple(equation.a) == Equation.published(equation.form, past.layout.units).a
    title = f"published {TITLES[equation.form]}, checked" if as_published else f"{TITLES[equation.form]}, calibrated"
    return _on_past(equation, past, calibrated.record, title, calibrated.warnings)


def train(model: Model, past: Past, seed: int) -> Basis:
    """Fit and validate any model other than COCOMO."""
    check_enough(len(past.y))
    order = past.order
    trained = model.train(past.X.iloc[order], past.y[order], seed)
    if past.holdout.changed:
        held_out = model.held_out(past.X, past.y, past.splits, seed)
    else:
        held_out = trained.held_out[:, np.argsort(order)]
    rival = Equation.published(find_drivers(past.X).family or "cocomo2", past.layout.units)
    title = f"the model {model.spec}, fitted"
    record = TrackRecord.of(past.y, held_out, past.order)
    return _on_past(trained, past, record, title, _warnings(past, held_out, rival))


def _on_past(model: Equation | Trained, past: Past, record: TrackRecord, title: str, warnings: list[str]) -> Basis:
    nouns = f"{past.layout.noun}s"
    interval = f"The interval comes from the model's errors on {len(record.rows):,} past {nouns} that were held out."
    return Basis(model, past, record, f"{title} on the {len(past.y):,} {nouns} of {past.name}", interval, warnings)


def _warnings(past: Past, held_out: Floats, rival: Equation) -> list[str]:
    """Warnings that the past projects are few, or that published COCOMO, the `rival`, does as well on them."""
    warnings = verdict.too_few(len(past.y), past.layout.noun)
    if verdict.has_published(past.X):
        paid, sentence = verdict.compare(past.y, held_out, rival.predict(past.X), rival.form)
        if not paid:
            warnings.append(sentence)
    return warnings
