import json
from pathlib import Path

import pandas as pd
import pytest

from metaopt_problems import effort

POINTS = "project,function points,language,hours\n" + "".join(
    f"P{k},{50 * k},{'java' if k % 2 else 'cobol'},{(400 if k % 2 else 900) * k + 70 * (k % 3)}\n" for k in range(1, 25)
)


def test_staff_and_cost_follow_from_the_effort(run):
    estimate = run.one("--kloc 40 --rate 9000")
    assert estimate["low"] < estimate["effort"] < estimate["high"]
    assert estimate["staff"] * estimate["months"] == pytest.approx(estimate["effort"])
    assert (estimate["cost"], estimate["cost_high"]) == (9000 * estimate["effort"], 9000 * estimate["high"])
    assert run.one("--kloc 40 --level 95%")["high"] > estimate["high"]


def test_what_a_driver_adds(run):
    estimate = run.one("--kloc 8 --set cplx=vh")
    cplx = next(each for each in estimate["drivers"] if each["input"] == "cplx")
    expected = (1.34, 0.34 * 28.9385, 0.73 * 28.9385, 1.74 * 28.9385)
    assert (cplx["factor"], cplx["adds"], cplx["low"], cplx["high"]) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("options", "kloc"),
    [
        ("--fp 200 --language Java", 10.6),
        ("--fp 200 --language 40", 8.0),
        ("--set sloc=12000", 12.0),
        ("--kloc 10 --reused 100 --retested 10 --assessment 2", 15.0),
        ("--modified 100 --design-changed 10 --code-changed 20 --retested 30", 19 * (1 + 0.02 * 30 * 0.4)),
        ("--modified 100 --design-changed 60 --code-changed 60 --retested 100 --unfamiliarity 1", 72 + 30),
    ],
)
def test_ways_to_give_the_size(run, options, kloc):
    assert run.one(options)["size"] == pytest.approx(kloc)


def test_a_file_gives_what_options_give(run):
    Path("new.csv").write_text("Name,New KLOC,Reused KLOC,CPLX,team\nA,10,5,High,4\n=B,0,50,,7\n")
    document = run("estimate new.csv --set acap=low")
    singly = [run.one(f"{each} --set acap=low") for each in ("--kloc 10 --reused 5 --set cplx=h", "--reused 50")]
    assert [each["effort"] for each in document["estimates"]] == pytest.approx([each["effort"] for each in singly])
    assert list(pd.read_csv(Path(document["run_dir"], "estimates.csv")).project) == ["A", "'=B"]


def test_a_blank_size_is_not_zero_new_code(run):
    Path("new.csv").write_text("name,kloc,reused\nA,10,5\nB,,5\n")
    assert "row 3, column 'kloc'" in run.refusal("estimate new.csv")


def test_a_file_of_function_points_with_their_languages(run):
    Path("new.csv").write_text("name,function points,language\nA,100,Java\nB,100,C\n")
    assert [each["size"] for each in run("estimate new.csv")["estimates"]] == pytest.approx([5.3, 12.8])


def test_a_saved_calibration_repeats_the_fit(run):
    folder = run("solve cocomo2 --algo haco-ba --seed 1")["run_dir"]
    effort.load("nasa93-dem").frame.to_csv("new.csv", index=False)
    estimates = run(f"estimate new.csv --from {folder}")["estimates"]
    assert [each["effort"] for each in estimates] == pytest.approx(list(pd.read_csv(f"{folder}/projects.csv").estimate))
    assert estimates[56]["similar"][0]["project"] == estimates[56]["project"]


@pytest.mark.parametrize("model", ["auto", "cocomo2"])
def test_a_table_keeps_its_units_and_its_calibration(run, model):
    Path("past.csv").write_text(POINTS)
    document = run(f"estimate --fp 500 --data past.csv --model {model} --out first")
    assert document["effort_unit"] == "hours" and 4000 < document["estimates"][0]["effort"] < 9000
    assert run("estimate --fp 500 --from first")["estimates"] == document["estimates"]


