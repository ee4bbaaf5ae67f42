"""A Kalman filter that is kept node by node, so that its cost is ties × steps.

Each user has an opinion x and an anchor b, with a 2 × 2 covariance. Covariances between users are
not kept: two fitted gains pass corrections along ties in their place. Each SIMD lane runs another
set of parameters.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from unigo.dynamics.kernel import SLACK
from unigo.dynamics.lanes import compiled, if_at_most, inner, load, magnitude, root, store
from unigo.filtering.news import advance_news, observe_news
from unigo.filtering.parameters import INDEX, LEAST_VARIANCE

PULL, STUBBORNNESS, CONFIDENCE, EVEN, ALIKE, SHARED, *_ = INDEX
SHOCK, DRIFT, POST_NOISE = INDEX.shock, INDEX.drift, INDEX.post_noise
# A user's row of the state: the means and their covariance; the slope of x on the x before; and
# sums over the steps of the share of the gap that was closed, and of the chance of hearing anyone.
X, B, XX, XB, BB, KEPT, CLOSED, LISTENED, COLUMNS = range(9)
TINY, FARTHEST = 1e-12, 5


@inner
def _clip(value: Any, low: Any, high: Any) -> Any:
    return if_at_most(value, low, low, if_at_most(value, high, value, high))


@inner
def _near_the_scale(opinion: Any) -> Any:
    """Repulsion, or large gains that feed on each other, could otherwise grow without end."""
    return _clip(opinion, np.float32(-FARTHEST), np.float32(FARTHEST))


@inner
def within(gap: Any, variance: Any, bound: Any) -> tuple[Any, Any, Any, Any]:
    """The chance that an uncertain gap lies within the bound, and three facts of gap × [it does]:
    its mean, the slope of that mean on the gap, and its variance.

    The gap has Epanechnikov's density ¾(1 − u²), which is near the normal and has polynomial
    integrals. `high` and `low` are the bound's ends in u.
    """
    half_width = root(5 * variance + TINY)
    scale = 1 / half_width
    one = np.float32(1)
    high = _clip((bound - gap) * scale, -one, one)
    low = _clip((0 - bound - gap) * scale, -one, one)
    at_high = 1 - high * high
    at_low = 1 - low * low
    chance = 0.25 * (high * (2 + at_high) - low * (2 + at_low))
    first = 0.1875 * half_width * (at_low * at_low - at_high * at_high)
    second = high * high * high * (0.5 + 0.75 * at_high) - low * low * low * (0.5 + 0.75 * at_low)
    scatter = (1 - chance) * gap * (chance * gap + 2 * first) + variance * second - first * first
    return chance, chance * gap + first, chance - 0.75 * bound * scale * (at_high + at_low), scatter


@inner
def _predict(
    users: Any, told: Any, ties: Any, t: int, model: Any, own: Any, is_bounded: bool, width: int
) -> None:
    """The rule moves everyone at once, from step t to the next."""
    indptr, speakers, weights, starts, ends = ties
    pull = load(model, PULL, width)
    drift = load(model, DRIFT, width)
    zero = pull - pull
    for i in range(len(users)):
        store(told, 2 * i, load(users, i * COLUMNS + X, width))
        store(told, 2 * i + 1, load(users, i * COLUMNS + XX, width))
    for i in range(len(users)):
        at = i * COLUMNS
        x = load(told, 2 * i, width)
        xx = load(told, 2 * i + 1, width)
        bound = load(model, CONFIDENCE, width) + (own[i, 1] + SLACK)
        heard = slopes = gaps = gap_variance = heard_variance = zero
        strength = np.float32(0)
        for e in range(indptr[i], indptr[i + 1]):
            if starts[e] <= t < ends[e]:
                weight = weights[e]
                gap = load(told, 2 * speakers[e], width) - x
                variance = load(told, 2 * speakers[e] + 1, width)
                strength += weight
                if is_bounded:
                    chance, gap, slope, scatter = within(gap, xx + variance, bound)
                    heard = heard + weight * chance
                    slopes = slopes + weight * slope
                    heard_variance = heard_variance + weight * weight * chance * (1 - chance)
                    variance = magnitude(scatter - slope * slope * xx)
                gaps = gaps + weight * gap
                gap_variance = gap_variance + weight * weight * variance
        if not is_bounded:
            heard = slopes = zero + strength
        # The weight heard, given that a tie is heard: E[W²] / E[W].
        given_one = heard + heard_variance / (heard + TINY)
        alpha = _clip(load(model, STUBBORNNESS, width) + own[i, 0], np.float32(0), np.float32(1))
        self_weight = (1 - magnitude(pull)) * (1 + load(model, EVEN, width) * (strength - 1))
        gain = (1 - alpha) * pull / (magnitude(pull) * given_one + self_weight + 1e-7)
        kept = 1 - alpha - gain * slopes
        xb = load(users, at + XB, width)
        bb = load(users, at + BB, width)
        xx = magnitude(kept * (kept * xx + 2 * alpha * xb) + alpha * alpha * bb)
        xx = xx + gain * gain * gap_variance
        xx = if_at_most(xx, FARTHEST, xx, FARTHEST)
        x = x + alpha * (load(users, at + B, width) - x) + gain * gaps
        store(users, at + X, _near_the_scale(x))
        store(users, at + XX, xx + load(model, SHOCK, width) + drift + LEAST_VARIANCE)
        store(users, at + XB, _near_the_scale(kept * xb + alpha * bb + drift))
        store(users, at + BB, bb + drift)
        store(users, at + KEPT, kept)
        store(users, at + CLOSED, load(users, at + CLOSED, width) + gain * heard)
        store(users, at + LISTENED, load(users, at + LISTENED, width) + heard / (given_one + TINY))


@inner
def _mean_innovation(users: Any, posts: Any, noise: Any, width: int) -> tuple[Any, Any]:
    """How far a step's posts lie from the opinions on average, and the variance of that."""
    total = precision = noise - noise
    for i in range(len(users)):
        if not np.isnan(posts[i]):
            weight = 1 / (load(users, i * COLUMNS + XX, width) + noise)
            total = total + weight * (posts[i] - load(users, i * COLUMNS + X, width))
            precision = precision + weight
    return total / precision, 1 / precision


