"""What each row of `auto`'s tables gains: the score with it less the score without it, on the same problems and seeds.

    python benchmarks/ablation.py --store runs.jsonl                    # every row, on every suite
    python benchmarks/ablation.py --table constrained --suite cec2006   # suites whose names begin so
    python benchmarks/ablation.py --row "discrete/breeding+discrete/evolution"    # two rows, left out together

A row is reported on the suite where its gain is the most standard errors above 0. The first seeds try every row on
every suite, and the later ones only the rows that are still in doubt. A run in which a row never had a turn is not
made again without it. Where no other row is ready, random points take its place. With --store, a stopped measurement
goes on where it was. `ablation_suites.py` has the suites.
"""

import argparse
import json
import math
import warnings
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ablation_suites import all_suites
from quality import print_row

from metaopt.algorithms.auto import constrained, continuous, discrete, pareto, rule, short
from metaopt.algorithms.random_search import RandomSearch
from metaopt.core.algorithm import Stage

FIRST_SEEDS = 3
CERTAIN = 4.0  # standard errors, past which a gain needs no more seeds
TABLES = {
    "continuous": continuous.METHODS,
    "constrained": constrained.METHODS,
    "discrete": discrete.with_discrete_methods({}),
}


def identity(method):
    """All of a row but the fields that change where another table borrows it."""
    return replace(method, begin=None, applies=None, companion=False)


ROWS = {identity(method): f"{table}/{name}" for table, methods in TABLES.items() for name, method in methods.items()}


class Switchboard:
    """Stands in for the functions that choose `auto`'s methods, to leave some rows out and to note which have turns."""

    def __init__(self):
        self.left_out = set()
        self.turns = set()
        self.due = rule._due
        self.plan = pareto._plan
        self.is_short = short.takes
        rule._due = self.due_of_the_rest
        pareto._plan = self.plan_of_the_rest
        short.takes = self.takes_the_model

    def due_of_the_rest(self, methods, task, portfolio):
        rest = [method for method in methods if ROWS[identity(method)] not in self.left_out]
        if not any(method.is_ready(task, portfolio) for method in rest):
            return replace(self.due(methods, task, portfolio), begin=lambda task, portfolio: Stage(RandomSearch()))
        method = self.due(rest, task, portfolio)
        self.turns.add(ROWS[identity(method)])
        return method

    def plan_of_the_rest(self, task):
        steps = [step for step in self.plan(task) if f"pareto/{step.method}" not in self.left_out]
        self.turns.update(f"pareto/{step.method}" for step in steps)
        return steps

    def takes_the_model(self, task, last):
        if "short/bo" in self.left_out or not self.is_short(task, last):
            return False
        self.turns.add("short/bo")
        return True

    def measure(self, run, left_out):
        """The score of a run, and the rows that had a turn in it."""
        self.left_out = set(left_out.split("+"))
        self.turns = set()
        return float(run()), sorted(self.turns)


class Gain(NamedTuple):
    suite: str
    mean: float
    error: float
    seeds: int

    @property
    def in_errors(self):
        return self.mean / max(self.error, 1e-4)


class Ablation:
    def __init__(self, store, tables, rows):
        self.store = store
        self.tables = tables
        self.named_rows = rows
        self.switchboard = Switchboard()
        self.known = {}
        self.with_turns = defaultdict(set)  # by suite, the rows that have had a turn on it
        self.differences = defaultdict(lambda: defaultdict(list))  # by row and suite: an array for each seed
        if store and store.exists():
            self.known = {tuple(key): found for key, found in map(json.loads, store.read_text().splitlines())}

    def outcome(self, run, *key):
        """The score and the turns of the run that has this suite, seed, number and rows left out."""
        if key not in self.known:
            self.known[key] = self.switchboard.measure(run, key[-1])
            if self.store:
                with self.store.open("a") as file:
                    print(json.dumps([key, self.known[key]]), file=file)
        return self.known[key]

    def survey(self, suite, runs, seed):
        """Make one seed's runs with all rows, to see which have turns."""
        for number, run in enumerate(runs):
            turns = self.outcome(run, suite, seed, number, "")[1]
            wanted = [row for row in self.named_rows or turns if row.startswith(self.tables)]
            self.with_turns[suite].update(row for row in wanted if set(row.split("+")) & set(turns))

    def compare(self, suite, runs, seed, rows):
        """Make one seed's runs with all rows, and without each of `rows`."""
        for row in sorted(rows):
            gains = np.zeros(len(runs))
            for number, run in enumerate(runs):
                score, turns = self.outcome(run, suite, seed, number, "")
                if set(row.split("+")) & set(turns):
                    gains[number] = score - self.outcome(run, suite, seed, number, row)[0]
            self.differences[row][suite].append(gains)

    def gains(self, row):
        """On each suite, the surest first. The problems are fixed, so the error is that from seed to seed."""
        found = []
        for suite, differences in self.differences[row].items():
            seeds, problems = np.shape(differences)
            error = math.sqrt(np.var(differences, axis=0, ddof=1).mean() / (seeds * problems))
            one_run = np.abs(differences).max() / (seeds * problems)  # a few seeds may agree by chance
            found.append(Gain(suite, float(np.mean(differences)), max(error, one_run), seeds))
        return sorted(found, key=lambda gain: -gain.in_errors)

    def in_doubt(self, suite):
        """The rows that have had turns on a suite, and are not yet certain to gain anywhere."""
        return [row for row in self.with_turns[suite] if self.gains(row)[0].in_errors < CERTAIN]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--table", nargs="+", default=[*TABLES, "pareto", "short"])
    parser.add_argument("--row", nargs="+", default=[], help="as TABLE/NAME")
    parser.add_argument("--suite", nargs="+", default=[""])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=601)
    parser.add_argument("--store", type=Path, help="a file that keeps the score of each run")
    parser.add_argument("--baselines", type=Path, default=Path("../shared/baselines"), help="has further suites")
    parser.add_argument("--every-suite", action="store_true", help="report each row on all suites")
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    ablation = Ablation(args.store, tuple(args.table), args.row)
    suites = {name: runs for name, runs in all_suites(args.baselines).items() if name.startswith(tuple(args.suite))}
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    for suite, runs in suites.items():
        first_runs = {seed: runs(seed) for seed in seeds[:FIRST_SEEDS]}
        for seed in first_runs:
            ablation.survey(suite, first_runs[seed], seed)
        for seed in first_runs:
            ablation.compare(suite, first_runs[seed], seed, ablation.with_turns[suite])
    for seed, (suite, runs) in product(seeds[FIRST_SEEDS:], suites.items()):
        if rows := ablation.in_doubt(suite):
            ablation.compare(suite, runs(seed), seed, rows)

    print_row("Row", "Suite and budget", "Gain", "Seeds")
    print_row(*["---"] * 4)
    listed = [row for row in ROWS.values() if row.startswith(ablation.tables)]
    for row in args.row or dict.fromkeys([*listed, *ablation.differences]):
        gains = ablation.gains(row)
        if not gains:
            print_row(row, "had no turn", "", "")
        for gain in gains if args.every_suite else gains[:1]:
            print_row(row, gain.suite, f"{gain.mean:.3f} ± {gain.error:.3f}", gain.seeds)


if __name__ == "__main__":
    main()
