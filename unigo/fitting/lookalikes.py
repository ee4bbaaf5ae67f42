"""Simulated copies of a panel in which nobody influences anybody.

A copy keeps each user's anchor and silences, and friends share their shocks as much as they do in
the panel. Whatever influence the fit finds in it is the fit's own bias.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from unigo.data.graphs import row_normalised
from unigo.fitting import filter
from unigo.fitting.likelihood import Observed
from unigo.fitting.parameters import Parameters

MOST_ROUNDS = 4  # of averaging with friends, by which a shock is shared as widely as it ever is


def lookalikes(
    observed: Observed, fitted: Parameters, rng: np.random.Generator
) -> Iterator[Observed]:
    """Copies without end, from the parameters that were `fitted`, less their pull."""
    posts, lanes = observed.posts, observed.alone(fitted)
    beliefs = observed.first_beliefs(lanes)
    observed.advance(beliefs, lanes, 0, posts)
    anchors, doubts = beliefs.users[:, [filter.B, filter.BB], 0].T
    mixing = row_normalised(observed.graph)
    rounds = np.linspace(0, MOST_ROUNDS, 17)
    trial = rng.standard_normal((len(anchors), 1 + 20_000 // len(anchors)), np.float32)
    reached = np.maximum.accumulate([_likeness(_shared(trial, mixing, r), mixing) for r in rounds])
    homophily, sharing = np.interp(likenesses(observed, fitted), reached, rounds)
    while True:
        shocks, drifts = (
            _shared(rng.standard_normal(posts.T.shape, np.float32), mixing, sharing).T
            for _ in range(2)
        )
        copy = fitted.post_noise**0.5 * rng.standard_normal(posts.shape, np.float32)
        unknown = _shared(rng.standard_normal(len(anchors)), mixing, homophily)
        copy += anchors + doubts**0.5 * unknown + fitted.drift**0.5 * drifts.cumsum(axis=0)
        mood = fitted.first_mood**0.5 * shocks[0]
        for row, shock in zip(copy, np.roll(shocks, -1, axis=0), strict=True):
            row += mood
            mood = (1 - fitted.stubbornness) * mood + fitted.shock**0.5 * shock
        yield replace(observed, posts=np.where(np.isnan(posts), np.nan, copy))


def _shared(shocks: np.ndarray, mixing: sparse.csr_array, rounds: float) -> np.ndarray:
    """Average each user's shocks with friends', for a number of rounds that need not be whole."""
    for share in np.clip(rounds - np.arange(np.ceil(rounds)), 0, 1).tolist():
        shocks = shocks + 2 * share * (mixing @ shocks)
    return shocks / shocks.std()


def _likeness(shocks: np.ndarray, mixing: sparse.csr_array) -> float:
    shocks = shocks - shocks.mean(axis=0)
    return float(np.vdot(shocks, mixing @ shocks) / (np.vdot(shocks, shocks) + 1e-12))


def likenesses(observed: Observed, fitted: Parameters) -> list[float]:
    """The correlations across ties of users' levels, and of their moves, net of noise and news."""
    posts, mixing = observed.posts, row_normalised(observed.graph)
    seen = (~np.isnan(posts)).astype(np.float32).T
    counts, levels = seen.sum(axis=1, keepdims=True), np.zeros(1, np.float32)
    for _ in range(2):
        news = (seen * (np.nan_to_num(posts.T) - levels)).sum(axis=0) / seen.sum(axis=0).clip(1)
        own = seen * (np.nan_to_num(posts.T) - news)
        levels = own.sum(axis=1, keepdims=True) / counts.clip(1)

    def likeness(values: np.ndarray, weights: np.ndarray, noise: float) -> float:
        weighted, total = weights * values, weights.sum()
        together = np.vdot(weighted, mixing @ weighted) / (
            np.vdot(weights, mixing @ weights) + 1e-9
        )
        variance = np.vdot(weighted, values) / total
        return float(together / max(variance - noise / total, variance / 20, 1e-12))

    posters = np.count_nonzero(counts)
    return [
        likeness(levels, counts, fitted.post_noise * posters),
        likeness(own - levels, seen, fitted.post_noise * (seen.sum() - posters)),
    ]
