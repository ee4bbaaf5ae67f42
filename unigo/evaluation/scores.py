"""Score forecasters on the end of a panel, from its earlier steps alone."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from unigo import metrics
from unigo.checks import choose, whole_number, within_memory
from unigo.data.panel import Panel
from unigo.data.population import MEASURES, measured
from unigo.evaluation.backtest import cuts
from unigo.evaluation.bootstrap import bootstrap
from unigo.evaluation.protocols import PROTOCOLS, evenly
from unigo.fitting.fit import Fit, fit
from unigo.forecasting.combination import joint_of
from unigo.forecasting.forecast import past_of
from unigo.forecasting.forecasters import find_forecaster
from unigo.forecasting.joint import EVEN_SCORES, POOL, Joint
from unigo.forecasting.naive import NAIVE
from unigo.forecasting.prediction import Forecaster, Past, Prediction

PINBALL_LEVELS = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
DISTANCES = ("mwd", "population_distance")
RESAMPLES, RESAMPLED_USERS = 1000, 3000  # more users than that are resampled in runs

Scores = dict[str, float]


@within_memory("the backtest")
def evaluate(
    panel: Panel,
    models: Any = ("auto",),
    *,
    origins: int | None = None,
    horizon: int = 90,
    protocol: str = "strict",
    seed: int = 0,
    device: str | None = None,
) -> pd.DataFrame:
    """Forecast from each step of the last fifth, or from `origins` of them, and score real posts.

    models: one or more of what `forecast` takes, or a mapping from labels to those. The three
        naive forecasts are always added. A `Fit` that has seen the steps to be scored is fitted
        again at each origin.
    protocol: "paper" scores overlapping windows of filled-in values, only to compare with Table 2.

    Returns a row per model, with scores on the [0, 1] scale; docs/forecasting.md has the columns.
    """
    past = past_of(panel, seed, device)
    split = choose("protocol", protocol, PROTOCOLS)(past.values)
    starts = evenly(split.test, None if origins is None else whole_number("origins", origins))
    past = replace(past, values=split.values, answers=past.answers * (protocol == "strict"))
    horizon = whole_number("horizon", horizon)
    forecasters = _forecasters(models, panel, device)
    rows: dict[str, list[Scores]] = {name: [] for name in forecasters}
    shape = len(past.values) - starts[0], min(len(panel.nodes), RESAMPLED_USERS)
    counts, errors = np.zeros(shape), {name: np.zeros(shape) for name in forecasters}
    for before, truth in cuts(past, starts, horizon):
        first = len(before.values) - starts[0]
        _add(counts[first:], ~np.isnan(truth))
        for name, forecaster in forecasters.items():
            joint = joint_of(forecaster(before, len(truth)), before, len(truth))
            rows[name].append(_score_users(joint, truth) | _score_population(joint, truth))
            _add(errors[name][first:], np.nan_to_num((truth - joint.mean) ** 2))
    table = pd.DataFrame([{"model": name} | _pooled(scores) for name, scores in rows.items()])
    best, has_posts = min((errors[name] for name in NAIVE), key=np.sum), counts.any(axis=1)
    gaps = {name: (each - best)[has_posts] for name, each in errors.items()}
    differences = bootstrap(gaps, counts[has_posts], RESAMPLES)
    return table.join(
        differences.rename(columns={end: f"difference_{end}" for end in ("lower", "upper")}),
        on="model",
    )


def _forecasters(models: Any, panel: Panel, device: str | None) -> dict[str, Forecaster]:
    def find(model: Any) -> tuple[str, Forecaster]:
        name, forecaster = find_forecaster(model, panel.nodes, device)
        return name, partial(_unseen, model, panel) if isinstance(model, Fit) else forecaster

    if isinstance(models, Mapping):
        chosen = {label: find(model)[1] for label, model in models.items()}
    else:
        is_many = isinstance(models, Iterable) and not isinstance(models, str)
        listed = list(models) if is_many else [models]
        keys = [model if isinstance(model, str) else id(model) for model in listed]
        found = [find(model) for model in dict(zip(keys, listed, strict=True)).values()]
        chosen = dict(found)
        if len(chosen) < len(found):
            raise ValueError("two models have the same name; pass a mapping from labels to models")
    return chosen | dict(find(name) for name in NAIVE if name not in chosen)


def _unseen(model: Fit, panel: Panel, past: Past, horizon: int) -> Prediction:
    """A fit's forecast; or, if it was fitted to any of the panel's later posts, a new fit's."""
    origin = len(past.values)
    later = panel.opinions.iloc[origin:]
    times = later.index.intersection(model.panel.times)
    gaps = (later.loc[times] - model.panel.opinions.loc[times].reindex(columns=panel.nodes)).stack()
    if (gaps.dropna() == 0).mean() > 0.9:  # other data may have the same ids and times
        model = fit(panel.until(origin), model.model, seed=model.seed)
    return find_forecaster(model, panel.nodes, past.device)[1](past, horizon)


