"""What a panel says of its influence, by neural posterior estimation (Papamakarios and Murray,
2016): a network that has learned the truth of simulated societies from their summaries.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax

from unigo.data.ties import Ties
from unigo.influence_network.network import BINS, EDGES, NIL, Unknowns, forward, standardised
from unigo.influence_network.summaries import summarise
from unigo.storage import load_arrays

WEIGHTS = Path(__file__).parents[1] / "weights" / "influence.safetensors"
Weights = Mapping[str, np.ndarray]


class Histogram(NamedTuple):
    """A distribution that is even inside each bin."""

    edges: np.ndarray
    chances: np.ndarray
    unit: float = 1

    def quantile(self, levels: ArrayLike) -> np.ndarray:
        values = np.interp(
            np.asarray(levels, float), np.append(0, self.chances.cumsum()), self.edges
        )
        return self.unit * np.where(np.abs(values) <= NIL, 0, values)

    def if_positive(self) -> "Histogram":
        chances = (self.chances + 1e-12) * (self.edges[:-1] >= NIL)
        return self._replace(chances=chances / chances.sum())


class Posterior(NamedTuple):
    """Each unknown's `Histogram`, on the 0 to 1 scale, and how strange the panel is: its
    Mahalanobis distance in the last hidden layer, over that which 1 society in 1,000 exceeds.
    """

    of: Unknowns
    strangeness: float


@cache
def shipped_weights() -> Weights:
    return {name: array.astype(np.float32) for name, array in load_arrays(WEIGHTS)[0].items()}


def read(
    values: np.ndarray,
    ties: Ties,
    groupings: Sequence[np.ndarray] = (),
    weights: Weights | None = None,
) -> Posterior:
    """Of steps × nodes on [0, 1]. What `groupings` of the users explain is allowed for."""
    summary = summarise(values, ties, groupings)
    chances, strangeness = chances_of(summary.values[None], weights or shipped_weights())
    units = 1, 1, 1, summary.unit, summary.unit, summary.unit
    parts = zip(EDGES, chances, units, strict=True)
    histograms = (Histogram(edges, each[0], unit) for edges, each, unit in parts)
    return Posterior(Unknowns(*histograms), float(strangeness[0]))


def chances_of(summaries: np.ndarray, weights: Weights) -> tuple[Unknowns, np.ndarray]:
    """For panels × summaries: each unknown's panels × bins, and each panel's strangeness."""
    inputs = standardised(summaries, weights)
    logits, hidden = forward(inputs, weights, lambda x: x * expit(x), np.concatenate)
    parts = np.split(logits.astype(float), np.cumsum(BINS)[:-1], axis=1)
    distances = np.linalg.norm((hidden - weights["hidden_centre"]) @ weights["whitening"], axis=1)
    return Unknowns(*(softmax(part, axis=1) for part in parts)), distances
