"""The interface that every forecaster has: a `Past` and a horizon in, a `Prediction` out."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from unigo.data.ties import Ties

# Quantiles are kept at these leads and levels, and interpolated between them.
LEADS = np.array([1, 2, 4, 8, 16, 32, 64, 128])
LEVELS = np.array([0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.995])


@dataclass(frozen=True)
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
    weights: the share of each forecaster in a blend.
    parameters: per-node values that the forecaster inferred.
    """

    mean: np.ndarray
    offsets: np.ndarray | None = None
    weights: dict[str, float] = field(default_factory=dict)
    parameters: dict[str, np.ndarray] = field(default_factory=dict)

    def of(self, nodes: np.ndarray) -> "Prediction":
        """The mean and quantiles of some of the nodes."""
        assert self.offsets is not None
        return Prediction(self.mean[:, nodes], self.offsets.take(nodes, axis=2, mode="clip"))

    def at_score(self, score: float) -> np.ndarray:
        """The offsets at the level with this normal score, LEADS × nodes (or 1)."""
        assert self.offsets is not None
        scores = ndtri(LEVELS)
        below = np.clip(np.searchsorted(scores, score) - 1, 0, len(LEVELS) - 2)
        share = float((score - scores[below]) / (scores[below + 1] - scores[below]))
        return (1 - share) * self.offsets[below] + share * self.offsets[below + 1]

    def quantile(self, level: float) -> np.ndarray:
        return (self.mean + along_horizon(self.at_score(ndtri(level)), len(self.mean))).clip(0, 1)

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