@pytest.mark.parametrize("model", ["auto", "cocomo2"])
def test_a_saved_calibration_keeps_its_validation(run, model):
    Path("past.csv").write_text(POINTS)
    by_group = run(f"estimate --fp 500 --data past.csv --model {model} --validate group --by language --out first")
    assert run("estimate --fp 500 --from first")["estimates"] == by_group["estimates"]
    assert by_group["accuracy"]["pred25"] == 0  # one language says little of the other


def test_effort_in_an_unknown_unit_has_no_schedule_and_no_published_rival(run):
    Path("past.csv").write_text("kloc,cplx,effort\n10,l,500\n20,h,1400\n40,n,2300\n")
    document = run("estimate --kloc 15 --data past.csv")
    assert document["effort_unit"] == "unknown" and "months" not in document["estimates"][0]
    assert "--effort-unit" in run.refusal("estimate --kloc 15 --data past.csv --model cocomo2:fit=none")


def test_an_input_that_cocomo_lacks_calls_for_auto(run):
    rows = "".join(f"{10 * k},{'lnh'[k % 3]},{2 + k % 7},{30 * k + k % 4}\n" for k in range(1, 13))
    Path("past.csv").write_text("kloc,cplx,team,effort\n" + rows)
    assert "auto" in run("estimate --kloc 30 --set team=5 --data past.csv")["model"]
    assert "--model auto" in run.refusal("estimate --kloc 30 --set team=5 --data past.csv --model cocomo2")


def test_the_numbering_of_ratings_can_be_given(run):
    assert run.one("--kloc 30 --set team=3 --ratings 0-5") == run.one("--kloc 30 --set team=high")


def test_a_category_may_be_set_in_any_letter_case(run):
    Path("past.csv").write_text(POINTS)
    assert run("estimate --fp 500 --set language=JAVA --data past.csv")["estimates"][0]["outside"] == []


def test_a_category_that_no_past_project_had_adds_nothing(run):
    Path("past.csv").write_text(POINTS)
    estimate = run.one("--fp 500 --set language=rust --data past.csv")
    assert [each["adds"] for each in estimate["drivers"]] == [0, 0] and "rust" in estimate["outside"][0]


def test_auto_is_the_model_for_a_table_without_ratings(run):
    Path("past.csv").write_text(POINTS)
    document = run("estimate --fp 500 --set language=java --data past.csv")
    assert "auto" in document["model"] and document["estimates"][0]["effort"] == pytest.approx(4070, rel=0.15)


def test_a_driver_that_the_past_projects_lack_counts_as_published(run):
    nominal, reliable = (run.one(f"--kloc 100 --data kemerer --model cocomo2 --set rely={r}") for r in ("n", "vh"))
    assert reliable["effort"] == pytest.approx(1.26 * nominal["effort"])


def test_a_driver_that_the_past_projects_lack_calls_for_cocomo(run):
    options = "--kloc 100 --data kemerer --set cplx=high"
    assert run.one(options) == run.one(f"{options} --model cocomo2")
    assert "COCOMO 81" in run(f"estimate {options} --set mode=embedded")["model"]
    assert "--model cocomo2" in run.refusal(f"estimate {options} --model auto")


def test_a_public_tables_own_multiplier_keeps_its_edition(run):
    assert "COCOMO 81" in run("estimate --kloc 30 --data cocomo81 --set rely=1.15")["model"]
    assert "COCOMO II" in run("estimate --kloc 30 --data cocomo81 --set rely=1.10")["model"]


def test_new_ratings_are_numbered_as_the_past_ones(run):
    rows = "".join(f"{10 * k},{k % 5},{30 * k * (1 + k % 5)}\n" for k in range(1, 11))
    Path("past.csv").write_text("kloc,cplx,effort\n" + rows)
    by_number, by_name = (run.one(f"--kloc 30 --data past.csv --set cplx={each}") for each in ("3", "high"))
    assert by_number["effort"] == by_name["effort"]


