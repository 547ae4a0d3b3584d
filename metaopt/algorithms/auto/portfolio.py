"""The default algorithm: a scheduler of the others. docs/auto.md gives the reasons, and `turns.py` the settings.

A cheap opening solves smooth and separable functions. After it, ever wider runs of CMA-ES set the pace, and each
other method gets a share of what those have spent.
"""

from collections.abc import Callable
from dataclasses import replace

from metaopt.algorithms.auto import turns
from metaopt.algorithms.auto.turns import Diary
from metaopt.algorithms.bfgs import went_smoothly
from metaopt.core.algorithm import Algorithm, Stage, Task

Turn = Callable[[Task, Diary], Stage]

_GAIN, _MOVE = 1e-9, 1e-7  # of the cost and of the box; less of either is the same optimum found again
_COARSE = ("sweep", "evolve", "step_integer")  # turns that end before their best point is precise


class Auto(Algorithm):
    """Picks and combines BFGS, coordinate search, CMA-ES and L-SHADE by dimension, budget, variables and progress."""

    detects_noise = True

    def next_stage(self, task: Task, last: Stage | None) -> Stage:
        if last is None:
            diary, turn = Diary(), _opening(task)
        else:
            diary = _review(task, last)
            turn = _follow_up(task, diary) or _owed(task, diary) or turns.widen
        diary.turn, diary.began = turn.__name__, task.spent
        diary.best_point, diary.best_cost = task.best_point, task.best_cost
        return replace(turn(task, diary), notes={"diary": diary})


def _opening(task: Task) -> Turn:
    if task.constrained:  # slopes and axes end at a constraint's edge
        return turns.evolve if task.budget >= 500 * task.dim else turns.widen
    return turns.descend if task.budget >= min(8 * task.dim, 2 * task.dim + 40) else turns.widen  # room for one step


def _review(task: Task, last: Stage) -> Diary:
    """Enter what the last turn cost and brought."""
    diary: Diary = last.notes["diary"]
    diary.spent[diary.turn] = diary.spent.get(diary.turn, 0) + task.spent - diary.began
    lower = task.best_cost < diary.best_cost - _GAIN * abs(task.best_cost)
    diary.gained = bool(lower and abs(task.best_point - diary.best_point).max() > _MOVE)
    if diary.turn == "descend":
        diary.smooth = went_smoothly(last.state)
    if diary.gained:
        diary.holder, diary.untried = diary.turn, 2 * len(turns.movable_integers(task)) * turns.has_reals(task)
    elif diary.turn == "step_integer":
        diary.move, diary.untried = diary.move + 1, diary.untried - 1
    return diary


def _follow_up(task: Task, diary: Diary) -> Turn | None:
    """What the last turn, a new record or the user's own start calls for."""
    spent = diary.spent
    if diary.turn == "descend" and task.budget >= 8 * task.dim:
        return turns.probe
    if diary.turn == "probe" and diary.gained and spent["probe"] > task.dim + 1:
        return turns.polish
    if task.has_x0 and "refine" not in spent:
        return turns.refine
    if diary.holder in ("descend", "polish") and "widen" in spent and (diary.gained or "polish" not in spent):
        return turns.polish  # nothing has beaten the descent, which may have stopped short
    searched = spent.get("widen", 0) + spent.get("evolve", 0)
    if diary.untried and spent.get("step_integer", 0) < searched * (1.0 if task.constrained else 0.3):
        return turns.step_integer
    if diary.turn == "sweep" and diary.gained and spent["sweep"] < task.spent / 2:
        return turns.sweep
    return turns.refine if diary.holder in _COARSE and diary.turn in _COARSE else None


def _owed(task: Task, diary: Diary) -> Turn | None:
    """A method that has had less than its share, and for which enough is left."""
    spent, wide, dim = diary.spent, diary.spent.get("widen", 0), task.dim
    scouting = wide * (0.5 if diary.holder in ("descend", "scout") else 0.15)
    if diary.smooth and task.budget > 300 * dim:  # descents are cheap, so a few come first
        scouting = max(scouting, 0.15 * min(task.budget, 1000 * dim))
    if spent.get("scout", 0) < scouting:
        return turns.scout
    unswept = "sweep" not in spent or (diary.gained and diary.turn != "sweep")
    if not task.constrained and unswept and task.budget > 100 * dim and spent.get("sweep", 0) < 0.1 * wide:
        return turns.sweep
    if diary.holder == "descend":  # no sign of a second optimum
        return None
    evolving = wide if task.constrained else wide * min(6 / dim**2, 0.5) - 200 * dim
    return turns.evolve if spent.get("evolve", 0) < evolving and task.budget > 500 * dim else None
