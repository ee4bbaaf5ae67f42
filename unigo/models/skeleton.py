"""UniGO's body: coarsen the graph, evolve its skeleton, and lift the result back (Eq. 10 to 16).

N nodes, K supernodes, H heads. Nothing here is N × N, and graphs in a batch never mix.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from unigo.models.base import Batch

TINY = 1e-12


class MeanLayer(nn.Module):
    """h_i ← W₁ h_i + W₂ · mean of h_j over i's neighbours: Eq. 9 on nodes, Eq. 14 on supernodes."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.own = nn.Linear(inputs, outputs)
        self.neighbours = nn.Linear(inputs, outputs, bias=False)

    def forward(self, h: Tensor, neighbour_mean: Tensor) -> Tensor:
        return self.own(h) + self.neighbours(neighbour_mean)


class Assignment(nn.Module):
    """Each node's soft membership of the supernodes: S, N × K (Eq. 10 to 12)."""

    def __init__(self, width: int, supernodes: int, heads: int, tau: float = 1.0) -> None:
        super().__init__()
        self.tau = tau
        self.keys = nn.Parameter(torch.randn(heads, supernodes, width) / width**0.5)
        self.mix = nn.Parameter(torch.full((heads, 1), 4 / heads))

    def forward(self, x: Tensor) -> Tensor:
        heads, supernodes, _ = self.keys.shape
        keys = self.keys.flatten(0, 1)
        # 1 + ‖x − k‖² / τ as one product, without an N × HK × width array of differences.
        ones = torch.ones_like
        node_terms = torch.cat([x, x.square().sum(1, keepdim=True), ones(x[:, :1])], 1)
        key_norms = keys.square().sum(1, keepdim=True)
        key_terms = torch.cat([-2 * keys, ones(key_norms), key_norms + self.tau], 1) / self.tau
        d = (node_terms @ key_terms.T).clamp(min=1) ** (-(1 + self.tau) / 2)  # Eq. 10
        d = d.view(len(x), heads, supernodes)
        # Eq. 11 divides by the sum, and Eq. 12's 1 × 1 convolution is a weighted sum of heads.
        # Shares are near 1/K, so its weights are kept in units of K, or S would start uniform.
        scores = (d * (supernodes * self.mix / d.sum(2, keepdim=True))).sum(1)
        # Denormal numbers are slow, and a membership of e⁻³⁰ is as good as none.
        return (scores - scores.detach().amax(1, keepdim=True)).clamp(min=-30).softmax(1)

    @torch.no_grad()
    def start_from(self, x: Tensor) -> None:
        """Put each supernode's keys near one node, so that supernodes differ from the start."""
        chosen = x[torch.randint(len(x), (self.keys.shape[1],))]
        self.keys.copy_(chosen + 0.1 * x.std() * torch.randn_like(self.keys))


def sharpening_loss(assignment: Tensor, sizes: list[int]) -> Tensor:
    """Eq. 18's KL(P ‖ S), as a mean over nodes. P_ik ∝ S_ik² / Σ_j S_jk, as in MemPooling."""
    with torch.no_grad():
        sharp = torch.cat([s.square() / (s.sum(0) + TINY) for s in assignment.split(sizes)])
        sharp = sharp / sharp.sum(1, keepdim=True) + TINY
    return (sharp * (sharp.log() - (assignment + TINY).log())).sum(1).mean()


def averaging(assignment: Tensor, batch: Batch) -> Callable[[Tensor], Tensor]:
    """Eq. 13, 14 and 16 without weights: pool, average over the skeleton, and lift back."""
    neighbour_sums = batch.graph.sum(assignment)  # AS
    members = assignment.split(batch.sizes)
    pairs = zip(members, neighbour_sums.split(batch.sizes), strict=True)
    skeletons = [s.T @ a_s + 1e-6 for s, a_s in pairs]
    lifts = [
        s @ (skeleton / skeleton.sum(1, keepdim=True) / (s.sum(0) + 1e-4 * len(s)))
        for s, skeleton in zip(members, skeletons, strict=True)
    ]

    def average(x: Tensor) -> Tensor:
        parts = zip(lifts, members, x.split(batch.sizes), strict=True)
        return torch.cat([lift @ (s.T @ part) for lift, s, part in parts])

    return average


class Skeleton(nn.Module):
    """From node embeddings X to what each node's supernodes become, N × outputs."""

    def __init__(self, width: int, outputs: int, supernodes: int, heads: int, layers: int) -> None:
        super().__init__()
        self.assign = Assignment(width, supernodes, heads)
        self.pool = nn.Linear(width, width, bias=False)
        self.layers = nn.ModuleList(MeanLayer(width, width) for _ in range(layers))
        self.expand = nn.Linear(width, outputs)

    def coarsen(self, x: Tensor, assignment: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each graph's supernode features (K × width) and skeleton SᵀAS (K × K), stacked."""
        neighbour_sums = batch.graph.sum(assignment)  # AS
        by_graph = (each.split(batch.sizes) for each in (assignment, x, neighbour_sums))
        graphs = list(zip(*by_graph, strict=True))
        # Eq. 13, as a mean, so that it does not grow with N. The 1e-4 avoids 0 / 0.
        pooled = [s.T @ x / (s.sum(0)[:, None] + 1e-4 * len(s)) for s, x, _ in graphs]
        features = self.pool(torch.stack(pooled))
        return features, torch.stack([s.T @ a_s for s, _, a_s in graphs])

    def evolve(self, h: Tensor, skeleton: Tensor) -> Tensor:
        """Z, graphs × K × outputs."""
        shares = skeleton / (skeleton.sum(2, keepdim=True) + TINY)
        for layer in self.layers:
            h = layer(h, shares @ h).relu()  # Eq. 14
        return self.expand(h)  # Eq. 15

    def forward(self, x: Tensor, assignment: Tensor, batch: Batch) -> Tensor:
        evolved = self.evolve(*self.coarsen(x, assignment, batch))
        parts = zip(assignment.split(batch.sizes), evolved, strict=True)
        return torch.cat([s @ z for s, z in parts])  # Eq. 16
