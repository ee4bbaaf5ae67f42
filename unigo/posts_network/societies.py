"""Simulated posts: the unified rule, drift and shocks, seen through sparse and noisy posting.

Every ingredient is switched on at random and sized over orders of magnitude, so that a model
trained here has to read a panel's character from its history.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from unigo.data.graphs import row_normalised
from unigo.dynamics.rule import Rule
from unigo.dynamics.simulation import run_rules
from unigo.posts_network.changes import lasting_changes, settling
from unigo.posts_network.shocks import Random, among_friends, between, shocks, wander


class Voices(NamedTuple):
    """How held opinions become posts."""

    noise: np.ndarray  # per user
    tail: float  # how much the noise varies from post to post
    levels: int  # that a label can take; 0 if it is continuous
    merged: float  # the chance that a cell averages two posts

    def post(self, opinions: np.ndarray, rng: Random) -> np.ndarray:
        first = self._label(opinions, rng)
        if not self.merged:
            return first
        is_merged = rng.random(opinions.shape) < self.merged
        return np.where(is_merged, (first + self._label(opinions, rng)) / 2, first)

    def _label(self, opinions: np.ndarray, rng: Random) -> np.ndarray:
        said = (opinions + self.noise * shocks(opinions.shape, self.tail, rng)).clip(0, 1)
        return np.round(said * (self.levels - 1)) / (self.levels - 1) if self.levels else said


class Society(NamedTuple):
    adjacency: sparse.csr_array
    opinions: np.ndarray  # steps × nodes: as held, which is never seen
    activity: np.ndarray  # steps × nodes: the chance of a post
    voices: Voices

    def observe(self, steps: int, rng: Random) -> np.ndarray:
        """The first `steps` steps as posted, with NaN for silence."""
        posts = self.voices.post(self.opinions[:steps], rng)
        return np.where(rng.random(posts.shape) < self.activity[:steps], posts, np.nan)


def draw_society(nodes: int, steps: int, now: int, rng: Random) -> Society:
    """One that runs for `steps` steps, of which the first `now` are its history."""
    adjacency = draw_graph(nodes, rng)
    mixing = row_normalised(adjacency)
    is_chatter = rng.random() < 0.5  # sparse and noisy, like posts; or else like surveys and votes
    if not is_chatter:
        spread = between(rng, 0.04, 0.3)
        noise = spread * between(rng, 0.003, 0.8)
    elif rng.random() < 0.4:  # stances, which often lie at the scale's ends
        spread, noise = rng.uniform(0.1, 0.7), rng.uniform(0.15, 0.6)
    else:
        spread = between(rng, 0.01, 0.2)
        noise = min(0.4, spread * between(rng, 0.3, 8))
    base = _standing_opinions(mixing, rng)
    if rng.random() < (0.4 if now < 12 else 0.1):
        base = settling(base, mixing, steps, rng)
    base = base + _drift(mixing, steps, is_chatter, rng)
    opinions = rng.uniform(0.35, 0.65) + spread * (base + _news(mixing, steps, is_chatter, rng))
    if rng.random() < 0.06:  # everyone stands still but for what follows, and perhaps all alike
        opinions[:] = opinions[0] if rng.random() < 0.6 else opinions[0].mean()
    opinions += lasting_changes(mixing, steps, now, spread, rng)
    if rng.random() < 0.2:
        share = rng.choice([1, rng.uniform(0.1, 1)])
        opinions = (1 - share) * opinions + share * draw_run(adjacency, steps, rng)
    if rng.random() < 0.4:
        opinions = (1 + np.tanh(2 * opinions - 1)) / 2
    is_rounded = rng.random() < (0.7 if noise > 0.15 else 0.15) and spread + noise > 0.12
    voices = Voices(
        noise=noise * rng.lognormal(0, rng.uniform(0, 0.6), nodes),
        tail=rng.choice([0, rng.uniform(0, 0.7)]),
        levels=rng.choice([2, 3, 3, 3, 5, 7, 11, 21]) if is_rounded else 0,
        merged=rng.choice([0, rng.uniform(0, 0.7)]) if is_chatter else 0,
    )
    observed = between(rng, 0.03, 0.7) if is_chatter else min(1, rng.uniform(0.35, 1.6))
    return Society(adjacency, opinions, _activity(steps, nodes, now, observed, rng), voices)


def draw_graph(nodes: int, rng: Random) -> sparse.csr_array:
    """Ties along a ring or at random, with or without hubs, weights and direction."""
    edges = 0 if rng.random() < 0.03 else int(nodes * between(rng, 0.6, 8))
    popularity = rng.lognormal(0, rng.uniform(0, 1.5), nodes)
    sources, strangers = rng.choice(nodes, (2, edges), p=popularity / popularity.sum())
    nearby = (sources + rng.integers(1, 3 + 2 * edges // nodes, edges)) % nodes
    targets = np.where(rng.random(edges) < rng.uniform(-0.3, 1.3), nearby, strangers)
    ends = sources[sources != targets], targets[sources != targets]
    matrix = sparse.csr_array((np.ones(len(ends[0])), ends), shape=(nodes, nodes))
    if rng.random() < 0.85:
        matrix = matrix + matrix.T
    return matrix if rng.random() < 0.15 else matrix.sign()


def draw_run(adjacency: sparse.csr_array, steps: int, rng: Random) -> np.ndarray:
    """A run of the unified rule, perhaps slowed down, and perhaps joined after its start."""
    nodes = adjacency.shape[0]
    rule = Rule(
        stubbornness=rng.choice([0, rng.uniform(0, 0.8)]),
        confidence=rng.uniform(0.05, 0.6) + rng.choice([0, 0.1]) * rng.random(nodes),
        noise=rng.choice([0, between(rng, 0.01, 0.3), between(rng, 0.01, 0.3)]),
        self_weight=rng.choice([1, between(rng, 1, 300), between(rng, 10, 1000)]),
    )
    skipped, start, seed = rng.choice([0, 20]), rng.random(nodes), int(rng.integers(2**31))
    ids = pd.RangeIndex(nodes)
    return run_rules(adjacency, ids, [rule], skipped + steps, start, seed=seed)[0, -steps - 1 : -1]


def _standing_opinions(mixing: sparse.csr_array, rng: Random) -> np.ndarray:
    pull = rng.choice([0, rng.uniform(-1, 0), rng.uniform(0, 1), rng.uniform(0.5, 3)])
    opinions = among_friends(shocks(mixing.shape[:1], rng.uniform(0, 0.4), rng), mixing, pull)
    if rng.random() < 0.35:  # two camps
        opinions = np.sign(opinions - rng.normal(0, 0.4)) + rng.uniform(0.1, 0.7) * opinions
    return (opinions - opinions.mean()) / opinions.std()


def _volatility(steps: int, rng: Random, series: int = 1) -> np.ndarray:
    """Calm and restless times."""
    mood = wander(rng.standard_normal((steps, series), np.float32), between(rng, 1, 200), rng)
    return np.exp(rng.choice([0, rng.uniform(0, 0.8)]) * mood).astype(np.float32)


def _drift(mixing: sparse.csr_array, steps: int, is_chatter: bool, rng: Random) -> np.ndarray:
    """Each user's own movement: slow wandering, passing moods, rare leaps and momentum."""
    nodes = mixing.shape[0]
    restlessness = rng.lognormal(0, rng.uniform(0, 0.8), nodes).astype(np.float32)
    volatility = restlessness / restlessness.mean() * _volatility(steps, rng)
    if rng.random() < 0.4:
        volatility = volatility * _volatility(steps, rng, nodes)
    drift = np.zeros((steps, nodes))
    for chance, memories, sizes in (
        (0.45 if is_chatter else 0.9, (8, 2000), (0.1, 1.5) if is_chatter else (0.3, 2.5)),
        (0.5, (0.7, 12), (0.1, 1.5) if is_chatter else (0.03, 0.8)),
    ):
        if rng.random() < chance:
            pushes = shocks(drift.shape, rng.choice([0, rng.uniform(0, 0.9)]), rng)
            if rng.random() < 0.12:
                rate = between(rng, 0.01, 0.3)
                pushes *= (rng.random(drift.shape) < rate) / np.float32(np.sqrt(rate))
            pushes = volatility * among_friends(pushes, mixing, rng.choice([0, rng.uniform(0, 2)]))
            if rng.random() < 0.3:
                inertia = between(rng, 0.4, 15)
                pushes = wander(pushes, inertia, rng) / np.sqrt(1 + inertia)
            drift += between(rng, *sizes) * wander(pushes, between(rng, *memories), rng)
    return drift


