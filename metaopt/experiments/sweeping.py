"""A sweep's plan: settings of the algorithms on settings of the problems, then the best again on fresh seeds."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from os.path import expanduser
from pathlib import Path
from typing import Any

from metaopt.core import registry
from metaopt.core.errors import InputError, unknown
from metaopt.core.parameters import Parameter
from metaopt.core.seeds import choose_seed, derive_seed
from metaopt.core.spec import parse_spec
from metaopt.experiments import axes
from metaopt.experiments.benchmark import RUNS, Settings, cross
from metaopt.experiments.entrants import Entrant, distinct, read_entrants, with_settings
from metaopt.experiments.plan import CONFIRMATION, MAX_RUNS, MAX_TASKS, Plan, Subject, check_size
from metaopt.experiments.plan_file import read_plan
from metaopt.reports.results import OK, Results, Varied

_SAMPLES = Parameter("samples", int, False, 32, low=1, high=MAX_TASKS)
_SAMPLER = Parameter("sampler", str, False, "sobol", choices=axes.SAMPLERS)
_CONFIRM = Parameter("confirm", int, True, None, low=0, high=MAX_RUNS)
_ROLES = ("algo", "problem")
_TAKEN = {*_ROLES, "run", "seed", "evals", "best_value", "status", "error", "cpu_seconds", "dim", "maximize", "optimum"}

Axes = dict[str, axes.Axis]


def plan_from(path: str | Path | None, vary: Any = (), shared: Mapping[str, str] | None = None, **options: Any) -> Plan:
    """The sweep of a TOML file, of options, or of both. An option that is given takes the place of the file's."""
    keywords = {} if path is None else read_plan(Path(expanduser(path)))
    is_empty = {name: value is None or (isinstance(value, tuple) and not value) for name, value in options.items()}
    keywords |= {name: value for name, value in options.items() if not is_empty[name]}
    keywords["problems"] = with_settings(keywords.get("problems", ()), shared or {})
    if not isinstance(vary, Mapping):
        vary = axes.read_options([vary] if isinstance(vary, str) else vary or ())
    return plan_sweep({**keywords.pop("vary", {}), **vary}, **keywords)


def plan_sweep(
    vary: Mapping[str, Any],
    algos: Any = (),
    problems: Any = (),
    runs: Any = 10,
    max_evals: Any = None,
    seed: Any = 0,
    samples: Any = 32,
    sampler: Any = "sobol",
    confirm: Any = None,
) -> Plan:
    """Check everything, and lay out the runs. With nothing to `vary`, all the algorithms' tuning ranges are sampled."""
    runs, seed, confirm = RUNS.convert(runs), choose_seed(seed), _CONFIRM.convert(confirm)
    samples, sampler = _SAMPLES.convert(samples), _SAMPLER.convert(sampler)
    if not vary and not algos:
        raise InputError("say what to sweep: an algorithm and what to vary, such as pso and pop=20,40,80, or a plan")
    bases = read_entrants(algos, problems, runs)
    chosen = _assign(vary, bases) if vary else _declared(bases)
    counts = [sum(axes.count_settings(each.values(), samples) for each in side) for side in chosen]
    check_size(counts[0] * counts[1], runs)
    check_size(counts[1], 3 * (confirm or 0))
    notes: list[str] = []
    swept: list[list[Entrant]] = []
    for role, side, side_axes in zip(_ROLES, bases, chosen, strict=True):
        sampling = samples, sampler, derive_seed(seed, role)
        swept.append(
            distinct(each for pair in zip(side, side_axes, strict=True) for each in _sweep(*pair, sampling, notes))
        )
    column = partial(_column, {name for base in bases[0] for name in base.parameters})

    def settings(entrant: Entrant, of_case: bool) -> dict[str, Any]:
        values = entrant.made.settings if entrant.varied else {}
        known = {name: value for name, value in values.items() if value is not None or name in entrant.varied}
        return {column(name, of_case): "auto" if value is None else value for name, value in known.items()}

    varied = {
        column(name, of_case): Varied(column(name, of_case), of_case, isinstance(axis, axes.Span) and axis.log)
        for of_case in (False, True)
        for each in chosen[of_case]
        for name, axis in each.items()
    }
    described = {"name": "sweep", "title": "Sweep", "varied": list(varied.values()), "notes": notes}
    plan = cross(swept[0], swept[1], max_evals, settings, runs=runs, seed=seed, **described)
    if confirm == 0 or len(swept[0]) < 2:
        return plan
    pattern = replace(plan, tasks=plan.tasks[:: len(swept[0])], runs=confirm or runs, stage=CONFIRMATION)
    return replace(plan, sequel=partial(_plan_confirmation, pattern, bases[0], swept[0], settings))


