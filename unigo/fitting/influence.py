"""How far users close the gap to their neighbours, with an interval that allows for confounders."""

from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from unigo.fitting.lookalikes import likenesses, lookalikes
from unigo.filtering.parameters import UNBOUNDED
from unigo.filtering.scoring import Point, descend
from unigo.filtering.search import Peaks, first_point

Z = 1.96
COPIES, FEWEST_COPIES = 12, 4
COPY_WORK = 2e7  # ties × steps, for all the copies together
QUICK = 0.2  # an influence that has done most of its work after a few steps
NOT_RULED_OUT = 4  # in log-likelihood
# What the filter may err by beyond chance, set on simulated worlds: always; for each unit of
# correlation between friends' moves; and as shares of the bias and of the estimate.
FLOOR, PER_LIKENESS, OF_BIAS, OF_VALUE = 0.008, 0.05, 0.5, 0.15


class Influence(NamedTuple):
    """The share of the gap to the neighbours whom a user hears that the user closes in one step,
    averaged over users with ties, with a 95% interval.
    """

    value: float
    lower: float
    upper: float

    @property
    def found(self) -> bool:
        return self.lower > 0

    def __str__(self) -> str:
        return f"{self.value:.3f} (95% interval {self.lower:.3f} to {self.upper:.3f})"

    def verdict(self) -> str:
        if self.found:
            return "Influence was found: users move towards their neighbours."
        if self.upper < 0.05:
            return "No influence was found, and any that there is must be small."
        return "No influence was found, but the data cannot decide: it may be none, or much."


def blindness(point: Point) -> float:
    """From 0, where posts show the held opinions exactly, to 1, where they hardly do."""
    return min(1.0, (2 * point.doubt / point.typical) ** 0.5)


def standard_error(point: Point) -> float:
    return float(point.influence_slopes @ point.covariance() @ point.influence_slopes) ** 0.5


def measure(
    peaks: Peaks, given: Mapping[str, float], rng: np.random.Generator
) -> tuple[Influence, float]:
    """The influence, and its standard error before other readings of the data widen it."""
    point, observed = peaks.best, peaks.best.observed
    if not point.influence_slopes.any():  # nobody was tied while opinions moved
        return Influence(0.0, 0.0, 1.0), 0.5
    fitted, error, blind = point.parameters, standard_error(point), blindness(point)
    small = observed.sample(COPY_WORK / FEWEST_COPIES)
    count = int(np.clip(COPY_WORK // small.work, FEWEST_COPIES, COPIES))
    copies = islice(lookalikes(small, fitted, rng), count)
    unbounded = {**given, "confidence": UNBOUNDED, "even": fitted.even}
    found = np.array([descend(first_point(copy, unbounded), 0.2).influence for copy in copies])
    scatter = found.std(ddof=1) * (small.work / observed.work) ** 0.5
    # Copies that tell far less than the panel does say little about its fit.
    relevance = min(1, 3 * error / (scatter + 1e-12)) ** 2
    bias, error = relevance * found.mean(), max(error, relevance * scatter)
    value, likeness = point.influence - bias, np.clip(likenesses(small, fitted)[1], 0, 1)
    parts = [
        Z * error,
        relevance * stdtrit(count - 1, 0.975) * found.std(ddof=1) / count**0.5,
        FLOOR + PER_LIKENESS * likeness * blind,
        OF_BIAS * bias,
        OF_VALUE * value * blind,
        # Where friends share both anchors and shocks, a quick pull can stand in for the two gains.
        value**2 * max(fitted.alike, 0) * max(fitted.shared, 0) * min(1, 2 * blind),
    ]
    reach = float(np.linalg.norm(parts))
    lower, upper = value - reach, value + max(bias, 0) + reach
    if min(value, point.influence) > QUICK:
        lower = min(lower, _at_the_start(point) - bias)
    # Influence that had run its course before the first post shows only in how shocks spread.
    settled = descend(first_point(observed, {**unbounded, "settled": 1}), 0.2)
    for rival in *peaks.rivals, settled:
        if rival.loss < point.loss + NOT_RULED_OUT:
            upper = max(upper, rival.influence + Z * standard_error(rival))
    ends = np.clip([value, lower, max(upper, FLOOR)], -1, 1).tolist()
    return Influence(*ends), reach / Z


def _at_the_start(point: Point) -> float:
    """The least influence that the first steps allow.

    Later on, a quick influence and shocks that friends share look the same through noisy posts.
    """
    if not (early := point.observed.opening(int(np.ceil(2 / point.influence)) + 2)):
        return np.inf
    fixed = {*point.fixed, "confidence", "post_noise"}
    found = descend(Point(early, point.values, fixed, point.typical), 0.2)
    return found.influence - Z * standard_error(found)
