"""run.json: a job, how it is run, and the files and versions that it ran with."""

import hashlib
from collections.abc import Mapping
from os.path import expanduser
from pathlib import Path
from typing import Any

from metaopt.cli.solve.job import Job
from metaopt.compiler.fingerprint import source_files
from metaopt.core import entry_points
from metaopt.core.problem import Problem, Recipe
from metaopt.core.spec import format_spec, names_a_file, parse_spec
from metaopt.errors import InputError
from metaopt.evaluation.pools.pool import count_workers
from metaopt.files.storage import environment, read_json, to_json, write_text
from metaopt.plugins import recipe_files, registry
from metaopt.plugins.user_code import split_source

FORMAT = 2
SETTINGS = "run.json"

_IDENTITY = "problem", "algo", "seed", "x0", "sha256"


def read_how(options: Mapping[str, Any], before: Mapping[str, Any]) -> dict[str, Any]:
    """The options that do not change the result. A resumed run keeps those that it is not given."""
    if options["workers"] is not None:
        if options["scheduler"] is not None:
            raise InputError("give --workers or --scheduler, not both: a cluster brings its own workers")
        count_workers(options["workers"])
    if options["scheduler"] is not None and ":" not in options["scheduler"]:
        raise InputError(f"--scheduler is written like tcp://host:8786, not {options['scheduler']!r}")
    log = options["log"] and str(Path(expanduser(options["log"])).absolute())
    if before and log and log != before.get("log"):
        raise InputError("a resumed run keeps its log: leave out --log")
    return {
        "workers": options["workers"] or options["scheduler"] or before.get("workers"),
        "log": log or before.get("log"),
        "plots": before.get("plots", True) and not options["no_plots"],
        "progress": options["progress"],
    }


def describe_files(recipe: Recipe, job: Job) -> dict[str, Any]:
    """Where the files of the problem and the algorithm are, and what the problem's hold."""
    paths = recipe_files.paths(recipe)
    turns = registry.turns_of(job.algo)  # stored, since the files at hand can decide what a plus means
    for number, turn in enumerate(turns):
        name = parse_spec(turn)[0]
        if names_a_file(name):
            paths[_path_key(number)] = split_source(name)[0]
    absolute = {name: str(path.absolute()) for name, path in paths.items()}
    return {"paths": absolute, "sha256": _hashes(recipe), "turns": turns}


def _path_key(turn: int) -> str:
    """The key in `paths` of the file of the algorithm that has this turn."""
    return f"--algo#{turn + 1}" if turn else "--algo"


def _hashes(recipe: Recipe) -> dict[str, str]:
    return recipe_files.hashes(recipe_files.read_files(recipe))


def _sources(problem: Problem) -> dict[str, str]:
    """From the hash of each file of code that the problem's functions reach, in any folder, to its name."""
    files = source_files(problem.fun, problem.constraints)
    return {hashlib.sha256(path.read_bytes()).hexdigest(): path.name for path in files}


def describe(job: Job, recipe: Recipe, problem: Problem, how: Mapping[str, Any]) -> dict[str, Any]:
    """The document for run.json."""
    specs = [(entry_points.PROBLEMS, job.problem), *((entry_points.ALGORITHMS, turn) for turn in how["turns"])]
    points = [entry_points.registered(group).get(parse_spec(spec)[0]) for group, spec in specs]
    return {
        **amended({}, job),
        **how,
        "sources": _sources(problem),
        "problem_settings": recipe.settings,
        "algo_settings": registry.algorithm(job.algo).settings,
        "versions": environment(*(registry.distribution(point) for point in points if point)),
    }


def amended(settings: Mapping[str, Any], job: Job) -> dict[str, Any]:
    return {**settings, "format": FORMAT, "command": job.command, **job.stored}


def identity(settings: Mapping[str, Any]) -> dict[str, Any]:
    """What must be the same for a checkpoint to be of this run."""
    return {name: settings[name] for name in _IDENTITY}


def write(folder: Path, settings: Mapping[str, Any]) -> None:
    write_text(folder / SETTINGS, to_json(settings))


def read(folder: Path) -> tuple[Job, dict[str, Any]]:
    """The job of a run folder, and all its settings."""
    if not (folder / SETTINGS).is_file():
        inside = sorted(path.parent for path in folder.glob(f"*/{SETTINGS}"))
        hint = f"; the latest run in it is {inside[-1]}" if inside else ""
        raise InputError(f"{folder} is not the folder of a solve: it has no {SETTINGS}{hint}")
    settings = read_json(folder / SETTINGS, FORMAT)
    has_tables = all(isinstance(settings.get(name), dict) for name in ("paths", "sha256", "versions"))
    if not has_tables or not {*_IDENTITY, "evals", "command"} <= settings.keys():
        raise InputError(f"{folder / SETTINGS} is damaged, or is not that of a solve: some settings are missing")
    return Job.of(settings), settings


def recipe_to_resume(job: Job, settings: Mapping[str, Any]) -> Recipe:
    """The run's problem, refused if its files are not as they were."""
    recipe = registry.recipe(job.problem)
    places = {name: Path(str(path)) for name, path in settings["paths"].items() if name in recipe.settings}
    here = {name: path.absolute() for name, path in recipe_files.paths(recipe).items()}
    if places != here and all(path.is_file() for path in places.values()):  # resumed from another directory
        recipe = recipe_files.moved(recipe, places)
    _refuse({name.partition("/")[2] for name, _ in _hashes(recipe).items() ^ settings["sha256"].items()})
    return recipe


def algo_to_resume(job: Job, settings: Mapping[str, Any]) -> str:
    """The algorithm's spec, as it can be found from this directory."""
    turns = settings.get("turns", [job.algo])  # earlier releases had one
    places = [Path(settings["paths"].get(_path_key(number), "")) for number in range(len(turns))]
    return "+".join(map(_found_at, turns, places))


def _found_at(spec: str, place: Path) -> str:
    """One algorithm's spec, naming its file at the place where the run found it, if it is still there."""
    name, written = parse_spec(spec)
    if not place.is_file() or place == split_source(name)[0].absolute():
        return spec
    return format_spec(f"{place}:{split_source(name)[1]}", written)


def refuse_edits(problem: Problem, settings: Mapping[str, Any]) -> None:
    """Refuse to resume if code in other folders has changed. Release 0.1.0 did not record it."""
    if then := settings.get("sources"):
        _refuse({name for _, name in _sources(problem).items() - then.items()})


def _refuse(changed: set[str]) -> None:
    if changed:
        advice = "undo the change, or start a new run, which can go on from this one's log with --resume FILE.csv"
        raise InputError(f"{' and '.join(sorted(changed))} changed after the run began: {advice}")
