"""Forecast by running the fitted model forward."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from unigo.dynamics.rule import Rule
from unigo.dynamics.streams import Stream
from unigo.fitting.estimate import Estimate, estimate
from unigo.fitting.futures import MOST_DRAWS, Futures, draw_futures, draws_for, simulated
from unigo.fitting.likelihood import Observed
from unigo.fitting.parameters import UNBOUNDED, Parameters
from unigo.forecasting.prediction import LEADS, LEVELS, Past, Prediction

WORK = 3e6  # ties × steps; the parameters of a larger panel are fitted to a sample of its users
STRICTNESS = (
    25  # far stricter than in `fit`, since a forecast is of the mean and not of the usual post
)
# A gain in log-likelihood that is not worth another pass: at least, and for each post.
ENOUGH, ENOUGH_A_POST = 0.3, 8e-4


def rule(past: Past, horizon: int) -> Prediction:
    """Fit the unified rule to the posts, and carry it on."""
    return carry_on(_fitted(Observed.of(past.values, past.ties, STRICTNESS), {}), past, horizon)


def _fitted(observed: Observed, given: dict[str, float]) -> Estimate:
    posts = np.count_nonzero(~np.isnan(observed.posts)) * min(1, WORK / observed.work)
    return estimate(observed, given, WORK, max(ENOUGH, ENOUGH_A_POST * posts))[0]


def from_fit(fitted: Estimate, past: Past, horizon: int) -> Prediction:
    """With parameters that were fitted before, to this panel or to another."""
    observed = replace(
        Observed.of(past.values, past.ties, STRICTNESS), strength=fitted.observed.strength
    )
    if fitted.own:
        observed = replace(observed, own=fitted.observed.own)
    return carry_on(replace(fitted, observed=observed), past, horizon)


def from_rule(given: Rule, past: Past, horizon: int) -> Prediction:
    """With a rule whose values are in node order. Only how posts show the opinions is fitted."""
    observed = Observed.of(past.values, past.ties, STRICTNESS)
    stubbornness, confidence, noise, jump, own = given.on(pd.RangeIndex(past.values.shape[1]))
    each = np.column_stack(np.broadcast_arrays(stubbornness, confidence.clip(max=UNBOUNDED)))
    known = Parameters(np.mean(observed.strength / (observed.strength + own)), *each.mean(axis=0))
    fixed = {name: getattr(known, name) for name in ("pull", "stubbornness", "confidence", "drift")}
    if not jump.any():
        fixed["shock"] = np.mean(noise**2) / 12
    observed = replace(observed, own=observed.own + (each - each.mean(axis=0)).astype(np.float32))
    return carry_on(_fitted(observed, fixed), past, horizon, given)


def carry_on(fitted: Estimate, past: Past, horizon: int, given: Rule | None = None) -> Prediction:
    """The filter itself carries a linear rule on exactly. Any other is simulated."""
    # The same leads whatever the horizon, so that a longer forecast begins as a shorter one does.
    steps = max(horizon, LEADS[min(horizon, LEADS[-1]) <= LEADS][0])
    if given or fitted.parameters.confidence < 1:
        rules = [given or fitted.rule] * draws_for(past.values.shape[1])
        rng = Stream.FUTURES.generator(past.seed)
        ahead = simulated(
            fitted, draw_futures(fitted, rules, past.adjacency, rng, past.seed), steps
        )
    else:
        ahead = fitted.ahead(steps)
    mean, deviations = np.empty((horizon, past.values.shape[1]), np.float32), {}
    for lead, (posts, variance) in enumerate(ahead, 1):
        mean[lead - 1 : lead] = posts.clip(0, 1)
        if lead in LEADS:
            deviations[lead] = np.sqrt(variance, dtype=np.float32)
    at_leads = np.array([deviations[min(lead, max(deviations))] for lead in LEADS])
    offsets = ndtri(LEVELS).astype(np.float32)[:, None, None] * at_leads
    values = {
        name: getattr(given or fitted.rule, name)
        for name in ("stubbornness", "confidence", "noise")
    }
    return Prediction(
        mean, offsets, parameters=values, remark="" if given else fitted.differences()
    )


def knowing(true: Rule, past: Past, horizon: int) -> Prediction:
    """The floor: the forecast of a complete run by one who knows its rule."""
    futures = Futures(
        past.adjacency, [true] * MOST_DRAWS, past.values[-1], past.values[0], past.seed
    )
    return Prediction(np.vstack([runs.mean(axis=0) for runs in futures.run(horizon)]))
