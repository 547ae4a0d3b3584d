"""A sweep as release 0.1.0 stored it."""

import shutil
from pathlib import Path

import pytest

from metaopt.files.folder import KEPT_FROM_0_1

SAMPLE = Path(__file__).with_name("sweep-0.1.0")


@pytest.fixture(autouse=True)
def old():
    return Path(shutil.copytree(SAMPLE, "old"))


def test_it_opens_with_the_same_rows(cli):
    assert cli("report old --out again")["runs"] == 4
    for name in "results.csv", "confirmation.csv":
        assert Path("again", name).read_text() == (SAMPLE / name).read_text()


def test_it_is_reported_again_and_nothing_of_the_users_is_lost(cli, old):
    mine = [old / name for name in ("figures/ranks.svg", "tables/notes.md", "ioh/2026-10-01-cma/IOHprofiler_f1_x.json")]
    mine.append(old / "combined/results.csv")
    for path in mine:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    edited = (old / "tables/ranking.tex").read_text().replace("Ranking", "My caption")
    (old / "tables/ranking.tex").write_text(edited)
    Path("other.csv").write_text("best\n1\n2\n")
    cli("report old --ioh --control pso:pop=5")
    assert "other" in Path(cli("report old other.csv")["report"]).read_text()
    assert "(control)" in (old / "report.html").read_text()
    assert [path.read_text() for path in mine] == ["mine"] * 4
    assert (old / KEPT_FROM_0_1 / "tables/ranking.tex").read_text() == edited


def test_extending_it_is_plainly_refused(cli, old):
    said = cli("sweep --algo pso --problem sphere:dim=2 --vary pop=5,10 --runs 3 --evals 40 --out old", fails=True)
    assert "old holds results with another" in said and "choose another folder" in said
    assert (old / "results.sqlite").read_bytes() == (SAMPLE / "results.sqlite").read_bytes()
