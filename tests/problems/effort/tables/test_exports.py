"""A tracker's export loads as it is saved."""

import csv
import io
import random

import numpy as np
import openpyxl
import pandas as pd
import pytest

from metaopt.errors import InputError
from metaopt_problems.effort import load
from metaopt_problems.effort.tables import Layout, load_new

HEADER = [
    "Summary",
    "Issue key",
    "Issue id",
    "Issue Type",
    "Status",
    "Project key",
    "Priority",
    "Resolution",
    "Assignee",
    "Created",
    "Updated",
    "Resolved",
    "Due Date",
    "Votes",
    "Labels",
    "Labels",
    "Description",
    "Log Work",
    "Log Work",
    "Original Estimate",
    "Remaining Estimate",
    "Time Spent",
    "Work Ratio",
    "Σ Time Spent",
    "Sprint",
    "Sprint",
    "Custom field (Story point estimate)",
    "Custom field (Story Points)",
    "Comment",
    "Comment",
    "Comment",
    "Status Category",
]
TRACE = 'It fails; see "the log":\n' + "\tat step 1, of|the|job\n" * 7000


def issues(count=150, unfinished=110):
    """Rows as Jira writes them, the newest first, so that the unfinished ones lead."""
    draw, rows = random.Random(0), []
    for k in range(count):
        points = draw.choice([1, 2, 3, 5, 8])
        status = "Done" if k >= unfinished else "In Progress" if k % 10 == 9 else "To Do"
        guess, spent = (
            points * 7200,
            "" if status == "To Do" else 60 * round(points * 130 * draw.lognormvariate(0, 0.5)),
        )
        day = f"{pd.Timestamp('2024-06-30 15:45') - pd.Timedelta(days=k):%d/%b/%y %-I:%M %p}"
        done, late = status == "Done", f"Sprint {k // 10 + 1}" if spent and spent > 1.5 * guess else ""
        log = spent and f";{day};ann;{spent}"
        rows.append(
            [
                *(f"Cut the size of page {k}", f"WEB-{900 - k}", 10900 - k, draw.choice(["Bug", "Story"]), status),
                *("WEB", draw.choice(["High", "Medium"]), "Done" * done, draw.choice(["Ann", "Bo"]), day, day),
                *(day * done, "", 0, draw.choice(["ui", "api"]), "", TRACE if k == 2 else f"See {k},\nplease", log, ""),
                *(guess, 0 if done else guess, spent, f"{100 * (spent or 0) // guess}%", spent, f"Sprint {k // 10}"),
                *(late, "", float(points), f"{day};bo;Yes", f"{day};bo;No", f"{day};ann;Why?", status),
            ]
        )
    return rows


def export(rows, header=HEADER, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([header, *rows])
    return text.getvalue()


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("without", [None, "Issue id"])
def test_jira(read, separator, without):
    rows = issues()
    kept = [k for k, name in enumerate(HEADER) if name != without]
    table = read(export([[row[k] for k in kept] for row in rows], [HEADER[k] for k in kept], separator))
    assert (table.effort, table.units.effort, table.size) == ("Time Spent", "seconds", "Custom field (Story Points)")
    assert table.y.tolist() == [row[HEADER.index("Time Spent")] for row in rows[110:]]
    assert table.inputs[1:] == ["Issue Type", "Project key", "Priority", "Labels"]
    assert table.own_estimate.tolist() == (7200 * table.X[table.size]).tolist()
    assert (table.labels[0], table.dates.name, table.dates[0]) == ("WEB-790", "Created", pd.Timestamp("2024-03-12"))
    assert any(note.startswith("Left out of the history as unfinished (In Progress and To Do)") for note in table.notes)


def test_one_export_is_both_the_history_and_the_backlog(saved):
    path = saved(export(issues()))
    new = load_new(path, Layout.of(load(path)), where="Status!=Done")
    assert (len(new.X), new.labels[0]) == (110, "WEB-900")
    assert new.own_estimate.tolist() == (7200 * new.X.iloc[:, 0]).tolist()


TASKS = """key,status,language,created,points,hours
a,Done,C++,2023-12-31,1,2
b,done,C,2024-01-01,2,3
c,Closed,C++,2024-02-01,3,5
d,In Progress,,2024-03-01,5,1
"""


@pytest.mark.parametrize(
    ("where", "keys"),
    [
        (None, "abc"),
        ("Status=Done", "ab"),
        ("status = done|in progress", "abd"),
        ("Status=Done,Closed", "abc"),
        ("Status!=Closed", "ab"),
        ("language=C++", "ac"),
        ("language=C+++points>1", "c"),
        (["language!=", "points<=2"], "ab"),
        ("created>=2024-01-01", "bc"),
        ("Status=Done,Closed,points>1", "bc"),  # as solve joins a repeated option
        ("points=2.0", "b"),
    ],
)
def test_where(read, where, keys):
    assert "".join(read(TASKS, where=where).labels) == keys


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("Status", "takes a condition such as"),
        ("Statsu=Done", "Did you mean status"),
        ("Status!=Dnoe", "Did you mean Done"),
        ("Status!=Closed,Dnoe", "Did you mean Done"),
        ("points!=many", "many"),
        ("points>many", "cannot tell whether points > many"),
        ("created>01/02/2024", "dates as 2024-12-31"),
        ("points>9", "no row meets --where points>9"),
    ],
)
def test_a_bad_condition_is_refused(read, where, message):
    with pytest.raises(InputError, match=message):
        read(TASKS, where=where)


