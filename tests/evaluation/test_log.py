import math
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from contextlib import closing, suppress
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.optimize import NonlinearConstraint

import metaopt
from metaopt import Binary, Choice, InputError, Integer, Permutation, Problem, Real
from metaopt.evaluation.log import Log

BOX = [(-5, 5)] * 3
LOG = Path("evals.csv")


class Bowl:
    """Keeps its calls where no fingerprint sees them, so that all bowls are one function to a log."""

    def __init__(self, stop_at=math.inf):
        self.hidden = threading.local()
        self.hidden.points = []
        self.hidden.stop_at = stop_at

    @property
    def points(self):
        return self.hidden.points

    def __call__(self, x):
        if len(self.points) == self.hidden.stop_at:
            raise KeyboardInterrupt
        self.points.append(tuple(x))
        return float(((x - 1) ** 2 - np.cos(5 * x)).sum())


def run(fun, algo="de", bounds=BOX, **options):
    with suppress(KeyboardInterrupt):
        return metaopt.minimize(fun, bounds, algo, **{"max_evals": 120, "log": LOG, "resume": True} | options)


def rows():
    return pd.read_csv(LOG, converters=dict.fromkeys(["x0", "x1", "x2", "value"], lambda text: float(text or "nan")))


def test_each_row_is_on_the_disk_before_the_next_call():
    fun, seen = Bowl(), []
    result = run(lambda x: seen.append(LOG.read_text().count("\n")) or fun(x), resume=False)
    assert seen == list(range(1, 121))
    assert list(rows().columns[:6]) == ["x0", "x1", "x2", "value", "status", "seconds"]
    assert list(map(tuple, rows()[["x0", "x1", "x2"]].to_numpy())) == fun.points
    assert rows()["value"].min() == result.fun and set(rows()["status"]) == {"ok"}


@pytest.mark.parametrize("algo", ["auto", "de"])
def test_a_run_that_is_broken_off_again_and_again_equals_an_unbroken_one(algo):
    whole, parts = Bowl(), [Bowl(stop) for stop in (3, 40, 1, 50, math.inf)]
    expected = run(whole, algo, seed=3, log=None, resume=False)
    run(parts[0], algo, seed=3)
    *_, found = [run(part, algo) for part in parts[1:]]  # the log knows the seed
    assert [point for part in parts for point in part.points] == whole.points
    assert (found.fun, found.nfev, found.seed) == (expected.fun, 120, 3)


@pytest.mark.filterwarnings("ignore:the last line of the log")
@settings(max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.floats(0, 1), st.sampled_from([b"", b"\0\0\0"]))
def test_a_log_that_is_torn_anywhere_costs_only_the_torn_rows(share, padding):
    LOG.unlink(missing_ok=True)
    expected = run(Bowl(), seed=1, max_evals=12)
    whole, kept = rows(), LOG.read_bytes()[: int(share * LOG.stat().st_size)]
    LOG.write_bytes(kept + padding)
    assert run(fun := Bowl(), seed=1, max_evals=12).fun == expected.fun
    assert rows()["value"].equals(whole["value"]) and len(fun.points) <= 13 - kept.count(b"\n")


@pytest.mark.parametrize("change", [{"max_evals": 900}, {"seed": 2}, {"algo": "cmaes"}, {"algo": "auto"}])
def test_under_other_settings_the_logged_points_count_and_none_is_evaluated_again(change):
    options = {"algo": "lshade", "seed": 1, "max_evals": 200} | change
    run(first := Bowl(100), "lshade", seed=1, max_evals=200)
    saved = LOG.read_bytes()
    result = run(second := Bowl(), **options)
    assert result.nfev == len(rows()) == 100 + len(second.points) == options["max_evals"]
    assert len(set(first.points) & set(second.points)) <= (options["algo"] == "auto")  # its check for noise
    assert result.fun == rows()["value"].min() < rows()["value"][:100].min()
    LOG.write_bytes(saved)
    run(Bowl(55), **options)
    assert run(Bowl(), **options).fun == result.fun  # the continued run can itself be resumed exactly


def test_a_finished_run_makes_no_call_and_replay_calls_no_callback():
    first = run(Bowl())
    assert run(Bowl(0), callback=pytest.fail).fun == first.fun == run(Bowl(0), max_evals=50).fun


