"""The answer is true: `result.fun` is the value at `result.x`, exactly or within three standard errors."""

import os
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import metaopt
from metaopt import Choice, Integer, Permutation, Real

BOX = [(-5, 5)] * 4


def bowl(x):
    return float(((np.asarray(x) - 1) ** 2).sum())


class Calls:
    """A function that notes its points, and gives 0 at the calls with these numbers."""

    def __init__(self, flukes=()):
        self.points, self.flukes = [], flukes

    def __call__(self, x):
        self.points.append(tuple(x))
        return 0.0 if len(self.points) in self.flukes else 5 + bowl(x)


SPACES = {
    "reals": ({"x": Real(-5, 5, size=3)}, lambda p: ((p["x"] - 1) ** 2).sum()),
    "mixed": ({"x": Real(0.01, 9, log=True), "n": Integer(0, 6)}, lambda p: (p["x"] - 1) ** 2 + abs(p["n"] - 2)),
    "options": ({"c": Choice([0.0, 0.3, 0.6, 2.0, 5.0])}, lambda p: p["c"]),
    "order": ({"p": Permutation(5)}, lambda p: np.abs(np.diff(p["p"])).sum() - 4.0),
}
NOISES = {
    "none": lambda value, rng: value,
    "rounding": lambda value, rng: value * (1 + 1e-12 * rng.normal()),
    "slight": lambda value, rng: value + 1e-6 * rng.normal(),
    "added": lambda value, rng: value + rng.normal(),
    "scaled": lambda value, rng: value * (1 + 0.2 * rng.normal()),
    "counts": lambda value, rng: rng.poisson(value),
    "flukes": lambda value, rng: 0.0 if rng.random() < 0.005 else value,
}


def misses(seed, folder):
    """Draw a run. Return by how many of its standard errors its value is off, or inf if it claims an exact one."""
    draw = random.Random(seed)
    space, excess = SPACES[draw.choice(list(SPACES))]
    noise, rng = NOISES[draw.choice(list(NOISES))], np.random.default_rng(seed)
    sign = draw.choice([1, 1, -1])
    algo = draw.choice(["auto", "auto", "de", "cmaes", "ga", "de+cmaes"])
    options = {"max_evals": draw.choice([150, 600, 1500]), "seed": seed, "batch": draw.choice([1, 4])}
    calls, stop_at = [], None

    def cost(p):
        calls.append(p)
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        return sign * noise(3 + excess(p), rng)

    def run(**more):
        return (metaopt.minimize if sign > 0 else metaopt.maximize)(cost, space, algo, **options, **more)

    way = draw.choice(["alone", "workers", "log"])
    with ThreadPoolExecutor(1) as thread:
        more = {"workers": thread} if way == "workers" else {}
        if way == "log":
            more = {"log": folder / f"{seed}.csv", "resume": True}
            stop_at = draw.randrange(1, options["max_evals"])
            with suppress(KeyboardInterrupt):
                run(**more)
        result = run(**more)
    assert result.nfev == options["max_evals"] or result.status == "exhausted"
    error = abs(sign * result.fun - 3 - excess(result.x))
    return 0.0 if error < 1e-9 else error / (result.fun_stderr or 1e-300)


def test_whatever_is_drawn_the_value_is_true_or_within_its_standard_errors(tmp_path):
    found = np.array([misses(seed, tmp_path) for seed in range(int(os.environ.get("METAOPT_COMBINATIONS", 70)))])
    assert np.mean(found > 3) <= 0.01 and found.max() < 4.5  # a true mean is beyond three in one run of 370
    assert 0.6 < np.sqrt(np.mean(found[found > 0] ** 2)) < 1.3


def steps(x, scale):
    return np.floor(x[0] / 0.7) ** 2 + scale * np.random.standard_normal() + np.sin(x[1])


@pytest.mark.parametrize("scale", [0.0, 0.5])
@pytest.mark.parametrize("workers", [None, 2])
def test_a_compiled_answer_is_true_as_well(scale, workers):
    result = metaopt.minimize(steps, BOX[:2], "de", args=(scale,), compile=True, workers=workers, max_evals=900, seed=1)
    assert abs(result.fun - steps(result.x, 0.0)) <= (5 * result.fun_stderr if scale else 0)


@pytest.mark.parametrize("algo", ["auto", "pso", "cmaes", "lshade", "sa"])
@pytest.mark.parametrize("max_evals", [60, 3000])
def test_checks_are_few_and_change_nothing_in_the_search(algo, max_evals):
    checked, plain = Calls(), Calls()
    result = metaopt.minimize(checked, BOX, algo, max_evals=max_evals, seed=1)
    metaopt.minimize(plain, BOX, algo, max_evals=max_evals, seed=1, noisy=False)
    searched = list(dict.fromkeys(checked.points))
    assert searched == list(dict.fromkeys(plain.points))[: len(searched)]
    assert len(set(plain.points)) - len(searched) <= max(max_evals // 100, 2)
    assert checked.points[-1] == tuple(result.x) and result.fun_stderr is None and ";" not in result.message


def test_a_built_in_problem_is_never_checked():
    asked, spared = (metaopt.minimize("sphere", algo="de", max_evals=300, seed=1, noisy=n) for n in (None, False))
    assert np.array_equal(asked.history, spared.history) and asked.generations == spared.generations


@pytest.mark.parametrize("algo", ["auto", "de"])
@pytest.mark.parametrize("max_evals", [100, 2500])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.98])
def test_a_fluke_is_never_the_answer_whenever_it_comes(algo, max_evals, share):
    result = metaopt.minimize(Calls([int(share * max_evals)]), BOX, algo, max_evals=max_evals, seed=1)
    exact = metaopt.minimize(Calls(), BOX, algo, max_evals=max_evals, seed=1)
    assert result.fun == pytest.approx(5 + bowl(result.x)) and result.history[:, 1].min() == result.fun
    assert result.nfev == max_evals and result.fun - 5 < 5 * (exact.fun - 5) + 0.1


