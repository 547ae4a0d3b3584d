import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metaopt import InputError

optuna = pytest.importorskip("optuna")

from optuna.distributions import FloatDistribution, IntDistribution  # noqa: E402

from metaopt.integrations import OptunaSampler  # noqa: E402
from metaopt.integrations.optuna_sampler import share_of, value_at  # noqa: E402

optuna.logging.set_verbosity(optuna.logging.ERROR)

CLOSE = 1e-3  # one random trial in 30,000 of `bowl` is this good


def bowl(trial):
    return (trial.suggest_float("x", -5, 5) - 1) ** 2 + (trial.suggest_float("y", -5, 5) + 2) ** 2


def run(objective, trials, max_evals=None, **keywords):
    study = optuna.create_study(sampler=OptunaSampler(max_evals or trials, seed=1), **keywords)
    study.optimize(objective, trials, catch=ArithmeticError)
    return study


def points(study):
    return [tuple(trial.params.values()) for trial in study.trials]


def test_it_minimises_and_maximises_alike():
    study = run(bowl, 30)
    assert study.best_value < CLOSE
    assert len(set(points(study))) == 30
    assert points(run(lambda trial: -bowl(trial), 30, direction="maximize")) == points(study)


def test_each_objective_has_its_direction():
    def objective(trial):
        x = trial.suggest_float("x", -10, 10)
        y = trial.suggest_float("y", -10, 10)
        return x**2 + y**2, -((x - 2) ** 2) - y**2

    front = run(objective, 50, directions=["minimize", "maximize"]).best_trials
    assert sum(abs(trial.params["y"]) < 0.5 and 0 < trial.params["x"] < 2 for trial in front) >= 5  # of 0.25 at random


@pytest.mark.parametrize("by_function", [False, True])
def test_it_heeds_constraints(by_function):
    def objective(trial):
        value = bowl(trial)
        if not by_function:
            trial.set_constraint("right", 3 - trial.params["x"])
        return value

    function = (lambda trial: [3 - trial.params["x"]]) if by_function else None
    study = optuna.create_study(sampler=OptunaSampler(50, seed=1, constraints_func=function))
    study.optimize(objective, 50)
    assert 4 <= study.best_value < 4.1


@pytest.mark.parametrize("error", [ArithmeticError, optuna.TrialPruned])
def test_it_leaves_where_trials_fail_or_are_pruned(error):
    def objective(trial):
        if trial.suggest_float("x", -5, 5) < 0:
            raise error
        return bowl(trial)

    assert run(objective, 45).best_value < 10 * CLOSE


def test_it_learns_from_enqueued_and_added_trials():
    study = run(bowl, 3, max_evals=30)
    study.enqueue_trial({"x": 1.0, "y": -2.0})
    study.enqueue_trial({"x": 4.0})
    study.enqueue_trial({"x": 9.0, "y": 0.0})
    study.enqueue_trial({"x": 9.0})
    study.add_trial(optuna.create_trial(params={"y": 1.0}, distributions={"y": FloatDistribution(-5, 5)}, value=7.0))
    with pytest.warns(UserWarning, match="out of range"):
        study.optimize(bowl, 6)
    optimizer = study.sampler._search.optimizer
    assert optimizer.result.x == {"x": 1.0, "y": -2.0}
    assert optimizer.nfev == 8  # all but the last, and the one that lies outside


