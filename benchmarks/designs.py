"""How often a run comes within 0.01% of the known optimum of three constrained designs.

python benchmarks/designs.py auto lshade cmaes --seeds 50
"""

import argparse
import math
import statistics

import metaopt


def vessel_cost(x):
    shell, head, radius, length = x[0] / 16, x[1] / 16, x[2], x[3]
    plates = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
    return plates + 3.1661 * shell**2 * length + 19.84 * shell**2 * radius


def vessel_margins(x):
    shell, head, radius, length = x[0] / 16, x[1] / 16, x[2], x[3]
    volume = math.pi * radius**2 * (length + 4 / 3 * radius)
    return shell - 0.0193 * radius, head - 0.00954 * radius, volume - 1_296_000


def spring_weight(x):
    wire, coil, turns = x
    return (turns + 2) * coil * wire**2


def spring_margins(x):
    wire, coil, turns = x
    shear = (4 * coil**2 - wire * coil) / (12566 * (coil * wire**3 - wire**4)) + 1 / (5108 * wire**2)
    deflection, surge = coil**3 * turns / (71785 * wire**4), 140.45 * wire / (coil**2 * turns)
    return deflection - 1, 1 - shear, surge - 1, 1 - (coil + wire) / 1.5


def beam_cost(x):
    weld, length, height, width = x
    return 1.10471 * weld**2 * length + 0.04811 * height * width * (14 + length)


def beam_margins(x):
    weld, length, height, width = x
    load, span, young, rigidity = 6000, 14, 30e6, 12e6
    area, radius = math.sqrt(2) * weld * length, math.hypot(length, weld + height) / 2
    direct = load / area
    twisting = load * (span + length / 2) * radius / (2 * area * (length**2 / 12 + (weld + height) ** 2 / 4))
    buckling = 4.013 * young * height * width**3 / (6 * span**2)
    return (
        13_600 - math.sqrt(direct**2 + direct * twisting * length / radius + twisting**2),
        30_000 - 6 * load * span / (width * height**2),
        width - weld,
        5 - 0.10471 * weld**2 - 0.04811 * height * width * (span + length),
        weld - 0.125,
        0.25 - 4 * load * span**3 / (young * height**3 * width),
        buckling * (1 - height / (4 * span) * math.sqrt(young / rigidity)) - load,
    )


def design(cost, margins, bounds, optimum, integrality=None):
    constraints = {"type": "ineq", "fun": lambda x: margins(x.tolist())}
    return metaopt.Problem(cost, bounds, constraints=constraints, optimum=optimum, integrality=integrality)


DESIGNS = {
    "pressure vessel": design(vessel_cost, vessel_margins, [(1, 99)] * 2 + [(10, 200)] * 2, 6059.714, [1, 1, 0, 0]),
    "spring": design(spring_weight, spring_margins, [(0.05, 2), (0.25, 1.3), (2, 15)], 0.012665),
    "welded beam": design(beam_cost, beam_margins, [(0.1, 2), (0.1, 10), (0.1, 10), (0.1, 2)], 1.724852),
}


def successes(problem, algo, seeds, evals=None):
    """The evaluations of each run that gets there."""
    target = 1.0001 * problem.optimum
    runs = (metaopt.minimize(problem, algo=algo, max_evals=evals, seed=seed, target=target) for seed in range(seeds))
    return [run.nfev for run in runs if run.success and run.fun <= target]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("algo", nargs="*", default=["auto"])
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--evals", type=int)
    args = parser.parse_args()
    print("| Algorithm |", " | ".join(DESIGNS), "|\n" + "|---" * (1 + len(DESIGNS)) + "|")
    for algo in args.algo:
        found = [successes(problem, algo, args.seeds, args.evals) for problem in DESIGNS.values()]
        cells = (f"{len(evals)} ({statistics.median(evals or [math.nan]):,.0f})" for evals in found)
        print(f"| `{algo}` |", " | ".join(cells), "|", flush=True)
    print(f"\nSuccesses of {args.seeds}, with their median evaluations. The target for auto is 9 in 10.")


if __name__ == "__main__":
    main()
