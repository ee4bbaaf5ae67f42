"""UniGO with gated ties: learn who hears whom from the gap between them, and roll that forward.

It is told that opinions move to a weighted mean of a node's own, its neighbours' and its first.
It learns some gates, which turn a gap into a weight, some levels of stubbornness, and how to tell
from a history which of them a node has.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from unigo.datasets.windows import STEPS_IN, STEPS_OUT
from unigo.models.base import Batch, Model, masked_mean, mlp
from unigo.models.skeleton import Assignment, MeanLayer, averaging
from unigo.models.sparse import Graph

BINS = 100  # a gate is a table, with a weight for each gap from 0 to 1
TAUGHT_ROUNDS = 10  # gradients through later rounds would triple their cost
REPLAY_WEIGHT = 0.002
SHOWN = [0, 1, 2, 4, 7, 11, 17, 26, 40, 60, 90]  # the rounds that the refiner sees


def step(x: Tensor, graph: Graph, gate: Callable[[Tensor], Tensor]) -> Tensor:
    """x_i + Σ_j w_ij (x_j − x_i) / (1 + Σ_j w_ij), where `gate` gives w from each gap's bin."""
    speakers, listeners = graph.edge_index
    gaps = x.index_select(0, speakers) - x.index_select(0, listeners)
    weights = gate((BINS * gaps.detach().abs()).int().clamp(0, BINS))
    shape = len(x), *weights.shape[1:]
    pull = x.new_zeros(shape).index_add_(0, listeners, weights * gaps)
    return x.addcdiv(pull, x.new_ones(shape).index_add_(0, listeners, weights))


class Reading(NamedTuple):
    """What the network makes of a history, with a row per node."""

    state: Tensor
    gate: Tensor  # BINS + 1 columns
    stubbornness: Tensor
    misfit: Tensor  # the log error of replaying the history, with the gates that it chose


