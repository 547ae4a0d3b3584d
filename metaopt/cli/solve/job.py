"""All that decides the outcome of a `solve`, as its command line gives it: the problem, options and first points."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from metaopt.api.solve import begin_logged
from metaopt.cli.words import as_option, stored_name
from metaopt.core import entry_points
from metaopt.core.arrays import Floats
from metaopt.core.options import NUMBERS, Options
from metaopt.core.parameters import parameters
from metaopt.core.problem import Problem, Recipe
from metaopt.core.spaces.forms import Nested
from metaopt.core.spaces.grammar import as_value
from metaopt.core.spaces.space import Space
from metaopt.core.spec import names_a_file, parse_spec
from metaopt.engine.run import Run
from metaopt.errors import InputError, unknown
from metaopt.evaluation.log import Log
from metaopt.plugins import registry
from metaopt.plugins.user_file import UserFile

_OTHER_OPTIONS = "workers", "scheduler", "log", "out", "resume", "no_plots", "no_progress", "json"
_OF_PROBLEM = "noisy", "timeout", "on_error"
_KEYWORDS = {stored_name(keyword): keyword for keyword in NUMBERS}  # of the numbers among the `Options`
_STOPPING = [stored_name(keyword) for keyword, number in NUMBERS.items() if number.stops]
_STORED = "evals", "seed", *(name for name in _KEYWORDS if name != "evals"), *_OF_PROBLEM, "x0"

_NAME = re.compile(r"(?:^|,)\s*([^,=]+?)\s*=")


@dataclass(frozen=True)
class Job:
    """A problem, an algorithm, and the options that decide the result, by their names in `run.json`."""

    problem: str
    algo: str
    options: Mapping[str, Any]

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Job":
        """The job among the keys of `run.json`, or of the command line."""
        return cls(stored["problem"], stored.get("algo", "auto"), {name: stored.get(name) for name in _STORED})

    @property
    def stored(self) -> dict[str, Any]:
        return {"problem": self.problem, "algo": self.algo, **self.options}

    def changing(self, **changes: object) -> "Job":
        return Job.of(self.stored | changes)

    def begin(
        self, problem: Problem, workers: int | str | None, log: str | None = None, resume: bool = False
    ) -> tuple[Run, Log | None]:
        """Make the job's run, and open the log to which that writes."""
        if changes := {name: self.options[name] for name in _OF_PROBLEM if self.options[name] is not None}:
            problem = replace(problem, **changes)
        x0 = [problem.space.form.decode(as_row(problem.space, point, "--x0")) for point in self.options["x0"] or ()]
        numbers = {keyword: self.options[name] for name, keyword in _KEYWORDS.items()}
        options = Options(seed=self.options["seed"], x0=x0 or None, workers=workers, log=log, resume=resume, **numbers)
        return begin_logged(problem, self.algo, options)

    def settled(self, run: Run) -> "Job":
        """The same job, with the seed and the budget that the run chose."""
        numbers = {name: getattr(run.options, keyword) for name, keyword in _KEYWORDS.items()}
        if run.options.converge:  # with a budget, a resumed or repeated fit would spend it all
            numbers["evals"] = None
        timeout = self.options["timeout"] and run.problem.timeout
        return self.changing(seed=run.options.seed, timeout=timeout, **numbers)

    def goes_past(self, before: "Job") -> bool:
        """Whether it has another stopping rule, and so extends a finished run."""
        return any(self.options[name] != before.options[name] for name in _STOPPING)

    @property
    def command(self) -> str:
        """The command that repeats the run, quoted for a shell."""
        words = ["metaopt", "solve", self.problem, "--algo", self.algo]
        for name, value in self.options.items():
            if name == "x0":
                words += [f"--x0={format_x0(point)}" for point in value or ()]
            elif isinstance(value, bool):
                words.append(as_option(name if value else f"no_{name}"))
            elif value is not None and (name, value) != ("batch", 1):
                words += [as_option(name), str(value)]
        return shlex.join(words)