def test_the_two_warnings(run):
    assert run("estimate --kloc 50 --data nasa93")["warnings"] == []
    (outside,) = run("estimate --kloc 5000 --set acap=vl --data nasa93")["warnings"]
    assert "kloc is 5,000" in outside and "acap is very low" in outside
    assert "did not beat" in run("estimate --kloc 50 --data cocomo81 --model cocomo81")["warnings"][0]


def test_three_projects_are_enough_and_two_are_not(run):
    Path("past.csv").write_text("kloc,effort\n10,30\n20,70\n")
    assert "3 past projects or tasks" in run.refusal("estimate --kloc 15 --data past.csv")
    Path("past.csv").write_text("kloc,effort\n10,30\n20,70\n40,130\n")
    document = run("estimate --kloc 15 --data past.csv")
    assert 30 < document["estimates"][0]["effort"] < 70 and "few" in document["warnings"][0]


def test_an_estimate_stands_when_it_cannot_be_saved(run):
    Path("runs").write_text("a file in the way")
    text = run.text("estimate --kloc 8")
    assert "28.9" in text and "not saved" in text


def test_the_text_states_units_and_sources_and_leaves_a_plot(run):
    text = run.text("estimate --kloc 8 --set cplx=vh --out here")
    assert all(words in text for words in ("person-months", "80% interval", "bundled tables", "product complexity"))
    assert Path("here/tornado.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "--kloc"),
        ("--set cplx=h", "--kloc"),
        ("--kloc 0", "positive"),
        ("--kloc nan", "positive"),
        ("--kloc 40:30:70", "least, likeliest and most"),
        ("--kloc 30:40", "least, likeliest and most"),
        ("--kloc 5 --budget 5,000", "--budget"),
        ("--kloc 5 --budget 5k", "--budget"),
        ("--kloc 1e300", "range"),
        ("--kloc 5 --set cplx", "DRIVER=RATING"),
        ("--kloc 5 --set cplx=huge", "not a rating"),
        ("--kloc 5 --set cplxx=h", "cplx"),
        ("--kloc 5 --set kloc=6", "size"),
        ("--kloc 5 --set cplx=h --set complexity=l", "twice"),
        ("--kloc 5 --set rcpx=h --data nasa93", "has no rcpx"),
        ("--kloc 5 --set team=5", "team cohesion"),
        ("--fp 500 --data kemerer", "'adjusted_fp' the table's size"),
        ("--kloc 5 --level 1", "--level"),
        ("--kloc 5 --rate -1", "--rate"),
        ("--kloc 5 --model auto", "--data"),
        ("--kloc 5 --from nowhere", "nowhere"),
        ("--kloc 5 --effort hours", "--data"),
        ("--fp 5", "--language"),
        ("--fp 5 --language jawa", "java"),
    ],
)
def test_bad_input_gets_one_message(run, options, cause):
    assert cause in run.refusal(f"estimate {options}")
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda saved: saved.update(format=99), "upgrade"),
        (lambda saved: saved.pop("past"), "damaged"),
        (lambda saved: saved["past"].update(rows="a,b"), "damaged"),
        (lambda saved: saved["past"]["layout"].update(kinds=[]), "damaged"),
        (lambda saved: saved["calibrated"]["equation"].update(a=[-1]), "damaged"),
        (lambda saved: saved["calibrated"]["residuals"].update(values=[None]), "damaged"),
        (lambda saved: saved["calibrated"].update(held_out=[1]), "damaged"),
        (lambda saved: saved["past"].update(dates=["2024-01-01"]), "damaged"),
    ],
)
def test_a_damaged_calibration_is_refused(run, damage, cause):
    path = Path(run("estimate --kloc 50 --data kemerer --model cocomo2")["run_dir"], "calibration.json")
    damage(saved := json.loads(path.read_text()))
    path.write_text(json.dumps(saved))
    assert cause in run.refusal(f"estimate --kloc 50 --from {path.parent}")
