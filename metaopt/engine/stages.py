"""The steps from one stage of an algorithm to the next: choosing it, and starting it from the best points."""

from dataclasses import replace

import numpy as np

from metaopt.core.algorithm import SearchTask, Stage
from metaopt.core.arrays import Floats
from metaopt.core.limits import check_cells
from metaopt.engine.sample import Sample
from metaopt.engine.search import Search
from metaopt.engine.workspace import Schedule, Upcoming, Workspace

_NO_OUTPUTS = np.zeros((0, 1))


def follow_turn(workspace: Workspace) -> None:
    """If it is the next algorithm's turn, let it begin its own schedule from the best points so far."""
    if workspace.schedule.turn == workspace.budget.turn:
        return
    workspace.schedule = Schedule(workspace.budget.turn)
    workspace.observer.end()
    archive = workspace.archive
    if archive.front is not None:
        archive.weigh(np.zeros(len(archive.front.signs)))
    points, records = archive.best_points()
    if len(points):
        workspace.starts.lots = []
        workspace.starts.offer(workspace.space.to_trial(points), records, archive)


def choose_stage(workspace: Workspace) -> int:
    """Ask the algorithm for its next stage. Return how many random points that needs before it can start."""
    schedule = workspace.schedule
    left = workspace.budget.horizon - workspace.budget.searched
    task = _task(workspace, left)
    stage = workspace.algorithm.turns[schedule.turn].next_stage(task, schedule.last)
    if stage.weights is not None:
        workspace.archive.weigh(stage.weights)
    budget = left if stage.evals is None else max(min(int(stage.evals), left), 1)
    wanted = 0
    if stage.state is None:
        wanted = stage.algorithm.sample_size(task if budget == left else _task(workspace, budget))
        check_cells(wanted, workspace.space.dim)
    schedule.upcoming = Upcoming(stage, workspace.budget.searched, budget, wanted)
    if schedule.last is None:  # points that were given take the places of random ones
        return max(wanted - len(workspace.starts), 0)
    return wanted


def take_sample(workspace: Workspace, sample: Sample) -> Floats:
    """Let the upcoming stage start from a sample, and return its records. If it was cut short, choose again."""
    trial, records = sample.evaluated()
    workspace.starts.add(trial, records)
    if not sample.is_whole:
        workspace.schedule.upcoming = None
    return records


def start_stage(workspace: Workspace) -> Search:
    """The search of the stage that was chosen."""
    upcoming = workspace.schedule.upcoming
    assert upcoming is not None
    stage = upcoming.stage
    if stage.state is None:
        layout = workspace.archive.layout
        if not workspace.starts.lots:
            workspace.starts.add(np.zeros((0, workspace.space.searched.dim)), np.zeros((0, layout.width)))
        trial, costs, outputs = workspace.starts.pop_best(upcoming.wanted, workspace.archive)
        stage.state = stage.algorithm.start(_task(workspace, upcoming.budget, outputs), trial, costs)
    search = Search.of(workspace, stage, upcoming.budget, workspace.budget.searched - upcoming.began)
    workspace.schedule.upcoming = None
    workspace.schedule.search = search
    return search


def choose_side_stage(workspace: Workspace, count: int) -> Stage:
    """Ask the algorithm for a stage to run beside the others. Its generations need not fill a batch."""
    task = replace(_task(workspace, max(workspace.budget.unspent, 1)), batch=1, has_jac=False)
    return workspace.algorithm.turns[workspace.budget.turn].side_stage(task, count)


def start_beside(workspace: Workspace, stage: Stage) -> Search:
    """The search of a stage that runs beside the others."""
    left = max(workspace.budget.unspent, 1)
    return Search.of(workspace, stage, min(stage.evals or left, left), beside=True)


def _task(workspace: Workspace, budget: int, sample_outputs: Floats = _NO_OUTPUTS) -> SearchTask:
    archive = workspace.archive
    schedule = workspace.schedule
    return SearchTask(
        space=workspace.space.searched,
        outputs=archive.layout.outputs,
        rng=workspace.rng,
        max_evals=workspace.budget.horizon,
        spent=workspace.budget.searched,
        budget=budget,
        stage=schedule.count,
        previous=None if schedule.last is None else schedule.last.state,
        best_point=archive.best.trial.copy(),
        best_cost=float(archive.best.now["cost"]),
        best_outputs=archive.rated(archive.best.record[None])[1][0],
        has_x0=workspace.starts.has_x0,
        has_jac=workspace.derivatives is not None and not workspace.has_jac_failed,
        noisy=workspace.noisy,
        jitter=workspace.jitter,
        converges=bool(workspace.options.converge),
        batch=workspace.round_size,
        finder=schedule.finder if schedule.found_at == archive.best.now["at"] else None,
        front=archive.pareto_points,
        observations=workspace.observations,
        sample_outputs=sample_outputs,
    )
