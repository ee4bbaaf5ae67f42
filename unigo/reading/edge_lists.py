"""Edges from a table: a row for each edge, or for each person with those whom they name."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from unigo.reading.cells import are_numbers, as_numbers, filled, text_of
from unigo.reading.codes import labelled_ids
from unigo.reading.dates import EPOCH_FROM, are_dates
from unigo.reading.edges import STARTS, Edges, attribute_roles, with_attributes
from unigo.reading.headings import NAMED, is_nomination, parse_heading
from unigo.reading.layouts import OPINION_ROLES
from unigo.reading.tables import Names, Roles, Settings, Table, plain, with_names

NOMINATIONS = "a list of people named"
LONG_ID = 10**13  # a first column of larger numbers holds accounts' ids, and not milliseconds
END_ROLES = {
    "source": "source sourceid src from fromid fromnodeid follower followerid ego egoid".split()
    + "nominator chooser sender node1 user1 tail i".split(),
    "target": "target targets targetid dst to toid tonodeid followee alter alterid".split()
    + "receiver node2 user2 head j".split(),
}


def header_roles(names: Names) -> Roles:
    """The names by which to know a header of edges from the titles above it."""
    ends = with_names(END_ROLES, names)
    listed = names["target"] if isinstance(names.get("target"), list) else []
    return {
        "source": ends["source"] | with_names(OPINION_ROLES, names)["user"],
        "target": ends["target"] | {*NAMED, "friends", "friend1", *map(plain, listed)},
        "weight": attribute_roles(names)["weight"],
    }


def end_columns(table: Table, names: Names) -> list[int]:
    """The source's column and then each target's, if the first row names them."""
    header = table.first_row
    below = [] if table.header else table.cells.iloc[1:200].to_numpy().ravel().tolist()
    if "h" in header or "i" in below or "j" in below:  # then i and j are ids too
        header = ["" if name in ("i", "j") else name for name in header]
    table = replace(table, header=header)
    found = table.find(with_names(END_ROLES, names))
    targets = [i for i in table.others(found.values()) if header and is_nomination(header[i])]
    if isinstance(names.get("target"), list):
        targets = table.find_all("target", names["target"])
    elif "target" in names or "target" in found:
        targets = [found["target"]] if "target" in found else []
    are_named = targets and ("target" in names or is_nomination(header[targets[0]]))
    if are_named and "source" not in (*found, *names):
        found |= table.find({"source": with_names(OPINION_ROLES, names)["user"]})
        others = [i for i in table.others(targets) if plain(header[i])]
        # Short headings such as f1 may be ids, so they do not show whose row this is.
        if others and "target" not in found and len(str(header[targets[0]])) > 4:
            found.setdefault("source", others[0])
    return [found["source"], *targets] if targets and "source" in found else []


def from_list(table: Table, given: Settings) -> Edges:
    """A list is directed if `directed` says so, or its header, or Gephi's Type."""
    names = given.names
    roles = attribute_roles(names)
    ends = end_columns(table, names)
    names_more = replace(table, header=table.first_row[2:] or [""]).names(roles)
    if ends or names_more or END_ROLES.keys() & names.keys():
        table = table.with_header()
    table = table.without_empty_rows()
    found = table.find(roles, taken=ends)
    if not table.header:
        ends, found = _by_position(table)
        found = {role: i for role, i in found.items() if roles[role]}
    elif not ends:  # a DataFrame's two columns need no known names
        ends = [i for i, name in enumerate(table.header) if plain(name)]
        lacking = sorted(END_ROLES.keys() - table.names(with_names(END_ROLES, names)))
        if len(ends) != 2 or table.is_text or found or len(lacking) < 2:
            raise ValueError(f"{table.lacks(lacking or ['target'])}; 'target' may be a list")
    table.use("source, target", ends)

    is_listed = isinstance(names.get("target"), list)
    if is_listed or (table.header and is_nomination(table.header[ends[1]])):
        return _from_nominations(table, ends, found, given)
    edges = _edges(table, ends, given, is_named=False)
    return with_attributes(_by_type(edges) if given.directed is None else edges, found, given)


def _from_nominations(table: Table, ends: list[int], found: dict, given: Settings) -> Edges:
    """All of a person's friends, or their friends in a year, replace those named before."""
    edges = _edges(table, ends, given, is_named=True)
    has_several = len(edges.ties) > len(table.cells) or isinstance(given.names.get("target"), list)
    if has_several:  # then the row's other columns are not about one tie
        kept = "tie_wave", "tie_time", *given.names
        found = {role: i for role, i in found.items() if role in kept}
    time = plain(table.header[found["tie_time"]]) if "tie_time" in found else None
    is_wave = time == "year" or (has_several and time not in (None, *STARTS))
    if is_wave and "tie_time" not in given.names:
        edges = replace(edges, are_waves=True)

    are_pairs = not has_several and plain(table.header[ends[0]]) in END_ROLES["source"]
    waves = [i for role, i in found.items() if role == "tie_wave" or is_wave]
    is_by_person = not are_pairs and not table.cells.duplicated([ends[0], *waves]).any()
    return with_attributes(edges, found, given, is_by_person)


