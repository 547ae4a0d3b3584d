import json
import os
import subprocess
import sys

import numpy as np
import pytest

from metaopt.reports.ioh import export_ioh

# iohinspector has many dependencies, so it may live in an environment of its own.
PYTHON = os.environ.get("IOHINSPECTOR_PYTHON", sys.executable)
LOAD = """
import importlib.util, sys
if not importlib.util.find_spec("iohinspector"):
    sys.exit(77)
import iohinspector
manager = iohinspector.DataManager()
manager.add_folder(sys.argv[1])
columns = ["algorithm_name", "function_id", "dimension", "instance", "run_id", "evaluations", "raw_y"]
print(manager.load(monotonic=False, include_meta_data=True).select(columns).write_json())
"""


@pytest.fixture
def results(experiment):
    runs = {"pso": [10.5, 12.0], "../de:pop=5": [np.nan, 11.0]}
    names = ["bbob:function=8,dim=2,instance=1", "bbob:function=8,dim=2,instance=4", "sphere:dim=2"]
    return experiment(dict.fromkeys(names, runs), {"dim": 2, "optimum": 10.0})


def test_the_export_loads_in_iohinspector(results, tmp_path):
    loaded = subprocess.run([PYTHON, "-c", LOAD, export_ioh(results, tmp_path)], capture_output=True, text=True)
    if loaded.returncode == 77:
        pytest.skip("iohinspector is not installed, and IOHINSPECTOR_PYTHON names no Python that has it")
    assert loaded.returncode == 0, loaded.stderr
    runs = {}
    for *run, evaluations, value in map(dict.values, json.loads(loaded.stdout)):
        runs.setdefault(tuple(run), []).append((evaluations, value))
    assert len(runs) == len(results.rows)
    assert runs["pso", 8, 2, 4, 3] == [(1, 100.5), (40, 1.5), (700, 0.5), (1000, 0.5)]
    assert runs["../de:pop=5", 101, 2, 1, 2][-1] == (1000, 1.0)


def test_a_second_export_replaces_the_first(results, experiment, tmp_path):
    folder = export_ioh(results, tmp_path)
    (folder / "notes.txt").touch()
    export_ioh(experiment({"p": {"ga": [3.0]}}, {"maximize": True}), tmp_path)
    assert sorted(path.name for path in folder.iterdir()) == ["001-ga", "notes.txt"]
    listing = json.loads((folder / "001-ga/IOHprofiler_f101_p.json").read_text())
    assert listing["maximization"]
    assert listing["scenarios"][0]["runs"] == [
        {"instance": 1, "evals": 1000, "best": {"evals": 700, "y": 3.0, "x": []}}
    ]
