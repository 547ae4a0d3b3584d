"""Invented tasks under the column names, states and units of five trackers' stock exports."""

import numpy as np
import pandas as pd
import pytest

from metaopt.errors import InputError
from metaopt_problems.effort import load
from metaopt_problems.effort.tables import Layout, load_new
from metaopt_problems.effort.tables.units import factor


def by_stage(tasks, finished, dropped, begun, waiting):
    return tasks.stage.map({"finished": finished, "dropped": dropped, "begun": begun, "waiting": waiting})


def jira(tasks):
    day = "%d/%b/%y %I:%M %p"
    return {
        "Summary": "Mend page " + tasks.number.astype(str),
        "Issue key": "WEB-" + tasks.number.astype(str),
        "Issue id": 10_000 + tasks.number,
        "Issue Type": tasks.kind,
        "Status": by_stage(tasks, "Live", "Live", "With QA", "Refined"),
        "Resolution": by_stage(tasks, "Done", "Won't Do", None, None),
        "Assignee": tasks.who,
        "Custom field (QA)": tasks.who[::-1].to_numpy(),
        "Created": tasks.created.dt.strftime(day),
        "Resolved": tasks.closed.dt.strftime(day),
        "Original estimate": 3600 * tasks.guess,
        "Time Spent": (3600 * tasks.hours).replace(0, np.nan),
        "Σ Time Spent": (3600 * tasks.hours).replace(0, np.nan),
        "Custom field (Story Points)": tasks.points,
        "Status Category": by_stage(tasks, "Done", "Done", "In Progress", "To Do"),
        "Status Category Changed": tasks.created.dt.strftime(day),
    }


def azure(tasks):
    day = "%m/%d/%Y %I:%M:%S %p"
    return {
        "ID": tasks.number,
        "Work Item Type": tasks.kind,
        "Title": "Mend page " + tasks.number.astype(str),
        "Assigned To": tasks.who + " <someone@example.com>",
        "State": by_stage(tasks, "Done", "Removed", "Committed", "Approved"),
        "Reason": by_stage(tasks, "Work finished", "Removed from the backlog", "Commitment made", "Approved"),
        "Board Column": by_stage(tasks, "Shipped", "Bin", "Build", "Next"),
        "Created Date": tasks.created.dt.strftime(day),
        "Closed Date": tasks.closed.where(tasks.stage == "finished").dt.strftime(day),
        "Changed By": tasks.who,
        "Effort": tasks.points,
        "Remaining Work": by_stage(tasks, 0, 0, 3, 8),
        "Completed Work": tasks.hours.replace(0, np.nan),
    }


def gitlab(tasks):
    kept = tasks.stage != "dropped"  # its export does not say why an issue was closed
    return {
        "ID": 9000 + tasks.number,
        "IID": tasks.number,
        "Title": "Mend page " + tasks.number.astype(str),
        "Type": tasks.kind,
        "State": by_stage(tasks, "Closed", "Closed", "Open", "Open"),
        "Author Username": tasks.who,
        "Created At (UTC)": tasks.created,
        "Closed At (UTC)": tasks.closed,
        "Parent ID": 7,
        "Parent IID": 101,
        "Time Estimate": 0,
        "Time Spent": (3600 * tasks.hours * kept).astype(int),
        "Weight": tasks.points,
    }


def youtrack(tasks):
    day = "%A, %B %d, %Y %I:%M:%S %p UTC"
    return {
        "Issue Id": "WEB-" + tasks.number.astype(str),
        "Reporter": tasks.who,
        "Created": tasks.created.dt.strftime(day),
        "Resolved": tasks.closed.dt.strftime(day),
        "Type": tasks.kind,
        "State": by_stage(tasks, "Fixed", "Can't Reproduce", "To be discussed", "Submitted"),
        "Estimation": (60 * tasks.guess).astype(int),
        "Spent time": (60 * tasks.hours).astype(int),
    }


def redmine(tasks):
    return {
        "#": tasks.number,
        "Tracker": tasks.kind,
        "Status": by_stage(tasks, "Closed", "Rejected", "Feedback", "New").mask(tasks.number == 200, "Resolved"),
        "Subject": "Mend page " + tasks.number.astype(str),
        "Estimated time": tasks.guess,
        "Total estimated time": tasks.guess,
        "Spent time": tasks.hours,
        "Total spent time": tasks.hours,
        "% Done": by_stage(tasks, 100, 0, 50, 0),
        "Created": tasks.created,
        "Closed": tasks.closed.mask(tasks.number == 201, tasks.created),  # it was reopened
        "Last updated by": tasks.who,
    }


TRACKERS = {
    jira: ["Custom field (Story Points)", "Issue Type"],
    azure: ["Effort", "Work Item Type"],
    gitlab: ["Weight", "Type"],
    youtrack: ["Estimation", "Type"],
    redmine: ["Estimated time", "Tracker"],
}


@pytest.mark.parametrize("tracker", TRACKERS)
def test_a_stock_export_is_both_history_and_backlog(release, saved, tracker):
    path = saved(pd.DataFrame(tracker(release)))
    table = load(path)
    assert (table.inputs, table.noun) == (TRACKERS[tracker], "task")
    assert table.units.months_per_effort
    hours = factor(table.units.effort, "hours")
    assert (table.y * hours).tolist() == pytest.approx(release.hours[:90].tolist())
    assert table.dates.tolist() == release.created[:90].dt.normalize().tolist()
    assert table.closed.tolist() == release.closed[:90].dt.normalize().tolist()
    new = load_new(path, Layout.of(table))
    assert (new.spent * hours).tolist() == pytest.approx(release.hours[96:].tolist())
    assert new.labels[0].endswith("197")


@pytest.mark.parametrize("tracker", [jira, azure, gitlab])
def test_an_export_in_which_nobody_logged_time(release, tracker):
    with pytest.raises(InputError, match=r"needs the time that was logged on finished tasks, and .* holds none"):
        load(pd.DataFrame(tracker(release.assign(hours=0.0))))


def test_azures_effort_is_never_the_time_spent(release):
    with pytest.raises(InputError, match="time that was logged on finished tasks, and no column holds it"):
        load(pd.DataFrame(azure(release)).drop(columns="Completed Work"))


def test_people_are_inputs_only_if_kept(release):
    frame = pd.DataFrame(jira(release))
    assert [name for name, role in load(frame).roles.items() if role == "person"] == ["Assignee", "Custom field (QA)"]
    assert "Assignee" in load(frame, keep="assignee").inputs


def test_a_condition_sees_every_column_and_every_entry_of_its_name(read):
    text = 'Key,Fix Version/s,Fix Version/s,Points,Hours\nA-1,3.0,,1,2\nA-2,2.9,3.0,1,3\nA-3,"2.8, 3.0",,2,5\n'
    text += "A-4,2.9,,3,7\nA-5,,,3,8\n"
    found = [read(text, where=f"Fix Version/s{rule}").y.tolist() for rule in ("=3.0", "!=3.0", "=")]
    assert found == [[2, 3, 5], [7, 8], [8]]


@pytest.mark.parametrize("stray", [r"\N", "0000-00-00", "ask Ann", "2025-02-31"])
def test_a_stray_date_costs_only_its_own_row(release, stray):
    frame = pd.DataFrame(youtrack(release))
    frame.loc[7, "Created"] = stray
    assert load(frame).dates.isna().tolist() == [row == 7 for row in range(90)]


def test_days_and_months_in_both_orders_give_no_time_order(read):
    assert read("date,fp,hours\n13/02/2024,1,2\n14/02/2024,2,3\n02/15/2024,2,4\n").dates is None
