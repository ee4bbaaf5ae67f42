"""Tell whether a table of opinions has a row for each post, each time or each person."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from unigo.reading.cells import are_numbers, as_numbers, text_of
from unigo.reading.dates import are_dates
from unigo.reading.tables import Roles, Table, plain

_USERS = "user node author account agent person respondent participant actor".split()
OPINION_ROLES = {
    "user": [name + end for name in _USERS for end in ("", "id", "name")] + ["screenname", "id"],
    "time": "time timestamp date datetime createdat step t day week month year wave period".split(),
    "opinion": "opinion opinions stance sentiment score value rating attitude".split(),
}
ROLES = OPINION_ROLES | {"topic": "topic issue question item variable target".split()}
LAYOUTS = {"long": "a row per post", "wide": "a row per time", "per-person": "a row per person"}
ASK_FOR_LAYOUT = "pass " + ", ".join(
    f"layout={name!r} for {what}" for name, what in LAYOUTS.items()
)


def is_a_header(table: Table, roles: Roles, known: set[str], layout: str | None) -> bool:
    """Whether a file's first row is a header, and not data."""
    first, *others = table.first_row or [""]
    if first in known or are_dates([first]).all():
        named = table.names(roles)
        return len(named) >= 3 or ("time" in named and not are_numbers(others))
    are_years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in others)
    is_word = not are_numbers([first]) and (len(others) != 2 or layout not in (None, "long"))
    is_corner = plain(first) in ("", *roles["user"], *roles["time"])
    return is_corner or is_word or are_years or not are_numbers(others[-1:])


def layout_of(table: Table, found: dict[str, int], known: set[str]) -> str:
    """The one layout that the table allows."""
    if "opinion" in found or {"user", "time"} <= found.keys():
        return "long"
    if "user" in found:
        if _has_waves(table, [*found.values()]):
            return "per-person"
        problem = table.lacks(["time", "opinion"])
        raise ValueError(f"{problem}, or layout='per-person' if its other columns are waves")
    across = len(known.intersection(text_of(table.header or table.cells.columns)))
    if "time" in found:
        return "wide" if across else "long"
    if not table.header and _has_three_roles(table, known):
        return "long"
    if table.header or not table.is_text:
        labels = row_labels(table, None, known)
        down = len(known.intersection(text_of(labels)))
        # Numbered ids fit both ways. Then only a frame's index is taken for times, as in a panel.
        if across and (not down or (across >= down and labels.name == -1)):
            return "wide"
        if table.header and not across:
            return "per-person" if down and _has_waves(table, []) else "long"
    raise table.error(
        f"nothing in its {len(table.cells)} rows and {table.cells.shape[1]} columns shows which "
        f"are users and which are times; {ASK_FOR_LAYOUT}. Or are the two tables swapped?"
    )


def _has_three_roles(table: Table, known: set[str]) -> bool:
    """Whether three nameless columns are user, time and opinion, and not each person's answers."""
    if table.cells.shape[1] != 3:
        return False
    first, second, third = (as_numbers(table.cells[i]) for i in range(3))
    if (first % 1 > 0).any() and not known.issuperset(text_of(table.cells[0])):
        return False
    if len(first) >= 2 * len(known) or len(np.unique(second)) == 1:
        return True

    def is_like_third(values: np.ndarray) -> bool:
        ends = sorted(np.nanmax(np.abs(each), initial=0) for each in (values, third))
        return not (np.isnan(values).all() or (third % 1 > 0).any()) and ends[1] <= 2 * ends[0]

    return not (is_like_third(second) and (is_like_third(first) or table.cells[0].is_unique))


def row_labels(table: Table, column: int | None, known: set[str]) -> pd.Series:
    """What stands beside each row: its own column, or else the index, as the column -1."""
    first, index = table.cells[0], table.cells.index
    if column is None and table.header:
        name, values = str(table.header[0]), as_numbers(first)
        is_heading = name not in known and not re.search(r"\d", plain(name))
        are_times = (values % 1 == 0).all() and (np.diff(values) > 0).all()
        are_labels = are_times or np.isnan(values).all() or known.issuperset(text_of(first))
        is_counted = pd.api.types.is_integer_dtype(index) and index[0] == 0
        is_own = is_counted and is_heading and are_labels and first.notna().any()
        column = 0 if table.is_text or is_own else None
    return index.to_series(name=-1) if column is None else table.cells[column]


def wave_columns(table: Table, taken: list[Any]) -> dict[str, pd.Series]:
    """The time of each column headed like 2019 or wave2, for each question that has such."""
    header = pd.Series(table.header, dtype=object).drop(taken, errors="ignore")
    waves: dict[str, dict[int, Any]] = defaultdict(dict)
    for (i, name), is_date in zip(header.items(), are_dates(header), strict=True):
        parts = re.fullmatch(r"(.*?)(\d+)(?:\.0)?(\D*)", str(name).strip())
        if is_date:
            waves[""][i] = name
        elif parts and plain(name):
            waves[(parts[1] + parts[3]).lower().strip(" _.-")][i] = int(parts[2])
    return {stem: pd.Series(times) for stem, times in waves.items() if len(times) > 1 or not stem}


def _has_waves(table: Table, taken: list[Any]) -> bool:
    """Whether numbered columns are surely times, where q1 and q2 may well be two questions."""
    words = "|".join(["w", "round", *OPINION_ROLES["time"]])
    return any(
        re.search(rf"^$|(^|[\W_\d])({words})($|[\W_])|wave|opinion", stem)
        or as_numbers(times).min() >= 1800
        for stem, times in wave_columns(table, taken).items()
    )
