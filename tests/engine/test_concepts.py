"""Each concept of the engine, built and driven alone."""

import inspect
import pickle
from dataclasses import dataclass, field, fields

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metaopt
from metaopt.api.driving import drive, finish
from metaopt.cli.solve.command import solve
from metaopt.compiler.tiers import Tier
from metaopt.core.options import NUMBERS, Options
from metaopt.core.problem import Problem
from metaopt.engine import run as runs
from metaopt.engine import stages
from metaopt.engine.archive import Archive
from metaopt.engine.budget import Budget
from metaopt.engine.cube import Cube
from metaopt.engine.pending import Pending, Work
from metaopt.engine.phases import PHASES, Phase
from metaopt.engine.records.layout import declared_layout
from metaopt.engine.sample import Sample
from metaopt.engine.workspace import Workspace
from metaopt.evaluation.backend import LocalBackend
from metaopt.evaluation.compiled import calls_of

BOX = [(-5, 5)] * 3


def bowl(points):
    return ((points - 1) ** 2).sum(axis=-1)


def test_every_option_is_a_keyword_and_every_number_a_flag():
    names = {each.name for each in fields(Options)}
    assert names <= set(inspect.signature(metaopt.minimize).parameters)
    assert names - set(inspect.signature(metaopt.Optimizer).parameters) == {"workers", "progress"}
    assert set(NUMBERS) - {flag.name for flag in solve.params} == {"max_evals"}  # which is --evals
    assert all(f"{name}: " in metaopt.minimize.__doc__ for name in names)


@pytest.mark.parametrize("kind", [TypeError, metaopt.InputError])
@pytest.mark.parametrize("door", ["minimize", "maximize", "least_squares"])
def test_an_unknown_keyword_is_refused_in_the_name_of_the_function_that_was_called(door, kind):
    with pytest.raises(kind, match=f"{door}: unknown keyword 'maxevals'. Did you mean max_evals"):
        getattr(metaopt, door)(bowl, BOX, maxevals=5)


def test_a_budget_gives_each_turn_an_equal_share_of_what_is_not_kept_back():
    budget, shares = Budget.of(Options(max_evals=100), turns=3), []
    for _ in range(3):
        budget.pass_spent_turns(kept_back=10)
        budget.allot(kept_back=10)
        shares.append(budget.left)
        budget.promise(budget.left)
    budget.allot(kept_back=0)
    assert (shares, budget.left) == ([30, 30, 30], 10)


def test_a_budget_ends_the_search_in_time_for_the_reserve_and_then_halts():
    budget = Budget.of(Options(max_evals=1000, max_time=1e6))
    budget.promise(90)
    budget.spend(90)
    steps = []
    for share in 0.8, 0.92, 1.0:
        budget.set_clock(share * 1e6)
        steps.append((budget.check_time(lambda evals: 10), budget.status, budget.halted))
    assert steps == [(False, "running", False), (True, "time", False), (False, "time", True)]


@dataclass(eq=False)
class Counting(Work):
    """Its points are whole numbers from `next` on, and it notes the values that it is told."""

    next: int
    told: list = field(default_factory=list)

    def points(self, start, stop):
        return np.arange(self.next + start, self.next + stop, dtype=float)[:, None]

    def take(self, tables, count):
        self.told += tables[0][:, 0].tolist()
        self.next += count
        self.waiting -= count


def enter(pending, ids, tables):
    pending.enter(ids, tables, most=99)
    while pending.pass_on_early(most=99):
        pass


@given(st.permutations(range(9)), st.integers(1, 4))
def test_pending_passes_records_on_in_the_order_of_their_ids(order, at_a_time):
    pending, works = Pending(), [Counting(100, waiting=4), Counting(200, waiting=5)]
    for work in works:
        pending.add(work)
    ids, points = pending.hand_out(99)
    for start in range(0, 9, at_a_time):
        some = order[start : start + at_a_time]
        assert set(some) <= set(pending.out())
        enter(pending, [ids[k] for k in some], [points[some]])
    assert [work.told for work in works] == [[100, 101, 102, 103], [200, 201, 202, 203, 204]]
    assert not pending.queue and not pending.early


