"""Every ordinary way of saving a table gives the clean table's result, or a message that names the cause."""

import csv
import io
import re

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metaopt.errors import InputError
from metaopt.files import sheet
from metaopt.files.text import MAX_MEGABYTES
from metaopt_problems.effort import load
from metaopt_problems.effort.constants import RATING_WORDS
from metaopt_problems.effort.tables import BUNDLED

HABITS = ["title", "groups", "blank rows", "blank column", "comment", "total", "footnote", "upper case", "rating words"]


def as_people_do(frame, habits):
    if "rating words" in habits:
        frame = frame.map(lambda cell: RATING_WORDS[cell].title() if cell in RATING_WORDS else cell)
    header = [name.upper() if "upper case" in habits else name for name in frame.columns]
    rows, blank = frame.to_numpy(object).tolist(), [""] * len(header)
    if "total" in habits:
        sums = [round(float(frame[name].sum()), 2) if name in ("kloc", "effort") else "" for name in frame]
        rows.append(["Total", *sums[1:]])
    if "blank rows" in habits:
        rows[4:4] = [blank, []]
    if "comment" in habits:
        rows.insert(2, ["# checked against the time sheets"])
    if "footnote" in habits:
        rows += [blank, ["Source: finance, März 2019", *blank[1:]]]
    rows.insert(0, header)
    if "groups" in habits:
        rows.insert(0, ["Project", *blank[3:], "Measured", ""])
    if "title" in habits:
        rows[:0] = [["Effort and size of our projects, 1980 to 2020", *blank[1:]], blank]
    return [["", *row] for row in rows] if "blank column" in habits else rows


def workbook(**sheets):
    book, content = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        page = book.create_sheet(name)
        for row in rows:
            page.append([None if cell == "" else cell for cell in row])
    book.save(content)
    return content.getvalue()


def assert_same(table, name):
    clean = load(name)
    assert table.units == clean.units
    assert table.y.tolist() == clean.y.tolist()
    pd.testing.assert_frame_equal(table.X.rename(columns=str.lower), clean.X)


