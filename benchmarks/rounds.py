"""What `auto` reaches in so many rounds of a batch, or in so much time of eight workers.

python benchmarks/rounds.py [bbob] [time] [cec2006] [FOLDER]

bbob     The share of 10-D BBOB's targets after 25, 50 and 200 rounds of 4, 16 and 64 points.
time     The same in the time of 100 and 400 calls, whose lengths vary tenfold, on a simulated clock.
cec2006  The share of problems that 50 rounds of 16 points solve, beside that of 400 evaluations in a row.
FOLDER   The same for NIST's regressions, whose .dat files are in that folder.
"""

import heapq
import sys
import warnings

import numpy as np

import metaopt

TARGETS = np.logspace(2, -8, 51)
WORKERS = 8


def best_after(rounds, batch, fun, bounds, seed, **options):
    optimizer = metaopt.Optimizer(bounds, max_evals=rounds * batch, batch=batch, seed=seed, **options)
    for _ in range(rounds):
        if not optimizer.done:
            optimizer.tell([fun(x) for x in optimizer.ask(batch)])
    result = optimizer.result
    return result.fun if result.success else np.inf


def bbob_problems():
    return [metaopt.problem("bbob", function=f, dim=10, instance=i) for f in range(1, 25) for i in (6, 7, 8, 9)]


def bbob():
    for batch in 4, 16, 64:
        shares = []
        for rounds in 25, 50, 200:
            gaps = [
                best_after(rounds, batch, lambda x, p=p: p.fun(x[None])[0], p.bounds, seed) - p.optimum
                for seed, p in enumerate(bbob_problems())
            ]
            shares.append(f"{np.mean(np.array(gaps)[:, None] < TARGETS):.3f} in {rounds}")
        print(f"BBOB, rounds of {batch}: {', '.join(shares)}", flush=True)


def time():
    for horizon in 100, 400:
        busy, reached = np.mean([in_time(p, seed, horizon) for seed, p in enumerate(bbob_problems())], axis=0)
        print(f"BBOB, time of {horizon} calls: busy {busy:.0%}, targets {reached:.3f}", flush=True)


def in_time(problem, seed, horizon):
    """Drive a run as `minimize` does on a pool, with a clock in place of the workers."""
    from metaopt.api.solve import begin, default_batch
    from metaopt.core.options import Options

    plain = metaopt.Problem(lambda x: 0.0, problem.bounds)
    batch = default_batch(plain, metaopt.algorithm("auto"), WORKERS)
    run = begin(plain, "auto", Options(max_evals=horizon * WORKERS, batch=batch, seed=seed))
    rng = np.random.default_rng(seed)
    queued, under_way, now, work = [], [], 0.0, 0.0
    while run.wait_for_points() and now < horizon:
        queued += zip(*run.ask(sys.maxsize), strict=True)
        while queued and len(under_way) < WORKERS:
            id, point = queued.pop(0)
            seconds = rng.uniform(1, 10) / 5.5
            heapq.heappush(under_way, (now + seconds, id, point, seconds))
        now, id, point, seconds = heapq.heappop(under_way)
        work += seconds
        run.tell([id], [problem.fun(point[None])[:, None]])
    return work / (WORKERS * now), np.mean(run.result.fun - problem.optimum < TARGETS)


def compare(name, cases, solves):
    for rounds, batch in (400, 1), (50, 16):
        share = np.mean([solves(case, rounds, batch, seed) for case in cases for seed in range(1000, 1006)])
        print(f"{name}, {rounds} rounds of {batch}: {share:.2f} solved", flush=True)


def cec2006():
    from constrained import NUMBERS, Case

    def solves(case, rounds, batch, seed):
        options = {"n_constraints": len(case(case.upper)[1]), "target": case.target}
        bounds = np.column_stack([case.lower, case.upper])
        return best_after(rounds, batch, case, bounds, seed, **options) <= case.target

    compare("CEC 2006", list(map(Case, NUMBERS)), solves)


def nist(folder):
    from fitting import read_all

    def solves(case, rounds, batch, seed):
        return best_after(rounds, batch, case, case.space, seed, residuals=True, target=case.target) <= case.target

    compare("NIST", read_all(folder), solves)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {"bbob": bbob, "time": time, "cec2006": cec2006}
    for word in sys.argv[1:] or parts:
        parts[word]() if word in parts else nist(word)
