"""Set a forecast's quantiles by the errors that its forecaster made in a backtest.

Users' own errors are many, and say how far to stretch each interval. Common shocks are few, so the
whole history says how much room to leave for them, and the backtest only sways that.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from unigo.forecasting.backtest import Trial, backtest
from unigo.forecasting.prediction import LEADS, LEVELS, Forecaster, Past, Prediction, along_horizon
from unigo.forecasting.strangers import with_strangers
from unigo.metrics import ROUNDING

SCORES = ndtri(LEVELS).astype(np.float32)[:, None, None]
MIDDLE, NINETY = len(LEVELS) // 2, 2  # the places of the median and of the 5% level
CALIBRATED_POSTS = 30_000  # of each trial
LEAST_FACTOR, GREATEST_FACTOR = 0.1, 30
HALF_TRUSTED_STEPS, HALF_TRUSTED_MISSES = 2, 20
SWAY = 0.35  # the power of the backtest's common errors over those expected
ROOM = 1.5  # for common shocks, over the variance seen so far, which rests on few of them


def with_quantiles(forecaster: Forecaster) -> Forecaster:
    """Give rough quantiles to a forecaster that has none, by its distance from a running mean."""

    def forecast(past: Past, horizon: int) -> Prediction:
        prediction = forecaster(past, horizon)
        if prediction.offsets is not None:
            return prediction
        yardstick, first = past.smoothing, prediction.mean[0]
        # A running mean is slow to follow a shift that everyone has just made.
        latest = (past.values[past.last_posted] - first)[
            yardstick.silences == yardstick.silences.min()
        ]
        shift = np.mean(latest) ** 2 - 4 * yardstick.at_ages(np.ones(1)) / len(latest)
        distances = np.maximum((first - yardstick.levels) ** 2, shift)
        return replace(
            prediction,
            offsets=SCORES * np.sqrt(yardstick.variance(LEADS) + distances, dtype=np.float32),
        )

    return forecast


def backtested(forecaster: Forecaster, needs_everyone: bool = False) -> Forecaster:
    """The forecaster, with quantiles that its own backtest has corrected.

    needs_everyone: whether it may be tied to the panel's users, so that no sample of them will do.
    """
    whole = with_quantiles(forecaster)
    return lambda past, horizon: calibrated(
        whole(past, horizon), past, backtest(whole, past, needs_everyone)
    )


def calibrated(prediction: Prediction, past: Past, trials: list[Trial]) -> Prediction:
    assert prediction.offsets is not None
    factors, median = _factors(trials), prediction.offsets[MIDDLE]
    offsets = prediction.offsets - median
    factors = np.concatenate([factors, [1], factors[::-1]])[:, None]
    # Small errors at the backtest's leads say little of much longer ones.
    tried = np.minimum(1, max((len(trial.truth) for trial in trials), default=1) / LEADS)
    offsets *= np.maximum(factors, factors**tried, dtype=np.float32)[..., None]
    for outer in reversed(range(MIDDLE - 1)):  # so that no quantiles cross
        offsets[outer] = np.minimum(offsets[outer], offsets[outer + 1])
        offsets[-1 - outer] = np.maximum(offsets[-1 - outer], offsets[-2 - outer])
    variance, common = np.mean(_deviations(offsets), axis=1) ** 2, _common_variance(past, trials)
    lacking = np.maximum(common - variance - np.minimum(common[0] - variance[0], 0), 0)
    for level, score in zip(offsets, SCORES.ravel(), strict=True):
        level[:] = (
            np.sign(score) * np.sqrt(level**2 + score**2 * lacking[:, None].astype(np.float32))
            + median
        )
    return with_strangers(replace(prediction, offsets=offsets), past)


def _deviations(offsets: np.ndarray) -> np.ndarray:
    """Of a normal distribution with the same 90% interval."""
    return (offsets[NINETY] - offsets[-1 - NINETY]) / (2 * SCORES[NINETY, 0, 0])


def _common_variance(past: Past, trials: list[Trial]) -> np.ndarray:
    """At LEADS: that of the errors which all users share."""
    missed = expected = 1e-12
    for trial in trials:
        means, chance = _common_misses(trial.misses)
        missed += np.sum(means**2 - chance)
        expected += past.common_variance(np.arange(1, len(means) + 1)).sum()
    ratio = np.clip(missed / expected, 0, 4) if trials else 1
    # A backtest's luck goes only so far, but it does tell a forecaster that hardly errs at all.
    return ROOM * past.common_variance(LEADS) * ratio**SWAY


def _common_misses(misses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each step's mean miss, and the variance that users' own misses would give it by chance."""
    counts = (~np.isnan(misses)).sum(axis=1)
    means = np.nansum(misses, axis=1) / counts.clip(1)
    own = np.nansum((misses - means[:, None]) ** 2) / max(1, (counts - 1).clip(0).sum())
    return means, own * (counts > 0) / counts.clip(1)


def _factors(trials: list[Trial]) -> np.ndarray:
    """How far to stretch each central interval, from the widest in. Later origins count more."""
    if not trials:
        return np.ones(MIDDLE)
    needs = [_needed_factors(trial) for trial in trials]
    recency = [0.5 ** (4 * (1 - trial.origin / trials[-1].origin)) for trial in trials]
    weights = np.repeat(recency, [each.shape[1] for each in needs])
    found = [
        np.quantile(each, 1 - 2 * level, weights=weights, method="inverted_cdf")
        for each, level in zip(np.hstack(needs), LEVELS, strict=False)
    ]
    logs = np.log(np.clip(found, LEAST_FACTOR, GREATEST_FACTOR))
    # A far tail rests on few misses, so it follows the 90% interval.
    outside = 2 * LEVELS[:MIDDLE] * len(weights)
    own = outside / (outside + HALF_TRUSTED_MISSES)
    logs = own * logs + (1 - own) * logs[NINETY]
    steps = sum((~np.isnan(trial.truth)).any(axis=1).sum() for trial in trials)
    trust = own[NINETY] * steps / (steps + HALF_TRUSTED_STEPS)
    return np.exp(logs * trust ** np.where(logs > 0, 0.5, 1))  # too narrow is the worse fault


def _needed_factors(trial: Trial) -> np.ndarray:
    """levels below the median × posts: how far each interval must stretch to hold each post."""
    posters = np.flatnonzero((~np.isnan(trial.truth)).any(axis=0))
    some = posters[:: 1 + np.count_nonzero(~np.isnan(trial.truth)) // CALIBRATED_POSTS]
    prediction, misses = trial.prediction.of(some), trial.misses[:, some]
    assert prediction.offsets is not None
    seen, (means, chance) = ~np.isnan(misses), _common_misses(misses)
    offsets = np.array([along_horizon(each, len(misses)) for each in prediction.offsets])
    # A common shock far beyond the forecast's own spread is no reason to stretch every interval.
    usual = 2 * _deviations(offsets).mean(axis=1) + 3 * chance**0.5
    misses, offsets = (
        (misses - (means - means.clip(-usual, usual))[:, None])[seen],
        offsets[:, seen],
    )
    misses = misses - offsets[MIDDLE]
    reach = np.where(misses < 0, offsets[:MIDDLE], offsets[:MIDDLE:-1]) - offsets[MIDDLE]
    return (np.abs(misses) - ROUNDING) / (np.abs(reach) + ROUNDING)
