"""The package of docs/plugins.md is installed from that page, beside one that is broken."""

import json
import math
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/plugins.md").read_text(encoding="utf-8")
INSTALL, *COMMANDS = map(shlex.split, re.findall(r"```bash\n(.*?)```", PAGE, re.S)[0].splitlines())
BROKEN = """
[metaopt.algorithms]
crashing = crashing:Thing
missing = no_such_module:Thing
pso = crashing:Thing
[metaopt.commands]
crash = crashing:command
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    source, site, work = (tmp_path_factory.mktemp(name) for name in ("source", "site", "work"))
    for name, text in re.findall(r'```\w+ title="(.+?)"\n(.*?)```', PAGE, re.S):
        (source / name).write_text(text, encoding="utf-8")
    offline = ["--quiet", "--no-index", "--no-build-isolation", "--disable-pip-version-check", "--target", site]
    subprocess.run([sys.executable, "-m", *INSTALL, *offline], cwd=source, check=True)
    (site / "crashing.py").write_text("raise RuntimeError('needs a GPU')")
    (site / "broken-1.dist-info").mkdir()
    (site / "broken-1.dist-info/METADATA").write_text("Name: broken\nVersion: 1\n")
    (site / "broken-1.dist-info/entry_points.txt").write_text(BROKEN)

    def run(*words, status=0):
        environment = os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run([sys.executable, *words], cwd=work, env=environment, capture_output=True, text=True)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done.stderr if status else done.stdout

    return run


def test_the_commands_of_the_page(python):
    assert "memory_rate" in python("-m", *COMMANDS[0])
    outcome = json.loads(python("-m", *COMMANDS[1], "--json", "--no-plots"))
    assert outcome["best"]["radius"] == pytest.approx((500 / (2 * math.pi)) ** (1 / 3), rel=1e-3)
    assert outcome["notes"] == ["It is 8.6 cm high."]
    assert json.loads(Path(outcome["run_dir"], "run.json").read_text())["versions"]["metaopt-harmony"] == "1.0"


def test_it_keeps_the_contract_by_its_names(python):
    code = "from metaopt.testing import *; check_algorithm('harmony'); check_problem('tin'); print('kept')"
    assert python("-c", code) == "kept\n"


def test_a_broken_plugin_spoils_only_itself(python):
    listing = python("-m", "metaopt", "list")
    assert "Harmony search" in listing and "Particle swarm" in listing and re.search(r"missing +\(broken", listing)
    assert re.search(r"crash +\(broken", python("-m", "metaopt", "--help"))
    for words in "list crashing", "crash", "solve tin --algo crashing":
        assert "needs a GPU" in python("-m", "metaopt", *words.split(), status=1)
