import json
import subprocess
import sys
from pathlib import Path

import pytest

BOX = "--bounds=-5:5 --dim 2 --algo pso --evals 2000 --seed 1"
COST = "def cost(x):\n    return ((x - 1) ** 2).sum()\n"


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (COST, ""),
        (f"import numba\n@numba.njit\n{COST}", ""),
        ("def cost(x):\n    return ((x - 1) ** 2).sum(axis=1)", "--vectorized"),
        ("def cost(x):\n    return -((x - 1) ** 2).sum()", "--maximize"),
        (f"\ufeff# é\r\n{COST}if __name__ == '__main__':\r\n    raise SystemExit('no')", ""),
    ],
    ids=["plain", "numba", "vectorised", "maximised", "as Windows saves it"],
)
def test_a_function_in_a_file(cli, source, options):
    cli.write("model.py", source)
    assert cli.solve(f"model.py:cost {BOX} {options}")["best"] == pytest.approx({"x0": 1, "x1": 1}, abs=0.01)


def test_names_and_integers(cli):
    cli.write("model.py", COST.replace("- 1", "- 1.4"))
    best = cli.solve("model.py --bounds=0:9,-5:5 --names count,=share --integers count --algo pso --out job")["best"]
    assert best == {"count": 1, "=share": pytest.approx(1.4, abs=0.01)} and type(best["count"]) is int
    assert "\n'=share," in Path("job/coefficients.csv").read_text()


def test_a_problem_in_a_file(cli):
    cli.write(
        "model.py",
        f"import metaopt\n{COST}"
        "def beyond(edge):\n"
        "    return metaopt.Problem(cost, [(-5, 5)], constraints={'type': 'ineq', 'fun': lambda x: x[0] - edge})\n"
        "near, far = beyond(3), beyond(6)",
    )
    assert cli.solve("model.py:near --algo pso --evals 2000 --seed 1")["best_value"] == pytest.approx(4, abs=0.01)
    assert cli.solve("model.py:far --algo pso --evals 100", status=1)["feasible"] is False
    assert "model.py:near or model.py:far" in cli.refusal("solve model.py")
    assert "set its maximize in the file" in cli.refusal("solve model.py:near --maximize")


def test_each_file_gets_the_modules_beside_it_as_they_are_now(cli):
    for folder, centre in ("one", 1), ("my two", 2), ("one", 3):
        cli.write(f"{folder}/helpers.py", f"CENTRE = {centre}")
        cli.write(f"{folder}/model.py", "from helpers import CENTRE\n" + COST.replace("- 1", "- CENTRE"))
        assert cli.solve(f"'{folder}/model.py:cost' {BOX}")["best"]["x0"] == pytest.approx(centre, abs=0.01)


def test_a_file_may_change_the_working_directory(cli, tmp_path):
    cli.write("code/model.py", f"import os\nos.chdir(os.path.dirname(__file__))\n{COST}")
    outcome = cli.solve(f"code/model.py:cost {BOX} --out job")
    assert outcome["run_dir"] == str(tmp_path / "job") and Path.cwd() == tmp_path
    assert json.loads(Path("job/run.json").read_text())["paths"] == {"source": str(tmp_path / "code/model.py")}


def test_nothing_valid_is_a_failure_with_a_strict_document(cli):
    cli.write("model.py", "def cost(x):\n    return float('nan')")
    outcome = cli.solve(f"model.py:cost {BOX}", status=1)
    assert (outcome["success"], outcome["best_value"], outcome["best"]["x0"]) == (False, None, None)
    assert "nothing valid was found" in cli(f"solve model.py:cost {BOX}", status=1).stderr


