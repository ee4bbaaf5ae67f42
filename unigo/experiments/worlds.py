"""Panels whose truth is known, for checking the networks.

They share no code with `unigo.societies`, from which the networks learn, so that a check also shows
whether what was learned carries over to worlds that were built another way.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse

from unigo.data.graphs import as_adjacency, row_normalised
from unigo.data.panel import Panel
from unigo.dynamics.streams import Stream
from unigo.experiments.schools import actor_model, school

CONFOUNDERS = ["like-minded friends", "common news", "shared shocks", "shared drift"]
MIXTURES = [[], *([name] for name in CONFOUNDERS), CONFOUNDERS]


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


def _on_a_graph(values: np.ndarray, seed: int) -> Panel:
    adjacency, nodes = as_adjacency(some_graph(values.shape[1], seed))
    return Panel(values.clip(0, 1), adjacency, nodes, pd.RangeIndex(len(values)))


def crowd(
    seed: int, influence: float = 0, confounders: Collection[str] | None = None, hops: int = 1
) -> Panel:
    """300 users over 60 steps, half of whom post at each, through noise.

    Each closes the share `influence` of the gap to their friends in a step, has shocks that pass,
    and is drawn back to an anchor. What friends share is averaged over so many `hops`. Left out,
    the `confounders` are each of MIXTURES in turn.
    """
    rng = Stream.WORLDS.generator(seed, 1)
    mixing = row_normalised(as_adjacency(some_graph(300, seed))[0])
    confounders = MIXTURES[seed // 3 % len(MIXTURES)] if confounders is None else confounders
    are_alike, has_news, share_shocks, has_drift = np.isin(CONFOUNDERS, list(confounders))

    def draw(deviation: float, is_shared: bool) -> np.ndarray:
        values = rng.standard_normal(300)
        for _ in range(hops if is_shared else 0):
            values = values + 1.5 * mixing @ values
        return deviation * values / values.std()

    anchors = 0.5 + draw(0.15, are_alike)
    reversion = rng.uniform(0.05, 0.3)
    held = anchors + draw(0.04, share_shocks)
    news = 0.0
    rows = []
    for _ in range(60):
        rows.append(held + news)
        drift = has_drift * draw(0.007, True)
        gaps = mixing @ held - mixing.sum(axis=1) * held
        shocks = draw(0.03, share_shocks)
        held = held + reversion * (anchors - held) + influence * gaps + shocks + drift
        anchors = anchors + drift
        news = 0.9 * news + has_news * rng.normal(0, 0.02)
    return seen_through(_on_a_graph(np.array(rows), seed), 0.5, 0.08, seed)


def with_half_the_ties(seed: int, influence: float) -> Panel:
    """A crowd with no confounder, in which each tie is as likely to go unrecorded as not."""
    panel = crowd(seed, influence, confounders=[])
    ties = sparse.triu(panel.adjacency, format="csr")
    ties.data *= Stream.WORLDS.generator(seed, 6).random(ties.nnz) < 0.5
    return replace(panel, adjacency=as_adjacency(ties + ties.T)[0])


def standing_still(seed: int) -> Panel:
    """20 noisy steps of opinions that never move, with a correlation of 0.6 or 0.8 across ties."""
    rng = Stream.WORLDS.generator(seed, 7)
    adjacency = as_adjacency(some_graph(300, seed))[0]
    listeners, speakers = adjacency.nonzero()
    mixing = row_normalised(adjacency)
    opinions = rng.standard_normal(300)
    for _ in range(100):
        if np.corrcoef(opinions[listeners], opinions[speakers])[0, 1] > (0.6, 0.8)[seed % 2]:
            break
        opinions = 0.7 * opinions + 0.3 * mixing @ opinions
        opinions = (opinions - opinions.mean()) / opinions.std()
    held = _on_a_graph(np.tile(0.5 + 0.12 * opinions, (20, 1)), seed)
    return seen_through(held, rng.choice([0.5, 1]), rng.uniform(0.04, 0.12), seed)


def _loners(steps: int, users: int, rng: np.random.Generator) -> np.ndarray:
    """The posts of people who have passing moods, and heed nobody."""
    anchors, moods = rng.normal(0, [[0.1], [0.05]], (2, users))
    rows = []
    for _ in range(steps):
        rows.append(0.5 + anchors + moods + rng.normal(0, 0.05, users))
        moods = 0.7 * moods + rng.normal(0, 0.035, users)
    return np.array(rows)


def only_extreme_posts(seed: int) -> Panel:
    rng = Stream.WORLDS.generator(seed, 8)
    posts = _loners((5, 20)[seed % 2], 300, rng)
    return _on_a_graph(np.where(np.abs(posts - 0.5) > rng.uniform(0.04, 0.1), posts, np.nan), seed)


def picked_for_an_extreme_answer(seed: int) -> Panel:
    """The 300 of 1,000 whose first answer was the highest, or the furthest from the middle."""
    rng = Stream.WORLDS.generator(seed, 9)
    posts = _loners((4, 10)[seed % 2], 1000, rng)
    extremity = posts[0] if seed % 4 < 2 else np.abs(posts[0] - 0.5)
    return _on_a_graph(posts[:, rng.permutation(np.argsort(extremity)[-300:])], seed)


def _choosy_school(seed: int, **settings: float) -> Panel:
    """150 or 600 pupils, who choose like-minded friends anew at each of 3 to 6 waves."""
    pupils = (150, 600)[seed // 4 % 2]
    return school(seed, pupils, waves=3 + seed % 4, selection=1 + seed % 3, **settings)


def _with_the_last_ties(seed: int) -> Panel:
    return replace(_choosy_school(seed), changes=None)


class World(NamedTuple):
    """`influence` is NaN where there is some, but of a kind that has no one true value."""

    draw: Callable[[int], Panel]
    influence: float = 0


WORLDS = {
    "posts, with news, shared shocks or drift": World(crowd),
    "posts, with friends alike over three hops": World(
        partial(crowd, confounders=CONFOUNDERS, hops=3)
    ),
    "alike friends who stand still": World(standing_still),
    "only extreme posts are seen": World(only_extreme_posts),
    "picked for an extreme first answer": World(picked_for_an_extreme_answer),
    "friends chosen anew at each wave": World(_choosy_school),
    "those ties, recorded only at the end": World(_with_the_last_ties),
    "classes with trends of their own": World(partial(school, pupils=300, trends=0.25, kept=1)),
    "each alone drifts to one value": World(partial(school, pupils=300, converging=0.15, kept=1)),
    "actors who select": World(partial(actor_model, selection=2)),
    "actors who select, with noisy answers": World(partial(actor_model, selection=2, noise=0.6)),
    "posts, influence 0.1": World(partial(crowd, influence=0.1), 0.1),
    "posts alike over three hops, influence 0.1": World(
        partial(crowd, influence=0.1, confounders=CONFOUNDERS, hops=3), 0.1
    ),
    "150 pupils, influence 0.25": World(partial(school, influence=0.25), 0.25),
    "600 pupils who select, influence 0.25": World(
        partial(school, pupils=600, influence=0.25, selection=1.5), 0.25
    ),
    "300 pupils, repulsion 0.2": World(partial(school, pupils=300, influence=-0.2), -0.2),
    "influence 0.1, half of it through recorded ties": World(
        partial(with_half_the_ties, influence=0.1), 0.05
    ),
    "actors who select and conform": World(partial(actor_model, selection=2, conformity=5), np.nan),
}
