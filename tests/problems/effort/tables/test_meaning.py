"""Names, units and ratings."""

import numpy as np
import pandas as pd
import pytest

from metaopt.errors import InputError
from metaopt_problems.effort import load
from metaopt_problems.effort.constants import DRIVERS, MEANINGS, RATING_WORDS, RATINGS, RENAMED_IN_II
from metaopt_problems.effort.tables import Units, find_drivers


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("act_effort", "person-months"),
        ("EffortMM", "person-months"),
        ("Effort / person-months", "person-months"),
        ("Effort (hours)", "hours"),
        ("Time spent (hours)", "hours"),
        ("Effort incl. PM (h)", "hours"),
        ("Effort (w/o PM) in hours", "hours"),
        ("Effort (days of 8 h)", "days"),
        ("Effort (PM of 152 hours)", "person-months"),
        ("Effort (1000 hours)", "thousand-hours"),
        ("man_days", "days"),
        ("Aufwand (PT)", "days"),
        ("Charge (j/h)", "days"),
        ("Effort (EUR)", "euros"),
        ("Effort (k€)", "unknown"),
        ("Effort cost", "unknown"),
        ("Effort (actual)", "person-months"),
        ("Normalised Work Effort", "person-months"),
    ],
)
def test_names_of_effort(small, name, unit):
    table = load(small.rename(columns={"effort": name}))
    assert (table.effort, table.units.effort) == (name, unit)


@pytest.mark.parametrize(
    ("name", "scale", "unit"),
    [
        ("KSLOC", 1, "kloc"),
        ("Lines of code (thousands)", 1, "kloc"),
        ("loc", 1, "kloc"),
        ("SLOC", 1000, "loc"),
        ("Function Points", 1, "fp"),
        ("Points de fonction", 1, "fp"),
        ("Story points", 1, "other"),
    ],
)
def test_names_of_size(small, name, scale, unit):
    table = load(small.assign(kloc=(small.kloc * scale).round(1)).rename(columns={"kloc": name}))
    assert (table.size, table.units.size) == (name, unit)


def test_an_unnamed_unit_is_never_assumed_in_silence(small):
    table = load(small.assign(effort=small.effort * 152))
    assert table.units.effort == "hours"
    assert any("read as hours" in note for note in table.notes)
    assert load(small, effort_unit="days").units == Units("kloc", "days")


def test_a_pace_that_suits_days_leaves_the_unit_unknown(small):
    table = load(small.assign(effort=small.effort * 19))
    assert table.units.effort == "unknown" and "--effort-unit" in table.notes[0]


def test_a_column_may_give_the_unit_but_only_one(small):
    assert load(small.assign(unit="days")).units.effort == "days"
    with pytest.raises(InputError, match="row 15, column 'unit': 'hours' is a second unit"):
        load(small.assign(unit=["days"] * 14 + ["hours"]))


def test_a_project_in_another_unit_is_pointed_out(small):
    table = load(small.assign(effort=small.effort.mask(small.id == 3, small.effort * 152)))
    assert any(note.startswith("Check the units in row 3:") for note in table.notes)


@pytest.mark.parametrize(("name", "scale"), [("kloc", 1000), ("loc", 1)])
def test_a_unit_that_the_numbers_rule_out_is_refused(small, name, scale):
    frame = small.assign(kloc=(small.kloc * scale).round()).rename(columns={"kloc": name})
    with pytest.raises(InputError, match="--size-unit"):
        load(frame)
    assert load(frame, size_unit="loc").units.size == "loc"


@pytest.mark.parametrize("name", ["Size (million lines)", "MSLOC"])
def test_millions_of_lines_are_not_taken_for_thousands(small, name):
    with pytest.raises(InputError, match="millions of lines"):
        load(small.assign(kloc=small.kloc / 1000).rename(columns={"kloc": name}))


def test_columns_can_be_named_in_any_case(small):
    table = load(small.rename(columns={"kloc": "Big Ness", "effort": "Toil"}), size="big_ness", effort="TOIL")
    assert table.inputs == ["Big Ness"]
    with pytest.raises(InputError, match="Did you mean effort"):
        load(small, effort="efort")


