"""The public tables, against their published sums and documented columns."""

import functools
import http.server
import threading

import pooch
import pytest

import metaopt
from metaopt.errors import InputError
from metaopt.experiments.benchmark import plan_benchmark
from metaopt_problems.effort import load
from metaopt_problems.effort.tables import BUNDLED, DOWNLOADED, Units, find_drivers, public, read_frame, units_of

KLOC_MONTHS, POINTS_HOURS = Units("kloc", "person-months"), Units("fp", "hours")
CHINA_OUT = "ID PDR_AFP PDR_UFP NPDR_AFP NPDU_UFP Duration N_effort"
KITCHENHAM_OUT = (
    "Project Actual.start.date Actual.duration Estimated.completion.date First.estimate First.estimate.method"
)


@pytest.mark.parametrize(
    ("name", "rows", "effort", "kloc", "family", "left_out"),
    [
        ("nasa93", 93, 58070.3, 8744.05, "cocomo81", "id record project"),
        ("nasa93-dem", 93, 58070.3, 8744.05, "cocomo2", "id months"),
        ("cocomo81", 63, 43062.2, 4864.22, "cocomo81", "id"),
        ("cocomo81-dem", 63, 43049.2, 4864.22, "cocomo2", "id months"),
        ("kemerer", 15, 3288.71, 2798.6, None, "id months"),
    ],
)
def test_bundled(name, rows, effort, kloc, family, left_out):
    table = load(name)
    assert (len(table.y), table.y.sum(), table.X.iloc[:, 0].sum()) == pytest.approx((rows, effort, kloc))
    assert (list(table.reasons), table.notes) == (left_out.split(), ())
    assert (units_of(table.X.iloc[:2]), find_drivers(table.X.iloc[:2]).family) == (KLOC_MONTHS, family)


@pytest.mark.parametrize(
    ("name", "rows", "effort", "total", "size", "units", "left_out"),
    [
        ("albrecht", 24, "Effort", 525, "AdjFP", Units("fp", "thousand-hours"), ""),
        ("china", 499, "Effort", 1956603, "AFP", POINTS_HOURS, CHINA_OUT),
        ("cocomo81", 63, "actual", 43049.2, "loc", KLOC_MONTHS, ""),
        ("desharnais", 81, "Effort", 408751, "PointsNonAjust", POINTS_HOURS, "Project YearEnd Length"),
        ("kemerer", 15, "EffortMM", 3288.71, "KSLOC", KLOC_MONTHS, "ID Duration"),
        ("kitchenham", 145, "Actual.effort", 451402, "Adjusted.function.points", POINTS_HOURS, KITCHENHAM_OUT),
        ("maxwell", 62, "Effort", 509839, "Size", POINTS_HOURS, "Duration"),
        ("miyazaki94", 48, "MM", 4198.8, "KLOC", KLOC_MONTHS, "ID"),
        ("nasa93", 93, "act_effort", 58070.3, "equivphyskloc", KLOC_MONTHS, "recordnumber projectname"),
        ("nasa93-dem", 93, "effort", 58070.3, "kloc", KLOC_MONTHS, "id defects months"),
    ],
)
def test_promise_files(shared, name, rows, effort, total, size, units, left_out):
    table = load(shared / "data" / f"{name}.arff")
    assert (len(table.y), table.effort, table.size, table.units) == (rows, effort, size, units)
    assert table.y.sum() == pytest.approx(total)
    assert list(table.reasons) == left_out.split()


def test_chinas_leaks_are_found_without_their_names(shared):
    frame = read_frame(shared / "data" / "china.arff")
    hidden = {name: f"v{k}" for k, name in enumerate(CHINA_OUT.split()) if name != "Duration"}
    assert set(load(frame.rename(columns=hidden)).reasons) == {*hidden.values(), "Duration"}


def test_every_table_is_credited():
    assert tuple(public.CREDITS) == BUNDLED + DOWNLOADED
    credits = (public.BUNDLED_FOLDER / "README.md").read_text()
    assert all(f"| `{name}` |" in credits for name in BUNDLED)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The folder of a loopback server that stands in for the mirror. It holds a small `china.arff`."""
    folder = tmp_path / "served"
    folder.mkdir()
    (folder / "china.arff").write_text(
        "@relation c\n@attribute AFP real\n@attribute Effort real\n@data\n9,70\n20,300\n"
    )
    server = http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    )
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    monkeypatch.setattr(public, "ADDRESS", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setitem(public.SHA256, "china", pooch.file_hash(folder / "china.arff"))
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("METAOPT_DATA", raising=False)
    yield folder
    server.shutdown()
    server.server_close()


def test_a_table_is_downloaded_once(served):
    assert load("china").y.tolist() == [70, 300]
    (served / "china.arff").unlink()
    assert load("China").y.tolist() == [70, 300]


def test_a_changed_download_is_refused_and_not_kept(served):
    (served / "china.arff").write_text("something else")
    with pytest.raises(InputError, match="checksum is wrong"):
        load("china")
    assert not list((served.parent / "cache").iterdir())


def test_a_failed_download_says_which_file_to_put_where(served, monkeypatch):
    with pytest.raises(InputError, match=r"Save http://127.*/maxwell.arff as maxwell.arff in .*METAOPT_DATA"):
        load("maxwell")
    (served / "china.arff").rename(served / "mine.arff")
    own = served.parent / "own"
    own.mkdir()
    monkeypatch.setenv("METAOPT_DATA", str(own))
    with pytest.raises(InputError, match=r"own \(METAOPT_DATA\)"):
        load("china")
    (served / "mine.arff").rename(own / "china.arff")
    assert len(load("china").y) == 2


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("nasa39", "Did you mean nasa93"),
        ("absent.csv", "no file"),
        ("~nobody-at-all/x.csv", "no file"),
        (".", "folder"),
    ],
)
def test_unknown_sources(source, message):
    with pytest.raises(InputError, match=message):
        load(source)


def test_a_downloaded_table_travels_to_workers(shared, monkeypatch):
    monkeypatch.setenv("METAOPT_DATA", str(shared / "data"))
    (task,) = plan_benchmark("pso", "cocomo2:data=china").tasks
    assert list(task.portable.contents.values()) == [(shared / "data" / "china.arff").read_bytes()]
    here, there = metaopt.problem("cocomo2:data=china"), task.portable.problem()
    assert here(here.upper) == there(here.upper)


@pytest.mark.parametrize(
    ("name", "size", "left_out"),
    [
        ("data/more/atr2004", "ESLOC", ""),
        ("data/more/jira_jboss", "Original Estimate", ""),
        ("data/more/norway", "Estimate_hrs", "Estimate_days"),
        ("data/more/p22", "StoryPoints", ""),
        ("data/more/renzo", "Estimate", "Date"),
        ("data/more/revic", "KLOC", ""),
        ("data/more/sdr", "KLOC", ""),
        ("data/more/sel", "DLOC", ""),
        ("data/more/subbiah", "TotalUFP", ""),
        ("faults/tables/isbsg-names", "FS", "ID,UFP,PET"),
        ("faults/tables/jira-export", "Story points", "Issue key,Description"),
        ("faults/tables/person-ids", "Story points", "TaskNumber,AssignedToID"),
        ("faults/tables/schedule", "KLOC", "Project,Develop schedule,Design_Sched,Code_Sched"),
    ],
)
def test_other_peoples_tables_need_no_options(shared, name, size, left_out):
    table = load(shared / f"{name}.csv")
    assert (table.size, ",".join(table.reasons)) == (size, left_out)
