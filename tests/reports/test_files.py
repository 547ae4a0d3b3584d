import csv
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from scipy.stats import f_oneway, rankdata

from metaopt import InputError
from metaopt.analysis.curves import Curves
from metaopt.analysis.effects import Effects
from metaopt.analysis.ranking import Ranking
from metaopt.experiments.runs import Design, Varied
from metaopt.reports.report import write_report

NAMES = ["<script>document.title='ran'</script>", "_my_algo_", "$x^2$ & 5%", "a|b", "=1+1", r"[*\bad{}~#"]
PROBLEM = "<b>f</b>_$1$"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def folder(experiment, tmp_path_factory):
    random = np.random.default_rng(0)
    values = {name: place + random.random(8) for place, name in enumerate(NAMES)}
    values[NAMES[-1]][0] = np.nan
    columns = {
        "optimum": 0.0,
        "cpu_seconds": 0.5,
        "held_out_mae": np.arange(96.0),
        "pop_$": np.arange(96) % 3,
        "rate": np.arange(96) % 2,
    }
    results = experiment(
        {PROBLEM: values, "sphere": values},
        columns,
        varied=[Varied("pop_$"), Varied("rate")],
        labels={"mae": "MAE (mean absolute error)"},
        design=Design(directions={"mae": "lower"}),
        title=NAMES[0],
        control=NAMES[2],
    )
    return write_report(results, tmp_path_factory.mktemp("report")).page.parent


def test_the_page_is_self_contained_and_names_stay_text(folder):
    page = Page((folder / "report.html").read_text(encoding="utf-8"))
    assert {*NAMES, PROBLEM} <= set(page.texts)
    assert "script" not in {tag for tag, _ in page.tags}
    links = [found[key] for _, found in page.tags for key in ("src", "href") if key in found]
    assert all(link.startswith(("#", "data:")) for link in links)
    assert sum(link.startswith("data:") for link in links) == len(list(folder.glob("figures/*.pdf"))) == 6


@pytest.mark.parametrize("figure", ["ranks", "boxes", "convergence", "targets"])
def test_names_stay_text_in_figures(folder, figure):
    texts = [text.strip() for text in ElementTree.parse(folder / "figures" / f"{figure}.svg").getroot().itertext()]
    assert set(NAMES[1:]) <= {text.removesuffix(" *").removesuffix(" (control)") for text in texts}


def test_names_stay_text_in_markdown(folder):
    html = MarkdownIt().enable("table").render((folder / "tables/medians.md").read_text(encoding="utf-8"))
    assert {*NAMES, PROBLEM} <= set(Page(html).texts)


def test_no_cell_is_a_formula(folder):
    cells = [
        cell for path in folder.rglob("*.csv") for row in csv.reader(path.read_text().splitlines()) for cell in row
    ]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.startswith("=")]


def test_latex_escapes_names(folder):
    assert r"\_my\_algo\_" in (folder / "tables/ranking.tex").read_text(encoding="utf-8")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_the_tables_and_figures_compile_in_latex(folder, tmp_path):
    body = [path.read_text(encoding="utf-8") for path in folder.glob("tables/*.tex")]
    body.append(rf"\includegraphics[width=\linewidth]{{{folder}/figures/ranks.pdf}}")
    document = [r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}", *body, r"\end{document}"]
    (tmp_path / "paper.tex").write_text("\n".join(document), encoding="utf-8")
    run = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL
    )
    assert run.returncode == 0, run.stdout[-1000:]
    assert b"too large" not in run.stdout


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_page_in_a_browser_at_desktop_and_phone_width(folder, tmp_path):
    frames = "".join(
        f'<iframe width={width} src="{(folder / "report.html").as_uri()}"></iframe>' for width in (1200, 375)
    )
    script = """onload = () => document.body.textContent = [...document.querySelectorAll("iframe")].map(frame => {
        const page = frame.contentDocument, root = page.documentElement;
        const loaded = [...page.images].filter(image => image.naturalWidth);
        return `[images ${loaded.length}, scripts ${page.scripts.length}, `
            + `overflow ${root.scrollWidth - root.clientWidth}, title ${page.title.length}]`;
    }).join("")"""
    (tmp_path / "probe.html").write_text(f"<!DOCTYPE html><body><script>{script}</script>{frames}")
    options = "--headless --no-sandbox --disable-gpu --disable-background-networking --allow-file-access-from-files"
    command = ["chromium", *options.split(), f"--user-data-dir={tmp_path}/profile", "--dump-dom"]
    found = subprocess.run([*command, (tmp_path / "probe.html").as_uri()], capture_output=True, text=True, timeout=120)
    assert (
        re.findall(r"\[images.*?\]", found.stdout) == [f"[images 6, scripts 0, overflow 0, title {len(NAMES[0])}]"] * 2
    )


def test_held_out_metrics_mark_the_best(folder):
    table = (folder / "tables/held-out.md").read_text(encoding="utf-8")
    assert "MAE ↓" in table
    assert "**3.500**" in table


def test_the_summary_is_in_the_users_sign(experiment, tmp_path):
    write_report(experiment({"p": {"a": [1.0, 2, 3, 4, 10]}}, {"maximize": True}), tmp_path, plots=False)
    row = pd.read_csv(tmp_path / "tables/summary.csv").iloc[0]
    assert row[["best", "q1", "median", "q3", "worst", "mean"]].tolist() == [10, 2, 3, 4, 1, 4]


def test_a_new_report_leaves_nothing_stale(experiment, folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "figures/mine.svg").touch()
    write_report(experiment({"p": {"a": [1.0]}}), tmp_path, plots=False)
    assert [path.name for path in tmp_path.glob("figures/*")] == ["mine.svg"]
    assert {path.stem for path in tmp_path.glob("tables/*.md")} == {"medians", "details"}


