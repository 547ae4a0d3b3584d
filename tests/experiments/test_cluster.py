"""A real Dask scheduler and two workers, all on loopback."""

import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import metaopt
from metaopt.benchmarking import tabulate
from metaopt.experiments.benchmark import plan_benchmark

distributed = pytest.importorskip("distributed")

LOOPBACK = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"


def test_a_cluster_that_loses_a_worker_gives_the_local_rows(model, tmp_path, start, until, saved, same_rows):
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    quiet = {"cwd": elsewhere, "stderr": subprocess.DEVNULL}
    scheduler = start(f"-m distributed.cli.dask_scheduler {LOOPBACK} --port 0 --scheduler-file at.json", **quiet)
    until(lambda: (elsewhere / "at.json").exists() and (elsewhere / "at.json").read_text().endswith("}"))
    address = json.loads((elsewhere / "at.json").read_text())["address"]
    line = f"-m distributed.cli.dask_worker {address} {LOOPBACK} --nthreads 1 --no-nanny --local-directory ."
    workers = [start(line, **quiet) for _ in range(2)]
    plan = plan_benchmark("pso", [model, "sphere:dim=3"], runs=30, max_evals=50)
    Path("model.py").unlink()  # the plan carries it

    with distributed.Client(address, set_as_default=False) as client, ThreadPoolExecutor(1) as background:
        client.wait_for_workers(2, timeout=120)
        bound = [each for process in (scheduler, *workers) for each in psutil.Process(process.pid).net_connections()]
        assert {each.laddr.ip for each in bound} == {"127.0.0.1"}
        Path("hold").touch()
        try:
            running = background.submit(tabulate, plan, scheduler=address, out="here")
            until(lambda: running.done() or (saved("here") and all(client.processing().values())))
            assert saved("here") < 60
            workers[0].kill()
        finally:
            Path("hold").unlink()
        same_rows(running.result(120).rows, tabulate(plan, workers=1).rows)
        assert set(running.result().rows["status"]) == {"ok"}

        workers[1].kill()
        until(lambda: not client.nthreads())
        running = background.submit(tabulate, plan, scheduler=client)
        until(lambda: client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
        scheduler.kill()
        with pytest.raises(metaopt.InputError, match="lost the scheduler"):
            running.result(120)


def test_an_unreachable_scheduler_gives_one_message_and_no_folder(cli, monkeypatch):
    monkeypatch.setattr("metaopt.evaluation.pools.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        line = f"bench --algo pso --problem sphere --scheduler 127.0.0.1:{silent.getsockname()[1]}"
        assert "cannot reach a Dask scheduler" in cli(line, fails=True)
        assert "written like" in cli(line.replace("127", "http://127"), fails=True)
        assert "not both" in cli(f"{line} --workers 2", fails=True)
    assert not list(Path().iterdir())
