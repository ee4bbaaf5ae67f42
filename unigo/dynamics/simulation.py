"""Run rules on a graph."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
import pandas as pd
from scipy import sparse

from unigo.checks import require_memory, whole_number
from unigo.data.graphs import as_adjacency, per_node
from unigo.data.panel import Panel
from unigo.dynamics.kernel import deffuant_kernel, unified_kernel
from unigo.dynamics.lanes import aligned
from unigo.dynamics.rule import LARGEST, Deffuant, PerNode, Rule, check_range
from unigo.dynamics.streams import Stream

LANES = 16  # runs per SIMD vector


def simulate(
    graph: Any,
    rule: Rule | Deffuant,
    steps: int = 100,
    *,
    initial: PerNode | None = None,
    seed: int = 0,
) -> Panel:
    """Run one rule, and return a panel of `steps + 1` rows whose row 0 is the start.

    `graph` is a networkx graph or a SciPy sparse matrix; an edge a → b means that a listens to b.
    `initial` holds opinions on [0, 1], in node order or by node, and is uniform if left out.

    >>> import networkx as nx
    >>> simulate(nx.path_graph(3), Rule(), steps=1, initial=[0, 0.25, 0.5]).values[1]
    array([0.125, 0.25 , 0.375])
    """
    adjacency, nodes = as_adjacency(graph)
    start = _start(initial, nodes, seed)
    values = run_rules(adjacency, nodes, [rule], steps, start, seed=seed, dtype=np.float64)[0]
    values[0] = start  # as given, not as rounded to float32
    times, directed = pd.RangeIndex(steps + 1), not sparse.issparse(graph) and graph.is_directed()
    return Panel(
        values, adjacency.copy(), nodes, times, name="simulated run", given_directed=directed
    )


def sweep(
    graph: Any,
    rules: Iterable[Rule | Deffuant],
    steps: int = 100,
    *,
    initial: PerNode | None = None,
    seed: int = 0,
    streams: Sequence[int] | None = None,
    threads: int | None = None,
) -> np.ndarray:
    """Run many rules from one start, and return a float32 array, rules × (steps + 1) × nodes.

    Each rule draws its noise from the stream numbered by its position, so repeats of a rule differ
    and the first run equals `simulate`'s. `streams` gives other numbers. The result does not
    depend on `threads`, which defaults to all cores.
    """
    adjacency, nodes = as_adjacency(graph)
    start = _start(initial, nodes, seed)
    return run_rules(
        adjacency, nodes, list(rules), steps, start, seed=seed, streams=streams, threads=threads
    )


def run_rules(
    adjacency: sparse.csr_array,
    nodes: pd.Index,
    rules: Sequence[Rule | Deffuant],
    steps: int,
    start: np.ndarray,
    *,
    seed: int,
    anchors: np.ndarray | None = None,
    streams: Sequence[int] | None = None,
    threads: int | None = None,
    dtype: type = np.float32,
) -> np.ndarray:
    """`sweep` on a prepared graph. `anchors` stands for x(0) where a run carries on from later.

    `start` and `anchors` hold a value for each node, or a row of them for each rule.
    """
    if not rules or not all(isinstance(rule, Rule | Deffuant) for rule in rules):
        raise ValueError(f"expected one or more Rule or Deffuant objects, got {rules!r:.80}")
    threads = numba.config.NUMBA_NUM_THREADS if threads is None else threads
    blocks = _blocks(rules)
    threads = min(whole_number("threads", threads), len(blocks))
    shape = (len(rules), whole_number("steps", steps, least=0) + 1, len(nodes))
    scratch = threads * min(len(rules), LANES) * 8 * 4
    require_memory(
        (shape[0] * shape[1] * np.dtype(dtype).itemsize + scratch) * shape[2],
        "a result of {:,} runs × {:,} steps × {:,} nodes".format(*shape),
        "run fewer rules or steps at a time",
    )
    if adjacency.nnz and not 1 / LARGEST <= adjacency.data.min() <= adjacency.data.max() <= LARGEST:
        raise ValueError(f"edge weights must be 0, or from {1 / LARGEST:g} to {LARGEST:g}")
    parameters = [rule.on(nodes) for rule in rules]
    keys = _keys(seed, range(len(rules)) if streams is None else streams, len(rules))
    csr = (
        adjacency.indptr.astype(np.uint32),  # unsigned, so that numba checks for no negative index
        adjacency.indices.astype(np.uint32),
        adjacency.data.astype(np.float32),
    )
    start = np.broadcast_to(start, shape[::2])
    anchors = start if anchors is None else np.broadcast_to(anchors, shape[::2])
    out: np.ndarray = np.empty(shape, dtype)

    def run_block(block: slice) -> None:
        if isinstance(rules[block.start], Rule):
            _run_unified(
                csr, parameters[block], start[block], anchors[block], keys[block], out[block]
            )
        else:
            run = block.start
            _run_deffuant(csr, parameters[run], start[run], keys[run], out[run])

    with ThreadPoolExecutor(threads) as pool:
        list((pool.map if threads > 1 else map)(run_block, blocks))
    return out


def _start(initial: PerNode | None, nodes: pd.Index, seed: int) -> np.ndarray:
    whole_number("seed", seed, least=0)
    if initial is None:
        # A child stream, or a start drawn with seed 0 would copy a caller's own default_rng(0).
        return Stream.START.generator(seed).random(len(nodes))
    check_range("initial", initial, 1)
    return np.broadcast_to(per_node("initial", initial, nodes), len(nodes))


def _keys(seed: int, streams: Sequence[int], count: int) -> np.ndarray:
    """Two 32-bit keys for each run's noise."""
    numbers = np.asarray(streams)
    if numbers.shape != (count,) or numbers.dtype.kind not in "iu":
        raise ValueError(f"streams must hold one integer for each of the {count} rules")
    # Irrational fractions of 2³² keep the streams' counters far apart.
    spacing = np.array([0x9E3779B9, 0x6A09E667], np.uint32)
    base = np.random.SeedSequence([seed, Stream.NOISE.value]).generate_state(2)
    return base + numbers.astype(np.uint32)[:, None] * spacing


