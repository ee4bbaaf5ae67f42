"""Work out which columns hold what: edges as a table or a graph, and opinions long or wide."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
from scipy import sparse

from unigo.data.graphs import as_adjacency
from unigo.reading.cells import ids, is_number, numbers
from unigo.reading.tables import Roles, Table, existing_file, load_table, plain, with_names

EDGE_ROLES = {
    "source": "source sourceid src from fromid fromnodeid follower ego node1 user1".split(),
    "target": "target targetid dst to toid tonodeid followee alter node2 user2".split(),
    "weight": "weight weights w strength count value".split(),
    "time": ["time"],
}
OPINION_ROLES = {
    "user": "user userid username node nodeid author account agent person respondent id".split(),
    "time": "time timestamp date datetime createdat step t day week month year wave period".split(),
    "opinion": "opinion opinions stance sentiment score value rating attitude".split(),
}


class Ties(NamedTuple):
    origin: str
    sources: pd.Series
    targets: pd.Series
    weights: np.ndarray | None
    nodes: pd.Index  # with those that have no edge
    directed: bool
    first_row: Any = None  # of a file without a header: it may be a header that we do not know
    skipped: int = 0
    loops: int = 0
    times: pd.Series | None = None


class Posts(NamedTuple):
    table: Table
    users: pd.Series
    times: pd.Series
    values: np.ndarray


def read_ties(edges: Any, directed: bool | None, names: Mapping[str, str], encoding: str) -> Ties:
    is_path = isinstance(edges, str | PathLike)
    if is_path and str(edges).lower().endswith((".graphml", ".graphml.gz")):
        import networkx as nx

        path = existing_file(edges, "edges")
        try:
            return _from_graph(nx.read_graphml(path), directed, str(path))
        except (ParseError, nx.NetworkXError) as error:
            raise ValueError(f"{path} cannot be read as GraphML: {error}") from error
    if not is_path and not isinstance(edges, pd.DataFrame):
        return _from_graph(edges, directed, "the graph")
    names = {role: name for role, name in names.items() if role != "time"}
    roles = with_names(EDGE_ROLES, names)
    table = load_table(edges, "edges", roles, encoding)
    if is_path and table.cells.empty and not table.header:
        raise ValueError(f"{table.origin} is empty; for a graph without ties, give it a header")
    if not table.header and len(table.with_header().find(roles)) >= 2:
        table = table.with_header()
    found = _edge_columns(table, roles, names)
    cells = table.cells.reindex(columns=range(max(2, table.cells.shape[1])))
    sources, targets = (ids(table, cells[found[role]], role) for role in ("source", "target"))
    weights = numbers(table, cells[found["weight"]], "weight") if "weight" in found else None
    if weights is not None:
        problem = "the weight {} must be a number, 0 or more; correct it or remove the row"
        table.refuse(~(weights >= 0), cells[found["weight"]], problem)
    nodes = pd.Index(pd.concat([sources, targets]).unique())
    first_row = cells.index[0] if is_path and len(cells) and not table.header else None
    ties = Ties(table.origin, sources, targets, weights, nodes, bool(directed), first_row)
    return ties._replace(skipped=table.skipped, times=cells.get(found.get("time")))


def _edge_columns(table: Table, roles: Roles, names: Mapping[str, str]) -> dict[str, int]:
    width = table.cells.shape[1]
    named = [role for role in roles if role in names]
    if not table.header:
        if named and width:
            raise table.with_header().lacks(named)
        if width not in (0, 2, 3):
            raise ValueError(
                f"{table.origin} has {width} column(s) and no header that names source and target; "
                "give it one, or name its own with columns="
            )
        return dict(zip(roles, range(max(2, width)), strict=False))
    found = table.find(roles)
    if width == 2 and not found and not named:  # a DataFrame, whose header is never in doubt
        return {"source": 0, "target": 1}
    missing = [role for role in dict.fromkeys(["source", "target", *named]) if role not in found]
    if missing:
        raise table.lacks(missing)
    return found


def _from_graph(graph: Any, directed: bool | None, origin: str) -> Ties:
    adjacency, nodes = as_adjacency(graph)
    if sparse.issparse(graph):
        is_directed, loops = (adjacency != adjacency.T).nnz > 0, int((graph.diagonal() != 0).sum())
    else:
        is_directed, loops = graph.is_directed(), sum(graph.has_edge(n, n) for n in graph)
    edges = adjacency.tocoo() if is_directed else sparse.triu(adjacency, format="coo")
    ends = pd.Series(nodes[edges.row]), pd.Series(nodes[edges.col])
    weights = None if (edges.data == 1).all() else edges.data
    is_directed = is_directed and directed is not False
    return Ties(origin, *ends, weights, nodes, is_directed, loops=loops)


def read_posts(opinions: Any, nodes: pd.Index, names: Mapping[str, str], encoding: str) -> Posts:
    roles, known = with_names(OPINION_ROLES, names), set(nodes.map(str))
    if isinstance(opinions, pd.DataFrame) and _is_indexed_by_time(opinions, roles, known):
        opinions = opinions.rename_axis(names.get("time", "time"))
    table = load_table(opinions, "opinions", roles, encoding)
    if not table.header and not table.cells.empty and not _is_a_post(table, roles, known):
        table = table.with_header()
    if table.cells.empty:
        raise ValueError(f"{table.origin} holds no opinions")
    found = {"user": 0, "time": 1, "opinion": 2}
    if table.header:
        # In a wide table, a user may be called "score" or "day".
        found = table.find({role: set(each) - known for role, each in roles.items()})
        is_wide = not {"user", "opinion"} <= found.keys() and known & set(map(str, table.header))
        if is_wide and ("time" in found or plain(table.header[0]) in ("", "unnamed0")):
            return _from_wide(table, found.get("time", 0))
        found = _complete(table, table.find(roles), names)
    users, times, values = (table.cells[found[role]] for role in OPINION_ROLES)
    return Posts(table, ids(table, users, "user"), times, numbers(table, values, "opinion"))


def _is_indexed_by_time(frame: pd.DataFrame, roles: Roles, known: set[str]) -> bool:
    """Whether a DataFrame is wide, with users for columns and no column of times."""
    if list(frame.columns) == [0, 1, 2]:  # or posts without a header, which begin with an id
        return pd.api.types.is_float_dtype(frame[0]) and not (frame[0] % 1 == 0).all()
    others = {plain(name) for name in frame.columns if str(name) not in known}
    has_users = not known.isdisjoint(map(str, frame.columns))
    return has_users and others.isdisjoint({"", "unnamed0", *roles["time"]})


def _is_a_post(table: Table, roles: Roles, known: set[str]) -> bool:
    """Whether the first row is a post, and not a header."""
    first = table.cells.iloc[0].tolist()
    if len(first) != 3 or len(table.with_header().find(roles)) == 3:
        return False
    heads_times = plain(first[0]) in ["", *roles["time"]]
    return str(first[0]) in known or (is_number(first[2]) and not heads_times)


def _complete(table: Table, found: dict[str, int], names: Mapping[str, str]) -> dict[str, int]:
    """All three columns. If two of three are named, the third needs no name."""
    missing = [role for role in OPINION_ROLES if role not in found]
    spare = [i for i in range(len(table.header)) if i not in found.values()]
    if len(missing) == len(spare) == 1 and missing[0] not in names:
        return found | {missing[0]: spare[0]}
    if missing:
        raise table.lacks(missing)
    return found


def _from_wide(table: Table, time: int) -> Posts:
    header = pd.Series(table.header, dtype=object).drop(time).infer_objects()
    bad = header[header.duplicated() | (header == "")]
    if len(bad):
        raise ValueError(
            f"{table.origin}: column {bad.index[0] + 1} is headed {bad.iloc[0]!r}, which is blank "
            "or a repeat; give each user one column"
        )
    steps, users = len(table.cells), len(header)
    cells = pd.Series(table.cells[header.index].to_numpy().ravel(), table.cells.index.repeat(users))
    return Posts(
        table,
        pd.Series(header.array.take(np.tile(np.arange(users), steps)), cells.index),
        table.cells[time].repeat(users),
        numbers(table, cells, "opinion"),
    )
