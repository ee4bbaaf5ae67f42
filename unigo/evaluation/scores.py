"""Score forecasters on the end of a panel, from its earlier steps alone."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from unigo import metrics
from unigo.checks import choose, whole_number
from unigo.data.panel import Panel
from unigo.data.population import MEASURES, measured
from unigo.evaluation.bootstrap import bootstrap
from unigo.evaluation.protocols import PROTOCOLS, evenly
from unigo.forecasting.backtest import Trial, attempt, cuts
from unigo.forecasting.forecast import past_of
from unigo.forecasting.forecasters import find_forecaster
from unigo.forecasting.naive import NAIVE
from unigo.forecasting.prediction import Forecaster
from unigo.forecasting.together import POOL, Together, even_scores

PINBALL_LEVELS = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
DISTANCES = ("mwd", "population_distance")
RESAMPLES, RESAMPLED_USERS = 1000, 3000  # more users than that are resampled in runs

Scores = dict[str, float]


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
        naive forecasts are always added.
    protocol: "paper" scores overlapping windows of filled-in values, only to compare with Table 2.

    Returns a row per model, with scores on the [0, 1] scale; docs/forecasting.md has the columns.
    """
    past = past_of(panel, seed, device)
    split = choose("protocol", protocol, PROTOCOLS)(past.values)
    starts = evenly(split.test, None if origins is None else whole_number("origins", origins))
    past, horizon = replace(past, values=split.values), whole_number("horizon", horizon)
    forecasters = _forecasters(models, panel.nodes, device)
    rows: dict[str, list[Scores]] = {name: [] for name in forecasters}
    shape = len(past.values) - starts[0], min(len(panel.nodes), RESAMPLED_USERS)
    counts, errors = np.zeros(shape), {name: np.zeros(shape) for name in forecasters}
    for before, truth in cuts(past, starts, horizon):
        together, first = Together(before.values, before.rates), len(before.values) - starts[0]
        _add(counts[first:], ~np.isnan(truth))
        for name, forecaster in forecasters.items():
            trial = attempt(forecaster, before, truth)
            rows[name].append(_score_one(trial) | _score_population(trial, together))
            _add(errors[name][first:], np.nan_to_num(trial.misses**2))
    table = pd.DataFrame([{"model": name} | _pooled(scores) for name, scores in rows.items()])
    best, has_posts = min((errors[name] for name in NAIVE), key=np.sum), counts.any(axis=1)
    gaps = {name: (each - best)[has_posts] for name, each in errors.items()}
    differences = bootstrap(gaps, counts[has_posts], RESAMPLES)
    return table.join(
        differences.rename(columns={end: f"difference_{end}" for end in ("lower", "upper")}),
        on="model",
    )


def _forecasters(models: Any, nodes: pd.Index, device: str | None) -> dict[str, Forecaster]:
    find = partial(find_forecaster, nodes=nodes, device=device)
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


def _add(totals: np.ndarray, cells: np.ndarray) -> None:
    """Add steps × users to totals that may have fewer columns, each for a run of users."""
    starts = np.arange(totals.shape[1]) * cells.shape[1] // totals.shape[1]
    totals[: len(cells)] += np.add.reduceat(cells, starts, axis=1, dtype=float)


def score(trials: Iterable[Trial]) -> Scores:
    """The users' scores of one forecaster."""
    return _pooled([_score_one(trial) for trial in trials])


def _pooled(rows: list[Scores]) -> Scores:
    """Users' scores pool all cells, and the population's all steps. Distances pool the origins."""
    if not rows:
        raise ValueError(
            "nothing to score: the last fifth has no posts, or there are none before it"
        )
    table, scores = pd.DataFrame(rows), {}
    cells, steps = table.pop("cells"), table.pop("steps")
    for name, column in table.items():
        weights = cells if name in ("mse", "coverage", "pinball") else steps
        scores[name] = float(np.average(column, weights=None if name in DISTANCES else weights))
    return scores | {"cells": int(cells.sum())}


def _score_one(trial: Trial) -> Scores:
    prediction, truth, _ = trial
    scores = {
        "mse": metrics.mse(prediction.mean, truth),
        "mwd": metrics.mwd(prediction.mean, truth),
    }
    seen = ~np.isnan(truth)
    if prediction.offsets is not None:
        nodes = truth.shape[1]
        count = int(np.clip(POOL // nodes, 1, 8))
        draws = [prediction.at_scores(even_scores(nodes, draw * nodes)) for draw in range(count)]
        losses = [metrics.pinball(prediction.quantile(q), truth, q) for q in PINBALL_LEVELS]
        scores["population_distance"] = metrics.population_distance(draws, truth)
        scores["coverage"] = metrics.coverage(*prediction.interval(0.9), truth)
        scores["pinball"] = float(np.mean(losses))
    return scores | {"cells": int(seen.sum()), "steps": int(seen.any(axis=1).sum())}


def _score_population(trial: Trial, together: Together) -> Scores:
    truth, levels = measured(trial.truth, together.above), np.array(PINBALL_LEVELS)
    quantiles = together.quantiles(trial.prediction, levels)
    scores = {
        f"{name}_coverage": metrics.coverage(lower, upper, real)
        for name, lower, upper, real in zip(
            MEASURES, quantiles[0], quantiles[-1], truth, strict=True
        )
    }
    return scores | {"mean_pinball": mean_pinball(quantiles[:, 0], truth[0])}


def mean_pinball(quantiles: np.ndarray, truth: np.ndarray) -> float:
    """Of one series' quantiles, with a row for each of PINBALL_LEVELS."""
    pairs = zip(quantiles, PINBALL_LEVELS, strict=True)
    return float(np.mean([metrics.pinball(row, truth, level) for row, level in pairs]))
