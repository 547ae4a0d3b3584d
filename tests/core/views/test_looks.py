import io
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from pymoo.indicators.hv import HV

import metaopt
from metaopt import Binary, Choice, InputError, Integer, Permutation, Real, minimize
from metaopt.core.views.front_figure import hypervolumes

QUICK = {"algo": "random", "max_evals": 40, "seed": 1}
ODD = r"$\no$ <b>"  # which mathtext cannot parse


def drawn(axes, label):
    (artist,) = [each for each in [*axes.lines, *axes.collections] if each.get_label().startswith(label)]
    return artist.get_xydata() if hasattr(artist, "get_xydata") else artist.get_offsets()


def test_the_figure_has_the_evaluations_and_leaves_matplotlib_and_users_names_alone():
    def fun(p):
        return np.nan if p["rate"] > 0.3 else 9 + np.log10(p["rate"])

    space = {"rate": Real(1e-4, 1, log=True), ODD: Choice([ODD, "b"]), "tour": Permutation(5), "mask": Binary(6)}
    result = minimize(fun, space, **QUICK)
    style = dict.copy(matplotlib.rcParams)
    figure = result.plot()
    figure.savefig(io.BytesIO(), dpi=20)
    assert dict.copy(matplotlib.rcParams) == style
    assert "matplotlib.pyplot" not in sys.modules or not sys.modules["matplotlib.pyplot"].get_fignums()
    assert [text.get_text() for text in figure.findobj(Text)].count(ODD) >= 2
    convergence, tour, mask, rate, _ = figure.axes
    table = result.evaluations
    assert_array_equal(drawn(convergence, "best so far"), result.history)
    assert_array_equal(drawn(rate, "evaluations"), table[["rate", "value"]].dropna())
    assert_array_equal(drawn(rate, "failed")[:, 0], table["rate"][table["value"].isna()])
    assert rate.get_xscale() == "log"
    assert_array_equal(tour.lines[0].get_ydata(), result.x["tour"])
    assert f"has {result.x['mask'].sum()} of 6" in mask.get_title("left")


@pytest.mark.parametrize(("first", "off"), [([0.5, 0.8, 0.7, 0.6, 0.9], 0), ([0.5, 0.8, -1e6, 0.6, 0.9], 1)])
def test_only_outliers_are_off_the_scale_though_the_search_converges_at_once(first, off):
    values = [*first, *np.linspace(0.95, 0.951, 35)]
    optimizer = metaopt.Optimizer([(0, 1)], maximize=True, noisy=False)
    optimizer.tell(values, np.linspace(0, 1, 40)[:, None])
    assert len(drawn(optimizer.result.plot().axes[0], "evaluations")) == 40 - off


def test_of_many_variables_it_draws_a_few_and_prints_a_few():
    result = minimize(np.sum, [(0, 1)] * 200, **QUICK)
    assert [axes.get_xlabel() for axes in result.plot(["x7", "x199"]).axes[2:]] == ["x7", "x199"]
    with pytest.raises(InputError, match="x200"):
        result.plot("x200")
    assert len(str(result)) < 300 and "(200 in all)" in str(result) and f"{result.fun:.10g}" in repr(result)


def test_a_nested_choice_is_drawn_by_its_options_and_over_whole_ranges():
    leaf = {"min_samples_in_a_leaf": Integer(1, 30, log=True), "depth": Choice([None, Integer(2, 9)])}
    wide = {"C": Real(1e-3, 1e3, log=True)} | {f"w{k}": Real(0, 1) for k in range(9)}
    space = {"model": Choice({"tree": leaf, "wide": wide})}
    result = minimize(len, space, "random", max_evals=4, seed=1)
    labels = ["model", "model.tree.\nmin_samples_in_a_leaf", "model.tree.depth", "model.tree.depth.\nInteger"]
    assert [axes.get_xlabel() for axes in result.plot("model.tree").axes[1:]] == labels[1:]
    assert [axes.get_xlabel() for axes in result.plot().axes[1:4]] == labels[:3]
    low, high = result.plot("model.wide.C").axes[1].get_xlim()
    assert low < 1e-3 and high > 1e3


def test_whole_options_stay_whole_in_the_table_where_some_are_missing():
    space = {"model": Choice({"forest": {"trees": Choice([4, 8])}, "none": {}})}
    assert minimize(len, space, **QUICK).evaluations["model.forest.trees"].dtype == "Int64"


def test_a_front_has_its_knee_and_the_hypervolumes_that_pymoo_finds():
    senses = {ODD: "min", "gain": "max"}
    result = minimize(lambda x: (x[0], np.sqrt(x[0]) - x[1]), [(0, 1)] * 2, objectives=senses, max_evals=60, seed=1)
    assert_array_equal(drawn(result.plot().axes[0], "knee"), [result.fun[result.pick()]])
    costs = result.evaluations[list(senses)].to_numpy() * [1, -1]
    counts, volumes = hypervolumes(result.table, np.array([1.1, 0.5]))
    assert counts[-1] == 60
    assert_allclose(volumes, [HV(np.array([1.1, 0.5]))(costs[:count]) for count in counts])
    assert len(str(result).splitlines()) == 8 and len(str(result)) < 500
    assert "<b>" not in result._repr_html_() and "&lt;b&gt;" in result._repr_html_()


def test_a_fit_has_its_readings_its_curve_and_its_residuals():
    x = np.arange(6.0)
    y = np.array([0.1, 2, np.nan, 6.2, 7.9, 10])
    fit = metaopt.curve_fit(lambda x, **p: p["<a>"] * x, x, y, {"<a>": (0, 9)}, seed=1)
    top, bottom = fit.plot().axes
    assert_array_equal(drawn(top, "readings"), np.delete(np.column_stack([x, y]), 2, axis=0))
    assert_allclose(drawn(top, "fit")[-1], [5, 5 * fit.x["<a>"]])
    assert_allclose(drawn(bottom, "readings")[:, 1], np.delete(y - fit.x["<a>"] * x, 2))
    assert top.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(fit.predict(5.0)[2])
    assert "&lt;a&gt;" in fit._repr_html_() and repr(fit).startswith("parameter")


def test_a_notebook_gets_one_bar_and_is_told_how_to_keep_an_interrupted_run(monkeypatch):
    shown = []
    monkeypatch.setattr("IPython.display.DisplayHandle.display", lambda _, data, raw: shown.append("new"))
    monkeypatch.setattr("IPython.display.DisplayHandle.update", lambda _, data, raw: shown.append(data))
    monkeypatch.setattr("metaopt.files.messages._CELL_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", type("Stream", (io.StringIO,), {"__module__": "ipykernel.iostream"})())
    calls = iter(range(7))

    def fun(x):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return x[0]

    with pytest.raises(KeyboardInterrupt, match="last_value") as stopped:
        minimize(fun, [(0, 1)], progress=True, **QUICK)
    assert len(stopped.value.result.evaluations) == 7
    assert shown.count("new") == 1 and "<progress value=" in shown[1]["text/html"] and shown[-1] == {"text/plain": ""}
