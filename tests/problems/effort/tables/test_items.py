"""States, keys and parents decide which rows are history and which are backlog."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metaopt.errors import InputError
from metaopt_problems.effort import load
from metaopt_problems.effort.tables import Layout, load_new


@pytest.fixture
def split(saved):
    """The keys of an export's history, and those of its backlog."""

    def read(text, **settings):
        path = saved(text.replace(" / ", "\n"))
        table = load(path, **settings)
        return "".join(table.labels), "".join(load_new(path, Layout.of(table), **settings).labels)

    return read


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.from_regex(r"[qzx][a-z]{3,7}", fullmatch=True), min_size=4, max_size=4, unique=True))
def test_a_date_of_closing_settles_any_names_of_states(release, words):
    tasks = release[release.stage != "dropped"]
    names = dict(zip(["finished", "begun", "waiting"], words, strict=False))
    states = tasks.stage.map(names).mask(tasks.number < 110, words[3])
    frame = pd.DataFrame({"Key": tasks.number, "State": states, "Closed": tasks.closed, "Points": tasks.points})
    frame["Hours"] = tasks.hours
    table = load(frame)
    assert (len(table.y), table.inputs, len(load_new(frame, Layout.of(table)).X)) == (90, ["Points"], 24)


@pytest.mark.parametrize(
    ("columns", "rows", "history", "backlog"),
    [
        (
            "Status,Resolved,Status Category",
            "Live,2025-01-02,Done / Live,2025-01-03,In Progress / Idea,,To Do",
            "a",
            "bc",
        ),
        ("Status,Resolved", "Live,2025-01-02 / Reopened,2025-01-03 / Done,", "ac", "b"),
        ("Status,Resolved", "In review,2025-01-02 / Parked, / Obsolete,2025-01-03", "a", "b"),
        ("Status,Resolved", "Live,01/02/2025 / Live,02/01/2025 / Live, / Incomplete,03/01/2025 / QA,", "abc", "e"),
        ("State,Resolved Date,Closed Date", "Closed,2025-01-02,2025-01-03 / Resolved,2025-01-02, / New,,", "a", "bc"),
        ("State,Reason", "Closed,Completed / Closed,Cut / Active,Work started / Closed,Deferred", "a", "c"),
        ("Status,Resolution", "Live,Fixed / Live,Duplicate / QA,Unresolved / QA,", "a", "cd"),
        ("Job status", "Done / In progress", "a", "b"),
        ("Done", "TRUE / FALSE / TRUE", "ac", "b"),
        ("Status", "Resolved / Not done / Closed - won't fix", "a", "b"),
    ],
)
def test_states(split, columns, rows, history, backlog):
    lines = [f"{key},{row},3,{5 + k}" for k, (key, row) in enumerate(zip("abcde", rows.split(" / "), strict=False))]
    assert split("\n".join([f"Key,{columns},Points,Hours", *lines])) == (history, backlog)


def test_an_unknown_state_is_a_question(split):
    text = "Key,Status,Points,Hours / a,Done,1,2 / b,Live,2,3 / c,Parked,3,1 / d,,3,"
    with pytest.raises(InputError, match=r"whether 'Live' or 'Parked' in Status means .* --state .Live=finished"):
        split(text)
    assert split(text, state=["live=finished", "Parked=open"]) == ("ab", "cd")
    assert split(text, state="Live=open+Parked=dropped") == ("a", "bd")
    with pytest.raises(InputError, match="--state takes WORD=open"):
        split(text, state="Live=over")


def test_an_unknown_resolution_is_a_question_too(split):
    text = "Key,Status,Resolution,Points,Hours / a,Done,Done,1,2 / b,Done,Moot,2,3 / c,Open,,3,"
    with pytest.raises(InputError, match="whether 'Moot' in Resolution"):
        split(text, where="Status=Done")
    assert split(text, state="Moot=dropped") == ("a", "c")
    assert split(text, state="Moot=finished") == ("ab", "c")


def test_dropped_work_is_no_history_whatever_the_condition(read):
    text = "Key,Status,Resolution,Points,Hours\na,Done,Done,1,2\nb,Done,Won't Do,2,3\n"
    assert read(text, where="Status=Done").labels == ["a"]


def test_a_state_of_the_union_is_a_category_if_the_user_says_so(read):
    assert read("State,fp,hours\nTexas,10,90\nOhio,20,170\nOhio,9,80\n", category="State").inputs == ["fp", "State"]


def test_unfinished_work_alone_is_no_history(read):
    with pytest.raises(InputError, match=r"no row is finished work to learn from \(In Progress\)"):
        read("Key,Status,Points,Hours\na,In Progress,1,2\nb,In Progress,2,3\n")


