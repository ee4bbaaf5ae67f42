"""Read edges in any form: a list, a matrix, a networkx graph or a graph's file."""

import sys
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unigo.reading.cells import are_numbers, as_numbers
from unigo.reading.edge_lists import end_columns, from_list, header_roles
from unigo.reading.edges import Edges, attribute_roles, with_attributes
from unigo.reading.files import load_table, opened
from unigo.reading.graph_files import NUMBERED, graph_in
from unigo.reading.matrices import as_matrix, from_matrix
from unigo.reading.tables import Settings, Table, from_frame, plain

NAME_KEYS = "name", "label", "id"


def read_edges(source: Any, given: Settings, encoding: str) -> Edges:
    """A list is directed only if it says so or `directed` does. Other forms keep their own kind."""
    loaded = load_network(source, given, encoding)
    if isinstance(loaded, Table):
        table = _without_numbering(loaded)
        matrix = None if end_columns(table, given.names) else as_matrix(table, given.missing)
        edges = matrix or from_list(table, given)
    elif sparse.issparse(loaded):
        table = Table(pd.DataFrame(), "the matrix")
        size = loaded.shape[0]
        if loaded.shape != (size, size) or np.isnan(loaded.sum()):
            raise table.error(f"it must be square and without NaN, got shape {loaded.shape}")
        edges = from_matrix(table, loaded, "a matrix", [pd.RangeIndex(size)], given.missing)
    else:
        origin = str(source) if isinstance(source, str | PathLike) else "the graph"
        edges = _from_graph(loaded, origin, given)
    edges.table.read_as["edges"] = "none" if source is None else edges.kind
    return replace(edges, directed=False) if given.directed is False else edges


def load_network(source: Any, given: Settings, encoding: str) -> Any:
    """A networkx graph, a Table or a sparse matrix."""
    networkx = sys.modules.get("networkx")  # slow to import, and loaded if this is its graph
    if source is None:
        return sparse.csr_array((0, 0))
    if sparse.issparse(source) or (networkx and isinstance(source, networkx.Graph)):
        return source
    if isinstance(source, str | PathLike):
        with opened(source, "edges", encoding) as (_, suffix, file):
            if (graph := graph_in(file, suffix, given.directed)) is not None:
                return graph
    table = load_table(source, "edges", header_roles(given.names), encoding)
    if isinstance(source, str | PathLike) and not table.first_row:
        raise ValueError(f"{table.origin} is empty; for a panel without ties, pass None as edges")
    return table


def _from_graph(graph: Any, origin: str, given: Settings) -> Edges:
    """A row for each edge, or for each of its spells if it has those of GEXF."""
    place = {node: i for i, node in enumerate(graph)}
    defaults = graph.graph.get("edge_default", {})
    ends = []
    rows = []
    for source, target, data in graph.edges(data=True):
        row = defaults | data
        spells = row.pop("spells", None) or row.pop("slices", [])
        for times in [{"start": start, "end": end} for start, end in spells] or [{}]:
            ends.append((place[source], place[target]))
            rows.append(row | times)
    table = from_frame(pd.DataFrame(rows), origin)
    ties = pd.DataFrame(np.array(ends, np.int32).reshape(-1, 2), columns=["source", "target"])

    found = table.find(attribute_roles(given.names))
    if "weight" in found:
        weights = table.cells[found["weight"]]
        table.cells[found["weight"]] = weights.fillna("1" if weights.dtype == "str" else 1)
    attributes = dict.fromkeys(key for data in graph.nodes.values() for key in data)
    unused = [str(key) for key in attributes if key not in NAME_KEYS]
    table.read_as["parts of the graph not used"] = ", ".join(unused)

    keys = pd.Index(list(graph), tupleize_cols=False)
    labels = [
        pd.Index([str(node if label is None else label) for node, label in graph.nodes(data=key)])
        for key in NAME_KEYS
        if key in attributes
    ]
    names = [keys, *labels]
    if Path(origin.lower().removesuffix(".gz")).suffix in NUMBERED:
        # A file's own numbers would be mistaken for labels that are numbers too.
        names = labels if any(map(are_numbers, labels)) else [*labels, keys]
    return with_attributes(Edges(table, "a graph", names, ties, graph.is_directed()), found, given)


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
