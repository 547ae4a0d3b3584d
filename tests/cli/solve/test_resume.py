import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from metaopt.cli.solve import session
from metaopt.engine import checkpoint as checkpoints
from metaopt.files.lock import locked

JOB = "model.py:cost --bounds=-5:5 --dim 3 --evals 3000 --seed 4"
MODEL = """
import os, signal
import numpy as np
from helpers import CENTRE

def cost(x):
    left = int(os.environ.get("CALLS_LEFT", 0))
    os.environ["CALLS_LEFT"] = str(left - 1)
    if left == 1:
        signal.raise_signal(signal.SIGINT) if os.environ["THEN"] == "interrupt" else 1 / 0
    return np.sum((x - CENTRE) ** 2 - np.cos(9 * x))
"""


@pytest.fixture
def stop_after(cli, monkeypatch):
    cli.write("model.py", MODEL)
    cli.write("helpers.py", "CENTRE = 1")
    monkeypatch.setenv("CALLS_LEFT", "0")

    def arm(calls, then="interrupt"):
        monkeypatch.setenv("CALLS_LEFT", str(calls))
        monkeypatch.setenv("THEN", then)

    return arm


@pytest.fixture
def interrupted(cli, stop_after):
    stop_after(1500)
    return cli.solve(f"{JOB} --algo pso --out job", status=130)


def stored(folder):
    return [Path(folder, name).read_text() for name in ("coefficients.csv", "convergence.csv")]


@pytest.mark.parametrize("algo", ["auto", "haco-ba"])
def test_a_run_that_is_interrupted_again_and_again_equals_an_unbroken_one(cli, stop_after, algo):
    cli.solve(f"{JOB} --algo {algo} --out unbroken")
    stop_after(1)
    assert cli.solve(f"{JOB} --algo {algo} --out job", status=130)["evals"] == 0
    for calls in 7, 333, 1500:
        stop_after(calls)
        cli.solve("--resume job", status=130)
    assert cli.solve("--resume job")["evals"] == 3000
    assert stored("job") == stored("unbroken") and not Path("job/checkpoint.npz").exists()


def test_ctrl_c_keeps_the_best_so_far(interrupted):
    assert not interrupted["finished"] and interrupted["message"].startswith("interrupted")
    assert 1400 < interrupted["evals"] < 1500 and interrupted["best_value"] < 0
    assert json.loads(Path("job/result.json").read_text()) == interrupted


def test_a_passing_error_in_the_objective_loses_nothing(cli, stop_after):
    cli.solve(f"{JOB} --algo pso --out unbroken")
    stop_after(1000, "fail")
    message = cli.refusal(f"solve {JOB} --algo pso --out job")
    assert "model.py, line 10: ZeroDivisionError" in message and "metaopt solve --resume job" in message
    cli.solve("--resume job")
    assert stored("job") == stored("unbroken")


def test_ctrl_c_during_the_report_keeps_the_search(cli, monkeypatch):
    job = "cocomo2 --fit ab --algo pso --evals 200 --seed 1"
    with monkeypatch.context() as patch:
        patch.setattr(session, "findings", lambda *_: signal.raise_signal(signal.SIGINT))
        assert cli.solve(f"{job} --out job", status=130)["evals"] == 200
    assert cli.solve("--resume job")["metrics"] == cli.solve(job)["metrics"]


def test_the_first_command_may_be_repeated_but_not_changed(cli, interrupted):
    assert "its seed was 4" in cli.refusal("solve --resume job --seed 5")
    assert "its problem was" in cli.refusal("solve --resume job --dim 4")
    assert "its algo was pso" in cli.refusal("solve --resume job --algo de")
    finished = cli.solve(f"{JOB} --algo pso --out job --resume job")
    assert finished["finished"] and cli.solve("--resume job") == finished
    assert "Lowest value" in cli("solve --resume job").stdout


def test_it_goes_on_from_another_directory(cli, interrupted, monkeypatch):
    monkeypatch.chdir("job")
    assert cli.solve("--resume .")["evals"] == 3000


@pytest.mark.parametrize("name", ["model.py", "helpers.py"])
def test_a_changed_file_is_refused(cli, interrupted, name):
    cli.write(name, Path(name).read_text() + "\nCENTRE = 2")
    assert f"{name} changed" in cli.refusal("solve --resume job")


def newer(path):
    arrays = dict(np.load(path))
    header = json.loads(arrays["header"].tobytes()) | {"format": 99}
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


def flipped(path):
    content = path.read_bytes()
    path.write_bytes(content[:9000] + bytes(byte ^ 1 for byte in content[9000:9400]) + content[9400:])


