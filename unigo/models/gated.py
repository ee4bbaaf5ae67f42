"""UniGO with gated ties: learn a tie's weight from its gap in opinion, and roll that step forward.

It is told that opinions move to a weighted mean of a node's own, its neighbours' and its first.
It learns some gates, which turn a gap into a weight, some levels of stubbornness, and how to infer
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
BACKPROP_ROUNDS = 10  # truncated backpropagation through time; all 90 would cost three times more
ONE_STEP_WEIGHT = 0.002  # of the log one-step error, in the loss
REFINER_ROUNDS = [0, 1, 2, 4, 7, 11, 17, 26, 40, 60, 90]  # those that the refiner takes as input


def step(x: Tensor, graph: Graph, gate: Callable[[Tensor], Tensor]) -> Tensor:
    """x_i + Σ_j w_ij (x_j − x_i) / (1 + Σ_j w_ij), where `gate` gives w from each gap's bin."""
    speakers, listeners = graph.edge_index
    gaps = x.index_select(0, speakers) - x.index_select(0, listeners)
    weights = gate((BINS * gaps.detach().abs()).int().clamp(0, BINS))
    shape = len(x), *weights.shape[1:]
    weighted_gaps = x.new_zeros(shape).index_add_(0, listeners, weights * gaps)
    total_weights = x.new_ones(shape).index_add_(0, listeners, weights)
    return x.addcdiv(weighted_gaps, total_weights)


class InferredRule(NamedTuple):
    """What the network infers from a history, with a row per node."""

    state: Tensor  # the hidden features
    gate: Tensor  # BINS + 1 columns
    stubbornness: Tensor
    log_error: Tensor  # of one-step forecasts of the history, with the gates that it chose


