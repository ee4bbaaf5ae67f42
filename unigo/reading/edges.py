"""Edges in the one form that every input takes, and the meaning of their attributes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unigo.reading.cells import is_blank, numbers, text_of
from unigo.reading.codes import answered
from unigo.reading.dates import are_dates
from unigo.reading.headings import WAVE_WORDS, parse_heading
from unigo.reading.layouts import OPINION_ROLES
from unigo.reading.tables import Names, Settings, Table, plain, with_names, words_in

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
    "tie_end": _with_units("end stop until finish dissolved broken ended last to validto"),
    "sign": "sign polarity valence rating sentiment linksentiment trust vote".split(),
}
# Words in the headings of other columns that may say when a tie counts.
TIME_WORDS = set("start stop end since until terminus duration wave timeset interval".split())
NO_TIME = ",NA,N/A,n/a,#N/A,NaN,nan,NULL,null,None,-,.,Inf,-Inf,inf,-inf".split(",")


@dataclass(frozen=True)
class Edges:
    """Who is tied to whom, as one table or graph says it.

    names: each way in which the nodes are named, the likeliest first.
    ties: `source` and `target` as positions among the nodes, and any of `weight`, `start` and
        `end`, under the numbers of the rows that gave them.
    are_waves: whether the ties of each `start` replace those before.
    """

    table: Table
    kind: str
    names: list[pd.Index]
    ties: pd.DataFrame
    directed: bool
    are_waves: bool = False

    @property
    def nodes(self) -> pd.Index:
        return self.names[0]


def attribute_roles(names: Names) -> dict[str, set[str]]:
    roles = with_names(ATTRIBUTE_ROLES, names)
    if names.get("time") and "tie_time" not in names:
        roles["tie_time"].add(plain(names["time"]))
    if "tie_time" in names and "tie_wave" not in names:
        roles["tie_wave"] = set()
    if not roles["tie_time"] and "tie_end" not in names:
        roles["tie_end"] = set()  # ties always count
    return roles


def with_attributes(
    edges: Edges, found: dict[str, int], given: Settings, is_by_person: bool = False
) -> Edges:
    """Add weights and times from the table, by whose rows' positions `ties` is indexed.

    Unless each row `is_by_person`, its other columns are about the tie, and so are checked.
    """
    table = edges.table
    if lacking := [role for role in ATTRIBUTE_ROLES if given.names.get(role) and role not in found]:
        raise table.lacks(lacking)
    if "tie_wave" in found:  # which outranks the date of an interview
        found = {role: i for role, i in found.items() if role != "tie_time"}
    if "sign" in found:
        signs = table.cells[found["sign"]]
        problem = "the sign {} marks a foe, and the rules know only friends; remove such rows"
        table.refuse(text_of(signs).str.match("[-−]|neg", case=False), signs, problem)

    rows = edges.ties.index
    ties = edges.ties.set_axis(table.cells.index.take(rows))
    if "weight" in found:
        ties["weight"] = _weights(table, found["weight"], given)[rows]
    for role, name in ("tie_wave", "start"), ("tie_time", "start"), ("tie_end", "end"):
        if role in found and (times := _times(table, found[role])).notna().any():
            ties[name] = times.take(rows).array
    table.use(", ".join(found), found.values())
    for i in table.others(table.used) if table.header and not is_by_person else []:
        if {"tie_time", "tie_end"}.isdisjoint(given.names):
            _check_not_when(table, i, found)
        if edges.kind != "a graph" and "weight" not in (*found, *given.names):
            _check_not_whether(table, i)
    are_waves = "start" in ties and (edges.are_waves or "tie_wave" in found)
    table = replace(table, cells=table.cells.head(1).astype(object))  # to free the text
    return replace(edges, table=table, ties=ties, are_waves=are_waves)


def _weights(table: Table, column: int, given: Settings) -> np.ndarray:
    """The weights, with NaN where there is a code for no answer."""
    cells = answered(table, column, given.missing, "weights")
    weights = numbers(table, cells, "weight")
    is_code = cells.isna() & table.cells[column].notna()
    problem = "the weight {} must be a number, 0 or more; correct it or remove the row"
    table.refuse(~(weights >= 0) & ~is_code, cells, problem)
    return weights


def _times(table: Table, column: int) -> pd.Series:
    """The times, with gaps where there is none. R writes an open spell with NA or Inf."""
    times = answered(table, column, None, "times")
    if pd.api.types.is_numeric_dtype(times):
        return times.mask(times.abs() == np.inf)
    return times if times.dtype.kind == "M" else times.mask(times.isin(NO_TIME))


def _check_not_when(table: Table, i: int, found: dict[str, int]) -> None:
    """Ties whose times were dropped would count for ever, and backtests would see the future."""
    name = table.header[i]
    heading = parse_heading(name)
    is_wave = heading.kind in ("wave", "year", "date") and not heading.question
    is_named_so = is_wave or not TIME_WORDS.isdisjoint(words_in(name))
    has_start = "tie_time" in found and plain(table.header[found["tie_time"]]) in STARTS
    has_times = "tie_time" in found or "tie_wave" in found
    lacks_times = "tie_end" not in found and (has_start or not has_times)
    holds_dates = lacks_times and are_dates(table.cells[i].head(100)).mean() > 0.5
    if holds_dates or (is_named_so and not is_blank(table.cells[i]).all()):
        raise table.error(
            f"the column {name!r} may say when each tie counts; give ties a start and an end "
            f"(the last time with the tie), or pass columns={{'tie_time': {name!r}}} (or "
            "'tie_wave' or 'tie_end'), or columns={'tie_end': None} to leave it out"
        )


def _check_not_whether(table: Table, i: int) -> None:
    """A list of pairs may say of each whether it is tied, with a code or two for unknown."""
    name = table.header[i]
    values = pd.Series(table.cells[i].astype(str).unique()).str.lower().str.removesuffix(".0")
    values = values[~is_blank(values)]
    has_both = values.isin(["0", "false", "no"]).any() and values.isin(["1", "true", "yes"]).any()
    if has_both and len(values) <= 4 and plain(name) not in ("", "id", "key"):
        raise table.error(
            f"the column {name!r} may say whether each pair is tied; if so, write it as 1 and 0 "
            f"and pass columns={{'weight': {name!r}}}, or else pass columns={{'weight': None}}"
        )
