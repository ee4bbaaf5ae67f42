"""The default: a weighted mean of the posts network, the fitted rule and the naive three."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from unigo.forecasting.backtest import Trial, backtest
from unigo.forecasting.calibration import calibrated, with_quantiles
from unigo.forecasting.naive import NAIVE
from unigo.forecasting.neural import unigo_posts
from unigo.forecasting.prediction import Past, Prediction
from unigo.forecasting.rollout import rule

PRIOR = {  # the weights before any backtest
    "unigo-posts": 0.5,
    "rule": 0.45,
    "last": 0.04,
    "own-mean": 0.005,
    "population-mean": 0.005,
}
POWERS = np.array([7, 1])  # of the users' own error, and of the whole error
FAR_BEHIND = 35  # steepens the first power, since averaging with a far worse member only hurts
HALF_TRUSTED = 300  # posts in the backtest
NEGLIGIBLE = 1e-3  # a member with less weight is not worth running


def auto(past: Past, horizon: int) -> Prediction:
    """Weigh the members by a backtest, and calibrate on the errors that their mean made in it."""
    naive = {name: with_quantiles(forecaster) for name, forecaster in NAIVE.items()}
    members = {"unigo-posts": unigo_posts, "rule": rule, **naive}
    trials = {name: backtest(member, past) for name, member in members.items()}
    shares = weigh(zip(*trials.values(), strict=True)).tolist()
    weights = {name: share for name, share in zip(members, shares, strict=True) if share}
    joint = [
        rivals[0]._replace(prediction=mix(weights, (trial.prediction for trial in rivals)))
        for rivals in zip(*(trials[name] for name in weights), strict=True)
    ]
    mixed = mix(weights, (members[name](past, horizon) for name in weights))
    return calibrated(mixed, past, joint)


def weigh(trials: Iterable[tuple[Trial, ...]]) -> np.ndarray:
    """Each weight is its PRIOR × (the least error / its own error) ^ a power, scaled to a sum of 1.

    A backtest sees too few common shocks to tell skill at them from luck. So in that error every
    member is charged the least that any missed them by, and the whole error gets a small power.
    """
    own, common, posts = np.zeros(len(PRIOR)), np.zeros(len(PRIOR)), 0
    for rivals in trials:
        misses = np.stack([trial.misses for trial in rivals])
        counts = (~np.isnan(rivals[0].truth)).sum(axis=1)
        means = np.nansum(misses, axis=2) / counts.clip(1)
        own += np.nansum((misses - means[..., None]) ** 2, axis=(1, 2))
        common, posts = common + means**2 @ counts, posts + counts.sum()
    errors = np.array([own + common.min(), own + common]) + 1e-12
    behind = np.log(errors / errors.min(axis=1, keepdims=True))
    penalties = POWERS @ behind + FAR_BEHIND * behind[0] ** 2
    logs = -penalties * posts / (posts + HALF_TRUSTED)
    weights = np.array(list(PRIOR.values())) * np.exp(logs - logs.max())
    weights[weights < NEGLIGIBLE * weights.sum()] = 0
    return weights / weights.sum()


def mix(weights: Mapping[str, float], predictions: Iterable[Prediction]) -> Prediction:
    """The weighted mean of the members' means, and of their quantiles, one member at a time."""
    mean: Any = 0
    offsets: Any = 0
    parameters: dict[str, Any] = {}
    remark = ""
    for weight, each in zip(weights.values(), predictions, strict=True):
        assert each.offsets is not None
        mean += np.float32(weight) * each.mean.astype(np.float32, copy=False)
        offsets += np.float32(weight) * each.offsets
        parameters, remark = each.parameters or parameters, each.remark or remark
    return Prediction(mean, offsets, dict(weights), parameters, remark)
