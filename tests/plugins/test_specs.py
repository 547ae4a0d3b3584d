from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import metaopt
from metaopt import InputError
from metaopt.core import entry_points
from metaopt.core.spec import format_spec, parse_spec
from metaopt.plugins import registry

PIECES = [*":,= .-_\n\0'\"²٣é", "pso", "aco", "pop", "rotate", "auto", "1e999", "nan", "9" * 5000, "30", "a.py", "1_0"]
spec_like = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@pytest.mark.parametrize(
    ("spec", "name", "values"),
    [
        (" PSO : Pop = 30 , ", "pso", {"pop": "30"}),
        ("bat:pulse-rate=0.5,pop=9", "bat", {"pulse_rate": "0.5", "pop": "9"}),
        ("cocomo2:data=C:\\a, b\\x.csv,fit=ab", "cocomo2", {"data": "C:\\a, b\\x.csv", "fit": "ab"}),
        ('m.py:f:names="w,h=2",dim=2', "m.py:f", {"names": "w,h=2", "dim": "2"}),
        ('m.py:f:names="""a",bounds="b" ,c', "m.py:f", {"names": '"a', "bounds": '"b" ,c'}),
        ("My/Model.py:Cost:bounds=-5:5,dim=3", "My/Model.py:Cost", {"bounds": "-5:5", "dim": "3"}),
    ],
)
def test_a_spec_is_read_as_people_write_it(spec, name, values):
    assert parse_spec(spec) == (name, values)
    assert parse_spec(format_spec(name, values)) == (name, values)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("hacoba", "Did you mean haco-ba"),
        ("pso:popsize=3", "Did you mean pop"),
        ("pso:pop=2.5", "pop must be a whole number from 2"),
        ("pso:social=nan", "social must be a number"),
        ("pso:pop=3,pop=4", "set twice"),
        ("pso:30", "key=value"),
        ("de:base=worst", "one of rand, best"),
        ("bat:min_frequency=3", "above max_frequency"),
        ("", "has no name"),
        (None, "a spec is text"),
    ],
)
def test_a_bad_spec_names_its_cause(spec, message):
    with pytest.raises(InputError, match=message):
        metaopt.algorithm(spec)


@settings(max_examples=500)
@given(st.sampled_from(["", "pso:", "pso:pop=", "aco:rotate=", "aco:spread="]), spec_like)
def test_any_text_is_refused_or_gives_an_algorithm_that_its_own_spec_gives_again(start, rest):
    with suppress(InputError):
        algorithm = metaopt.algorithm(start + rest)
        assert registry.create(entry_points.ALGORITHMS, algorithm.spec) == algorithm


def test_a_spec_leaves_out_the_defaults():
    assert metaopt.algorithm("aco:pop=auto,archive=1e2", rotate="No").spec == "aco:archive=100,rotate=false"