@pytest.mark.parametrize(
    "values",
    [
        {"p": {"a": [0.0]}},
        {"p": {"a": [np.nan], "b": [np.nan]}},
        {"p": {"a": [-1e300, 1e-300], "b": [np.nan, np.nan]}, "q": {"a": [np.nan] * 2, "b": [np.nan, 3.0]}},
        {"p": {"a": [2.0] * 3, "b": [2.0] * 3}, "q": {"c": [1.0]}},
    ],
)
@pytest.mark.filterwarnings("error")
def test_odd_experiments_are_reported_without_a_warning(experiment, tmp_path, values):
    page = write_report(experiment(values), tmp_path).page.read_text(encoding="utf-8")
    assert not re.search(r"\b(nan|inf)\b", " ".join(Page(page).texts))


def test_curves_follow_the_histories_and_count_failures(experiment):
    ranked = Ranking(experiment({"p": {"a": [0.0, 0.0, 0.0, np.nan]}}, {"optimum": 0.0}))
    curves = Curves(ranked, ["a"])
    median, share = curves.quartiles("p", "a")[1], curves.share_of_targets("a", ["p"])
    assert median.tolist() == np.select([curves.evals < 40, curves.evals < 700], [100, 1], 0).tolist()
    assert share[[0, -1]] == pytest.approx([0.75 / 51, 0.75])


def test_a_sweeps_effects_find_the_parameter_that_matters(experiment, noisy):
    grid = [(pop, rate) for pop in (10, 20, 40) for rate in (0.1, 0.9)]
    values = {f"de:pop={pop},rate={rate}": noisy(abs(pop - 20)) for pop, rate in grid}
    columns = dict(zip(("pop", "rate"), np.repeat(grid, 20, axis=0).T, strict=True))
    effects = Effects(Ranking(experiment({"p": values}, columns, varied=[Varied("rate"), Varied("pop")])))
    assert [factor.varied.column for factor in effects.factors] == ["pop", "rate"]
    assert [effects.shares[factor] for factor in effects.factors] == pytest.approx([0.89, 0], abs=0.02)
    assert effects.shown == effects.factors[:1]


def test_a_report_without_plots_imports_nothing_slow(tmp_path):
    script = """
import sys, pandas
from metaopt.reports.report import write_report
from metaopt.reports.results import Results
rows = pandas.DataFrame({"problem": "p", "algo": list("abc"), "run": 1, "best_value": 1})
write_report(Results(rows), ".", plots=False)
print({"matplotlib", "numba", "scipy.stats"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "set()\n"


def test_a_sampled_parameter_gets_no_credit_for_another(experiment, noisy):
    points = np.column_stack([np.arange(8) / 8, np.array([3, 7, 0, 4, 6, 2, 5, 1]) / 8])
    values = {f"de:vital={vital},idle={idle}": noisy(10 * vital) for vital, idle in points}
    columns = dict(zip(("vital", "idle"), np.repeat(points, 20, axis=0).T, strict=True))
    effects = Effects(Ranking(experiment({"p": values}, columns, varied=[Varied("vital"), Varied("idle")])))
    shares = {factor.varied.column: share for factor, share in effects.shares.items()}
    assert shares["vital"] > 0.8
    assert shares["idle"] < 0.2


def test_a_stronger_parameter_of_a_grid_does_not_hide_a_weaker(experiment, noisy):
    grid = [(strong, weak) for strong in range(3) for weak in range(8)]
    values = {f"de:strong={strong},weak={weak}": noisy(10 * strong + weak) for strong, weak in grid}
    columns = dict(zip(("strong", "weak"), np.repeat(grid, 20, axis=0).T, strict=True))
    effects = Effects(Ranking(experiment({"p": values}, columns, varied=[Varied("strong"), Varied("weak")])))
    assert list(effects.shares.values()) == pytest.approx([0.89, 0.10], abs=0.01)


def test_a_report_that_cannot_be_written_names_its_folder(experiment, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=re.escape(f"cannot write in {tmp_path / 'file'}: ")):
        write_report(experiment({"p": {"a": [1.0]}}), tmp_path / "file", plots=False)


@pytest.mark.parametrize("runs, said", [(3, True), (10, False)])
def test_the_table_of_tests_says_when_the_runs_are_too_few(experiment, noisy, tmp_path, runs, said):
    write_report(experiment({"p": {"a": noisy(0, runs), "b": noisy(1, runs)}}), tmp_path, plots=False)
    assert ("too few runs" in (tmp_path / "tables/pairs.md").read_text()) == said


def test_a_parameters_test_is_the_analysis_of_variance_of_the_ranks(experiment, monkeypatch):
    random, seen = np.random.default_rng(3), []
    values = {f"de:pop={pop}": random.normal(pop / 30, 1, 12) for pop in (10, 20, 40)}
    monkeypatch.setattr("metaopt.analysis.effects.holm", lambda p, family: seen.extend(p) or p)
    Effects(Ranking(experiment({"p": values}, {"pop": np.repeat([10, 20, 40], 12)}, varied=[Varied("pop")])))
    assert seen == pytest.approx([f_oneway(*rankdata(list(values.values())).reshape(3, 12)).pvalue])


@pytest.mark.parametrize("name", ["results.csv", "tables/ranking.tex"])
def test_an_edited_file_of_a_report_is_kept(experiment, tmp_path, name):
    write_report(experiment({"p": {"a": [1.0], "b": [2.0]}}), tmp_path, plots=False)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} was changed"):
        write_report(experiment({"p": {"a": [3.0], "b": [2.0]}}), tmp_path, plots=False)
    assert (tmp_path / name).read_text() == "mine"
