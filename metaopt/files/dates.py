"""Dates as people and trackers write them, to the day."""

import re
from collections.abc import Sequence

import pandas as pd

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(
    rf"\d{{1,4}}([-/. ])(?:\d\d?|{_MONTH}[a-z]*)\1\d{{1,4}}|{_MONTH}[a-z]* \d\d?, \d{{4}}"
    rf"|(?:19|20)\d\d-[01]\d|(?:[01]?\d/|{_MONTH}[a-z]*[ -])(?:19|20)\d\d",
    re.IGNORECASE,
)
_TIME = re.compile(r"(?:,? |T)\d\d?:\d\d[\d:. +APMZ-]*$", re.IGNORECASE)
_JOINT = re.compile(rf"({_MONTH})[a-z]*[-/., ]*|[-/., ]+", re.IGNORECASE)
_CERTAIN = ["%Y-%m-%d", "%d-%b-%y", "%d-%b-%Y", "%Y-%b-%d", "%b-%d-%Y", "%Y-%m", "%m-%Y", "%b-%Y", "%Y", "%Y%m%d"]
_SERIAL = "1899-12-30"  # a spreadsheet's day 0


def are_dates(cells: Sequence[object]) -> bool:
    """Whether most of the filled cells are."""
    dates = [cell for cell in cells if isinstance(cell, str) and _DATE.fullmatch(_TIME.sub("", cell[:60]))]
    return 2 * len(dates) > sum(cell is not None for cell in cells)


def read_dates(texts: list[str]) -> pd.DatetimeIndex | None:
    """NaT for a blank. None if some text is no date, or if nothing tells the day from the month."""
    codes, days = pd.factorize(pd.Series([_JOINT.sub(r"\1-", _TIME.sub("", text)) for text in texts]))
    if days.str.fullmatch(r"[2-7]\d{4}|").all():
        return pd.DatetimeIndex(pd.to_datetime(pd.to_numeric(days), unit="D", origin=_SERIAL))[codes]
    readings = []
    for order in "%d-%m", "%m-%d":
        dates = pd.Series(pd.NaT, range(len(days)), "datetime64[us]")
        for form in f"{order}-%Y", f"{order}-%y", *_CERTAIN:
            dates = dates.fillna(pd.Series(pd.to_datetime(days, format=form, errors="coerce")))
            if (dates.notna() | (days == "")).all():
                readings.append(pd.DatetimeIndex(dates))
                break
    return readings[0][codes] if readings and readings[0].equals(readings[-1]) else None
