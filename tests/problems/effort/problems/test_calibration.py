from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import metaopt
from metaopt.api.solve import findings
from metaopt_problems import effort


def solved(spec, seed=1):
    problem = metaopt.problem(spec)
    result = metaopt.minimize(problem, algo="haco-ba", seed=seed)
    return result, findings(problem, result)


def test_the_main_job(run):
    outcome = run("solve cocomo2 --algo haco-ba --seed 5")
    published, held_out = outcome["metrics"]["published"], outcome["metrics"]["held_out"]
    assert (published["mmre"], published["pred25"]) == pytest.approx((0.5058, 28 / 93), abs=5e-5)
    assert held_out["mbre"] <= 0.78 and held_out["pred25"] >= 0.42 and 0.9 <= held_out["bias"] <= 1.1
    projects = pd.read_csv(Path(outcome["run_dir"], "projects.csv"))
    assert projects.mre.mean() == pytest.approx(outcome["metrics"]["fit"]["mmre"])


def test_no_driver_vanishes_and_the_deciding_project_is_named(run):
    result, found = solved("cocomo2")
    assert result.x[2:].min() > 0.3 and "Project 59 alone is" in " ".join(found.notes)
    worst, best = (run.one(f"--kloc 40 --data nasa93 --set pcap={rating}")["effort"] for rating in ("vl", "vh"))
    assert worst > 1.2 * best


@pytest.mark.parametrize(("data", "minimum"), [("nasa93", 0.486874), ("cocomo81", 0.376657), ("kemerer", 0.446778)])
def test_the_exact_minima_are_found(data, minimum):
    result = metaopt.minimize(f"cocomo2:data={data},fit=ab,loss=mmre", algo="haco-ba", max_evals=20_000, seed=3)
    assert result.fun == pytest.approx(minimum, abs=1e-5)


@pytest.mark.parametrize("problem", ["cocomo2", "cocomo81"])
@pytest.mark.parametrize("loss", ["mbre", "mmre", "mae", "pred25", "log"])
def test_the_compiled_loss_is_the_metric(problem, loss):
    result, found = solved(f"{problem}:fit=ab,loss={loss},repeats=1")
    projects, scores = found.tables["projects"], found.metrics["fit"]
    others = {"pred25": 1 - scores["pred25"], "log": np.abs(np.log(projects["estimate"] / projects["actual"])).mean()}
    assert result.fun == pytest.approx((scores | others)[loss], rel=1e-11)


def test_the_default_loss_is_mbre_shrunk_toward_the_published_values():
    result, found = solved("cocomo2:repeats=1")
    b, strengths = result.x[1], result.x[2:]
    penalty = (20 * (b - 0.91) ** 2 + ((strengths**2 - 1) / 2 - np.log(strengths)).sum()) / 93
    assert result.fun == pytest.approx(found.metrics["fit"]["mbre"] + penalty, rel=1e-11)


def test_a_project_has_no_say_in_its_own_held_out_estimate(tmp_path):
    frame, estimates = effort.load("kemerer").frame, []
    for factor in 1, 50:
        frame.assign(effort=frame.effort * np.r_[factor, np.ones(14)]).to_csv(tmp_path / "past.csv", index=False)
        estimates.append(solved(f"cocomo2:data={tmp_path}/past.csv")[1].tables["projects"]["held_out_estimate"])
    assert estimates[0][0] == estimates[1][0]
    assert estimates[0][1] != estimates[1][1]


def test_known_coefficients_are_recovered_from_many_projects(tmp_path):
    random = np.random.default_rng(0)
    kloc, cplx = random.lognormal(3, 1, 6000), random.choice([0.87, 1.0, 1.34], 6000)
    months = 1.7 * kloc ** (1.02 + 0.1897) * cplx**2 * random.lognormal(0, 0.05, 6000)
    pd.DataFrame({"kloc": kloc, "cplx": cplx, "effort_pm": months}).to_csv(tmp_path / "past.csv", index=False)
    result = metaopt.minimize(f"cocomo2:data={tmp_path}/past.csv", algo="haco-ba", max_evals=3000, seed=0)
    assert result.x == pytest.approx([1.7, 1.02, 2.0], rel=0.02)


@pytest.mark.parametrize(
    ("size", "per_kloc", "column", "per_month"),
    [
        ("sloc", 1000, "effort_hours", 152),
        ("function points", 12.5, "effort (days)", 19),
        ("size", 1e4, "effort", 1e-3),
    ],
)
def test_units_do_not_change_the_errors(tmp_path, size, per_kloc, column, per_month):
    table = effort.load("kemerer")
    pd.DataFrame({size: table.X.kloc * per_kloc, column: table.y * per_month}).to_csv(
        tmp_path / "past.csv", index=False
    )
    ours, clean = (solved(f"cocomo2:data={data}")[1].metrics["held_out"] for data in (tmp_path / "past.csv", "kemerer"))
    assert ours["mbre"] == pytest.approx(clean["mbre"], rel=1e-3)


@pytest.mark.parametrize(("options", "untested"), [("loo", 0), ("group --by centre", 0), ("time --by year", 20)])
def test_other_ways_to_hold_out(run, options, untested):
    outcome = run(f"solve cocomo2 --algo haco-ba --evals 1500 --fit ab --validate {options}")
    projects = pd.read_csv(Path(outcome["run_dir"], "projects.csv"))
    assert projects.held_out_estimate.isna().sum() == untested
    assert projects.held_out_mre.mean() == pytest.approx(outcome["metrics"]["held_out"]["mmre"])
    published = projects.published_mre[projects.held_out_estimate.notna()]
    assert published.mean() == pytest.approx(outcome["metrics"]["published"]["mmre"])


def test_a_mode_without_past_projects_follows_the_others():
    table = effort.load("nasa93")
    organic = (table.X["mode"] == "organic").to_numpy()
    estimates = [
        effort.model("cocomo81").fit(table.X[~organic], factor * table.y[~organic]).predict(table.X[organic])
        for factor in (1, 10)
    ]
    assert estimates[1] == pytest.approx(10 * estimates[0], rel=0.02)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--validate group", "by=COLUMN"),
        ("--by year", "validate=group"),
        ("--validate time --by mode", "years or dates"),
    ],
)
def test_a_validation_that_cannot_be_made_is_refused(run, options, cause):
    assert cause in run.refusal(f"solve cocomo81 {options}")


def test_solve_says_its_finding_first_and_in_words(run):
    text = run.text("solve cocomo2 --algo de --evals 3000 --repeats 1 --seed 1 --no-plots --out here")
    assert (
        text.index("Calibrating beat the published model") < text.index("by de with")
        and "cplx (product complexity)" in text
    )
    assert "PRED(25)" in text and "MIBRE" not in text and "mibre" in Path("here/result.json").read_text()