SPELLINGS = {
    "words": lambda scale, rating: RATING_WORDS[rating].upper().replace(" ", "_"),
    "1-6": lambda scale, rating: RATINGS.index(rating),
    "0-5": lambda scale, rating: RATINGS.index(rating) - 1,
    "multipliers": lambda scale, rating: scale[rating],
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(("name", "family"), [("nasa93", "cocomo81"), ("nasa93-dem", "cocomo2")])
def test_ratings_in_any_spelling_under_long_names(bundled, name, family, spelling):
    frame, scales = bundled(name), DRIVERS[family]
    spelled = frame.assign(**{d: [SPELLINGS[spelling](scales[d], rating) for rating in frame[d]] for d in scales})
    table = load(spelled.rename(columns={driver: MEANINGS[driver].title() for driver in scales}))
    drivers = find_drivers(table.X)
    assert drivers.family == family
    for driver, scale in scales.items():
        assert drivers.values(table.X, driver).tolist() == frame[driver].map(scale).tolist()


@pytest.mark.parametrize(("name", "family"), [("nasa93", "cocomo81"), ("nasa93-dem", "cocomo2")])
def test_the_numbers_tell_the_model_where_the_names_do_not(bundled, name, family):
    frame = bundled(name)
    numbers = {driver: frame[driver].map(DRIVERS[family][driver]) for driver in ("rely", "cplx", "acap")}
    assert find_drivers(load(frame[["kloc", "effort"]].assign(**numbers)).X).family == family


def test_multipliers_under_the_other_models_names_need_a_choice(bundled):
    frame = bundled("cocomo81").drop(columns=["turn", "modp", "mode"]).rename(columns=RENAMED_IN_II)
    with pytest.raises(InputError, match="--ratings cocomo81"):
        load(frame)
    assert load(frame, ratings="cocomo81").X.rely[0] == "l"


def test_bad_and_undefined_ratings(bundled, read):
    frame = bundled("nasa93")
    frame.loc[2, "rely"] = "hgih"
    with pytest.raises(InputError, match="row 4, column 'rely': 'hgih' is not a rating"):
        read(frame)
    frame.loc[2, "rely"] = "xh"
    assert "COCOMO has no extra high rely: in row 4, rely counts as very high." in read(frame).notes


def test_everyday_names_are_not_drivers(small):
    table = load(
        small.assign(team=[3, 4, 5] * 5, cplx=[2, 3, 5] * 5, time=[3, 6, 4, 9, 5] * 3, mode=["web", "app", "x"] * 5)
    )
    assert [table.roles[name] for name in ("team", "cplx", "time", "mode")] == [
        "number",
        "driver",
        "outcome",
        "category",
    ]


def test_a_column_that_is_nearly_a_driver_is_pointed_out(small):
    table = load(small.assign(complexity=["low", "high"] * 7 + ["hihg"]))
    assert "complexity was not read as COCOMO's cplx, because it has no rating in row 15." in table.notes


def test_a_share_of_reuse_is_no_multiplier(small):
    assert load(small.assign(cplx=[0.87, 1.17, 1.34] * 5, reuse=[0.3, 0.45, 0.6] * 5)).roles["reuse"] == "number"


@pytest.mark.parametrize("month", ["2021-03", "3/2021", "March 2021"])
def test_months_are_dates(small, month):
    assert load(small.assign(began=month)).roles["began"] == "date"


def test_drivers_of_a_plain_dataframe():
    frame = pd.DataFrame({"kloc": [1, 2, 3], "RELY": ["Very High", None, "low"], "vexp": [0.9, 1.21, 1.0]})
    drivers = find_drivers(frame)
    np.testing.assert_equal(drivers.values(frame, "rely"), [1.4, np.nan, 0.88])
    assert [RATINGS[place] for place in drivers.ratings(frame, "vexp")] == ["h", "vl", "n"]
