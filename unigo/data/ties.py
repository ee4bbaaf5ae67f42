"""Ties over time, as spells: each counts from one step until just before another."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

FOREVER = np.iinfo(np.int32).max


@dataclass(frozen=True, eq=False)
class Ties:
    """Spells in order of their listeners, like the entries of a CSR matrix.

    Node i listens to `speakers[e]` with `weights[e]`, at the steps `starts[e] <= t < ends[e]`, for
    each e from `indptr[i]` up to `indptr[i + 1]`. Spells of one pair that overlap add up. The move
    from step t to t + 1 uses the ties of step t.
    """

    indptr: np.ndarray
    speakers: np.ndarray
    weights: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def fixed(cls, adjacency: sparse.csr_array) -> "Ties":
        """A graph that never changes."""
        starts, ends = (np.full(adjacency.nnz, step, np.int32) for step in (0, FOREVER))
        return cls(adjacency.indptr, adjacency.indices, adjacency.data, starts, ends)

    @classmethod
    def of_graphs(cls, graphs: Mapping[int, sparse.csr_array]) -> "Ties":
        """Graphs by step, each of which replaces the one before."""
        steps = sorted(graphs)
        side_by_side = sparse.hstack([graphs[step] for step in steps], format="csr")
        which, speakers = np.divmod(side_by_side.indices, side_by_side.shape[0])
        bounds = np.array([*steps, FOREVER], np.int32)
        return cls(
            side_by_side.indptr, speakers, side_by_side.data, bounds[which], bounds[which + 1]
        )

    def at(self, step: int) -> sparse.csr_array:
        """The graph at a step."""
        ties, nodes = self._only((self.starts <= step) & (step < self.ends)), len(self.indptr) - 1
        matrix = sparse.csr_array((ties.weights, ties.speakers, ties.indptr), (nodes, nodes))
        matrix.sum_duplicates()
        return matrix

    def until(self, steps: int) -> "Ties":
        """What is known of the first `steps` steps: no later tie, and no later end of one."""
        ends = np.where(self.ends >= steps, FOREVER, self.ends).astype(np.int32)
        ties = Ties(self.indptr, self.speakers, self.weights, self.starts, ends)
        return ties._only(self.starts < steps)

    def segments(self, steps: int) -> list[range]:
        """The first `steps` steps, cut wherever the graph changes."""
        changes = np.union1d(self.starts[self.starts < steps], self.ends[self.ends < steps])
        return [range(*ends) for ends in pairwise(np.union1d(changes, [0, steps]).tolist())]

    def _only(self, is_kept: np.ndarray) -> "Ties":
        indptr = np.concatenate([[0], np.cumsum(is_kept)])[self.indptr]
        spells = self.speakers, self.weights, self.starts, self.ends
        return Ties(indptr, *(column[is_kept] for column in spells))
