"""Who is tied to whom, and when: from an edge list, a matrix, a graph or a graph's file."""

import sys
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unigo.data.graphs import as_adjacency
from unigo.reading.cells import are_numbers, as_numbers, ids, numbers, text_of
from unigo.reading.dates import EPOCH_FROM, are_dates
from unigo.reading.files import load_table, opened
from unigo.reading.graph_files import graph_in
from unigo.reading.layouts import OPINION_ROLES
from unigo.reading.tables import Names, Roles, Table, from_frame, plain, with_names

EDGE_ROLES = {
    "source": "source sourceid src from fromid fromnodeid follower ego sender node1 user1".split(),
    "target": "target targetid dst to toid tonodeid followee alter receiver node2 user2".split(),
    "weight": "weight weights w strength count value".split(),
    "tie_time": [*OPINION_ROLES["time"], *"start since when round ts unixtime".split()],
    "tie_end": "end enddate endtime until".split(),
    "sign": "sign polarity valence rating sentiment linksentiment trust vote".split(),
}
ENDS = {"source", "target"}


@dataclass(frozen=True)
class Edges:
    """A row for each edge, whose ends are positions among the nodes."""

    table: Table
    kind: str
    nodes: pd.Index  # with those that have no edge
    sources: np.ndarray
    targets: np.ndarray
    directed: bool
    weights: np.ndarray | None = None
    times: pd.Series | None = None
    columns: dict[str, str] = field(default_factory=dict)  # how they were read
    other_ids: tuple[pd.Index, ...] = ()  # what else the nodes may go by
    is_unlabelled: bool = False  # a matrix without ids

    def named_as(self, users: set[str]) -> "Edges":
        """The edges under those of their ids that the opinions use."""
        if not self.other_ids:
            return self
        options = [self.nodes, *self.other_ids]
        shared = [len(users.intersection(text_of(option))) for option in options]
        is_open = self.table.is_text and shared[0] == shared[1]
        if self.is_unlabelled and (max(shared) < len(users) or is_open):
            raise self.table.error(
                "the matrix has no ids, and the opinions do not show that its rows are the users "
                "from 0 or those from 1; give it a header of ids"
            )
        return replace(self, nodes=options[int(np.argmax(shared))])


def read_edges(source: Any, directed: bool | None, names: Names, encoding: str) -> Edges:
    """A list is directed only if it says so or `directed` does. Other forms keep their own kind."""
    roles = dict(with_names(EDGE_ROLES, names))
    if names.get("time") and "tie_time" not in names:
        roles["tie_time"] = {*roles["tie_time"], plain(names["time"])}
    is_file, graph, origin = isinstance(source, str | PathLike), source, "the graph"
    if is_file:
        with opened(source, "edges", encoding) as (path, suffix, file):
            graph, origin = graph_in(file, suffix, directed), str(path)
    networkx = sys.modules.get("networkx")  # slow to import, and loaded if this is its graph
    if networkx and isinstance(graph, networkx.Graph):
        edges = _from_graph(graph, origin, roles, names)
    elif sparse.issparse(source):
        edges = _from_matrix(Table(pd.DataFrame(), "the matrix"), source, as_adjacency(source)[1])
    else:
        table = load_table(source, "edges", dict(list(roles.items())[:3]), encoding)
        if is_file and table.cells.empty and not table.header:
            raise ValueError(f"{table.origin} is empty; for a graph without ties, give it a header")
        table = _without_numbering(table)
        edges = _as_matrix(table) or _from_list(table.without_empty_rows(), directed, roles, names)
    return replace(edges, directed=False) if directed is False else edges