def test_every_kind_of_variable_and_output_comes_back():
    options = Choice(["=1+1", "a,\nb", None, math.sin, 1, "1"])
    space = {"value": Real(1e-3, 1, log=True), "n": Integer(1, 9), "c": options, "b": Binary(2), "p": Permutation(3)}
    calls = []

    def outputs(p):
        calls.append(p)
        return [p["value"] - 0.1, p["n"] - 3, math.nan if len(calls) < 3 else p["p"][0]], [p["b"].sum() - 1]

    limit = NonlinearConstraint(lambda p: [p["n"], p["p"][1]], -np.inf, 7)
    problem = Problem(outputs, space, residuals=True, n_constraints=1, constraints=limit)
    first, again = run(problem, bounds=None), run(problem, bounds=None)
    assert len(calls) == 121  # with a check, since the function holds other `calls` now
    assert np.array_equal(first.row, again.row) and first.fun == again.fun
    assert {"value (variable)", "p[2]", "residual[2]", "g[0]", "constraint0[1]"} < set(rows().columns)
    assert "'=1+1 #0" in set(rows()["c"]) and LOG.read_text().count("\n") == 121
    assert list(rows()["status"][:3]) == ["invalid", "invalid", "ok"]
    assert rows()["value"][2] == pytest.approx(sum(rows()[f"residual[{k}]"][2] ** 2 for k in range(3)))


def test_several_objectives_are_logged_by_name_and_give_their_front_again():
    options = {"algo": "nsga2", "objectives": {"error": "min", "x0": "max"}}
    first, again = (run(lambda x: (x @ x, x[0]), **options) for _ in range(2))
    assert np.array_equal(again.fun, first.fun) and rows()["x0"].equals(rows()["x0 (variable)"])
    assert "error (objective)" in rows()


@pytest.mark.parametrize("options", [{}, {"vectorized": True}])
def test_a_compiled_or_vectorised_objective_is_logged(options):
    fun = (lambda points: points.sum(axis=1)) if options else numba.njit(lambda x: x[0])
    assert run(fun, **options).fun == rows()["value"].min() and len(rows()) == 120


