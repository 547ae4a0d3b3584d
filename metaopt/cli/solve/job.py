"""All that decides the outcome of a `solve`, as it is stored in run.json."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from metaopt.core import entry_points
from metaopt.core.limits import MAX_EVALS
from metaopt.core.parameters import Parameter, parameters
from metaopt.core.problem import Problem, Recipe
from metaopt.core.spec import names_a_file, parse_spec
from metaopt.engine.run import Run
from metaopt.engine.solve import begin
from metaopt.errors import InputError, unknown
from metaopt.experiments.environment import environment
from metaopt.files.storage import read_json, to_json, write_text
from metaopt.plugins import listing, recipe_files, registry
from metaopt.plugins.user_file import UserFile

FORMAT = 1
SETTINGS = "run.json"

_EVALS = Parameter("--evals", int, True, None, low=1, high=MAX_EVALS)
_OPTIONS = "algo", "evals", "seed", "target", "max_time", "x0", "workers", "out", "resume", "no_plots", "json"


@dataclass(frozen=True)
class Job:
    problem: str
    algo: str = "auto"
    evals: int | None = None
    seed: int | None = None
    target: float | None = None
    max_time: float | None = None
    x0: list[list[float]] | None = None

    def begin(self, problem: Problem) -> Run:
        options = {"seed": self.seed, "target": self.target, "max_time": self.max_time}
        return begin(problem, self.algo, max_evals=self.evals, x0=self.x0, **options)

    def settled(self, optimizer: Run) -> "Job":
        """With the seed and the budget that the optimiser chose."""
        chosen = {name: getattr(optimizer.settings, name) for name in ("seed", "target", "max_time")}
        return replace(self, evals=optimizer.settings.max_evals, **chosen)

    @property
    def command(self) -> str:
        """The command that repeats the run, quoted for a shell."""
        words = ["metaopt", "solve", self.problem]
        for name, value in asdict(self).items():
            if name == "x0":
                words += [f"--x0={','.join(map(repr, point))}" for point in value or ()]
            elif name != "problem" and value is not None:
                words += [_option(name), str(value)]
        return shlex.join(words)


def read_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a `Job` that the command line gave, as they are stored."""
    given = {name: options[name] for name in ("seed", "target", "max_time")} | {
        "algo": None if options["algo"] is None else registry.algorithm(options["algo"]).spec,
        "evals": _EVALS.convert(options["evals"] and re.sub(r",(?=\d{3}\b)", "", options["evals"])),
        "x0": [_point(text) for text in options["x0"]] or None,
    }
    return {name: value for name, value in given.items() if value is not None}


