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


@pytest.mark.parametrize(
    ("declared", "cell"),
    [('"yy/MM/dd"', "14/11/23"), ("'dd MMM yyyy HH:mm'", "'23 Nov 2014 09:30'"), ("YYYY-mm-DD", "2014-11-23")],
)
def test_a_date_has_its_declared_format(read, declared, cell):
    header = HEADER.replace('"yyyy-MM-dd"', declared)
    assert f"{read(header + f'a,1,1,{cell},9').dates[0]:%Y-%m-%d}" == "2014-11-23"
    with pytest.raises(InputError, match="row 9: '1/2' is no date in the declared format"):
        read(header + "a,1,1,1/2,9")


def test_declared_values_stay_as_declared(read):
    levels = ["-1", "A", "NA", "a"]
    rows = "".join(f"p,{k + 1},{level},?,9\n" for k, level in enumerate([*levels, "?"]))
    kinds = read(HEADER.replace("1, 2", ",".join(levels)) + rows).X.kind
    assert kinds[:4].tolist() == levels and kinds.isna().tolist() == [False] * 4 + [True]
