"""Who held which opinion when, from a table in any of the three layouts."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from unigo.reading.cells import ids, numbers, text_of
from unigo.reading.files import load_table
from unigo.reading.layouts import (
    LAYOUTS,
    OPINION_ROLES,
    ROLES,
    is_a_header,
    layout_of,
    row_labels,
    wave_columns,
)
from unigo.reading.tables import Names, Table, plain, with_names


class Posts(NamedTuple):
    table: Table
    read_as: dict[str, str]
    users: pd.Series
    times: pd.Series
    values: np.ndarray


def read_posts(
    source: Any, known: set[str], names: Names, topic: Any, layout: str | None, encoding: str
) -> Posts:
    """`known` holds the ids in the edges, which tell users from times and from headings."""
    roles = with_names(ROLES, names)
    table = load_table(source, "opinions", with_names(OPINION_ROLES, names), encoding)
    if table.is_text and not table.header and is_a_header(table, roles, known, layout):
        table = table.with_header()
    if table.cells.empty:
        raise ValueError(f"{table.origin} holds no opinions")
    # In a wide table, a user may be called "score" or "day".
    found = table.find({role: set(each) - known for role, each in roles.items()})
    if "opinion" not in found and set(map(plain, table.header)) >= {"source", "target"}:
        raise table.error("it has a source and a target, so these look swapped; pass edges first")
    layout = layout or layout_of(table, found, known)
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
        posts = _from_wide(table, found, known)
    else:
        posts = _from_people(table, found, known, None if "topic" in found else topic)
    return posts._replace(read_as={"layout": f"{layout} ({LAYOUTS[layout]})"} | posts.read_as)


def _of_topic(table: Table, topics: pd.Series, topic: Any) -> np.ndarray:
    """Which of `topics` are the chosen one, or the only one."""
    looks = topics.str.lower().str.removesuffix(".0")
    is_chosen = looks == (looks.iloc[0] if topic is None else str(topic).lower())
    if not (is_chosen.all() if topic is None else is_chosen.any()):
        listed = sorted(topics[~looks.duplicated()])
        raise table.error(
            f"its topics are {listed!r:.300}; choose one with topic=, or pass "
            "columns={'topic': None} if these are no topics"
        )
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
    read_as = table.describe(found) | {"opinion columns not used": table.headings(unused)}
    return Posts(
        table, read_as, ids(table, users, "user"), times, numbers(table, values, "opinion")
    )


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


def _from_wide(table: Table, found: dict[str, int], known: set[str]) -> Posts:
    times = row_labels(table, found.get("time"), known)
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
    read_as = {"time, users": f"{table.headings([times.name])}, {len(users)} other columns"}
    return Posts(table, read_as, *_stack(table, times, users))


def _from_people(table: Table, found: dict[str, int], known: set[str], topic: Any) -> Posts:
    users = row_labels(table, found.get("user"), known)
    first = text_of(table.cells[0])
    if not table.header and first.is_unique and len(known.intersection(first)) > len(first) / 2:
        users = table.cells[0]
    if users.name == -1 and (table.is_text or users.index.equals(pd.RangeIndex(len(users)))):
        if known.isdisjoint({"0", str(len(users))}):
            raise table.error("it has no ids, and the edges' are not its row numbers; add a column")
        users = pd.Series(np.arange(len(users)) + ("0" not in known), users.index, name=-1)
    if waves := wave_columns(table, [users.name, *found.values()]):
        stems = text_of(list(waves))
        times = list(waves.values())[_of_topic(table, stems, topic).argmax()]
    else:
        columns = [i for i in table.cells if i not in (users.name, *found.values())]
        times = pd.Series(range(1, len(columns) + 1), columns)
    each_time, each_user, values = _stack(table, ids(table, users, "user"), times)
    read_as = {"user, first and last wave": table.headings([users.name, *times.index[[0, -1]]])}
    return Posts(table, read_as, each_user, each_time, values)


def _stack(
    table: Table, beside: pd.Series, above: pd.Series
) -> tuple[pd.Series, pd.Series, np.ndarray]:
    """For each cell in the columns of `above`: its column's label, its row's, and its opinion."""
    beside = beside.repeat(len(above))
    cells = pd.Series(table.cells[above.index].to_numpy().ravel(), beside.index)
    above = above.iloc[np.tile(np.arange(len(above)), len(table.cells))].set_axis(beside.index)
    return above, beside, numbers(table, cells, "opinion")
