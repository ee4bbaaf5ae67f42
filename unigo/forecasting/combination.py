"""The default forecast, and how any other gets what it lacks from the posts network."""

from dataclasses import replace

import numpy as np

from unigo.data.quantiles import LEADS, SCORES, SLOPE, interpolate, mean_square
from unigo.forecasting.joint import EVEN_SCORES, Joint, pool_of
from unigo.forecasting.marginals import Quantiles
from unigo.forecasting.neural import unigo_posts
from unigo.forecasting.prediction import Forecaster, Past, Prediction
from unigo.forecasting.rollout import rule
from unigo.metrics import ROUNDING


def auto(past: Past, horizon: int) -> Prediction:
    """The posts network and the fitted rule, each weighted by the square of its own precision.

    Both variances hold the same noise in posts, which no forecast can avoid, so the members' own
    errors differ by more than their variances do. Plain precision would lean too little.
    """
    network = unigo_posts(past, horizon)
    fitted = rule(past, horizon)
    users = pool_of((past.rates + 1e-9) * ~past.is_stranger, network.mean[0])
    network_weight = _variances(network, users) ** -2
    rule_weight = _variances(fitted, users) ** -2
    return mix(network, fitted, rule_weight / (network_weight + rule_weight), past)


def _variances(prediction: Prediction, users: np.ndarray) -> np.ndarray:
    """At LEADS, the mean over some users of the variance of a post, which stays on the scale."""
    assert prediction.offsets is not None
    means = prediction.mean_at_leads()[:, users]
    offsets = (means + prediction.offsets[:, :, users]).clip(0, 1) - means
    return mean_square(offsets).mean(axis=1, dtype=float) + 1e-12


def alone(forecaster: Forecaster) -> Forecaster:
    """A rule's means and variances, with the shape that the network gives to posts."""

    def forecast(past: Past, horizon: int) -> Prediction:
        fitted = forecaster(past, horizon)
        mixed = mix(unigo_posts(past, horizon), fitted, np.ones(len(LEADS)), past)
        return replace(mixed, weights={})

    return forecast


def mix(network: Prediction, fitted: Prediction, shares: np.ndarray, past: Past) -> Prediction:
    """The weighted mean of their means, and of their variances. `shares` are the rule's, at LEADS.

    The quantiles keep the network's shape, which knows of long tails and of posts at the scale's
    ends. The rule knows nothing of a stranger, so there the network stands alone.
    """
    assert network.offsets is not None and fitted.offsets is not None
    is_known = ~past.is_stranger
    by_step = interpolate(shares, LEADS, np.arange(len(network.mean)) + 1).astype(np.float32)
    by_lead = shares.astype(np.float32)[:, None] * is_known
    means = network.mean + by_step[:, None] * is_known * (fitted.mean - network.mean)
    gaps = fitted.mean_at_leads() - network.mean_at_leads()
    offsets = np.empty_like(network.offsets)
    for lead, (mean, gap, weight) in enumerate(
        zip(network.mean_at_leads(), gaps, by_lead, strict=True)
    ):
        quantiles = Quantiles(mean + network.offsets[:, lead])
        # The variance of a mixture: that within its members, and that between them.
        variance = (1 - weight) * quantiles.variance() + weight * mean_square(
            fitted.offsets[:, lead]
        )
        variance += weight * (1 - weight) * gap**2
        offsets[:, lead] = _resized(quantiles, mean, variance, mean + weight * gap)
    share = float(by_step.mean())
    return replace(
        network,
        mean=means,
        offsets=offsets,
        weights={"unigo-posts": 1 - share, "rule": share},
        parameters=fitted.parameters,
        remark=fitted.remark,
    )


def _resized(
    quantiles: Quantiles, mean: np.ndarray, variance: np.ndarray, new_mean: np.ndarray
) -> np.ndarray:
    """Offsets for another mean and variance. The more the size changes, the less the old shape is
    trusted, and the more the normal's. But a quantile that lies at an end of the scale stays there.
    """
    ratio = np.sqrt((variance + 1e-14) / (quantiles.variance() + 1e-14))
    kept = np.minimum(ratio, 1 / ratio)
    normal = SCORES[:, None] * np.sqrt(variance)
    offsets = kept * ratio * (quantiles.values.clip(0, 1) - mean) + (1 - kept) * normal
    ends = quantiles.at(SCORES[:, None] * ratio)
    margin = np.sqrt(variance) / 4  # beyond the end, so that steps between two leads are there too
    offsets = np.where(ends <= ROUNDING, np.minimum(offsets, -new_mean - margin), offsets)
    return np.where(ends >= 1 - ROUNDING, np.maximum(offsets, 1 - new_mean + margin), offsets)


def joint_of(prediction: Prediction, past: Past, horizon: int) -> Joint:
    """The distribution that a prediction describes, with the network's where it is silent."""
    if prediction.correlation is None or prediction.stretch is None:
        network = unigo_posts(past, len(prediction.mean))
        if prediction.offsets is None:
            prediction = _with_errors(prediction, network, past)
        else:
            prediction = replace(
                prediction, correlation=network.correlation, stretch=network.stretch
            )
    return Joint(prediction, past, horizon)


def _with_errors(guess: Prediction, network: Prediction, past: Past) -> Prediction:
    """Normal errors for a forecast that is a mean alone: the network's own, and the distance to it.

    One factor for each lead then sets the 90% interval to hold 90% of the network's posts, as
    conformal prediction would with held-out ones.
    """
    assert network.offsets is not None
    assert network.correlation is not None and network.stretch is not None
    users = pool_of(past.rates + 1e-9, network.mean[0])
    expected = network.mean_at_leads()
    variances = mean_square(network.offsets)
    deviations = np.empty_like(variances)
    distances = np.empty(len(LEADS))
    for lead, last in enumerate(LEADS):
        steps = np.arange(max(last // 2, last - 7), last)  # so that a cycle is met at each phase
        truths = network.mean[steps.clip(max=len(network.mean) - 1)]
        guesses = guess.mean[steps.clip(max=len(guess.mean) - 1)]
        gaps = truths - guesses
        deviations[lead] = np.sqrt(variances[lead] + np.square(gaps).mean(axis=0) + 1e-12)
        distances[lead] = np.sqrt(np.square(gaps[:, users].mean(axis=1)).mean())
        cells = np.arange(len(users)) % len(steps), users
        posts = Quantiles(truths[cells] + network.offsets[:, lead, users]).at(EVEN_SCORES[:1])
        scores = np.abs(posts - guesses[cells]) / deviations[lead, users]
        deviations[lead] *= np.quantile(scores, 0.9) / SCORES[-3]

    # What the guess misses the population by is shared too.
    shift = network.correlation * np.tensordot(SLOPE, network.offsets[:, :, users], 1).mean(axis=1)
    shift = np.hypot(shift, distances)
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
