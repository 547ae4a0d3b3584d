"""From what the user asked for to a model and the projects that it is to estimate."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from metaopt.core.errors import InputError
from metaopt_problems.effort import models
from metaopt_problems.effort.cocomo import verdict
from metaopt_problems.effort.cocomo.constants import IN_COCOMO2_RATINGS, LINES_PER_POINT
from metaopt_problems.effort.estimating import basis
from metaopt_problems.effort.estimating.basis import Basis
from metaopt_problems.effort.estimating.request import Request
from metaopt_problems.effort.estimating.saved import Calibrated, Past, Saved, read_saved
from metaopt_problems.effort.holdout import Holdout
from metaopt_problems.effort.models.base import Model
from metaopt_problems.effort.models.cocomo import Cocomo, Cocomo2
from metaopt_problems.effort.models.inputs import spelled_as
from metaopt_problems.effort.tables import Layout, NewProjects, load, names
from metaopt_problems.effort.tables.catalog import public_name
from metaopt_problems.effort.tables.sheet import listed


class Prepared(NamedTuple):
    basis: Basis
    new: NewProjects
    notes: list[str]  # on how the past projects were read
    to_save: Saved | None = None


@dataclass(frozen=True)
class Job:
    request: Request
    model: Model | None
    seed: int | None

    def with_published(self) -> Prepared:
        model = self.model or models.create("cocomo81" if self.request.family("cocomo2") == "cocomo81" else "cocomo2")
        if not isinstance(model, Cocomo):
            raise InputError(f"the model {model.spec} learns from past projects: give them with --data or --from")
        family = self.request.family("cocomo2" if model.form_for(None) in ("cocomo2", "early") else "cocomo81")
        found = basis.published(model.form_for(family))
        return Prepared(found, self._read_for(found.past.layout, model.form_for(family)), [])

    def with_saved(self, folder: Path) -> Prepared:
        saved = read_saved(folder)
        if saved.calibrated and (self.model is None or self.model.spec == saved.model):
            return self._with_equation(
                saved.calibrated, saved.past, self._read_for(saved.past.layout, saved.calibrated.equation.form)
            )
        seed = saved.seed if self.seed is None else self.seed
        return self._fit(self.model or models.create(saved.model), saved.past, seed)

    def with_data(self, data: str, reading: Mapping[str, Any], holdout: Holdout) -> Prepared:
        edition = IN_COCOMO2_RATINGS.get(public_name(data) or "")
        if edition and isinstance(self.model, Cocomo2 | None) and self.request.family("cocomo2") != "cocomo81":
            data = edition
        table = load(data, **reading)
        past = Past.of(table, holdout)
        prepared = self._fit(self.model or self._usual_model(past), past, self.seed or 0)
        return prepared._replace(notes=[*table.notes, *prepared.notes])

    def _usual_model(self, past: Past) -> Model:
        family = past.layout.drivers.family
        if family is None or self._beyond_cocomo(past.layout):
            return models.create("auto")
        return models.create("cocomo81" if family == self.request.family(family) == "cocomo81" else "cocomo2")

    def _beyond_cocomo(self, past: Layout) -> list[str]:
        """The inputs that were set and are no drivers, such as a `team` that counts people."""
        plain = {names.key(name) for name in past.kinds if name not in (past.size, *past.drivers.columns.values())}
        return [name for name in self.request.values if names.key(name) in plain and names.size_rank(name) is None]

    def _fit(self, model: Model, past: Past, seed: int) -> Prepared:
        """The new projects are read first, so that a mistake in them does not wait for a calibration."""
        if isinstance(model, Cocomo):
            if model.fit == "none" and not verdict.has_published(past.X):
                raise InputError("the published model needs the table's units: give --size-unit and --effort-unit")
            language = (self.request.sizing.language or "").lower()
            if language in LINES_PER_POINT and past.layout.units.size == "fp" and "language" not in model.changed:
                model = replace(model, language=language)
            new = self._read_for(past.layout, model.form_for(past.layout.drivers.family))
            calibrated = basis.calibrate_cocomo(model, past, seed)
            return self._with_equation(calibrated, past, new)._replace(
                to_save=Saved(past, model.spec, seed, calibrated)
            )
        # An interval from a model that knew more than the user does would be too narrow.
        new = self.request.read(past.layout)
        given = [name for name in new.X.columns if new.X[name].notna().any()]
        absent = [name for name in new.X.columns if name not in given]
        notes = [f"Not given, so the model was fitted without: {listed(absent, 12)}."] * bool(absent)
        new = replace(
            new,
            X=spelled_as(past.X, new.X[given]),
            notes=tuple(note for note in new.notes if not note.startswith("Not given")),
        )
        fitted = basis.train(model, replace(past, X=past.X[given]), seed)
        return Prepared(fitted, new, notes, Saved(past, model.spec, seed, None))

    def _with_equation(self, calibrated: Calibrated, past: Past, new: NewProjects) -> Prepared:
        return Prepared(basis.of_calibrated(calibrated, past), new, verdict.assumptions(past.X, calibrated.equation))

    def _read_for(self, sized_as: Layout, form: str) -> NewProjects:
        if beyond := self._beyond_cocomo(sized_as):
            raise InputError(f"COCOMO does not use the table's {listed(beyond)}: add --model auto, which does")
        usual = sized_as.drivers.family or Layout.published(form).drivers.family
        new = self.request.read(basis.cocomo_layout(sized_as, self.request.family(str(usual))))
        return replace(new, notes=(*new.notes, *verdict.on_new_ratings(new.X, form)))
