"""The keys of a tracker's tasks: which rows are one task, and which are parts of another."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd

from metaopt.core.arrays import Bools, Ints
from metaopt_problems.effort.tables import names
from metaopt_problems.effort.tables.names import TASK, TRACKED
from metaopt_problems.effort.tables.reading import cells
from metaopt_problems.effort.tables.reading.columns import Column
from metaopt_problems.effort.tables.spellings import is_surely_driver

NO_PARENT = -1

# The names of columns, as `names.key` spells them.
_KEY = re.compile(r"#|(?:issue|task|ticket|story|(?:work)?item|system)?(?:key|id|number|no|nr)")
_PROJECT = re.compile(r"project(?:key|id|name|code)?")
_LINK = re.compile(r"parent(?:issue|task|(?:work)?item)?(?:id|key|link)?|epic(?:link|key)?|subtaskof")
_LEVEL = re.compile(r"title\d")  # Azure DevOps shows a tree by the column in which a title stands

_MENTION = re.compile(r"(?:.*?#)?(\d+)(?::.*)?")  # Redmine writes a parent as `Feature #12: Search`
_DEEPEST = 12


def are_tasks(columns: list[Column]) -> bool:
    """Whether the rows are a tracker's tasks, and not whole projects.

    A key's name may say so. Otherwise a tracker's fields or tickets do, in a table with nothing of COCOMO's.
    """
    titles = [column.name for column in columns]
    if any(_KEY.fullmatch(names.key(name)) and names.says(TASK, name) for name in titles):
        return True
    if any(names.size_unit(name) or is_surely_driver(name) for name in titles):
        return False
    has_fields = any(names.says(TASK, name) or names.says(TRACKED, name) for name in titles)
    return has_fields or bool(columns[0].where(cells.is_ticket).any())


def keyed_rows(columns: list[Column]) -> Bools:
    """The rows that a key shows to be tasks, whatever their titles and figures suggest."""
    keyed = np.zeros(len(columns[0].rows), bool)
    if are_tasks(columns):
        for key in key_columns(columns):
            keyed |= key.numeric | key.where(cells.is_ticket)
    return keyed


def key_columns(columns: list[Column]) -> list[Column]:
    """The columns that identify an item: by their names, or else as the first column, if it holds tickets."""
    named = [column for column in columns if _KEY.fullmatch(names.key(column.name)) and column.filled.any()]
    if named:
        return named
    first = columns[0]
    has_tickets = 2 * first.where(cells.is_ticket).sum() > len(first.rows) and not is_link(first.name)
    return [first] if has_tickets else []


def is_link(name: str) -> bool:
    """Whether a name is that of a link to an item's parent."""
    return bool(_LINK.fullmatch(names.key(name)))


def first_with_key(columns: list[Column], keys: list[Column], rows: Bools) -> Ints:
    """For each of some rows, the first of them that has its key. Any other row, and one with no key, is its own."""
    first = np.arange(len(rows))
    if keys:
        rows = rows & np.any([key.filled for key in keys], axis=0)
        projects = [column for column in columns if _PROJECT.fullmatch(names.key(column.name))]  # each may count from 1
        identity = [column.labels()[rows] for column in keys + projects]
        first[rows] = pd.Series(first[rows]).groupby(identity).transform("first")
    return first


def find_parents(columns: list[Column], keys: list[Column]) -> Ints:
    """The position of each row's parent, or `NO_PARENT` if the table does not hold it."""
    parents = _by_indentation(columns)
    links = [column for column in columns if is_link(column.title) and column.filled.any()]
    if not links:
        return parents
    places: dict[str, int] = {}
    for key in keys:
        for place, label in enumerate(key.labels()):
            if label:
                places.setdefault(label.removeprefix("#"), place)
    for link in sorted(links, key=lambda column: "epic" in names.key(column.name)):  # a subtask's story comes first
        found = np.array([places.get(_key_in(label), NO_PARENT) for label in link.labels()])
        parents = np.where(parents == NO_PARENT, found, parents)
    return parents


def ancestors(parents: Ints) -> list[Ints]:
    """Each row's parent, then its grandparent, and so on. A row is never its own ancestor, even in a loop."""
    found: list[Ints] = []
    above = parents
    while len(found) < _DEEPEST:
        above = np.where(above == np.arange(len(parents)), NO_PARENT, above)
        if (above == NO_PARENT).all():
            break
        found.append(above)
        above = np.where(above == NO_PARENT, NO_PARENT, parents[above])
    return found


def _key_in(label: str) -> str:
    mention = _MENTION.fullmatch(label)
    return mention[1] if mention else label


def _by_indentation(columns: list[Column]) -> Ints:
    """Each row's parent in a tree whose levels are the columns `Title 1`, `Title 2` and so on."""
    places = np.arange(len(columns[0].rows))
    parents = np.full(len(places), NO_PARENT)
    levels = [column for column in columns if _LEVEL.fullmatch(names.key(column.name))]
    for upper, lower in pairwise(levels):
        latest = np.maximum.accumulate(np.where(upper.filled, places, NO_PARENT))
        parents = np.where(lower.filled & ~upper.filled, latest, parents)
    return parents
