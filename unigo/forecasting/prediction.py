"""The interface that every forecaster has: a `Past` and a horizon in, a `Prediction` out."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from unigo.data.population import posting_rates
from unigo.data.quantiles import LEADS, LEVELS
from unigo.data.ties import Ties
from unigo.forecasting.cycles import common_cycle

__all__ = ["LEADS", "LEVELS", "Forecaster", "Past", "Prediction"]


@dataclass(frozen=True, eq=False)
class Past:
    """All that a forecaster may see.

    values: steps × nodes on [0, 1], with NaN for silence.
    adjacency: the latest graph. changes: the ties over time, or None if the graph is fixed.
    answers: how many answers the rating scale has, or 0 if opinions are not on one.
    """

    values: np.ndarray
    adjacency: sparse.csr_array
    seed: int = 0
    device: str | None = None
    changes: Ties | None = None
    answers: int = 0

    @cached_property
    def ties(self) -> Ties:
        return self.changes or Ties.fixed(self.adjacency)

    @cached_property
    def rates(self) -> np.ndarray:
        """Each user's chance of a post at a coming step."""
        return posting_rates(self.values)

    @cached_property
    def is_stranger(self) -> np.ndarray:
        """For each user, whether nothing at all is known: no post, and nobody whom they hear."""
        return np.isnan(self.values).all(axis=0) & (np.diff(self.adjacency.indptr) == 0)

    def cycle(self, horizon: int) -> np.ndarray:
        """The cycle that all users share, at each of the steps to come, as a column."""
        return np.resize(self._period, len(self.values) + horizon)[len(self.values) :, None]

    @cached_property
    def without_cycle(self) -> np.ndarray:
        if not self._period.any():
            return self.values
        return (self.values - np.resize(self._period, len(self.values))[:, None]).clip(0, 1)

    @cached_property
    def _period(self) -> np.ndarray:
        return common_cycle(self.values).astype(np.float32)

    def until(self, steps: int) -> "Past":
        cut = replace(self, values=self.values[:steps])
        if self.changes is None:
            return cut
        return replace(cut, adjacency=self.changes.at(steps - 1), changes=self.changes.until(steps))


@dataclass(frozen=True)
class Prediction:
    """A forecast on [0, 1]. Only the mean is needed; the posts network fills in what is left out.

    mean: horizon × nodes. Any further steps are left unused.
    offsets: LEVELS × LEADS × nodes (or 1): the quantiles of a post, less the mean. LEADS are 1, 2,
        4 and so on to 128 steps ahead, and the 11 LEVELS run from 0.005 to 0.995.
    weights: the share of each forecaster in a combination.
    parameters: values that the forecaster inferred, each one for all or one for each node.
    remark: on how far those tell users apart.
    correlation: at LEADS, that of a user's error with the shift that all users share.
    stretch: at LEADS, the standard deviation of the population's spread, as a share of it.
    is_expected: whether `mean` is the expected post, so that the quantiles are centred on it. If
        not, it is a best guess, as the last value is, and the quantiles stay as they are.
    """

    mean: np.ndarray
    offsets: np.ndarray | None = None
    weights: dict[str, float] = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)
    remark: str = ""
    correlation: np.ndarray | None = None
    stretch: np.ndarray | None = None
    is_expected: bool = False

    def mean_at_leads(self) -> np.ndarray:
        """LEADS × nodes. Past the horizon, its last step stands in."""
        return self.mean[LEADS.clip(max=len(self.mean)) - 1]


Forecaster = Callable[[Past, int], Prediction]


def whole_leads(horizon: int) -> int:
    """The horizon, rounded up to one of LEADS, so that a longer forecast begins as a shorter."""
    return max(horizon, LEADS[min(horizon, LEADS[-1]) <= LEADS][0])
