"""Who held which opinion when, from a table in any of the three layouts."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from unigo.reading.answers import read_answers
from unigo.reading.cells import ids, text_of
from unigo.reading.codes import answered, in_labels, labelled_ids
from unigo.reading.files import load_table
from unigo.reading.layouts import LAYOUTS, OPINION_ROLES, ROLES, is_a_header, layout_of, row_labels
from unigo.reading.tables import INDEX, Settings, Table, plain, with_names
from unigo.reading.waves import waves_of

Cells = tuple[pd.Series, pd.Series, list[int]]  # each one's user and time, and their columns


class Posts(NamedTuple):
    """A user, a time and an opinion for each post, under its row's number."""

    table: Table
    users: pd.Series
    times: pd.Series
    values: pd.Series
    labels: dict[Any, str]  # the word for each opinion that has one


def read_posts(source: Any, known: set[str], given: Settings, encoding: str) -> Posts:
    """`known` holds the ids in the edges, which tell users from times and from headings."""
    names = given.names
    roles = with_names(ROLES, names)
    table = load_table(source, "opinions", with_names(OPINION_ROLES, names), encoding)
    if table.is_text and not table.header and is_a_header(table, roles, known, given):
        table = table.with_header()
    if table.cells.empty:
        raise ValueError(f"{table.origin} holds no opinions")

    # In a wide table, a user may be called "score" or "day".
    found = table.find({role: each - known for role, each in roles.items()})
    layout = "per-person" if isinstance(names.get("opinion"), list) else given.layout
    layout = layout or layout_of(table, found, known, given.topic)
    table.read_as["layout"] = f"{layout} ({LAYOUTS[layout]})"
    if layout == "long":
        found = table.find(roles) if table.header else dict(zip(roles, range(3), strict=False))
    if lacking := [role for role in roles if role not in found and roles[role] and role in names]:
        raise table.lacks(lacking)
    if found:  # or else a row's place is its label, and an empty one is silence
        table = table.without_empty_rows()
    if "time" in found and layout != "per-person":
        table.cells[found["time"]] = answered(table, found["time"], None, "times")
    if "topic" in found:
        table = _of_topic(table, found["topic"], given.topic)
        given = given._replace(topic=None)

    reader = {"long": _from_long, "wide": _from_wide, "per-person": _from_people}[layout]
    users, times, columns = reader(table, found, known, given)
    if given.topic is not None and layout != "per-person":
        raise table.lacks(["topic"])
    return Posts(table, users, times, *read_answers(table, columns, given))


def _of_topic(table: Table, column: int, topic: Any) -> Table:
    """The rows of the chosen topic, or of the only one."""
    codes = text_of(table.cells[column]).str.removesuffix(".0")
    topics = codes
    if column in table.labels:
        topics = in_labels(table.cells[column], table.labels[column])
    lowered = topics.str.lower()
    wanted = lowered.iloc[0] if topic is None else str(topic).lower()
    is_chosen = (lowered == wanted) | (codes == wanted)
    if not (is_chosen.all() if topic is None else is_chosen.any()):
        raise table.error(
            f"its topics are {sorted(topics[~lowered.duplicated()])!r:.300}; choose one with "
            "topic=, or pass columns={'topic': None} if these are no topics"
        )
    table.use("topic", [column])
    table.read_as["topics not used"] = ", ".join(topics[~is_chosen & ~lowered.duplicated()])
    return replace(table, cells=table.cells[is_chosen.to_numpy()])


def _from_long(table: Table, found: dict[str, int], known: set[str], given: Settings) -> Cells:
    if lacking := [role for role in OPINION_ROLES if found.get(role) not in table.cells]:
        raise table.lacks(lacking)
    if not table.header and table.cells.shape[1] > 3:
        raise table.error("it has over three columns, so give it a header that names them")
    users = labelled_ids(table, found["user"], "user", given.missing, known)
    times = table.cells[found["time"]]
    unused = [i for i in table.others(found.values()) if plain(table.header[i])]
    is_vague = unused and plain(table.header[found["user"]]) == "id" and "user" not in given.names
    if is_vague and users.is_unique and times.nunique() > 1:
        raise table.error(
            "no 'id' occurs twice, so it may be the post's and not the user's; choose the user's "
            f"column among {table.header!r:.200} with columns={{'user': ...}}"
        )
    if "topic" not in given.names and "topic" not in found and unused:
        _check_one_topic(table, [found["user"], found["time"]], unused)
    table.use(", ".join(found), found.values())
    return users, times, [found["opinion"]]


def _check_one_topic(table: Table, key: list[int], unused: list[int]) -> None:
    """A column is a topic by another name if the same few values part each user's answers."""
    rows = table.cells.head(10_000)
    sizes = rows.groupby(key, observed=True).size()
    if len(sizes) < 2 or sizes.mean() < 1.5:
        return
    for i in unused:
        topics = text_of(rows[i])
        if topics.nunique() == sizes.max() and not rows[key].assign(t=topics).duplicated().any():
            raise table.error(
                f"users answer once for each {table.header[i]!r} of {sorted(set(topics))!r:.200}; "
                f"pass columns={{'topic': {table.header[i]!r}}} and topic=, or None to average them"
            )


def _from_wide(table: Table, found: dict[str, int], known: set[str], given: Settings) -> Cells:
    times = row_labels(table, found.get("time"), known)
    header = pd.Series(table.header or table.cells.columns, dtype=object)
    row_numbers = [0] if header[0] in ("", "Unnamed: 0") else []
    users = header.drop([times.name, *table.used, *row_numbers], errors="ignore")
    bad = users[users.duplicated() | (users == "")]
    if len(bad):
        raise table.error(
            f"column {bad.index[0] + 1} is headed {bad.iloc[0]!r}, which is blank or a repeat; "
            "give each user one column"
        )
    table.used.update([times.name, *users.index])
    table.read_as["time, users"] = f"{table.headings([times.name])}, {len(users)} other columns"
    each_time, each_user = _stack(times, ids(table, users, "user"))
    return each_user, each_time, list(users.index)


def _from_people(table: Table, found: dict[str, int], known: set[str], given: Settings) -> Cells:
    users = row_labels(table, found.get("user"), known)
    first = text_of(table.cells[0])
    if not table.header and first.is_unique and len(known.intersection(first)) > len(first) / 2:
        users = table.cells[0]
    if users.name != INDEX:
        users = labelled_ids(table, users.name, "user", given.missing, known)
    elif table.is_text or users.index.equals(pd.RangeIndex(len(users))):
        if known and known.isdisjoint({"0", str(len(users))}):
            raise table.error("it has no ids, and the edges' are not its row numbers; add a column")
        first_id = 0 if "0" in known else 1
        users = pd.Series(first_id + np.arange(len(users)), users.index, name=INDEX)
    else:
        users = ids(table, users, "user")

    times = waves_of(table, table.others([users.name, *table.used]), given)
    table.use("user, waves", [users.name, *times.index])
    return *_stack(users, times), list(times.index)


def _stack(beside: pd.Series, above: pd.Series) -> tuple[pd.Series, pd.Series]:
    """For each cell of a table, row by row: the label beside it, and the label above it."""
    each_above = above.iloc[np.tile(np.arange(len(above)), len(beside))]
    each_beside = beside.repeat(len(above))
    return each_beside, each_above.set_axis(each_beside.index)
