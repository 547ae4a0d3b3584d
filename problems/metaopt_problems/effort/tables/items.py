"""Which items are history and which are backlog, with each piece of work counted once.

Each item is open, finished or dropped. The user's word comes first, then the tracker's own category, then the date of
closing. The name of a state is the last resort, and one that nothing settles stays unknown, so that the user can be
asked.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.core.arrays import Bools, Floats, Ints
from metaopt.errors import InputError
from metaopt.reports.words import listed
from metaopt_problems.effort.tables import names
from metaopt_problems.effort.tables.names import any_of
from metaopt_problems.effort.tables.reading import cells, keys
from metaopt_problems.effort.tables.reading.body import without
from metaopt_problems.effort.tables.reading.columns import Column, rows_named
from metaopt_problems.effort.tables.reading.keys import NO_PARENT
from metaopt_problems.effort.tables.reading.where import chosen_rows, conditions
from metaopt_problems.effort.tables.settings import Reading

OPEN = "open"
FINISHED = "finished"
DROPPED = "dropped"
UNKNOWN = "unknown"

Meanings: TypeAlias = NDArray[np.object_]  # one of those four for each row

# The names of columns, as `names.key` spells them.
_STATE = re.compile(r"(?:issue|task|ticket|item|project|current|work|workflow|dev|delivery|system)?stat(?:us|e)")
_CATEGORY = re.compile(r"stat(?:us|e)category")
_CLOSING = re.compile(r"(?:date|is)?(?:clos(?:ed|ing|e(?=date))|completed|finished|done)(?:date|at|on)?(?:utc)?")
_RESOLVING = re.compile(r"(?:date)?resol(?:ved|ution(?=date))(?:date|at|on)?(?:utc)?")
_RESOLUTION = re.compile("resolution")
_REASON = re.compile(r"(?:state|closed?|closing|resolved)?reason(?:forclosing)?")

# The stock states and resolutions of Jira, Azure DevOps, GitLab, YouTrack and Redmine, and their everyday synonyms.
_DROPPED = any_of(
    "cancell?ed abandoned dropped rejected declined withdrawn removed obsolete duplicate invalid cut "
    "won_t(?:_do|_fix)? (?:can_t|can_not)_reproduce not_a_bug not_planned as_designed out_of_scope"
)
_SHELVED = any_of("incomplete deferred")  # dropped, if the item is closed
_FINISHED = any_of("done closed resolved fixed verified completed? finished implemented released shipped delivered")
_OPEN = any_of(
    "^not_(?:done|started|finished)$ unresolved new open(?:ed)? reopened to_do backlog submitted proposed approved "
    "committed selected planned progress doing ongoing active started review testing in_test ready_for blocked hold "
    "waiting pending feedback to_be_discussed"
)
_DAY = re.compile(r"[1-9]\d{3}|[1-9]\d?\W\w+\W\d\d")  # enough to tell that a cell holds a date, in any format
_YES = ("yes", "true", "y", "x")
_NO = ("no", "false", "n")


@dataclass(frozen=True)
class States:
    """The state of each row, and the columns that tell it."""

    meanings: Meanings
    state: Column | None  # the column that names the states
    closing: Column | None  # the dates of closing
    resolution: Column | None
    unknown_resolution: Bools
    evidence: list[str]  # the names of all columns that tell of the state

    def words(self, rows: Bools) -> str:
        """What the table calls the states of some rows."""
        if self.state is None:
            return f"by {listed(self.evidence)}"
        words = self.state.labels()
        if self.resolution is not None:  # it says more than `Closed`
            words = np.where((self.meanings != OPEN) & self.resolution.filled, self.resolution.labels(), words)
        return listed(sorted({word or "blank" for word in words[rows]}))


def _refuse_unknown(column: Column, rows: Bools) -> None:
    """Refuse the rows whose word in a column is unknown, with the question that would settle it."""
    if rows.any():
        words = sorted(set(column.labels()[rows]))
        raise InputError(
            f"nothing tells whether {listed(map(repr, words), 'or')} in {column.name} means open, finished or dropped "
            f'({rows_named(column.rows[rows].tolist(), 4)}): say so for each, as in --state "{words[0]}=finished". '
            f'If {column.name} is no state of the work, add --category "{column.name}"'
        )


def read_states(columns: list[Column], answers: str | None, begun: Bools) -> States:
    """The state of each row. `answers` are the user's, and the `begun` rows have some effort."""
    told = _parse(answers)
    state = _named(columns, _STATE)
    category = _named(columns, _CATEGORY)
    reason = _named(columns, _REASON)
    state = state or category or _other_status(columns)
    closing = _closing_column(columns)
    resolution = _named(columns, _RESOLUTION) if state or closing else None

    meanings = np.full(len(begun), UNKNOWN, object)
    if state:
        meanings = _by_word(state, told)
        meanings[~state.filled & ~begun] = OPEN
    marks = [closing.where(_is_closing)] if closing else []
    if resolution:
        marks.append(resolution.filled & (_by_word(resolution, told) != OPEN))
    if marks:
        meanings = _by_closing(np.any(marks, axis=0), state, meanings)
    if category:
        meanings = _by_category(category, meanings)

    if state:
        answered = state.each(lambda text: names.key(text) in told, bool)
        meanings[answered] = _by_word(state, told)[answered]

    # Of the closed items, those that were given up.
    unknown_resolution = np.zeros(len(begun), bool)
    for column in filter(None, (state, resolution, reason)):
        verdicts = _by_word(column, told, shelved=DROPPED)
        meanings[(meanings == FINISHED) & (verdicts == DROPPED)] = DROPPED
        if column is resolution:
            unknown_resolution = column.filled & (verdicts == UNKNOWN)

    evidence = [each.name for each in dict.fromkeys((state, category, closing, resolution)) if each]
    return States(meanings, state, closing, resolution, unknown_resolution, evidence)