def test_hyperband_hides_no_trial():
    def objective(trial):
        value = bowl(trial)
        for step in range(9):
            trial.report(value + 1 / (1 + step), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return value

    study = run(objective, 20, pruner=optuna.pruners.HyperbandPruner(1, 9), study_name="brackets")
    assert study.sampler._search.optimizer.nfev == 19


def test_it_finds_which_option_a_parameter_belongs_to():
    def objective(trial):
        offset = trial.suggest_categorical("offset", [0.0, 0.1])
        if trial.suggest_categorical("model", ["line", "svc"]) == "line":
            return offset + 0.5 + trial.suggest_float("slope", 0, 1)
        if trial.suggest_categorical("kernel", [None, "rbf"]) is None:
            return offset + 0.4
        return offset + (trial.suggest_float("gamma", 0, 1) - 0.4) ** 2

    study = run(objective, 40)
    assert study.best_value < CLOSE
    assert study.sampler._search.plan.space.owners == {
        "slope": ("model", 0),
        "kernel": ("model", 1),
        "gamma": ("kernel", 1),
    }


def test_a_number_may_decide_which_parameters_there_are():
    def objective(trial):
        layers = trial.suggest_int("layers", 1, 3)
        return abs(layers - 2) + sum((trial.suggest_float(f"units{k}", 0, 1) - 0.3) ** 2 for k in range(layers))

    assert run(objective, 45).best_value < CLOSE


def test_it_follows_a_range_that_was_changed():
    study = run(bowl, 15, max_evals=40)
    study.optimize(lambda trial: (trial.suggest_float("x", 4, 9) - 7) ** 2 + trial.suggest_float("y", -5, 5) ** 2, 25)
    assert min(trial.value for trial in study.trials[15:]) < 10 * CLOSE


def test_a_range_may_depend_on_another_parameter():
    def objective(trial):
        x = trial.suggest_float("x", -5, 5)
        return (x - 1) ** 2 + (trial.suggest_float("y", x, x + 10) - 4) ** 2

    assert run(objective, 45).best_value < CLOSE


@given(st.floats(0, 1), st.integers(1, 50), st.integers(0, 20), st.booleans())
def test_a_share_of_a_range_leads_back_to_its_value(share, low, steps, log):
    high = low + 3 * steps
    for each in IntDistribution(low, high, log), IntDistribution(low, high, step=3), FloatDistribution(low, high, log):
        value = value_at(share, each)
        assert each._contains(value)
        assert value_at(share_of(value, each), each) == pytest.approx(value)


def test_a_study_that_is_loaded_again_goes_on(tmp_path):
    def load():
        storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(str(tmp_path / "log")))
        return optuna.create_study(storage=storage, study_name="a", load_if_exists=True, sampler=OptunaSampler(36, 1))

    for _ in range(3):
        study = load()
        study.optimize(bowl, 12)
    assert len(set(points(study))) == 36
    assert study.best_value < CLOSE


@pytest.mark.parametrize("algo", ["auto", "bfgs"])
def test_samplers_share_a_storage_and_no_trial_repeats_another(algo):
    storage = optuna.storages.InMemoryStorage()
    samplers = [OptunaSampler(45, seed=1, algo=algo) for _ in range(3)]
    studies = [optuna.create_study(storage=storage, study_name="a", load_if_exists=True, sampler=s) for s in samplers]
    for _ in range(15):
        trials = [study.ask() for study in studies]
        for study, trial, value in zip(studies, trials, list(map(bowl, trials)), strict=True):
            study.tell(trial, value)
    assert len(set(points(studies[0]))) == 45
    assert studies[0].best_value < CLOSE


def awkward(trial):
    """It has whole numbers, a branch, a moving range and a late constraint, and it has no value in places."""
    n = trial.suggest_int("n", 1, 4)
    if trial.suggest_categorical("kind", ["whole", "real"]) == "whole":
        return trial.suggest_int("m", 0, n)
    x = trial.suggest_float("x", 0, 1)
    trial.set_constraint("low", 0.2 - x)
    return np.nan if x > 0.9 else x + n


@pytest.mark.parametrize("objective", [bowl, awkward])
@settings(max_examples=8)
@given(st.integers(0, 2**32), st.integers(1, 12), st.sampled_from(["auto", "de:pop=4", "bfgs"]))
def test_trials_may_begin_and_end_in_any_order(objective, seed, max_evals, algo):
    rng = np.random.default_rng(seed)
    storage = optuna.storages.InMemoryStorage()
    samplers = [OptunaSampler(max_evals, seed, algo=algo) for _ in range(2)]
    studies = [optuna.create_study(storage=storage, study_name="a", load_if_exists=True, sampler=s) for s in samplers]
    running = []
    for _ in range(30):
        trial = studies[rng.integers(2)].ask()
        running.append((trial, objective(trial)))
        assert all(each._contains(each.to_internal_repr(trial.params[n])) for n, each in trial.distributions.items())
        while running and rng.random() < 0.5:
            trial, value = running.pop(rng.integers(len(running)))
            if np.isnan(value) or rng.random() < 0.1:
                trial.study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            else:
                trial.study.tell(trial, value)


