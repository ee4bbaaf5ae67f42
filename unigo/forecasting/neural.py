"""Forecasts from trained networks. Torch is imported at the first of them."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from unigo.datasets.summaries import summarise
from unigo.datasets.windows import Example, recent_steps
from unigo.forecasting.prediction import Past, Prediction, along_horizon, hold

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


def output_of(model: "Model", example: Example) -> Any:
    """What `model` gives for one graph, on the model's own device and without gradients."""
    import torch

    from unigo.models.base import Batch

    with torch.no_grad():
        return model.eval()(Batch([example], next(model.parameters()).device))


def from_model(model: "Model", past: Past, horizon: int) -> Prediction:
    """The forecast of any trained model."""
    from unigo.models.posts import UniGOPosts

    if isinstance(model, UniGOPosts):
        mean, offsets = output_of(
            model, Example(past.adjacency, summarise(past.values, past.adjacency))
        )
        at_leads = mean.T.clamp(0, 1).cpu().numpy()
        uncrossed = np.sort(offsets.cpu().numpy()).T
        return Prediction(along_horizon(at_leads, horizon), uncrossed)
    example = Example(past.adjacency, recent_steps(past.values), origin=len(past.values))
    # The paper's models end at 90 steps, by which it takes opinions to be at equilibrium.
    return Prediction(hold(output_of(model, example).T.cpu().numpy(), horizon))


def unigo(past: Past, horizon: int) -> Prediction:
    """The paper's model, pretrained on UniSyn. It sees the last 10 steps."""
    return from_model(shipped("unigo", past.device), past, horizon)


def unigo_posts(past: Past, horizon: int) -> Prediction:
    """The network pretrained on simulated posts. It sees the whole history."""
    return from_model(shipped("unigo-posts", past.device), past, horizon)