def test_rows_with_a_zero_are_left_out_aloud(read, saved):
    table = read("points,hours\n1,2\n0,3\n2,0\n3,7\n")
    assert table.y.tolist() == [2, 7]
    assert {"Left out for a zero in hours: row 4.", "Left out for a zero in points: row 3."} <= set(table.notes)
    new = load_new(saved("Story points\n3\n0\n5\n"), Layout.of(table))
    assert new.X.points.isna().tolist() == [False, True, False]
    new = load_new(saved("kloc\n3\n0\n5\n"), Layout.published("cocomo2"))
    assert new.X.kloc.tolist() == [3, 5] and "row 3" in new.notes[0]


def test_a_size_is_added_up_in_past_and_new_projects(read, saved):
    table = read("Added,Changed,Build,Test\n10,5,30,9\n20,,50,4\n,,1,1\n", size="added+changed", effort="Build+Test")
    assert (table.X["Added+Changed"].tolist(), table.y.tolist()) == ([15, 20], [39, 54])
    assert table.inputs == ["Added+Changed", "Added", "Changed"]
    assert read("A,B,hours\n1,2,9\n", size="A+B", drop="A").inputs == ["A+B", "B"]
    layout = Layout.of(table)
    assert load_new(saved("changed,added\n1,2\n"), layout).X.iloc[0].tolist() == [3, 2, 1]
    assert layout.project({"Added": 4, "Changed": 2}).X.iloc[0, 0] == 6
    with pytest.raises(InputError, match="different units"):
        read("New KLOC,Reused LOC,effort\n1,2000,3\n", size="New KLOC+Reused LOC")


@pytest.mark.parametrize(
    ("name", "cell", "unit"),
    [("Cost_EUR", "{}", "euros"), ("Spend", "${}", "dollars"), ("Cost", "{}", "unknown"), ("Toil", "{}", "unknown")],
)
def test_money_is_never_hours(read, name, cell, unit):
    table = read(f"fp,{name}\n" + "".join(f"{k}00,{cell.format(k * 90000)}\n" for k in range(1, 13)), effort=name)
    assert (table.units.effort, table.units.months_per_effort) == (unit, None)


def test_work_as_a_tracker_shows_it(read):
    table = read("points,Time Spent\n8,1w 2d 4h\n1,30m\n2,1.5h\n")
    assert (table.y.tolist(), table.units.effort) == ([60, 0.5, 1.5], "hours")
    with pytest.raises(InputError, match="'12m' is not a number"):
        read("kloc,effort\n3,12m\n5,30m\n")


def test_round_hours_are_not_seconds(read):
    assert read("fp,effort\n100,1200\n200,1800\n300,3600\n").units.effort == "hours"


@pytest.mark.parametrize(
    ("header", "scale", "size", "unit", "guesses"),
    [
        ("Estimated hours,Actual hours", 1, "Estimated hours", "hours", [16, 40]),
        ("Estimate (days),Actual hours", 1 / 8, "Estimate (days)", "hours", [16, 40]),
        ("Estimate_hrs,Effort", 1, "Estimate_hrs", "hours", [16, 40]),
        ("Planned,Actual", 1, "Planned", "unknown", [16, 40]),
        ("Estimate,Hours", 1 / 8, "Estimate", "hours", None),  # in points, or in days
    ],
)
def test_with_no_other_size_the_teams_estimate_is_the_size(read, header, scale, size, unit, guesses):
    table = read(f"{header},Complexity\n{16 * scale},20,low\n{40 * scale},38,high\n")
    assert (table.size, table.units.size, table.units.effort) == (size, "other", unit)
    assert (table.roles["Complexity"], table.own_estimate is not None and table.own_estimate.tolist()) == (
        "category",
        guesses or False,
    )


def test_new_estimates_are_converted_to_the_past_ones_unit(read, saved):
    layout = Layout.of(read("Estimated hours,Actual hours\n16,20\n40,38\n"))
    new = load_new(saved("task,Estimate (days)\na,2\n"), layout)
    assert (new.X.iloc[0, 0], new.own_estimate[0]) == (16, 16)
    with pytest.raises(InputError, match="give it as 'Estimated hours'"):
        load_new(saved("task,Story points\na,2\n"), layout)


