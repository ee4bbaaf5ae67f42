"""Forecast the end of a history from its own start, to learn how far to trust a forecaster."""

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from unigo.data.sampling import neighbourhoods
from unigo.forecasting.prediction import Forecaster, Past, Prediction

SHARES = (0.6, 0.78, 0.92)  # of the history, before each origin
LONGEST = 64
WORK = 1e7  # ties × steps; a larger panel is backtested on a sample of its users


class Trial(NamedTuple):
    prediction: Prediction
    truth: np.ndarray
    origin: int

    @property
    def misses(self) -> np.ndarray:
        return self.truth - self.prediction.mean


def cuts(past: Past, origins: list[int], horizon: int) -> Iterator[tuple[Past, np.ndarray]]:
    """What came before and after each origin that has posts on both sides."""
    has_posts = ~np.isnan(past.values).all(axis=1)
    for origin in origins:
        if has_posts[:origin].any() and has_posts[origin : origin + horizon].any():
            yield past.until(origin), past.values[origin : origin + horizon]


def attempt(forecaster: Forecaster, before: Past, truth: np.ndarray) -> Trial:
    return Trial(forecaster(before, len(truth)), truth, len(before.values))


def replay(forecaster: Forecaster, past: Past, origins: list[int], horizon: int) -> Iterator[Trial]:
    return (attempt(forecaster, *cut) for cut in cuts(past, origins, horizon))


_REHEARSALS: WeakKeyDictionary = WeakKeyDictionary()  # so that forecasters share what cuts cache


def backtest(forecaster: Forecaster, past: Past, needs_everyone: bool = False) -> list[Trial]:
    """Up to three forecasts from inside the history, up to its last post."""
    rehearsals = _REHEARSALS.setdefault(past, {})
    if needs_everyone not in rehearsals:
        rehearsals[needs_everyone] = _rehearsals(past, np.inf if needs_everyone else WORK)
    return [attempt(forecaster, *cut) for cut in rehearsals[needs_everyone]]


def _rehearsals(past: Past, work: float) -> list[tuple[Past, np.ndarray]]:
    steps = 1 + past.last_posted
    origins = sorted({min(round(share * steps), steps - 1) for share in SHARES})
    horizon = min(LONGEST, max(2, round(0.4 * steps)))
    is_whole = np.ones(past.values.shape[1], bool)
    if sample := neighbourhoods(past.values, past.ties, work):
        users, ties, is_whole = sample
        latest = ties.at(len(past.values) - 1)
        past = Past(past.values[:, users], latest, past.seed, past.device, ties)
    masked = [
        (before, np.where(is_whole & ~before.is_stranger, truth, np.nan))
        for before, truth in cuts(past, origins, horizon)
    ]
    return [(before, truth) for before, truth in masked if not np.isnan(truth).all()]