def _blocks(rules: Sequence[Rule | Deffuant]) -> list[slice]:
    """Cut the rules into stretches that one kernel call can run."""
    starts = [0]
    for i in range(1, len(rules)):
        if i - starts[-1] == LANES or any(isinstance(r, Deffuant) for r in rules[i - 1 : i + 1]):
            starts.append(i)
    return [slice(*ends) for ends in zip(starts, [*starts[1:], len(rules)], strict=True)]


def _run_unified(
    csr: tuple[np.ndarray, ...],
    parameters: list[list[np.ndarray]],
    start: np.ndarray,
    anchors: np.ndarray,
    keys: np.ndarray,
    out: np.ndarray,
) -> None:
    width = LANES if len(out) > 1 else 1
    rows = max(values.size for rule in parameters for values in rule)
    table = np.zeros((rows, len(Rule.LIMITS), width), np.float32)
    for lane, rule in enumerate(parameters):
        for column, values in enumerate(rule):
            table[:, column, lane] = values
    lane_keys = np.zeros((2, width), np.uint32)
    lane_keys[:, : len(keys)] = keys.T
    now, after, held = aligned(3, out.shape[2], width)
    now[:, : len(out)], held[:, : len(out)] = start.T, anchors.T
    unified_kernel(width)(*csr, table, held, lane_keys, now, after, out)


def _run_deffuant(
    csr: tuple[np.ndarray, ...],
    parameters: list[np.ndarray],
    start: np.ndarray,
    key: np.ndarray,
    out: np.ndarray,
) -> None:
    indptr, neighbours, _ = csr
    size = len(start)
    listeners, speakers = np.repeat(np.arange(size), np.diff(indptr)), neighbours.astype(np.int64)
    mutual = np.isin(speakers * size + listeners, listeners * size + speakers)
    confidence, rate = (np.full(size, values) for values in parameters)
    out[0] = start
    deffuant_kernel(*csr, mutual, confidence, rate, np.random.default_rng(key), out)
