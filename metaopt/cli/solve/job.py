"""All that decides the outcome of a `solve`, as its command line gives it."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from metaopt.api.solve import begin_logged
from metaopt.cli.solve.points import as_row, format_x0, read_x0
from metaopt.core import entry_points
from metaopt.core.limits import MAX_EVALS
from metaopt.core.parameters import Parameter, parameters
from metaopt.core.problem import Problem, Recipe
from metaopt.core.spec import names_a_file, parse_spec
from metaopt.engine.run import Run
from metaopt.errors import InputError, unknown
from metaopt.evaluation.log import Log
from metaopt.plugins import registry
from metaopt.plugins.user_file import UserFile

_EVALS = Parameter("--evals", int, True, None, low=1, high=MAX_EVALS)
_OTHER_OPTIONS = "workers", "scheduler", "log", "out", "resume", "no_plots", "no_progress", "json"
_OF_PROBLEM = "noisy", "timeout", "on_error"
_STOPPING = "evals", "target", "max_time", "patience"


@dataclass(frozen=True)
class Job:
    problem: str
    algo: str = "auto"
    evals: int | None = None
    seed: int | None = None
    target: float | None = None
    max_time: float | None = None
    patience: int | None = None
    batch: int | None = None
    noisy: bool | None = None
    timeout: float | None = None
    on_error: str | None = None
    x0: list[list[float] | str] | None = None

    def begin(self, problem: Problem, log: str | None = None, resume: bool = False) -> tuple[Run, Log | None]:
        space = problem.space
        if changes := {name: getattr(self, name) for name in _OF_PROBLEM if getattr(self, name) is not None}:
            problem = replace(problem, **changes)
        x0 = self.x0 and [space.form.decode(as_row(space, point, "--x0")) for point in self.x0]
        options = {name: getattr(self, name) for name in ("seed", "target", "max_time", "patience", "batch")}
        return begin_logged(problem, self.algo, log, resume, max_evals=self.evals, x0=x0, **options)

    def settled(self, run: Run) -> "Job":
        """With the seed and the budget that the run chose."""
        chosen = {name: getattr(run.settings, name) for name in ("seed", "target", "max_time")}
        timeout = self.timeout and run.problem.timeout
        return replace(self, evals=run.settings.max_evals, timeout=timeout, **chosen)

    def goes_past(self, before: "Job") -> bool:
        """Whether it has another stopping rule, and so extends a finished run."""
        return any(getattr(self, name) != getattr(before, name) for name in _STOPPING)

    @property
    def command(self) -> str:
        """The command that repeats the run, quoted for a shell."""
        words = ["metaopt", "solve", self.problem]
        for name, value in asdict(self).items():
            if name == "x0":
                words += [f"--x0={format_x0(point)}" for point in value or ()]
            elif isinstance(value, bool):
                words.append(_option(name if value else f"no_{name}"))
            elif name != "problem" and value is not None and (name, value) != ("batch", 1):
                words += [_option(name), str(value)]
        return shlex.join(words)


def read_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a `Job` that the command line gave, as they are stored."""
    given = {each.name: options.get(each.name) for each in fields(Job)} | {
        "algo": None if options["algo"] is None else registry.algorithm(options["algo"]).spec,
        "evals": _EVALS.convert(options["evals"] and re.sub(r",(?=\d{3}\b)", "", options["evals"])),
        "x0": [read_x0(text) for text in options["x0"]] or None,
    }
    return {name: value for name, value in given.items() if value is not None}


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
            raise unknown(
                "option", _option(key), map(_option, {*known, *_OTHER_OPTIONS, *asdict(Job(spec))} - {"problem"})
            )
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


def resumed(job: Job, problem: str | None, given: Mapping[str, str], options: Mapping[str, Any]) -> Job:
    """A command that resumes a job may change when it stops and how failures are met, and only repeat the rest."""
    name, written = parse_spec(job.problem)
    asked = read_options(options)
    if problem is not None or given:
        spec = read_recipe(problem, given) if problem else read_recipe(name, written | dict(given))
        asked["problem"] = spec.spec
    if "evals" in asked and asked["evals"] < job.evals:
        raise InputError(f"a resumed run's budget can only grow: its evals were {job.evals}, not {asked['evals']}")
    changes = {name: asked.pop(name) for name in (*_STOPPING, "batch", "timeout", "on_error") if name in asked}
    for key, value in asked.items():
        if value != getattr(job, key):
            was = "not set" if getattr(job, key) is None else getattr(job, key)
            raise InputError(f"a resumed run keeps its settings: its {key} was {was}, and cannot become {value}")
    return replace(job, **changes)