def _by_position(table: Table) -> tuple[list[int], dict[str, int]]:
    """Source, target and weight, in that order. A first or last column of dates is the time."""
    columns = list(table.cells) or [0, 1]
    found = {}
    has_time_first = len(columns) > 2 and _holds_times(table.cells[0], largest=LONG_ID)
    if has_time_first and not _holds_times(table.cells[1]):
        # SocioPatterns' order, in which any further columns are the two people's classes.
        return [1, 2], {"tie_time": 0}
    if len(columns) > 2 and _holds_times(table.cells[columns[-1]]):
        found["tie_time"] = columns.pop()
    first_weight = table.first_row[2 : len(columns)]
    if len(columns) not in (2, 3) or not are_numbers(first_weight):
        raise table.error(
            f"there are {len(columns)} column(s) and no header that names source and target; give "
            "it one, or name its own with columns=, where 'target' may be a list of friends' "
            "columns. A matrix needs the same ids above and beside it"
        )
    return [0, 1], found | ({"weight": 2} if len(columns) == 3 else {})


def _holds_times(column: pd.Series, largest: float = np.inf) -> bool:
    head = column.head(100)
    values = as_numbers(head)
    return bool(are_dates(head).any() or ((values >= 5 * EPOCH_FROM) & (values < largest)).all())


def _edges(table: Table, ends: list[int], given: Settings, is_named: bool) -> Edges:
    """An edge to each target, under its row's position.

    Someone who names nobody has an edge to NOBODY, which keeps them and their wave.
    """
    if table.cells.empty:
        ties = pd.DataFrame(columns=["source", "target"], dtype=np.int32)
        return Edges(table, "a list", [pd.Index([])], ties, is_named or bool(given.directed))
    sources = labelled_ids(table, ends[0], "source", given.missing)
    targets = [labelled_ids(table, i, "target", given.missing, sources) for i in ends[1:]]
    targets = [each.reset_index(drop=True) for each in targets]
    if is_named:
        targets = [_split(each, sources) for each in targets]
    else:
        filled(table, table.cells[ends[1]], "target")

    everyone = [sources, *targets]
    if len({pd.api.types.is_integer_dtype(each) for each in everyone if each.notna().any()}) > 1:
        everyone = [each.astype(str) for each in everyone]
    positions, distinct = pd.factorize(pd.concat(everyone, ignore_index=True))
    positions = positions.astype(np.int32)
    rows = targets[0].index.append([each.index for each in targets[1:]])
    ties = pd.DataFrame({"source": positions[rows], "target": positions[len(sources) :]}, rows)
    if is_named and "tie_time" not in given.names and (waves := _waves(table, ends[1:])):
        ties["start"] = np.repeat(waves, [len(each) for each in targets])

    names = [pd.Index(distinct.tolist(), tupleize_cols=False)]
    labels = [table.labels.get(i) for i in ends]
    codes = names[0].map({label: code for code, label in (labels[0] or {}).items()})
    if labels.count(labels[0]) == len(labels) and labels[0] and not codes.hasnans:
        names.append(pd.Index(text_of(codes).str.removesuffix(".0")))  # which the opinions may use
    kind = NOMINATIONS if is_named else "a list"
    return Edges(table, kind, names, ties, is_named or bool(given.directed), "start" in ties)


def _split(targets: pd.Series, sources: pd.Series) -> pd.Series:
    """A cell that is nobody's id may be a list of ids, or one that pandas wrote as a float."""
    if not isinstance(targets.dtype, pd.StringDtype):
        return targets
    known = set(text_of(sources.drop_duplicates()))
    meanings = {}
    for cell in set(targets.dropna().unique()) - known:
        separator = "[,;|\n]" if re.search(r"[^\W\d]", cell) else r"[,;|\s]"
        parts = [part.strip("[]'\" ") for part in re.split(separator, cell)]
        parts = [re.sub(r"^(-?\d+)\.0$", r"\1", part) for part in parts if part]
        if known.intersection(parts) or re.fullmatch(r"[-\d.,;|\s\[\]]+", cell):
            meanings[cell] = parts
    if not meanings:
        return targets
    return targets.map(lambda cell: meanings.get(cell, cell)).explode().astype(str)


def _waves(table: Table, columns: list[int]) -> list:
    """The wave of each column of people named, if their headings give waves."""
    headings = [parse_heading(table.header[i]) for i in columns]
    if all(each.is_surely_time and each.question and each.kind != "stage" for each in headings):
        return [each.time for each in headings]
    has_times = any(each.is_surely_time and each.question for each in headings)
    # In friend1_2 and friend12, either number may be the wave.
    names = [str(table.header[i]) for i in columns]
    has_two = all(re.search(r"\d\D+\d|[1-9]{2}$", name) and is_nomination(name) for name in names)
    if has_times or has_two:
        raise table.error(
            f"the headings {table.headings(columns):.200} do not each show a wave's number; head "
            "them like friend1_w2, or pass a table for each wave"
        )
    return []


def _by_type(edges: Edges) -> Edges:
    """If Gephi's Type calls any edge directed, the others get a row for each way."""
    for column in edges.table.find({"type": ["type"]}).values():
        types = text_of(edges.table.cells[column]).str.lower().to_numpy()[edges.ties.index]
        if np.isin(types, ["directed", "undirected", "mutual"]).any():
            edges.table.used.add(column)
        if (types == "directed").any():
            mutual = edges.ties[types != "directed"]
            back = mutual.rename(columns={"source": "target", "target": "source"})
            return replace(edges, ties=pd.concat([edges.ties, back]), directed=True)
    return edges
