"""Examples for the paper's task: 10 steps in and 90 out."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from unigo.datasets.corpus import Corpus, load_graph

STEPS_IN = 10
STEPS_OUT = 90
MOST_NEIGHBOURS = 16


class Example(NamedTuple):
    """One graph, with a row per node, as models take it. A NaN target is left out of the loss."""

    adjacency: sparse.csr_array
    inputs: np.ndarray
    targets: np.ndarray | None = None
    origin: int = 0  # the step of the first target


def carry_forward(values: np.ndarray, before_first: float) -> np.ndarray:
    """Fill each user's gaps from that user's earlier steps, and never from later ones."""
    return pd.DataFrame(values, copy=False).ffill().fillna(before_first).to_numpy()


def first_posts(values: np.ndarray) -> np.ndarray:
    """Each user's first value, or the mean of all values for a user who has none."""
    first = values[np.argmax(~np.isnan(values), axis=0), np.arange(values.shape[1])]
    return np.where(np.isnan(first), np.nanmean(values), first)


def recent_steps(past: np.ndarray) -> np.ndarray:
    """The last 10 steps without gaps, as nodes × 10. A shorter history repeats its first step."""
    filled = carry_forward(past, before_first=float(np.nanmean(past)))
    rows = np.arange(len(past) - STEPS_IN, len(past)).clip(0)
    return filled[rows].T


def window(values: np.ndarray, adjacency: sparse.csr_array, origin: int, end: int) -> Example:
    """The steps before `origin` in, and those from there up to `end` out."""
    targets = np.full((values.shape[1], STEPS_OUT), np.nan, np.float32)
    future = values[origin : min(end, origin + STEPS_OUT)]
    targets[:, : len(future)] = future.T
    return Example(adjacency, recent_steps(values[:origin]), targets, origin)


def thin(adjacency: sparse.csr_array, rng: np.random.Generator) -> sparse.csr_array:
    """Let each node of a dense graph keep 16 of its neighbours, at random."""
    if adjacency.nnz <= MOST_NEIGHBOURS * adjacency.shape[0]:
        return adjacency
    edges = adjacency.tocoo()
    shuffled_within_rows = np.argsort(edges.row + rng.random(edges.nnz))
    place_in_row = np.arange(edges.nnz) - adjacency.indptr[edges.row]
    kept = shuffled_within_rows[place_in_row < MOST_NEIGHBOURS]
    return sparse.csr_array((edges.data[kept], (edges.row[kept], edges.col[kept])), edges.shape)


class CorpusWindows:
    """A corpus's runs as examples: steps 0 to 9 in, and 10 to 99 out."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self._graph = lru_cache(maxsize=None)(self._load_graph)

    def __getitem__(self, run: int) -> Example:
        values = self.corpus.read(run, "opinions")
        graph = self._graph(self.corpus.runs.graph.iloc[run])
        return Example(graph, values[:STEPS_IN].T, values[STEPS_IN:].T, STEPS_IN)

    def draw(self, runs: np.ndarray, edges: int, rng: np.random.Generator) -> list[Example]:
        """Some of `runs` at random, until they hold `edges` directed edges between them."""
        examples = []
        while edges > 0:
            run = rng.choice(runs)
            examples.append(self[run])
            edges -= self._sizes[run]
        return examples

    @cached_property
    def _sizes(self) -> np.ndarray:
        runs = self.corpus.runs
        return np.minimum(2 * runs.edges, MOST_NEIGHBOURS * runs.nodes).clip(1).to_numpy()

    def _load_graph(self, graph: int) -> sparse.csr_array:
        return thin(load_graph(self.corpus.folder, graph)[0], np.random.default_rng(graph))