def _parse(answers: str | None) -> dict[str, str]:
    """The meaning of each word in `QA=open+Live=finished`, by the word's key."""
    told: dict[str, str] = {}
    for answer in filter(None, re.split(r"\n|(?<=open)[+,]|(?<=finished)[+,]|(?<=dropped)[+,]", answers or "")):
        words, sign, meaning = answer.rpartition("=")
        meaning = meaning.strip().lower()
        if not sign or meaning not in (OPEN, FINISHED, DROPPED):
            raise InputError(f"--state takes WORD=open, WORD=finished or WORD=dropped, not {answer!r}")
        told |= {names.key(word.strip()): meaning for word in words.split("|")}
    return told


def _named(columns: list[Column], pattern: re.Pattern[str]) -> Column | None:
    return next((each for each in columns if pattern.fullmatch(names.key(each.name)) and each.filled.any()), None)


def _other_status(columns: list[Column]) -> Column | None:
    """A column such as `Job status`, if it holds a known state."""
    statuses = [column for column in columns if names.key(column.name).endswith(("status", "state"))]
    return next((column for column in statuses if (_by_word(column, {}) != UNKNOWN).any()), None)


def _closing_column(columns: list[Column]) -> Column | None:
    """The dates of closing. Azure DevOps has a date of resolving too, which comes before the work is over."""
    found = []
    for pattern in _CLOSING, _RESOLVING:
        for column in columns:
            if pattern.fullmatch(names.key(column.name)):
                fitting = column.where(lambda cell: _is_closing(cell) or str(cell).lower() in _NO)
                if 2 * fitting.sum() >= column.filled.sum():
                    found.append(column)
    filled = [column for column in found if column.filled.any()]
    if filled:
        return filled[0]
    # An empty one shows that no state of a backlog is closed, but by itself it says nothing.
    return found[0] if found and _named(columns, _STATE) else None


def _is_closing(cell: cells.Cell) -> bool:
    text = cells.to_text(cell)
    return bool(_DAY.search(text)) or text.lower() in _YES


def _by_word(column: Column, told: dict[str, str], shelved: str = UNKNOWN) -> Meanings:
    """What each row's word means: as the user `told`, or else by the stock names of states."""

    def meaning(word: str) -> str:
        if names.key(word) in told:
            return told[names.key(word)]
        if names.says(_DROPPED, word):
            return DROPPED
        if names.says(_SHELVED, word):
            return shelved
        if names.says(_FINISHED, word) and names.only(word, _FINISHED):
            return FINISHED
        return OPEN if names.says(_OPEN, word) else UNKNOWN

    return column.each(meaning, object)


