"""Two graph ODEs: NDCN (Zang and Wang, 2020) and ODNET (Lv et al., 2023)."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import hardtanh
from torchdiffeq import odeint

from unigo.datasets.windows import STEPS_IN, STEPS_OUT
from unigo.models.base import Batch, Model, masked_mean, mlp
from unigo.models.sparse import Graph

STEP = 0.1  # of ODE time, for each forecast step


def integrate(velocity: Callable[[Tensor], Tensor], start: Tensor, steps: int) -> list[Tensor]:
    """The states after 1 to `steps` Euler steps."""
    # odeint writes into one tensor, whose whole gradient is then copied at every step. A call for
    # each step keeps the cost linear in the number of steps.
    times = start.new_tensor([0, STEP])
    states = [start]
    for _ in range(steps):
        states.append(odeint(lambda _, h: velocity(h), states[-1], times, method="euler")[1])
    return states[1:]


class NDCN(Model):
    """dH/dt = ReLU(L H W + b), with the normalised Laplacian L, trained on absolute error."""

    weight_decay = 1e-3

    def __init__(self, width: int = 20) -> None:
        super().__init__(width=width)
        self.encoder = mlp(STEPS_IN, width, width, activation=nn.Tanh)
        self.dynamics = nn.Linear(width, width)
        self.decoder = nn.Linear(width, 1)

    def states(self, batch: Batch) -> Tensor:
        def velocity(h: Tensor) -> Tensor:
            return self.dynamics(batch.graph.laplacian(h)).relu()

        return torch.stack(integrate(velocity, self.encoder(batch.centred), STEPS_OUT))

    def unclipped(self, batch: Batch) -> Tensor:
        return self.decoder(self.states(batch))[..., 0].T

    def forward(self, batch: Batch) -> Tensor:
        return self.unclipped(batch).clamp(0, 1)

    def loss(self, batch: Batch, progress: float) -> Tensor:
        return masked_mean(torch.abs, self.unclipped(batch), batch.targets)


class ODNET(Model):
    """dh_i/dt = mean_j φ(s_ij)(h_j − h_i) + δ·h_i(1 − h_i²).

    s is cosine similarity, moved to [0, 1]. φ is bounded confidence: `attraction`·s above `high`,
    s in between, and `repulsion`·(1 − s) below `low`.
    """

    def __init__(
        self,
        width: int = 64,
        low: float = 0.4,
        high: float = 0.8,
        attraction: float = 1.4,
        repulsion: float = 0.0,
    ) -> None:
        super().__init__(
            width=width, low=low, high=high, attraction=attraction, repulsion=repulsion
        )
        self.encoder = nn.Linear(STEPS_IN, width)
        self.stability = nn.Parameter(torch.zeros(()))
        self.decoder = nn.Linear(width, 1)

    def velocity(self, h: Tensor, graph: Graph, delta: Tensor | float) -> Tensor:
        config = self.config
        squares = h * h
        s = (1 + graph.dots(h * (squares.sum(1, keepdim=True) + 1e-12).rsqrt())) / 2
        close = (s > config["high"]).float()
        far = (s < config["low"]).float()
        slope = 1 + (config["attraction"] - 1) * close - (1 + config["repulsion"]) * far
        phi = (slope * s + config["repulsion"] * far) * graph.shares
        # Without a cap, Euler steps of the cubic overshoot from a large h, and run to infinity.
        capped = hardtanh(squares, 0, 1 / STEP)  # a clamp, with a quicker gradient
        total = graph.sum(torch.ones_like(h[:, :1]), phi)
        return graph.sum(h, phi) + h * (delta - total - delta * capped)

    def forward(self, batch: Batch) -> Tensor:
        velocity = partial(self.velocity, graph=batch.graph, delta=self.stability.sigmoid())
        states = integrate(velocity, self.encoder(batch.centred), STEPS_OUT)
        return torch.cat([self.decoder(h) for h in states], 1).sigmoid()