def _point(text: str) -> list[float]:
    try:
        return [float(word) for word in text.strip("[]() ").replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--x0 takes a number for each coordinate, as --x0=1,-2.5, not {text!r}") from None


def read_recipe(spec: str, given: Mapping[str, str]) -> Recipe:
    """The problem that a spec names, with the parameters that were given as options."""
    _refuse_near_misses(spec)
    name, written = parse_spec(spec)
    known = (
        set(parameters(UserFile)) - {"source"}
        if names_a_file(name)
        else parameters(registry.load(entry_points.PROBLEMS, name))
    )
    for key, value in given.items():
        if key == "pop" and key not in known:
            raise InputError(f"pop is a parameter of the algorithm: write, for example, --algo pso:pop={value}")
        if key not in known:
            raise unknown("option", _option(key), map(_option, {*known, *_OPTIONS}))
        if written.get(key, value) != value:
            raise InputError(f"{key} is {written[key]} in {spec!r}, but {_option(key)} says {value}")
    return registry.recipe(spec, **given)


def _refuse_near_misses(spec: str) -> None:
    name, colon, rest = spec.partition(":")
    if name.lower() in entry_points.registered(entry_points.PROBLEMS):
        return
    if name.lower() in entry_points.registered(entry_points.ALGORITHMS):
        raise InputError(f"{name} is an algorithm, and solve takes a problem, as in: solve rastrigin --algo {spec}")
    if name.isidentifier() and Path(f"{name}.py").is_file():
        raise InputError(f"a file is named with its ending: write {name}.py{colon}{rest}")


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")


def describe_files(recipe: Recipe) -> dict[str, Any]:
    """Where the problem's files are, and what they hold."""
    hashes = recipe_files.hashes(recipe_files.read_files(recipe))
    return {
        "paths": {name: str(path.absolute()) for name, path in recipe_files.paths(recipe).items()},
        "sha256": hashes,
    }


def describe(job: Job, recipe: Recipe, how: Mapping[str, Any]) -> dict[str, Any]:
    """The document for run.json. `how` holds the problem's files, and the options that do not change the result."""
    specs = {entry_points.PROBLEMS: job.problem, entry_points.ALGORITHMS: job.algo}
    points = [entry_points.registered(group).get(parse_spec(spec)[0]) for group, spec in specs.items()]
    return {
        "format": FORMAT,
        "command": job.command,
        **asdict(job),
        **how,
        "problem_settings": recipe.settings,
        "algo_settings": registry.algorithm(job.algo).settings,
        "versions": environment(*(listing.distribution(point) for point in points if point)),
    }


def identity(settings: Mapping[str, Any]) -> dict[str, Any]:
    """What must be the same for a checkpoint to be of this run."""
    names = [*(each.name for each in fields(Job)), "problem_settings", "algo_settings", "sha256"]
    return {name: settings[name] for name in names}


def write_settings(folder: Path, settings: Mapping[str, Any]) -> None:
    write_text(folder / SETTINGS, to_json(settings))


def read_settings(folder: Path) -> tuple[Job, dict[str, Any]]:
    """The job of a run folder, and all its settings."""
    if not (folder / SETTINGS).is_file():
        inside = sorted(path.parent for path in folder.glob(f"*/{SETTINGS}"))
        hint = f"; the latest run in it is {inside[-1]}" if inside else ""
        raise InputError(f"{folder} is not the folder of a solve: it has no {SETTINGS}{hint}")
    settings = read_json(folder / SETTINGS, FORMAT)
    try:
        job = Job(**{each.name: settings[each.name] for each in fields(Job)})
        tables = settings["paths"], settings["sha256"], settings["versions"]
        whole = identity(settings) and settings["command"] and all(isinstance(table, dict) for table in tables)
    except KeyError:
        whole = False
    if not whole:
        raise InputError(f"{folder / SETTINGS} is damaged, or is not that of a solve: some settings are missing")
    return job, settings


def recipe_to_resume(job: Job, settings: Mapping[str, Any]) -> Recipe:
    """The run's problem, refused if its files or this program are not as they were."""
    then, now = settings["versions"].get("metaopt"), environment().get("metaopt")
    if then != now:
        raise InputError(f"the run was started with metaopt {then}, and this is {now}: resume it with {then}")
    recipe = registry.recipe(job.problem)
    places = {name: Path(str(path)) for name, path in settings["paths"].items() if name in recipe.settings}
    here = {name: path.absolute() for name, path in recipe_files.paths(recipe).items()}
    if places != here and all(path.is_file() for path in places.values()):  # resumed from another directory
        recipe = recipe_files.moved(recipe, places)
    hashes = describe_files(recipe)["sha256"]
    if changed := sorted({name.partition("/")[2] for name, _ in hashes.items() ^ settings["sha256"].items()}):
        raise InputError(f"{' and '.join(changed)} changed after the run began: undo the change, or start a new run")
    return recipe


def refuse_changes(job: Job, problem: str | None, given: Mapping[str, str], options: Mapping[str, Any]) -> None:
    """A command that resumes a run may repeat its settings, but not change them."""
    name, written = parse_spec(job.problem)
    asked = read_options(options)
    if problem is not None or given:
        spec = read_recipe(problem, given) if problem else read_recipe(name, written | dict(given))
        asked["problem"] = spec.spec
    for key, value in asked.items():
        if value != getattr(job, key):
            was = "not set" if getattr(job, key) is None else getattr(job, key)
            raise InputError(f"a resumed run keeps its settings: its {key} was {was}, and cannot become {value}")
