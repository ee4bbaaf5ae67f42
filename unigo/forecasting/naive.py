"""The forecasts that any model must beat. A user with no posts yet gets the population's mean."""

from dataclasses import replace

import numpy as np

from unigo.datasets.windows import first_posts
from unigo.forecasting.prediction import LEADS, LEVELS, Past, Prediction
from unigo.posts_network.features import own_quantiles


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


def with_past_quantiles(past: Past, prediction: Prediction, of_each_user: bool) -> Prediction:
    """Take the quantiles from all past values, or from each user's own where there are any."""
    quantiles = own_quantiles(past.values if of_each_user else past.values.reshape(-1, 1), LEVELS).T
    offsets = (quantiles - prediction.mean[0])[:, None]
    return replace(
        prediction, offsets=np.broadcast_to(offsets, (len(LEVELS), len(LEADS), offsets.shape[2]))
    )