def _column(algo_parameters: set[str], name: str, of_case: bool) -> str:
    """A parameter's own name, unless another column has it."""
    clashes = name in _TAKEN or (of_case and name in algo_parameters)
    return f"{_ROLES[of_case]}.{name}" if clashes and not (of_case and name == "dim") else name


def _assign(vary: Mapping[str, Any], bases: Sequence[list[Entrant]]) -> list[list[Axes]]:
    """For the algorithms and for the problems, each one's axes. `pso.pop` or `problem.dim` says whose is meant."""
    plugins = {(role, base.name): base.parameters for role, side in zip(_ROLES, bases, strict=True) for base in side}
    chosen: dict[tuple[str, str], Axes] = {plugin: {} for plugin in plugins}
    for key, given in vary.items():
        owner, _, name = str(key).strip().lower().rpartition(".")
        name = name.replace("-", "_")
        candidates = [plugin for plugin in plugins if owner in ("", plugin[0], plugin[1].lower())]
        if not candidates:
            raise unknown(f"owner of {name}", owner, {word for plugin in plugins for word in plugin})
        owners = [plugin for plugin in candidates if name in plugins[plugin]]
        if not owners:
            raise unknown("parameter to vary", name, {each for plugin in candidates for each in plugins[plugin]})
        if len({role for role, _ in owners}) > 1:
            raise InputError(f"both an algorithm and a problem have {name}: write algo.{name} or problem.{name}")
        for plugin in owners:
            if name in chosen[plugin]:
                raise InputError(f"{name} of {plugin[1]} is varied twice: list all its values at once")
            try:
                chosen[plugin][name] = axes.read_axis(plugins[plugin][name], given)
            except InputError as error:
                raise InputError(f"{plugin[1]}: {error}") from None
    return [[chosen[role, base.name] for base in side] for role, side in zip(_ROLES, bases, strict=True)]


def _declared(bases: Sequence[list[Entrant]]) -> list[list[Axes]]:
    """The tuning ranges of the algorithms' parameters, less those that a spec has set."""
    tunable = [
        [each for each in base.parameters.values() if each.tune and each.name not in base.written] for base in bases[0]
    ]
    if not any(tunable):
        raise InputError(f"{bases[0][0].label} has no tuning range left to sweep: say what to vary")
    return [[{each.name: axes.read_axis(each, None) for each in listed} for listed in tunable], [{} for _ in bases[1]]]


def _sweep(base: Entrant, its_axes: Axes, sampling: tuple[int, str, int], notes: list[str]) -> list[Entrant]:
    """The base at each of its settings. Values that do not go together are refused, unless they were sampled."""
    for name, axis in its_axes.items():
        for value in axis if isinstance(axis, list) else ():
            base.parameters[name].convert(value)
    legal, refusals = [], []
    for values in axes.settings(its_axes, *sampling):
        try:
            legal.append(base.changing(values))
        except InputError as error:
            refusals.append(str(error))
    if refusals and not (legal and any(isinstance(axis, axes.Span) for axis in its_axes.values())):
        raise InputError(refusals[0])
    if refusals:
        notes.append(f"Sampled settings left out as not legal: {len(refusals):,} ({refusals[0]}).")
    return legal


def _plan_confirmation(
    pattern: Plan, bases: Sequence[Entrant], swept: Sequence[Entrant], settings: Settings, results: Results
) -> Plan | None:
    """The winner, the runner-up, and the winner's algorithm as it was given. `pattern` has a task per problem."""
    if not (results.rows["status"] == OK).any():
        return None
    leaders = list(islice(_best_first(results, swept), 2))
    unswept = [replace(base, varied=leaders[0].varied) for base in bases if base.name == leaders[0].name]
    tasks = [
        replace(task, competitor=Subject(algo.key, algo.label, settings=settings(algo, False)), algorithm=algo.made)  # type: ignore[call-arg]
        for task in pattern.tasks
        for algo in distinct(leaders + unswept[:1])
    ]
    return replace(pattern, tasks=tasks)


def _best_first(results: Results, swept: Sequence[Entrant]) -> Iterator[Entrant]:
    from metaopt.reports.standings import ranking

    by_label = {entrant.label: entrant for entrant in swept}
    for label in (entry["algo"] for entry in ranking(results)):
        with suppress(InputError):  # an earlier command's setting can be made again, if its algorithm is registered
            yield by_label.get(label) or Entrant(registry.algorithm(label), *parse_spec(label))