def _news(mixing: sparse.csr_array, steps: int, is_chatter: bool, rng: Random) -> np.ndarray:
    """Shocks and trends that reach everyone, or that move groups apart."""
    nodes = mixing.shape[0]
    news = np.zeros((steps, nodes))
    for chance, memories, is_common in (0.6, (5, 500), 1), (0.6, (0.2, 5), 1), (0.3, (2, 300), 0):
        if rng.random() < chance:
            pushes = shocks((steps, 1), rng.uniform(0, 0.5), rng) * _volatility(steps, rng)
            if memories[1] > 5 and rng.random() < 0.3:
                inertia = between(rng, 1, 30)
                pushes = wander(pushes, inertia, rng) / np.sqrt(1 + inertia)
            reach = is_common + rng.uniform(0, 0.5) * _standing_opinions(mixing, rng)
            size = between(rng, 0.03, 1 if is_chatter else 2)
            news += size * reach * wander(pushes, between(rng, *memories), rng)
    return news


def _activity(steps: int, nodes: int, now: int, observed: float, rng: Random) -> np.ndarray:
    """Keen and quiet users, busy and dead hours, and people who arrive late or leave."""
    keenness = rng.lognormal(0, rng.uniform(0, 1.3), nodes)
    busy = np.exp(rng.uniform(0, 1) * wander(rng.standard_normal((steps, 1)), 4, rng))
    rate = -np.log1p(-min(observed, 1 - 1e-12)) * keenness / keenness.mean() * busy / busy.mean()
    activity = -np.expm1(-rate) if observed < 1 else np.ones((steps, nodes))
    if rng.random() < 0.4:
        time = np.arange(steps)[:, None]
        for is_present in np.greater_equal, np.less_equal:
            is_affected = rng.random(nodes) < rng.choice([0.02, rng.uniform(0, 0.7)])
            activity *= ~is_affected | is_present(time, rng.integers(steps, size=nodes))
    if rng.random() < 0.12:  # a long silence, of some or of all, and then they are back
        is_silent = rng.random(nodes) < rng.choice([1, rng.uniform(0.1, 1)])
        activity[now - int(between(rng, 1, 1 + 0.7 * now)) + (now < 3) : now, is_silent] = 0
    return activity