def read_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The algorithm and the options of a `Job` that the command line gave, as they are stored."""
    given = {name: options[name] for name in _STORED}
    for name, keyword in _KEYWORDS.items():
        given[name] = _read_number(options[name], name, keyword)
    given["algo"] = None if options["algo"] is None else registry.algorithm(options["algo"]).spec
    given["x0"] = [read_x0(text) for text in options["x0"]] or None
    return {name: value for name, value in given.items() if value is not None}


def _read_number(text: str | None, name: str, keyword: str) -> float | None:
    if text is None:
        return None
    if NUMBERS[keyword].kind is int:
        text = re.sub(r",(?=\d{3}\b)", "", text)
    return NUMBERS[keyword].read(text, as_option(name))


def read_recipe(spec: str, given: Mapping[str, str]) -> Recipe:
    """The problem that a spec names, with the parameters that were given as options."""
    _refuse_near_misses(spec)
    name, written = parse_spec(spec)
    if names_a_file(name):
        known = set(parameters(UserFile)) - {"source"}
    else:
        known = set(parameters(registry.load(entry_points.PROBLEMS, name)))
    for key, value in given.items():
        if key == "pop" and key not in known:
            raise InputError(f"pop is a parameter of the algorithm: write, for example, --algo pso:pop={value}")
        if key not in known:
            raise unknown("option", as_option(key), map(as_option, {*known, *_OTHER_OPTIONS, *_STORED, "algo"}))
        if written.get(key, value) != value:
            raise InputError(f"{key} is {written[key]} in {spec!r}, but {as_option(key)} says {value}")
    return registry.recipe(spec, **given)


def _refuse_near_misses(spec: str) -> None:
    name, colon, rest = spec.partition(":")
    if name.lower() in entry_points.registered(entry_points.PROBLEMS):
        return
    if set(name.lower().split("+")) <= entry_points.registered(entry_points.ALGORITHMS).keys():
        raise InputError(f"{name} is an algorithm, and solve takes a problem, as in: solve rastrigin --algo {spec}")
    if name.isidentifier() and Path(f"{name}.py").is_file():
        raise InputError(f"a file is named with its ending: write {name}.py{colon}{rest}")


def resumed(job: Job, problem: str | None, given: Mapping[str, str], options: Mapping[str, Any]) -> Job:
    """The job with a resuming command's changes. These may concern when it stops, its batch, and failures."""
    name, written = parse_spec(job.problem)
    asked = read_options(options)
    if problem is not None or given:
        spec = read_recipe(problem, given) if problem else read_recipe(name, written | dict(given))
        asked["problem"] = spec.spec
    evals = job.options["evals"]
    if evals is not None and asked.get("evals", evals) < evals:
        raise InputError(f"a resumed run's budget can only grow: its evals were {evals}, not {asked['evals']}")
    changes = {name: asked.pop(name) for name in (*_STOPPING, "batch", "timeout", "on_error") if name in asked}
    for key, value in asked.items():
        if value != job.stored[key]:
            was = "not set" if job.stored[key] is None else job.stored[key]
            raise InputError(f"a resumed run keeps its settings: its {key} was {was}, and cannot become {value}")
    return job.changing(**changes)


def read_x0(text: str) -> list[float] | str:
    """A point of `--x0` as run.json holds it: numbers if that is all there is, and otherwise the text."""
    with suppress(ValueError):
        return [float(word) for word in _words(text.replace(" ", ","))]
    return text


def format_x0(point: Sequence[float] | str) -> str:
    return point if isinstance(point, str) else ",".join(map(repr, point))


def as_row(space: Space, point: Sequence[Any] | Mapping[str, Any] | str, what: str, clip: bool = False) -> Floats:
    """The row of values that come in order, or by name as in `rate=0.1,order=2,0,1`. `clip` keeps it in the bounds."""
    if isinstance(point, str):
        before, *named = _NAME.split(point)
        pairs = zip(named[::2], map(_words, named[1::2]), strict=True)
        point = dict(pairs) if named and not before else _words(point)
    if isinstance(point, Mapping):
        point = _in_order(space, point, what)
    if len(point) != space.dim and all(isinstance(value, float) for value in point):
        raise InputError(f"{what} must have {space.dim} coordinates, not {len(point)}")
    try:
        row = [_number(space, j, value) for j, value in enumerate(point)]
    except (ValueError, TypeError) as error:
        rule = "a number or an option for each coordinate, as 1,-2.5,rbf or rate=0.1,kernel=rbf"
        raise InputError(f"{what} takes {rule}: {error}") from None
    return space.checked(np.clip([row], space.lower, space.upper) if clip else np.array([row]), what)[0]


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.strip("[]() ").split(",") if word.strip()]


def _in_order(space: Space, values: Mapping[str, Any], what: str) -> list[Any]:
    """Values that are given by the names of coordinates or of variables, as one list in the space's order."""
    counts = dict.fromkeys(space.names, 1)
    if values.keys() != counts.keys() and space.given_names and space.form.variables:
        counts = {name: variable.count for name, variable in space.form.variables.items()}
    if strays := values.keys() - counts.keys():
        raise unknown(f"variable in {what},", min(strays), counts)
    lists = {name: value if isinstance(value, list) else [value] for name, value in values.items()}
    if isinstance(space.form, Nested):
        for name, variable, cells in space.form.slots:
            if cells.start in space.conditions[:, 0]:  # it may be inactive
                lists.setdefault(name, [None] * variable.count)
    for name, count in counts.items():
        if len(lists.get(name, ())) != count:
            raise InputError(f"{what} needs {'a value' if count == 1 else f'{count} values'} for {name}")
    return [value for name in counts for value in lists[name]]


def _number(space: Space, j: int, value: Any) -> float:
    """The number that stands for a value of coordinate j. That of a choice is its option's index."""
    if value is None and j in space.conditions[:, 0]:
        is_option = j in space.choices and "None" in space.choices[j].labels
        return space.choices[j].labels.index("None") if is_option else np.nan
    if j not in space.choices:
        return float({"true": 1, "false": 0}.get(str(value).lower(), value))
    choice = space.choices[j]
    if str(value) in choice.labels:
        return choice.labels.index(str(value))
    with suppress(ValueError, TypeError):
        return float(replace(choice, size=None).encode(as_value(str(value)))[0])
    raise ValueError(f"{space.names[j]} is one of {', '.join(choice.labels):.200}, not {value!r}")
