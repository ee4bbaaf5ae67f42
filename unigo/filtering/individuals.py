"""Each user's own stubbornness, confidence and noise, as far as the posts tell users apart.

Each lane of the filter tries one value for everybody, and a user's own innovations then say how
well it suits them. The spread of values over users is fitted too (empirical Bayes).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from unigo.data.graphs import row_normalised
from unigo.dynamics.simulation import LANES
from unigo.filtering.likelihood import MOST_SCORED, Observed, State
from unigo.filtering.parameters import INDEX
from unigo.filtering.scoring import Point

TOPS = {"stubbornness": 1.0, "confidence": 0.7}  # in the order of `Observed.own`
FINE = 6 * LANES  # values on a grid
QUANTILES = 16
NOISY = 0.75  # posts whose innovations are this much noise say too little of any one user
CLEAR_GAIN, GAIN_PER_USER = 10, 0.15  # in log-likelihood, for users to count as different
PRIOR_POSTS = 8  # the population's noise counts as much as this many of a user's posts


class Individuals(NamedTuple):
    """How each user departs from the population's value, by the posterior."""

    means: np.ndarray
    quantiles: np.ndarray  # evenly spaced, × users


def differ(point: Point, name: str) -> bool:
    """Whether a value for each user explains the posts much better than one for all."""
    if point.parameters.post_noise > NOISY * point.typical:
        return False
    logs = _log_likelihoods(point.observed, point.values, name, _grid(point.values, name, LANES))
    logs = logs[point.observed.is_scored & logs.any(axis=1)]
    odds = softmax(logs, axis=1) + 1e-30
    gain = np.log(odds @ _population(odds)).sum() - np.log(odds).sum(axis=0).max()
    return bool(gain > CLEAR_GAIN + GAIN_PER_USER * len(logs))