def test_threads_share_one_search():
    study = optuna.create_study(sampler=OptunaSampler(40, seed=1))
    study.optimize(bowl, 40, n_jobs=4)
    assert len(set(points(study))) == 40
    assert study.sampler._search.optimizer.nfev >= 36


def test_a_pickled_study_goes_on_as_the_original_does():
    study = run(bowl, 12, max_evals=20)
    copy = pickle.loads(pickle.dumps(study))
    for each in study, copy:
        each.optimize(bowl, 4)
    assert points(copy) == points(study)


def test_copies_of_a_sampler_do_not_repeat_each_other():
    study = run(bowl, 3, max_evals=20)
    stored = pickle.dumps(study.sampler)
    for _ in range(2):
        study.sampler = pickle.loads(stored)
        study.optimize(bowl, 2)
    assert len(set(points(study))) == 7


def test_others_may_take_the_last_of_the_budget_while_a_trial_runs():
    study = optuna.create_study(sampler=OptunaSampler(14, seed=1, algo="de:pop=10"))
    study.optimize(bowl, 3)
    original = study.sampler
    copy = pickle.loads(pickle.dumps(original))
    study.optimize(bowl, 4)
    study.sampler = copy  # which comes upon those four again, and counts them twice
    slow = study.ask()
    value = bowl(slow)
    study.sampler = original
    study.optimize(bowl, 5)
    study.tell(slow, value)
    study.sampler = copy
    study.optimize(bowl, 3)
    assert len(set(points(study))) == 16


def test_a_sampler_serves_one_study_after_another():
    first = run(bowl, 5, max_evals=20, study_name="same")
    second = optuna.create_study(sampler=first.sampler, study_name="same")
    second.optimize(bowl, 5)
    assert points(second) == points(first)


@pytest.mark.parametrize("max_evals", [None, 1, 10])
def test_it_goes_on_past_its_budget_or_without_one(max_evals):
    study = optuna.create_study(sampler=OptunaSampler(max_evals, seed=1))
    study.optimize(bowl, 40)
    assert study.best_value < CLOSE


def test_a_small_space_is_tried_in_full_before_a_point_is_repeated():
    study = run(lambda trial: trial.suggest_int("n", 1, 3) + trial.suggest_categorical("c", [1, 2.5]), 9)
    assert len(set(points(study)[:6])) == 6


def test_a_named_algorithm_lets_more_trials_run_than_its_generation_has():
    study = optuna.create_study(sampler=OptunaSampler(40, seed=1, algo="de:pop=5"))
    for _ in range(5):
        trials = [study.ask() for _ in range(8)]
        for trial, value in zip(trials, list(map(bowl, trials)), strict=True):
            study.tell(trial, value)
    assert study.sampler._search.optimizer.result.algo.startswith("de")
    assert np.isfinite([trial.value for trial in study.trials]).all()


@pytest.mark.parametrize("keywords", [{"max_evals": 0}, {"seed": -1}, {"algo": "tpe"}])
def test_bad_arguments_are_refused_at_once(keywords):
    with pytest.raises(InputError):
        OptunaSampler(**keywords)


def test_it_says_how_to_get_optuna_and_needs_no_scikit_learn():
    program = """
import sys
sys.modules["sklearn"] = sys.modules["optuna"] = None
try:
    from metaopt.integrations import OptunaSampler
except ImportError as error:
    print(error)
del sys.modules["optuna"]
from metaopt.integrations import OptunaSampler
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert "pip install 'metaopt-numba[optuna]'" in done.stdout
