"""Graphs to simulate on, and the gaps and noise through which a simulated run is seen."""

from dataclasses import replace

import networkx as nx
import numpy as np

from unigo.data.panel import Panel
from unigo.dynamics.streams import Stream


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
