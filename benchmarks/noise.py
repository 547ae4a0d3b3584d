"""How true and how good the answers are under noise.

python benchmarks/noise.py [jitter] [options] [constraint] [front] [counts]

jitter      BBOB in 10-D with 10,000 evaluations: the targets that `auto` reaches above the jitter, as a share of those
            that it reaches without. The jitter is relative, and `added` is absolute.
options     Ten options 0.1 apart under noise of 0.5: how often the best is found.
constraint  A linear objective in a ball whose limit is noisy: how often the answer truly lies inside, and its gap.
front       Two objectives under noise of 1: the mean error of the values that are reported.
counts      Poisson counts: how often they pass for exact.
"""

import sys

import numpy as np

import metaopt

TARGETS = np.logspace(2, -8, 51)
BOX = [(-5, 5)] * 4


def bowl(x):
    return float(((x - 1) ** 2).sum())


def bbob_gap(problem, relative, added):
    """The true gap of the point that a run returns."""
    rng = np.random.default_rng(1)

    def jittering(points):
        draws = rng.normal(size=len(points))
        return problem.fun(points) * (1 + relative * draws) + added * draws

    result = metaopt.minimize(jittering, problem.bounds, vectorized=True, max_evals=10_000, seed=1)
    return problem(result.x) - problem.optimum


def jitter():
    problems = [metaopt.problem("bbob", function=f, dim=10, instance=i) for f in range(1, 25) for i in (6, 7, 8)]
    exact = np.array([bbob_gap(problem, 0, 0) for problem in problems])[:, None]
    for relative, added in (1e-12, 0), (1e-9, 0), (0, 1e-9):
        gaps = np.array([bbob_gap(problem, relative, added) for problem in problems])[:, None]
        above = np.array([[relative * abs(problem.optimum) + added] for problem in problems]) < TARGETS
        share = ((gaps <= TARGETS) & above).sum() / ((exact <= TARGETS) & above).sum()
        print(f"jitter {relative:g}, added {added:g}: {share:.1%} of the targets")


def options():
    for max_evals in 100, 500, 2000:
        right = 0
        for seed in range(200):
            draw = np.random.default_rng(seed).normal
            cost = lambda c, draw=draw: 0.1 * c + draw(0, 0.5)  # noqa: E731
            right += metaopt.minimize(cost, metaopt.Choice(range(10)), max_evals=max_evals, seed=seed).x == 0
        print(f"options, {max_evals:,} evaluations: the best in {right / 200:.0%} of runs")


def constraint():
    for size in 1e-4, 0.05:
        inside, gaps = 0, []
        for seed in range(100):
            draw = np.random.default_rng(seed).normal
            outputs = lambda x, draw=draw, size=size: (x.sum(), [x @ x - 1 + draw(0, size)])  # noqa: E731
            result = metaopt.minimize(outputs, [(-2, 2)] * 3, n_constraints=1, max_evals=2000, seed=seed)
            inside += result.success and result.x @ result.x <= 1
            gaps.append((result.fun + np.sqrt(3)) / size)
        print(f"constraint with noise {size:g}: {inside}% feasible, {np.median(gaps):.1f} deviations from the optimum")


def front():
    errors = []
    for seed in range(20):
        draw = np.random.default_rng(seed).normal
        values = lambda x, draw=draw: (bowl(x) + draw(), bowl(-x) + draw())  # noqa: E731
        result = metaopt.minimize(values, BOX, objectives=2, max_evals=3000, seed=seed)
        errors.append(np.mean(result.fun - [(bowl(x), bowl(-x)) for x in result.x]))
    print(f"front: the values are off by {np.mean(errors):+.2f} deviations")


def counts():
    for algo in "auto", "de":
        missed = 0
        for seed in range(200):
            draw = np.random.default_rng(seed).poisson
            cost = lambda x, draw=draw: draw(1 + bowl(x) / 5)  # noqa: E731
            missed += metaopt.minimize(cost, BOX, algo, max_evals=1000, seed=seed).fun_stderr is None
        print(f"counts, {algo}: missed in {missed / 200:.1%} of runs")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["jitter", "options", "constraint", "front", "counts"]:
        globals()[name]()