def edited(old, new):
    return lambda path: path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("name", "harm", "cause"),
    [
        ("checkpoint.npz", lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
        ("checkpoint.npz", lambda path: path.write_bytes(b""), "damaged"),
        ("checkpoint.npz", flipped, "damaged"),
        ("checkpoint.npz", newer, "upgrade metaopt"),
        ("run.json", lambda path: path.write_text("{"), "damaged"),
        ("run.json", edited('"format": 2', '"format": 99'), "upgrade metaopt"),
        ("run.json", edited('"algo"', '"other"'), "damaged"),
        ("run.json", edited('"seed": 4', '"seed": 5'), "differ in seed"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_and_left_alone(cli, interrupted, name, harm, cause):
    harm(Path("job", name))
    before = {path: path.read_bytes() for path in Path("job").iterdir()}
    assert cause in cli.refusal("solve --resume job")
    assert before == {path: path.read_bytes() for path in Path("job").iterdir()}


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_a_compiled_run_stops_at_ctrl_c_and_leaves_a_checkpoint_when_killed(cli):
    def signalled(words, number):
        before = checkpoint.exists() and checkpoint.stat().st_mtime_ns
        command = [sys.executable, "-m", "metaopt", "solve", *words.split(), "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            try:
                while process.poll() is None and before == (checkpoint.exists() and checkpoint.stat().st_mtime_ns):
                    time.sleep(0.02)
                process.send_signal(number)
                return process.communicate(timeout=30)
            finally:
                process.kill()

    checkpoint = Path("job/checkpoint.npz")
    signalled("sphere --algo pso --evals 1e12 --seed 1 --out job", signal.SIGKILL)
    output, messages = signalled("--resume job", signal.SIGINT)
    assert "Going on from evaluation" in messages and "Traceback" not in messages
    assert json.loads(output)["message"] == "interrupted"


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_workers_end_with_a_solve_that_is_killed(cli):
    cli.write("stuck.py", "import time\ndef cost(x):\n    print('called', flush=True)\n    time.sleep(60)\n")
    words = "-m metaopt solve stuck.py:cost --bounds=0:1 --dim 2 --workers 2"
    with subprocess.Popen([sys.executable, *words.split()], stdout=subprocess.PIPE, text=True) as process:
        assert "called" in process.stdout.readline()
        process.kill()
        process.communicate(timeout=20)  # the pipe stays open for as long as a worker lives


def test_a_run_that_release_0_1_left_unfinished_goes_on_from_its_best_point(cli, monkeypatch):
    shutil.copytree(Path(__file__).with_name("stored-0.1.0"), ".", dirs_exist_ok=True)
    left = json.loads(Path("run/result.json").read_text())
    Path("run/result.json").unlink()  # as after a kill
    said = cli("solve --resume run")
    assert "Going on from evaluation 230 of 600, from the best point" in said.stderr
    history = np.loadtxt("run/convergence.csv", delimiter=",", skiprows=1)
    assert history[history[:, 0] == 231, 1] == pytest.approx([left["best_value"]]) and history[0, 0] == 1
    assert history[-1, 0] == 600 and history[-1, 1] < left["best_value"] and (np.diff(history[:, 1]) < 1e-12).all()


def test_a_calibration_that_release_0_1_finished_can_be_extended(cli):
    sample = Path(__file__).with_name("calibrated-0.1.0")
    shutil.copytree(sample, "run")
    assert cli.solve("--resume run --evals 400")["evals"] == 400
    for name in "calibration.json", "projects.csv":
        assert Path("run/written-by-0.1.0", name).read_bytes() == (sample / name).read_bytes()
        assert Path("run", name).read_bytes() != (sample / name).read_bytes()


def test_a_checkpoint_of_other_code_gives_its_best_point_and_remaining_budget(cli, interrupted, monkeypatch):
    monkeypatch.setattr(checkpoints, "_code", lambda algorithm: "a later release")
    monkeypatch.setenv("CALLS_LEFT", "0")
    assert "from the best point" in cli("solve --resume job").stderr
    assert -int(os.environ["CALLS_LEFT"]) == 3000 - interrupted["evals"]
    assert cli.solve("--resume job")["best_value"] <= interrupted["best_value"]


def test_a_second_resume_of_one_folder_is_refused(cli, interrupted):
    with locked(Path("job")):
        assert "another command is using" in cli.refusal("solve --resume job")


def test_an_edited_module_in_another_folder_is_refused(cli, monkeypatch):
    cli.write("lib/physics.py", "def law(x): return x @ x")
    cli.write("apparatus.py", "from physics import law\ndef cost(x): return law(x)")
    monkeypatch.syspath_prepend("lib")
    cli.solve("apparatus.py:cost --bounds=0:1 --dim 2 --algo de --evals 50 --out job")
    cli.write("lib/physics.py", "def law(x): return -x @ x")
    assert "physics.py changed" in cli.refusal("solve --resume job --evals 60")


TYPED = """
import time
def cost(p, pause):
    time.sleep(pause)
    with open("calls", "a") as file:
        print(p, file=file)
    return (p["rate"] - 0.01) ** 2 + p["k"] + (p["kernel"] != "rbf") + p["order"][0]
"""


@pytest.mark.parametrize("pause", [0, 0.006])
def test_a_finished_run_is_extended_and_a_slow_one_repeats_no_point(cli, monkeypatch, pause):
    monkeypatch.setattr("metaopt.evaluation.log.SLOW_SECONDS", 0.005 if pause else 60)
    cli.write("typed.py", TYPED)
    space = "--var rate=1e-5:1:log --var k=2,4,8 --var kernel=rbf,poly --var order=permutation:3"
    first = cli.solve(f"typed.py {space} --args {pause} --algo lshade --evals 40 --no-noisy --out job")
    assert "can only grow" in cli.refusal("solve --resume job --evals 30")
    second = cli.solve("--resume job --evals 70")
    calls = Path("calls").read_text().splitlines()
    assert second["evals"] == len(calls) == 70 and second["best_value"] <= first["best_value"]
    assert Path("job/evals.csv").exists() == bool(pause)
    assert set(calls[:40]).isdisjoint(calls[40:]) == bool(pause)  # without a log, the best is evaluated again
    assert cli.solve("--resume job") == second and "--evals 70" in second["command"]


def test_a_new_run_goes_on_from_a_log_once_the_file_is_mended(cli):
    cli.write("m.py", "calls = []\ndef cost(x):\n    calls.append(x)\n    return float(x @ x) / (len(calls) < 20)\n")
    job = "m.py --bounds=-1:1 --dim 2 --algo de --evals 50"
    assert "at the point" in cli.refusal(f"solve {job} --log mine.csv --out job")
    cli.write("m.py", "def cost(x): return x @ x")
    assert "--resume FILE.csv" in cli.refusal("solve --resume job")
    assert "exists already" in cli.refusal(f"solve {job} --log mine.csv")
    assert "evaluation 19 of 50" in cli(f"solve {job} --resume mine.csv --no-plots").stderr
    assert Path("mine.csv").read_text().count("\n") == 51


def test_after_a_crash_the_resumed_run_passes_over_the_point(cli):
    cli.write("m.py", "import os\ndef cost(x): return os._exit(1) if x[0] == 7 else x[0]")
    assert "at the point (7)" in cli.refusal("solve m.py --bounds=0:20 --dim 1 --integers all --workers 2 --out job")
    assert cli.solve("--resume job")["failures"] == {"crash": 1}


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_a_second_ctrl_c_ends_a_compiled_call_that_hangs_and_keeps_the_best(cli):
    cli.write(
        "hangs.py",
        "import numba\n@numba.njit\ndef cost(x):\n    y = x[0]\n    if y < 1e-3:\n        print('hung')\n"
        "    while y < 1e-3:\n        y *= 0.5\n    return y\n",
    )
    command = [
        sys.executable,
        "-u",
        "-m",
        "metaopt",
        "solve",
        "hangs.py:cost:bounds=0:1,dim=1",
        "--algo=de",
        "--seed=1",
    ]
    with subprocess.Popen([*command, "--out", "job"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert any(b"Ctrl-C again" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()
    kept = json.loads(Path("job/result.json").read_text())
    assert not kept["finished"] and kept["best_value"] == kept["best"]["x0"] < 0.1


def test_a_run_is_extended_from_within_bounds_that_a_later_release_has_narrowed(cli):
    outcome = cli.solve("sphere --dim 2 --algo de --evals 100 --out job")
    Path("job/result.json").write_text(json.dumps(outcome | {"best": {"x0": 1e9, "x1": 0.0}}))
    Path("job/.metaopt-files").unlink()
    settings = json.loads(Path("job/run.json").read_text())
    Path("job/run.json").write_text(json.dumps(settings | {"format": 1}))
    assert cli.solve("--resume job --evals 200")["evals"] == 200


def test_a_checkpoint_that_the_objective_wrote_is_neither_replaced_nor_deleted(cli, stop_after):
    cli.write("trains.py", MODEL.replace("    left =", "    np.savez('job/checkpoint.npz', weights=x)\n    left ="))
    stop_after(20)
    cli.solve("trains.py:cost --bounds=-5:5 --dim 3 --algo de --evals 60 --out job", status=130)
    assert "Going on from evaluation 19 of 60." in cli("solve --resume job --no-plots").stderr
    assert [path.name for path in Path("job").glob("*.npz")] == ["checkpoint.npz"]
    assert list(np.load("job/checkpoint.npz")) == ["weights"]


@pytest.mark.parametrize("log", ["", "--log mine.csv"])
def test_an_edited_data_file_is_refused_with_or_without_a_log(cli, stop_after, log):
    cli.write("model.py", MODEL.replace("CENTRE) ** 2", "np.loadtxt('centre.txt')) ** 2"))
    cli.write("centre.txt", "1")
    stop_after(50)
    cli.solve(f"{JOB} --algo pso --evals 100 {log} --out job", status=130)
    cli.write("centre.txt", "2.5")
    assert "but the function now gives" in cli.refusal("solve --resume job")
    cli.write("centre.txt", "1.0")
    assert cli.solve("--resume job")["evals"] == 100
