"""The compiled inner loops. They hold no global state and release the GIL."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import njit
from scipy import sparse

from unigo.dynamics.lanes import (
    as_float,
    compiled,
    if_at_most,
    inner,
    load,
    magnitude,
    multiply_add,
    prefetch,
    store,
)

# Opinions exactly `confidence` apart as typed (0.1 and 0.4 at 0.3) must not be parted by rounding.
SLACK = 2.0**-23
TILE = 256
GROUP = 4 * TILE  # nodes that one thread takes together
AHEAD = np.uint32(64)  # the prefetch distance, in edges


@inner
def _hash(bits: Any) -> Any:
    """A 32-bit hash, with the constants of Chris Wellons's lowbias32."""
    bits = (bits ^ (bits >> 16)) * 0x7FEB352D
    bits = (bits ^ (bits >> 15)) * 0x846CA68B
    return bits ^ (bits >> 16)


@inner
def _uniform(counter: int, key: Any, other_key: Any) -> Any:
    """A draw on (0, 1) that depends on its arguments alone, never on the order of the work."""
    bits = _hash(_hash(key + counter) ^ other_key)
    return (as_float(bits >> 9) + 0.5) * 2.0**-23


@inner
def _record(now: np.ndarray, out: np.ndarray, step: int, nodes: Any) -> None:
    """`out[:, step] = now.T` for some nodes, in tiles that stay in the processor's first cache."""
    for first in range(nodes[0], nodes[1], TILE):
        tile = now[first : first + TILE]
        for lane in range(len(out)):
            row = out[lane, step, first : first + TILE]
            for i in range(len(row)):
                row[i] = tile[i, lane]


def by_degree(graph: sparse.csr_array, is_large: bool) -> tuple[np.ndarray, ...]:
    """A CSR matrix with each group's rows in order of degree, and then each row's node.

    The branch predictor then knows where a row ends. Unsigned indices need no wraparound check.
    A large graph's weights are kept once if they are equal.
    """
    nodes = graph.shape[0]
    # NumPy asks the system for large pages, which are quicker to read, and numba does not.
    rows = np.empty(nodes + 1, np.uint32)
    neighbours = np.zeros(graph.nnz + AHEAD, np.uint32)
    degrees = np.full(
        -(-nodes // GROUP) * GROUP, 255, np.uint8
    )  # the last group's padding sorts last
    degrees[:nodes] = np.diff(graph.indptr).clip(max=254)
    in_groups = np.argsort(degrees.reshape(-1, GROUP), kind="stable")
    order = (in_groups + np.arange(0, nodes, GROUP)[:, None]).ravel()[:nodes].astype(np.uint32)
    is_weighted = not is_large or (graph.data != graph.data[:1]).any()
    weights = np.empty(graph.nnz if is_weighted else 1, np.float32)
    _copy_rows(graph.indptr, graph.indices, graph.data, rows, neighbours, weights, order)
    return rows, neighbours, weights, order


@compiled
def _copy_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    rows: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
) -> None:
    rows[0] = edge = 0
    for row in range(len(order)):
        node = order[row]
        for old in range(indptr[node], indptr[node + 1]):
            neighbours[edge] = indices[old]
            weights[edge if len(weights) > 1 else 0] = data[old]
            edge += 1
        rows[row + 1] = edge


