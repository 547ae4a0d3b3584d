import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metaopt.errors import InputError

HEADER = """\ufeff% a comment
@RELATION 'our projects'
@attribute\tname string
@attribute 'size in kloc' numeric
@attribute kind {1, 2} % a code
@attribute begun date "yyyy-MM-dd"
@ATTRIBUTE effort REAL % in person-hours
@data
"""
ROWS = "'O\\'Neil, 5%',10,1,2020-01-31,900 % late\n\n\"b\", 20 ,?,2021-02-01,2500\n"


def test_quotes_comments_and_types(read):
    table = read(HEADER + ROWS)
    assert table.labels == ["O'Neil, 5%", "b"]
    assert (table.y.tolist(), table.units.effort) == ([900, 2500], "hours")
    assert (table.roles["kind"], table.X.kind.isna().tolist()) == ("category", [False, True])
    assert table.frame.begun.dt.year.tolist() == [2020, 2021]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER.replace("@data", ""), "no @data line"),
        (HEADER.replace("REAL", "relational"), "row 7: the type 'relational'"),
        (HEADER + "a,1,1\n", "row 9: it has 3 values, but 5"),
        (HEADER + "{1 10, 4 900}\n", "row 9: sparse"),
        (HEADER + "'a,1,1,?,2\n", "row 9: value 1 has a quotation mark"),
        (HEADER + "a,1,1,?,1e308\n" * 3, "row 9, column 'effort'"),  # their sum overflowed
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


PIECES = st.sampled_from([*",'\"%?{}\\\n\t \0", "@data\n", "@attribute ", "-1", "0", "1e999", "2020-13-45", ""])


@settings(max_examples=200)
@given(st.lists(st.tuples(st.integers(0, len(HEADER + ROWS)), st.integers(0, 9), PIECES), min_size=1, max_size=4))
def test_a_damaged_file_gives_a_table_or_a_message(read, edits):
    text = HEADER + ROWS
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    with contextlib.suppress(InputError):
        table = read(text)
        assert (table.y > 0).all() and (table.X[table.size] > 0).all()
