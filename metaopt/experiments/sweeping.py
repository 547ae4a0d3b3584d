"""A sweep's plan: settings of the algorithms on settings of the problems, from options or from a TOML file."""

import random
import tomllib
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, cycle, islice
from os.path import expanduser
from pathlib import Path
from typing import Any

from metaopt.core.algorithm import Algorithm
from metaopt.core.parameters import Parameter
from metaopt.core.seeds import choose_seed, derive_seed
from metaopt.core.spaces.variables import Choice
from metaopt.errors import InputError, unknown
from metaopt.experiments import axes
from metaopt.experiments.benchmark import RUNS, RunLimits, Settings, competitor, cross
from metaopt.experiments.configurations import (
    Algos,
    Configuration,
    Problems,
    distinct,
    from_label,
    read_configurations,
    with_control,
    with_settings,
)
from metaopt.experiments.plan import CONFIRMATION, MAX_RUNS, MAX_TASKS, Plan, Task, check_size
from metaopt.experiments.runs import VARIANT, Varied

MAX_BYTES = 10_000_000

_KEYWORDS = {"algo": "algos", "problem": "problems", "evals": "max_evals"}
_KEYWORDS |= {name: name for name in ("vary", "runs", "seed", "samples", "sampler", "confirm", "max_time", "control")}

_SAMPLES = Parameter("samples", int, False, 32, low=1, high=MAX_TASKS)
_SAMPLER = Parameter("sampler", str, False, "sobol", choices=axes.SAMPLERS)
_CONFIRM = Parameter("confirm", int, True, None, low=0, high=MAX_RUNS)
_MOST_CONFIRMED = 3  # settings
_MOST_TRIED = 50  # draws of a pair of probes
_ROLES = ("algo", "problem")
_TAKEN = {*_ROLES, "run", "seed", "evals", "best_value", "status", "error", "cpu_seconds", "dim", "maximize", "optimum"}
_TAKEN |= {"timed_out", "feasible", "source", "front", "hypervolume", "reference", VARIANT}

Vary = str | Iterable[str] | Mapping[str, object]  # words such as `pop=20,40`, or the values of each parameter
Axes = dict[str, axes.Axis]
_Plugin = tuple[str, str]  # a role and a name
ColumnOf = Callable[[str, bool], str]  # from a parameter's name, and whether it is a problem's


def read_plan(path: Path) -> dict[str, Any]:
    """The keywords of `plan_sweep` that a file gives."""
    if not path.is_file():
        raise InputError(f"there is no plan file {path}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_BYTES // 10**6} MB for a plan")
    try:
        return parse_plan(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_plan(text: str) -> dict[str, Any]:
    """The keywords of an experiment, from the text of a TOML plan."""
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}") from None
    keywords: dict[str, Any] = {}
    for key, value in document.items():
        keyword = _KEYWORDS.get(key.lower(), key.lower().replace("-", "_"))
        if keyword not in _KEYWORDS.values():
            raise unknown("key", key, _KEYWORDS)
        if keyword in keywords:
            raise InputError(f"{key} is given twice, in two spellings")
        keywords[keyword] = value
    _check_specs("algo", keywords.get("algos", ""))
    _check_specs("problem", keywords.get("problems", ""))
    vary = keywords.get("vary", {})
    if not isinstance(vary, dict):
        raise InputError(f"vary must be a table: a line [vary], then lines such as pop = [20, 40, 80]; not {vary!r}")
    if misplaced := [key for key in vary if key.lower() in _KEYWORDS and not isinstance(vary[key], dict | list)]:
        raise InputError(f"{misplaced[0]} stands under [vary]: move it above that line")
    return keywords | {"vary": dict(_dotted(vary))}


def _check_specs(key: str, specs: object) -> None:
    several = specs
    if key == "algo" and isinstance(specs, dict):  # by their names
        several = list(specs.values())
    is_list_of_text = isinstance(several, list) and several and all(isinstance(each, str) for each in several)
    if not (isinstance(specs, str) or is_list_of_text):
        raise InputError(f"{key} must be a spec in quotes, or a list of them, not {specs!r}")


