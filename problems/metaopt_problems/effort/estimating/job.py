"""From what the user asked for to a model and the projects that it is to estimate."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from metaopt.errors import InputError
from metaopt.reports.words import listed
from metaopt_problems.effort import models
from metaopt_problems.effort.constants import BY_MODE, IN_COCOMO2_RATINGS, LINES_PER_POINT
from metaopt_problems.effort.estimating import basis
from metaopt_problems.effort.estimating.basis import Basis, Calibrated, Past, Saved, read_saved
from metaopt_problems.effort.estimating.request import Request
from metaopt_problems.effort.models.base import Model
from metaopt_problems.effort.models.cocomo import verdict
from metaopt_problems.effort.models.cocomo.model import Cocomo2Model, CocomoModel
from metaopt_problems.effort.models.inputs import spelled_as
from metaopt_problems.effort.tables import Layout, NewProjects, load, names
from metaopt_problems.effort.tables.new_projects import NOT_GIVEN
from metaopt_problems.effort.tables.public import locate, public_name
from metaopt_problems.effort.tables.ratings import in_family
from metaopt_problems.effort.tables.settings import ReadingOptions
from metaopt_problems.effort.tables.spellings import driver_of
from metaopt_problems.effort.validation.splits import Holdout


class Prepared(NamedTuple):
    """All that is needed to estimate: the model's basis, and the new projects in its terms."""

    basis: Basis
    new: NewProjects
    notes: list[str]  # on how the past projects were read
    to_save: Saved | None = None


