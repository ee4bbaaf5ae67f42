"""Ties over time, as spells: each counts from one step until just before another."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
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
        starts = np.zeros(adjacency.nnz, np.int32)
        ends = np.full(adjacency.nnz, FOREVER, np.int32)
        return cls(adjacency.indptr, adjacency.indices, adjacency.data, starts, ends)

    @classmethod
    def of_graphs(cls, graphs: Mapping[int, sparse.csr_array]) -> "Ties":
        """Graphs by step, each of which replaces the one before."""
        steps = sorted(graphs)
        side_by_side = sparse.hstack([graphs[step] for step in steps], format="csr")
        nodes = side_by_side.shape[0]
        waves, speakers = np.divmod(side_by_side.indices, nodes)
        listeners = np.repeat(np.arange(nodes), np.diff(side_by_side.indptr))
        pairs = nodes * listeners + speakers

        order = np.argsort(pairs, kind="stable")
        pairs = pairs[order]
        waves = waves[order]
        weights = side_by_side.data[order]

        # A tie that the next graph keeps as it is stays one spell, or each pass would pay for both.
        is_first = np.ones(len(pairs), bool)
        is_first[1:] = (np.diff(pairs) != 0) | (np.diff(waves) != 1) | (np.diff(weights) != 0)
        is_last = np.roll(is_first, -1)
        bounds = np.array([*steps, FOREVER], np.int32)
        starts = bounds[waves[is_first]]
        ends = bounds[waves[is_last] + 1]
        indptr = np.searchsorted(pairs[is_first], nodes * np.arange(nodes + 1))
        return cls(indptr, speakers[order][is_first], weights[is_first], starts, ends)

    @classmethod
    def merged(
        cls,
        nodes: int,
        pairs: np.ndarray,  # listener × nodes + speaker
        starts: np.ndarray,
        ends: np.ndarray,
        weights: np.ndarray | None,
    ) -> "Ties":
        """Spells in any order. Without weights, a pair counts once however many of them overlap."""
        span = int(ends.max(initial=0)) + 1  # each pair gets its own stretch of one long time line
        if weights is None:
            order = np.argsort(pairs * span + starts)
        else:  # the smallest first, so that not even the rounding depends on the order given
            order = np.argsort(weights)
            order = order[np.argsort((pairs * span + starts)[order], kind="stable")]
        pairs = pairs[order]
        starts = starts[order]
        ends = ends[order]
        is_new = np.diff(pairs, prepend=-1) != 0
        if weights is None:
            ends = (np.maximum.accumulate(pairs * span + ends) % span).astype(np.int32)
            is_new[1:] |= starts[1:] > ends[:-1]
        else:
            is_new[1:] |= (starts[1:] != starts[:-1]) | (ends[1:] != ends[:-1])
        first = np.flatnonzero(is_new)
        totals = np.ones(len(first)) if weights is None else np.add.reduceat(weights[order], first)
        indptr = np.searchsorted(pairs, np.arange(nodes + 1) * nodes)
        speakers = (pairs[first] % nodes).astype(np.int32)
        ends = np.maximum.reduceat(ends, first)
        return cls(np.searchsorted(first, indptr), speakers, totals, starts[first], ends)

    def mutual(self) -> "Ties":
        """With each spell the other way too."""
        nodes = len(self.indptr) - 1
        spell_numbers = np.arange(len(self.speakers), dtype=np.int32)
        one_way = sparse.csr_array((spell_numbers, self.speakers, self.indptr), (nodes, nodes))
        both = sparse.hstack([one_way.T.tocsr(), one_way], format="csr")
        spells = (column[both.data] for column in (self.weights, self.starts, self.ends))
        return Ties(both.indptr, both.indices % nodes, *spells)

    def at(self, step: int) -> sparse.csr_array:
        """The graph at a step."""
        ties = self._only((self.starts <= step) & (step < self.ends))
        nodes = len(self.indptr) - 1
        matrix = sparse.csr_array((ties.weights, ties.speakers, ties.indptr), (nodes, nodes))
        matrix.sum_duplicates()
        return matrix

    def ever(self) -> sparse.csr_array:
        """The graph of all spells together."""
        return replace(self, starts=0 * self.starts).at(0)

    def until(self, steps: int) -> "Ties":
        """What is known of the first `steps` steps: no later tie, and no later end of one."""
        ends = np.where(self.ends >= steps, np.int32(FOREVER), self.ends)
        ties = Ties(self.indptr, self.speakers, self.weights, self.starts, ends)
        return ties._only(self.starts < steps)

    def segments(self, steps: int) -> list[range]:
        """The first `steps` steps, cut wherever the graph changes."""
        changes = np.union1d(self.starts[self.starts < steps], self.ends[self.ends < steps])
        return [range(*ends) for ends in pairwise(np.union1d(changes, [0, steps]).tolist())]

    def compact(self, unit: float) -> tuple[np.ndarray, ...]:
        """The five arrays as compiled code takes them, with the weights in multiples of `unit`."""
        kinds = np.uint32, np.uint32, np.float32, np.int32, np.int32
        arrays = self.indptr, self.speakers, self.weights / unit, self.starts, self.ends
        return tuple(map(np.ascontiguousarray, arrays, kinds))

    def _only(self, is_kept: np.ndarray) -> "Ties":
        indptr = np.searchsorted(np.flatnonzero(is_kept), self.indptr)
        spells = self.speakers, self.weights, self.starts, self.ends
        return Ties(indptr, *(column[is_kept] for column in spells))