@pytest.mark.parametrize(
    ("harm", "options", "cause"),
    [
        (bytes, {"resume": False}, "exists already"),
        (bytes, {"bounds": [(-5, 5)] * 4}, r"lacks the columns \(x3\).*add its column"),
        (bytes, {"bounds": [(6, 7)] * 3}, "none of its rows"),
        (bytes, {"bounds": [(-5, 5)] * 2}, "column x2, which is no variable"),
        (bytes, {"integrality": True}, "another space"),
        (bytes, {"n_constraints": 1}, r"lacks the columns \(g\[0\]\)"),
        (lambda text: text.replace(b"seconds", b"g[0]"), {}, r"\(g\[0\]\), which are no outputs"),
        (lambda text: b"my notes", {}, "has the columns"),
        (lambda text: text.replace(b",ok,", b",spilt,", 1), {}, "row 2: its status is 'spilt'"),
        (lambda text: text.replace(b"seconds", b"value"), {}, "two columns called value"),
        (lambda text: text + b"1,1,50,2,ok\n", {}, "row 7: it has 50.0 for coordinate 2"),
        (lambda text: text + b'1,1,1,"1,234",ok\n', {}, "decimals or thousands"),
        (lambda text: text.replace(b",ok,", b"x,ok,", 1), {}, "damaged in row 2"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_and_left_alone(harm, options, cause):
    run(Bowl(5))
    LOG.write_bytes(before := harm(LOG.read_bytes()))
    with pytest.raises(InputError, match=cause):
        run(Bowl(), **options)
    assert LOG.read_bytes() == before


def test_a_log_that_a_spreadsheet_has_rounded_still_serves():
    run(Bowl(60))
    LOG.write_text(rows().to_csv(index=False, float_format="%.12g").rstrip(), "utf-8-sig")
    assert run(fun := Bowl()).nfev == len(rows()) == 120 and len(fun.points) == 60


def test_rows_and_notes_that_the_user_added_are_kept():
    run(Bowl(20))
    own = pd.DataFrame([{"x0": 1, "x1": 1, "x2": 1, "value": -9.0, "remark": "from the old study"}])
    pd.concat([rows(), own]).to_csv(LOG, index=False)
    assert run(Bowl(), noisy=False).fun == -9 and len(rows()) == 120 and rows()["remark"][20] == "from the old study"


def test_a_run_that_fails_at_once_leaves_no_file_in_the_way():
    with pytest.raises(ZeroDivisionError):
        run(lambda x: 1 / 0, resume=False)
    assert not LOG.exists()


def saved(separator=",", decimal=".", encoding="utf-8", above="", change=lambda table: table, **options):
    def save():
        text = change(rows()).to_csv(sep=separator, decimal=decimal, **{"index": False} | options)
        LOG.write_bytes((above + text).encode(encoding))

    return save


@pytest.mark.parametrize(
    "save",
    [
        saved(";", ",", "cp1252", change=lambda table: table.assign(note="Müller's; 5 µl,\nspäter geprüft")),
        saved("\t", encoding="utf-16"),
        saved(above="Study 7\n\n", lineterminator="\r"),
        saved(change=lambda table: table[table.columns[::-1]]),
        saved(change=lambda table: table.rename(columns=str.upper)),
        saved(index=True, quoting=1),
    ],
)
def test_a_log_in_any_usual_form_resumes_exactly_and_again(save):
    expected = run(Bowl(), seed=1, max_evals=40, log=None, resume=False)
    run(Bowl(20), seed=1, max_evals=40)
    save()
    had_note = b"ller" in LOG.read_bytes()
    run(Bowl(10), max_evals=40)
    assert run(fun := Bowl(), max_evals=40).fun == expected.fun and len(fun.points) == 10
    assert LOG.read_text("utf-8").count("Müller's; 5 µl,\nspäter") == 20 * had_note


def test_options_stay_apart_when_a_spreadsheet_respells_them():
    space = {"flag": Choice([True, False]), "dose": Choice([0.1, 1.0]), "lot": Choice(["01", "1", "a\nb", "a\\nb"])}
    problem = Problem(lambda p: p["flag"] + p["dose"] + len(p["lot"]), space)
    first = run(problem, "random", None, max_evals=200, noisy=False)
    LOG.write_text(LOG.read_text().replace("True", "TRUE").replace("False", "FALSE").replace(",1.0,", ",1,"))
    with closing(Log(LOG, problem, [1], resume=True)) as log:
        assert len(np.unique(log.past.points, axis=0)) == first.nfev == 16


def test_another_space_goes_on_from_the_rows_that_fit():
    cost = lambda p: (p["x"] - 1) ** 2 + len(p["c"])  # noqa: E731
    run(cost, "random", {"x": (-5, 5), "c": Choice(["aa", "bbb"])}, max_evals=30, seed=1, noisy=False)
    fitting = ((rows()["x"] >= 0) & (rows()["c"] == "aa")).sum()
    space = {"c": Choice(["z", "aa"]), "x": (0, 9)}
    with pytest.warns(metaopt.InputWarning, match=f"{30 - fitting} of the rows"):
        result = run(cost, "random", space, max_evals=30, noisy=False)
    assert f"{fitting} values came from the log" in result.message and result.x["c"] == "z"
    assert list(rows()["id"]) == list(range(60 - fitting))


@pytest.mark.parametrize("status", ["error", "Failed", "invalid"])
def test_a_row_that_is_marked_as_failed_cannot_win(status):
    run(Bowl(20))
    LOG.write_bytes(LOG.read_bytes() + f"1,1,1,-99,{status}".lower().encode())
    assert run(Bowl(), noisy=False).fun > -9 and rows()["value"][20] == -99


def test_a_second_run_in_this_process_is_kept_out_also_after_the_log_was_read():
    def look(result):
        rows()
        with pytest.raises(InputError, match="another run is writing"):
            run(Bowl())
        return True

    assert run(Bowl(), callback=look).status == "callback"


def test_a_log_without_ids_gets_them_and_its_variable_called_id_is_kept():
    LOG.write_text("id,value,status,seconds,error,seed,resumed_at,space,note\n0.5,0.25,ok,,,,,,mine\n")
    run(lambda p: p["id"] ** 2, "random", {"id": (0, 1)}, max_evals=3, noisy=False)
    assert list(rows()["id"]) == [0, 1, 2] and rows().columns[-1] == "id"
    assert (rows()["id (variable)"][0], rows()["note"][0]) == (0.5, "mine")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_kill_repeats_only_the_calls_under_way_and_a_second_run_is_kept_out():
    script = """if True:
        import os, time, metaopt, numpy as np
        def cost(x):
            if os.path.getsize("evals.csv") > 1500:
                print(flush=True)
                time.sleep(60)
            with open("calls", "a") as file:
                print(x[0], file=file)
            return ((x - 1) ** 2 - np.cos(5 * x)).sum()
        metaopt.minimize(cost, [(-5, 5)] * 3, "de", max_evals=120, workers=2, log="evals.csv")
    """
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as first:
        first.stdout.readline(), first.stdout.readline()
        try:
            with pytest.raises(InputError, match="another run is writing"):
                run(Bowl())
        finally:
            first.send_signal(signal.SIGKILL)
    assert run(fun := Bowl(), batch=2).nfev == 120
    assert len(fun.points) + len(Path("calls").read_text().split()) == 121  # with a check of the other function


def test_reading_a_log_takes_less_memory_than_its_text():
    run(Bowl(10))
    header, *lines = LOG.read_bytes().splitlines(keepends=True)
    LOG.write_bytes(b"".join([header, *lines * 2000]))
    Log(LOG, Problem(sum, BOX), [1], resume=True).close()  # which imports what it needs
    tracemalloc.start()
    try:
        with closing(Log(LOG, Problem(sum, BOX), [1], resume=True)) as log:
            peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(log.past.points) == 20_000 and peak < LOG.stat().st_size


def test_an_output_with_spaces_around_its_name_keeps_one_column():
    for budget in 5, 10:
        result = run(lambda x: {"value": x @ x, " load ": x[0]}, max_evals=budget)
    for table in rows(), result.evaluations:
        assert [name for name in table if "load" in name] == ["load"] and table["load"].count() == 10