def test_an_archive_keeps_the_front_and_a_copy_leaves_it_alone():
    problem = Problem(bowl, BOX, objectives=2)
    archive = Archive.of(
        Cube(problem.space, [], Tier(None, needs_machine_code=True)),
        declared_layout(problem.returns, problem.signs, []),
        100,
    )
    archive.add(np.eye(3), [np.array([[1.0, 4], [2, 5], [3, 0]])], evals=0)
    copy = archive.with_points(np.zeros((1, 3)), [np.zeros((1, 2))], evals=3)
    assert archive.best_points()[1].tolist() == [[1, 4], [3, 0]] and copy.best_points()[1].tolist() == [[0, 0]]


def test_a_local_backend_goes_on_after_the_point_that_failed():
    backend = LocalBackend(calls_of(Problem(lambda x: 1 / float(x[0]), [(0, 4)]), []))
    backend.submit(range(10, 13), np.array([[1.0], [0], [4]]))
    good, bad, rest = *backend.collect(), *backend.collect()
    assert [list(each.ids) for each in (good, bad, rest)] == [[10], [11], [12]]
    assert isinstance(bad.error, ZeroDivisionError) and rest.tables[0].tolist() == [[0.25]]


@pytest.mark.parametrize("bounds", [BOX, metaopt.Integer(-40, 40, size=3)])
def test_two_open_searches_share_one_budget_and_one_archive(bounds):
    workspace = Workspace.of(Problem(bowl, bounds), metaopt.algorithm("de:pop=10"), Options(max_evals=1505, seed=1))
    pending, values = Pending(), []

    def evaluate_all():
        while pending.queue:
            ids, points = pending.hand_out(15)
            values.extend(bowl(points))
            enter(pending, ids[::-1], [bowl(points)[::-1, None]])

    searches = []
    for _ in range(2):
        pending.add(sample := Sample.uniform(workspace, stages.choose_stage(workspace)))
        evaluate_all()
        workspace.starts.add(*sample.evaluated())
        searches.append(stages.start_stage(workspace))
    for search in searches:
        pending.add(search.proceed())
    evaluate_all()
    assert len(values) == workspace.budget.spent <= 1505 and workspace.archive.best.now["cost"] == min(values) < 0.1
    assert all(search.over and search.now["spent"] > 100 for search in searches)


@dataclass(eq=False)
class Centre(Phase):
    """The phase of docs/architecture.md."""

    sample: Sample | None = None

    def reserve(self, workspace, budget):
        return 1 if self.sample is None else 0

    def next_work(self, workspace):
        if self.sample is not None:
            return None
        self.sample = Sample.of(workspace, np.full((1, workspace.space.searched.dim), 0.5), fresh=True)
        return self.sample

    def amend(self, workspace, answer):
        if self.sample is not None and self.sample.is_whole:
            answer.remarks.append(f"the centre has {self.sample.new_records()[0, 0]:g}")


def test_a_phase_that_is_added_to_the_list_gets_its_share(monkeypatch):
    monkeypatch.setattr(runs, "PHASES", (*PHASES, Centre))
    result = metaopt.minimize(bowl, BOX, "de", max_evals=100, seed=1)
    assert result.nfev == 100 and result.message.endswith("the centre has 3")


def test_a_run_that_is_pickled_keeps_its_clock():
    run = runs.Run(Problem(bowl, BOX), metaopt.algorithm("de"), Options(max_evals=50, max_time=1000, seed=1))
    run.budget.set_clock(1001)
    assert finish(pickle.loads(pickle.dumps(run))).status == "time"


def test_one_short_function_shows_a_whole_run():
    assert len(inspect.getsource(drive).splitlines()) < 40
