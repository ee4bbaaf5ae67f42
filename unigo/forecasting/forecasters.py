"""Every forecaster by name."""

from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unigo.checks import choose
from unigo.dynamics.rule import Rule
from unigo.forecasting import neural, rollout
from unigo.forecasting.combination import alone, auto
from unigo.forecasting.naive import NAIVE
from unigo.forecasting.prediction import Forecaster, Past, Prediction

FORECASTERS: dict[str, Forecaster] = {
    "auto": auto,
    "unigo-posts": neural.unigo_posts,
    "rule": alone(rollout.rule),
    **{name: partial(neural.from_shipped, name) for name in ("unigo", "unigo-c", "unigo-gated")},
    **NAIVE,
}


def find_forecaster(model: Any, nodes: pd.Index, device: str | None) -> tuple[str, Forecaster]:
    """The name and the forecaster for anything that `forecast` takes as a model."""
    if isinstance(model, PathLike) or (isinstance(model, str) and model.endswith(".safetensors")):
        from unigo.models.catalogue import load_model

        return Path(model).stem, partial(neural.from_model, load_model(model, device))
    if hasattr(model, "estimate"):  # a `Fit`
        if model.estimate.own and not nodes.equals(model.panel.nodes):
            raise ValueError("this fit has a value for each of its own users; fit this panel anew")
        return "fit", alone(partial(rollout.from_fit, model.estimate))
    if isinstance(rule := getattr(model, "rule", model), Rule):  # the paper's fit has one
        return "given rule", alone(partial(rollout.from_rule, Rule(*rule.on(nodes))))
    if hasattr(model, "outlook"):
        return type(model).__name__, partial(neural.from_model, model)
    if callable(model):
        return getattr(model, "__name__", "function"), partial(_own, model)
    return model, choose("model", model, FORECASTERS)


def _own(function: Any, past: Past, horizon: int) -> Prediction:
    """A user's function, which may return its mean alone."""
    result = function(past, horizon)
    prediction = result if isinstance(result, Prediction) else Prediction(np.asarray(result, float))
    shape = horizon, past.values.shape[1]
    if prediction.mean.shape != shape or not np.isfinite(prediction.mean).all():
        raise ValueError(
            f"a forecaster must return finite numbers for horizon × nodes, here {shape}; "
            f"it gave shape {prediction.mean.shape}, with {np.isnan(prediction.mean).sum()} NaN"
        )
    return replace(prediction, mean=prediction.mean.clip(0, 1))
