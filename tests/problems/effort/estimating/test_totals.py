from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from metaopt_problems import effort


def write_history(rows=120, skill=0.1, unit="hours", name="history.csv"):
    """Tasks whose own estimate errs by `skill`, and whose story points by far more."""
    random = np.random.default_rng(0)
    points = random.choice([1, 2, 3, 5, 8], rows)
    actual = (4 * points * random.lognormal(0, 0.7, rows)).round(1)
    own = (0.8 * actual * random.lognormal(0, skill, rows)).round(1) + 0.1
    columns = {"Story points": points, f"Estimated {unit}": own, f"Actual {unit}": actual}
    frame = pd.DataFrame({"Key": [f"T-{k}" for k in range(rows)], **columns})
    frame.to_csv(name, index=False)
    frame[["Key", "Story points"]][:30].to_csv("backlog.csv", index=False)
    return frame


def test_the_total_of_a_backlog_with_a_known_sum(run, shared):
    tables = shared / "faults" / "tables"
    document = run(f"estimate {tables}/total-backlog.csv --data {tables}/total-history.csv --budget 5141")
    total = document["total"]
    assert total["effort"] == pytest.approx(5141, rel=0.1) and total["low"] < 5141 < total["high"] < 2 * total["low"]
    assert sum(each["expected"] for each in document["estimates"]) == pytest.approx(total["effort"])
    assert total["p50"] < 5141 < total["p80"] and 0.5 < total["chance"] < 0.8


def test_python_gives_the_same_total(run):
    write_history().assign(Created=pd.date_range("2024-01-01", periods=120))[::-1].to_csv("history.csv", index=False)
    total = run("estimate backlog.csv --data history.csv --model power-law --level 0.9")["total"]
    table = effort.load("history.csv")
    model = effort.model("power-law").fit(table.X, table.y, dates=table.dates)
    ours = model.predict_total(pd.read_csv("backlog.csv"), level=0.9)
    assert total == pytest.approx({name: getattr(ours, name) for name in total})


def test_a_saved_calibration_keeps_dates_own_estimates_and_the_total(run):
    frame = write_history().assign(Resolved=pd.date_range("2024-01-01", periods=120))
    frame.to_csv("history.csv", index=False)
    frame[::-1].to_csv("newest-first.csv", index=False)
    for model in "power-law", "cocomo2":
        first = run(f"estimate backlog.csv --data newest-first.csv --model {model} --out {model}")
        again = run(f"estimate backlog.csv --from {model}")
        assert again["total"] == pytest.approx(first["total"]) and again["own_estimate"]["projects"] == 120
    oldest_first = run("estimate backlog.csv --data history.csv --model power-law")
    assert oldest_first["total"] == pytest.approx(run("estimate backlog.csv --from power-law")["total"])


@pytest.mark.parametrize("options", ["", "--data kemerer", "--reused 10"])
def test_three_points_widen_the_range_and_keep_the_estimate(run, options):
    sure, unsure = (run(f"estimate --kloc {size} {options}") for size in ("40", "30:40:70"))
    assert unsure["estimates"][0]["effort"] == pytest.approx(sure["estimates"][0]["effort"])
    for one, other in (sure["total"], unsure["total"]), (sure["estimates"][0], unsure["estimates"][0]):
        assert other["low"] < one["low"] and one["high"] < other["high"]
    assert unsure["total"]["effort"] > sure["total"]["effort"]


def test_three_points_as_columns_and_in_python(run):
    Path("sure.csv").write_text("name,kloc\nA,40\nB,10\n")
    Path("unsure.csv").write_text("name,min kloc,kloc,max kloc\nA,20,40,120\nB,5,10,30\n")
    sure, unsure = (
        run(f"estimate {name}.csv --data kemerer --model power-law")["total"] for name in ("sure", "unsure")
    )
    assert unsure["high"] / unsure["low"] > 1.1 * sure["high"] / sure["low"]
    table = effort.load("kemerer")
    model = effort.model("power-law").fit(table.X[[table.size]], table.y)
    total = model.predict_total(pd.DataFrame({table.size: [40, 10]}), least=[20, 5], most=[120, 30])
    assert (total.effort, total.high) == pytest.approx((unsure["effort"], unsure["high"]))


def test_a_budget_may_have_a_unit(run):
    assert run("estimate --kloc 8 --budget 4560h")["total"]["budget"] == pytest.approx(30)
    assert "plain number" in run.refusal("estimate --kloc 8 --budget 4560euros")
    assert "is in euros" in run.refusal("estimate --kloc 8 --budget €4560")


def test_a_better_own_estimate_is_said_first(run):
    frame = write_history()
    options = "estimate backlog.csv --data history.csv --model power-law"
    document = run(options)
    own, errors = document["own_estimate"], (frame["Estimated hours"] - frame["Actual hours"]).abs()
    assert own["own"]["mae"] == pytest.approx(errors.mean()) and own["sum_ratio"] == pytest.approx(0.8, abs=0.04)
    assert not own["beaten"] and document["warnings"][0] == own["verdict"]
    assert run.text(f"{options} --no-plots").count("The model does not beat the team's own estimate") == 1


def test_a_worse_own_estimate_is_no_warning(run):
    write_history(skill=1.5)
    document = run("estimate backlog.csv --data history.csv --model power-law")
    assert document["own_estimate"]["beaten"] and document["warnings"] == []


def test_a_plain_table_of_estimate_and_actual(run):
    write_history().drop(columns="Story points").to_csv("history.csv", index=False)
    document = run("estimate --data history.csv --model power-law --set", "Estimated hours=20")
    assert document["total"]["effort"] == pytest.approx(25, rel=0.08) and document["total"]["own_estimate"] == 20
    assert "months" not in document["estimates"][0]