def test_the_estimate_beside_a_size_is_an_input_only_if_new_projects_have_it(read):
    content = "fp,Guess,Budget (EUR),Estimate,hours\n10,90,9000,80,100\n30,310,28000,,300\n"
    table = read(content)
    np.testing.assert_equal((table.inputs, table.own_estimate.to_numpy()), (["fp"], [80, np.nan]))
    assert read(content, known=["estimate"]).inputs == ["fp", "Estimate"]
    assert read(content, own_estimate="guess").own_estimate.tolist() == [90, 310]


@pytest.mark.parametrize(
    "cells",
    [
        ["2023-11-14T09:30:00+01:00", "2024-02-03T17:00:00Z"],
        ["14/Nov/23 3:45 PM", "3/Feb/24 11:02 AM"],
        ["14.11.2023", "03.02.2024"],
        ["11/14/23", "2/3/24"],
        ["November 14, 2023", "3 Feb 2024"],
        ["45244", "45325"],
        ["45244.3958", "45325.75"],
        ["Tuesday, November 14, 2023 9:30:00 AM UTC", "Sat, 3 Feb 2024 17:00 CET"],
        ["20231114", "20240203"],
    ],
)
def test_dates(cells):
    table = load(pd.DataFrame({"Due": "2030-01-01", "Start date": cells, "fp": [1, 2], "hours": [3, 4]}))
    assert table.dates.tolist() == [pd.Timestamp("2023-11-14"), pd.Timestamp("2024-02-03")]


def test_dates_that_could_be_read_two_ways_give_no_order(read):
    content = "date,fp,hours\n01/02/2024,1,2\n03/01/2024,2,3\n"
    assert read(content).dates is None and "date gives no time order" in " ".join(read(content).notes)
    with pytest.raises(InputError, match="2024-12-31"):
        read(content, date="date")


@pytest.mark.parametrize(
    "content",
    [
        "name,KLOC min,KLOC,KLOC max\na,30,40,70\nb,,10,",
        "name,Least kloc,Most likely kloc,Most kloc\na,30,40,70\nb,10,10,10",
        "name,Optimistic,Most likely,Pessimistic\na,30,40,70\nb,10,10,10",
        "name,SLOC,low,high\na,40000,30000,70000\nb,10000,,",
        "name,kloc\na,30:40:70\nb,10",
    ],
)
def test_a_size_of_three_points(saved, content):
    new = load_new(saved(content), Layout.published("cocomo2"))
    assert (new.X.kloc.tolist(), new.spread.tolist()) == ([40, 10], [[0.75, 1.75], [1, 1]])


def test_three_points_are_in_order_and_no_time_of_day():
    layout = Layout.published("cocomo2")
    assert layout.project({"kloc": "10:20:40"}).spread.tolist() == [[0.5, 2]]
    with pytest.raises(InputError, match="'30' is below the likeliest"):
        layout.project({"kloc": "10:40:30"})


def book_of(rows, *merged):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append([None, *row])
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(content)
    return content.getvalue()


def test_a_merged_cell_holds_for_all_that_it_covers(read):
    rows = [["Our work"], ["team", "fp", "hours"], ["Web", 1, 9], [None, 2, 19], ["Older work"], ["App", 3, 28]]
    table = read(book_of(rows, "B1:D1", "B3:B4", "B5:D5"))
    assert (table.X.team.tolist(), table.y.tolist()) == (["Web", "Web", "App"], [9, 19, 28])


def test_formulas_with_no_stored_value_are_named(read):
    rows = [["name", "fp", "hours", "pace"], ["a", 1, 9, "=D2/C2"], ["b", 2, 19, "=D3/C3"], ["Total", "=SUM(C2:C3)"]]
    assert "Some cells of pace were read as empty: each is a formula" in " ".join(read(book_of(rows)).notes)
    for row in 1, 2:
        rows[row][2] = "=9*2"
        with pytest.raises(InputError, match="row 2, column 'hours': the cell is a formula with no stored value"):
            read(book_of(rows))


def test_releases_sprints_and_sums_over_subtasks_are_no_inputs(read):
    header = "Fix Version/s,Sprint,Story points,Original Estimate,Σ Original Estimate,Time Spent\n"
    text = header + "".join(f"2.{k % 2 * 9 + 1},S{k // 4},{k + 1},7200,7200,{3600 + 900 * k}\n" for k in range(12))
    table = read(text, known=header.split(","))
    assert list(table.X) == ["Story points", "Original Estimate"]
    assert len(read(text, where="Fix Version/s=2.10").y) == 6


def test_a_condition_on_dates_counts_in_days(read):
    text = "Created,Story points,Hours\n" + "".join(
        f"2024-03-0{1 + k // 3} 1{k}:30,{k + 1},{k + 4}\n" for k in range(9)
    )
    assert [len(read(text, where=f"Created{sign}2024-03-02").y) for sign in ("=", "!=", "<=")] == [3, 6, 6]
    with pytest.raises(InputError, match="dates as 2024-12-31"):
        read(text, where="Created>2024")
