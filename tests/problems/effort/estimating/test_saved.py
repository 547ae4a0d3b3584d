"""The files in stored/ were written by earlier releases, and the figures are those that they gave from them."""

from pathlib import Path

import pytest

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize(
    ("name", "options", "effort", "low", "high"),
    [
        ("cocomo2", "--set acap=low", 158.22149080419524, 119.23729727333267, 212.89800894114072),
        ("cocomo81-solve", "", 125.72939961501562, 88.19060864895266, 191.00633500314186),
        ("ridge", "", 124.7660896935021, 98.79450405148187, 167.8593366301086),
    ],
)
def test_a_calibration_of_the_first_release_gives_the_same_estimate(run, name, options, effort, low, high):
    document = run(f"estimate --kloc 40 --set cplx=high {options} --from", str(STORED / f"{name}.json"))
    (estimate,) = document["estimates"]
    assert (estimate["effort"], estimate["low"], estimate["high"]) == pytest.approx((effort, low, high), rel=1e-9)
    assert effort * 0.95 < document["total"]["effort"] < effort * 1.15


def test_auto_is_fitted_again_and_says_that_it_has_changed(run):
    document = run("estimate --kloc 40 --set cplx=high --from", str(STORED / "auto.json"))
    assert document["estimates"][0]["effort"] == pytest.approx(118.1, rel=0.05)
    assert any("changed since release 0.1.0" in note for note in document["notes"])


def test_a_calibration_of_the_second_release_keeps_its_total_and_its_people(run):
    Path("backlog.csv").write_text("Key,Assignee,Points\nA-1,Bo,3\nA-2,Ann,5\n")
    total = run("estimate backlog.csv --from", str(STORED / "tasks-0.2.0.json"))["total"]
    assert (total["effort"], total["low"], total["high"]) == pytest.approx((51.901508468, 32.515429238, 78.239921708))
    Path("backlog.csv").write_text("Key,Status,Points,Hours\nA-1,In Progress,3,90\nA-2,To Do,,\n")
    assert run("estimate backlog.csv --from", str(STORED / "tasks-0.2.0.json"))["total"]["low"] > 90
