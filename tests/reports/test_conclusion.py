import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from metaopt.analysis.ranking import Ranking
from metaopt.analysis.significance import Significance
from metaopt.experiments.runs import Design, Role, Varied
from metaopt.reports.conclusion import caveats, conclude
from metaopt.reports.report import write_report


def ranks(results):
    return {entry["algo"]: entry["rank"] for entry in Ranking(results).ranking}


def said(results):
    return conclude(Significance(results))


def test_a_clear_winner_on_one_problem(experiment, noisy):
    text = said(experiment({"p": {"slow": noisy(2), "fast": noisy(1)}}))
    assert "fast is significantly better than slow" in text
    assert "one problem" in text


def test_rounding_is_a_tie(experiment):
    results = experiment({"p": {"a": [0.4868742] * 30, "b": [0.4868742 * (1 + 1e-12)] * 30, "c": [0.5] * 30}})
    assert ranks(results) == {"a": 1, "b": 1, "c": 3}
    assert "It is a tie: a and b" in said(results)


def test_solved_is_solved(experiment):
    assert ranks(experiment({"p": {"a": [1e-30], "b": [1e-9], "c": [1e-6]}}, {"optimum": 0.0})) == {
        "a": 1,
        "b": 1,
        "c": 3,
    }


def test_tiny_units_are_not_all_ties(experiment):
    histories = [np.array([[1, 9e-15], [50, value]]) for value in (2e-15, 1e-15)]
    assert ranks(experiment({"p": {"a": [2e-15], "b": [1e-15]}}, histories=lambda: histories)) == {"b": 1, "a": 2}


def test_a_large_optimum_hides_no_gap(experiment):
    assert ranks(experiment({"p": {"a": [1000 + 5e-7], "b": [1000 + 1e-7]}}, {"optimum": 1000.0})) == {"b": 1, "a": 2}


@pytest.mark.parametrize("runs", [1, 3])
def test_too_few_runs_are_said_to_be_too_few(experiment, noisy, runs):
    text = said(experiment({"p": {"a": noisy(1, runs), "b": noisy(2, runs)}}))
    assert "too few runs" in text
    assert "at least 4" in text
    assert "significantly" not in text


def test_a_slight_lead_is_called_slight(experiment, noisy):
    assert "lead over b is slight" in said(experiment({"p": {"a": noisy(1000), "b": noisy(1000.2), "c": noisy(2000)}}))


def test_failures_never_flatter(experiment, noisy):
    results = experiment({"p": {"lucky": [0.0] * 9 + [np.nan] * 11, "steady": noisy(5)}})
    assert ranks(results) == {"steady": 1, "lucky": 2}
    found = Significance(results)
    assert found.cells["mean"].tolist() == [np.inf, pytest.approx(5.05, abs=0.05)]
    assert "11 of 40 runs failed" in caveats(found)[0]


def test_a_leaders_failures_are_said(experiment, noisy):
    assert "a failed in 3 of 20 runs" in said(experiment({"p": {"a": [*noisy(1, 17), *[np.nan] * 3], "b": noisy(5)}}))


def test_infeasible_runs_rank_last(experiment):
    results = experiment({"p": {"cheat": [0.0], "fair": [9.0]}}, {"feasible": [False, True]})
    assert ranks(results) == {"fair": 1, "cheat": 2}


def test_nothing_is_concluded_from_failures(experiment):
    assert "Every run failed" in said(experiment({"p": {"a": [np.nan], "b": [np.nan]}}))
    assert "cannot be ranked" in said(experiment({"p": {"a": [np.nan, np.nan, 1], "b": [np.nan] * 3}}))


def test_higher_is_better_where_maximised(experiment, noisy):
    results = experiment({"p": {"low": noisy(1), "high": noisy(2), "broken": [np.nan] * 20}}, {"maximize": True})
    assert ranks(results) == {"high": 1, "low": 2, "broken": 3}
    assert "best value 2.0" in said(results)


def test_one_algorithm(experiment):
    assert "nothing to compare" in said(experiment({"p": {"a": [1.0, 2.0]}}))


def test_a_few_problems_do_not_generalise(experiment, noisy):
    text = said(experiment({f"p{n}": {"a": noisy(1), "b": noisy(2), "c": noisy(3)} for n in range(3)}))
    assert "On these problems, a is significantly better than b and c" in text
    assert "too few to say which is better on other problems" in text


def test_a_split_decision_is_not_a_win(experiment, noisy):
    levels = {"p": (1, 2), "q": (1, 2), "r": (2, 1)}
    text = said(experiment({name: {"a": noisy(a), "b": noisy(b)} for name, (a, b) in levels.items()}))
    assert "wins on some problems and loses on others against b" in text


def test_many_problems_are_tested_on_their_medians(experiment):
    values = np.random.default_rng(2).normal([[0], [2], [2.2]], 1, (15, 3, 5))
    found = Significance(experiment({f"p{n}": dict(zip("abc", values[n], strict=True)) for n in range(15)}))
    medians = dict(zip("abc", np.median(values, axis=2).T, strict=True))
    assert found.friedman == pytest.approx(tuple(stats.friedmanchisquare(*medians.values())))
    for pair in found.overall.itertuples():
        assert pair.p == pytest.approx(stats.wilcoxon(medians[pair.first], medians[pair.second]).pvalue)
    assert "Across problems, a is significantly better than" in conclude(found)


def test_instances_of_one_function_count_once(experiment, noisy):
    results = experiment({f"bbob:function=1,instance={n}": {"a": noisy(1), "b": noisy(2)} for n in range(15)})
    assert not Significance(results).generalises