def test_a_fluke_does_not_reach_the_target():
    calls = Calls([30])
    result = metaopt.minimize(calls, BOX, "de", target=5.001, seed=1)
    assert result.status == "target" and result.nfev > 500 and result.fun == pytest.approx(5 + bowl(result.x))


@pytest.mark.parametrize("stop", ["callback", "max_time", "interrupt"])
def test_nothing_is_evaluated_after_a_stop_and_the_message_says_so(stop, monkeypatch):
    calls = []
    monkeypatch.setattr("metaopt.engine.budget.clock", lambda: len(calls))

    def ever_better(x):
        calls.append(tuple(x))
        if stop == "interrupt" and len(calls) == 40:
            signal.raise_signal(signal.SIGINT)
        return -calls.index(tuple(x))

    options = {"callback": {"callback": lambda so_far: so_far.nfev >= 40}, "max_time": {"max_time": 35}}.get(stop, {})
    try:
        result = metaopt.minimize(ever_better, BOX, "de:pop=10", seed=1, **options)
    except KeyboardInterrupt as error:
        result = error.result
    assert calls.count(tuple(result.x)) == 1 and "not confirmed" in result.message


@pytest.mark.parametrize("size", [1e-12, 1e-9])
def test_rounding_jitter_is_no_noise(size):
    rng, seen = np.random.default_rng(0), []

    class Watching(type(metaopt.algorithm("auto"))):
        def next_stage(self, task, last):
            seen.append((task.noisy, task.jitter[0]))
            return super().next_stage(task, last)

    result = metaopt.minimize(
        lambda x: (1 + bowl(x)) * (1 + size * rng.normal()), BOX, Watching(), max_evals=900, seed=1
    )
    noisy, jitter = seen[-1]
    assert result.fun_stderr is None and not noisy and size / 100 < jitter < 100 * size


def test_noise_is_found_beside_a_large_constant():
    rng = np.random.default_rng(0)
    result = metaopt.minimize(lambda x: 1e9 + bowl(x) + rng.normal(), BOX, "de", max_evals=1000, seed=1)
    assert abs(result.fun - 1e9 - bowl(result.x)) < 3 * result.fun_stderr


def test_the_race_finds_the_best_of_ten_noisy_options():
    def answer(seed):
        rng = np.random.default_rng(seed)
        return metaopt.minimize(lambda c: c / 10 + rng.normal(0, 0.5), Choice(range(10)), max_evals=2000, seed=1).x

    assert sum(answer(seed) == 0 for seed in range(30)) >= 29  # an equal split of the budget is right in 39 runs of 40


@pytest.mark.parametrize("algo", ["auto", "de"])
@pytest.mark.parametrize("size", [1e-4, 0.02])
def test_the_answer_keeps_a_margin_from_a_noisy_constraint(algo, size):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        outputs = lambda x: (x.sum(), [x @ x - 1 + rng.normal(0, size)])  # noqa: B023, E731
        result = metaopt.minimize(outputs, [(-2, 2)] * 3, algo, n_constraints=1, max_evals=2500, seed=seed)
        assert result.success and result.x @ result.x <= 1 and result.fun < -1.55  # the optimum is -1.73


@pytest.mark.parametrize("algo", ["auto", "nsga2"])
def test_a_noisy_front_is_measured_anew(algo):
    rng = np.random.default_rng(0)
    truth = lambda x: np.array([bowl(x), bowl(-x)])  # noqa: E731
    result = metaopt.minimize(lambda x: truth(x) + rng.normal(size=2), BOX, algo, objectives=2, max_evals=4000, seed=1)
    errors = result.fun - [truth(x) for x in result.x]
    assert len(errors) > 10 and abs(errors.mean()) < 0.15 and np.mean(np.abs(errors) > 3 * result.fun_stderr) < 0.05


@pytest.mark.parametrize(
    ("space", "best", "named"),
    [
        ([(-10, 10), (0, 1e11), (-10, 10)], [0, 2.5, 13], ("x2",)),
        ({"a": Real(1e-9, 1, log=True), "n": Integer(2, 9), "b": Integer(0, 1)}, [1e-8, 12, 0], ("n",)),
    ],
)
def test_only_an_answer_on_a_bound_is_named(space, best, named):
    def distance(p):
        return np.abs(np.array(list(p.values()) if isinstance(p, dict) else p) - best).sum()

    x0 = {"a": 1e-8, "n": 9, "b": 0} if isinstance(space, dict) else [0, 2.5, 10]
    result = metaopt.minimize(distance, space, "de", x0=x0, max_evals=50, seed=1)
    assert result.on_bound == named and result.message.endswith(f"on a bound: {named[0]}")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("centre", "size"), [(0, 1e160), (0, 1.5e308), (1.3e308, 1e307)])
def test_noise_near_the_largest_float_is_found_and_measured(centre, size):
    rng = np.random.default_rng(0)
    result = metaopt.minimize(lambda x: centre + size * rng.uniform(-1, 1), BOX, "de", max_evals=120, seed=1)
    assert size / 20 < result.fun_stderr < size


def test_a_single_fresh_draw_is_not_called_exact():
    rng = np.random.default_rng(0)
    assert metaopt.minimize(lambda x: rng.normal(), BOX, "de", noisy=True, max_evals=6, seed=1).fun_stderr > 0