def individuals(
    observed: Observed, values: np.ndarray, name: str, rough: Individuals | None
) -> Individuals:
    """Each user's value, leaning on the population's and on friends' if those foretell it."""
    grid = _grid(values, name, FINE)
    everyone = np.ones_like(observed.is_scored)
    usual = values[getattr(INDEX, name)]
    if rough:  # most of the grid goes where the users are
        wide = rough.quantiles + np.linspace(-0.005, 0.005, QUANTILES)[:, None]
        found = usual + np.quantile(wide, np.linspace(0, 1, FINE - LANES))
        grid = np.sort([*_grid(values, name, LANES), *found.clip(0)])
    odds = softmax(_log_likelihoods(replace(observed, is_scored=everyone), values, name, grid), 1)
    population = _population(odds[:: 1 + len(odds) // 5000])
    mixing = row_normalised(observed.ties.ever())

    def joint(chances: np.ndarray, lean: float) -> np.ndarray:
        theirs = lean * (mixing @ chances)
        return odds * (theirs + (1 - theirs.sum(axis=1, keepdims=True)) * population) + 1e-30

    def normalised(chances: np.ndarray) -> np.ndarray:
        return chances / chances.sum(axis=1, keepdims=True)

    chances = normalised(joint(odds, 0))
    lean = max((0, 0.5, 0.9), key=lambda each: np.log(joint(chances, each).sum(axis=1)).sum())
    for _ in range(5 if lean else 0):
        chances = normalised(joint(chances, lean))
    below = chances.cumsum(axis=1)[:, :-1]
    levels = (np.arange(QUANTILES) + 0.5) / QUANTILES
    quantiles = np.stack([grid[(below < level).sum(axis=1)] for level in levels], dtype=np.float32)
    return Individuals(chances @ grid - usual, quantiles - np.float32(usual))


class Followed(NamedTuple):
    """What one pass with the fitted parameters leaves."""

    state: State
    variance_scale: np.ndarray  # each user's observed over expected variance
    autocorrelation: float  # of a user's innovations from one step to the next


def follow(observed: Observed, lanes: np.ndarray) -> Followed:
    state = observed.first_state(lanes)
    everyone = np.ones_like(observed.is_scored)
    sums = _sums(replace(observed, is_scored=everyone), lanes, state, 1)[..., 0]
    squares, _, counts, lagged, pairs = sums
    mean_square = squares.sum() / (counts.sum() + 1e-9) + 1e-30
    autocorrelation = lagged.sum() / (pairs.sum() + PRIOR_POSTS) / mean_square
    return Followed(state, _variance_scales(squares / mean_square, counts), float(autocorrelation))


def _variance_scales(squares: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Shrink each user's observed over expected variance towards 1: (prior + Σz²) / (prior + n)."""
    # By chance alone, a sum of n squared normal scores has a variance of 2n.
    excess = ((squares - counts) ** 2 - 2 * counts).sum()
    if excess < 4 * np.sqrt((8 * counts**2 + 48 * counts).sum()) + 1e-9:
        return np.ones_like(counts)
    prior = PRIOR_POSTS + 2 * (counts * (counts + 2)).sum() / excess
    return (prior + squares) / (prior + counts)


def _grid(values: np.ndarray, name: str, points: int) -> np.ndarray:
    """Even steps, and the population's own value."""
    return np.sort([*np.linspace(0.02, TOPS[name], points - 1), values[getattr(INDEX, name)]])


def _log_likelihoods(
    observed: Observed, values: np.ndarray, name: str, grid: np.ndarray
) -> np.ndarray:
    """users × grid. Each user has their own noise, so that a noisy one suits no value better."""
    sets = np.repeat(values[:, None], len(grid), axis=1)
    sets[getattr(INDEX, name)] = grid
    # Or a lane would make up for its misfit, with news that carries on and anchors that give way.
    sets[[INDEX.flash, INDEX.trend, INDEX.drift, INDEX.first_mood, INDEX.alike]] = 0
    sets[INDEX.shock] += values[INDEX.drift]
    sets[INDEX.anchors] += values[INDEX.first_mood]
    parts = [
        _sums(observed, some, observed.first_state(some), LANES)
        for some in np.split(sets, len(grid) // LANES, axis=1)
    ]
    squares, logs, counts, *_ = np.concatenate(parts, axis=2)
    best = squares.min(axis=1).sum() / (counts[:, 0].sum() + 1e-9) + 1e-6
    return -(logs + (PRIOR_POSTS + counts) * np.log1p(squares / (PRIOR_POSTS * best))) / 2


def _sums(observed: Observed, lanes: np.ndarray, state: State, used: int) -> np.ndarray:
    """For each user and used lane, with z an innovation over its deviation: the sums of z², of the
    log variances, and of 1; and those of z·(the step before's z) and of 1, over such pairs.

    It takes a few steps at a time, since a row for every post might not fit in memory.
    """
    steps, nodes = observed.posts.shape
    sums = np.zeros((5, nodes, used), np.float32)
    at_once = 1 + MOST_SCORED // nodes
    before = np.full((nodes, used), np.nan, np.float32)
    for first in range(0, steps, at_once):
        posts = observed.posts[first : first + at_once]
        seen = ~np.isnan(posts) & observed.is_scored
        rows = observed.advance(state, lanes, first, posts, int(seen.sum()))[..., :used]
        *by_step, commons = np.split(rows, seen.sum(axis=1).cumsum())
        for step, (own, common, users) in enumerate(
            zip(by_step, commons, seen, strict=True), first
        ):
            if step:  # the first step owes nothing to the rule
                # With the step's mean put back, or others' misfit would count against a user.
                innovations, variances = (own + common).swapaxes(0, 1)
                scores = innovations / np.sqrt(variances)
                products = scores * before[users]
                is_pair = ~np.isnan(products)
                terms = (
                    scores**2,
                    np.log(variances),
                    0 * scores + 1,
                    np.where(is_pair, products, 0),
                    is_pair,
                )
                sums[:, users] += terms
                before[:] = np.nan
                before[users] = scores
    return sums


def _population(odds: np.ndarray) -> np.ndarray:
    """The likeliest share of users at each value, by expectation-maximisation."""
    shares = np.full(odds.shape[1], 1 / odds.shape[1], odds.dtype)
    for _ in range(50):
        shares = shares * ((1 / (odds @ shares + 1e-30)) @ odds) / max(1, len(odds))
    return shares + 1e-6