def _dotted(vary: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    """Yield the keys as they were written. TOML reads `pso.pop = 9` as a table within a table, as it does a range."""
    for key, value in vary.items():
        if isinstance(value, dict) and value and not value.keys() & axes.RANGE_KEYS:
            yield from ((f"{key}.{name}", inner) for name, inner in value.items())
        else:
            yield key, value


def plan_from(
    path: str | Path | None, vary: Vary | None = (), shared: Mapping[str, str] | None = None, **options: object
) -> Plan:
    """The sweep of a TOML file, of options, or of both. An option that is given takes the place of the file's."""
    keywords = {} if path is None else read_plan(Path(expanduser(path)))
    keywords |= {name: value for name, value in options.items() if _is_given(value)}
    keywords["problems"] = with_settings(keywords.get("problems", ()), shared or {})
    if isinstance(vary, str):
        vary = [vary]
    if not isinstance(vary, Mapping):
        vary = axes.read_options(vary or ())
    return plan_sweep({**keywords.pop("vary", {}), **vary}, **keywords)


def _is_given(option: object) -> bool:
    """Whether an option is neither None nor an empty tuple. An array cannot be compared with either."""
    return bool(option) if isinstance(option, tuple) else option is not None


def plan_sweep(
    vary: Mapping[str, object],
    algos: Algos = (),
    problems: Problems = (),
    runs: int | str = 10,
    max_evals: int | str | None = None,
    seed: int | None = 0,
    samples: int | str = 32,
    sampler: str = "sobol",
    confirm: int | str | None = None,
    max_time: float | str | None = None,
    control: str | Algorithm | None = None,
) -> Plan:
    """Check everything, and lay out the runs. With nothing to `vary`, all the algorithms' tuning ranges are sampled."""
    run_count: int = RUNS.convert(runs)
    seed = choose_seed(seed)
    fresh_runs: int | None = _CONFIRM.convert(confirm)
    limits = RunLimits.of(max_evals, max_time)
    sample_count: int = _SAMPLES.convert(samples)
    sampler = _SAMPLER.convert(sampler)
    if not vary and not algos:
        raise InputError("say what to sweep: an algorithm and what to vary, such as pso and pop=20,40,80, or a plan")

    base_algos, base_problems = read_configurations(algos, problems, run_count)
    if vary:
        algo_axes, problem_axes = _assign(vary, [base_algos, base_problems])
    else:
        algo_axes = _tuning_ranges(base_algos)
        problem_axes = [{} for _ in base_problems]
    cases = _count(problem_axes, sample_count)
    check_size(_count(algo_axes, sample_count) * cases, run_count)
    check_size(cases, _MOST_CONFIRMED * (fresh_runs or 0))

    notes: list[str] = []

    def sweep_each(role: str, bases: list[Configuration], their_axes: list[Axes]) -> list[Configuration]:
        swept = []
        for base, its_axes in zip(bases, their_axes, strict=True):
            values = axes.settings(its_axes, sample_count, sampler, derive_seed(seed, role))
            swept += _sweep(base, its_axes, values, notes)
        return distinct(swept)

    swept_algos, control = with_control(sweep_each("algo", base_algos, algo_axes), control)
    swept_problems = sweep_each("problem", base_problems, problem_axes)

    column = partial(_column, {name for base in base_algos for name in base.parameters})
    varied = {}
    probes = {}
    for of_case, their_axes in (False, algo_axes), (True, problem_axes):
        for name in chain.from_iterable(their_axes):
            heading = column(name, of_case)
            varied[heading] = Varied(heading, of_case)
            probes[heading] = partial(_probe_pairs, name, of_case, swept_algos, swept_problems, limits)

    settings = partial(_settings, column)
    plan = replace(
        cross(swept_algos, swept_problems, limits, run_count, seed, settings),
        name="sweep",
        title="Sweep",
        control=control,
        varied=list(varied.values()),
        probes=probes,
        notes=notes,
    )
    if fresh_runs == 0 or len(swept_algos) < 2:
        return plan
    one_for_each_problem = plan.tasks[:: len(swept_algos)]
    pattern = replace(plan, tasks=one_for_each_problem, runs=fresh_runs or run_count, stage=CONFIRMATION, probes={})
    return replace(plan, sequel=partial(_plan_confirmation, pattern, base_algos, swept_algos, settings))


def _count(their_axes: list[Axes], samples: int) -> int:
    return sum(axes.count_settings(each.values(), samples) for each in their_axes)


def _settings(column: ColumnOf, configuration: Configuration, of_case: bool) -> dict[str, object]:
    """The parameters of a swept configuration, by column."""
    if not configuration.varied:
        return {}
    values = {}
    for name, value in configuration.made.settings.items():
        if value is not None:
            values[column(name, of_case)] = value
        elif name in configuration.varied:
            values[column(name, of_case)] = "auto"
    return values


def _column(algo_parameters: set[str], name: str, of_case: bool) -> str:
    """The column of a varied parameter: its name, with `algo.` or `problem.` before it if another column has that."""
    clashes = name in _TAKEN or (of_case and name in algo_parameters)
    if not clashes or (of_case and name == "dim"):
        return name
    return f"problem.{name}" if of_case else f"algo.{name}"


def _assign(vary: Mapping[str, object], bases: Sequence[list[Configuration]]) -> list[list[Axes]]:
    """For the algorithms and for the problems, each one's axes. `pso.pop` or `problem.dim` says whose is meant."""
    plugins = {(role, base.name): base for role, side in zip(_ROLES, bases, strict=True) for base in side}
    chosen: dict[_Plugin, Axes] = {plugin: {} for plugin in plugins}
    for written, given in vary.items():
        for plugin, key in _meant(str(written), plugins).items():
            base = plugins[plugin]
            if key in chosen[plugin]:
                raise InputError(f"{key} of {base.name} is varied twice: list all its values at once")
            try:
                chosen[plugin][key] = axes.read_axis(base.parameters[key], given)
            except InputError as error:
                raise InputError(f"{base.name}: {error}") from None
    return [[chosen[role, base.name] for base in side] for role, side in zip(_ROLES, bases, strict=True)]


def _meant(written: str, plugins: Mapping[_Plugin, Configuration]) -> dict[_Plugin, str]:
    """The plugins whose parameter a key of `vary` names, each with its own key for that parameter."""
    owner, _, name = written.strip().lower().rpartition(".")
    name = name.replace("-", "_")
    candidates = {
        (role, its_name): base for (role, its_name), base in plugins.items() if owner in ("", role, *base.owners)
    }
    if not candidates:
        raise unknown(f"owner of {name}", owner, set(_ROLES).union(*(base.owners for base in plugins.values())))
    meant = {}
    for plugin, base in candidates.items():
        if key := base.parameter_of("" if owner in _ROLES else owner, name):
            meant[plugin] = key
    if not meant and name in _ROLES:
        raise InputError(f"{name} is no parameter to vary: list several after --{name}")
    if not meant:
        raise unknown("parameter to vary", name, {key for base in candidates.values() for key in base.parameters})
    if len({role for role, _ in meant}) > 1:
        raise InputError(f"both an algorithm and a problem have {name}: write algo.{name} or problem.{name}")
    return meant


def _tuning_ranges(algos: list[Configuration]) -> list[Axes]:
    """The tuning ranges of each algorithm's parameters, less those that its spec has set."""
    ranges: list[Axes] = []
    for algo in algos:
        open_ones = (each for each in algo.parameters.values() if each.name not in algo.written)
        ranges.append({each.name: each.tuning for each in open_ones if each.tune})
    if not any(ranges):
        raise InputError(f"{algos[0].label} has no tuning range left to sweep: say what to vary")
    return ranges


def _sweep(
    base: Configuration, its_axes: Axes, settings: Iterable[Mapping[str, object]], notes: list[str]
) -> list[Configuration]:
    """The base at each of its settings. Values that do not go together are refused, unless they were sampled."""
    legal = []
    refusals = []
    for values in settings:
        try:
            with warnings.catch_warnings(action="ignore"):  # of an idle parameter, which the report will name once
                legal.append(base.changing(values))
        except InputError as error:
            refusals.append(str(error))
    is_grid = all(isinstance(axis, Choice) for axis in its_axes.values())
    if refusals and (is_grid or not legal):
        raise InputError(refusals[0])
    if refusals:
        notes.append(f"Sampled settings left out as not legal: {len(refusals):,} ({refusals[0]}).")
    return legal


def _plan_confirmation(
    pattern: Plan,
    bases: Sequence[Configuration],
    swept: Sequence[Configuration],
    settings: Settings,
    by_rank: Sequence[str],
) -> Plan | None:
    """Plan a sweep's second stage: the winner, the runner-up and the winner's algorithm as given, on fresh seeds.

    `pattern` has a task for each problem.
    """
    leaders = list(islice(_remade(by_rank, swept), 2))
    if not leaders:
        return None
    unswept = [replace(base, varied=leaders[0].varied) for base in bases if base.name == leaders[0].name]
    unswept.sort(key=lambda base: base.title != leaders[0].title)
    tasks = [
        replace(task, competitor=competitor(algo, settings), algorithm=algo.made)  # type: ignore[call-arg]
        for task in pattern.tasks
        for algo in distinct(leaders + unswept[:1])
    ]
    return replace(pattern, tasks=tasks)


def _remade(labels: Sequence[str], swept: Sequence[Configuration]) -> Iterator[Configuration]:
    by_label = {configuration.label: configuration for configuration in swept}
    for label in labels:
        with suppress(InputError):  # an earlier command's setting can be made again, if its algorithm is registered
            yield by_label.get(label) or from_label(label)


def _probe_pairs(
    name: str, of_case: bool, algos: list[Configuration], problems: list[Configuration], limits: RunLimits
) -> Iterator[tuple[Task, Task]]:
    """Yield pairs of tasks that differ in one parameter alone, and so show whether it has any effect."""
    swept = problems if of_case else algos
    owners = [each for each in swept if name in each.varied]
    values = list(dict.fromkeys(each.made.settings[name] for each in owners))
    partners = algos if of_case else problems
    draw = random.Random(0)
    draw.shuffle(values)
    for value in islice(cycle(values), _MOST_TRIED):
        owner = draw.choice(owners)
        partner = [draw.choice(partners)]
        if owner.made.settings[name] == value:
            continue
        try:
            with warnings.catch_warnings(action="ignore"):  # the plan has given them
                pair = [owner, owner.changing({name: value})]
                sides = (partner, pair) if of_case else (pair, partner)
                one, other = cross(*sides, limits, runs=1, seed=0).tasks
        except InputError:  # the values do not go together
            continue
        yield one, other
