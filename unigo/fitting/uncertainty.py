"""The network's word on influence, joined to the likelihood's on the rest of the rule."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from unigo.filtering.parameters import HIGHEST, INDEX, LEAST_VARIANCE, LOWEST, UNBOUNDED, Parameters
from unigo.filtering.scoring import Point, descend
from unigo.filtering.search import is_bare
from unigo.fitting.influence import Influence, StrangeInfluence
from unigo.influence_network.posterior import Posterior

INTERVAL = np.array([0.5, 0.025, 0.975])  # the levels of a value and of its two ends


def influence_of(posterior: Posterior, likeliest: Point) -> Influence:
    """The network's median and interval. The likelihood's value takes the median's place where its
    own interval lies inside the network's, since it is then sharper and nothing speaks against it.
    """
    if not likeliest.influence_slopes.any():  # nobody was tied while opinions moved
        return Influence(0.0, -1.0, 1.0)
    sharp = likeliest.influence
    half_width = ndtri(0.975) * likeliest.influence_error
    is_exact = is_bare(likeliest) and sharp > half_width  # the filter then neglects nothing
    histogram = posterior.of.influence
    if is_exact and likeliest.squared_error < 10 * LEAST_VARIANCE:  # the rule gives every post
        histogram = histogram.if_positive()
    value, lower, upper = histogram.quantile(INTERVAL).tolist()
    is_sharper = lower < sharp - half_width and sharp + half_width < upper
    if lower > 0 and (is_exact or is_sharper):
        value = sharp
    kind = StrangeInfluence if posterior.strangeness > 1 else Influence
    return kind(value, min(lower, value), max(upper, value))


def pinned(likeliest: Point, influence: Influence, enough: float) -> Point:
    """The likeliest parameters that give this influence, with one of two kinds of self weight."""
    found = likeliest.parameters._replace(even=round(likeliest.parameters.even))
    fixed = {*likeliest.fixed, "even"}
    if influence.value <= 0:  # nobody is drawn to anybody, near or far
        found = found._replace(pull=influence.value, confidence=UNBOUNDED, even=0)
        fixed |= {"pull", "confidence"} if influence.value == 0 else {"confidence"}
    point = likeliest.changed(values=found.array(), fixed=fixed, pinned=influence.value)
    return descend(point, enough)


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """About the parameters at a `pinned` point."""

    parameters: Parameters
    covariance: np.ndarray
    slopes: np.ndarray  # of the influence
    influence: Influence
    posterior: Posterior
    is_exact: bool

    @classmethod
    def at(cls, point: Point, influence: Influence, posterior: Posterior) -> "Uncertainty":
        is_exact = is_bare(point) and influence.found
        covariance = point.covariance()
        slopes = point.influence_slopes
        return cls(point.parameters, covariance, slopes, influence, posterior, is_exact)

    def draw(self, count: int, rng: np.random.Generator) -> list[Parameters]:
        """The influence from evenly spaced levels of its distribution, and the rest given that."""
        levels = (np.arange(count) + 0.5) / count
        errors = rng.multivariate_normal(
            0 * self.slopes, self.covariance, count // 2, method="eigh"
        )
        errors = np.vstack([errors, -errors])  # in opposite pairs, so that few give a steady mean
        pairs = zip(self._influences(levels), errors, strict=True)
        return [self._given(influence, error) for influence, error in pairs]

    def if_any(self) -> Parameters:
        """The parameters; or where no influence was found, the likely ones if there is any."""
        if self.influence.found:
            return self.parameters
        median = self.posterior.of.influence.if_positive().quantile(0.5)
        return self._given(float(median), 0 * self.slopes)

    def ranges(self, strength: float) -> dict[str, np.ndarray]:
        """95% ranges for the values of a `Rule`, for a user whose ties weigh `strength`."""
        unknowns = self.posterior.of
        stubbornness = unknowns.stubbornness.quantile(INTERVAL[1:])
        confidence = unknowns.confidence.quantile(INTERVAL[1:])
        pulls = np.array(self.influence[1:]) / (1 - stubbornness + 1e-9) / self._share_of_pull
        return {
            "stubbornness": stubbornness,
            "confidence": np.where(confidence < 1, confidence, np.inf),
            "noise": 12**0.5 * unknowns.shock.quantile(INTERVAL[1:]),
            "self_weight": np.array(Parameters(pulls[::-1]).rule(strength, strength).self_weight),
        }

    def _influences(self, levels: np.ndarray) -> np.ndarray:
        """The network's quantiles, with their middle moved to the value that the fit reports."""
        if self.is_exact:
            deviation = np.sqrt(self.slopes @ self.covariance @ self.slopes)
            return self.influence.value + deviation * ndtri(levels)
        histogram = self.posterior.of.influence
        closeness = np.interp(levels, np.sort(INTERVAL), [0, 1, 0])
        return histogram.quantile(levels) + closeness * (
            self.influence.value - histogram.quantile(0.5)
        )

    def _given(self, influence: float, error: np.ndarray) -> Parameters:
        """A normal error in the parameters, conditioned on the influence."""
        link = self.covariance @ self.slopes
        miss = influence - self.influence.value - self.slopes @ error
        values = self.parameters.array() + error + link * miss / (self.slopes @ link + 1e-30)
        drawn = Parameters(*values.clip(LOWEST, HIGHEST).tolist())
        pull = influence / (1 - drawn.stubbornness) / self._share_of_pull
        return drawn._replace(pull=float(np.clip(pull, LOWEST[INDEX.pull], 1)))

    @cached_property
    def _share_of_pull(self) -> float:
        """The influence over pull × (1 − stubbornness). Uneven ties and a bound lower it."""
        whole = self.parameters.pull * (1 - self.parameters.stubbornness)
        return float(np.clip(self.influence.value / whole, 0.1, 1)) if whole else 1.0
