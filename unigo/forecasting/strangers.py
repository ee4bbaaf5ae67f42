"""A user with no post and no tie yet is like one of those who post now, drawn at random."""

from dataclasses import replace

import numpy as np

from unigo.forecasting.prediction import LEADS, LEVELS, Past, Prediction
from unigo.forecasting.together import POOL, even_scores, pool_of


def with_strangers(prediction: Prediction, past: Past) -> Prediction:
    """Give them the quantiles of everyone else's forecast posts, taken together."""
    strangers = np.flatnonzero(past.is_stranger)
    if not len(strangers):
        return prediction
    assert prediction.offsets is not None
    pool = prediction.of(pool_of(past.rates))
    standing = replace(pool, mean=np.broadcast_to(pool.mean[0], (LEADS[-1], POOL)))
    quantiles = np.quantile(standing.at_scores(even_scores(POOL))[LEADS - 1], LEVELS, axis=1)
    shape = *prediction.offsets.shape[:2], len(past.is_stranger)
    offsets = prediction.offsets
    offsets = offsets if offsets.shape == shape else np.broadcast_to(offsets, shape).copy()
    offsets[..., strangers] = quantiles[..., None] - prediction.mean[0, strangers]
    return replace(prediction, offsets=offsets)
