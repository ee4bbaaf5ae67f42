"""Who held which opinion when, from a table in any of the three layouts."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from unigo.reading.answers import Coding, shared_labels
from unigo.reading.cells import filled, ids, text_of
from unigo.reading.codes import coded_times, in_labels, is_stray_code, labelled_ids, leave_out
from unigo.reading.dates import parse_times
from unigo.reading.files import load_table
from unigo.reading.headings import ask_for_waves, questions, wave_times
from unigo.reading.layouts import (
    LAYOUTS,
    OPINION_ROLES,
    ROLES,
    is_a_header,
    is_topic,
    layout_of,
    row_labels,
)
from unigo.reading.nominations import is_nomination
from unigo.reading.tables import INDEX, Names, Table, plain, with_names


class Posts(NamedTuple):
    """A user, a time and an opinion for each post, under its row's number."""

    table: Table
    users: pd.Series
    times: pd.Series
    values: pd.Series
    labels: dict[Any, str]  # the word for each opinion that has one


def read_posts(
    source: Any,
    known: set[str],
    coding: Coding,
    names: Names,
    topic: Any,
    layout: str | None,
    *,
    dayfirst: bool | None,
    encoding: str,
) -> Posts:
    """`known` holds the ids in the edges, which tell users from times and from headings."""
    roles = with_names(ROLES, names)
    table = load_table(source, "opinions", with_names(OPINION_ROLES, names), encoding)
    words = [*coding.words.values(), *(coding.missing or [])]
    if table.is_text and not table.header and is_a_header(table, roles, known, layout, words):
        table = table.with_header()
    if table.cells.empty:
        raise ValueError(f"{table.origin} holds no opinions")
    is_long = table.names(roles) >= {"user", "time"} and "topic" not in table.names(roles)
    if is_long and "opinion" not in names and topic and plain(topic) in map(plain, table.header):
        roles["opinion"] = {plain(topic)}  # each topic has a column
        topic = None

    # In a wide table, a user may be called "score" or "day".
    found = table.find({role: each - known for role, each in roles.items()})
    if isinstance(names.get("opinion"), list):
        layout = "per-person"
    layout = layout or layout_of(table, found, known, topic)
    table.read_as["layout"] = f"{layout} ({LAYOUTS[layout]})"
    if layout == "long":
        found = table.find(roles) if table.header else dict(zip(roles, range(3), strict=False))
    if lacking := [role for role in roles if role not in found and roles[role] and role in names]:
        raise table.lacks(lacking)
    if found:  # or else a row's place is its label, and an empty one is silence
        table = table.without_empty_rows()
    if "time" in found and layout != "per-person":
        table.cells[found["time"]] = coded_times(table, found["time"])
    if "topic" in found:
        table = _of_topic(table, found["topic"], topic)
        topic = None
    elif topic is not None and layout != "per-person":
        raise table.lacks(["topic"])

    if layout == "long":
        return _from_long(table, found, known, coding, names)
    if layout == "wide":
        return _from_wide(table, found, known, coding)
    return _from_people(table, found, known, coding, names.get("opinion"), topic, dayfirst)


def _of_topic(table: Table, column: int, topic: Any) -> Table:
    """The rows of the chosen topic, or of the only one."""
    codes = text_of(table.cells[column]).str.removesuffix(".0")
    topics = (
        in_labels(table.cells[column], table.labels[column]) if column in table.labels else codes
    )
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


def _from_long(
    table: Table, found: dict[str, int], known: set[str], coding: Coding, names: Names
) -> Posts:
    if lacking := [role for role in OPINION_ROLES if found.get(role) not in table.cells]:
        raise table.lacks(lacking)
    if not table.header and table.cells.shape[1] > 3:
        raise table.error("it has over three columns, so give it a header that names them")
    users = _users(table, found["user"], known, coding)
    times = table.cells[found["time"]]
    unused = [i for i in table.others(found.values()) if plain(table.header[i])]
    is_guessed = unused and plain(table.header[found["user"]]) == "id" and "user" not in names
    if is_guessed and users.is_unique and times.nunique() > 1:
        raise table.error(
            "no 'id' occurs twice, so it may be the post's and not the user's; choose the user's "
            f"column among {table.header!r:.200} with columns={{'user': ...}}"
        )
    if "topic" not in names and "topic" not in found:
        _check_one_topic(table, [found["user"], found["time"]], unused)
    table.use(", ".join(found), found.values())
    return _posts(table, users, times, [found["opinion"]], coding)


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


