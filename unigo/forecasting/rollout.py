"""Forecast by running rules forward."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from unigo.datasets.windows import carry_forward, first_posts
from unigo.dynamics.rule import Rule
from unigo.dynamics.simulation import LANES, run_rules
from unigo.dynamics.streams import FIRST_FUTURE, Stream
from unigo.fitting.inference import Transitions, draw_rules, fit_prior
from unigo.forecasting.prediction import LEADS, LEVELS, Past, Prediction

MOST_SAMPLES = 96
CELLS_AT_ONCE = 2e8


def roll_out(
    past: Past, rules: Sequence[Rule], horizon: int, start: np.ndarray, anchors: np.ndarray
) -> Prediction:
    """The mean and quantiles of one run of each rule."""
    nodes = pd.RangeIndex(len(start))
    # The same leads whatever the horizon, so that a longer forecast begins as a shorter one does.
    steps = max(horizon, LEADS[min(horizon, LEADS[-1]) <= LEADS][0])
    at_once = int(np.clip(CELLS_AT_ONCE // (steps * len(start)), 1, 2 * LANES))
    total, samples = np.zeros((steps + 1, len(start)), np.float32), []
    for first in range(0, len(rules), at_once):
        some = rules[first : first + at_once]
        streams = range(FIRST_FUTURE + first, FIRST_FUTURE + first + len(some))
        runs = run_rules(
            past.adjacency,
            nodes,
            some,
            steps,
            start,
            seed=past.seed,
            anchors=anchors,
            streams=streams,
        )
        total += runs.sum(axis=0)
        samples.append(runs[:, LEADS.clip(max=steps)].transpose(1, 2, 0))
    mean, ordered = total / len(rules), np.sort(np.concatenate(samples, axis=2))
    ranks = np.round(LEVELS * (len(rules) + 1) - 1).astype(int).clip(0, len(rules) - 1)
    offsets = ordered[..., ranks].transpose(2, 0, 1) - mean[LEADS.clip(max=steps)]
    return Prediction(mean[1 : horizon + 1], offsets)


def knowing(true: Rule, past: Past, horizon: int) -> Prediction:
    """The floor: the forecast of a complete run by one who knows its rule."""
    return roll_out(past, [true] * MOST_SAMPLES, horizon, past.values[-1], past.values[0])


def rule(past: Past, horizon: int) -> Prediction:
    """Infer each node's rule from its transitions, and simulate. First posts stand for x(0)."""
    filled = carry_forward(past.values, before_first=float(np.nanmean(past.values)))
    transitions = Transitions(past.values, filled, first_posts(past.values), past.adjacency)
    samples = int(np.clip(200_000 // filled.shape[1] * LANES, LANES, MOST_SAMPLES))
    rng = Stream.FUTURES.generator(past.seed)
    rules = draw_rules(transitions, fit_prior(transitions), samples, rng)
    prediction = roll_out(past, rules, horizon, filled[-1], transitions.anchors)
    for name in "stubbornness", "confidence", "noise":
        prediction.parameters[name] = np.mean([getattr(each, name) for each in rules], axis=0)
    return prediction