@inner
def _update(
    users: Any, told: Any, ties: Any, t: int, model: Any, posts: Any, news: Any, width: int
) -> None:
    """Correct everyone by what their friends' posts tell, and then by their own."""
    indptr, speakers, weights, starts, ends = ties
    noise = load(model, POST_NOISE, width) + TINY
    zero = news - news
    for i in range(len(users)):
        at = i * COLUMNS
        to_x = to_b = zero
        if not np.isnan(posts[i]):
            xx = load(users, at + XX, width)
            weighted = (posts[i] - news - load(users, at + X, width)) / (xx + noise)
            to_x = xx * weighted
            to_b = load(users, at + XB, width) * weighted
        store(told, 2 * i, to_x - to_b)
        store(told, 2 * i + 1, to_b)
    for i in range(len(users)):
        at = i * COLUMNS
        mood = anchor = zero
        strength = np.float32(TINY)
        for e in range(indptr[i], indptr[i + 1]):
            if starts[e] <= t < ends[e]:
                mood = mood + weights[e] * load(told, 2 * speakers[e], width)
                anchor = anchor + weights[e] * load(told, 2 * speakers[e] + 1, width)
                strength += weights[e]
        mood = load(model, SHARED, width) * mood * (np.float32(1) / strength)
        anchor = load(model, ALIKE, width) * anchor * (np.float32(1) / strength)
        x = _near_the_scale(load(users, at + X, width) + anchor + mood)
        b = _near_the_scale(load(users, at + B, width) + anchor)
        if not np.isnan(posts[i]):
            xx = load(users, at + XX, width)
            xb = load(users, at + XB, width)
            precision = 1 / (xx + noise)
            innovation = posts[i] - news - x
            x = x + xx * precision * innovation
            b = b + xb * precision * innovation
            store(users, at + XX, xx * noise * precision)
            store(users, at + XB, xb * noise * precision)
            store(users, at + BB, magnitude(load(users, at + BB, width) - xb * xb * precision))
        store(users, at + X, x)
        store(users, at + B, b)


@cache
def filter_kernel(width: int) -> Callable[..., None]:
    """The filter for `width` sets of parameters at once."""

    @compiled
    def run(
        posts: np.ndarray,  # some steps × nodes
        has_posts: np.ndarray,  # for each of those steps
        first_step: int,
        steps_in_all: int,
        ties: tuple,  # the five arrays of `Ties`; a user's weights add up to 1 on average
        model: np.ndarray,  # parameters × width
        is_bounded: bool,
        own: np.ndarray,  # nodes × 2: how each user departs in stubbornness and in confidence
        is_scored: np.ndarray,  # nodes
        users: np.ndarray,  # nodes × COLUMNS × width
        news: np.ndarray,  # width × 4 × 3
        told: np.ndarray,  # nodes × 2 × width: scratch, which friends read
        rows: np.ndarray,  # out, scored posts × 2 × width: each innovation, and its variance
        common: np.ndarray,  # out, steps × 2 × width: the same for each step's mean post
    ) -> None:
        noise = load(model, POST_NOISE, width) + TINY
        written = 0
        for row in range(len(posts)):
            t = first_step + row
            said = posts[row]
            if t:
                _predict(users, told, ties, t - 1, model, own, is_bounded, width)
                advance_news(news, model, steps_in_all)
            if not has_posts[row]:
                store(common, 2 * row + 1, noise - noise + 1)
                continue
            mean, mean_variance = _mean_innovation(users, said, noise, width)
            for i in range(len(users) if len(rows) else 0):
                if is_scored[i] and not np.isnan(said[i]):
                    variance = load(users, i * COLUMNS + XX, width) + noise
                    store(rows, 2 * written, said[i] - load(users, i * COLUMNS + X, width) - mean)
                    store(rows, 2 * written + 1, magnitude(variance - mean_variance) + TINY)
                    written += 1
            store(common, 2 * row, mean)
            store(common, 2 * row + 1, mean_variance)
            observe_news(news, common[row], told[0, 0])
            _update(users, told, ties, t, model, said, load(told, 0, width), width)

    return run
