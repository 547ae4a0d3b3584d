import json

import pandas as pd
import pytest

from metaopt.errors import InputError
from metaopt_problems.effort import load
from metaopt_problems.effort.tables import BUNDLED, Layout, load_new


@pytest.mark.parametrize("name", BUNDLED)
def test_a_table_read_in_its_own_stored_layout_is_unchanged(name):
    table = load(name)
    layout = Layout.from_json(json.loads(json.dumps(Layout.of(table).to_json())))
    pd.testing.assert_frame_equal(load_new(name, layout).X, table.X)


def test_a_layout_as_the_first_release_stored_it():
    stored = {
        "kinds": [["fp", "number"], ["crew", "number"]],
        "units": {"size": "fp", "effort": "hours"},
        "drivers": {"columns": {}, "family": None, "codes": None},
    }
    assert Layout.from_json(stored).project({"fp": 9, "crew": 14}).X.to_numpy().tolist() == [[9, 14]]


def test_names_units_and_ratings_become_the_tables(saved):
    new = load_new(
        saved("Name,Reliability,APEX,SLOC,colour\nAtlas,Very High,low,25000,red\n"), Layout.of(load("cocomo81"))
    )
    assert (new.labels, new.X.kloc[0], new.X.rely[0], new.X.aexp[0]) == (["Atlas"], 25, 1.4, 1.13)
    assert new.X.cplx.isna().all()
    assert all(word in " ".join(new.notes) for word in ("colour", "Not given", "converted from lines"))


def test_a_first_column_of_text_names_the_projects(saved):
    assert load_new(saved("Scenario,kloc\nLean,10\nFull,25\n"), Layout.published("cocomo2")).labels == ["Lean", "Full"]


def test_codes_are_those_of_the_past_projects(small):
    layout = Layout.of(load(small.assign(rely=[0, 2, 3] * 5)))
    assert [layout.project({"kloc": 9, "rely": code}).X.rely[0] for code in (1, 3)] == ["l", "h"]


@pytest.mark.parametrize(
    ("content", "sizes"),
    [
        ("case,kloc\nMin,10\nAverage,20\nMax,40\n", [10, 20, 40]),
        ("project,kloc\nA,10\nB,25\nTotal,35\n", [10, 25]),
    ],
)
def test_only_totals_are_skipped(saved, content, sizes):
    assert load_new(saved(content), Layout.published("cocomo2")).X.kloc.tolist() == sizes


@pytest.mark.parametrize(("scale", "size", "read_as"), [(1000, 250, 250), (1000, 2.5, 2500), (1, 20, 20), (1, 9000, 9)])
def test_the_past_projects_name_means_their_unit_if_the_numbers_allow(small, saved, scale, size, read_as):
    past = load(small.assign(kloc=(small.kloc * scale).round(1)).rename(columns={"kloc": "LOC"}))
    assert load_new(saved(f"name,loc\nA,{size}\n"), Layout.of(past)).X.LOC[0] == read_as


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("fp\n100\n", "function points, but the model takes 'kloc'"),
        ("name,kloc,rely\na,,h\nb,3,l\n", "row 2, column 'kloc'"),
        ("name,kloc,kind\na,large,web\nb,3,app\n", "row 2, column 'kloc': 'large'"),
        ("name,kloc,kind\na,,web\nb,3,app\n", "row 2, column 'kloc'"),
    ],
)
def test_every_project_needs_a_usable_size(saved, content, message):
    with pytest.raises(InputError, match=message):
        load_new(saved(content), Layout.published("cocomo2"))


def test_an_unknown_input_is_refused():
    with pytest.raises(InputError, match="unknown input 'reli'"):
        Layout.published("cocomo2").project({"kloc": 9, "reli": "h"})
