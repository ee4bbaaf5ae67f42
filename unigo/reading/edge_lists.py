"""Edges from a table: a row for each edge, or for each person with those whom they name."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from unigo.reading.cells import are_numbers, as_numbers, filled, is_list, text_of
from unigo.reading.codes import Missing, labelled_ids
from unigo.reading.dates import EPOCH_FROM, are_dates
from unigo.reading.edges import STARTS, Edges, attribute_roles, with_attributes
from unigo.reading.layouts import OPINION_ROLES
from unigo.reading.nominations import NAMED, is_nomination, targets_of, waves_in_headings
from unigo.reading.tables import Names, Roles, Table, plain, with_names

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


def names_ends(table: Table, names: Names) -> bool:
    """Whether the first row is a header that names a source and a target, or people named."""
    first = table.first_row
    if not table.header:  # such names as i, j and f1 are ids if they occur again
        below = set(table.cells.iloc[1:200].to_numpy().ravel())
        first = [n for n in first if not (n in below and re.fullmatch(r"[ij]|\w+\d", str(n)))]
    headed = replace(table, header=first or [""])
    if len(headed.names(with_names(END_ROLES, names))) == 2:
        return True
    has_user = "user" in headed.names(with_names(OPINION_ROLES, names))
    return any(map(is_nomination, first)) and (has_user or not is_nomination(first[0]))


def from_list(table: Table, directed: bool | None, names: Names, missing: Missing) -> Edges:
    """A list is directed if `directed` says so, or if its header says who names whom."""
    roles = with_names(END_ROLES, names) | attribute_roles(names)
    names_more = replace(table, header=table.first_row[2:] or [""]).names(attribute_roles(names))
    if names_ends(table, names) or names_more or END_ROLES.keys() & names.keys():
        table = table.with_header()
    table = table.without_empty_rows()
    found = _find_columns(table, roles, names) if table.header else _by_position(table)
    if not roles["tie_time"]:
        found.pop("tie_time", None)
    if named := _nomination_columns(table, found, names):
        return _from_nominations(table, found, named, names, missing)
    edges = _edges(table, found["source"], [found["target"]], missing, is_named=False)
    return with_attributes(replace(edges, directed=bool(directed)), found, names, missing)


def _from_nominations(
    table: Table, found: dict[str, int], named: list[int], names: Names, missing: Missing
) -> Edges:
    """Each person listens to those whom they name, in the columns `named`."""
    table.use("people named in", named)
    edges = _edges(table, found["source"], named, missing, is_named=True)
    if "tie_time" not in names and (waves := waves_in_headings(table, named)):
        ties = edges.ties.assign(**{name: waves[name][edges.ties.column] for name in waves})
        edges = replace(edges, ties=ties, are_waves=True)

    # A row that names several is all of one person's friends, and replaces their earlier row.
    has_several = len(edges.ties) > len(table.cells) or isinstance(names.get("target"), list)
    if has_several:
        kept = {"source", "tie_wave", "tie_time", *names}  # the rest is not about one tie
        found = {role: i for role, i in found.items() if role in kept}
    time = plain(table.header[found["tie_time"]]) if "tie_time" in found else None
    if "tie_time" not in names and time not in STARTS and (has_several or time == "year"):
        edges = replace(edges, are_waves=True)

    is_ego = plain(table.header[found["source"]]).startswith("ego")
    has_one_row = table.cells[found["source"]].is_unique and (has_several or not is_ego)
    is_by_person = has_one_row or (has_several and (time is not None or "tie_wave" in found))
    return with_attributes(edges, found, names, missing, check_times=not is_by_person)


def _codes_of(table: Table, nodes: pd.Index) -> list[pd.Index]:
    """The codes of nodes that are named by value labels, if each has one and the same code."""
    pairs = {(label, code) for labels in table.labels.values() for code, label in labels.items()}
    named = pd.Series([code for _, code in pairs], [label for label, _ in pairs], object)
    named = named[named.index.isin(nodes)]
    if named.empty or len(named) != len(nodes) or not named.index.is_unique:
        return []
    codes = pd.Index(text_of(named[nodes]).str.removesuffix(".0"))
    return [codes] if codes.is_unique and not are_numbers(nodes) else []


def _find_columns(table: Table, roles: Roles, names: Names) -> dict[str, int]:
    """The column for each role. Where people name others, the source is the user's column."""
    found = table.find(roles)
    others = [i for i in table.others(found.values()) if plain(table.header[i])]
    has_nominations = isinstance(names.get("target"), list) or any(
        is_nomination(name) for name in table.header
    )
    if "source" not in found and "source" not in names and (has_nominations or "target" in found):
        users = table.find({"source": with_names(OPINION_ROLES, names)["user"]})
        if not users and has_nominations and others and not is_nomination(table.header[others[0]]):
            users = {"source": others[0]}
        found = users | found
    if not found and len(others) == 2:  # a DataFrame, whose header is never in doubt
        found = dict(zip(END_ROLES, others, strict=True))
    if "source" not in found:
        raise table.lacks([role for role in END_ROLES if role not in found])
    return found


