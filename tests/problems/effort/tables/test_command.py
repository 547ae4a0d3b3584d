import json
import subprocess
import sys

import openpyxl
import pytest
from click.testing import CliRunner

from metaopt.cli.main import main
from metaopt_problems.effort import load


def data(*words):
    return CliRunner().invoke(main, ["data", *map(str, words)], catch_exceptions=False)


def test_json():
    shown = json.loads(data("kemerer", "--size", "raw_fp", "--keep", "months", "--drop", "kloc", "--json").stdout)
    assert (shown["rows"], shown["effort"], shown["size"], shown["effort_total"]) == (15, "effort", "raw_fp", 3288.71)
    assert shown["inputs"] == ["raw_fp", "language", "hardware", "months", "adjusted_fp"]
    assert (shown["roles"]["id"], shown["units"]) == ("identifier", {"effort": "person-months", "size": "fp"})


def test_text_shows_units_reasons_and_notes(saved, small):
    shown = data(saved(small)).stdout
    for part in "15 projects", "thousands of lines", "not known until the work ends", "Note: effort names no unit":
        assert part in shown


def test_without_a_table_the_public_ones_are_listed():
    assert "miyazaki94" in data().stdout


def test_bad_input_is_one_message(saved):
    result = data(saved("kloc,effort\n1,2\n3,x\n"), "--json")
    assert result.exit_code and not result.stdout
    assert "row 3, column 'effort'" in result.stderr


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx"])
def test_a_filled_template_loads_and_is_never_overwritten(tmp_path, suffix):
    path, row = tmp_path / f"mine.{suffix}", ["Atlas", 12, 40, "high", *[""] * 21]
    assert data("--template", path).exit_code == 0
    assert "no rows of projects" in data(path).stderr
    if suffix == "xlsx":
        book = openpyxl.load_workbook(path)
        book.active.append(row)
        book.save(path)
    else:
        path.write_text(path.read_text() + (",", "\t")[suffix == "tsv"].join(map(str, row)))
    assert "exists already" in data("--template", path).stderr
    table = load(path)
    assert (table.labels, table.inputs, table.units.effort) == (["Atlas"], ["kloc", "prec"], "person-months")


def test_a_template_in_an_absent_folder(tmp_path):
    assert "cannot write" in data("--template", tmp_path / "absent" / "mine.xlsx").stderr


def test_a_bundled_table_needs_no_slow_import():
    code = "import sys; from metaopt_problems import effort; effort.load('nasa93'); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "scipy", "sklearn", "chardet", "clevercsv", "pooch", "openpyxl"} & set(imported)