def _from_graph(graph: Any, origin: str, roles: Roles, names: Names) -> Edges:
    nodes, rows = pd.Index(list(graph), tupleize_cols=False), list(graph.edges(data=True))
    place, defaults = {node: i for i, node in enumerate(graph)}, graph.graph.get("edge_default", {})
    sources, targets = (np.array([place[row[end]] for row in rows], np.int64) for end in (0, 1))
    table = from_frame(pd.DataFrame([defaults | row[2] for row in rows]), origin)
    found = table.find({role: roles[role] for role in roles if role not in ENDS})
    if "weight" in found:
        table = replace(table, cells=table.cells.fillna({found["weight"]: 1}))
    labels = [[data.get(key) for data in graph.nodes.values()] for key in ("name", "label", "id")]
    others = [pd.Index(each, tupleize_cols=False).map(str) for each in labels if None not in each]
    edges = Edges(table, "a graph", nodes, sources, targets, graph.is_directed())
    edges = replace(edges, other_ids=tuple(each for each in others if each.is_unique))
    return _with_attributes(edges, found, names)


def _without_numbering(table: Table) -> Table:
    """Without the header V1, V2… or 0, 1… that R or pandas makes up, and its row numbers."""
    header = list(map(plain, table.first_row))
    has_rows = header[:1] == [""]
    count = len(header) - has_rows
    made_up = [[f"{letter}{i + 1}" for i in range(count)] for letter in "vx"]
    if header[has_rows:] not in made_up and header != ["", *map(str, range(count))]:
        return table
    cells = table.with_header().cells
    if has_rows:
        cells = cells.iloc[np.argsort(as_numbers(cells[0]), kind="stable"), 1:]
    return replace(table, cells=cells.set_axis(range(count), axis=1), header=[])


def _as_matrix(table: Table) -> Edges | None:
    """The table as an adjacency matrix, with ids above it, above and beside it, or nowhere."""
    body, above, beside = table.cells, table.header, None
    if abs(len(body) - body.shape[1]) > 1 or len(body) < 2 or table.names(EDGE_ROLES) >= ENDS:
        return None
    has_corner = np.isnan(as_numbers(table.first_row[:1])).all() and table.cells.shape[1] > 2
    if table.is_text and not above and (has_corner or len(body) > body.shape[1]):
        above, body = table.first_row, body.iloc[1:]
    if len(above) > len(body):
        above, beside, body = above[1:], text_of(body[0]), body.iloc[:, 1:]
    elif not table.is_text and set(text_of(body.index)) == set(text_of(above or body.columns)):
        beside = text_of(body.index)
    size, labels = len(body), text_of(above or range(len(body)))
    if body.shape[1] != size or not labels.is_unique or not are_numbers(body.to_numpy().ravel()):
        return None
    matrix = np.nan_to_num(as_numbers(body.to_numpy().ravel())).reshape(size, size)
    if beside is not None:
        if set(beside) != set(labels):
            return None
        matrix = matrix[pd.Index(beside).get_indexer(labels)]
    # A short edge list can be square too.
    signs = int(np.isin(matrix, (0, 1)).all()) + int(not matrix.diagonal().any())
    has_margins = beside is not None and above and (has_corner or table.header)
    if not has_margins and size + signs <= 3:
        return None
    if above:
        return _from_matrix(table, matrix, pd.Index(above))
    edges = _from_matrix(table, matrix, pd.RangeIndex(size))
    return replace(edges, other_ids=(edges.nodes + 1,), is_unlabelled=True)


def _from_matrix(table: Table, matrix: Any, nodes: pd.Index) -> Edges:
    matrix = sparse.csr_array(matrix, dtype=float)
    if (matrix.data < 0).any():
        raise table.error("the matrix has negative ties, and the rules know no foes; remove them")
    directed = bool((matrix != matrix.T).nnz)
    ties = matrix.tocoo() if directed else sparse.triu(matrix, format="coo")
    return Edges(table, "a matrix", nodes, ties.row, ties.col, directed, ties.data)


