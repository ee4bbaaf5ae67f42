"""Edges from an adjacency matrix, with ids above it, above and beside it, or nowhere."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unigo.reading.cells import are_numbers, as_numbers, text_of
from unigo.reading.codes import is_listed, is_stray_code, leave_out
from unigo.reading.edges import Edges
from unigo.reading.tables import Missing, Table

WITHOUT_IDS = "a matrix without ids"
# RSiena marks a tie that is unknown (often 9 or 99), impossible (10) or certain (11).
SIENA_CODES = {9, 10, 11, 99}


def as_matrix(table: Table, missing: Missing) -> Edges | None:
    """The table as an adjacency matrix, or None if it is not one."""
    body = table.cells
    above = table.header
    beside = None
    if abs(len(body) - body.shape[1]) > 1 or len(body) < 2:
        return None
    has_corner = np.isnan(as_numbers(table.first_row[:1])).all() and body.shape[1] > 2
    if table.is_text and not above and (has_corner or len(body) > body.shape[1]):
        above = table.first_row
        body = body.iloc[1:]
    if len(above) > len(body):
        above = above[1:]
        beside = text_of(body[0])
        body = body.iloc[:, 1:]
    elif not table.is_text and set(text_of(body.index)) == set(text_of(above or body.columns)):
        beside = text_of(body.index)

    size = len(body)
    labels = text_of(above or range(size))
    cells = body.to_numpy().ravel()
    if body.shape[1] != size or not labels.is_unique or not are_numbers(cells):
        return None
    matrix = np.nan_to_num(as_numbers(cells)).reshape(size, size)
    if beside is not None:
        if set(beside) != set(labels):
            return None
        matrix = matrix[pd.Index(beside).get_indexer(labels)]

    # A short edge list can be square too, so a small matrix must look like one in other ways.
    evidence = int(np.isin(matrix, (0, 1)).all()) + int(not matrix.diagonal().any())
    has_margins = beside is not None and above and (has_corner or table.header)
    if not has_margins and size + evidence <= 3:
        return None
    if above:
        return from_matrix(table, matrix, "a matrix", [pd.Index(above)], missing)
    numberings = [pd.RangeIndex(size), pd.RangeIndex(1, size + 1)]
    return from_matrix(table, matrix, WITHOUT_IDS, numberings, missing)


def from_matrix(
    table: Table, matrix: Any, kind: str, names: list[pd.Index], missing: Missing
) -> Edges:
    """A matrix is directed unless it is symmetric."""
    table.used.update(table.cells)
    matrix = sparse.csr_array(matrix, dtype=float, copy=True)
    weights = pd.Series(matrix.data)
    values = set(weights.unique()) - {0}
    may_be_siena = missing != [] and 1 in values and values <= {1, 2, *SIENA_CODES}
    if may_be_siena and is_listed([10], missing).all():
        weights = weights.replace(11, 1)
    weights = leave_out(table, weights, is_stray_code(weights, missing), "ties").fillna(0)
    if may_be_siena and SIENA_CODES.intersection(weights.unique()):
        codes = sorted({10 if code == 11 else int(code) for code in values & SIENA_CODES})
        raise table.error(
            f"the matrix holds ones and what RSiena uses as codes; pass missing={codes} for no "
            "tie, or missing=[] if they are weights"
        )
    if (weights < 0).any():
        raise table.error(
            "the matrix has negative ties, and the rules know no foes; remove them, or list them "
            "in missing= if they are codes"
        )
    matrix.data = weights.to_numpy(copy=True)
    matrix.eliminate_zeros()
    directed = bool((matrix != matrix.T).nnz)
    entries = matrix.tocoo() if directed else sparse.triu(matrix, format="coo")
    ties = pd.DataFrame({"source": entries.row, "target": entries.col, "weight": entries.data})
    return Edges(table, kind, names, ties, directed)
