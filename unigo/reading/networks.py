"""Read edges in any form: a list, a matrix, a networkx graph or a graph's file."""

import sys
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unigo.reading.cells import are_numbers, as_numbers
from unigo.reading.codes import Missing
from unigo.reading.edge_lists import from_list, header_roles, names_ends
from unigo.reading.edges import Edges, attribute_roles, with_attributes
from unigo.reading.files import load_table, opened
from unigo.reading.graph_files import NAME_KEYS, Graph, from_networkx, graph_in
from unigo.reading.matrices import as_matrix, from_matrix
from unigo.reading.tables import Names, Table, from_frame, plain


def read_edges(
    source: Any, directed: bool | None, names: Names, missing: Missing, encoding: str
) -> Edges:
    """A list is directed only if it says so or `directed` does. Other forms keep their own kind."""
    loaded = load_network(source, directed, names, encoding)
    if isinstance(loaded, Graph):
        origin = str(source) if isinstance(source, str | PathLike) else "the graph"
        edges = _from_graph(loaded, origin, names, missing)
    elif isinstance(loaded, Table):
        table = _without_numbering(loaded)
        matrix = None if names_ends(table, names) else as_matrix(table, missing)
        edges = matrix or from_list(table, directed, names, missing)
    else:
        table = Table(pd.DataFrame(), "the matrix")
        if source.ndim != 2 or source.shape[0] != source.shape[1] or np.isnan(source.sum()):
            raise table.error(f"it must be square and without NaN, got shape {source.shape}")
        edges = from_matrix(table, source, "a matrix", [pd.RangeIndex(source.shape[0])], missing)
    edges.table.read_as["edges"] = "none" if source is None else edges.kind
    return replace(edges, directed=False) if directed is False else edges


def load_network(source: Any, directed: bool | None, names: Names, encoding: str) -> Any:
    """A Graph, a Table or a sparse matrix."""
    networkx = sys.modules.get("networkx")  # slow to import, and loaded if this is its graph
    if source is None:
        return Graph({}, [], directed=False)
    if networkx and isinstance(source, networkx.Graph):
        return from_networkx(source)
    if sparse.issparse(source):
        return source
    if not isinstance(source, str | PathLike):
        return load_table(source, "edges", header_roles(names))
    with opened(source, "edges", encoding) as (_, suffix, file):
        if graph := graph_in(file, suffix, directed):
            return graph
    table = load_table(source, "edges", header_roles(names), encoding)
    if table.cells.empty and not table.header:
        raise ValueError(f"{table.origin} is empty; for a panel without ties, pass None as edges")
    return table


def _from_graph(graph: Graph, origin: str, names: Names, missing: Missing) -> Edges:
    table = from_frame(pd.DataFrame([data for _, _, data in graph.edges]), origin)
    place = {node: i for i, node in enumerate(graph.nodes)}
    try:
        ends = [(place[source], place[target]) for source, target, _ in graph.edges]
    except KeyError as error:
        raise table.error(f"an edge ends at {error}, which is not among its nodes") from None
    ties = pd.DataFrame(np.array(ends, np.int32).reshape(-1, 2), columns=["source", "target"])

    found = table.find(attribute_roles(names))
    if "weight" in found:
        weights = table.cells[found["weight"]]
        table.cells[found["weight"]] = weights.fillna("1" if weights.dtype == "str" else 1)
    attributes = dict.fromkeys(key for data in graph.nodes.values() for key in data)
    left_out = [*(str(key) for key in attributes if key not in NAME_KEYS), *graph.left_out]
    table.read_as["parts of the graph not used"] = ", ".join(left_out)
    edges = Edges(table, "a graph", _names_of_nodes(graph), ties, graph.directed)
    return with_attributes(edges, found, names, missing)


def _names_of_nodes(graph: Graph) -> list[pd.Index]:
    """The nodes' keys, and their names or labels, with the likeliest to be ids first."""
    keys = pd.Index(list(graph.nodes), tupleize_cols=False)
    labels = [
        pd.Index([str(data.get(name, key)) for key, data in graph.nodes.items()])
        for name in NAME_KEYS
        if any(name in data for data in graph.nodes.values())
    ]
    if graph.are_keys_ids:
        return [keys, *labels]
    # A file's own numbers would be mistaken for labels that are numbers too.
    return labels if any(map(are_numbers, labels)) else [*labels, keys]


def _without_numbering(table: Table) -> Table:
    """Without the header V1, V2… or 0, 1… that R or pandas makes up, and its row numbers."""
    header = list(map(plain, table.first_row))
    has_row_numbers = header[:1] == [""]
    count = len(header) - has_row_numbers
    from_r = [[f"{letter}{i + 1}" for i in range(count)] for letter in "vx"]
    from_pandas = ["", *map(str, range(count))]
    if header[has_row_numbers:] not in from_r and header != from_pandas:
        return table
    cells = table.with_header().cells
    if has_row_numbers:
        cells = cells.iloc[np.argsort(as_numbers(cells[0]), kind="stable"), 1:]
    return replace(table, cells=cells.set_axis(range(count), axis=1), header=[])
