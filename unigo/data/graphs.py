"""Graphs as CSR matrices, in which row i holds the weights of those whom i listens to."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unigo.checks import whole_number


def as_adjacency(graph: Any) -> tuple[sparse.csr_array, pd.Index]:
    """The matrix and node ids of a networkx graph or a sparse matrix, without self-loops."""
    networkx = sys.modules.get("networkx")  # slow to import, and loaded if this is its graph
    if sparse.issparse(graph):
        if graph.ndim != 2 or graph.shape[0] != graph.shape[1]:
            raise ValueError(f"the graph's matrix must be square, got shape {graph.shape}")
        matrix = sparse.csr_array(graph, dtype=float)
        nodes = pd.RangeIndex(graph.shape[0])
    elif networkx and isinstance(graph, networkx.Graph):
        matrix = _from_networkx(graph)
        nodes = pd.Index(list(graph), tupleize_cols=False)
    else:
        raise TypeError(
            f"graph must be a networkx graph or a SciPy sparse matrix, got {type(graph).__name__}"
        )
    if len(nodes) == 0:
        raise ValueError("the graph has no nodes")
    matrix.check_format()  # the kernel trusts these indices
    if not (np.isfinite(matrix.data).all() and (matrix.data >= 0).all()):
        raise ValueError("edge weights must be finite and not negative")
    if not matrix.has_canonical_format or not matrix.data.all() or matrix.diagonal().any():
        matrix = matrix.tocoo().tocsr()  # a copy, sorted and with repeats added up
        matrix = matrix - sparse.diags_array(matrix.diagonal())
    return matrix, nodes


def by_step(graphs: Any) -> tuple[dict[int, sparse.csr_array], pd.Index]:
    """A graph, or a mapping from steps to graphs, as matrices from step 0 on the same nodes."""
    if not isinstance(graphs, Mapping):
        matrix, nodes = as_adjacency(graphs)
        return {0: matrix}, nodes
    steps = sorted(whole_number("a graph's step", step, least=0) for step in graphs)
    if not steps:
        raise ValueError("the mapping from steps to graphs is empty")
    matrices, ids = zip(*(as_adjacency(graphs[step]) for step in steps), strict=True)
    nodes = ids[0].append(list(ids[1:])).unique()
    found = {0: sparse.csr_array((len(nodes), len(nodes)))}
    for step, matrix, own in zip(steps, matrices, ids, strict=True):
        places = nodes.get_indexer(own)
        ties = matrix.tocoo()
        ends = places[ties.row], places[ties.col]
        found[step] = sparse.csr_array((ties.data, ends), found[0].shape)
    return found, nodes


def _from_networkx(graph: Any) -> sparse.csr_array:
    """As `networkx.to_scipy_sparse_array`, several times faster: it would outlast a whole run."""
    position = {node: i for i, node in enumerate(graph)}
    rows = [row for _, row in graph.adjacency()]
    indptr = np.cumsum([0, *map(len, rows)])
    indices = np.array([position[node] for row in rows for node in row], dtype=np.int64)
    ties = [tie for row in rows for tie in row.values()]
    if graph.is_multigraph():
        is_weighted = any("weight" in edge for tie in ties for edge in tie.values())
        total = sum if is_weighted else max  # as in a table, a repeat without weights counts once
        weights = [total(edge.get("weight", 1) for edge in tie.values()) for tie in ties]
    else:
        weights = [tie.get("weight", 1) for tie in ties]
    shape = (len(rows), len(rows))
    matrix = sparse.csr_array((np.array(weights, dtype=float), indices, indptr), shape=shape)
    matrix.sort_indices()
    return matrix


def per_node(name: str, value: Any, nodes: pd.Index) -> np.ndarray:
    """A number as a 0-D array; a sequence or a mapping by node as an array in node order."""
    if isinstance(value, float | int):
        return np.array(value, dtype=float)
    if isinstance(value, pd.Series):
        value = value.to_dict()
    if isinstance(value, Mapping):
        missing = [node for node in nodes if node not in value]
        if missing:
            raise ValueError(f"{name} has no value for {len(missing)} node(s), as {missing[0]!r}")
        value = [value[node] for node in nodes]
    values = np.asarray(value, dtype=float)
    if values.shape not in ((), (len(nodes),)):
        raise ValueError(
            f"{name} must be a number or one value for each of the {len(nodes)} nodes, "
            f"got shape {values.shape}"
        )
    return values


def row_normalised(adjacency: sparse.csr_array) -> sparse.csr_array:
    """The matrix that takes each node's weighted mean over its neighbours (0 if it has none)."""
    totals = np.repeat(adjacency.sum(axis=1), np.diff(adjacency.indptr))
    shares = (adjacency.data / totals).astype(np.float32)
    return sparse.csr_array((shares, adjacency.indices, adjacency.indptr), shape=adjacency.shape)
