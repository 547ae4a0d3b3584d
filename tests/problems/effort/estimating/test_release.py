"""`estimate` in the middle of a release."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from metaopt.errors import InputError
from metaopt_problems import effort
from metaopt_problems.effort.estimating.wording import rounded

BOTH = "estimate export.csv --data export.csv --model power-law"
STATES = {"finished": "Done", "dropped": "Cancelled", "begun": "In Progress", "waiting": "To Do"}


@pytest.fixture
def export(run, release):
    frame = pd.DataFrame(
        {
            "Key": "WEB-" + release.number.astype(str),
            "Status": release.stage.map(STATES),
            "Type": release.kind,
            "Assignee": release.who,
            "Created": release.created,
            "Resolved": release.closed,
            "Points": release.points,
            "Hours spent": release.hours,
        }
    )
    frame.to_csv("export.csv", index=False)
    return frame


def test_spent_remaining_and_total_everywhere(run, export):
    document = run(f"{BOTH} --out here --budget 10")
    total, spent = document["total"], export["Hours spent"][96:]
    assert total["spent"] == spent.sum() < total["low"] and total["chance"] == 0
    assert total["effort"] == pytest.approx(total["spent"] + total["remaining"])
    rows = pd.read_csv("here/estimates.csv")
    assert rows.spent.tolist() == spent.tolist() and (rows.low >= rows.spent).all()
    assert rows.remaining.sum() == pytest.approx(total["remaining"])
    text, page = " ".join(run.text(f"{BOTH} --no-plots").split()), Path("here/report.html").read_text()
    assert f"spent {rounded(total['spent'])} remaining {rounded(total['remaining'])}" in text and "project" not in text
    assert f"Spent<b>{rounded(total['spent'])}</b>" in page and f"Remaining<b>{rounded(total['remaining'])}</b>" in page
    assert "is spent already" in page and "project" not in page


def test_the_page_replays_the_kind_of_forecast_that_it_gives(run, export):
    def page(options=""):
        return Path(run(f"{BOTH} {options}")["run_dir"], "report.html").read_text()

    assert "that were then open" in page() and "periods of" not in page()
    assert "periods of" in page("--new-where Hours_spent=0")
    export.drop(columns="Resolved").to_csv("export.csv", index=False)
    assert "could not be replayed" in page() and "periods of" not in page()


def test_python_and_a_saved_calibration_give_the_same_total(run, export):
    export.loc[[100, 115], "Points"] = np.nan
    export.to_csv("export.csv", index=False)
    total = run(f"{BOTH} --out here")["total"]
    assert run("estimate export.csv --from here")["total"] == pytest.approx(total)
    table, left = effort.load("export.csv"), export[96:]
    model = effort.model("power-law").fit(table.X, table.y, dates=table.dates, closed=table.closed)
    ours = model.predict_total(left, spent=left["Hours spent"])
    assert total == pytest.approx({name: getattr(ours, name) for name in total})
    with pytest.raises(InputError, match="`spent` must have an effort of 0 or more"):
        model.predict_total(left, spent=-left["Hours spent"])


def test_the_effort_so_far_is_converted_and_checked(run, export):
    options = "estimate backlog.csv --data export.csv --model power-law"
    Path("backlog.csv").write_text("Key,Points,Time spent\nA-1,3,1d 2h\nA-2,5,0\nA-3,1,30m\n")
    assert run(options)["total"]["spent"] == 10.5
    for name, spent in ("Actual hours", 4), ("Hours", 0):
        Path("backlog.csv").write_text(f"Key,Status,Points,{name}\nA-1,Doing,3,4\nA-2,New,5,\n")
        assert run(options)["total"]["spent"] == spent
    Path("backlog.csv").write_text("Key,Points,Hours spent\nA-1,3,4\nA-2,5,some\nA-3,5,2\n")
    assert "row 3, column 'Hours spent': 'some' is not a number" in run.refusal(options)


def test_an_effort_that_is_a_sum_is_spent_in_full(run, export):
    spent = export.pop("Hours spent")
    export.assign(Build=0.75 * spent, Test=0.25 * spent).to_csv("export.csv", index=False)
    assert run(f"{BOTH} --effort Build+Test")["total"]["spent"] == spent[96:].sum()


def test_one_export_with_no_states_is_refused(run, export):
    export.drop(columns=["Status", "Resolved"]).to_csv("export.csv", index=False)
    assert "nothing tells the finished rows from those under way" in run.refusal(BOTH)


def test_the_actual_effort_of_a_test_set_is_not_taken_as_spent(run):
    Path("new.csv").write_text("name,kloc,effort\nA,40,900\nB,10,300\n")
    assert run("estimate new.csv --data kemerer --model power-law")["total"]["spent"] == 0


def test_no_file_names_a_person_unless_people_are_kept(run, export):
    export["Hours spent"] *= np.where(export.Assignee == "Bo Chen", 3, 1)
    export.to_csv("export.csv", index=False)
    run("estimate export.csv --data export.csv --model ridge --out plain")
    assert not any("Chen" in path.read_text() for path in Path("plain").iterdir())
    run("estimate export.csv --data export.csv --model ridge --out kept --keep Assignee")
    assert "Chen" in Path("kept/report.html").read_text()
    assert run.one("--data export.csv --model ridge --set Points=3 --set", "Assignee=Bo Chen")["effort"] > 25


def test_a_trackers_running_counts_are_no_inputs(run, export):
    export.assign(**{"Comments": 1 + export["Hours spent"] // 2, "Days open": 3 + export.index}).to_csv("export.csv")
    assert {each["input"] for each in run(BOTH)["estimates"][-1]["drivers"]} <= {"Points", "Type"}


def test_an_unsized_item_is_like_the_unsized_past(run, export):
    is_bug = export.Type == "Bug"
    export.loc[is_bug, "Points"] = np.nan
    export.loc[is_bug, "Hours spent"] /= 10
    export.to_csv("export.csv", index=False)
    Path("backlog.csv").write_text("Key,Type,Points\nA-1,Bug,\nA-2,Story,3\nA-3,Bug,0\nA-4,,\n")
    past = export["Hours spent"][:90][is_bug[:90]]
    for source in "--data export.csv --model ridge --out here", "--from here":
        bug, story, zero, bare = run(f"estimate backlog.csv {source}")["estimates"]
        assert bug["size"] is None and bug["expected"] == zero["expected"] == pytest.approx(past.mean())
        assert (bug["low"], bug["high"]) == pytest.approx(past.quantile([0.1, 0.9]).tolist(), rel=0.2)
        assert story["expected"] > 5 * bare["expected"]


def test_sizes_in_letters_are_shown_in_letters(run, export):
    letters = export.Points.map({1: "S", 2: "S", 3: "M", 5: "L", 8: "XL"})
    export.drop(columns="Points").assign(Size=letters).to_csv("export.csv", index=False)
    run(f"{BOTH} --out here")
    assert pd.read_csv("here/estimates.csv")["size"].tolist() == letters[96:].tolist()
    small, large = (run.one(f"--from here --set Size={size}")["effort"] for size in ("s", "XL"))
    assert large > 3 * small
    assert "'7' is none of the sizes" in run.refusal("estimate --from here --set Size=7")


def test_tasks_with_no_size_at_all_are_counted(run, export):
    export.drop(columns="Points").to_csv("export.csv", index=False)
    total = run("estimate export.csv --data export.csv --new-where Hours_spent=0")["total"]
    assert total["effort"] == pytest.approx(12 * export["Hours spent"][:90].mean(), rel=0.1)
    Path("backlog.csv").write_text("Title,Type\nLog in,Story\nLog out,Bug\nSearch,Story\n")
    assert len(run("estimate backlog.csv --data export.csv")["estimates"]) == 3


def test_a_real_release_under_way(shared):
    script = Path(__file__).parents[4] / "benchmarks" / "releases.py"
    command = [
        sys.executable,
        script,
        "--folder",
        shared / "data" / "releases",
        "--days=2",
        "--model=power-law",
        "--json",
    ]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert found["in progress"]["median error"] < 0.25 < found["in progress"]["error if the hours are ignored"]


def test_the_finished_work_of_a_release_is_shown_beside_the_open(run, export):
    export["Version"] = np.where(export.index < 70, "old", "next")
    done = export[(export.Version == "next") & (export.Status == "Done")]
    export.loc[done.index[0], "Hours spent"] = np.nan
    export.to_csv("export.csv", index=False)
    hours = done["Hours spent"][1:].sum()
    command = f"{BOTH} --new-where Version=next --no-plots"
    budget = run(command)["total"]["p80"] + hours
    document = run(f"{command} --budget {budget} --out here")
    whole = document["with_finished"]
    assert (whole["items"], whole["unlogged"]) == (len(done), 1)
    assert whole["effort"] == pytest.approx(document["total"]["effort"] + hours)
    assert whole["chance"] == pytest.approx(0.8, abs=0.01)
    sentence = f"With that work, expect {rounded(whole['effort'])}"
    assert sentence in Path("here/report.html").read_text()
    assert sentence in " ".join(run.text(command).split())
    assert run(f"{command} --new-where Status!=Done")["with_finished"] is None


def test_an_export_without_data_is_told_to_be_its_own_history(run, export):
    assert 'add --data "export.csv"' in run.refusal("estimate export.csv")
