"""Forecast the end of a history from its own start, to learn how far to trust a forecaster."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from unigo.forecasting.prediction import LEADS, LEVELS, Forecaster, Past, Prediction

SHARES = (0.8, 0.9, 0.7, 0.6)  # of the history, before each origin
CELL_BUDGET = 2e7  # a large panel has errors enough at fewer origins
LONGEST = 64
QUARTILE, NINETY = ndtri([0.75, 0.95])
FACTORS = np.geomspace(0.55, 4, 13)
SAMPLED_USERS = 5000


class Trial(NamedTuple):
    prediction: Prediction
    truth: np.ndarray
    origin: int

    @property
    def misses(self) -> np.ndarray:
        return self.truth - self.prediction.mean


def replay(forecaster: Forecaster, past: Past, origins: list[int], horizon: int) -> Iterator[Trial]:
    """A forecast from each origin that has posts both before it and after it."""
    has_posts = ~np.isnan(past.values).all(axis=1)
    for origin in origins:
        if has_posts[:origin].any() and has_posts[origin : origin + horizon].any():
            truth = past.values[origin : origin + horizon]
            yield Trial(forecaster(past.until(origin), len(truth)), truth, origin)


def backtest(forecaster: Forecaster, past: Past) -> list[Trial]:
    """Up to four forecasts from inside the history."""
    steps, shares = len(past.values), SHARES[: max(1, int(CELL_BUDGET // past.values.size))]
    origins = sorted({min(round(share * steps), steps - 1) for share in shares})
    return list(replay(forecaster, past, origins, min(LONGEST, max(2, steps // 4))))


def with_intervals(prediction: Prediction, trials: list[Trial]) -> Prediction:
    """Set or correct a prediction's quantiles by the errors in its forecaster's backtest."""
    if prediction.offsets is None:
        return replace(prediction, offsets=_past_misses(trials))
    # Reading the tails off at other levels, not stretching them, keeps them on a rating's steps.
    scores = ndtri(LEVELS)
    tail = ((np.abs(scores) - QUARTILE) / (NINETY - QUARTILE)).clip(0, 1)
    moved = scores * _widening(trials) ** tail
    return replace(prediction, offsets=np.stack([prediction.at_score(score) for score in moved]))


def _past_misses(trials: list[Trial]) -> np.ndarray:
    """Quantiles of the misses near each lead, alike for all users."""
    offsets = np.empty((len(LEVELS), len(LEADS), 1), np.float32)
    quantiles = 2 * LEVELS - 1  # with nothing to go by, the whole scale
    by_trial = [trial.misses for trial in trials]
    for i, lead in enumerate(LEADS):
        misses = np.concatenate([[], *(each[lead // 2 : 2 * lead].ravel() for each in by_trial)])
        if (~np.isnan(misses)).sum() >= 20:
            quantiles = np.nanquantile(misses, LEVELS)
        offsets[:, i, 0] = quantiles
    return offsets


def _widening(trials: list[Trial]) -> float:
    """How much further out, in normal scores, 90% intervals had to be read to cover 90%.

    Later origins count for more, and a short backtest moves the answer only part way from 1.
    """
    if not trials:
        return 1.0
    users = trials[0].truth.shape[1]
    some = np.arange(0, users, -(-users // SAMPLED_USERS))
    half_life = max(1, trials[-1].origin / 20)
    covered, total, steps, cells = np.zeros(len(FACTORS)), 1e-9, 0, 0
    for trial in trials:
        prediction, truth = trial.prediction.of(some), trial.truth[:, some]
        recency, seen = 0.5 ** ((trials[-1].origin - trial.origin) / half_life), ~np.isnan(truth)
        for i, factor in enumerate(FACTORS):
            lower, upper = prediction.interval(2 * ndtr(NINETY * factor) - 1)
            covered[i] += recency * np.sum((lower <= truth) & (truth <= upper))
        total += recency * seen.sum()
        steps, cells = steps + seen.any(axis=1).sum(), cells + seen.sum()
    # Users share their shocks, so many users at few steps are still little evidence.
    trust = steps / (steps + 6) * cells / (cells + 200)
    return float(np.exp(trust * np.interp(0.9, covered / total + 1e-9 * FACTORS, np.log(FACTORS))))
