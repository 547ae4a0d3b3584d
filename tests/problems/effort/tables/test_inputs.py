"""A column is an input only if it is known at the start."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metaopt.errors import InputError
from metaopt_problems.effort import load
from metaopt_problems.effort.tables import given_in
from metaopt_problems.effort.tables.reading.sources import opened
from metaopt_problems.effort.tables.settings import Reading

FORMULAS = {
    "productivity": lambda t, random: (t.kloc / t.effort).round(2),
    "logarithm": lambda t, random: np.log(t.effort).round(1),
    "cost": lambda t, random: t.effort * random.choice([90, 100, 110], len(t)),
    "phase": lambda t, random: t.effort * random.beta(4, 16, len(t)),
    "duration": lambda t, random: (2.5 * t.effort**0.35 * random.lognormal(0, 0.3, len(t))).round(),
    "bands": lambda t, random: pd.qcut(t.effort, 3, list("SML")),
    "numbered bands": lambda t, random: pd.qcut(t.effort, 4, False),
}


@settings(max_examples=60)
@given(
    name=st.from_regex(r"[qzx][a-z]{3,7}", fullmatch=True) | st.sampled_from(["Score", "Level", "FP rate", "Index B"]),
    formula=st.sampled_from(list(FORMULAS)),
    table=st.sampled_from(["nasa93", "cocomo81"]),
)
def test_no_name_lets_a_leak_in(bundled, name, formula, table):
    frame = bundled(table)
    leaky = load(frame.assign(**{name: FORMULAS[formula](frame, np.random.default_rng(0))}))
    assert leaky.inputs == load(table).inputs


def test_one_line_names_what_was_left_out_and_how_to_keep_it(small):
    frame = small.assign(PET=small.months * 1.1)
    (note,) = [note for note in load(frame).notes if "--keep" in note]
    assert "months and PET" in note
    assert load(frame, keep="pet").inputs == ["kloc", "PET"]


@pytest.mark.parametrize(
    ("role", "values", "names"),
    [
        ("identifier", range(100, 145, 3), ["Project No", "#", "Job number", "proj_id", "TaskNumber"]),
        ("category", [42, 7, 58] * 5, ["ProjectCode", "Client", "Language"]),
        ("person", [42, 7, 58] * 5, ["AssignedToID", "Assignee", "Last updated by", "Developer"]),
        ("number", range(100, 145, 3), ["New code", "Reused code", "Screens", "ExternalInputs", "Estimated FP"]),
        ("number", [3, 7, 4, 9, 9] * 3, ["Risk", "Priority", "PM experience", "em1", "Product factor"]),
        ("number", [1, 4, 2, 2, 5] * 3, ["T01", "Novelty"]),
        ("measured", [1, 4, 2, 2, 5] * 3, ["Team size", "Votes", "Sprints carried over", "Handovers"]),
        ("measured", range(100, 145, 3), ["Develop schedule", "Test code", "Lines reviewed", "Score"]),
        ("outcome", [1, 4, 2, 2, 5] * 3, ["Duration (weeks)", "Post-release defects", "Peak staff", "Satisfaction"]),
        ("outcome", list("abc") * 5, ["Resolution", "Review status", "Reason for closing"]),
        (
            "derived",
            [1, 4, 2, 2, 5] * 3,
            ["Productivity", "Hours per FP", "Test hours", "Work Ratio", "Overrun factor"],
        ),
        ("estimate", [1, 4, 2, 2, 5] * 3, ["Budget", "Expert estimate", "Planned hours"]),
        ("date", [2019, 2020, 2021] * 5, ["Year", "Start date"]),
    ],
)
def test_roles(small, role, values, names):
    table = load(small.assign(**dict.fromkeys(names, tuple(values))))
    assert {name: table.roles[name] for name in names} == dict.fromkeys(names, role)


@pytest.mark.parametrize("noise", [0.01, 0.3])
@pytest.mark.parametrize("rows", [12, 40, 1000])
def test_inputs_that_truly_drive_the_effort_stay(rows, noise):
    random = np.random.default_rng(rows)
    frame = pd.DataFrame({"kloc": random.lognormal(3, 1, rows).round(1), "risk": random.integers(1, 6, rows)})
    frame["screens"] = (3 * frame.kloc * random.lognormal(0, 0.3, rows)).round()
    frame["office"] = random.choice(["Oslo", "Pune"], rows)
    effort = 3 * frame.kloc * 1.3**frame.risk * np.where(frame.office == "Oslo", 4, 1)
    assert load(frame.assign(effort=effort * random.lognormal(0, noise, rows))).inputs == list(frame)


def test_a_column_that_the_new_projects_have_is_an_input(small):
    frame = small.assign(crew=range(10, 55, 3), pace=1.5, **{"Remaining estimate": 7.5})
    assert load(frame, known=["CREW", "Remaining estimate", "id", "absent"]).inputs == ["kloc", "crew"]
    assert load(frame, known=["crew"], drop="crew").inputs == ["kloc"]


@pytest.mark.parametrize(
    ("rows", "names"),
    [("1,4,,0,\n2,5,,0,", ["kloc", "crew"]), ("1,4,,0,\n2,5,9,3,70", ["kloc", "crew"]), ("2,5,9,3,70", [])],
    ids=["blank and zero", "begun", "finished"],
)
def test_only_numbers_of_projects_without_an_effort_show_what_is_known(saved, rows, names):
    with opened(saved("kloc,crew,weeks,bugs,effort\n" + rows), Reading(), [], past=False) as columns:
        assert given_in(columns) == names


def test_a_column_can_be_declared_a_category(small):
    table = load(small.assign(squad=[11, 25, 70] * 5), category="squad")
    assert table.X.squad.cat.categories.tolist() == ["11", "25", "70"]


def test_the_user_has_the_last_word():
    inputs = load("kemerer", keep="Months", drop=["language", "hardware"]).inputs
    assert inputs == ["kloc", "months", "adjusted_fp", "raw_fp"]
    assert load("kemerer", drop="language+hardware+raw_fp").inputs == ["kloc", "adjusted_fp"]
    with pytest.raises(InputError, match="cannot be an input"):
        load("kemerer", keep="effort")