@pytest.mark.parametrize(
    ("source", "words", "cause"),
    [
        ("def cost(x)\n    pass", f"model.py:cost {BOX}", "model.py, line 1: SyntaxError"),
        ("\nimport not_installed", f"model.py:cost {BOX}", "model.py, line 2: ModuleNotFoundError"),
        ("import sys\nsys.exit(0)", f"model.py:cost {BOX}", "model.py, line 2: SystemExit"),
        ("def cost(x):\n    return x[9]", f"model.py:cost {BOX}", "model.py, line 2: IndexError"),
        ("def cost(x):\n    open('absent')", f"model.py:cost {BOX}", "model.py, line 2: FileNotFoundError"),
        ("import numba\n@numba.njit\ndef cost(x):\n    return x.no", f"model.py {BOX}", "line 4: TypingError: Unknown"),
        ("def cost(x):\n    pass", f"model.py:cost {BOX}", "not None"),
        ("def cost(x):\n    return x", f"model.py:cost {BOX}", "one real number for each point"),
        ("cost = 3", f"model.py:cost {BOX}", "must be a function"),
        (COST, f"model.py:cots {BOX}", "Did you mean cost"),
        (COST, f"model:cost {BOX}", "write model.py:cost"),
        (COST, "model.py:cost", "needs bounds"),
        (COST, "model.py:cost --bounds=-5:5", "--dim"),
        (COST, "model.py:cost --bounds=-5,5", "write low:high"),
        (COST, "model.py:cost --bounds=0:1,5:-5", "coordinate 1"),
        (COST, "model.py:cost --bounds=0:1,0:1 --dim 3", "2 coordinates"),
    ],
)
def test_a_fault_is_named_in_one_line_and_leaves_no_run(cli, source, words, cause):
    cli.write("model.py", source)
    assert cause in cli.refusal(f"solve {words}").splitlines()[-1]
    assert not list(Path().glob("runs/*"))


def test_json_is_alone_on_standard_output_whoever_prints(cli):
    cli.write(
        "model.py",
        "import atexit, os\nprint('loading')\natexit.register(print, 'leaving')\n"
        "def cost(x):\n    print('python')\n    os.write(1, b'library')\n    return ((x - 1) ** 2).sum()",
    )
    words = "model.py:cost --bounds=-5:5 --dim 2 --algo pso --evals 90 --seed 1"
    command = [sys.executable, "-m", "metaopt", "solve", *words.split(), "--workers", "2", "--json", "--no-plots"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(word in done.stderr for word in ("loading", "library", "leaving"))
    cli.write("model.py", COST)
    assert json.loads(done.stdout)["best"] == cli.solve(words)["best"]


def test_a_worker_imports_no_numba_for_a_plain_function(cli):
    cli.write("light.py", "import sys\ndef cost(p): return float('numba' in sys.modules)")
    assert cli.solve("light.py --var a=0:1 --var b=x,y --algo random --evals 2 --timeout 60")["best_value"] == 0


def test_options_reach_the_function_as_they_were_meant(cli):
    cli.write("model.py", "def cost(p):\n    return float(p != dict(a=False, b=None, c='007', d='=1+1', e=True))")
    options = "--var a=true,false --var b=None,none --var c=7,007 --var d=x,=1+1 --var e=binary"
    assert cli.solve(f"model.py {options} --algo random")["best_value"] == 0
    assert cli.solve(f"model.py {options} --algo random --x0 false,None,007,x,1 --evals 1")["best"]["a"] is False


@pytest.mark.parametrize("slip", ["width,height=1:2", "depth"])
def test_a_variable_without_a_clear_name_does_not_join_the_choice_before_it(cli, slip):
    cli.write("model.py", "def cost(p):\n    return 0")
    assert "must begin with NAME=" in cli.refusal(f"solve model.py --var kernel=rbf,poly --var {slip}")


def test_objectives_that_are_only_directions_are_not_taken_for_names(cli):
    cli.write("model.py", "def goals(x):\n    return x[0], x[0]")
    outcome = cli.solve("model.py --bounds=0:1 --dim 1 --objectives min,max --algo nsga2 --evals 20 --no-noisy")
    assert outcome["objectives"] == {"f1": "min", "f2": "max"} and len(outcome["front"]) == 20
