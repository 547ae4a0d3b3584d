"""An `Optimizer` whose log is shared with later processes and with people who use a spreadsheet."""

import os
import pickle
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.optimize import NonlinearConstraint

import metaopt
from metaopt import Choice, InputError, Optimizer

BOX = [(-5, 5)] * 3
LAB = {"temp": (20, 80), "ph": (4, 9), "salt": Choice(["NaCl", "KCl"])}
LOG = Path("lab.csv")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def bowl(x):
    return float(((x - 1) ** 2 * [1, 3, 10]).sum())


def opened(space=BOX, algo="auto", **options):
    return Optimizer(space, algo, **{"max_evals": 60, "batch": 4, "seed": 1, "log": LOG, "resume": True} | options)


def sheet():
    return pd.read_csv(LOG, converters=dict.fromkeys(["x0", "x1", "x2", "value"], lambda text: float(text or "nan")))


@settings(max_examples=4, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.builds(random.Random, st.integers(0, 99)), st.sampled_from(["auto", "de:pop=6"]))
def test_a_script_that_starts_anew_asks_what_one_that_stays_alive_does(draw, algo):
    LOG.unlink(missing_ok=True)
    alive = opened(algo=algo, max_evals=40, log=None, resume=False)
    anew = opened(algo=algo, max_evals=40)
    out = []
    while not alive.done:
        if draw.random() < 0.3 and LOG.exists():
            sheet().sample(frac=1, random_state=0).to_csv(LOG, index=False)  # somebody sorts the rows
            anew = (
                opened(algo=algo, max_evals=40, seed=None) if draw.random() < 0.7 else pickle.loads(pickle.dumps(anew))
            )
        points = alive.ask(count := draw.randint(1, 5))
        assert np.array_equal(anew.ask(count), points) and anew.pending_ids == alive.pending_ids
        out += list(points.round(3))
        draw.shuffle(out)
        some = [out.pop() for _ in range(draw.randint(0, len(out)) if len(points) else len(out))]
        if not out and draw.random() < 0.3:
            some.append(np.full(3, draw.random()))
        for each in alive, anew:
            each.tell([bowl(x) for x in some], points=some)
    assert anew.result.fun == alive.result.fun and set(sheet()["resumed_at"]) == {0} and sheet()["id"].is_unique


def test_values_that_are_filled_in_are_told_and_notes_survive():
    alive = opened(LAB, log=None, resume=False)
    optimizer = opened(LAB)
    points = optimizer.ask(4)
    assert alive.ask(4) == points and sheet().columns[-1] == "id"
    table = sheet().assign(value=[3.5, None, 1.25, None], note='"dry";\n=ok')
    table.loc[3, "status"] = "failed"
    table.to_csv(LOG, index=False, sep=";", decimal=",", float_format="%.17g", encoding="cp1252")
    alive.tell([3.5, 1.25, np.nan], points=[points[0], *points[2:]])
    assert (optimizer.nfev, optimizer.result.fun, optimizer.pending) == (3, 1.25, [points[1]])
    assert optimizer.ask(4) == alive.ask(4)
    optimizer.tell(2.5, points=points[1])
    table = pd.read_csv(LOG, sep=";", decimal=",")
    assert list(table["status"]) == ["ok"] * 3 + ["failed"] + ["pending"] * 4 and table["value"][1] == 2.5
    assert list(table["note"][:4]) == ['"dry";\n=ok'] * 4


@pytest.mark.parametrize("algo", ["auto", "de:pop=8"])
@pytest.mark.parametrize("space", [[(-5, 9)] * 3, BOX])
def test_pending_rows_outlive_another_space_or_seed(algo, space):
    first = opened(algo=algo)
    points = first.ask(8)
    first.tell([bowl(x) for x in points[:5]], points=points[:5])
    later = lambda: opened(space, algo, max_evals=30, seed=2)  # noqa: E731
    assert np.array_equal(later().pending, points[5:]) and len(later().ask(2)) == 2
    optimizer = later()
    optimizer.tell([bowl(x) for x in optimizer.pending])
    while not optimizer.done:
        optimizer.tell([bowl(x) for x in optimizer.ask()])
    assert later().nfev == len(sheet()) == 30 and sheet()["id"].is_unique and sheet()["resumed_at"].nunique() == 2


