"""The published models, against textbook answers and figures computed outside this project."""

import pytest

from metaopt_problems import effort
from metaopt_problems.effort.metrics import score

SUMMING_TO_24 = "--set prec=6.2 --set flex=5.07 --set resl=7.07 --set team=1.1 --set pmat=4.56"


@pytest.mark.parametrize(
    ("options", "person_months", "months"),
    [
        ("--model cocomo81:form=basic --set mode=organic --kloc 32", 91.3311, 13.8987),
        ("--model cocomo81:form=basic --set mode=organic --kloc 200", 625.5942, None),
        ("--model cocomo81:form=basic --set mode=semidetached --kloc 200", 1133.1172, None),
        ("--model cocomo81:form=basic --set mode=embedded --kloc 200", 2077.4879, None),
        ("--model cocomo81:form=basic --set mode=organic --kloc 100", 302.1421, 21.8988),
        ("--kloc 2", 6.3007, None),
        (f"--kloc 100 {SUMMING_TO_24}", 586.6071, 29.6950),
        ("--kloc 8", 28.9385, None),
        ("--kloc 8 --set cplx=vh --set ltex=l", 42.2675, 12.0681),
        ("--kloc 10 --set mode=embedded", 44.3770, None),
    ],
)
def test_worked_examples(run, options, person_months, months):
    estimate = run.one(options)
    assert estimate["effort"] == pytest.approx(person_months, abs=5e-5)
    assert months is None or estimate["months"] == pytest.approx(months, abs=5e-5)


@pytest.mark.parametrize(
    ("model", "data", "mmre", "mdmre", "within", "mae", "first"),
    [
        ("cocomo2", "nasa93-dem", 0.5058, 0.3841, 28, 371.09, 86.520),
        ("cocomo2", "cocomo81-dem", 0.3997, 0.3350, 22, 346.37, 866.980),
        ("cocomo2", "nasa93", 0.5088, 0.2907, 43, 308.81, 99.045),
        ("cocomo81", "nasa93", 0.5950, 0.2593, 45, 433.60, 100.871),
        ("cocomo81", "cocomo81", 0.3227, 0.2218, 35, 184.45, 1863.503),
        ("cocomo81:form=basic", "nasa93", 0.6775, 0.3092, 37, 388.52, 114.820),
        ("cocomo81:form=basic", "cocomo81", 0.6988, 0.4959, 18, 553.10, 1047.120),
        ("cocomo2", "kemerer", 4.4354, 3.5114, 0, 729.97, 1294.763),
    ],
)
def test_uncalibrated_baselines(model, data, mmre, mdmre, within, mae, first):
    table = effort.load(data)
    estimates = effort.model(model, fit="none").fit(table.X, table.y).predict(table.X)
    scores = score(table.y, estimates)
    assert (scores["mmre"], scores["mdmre"]) == pytest.approx((mmre, mdmre), abs=5e-5)
    assert scores["pred25"] * len(estimates) == pytest.approx(within)
    assert scores["mae"] == pytest.approx(mae, abs=5e-3)
    assert estimates[0] == pytest.approx(first, abs=5e-4)


def test_how_many_bundled_projects_the_published_interval_holds(run):
    for data, share in ("nasa93-dem", 0.81), ("cocomo81-dem", 0.94), ("kemerer", 0.2):
        ends = [(each["low"], each["high"]) for each in run(f"estimate {data}")["estimates"]]
        inside = [low <= actual <= high for (low, high), actual in zip(ends, effort.load(data).y, strict=True)]
        assert sum(inside) / len(inside) == pytest.approx(share, abs=0.005)


def test_early_design_is_known_by_its_drivers(run):
    assert run.one("--kloc 8 --set rcpx=h --set pers=xl")["effort"] == pytest.approx(28.9385 * 1.33 * 2.12, rel=1e-5)


@pytest.mark.parametrize(("rating", "multiplier", "stretch"), [("vl", 1.43, 0.75), ("vh", 1.0, 1.6)])
def test_the_required_schedule_stretches_the_nominal_one(run, rating, multiplier, stretch):
    nominal, required = run.one("--kloc 30"), run.one(f"--kloc 30 --set sced={rating}")
    assert required["effort"] == pytest.approx(nominal["effort"] * multiplier)
    assert required["months"] == pytest.approx(nominal["months"] * stretch)
