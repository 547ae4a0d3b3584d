"""A calibration on disk: one JSON file with the model, its errors and the past projects."""

import io
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from metaopt.core.arrays import Floats
from metaopt.core.parameters import parameters
from metaopt.errors import InputError
from metaopt.files.storage import read_json
from metaopt_problems.effort.constants import DRIVERS
from metaopt_problems.effort.models.cocomo.equation import Equation
from metaopt_problems.effort.tables import Layout, Table
from metaopt_problems.effort.tables.table import record
from metaopt_problems.effort.tables.units import SIZE_UNITS
from metaopt_problems.effort.validation.holdout import Holdout
from metaopt_problems.effort.validation.intervals import Residuals
from metaopt_problems.effort.validation.splits import Split

FORMAT = 1
NAME = "calibration"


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

    @classmethod
    def of(cls, table: Table, chosen: Holdout) -> Self:
        holdout = Holdout(**{name: getattr(chosen, name) for name in parameters(Holdout)})  # without a problem's others
        y = table.y.to_numpy(float)
        return cls(table.name, table.X, y, table.labels, Layout.of(table), holdout, holdout.keys_of(table))

    @property
    def splits(self) -> list[Split]:
        return self.holdout.split(len(self.y), self.keys).splits


@dataclass(frozen=True, eq=False)
class Calibrated:
    """A COCOMO equation with what validation showed of it."""

    equation: Equation
    residuals: Residuals
    warnings: list[str]

    def document(self) -> dict[str, Any]:
        residuals = {"residuals": self.residuals.values, "projects": self.residuals.projects}
        return {"equation": asdict(self.equation), "misses": residuals, "warnings": self.warnings}


@dataclass(frozen=True, eq=False)
class Saved:
    """COCOMO is kept as its coefficients. Any other model is fitted again, from its spec and seed."""

    past: Past
    model: str
    seed: int
    calibrated: Calibrated | None

    def document(self) -> dict[str, Any]:
        X = self.past.X
        rows = pd.concat([pd.DataFrame({0: self.past.labels, 1: self.past.y}), X.reset_index(drop=True)], axis=1)
        past = {
            "name": self.past.name,
            "layout": self.past.layout.to_json(),
            "holdout": self.past.holdout.changed,
            "keys": self.past.keys,
            "rows": rows.to_csv(header=False, index=False, lineterminator="\r\n"),  # label, effort, then the columns
        }
        calibrated = self.calibrated and self.calibrated.document()
        return {"format": FORMAT, "model": self.model, "seed": self.seed, "calibrated": calibrated, "past": past}


def read_saved(place: Path) -> Saved:
    """From the folder of a `solve` or an `estimate`, or from the file itself."""
    path = place / f"{NAME}.json" if place.is_dir() else place
    if not path.is_file():
        lack = f"{place} has no {NAME}.json" if place.is_dir() else f"there is no folder {place}"
        raise InputError(f"{lack}: --from takes a folder left by `metaopt solve cocomo2` or `metaopt estimate --data`")
    document = read_json(path, FORMAT)
    try:
        calibrated = document["calibrated"] and _read_calibrated(document["calibrated"])
        return Saved(_read_past(document["past"]), str(document["model"]), int(document["seed"]), calibrated)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged, or is no calibration: {cause}") from None


def _read_calibrated(stored: dict[str, Any]) -> Calibrated:
    residuals = np.array(stored["misses"]["residuals"], float)
    if residuals.ndim != 1 or not len(residuals) or not np.isfinite(residuals).all():
        raise ValueError("its residuals must be numbers")
    held_out = Residuals(residuals, int(stored["misses"]["projects"]))
    return Calibrated(Equation(**stored["equation"]), held_out, list(map(str, stored["warnings"])))


def _read_past(stored: dict[str, Any]) -> Past:
    layout = Layout.from_json(stored["layout"])
    rows = pd.read_csv(io.StringIO(stored["rows"]), header=None, dtype=object, keep_default_na=False, na_values=[""])
    kinds = {name: "category" if kind == "category" else float for name, kind in layout.kinds.items()}
    X, y = rows.iloc[:, 2:].set_axis(list(kinds), axis=1).astype(kinds), rows[1].to_numpy(float)
    if not ((y > 0) & (X.iloc[:, 0] > 0)).all():
        raise ValueError("its efforts and sizes must be positive")
    if layout.units.size not in SIZE_UNITS or layout.drivers.family not in (None, *DRIVERS):
        raise ValueError("its unit of size or its form of COCOMO is unknown")
    holdout, keys = Holdout(**stored["holdout"]), list(map(int, stored["keys"]))
    if holdout.by and len(keys) != len(y):
        raise ValueError(f"every project must have its {holdout.by}")
    record(X, layout.units, layout.drivers)
    return Past(str(stored["name"]), X, y, rows[0].fillna("").tolist(), layout, holdout, keys)