@settings(max_examples=80)
@given(
    name=st.sampled_from(BUNDLED),
    habits=st.sets(st.sampled_from(HABITS)),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_text(bundled, read, name, habits, separator, decimal, encoding, line_end, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting)
    for row in as_people_do(bundled(name), habits):
        writer.writerow([str(cell).replace(".", decimal) if isinstance(cell, float) else cell for cell in row])
    assert_same(read(text.getvalue().encode(encoding)), name)


@given(name=st.sampled_from(BUNDLED), habits=st.sets(st.sampled_from(HABITS)))
def test_workbooks(bundled, read, name, habits):
    table = read(workbook(Notes=[["Read me"], ["Version", 3]], Projects=as_people_do(bundled(name), habits), Empty=[]))
    assert_same(table, name)
    assert "sheet 'Projects'" in table.notes[0]


@pytest.mark.parametrize("name", BUNDLED)
def test_dataframes(bundled, name):
    assert_same(load(bundled(name)), name)
    assert_same(load(bundled(name).convert_dtypes()), name)


def test_two_sheets_of_projects_need_a_choice(read):
    content = workbook(Old=[["kloc", "effort"], [1, 2]], New=[["kloc", "effort"], [3, 4]])
    with pytest.raises(InputError, match=r"'Old' and 'New' .* --sheet"):
        read(content)
    assert read(content, sheet="new").y.tolist() == read(content, sheet=2).y.tolist() == [4]


@pytest.mark.parametrize(
    "row",
    [
        "Total,2798.6,214,3288.71",
        ",2798.6,214,3288.71",
        "16,2798.6,,3288.71",
        ",186.57,14.27,219.25",
        "Average,187,14,219",
        "Average project,187,14.3,219",
        "Max,450,31,1107.31",
        "Count,15,15,15",
        "Std dev,136.8,7.5,263.1",
        "Upper quartile,253,19,252",
    ],
)
def test_summary_rows_are_skipped_aloud(read, small, row):
    table = read(small.to_csv(index=False) + row)
    assert len(table.y) == 15
    assert "Skipped as totals or other summaries: row 17." in table.notes


def test_a_total_and_an_average_under_any_labels(read, small):
    assert len(read(small.to_csv(index=False) + "Portfolio,2798.6,214,3288.71\nEach,186.57,14.27,219.25").y) == 15


@pytest.mark.parametrize("below", ["", "Total,2798.6,214,3288.71"])
@pytest.mark.parametrize("row", ["Total recall,52,9,64", "Max,52,9,64", "Max,52,,64", "N,52,9,64"])
def test_a_project_may_be_named_like_a_summary(read, small, row, below):
    table = read(small.assign(id=list("abcdefghijklmno")).to_csv(index=False) + f"{row}\n{below}")
    assert table.labels[-1] == row.split(",")[0]


@pytest.mark.parametrize("order", [1, -1], ids=["below", "above"])
@pytest.mark.parametrize(
    "rows",
    [
        "A,10,40 B,22,95 C,5,14 Sales,37,149 D,40,210 E,13,50 Finance,53,260",
        "A,10,40 B,22,95 Web,32,135 C,5,14 App,5,14 Sales,37,149 D,40,210 E,13,50 Finance,53,260 Firm,90,409",
    ],
    ids=["flat", "nested"],
)
def test_subtotals_under_the_names_of_their_groups(read, rows, order):
    table = read("\n".join(["name,kloc,effort", *rows.split()[::order]]))
    assert sorted(table.y) == [14, 40, 50, 95, 210]
    assert any("subtotals" in note for note in table.notes)


def test_the_averages_of_groups(read):
    rows = "A,10,40\nB,22,96\nSales Average,16,68\nD,40,210\nE,14,50\nFinance Average,27,130"
    assert read("name,kloc,effort\n" + rows).labels == list("ABDE")
    rows = "A,2020,1,10,40\nB,2021,1,22,96\nTotal recall,2020,1,7,30\nD,2022,1,40,210"
    assert len(read("name,year,sites,kloc,effort\n" + rows).y) == 4


def test_a_project_may_be_the_sum_of_two_by_chance(read):
    assert len(read("points,hours\n2,8\n3,16\n5,24\n8,40\n1,4\n").y) == 5


def test_a_number_sign_may_begin_a_label_or_a_comment(read):
    assert read("name,kloc,effort\nA,10,40\n#2,22,95\n#C,5,14\nD,8,30\nE,9,33").labels == ["A", "#2", "D", "E"]
    assert read("kloc,effort\n10,40\n#22,95\n5,14\n").y.tolist() == [40, 14]


def test_a_note_may_have_several_lines(read):
    assert len(read('kloc,effort,note\n10,40,"late,\nthen cut, cut, and cut again"\n5,14,\n').y) == 2


def test_a_legend_beside_the_table(read):
    rows = [["kloc", "", "effort", "", "Legend"], [10, "", 40, "", "vl", "very low"], [5, "", 14, "", "Sum", 54]]
    table = read(workbook(A=rows))
    assert (table.inputs, table.y.tolist()) == (["kloc"], [40, 14])
    assert "beside the table" in table.notes[0]


def test_empty_rows_and_formats_do_not_count_towards_the_limits(read, tmp_path):
    assert len(read("kloc,effort,note\n10,40,\n" + ",,\n" * (sheet.MAX_ROWS + 200)).y) == 1
    book = openpyxl.Workbook()
    book.active["B3"], book.active["C3"], book.active["B4"], book.active["C4"] = "kloc", "effort", 10, 40
    book.active["XFD1"].number_format, book.active["B600000"] = "0.0", " "
    book.save(tmp_path / "stretched.xlsx")
    assert load(tmp_path / "stretched.xlsx").labels == ["row 4"]


def test_a_header_may_recur_but_not_change(read, small):
    first = small.to_csv(index=False)
    assert len(read(first + "id,kloc,months,effort\n16,20,9,50").y) == 16
    with pytest.raises(InputError, match=r"row 17, column 'effort': 'effort \(days\)' heads another table"):
        read(first + "id,kloc,months,effort (days)\n16,20,9,950")


@pytest.mark.parametrize(("cell", "hours"), [("120:30", 120.5), ('"2 days, 3:15:00"', 51.25)])
def test_hours_as_a_time_sheet_adds_them(read, cell, hours):
    table = read(f"fp,effort\n10,{cell}\n20,200:00\n")
    assert (table.y.tolist(), table.units.effort) == ([hours, 200], "hours")


def test_a_client_may_be_called_total(read, small):
    assert len(read(small.drop(columns="id").assign(client=["Acme"] * 9 + ["Total"] * 6)).y) == 15


def test_a_long_preamble_may_give_the_unit(read, small):
    table = read(
        "# Effort is given in person-days.\n" + "# more, and more\n" * 150 + small.to_csv(index=False, sep=";")
    )
    assert (len(table.y), table.units.effort) == (15, "days")


def test_three_rows(read, small):
    assert read(small[:3]).y.tolist() == [287, 82.5, 1107.31]


@pytest.mark.parametrize("blank", ["", "?", "-1", "n/a", "unknown"])
def test_missing_values(read, blank):
    table = read(f"kloc,screens,effort\n10,{blank},30\n20,4,{blank}\n30,7,95\n")
    assert table.y.tolist() == [30, 95]
    assert table.X.screens.isna().tolist() == [True, False]
    assert "Left out for want of effort: row 3." in table.notes


@pytest.mark.parametrize("number", ['"1,234.5"', '"1.234,5"', "1 234.5", "1'234.5", "1\u00a0234.5", "1.2345e3"])
def test_thousands(read, number):
    assert read(f"kloc,effort\n300,{number}\n20,80\n").y.tolist() == [1234.5, 80]


def test_an_ambiguous_mark_needs_a_choice(read):
    content = "fp;hours\n100;1.234\n200;950\n"
    with pytest.raises(InputError, match=r"row 2, column 'hours': '1.234' .* --decimal"):
        read(content)
    assert read(content, decimal="comma").y.tolist() == [1234, 950]


def test_names_stay_as_written(read):
    names = ["Café Nº 1", "奥库虹嚎", "=1+1"]
    assert read(pd.DataFrame({"name": names, "kloc": [1, 5, 9], "effort": [4, 11, 60]})).labels == names


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("kloc,effort\n", "no rows of projects"),
        ("1,10,30\n2,20,70\n", "there is no header"),
        ("kloc,months\n10,3\n", "no effort column: name it with --effort"),
        ("screens,effort\n10,3\n", "no size column: name it with --size"),
        ("kloc,effort,effort\n1,2,3\n4,5,9\n", "could be 'effort' or 'effort (3)'"),
        ("kloc,effort\n1,2\n\n3,lots\n4,5\n", "row 4, column 'effort': 'lots' is not a number"),
        ("kloc,effort\n1,2\n-4,3\n", "row 3, column 'kloc': '-4' cannot be the size"),
        ("kloc,effort\n1,2\n3,1,200\n4,5\n", "row 3 has 3 cells, but the header has 2"),
        ('kloc,effort\n1,2\n"3,4\n5,6\n', "line 3 has a quotation mark that is not closed"),
        ('kloc,effort,note\n1,2,"\n3,4,new\n5,6,"\n7,8,old\n', "quotation marks in lines 2 and 4 join"),
        ('[{"kloc": 1, "effort": 2}]', "JSON"),
        (bytes(range(256)) * 9, "not text"),
        (workbook(A=[["kloc", "effort"], [1, 2], [3, "#DIV/0!"]]), "row 3, column 'effort': '#DIV/0!'"),
        (workbook(A=[["kloc", "effort"], [1, 2]])[:900], "damaged"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(content)


def test_limits(read, saved):
    with pytest.raises(InputError, match="limit of 500,000 rows"):
        read("kloc,effort\n" + "1,2\n" * (sheet.MAX_ROWS + 200))
    with pytest.raises(InputError, match="limit of 1,000 columns"):
        read("kloc,effort" + ",x" * sheet.MAX_COLUMNS + "\n1,2\n")
    with saved("").open("wb") as file:
        file.truncate(MAX_MEGABYTES * 10**6 + 1)
    with pytest.raises(InputError, match="limit of 200 MB"):
        load(file.name)


def test_a_far_cell_is_refused_before_the_sheet_is_filled_in(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "kloc", 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="past the limit"):
        load(tmp_path / "far.xlsx")


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_rows_are_numbered_as_in_a_spreadsheet_below_cells_of_several_lines(read, end):
    content = 'kloc,effort,note\n1,2,"first\nsecond\n\nfourth"\n\n3,7,new\n5,soon,old\n7,20,old\n'.replace("\n", end)
    with pytest.raises(InputError, match="row 5, column 'effort': 'soon'"):
        read(content)
    assert read(content.replace("soon", "12")).labels == ["row 2", "row 4", "row 5", "row 6"]