@pytest.mark.parametrize("log", [LOG, None])
def test_the_id_of_a_frame_decides(log):
    optimizer = opened(LAB, log=log, resume=bool(log))
    table = pd.DataFrame(optimizer.ask(4)).assign(id=optimizer.pending_ids, value=[4, 3, None, 1], who="Ann")
    table.loc[0, ["temp", "ph"]] = table.loc[2, ["temp", "ph"]]
    for _ in range(2):
        optimizer.tell(table)
        assert (optimizer.nfev, optimizer.pending_ids) == (3, [2])
    for harm, cause in (
        ({"value": 7}, "another value"),
        ({"id": [0, 1, 2, 9]}, "id 9 is pending"),
        ({"id": 2}, "two rows"),
    ):
        with pytest.raises(InputError, match=cause):
            optimizer.tell(table.fillna(2).assign(**harm))
    optimizer.tell(pd.DataFrame({"temp": [50], "ph": 7, "salt": "KCl", "value": 0.5, "id": None}))
    assert (optimizer.nfev, optimizer.pending_ids) == (4, [2])
    optimizer.tell(pd.DataFrame({"id": [2], "value": [0.25]}))
    assert optimizer.result.x["temp"] == table["temp"][2] and not optimizer.pending


def test_a_sheet_that_is_told_again_leaves_the_next_round_pending():
    optimizer = opened()
    points = optimizer.ask(4).round(2)
    optimizer.tell([bowl(x) for x in points], points=points)
    waiting = optimizer.ask(4)
    opened().tell([bowl(x) for x in points], points=points)
    assert optimizer.nfev == 4 and np.array_equal(optimizer.ask(), waiting)


def test_a_point_that_was_set_just_past_a_bound_is_logged_as_it_was_set():
    optimizer = opened(LAB)
    (point,) = optimizer.ask(1)
    with pytest.raises(InputError, match=r"90\.5 for coordinate 1"):
        optimizer.tell(1.0, points=point | {"ph": 90.5})
    optimizer.tell(1.0, points=point | {"ph": 9.05})
    assert list(sheet()["ph"]) == [9.05] and opened(LAB).result.x["ph"] == 9


def test_constraints_are_computed_for_rows_that_are_filled_in_or_copied():
    limit = NonlinearConstraint(lambda x: x[:2], -9, 9)
    opened(constraints=limit).ask(2)
    table = sheet().assign(value=[1.0, 2.0])
    pd.concat([table, table[:1]]).to_csv(LOG, index=False)
    opened(constraints=limit).ask(1)
    assert sheet()["constraint0[1]"][:3].equals(sheet()["x1"][:3]) and sheet()["id"].is_unique
    assert opened(constraints=limit).nfev == 3


def test_optimizers_that_ask_at_once_get_different_points():
    with ThreadPoolExecutor(4) as threads:
        points = list(threads.map(lambda each: each.ask(2), [opened(algo="random", seed=None) for _ in range(4)]))
    assert len(np.unique(np.vstack(points), axis=0)) == len(sheet()) == 8


def test_a_call_that_cannot_write_changes_nothing(monkeypatch):
    optimizer = opened()
    optimizer.ask(4)
    before = LOG.read_bytes()

    def refuse(*paths):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
        patch.setattr("metaopt.files.atomic.sync", refuse)
        optimizer.tell([1, 2, 3, 4])
    assert LOG.read_bytes() == before and optimizer.nfev == 0
    optimizer.tell([1, 2, 3, 4])
    assert opened().nfev == 4


def test_minimize_and_an_optimizer_go_on_from_each_other():
    metaopt.minimize(bowl, BOX, "de", max_evals=10, log=LOG)
    optimizer = opened()
    optimizer.tell(0.0, points=optimizer.ask(2)[0] * 0 + 1)
    assert metaopt.minimize(bowl, BOX, "de", max_evals=20, log=LOG, resume=True).fun == 0
    assert (optimizer.nfev, len(optimizer.pending), len(sheet())) == (20, 1, 21) and sheet()["id"].is_unique


def test_every_kind_of_variable_comes_back_from_the_log_as_a_frame():
    space = {
        "model": Choice({"a": {"c": metaopt.Real(1, 9, log=True)}, "b": {"kind": Choice([None, "x", True])}}),
        "dose": metaopt.Real(0, 1, step=0.05),
        "mix": metaopt.Weights(3),
        "order": metaopt.Permutation(3),
    }
    points = opened(space).ask(8)
    opened(space).tell(pd.read_csv(LOG).drop(columns="id").assign(value=range(8)))
    optimizer = opened(space)
    assert (optimizer.nfev, optimizer.pending, len(sheet())) == (8, [], 8)
    assert optimizer.result.x["model"] == points[0]["model"] and len(optimizer.ask(2)) == 2


