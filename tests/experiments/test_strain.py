"""Kills, interrupts, rivals for a folder, and disks that fail."""

import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

import metaopt
from metaopt.experiments.store import writing

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")

SMALL = "bench --algo pso --problem sphere:dim=3 --evals 200 --out here"


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process] * (process.status() != psutil.STATUS_ZOMBIE)
    return found


def test_ctrl_c_then_kill_then_resume_equals_one_clean_run(model, start, until, saved, cli, same_rows):
    line = f"bench --algo pso --problem {model} --evals 50 --runs 40 --workers 2 --out here"
    Path("hold").touch()
    for stop in signal.SIGINT, signal.SIGKILL:
        before, command = saved("here"), start(f"-m metaopt {line}")
        until(lambda before=before: saved("here") > before)
        workers = psutil.Process(command.pid).children(recursive=True)
        (os.killpg if stop == signal.SIGINT else os.kill)(command.pid, stop)
        said = command.communicate(timeout=30)[1]
        until(lambda workers=workers: not alive(workers), seconds=10)
        assert before < saved("here") < 40 and len(workers) >= 2
        if stop == signal.SIGINT:
            assert command.returncode == 130 and "The same command resumes" in said and "Traceback" not in said
    Path("hold").unlink()
    assert cli(line.replace("--workers 2", "--workers 1"))["runs"] == 40
    same_rows("here", metaopt.bench("pso", model, runs=40, max_evals=50, workers=1))


def test_a_kill_during_a_write_loses_only_that_write(cli):
    cli(f"{SMALL} --runs 3")
    before = Path("here/results.csv").read_text()
    half_written = (
        "import os, sqlite3; db = sqlite3.connect('here/results.sqlite'); db.execute('PRAGMA cache_size = 1');"
        "db.execute('UPDATE runs SET seed = 0, history = zeroblob(1000000)'); os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", half_written])
    assert Path("here/results.sqlite-journal").exists()
    cli(f"{SMALL} --runs 3")
    assert Path("here/results.csv").read_text() == before


def test_a_second_command_waits_its_turn_while_a_report_does_not(cli, start, saved):
    cli(f"{SMALL} --runs 2")
    with writing(Path("here")):
        second = start(f"-m metaopt {SMALL} --runs 5 --no-plots")
        assert "Another command is using here" in second.stderr.readline()
        assert cli("report here")["runs"] == 2
    assert second.wait(120) == 0 and saved("here") == 5


def test_a_full_disk_gives_one_message_and_keeps_the_saved_runs(cli, saved):
    import resource

    cli(f"{SMALL} --runs 2")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (Path("here/results.sqlite").stat().st_size, before[1]))
    try:
        said = cli(f"{SMALL} --runs 100", fails=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert "Is the disk full?" in said and 2 <= saved("here") < 100
    assert cli(f"{SMALL} --runs 100")["runs"] == 100


def test_a_read_only_folder_gives_one_message():
    user = os.geteuid()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o555)
        os.seteuid(user or 65534)  # root may write anywhere
        try:
            with pytest.raises(metaopt.InputError, match="read-only"), writing(Path(folder)):
                pass
        finally:
            os.seteuid(user)


def run_sql(statement):
    def damage(path):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(statement)

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(b"no database " * 100), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:10_000]), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096), "is damaged"),
        (lambda path: path.write_bytes(b""), "results.sqlite"),
        (Path.unlink, "has no results.sqlite"),
        (run_sql("PRAGMA user_version = 99"), "upgrade metaopt"),
        (run_sql("DROP TABLE subjects"), "is damaged"),
        (run_sql("UPDATE runs SET figures = 'x'"), "is damaged"),
        (run_sql("DELETE FROM about"), "is damaged"),
    ],
)
def test_a_damaged_or_newer_store_gives_one_message_and_spoils_no_report(cli, damage, message):
    cli(f"{SMALL} --runs 2")
    before = Path("here/results.csv").read_bytes()
    damage(Path("here/results.sqlite"))
    for line in f"{SMALL} --runs 3", "report here":
        assert message in cli(line, fails=True)
    assert Path("here/results.csv").read_bytes() == before