def _by_closing(closed: Bools, state: Column | None, by_word: Meanings) -> Meanings:
    """The states by the dates of closing: an item is finished if it was closed.

    A date may be stale or missing, so the other items in the same state have a say too.
    """
    if state is None:
        return np.where(closed, FINISHED, OPEN).astype(object)
    words = state.each(names.key, object)
    share = pd.Series(closed).groupby(words).transform("mean").to_numpy()
    over = closed | (state.filled & (share > 0.5))
    # Redmine keeps the date when an issue is reopened.
    over &= ~((by_word == OPEN) & (share < 1)) & (words != "reopened")
    # Some workflows set no date. But in Azure DevOps and Redmine, a resolved item is still open.
    over |= (by_word == FINISHED) & ~((words == "resolved") & closed.any())
    meanings = np.where(over, FINISHED, OPEN).astype(object)
    meanings[by_word == DROPPED] = DROPPED
    return meanings


def _by_category(category: Column, meanings: Meanings) -> Meanings:
    """The states by the tracker's own category. It files dropped work under `Done`, so that stays dropped."""
    said = _by_word(category, {"resolved": OPEN})
    stays = (said == UNKNOWN) | ((said == FINISHED) & (meanings == DROPPED))
    return np.where(stays, meanings, said)


class Counted(NamedTuple):
    """The rows that count when each piece of work counts once, and their efforts."""

    rows: Bools
    effort: Floats  # of every row, with that of the children for which it stands
    others: Bools  # the user's chosen rows that were not asked about, but would count too


