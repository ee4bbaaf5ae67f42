"""Score forecasters on the end of a panel, from its earlier steps alone."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from unigo import metrics
from unigo.checks import choose, whole_number
from unigo.data.panel import Panel
from unigo.evaluation.protocols import PROTOCOLS, evenly
from unigo.forecasting.backtest import Trial, replay
from unigo.forecasting.forecast import past_of
from unigo.forecasting.forecasters import find_forecaster
from unigo.forecasting.naive import NAIVE
from unigo.forecasting.prediction import Forecaster

PINBALL_LEVELS = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)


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

    Returns a row per model, with scores on the [0, 1] scale: mse, mwd, population_distance, the
    coverage of 90% intervals, the pinball loss over seven quantiles, and the cells scored.
    """
    past = past_of(panel, seed, device)
    split = choose("protocol", protocol, PROTOCOLS)(past.values)
    starts = evenly(split.test, None if origins is None else whole_number("origins", origins))
    past, horizon = replace(past, values=split.values), whole_number("horizon", horizon)
    rows = [
        {"model": name} | score(replay(forecaster, past, starts, horizon))
        for name, forecaster in _forecasters(models, device).items()
    ]
    return pd.DataFrame(rows)


def _forecasters(models: Any, device: str | None) -> dict[str, Forecaster]:
    if isinstance(models, Mapping):
        chosen = {label: find_forecaster(model, device)[1] for label, model in models.items()}
    else:
        listed = (
            models if isinstance(models, Iterable) and not isinstance(models, str) else [models]
        )
        found = [find_forecaster(model, device) for model in dict.fromkeys(listed)]
        chosen = dict(found)
        if len(chosen) < len(found):
            raise ValueError("two models have the same name; pass a mapping from labels to models")
    return chosen | dict(find_forecaster(name) for name in NAIVE if name not in chosen)


def score(trials: Iterable[Trial]) -> dict[str, float]:
    """Errors and coverage pool all cells. The two distances are means over the origins."""
    table = pd.DataFrame(map(_score_one, trials))
    if table.empty:
        raise ValueError(
            "nothing to score: the last fifth has no posts, or there are none before it"
        )
    pooled = table.mul(table.cells, axis=0).sum() / table.cells.sum()
    distances = table[["mwd", "population_distance"]].mean()
    return pooled.to_dict() | distances.to_dict() | {"cells": int(table.cells.sum())}


def _score_one(trial: Trial) -> dict[str, float]:
    prediction, truth, _ = trial
    scores = {
        "mse": metrics.mse(prediction.mean, truth),
        "mwd": metrics.mwd(prediction.mean, truth),
        "population_distance": metrics.population_distance(prediction.mean, truth),
    }
    if prediction.offsets is not None:
        losses = [metrics.pinball(prediction.quantile(q), truth, q) for q in PINBALL_LEVELS]
        scores["coverage"] = metrics.coverage(*prediction.interval(0.9), truth)
        scores["pinball"] = float(np.mean(losses))
    return scores | {"cells": int((~np.isnan(truth)).sum())}
