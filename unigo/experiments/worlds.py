"""Simulated panels in which the right answer is known."""

from collections.abc import Collection
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd

from unigo.data.graphs import as_adjacency, row_normalised
from unigo.data.panel import Panel
from unigo.dynamics.streams import Stream

CONFOUNDERS = ["like-minded friends", "common news", "shared shocks", "shared drift"]


def some_graph(users: int, seed: int) -> nx.Graph:
    """With hubs, a small world, or circles of friends, in turn. A user has about six ties."""
    if seed % 3 == 0:
        return nx.barabasi_albert_graph(users, 3, seed=seed)
    if seed % 3 == 1:
        return nx.watts_strogatz_graph(users, 6, 0.1, seed=seed)
    return nx.planted_partition_graph(users // 30, 30, 0.17, 1.2 / users, seed=seed)


def seen_through(run: Panel, observed: float, noise: float, seed: int = 0) -> Panel:
    """A share of the cells, at random, with normal noise on each."""
    rng = Stream.WORLDS.generator(seed, 0)
    posts = (run.values + rng.normal(0, noise, run.values.shape)).clip(*run.scale)
    return replace(run, values=np.where(rng.random(posts.shape) < observed, posts, np.nan))


def crowd(confounders: Collection[str], influence: float, seed: int, sharing: int = 1) -> Panel:
    """The opinions held by 300 users over 60 steps, in a crowd with some of CONFOUNDERS.

    Each user closes the share `influence` of the gap to their friends in a step, has moods that
    pass, and is drawn back to an anchor. What friends share is averaged over `sharing` hops.
    """
    rng, (adjacency, nodes) = Stream.WORLDS.generator(seed, 1), as_adjacency(some_graph(300, seed))
    mixing, (alike, news, shocks, drift) = (
        row_normalised(adjacency),
        np.isin(CONFOUNDERS, list(confounders)),
    )

    def draw(size: float, is_shared: bool) -> np.ndarray:
        values = rng.standard_normal(len(nodes))
        for _ in range(sharing * is_shared):
            values = values + 1.5 * mixing @ values
        return size * values / values.std()

    anchors, pull_back, common = 0.5 + draw(0.15, alike), rng.uniform(0.05, 0.3), 0.0
    held, rows = anchors + draw(0.04, shocks), []
    for _ in range(60):
        rows.append(held + common)
        drifted, gaps = drift * draw(0.007, True), mixing @ held - mixing.sum(axis=1) * held
        held = held + pull_back * (anchors - held) + influence * gaps + draw(0.03, shocks) + drifted
        anchors, common = anchors + drifted, 0.9 * common + news * rng.normal(0, 0.02)
    return Panel(np.clip(rows, 0, 1), adjacency, nodes, pd.RangeIndex(60), name="simulated crowd")


def plain_case(name: str, seed: int) -> Panel:
    """One of PLAIN_CASES: 50 users for 190 steps, of which the first 100 are the history."""
    rng, time = Stream.WORLDS.generator(seed, 4), np.arange(190)[:, None]
    noise, levels = rng.normal(0, 0.02, (190, 50)), rng.uniform(0.4, 0.6, 50)
    walks = levels + rng.normal(0, 0.01, noise.shape).cumsum(axis=0)
    values = {
        "a steady rise": 0.2 + 0.003 * time + noise,
        "a shift 20 steps ago": 0.3 + 0.3 * (time >= 80) + noise,
        "a shift one step ago": 0.3 + 0.3 * (time >= 99) + noise,
        "a shared random walk": levels + rng.normal(0, 0.008, time.shape).cumsum(axis=0) + noise,
        "walkers, silent for 30 steps": np.where((time >= 70) & (time < 100), np.nan, walks),
        "a weekly cycle": 0.5 + 0.1 * np.sin(2 * np.pi * time / 7) + noise,
    }[name]
    adjacency, nodes = as_adjacency(nx.cycle_graph(50))
    return Panel(values.clip(0, 1), adjacency, nodes, pd.RangeIndex(190), name=name)


PLAIN_CASES = [
    "a steady rise",
    "a shift 20 steps ago",
    "a shift one step ago",
    "a shared random walk",
    "walkers, silent for 30 steps",
    "a weekly cycle",
]
