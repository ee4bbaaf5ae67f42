"""Forecasts from trained networks. Torch is imported at the first of them."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from unigo.forecasting.prediction import LEADS, LEVELS, Past, Prediction, along_horizon, interpolate

if TYPE_CHECKING:
    from unigo.models.base import Model

WEIGHTS = Path(__file__).parent.parent / "weights"


def weights_file(name: str) -> Path:
    return WEIGHTS / f"{name}.safetensors"


@cache
def shipped(name: str, device: str | None = None) -> "Model":
    """A model with the weights that come with the package."""
    from unigo.models.catalogue import load_model

    return load_model(weights_file(name), device)


def from_model(model: "Model", past: Past, horizon: int) -> Prediction:
    """The forecast of any trained model. Past its last lead, its last forecast is held."""
    leads, mean, levels, offsets = model.outlook(past.values, past.adjacency)
    if levels is not None and offsets is not None:
        by_lead = interpolate(offsets, levels, LEVELS).swapaxes(0, 1)
        offsets = interpolate(by_lead, leads, LEADS).swapaxes(0, 1)
    return Prediction(along_horizon(mean, horizon, leads), offsets)


def from_shipped(name: str, past: Past, horizon: int) -> Prediction:
    return from_model(shipped(name, past.device), past, horizon)


def unigo_posts(past: Past, horizon: int) -> Prediction:
    """The network pretrained on simulated posts. It sees the whole history."""
    return from_model(shipped("unigo-posts", past.device), past, horizon)