def _from_wide(table: Table, found: dict[str, int], known: set[str], coding: Coding) -> Posts:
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
    return _posts(table, each_user, each_time, list(users.index), coding)


def _from_people(
    table: Table,
    found: dict[str, int],
    known: set[str],
    coding: Coding,
    listed: Any,
    topic: Any,
    dayfirst: bool | None,
) -> Posts:
    users = row_labels(table, found.get("user"), known)
    first = text_of(table.cells[0])
    if not table.header and first.is_unique and len(known.intersection(first)) > len(first) / 2:
        users = table.cells[0]
    if users.name != INDEX:
        users = _users(table, users.name, known, coding)
    elif table.is_text or users.index.equals(pd.RangeIndex(len(users))):
        if known and known.isdisjoint({"0", str(len(users))}):
            raise table.error("it has no ids, and the edges' are not its row numbers; add a column")
        first_id = 0 if "0" in known else 1
        users = pd.Series(first_id + np.arange(len(users)), users.index, name=INDEX)
    else:
        users = ids(table, users, "user")

    if isinstance(listed, list):
        columns = table.find_all("opinion", listed)
    else:
        columns = table.others([users.name, *table.used])
    times = pd.Series(range(1, len(columns) + 1), columns)
    if table.header and not isinstance(listed, list):
        headed = _waves_of_topic(table, columns, topic)
        in_header = headed.set_axis(["of headings"] * len(headed))
        times = pd.Series(parse_times(table, in_header, dayfirst), headed.index)
    table.use("user, waves", [users.name, *times.index])
    each_user, each_time = _stack(users, times)
    return _posts(table, each_user, each_time, list(times.index), coding)


def _waves_of_topic(table: Table, columns: list[int], topic: Any) -> pd.Series:
    """The time of each column of the chosen question, or of the only one."""
    asked = questions(table, columns)
    if topic is None:  # friends' columns are no topic, unless there is nothing else
        asked = (
            questions(table, [i for i in columns if not is_nomination(table.header[i])]) or asked
        )
    if not asked:
        raise ask_for_waves(table, columns)
    timed = [each for each in asked if any(wave.is_surely_time for wave in asked[each].values())]
    if topic is None and timed == [""]:  # beside wave1 and wave2, parent1 and parent2 are no waves
        topic = ""
    chosen = [each for each in asked if topic is None or plain(each) == plain(topic)]
    chosen = chosen or [each for each in asked if is_topic(each, topic)]
    if len(chosen) != 1:
        raise table.error(
            f"its topics are {sorted(asked)!r:.300}; choose one with topic=, or list the waves' "
            "columns, as in columns={'opinion': ['first wave', 'second wave']}"
        )
    return wave_times(table, asked[chosen[0]])


def _users(table: Table, column: int, known: set[str], coding: Coding) -> pd.Series:
    """Each row's user, with a gap where it has a code for nobody."""
    filled(table, table.cells[column], "user")
    users = labelled_ids(table, column, "user", coding.missing, known)
    return leave_out(table, users, is_stray_code(users, coding.missing), "ids").rename(column)


def _stack(beside: pd.Series, above: pd.Series) -> tuple[pd.Series, pd.Series]:
    """For each cell of a table, row by row: the label beside it, and the label above it."""
    each_above = above.iloc[np.tile(np.arange(len(above)), len(beside))]
    each_beside = beside.repeat(len(above))
    return each_beside, each_above.set_axis(each_beside.index)


def _posts(
    table: Table,
    users: pd.Series,
    times: pd.Series,
    columns: list[int],
    coding: Coding,
) -> Posts:
    """The posts whose opinions are in `columns`, row by row."""
    answers = table.cells[columns]
    for i in sorted(set(columns) & {*table.labels, *table.declared_missing}):
        answers[i] = coding.without_labelled_gaps(table, i)
    labels = coding.words or shared_labels(replace(table, cells=answers), columns, coding.missing)
    if len(columns) == 1:
        cells = answers[columns[0]]
    else:
        cells = pd.Series(answers.to_numpy().ravel(), users.index)
    values = pd.Series(coding.opinions(table, cells), users.index, copy=False)
    if users.hasnans:
        has_user = users.notna().to_numpy()
        return Posts(table, users[has_user], times[has_user], values[has_user], labels)
    return Posts(table, users, times, values, labels)
