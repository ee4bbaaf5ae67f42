"""The forecasts that any model must beat. A user with no posts yet gets the population's mean."""

import numpy as np

from unigo.datasets.windows import first_posts
from unigo.forecasting.prediction import Past, Prediction


def _constant(past: Past, opinions: np.ndarray, horizon: int) -> Prediction:
    opinions = np.where(np.isnan(opinions), np.nanmean(past.values), opinions)
    return Prediction(np.broadcast_to(opinions, (horizon, len(opinions))))


def last(past: Past, horizon: int) -> Prediction:
    """Each user's last value."""
    return _constant(past, first_posts(past.values[::-1]), horizon)


def own_mean(past: Past, horizon: int) -> Prediction:
    """The mean of each user's past values."""
    seen = ~np.isnan(past.values)
    with np.errstate(invalid="ignore"):
        return _constant(past, past.values.sum(axis=0, where=seen) / seen.sum(axis=0), horizon)


def population_mean(past: Past, horizon: int) -> Prediction:
    """The mean of all past values."""
    return _constant(past, np.full(past.values.shape[1], np.nan), horizon)


NAIVE = {"last": last, "own-mean": own_mean, "population-mean": population_mean}
