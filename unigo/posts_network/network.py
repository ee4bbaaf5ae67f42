"""UniGO's body, set to weigh summaries of sparse and noisy posts.

It gives each user's mean and quantiles, and how much of their errors all users share.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from unigo.data.quantiles import LEADS, LEVELS
from unigo.datasets.windows import Example
from unigo.models.base import Batch, Model, Outlook, mlp
from unigo.models.skeleton import MeanLayer, Skeleton
from unigo.posts_network.features import Features, summarise
from unigo.posts_network.histories import HALF_LIVES
from unigo.posts_network.loss import Output, loss, panel_sums

WIDTHS = Features(
    own_levels=len(HALF_LIVES) + 4,
    common_levels=len(HALF_LIVES),
    trends=17,
    own_error=1,
    common_error=1,
    spread=1,
    rates=1,
    own_quantiles=len(LEVELS),
    slopes=8,
    evidence=245,
)
# The width starts mostly from a user's own errors, less from shocks and the panel's spread.
HANDICAPS = [0, 1, 4]
NODES_AT_ONCE = 50_000  # a million nodes' weights would take gigabytes
LARGEST_LOGIT = 15  # denormal numbers are slow


class Weights(NamedTuple):
    """What the network sets for each node and lead."""

    own: Any  # scores of the own levels
    common: Any  # scores of the common levels
    gains: Any  # of the trends
    sizes: Any  # of the three sources of width, as logarithms
    gaps: Any  # between the quantiles of a smooth shape
    gates: Any  # from that shape to the user's own quantiles
    slopes: Any  # gains


def unpack(inputs: Tensor) -> Features:
    """The blocks of `Features.packed`."""
    return Features(*inputs.split(list(WIDTHS), 1))


class UniGOPosts(Model):
    """For each node and lead: a weighted mean of its summaries, plus trends, and quantiles.

    The network sets only weights and ratios, so its forecast shifts and scales with the data.
    It reads the first `evidence`, `slopes` and `trends` columns of those blocks. With `is_joint`,
    it also gives what users' errors share. The defaults are those of the earliest stored networks.
    """

    leads: Tensor

    def __init__(
        self,
        evidence: int,
        width: int = 128,
        supernodes: int = 8,
        slopes: int = 0,
        trends: int = 9,
        is_joint: bool = False,
    ) -> None:
        super().__init__(
            evidence=evidence,
            width=width,
            supernodes=supernodes,
            slopes=slopes,
            trends=trends,
            is_joint=is_joint,
        )
        shape = len(HANDICAPS), len(LEVELS), len(LEVELS)
        self.outputs = Weights(WIDTHS.own_levels, WIDTHS.common_levels, trends, *shape, slopes)
        self.encoder = nn.Sequential(mlp(evidence, width, width, activation=nn.SiLU), nn.SiLU())
        self.narrow = nn.Linear(width, width // 4)
        self.listen = MeanLayer(width // 4, width // 4)
        self.skeleton = Skeleton(width // 4, width // 4, supernodes, heads=2, layers=2)
        self.refiner = mlp(
            width + width // 2, width, width, len(LEADS) * sum(self.outputs), activation=nn.SiLU
        )
        if is_joint:
            self.sharing = mlp(evidence + width, width, width, 2 * len(LEADS), activation=nn.SiLU)
        self.register_buffer("leads", torch.tensor(LEADS), persistent=False)

    def embed(self, batch: Batch) -> tuple[Tensor, Tensor]:
        h = self.encoder(unpack(batch.inputs).evidence[:, : self.config["evidence"]])
        narrow = self.narrow(h)
        return h, self.listen(narrow, batch.graph.mean(narrow)).relu()  # Eq. 9

    def prepare(self, batch: Batch) -> None:
        self.skeleton.assign.start_from(self.embed(batch)[1])

    def forward(self, batch: Batch) -> Output:
        h, x = self.embed(batch)
        restored = self.skeleton(x, self.skeleton.assign(x), batch)  # Eq. 10 to 16
        joined = torch.cat([h, x, restored], 1)
        pieces = map(self._weigh, joined.split(NODES_AT_ONCE), batch.inputs.split(NODES_AT_ONCE))
        mean, offsets = map(torch.cat, zip(*pieces, strict=True))
        if not self.config["is_joint"]:
            return Output(mean, offsets)
        given = unpack(batch.inputs)
        rates = given.rates + 1e-6
        totals = [panel_sums(each, batch.sizes, rates) for each in (given.evidence, h)]
        typical = torch.cat(totals, 1) / panel_sums(rates, batch.sizes)
        correlation, stretch = (self.sharing(typical) - 2).sigmoid().chunk(2, 1)
        return Output(mean, offsets, correlation, stretch)

    def outlook(self, past: np.ndarray, adjacency: sparse.csr_array) -> Outlook:
        output = self.output(Example(adjacency, summarise(past, adjacency).packed()))
        mean, offsets, *shared = (each.cpu().numpy() for each in output if each is not None)
        return Outlook(LEADS, mean.T.clip(0, 1), np.sort(offsets).T, *(each[0] for each in shared))

    def error(self, batch: Batch) -> Tensor:
        return loss(self(batch), unpack(batch.inputs), batch)

    def _weigh(self, joined: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor]:
        # Nodes go last: sums over a dozen weights are slow along the innermost axis.
        *hidden, last = self.refiner
        assert isinstance(last, nn.Linear)
        flat = torch.addmm(last.bias[:, None], last.weight, nn.Sequential(*hidden)(joined).T)
        weights = Weights(*flat.view(-1, len(LEADS), len(inputs)).split(list(self.outputs)))
        columns = inputs[:, : -WIDTHS.evidence].T.contiguous()[:, None]
        given = Features._make([*columns.split(list(WIDTHS[:-1])), None])

        own = (_shares(weights.own) * given.own_levels).sum(0)
        common = (_shares(weights.common) * given.common_levels).sum(0)
        moves = (weights.gains * given.trends[: len(weights.gains)]).sum(0) / 4
        slope = ((weights.slopes - 3).sigmoid() * given.slopes[: len(weights.slopes)]).sum(0)
        mean = own + common + moves + self.leads[:, None] * slope

        scales = torch.cat([given.own_error, given.common_error, given.spread])
        handicaps = scales.new_tensor(HANDICAPS)[:, None, None]
        width = ((weights.sizes.clamp(-LARGEST_LOGIT, 8) - handicaps).exp() * scales).sum(0)
        steps = nn.functional.softplus(weights.gaps[1:]).cumsum(0)
        steps = torch.cat([torch.zeros_like(steps[:1]), steps])
        smooth = width * (steps - steps[len(LEVELS) // 2] + weights.gaps[0] / 4)
        # A user's own quantiles keep what no smooth shape has, such as posts at the scale's ends.
        own_share = (3 * weights.gates - 3).clamp(-LARGEST_LOGIT, LARGEST_LOGIT).sigmoid()
        offsets = smooth.lerp(given.own_quantiles - mean.detach().clamp(0, 1), own_share)
        return mean.T, offsets.permute(2, 1, 0)


def _shares(scores: Tensor) -> Tensor:
    return (3 * scores).clamp(-LARGEST_LOGIT, LARGEST_LOGIT).softmax(0)