def _from_list(table: Table, directed: bool | None, roles: Roles, names: Names) -> Edges:
    named, of_opinions = table.names(roles), table.names(with_names(OPINION_ROLES, names))
    is_wide = any(plain(name) in OPINION_ROLES["time"] for name in table.first_row[:1])
    if not named & ENDS and (len(of_opinions) > 1 or is_wide) and table.cells.shape[1] > 2:
        raise table.error(
            f"its columns {table.first_row!r:.200} are those of opinions, so these look swapped; "
            "pass the edges first, and then the opinions"
        )
    names_more = replace(table, header=table.first_row[2:] or [""]).names(roles)
    if named >= ENDS or names_more or ENDS & names.keys():
        table = table.with_header()
    found = table.find(roles) if table.header else _by_position(table)
    if len(table.unused(found)) == 2 and not found:  # a DataFrame, whose header is never in doubt
        found = dict(zip(roles, table.unused(found), strict=False))
    if missing := sorted(ENDS - found.keys()):
        raise table.lacks(missing)
    if directed is None:
        table, directed = _by_type(table, found)
    cells = table.cells.reindex(columns=range(max(2, table.cells.shape[1])))
    ends = [ids(table, cells[found[role]], role) for role in ("source", "target")]
    places, nodes = pd.factorize(pd.concat(ends, ignore_index=True))
    sources, targets = np.split(places.astype(np.int32), 2)
    return _with_attributes(Edges(table, "a list", nodes, sources, targets, directed), found, names)


def _by_type(table: Table, found: dict[str, int]) -> tuple[Table, bool]:
    """Whether Gephi's Type calls any edge directed. If so, the others get a row for each way."""
    for column in table.find({"type": ["type"]}).values():
        is_directed = text_of(table.cells[column]).str.lower() == "directed"
        if is_directed.any():
            swap = {found["source"]: found["target"], found["target"]: found["source"]}
            back = table.cells[~is_directed.to_numpy()].rename(columns=swap)
            return replace(table, cells=pd.concat([table.cells, back])), True
    return table, False


def _by_position(table: Table) -> dict[str, int]:
    """Source, target and weight, in that order. A last column of dates is the time."""
    width, found = table.cells.shape[1], {}
    if width > 2:
        last = table.cells[width - 1].head(100)
        if are_dates(last).any() or (as_numbers(last) >= 5 * EPOCH_FROM).all():
            width, found = width - 1, {"tie_time": width - 1}
    if width not in (0, 2, 3):
        raise table.error(
            f"there are {width} column(s) and no header that names source and target; give it "
            "one, or name its own with columns=. A matrix needs the same ids above and beside it"
        )
    return dict(zip(EDGE_ROLES, range(max(2, width)), strict=False)) | found


def _with_attributes(edges: Edges, found: dict[str, int], names: Names) -> Edges:
    """Add the weights and times, and refuse what the edges say that a panel cannot hold."""
    table, weights = edges.table, None
    if missing := [role for role in list(EDGE_ROLES)[2:] if names.get(role) and role not in found]:
        raise (table.with_header() if table.is_text else table).lacks(missing)
    if "sign" in found:
        signs = table.cells[found["sign"]]
        problem = "the sign {} marks a foe, and the rules know only friends; remove such rows"
        table.refuse(text_of(signs).str.match("[-−]|neg", case=False), signs, problem)
    if "tie_end" in found:
        ends = table.cells[found["tie_end"]]
        problem = "a tie ends at {}, which we cannot use; pass a graph for each wave, or ties_last="
        table.refuse(text_of(ends) != "", ends, problem + " and columns={'tie_end': None}")
    if "weight" in found:
        weights = numbers(table, table.cells[found["weight"]], "weight")
        problem = "the weight {} must be a number, 0 or more; correct it or remove the row"
        table.refuse(~(weights >= 0), table.cells[found["weight"]], problem)
    times = table.cells[found["tie_time"]] if "tie_time" in found else None
    for i in table.unused(found) if times is None and "tie_time" not in names else []:
        if are_dates(table.cells[i].head(100)).mean() > 0.5:
            raise table.error(
                f"the column {table.header[i]!r} may say when each tie was seen; pass "
                f"columns={{'tie_time': {table.header[i]!r}}}, or None there if ties always count"
            )
    if times is not None and (times.isna() | (times == "")).all():
        times = None
    unused = table.headings(table.unused(found))
    columns = table.describe(found) | {"edge columns not used": unused}
    table = replace(table, cells=table.cells.head(1).astype(object))  # to free the text
    return replace(edges, table=table, columns=columns, weights=weights, times=times)
