"""DiskNet (Li et al., 2024): an ODE on a skeleton that is found in the hyperbolic disk."""

import numpy as np
import torch
from scipy import sparse
from scipy.cluster.vq import kmeans2
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh
from torch import Tensor, nn

from unigo.datasets.windows import STEPS_IN, STEPS_OUT
from unigo.models.base import Batch, Model, masked_mean, mlp
from unigo.models.baselines.odes import integrate
from unigo.models.sparse import Graph

DEGREE_GROUPS = 5
REFINERS_ONLY_FROM = 5 / 6  # the authors' last 10 epochs of 60
EDGE_OF_DISK = 1 - 1e-5


def angular_ranks(adjacency: sparse.csr_array) -> np.ndarray:
    """Each node's place around the disk, by a spectral layout of one component after another."""
    adjacency = adjacency + adjacency.T
    count, component = connected_components(adjacency)
    angle = np.zeros(len(component))
    for members in (np.flatnonzero(component == c) for c in range(count)):
        if len(members) > 4:
            part = adjacency[members][:, members]
            scale = sparse.diags_array(part.sum(axis=1) ** -0.5)
            start = np.random.default_rng(0).random(len(members))
            _, vectors = eigsh(scale @ part @ scale, k=3, which="LA", v0=start)
            angle[members] = np.arctan2(vectors[:, 0], vectors[:, 1])
    return np.argsort(np.lexsort([angle, component]))


def _disk_points(ranks: np.ndarray, degree: Tensor) -> Tensor:
    """Places in the Poincaré disk: evenly around it by rank, with hubs near its centre."""
    nodes = len(ranks)
    radius = (nodes / degree).log().clamp(0)
    angle = torch.tensor(2 * np.pi * ranks / nodes)
    direction = torch.stack([angle.cos(), angle.sin()], 1)
    return (radius / radius.max() / 2).tanh()[:, None] * direction


def _degree_groups(degree: Tensor) -> Tensor:
    """Each node's cluster, by k-means on the logarithms of the degrees."""
    logs = degree.log().double().numpy()
    starts = np.unique(np.quantile(logs, np.linspace(0, 1, DEGREE_GROUPS), method="nearest"))
    _, groups = kmeans2(logs, starts, minit="matrix")
    return torch.tensor(groups)


def reconstruction_error(assignment: Tensor, skeleton: Tensor, graph: Graph) -> Tensor:
    """‖A − SᵀS‖ (Frobenius) without an N × N array."""
    overlap = (assignment @ assignment.T).square().sum()
    return (graph.weights.square().sum() - 2 * skeleton.trace() + overlap).sqrt()


def _tangent(points: Tensor) -> Tensor:
    """The logarithmic map at the disk's centre."""
    norms = points.norm(dim=1, keepdim=True).clamp(1e-9)
    return norms.clamp(max=EDGE_OF_DISK).atanh() * points / norms


def _encoder() -> nn.Module:
    return nn.Sequential(mlp(2, 8, 8, activation=nn.Tanh), nn.ReLU(), nn.LayerNorm(8))


