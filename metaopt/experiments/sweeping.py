"""A sweep's plan: settings of the algorithms on settings of the problems, then the best again on fresh seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from metaopt.core.errors import InputError, unknown
from metaopt.core.parameters import Parameter, Plugin, parameters
from metaopt.core.seeds import choose_seed, derive_seed
from metaopt.experiments import axes
from metaopt.experiments.benchmark import cross, read_entrants
from metaopt.experiments.confirmation import plan_confirmation
from metaopt.experiments.entrants import Entrant, distinct
from metaopt.experiments.plan import CONFIRMATION, MAX_RUNS, MAX_TASKS, Plan, check_size
from metaopt.experiments.plan_file import read_plan
from metaopt.reports.results import Varied

_SAMPLES = Parameter("samples", int, False, 32, low=1, high=MAX_TASKS)
_SAMPLER = Parameter("sampler", str, False, "sobol", choices=axes.SAMPLERS)
_CONFIRM = Parameter("confirm", int, True, None, low=0, high=MAX_RUNS)
_ROLES = ("algo", "problem")
_TAKEN = {*_ROLES, "run", "seed", "evals", "best_value", "status", "error", "cpu_seconds", "dim", "maximize", "optimum"}

Axes = dict[str, axes.Axis]


def plan_from(path: str | Path | None, vary: Any = (), **options: Any) -> Plan:
    """The sweep of a TOML file, of options, or of both. An option that is given takes the place of the file's."""
    keywords = {} if path is None else read_plan(Path(path).expanduser())
    keywords |= {
        name: value
        for name, value in options.items()
        if not (value is None or (isinstance(value, tuple) and not value))
    }
    if not isinstance(vary, Mapping):
        vary = axes.read_options([vary] if isinstance(vary, str) else vary)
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
    seed, samples, sampler = choose_seed(seed), _SAMPLES.convert(samples), _SAMPLER.convert(sampler)
    if not vary and not algos:
        raise InputError("say what to sweep: an algorithm and what to vary, such as pso and pop=20,40,80, or a plan")
    bases = read_entrants(algos, problems)
    chosen = _assign(vary, bases) if vary else _declared(bases)
    check_size(_count(chosen[0], samples) * _count(chosen[1], samples))
    notes: list[str] = []
    swept = [
        _sweep(
            side,
            its_axes,
            partial(axes.settings, samples=samples, sampler=sampler, seed=derive_seed(seed, role)),
            notes,
        )
        for role, side, its_axes in zip(_ROLES, bases, chosen, strict=True)
    ]
    column = partial(_column, {name for base in bases[0] for name in _parameters(base)})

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
    plan = cross(swept[0], swept[1], runs, max_evals, seed, settings, **described)
    confirm = _CONFIRM.convert(confirm)
    if confirm == 0 or len(swept[0]) < 2:
        return plan
    check_size(3 * len(swept[1]), confirm or plan.runs)
    stage = replace(plan, tasks=plan.tasks[:: len(swept[0])], runs=confirm or plan.runs, stage=CONFIRMATION)
    return replace(plan, sequel=partial(plan_confirmation, stage, bases[0], swept[0], settings))


def _parameters(entrant: Entrant) -> dict[str, Parameter]:
    return parameters(type(entrant.made)) if isinstance(entrant.made, Plugin) else {}


def _column(algo_parameters: set[str], name: str, of_case: bool) -> str:
    """A parameter's own name, unless another column has it."""
    clashes = name in _TAKEN or (of_case and name in algo_parameters)
    return f"{_ROLES[of_case]}.{name}" if clashes and not (of_case and name == "dim") else name


def _assign(vary: Mapping[str, Any], bases: Sequence[list[Entrant]]) -> list[list[Axes]]:
    """For the algorithms and for the problems, each one's axes. `pso.pop` or `problem.dim` says whose is meant."""
    chosen: list[list[Axes]] = [[{} for _ in side] for side in bases]
    for key, given in vary.items():
        owner, _, name = str(key).strip().lower().rpartition(".")
        name = name.replace("-", "_")
        candidates = [
            (role, base, its_axes)
            for role, side, side_axes in zip(_ROLES, bases, chosen, strict=True)
            for base, its_axes in zip(side, side_axes, strict=True)
            if owner in ("", role, base.name.lower())
        ]
        if not candidates:
            raise unknown(f"owner of {name}", owner, {*_ROLES, *(base.name for side in bases for base in side)})
        owners = [candidate for candidate in candidates if name in _parameters(candidate[1])]
        if not owners:
            raise unknown("parameter to vary", name, {each for _, base, _ in candidates for each in _parameters(base)})
        if len({role for role, _, _ in owners}) > 1:
            raise InputError(f"both an algorithm and a problem have {name}: write algo.{name} or problem.{name}")
        for _, base, its_axes in owners:
            if name in its_axes:
                raise InputError(f"{name} of {base.name} is varied twice: list all its values at once")
            try:
                its_axes[name] = axes.read_axis(_parameters(base)[name], given)
            except InputError as error:
                raise InputError(f"{base.name}: {error}") from None
    return chosen


def _declared(bases: Sequence[list[Entrant]]) -> list[list[Axes]]:
    """The tuning ranges of the algorithms' parameters, less those that a spec has set."""
    ranges = [
        {
            name: axes.read_axis(each, None)
            for name, each in _parameters(base).items()
            if each.tune and name not in base.written
        }
        for base in bases[0]
    ]
    if not any(ranges):
        raise InputError(f"{bases[0][0].label} has no tuning range left to sweep: say what to vary")
    return [ranges, [{} for _ in bases[1]]]


def _count(chosen: list[Axes], samples: int) -> int:
    return sum(axes.count_settings(each.values(), samples) for each in chosen)


def _sweep(bases: list[Entrant], chosen: list[Axes], settings: Any, notes: list[str]) -> list[Entrant]:
    """Each base at each of its settings. Values that do not go together are refused, unless they were sampled."""
    swept = []
    for base, its_axes in zip(bases, chosen, strict=True):
        legal, refusals = [], []
        for values in settings(its_axes):
            try:
                legal.append(base.changing(values))
            except InputError as error:
                refusals.append(error)
        if refusals and not (legal and any(isinstance(axis, axes.Span) for axis in its_axes.values())):
            raise refusals[0]
        if refusals:
            notes.append(f"Sampled settings left out as not legal: {len(refusals):,} ({refusals[0]}).")
        swept += legal
    return distinct(swept)