class UniGOGated(Model):
    """Replay the history with each gate and stubbornness, mix those that fit, and run 90 steps.

    To ablate it: `sees_gaps=False`, `rounds=1` or `supernodes=0`.
    """

    def __init__(
        self,
        width: int = 64,
        gates: int = 12,
        levels: int = 6,
        supernodes: int = 8,
        rounds: int = STEPS_OUT,
        sees_gaps: bool = True,
    ) -> None:
        super().__init__(
            width=width,
            gates=gates,
            levels=levels,
            supernodes=supernodes,
            rounds=rounds,
            sees_gaps=sees_gaps,
        )
        self.shapes = mlp(1, 32, gates, activation=nn.Tanh)
        self.levels = nn.Parameter(torch.linspace(-1, 0.5, levels))
        self.layers = nn.ModuleList(MeanLayer(n, width) for n in (2 * STEPS_IN - 1, width))
        self.assign = Assignment(width, supernodes, heads=1) if supernodes else None
        self.digest = nn.Linear(2 * (width + gates + 1), width)
        self.decide = nn.Linear(width, 4 + 2 * gates + 1)
        self.refiner = mlp(width + len(SHOWN), width, STEPS_OUT)
        self.reliance = nn.Linear(width, 1)

    def gates(self) -> Tensor:
        """Each gate's weight for each gap, BINS + 1 × gates. They start as random curves."""
        gaps = (torch.arange(BINS + 1, device=self.digest.weight.device)[:, None] + 0.5) / BINS
        return (8 * self.shapes(16 * gaps * self.config["sees_gaps"] - 4)).sigmoid()

    def embed(self, batch: Batch) -> Tensor:
        h = torch.cat([batch.centred, (10 * batch.inputs.diff()).asinh()], 1)
        for layer in self.layers:
            h = layer(h, batch.graph.mean(h)).relu()
        return h

    def replay(self, batch: Batch, gates: Tensor, levels: Tensor) -> Tensor:
        """The log of the mean squared error in each node's moves, nodes × gates × levels."""
        x, strength = batch.inputs[..., None], batch.graph.weights[:, None, None]

        def gate(bins: Tensor) -> Tensor:
            return strength * gates.index_select(0, bins.flatten()).unflatten(0, bins.shape[:2])

        moved = step(x[:, :-1], batch.graph, gate)
        miss, back = moved - x[:, 1:], x[:, :1] - moved
        # The mean of (miss + level · back)², multiplied out, as that is far smaller in memory.
        a, b, c = (term.mean(1)[..., None] for term in (miss * miss, miss * back, back * back))
        return (a + levels * (2 * b + levels * c) + 1e-5).log()

    def read(self, batch: Batch) -> Reading:
        h, gates, levels = self.embed(batch), self.gates(), (3 * self.levels).sigmoid()
        pool = averaging(self.assign(h), batch) if self.assign else nn.Identity()
        misfits = self.replay(batch, gates, levels)
        by_gate = misfits.detach().amin(2)
        best = by_gate.amin(1, keepdim=True)
        h = torch.cat([h, (by_gate - best) / 2, best / 4 + 2], 1)
        h = self.digest(torch.cat([h, pool(h)], 1)).relu()
        trust, prior, other, doubt = self.decide(h).split([4, *[gates.shape[1]] * 2, 1], 1)
        # A node weighs its own evidence, that of one and two ties away, and the skeleton's.
        own = misfits.detach().flatten(1) - best
        views = own, (near := batch.graph.mean(own)), batch.graph.mean(near), 20 * pool(own)
        against = (trust.clamp(max=4).exp()[:, None] @ torch.stack(views, 1)).view_as(misfits)
        chosen = (prior[..., None] - against).flatten(1).softmax(1).view_as(misfits)
        # Under noise, the gate that gives the best mean forecast is not the true one.
        used = chosen.sum(2).lerp(other.softmax(1), (doubt - 2).sigmoid())
        return Reading(h, used @ gates.T, chosen.sum(1) @ levels, (chosen * misfits).sum((1, 2)))

    def roll_out(self, batch: Batch, reading: Reading) -> Tensor:
        """Nodes × 90. Steps past the last round hold its opinions."""
        graph, tables = batch.graph, reading.gate.flatten()
        rows, first, path = graph.edge_index[1] * (BINS + 1), batch.inputs[:, 0], []

        def gate(bins: Tensor) -> Tensor:
            return graph.weights * tables.index_select(0, rows + bins)

        x = batch.inputs[:, -1]
        for done in range(self.config["rounds"]):
            with torch.set_grad_enabled(torch.is_grad_enabled() and done < TAUGHT_ROUNDS):
                path.append(x := step(x, graph, gate).lerp(first, reading.stubbornness))
        path += [x.detach()] * (STEPS_OUT - len(path))
        taught = torch.stack(path[: min(TAUGHT_ROUNDS, self.config["rounds"])], 1)
        later, last = torch.stack(path, 1).detach()[:, taught.shape[1] :], taught[:, -1:]
        return torch.cat([taught, later + (last - last.detach())], 1)  # they teach the last one

    def refine(self, batch: Batch, reading: Reading) -> Tensor:
        now = batch.inputs[:, -1:]
        path = torch.cat([now, self.roll_out(batch, reading)], 1)
        shown = torch.stack([path[:, done] for done in SHOWN], 1)
        correction = self.refiner(torch.cat([reading.state, 2 * shown - 1], 1)) / 10
        return now.lerp(path[:, 1:], (self.reliance(reading.state) + 2).sigmoid()) + correction

    def forward(self, batch: Batch) -> Tensor:
        return self.refine(batch, self.read(batch)).clamp(0, 1)

    def loss(self, batch: Batch, progress: float) -> Tensor:
        reading = self.read(batch)
        mse = masked_mean(torch.square, self.refine(batch, reading), batch.targets)
        return mse + REPLAY_WEIGHT * reading.misfit.mean()

    def prepare(self, batch: Batch) -> None:
        if self.assign:
            self.assign.start_from(self.embed(batch))
