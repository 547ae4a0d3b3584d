"""The experiment runner: two cores, overhead, the default bench against mealpy, 100,000 runs, and Dask's load.

    python benchmarks/runner.py [cores overhead default many scheduler] [--mealpy PYTHON]

mealpy pins an old NumPy, so --mealpy names the Python of an environment that has it and numba.
Run it twice: the first time includes compiling.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
LOOPBACK = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
PLAIN = "import math\ndef cost(x):\n    return sum(v * v - 10 * math.cos(6.283 * v) for v in x)\n"


class Timing(NamedTuple):
    wall: float
    cpu: float  # of the command and its workers
    last_run: float  # seconds until the last run was saved
    megabytes: list[float]  # of all its processes, sampled until then


def show(what, figure, target=""):
    print(f"{what:<66}{figure:>14}   {target}", flush=True)


def command(line, folder):
    import psutil

    began, before, samples = time.time(), os.times(), []
    words = [sys.executable, "-m", "metaopt", *line.split(), *(["--out", folder] * (not line.startswith("report")))]
    with open("said.txt", "w") as said:
        process = psutil.Popen(words, stdout=subprocess.DEVNULL, stderr=said)
    while True:
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.25):
                sys.exit(f"failed: metaopt {line}\n{Path('said.txt').read_text()}")
            break
        with suppress(psutil.Error):
            samples.append((time.time(), sum(each.memory_info().rss for each in [process, *process.children()]) / 1e6))
    wall, after, saved = time.time() - began, os.times(), Path(folder, "results.sqlite").stat().st_mtime
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Timing(wall, cpu, saved - began, [size for at, size in samples if at < saved])


def evals_in(seconds, problem):
    """The budget that PSO spends on a problem in this time."""
    import metaopt

    problem, evals = metaopt.problem(problem), 1000
    for _ in range(4):
        began = time.process_time()
        metaopt.minimize(problem, algo="pso", max_evals=evals, seed=0, workers=1)
        evals = max(round(evals * seconds / (time.process_time() - began)), 100)
    return evals


def cores(options):
    Path("plain.py").write_text(PLAIN)
    for kind, problem in ("compiled", "rastrigin:dim=30"), ("plain Python", "plain.py:cost:bounds=-5:5,dim=30"):
        line = f"bench --algo pso --problem {problem} --runs {10 * options.seconds} --evals {evals_in(0.1, problem)}"
        one, two = (command(f"{line} --workers {workers}", f"{kind}-{workers}") for workers in (1, 2))
        show(f"two cores / one, {kind}: from launch to the last run", f"{one.last_run / two.last_run:.2f}x", "1.8x")
        show(f"  with the report ({one.wall:.1f} s and {two.wall:.1f} s)", f"{one.wall / two.wall:.2f}x")


def overhead(options, problem="rastrigin:dim=30", runs=400):
    import psutil

    import metaopt
    from metaopt.evaluation.pools.pool import Pool
    from metaopt.evaluation.pools.processes import Processes
    from metaopt.experiments.benchmark import plan_benchmark
    from metaopt.experiments.runner import perform, run_stage
    from metaopt.experiments.store import writing

    def clocks():
        workers = sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children())
        return time.perf_counter(), time.process_time() + workers

    def bare(turn):
        for seed in range(runs):
            metaopt.minimize(built, algo="pso", max_evals=evals, seed=seed, workers=1)

    def through(pool):
        def run(turn):
            plan = plan_benchmark("pso", problem, runs, evals)
            with writing(Path(f"overhead-{id(pool)}-{turn}")) as store:
                store.admit(plan, "", {})
                run_stage(plan, store, pool, progress=False)

        return run

    built, evals, worker = metaopt.problem(problem), evals_in(0.005, problem), Processes(perform, 1)
    worker.start_seconds = 0  # so that even a small job goes to it
    ways, times = {"bare": bare, "this process": through(Pool(perform)), "a worker": through(worker)}, {}
    for turn in range(3):
        for name, way in ways.items():
            before = clocks()
            way(turn)
            times.setdefault(name, []).append([now - then for now, then in zip(clocks(), before, strict=True)])
    worker.close()
    (wall, cpu), *others = (map(min, zip(*turns, strict=True)) for turns in times.values())
    for name, (its_wall, its_cpu) in zip(list(ways)[1:], others, strict=True):
        figure = f"{its_wall / wall - 1:+.1%}, {its_cpu / cpu - 1:+.1%}"
        show(f"overhead on runs of {1e3 * cpu / runs:.1f} ms in {name}: wall, CPU", figure, "under 10%")


def default(options):
    import metaopt
    from metaopt.experiments.benchmark import plan_benchmark

    plan, ours = plan_benchmark(), command("bench", "default")
    show(
        f"default bench, {len(plan.tasks) * plan.runs} runs and report: wall, CPU", f"{ours.wall:.1f}, {ours.cpu:.1f} s"
    )
    if options.mealpy:
        evals = {task.case.id: task.evals * (1 + metaopt.problem(task.case.id).refits) for task in plan.tasks}
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "problems")])}
        tables = [task.portable.recipe.data for task in plan.tasks[:: len(plan.tasks) // len(evals)]]
        paces = json.loads(subprocess.check_output([options.mealpy, __file__, "--sample", *tables], env=environment))
        theirs = plan.runs * sum(pace * count for pace, count in zip(paces, evals.values(), strict=True))
        show(
            f"  mealpy's six ({theirs:,.0f} CPU s, from a sample) / our seven, in CPU",
            f"{theirs / ours.cpu:.0f}x",
            "50x",
        )


def sample_mealpy(tables, pop=50, evals=3000):
    """For each table, the CPU seconds of one evaluation by each of six algorithms, summed, on our compiled loss."""
    import mealpy as mp

    from metaopt_problems.effort.problems.cocomo import Cocomo2

    kinds = [mp.PSO.OriginalPSO, mp.GA.BaseGA, mp.GWO.OriginalGWO, mp.CSA.OriginalCSA, mp.BA.OriginalBA]
    size = {"epoch": evals // pop, "pop_size": pop}
    for table in tables:
        ours, pace = Cocomo2(data=table).build(), 0.0
        ours(ours.upper)
        bounds = mp.FloatVar(lb=ours.lower, ub=ours.upper)
        problem = {"obj_func": lambda x, fun=ours.fun: fun(x[None])[0], "bounds": bounds, "log_to": None}
        for model in *(kind(**size) for kind in kinds), mp.ACOR.OriginalACOR(**size, sample_count=pop):
            began = time.process_time()
            model.solve(problem | {"minmax": "min"}, seed=1)
            pace += (time.process_time() - began) / model.nfe_counter
        yield pace


def many(options):
    run = command("bench --algo pso de --problem sphere:dim=5,instance=1..10 --runs 5000 --evals 200", "many")
    early, late = run.megabytes[len(run.megabytes) // 3], max(run.megabytes)
    show("100,000 short runs: until the last is saved", f"{run.last_run:.1f} s")
    show("  memory of all processes: a third of the way, peak", f"{early:.0f}, {late:.0f} MB", "flat")
    show("  their report", f"{command('report many', 'many').wall:.1f} s", "under 60 s")


def scheduler(options, slots=32):
    """Two cores cannot load a scheduler with real runs, so these sleep, and then send a real run's row and history."""
    import psutil
    from distributed import Client

    from metaopt.benchmarking import tabulate
    from metaopt.experiments.benchmark import Optimization, plan_benchmark

    class Sleeping(Optimization):
        def perform(self, run, seed):
            time.sleep(self.seconds)
            return replace(outcome, figures=dict(outcome.figures), history=outcome.history.copy())

    def sleep(seconds, runs):
        tasks = [Sleeping(**vars(plan.tasks[0]) | {"seconds": seconds})]
        tabulate(replace(plan, tasks=tasks, runs=runs), scheduler=client, progress=False)

    def start(line):
        process = stack.enter_context(psutil.Popen([sys.executable, "-m", *line.split()], stderr=subprocess.DEVNULL))
        stack.callback(process.kill)
        return process

    plan = plan_benchmark("pso", "rastrigin:dim=30", max_evals=20_000)
    outcome = plan.tasks[0].perform(1, 1)
    with ExitStack() as stack:
        hub = start(f"distributed.cli.dask_scheduler {LOOPBACK} --port 0 --scheduler-file at.json")
        client = stack.enter_context(Client(scheduler_file="at.json", timeout=60))
        for _ in range(2):
            start(
                f"distributed.cli.dask_worker {client.scheduler.address} {LOOPBACK} --nthreads {slots // 2} --no-nanny"
            )
        client.wait_for_workers(2)
        client.run(exec, "import metaopt.experiments.benchmark", {})
        sleep(0, slots)
        for seconds in 0.005, 1.0:
            runs, before = round(8 * slots / seconds), (sum(hub.cpu_times()[:2]), time.process_time())
            sleep(seconds, runs)
            loads = (sum(hub.cpu_times()[:2]) - before[0]) / runs, (time.process_time() - before[1]) / runs
            figure = ", ".join(f"{1e3 * load:.2g}" for load in loads) + " ms"
            show(f"Dask, runs of {seconds:g} s: CPU a run in the scheduler, in the command", figure)
            show("  workers that the busier of the two can feed", f"{seconds / max(loads):.0f}")


def main():
    parts = {part.__name__: part for part in (cores, overhead, default, many, scheduler)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--mealpy", metavar="PYTHON", type=os.path.abspath)
    parser.add_argument("--seconds", type=int, default=20, help="of work on one core, in the part `cores`")
    parser.add_argument("--sample", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.sample:
        print(json.dumps(list(sample_mealpy(options.sample))))
        return
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in options.parts:
            parts[name](options)


if __name__ == "__main__":
    main()
