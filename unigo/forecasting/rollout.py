"""Forecast by running the fitted model forward."""

from dataclasses import replace

import numpy as np
import pandas as pd

from unigo.data.quantiles import LEADS, SCORES
from unigo.dynamics.rule import Rule
from unigo.dynamics.streams import Stream
from unigo.filtering.estimate import Estimate, estimate
from unigo.filtering.futures import MOST_DRAWS, Futures, draw_futures, draws_for, simulated
from unigo.filtering.likelihood import Observed
from unigo.filtering.parameters import UNBOUNDED, Parameters
from unigo.forecasting.prediction import Past, Prediction, whole_leads
from unigo.influence_network.posterior import read

WORK = 3e6  # ties × steps; the parameters of a larger panel are fitted to a sample of its users
# A gain in log-likelihood that is not worth another pass: at least, and for each post.
ENOUGH, ENOUGH_A_POST = 0.3, 8e-4
LEAST_SHARE_READ, LEAST_STEPS_READ = 0.2, 10


def rule(past: Past, horizon: int) -> Prediction:
    """Fit the unified rule to the posts, and carry it on."""
    return carry_on(_fitted(Observed.of(past.without_cycle, past.ties), {}), past, horizon)


def _fitted(observed: Observed, given: dict[str, float]) -> Estimate:
    posts = np.count_nonzero(~np.isnan(observed.posts)) * min(1, WORK / observed.work)
    steps = _enough_steps(observed)
    guess = read(observed.posts[:steps], observed.ties.until(steps)).of
    return estimate(observed, guess, given, WORK, max(ENOUGH, ENOUGH_A_POST * posts))[0]


def _enough_steps(observed: Observed) -> int:
    """For the network, whose estimates only start the search: all, or a huge panel's first ones."""
    counts = np.count_nonzero(~np.isnan(observed.posts), axis=1).cumsum()
    share = max(LEAST_SHARE_READ, 10 * WORK / observed.work)
    return int(
        min(len(counts), max(LEAST_STEPS_READ, 1 + np.searchsorted(counts, share * counts[-1])))
    )


def from_fit(fitted: Estimate, past: Past, horizon: int) -> Prediction:
    """With parameters that were fitted before, to this panel or to another."""
    observed = Observed.of(past.without_cycle, past.ties)
    observed = replace(observed, strength=fitted.observed.strength)
    if fitted.own:
        observed = replace(observed, own=fitted.observed.own)
    return carry_on(replace(fitted, observed=observed), past, horizon)


def from_rule(given: Rule, past: Past, horizon: int) -> Prediction:
    """With a rule whose values are in node order. Only how posts show the opinions is fitted."""
    observed = Observed.of(past.without_cycle, past.ties)
    stubbornness, confidence, noise, jump, own = given.on(pd.RangeIndex(past.values.shape[1]))
    each = np.column_stack(np.broadcast_arrays(stubbornness, confidence.clip(max=UNBOUNDED)))
    known = Parameters(np.mean(observed.strength / (observed.strength + own)), *each.mean(axis=0))
    names = "pull", "stubbornness", "confidence", "even", "drift"
    fixed = {name: getattr(known, name) for name in names}
    if not jump.any():
        fixed["shock"] = np.mean(noise**2) / 12
    observed = replace(observed, own=observed.own + (each - each.mean(axis=0)).astype(np.float32))
    return carry_on(_fitted(observed, fixed), past, horizon, given)


def carry_on(fitted: Estimate, past: Past, horizon: int, given: Rule | None = None) -> Prediction:
    """The filter itself carries a linear rule on exactly. Any other is simulated."""
    steps = whole_leads(horizon)
    if given or fitted.parameters.confidence < 1:
        rules = [given or fitted.rule] * draws_for(past.values.shape[1])
        rng = Stream.FUTURES.generator(past.seed)
        futures = draw_futures(fitted, rules, past.adjacency, rng, past.seed)
        ahead = simulated(fitted, futures, steps)
    else:
        ahead = fitted.ahead(steps)
    mean = np.empty((steps, past.values.shape[1]), np.float32)
    deviations = np.empty((len(LEADS), mean.shape[1]), np.float32)
    for lead, ((posts, variance), cycle) in enumerate(
        zip(ahead, past.cycle(steps), strict=True), 1
    ):
        mean[lead - 1] = (posts + cycle).clip(0, 1)
        if lead in LEADS:
            deviations[lead <= LEADS] = np.sqrt(
                variance * _long_run(fitted.followed.autocorrelation, lead)
            )
    names = "stubbornness", "confidence", "noise"
    return Prediction(
        mean,
        SCORES[:, None, None] * deviations,
        parameters={name: getattr(given or fitted.rule, name) for name in names},
        remark="" if given else fitted.differences(),
        is_expected=True,
    )


def _long_run(autocorrelation: float, lead: int) -> float:
    """The variance of a sum of `lead` AR(1) innovations, over that of as many independent ones.

    The rule has no momentum. Where users keep going one way, it errs the same way step after step.
    """
    lags = np.arange(1, lead)
    return 1 + 2 * (1 - lags / lead) @ np.clip(autocorrelation, 0, 1) ** lags


def knowing(true: Rule, past: Past, horizon: int) -> Prediction:
    """The floor: the forecast of a complete run by one who knows its rule."""
    futures = Futures(
        past.adjacency, [true] * MOST_DRAWS, past.values[-1], past.values[0], past.seed
    )
    return Prediction(np.vstack([runs.mean(axis=0) for runs in futures.run(horizon)]))
