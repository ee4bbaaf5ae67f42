"""Forecasts from trained networks. Torch is imported at the first of them."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from unigo.data.quantiles import interpolate
from unigo.forecasting.prediction import Past, Prediction, whole_leads

if TYPE_CHECKING:
    from unigo.models.base import Model, Outlook

WEIGHTS = Path(__file__).parent.parent / "weights"
_OUTLOOKS: WeakKeyDictionary = WeakKeyDictionary()  # every forecaster of a past needs the same one


def weights_file(name: str) -> Path:
    return WEIGHTS / f"{name}.safetensors"


@cache
def shipped(name: str, device: str | None = None) -> "Model":
    """A model with the weights that come with the package."""
    from unigo.models.catalogue import load_model

    return load_model(weights_file(name), device)


def from_model(model: "Model", past: Past, horizon: int) -> Prediction:
    """The forecast of any trained model. Past its last lead, its last forecast is held."""
    return _along(model.outlook(past.values, past.adjacency), horizon)


def from_shipped(name: str, past: Past, horizon: int) -> Prediction:
    return from_model(shipped(name, past.device), past, horizon)


def unigo_posts(past: Past, horizon: int) -> Prediction:
    """The network pretrained on simulated societies. It sees the whole history."""
    if past not in _OUTLOOKS:
        model = shipped("unigo-posts", past.device)
        _OUTLOOKS[past] = model.outlook(past.without_cycle, past.adjacency)
    prediction = _along(_OUTLOOKS[past], horizon)
    return replace(prediction, mean=(prediction.mean + past.cycle(len(prediction.mean))).clip(0, 1))


def _along(outlook: "Outlook", horizon: int) -> Prediction:
    return Prediction(
        interpolate(outlook.mean, outlook.leads, np.arange(whole_leads(horizon)) + 1),
        outlook.offsets,
        correlation=outlook.correlation,
        stretch=outlook.stretch,
        is_expected=outlook.offsets is not None,
    )
