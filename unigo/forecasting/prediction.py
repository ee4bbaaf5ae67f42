"""The interface that every forecaster has: a `Past` and a horizon in, a `Prediction` out."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from unigo.data.population import posting_rates
from unigo.data.ties import Ties
from unigo.forecasting.smoothing import Smoothing, shared_variance, smooth, smooth_means

# Quantiles are kept at these leads and levels, and interpolated between them.
LEADS = np.array([1, 2, 4, 8, 16, 32, 64, 128])
LEVELS = np.array([0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.995])


@dataclass(frozen=True, eq=False)
class Past:
    """All that a forecaster may see.

    values: steps × nodes on [0, 1], with NaN for silence.
    adjacency: the latest graph. changes: the ties over time, or None if the graph is fixed.
    """

    values: np.ndarray
    adjacency: sparse.csr_array
    seed: int = 0
    device: str | None = None
    changes: Ties | None = None

    @cached_property
    def ties(self) -> Ties:
        return self.changes or Ties.fixed(self.adjacency)

    @cached_property
    def smoothing(self) -> Smoothing:
        return smooth(self.values)

    @cached_property
    def last_posted(self) -> int:
        return int(np.flatnonzero(~np.isnan(self.values).all(axis=1))[-1])

    @cached_property
    def rates(self) -> np.ndarray:
        """Each user's chance of a post at a coming step."""
        return posting_rates(self.values)

    @cached_property
    def is_stranger(self) -> np.ndarray:
        """For each user, whether nothing at all is known: no post, and nobody whom they hear."""
        return np.isnan(self.values).all(axis=0) & (np.diff(self.adjacency.indptr) == 0)

    def common_variance(self, leads: np.ndarray) -> np.ndarray:
        """How far all users have moved together over so many steps, as a variance."""
        return shared_variance(*self._means, self.smoothing, leads)

    @cached_property
    def _means(self) -> tuple[Smoothing, float]:
        return smooth_means(self.values)

    def until(self, steps: int) -> "Past":
        cut = replace(self, values=self.values[:steps])
        if self.changes is None:
            return cut
        return replace(cut, adjacency=self.changes.at(steps - 1), changes=self.changes.until(steps))


@dataclass(frozen=True)
class Prediction:
    """A forecast on [0, 1].

    mean: horizon × nodes.
    offsets: LEVELS × LEADS × nodes (or 1): quantiles less the mean. Left out, a backtest sets them.
    weights: the share of each forecaster in a combination.
    parameters: values that the forecaster inferred, each one for all or one for each node.
    remark: on how far those tell users apart.
    """

    mean: np.ndarray
    offsets: np.ndarray | None = None
    weights: dict[str, float] = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)
    remark: str = ""

    def of(self, nodes: np.ndarray) -> "Prediction":
        """The mean and quantiles of some of the nodes."""
        assert self.offsets is not None
        return Prediction(self.mean[:, nodes], self.offsets.take(nodes, axis=2, mode="clip"))

    def quantile(self, level: float) -> np.ndarray:
        return self.at_scores(ndtri([[level]]))

    def at_scores(self, scores: np.ndarray) -> np.ndarray:
        """The quantiles at these normal scores, which broadcast to horizon × nodes."""
        assert self.offsets is not None
        known = ndtri(LEVELS)
        # Straight between the known levels, and straight on beyond them.
        below = np.searchsorted(known[1:-1], scores)
        share = ((scores - known[below]) / np.diff(known)[below]).astype(np.float32)
        if len(scores) == 1:  # the same at every lead, so only two levels need interpolating
            users = np.arange(self.offsets.shape[2])
            low, high = (self.offsets[level, :, users].T for level in (below[0], below[0] + 1))
            return (self.mean + self._along(low + share * (high - low))).clip(0, 1)
        low, high = np.take_along_axis(self._every_level, np.stack([below, below + 1]), axis=0)
        return (self.mean + low + share * (high - low)).clip(0, 1)

    def _along(self, offsets: np.ndarray) -> np.ndarray:
        """From LEADS × nodes to the horizon. Past the last lead, they go on widening."""
        assert self.offsets is not None
        values, leads = along_horizon(offsets, len(self.mean)), np.arange(len(self.mean)) + 1
        if len(leads) > LEADS[-1]:
            before, last = np.ptp(self.offsets[:, -2:], axis=0).mean(axis=1) + 1e-9
            power = np.clip(np.log(last / before) / np.log(LEADS[-1] / LEADS[-2]), 0, 1)
            values *= (leads[:, None] / LEADS[-1]).clip(1) ** power
        return values

    @cached_property
    def _every_level(self) -> np.ndarray:
        assert self.offsets is not None
        return np.array([self._along(level) for level in self.offsets])

    def interval(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        """The central interval, stretched to hold the mean where a skewed forecast's would not."""
        lower, upper = self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)
        return np.minimum(lower, self.mean), np.maximum(upper, self.mean)


Forecaster = Callable[[Past, int], Prediction]


def interpolate(values: np.ndarray, known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """From values at the points `known`, along the first axis. Beyond them, the ends are held."""
    shares = np.stack([np.interp(wanted, known, one) for one in np.eye(len(known))], axis=1)
    return np.tensordot(shares.astype(np.float32), values, 1)


def along_horizon(at_leads: np.ndarray, horizon: int, leads: np.ndarray = LEADS) -> np.ndarray:
    """From leads × nodes to horizon × nodes."""
    return interpolate(at_leads, leads, np.arange(1, horizon + 1))