def test_a_key_counts_once_or_is_refused(read):
    text = "Task ID,Developer,Points,Hours\n7,Ann,3,9\n7,Bo,3,{}\n8,Ann,1,2\n"
    assert read(text.format("9.0")).y.tolist() == [9, 2]
    with pytest.raises(InputError, match="rows 2 and 3 have the same Task ID, '7', but differ in Hours"):
        read(text.format(4))
    assert read(text.format(4), drop="Task ID").y.tolist() == [9, 4, 2]
    assert read(text.format(4), where="Developer=Bo").y.tolist() == [4]


def test_a_row_with_a_key_is_never_a_total(read):
    text = "Key,Points,Hours\nA-1,1,2\nA-2,2,3\nA-3,2,5\nA-4,3,6\n{},8,16\n"
    assert [len(read(text.format(last)).y) for last in ("A-5", "")] == [5, 4]


def test_a_row_of_units_is_no_open_task(split):
    assert split("Key,Status,Points,Hours,Progress / -,,-,-,% / a,Done,1,2,100 / b,New,2,,0") == ("a", "b")


def test_each_project_may_number_its_tasks_from_one(read):
    assert len(read("Project,Task ID,Points,Hours\nWeb,1,3,9\nApp,1,2,4\nWeb,2,1,2\n").y) == 3


FAMILY = """Key,Status,Parent,Points,Hours spent
A-1,Done,,13,
A-2,Done,A-1,5,{story}
A-3,Done,A-2,,4
A-4,Done,A-2,,6
A-5,Done,A-1,3,7
A-6,Open,,20,
A-7,Open,A-6,8,1
A-8,Done,A-7,,2
A-9,Open,A-6,2,
A-10,Open,,40,
"""


@pytest.mark.parametrize(("own", "whole"), [("", 10), (1, 11), (10, 10)], ids=["blank", "its own", "added up"])
def test_a_family_counts_at_its_lowest_level_with_sizes(saved, own, whole):
    path = saved(FAMILY.format(story=own))
    table = load(path)
    assert dict(zip(table.labels, table.y, strict=True)) == {"A-2": whole, "A-5": 7}
    new = load_new(path, Layout.of(table))
    assert dict(zip(new.labels, new.spent, strict=True)) == {"A-7": 3, "A-9": 0, "A-10": 0}
    assert load_new(path, Layout.of(table), where="Points>10").labels == ["A-6", "A-10"]


@pytest.mark.parametrize(
    "text",
    [
        "Issue key,Issue id,Parent id,Points,Hours\nA-1,51,,9,9\nA-2,52,51.0,1,2\nA-3,53,51.0,2,3\n",
        "Issue key,Custom field (Epic Link),Points,Hours\nA-1,,9,9\nA-2,A-1,1,2\nA-3,A-1,2,3\n",
        "#,Tracker,Parent task,Points,Hours\n1,Epic,,9,9\n2,Bug,Epic #1: Search,1,2\n3,Bug,1,2,3\n",
        "ID,Work Item Type,Title 1,Title 2,Points,Hours\n1,Epic,Find,,9,9\n2,Bug,,Sort,1,2\n3,Bug,,Page,2,3\n",
    ],
)
def test_each_way_to_name_a_parent(read, text):
    assert read(text).y.tolist() == [2, 3]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(-3, 9), st.booleans()), min_size=3, max_size=10))
def test_no_hour_of_any_tree_counts_twice(rows):
    """Each row's hours are a power of two, so a sum shows which rows it holds."""
    frame = pd.DataFrame(
        {
            "Key": [f"A-{k}" for k in range(len(rows) + 1)],
            "Parent": [f"A-{parent}" if 0 <= parent < k else None for k, (parent, _) in enumerate(rows)] + [None],
            "Points": [3 if sized else np.nan for _, sized in rows] + [2],
            "Hours": 2.0 ** np.arange(len(rows) + 1),
        }
    )
    table = load(frame, size="Points")
    counted = [int(hours) for hours in [*table.y, *(table.unsized.y if table.unsized else ())]]
    assert sum(counted) == np.bitwise_or.reduce(counted)
    leaves = frame.Hours[~frame.Key.isin(frame.Parent)]
    assert all(sum(counted) & int(hours) for hours in leaves)


@pytest.mark.parametrize("sizes", ["S M L XL", "small Medium large X-Large"])
def test_sizes_in_letters_keep_their_order(read, sizes):
    rows = [f"A-{k},{size},{3 + k}" for k, size in enumerate(sizes.split())]
    table = read("\n".join(["Key,T-shirt size,Hours", *rows]))
    assert (table.scale, table.X.iloc[:, 0].is_monotonic_increasing, table.X.iloc[:, 0].nunique()) == (
        "letters",
        True,
        4,
    )
    with pytest.raises(InputError, match="row 6, column 'Size': 'huge' is none of the sizes"):
        read("\n".join(["Key,Size,Hours", *rows, "A-9,huge,40"]))


def test_letters_beside_a_size_in_numbers_are_a_category(read):
    table = read("fp,Size,hours\n10,S,90\n20,M,170\n9,S,80\n")
    assert (table.size, table.roles["Size"]) == ("fp", "category")
