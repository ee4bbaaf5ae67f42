"""What the posts network minimises: its errors for each user, and for the population as a whole.

Each is taken for a panel and a lead, and then on a log scale, so that all panels count alike.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from unigo.data.quantiles import LEADS, LEVELS, SCORES, SLOPE, SQUARE
from unigo.models.base import Batch
from unigo.posts_network.features import Features

# The weights of the pinball losses, beside that of the users' squared errors.
OF_POSTS, OF_MEAN, OF_SPREAD = 1, 0.25, 0.1
FAR = 20
NORMAL_PINBALL = float(
    np.exp(-(SCORES**2) / 2).mean() / np.sqrt(2 * np.pi)
)  # if the deviation is 1


class Output(NamedTuple):
    """`correlation` and `stretch` are panels × leads, as `Prediction` describes them."""

    mean: Tensor  # nodes × leads
    offsets: Tensor  # nodes × leads × levels: the quantiles, less the mean
    correlation: Tensor | None = None
    stretch: Tensor | None = None


def panel_sums(values: Tensor, sizes: list[int], weights: Tensor | None = None) -> Tensor:
    """From nodes × columns to panels × columns."""
    panel = torch.repeat_interleave(torch.tensor(sizes)).to(values.device)
    members = (panel == torch.arange(len(sizes), device=values.device)[:, None]).to(values.dtype)
    return (members if weights is None else members * weights.T) @ values


def loss(output: Output, given: Features, batch: Batch) -> Tensor:
    """The targets are what each user would post at each lead, their chance of posting it, and
    whether they did.
    """
    posts, activity, seen = batch.targets.chunk(3, 1)

    def average(cells: Tensor, weights: Tensor = activity) -> Tensor:
        return panel_sums(cells * weights, batch.sizes) / panel_sums(weights, batch.sizes).clamp(
            1e-6
        )

    # Clipped as a forecast is, but with the slope kept, so that a mean off the scale comes back.
    mean = output.mean + (output.mean.clamp(0, 1) - output.mean).detach()
    centre = mean.detach()[..., None]
    quantiles = (centre + output.offsets).clamp(0, 1)
    offsets = quantiles.detach() - centre

    # A floor that the history sets stops lucky, quiet futures from outweighing the rest.
    leads = mean.new_tensor(LEADS)
    past_errors = given.own_error.square() + given.common_error.square()
    floor = average(past_errors) * leads**0.25 / 10 + 1e-6
    losses = (average((mean - posts).square()) / floor).log1p()
    deviation = (average(_mean_square(offsets)) + floor / 10).sqrt()
    losses = losses + OF_POSTS * _relative(average(_pinball(posts, quantiles)), deviation)

    counts = panel_sums(seen, batch.sizes)
    posted_mean = average(posts, seen)
    posted_spread = (average(posts.square(), seen) - posted_mean.square()).clamp(0).sqrt()
    whole = _population(output._replace(mean=mean, offsets=offsets), given.rates, batch.sizes)
    for weight, truth, (value, error) in zip(
        (OF_MEAN, OF_SPREAD), (posted_mean, posted_spread), whole, strict=True
    ):
        missed = _pinball(truth, value[..., None] + error[..., None] * mean.new_tensor(SCORES))
        scale = (error.square() + floor / counts.clamp(1)).sqrt()
        losses = losses + weight * (counts > 0) * _relative(missed, scale)

    # Leads far beyond the history's length are rarely asked for, and mostly luck.
    steps = mean.new_tensor(batch.origins)[:, None]
    weights = (steps / (2 * leads)).clamp(0.1, 1) * (panel_sums(activity, batch.sizes) > 0.01)
    return (weights * losses).sum() / weights.sum().clamp(1e-9)


def _relative(pinball: Tensor, deviation: Tensor) -> Tensor:
    """Like the logarithm of a pinball loss, but nearly straight in it up to FAR times what the
    network expects. The logarithm itself would forgive large misses, and teach narrow intervals.
    """
    expected = NORMAL_PINBALL * deviation.detach()
    return FAR * (pinball / expected / FAR).log1p() + expected.log()


def _mean_square(offsets: Tensor) -> Tensor:
    return ((offsets @ offsets.new_tensor(SQUARE)) * offsets).sum(-1)


def _pinball(truth: Tensor, quantiles: Tensor) -> Tensor:
    miss = truth[..., None] - quantiles
    return (miss * (miss.new_tensor(LEVELS) - (miss < 0).float())).mean(-1)


def _population(output: Output, rates: Tensor, sizes: list[int]) -> list[tuple[Tensor, Tensor]]:
    """The mean and the spread of a step's posts, each with its standard error (delta method)."""
    assert output.correlation is not None and output.stretch is not None
    rates = rates.clamp(1e-6, 1)
    posters = panel_sums(rates, sizes)
    repeats = torch.tensor(sizes, device=rates.device)

    def average(cells: Tensor) -> Tensor:
        return panel_sums(cells, sizes, rates) / posters

    offsets = output.offsets
    mean = average(output.mean)
    shift = output.correlation * average(offsets @ offsets.new_tensor(SLOPE))
    apart = (output.mean - mean.repeat_interleave(repeats, 0)).detach().square()
    own = _mean_square(offsets) * (1 - output.correlation.square()).repeat_interleave(repeats, 0)
    # Chance in who posts, and in what each of them says.
    mean_chance = average(own + (1 - rates) * apart) / posters.clamp(1)
    own = own.detach()
    variance = (average(own + apart) - mean_chance.detach()).clamp(0) + 1e-10
    squares = (apart + own - variance.repeat_interleave(repeats, 0)).square()
    spread_chance = average(own * (4 * apart + 2 * own) + (1 - rates) * squares) / posters.clamp(1)
    spread_chance = (spread_chance / (4 * variance)).minimum(variance)
    return [
        (mean, (shift.square() + mean_chance + 1e-12).sqrt()),
        (variance.sqrt(), (output.stretch.square() * variance + spread_chance + 1e-12).sqrt()),
    ]
