"""A Kalman filter that is kept node by node, so that its cost is ties × steps.

Each user has an opinion x and an anchor b, with a 2 × 2 covariance. Covariances between users are
not kept: two fitted gains pass corrections along ties in their place. Each SIMD lane runs another
set of parameters.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import njit

from unigo.dynamics.kernel import SLACK
from unigo.dynamics.lanes import if_at_most, load, magnitude, root, store
from unigo.fitting.news import advance_news, observe_news
from unigo.fitting.parameters import INDEX, LEAST_VARIANCE, UNBOUNDED

PULL, STUBBORNNESS, CONFIDENCE, SETTLED, EVEN, ALIKE, SHARED, *_ = INDEX
SHOCK, DRIFT, POST_NOISE = INDEX.shock, INDEX.drift, INDEX.post_noise
# A user's row of the beliefs: the means and their covariance; the slope of x on the x before; and
# sums over the steps of the share of the gap that was closed, and of the chance of hearing anyone.
X, B, XX, XB, BB, KEPT, CLOSED, LISTENED, COLUMNS = range(9)
TINY, FARTHEST = 1e-12, 5


@njit(inline="always")
def _clip(value: Any, low: Any, high: Any) -> Any:
    return if_at_most(value, low, low, if_at_most(value, high, value, high))


@njit(inline="always")
def within(gap: Any, variance: Any, bound: Any) -> tuple[Any, Any, Any, Any]:
    """The chance that an uncertain gap lies within the bound, and three facts of gap × [it does]:
    its mean, the slope of that mean on the gap, and its variance.

    The gap has a parabolic density, which is near the normal and has polynomial integrals.
    """
    reach = root(5 * variance + TINY)
    scale = 1 / reach
    high, low = _clip((bound - gap) * scale, -1, 1), _clip((0 - bound - gap) * scale, -1, 1)
    at_high, at_low = 1 - high * high, 1 - low * low
    chance = 0.25 * (high * (2 + at_high) - low * (2 + at_low))
    lean = 0.1875 * reach * (at_low * at_low - at_high * at_high)
    square = high * high * high * (0.5 + 0.75 * at_high) - low * low * low * (0.5 + 0.75 * at_low)
    scatter = (1 - chance) * gap * (chance * gap + 2 * lean) + variance * square - lean * lean
    return chance, chance * gap + lean, chance - 0.75 * bound * scale * (at_high + at_low), scatter


@njit(inline="always")
def _predict(users: Any, told: Any, ties: Any, t: int, model: Any, own: Any, width: int) -> None:
    """The rule moves everyone at once, from step t to the next."""
    indptr, speakers, weights, starts, ends = ties
    pull, settled = load(model, PULL, width), load(model, SETTLED, width)
    drift, zero = load(model, DRIFT, width), pull - pull
    is_bounded = model[CONFIDENCE].min() < UNBOUNDED
    for i in range(len(users)):
        standing = settled * load(users, i * COLUMNS + B, width)
        store(told, 2 * i, load(users, i * COLUMNS + X, width) - standing)
        store(told, 2 * i + 1, load(users, i * COLUMNS + XX, width))
    for i in range(len(users)):
        at, mine, xx = i * COLUMNS, load(told, 2 * i, width), load(told, 2 * i + 1, width)
        bound = load(model, CONFIDENCE, width) + (own[i, 1] + SLACK)
        heard = slopes = gaps = doubt = tosses = zero
        strength = np.float32(0)
        for e in range(indptr[i], indptr[i + 1]):
            if starts[e] <= t < ends[e]:
                weight, gap = weights[e], load(told, 2 * speakers[e], width) - mine
                theirs = load(told, 2 * speakers[e] + 1, width)
                strength += weight
                if is_bounded:
                    chance, gap, slope, scatter = within(gap, xx + theirs, bound)
                    heard, slopes = heard + weight * chance, slopes + weight * slope
                    tosses = tosses + weight * weight * chance * (1 - chance)
                    theirs = magnitude(scatter - slope * slope * xx)
                else:
                    heard = slopes = heard + weight
                gaps, doubt = gaps + weight * gap, doubt + weight * weight * theirs
        # A tie that may be heard weighs in whole when it is.
        whole = heard + tosses / (heard + TINY)
        alpha = _clip(load(model, STUBBORNNESS, width) + own[i, 0], 0, 1)
        self_weight = (1 - magnitude(pull)) * (1 + load(model, EVEN, width) * (strength - 1))
        gain = (1 - alpha) * pull / (magnitude(pull) * whole + self_weight + 1e-7)
        kept, back = 1 - alpha - gain * slopes, alpha + gain * slopes * settled
        x, b = load(users, at + X, width), load(users, at + B, width)
        xb, bb = load(users, at + XB, width), load(users, at + BB, width)
        xx = magnitude(kept * (kept * xx + 2 * back * xb) + back * back * bb) + gain * gain * doubt
        xx = if_at_most(xx, FARTHEST, xx, FARTHEST)
        store(users, at + X, x + alpha * (b - x) + gain * gaps)
        store(users, at + XX, xx + load(model, SHOCK, width) + drift + LEAST_VARIANCE)
        store(users, at + XB, kept * xb + back * bb + drift)
        store(users, at + BB, bb + drift)
        store(users, at + KEPT, kept)
        store(users, at + CLOSED, load(users, at + CLOSED, width) + gain * heard)
        store(users, at + LISTENED, load(users, at + LISTENED, width) + heard / (whole + TINY))


@njit(inline="always")
def _mean_miss(users: Any, posts: Any, noise: Any, width: int) -> tuple[Any, Any]:
    """How far a step's posts lie from the opinions on average, and the variance of that."""
    total = precision = noise - noise
    for i in range(len(users)):
        if not np.isnan(posts[i]):
            trust = 1 / (load(users, i * COLUMNS + XX, width) + noise)
            total = total + trust * (posts[i] - load(users, i * COLUMNS + X, width))
            precision = precision + trust
    return total / precision, 1 / precision


