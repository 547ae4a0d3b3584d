"""The figures of an estimate as the terminal, the plots and the manager's page all write them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from metaopt.reports.words import counted, significant
from metaopt_problems.effort.tables import Units
from metaopt_problems.effort.tables.reading.sizes import in_letters
from metaopt_problems.effort.tables.units import factor, planned_in

Document = Mapping[str, Any]

_ONE = {"person-months": "person-month", "thousand-hours": "thousand hours", "unknown": "unit of effort"}


def rounded(value: float, sign: str = "") -> str:
    """A number with three significant digits, or four from a thousand on. An estimate deserves no more."""
    if abs(value) > 1000:
        value = float(f"{value:.4g}")
    text = significant(value, 3, whole_below=1e15)
    return sign + text if value > 0 else text


def percent(chance: float) -> str:
    """A chance as a percentage, but never 0% or 100%, since a forecast is never certain."""
    if chance < 0.01:
        return "under 1%"
    if chance > 0.99:
        return "over 99%"
    return f"{chance:.0%}"


def input_name(reason: Document) -> str:
    return f"{reason['input']} ({reason['meaning']})" if reason["meaning"] else reason["input"]


@dataclass(frozen=True)
class Wording:
    """Writes the amounts of one document in the unit that people read."""

    document: Document

    @property
    def scale(self) -> float:
        """The factor from the document's unit of effort to the one that is shown."""
        unit = self.document["effort_unit"]
        return factor(unit, planned_in(unit))

    @property
    def unit(self) -> str:
        unit = planned_in(self.document["effort_unit"])
        return {"unknown": "units of effort", "thousand-hours": "thousand hours"}.get(unit, unit)

    def effort(self, value: float, sign: str = "") -> str:
        return rounded(value * self.scale, sign)

    def exact(self, value: float) -> str:
        """An effort that the user gave, with all its digits unless it had to be converted."""
        shown = value if self.scale == 1 else float(f"{value * self.scale:.4g}")
        return f"{shown:,.10g}"

    @property
    def _size_is_effort(self) -> bool:
        """Whether the size is the team's own estimate, in a unit that is shown as hours."""
        own = self.document["own_estimate"]
        return bool(own) and own["column"] == self.document["size_column"] and self.scale != 1

    @property
    def noun(self) -> str:
        return self.document["noun"]

    def size(self, value: float) -> str:
        if math.isnan(value) or self.document["size_scale"] == "count":
            return "none"
        if self.document["size_scale"] == "letters":
            return in_letters(value)
        return self.exact(value) if self._size_is_effort else f"{value:,.6g}"

    @property
    def size_unit(self) -> str:
        unit = self.document["size_unit"]
        column = self.document["size_column"]
        if self._size_is_effort:
            return f"hours of {column}"
        return column if unit == "other" else Units(unit).size_in_words

    @property
    def cost_unit(self) -> str:
        unit = planned_in(self.document["effort_unit"])
        return f"at {self.document['rate'] / self.scale:,.10g} per {_ONE.get(unit, unit.removesuffix('s'))}"

    @property
    def level(self) -> str:
        return f"{self.document['level'] * 100:g}%"

    @property
    def budget(self) -> str:
        """A sentence on the chance of meeting the budget, if there is one."""
        total = self.document["total"]
        if "budget" not in total:
            return ""
        amount = f"{self.exact(total['budget'])} {self.unit}"
        if total["spent"] > total["budget"]:
            return f"The budget of {amount} is spent already."
        return f"The chance of staying within the budget of {amount} is {percent(total['chance'])}."

    @property
    def progress(self) -> str:
        """A sentence on the effort spent and remaining, if some of the work has begun."""
        total = self.document["total"]
        estimates = self.document["estimates"]
        if not total["spent"]:
            return ""
        begun = counted(sum(each["spent"] > 0 for each in estimates), self.noun)
        low = self.effort(total["low"] - total["spent"])
        high = self.effort(total["high"] - total["spent"])
        return (
            f"The total includes the {self.effort(total['spent'])} {self.unit} already spent on {begun}. "
            f"Expect {self.effort(total['remaining'])} more; the {self.level} range of that is {low} to {high}."
        )

    @property
    def finished(self) -> str:
        """Sentences on the total with the finished items that were listed too, if there are any."""
        whole = self.document["with_finished"]
        if not whole:
            return ""
        items = counted(whole["items"], f"finished {self.noun}")
        unlogged = f" ({whole['unlogged']:,} with no effort logged)" if whole["unlogged"] else ""
        text = (
            f"These figures leave out {items}{unlogged}, which took {self.effort(whole['finished'])} {self.unit}. "
            f"With that work, expect {self.effort(whole['effort'])}; "
            f"the {self.level} range is {self.effort(whole['low'])} to {self.effort(whole['high'])}."
        )
        if "chance" in whole:
            text += f" If the budget must cover it too, the chance is {percent(whole['chance'])}."
        return text

    @property
    def unsized(self) -> str:
        """A sentence on the items that have no size, if there are any."""
        lacking = [each["expected"] for each in self.document["estimates"] if math.isnan(each["size"])]
        if not lacking:
            return ""
        return (
            f"For {counted(len(lacking), self.noun)} with no size, the spread of similar past {self.noun}s stands in, "
            f"which comes to {self.effort(sum(lacking))} {self.unit}."
        )

    @property
    def accuracy(self) -> str:
        accuracy = self.document["accuracy"]
        return (
            f"{self.document['interval']} The median error on those {self.noun}s was {accuracy['mdmre']:.0%}, "
            f"and {accuracy['pred25']:.0%} of the estimates came within 25%."
        )