@dataclass(frozen=True)
class Items:
    """All rows of a table, and what its structure says of them."""

    columns: list[Column]
    chosen: Bools  # by the user's conditions
    state_signs: set[str]  # of the conditions on the state
    states: States
    keys: list[Column]
    are_tasks: bool  # as a tracker has, and not whole projects

    @classmethod
    def of(cls, columns: list[Column], reading: Reading) -> Self:
        """Find the rows' states and keys, and apply the user's conditions."""
        states = read_states(_except(reading.category, columns), reading.state, have_effort(columns))
        on_state = [each for each in conditions(reading.where, columns) if each.columns[0].name in states.evidence]
        are_tasks = keys.are_tasks(columns)
        key_columns = keys.key_columns(_except(reading.drop, columns)) if are_tasks else []
        signs = {each.sign for each in on_state if each.columns[0] is not states.closing}
        return cls(columns, chosen_rows(reading.where, columns), signs, states, key_columns, are_tasks)

    def take(self, rows: Bools) -> list[Column]:
        return without(self.columns, ~rows)

    def history(self, notes: list[str]) -> Bools:
        """The chosen rows that are finished work."""
        rows = self._in_state(FINISHED)
        if resolution := self.states.resolution:  # it may say that closed work was dropped
            _refuse_unknown(resolution, rows & have_effort(self.columns) & self.states.unknown_resolution)
        if not rows.any():
            raise InputError(
                f"no row is finished work to learn from ({self.states.words(self.chosen)}): export the closed items "
                "too, or say which state is finished, as in --state Live=finished"
            )
        self._note_left_out("history", rows, {OPEN: "unfinished", DROPPED: "dropped"}, notes)
        return rows

    def backlog(self, notes: list[str]) -> Bools:
        """The chosen rows that need more work."""
        rows = self._in_state(OPEN)
        if not rows.any():
            notes.append("No row is open, so all are estimated as if they had not begun.")
            return self.chosen
        self._note_left_out("backlog", rows, {FINISHED: "finished", DROPPED: "dropped"}, notes)
        return rows

    def _in_state(self, wanted: str) -> Bools:
        """The chosen rows whose state means `wanted`.

        A condition that names states takes them whatever they mean. Any other condition on the state also takes the
        rows whose state is unknown.
        """
        meanings = self.states.meanings
        if not self.states.evidence:
            return self.chosen
        if self.states.state and not self.state_signs:
            _refuse_unknown(self.states.state, self.chosen & (meanings == UNKNOWN))
        taken = [wanted]
        if self.state_signs & {"=", "=="}:
            taken = [OPEN, FINISHED, UNKNOWN]
        elif self.state_signs:
            taken = [wanted, UNKNOWN]
        return self.chosen & np.isin(meanings, taken)

    def _note_left_out(self, table: str, kept: Bools, reasons: dict[str, str], notes: list[str]) -> None:
        for meaning, reason in reasons.items():
            rows = self.chosen & ~kept & (self.states.meanings == meaning)
            if rows.any():
                notes.append(f"Left out of the {table} as {reason} ({self.states.words(rows)}): {self._named(rows)}.")

    def count_once(self, rows: Bools, size: Column | None, effort: Column | None, notes: list[str]) -> Counted:
        """Count each piece of work among `rows` once: without repeats of a key, and in a parent or in its children.

        `size` and `effort` have all rows of the table.
        """
        places = np.arange(len(rows))
        first = keys.first_with_key(self.columns, self.keys, self.chosen)
        repeated = first != places
        for column in filter(None, (effort, size, self.states.state)):
            self._check_repeats(column, first, rows)
        if (rows & repeated).any():
            notes.append(f"Counted once, since {self.keys[0].name} repeats: {self._named(rows & repeated)}.")
        elif not self.keys:
            self._note_copies(rows, notes)

        live = ~repeated & (self.states.meanings != DROPPED)
        sized = np.zeros(len(rows), bool)
        if size:
            sized = live & self.chosen & size.filled & (size.values != 0)
        holder = self._holders(live, sized)
        rows = rows & ~repeated
        parents = rows & (holder == NO_PARENT)
        if parents.any():
            notes.append(
                f"Left out as parents, with any hours of their own, since their children count: {self._named(parents)}."
            )
        parts = rows & (holder != NO_PARENT) & (holder != places)
        if parts.any():
            notes.append(f"Counted in their parents, which have the size: {self._named(parts)}.")
        own = effort.lenient_numbers() if effort else np.full(len(rows), np.nan)
        counts = holder == places
        others = self.chosen & live & counts & ~rows
        return Counted(rows & counts, _with_parts(own, np.where(live, holder, places)), others)

    def _holders(self, live: Bools, sized: Bools) -> Ints:
        """The row in which each row's work counts, or `NO_PARENT` for a parent whose children count.

        A family counts at its lowest level that has sizes: an epic gives way to its stories, and a story takes in
        the subtasks that have no size.
        """
        generations = keys.ancestors(keys.find_parents(self.columns, self.keys))
        places = np.arange(len(live))
        has_children = np.zeros(len(live), bool)
        has_sized = np.zeros(len(live), bool)
        for above in generations:
            has_children |= np.isin(places, above[live & self.chosen])
            has_sized |= np.isin(places, above[sized])
        is_unit = sized & ~has_sized
        holder = np.where(has_children & ~is_unit, NO_PARENT, places)
        is_open = self.states.meanings == OPEN
        for above in generations:
            outlives_it = is_open & ~is_open[above]
            holder = np.where((above != NO_PARENT) & is_unit[above] & ~outlives_it, above, holder)
        return holder

    def _check_repeats(self, column: Column, first: Ints, rows: Bools) -> None:
        """Refuse rows of one key that differ in a column. They may be parts to add up, or versions to choose from."""
        differs = (column.codes != column.codes[first]) & (column.values != column.values[first])
        differs &= rows | rows[first]
        if differs.any():
            row = int(differs.argmax())
            key = self.keys[0]
            raise InputError(
                f"rows {key.rows[first[row]]} and {key.rows[row]} have the same {key.name}, {key.labels()[row]!r}, but "
                f'differ in {column.name}: give each task one row with its whole effort, or add --drop "{key.name}" '
                "if they are different tasks"
            )

    def _note_copies(self, rows: Bools, notes: list[str]) -> None:
        copies = rows & pd.DataFrame({column.name: column.codes for column in self.columns}).duplicated().to_numpy()
        if copies.any():
            notes.append(f"Kept, although the same as an earlier row: {self._named(copies)}.")

    def _named(self, rows: Bools) -> str:
        return rows_named(self.columns[0].rows[rows].tolist())


def have_effort(columns: list[Column]) -> Bools:
    """The rows with a figure under any name of an actual effort."""
    found = np.zeros(len(columns[0].rows), bool)
    for column in columns:
        if names.effort_rank(column.name) is not None:
            found |= column.values > 0
    return found


def _with_parts(own: Floats, holder: Ints) -> Floats:
    """Each row's effort with that of the rows that it holds, unless the tracker has added them up already."""
    is_part = (holder != NO_PARENT) & (holder != np.arange(len(own)))
    parts = np.bincount(holder[is_part], np.nan_to_num(own[is_part]), len(own))
    return np.where((parts == 0) | np.isclose(own, parts), own, np.nan_to_num(own) + parts)


def _except(listed_names: str | None, columns: list[Column]) -> list[Column]:
    """The columns without those in a list. An unknown name is no error, since it may be meant for another table."""
    text = listed_names or ""
    listed_keys = {names.key(name) for name in [*text.splitlines(), *re.split("[+,\n]", text)]}
    return [column for column in columns if names.key(column.name) not in listed_keys] or columns
