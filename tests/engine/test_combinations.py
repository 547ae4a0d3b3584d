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
from metaopt import Binary, Choice, Integer, Permutation, Real, Subset, Weights
from metaopt.core.spaces.bounds import read_space
from metaopt.core.spaces.encoding import from_unit

pytestmark = pytest.mark.filterwarnings("ignore::metaopt.InputWarning")

COUNT = int(os.environ.get("METAOPT_COMBINATIONS", 80))
PLAIN = Real(-2, 3)
OPEN = Real(0, None)
OPTIONAL = Choice([None, Integer(0, 2)])
FAMILIES = Choice({"a": {"u": Real(0, 2)}, "b": {"n": Integer(0, 2)}})
VARIABLES = (
    *(PLAIN, Real(0, 1, size=2), Real(0.01, 10, log=True), Real(1, 1), Real(0, 2, step=0.25), OPEN),
    *(Integer(-2, 4), Integer(0, 6, step=2), Binary(3), Permutation(4), Subset(5, 2)),
    *(Choice([1.5, 0.5, 2.5]), Choice([0.5, 1, 2], ordered=True), OPTIONAL, Weights(3), Weights(3, at_most=2)),
)
ALGORITHMS = {
    "value": ["de", "cmaes", "ga", "haco-ba", "bo", "de+sqp", "bo+cmaes"],
    "objectives": ["nsga2", "moead", "bo"],
    "residuals": ["lm", "de+lm"],
}
CODES = {None: -1.0, "a": 0.0, "b": 1.0}
LOSSES = {"linear": lambda z: z, "soft_l1": lambda z: 2 * (np.sqrt(1 + z) - 1), "cauchy": np.log1p}


def numbers(x):
    values = x.values() if isinstance(x, dict) else x if isinstance(x, list) else [x]
    values = [CODES[value] if value is None or isinstance(value, str) else value for value in values]
    return np.concatenate([np.ravel(value) for value in values]).astype(float)


def shaped(variables, form):
    return {"list": variables, "dict": {f"v{k}": v for k, v in enumerate(variables)}, "one": variables[0]}[form]


