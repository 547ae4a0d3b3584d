"""The files in stored/ were written by release 0.1.0, and the figures are those that it gave from them."""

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
