"""UniGO's body, set to weigh summaries of sparse and noisy posts, with quantiles."""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from unigo.datasets.windows import Example
from unigo.models.base import Batch, Model, Outlook, mlp
from unigo.models.skeleton import MeanLayer, Skeleton
from unigo.posts_network.features import LEADS, LEVELS, Features, summarise
from unigo.posts_network.histories import HALF_LIVES
from unigo.posts_network.slopes import SLOPES

OWN_LEVELS, COMMON_LEVELS, TRENDS = len(HALF_LIVES) + 4, len(HALF_LIVES), 9
# The width starts mostly from a user's own errors, less from shocks and the panel's spread.
HANDICAPS = [0, 1, 4]
NODES_AT_ONCE = 50_000  # a million nodes' weights would take gigabytes
LARGEST_LOGIT = 15  # denormal numbers are slow
PINBALL_WEIGHT = 3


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
    widths = [OWN_LEVELS, COMMON_LEVELS, TRENDS, 1, 1, 1, len(LEVELS), SLOPES]
    return Features(*inputs.split([*widths, inputs.shape[1] - sum(widths)], 1))


class UniGOPosts(Model):
    """For each node and lead: a weighted mean of its summaries, plus trends, and quantiles.

    The network sets only weights and ratios, so its forecast shifts and scales with the data.
    """

    levels: Tensor
    leads: Tensor

    def __init__(
        self, evidence: int, width: int = 128, supernodes: int = 8, slopes: int = 0
    ) -> None:
        """It reads the first `evidence` columns of that block, and the first `slopes` of theirs."""
        super().__init__(evidence=evidence, width=width, supernodes=supernodes, slopes=slopes)
        shape = len(HANDICAPS), len(LEVELS), len(LEVELS)
        self.outputs = Weights(OWN_LEVELS, COMMON_LEVELS, TRENDS, *shape, slopes)
        self.encoder = nn.Sequential(mlp(evidence, width, width, activation=nn.SiLU), nn.SiLU())
        self.narrow = nn.Linear(width, width // 4)
        self.listen = MeanLayer(width // 4, width // 4)
        self.skeleton = Skeleton(width // 4, width // 4, supernodes, heads=2, layers=2)
        self.refiner = mlp(
            width + width // 2, width, width, len(LEADS) * sum(self.outputs), activation=nn.SiLU
        )
        self.register_buffer("levels", torch.tensor(LEVELS, dtype=torch.float32), persistent=False)
        self.register_buffer("leads", torch.tensor(LEADS), persistent=False)

    def embed(self, batch: Batch) -> tuple[Tensor, Tensor]:
        h = self.encoder(unpack(batch.inputs).evidence[:, : self.config["evidence"]])
        narrow = self.narrow(h)
        return h, self.listen(narrow, batch.graph.mean(narrow)).relu()  # Eq. 9

    def prepare(self, batch: Batch) -> None:
        self.skeleton.assign.start_from(self.embed(batch)[1])

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The mean, nodes × leads, and the quantiles' offsets from it, nodes × leads × levels."""
        h, x = self.embed(batch)
        restored = self.skeleton(x, self.skeleton.assign(x), batch)  # Eq. 10 to 16
        joined = torch.cat([h, x, restored], 1)
        pieces = map(self._weigh, joined.split(NODES_AT_ONCE), batch.inputs.split(NODES_AT_ONCE))
        mean, offsets = zip(*pieces, strict=True)
        return torch.cat(mean), torch.cat(offsets)

    def outlook(self, past: np.ndarray, adjacency: sparse.csr_array) -> Outlook:
        mean, offsets = self.output(Example(adjacency, summarise(past, adjacency).packed()))
        uncrossed = np.sort(offsets.cpu().numpy()).T
        return Outlook(LEADS, mean.T.clamp(0, 1).cpu().numpy(), LEVELS, uncrossed)

    def _weigh(self, joined: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor]:
        # Nodes go last: sums over a dozen weights are slow along the innermost axis.
        *hidden, last = self.refiner
        assert isinstance(last, nn.Linear)
        weights = torch.addmm(last.bias[:, None], last.weight, nn.Sequential(*hidden)(joined).T)
        weights = weights.view(-1, len(LEADS), len(inputs))
        own, common, gains, sizes, gaps, gates, lasting = weights.split(list(self.outputs))
        given = Features(*(block.T.contiguous()[:, None] for block in unpack(inputs)))
        mean = (_shares(own) * given.own_levels).sum(0)
        mean = mean + (_shares(common) * given.common_levels).sum(0)
        mean = mean + (gains * given.trends).sum(0) / 4
        mean = mean + self.leads[:, None] * (
            (lasting - 3).sigmoid() * given.slopes[: len(lasting)]
        ).sum(0)
        scales = torch.cat([given.own_error, given.common_error, given.spread])
        handicaps = scales.new_tensor(HANDICAPS)[:, None, None]
        width = ((sizes.clamp(-LARGEST_LOGIT, 8) - handicaps).exp() * scales).sum(0)
        steps = nn.functional.softplus(gaps[1:]).cumsum(0)
        steps = torch.cat([torch.zeros_like(steps[:1]), steps])
        smooth = width * (steps - steps[len(LEVELS) // 2] + gaps[0] / 4)
        # A user's own quantiles keep what no smooth shape has, such as the steps of a rating scale.
        own_share = (3 * gates - 3).clamp(-LARGEST_LOGIT, LARGEST_LOGIT).sigmoid()
        return mean.T, smooth.lerp(given.own_quantiles - mean.detach(), own_share).permute(2, 1, 0)

    def error(self, batch: Batch) -> Tensor:
        """Squared and pinball loss for each panel and lead, on a log scale: all count alike."""
        mean, offsets = self(batch)
        seen = ~batch.targets[:, : len(LEADS)].isnan()
        post, expected = batch.targets.nan_to_num().chunk(2, 1)
        miss = post[..., None] - (mean.detach()[..., None] + offsets).clamp(0, 1)
        pinball = (miss * (self.levels - (miss < 0).float())).mean(2)
        cells = torch.stack([(mean - expected).square(), pinball, torch.ones_like(post)], 2)
        sums = _panel_sums(cells * seen[..., None], batch.sizes)
        squared, absolute = (sums[..., :2] / sums[..., 2:].clamp(1)).unbind(2)
        # A floor that the history sets stops lucky, quiet futures from outweighing the rest.
        features = unpack(batch.inputs)
        past_errors = (features.own_error.square() + features.common_error.square())[:, 0]
        floor = _panel_sums(past_errors, batch.sizes) / mean.new_tensor(batch.sizes)
        floor = floor[:, None] * self.leads**0.25 / 10 + 1e-6
        losses = (squared / floor).log1p() + PINBALL_WEIGHT * (absolute / floor.sqrt()).log1p()
        # Leads far beyond the history's length are rarely asked for, and mostly luck.
        steps = mean.new_tensor(batch.origins)[:, None]
        weights = (steps / (2 * self.leads)).clamp(0.1, 1)
        return (weights * losses).sum() / weights.sum()


def _panel_sums(values: Tensor, sizes: list[int]) -> Tensor:
    panel = torch.repeat_interleave(torch.tensor(sizes)).to(values.device)
    return values.new_zeros(len(sizes), *values.shape[1:]).index_add(0, panel, values)


def _shares(scores: Tensor) -> Tensor:
    return (3 * scores).clamp(-LARGEST_LOGIT, LARGEST_LOGIT).softmax(0)
