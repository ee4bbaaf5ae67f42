"""Neural models by name: build them, save them and load them."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch

from unigo.checks import choose
from unigo.models.base import Model
from unigo.models.devices import pick_device, seeded
from unigo.storage import load_arrays, save_arrays

# As import paths, since torch-geometric takes seconds to import and a forecast does not need it.
MODELS = {
    "gcn": "models.baselines.gnns:GCN",
    "gat": "models.baselines.gnns:GAT",
    "gin": "models.baselines.gnns:GIN",
    "graphsage": "models.baselines.gnns:GraphSAGE",
    "edgeconv": "models.baselines.gnns:EdgeConv",
    "sgc": "models.baselines.gnns:SGC",
    "odnet": "models.baselines.odes:ODNET",
    "ndcn": "models.baselines.odes:NDCN",
    "sinn": "models.baselines.sinn:SINN",
    "disknet": "models.baselines.disknet:DiskNet",
    "unigo-c": "models.unigo:UniGOWithoutCoarsening",
    "unigo": "models.unigo:UniGO",
    "unigo-deep": "models.unigo:UniGOWithDeepEmbedding",
    "unigo-gated": "models.gated:UniGOGated",
    "unigo-posts": "posts_network.network:UniGOPosts",
}


def build(name: str, *, seed: int = 0, **config: Any) -> Model:
    """An untrained model."""
    model_class = resolve_name(f"unigo.{choose('model', name, MODELS)}")
    with seeded(seed):
        return model_class(**config).float()  # whatever torch's default type is


def describe(model: Model) -> dict[str, Any]:
    """The name and configuration from which `build` makes this model."""
    names = {path.partition(":")[2]: name for name, path in MODELS.items()}
    return {"model": names.get(type(model).__name__, type(model).__name__), "config": model.config}


def as_arrays(tensors: Mapping[str, torch.Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def as_tensors(arrays: Mapping[str, np.ndarray]) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


def save_model(model: Model, path: str | PathLike[str], **about: Any) -> None:
    """Write the weights alone, with `about` as a record of where they came from."""
    save_arrays(Path(path), as_arrays(model.state_dict()), describe(model) | about)


def load_model(path: str | PathLike[str], device: str | torch.device | None = None) -> Model:
    """The model in a weights file, or the best one in a training checkpoint."""
    arrays, about = load_arrays(Path(path))
    if "model" not in about:
        raise ValueError(f"{path} holds no model")
    model = build(about["model"], **about["config"])
    # A checkpoint's other arrays are named "latest/…" and "adam/…".
    weights = {name: array for name, array in arrays.items() if "/" not in name}
    try:
        model.load_state_dict(as_tensors(weights))
    except RuntimeError as error:
        raise ValueError(f"{path} does not fit a {about['model']} model: {error}") from error
    return model.to(pick_device(device)).eval()