class Case:
    """A problem and the options of its run, drawn from a seed. It is its own objective."""

    def __init__(self, seed):
        self.draw = draw = random.Random(seed)
        self.calls = []
        self.stop_at = None
        self.kind = draw.choice(["value", "value", "objectives", "residuals"])
        self.limit = draw.choice([None, None, None, "inequality", "equality", "linear", "returned"])
        self.noise = draw.choice([0, 0, 0, 0.1])
        self.fails = draw.random() < 0.2
        self.by_name = draw.random() < 0.3
        algo = draw.choice(["auto", draw.choice(ALGORITHMS[self.kind])])
        self.options = {
            "algo": algo,
            "max_evals": draw.choice([3, 20] if "bo" in algo else [3, 20, 40, 900]),
            "seed": seed,
            "batch": draw.choice([1, 1, 4]),
            "patience": draw.choice([None, None, None, 60]),
            "objectives": 2 if self.kind == "objectives" else 1,
        }
        self._draw_space(seed)
        self._add_limit()
        if self.kind == "residuals":
            self.options["loss"] = draw.choice(list(LOSSES))
        if self.kind != "objectives" and not self.is_nested and draw.random() < 0.3:
            self.options["jac"] = self.slopes

    def _draw_space(self, seed):
        draw = self.draw
        form = draw.choice(["list", "dict", "one"])
        variables = draw.choices(VARIABLES, k=1 if form == "one" else draw.randint(1, 4))
        if form == "dict" and draw.random() < 0.25:
            variables.append(FAMILIES)
        self.is_nested = any(each is OPTIONAL or each is FAMILIES for each in variables)
        self.bounds = shaped(variables, form)
        self.space = read_space(shaped([Real(0, 2) if each is OPEN else each for each in variables], form))
        if any(each is OPEN for each in variables) or draw.random() < 0.3:
            shares = np.random.default_rng(seed).random((draw.randint(1, 3), self.space.searched.dim))
            self.options["x0"] = self.space.form.several(from_unit(self.space, shares))

    def _add_limit(self):
        if self.limit == "returned":
            self.options["n_constraints"] = 1
        elif self.limit == "inequality":
            self.options["constraints"] = NonlinearConstraint(lambda x: numbers(x)[0], 0.7, np.inf)
        elif self.limit == "equality":
            self.options["constraints"] = NonlinearConstraint(lambda x: numbers(x)[0] ** 2, 1, 1)
        elif self.limit == "linear" and not self.is_nested:
            counted = [j not in self.space.choices for j in range(self.space.dim)]
            self.options["constraints"] = LinearConstraint(counted, ub=self.space.upper @ counted - 0.5)

    def gaps(self, x):
        z = numbers(x)
        return z - np.linspace(0.3, 1.1, len(z))

    def truth(self, x):
        z = numbers(x)
        gaps = self.gaps(x)
        found = {"value": [gaps @ gaps], "objectives": [gaps @ gaps, z @ z], "residuals": np.r_[gaps, 1]}[self.kind]
        return np.multiply(found, np.nan if self.fails and z[-1] > 1.9 else 1)

    def slopes(self, x):
        gaps = self.gaps(x)
        found = 2 * gaps if self.kind == "value" else np.eye(len(gaps) + 1, len(gaps))
        return (found, -np.eye(1, len(gaps))) if self.limit == "returned" else found

    def __call__(self, x):
        if len(self.calls) == self.stop_at:
            self.stop_at = None
            raise KeyboardInterrupt
        self.calls.append(numbers(x))
        found = self.truth(x) + (self.draw.gauss(0, self.noise) if self.noise else 0)
        g = [0.7 - numbers(x)[0]]
        if self.by_name:
            outputs = {"value": {"value": found[0]}, "objectives": {"f2": found[-1], "f1": found[0]}}
            named = outputs.get(self.kind, {"residuals": found}) | {"first": numbers(x)[0]}
            return named | {"g": g} if self.limit == "returned" else named
        found = found[0] if self.kind == "value" else found
        return (found, g) if self.limit == "returned" else found

    def solve(self, **more):
        solver = metaopt.least_squares if self.kind == "residuals" else metaopt.minimize
        return solver(self, self.bounds, **self.options | more)

    def optimizer(self, **more):
        return metaopt.Optimizer(self.bounds, residuals=self.kind == "residuals", **self.options | more)

    def check(self, result):
        budget = self.options["max_evals"]
        assert result.nfev == len(self.calls) == len(result.evaluations) <= budget
        may_need_no_slopes = self.kind == "residuals" and self.is_nested  # for which evaluations were kept back
        assert result.status != "budget" or result.nfev == budget or may_need_no_slopes
        if self.by_name:
            assert sorted(result.evaluations["first"]) == sorted(call[0] for call in self.calls)
        if self.space.discrete and not self.noise:
            checks = max(budget // 100, 2)
            assert len(np.unique(self.calls, axis=0)) >= len(self.calls) - checks
        if result.success:
            self._check_answer(result)

    def _check_answer(self, result):
        points = result.x if self.kind == "objectives" else [result.x]
        for x in points:
            assert any(np.array_equal(numbers(x), call) for call in self.calls)
            assert self.limit not in ("inequality", "returned") or numbers(x)[0] >= 0.7
            assert self.limit != "equality" or numbers(x)[0] ** 2 == pytest.approx(1, abs=2e-6)
        read_space(self.bounds).encode(points, "the result")
        if self.noise:
            return
        values = np.array([self.truth(x) for x in points])
        expected = LOSSES[self.options["loss"]](values**2).sum() if self.kind == "residuals" else values.ravel()
        assert np.ravel(result.fun) == pytest.approx(expected)
        assert self.kind != "objectives" or moocore.is_nondominated(values).all()


@pytest.mark.parametrize("seed", range(COUNT))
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


@pytest.mark.parametrize("seed", range(COUNT // 8))
def test_an_optimizer_of_any_combination_goes_on_from_its_log_as_if_it_had_stayed_alive(seed, tmp_path):
    case = Case(seed)
    case.options["max_evals"] = min(case.options["max_evals"], 20)
    logged = {"log": tmp_path / "evals.csv", "resume": True}
    alive = case.optimizer()
    anew = case.optimizer(**logged)
    while not alive.done:
        if case.draw.random() < 0.3:
            anew = case.optimizer(**logged)
        count = case.draw.choice([None, 4])
        points = alive.ask(count)
        np.testing.assert_equal(anew.ask(count), points)
        values = [case(x) for x in points]
        alive.tell(values)
        anew.tell(values)
    anew = case.optimizer(**logged)
    assert anew.done and np.array_equal(anew.result.row, alive.result.row, equal_nan=True)
    case.check(anew.result)


@pytest.mark.parametrize("seed", range(COUNT // 16))
def test_the_result_of_any_combination_can_be_looked_at(seed):
    case = Case(seed)
    case.options["max_evals"] = 20 if "bo" in case.options["algo"] else 40
    result = case.solve()
    assert result.message.partition(";")[0] in repr(result) and result.plot().axes
    try:
        shares = result.importance("f1" if case.kind == "objectives" else None)
    except metaopt.InputError:  # too few values, or all alike
        assert len({tuple(call) for call in case.calls if np.isfinite(case.truth(call)).all()}) < 20
    else:
        assert shares.sum() == pytest.approx(1) and (shares >= 0).all()


@pytest.mark.parametrize("seed", range(COUNT // 10))
def test_any_curve_fit_lowers_its_loss_and_resumes_to_the_same(seed, tmp_path):
    draw = random.Random(seed)
    x = np.linspace(0, 2, 20)
    y = 2 * x**2 + 1 + np.random.default_rng(seed).normal(0, 0.1, 20)
    y[draw.randrange(20)] = draw.choice([np.nan, 12.0])
    bounds = {
        "scale": draw.choice([PLAIN, OPEN, Real(0.01, 10, log=True)]),
        "power": draw.choice([Real(1, 3), Real(2, 2), Integer(1, 3), Real(1, 3, step=0.5), Choice([3, 2, 1])]),
        "floor": (-2, 3),
    }
    options = {
        "sigma": draw.choice([1.0, np.linspace(0.1, 0.2, 20)]),
        "loss": draw.choice(list(LOSSES)),
        "algo": draw.choice(["auto", "de+lm"]),
        "jac": draw.choice([None, power_law_slopes]),
        "batch": draw.choice([1, 4]),
        "x0": [1, 2, 0],
        "max_evals": 600,
        "seed": seed,
    }

    def loss(parameters):
        return np.nansum(LOSSES[options["loss"]](((power_law(x, *parameters) - y) / options["sigma"]) ** 2))

    fit = metaopt.curve_fit(power_law, x, y, bounds, **options)
    assert fit.fun == pytest.approx(loss(fit.x.values()))
    is_smooth = isinstance(fit.x["power"], float) and not bounds["power"].step
    assert fit.fun <= loss([2, 2, 1] if is_smooth else options["x0"])
    value, low, high = fit.predict(x[1:])
    assert (low < value).all() and (value < high).all()
    options |= {"log": tmp_path / "evals.csv", "resume": True}
    metaopt.curve_fit(power_law, x, y, bounds, callback=lambda so_far: so_far.nfev > 30, **options)
    assert metaopt.curve_fit(power_law, x, y, bounds, **options).x == fit.x


def power_law(x, scale, power, floor):
    return scale * x**power + floor


def power_law_slopes(x, scale, power, floor):
    return {"floor": 1, "scale": x**power, "power": scale * x**power * np.log(np.maximum(x, 1e-300))}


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
