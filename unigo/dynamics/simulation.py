"""Run rules on a graph."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any

import numba
import numpy as np
import pandas as pd
from scipy import sparse

from unigo.checks import require_memory, whole_number
from unigo.data.graphs import by_step, per_node
from unigo.data.panel import Panel
from unigo.data.ties import Ties
from unigo.dynamics.kernel import by_degree, deffuant_kernel, unified_kernel
from unigo.dynamics.lanes import aligned
from unigo.dynamics.rule import LARGEST, Deffuant, PerNode, Rule, check_range
from unigo.dynamics.streams import Stream
from unigo.dynamics.threads import share_steps

LANES = 16  # runs per SIMD vector
LARGE = 50_000  # nodes, from which a graph no longer fits in a core's own cache
Csr = tuple[np.ndarray, ...]  # a graph as the kernels take it


def simulate(
    graph: Any,
    rule: Rule | Deffuant,
    steps: int = 100,
    *,
    initial: PerNode | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Panel:
    """Run one rule, and return a panel of `steps + 1` rows whose row 0 is the start.

    `graph` is a networkx graph or a SciPy sparse matrix; an edge a → b means that a listens to b.
    In a mapping from steps to graphs, each replaces the last and moves opinions on from its step.
    `initial` holds opinions on [0, 1], in node order or by node, and is uniform if left out.
    The result does not depend on `threads`, which defaults to all cores.

    >>> import networkx as nx
    >>> simulate(nx.path_graph(3), Rule(), steps=1, initial=[0, 0.25, 0.5]).values[1]
    array([0.125, 0.25 , 0.375])
    """
    graphs, nodes = by_step(graph)
    start = _start(initial, nodes, seed)
    values = run_rules(graphs, nodes, [rule], steps, start, seed=seed, threads=threads, dtype=float)
    values[0, 0] = start  # as given, not as rounded to float32
    graphs = {step: each for step, each in graphs.items() if step <= steps}
    given = graph.values() if isinstance(graph, Mapping) else [graph]
    return Panel(
        values[0],
        graphs[max(graphs)].copy(),
        nodes,
        pd.RangeIndex(steps + 1),
        name="simulated run",
        given_directed=any(not sparse.issparse(each) and each.is_directed() for each in given),
        changes=Ties.of_graphs(graphs) if len(graphs) > 1 else None,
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
    graphs, nodes = by_step(graph)
    start = _start(initial, nodes, seed)
    return run_rules(
        graphs, nodes, list(rules), steps, start, seed=seed, streams=streams, threads=threads
    )


def run_rules(
    adjacency: sparse.csr_array | Ties | Mapping[int, sparse.csr_array],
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
    at_once = min(whole_number("threads", threads), len(blocks))
    shape = (len(rules), whole_number("steps", steps, least=0) + 1, len(nodes))
    result_bytes = shape[0] * shape[1] * np.dtype(dtype).itemsize  # for each node
    scratch_bytes = at_once * min(len(rules), LANES) * 8 * 4  # eight float32 tables
    require_memory(
        (result_bytes + scratch_bytes) * len(nodes),
        "a result of {:,} runs × {:,} steps × {:,} nodes".format(*shape),
        "run fewer rules or steps at a time",
    )
    parameters = [rule.on(nodes) for rule in rules]
    keys = _keys(seed, range(len(rules)) if streams is None else streams, len(rules))
    start = np.broadcast_to(start, (len(rules), len(nodes)))
    anchors = start if anchors is None else np.broadcast_to(anchors, start.shape)
    out: np.ndarray = np.empty(shape, dtype)
    generators = {
        run: np.random.default_rng(keys[run])
        for run, rule in enumerate(rules)
        if isinstance(rule, Deffuant)
    }

    def run_block(graph: sparse.csr_array, csr: Csr, span: range, block: slice) -> None:
        if span.start == 0:
            out[block, 0] = start[block].astype(np.float32)
        run = block.start
        if run in generators:
            rows = out[run, span.start : span.stop + 1]
            _run_deffuant(graph, parameters[run], generators[run], rows)
        else:
            kernel = _unified(csr, parameters[block], anchors[block], keys[block], out[block], span)
            share_steps(kernel, span, csr[0], pool, threads // at_once)

    with ThreadPoolExecutor(threads) as pool:
        for span, graph in _segments(adjacency, steps):
            job = partial(run_block, graph, _csr(graph), span)
            list((pool.map if at_once > 1 else map)(job, blocks))
    return out


def _segments(graph: Any, steps: int) -> Iterable[tuple[range, sparse.csr_array]]:
    """The steps that opinions move on from, cut wherever the graph changes, with each's graph."""
    if isinstance(graph, Ties):
        return ((span, graph.at(span.start)) for span in graph.segments(steps) or [range(0)])
    graphs = graph if isinstance(graph, Mapping) else {0: graph}
    starts = sorted(step for step in graphs if step < steps) or [0]
    return [(range(first, last), graphs[first]) for first, last in pairwise([*starts, steps])]


def _csr(graph: sparse.csr_array) -> Csr:
    if graph.nnz and not 1 / LARGEST <= graph.data.min() <= graph.data.max() <= LARGEST:
        raise ValueError(f"edge weights must be 0, or from {1 / LARGEST:g} to {LARGEST:g}")
    return by_degree(graph, graph.shape[0] >= LARGE)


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
        is_full = i - starts[-1] == LANES
        if is_full or isinstance(rules[i - 1], Deffuant) or isinstance(rules[i], Deffuant):
            starts.append(i)
    return [slice(*ends) for ends in zip(starts, [*starts[1:], len(rules)], strict=True)]


def _unified(
    csr: Csr,
    parameters: list[list[np.ndarray]],
    anchors: np.ndarray,
    keys: np.ndarray,
    out: np.ndarray,
    span: range,
) -> Callable[..., None]:
    """The kernel, loaded to carry these runs on from the start of `span`."""
    runs, _, nodes = out.shape
    width = LANES if runs > 1 else 1
    rows = max(values.size for rule in parameters for values in rule)
    table = np.zeros((rows, len(Rule.LIMITS), width), np.float32)
    for lane, rule in enumerate(parameters):
        for column, values in enumerate(rule):
            table[:, column, lane] = values
    lane_keys = np.zeros((2, width), np.uint32)
    lane_keys[:, : len(keys)] = keys.T
    states = aligned(2, nodes, width)
    states[span.start % 2, :, :runs] = out[:, span.start].T
    lane_anchors = aligned(nodes, width)
    lane_anchors[:, :runs] = anchors.T
    is_random = bool(table[:, 2:4].any())  # noise or jumps
    kernel = unified_kernel(width, nodes >= LARGE)
    return partial(kernel, *csr, table, lane_anchors, lane_keys, states, out, is_random)


def _run_deffuant(
    graph: sparse.csr_array, parameters: list[np.ndarray], rng: np.random.Generator, out: np.ndarray
) -> None:
    indptr = graph.indptr.astype(np.uint32)
    neighbours = graph.indices.astype(np.uint32)
    weights = graph.data.astype(np.float32)
    size = out.shape[1]
    listeners = np.repeat(np.arange(size), np.diff(indptr))
    speakers = neighbours.astype(np.int64)
    mutual = np.isin(speakers * size + listeners, listeners * size + speakers)
    confidence, rate = (np.full(size, values) for values in parameters)
    deffuant_kernel(indptr, neighbours, weights, mutual, confidence, rate, rng, out)