def test_the_page_stands_alone_and_keeps_text_as_text(run):
    write_history()
    Path("backlog.csv").write_text("Key,Story points\n<script>x</script>,8\nB,1\n")
    total = run("estimate backlog.csv --data history.csv --model power-law --budget 60 --out here")["total"]
    page = Path("here/report.html").read_text()
    assert "&lt;script&gt;" in page and not any(each in page for each in ("<script", "src=", "href=", "nan"))
    assert f"60 hours is {total['chance']:.0%}" in page and page.count("<svg") == 2
    assert page.index("does not beat") < page.index("Expect ")


def test_seconds_are_shown_as_hours(run):
    write_history(unit="seconds")
    options = "estimate backlog.csv --data history.csv --model power-law"
    assert f"hours {run(options)['total']['effort'] / 3600:.3f}" in " ".join(run.text(f"{options} --no-plots").split())


def test_a_budget_and_a_rate_are_in_the_hours_that_are_shown(run):
    frame = write_history(unit="seconds")
    frame[["Estimated seconds", "Actual seconds"]] *= 3600
    frame.to_csv("history.csv", index=False)
    Path("backlog.csv").write_text("Key,Story points,Estimated seconds\nA,8,97200\nB,1,7200\n")
    options = "estimate backlog.csv --data history.csv --model ridge --rate 90"
    document, in_seconds = run(f"{options} --budget 40"), run(f"{options} --budget 144000")
    total = document["total"]
    assert total == pytest.approx(in_seconds["total"]) and total["budget"] == pytest.approx(144_000)
    assert total["cost"] == pytest.approx(90 * total["effort"] / 3600)
    assert document["estimates"][0]["drivers"][0]["value"] == "27 h"
    assert "at 90 per hour" in " ".join(run.text(f"{options} --no-plots").split())


def test_a_backlog_leaves_out_what_needs_no_more_work(run):
    write_history()
    Path("backlog.csv").write_text("Key,Status,Story points\nA,Done,3\nB,Not done,2\nC,Won't Fix,\nD,New,5\n")
    options = "estimate backlog.csv --data history.csv --model power-law"
    for more, left in ("", "BD"), ("--new-where Status=Done,New", "AD"), ("--new-where Key=A", "A"):
        assert "".join(each["project"] for each in run(f"{options} {more}")["estimates"]) == left


def test_many_items_outside_the_past_range_are_one_warning(run):
    write_history().drop(columns="Estimated hours").to_csv("history.csv", index=False)
    Path("backlog.csv").write_text("Key,Story points\n" + "".join(f"N-{k},13\n" for k in range(30)))
    (warning,) = run("estimate backlog.csv --data history.csv --model power-law")["warnings"]
    assert "N-0 lies outside" in warning and "N-1, N-2 and 27 others" in warning


def test_the_page_credits_nothing_to_an_unknown_value(run):
    frame = write_history()
    frame.assign(Type=np.where(frame["Actual hours"] > 3 * frame["Story points"], "Hard", "Easy")).to_csv("history.csv")
    Path("backlog.csv").write_text("Key,Story points,Type\nA,3,Hard\nB,3,\nC,5,\n")
    run("estimate backlog.csv --data history.csv --model ridge --out here")
    assert "unknown" not in Path("here/report.html").read_text()


def test_a_summed_size_counts_its_parts_in_full_with_their_three_points(run):
    rows = "".join(f"{new},{new % 7},{3 * new + new % 11}\n" for new in range(5, 60, 5))
    Path("past.csv").write_text(f"New KLOC,Modified KLOC,Effort (PM)\n{rows}")
    Path("new.csv").write_text("Name,New KLOC,Modified KLOC\nA,10,10\nB,5:10:20,10\nC,15:20:30,0\n")
    past = "--data past.csv --model cocomo2 --size New_KLOC+Modified_KLOC"
    sure, unsure, alike = run(f"estimate new.csv {past}")["estimates"]
    assert sure["size"] == unsure["size"] == 20 and sure["high"] < unsure["high"] == pytest.approx(alike["high"])
    for options in "--kloc 5:10:20 --modified 10", "--set New_KLOC=5:10:20 --set Modified_KLOC=10":
        assert run.one(f"{options} {past}")["high"] == pytest.approx(unsure["high"])


def test_validation_in_time_order_takes_the_dates_of_the_table(run):
    assert "by=COLUMN" in run.refusal("estimate --kloc 8 --data kemerer --validate time")
    write_history().assign(Created=pd.date_range("2024-01-01", periods=120))[::-1].to_csv("history.csv", index=False)
    options = "estimate backlog.csv --data history.csv --model power-law --validate time"
    assert run(f"{options} --out here")["total"] == run(f"{options} --by Created")["total"]
    assert run("estimate backlog.csv --from here")["total"] == pytest.approx(run(options)["total"])


def test_one_export_is_both_history_and_backlog(run):
    frame = write_history().assign(Status=["Done"] * 100 + ["Open"] * 20)
    frame.loc[100:, "Actual hours"] = None
    frame.to_csv("export.csv", index=False)
    document = run("estimate export.csv --data export.csv --where Status=Done --new-where Status=Open --model ridge")
    assert len(document["estimates"]) == 20 and "100 tasks" in document["model"]


def test_a_name_alone_never_leaves_the_total_in_silence(run):
    write_history().drop(columns="Story points").to_csv("history.csv", index=False)
    Path("backlog.csv").write_text("Key,Estimated hours\nA,3\nB,\nC,5\nD,8\n")
    warnings = run("estimate backlog.csv --data history.csv --model power-law")["warnings"]
    assert any("leaves out" in each and "row 3" in each for each in warnings)