class UniGOGated(Model):
    """Test each gate and stubbornness on the history, mix those that fit, and run 90 steps.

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
        # Stored weights are filed under these attributes' names.
        self.shapes = mlp(1, 32, gates, activation=nn.Tanh)
        self.levels = nn.Parameter(torch.linspace(-1, 0.5, levels))
        self.layers = nn.ModuleList(MeanLayer(n, width) for n in (2 * STEPS_IN - 1, width))
        self.assign = Assignment(width, supernodes, heads=1) if supernodes else None
        self.digest = nn.Linear(2 * (width + gates + 1), width)
        self.decide = nn.Linear(width, 4 + 2 * gates + 1)
        self.refiner = mlp(width + len(REFINER_ROUNDS), width, STEPS_OUT)
        self.reliance = nn.Linear(width, 1)

    def gates(self) -> Tensor:
        """Each gate's weight for each gap, BINS + 1 × gates. They start as random curves."""
        gaps = (torch.arange(BINS + 1).to(self.digest.weight)[:, None] + 0.5) / BINS
        return (8 * self.shapes(16 * gaps * self.config["sees_gaps"] - 4)).sigmoid()

    def embed(self, batch: Batch) -> Tensor:
        h = torch.cat([batch.centred, (10 * batch.inputs.diff()).asinh()], 1)
        for layer in self.layers:
            h = layer(h, batch.graph.mean(h)).relu()
        return h

    def log_errors(self, batch: Batch, gates: Tensor, levels: Tensor) -> Tensor:
        """The log MSE of one-step forecasts of the history, nodes × gates × levels."""
        x = batch.inputs[..., None]
        tie_weights = batch.graph.weights[:, None, None]

        def gate(bins: Tensor) -> Tensor:
            return tie_weights * gates.index_select(0, bins.flatten()).unflatten(0, bins.shape[:2])

        moved = step(x[:, :-1], batch.graph, gate)
        residual = moved - x[:, 1:]
        to_anchor = x[:, :1] - moved
        # The mean of (residual + level · to_anchor)², multiplied out to save memory.
        terms = residual * residual, residual * to_anchor, to_anchor * to_anchor
        a, b, c = (term.mean(1)[..., None] for term in terms)
        return (a + levels * (2 * b + levels * c) + 1e-5).log()

    def infer(self, batch: Batch) -> InferredRule:
        """Each node's mixture of the gates and the levels, by a softmax over their log errors."""
        h = self.embed(batch)
        gates = self.gates()
        levels = (3 * self.levels).sigmoid()
        pool = averaging(self.assign(h), batch) if self.assign else nn.Identity()
        log_errors = self.log_errors(batch, gates, levels)
        by_gate = log_errors.detach().amin(2)
        least = by_gate.amin(1, keepdim=True)
        h = torch.cat([h, (by_gate - least) / 2, least / 4 + 2], 1)
        h = self.digest(torch.cat([h, pool(h)], 1)).relu()
        sizes = [4, gates.shape[1], gates.shape[1], 1]
        source_logits, prior_logits, free_logits, blend_logit = self.decide(h).split(sizes, 1)

        # Four sources of evidence: the node, those one and two ties away, and the skeleton.
        own = log_errors.detach().flatten(1) - least
        neighbours = batch.graph.mean(own)
        sources = own, neighbours, batch.graph.mean(neighbours), 20 * pool(own)
        source_weights = source_logits.clamp(max=4).exp()[:, None]
        penalty = (source_weights @ torch.stack(sources, 1)).view_as(log_errors)
        mixture = (prior_logits[..., None] - penalty).flatten(1).softmax(1).view_as(log_errors)

        # Under noise, the true gate does not give the best mean forecast, so others may blend in.
        gate_shares = mixture.sum(2).lerp(free_logits.softmax(1), (blend_logit - 2).sigmoid())
        return InferredRule(
            state=h,
            gate=gate_shares @ gates.T,
            stubbornness=mixture.sum(1) @ levels,
            log_error=(mixture * log_errors).sum((1, 2)),
        )

    def roll_out(self, batch: Batch, rule: InferredRule) -> Tensor:
        """Nodes × 90. Steps past the last round hold its opinions."""
        graph = batch.graph
        tables = rule.gate.flatten()
        table_starts = graph.edge_index[1] * (BINS + 1)  # of each tie's listener

        def gate(bins: Tensor) -> Tensor:
            return graph.weights * tables.index_select(0, table_starts + bins)

        anchors = batch.inputs[:, 0]
        x = batch.inputs[:, -1]
        path = []
        for done in range(self.config["rounds"]):
            with torch.set_grad_enabled(torch.is_grad_enabled() and done < BACKPROP_ROUNDS):
                x = step(x, graph, gate).lerp(anchors, rule.stubbornness)
            path.append(x)
        path += [x.detach()] * (STEPS_OUT - len(path))
        early = torch.stack(path[: min(BACKPROP_ROUNDS, self.config["rounds"])], 1)
        late = torch.stack(path, 1).detach()[:, early.shape[1] :]
        # A straight-through estimator: the late steps' gradients go to the last early step.
        last = early[:, -1:]
        return torch.cat([early, late + (last - last.detach())], 1)

    def refine(self, batch: Batch, rule: InferredRule) -> Tensor:
        """The roll-out, shrunk towards the last step, plus a learned correction."""
        now = batch.inputs[:, -1:]
        path = torch.cat([now, self.roll_out(batch, rule)], 1)
        samples = torch.stack([path[:, done] for done in REFINER_ROUNDS], 1)
        correction = self.refiner(torch.cat([rule.state, 2 * samples - 1], 1)) / 10
        return now.lerp(path[:, 1:], (self.reliance(rule.state) + 2).sigmoid()) + correction

    def forward(self, batch: Batch) -> Tensor:
        return self.refine(batch, self.infer(batch)).clamp(0, 1)

    def loss(self, batch: Batch, progress: float) -> Tensor:
        rule = self.infer(batch)
        mse = masked_mean(torch.square, self.refine(batch, rule), batch.targets)
        return mse + ONE_STEP_WEIGHT * rule.log_error.mean()

    def prepare(self, batch: Batch) -> None:
        if self.assign:
            self.assign.start_from(self.embed(batch))
