"""Features in combination. Whatever is drawn keeps the contract, judged by the calls that the objective saw.

`METAOPT_COMBINATIONS=2000 pytest tests/engine/test_combinations.py` tries more of them.
"""

import os
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import moocore
import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint

import metaopt
from metaopt import Binary, Choice, Integer, Permutation, Real
from metaopt.core.spaces.bounds import read_space
from metaopt.core.spaces.encoding import from_unit

pytestmark = pytest.mark.filterwarnings("ignore::metaopt.InputWarning")

VARIABLES = (
    Real(-2, 3),
    Real(0, 1, size=2),
    Real(0.01, 10, log=True),
    Real(1, 1),
    Integer(-2, 4),
    Binary(3),
    Choice([1.5, 0.5, 2.5]),
    Permutation(4),
)


def numbers(x):
    values = x.values() if isinstance(x, dict) else x if isinstance(x, list) else [x]
    return np.concatenate([np.ravel(value) for value in values]).astype(float)


class Case:
    def __init__(self, seed):
        self.draw = draw = random.Random(seed)
        variables = draw.choices(VARIABLES, k=draw.randint(1, 4))
        self.bounds = draw.choice([variables, {f"v{k}": v for k, v in enumerate(variables)}, variables[0]])
        self.space = read_space(self.bounds)
        self.kind = draw.choice(["value", "value", "objectives", "residuals"])
        self.limit = draw.choice([None, None, "inequality", "equality", "linear", "returned"])
        self.noise = draw.choice([0, 0, 0, 0.1])
        self.fails = draw.random() < 0.2
        self.calls, self.stop_at = [], None
        algorithms = {"value": ["de", "cmaes", "ga", "haco-ba"], "objectives": ["nsga2", "moead"], "residuals": ["lm"]}
        self.options = {
            "algo": draw.choice(["auto", draw.choice(algorithms[self.kind])]),
            "max_evals": draw.choice([3, 40, 250, 900]),
            "seed": seed,
            "batch": draw.choice([1, 1, 4]),
            "patience": draw.choice([None, None, None, 60]),
            "objectives": 2 if self.kind == "objectives" else 1,
            "n_constraints": int(self.limit == "returned"),
            "constraints": {
                "inequality": NonlinearConstraint(lambda x: numbers(x)[0], 0.7, np.inf),
                "equality": NonlinearConstraint(lambda x: numbers(x)[0] ** 2, 1, 1),
                "linear": LinearConstraint(~self.space.choice, ub=self.space.upper @ ~self.space.choice - 0.5),
            }.get(self.limit, ()),
        }
        if draw.random() < 0.4:
            shares = np.random.default_rng(seed).random((draw.randint(1, 3), self.space.searched.dim))
            self.options["x0"] = self.space.form.several(from_unit(self.space, shares))

    def truth(self, x):
        z = numbers(x)
        if self.fails and z[-1] > 1.9:
            return np.full(2 if self.kind == "objectives" else 1, np.nan)
        gaps = z - np.linspace(0.3, 1.1, len(z))
        return {"value": [gaps @ gaps], "objectives": [gaps @ gaps, z @ z], "residuals": np.r_[gaps, 1]}[self.kind]

    def __call__(self, x):
        if len(self.calls) == self.stop_at:
            self.stop_at = None
            raise KeyboardInterrupt
        self.calls.append(numbers(x))
        found = np.add(self.truth(x), self.draw.gauss(0, self.noise) if self.noise else 0)
        found = found[0] if self.kind == "value" else found
        return (found, [0.7 - numbers(x)[0]]) if self.limit == "returned" else found

    def solve(self, **more):
        return (metaopt.least_squares if self.kind == "residuals" else metaopt.minimize)(
            self, self.bounds, **self.options | more
        )

    def check(self, result):
        assert result.nfev == len(self.calls) <= self.options["max_evals"]
        assert result.status != "budget" or result.nfev == self.options["max_evals"]
        if self.space.discrete and not self.noise:
            assert len(np.unique(self.calls, axis=0)) >= len(self.calls) - max(
                self.options["max_evals"] // 100, 2
            )  # the checks
        if not result.success:
            return
        points = result.x if self.kind == "objectives" else [result.x]
        self.space.encode(points, "the result")
        for x in points:
            assert any(np.array_equal(numbers(x), call) for call in self.calls)
            assert self.limit not in ("inequality", "returned") or numbers(x)[0] >= 0.7
            assert self.limit != "equality" or numbers(x)[0] ** 2 == pytest.approx(1, abs=2e-6)
        if not self.noise:
            values = np.array([self.truth(x) for x in points])
            expected = (values**2).sum() if self.kind == "residuals" else values.ravel()
            assert np.ravel(result.fun) == pytest.approx(expected)
            assert moocore.is_nondominated(values).all() if self.kind == "objectives" else True


@pytest.mark.parametrize("seed", range(int(os.environ.get("METAOPT_COMBINATIONS", 80))))
def test_any_combination_keeps_the_contract_on_workers_and_across_an_interruption(seed, tmp_path):
    plain, again = Case(seed), Case(seed)
    plain.check(expected := plain.solve())
    with ThreadPoolExecutor(2) as threads:
        more = {"log": tmp_path / "evals.csv", "resume": True} if seed % 2 else {"workers": threads}
        if "log" in more:
            again.stop_at = random.Random(seed).randrange(expected.nfev)
            with suppress(KeyboardInterrupt):
                again.solve(**more)
        logged = len(again.calls)
        found = again.solve(**more)
    rechecks = len(again.calls) - found.nfev  # of the log, since the function now holds other `calls`
    assert 0 <= rechecks <= (0 if not logged else 8 if plain.noise else 1)
    del again.calls[logged : logged + rechecks]
    again.check(found)
    assert plain.noise or np.array_equal(found.row, expected.row, equal_nan=True)


def two_goals(p, centre):
    return (p["x"] - centre) ** 2 + p["n"], np.sum(np.cos(p["w"])) + abs(p["x"]) - p["n"]


def test_a_compiled_run_with_everything_resumes_from_its_log_on_processes(tmp_path):
    space = {"x": Real(0.01, 10, log=True), "n": Integer(0, 3), "w": Real(0, 4, size=2)}
    limit = NonlinearConstraint(lambda p: p["w"][0] + p["w"][1], 0, 5)
    options = {
        "args": (2.0,),
        "objectives": 2,
        "constraints": limit,
        "compile": True,
        "max_evals": 200,
        "seed": 1,
        "batch": 2,
    }
    expected = metaopt.minimize(two_goals, space, **options)
    options |= {"log": tmp_path / "evals.csv", "resume": True}
    metaopt.minimize(two_goals, space, callback=lambda so_far: so_far.nfev > 70, **options)
    assert np.array_equal(metaopt.minimize(two_goals, space, workers=2, **options).fun, expected.fun)
