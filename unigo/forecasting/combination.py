"""The default forecast, and how any other gets what it lacks from the posts network."""

from dataclasses import replace

import numpy as np

from unigo.data.quantiles import LEADS, SCORES, SLOPE, interpolate, mean_square
from unigo.forecasting.joint import EVEN_SCORES, Joint, pool_of
from unigo.forecasting.marginals import Quantiles
from unigo.forecasting.neural import unigo_posts
from unigo.forecasting.prediction import Past, Prediction
from unigo.forecasting.rollout import rule

POWER = 2


def auto(past: Past, horizon: int) -> Prediction:
    """The posts network and the fitted rule, each weighted by its own precision."""
    network = unigo_posts(past, horizon)
    fitted = rule(past, horizon)
    users = pool_of((past.rates + 1e-9) * (~past.is_stranger), network.mean[0])
    variances = [mean_square(each.offsets[:, :, users]).mean(axis=1) + 1e-12 for each in (network, fitted)]
    shares = 1 / (1 + (variances[1] / variances[0]) ** POWER)
    return mix(network, fitted, shares, past)


def mix(network: Prediction, fitted: Prediction, shares: np.ndarray, past: Past) -> Prediction:
    """The weighted mean of their means, and of their quantiles. `shares` are the rule's, at LEADS.

    The rule knows nothing of a stranger, so there the network stands alone.
    """
    assert network.offsets is not None and fitted.offsets is not None
    is_known = ~past.is_stranger
    by_step = interpolate(shares, LEADS, np.arange(len(network.mean)) + 1).astype(np.float32)
    by_lead = shares.astype(np.float32)
    share = float(by_step.mean())
    return replace(
        network,
        mean=network.mean + by_step[:, None] * is_known * (fitted.mean - network.mean),
        offsets=network.offsets + by_lead[:, None] * is_known * (fitted.offsets - network.offsets),
        weights={"unigo-posts": 1 - share, "rule": share},
        parameters=fitted.parameters,
        remark=fitted.remark,
    )


def joint_of(prediction: Prediction, past: Past, horizon: int) -> Joint:
    """The distribution that a prediction describes, with the network's where it is silent."""
    if prediction.correlation is None or prediction.stretch is None:
        network = unigo_posts(past, len(prediction.mean))
        if prediction.offsets is None:
            prediction = _with_errors(prediction, network, past)
        else:
            prediction = replace(prediction, correlation=network.correlation, stretch=network.stretch)
    return Joint(prediction, past, horizon)


def _with_errors(guess: Prediction, network: Prediction, past: Past) -> Prediction:
    """Normal errors for a forecast that is a mean alone: the network's own, and the distance to it.

    One factor for each lead then sets the 90% interval to hold 90% of the network's posts, as
    conformal prediction would with held-out ones.
    """
    assert network.offsets is not None and network.correlation is not None
    expected = replace(network, mean=network.mean[: len(guess.mean)]).mean_at_leads()
    distances = expected - guess.mean_at_leads()
    variances = mean_square(network.offsets)
    deviations = np.sqrt(variances + distances**2 + 1e-12, dtype=np.float32)

    users = pool_of(past.rates + 1e-9, network.mean[0])
    posts = [
        Quantiles(mean[users] + network.offsets[:, lead, users]).at(EVEN_SCORES[:1])[0]
        for lead, mean in enumerate(expected)
    ]
    scores = np.abs(posts - guess.mean_at_leads()[:, users]) / deviations[:, users]
    deviations *= np.quantile(scores, 0.9, axis=1, keepdims=True) / SCORES[-3]

    # What the guess misses the population by is shared too.
    shift = network.correlation * np.tensordot(SLOPE, network.offsets[:, :, users], 1).mean(axis=1)
    shift = np.hypot(shift, distances[:, users].mean(axis=1))
    correlation = (shift / (deviations[:, users].mean(axis=1) + 1e-9)).clip(0, 0.999)
    spread = np.sqrt(
        guess.mean_at_leads()[:, users].var(axis=1)
        + (1 - correlation**2) * np.square(deviations[:, users]).mean(axis=1)
    )
    own = (1 - network.correlation**2) * variances[:, users].mean(axis=1)
    missed = np.sqrt(expected[:, users].var(axis=1) + own) / (spread + 1e-9) - 1
    return replace(
        guess,
        offsets=SCORES[:, None, None] * deviations,
        correlation=correlation,
        stretch=np.hypot(network.stretch, missed).clip(0, 1),
    )