class DiskNet(Model):
    """Tied to one graph. Its batches hold one window each."""

    points: Tensor
    groups: Tensor
    moments: Tensor

    def __init__(self, nodes: int, supernodes: int = 50, warm_up: int = 3000) -> None:
        super().__init__(nodes=nodes, supernodes=supernodes, warm_up=warm_up)
        self.register_buffer("points", torch.zeros(nodes, 2))
        self.register_buffer("groups", torch.zeros(nodes, dtype=torch.int64))
        self.register_buffer("moments", torch.tensor([0.0, 1.0]))
        self.centres = nn.Parameter(torch.zeros(min(supernodes, nodes), 2))
        self.encode_nodes = _encoder()
        self.encode_centres = _encoder()
        self.gather = mlp(1, 8, 1)
        self.start = mlp(STEPS_IN, 16, 1)
        self.own = mlp(1, 16, 1)
        self.send = mlp(1, 16, 16)
        self.receive = mlp(16, 16, 1)
        self.refiners = nn.ModuleList(_Refiner() for _ in range(DEGREE_GROUPS))
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, std=0.1)
                nn.init.zeros_(layer.bias)

    def prepare(self, batch: Batch) -> None:
        """Embed the graph, group its nodes by degree, and start from equal arcs of the disk."""
        ranks = angular_ranks(batch.graph.scipy)
        degree = batch.graph.degree[:, 0].clamp(1).cpu()
        self.points.copy_(_disk_points(ranks, degree))
        self.groups.copy_(_degree_groups(degree))
        observed = batch.targets[~batch.targets.isnan()]
        opinions = torch.cat([batch.inputs.flatten(), observed])
        self.moments.copy_(torch.stack([opinions.mean(), opinions.std() + 1e-3]))
        self._fit_to_arcs(ranks, degree)

    def _fit_to_arcs(self, ranks: np.ndarray, degree: Tensor) -> None:
        """Train the assignment to give each supernode an equal arc of the disk."""
        arc_of_node = torch.tensor(ranks * len(self.centres) // len(self.points))
        arcs = nn.functional.one_hot(arc_of_node).T.to(self.points)
        mass = arcs * degree.to(arcs)
        self.centres.data.copy_(mass @ self.points / mass.sum(1, keepdim=True))
        encoders = [*self.encode_nodes.parameters(), *self.encode_centres.parameters()]
        optimiser = torch.optim.Adam(encoders, 1e-3)
        for _ in range(self.config["warm_up"]):
            optimiser.zero_grad()
            (self.assignment() - arcs).abs().mean().backward()
            optimiser.step()

    def assignment(self) -> Tensor:
        """S, K × N. Each row sums to 1."""
        # The same values, with the Riemannian gradient: (1 − ‖c‖²)² / 4 times the Euclidean.
        fixed = self.centres.detach()
        centres = fixed + (self.centres - fixed) * (1 - fixed.square().sum(1, True)) ** 2 / 4
        scores = self.encode_centres(_tangent(centres)) @ self.encode_nodes(_tangent(self.points)).T
        return scores.softmax(1)

    def _aggregate(self, x: Tensor, assignment: Tensor, graph: Graph) -> Tensor:
        return assignment @ self.gather(graph.laplacian(x)[..., None])[..., 0].tanh()

    def _evolve(self, x: Tensor, assignment: Tensor, graph: Graph) -> tuple[Tensor, Tensor]:
        skeleton = assignment @ graph.sum(assignment.T.contiguous())
        first = self.start(self._aggregate(x, assignment, graph))

        def velocity(u: Tensor) -> Tensor:
            return self.own(u) + self.receive(skeleton @ self.send(u))

        later = torch.cat(integrate(velocity, first, STEPS_OUT - 1), 1)
        return torch.cat([first, later], 1), skeleton

    def _refine(self, x: Tensor, restored: Tensor) -> Tensor:
        each = torch.stack([refiner(x, restored) for refiner in self.refiners])
        return each[self.groups, torch.arange(len(x))]

    def _standardise(self, opinions: Tensor) -> Tensor:
        mean, deviation = self.moments
        return (opinions - mean) / deviation

    def forward(self, batch: Batch) -> Tensor:
        x = self._standardise(batch.inputs)
        assignment = self.assignment()
        evolved, _ = self._evolve(x, assignment, batch.graph)
        refined = self._refine(x, assignment.T @ evolved)
        mean, deviation = self.moments
        return (mean + deviation * refined).clamp(0, 1)

    def loss(self, batch: Batch, progress: float) -> Tensor:
        x = self._standardise(batch.inputs)
        y = self._standardise(batch.targets)
        trains_skeleton = progress < REFINERS_ONLY_FROM
        with torch.set_grad_enabled(trains_skeleton):
            assignment = self.assignment()
            evolved, skeleton = self._evolve(x, assignment, batch.graph)
        refined = self._refine(x, assignment.T @ evolved)
        loss = masked_mean(torch.square, refined, y)
        if not trains_skeleton:
            return loss
        with torch.no_grad():  # fill silences with the forecast, and leave out wholly silent steps
            coarse = self._aggregate(torch.where(y.isnan(), refined, y), assignment, batch.graph)
            coarse = torch.where(y.isnan().all(0), torch.nan, coarse)
        entropy = -(assignment * (assignment + 1e-5).log2()).sum(0).mean()
        reconstruction = reconstruction_error(assignment, skeleton, batch.graph)
        return loss + masked_mean(torch.square, evolved, coarse) + entropy + reconstruction


class _Refiner(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.from_node = nn.Linear(STEPS_IN, 16)
        self.from_skeleton = nn.Linear(STEPS_OUT, 16)
        self.out = mlp(32, 16, STEPS_OUT, activation=nn.Tanh)

    def forward(self, x: Tensor, restored: Tensor) -> Tensor:
        return self.out(torch.cat([self.from_node(x), self.from_skeleton(restored)], 1).tanh())