@cache
def unified_kernel(width: int, is_large: bool) -> Callable[..., None]:
    """Eq. 7 and 8 for `width` runs at once, one in each SIMD lane.

    On a large graph memory is the bottleneck, so that kernel prefetches, and skips equal weights.
    """

    @compiled
    def run(
        indptr: np.ndarray,
        neighbours: np.ndarray,
        weights: np.ndarray,
        order: np.ndarray,  # these four come from `by_degree`
        parameters: np.ndarray,  # (nodes, or 1 if all are alike) × Rule's five × width
        anchors: np.ndarray,  # nodes × width: the x(0) that stubbornness pulls towards
        keys: np.ndarray,  # 2 × width: the runs' noise streams
        states: np.ndarray,  # 2 × nodes × width: the latest even step, and the latest odd one
        out: np.ndarray,  # runs × steps × nodes
        is_random: bool,
        steps: tuple[int, int],  # the range to work out, which is one step unless for all nodes
        nodes: tuple[int, int],  # a range of whole groups
    ) -> None:
        stride = 5 if len(parameters) > 1 else 0
        mask = np.uint32(0xFFFFFFFF if len(weights) > 1 or not is_large else 0)  # 0: one weight
        for step in range(steps[0], steps[1]):
            now = states[1 - step % 2]
            after = states[step % 2]
            key = _hash(load(keys, 0, width) + step)
            other_key = _hash(load(keys, 1, width) + step)
            for row in range(np.uint32(nodes[0]), np.uint32(nodes[1])):
                i = order[row]
                stubbornness = load(parameters, i * stride, width)
                confidence = load(parameters, i * stride + 1, width) + SLACK
                self_weight = load(parameters, i * stride + 4, width)  # below 0, it repels
                weight_sum = magnitude(self_weight)
                x = load(now, i, width)
                # Summing gaps, not opinions, keeps a consensus exactly still in float32.
                # Edges alternate between two accumulators, which hides the additions' latency.
                gap_sum = gap_sum2 = weight_sum2 = x - x
                for edge in range(indptr[row], indptr[row + 1]):
                    if is_large:
                        prefetch(now, neighbours[edge + AHEAD] * width)
                    gap = load(now, neighbours[edge], width) - x  # Eq. 8
                    weight = if_at_most(magnitude(gap), confidence, weights[edge & mask], 0)
                    gap_sum, gap_sum2 = gap_sum2, multiply_add(weight, gap, gap_sum)
                    weight_sum, weight_sum2 = weight_sum2, weight_sum + weight
                total_weight = weight_sum + weight_sum2
                move = (gap_sum + gap_sum2) / if_at_most(total_weight, 0, 1, total_weight)
                mean = if_at_most(0 - self_weight, 0, x + move, x - move)
                x = stubbornness * load(anchors, i, width) + (1 - stubbornness) * mean  # Eq. 7
                if is_random:
                    noise = load(parameters, i * stride + 2, width)
                    jump = load(parameters, i * stride + 3, width)
                    draw = _uniform(i, key, other_key)
                    jump_draw = _uniform(i, other_key, key)
                    x = if_at_most(jump_draw, jump, draw, x + noise * (draw - 0.5))  # Eq. 4
                store(after, i, if_at_most(x, 0, 0, if_at_most(x, 1, x, 1)))
            _record(after, out, step, nodes)

    return run


@njit(nogil=True, cache=True)
def deffuant_kernel(
    indptr: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    mutual: np.ndarray,  # per edge: whether the neighbour listens back
    confidence: np.ndarray,
    rate: np.ndarray,
    rng: np.random.Generator,
    out: np.ndarray,  # steps × nodes, with the start in row 0
) -> None:
    """Deffuant-Weisbuch meetings. Each sees the result of the last, so there is no SIMD here."""
    cumulative = np.empty(len(weights))
    for i in range(len(indptr) - 1):
        cumulative[indptr[i] : indptr[i + 1]] = weights[indptr[i] : indptr[i + 1]].cumsum()
    x = out[0].astype(np.float32)
    for step in range(1, len(out)):
        for i in rng.integers(0, len(x), len(x)):
            shares = cumulative[indptr[i] : indptr[i + 1]]
            if len(shares) == 0:
                continue
            edge = indptr[i] + np.searchsorted(shares, rng.random() * shares[-1])
            j = neighbours[edge]
            gap = x[j] - x[i]
            if abs(gap) <= confidence[i] + SLACK:
                x[i] += rate[i] * gap
            if mutual[edge] and abs(gap) <= confidence[j] + SLACK:
                x[j] -= rate[j] * gap
        out[step] = x