def test_equals_are_rarely_told_apart(experiment):
    random = np.random.default_rng(5)
    trials = ({p: {a: random.random(12) for a in "abcd"} for p in "pqr"} for _ in range(40))
    verdicts = [Significance(experiment(values)).overall["verdict"] for values in trials]
    assert sum((found != "unclear").any() for found in verdicts) <= 4


def test_a_missing_problem_is_left_out_of_the_ranking(experiment):
    found = Significance(experiment({"hard": {"a": [5.0], "b": [4.0]}, "easy": {"a": [0.0]}}))
    assert list(found.order.index) == ["b", "a"]
    assert "leaves out easy" in caveats(found)[0]


def test_a_sweeps_verdict_rests_on_the_fresh_seeds(experiment, noisy):
    swept = experiment(
        {"p": {"de:pop=5": noisy(1), "de:pop=9": noisy(2)}}, {"pop": [5] * 20 + [9] * 20}, varied=[Varied("pop")]
    )
    fresh = experiment({"p": {"de:pop=5": noisy(3), "de:pop=9": noisy(2)}})
    assert "not confirmed" in said(swept)
    assert "On the fresh seeds, de:pop=9 is significantly better" in conclude(Significance(swept), Significance(fresh))


@pytest.mark.parametrize(
    ("overlap", "expected"),
    [(0.0, "significantly better"), (0.5, "cannot be told apart"), (math.inf, "share its rows")],
)
def test_splits_of_one_table_are_not_independent(experiment, overlap, expected):
    random = np.random.default_rng(4)
    hardness = random.normal(0, 5, 30)
    results = experiment({"t": {"a": hardness, "b": hardness + random.normal(0.8, 1, 30)}})
    design = Design(case=Role("problem", "table"), paired=True, overlap=overlap)
    shuffled = pd.concat([results.rows[:30], results.rows[30:][::-1]])
    found = Significance(type(results)(shuffled, design=design))
    assert expected in conclude(found)


def test_models_are_ranked_by_their_means(experiment):
    values = {"t": {"erratic": [1.0, 1.0, 7.0], "steady": [2.0] * 3, "broken": [0.5, 0.5, np.nan]}}
    assert ranks(experiment(values)) == {"broken": 1, "erratic": 2, "steady": 3}
    assert ranks(experiment(values, design=Design(parts="fold_"))) == {"steady": 1, "erratic": 2, "broken": 3}


def test_repeats_are_tested_on_their_folds(experiment):
    folds = np.random.default_rng(6).normal([[[0.6]], [[0.5]]], 0.1, (2, 5, 3))
    columns = {f"fold_{k}": folds[..., k].ravel() for k in range(3)} | {"fold_absent": np.nan, "maximize": True}
    design = Design(paired=True, overlap=0.5, parts="fold_")
    found = Significance(experiment({"t": dict(zip("ab", folds.mean(axis=2), strict=True))}, columns, design=design))
    gains = (folds[0] - folds[1]).ravel()
    t = gains.mean() / np.sqrt((1 / 15 + 0.5) * gains.var(ddof=1))
    assert found.within["p"].tolist() == pytest.approx([2 * stats.t.sf(t, 14)])
    assert found.within["effect"].tolist() == pytest.approx([np.mean(gains > 0)])


@pytest.mark.parametrize("columns", [{"optimum": 0.0}, {}])
@pytest.mark.parametrize("problems", [1, 3, 12])
def test_those_that_solve_it_are_ranked_by_the_evaluations_needed(experiment, columns, problems):
    """`exact` ends 9e-10 lower, and gets there later."""
    ends, needs = {"exact": 0.0, "quick": 9e-10, "stuck": 0.1}, {"exact": 800, "quick": 200, "stuck": 50}
    results = experiment({f"p{n}": {name: [end] * 20 for name, end in ends.items()} for n in range(problems)}, columns)
    histories = [np.array([[1, 9.0], [needs[row.algo] + row.run, row.best_value]]) for row in results.rows.itertuples()]
    results = replace(results, histories=lambda: histories)
    assert ranks(results) == {"quick": 1, "exact": 2, "stuck": 3}
    text = said(results)
    assert "all of these solve it" in text and "needs significantly fewer evaluations than exact" in text
    assert "significantly better than stuck" in text and "better than exact" not in text


def test_a_large_offset_does_not_make_a_tie(experiment):
    assert ranks(experiment({"p": {"a": [1e6 + 0.1], "b": [1e6]}})) == {"b": 1, "a": 2}


def test_a_shared_first_place_is_no_win(experiment):
    entries = Ranking(experiment({"p": {"a": [1.0], "b": [1.0]}, "q": {"a": [1.0], "b": [2.0]}})).ranking
    assert [(entry["wins"], entry["ties"]) for entry in entries] == [(1, 1), (0, 1)]


def test_long_settings_get_short_labels_and_a_key(experiment, noisy, tmp_path):
    specs = [f"pso:pop={pop},social=1.23456,cognitive=2.34567" for pop in (30, 20, 10)]
    values = {"de:pop=5": noisy(9)} | {spec: noisy(-k) for k, spec in enumerate(specs)}
    summary = write_report(experiment({"p": values}), tmp_path, plots=False)
    assert "pso#3 is significantly better than pso#2, pso#1 and de:pop=5" in summary.conclusion
    assert (
        summary.ranking[0]["algo"] == specs[2] and f"pso\\#3 | {specs[2]}" in (tmp_path / "tables/key.md").read_text()
    )
    assert set(pd.read_csv(tmp_path / "tables/summary.csv")["algo"]) == set(values)
