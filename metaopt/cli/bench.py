"""`metaopt bench`: algorithms x problems x runs."""

from typing import Any

import click

from metaopt.cli import experiment


@click.command(cls=experiment.ListingCommand)
@experiment.optimization_options(runs=30)
@experiment.runner_options
def bench(
    algos: tuple[str, ...],
    problems: tuple[str, ...],
    runs: str | None,
    max_evals: str | None,
    seed: int | None,
    as_json: bool,
    **running: Any,
) -> None:
    """Compare algorithms on problems at equal budgets, with ranks, tests and a report.

    Without --algo or --problem, the installed default suite supplies them. The same command resumes, and more runs,
    algorithms or problems add to the folder.

    \b
    metaopt bench --algo pso de cmaes --problem bbob:function=1..24 --runs 15
    """
    from metaopt.experiments.benchmark import plan_benchmark

    plan = plan_benchmark(algos, problems, 30 if runs is None else runs, max_evals, seed or 0)
    experiment.print_findings(experiment.run_plan(plan, **running), as_json)
