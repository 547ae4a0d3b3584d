"""Specs of algorithms that run in turn."""

import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import metaopt
from metaopt import InputError
from metaopt.compiler.fingerprint import fingerprint

MINE = '''
from metaopt import param
from metaopt.algorithms.pso import ParticleSwarm

class Mine(ParticleSwarm):
    """A swarm."""
    mode: str = param("a", "any text")
'''


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_algorithm(name):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(MINE)

    return write_algorithm


def specs(spec):
    return [turn.spec for turn in metaopt.algorithm(spec).turns]


@given(st.lists(st.sampled_from(["de", "de:pop=2e+1", "pso:pop=+9", " SQP ", "haco-ba:pop=1e+2,"]), min_size=1))
def test_the_turns_are_the_algorithms_between_the_pluses(parts):
    made = metaopt.algorithm("+".join(parts))
    assert made.turns == tuple(map(metaopt.algorithm, parts))
    assert metaopt.algorithm(made.spec) == made


@pytest.mark.parametrize(
    "turns",
    [
        ["de:pop=20", "mine.py:Mine", "sqp"],
        ["mine.py:Mine:mode=mu+lambda"],
        ["mine.py:Mine:mode=1+lambda", "mine.py:Mine"],
        ["c++/mine.py:Mine"],
        ["de", "c++/mine.py:Mine", "sqp"],
        ["de:pop=20", "c++/mine.py:Mine"],
        ["de+pso/mine.py:Mine", "sqp"],
    ],
)
def test_a_plus_in_a_path_or_a_value_stays(write, turns):
    for name in "mine.py", "c++/mine.py", "de+pso/mine.py":
        write(name)
    assert specs("+".join(turns)) == turns


def test_the_disk_settles_whether_a_folder_is_meant(write):
    write("lab/mine.py")
    assert specs("de+lab/mine.py") == ["de", "lab/mine.py:Mine"]
    write("de+lab/mine.py")
    assert specs("de+lab/mine.py") == ["de+lab/mine.py:Mine"]


def test_quotes_keep_a_value_whole(write):
    write("mine.py")
    assert metaopt.algorithm('mine.py:Mine:mode="a+de"+sqp').turns[0].mode == "a+de"


def test_it_is_a_value(write):
    write("mine.py")
    made = metaopt.algorithm("de:pop=20+mine.py")
    copy = pickle.loads(pickle.dumps(made))
    assert copy == made == metaopt.algorithm(metaopt.algorithm("de", pop=20), "mine.py")
    assert hash(copy) == hash(made)
    assert fingerprint(copy) == fingerprint(made)
    for spec in "de:pop=21+mine.py", "mine.py+de:pop=20":
        assert metaopt.algorithm(spec) != made
        assert fingerprint(metaopt.algorithm(spec)) != fingerprint(made)


def test_what_it_can_do_follows_from_its_parts():
    assert metaopt.algorithm("de+lm").solves == ("residuals",)
    assert metaopt.algorithm("de+sqp").meets_equalities
    assert metaopt.algorithm("de+auto").detects_noise
    assert not metaopt.algorithm("de+pso").meets_equalities
    assert not metaopt.algorithm("de+pso").detects_noise


def test_a_setting_goes_to_the_part_that_has_it():
    assert metaopt.algorithm("de+auto", pop=20).spec == "de:pop=20+auto"
    assert metaopt.algorithm("de+pso", **{"pso.pop": 9}).spec == "de+pso:pop=9"
    assert metaopt.algorithm("de+de", **{"de#2.pop": 9}).spec == "de+de:pop=9"
    with pytest.raises(InputError, match=r"write de\.pop or pso\.pop"):
        metaopt.algorithm("de+pso", pop=9)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("de+", "an algorithm on each side"),
        ("de++sqp", "an algorithm on each side"),
        ("de+sqq", "unknown algorithm 'sqq'. Did you mean sqp"),
        ("dee+mine.py", "unknown algorithm 'dee'"),
        ("de+yours.py", "there is no file yours.py"),
        ("a+b/yours.py", r"there is no file a\+b.yours.py"),
        ("nsga2+sqp", r"no problem suits all of nsga2\+sqp"),
    ],
)
def test_a_fault_is_named(write, spec, message):
    write("mine.py")
    with pytest.raises(InputError, match=message):
        metaopt.algorithm(spec)


def test_a_parameter_cannot_hide_the_turns():
    with pytest.raises(InputError, match="give Spiral's parameter another name"):

        class Spiral(metaopt.Algorithm):
            turns: int = metaopt.param(3, "of the spiral")