@njit(inline="always")
def _condition(
    users: Any, told: Any, ties: Any, t: int, model: Any, posts: Any, news: Any, width: int
) -> None:
    """Correct everyone by what their friends' posts tell, and then by their own."""
    indptr, speakers, weights, starts, ends = ties
    noise, zero = load(model, POST_NOISE, width) + TINY, news - news
    for i in range(len(users)):
        at, to_x, to_b = i * COLUMNS, zero, zero
        if not np.isnan(posts[i]):
            xx = load(users, at + XX, width)
            miss = (posts[i] - news - load(users, at + X, width)) / (xx + noise)
            to_x, to_b = xx * miss, load(users, at + XB, width) * miss
        store(told, 2 * i, to_x - to_b)
        store(told, 2 * i + 1, to_b)
    for i in range(len(users)):
        at, mood, anchor, strength = i * COLUMNS, zero, zero, np.float32(TINY)
        for e in range(indptr[i], indptr[i + 1]):
            if starts[e] <= t < ends[e]:
                mood = mood + weights[e] * load(told, 2 * speakers[e], width)
                anchor = anchor + weights[e] * load(told, 2 * speakers[e] + 1, width)
                strength += weights[e]
        mood = load(model, SHARED, width) * mood / strength
        anchor = load(model, ALIKE, width) * anchor / strength
        # Large gains could feed on each other without end.
        x = _clip(load(users, at + X, width) + anchor + mood, -FARTHEST, FARTHEST)
        b = _clip(load(users, at + B, width) + anchor, -FARTHEST, FARTHEST)
        if not np.isnan(posts[i]):
            xx, xb = load(users, at + XX, width), load(users, at + XB, width)
            trust, miss = 1 / (xx + noise), posts[i] - news - x
            x, b = x + xx * trust * miss, b + xb * trust * miss
            store(users, at + XX, xx * noise * trust)
            store(users, at + XB, xb * noise * trust)
            store(users, at + BB, magnitude(load(users, at + BB, width) - xb * xb * trust))
        store(users, at + X, x)
        store(users, at + B, b)


@cache
def filter_kernel(width: int) -> Callable[..., None]:
    """The filter for `width` sets of parameters at once."""

    @njit(nogil=True, cache=True, error_model="numpy")
    def run(
        posts: np.ndarray,  # some steps × nodes
        first_step: int,
        steps_in_all: int,
        ties: tuple,  # the five arrays of `Ties`; a user's weights add up to 1 on average
        model: np.ndarray,  # parameters × width
        own: np.ndarray,  # nodes × 2: how each user departs in stubbornness and in confidence
        is_scored: np.ndarray,  # nodes
        users: np.ndarray,  # nodes × COLUMNS × width
        news: np.ndarray,  # width × 4 × 3
        told: np.ndarray,  # nodes × 2 × width: scratch, which friends read
        misses: np.ndarray,  # out, scored posts × 2 × width: each surprise, and its variance
        common: np.ndarray,  # out, steps × 2 × width: the same for each step's mean post
    ) -> None:
        noise, written = load(model, POST_NOISE, width) + TINY, 0
        for row in range(len(posts)):
            t, said = first_step + row, posts[row]
            if t:
                _predict(users, told, ties, t - 1, model, own, width)
                advance_news(news, model, steps_in_all)
            if np.isnan(said).all():
                common[row, 1] = 1
                continue
            mean, blur = _mean_miss(users, said, noise, width)
            for i in range(len(users) if len(misses) else 0):
                if is_scored[i] and not np.isnan(said[i]):
                    variance = load(users, i * COLUMNS + XX, width) + noise
                    store(misses, 2 * written, said[i] - load(users, i * COLUMNS, width) - mean)
                    store(misses, 2 * written + 1, magnitude(variance - blur) + TINY)
                    written += 1
            store(common, 2 * row, mean)
            store(common, 2 * row + 1, blur)
            today = load(observe_news(news, common[row]), 0, width)
            _condition(users, told, ties, t, model, said, today, width)

    return run
