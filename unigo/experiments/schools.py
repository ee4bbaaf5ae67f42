"""Simulated school surveys, in which pupils name their friends at each wave."""

import numpy as np
import pandas as pd
from scipy import sparse

from unigo.data.graphs import row_normalised
from unigo.data.panel import Panel
from unigo.data.ties import Ties
from unigo.dynamics.streams import Stream


def _survey(answers: list[np.ndarray], graphs: list[sparse.csr_array], scale: tuple) -> Panel:
    return Panel(
        np.array(answers).clip(*scale),
        graphs[-1],
        pd.RangeIndex(graphs[-1].shape[0]),
        pd.RangeIndex(len(answers)),
        scale=scale,
        name="simulated school",
        changes=Ties.of_graphs(dict(enumerate(graphs))),
    )


def school(
    seed: int,
    pupils: int = 150,
    waves: int = 4,
    influence: float = 0,
    selection: float = 0,
    kept: float | None = None,
    trends: float = 0,
    converging: float = 0,
) -> Panel:
    """Classes of 30. In a wave, pupils close the share `influence` of the gap to their friends.

    By the seed, answers are on five points or continuous, a tenth may be missing, and 6% to 26% of
    their variance is noise. Sizes are in standard deviations of the opinions.

    selection: how far a gap of that size lowers the log-odds of being named.
    kept: the chance that a friend is kept for the next wave; left out, it is drawn.
    trends: the size of each class's own move in a wave.
    converging: the share of the way to one value for all that each pupil goes in a wave.
    """
    rng = Stream.WORLDS.generator(seed, 10)
    noise, shock, reversion = rng.uniform([0.25, 0.2, 0], [0.6, 0.5, 0.3])
    kept = rng.choice([0, 0.5, 0.7]) if kept is None else kept
    is_mutual, is_rounded, has_gaps = rng.random(3) < [0.4, 0.5, 0.5]
    anchors = rng.standard_normal(pupils)
    held = anchors + rng.uniform(0, 0.5) * rng.standard_normal(pupils)
    slopes = trends * rng.standard_normal(pupils)[np.arange(pupils) // 30]
    named = np.full((pupils, rng.integers(3, 6)), -1)
    answers, graphs = [], []
    for _ in range(waves):
        named[rng.random(named.shape) >= kept] = -1
        named = _name_classmates(held / held.std(), named, selection, rng)
        starts = np.arange(0, named.size + 1, named.shape[1])
        graph = sparse.csr_array(
            (np.ones(named.size), np.sort(named).ravel(), starts), (pupils,) * 2
        )
        graphs.append((graph + graph.T).sign() if is_mutual else graph)
        said = 3 + held + noise * rng.standard_normal(pupils)
        said[rng.random(pupils) < 0.1 * has_gaps] = np.nan
        answers.append(said.round() if is_rounded else said)
        drift = slopes + converging * (1 - anchors)
        gaps = row_normalised(graphs[-1]) @ held - held
        held = held + influence * gaps + reversion * (anchors - held) + drift
        held += shock * rng.standard_normal(pupils)
        anchors += drift
    return _survey(answers, graphs, (1, 5) if is_rounded else (-2, 8))


def _name_classmates(
    opinions: np.ndarray, named: np.ndarray, selection: float, rng: np.random.Generator
) -> np.ndarray:
    """Fill each pupil's empty places, which hold −1, by a multinomial logit among classmates."""
    pupils = np.arange(len(opinions))[:, None]
    classmates = (pupils // 30 * 30 + np.arange(30)) % len(opinions)
    liking = rng.gumbel(size=classmates.shape)
    liking -= selection * np.abs(opinions[classmates] - opinions[pupils])
    liking[(classmates[..., None] == named[:, None]).any(axis=2)] = np.inf
    liking[classmates == pupils] = -np.inf
    return np.take_along_axis(classmates, np.argsort(-liking)[:, : named.shape[1]], axis=1)


def actor_model(seed: int, selection: float = 0, conformity: float = 0, noise: float = 0) -> Panel:
    """Four waves of 150 actors who take turns to change one tie, or their answer by one point.

    This is the stochastic actor-oriented model that RSiena fits (Snijders and others, 2007). A tie
    is worth more if it is returned, leads to a friend's friend, or, by `selection`, joins like
    answers. An answer is worth its mean similarity to friends', times `conformity`.
    """
    rng = Stream.WORLDS.generator(seed, 11)
    actors = 150
    held = rng.integers(1, 6, actors).astype(float)
    friends: list[set[int]] = [set() for _ in range(actors)]
    admirers: list[set[int]] = [set() for _ in range(actors)]

    def change_a_tie(i: int) -> None:
        in_common = np.bincount([k for j in friends[i] for k in friends[j]], minlength=actors)
        worth = -2.9 + 0.5 * in_common.clip(max=2) + selection * (0.35 - np.abs(held - held[i]) / 4)
        worth[list(admirers[i])] += 2
        worth[list(friends[i])] *= -1  # to end a tie is to give up its worth
        worth[i] = 0  # to change nothing
        if (j := int(np.argmax(worth + rng.gumbel(size=actors)))) != i:
            friends[i] ^= {j}
            admirers[j] ^= {i}

    def change_the_answer(i: int) -> None:
        options = (held[i] + np.array([-1, 0, 1])).clip(1, 5)
        worth = -0.05 * (options - 3) ** 2
        if friends[i]:
            worth -= conformity * np.abs(options[:, None] - held[list(friends[i])]).mean(axis=1) / 4
        held[i] = options[np.argmax(worth + rng.gumbel(size=3))]

    for i in rng.integers(actors, size=13 * actors).tolist():
        change_a_tie(i)
    answers, graphs = [], []
    for _ in range(4):
        answers.append((held + noise * rng.standard_normal(actors)).round())
        ends = np.transpose([(i, j) for i in range(actors) for j in friends[i]])
        graphs.append(sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), (actors, actors)))
        for i in rng.integers(actors, size=13 * actors // 2).tolist():
            (change_a_tie if rng.random() < 5 / 6.5 else change_the_answer)(i)
    return _survey(answers, graphs, (1, 5))
