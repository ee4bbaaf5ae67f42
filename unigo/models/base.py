"""What every neural model takes, and what the training loop asks of it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from unigo.datasets.windows import Example, recent_steps
from unigo.models.devices import torch_threads
from unigo.models.sparse import Graph


class Batch:
    """Graphs of any sizes side by side, as one graph with no edges between them."""

    def __init__(self, examples: Sequence[Example], device: torch.device | str = "cpu") -> None:
        def stack(arrays: list) -> Tensor:
            stacked = torch.from_numpy(np.concatenate(arrays, dtype=np.float32)).contiguous()
            return stacked.to(device, non_blocking=True)  # or each batch would wait for the last

        self.sizes = [len(example.inputs) for example in examples]
        self.origins = [example.origin for example in examples]
        self.graph = Graph(_block_diagonal([e.adjacency for e in examples]), torch.device(device))
        self.inputs = stack([example.inputs for example in examples])
        if examples[0].targets is not None:
            self.targets = stack([example.targets for example in examples])

    @property
    def centred(self) -> Tensor:
        """Opinions on [−1, 1], which every model learns from faster than from [0, 1]."""
        return 2 * self.inputs - 1


def _block_diagonal(matrices: list[sparse.csr_array]) -> sparse.csr_array:
    return matrices[0] if len(matrices) == 1 else sparse.block_diag(matrices, format="csr")


def masked_mean(error: Any, predicted: Tensor, targets: Tensor) -> Tensor:
    """The mean of `error(predicted − targets)` over the targets that are not NaN."""
    if predicted.shape != targets.shape:
        raise ValueError(f"predicted {predicted.shape} and targets {targets.shape} differ in shape")
    is_observed = ~targets.isnan()
    residuals = torch.where(is_observed, predicted - targets, 0)
    return error(residuals).sum() / is_observed.sum().clamp(min=1)


def mlp(*widths: int, activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    """Linear layers through these widths, with the activation between them."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), activation()]
    return nn.Sequential(*layers[:-1])


class Outlook(NamedTuple):
    """A model's forecast at its own leads (steps ahead). The rest is as `Prediction` has it."""

    leads: np.ndarray
    mean: np.ndarray  # leads × nodes
    offsets: np.ndarray | None = None
    correlation: np.ndarray | None = None
    stretch: np.ndarray | None = None


class Model(nn.Module):
    """`model(batch)` is the forecast, nodes × 90. `config` is enough to build the model again."""

    weight_decay = 0.0

    def __init__(self, **config: Any) -> None:
        super().__init__()
        self.config = config

    @torch.no_grad()
    @torch_threads()
    def output(self, example: Example) -> Any:
        """What the model gives for one graph, on its own device and without gradients."""
        return self.eval()(Batch([example], next(self.parameters()).device))

    def outlook(self, past: np.ndarray, adjacency: sparse.csr_array) -> Outlook:
        """The forecast from a history of steps × nodes on [0, 1], with NaN for silence."""
        example = Example(adjacency, recent_steps(past), origin=len(past))
        mean = self.output(example).T.cpu().numpy()
        return Outlook(np.arange(1, len(mean) + 1), mean)

    def prepare(self, batch: Batch) -> None:
        """Set starting weights from data, before the first update."""

    def loss(self, batch: Batch, progress: float) -> Tensor:
        """What training minimises. `progress` runs from 0 to 1 over the schedule."""
        return self.error(batch)

    def error(self, batch: Batch) -> Tensor:
        """What validation measures."""
        return masked_mean(torch.square, self(batch), batch.targets)
