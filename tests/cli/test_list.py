import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from metaopt.cli.list import describe, read_summary
from metaopt.core import entry_points
from metaopt.plugins import registry

DOCS = Path(__file__).parents[2] / "docs"


def fresh_python(code):
    return json.loads(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)


def imported_by(*commands):
    return set(
        fresh_python(f"""
import json, sys
from click.testing import CliRunner
from metaopt.cli.main import main
for words in {commands}:
    assert CliRunner().invoke(main, words.split()).exit_code == 0
print(json.dumps(list(sys.modules)))""")
    )


def test_help_and_list_import_nothing_heavy():
    commands = ["--help", "solve --help", "list", "list problems"]
    assert not imported_by(*commands) & {"numpy", "numba", "pandas", "sklearn", "matplotlib"}


def test_the_main_job_imports_no_learners_and_no_pyplot(cli):
    imported = imported_by("solve cocomo2 --algo haco-ba --evals 100")
    assert "numba" in imported and not imported & {"sklearn", "scipy.stats", "matplotlib.pyplot"}


def test_what_is_read_from_the_source_is_what_is_declared():
    groups = registry.groups().values()
    loaded = [
        describe("", name, registry.load(group, name)) for group in groups for name in entry_points.registered(group)
    ]
    summaries = [read_summary(point) for group in groups for point in entry_points.registered(group).values()]
    assert summaries == [each["summary"] for each in loaded]


def test_list_shows_everything_or_one_kind(cli):
    shown = json.loads(cli("list --json").stdout)
    assert [each["name"] for each in shown["algorithms"]] == list(entry_points.registered(entry_points.ALGORITHMS))
    problems = cli("list problems").stdout
    assert "rastrigin" in problems and "haco-ba" not in problems


def test_a_section_sets_plugins_apart(cli):
    to_use, baselines, of_papers, _ = cli("list effort-models").stdout.split("\n\n")
    assert "\nauto " in to_use and "\nmedian " in baselines and "from the papers" in of_papers
    assert all(f"\n{name} " in of_papers for name in ("dnn", "gp", "isbsg-svm", "stack-rf"))


@pytest.mark.parametrize(("name", "words"), [("PSO", "constriction"), ("pso:pop=3", "Clerc"), ("model.py", "bounds")])
def test_list_shows_one_in_full(cli, name, words):
    assert words in cli(f"list {name}").stdout


def test_list_shows_the_departures_of_the_ant_system_and_those_that_all_algorithms_share(cli):
    shown = cli("list aco").stdout
    assert "no distances guide the ants" in shown and "clipped to the bounds" in shown
    assert "clipped to the bounds" not in cli("list sphere").stdout


@pytest.mark.parametrize("name", ["mine.py:Mine", "mine.py", "mine.py:Mine:pop=3"])
def test_list_shows_an_algorithm_in_a_file(cli, name):
    source = "'Title.\\n\\nMy notes.'\nimport metaopt\nclass Mine(metaopt.Algorithm):\n 'Of mine.'\n"
    Path("mine.py").write_text(source + " pop: int = metaopt.param(5, 'offspring')")
    shown = cli(f"list {name}").stdout
    assert all(words in shown for words in ("mine.py:Mine (algorithm): Of mine.", "offspring", "My notes."))


def test_unknown_names_get_the_nearest(cli):
    assert "Did you mean haco-ba" in cli.refusal("list hacoba")
    assert "Did you mean solve" in cli.refusal("solv")


def test_the_reference_is_current():
    page = runpy.run_path(DOCS / "reference.py")["page"]()
    assert (DOCS / "reference.md").read_text(encoding="utf-8") == page, "run: python docs/reference.py"
