"""How long commands take from start to end, as multiples of importing numba, pandas and pyplot.

    python benchmarks/startup.py [--cpu]

Each figure is the least of several rounds, in which the commands take turns. `--cpu` counts processor time, for a
machine that is busy with other work.
"""

import os
import subprocess
import sys
import tempfile
import time

ROUNDS, FIRST_RUNS = 5, 2
IMPORTS = ["-c", "import numba, pandas, matplotlib.pyplot"]
MAIN_JOB = "solve cocomo2 --algo haco-ba --seed 1"
TARGETS = {"--help": 0.25, "list": 0.4, "list haco-ba": 0.4, MAIN_JOB: 2.5}
FIRST_RUN_TARGET = 12


def clock():
    return sum(os.times()[2:4]) if "--cpu" in sys.argv else time.perf_counter()


def seconds(arguments, folder, cache):
    caches = {"NUMBA_CACHE_DIR": os.path.join(folder, cache), "PYTHONPYCACHEPREFIX": os.path.join(folder, "bytecode")}
    environment = os.environ | caches | {"PYTHONDONTWRITEBYTECODE": ""}
    began = clock()
    subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, check=True, capture_output=True)
    return clock() - began


def command(words):
    return ["-m", "metaopt", *words.split()]


def main():
    with tempfile.TemporaryDirectory() as folder:
        seconds(IMPORTS, folder, "0")  # so that both sides find Python's bytecode, as after `pip install`
        first = min(seconds(command(MAIN_JOB), folder, str(k)) for k in range(FIRST_RUNS))
        jobs = [IMPORTS, *map(command, TARGETS)]
        rounds = [[seconds(job, folder, "0") for job in jobs] for _ in range(ROUNDS)]
    imports, *times = map(min, zip(*rounds, strict=True))
    rows = [(f"`{words}`", taken, TARGETS[words]) for words, taken in zip(TARGETS, times, strict=True)]
    rows.append(("the same, with nothing compiled yet", first, FIRST_RUN_TARGET))
    print(f"| `metaopt` | Seconds | Times the imports ({imports:.2f} s) | Target |\n|---|---|---|---|")
    for label, taken, target in rows:
        print(f"| {label} | {taken:.2f} | {taken / imports:.2f} | {target}{' MISSED' * (taken / imports > target)} |")


if __name__ == "__main__":
    main()
