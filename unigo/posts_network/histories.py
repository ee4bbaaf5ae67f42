"""One compiled pass over each user's whole history."""

from typing import NamedTuple

import numpy as np

from unigo.dynamics.lanes import compiled

HALF_LIVES = np.array([0.1, 1, 2, 4, 8, 16, 48, 160, np.inf])  # from the last value to the mean
FAST, MIDDLE, SLOW = 1, 4, len(HALF_LIVES) - 1  # three of them, by position
LAGS = np.array([1, 2, 3, 4, 8, 16, 32, 64])


class Histories(NamedTuple):
    """A row per series. Errors and lags are sums that favour recent steps, beside their weights."""

    levels: np.ndarray  # × half-lives: the running mean
    masses: np.ndarray  # × half-lives: how many posts that mean rests on today
    errors: np.ndarray  # × half-lives: its squared error as a forecast of the next post
    error_weight: np.ndarray
    lags: np.ndarray  # × lags: squared differences between posts that far apart
    lag_weights: np.ndarray
    moves: np.ndarray  # from post to post: Σ|move|, and its mean square over about 2 and 8 posts
    ages: np.ndarray  # the steps since the first post and since the last


def histories(series: np.ndarray) -> Histories:
    """Summarise each row of a series × steps array, in which NaN is silence."""
    count, steps = series.shape
    widths = [len(HALF_LIVES)] * 3 + [1] + [len(LAGS)] * 2 + [3, 2]
    out = Histories(*(np.zeros((count, width), np.float32) for width in widths))
    ages = np.arange(steps + 1)
    decay = np.maximum(0.5 ** (ages[:, None] / HALF_LIVES), 1e-20)
    recency = 0.5 ** (ages[:0:-1] / max(4, steps / 4))
    _fill(np.ascontiguousarray(series, np.float32), decay, recency, *out)
    return out


@compiled
def _fill(
    series: np.ndarray,
    decay: np.ndarray,
    recency: np.ndarray,
    levels: np.ndarray,
    masses: np.ndarray,
    errors: np.ndarray,
    error_weight: np.ndarray,
    lags: np.ndarray,
    lag_weights: np.ndarray,
    moves: np.ndarray,
    ages: np.ndarray,
) -> None:
    steps = series.shape[1]
    for i in range(len(series)):
        row = series[i]
        last = posts = 0
        for t in range(steps):
            if np.isnan(row[t]):
                continue
            weight = recency[t] if posts else 0.0
            for k in range(len(HALF_LIVES)):
                error = row[t] - levels[i, k]
                errors[i, k] += weight * error * error
                masses[i, k] = 1 + masses[i, k] * decay[t - last, k]
                levels[i, k] += error / masses[i, k]
            for k in range(len(LAGS)):
                lag = LAGS[k]
                if lag <= t and not np.isnan(row[t - lag]):
                    lags[i, k] += weight * (row[t] - row[t - lag]) ** 2
                    lag_weights[i, k] += weight
            if posts:
                move = row[t] - row[last]
                error_weight[i, 0] += weight
                moves[i, 0] += weight * abs(move)
                moves[i, 1] += (move**2 - moves[i, 1]) / min(posts, 2)
                moves[i, 2] += (move**2 - moves[i, 2]) / min(posts, 8)
            else:
                ages[i, 0] = steps - t
            last = t
            posts += 1
        ages[i, 1] = steps - last
        for k in range(len(HALF_LIVES)):
            masses[i, k] *= decay[steps - 1 - last, k]
