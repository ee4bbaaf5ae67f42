"""Edges in the one form that every input takes, and the meaning of their attributes."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unigo.reading.cells import is_blank, numbers, text_of
from unigo.reading.codes import Missing, answered, coded_times
from unigo.reading.dates import are_dates
from unigo.reading.headings import WAVE_WORDS, parse_heading
from unigo.reading.layouts import OPINION_ROLES
from unigo.reading.tables import Names, Table, plain, with_names

NOBODY = -1  # as a source or a target


def _with_units(words: str) -> list[str]:
    """Such names as start, start_date and year_start."""
    units = ["", "t", "time", "date", "year", "wave"]
    return [name for word in words.split() for unit in units for name in (word + unit, unit + word)]


STARTS = _with_units("start begin since onset formed first from validfrom")
WAVES = [f"{word}{end}" for word in WAVE_WORDS.split("|") for end in ("", "id", "no", "number")]
ATTRIBUTE_ROLES = {
    "weight": "weight weights w strength count value".split(),
    "tie_wave": [*WAVES, "surveywave"],
    "tie_time": [*OPINION_ROLES["time"], *STARTS, "when", "ts", "unixtime"],
    "tie_end": _with_units("end stop until terminus finish dissolved broken ended last to validto"),
    "sign": "sign polarity valence rating sentiment linksentiment trust vote".split(),
}
# Words in the headings of other columns that may say when a tie counts.
TIME_WORDS = set("start stop end since until duration wave timeset interval spells slices".split())


@dataclass(frozen=True)
class Edges:
    """Who is tied to whom, as one table or graph says it.

    ties: `source` and `target` as positions among the nodes, and any of `weight`, `start` and
        `end`, under the numbers of the rows that gave them.
    names: each way in which the nodes are named, the likeliest first.
    are_waves: whether the ties of each `start` replace those before.
    is_end_open: whether a tie has ceased at its `end`, and does not last through it.
    """

    table: Table
    kind: str
    names: list[pd.Index]
    ties: pd.DataFrame
    directed: bool
    are_waves: bool = False
    is_end_open: bool = False

    @property
    def nodes(self) -> pd.Index:
        return self.names[0]


def attribute_roles(names: Names) -> dict[str, set[str]]:
    roles = with_names(ATTRIBUTE_ROLES, names)
    if names.get("time") and "tie_time" not in names:
        roles["tie_time"].add(plain(names["time"]))
    if "tie_time" in names and "tie_wave" not in names:
        roles["tie_wave"] = set()
    if "tie_time" in names and names["tie_time"] is None and "tie_end" not in names:
        roles["tie_end"] = set()  # ties always count
    return roles


def with_attributes(
    edges: Edges, found: dict[str, int], names: Names, missing: Missing, check_times: bool = True
) -> Edges:
    """Add weights, times and directions from the table, whose rows `ties` is indexed by.

    What a panel cannot hold is refused. With `check_times`, so is a leftover column of times.
    """
    table = edges.table
    if lacking := [role for role in ATTRIBUTE_ROLES if names.get(role) and role not in found]:
        raise table.lacks(lacking)
    if "tie_wave" in found:  # which outranks the date of an interview
        found = {role: i for role, i in found.items() if role != "tie_time"}
    if "sign" in found:
        signs = table.cells[found["sign"]]
        problem = "the sign {} marks a foe, and the rules know only friends; remove such rows"
        table.refuse(text_of(signs).str.match("[-−]|neg", case=False), signs, problem)

    rows = edges.ties.index
    ties = edges.ties.set_axis(table.cells.index[rows] if len(rows) else rows)
    if "weight" in found:
        ties["weight"] = _weights(table, found["weight"], missing)[rows]
    for role, name in ("tie_wave", "start"), ("tie_time", "start"), ("tie_end", "end"):
        if role in found and not is_blank(table.cells[found[role]].drop_duplicates()).all():
            ties[name] = coded_times(table, found[role]).array[rows]

    ties, has_directed = _by_type(table, ties, rows)

    table.use(", ".join(found), found.values())
    has_own_times = "tie_time" in names or "tie_end" in names
    if check_times and table.header and not has_own_times:
        _check_no_times_left(table, found)
    is_end_open = "tie_end" in found and "terminus" in plain(table.header[found["tie_end"]])
    return replace(
        edges,
        table=replace(table, cells=table.cells.head(1).astype(object)),  # to free the text
        ties=ties,
        directed=edges.directed or has_directed,
        are_waves="start" in ties and (edges.are_waves or "tie_wave" in found),
        is_end_open=is_end_open,
    )


def _by_type(table: Table, ties: pd.DataFrame, rows: pd.Index) -> tuple[pd.DataFrame, bool]:
    """Whether Gephi's Type calls any edge directed. If so, the others get a row for each way."""
    for column in table.find({"type": ["type"]}).values():
        types = text_of(table.cells[column]).str.lower()
        if types.isin(["directed", "undirected", "mutual"]).any():
            table.used.add(column)
        is_directed = (types == "directed").to_numpy()[rows]
        if is_directed.any():
            back = ties[~is_directed].rename(columns={"source": "target", "target": "source"})
            return pd.concat([ties, back]), True
    return ties, False


def _weights(table: Table, column: int, missing: Missing) -> np.ndarray:
    """The weights, with NaN where there is a code for no answer."""
    cells = answered(table, column, missing, "weights")
    weights = numbers(table, cells, "weight")
    is_code = cells.isna() & table.cells[column].notna()
    problem = "the weight {} must be a number, 0 or more; correct it or remove the row"
    table.refuse(~(weights >= 0) & ~is_code, cells, problem)
    return weights


def _check_no_times_left(table: Table, found: dict[str, int]) -> None:
    """Ties whose times were dropped would count for ever, and backtests would see the future."""
    has_start = "tie_time" in found and plain(table.header[found["tie_time"]]) in STARTS
    has_times = not {"tie_time", "tie_wave"}.isdisjoint(found)
    lacks_times = "tie_end" not in found and (has_start or not has_times)
    for i in table.others(table.used):
        name = table.header[i]
        column = table.cells[i]
        heading = parse_heading(name)
        is_wave = heading.kind in ("wave", "year", "date") and not heading.question
        is_named_so = is_wave or TIME_WORDS.intersection(re.findall("[a-z]+", str(name).lower()))
        holds_dates = lacks_times and are_dates(column.head(100)).mean() > 0.5
        if holds_dates or (is_named_so and not is_blank(column).all()):
            raise table.error(
                f"the column {name!r} may say when each tie counts; give ties a start and an end, "
                f"or pass columns={{'tie_time': {name!r}}} (or 'tie_wave' or 'tie_end'), or "
                "columns={'tie_end': None} to leave it out"
            )