def _add(totals: np.ndarray, cells: np.ndarray) -> None:
    """Add steps × users to totals that may have fewer columns, each for a run of users."""
    starts = np.arange(totals.shape[1]) * cells.shape[1] // totals.shape[1]
    totals[: len(cells)] += np.add.reduceat(cells, starts, axis=1, dtype=float)


def _pooled(rows: list[Scores]) -> Scores:
    """Users' scores pool all cells, and the population's all steps. Distances pool the origins."""
    if not rows:
        raise ValueError(
            "nothing to score: the last fifth has no posts, or there are none before it"
        )
    table, scores = pd.DataFrame(rows), {}
    cells, steps = table.pop("cells"), table.pop("steps")
    for name, column in table.items():
        weights = cells if name in ("mse", "coverage", "pinball", "rps") else steps
        scores[name] = float(np.average(column, weights=None if name in DISTANCES else weights))
    return scores | {"cells": int(cells.sum())}


def _score_users(joint: Joint, truth: np.ndarray) -> Scores:
    nodes = truth.shape[1]
    seen = ~np.isnan(truth)
    quantiles = joint.quantiles(np.array(PINBALL_LEVELS))
    lower, upper = joint.holding_the_mean(quantiles[0], quantiles[-1])
    marginals = list(joint.marginals())
    even = np.resize(EVEN_SCORES[0], (np.clip(POOL // nodes, 1, 8), nodes))
    draws = np.stack([marginal.at(even) for marginal in marginals], axis=1)
    scores = {
        "mse": metrics.mse(joint.mean, truth),
        "mwd": metrics.mwd(joint.mean, truth),
        "population_distance": metrics.population_distance(draws, truth),
        "coverage": metrics.coverage(lower, upper, truth),
        "pinball": mean_pinball(quantiles, truth),
    }
    if joint.past.answers:
        chances = np.stack([marginal.values for marginal in marginals], axis=1)
        scores["rps"] = ranked_probability_score(chances, truth)
    return scores | {"cells": int(seen.sum()), "steps": int(seen.any(axis=1).sum())}


def ranked_probability_score(chances: np.ndarray, truth: np.ndarray) -> float:
    """The squared error in the chance of each answer or a lower one, averaged over the answers
    but the last (Epstein, 1969). chances: answers × steps × nodes. truth: on [0, 1].
    """
    lines = (np.arange(len(chances) - 1) + 0.5) / (len(chances) - 1)
    seen = ~np.isnan(truth)
    return float(np.mean((chances[:-1, seen].cumsum(axis=0) - (truth[seen] < lines[:, None])) ** 2))


def _score_population(joint: Joint, truth: np.ndarray) -> Scores:
    measures = measured(truth, 0.5)
    everyone = np.arange(truth.shape[1])
    value, *quantiles = joint.population(np.array(PINBALL_LEVELS), [everyone], 0.5)[0]
    lower, upper = np.minimum(quantiles[0], value), np.maximum(quantiles[-1], value)
    scores = {
        f"{name}_coverage": metrics.coverage(lower[row], upper[row], measures[row])
        for row, name in enumerate(MEASURES)
    }
    return scores | {"mean_pinball": mean_pinball(np.array(quantiles)[:, 0], measures[0])}


def mean_pinball(quantiles: np.ndarray, truth: np.ndarray) -> float:
    """Of quantiles that have PINBALL_LEVELS on their first axis."""
    pairs = zip(quantiles, PINBALL_LEVELS, strict=True)
    return float(np.mean([metrics.pinball(row, truth, level) for row, level in pairs]))