def test_pending_rows_need_only_their_ids():
    points = opened().ask(4)
    sheet()[["x0", "x1", "x2", "value", "status", "id"]].assign(value=[1, None, None, None]).to_csv(LOG, index=False)
    assert np.array_equal(opened().pending, points[1:]) and len(opened().ask(1)) == 1
    opened().tell([2, 3, 4, 5])
    assert (opened().nfev, opened().pending_ids) == (5, []) and sheet()["id"].is_unique


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_jobs_that_are_killed_at_any_moment_lose_nothing_that_they_have_told():
    script = """if True:
        import metaopt
        optimizer = metaopt.Optimizer([(-5, 5)] * 3, "random", max_evals=9999, seed=1, log="lab.csv", resume=True)
        while True:
            (point,) = optimizer.ask(1)
            optimizer.tell(point[0], points=point)
            print(repr(float(point[0])), flush=True)
    """
    told = []
    for pause in 0.003, 0.011:
        with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as job:
            told.append(float(job.stdout.readline()))
            time.sleep(pause)
            job.kill()
            told += map(float, job.stdout.readlines())
    optimizer = opened(algo="random", max_evals=9999)
    assert set(told) <= set(sheet()["value"]) and len(optimizer.ask(1)) == 1
    assert len(set(told)) == len(told) <= optimizer.nfev <= len(told) + 2 and sheet()["id"].is_unique


def test_points_may_have_further_keys_and_the_log_itself_may_be_told():
    optimizer = opened(LAB)
    points = [point | {"who": "Ann"} for point in optimizer.ask(3)]
    optimizer.tell([np.inf, 2], points=points[1:])
    optimizer.tell(1, points=points[0])
    optimizer.tell(sheet())
    assert (optimizer.nfev, list(sheet()["value"])) == (3, [1, np.inf, 2])


def test_a_callbacks_stop_outlasts_an_edit_of_the_log():
    optimizer = opened(algo="de:pop=4", callback=lambda result: True)
    optimizer.tell([bowl(x) for x in optimizer.ask()])
    sheet().assign(note="x").to_csv(LOG, index=False)
    assert optimizer.done and optimizer.result.status == "callback"


def test_ids_say_which_pending_points_were_told():
    optimizer = Optimizer(BOX, max_evals=20, seed=1)
    first, _ = optimizer.ask(2)
    ids = optimizer.pending_ids
    optimizer.tell([2.0, 1.0], [first, np.zeros(3)], ids=[ids[1], None])  # the nearest would have been the first
    assert optimizer.pending_ids == ids[:1]
    assert optimizer.nfev == 2
    with pytest.raises(InputError, match="as many points"):
        optimizer.tell([1.0], ids=ids[:1])


def test_a_script_that_got_fewer_points_than_it_asked_for_goes_on_like_a_live_one():
    space = {"a": metaopt.Integer(0, 2), "c": Choice(["x", "y"])}
    options = {"algo": "bo", "max_evals": 24, "seed": 0}
    alive = opened(space, log=None, resume=False, **options)
    noise = np.random.default_rng(0)
    counts = []
    for _ in range(4):
        points = alive.ask(4)
        assert opened(space, **options).ask(4) == points
        values = [point["a"] + noise.normal() for point in points]
        alive.tell(values)
        opened(space, **options).tell(values)
        counts.append(len(points))
    assert min(counts[:-1]) < 4


def test_notes_among_the_variables_outlast_a_wider_range():
    opened(LAB).ask(4)
    table = pd.read_csv(LOG).assign(value=[1.0, 2.0, 3.0, None])
    table.insert(0, "note", ["cloudy", "", "two\nlines", "still\nrunning"])
    table.to_csv(LOG, index=False)
    wider = opened(LAB | {"ph": (4, 11)})
    wider.ask(2)
    wider.tell([4.0, 5.0, 6.0])
    table = pd.read_csv(LOG)
    assert table["value"].tolist() == [1, 2, 3, 4, 5, 6] and table["note"][3] == "still\nrunning"


def test_a_variable_that_an_option_has_lost_is_not_taken_for_notes():
    opened({"m": Choice({"a": {"x": metaopt.Real(0, 1), "y": metaopt.Real(0, 1)}, "b": {}})}, "random").ask(10)
    with pytest.raises(InputError, match=r"column m\.a\.y, which is no variable"):
        opened({"m": Choice({"a": {"x": metaopt.Real(0, 1)}, "b": {}})})


@pytest.mark.parametrize(
    ("column", "typed", "advice"),
    [("value", "lost", "row 2.*write failed as its status"), ("salt", "kcl", "row 2.*which has NaCl, KCl")],
)
def test_a_slip_in_the_sheet_is_refused_with_what_would_work(column, typed, advice):
    opened(LAB).ask(1)
    sheet().assign(**{column: typed}).to_csv(LOG, index=False)
    with pytest.raises(InputError, match=advice):
        opened(LAB)


def test_a_new_variable_joins_a_campaign_once_its_column_is_filled_in():
    opened(LAB).ask(4)
    sheet().assign(value=[1, 2, 3, None]).to_csv(LOG, index=False)
    wider = LAB | {"hours": (1, 5)}
    with pytest.raises(InputError, match=r"lacks the columns \(hours\).*add its column"):
        opened(wider)
    sheet().assign(hours=2).to_csv(LOG, index=False)
    lab = opened(wider)
    lab.ask(2)
    assert lab.nfev == 3 and lab.pending_ids == [3, 4, 5] and lab.result.x["hours"] == 2
