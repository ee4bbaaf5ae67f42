"""Who held which opinion when, from a table with a row for each post, each time or each person."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from unigo.reading.cells import are_numbers, as_numbers, ids, numbers, text_of
from unigo.reading.dates import are_dates
from unigo.reading.files import load_table
from unigo.reading.tables import Names, Roles, Table, plain, with_names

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


class Posts(NamedTuple):
    table: Table
    read_as: str
    users: pd.Series
    times: pd.Series
    values: np.ndarray


def read_posts(
    source: Any, known: set[str], names: Names, topic: Any, layout: str | None, encoding: str
) -> Posts:
    """`known` holds the ids in the edges, which tell users from times and from headings."""
    roles = with_names(ROLES, names)
    table = load_table(source, "opinions", with_names(OPINION_ROLES, names), encoding)
    if table.is_text and not table.header and _is_a_header(table, roles, known, layout):
        table = table.with_header()
    if table.cells.empty:
        raise ValueError(f"{table.origin} holds no opinions")
    # In a wide table, a user may be called "score" or "day".
    found = table.find({role: set(each) - known for role, each in roles.items()})
    layout = layout or _layout(table, found, known)
    if layout == "long":
        found = table.find(roles) if table.header else dict(zip(roles, range(3), strict=False))
    if missing := [role for role in roles if names.get(role) and role not in found]:
        raise table.lacks(missing)
    if found:  # or else a row's place is its label, and an empty one is silence
        table = table.without_empty_rows()
    if "topic" in found:
        topics = text_of(table.cells[found["topic"]])
        table = replace(table, cells=table.cells[_of_topic(table, topics, topic)])
    elif topic is not None and layout != "per-person":
        raise table.lacks(["topic"])
    if layout == "long":
        posts = _from_long(table, found, names)
    elif layout == "wide":
        posts = _from_wide(table, found)
    else:
        posts = _from_people(table, found, known, None if "topic" in found else topic)
    read_as = ", ".join(filter(None, [table.describe(found), posts.read_as]))
    return posts._replace(read_as=f"{layout} ({LAYOUTS[layout]}): {read_as}")


def _is_a_header(table: Table, roles: Roles, known: set[str], layout: str | None) -> bool:
    """Whether a file's first row is a header, and not data."""
    first, *others = table.first_row or [""]
    if first in known or are_dates([first]).all():
        named = table.names(roles)
        return len(named) >= 3 or ("time" in named and not are_numbers(others))
    are_years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in others)
    is_word = not are_numbers([first]) and (len(others) != 2 or layout not in (None, "long"))
    is_corner = plain(first) in ("", *roles["user"], *roles["time"])
    return is_corner or is_word or are_years or not are_numbers(others[-1:])


def _layout(table: Table, found: dict[str, int], known: set[str]) -> str:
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
        down = len(known.intersection(text_of(_row_labels(table, None))))
        if across > down or (across == down > 0 and not table.is_text):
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


def _of_topic(table: Table, topics: pd.Series, topic: Any) -> np.ndarray:
    """Which of `topics` are the chosen one, or the only one."""
    looks = topics.str.lower().str.removesuffix(".0")
    is_chosen = looks == (looks.iloc[0] if topic is None else str(topic).lower())
    if not (is_chosen.all() if topic is None else is_chosen.any()):
        listed = sorted(topics[~looks.duplicated()])
        raise table.error(f"its topics are {listed!r:.300}; choose one with topic=")
    return is_chosen.to_numpy()


def _from_long(table: Table, found: dict[str, int], names: Names) -> Posts:
    if missing := [role for role in OPINION_ROLES if found.get(role) not in table.cells]:
        raise table.lacks(missing)
    if not table.header and table.cells.shape[1] > 3:
        raise table.error("it has over three columns, so give it a header that names them")
    users, times, values = (table.cells[found[role]] for role in OPINION_ROLES)
    unused = table.unused(found)
    is_guessed = unused and plain(table.header[found["user"]]) == "id" and "user" not in names
    if is_guessed and users.is_unique and times.nunique() > 1:
        raise table.error(
            "no 'id' occurs twice, so it may be the post's and not the user's; choose the user's "
            f"column among {table.header!r:.200} with columns={{'user': ...}}"
        )
    if unused and "topic" not in names and "topic" not in found:
        _check_one_topic(table, [found["user"], found["time"]], unused)
    return Posts(table, "", ids(table, users, "user"), times, numbers(table, values, "opinion"))


