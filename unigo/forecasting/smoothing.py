"""A yardstick for any forecast: a running mean, and how its error has grown with the lead.

A forecast that has no intervals of its own is taken to err as the running mean does, and by its
distance from it besides.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numba import njit
from scipy.optimize import nnls

HALF_LIVES = (0.1, 1, 3, 10, 1e4)
POWERS = np.array([0, 0.5, 1, 2])  # of the lead: noise, fading moods, random walks and trends
SAMPLED_CELLS, SAMPLED_USERS = 40_000, 3000
UNKNOWN = 1 / 12  # the variance of opinions that could be anywhere


class Smoothing(NamedTuple):
    """levels: each series' running mean. silences: the steps since its last value, or infinity."""

    levels: np.ndarray
    silences: np.ndarray
    growth: np.ndarray  # the squared error is Σ growth · lead^POWERS
    spread: float  # the variance of all values

    def at_ages(self, ages: np.ndarray) -> np.ndarray:
        return ages[..., None] ** POWERS @ self.growth

    def variance(self, leads: np.ndarray) -> np.ndarray:
        """leads × series: the running mean's squared error. It counts from the last value."""
        silences, which = np.unique(self.silences, return_inverse=True)
        ages = leads[:, None] + np.where(np.isinf(silences), 0, silences)
        grown = self.at_ages(ages) + np.isinf(silences) * self.spread
        return grown.astype(np.float32)[:, which]


def smooth(values: np.ndarray) -> Smoothing:
    """Of steps × series with gaps, at the half-life that best foretold each next value."""
    seen = ~np.isnan(values)
    posters = np.flatnonzero(seen.any(axis=0))
    some = values[:, posters[:: 1 + len(posters) * len(values) // SAMPLED_CELLS]].astype(
        float, order="C"
    )
    paths = [_running_means(some, half_life) for half_life in HALF_LIVES]
    best = int(np.argmin([_squared_error(some[1:] - path[:-1])[0] for path in paths]))
    decay = np.maximum(0.5 ** (np.arange(len(values))[::-1] / HALF_LIVES[best]), 1e-300)
    levels, silences = np.full(values.shape[1], np.nanmean(some)), np.full(values.shape[1], np.inf)
    silences[posters] = seen[::-1].argmax(axis=0)[posters]
    for part in np.array_split(posters, 1 + seen.size // 10**7):
        levels[part] = decay @ np.nan_to_num(values[:, part]) / (decay @ seen[:, part])
    spread = float(np.nanvar(some)) + UNKNOWN / len(posters) ** 2
    return Smoothing(levels, silences, _growth(some, paths[best]), spread)


def smooth_means(values: np.ndarray) -> tuple[Smoothing, float]:
    """Of each step's mean post, net of who posted; and the usual number of posts behind a mean."""
    posters = np.flatnonzero(~np.isnan(values).all(axis=0))
    some = pd.DataFrame(values[:, posters[:: 1 + len(posters) // SAMPLED_USERS]])
    means, counts = (some - some.mean()).mean(axis=1), some.count(axis=1)
    means = (some - some.sub(means, axis=0).mean()).mean(axis=1)
    return smooth(means.to_numpy()[:, None]), float(1 / np.mean(1 / counts[counts > 0]))


def shared_variance(
    means: Smoothing, posts: float, users: Smoothing, leads: np.ndarray
) -> np.ndarray:
    """The error of the mean of so many posts, less what users' own errors put in it."""
    ages = leads + means.silences[0]
    return (means.at_ages(ages) - users.at_ages(ages) / posts).clip(0) / max(1 - 1 / posts, 0.5)


@njit(cache=True)
def _running_means(values: np.ndarray, half_life: float) -> np.ndarray:
    """Each value's weight halves every `half_life` steps. NaN before a series' first value."""
    means, keep = np.empty(values.shape), 0.5 ** (1 / half_life)
    for i in range(values.shape[1]):
        mean, mass = np.nan, 0.0
        for t in range(len(values)):
            mass *= keep
            if not np.isnan(values[t, i]):
                mass += 1
                mean = values[t, i] if np.isnan(mean) else mean + (values[t, i] - mean) / mass
            means[t, i] = mean
    return means


def _squared_error(misses: np.ndarray) -> tuple[float, float]:
    """A mean in which later steps count more, and how many steps and cells it rests on."""
    recency = 0.5 ** (np.arange(len(misses))[::-1] / max(3, len(misses) / 3))
    counts = (~np.isnan(misses)).sum(axis=1)
    error = recency @ np.nansum(misses**2, axis=1) / (recency @ counts + 1e-30)
    return float(error), float(np.count_nonzero(counts) * counts.sum() / (counts.sum() + 5))


def _growth(values: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Fit the error at leads of 1, 2, 3, 5, 8 and so on. Long ones rest on few separate spans."""
    leads = np.unique(np.geomspace(1, max(1, 0.6 * len(values)), 10).round().astype(int))
    from_posts = np.where(np.isnan(values), np.nan, means)
    errors, evidence = np.transpose([_squared_error(values[h:] - from_posts[:-h]) for h in leads])
    if not evidence.any():
        return UNKNOWN * (POWERS == 0)
    terms = leads[:, None] ** POWERS
    weights = np.sqrt(evidence / leads) / (errors + 1e-3 * errors.max() + 1e-14)
    # A faint ridge shares out what a short history cannot assign, least of it to a trend.
    ridge = 0.03 * np.diag(terms[-1] * [1, 1, 1, 3]) / (errors.max() + 1e-14)
    return nnls(
        np.vstack([weights[:, None] * terms, ridge]), np.append(weights * errors, 0 * POWERS)
    )[0]
