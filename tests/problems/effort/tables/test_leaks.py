import numpy as np
import pandas as pd
import pytest

from metaopt.errors import InputError
from metaopt_problems.effort import load

FORMULAS = {
    "productivity": lambda t, random: (t.kloc / t.effort).round(2),
    "whole pace": lambda t, random: (t.effort / t.kloc * 3).round(),
    "hours": lambda t, random: t.effort * 152,
    "logarithm": lambda t, random: np.log(t.effort).round(1),
    "standardised": lambda t, random: (t.effort - t.effort.mean()) / t.effort.std(),
    "normalised": lambda t, random: t.effort * random.lognormal(0, 0.05, len(t)),
    "cost": lambda t, random: t.effort * random.choice([90, 100, 110], len(t)),
    "staff": lambda t, random: (t.effort / t.duration).round(2),
    "staff a line": lambda t, random: (t.effort / t.duration / t.kloc).round(4),
    "power": lambda t, random: t.effort / t.kloc**0.5,
    "with typos": lambda t, random: t.effort / t.kloc * np.where(np.arange(len(t)) % 8, 1, 10),
    "with gaps": lambda t, random: (t.effort / t.kloc).mask(random.random(len(t)) < 0.3),
}


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("name", ["nasa93", "cocomo81", "kemerer"])
def test_a_computed_column_is_found_under_an_innocent_name(bundled, name, formula):
    frame, random = bundled(name), np.random.default_rng(0)
    frame["duration"] = (2.5 * frame.effort**0.35 * random.lognormal(0, 0.3, len(frame))).round()
    table = load(frame.assign(q=FORMULAS[formula](frame, random)))
    assert table.roles["q"] == "derived"
    assert table.inputs == load(name).inputs


def test_a_cost_at_each_sites_rate(bundled):
    frame = bundled("nasa93").assign(office=["Oslo", "Pune", "Lyon"] * 31)
    table = load(frame.assign(q=frame.effort * frame.office.map({"Oslo": 15, "Pune": 3, "Lyon": 9})))
    assert "office" in table.inputs and "the effort and office" in table.reasons["q"]


def test_a_category_may_be_blank_wherever_there_is_an_effort(read):
    assert read("kloc,kind,effort\n1,web,\n2,,7\n3,,9\n5,,20\n8,-1,22\n").inputs == ["kloc", "kind"]


def test_phases_and_bands(bundled):
    frame = bundled("nasa93")
    shares = np.random.default_rng(0).dirichlet([4, 6, 3], len(frame)).T
    phases = {name: (frame.effort * share).round(1) for name, share in zip("abc", shares, strict=True)}
    assert load(frame.assign(**phases, tier=pd.qcut(frame.effort, 3, list("SML")))).inputs == load("nasa93").inputs


@pytest.mark.parametrize("phases", [["Design", "Build", "QA"], ["a", "b", "c"], ["Requirements", "Unit testing"]])
def test_some_of_the_phases(bundled, phases):
    frame = bundled("nasa93")
    shares = np.random.default_rng(0).dirichlet([4, 8, 5, 3], len(frame)).T
    parts = {name: (frame.effort * share).round(1) for name, share in zip(phases, shares, strict=False)}
    assert load(frame.assign(**parts)).inputs == load("nasa93").inputs


def test_one_column_like_a_phase_is_kept_and_pointed_out(bundled):
    frame = bundled("nasa93")
    table = load(frame.assign(q=frame.effort * np.random.default_rng(0).beta(4, 16, len(frame))))
    assert "q" in table.inputs and any("as a phase is: q." in note for note in table.notes)


def test_a_second_size_a_rating_and_a_judgement_are_no_phases(bundled):
    frame, random = bundled("nasa93"), np.random.default_rng(0)
    honest = {
        "Tests": (0.1 * frame.kloc * random.lognormal(0, 0.3, len(frame))).round(1),
        "Design": random.integers(1, 8, len(frame)),
        "Anna": (frame.effort * random.lognormal(0, 0.35, len(frame))).round(),
    }
    table = load(frame.assign(**honest))
    assert table.inputs == [*load("nasa93").inputs, *honest]
    assert not any("phase" in note for note in table.notes)


@pytest.mark.parametrize("noise", [0.05, 0.3])
@pytest.mark.parametrize("rows", [12, 40, 1000])
def test_inputs_that_truly_drive_the_effort_stay(rows, noise):
    random = np.random.default_rng(rows)
    frame = pd.DataFrame({"kloc": random.lognormal(3, 1, rows).round(1), "risk": random.integers(1, 6, rows)})
    frame["screens"] = (3 * frame.kloc * random.lognormal(0, 0.3, rows)).round()
    frame["people"] = random.integers(2, 12, rows)
    effort = (3 * frame.kloc**1.1 * 1.3**frame.risk * random.lognormal(0, noise, rows)).round(1)
    assert load(frame.assign(effort=effort, duration=effort / frame.people)).inputs == list(frame)


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("identifier", ["Project No", "#", "Job number", "proj_id"]),
        ("outcome", ["Duration (weeks)", "Post-release defects", "Total cost ($)", "Peak staff", "End year"]),
        ("derived", ["Productivity", "Hours per FP", "LOC per month", "Test hours"]),
        ("estimate", ["Budget", "Expert estimate", "Planned hours"]),
        (
            "number",
            ["Team size", "PM experience", "Planned duration", "Sprint length", "Fault tolerance", "Hourly rate"],
        ),
    ],
)
def test_roles_by_name(small, role, names):
    table = load(small.assign(**dict.fromkeys(names, [3, 7, 4, 12, 9] * 3)))
    assert {name: table.roles[name] for name in names} == dict.fromkeys(names, role)


def test_the_user_has_the_last_word():
    assert load("kemerer", keep="Months", drop=["language", "hardware"]).inputs == [
        "kloc",
        "months",
        "adjusted_fp",
        "raw_fp",
    ]
    assert load("kemerer", drop="language+hardware+raw_fp").inputs == ["kloc", "adjusted_fp"]
    with pytest.raises(InputError, match="cannot be an input"):
        load("kemerer", keep="effort")