def _check_one_topic(table: Table, key: list[int], unused: list[int]) -> None:
    """A column is a topic by another name if the same few values part each user's answers."""
    rows = table.cells.head(10_000)
    sizes = rows.groupby(key, observed=True).size()
    for i in unused if len(sizes) > 1 and sizes.mean() >= 1.5 else []:
        topics = text_of(rows[i])
        if topics.nunique() == sizes.max() and not rows[key].assign(t=topics).duplicated().any():
            raise table.error(
                f"users answer once for each {table.header[i]!r} of {sorted(set(topics))!r:.200}; "
                f"pass columns={{'topic': {table.header[i]!r}}} and topic=, or None to average them"
            )


def _row_labels(table: Table, column: int | None) -> pd.Series:
    """What stands beside each row: a column if there is one for it, or else the index."""
    if column is None and table.header:
        has_own_index = not table.is_text and not pd.api.types.is_integer_dtype(table.cells.index)
        is_text = not has_own_index and not are_numbers(table.cells[0].head(100))
        column = 0 if table.is_text or is_text or not plain(table.header[0]) else None
    return table.cells.index.to_series(name=-1) if column is None else table.cells[column]


def _from_wide(table: Table, found: dict[str, int]) -> Posts:
    times = _row_labels(table, found.get("time"))
    header = pd.Series(table.header or table.cells.columns, dtype=object)
    row_numbers = [0] if header[0] in ("", "Unnamed: 0") else []
    users = header.drop([times.name, found.get("topic"), *row_numbers], errors="ignore")
    bad = users[users.duplicated() | (users == "")]
    if len(bad):
        raise table.error(
            f"column {bad.index[0] + 1} is headed {bad.iloc[0]!r}, which is blank or a repeat; "
            "give each user one column"
        )
    users = ids(table, users, "user")
    return Posts(table, f"{len(users)} columns of users", *_stack(table, times, users))


def _from_people(table: Table, found: dict[str, int], known: set[str], topic: Any) -> Posts:
    users = _row_labels(table, found.get("user"))
    first = text_of(table.cells[0])
    if not table.header and first.is_unique and len(known.intersection(first)) > len(first) / 2:
        users = table.cells[0]
    if users.name == -1 and (table.is_text or users.index.equals(pd.RangeIndex(len(users)))):
        if known.isdisjoint({"0", str(len(users))}):
            raise table.error("it has no ids, and the edges' are not its row numbers; add a column")
        users = pd.Series(np.arange(len(users)) + ("0" not in known), users.index, name=-1)
    if waves := _waves(table, [users.name, *found.values()]):
        stems = text_of(list(waves))
        times = list(waves.values())[_of_topic(table, stems, topic).argmax()]
    else:
        columns = [i for i in table.cells if i not in (users.name, *found.values())]
        times = pd.Series(range(1, len(columns) + 1), columns)
    each_time, each_user, values = _stack(table, ids(table, users, "user"), times)
    first, last = (table.header[i] if table.header else i + 1 for i in times.index[[0, -1]])
    return Posts(table, f"times from columns {first!r} to {last!r}", each_user, each_time, values)


def _waves(table: Table, taken: list[Any]) -> dict[str, pd.Series]:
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
        for stem, times in _waves(table, taken).items()
    )


def _stack(
    table: Table, beside: pd.Series, above: pd.Series
) -> tuple[pd.Series, pd.Series, np.ndarray]:
    """For each cell in the columns of `above`: its column's label, its row's, and its opinion."""
    beside = beside.repeat(len(above))
    cells = pd.Series(table.cells[above.index].to_numpy().ravel(), beside.index)
    above = above.iloc[np.tile(np.arange(len(above)), len(table.cells))].set_axis(beside.index)
    return above, beside, numbers(table, cells, "opinion")
