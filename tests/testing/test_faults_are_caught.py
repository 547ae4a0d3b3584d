"""The contract is worth only the faults that it finds, so each plugin here has one."""

import os
import sys
from dataclasses import dataclass

import cloudpickle
import numpy as np
import pytest

from metaopt import Algorithm, Problem, Recipe, param, testing
from metaopt.core.random import fill_normal
from metaopt.testing import problems, repeatability, search

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # another process cannot import this file


@dataclass
class State:
    trial: np.ndarray
    best: np.ndarray
    cost: float
    fault: str
    extra: object


class Climber(Algorithm):
    """A hill climber that keeps the contract, but for the fault that it is given."""

    pop: int = param(10, "points at a time", low=1)
    fault: str = param("", "what to get wrong")

    def sample_size(self, task):
        return 10 if self.fault == "resizes" else self.pop

    def start(self, task, points, costs):
        extra = {"memory outside": id(points), "code inside": print, "generator": np.random.default_rng(1)}.get(
            self.fault
        )
        return State(points, points[0].copy(), costs[0], self.fault, extra)

    @staticmethod
    def ask(s, rng, progress):
        errors = {
            "centre": lambda: 0.5 - s.best,
            "nan": lambda: np.nan,
            "global generator": lambda: 1e-9 * np.random.random(),
            "process": lambda: 1e-12 * os.getpid(),
            "memory outside": lambda: 1e-9 * (s.extra != id(s.trial)),
            "generator": lambda: 1e-9 * s.extra.random(),
        }
        fill_normal(rng, s.trial)
        s.trial[:] = s.best + 0.05 * s.trial + errors.get(s.fault, float)()
        return len(s.trial)

    @staticmethod
    def tell(s, costs):
        if costs.min() <= s.cost:
            s.best, s.cost = s.trial[costs.argmin()].copy(), costs.min()


class Undocumented(Climber):
    pass


FAULTY_ALGORITHMS = {
    search.is_described: Undocumented(),
    search.beats_random_search: Climber(fault="centre"),
    search.ranks_invalid_values_last: Climber(fault="nan"),
    search.keeps_or_refuses_a_tiny_population: Climber(fault="resizes"),
    repeatability.repeats_with_a_seed: Climber(fault="global generator"),
    repeatability.repeats_in_another_process: Climber(fault="process"),
    repeatability.resumes_from_a_pickle: Climber(fault="memory outside"),
    repeatability.resumes_from_a_checkpoint: Climber(fault="code inside"),
}


def recipe(fun, **options):
    def build(self):
        return Problem(fun, [(-1, 1)] * 2, vectorized=True, **options)

    return type("Faulty", (Recipe,), {"build": build, "__doc__": "Has a fault."})()


FAULTY_PROBLEMS = {
    problems.has_finite_values: recipe(lambda x: x[:, 0] * np.nan),
    problems.values_each_point_alone: recipe(lambda x: x[:, 0] - x.mean()),
    problems.leaves_the_points_unchanged: recipe(lambda x: np.square(x, out=x)[:, 0]),
    problems.is_the_same_in_another_process: recipe(lambda x: x[:, 0] + os.getpid()),
    problems.is_not_beaten_at_its_optimum: recipe(lambda x: x[:, 0], optimum=0.0),
}


@pytest.mark.parametrize("check", FAULTY_ALGORITHMS | FAULTY_PROBLEMS)
def test_the_check_finds_its_fault(check):
    with pytest.raises(AssertionError):
        check((FAULTY_ALGORITHMS | FAULTY_PROBLEMS)[check])


def test_an_unregistered_algorithm_without_a_fault_passes():
    testing.check_algorithm(Climber())


def test_a_numpy_generator_in_the_state_is_stored_with_it():
    repeatability.resumes_from_a_checkpoint(Climber(fault="generator"))


def test_every_failed_check_is_named():
    with pytest.raises(AssertionError, match=r"(?s)Faulty breaks.*values_each_point_alone.*is_not_beaten"):
        testing.check_problem(recipe(lambda x: x[:, 0] - x.mean(), optimum=0.0))