def _nomination_columns(table: Table, found: dict[str, int], names: Names) -> list[int]:
    """The columns of people whom the source names. There are none in a plain list of edges."""
    if isinstance(names.get("target"), list):
        return table.find_all("target", names["target"])
    named = [i for i, name in enumerate(table.header) if is_nomination(name)]
    if "target" in found:
        is_nominated = found["target"] in named and found["source"] not in named
        return [found["target"]] if is_nominated else []
    if not named or "target" in names:
        raise ValueError(f"{table.lacks(['target'])}, or a list of names if people name several")
    return named


def _by_position(table: Table) -> dict[str, int]:
    """Source, target and weight, in that order. A first or last column of dates is the time."""
    columns = list(table.cells) or [0, 1]
    found = {}
    has_time_first = len(columns) > 2 and _holds_times(table.cells[0], largest=LONG_ID)
    if has_time_first and not _holds_times(table.cells[1]):
        # SocioPatterns' order, in which any further columns are the two people's classes.
        return {"source": 1, "target": 2, "tie_time": 0}
    if len(columns) > 2 and _holds_times(table.cells[columns[-1]]):
        found["tie_time"] = columns.pop()
    if len(columns) not in (2, 3):
        raise table.error(
            f"there are {len(columns)} column(s) and no header that names source and target; give "
            "it one, or name its own with columns=, where 'target' may be a list of friends' "
            "columns. A matrix needs the same ids above and beside it"
        )
    return dict(zip(["source", "target", "weight"], columns, strict=False)) | found


def _holds_times(column: pd.Series, largest: float = np.inf) -> bool:
    head = column.head(100)
    values = as_numbers(head)
    return bool(are_dates(head).any() or ((values >= 5 * EPOCH_FROM) & (values < largest)).all())


def _edges(
    table: Table, source: int, columns: list[int], missing: Missing, is_named: bool
) -> Edges:
    """An edge to each target in `columns`, under its row's position.

    Someone who names nobody has an edge to NOBODY, which keeps them and their wave.
    """
    if table.cells.empty:
        ties = pd.DataFrame(columns=["source", "target", "column"], dtype=np.int32)
        return Edges(table, "a list", [pd.Index([])], ties, is_named)
    filled(table, table.cells[source], "source")
    if not is_named and not any(map(is_list, table.cells[columns[0]].head(100))):
        filled(table, table.cells[columns[0]], "target")
    sources = labelled_ids(table, source, "source", missing)
    targets = [targets_of(table, i, sources, missing, is_named) for i in columns]

    ends = [sources, *targets]
    if len({pd.api.types.is_integer_dtype(each) for each in ends if each.notna().any()}) > 1:
        ends = [each.astype(str) for each in ends]
    positions, nodes = pd.factorize(pd.concat(ends, ignore_index=True))
    positions = positions.astype(np.int32)
    rows = targets[0].index.append([each.index for each in targets[1:]])
    ties = pd.DataFrame({"source": positions[rows], "target": positions[len(sources) :]}, rows)
    if is_named:
        ties["column"] = np.repeat(range(len(columns)), [len(each) for each in targets])
    nodes = pd.Index(nodes.tolist(), tupleize_cols=False)
    return Edges(table, "a list", [nodes, *_codes_of(table, nodes)], ties, is_named)
