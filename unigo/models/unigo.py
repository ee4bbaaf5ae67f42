"""The paper's model (Eq. 9 to 18), a deeper reading of it, and its ablation without coarsening."""

from typing import Any

import torch
from torch import Tensor, nn

from unigo.datasets.windows import STEPS_IN, STEPS_OUT
from unigo.models.base import Batch, Model, masked_mean
from unigo.models.skeleton import MeanLayer, Skeleton, sharpening_loss


class UniGO(Model):
    """Embed each node's last 10 steps, evolve them on a skeleton, and refine to 90 steps."""

    def __init__(
        self,
        width: int = 64,
        supernodes: int = 50,
        heads: int = 4,
        layers: int = 3,
        kl_weight: float = 0.001,
        dropout: float = 0.0,
    ) -> None:
        super().__init__(
            width=width,
            supernodes=supernodes,
            heads=heads,
            layers=layers,
            kl_weight=kl_weight,
            dropout=dropout,
        )
        self.encoder = MeanLayer(STEPS_IN, width)
        self.skeleton = Skeleton(width, STEPS_OUT, supernodes, heads, layers)
        self.from_node = nn.Linear(width + STEPS_IN, width)
        self.from_skeleton = nn.Linear(STEPS_OUT, width)
        self.dropout = nn.Dropout(dropout)
        self.refiner = nn.Linear(2 * width, STEPS_OUT)

    def embed(self, batch: Batch) -> Tensor:
        return self.encoder(batch.centred, batch.graph.mean(batch.centred)).relu()  # Eq. 9

    def forecast_and_assignment(self, batch: Batch) -> tuple[Tensor, Tensor]:
        x = self.embed(batch)
        assignment = self.skeleton.assign(x)  # Eq. 10 to 12
        restored = self.skeleton(x, assignment, batch)  # Eq. 13 to 16
        own = self.from_node(torch.cat([x, batch.centred], 1))
        joined = torch.cat([own, self.from_skeleton(restored)], 1).relu()
        return self.refiner(self.dropout(joined)).sigmoid(), assignment  # Eq. 17

    def forward(self, batch: Batch) -> Tensor:
        return self.forecast_and_assignment(batch)[0]

    def loss(self, batch: Batch, progress: float) -> Tensor:
        forecast, assignment = self.forecast_and_assignment(batch)
        kl = sharpening_loss(assignment, batch.sizes)
        mse = masked_mean(torch.square, forecast, batch.targets)
        return self.config["kl_weight"] * kl + mse  # Eq. 18

    def prepare(self, batch: Batch) -> None:
        self.skeleton.assign.start_from(self.embed(batch))


class UniGOWithDeepEmbedding(UniGO):
    """Eq. 9 read as a stack of `layers` layers, so that a node sees as far as in a baseline."""

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        width = self.config["width"]
        layers = self.config["layers"]
        self.further = nn.ModuleList(MeanLayer(width, width) for _ in range(layers - 1))

    def embed(self, batch: Batch) -> Tensor:
        x = super().embed(batch)
        for layer in self.further:
            x = layer(x, batch.graph.mean(x)).relu()
        return x


class UniGOWithoutCoarsening(Model):
    """UniGO_c: Eq. 9, 14 and 15 on the graph itself, with no skeleton and no refinement."""

    def __init__(self, width: int = 64, layers: int = 3) -> None:
        super().__init__(width=width, layers=layers)
        widths = [STEPS_IN] + [width] * layers
        self.layers = nn.ModuleList(MeanLayer(inputs, width) for inputs in widths)
        self.expand = nn.Linear(width, STEPS_OUT)

    def forward(self, batch: Batch) -> Tensor:
        h = batch.centred
        for layer in self.layers:
            h = layer(h, batch.graph.mean(h)).relu()
        return self.expand(h).sigmoid()
