"""From specs, options and plan files to a checked plan. Nothing here makes a run."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metaopt
from metaopt import Choice, InputError, Integer, Real
from metaopt.core.parameters import parameters
from metaopt.experiments.axes import settings
from metaopt.experiments.benchmark import plan_benchmark
from metaopt.experiments.configurations import with_settings
from metaopt.experiments.sweeping import parse_plan, plan_from, plan_sweep

EXAMPLES = sorted(Path(__file__).parents[2].glob("runs/*.toml"))


def labels(plan, role="competitor"):
    return list(dict.fromkeys(getattr(task, role).label for task in plan.tasks))


def values(plan, name):
    return np.array([task.competitor.settings[name] for task in plan.tasks])


def sweep(*vary, algos="pso", problems="sphere", **options):
    return plan_from(None, vary, algos=algos, problems=problems, **options)


def test_a_suite_expands_to_every_combination():
    plan = plan_benchmark("pso", "bbob:function=1..3,7,dim=2,5")
    assert labels(plan, "case") == [f"bbob:function={f},dim={d}" for f in (1, 2, 3, 7) for d in (2, 5)]


def test_the_default_is_seven_optimisers_on_three_tables_at_equal_budgets():
    plan = plan_benchmark()
    assert (len(labels(plan)), len(labels(plan, "case")), plan.runs) == (7, 3, 30)
    assert len({(task.case.id, task.evals) for task in plan.tasks}) == 3


def test_shared_settings_go_to_the_problems_that_have_them(model):
    assert with_settings(["model.py", "sphere"], {"dim": "4", "bounds": "0:1"}) == [
        "model.py:dim=4,bounds=0:1",
        "sphere:dim=4",
    ]
    tables = plan_benchmark("pso", with_settings((), {"data": "kemerer,nasa93"}))
    assert labels(tables, "case") == ["cocomo2:data=kemerer", "cocomo2:data=nasa93"]


def test_spellings_of_one_algorithm_count_once():
    default = parameters(type(metaopt.algorithm("pso")))["social"].default
    assert labels(plan_benchmark(["pso,de", "PSO", f"pso:social={default}"], "sphere")) == ["pso", "de"]


def test_problems_with_one_name_are_numbered():
    problems = [metaopt.Problem(lambda x: x[0], [(0, high)]) for high in (1, 2)]
    assert labels(plan_benchmark("pso", [*problems, problems[0]]), "case") == ["lambda", "lambda #2"]


def test_a_seed_depends_on_the_run_and_not_on_the_plan():
    alone, among = plan_benchmark("pso", "sphere").tasks[0], plan_benchmark("de,pso", "ackley,sphere").tasks
    assert alone.seed(0, "main", 3) == among[-1].seed(0, "main", 3)
    seeds = {task.seed(base, stage, 1) for task in among for base in (0, 1) for stage in ("main", "confirmation")}
    assert len(seeds) == 16


def test_grids_multiply_over_algorithm_and_problem_parameters():
    plan = sweep("pop=10,", "20", "social=1,2.5", "dim=2..3")
    assert labels(plan) == [f"pso:pop={pop},social={social}" for pop in (10, 20) for social in (1, 2.5)]
    assert labels(plan, "case") == ["sphere:dim=2", "sphere:dim=3"]


def test_a_parameter_goes_to_those_that_have_it_or_to_its_named_owner():
    assert labels(sweep("social=1,2", algos="pso,de")) == ["pso:social=1", "pso:social=2", "de"]
    assert labels(sweep("de.pop=10,20", algos="pso,de")) == ["pso", "de:pop=10", "de:pop=20"]


@pytest.mark.parametrize("sampler", ["sobol", "lhs"])
def test_samples_put_one_point_in_each_stratum(sampler):
    plan = sweep("social=1:3", "cognitive=0.01:1:log", samples=16, sampler=sampler)
    for shares in (values(plan, "social") - 1) / 2, np.log10(values(plan, "cognitive")) / 2 + 1:
        assert sorted(np.floor(16 * shares)) == list(range(16))


def test_more_of_sobols_points_keep_the_earlier_ones():
    assert labels(sweep("social=1:3", samples=24))[:8] == labels(sweep("social=1:3", samples=8))


def test_a_key_alone_and_no_key_at_all_take_the_declared_ranges():
    declared = {name: each.tune for name, each in parameters(type(metaopt.algorithm("pso"))).items() if each.tune}
    assert [each.column for each in sweep().varied] == list(declared)
    low, high = declared["social"]
    social = values(sweep("social"), "social")
    assert low <= social.min() < low + (high - low) / 16 and high - (high - low) / 16 < social.max() <= high


def test_each_whole_number_gets_its_share():
    drawn = settings({"n": Integer(0, 3)}, 64, "sobol", 1)
    assert Counter(each["n"] for each in drawn) == dict.fromkeys(range(4), 16)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2, unique=True))
def test_a_sample_stays_in_its_range(ends):
    low, high = sorted(ends)
    for log in {False, low > 0}:
        assert all(low <= each["x"] <= high for each in settings({"x": Real(low, high, log=log)}, 8, "lhs", 1))


def test_an_axis_may_be_a_variable_of_a_space():
    vary = {"pop": Integer(10, 80, log=True), "social": Real(1, 3), "dim": Choice([2, 3])}
    typed = plan_from(None, vary, algos="pso", problems="sphere", samples=4)
    written = sweep("pop=10..80:log", "social=1:3", "dim=2..3", samples=4)
    assert (
        len(typed.tasks) == 8 and labels(typed) == labels(written) and labels(typed, "case") == labels(written, "case")
    )


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ("popp=10,20", "Did you mean pop"),
        ("ga.pop=10,20", "unknown owner of pop 'ga'"),
        ("pop=10,0", "pop must be a whole number"),
        ("pop=10,2.5", "pop must be a whole number"),
        ("pop=", "pop has no values"),
        ("pop=40..20", "lower"),
        ("pop=10:100:10", "LOW:HIGH"),
        ("social=0.1..0.9", "LOW:HIGH"),
        ("social=3:1", "the lower one first"),
        ("social=0:1:log", "must start above 0"),
        ("social=nan:1", "needs finite bounds"),
        ("instance", "declares no tuning range"),
        ("=1,2", "write what to vary"),
    ],
)
def test_a_bad_axis_is_refused_with_its_cause(vary, message):
    with pytest.raises(InputError, match=message):
        sweep(vary)


@pytest.mark.parametrize(
    "make",
    [
        lambda: plan_benchmark("pso", "bbob:instance=1..999999999999"),
        lambda: plan_benchmark("pso,de", "bbob:function=1..24,instance=1..40000", runs=1),
        lambda: plan_benchmark("pso", "bbob:instance=1..900000", runs=30),
        lambda: sweep("pop=10..5000", "dim=1..5000"),
        lambda: sweep("social=1:2", samples=900_000, runs=100),
    ],
)
def test_a_plan_past_the_limits_is_refused_before_it_is_made(make, monkeypatch):
    monkeypatch.setattr("metaopt.experiments.configurations.Configuration.changing", None)
    monkeypatch.setattr("metaopt.experiments.benchmark.PortableProblem.problem", None)
    with pytest.raises(InputError, match="past the limit"):
        make()


@pytest.mark.parametrize("problem", ["sphere:dim=0", "absent.py:cost", "bbob:function=20..25", "sphear", "--rusn 3"])
def test_the_whole_plan_is_checked_before_a_folder_is_made(cli, problem):
    assert "Error: " in cli(f"bench --algo pso --problem sphere {problem}", fails=True)
    assert not list(Path().iterdir())


def test_a_plan_file_says_the_same_as_options_which_override_it():
    text = 'algo = "pso"\r\nproblem = ["sphere"]\r\nruns = 3\r\nsamples = 4\r\n[vary]\r\npso.pop = [10, 20]\r\n'
    Path("plan.toml").write_bytes((text + "social = {low = 1, high = 3, log = true}").encode("utf-8-sig"))
    plan = plan_from("plan.toml", runs=5)
    assert (labels(plan), plan.runs) == (labels(sweep("pop=10,20", "social=1:3:log", samples=4)), 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("algo = pso", "line 1"),
        ("rusn = 3", "Did you mean runs"),
        ("algo = 3", "spec in quotes"),
        ("algo = []", "spec in quotes"),
        ("vary = 'pop=1,2'", "must be a table"),
        ("[vary]\npop = [10]\nruns = 3", "move it above"),
        ("[vary]\npop = {low = 10, hihg = 20}", "Did you mean high"),
        ("[vary]\npop = []", "no values"),
        ("seed = -1", "seed must be"),
        ("runs = 2027-01-01", "runs must be"),
    ],
)
def test_a_bad_plan_file_is_refused_with_its_cause(text, message):
    Path("plan.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        plan_from("plan.toml", algos="pso", problems="sphere")


def test_a_tilde_that_names_no_user_is_part_of_the_name():
    with pytest.raises(InputError, match="no plan file ~nobody-at-all"):
        plan_from("~nobody-at-all/plan.toml")


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_the_example_plans_are_sound(path):
    assert plan_from(path).sequel is not None


WORDS = st.sampled_from([*"=,:.-+e019 ", "..", "pop", "social", "dim", "pso.", "log", "auto", "nan", "1e308", "²"])
VALUES = st.sampled_from(
    ["10", "-1", "inf", "true", "'1:2'", "[]", "[10, 'a']", "[[1]]", "{}", "{low = 1}", "07:00:00"]
)
KEYS = st.sampled_from(["runs", "seed", "evals", "sampler", "vary", "vary.pop", "vary.pso.social", "vary.pop.log"])


@given(st.lists(st.lists(WORDS, max_size=7).map("".join), max_size=2), st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_text_gives_a_plan_or_a_message(options, entries):
    with suppress(InputError):
        assert sweep(*options, samples=2).tasks
    with suppress(InputError):
        keywords = parse_plan("\n".join(f"{key} = {value}" for key, value in entries.items()))
        assert plan_sweep(algos="pso", problems="sphere", samples=2, **keywords).tasks