@dataclass(frozen=True)
class EstimateJob:
    """What the user asked for. Each `with_` method takes the model from another source."""

    request: Request
    model: Model | None
    seed: int | None

    def with_published(self) -> Prepared:
        """Estimate by published COCOMO, in the form that the ratings belong to."""
        is_rated_for_81 = self.model is None and self.request.family("cocomo2") == "cocomo81"
        model = self.model or models.create("cocomo81" if is_rated_for_81 else "cocomo2")
        if not isinstance(model, CocomoModel):
            raise InputError(f"the model {model.spec} learns from past projects: give them with --data or --from")
        usual = "cocomo81" if model.form_for(None) in BY_MODE else "cocomo2"
        form = model.form_for(self.request.family(usual))
        found = basis.published(form)
        try:
            new = self._read_for_cocomo(found.past.layout, form)
        except InputError as error:
            if self.request.items is None or not self.request.items.are_tasks:
                raise
            raise InputError(
                f"{error}. Without past work, only lines or function points can be estimated. If this export has "
                f'finished tasks too, add --data "{self.request.path}"'
            ) from None
        return Prepared(found, new, [])

    def with_saved(self, folder: Path) -> Prepared:
        """Estimate by a saved COCOMO calibration, or by a model that is fitted on the saved past projects."""
        saved = read_saved(folder)
        if saved.calibrated and (self.model is None or self.model.spec == saved.model):
            new = self._read_for_cocomo(saved.past.layout, saved.calibrated.equation.form)
            return _with_equation(saved.calibrated, saved.past, new)
        seed = saved.seed if self.seed is None else self.seed
        prepared = self._fit(self.model or models.create(saved.model), saved.past, seed)
        return prepared._replace(notes=[*saved.notes, *prepared.notes])

    def with_data(self, data: str, reading: ReadingOptions, holdout: Holdout) -> Prepared:
        """Estimate by a model that is fitted on a table of past projects."""
        edition = IN_COCOMO2_RATINGS.get(public_name(data) or "")
        if edition and isinstance(self.model, Cocomo2Model | None) and self.request.family() != "cocomo81":
            data = edition
        table = load(data, known=self.request.known, **reading)
        past = Past.of(table, holdout)
        prepared = self._fit(self.model or self._usual_model(past), past, self.seed or 0)
        if "where" not in reading:
            self._check_apart(data, prepared.new)
        return prepared._replace(notes=[*table.notes, *prepared.notes])

    def _check_apart(self, data: str, new: NewProjects) -> None:
        """Refuse an export that is both the history and the backlog, if nothing tells which of its rows are finished.

        The same hours would count as a whole effort and as the effort so far.
        """
        path = self.request.path
        items = self.request.items
        if not path or items is None or items.states.evidence:
            return
        has_begun = new.spent is not None and new.spent.any()
        if has_begun and locate(path).samefile(locate(data)):
            raise InputError(
                f"{path}: nothing tells the finished rows from those under way: export the status or the date of "
                "closing too, or choose them with --where and --new-where"
            )

    def _usual_model(self, past: Past) -> Model:
        """COCOMO if there are ratings and it can use all that was set, and otherwise `auto`."""
        family = past.layout.drivers.family
        has_ratings = family or self._only_for_cocomo(past.layout)
        if self._beyond_cocomo(past.layout) or not has_ratings:
            return models.create("auto")
        family = family or self.request.family("cocomo2")
        if family == "cocomo81" and self.request.family(family) == "cocomo81":
            return models.create("cocomo81")
        return models.create("cocomo2")

    def _beyond_cocomo(self, past: Layout) -> list[str]:
        """The inputs that were set and are no drivers, such as a `team` that counts people."""
        plain = {names.key(name) for name in past.kinds if name not in (past.size, *past.drivers.columns.values())}
        return [name for name in self.request.values if names.key(name) in plain and names.size_rank(name) is None]

    def _only_for_cocomo(self, past: Layout) -> list[str]:
        """The drivers that were set although the past projects lack them."""
        known = {*map(names.key, past.kinds), *past.drivers.columns}
        family = past.drivers.family or "cocomo2"
        lacking = []
        for name in self.request.values:
            driver = driver_of(name)
            if driver and known.isdisjoint([names.key(name), driver, in_family(driver, family)]):
                lacking.append(name)
        return lacking

    def _fit(self, model: Model, past: Past, seed: int) -> Prepared:
        """Read the new projects and then fit the model, so that a mistake in them does not wait for the fit."""
        if isinstance(model, CocomoModel):
            return self._calibrate(model, past, seed)
        return self._train(model, past, seed)

    def _calibrate(self, model: CocomoModel, past: Past, seed: int) -> Prepared:
        if model.fit == "none" and not verdict.has_published(past.X):
            raise InputError("the published model needs the table's units: give --size-unit and --effort-unit")
        language = (self.request.sizing.language or "").lower()
        if language in LINES_PER_POINT and past.layout.units.size == "fp" and "language" not in model.changed:
            model = replace(model, language=language)
        new = self._read_for_cocomo(past.layout, model.form_for(past.layout.drivers.family))
        calibrated = basis.calibrate_cocomo(model, past, seed)
        return _with_equation(calibrated, past, new)._replace(to_save=Saved(past, model.spec, seed, calibrated))

    def _train(self, model: Model, past: Past, seed: int) -> Prepared:
        """Fit a model on just the inputs that the new projects have.

        The interval of a model that knew more than the user would be too narrow.
        """
        if unrated := self._only_for_cocomo(past.layout):
            raise InputError(
                f"the past projects have no {listed(unrated)} for {model.spec} to learn from: "
                "leave that out, or use --model cocomo2, which takes the published effect"
            )
        new = self.request.read(past.layout)
        given = [name for name in new.X.columns if name == past.layout.size or new.X[name].notna().any()]
        notes = [note for note in new.notes if not note.startswith(NOT_GIVEN)]
        if absent := [name for name in new.X.columns if name not in given]:
            notes.append(f"Not given, so the model was fitted without: {listed(absent, most=12)}.")
        new = replace(new, X=spelled_as(past.X, new.X[given]), notes=tuple(notes))
        fitted = basis.train(model, replace(past, X=past.X[given]), seed)
        return Prepared(fitted, new, [], Saved(past, model.spec, seed, None))

    def _read_for_cocomo(self, past: Layout, form: str) -> NewProjects:
        if beyond := self._beyond_cocomo(past):
            raise InputError(f"COCOMO does not use the table's {listed(beyond)}: add --model auto, which does")
        usual = past.drivers.family or Layout.published(form).drivers.family
        layout = past.with_drivers_of(self.request.family(str(usual)))
        new = self.request.read(layout)
        return replace(new, notes=(*new.notes, *verdict.on_new_ratings(new.X, form)))


def _with_equation(calibrated: Calibrated, past: Past, new: NewProjects) -> Prepared:
    return Prepared(basis.of_calibrated(calibrated, past), new, verdict.assumptions(past.X, calibrated.equation))
