import pandas as pd
import pytest

from metaopt.analysis.ranking import Ranking
from metaopt.errors import InputError
from metaopt.reports.imported import add_csv
from metaopt.reports.report import write_report

HEADER = "problem,algo,run,evals,best_value\n"
CLEAN = HEADER + "sphere:dim=5,theirs,1,1000,0.25\nsphere:dim=5,theirs,2,1000,1.5e-3\n"


@pytest.fixture
def ours(experiment):
    return experiment({"sphere:dim=5": {"pso": [0.4868741, 0.4868741]}, "ackley": {"pso": [3.0, 4.0]}}, {"dim": 5})


@pytest.fixture
def added(ours, tmp_path):
    def add(content, name="theirs.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return add_csv(ours, tmp_path / name)

    return add


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("theirs,2", "THEIRS,2"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1000", "1.000"),
        CLEAN.replace(",", " , ").replace("1000", '"1,000"'),
        "Résultats of March,,,,\n\n" + CLEAN + ",,,,\n",
        ",Function,Dim,Optimizer,nfev,Best Fitness\n0,Sphere,5,theirs,1000.0,[0.25]\n"
        "1,Sphere,5,theirs,1000,np.float64(0.0015)\n",
        "trial,evals,sphere\n1,1000,0.25\n2,1000,0.0015\n",
    ],
)
def test_files_as_people_save_them(added, content):
    rows = added(content).rows[4:]
    assert rows[["problem", "algo", "evals", "best_value"]].to_numpy().tolist() == [
        ["sphere:dim=5", "theirs", 1000, 0.25],
        ["sphere:dim=5", "theirs", 1000, 0.0015],
    ]


def test_they_are_ranked_beside_ours_on_the_shared_problems(added, tmp_path):
    summary = write_report(added(CLEAN), tmp_path / "out")
    assert [entry["algo"] for entry in summary.ranking] == ["theirs", "pso"]
    assert "leaves out ackley" in summary.notes[0]
    assert pd.read_csv(tmp_path / "out/results.csv", dtype=str)["seed"][0] == str(2**62 + 1)


@pytest.mark.parametrize(("evals", "unfair"), [(100, True), (1020, False), (50_000, True)])
def test_unlike_budgets_open_the_conclusion(added, tmp_path, evals, unfair):
    summary = write_report(added(CLEAN.replace("1000", str(evals))), tmp_path, plots=False)
    assert summary.conclusion.startswith("The budgets differ") == unfair


def test_what_is_assumed_or_left_out_is_named(added):
    notes = " ".join(added("function,dim,fun\nSphere,5,1\nSphere,30,2\nlevy,5,3\n").notes)
    assert "took Sphere (dim 5) as sphere:dim=5" in notes
    assert "left out its runs on Sphere (dim 30) and levy (dim 5)" in notes
    assert "nothing shows that its budgets equal ours" in notes


def test_rounding_in_the_file_wins_nothing(added):
    assert [entry["rank"] for entry in Ranking(added(HEADER + "sphere:dim=5,theirs,1,1000,0.486874\n")).ranking] == [
        1,
        1,
    ]


def test_rounding_in_the_file_does_not_blur_our_own_runs(experiment, tmp_path):
    (tmp_path / "x.csv").write_text("best\n100.5\n")
    both = add_csv(experiment({"p": {"a": [0.0], "b": [0.01]}}), tmp_path / "x.csv")
    assert [entry["rank"] for entry in Ranking(both).ranking] == [1, 2, 3]


def test_a_shared_name_is_kept_apart(added):
    assert set(added(CLEAN.replace("theirs", "pso"), "mealpy.csv").rows["algo"]) == {"pso", "pso (mealpy)"}


def test_their_failures_count(added):
    rows = added("problem,best,status\nackley,,\nackley,nan,ok\nackley,0,Failed\nackley,2,ok\n").rows[4:]
    assert rows["status"].tolist() == ["failed", "failed", "failed", "ok"]


def test_our_own_results_can_be_added(experiment, tmp_path):
    ours = experiment({"=p": {"=a": [1.0, -2.0]}})
    write_report(ours, tmp_path, plots=False)
    rows = add_csv(ours, tmp_path / "results.csv").rows[2:]
    assert rows[["problem", "algo", "best_value"]].to_numpy().tolist() == [
        ["=p", "=a (results)", 1],
        ["=p", "=a (results)", -2],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no column of results"),
        ("problem,algo,loudness\nackley,x,1\n", "no column of results"),
        (HEADER, "no runs"),
        (bytes(range(256)) * 9, "not text"),
        (CLEAN.replace("0.25", "abc"), "line 2: best_value is 'abc'"),
        (CLEAN.replace("theirs,2", "theirs,1"), "line 3 repeats a run"),
        (CLEAN.replace("theirs,2", "a,b,2"), "line 3 has more cells"),
        (CLEAN + "Total,,,,0.2515\n", "line 4 names no algo"),
        (CLEAN.replace("dim=5", "dim=6"), "runs on sphere:dim=6, and ours are on"),
        ("algo,best\nx,1\n", "add a column called problem"),
        ('problem,best\nackley,"1,234"\n', "decimals or thousands"),
    ],
)
def test_a_bad_file_gets_a_message(added, content, message):
    with pytest.raises(InputError, match=f"theirs.csv: .*{message}"):
        added(content)


def test_a_name_that_fits_two_problems_is_refused(experiment, tmp_path):
    (tmp_path / "x.csv").write_text("problem,best\nsphere,1\n")
    with pytest.raises(InputError, match="could be sphere:dim=2 or sphere:dim=3"):
        add_csv(experiment({"sphere:dim=2": {"a": [1.0]}, "sphere:dim=3": {"a": [1.0]}}), tmp_path / "x.csv")


def test_several_lines_of_a_run_are_its_curve(added, tmp_path):
    steps = [(2, 1000, 7), (1, 10, 9), (1, 500, 2), (2, 10, 5), (1, 1000, 1)]
    both = added(HEADER + "".join(f"ackley,theirs,{run},{evals},{value}\n" for run, evals, value in steps))
    assert both.rows[4:][["evals", "best_value"]].to_numpy().tolist() == [[1000, 5], [1000, 1]]
    assert [each.tolist() for each in both.histories()][4:] == [[[10, 5], [1000, 5]], [[10, 9], [500, 2], [1000, 1]]]
    write_report(both, tmp_path / "out")
    assert "theirs" in (tmp_path / "out/figures/convergence.svg").read_text()
