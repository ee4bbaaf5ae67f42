"""Tell whether a table of opinions has a row for each post, each time or each person."""

import re
from typing import Any

import numpy as np
import pandas as pd

from unigo.reading.cells import are_numbers, as_numbers, is_blank, text_of
from unigo.reading.codes import is_listed
from unigo.reading.dates import YEAR, are_dates
from unigo.reading.headings import parse_heading, questions
from unigo.reading.tables import INDEX, Roles, Settings, Table, plain

_USERS = "user node author account agent person respondent participant actor pupil student".split()
OPINION_ROLES = {
    "user": [name + end for name in _USERS for end in ("", "id", "name")]
    + "screenname ego egoid id name emailaddress".split(),
    "time": "time timestamp date datetime createdat recordeddate step t".split()
    + "day week month year wave round sweep period".split(),
    "opinion": "opinion opinions stance sentiment score value rating attitude".split(),
}
ROLES = OPINION_ROLES | {"topic": "topic issue question item variable target".split()}
LAYOUTS = {"long": "a row per post", "wide": "a row per time", "per-person": "a row per person"}
ASK_FOR_LAYOUT = "pass " + ", ".join(
    f"layout={name!r} for {what}" for name, what in LAYOUTS.items()
)


def is_a_header(table: Table, roles: Roles, known: set[str], given: Settings) -> bool:
    """Whether a file's first row is a header, and not data."""
    first, *others = table.first_row or [""]
    are_years = all(re.fullmatch(YEAR, cell) for cell in others)
    is_answer = is_listed(others, [*given.words.values(), *(given.missing or [])])
    is_value = is_answer | is_blank(others).to_numpy() | ~np.isnan(as_numbers(others))
    if first in known or are_dates([first]).all():
        named = table.names(roles)
        names_roles = len(named) >= 3 or ("time" in named and not is_value.all())
        names_waves = first in known and len(others) > 1 and (are_years or not is_value.any())
        return names_roles or names_waves
    is_corner = plain(first) in ("", *roles["user"], *roles["time"])
    may_be_a_post = len(others) == 2 and given.layout in (None, "long")
    is_word = not are_numbers([first]) and not may_be_a_post
    return is_corner or is_word or are_years or not is_value[-1]


def layout_of(table: Table, found: dict[str, int], known: set[str], topic: Any) -> str:
    """The one layout that the table allows."""
    if {"time", "opinion"} <= found.keys():
        return "long"
    if "user" in found and _has_waves(table, found, topic):
        return "per-person"
    if "opinion" in found or {"user", "time"} <= found.keys():
        return "long"
    if "user" in found:
        problem = table.lacks(["time", "opinion"])
        raise ValueError(f"{problem}, or layout='per-person' if its other columns are waves")

    across = table.header or table.cells.columns
    if table.is_text and table.header and "time" not in found:
        across = across[1:]  # the first column holds labels
    ids_across = len(known.intersection(text_of(across)))
    if "time" in found:
        return "wide" if ids_across or not known else "long"
    if not table.header and _has_three_roles(table, known):
        return "long"
    if table.header or not table.is_text:
        labels = row_labels(table, None, known)
        ids_down = len(known.intersection(text_of(labels)))
        # Numbered ids fit both ways. Then only a frame's index is taken for times, as in a panel.
        is_like_a_panel = ids_across >= ids_down and labels.name == INDEX
        if ids_across and (not ids_down or is_like_a_panel):
            return "wide"
        may_be_people = table.header and not ids_across and (ids_down or not known)
        if may_be_people and _has_waves(table, found, topic):
            return "per-person"
        if table.header and known and not ids_across:
            return "long"
    raise table.error(
        f"nothing in its {len(table.cells)} rows and {table.cells.shape[1]} columns shows which "
        f"are users and which are times; {ASK_FOR_LAYOUT}. Or are the two tables swapped?"
    )


def _has_waves(table: Table, found: dict[str, int], topic: Any) -> bool:
    """Whether the headings name times, or the user names a question that has numbered columns."""
    for question, waves in questions(table, table.others(found.values())).items():
        if is_topic(question, topic) or any(each.is_surely_time for each in waves.values()):
            return True
    return False


def is_topic(question: str, topic: Any) -> bool:
    """Whether `topic` names a question of a table with a row per person: "guns" or "guns_w"."""
    spellings = plain(topic), plain(parse_heading(f"{topic}1").question)
    return topic is not None and plain(question) in spellings


def _has_three_roles(table: Table, known: set[str]) -> bool:
    """Whether three nameless columns are user, time and opinion, and not each person's answers."""
    if table.cells.shape[1] != 3:
        return False
    first, second, third = (as_numbers(table.cells[i]) for i in range(3))
    if (first % 1 > 0).any() and not known.issuperset(text_of(table.cells[0])):
        return False
    people = len(known) or table.cells[0].nunique()
    if len(first) >= 2 * people or len(np.unique(second)) == 1:
        return True

    def is_like_third(values: np.ndarray) -> bool:
        if np.isnan(values).all() or (third % 1 > 0).any():
            return False
        sizes = [np.nanmax(np.abs(each), initial=0) for each in (values, third)]
        return bool(max(sizes) <= 2 * min(sizes))

    may_be_a_person = is_like_third(first) or table.cells[0].is_unique  # an answer, or an id
    return not (may_be_a_person and is_like_third(second))


def row_labels(table: Table, column: int | None, known: set[str]) -> pd.Series:
    """What stands beside each row: its own column, the first column, or else the index."""
    if column is None and table.header and (table.is_text or _has_labels_first(table, known)):
        column = 0
    return table.cells.index.to_series(name=INDEX) if column is None else table.cells[column]


def _has_labels_first(table: Table, known: set[str]) -> bool:
    """Whether a DataFrame's first column holds its times or ids, and its index only counts."""
    index = table.cells.index
    name = str(table.header[0])
    first = table.cells[0]
    values = as_numbers(first)
    is_counted = pd.api.types.is_integer_dtype(index) and index[0] in (0, 1)
    is_heading = name not in known and not re.search(r"\d", plain(name))
    are_times = (values % 1 == 0).all() and (np.diff(values) > 0).all()
    are_labels = are_times or np.isnan(values).all() or known.issuperset(text_of(first))
    return is_counted and is_heading and are_labels and first.notna().any()
