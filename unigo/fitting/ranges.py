"""95% ranges for the rule's parameters, and draws from them."""

from dataclasses import dataclass

import numpy as np

from unigo.dynamics.simulation import LANES
from unigo.fitting.influence import Influence, Z, blindness
from unigo.fitting.parameters import HIGHEST, INDEX, LOWEST, UNBOUNDED, Parameters
from unigo.fitting.scoring import Point
from unigo.fitting.search import Peaks

REJECTED = 4  # in log-likelihood
BOUNDED_SHARE = 0.25  # of the draws, where a bound is neither shown nor ruled out


@dataclass(frozen=True)
class Ranges:
    """The parameters, their 95% ranges and the correlations of their errors."""

    values: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    correlations: np.ndarray
    reach: np.ndarray  # of the errors about `values` alone, without rival fits

    def of_rule(self, strength: float) -> dict[str, tuple[float, float]]:
        ends = Parameters(*np.column_stack([self.lower, self.upper]))._replace(drift=0)
        rule = ends.rule(strength, strength)
        names = "stubbornness", "confidence", "noise", "self_weight"
        return {
            n: (float(np.min(getattr(rule, n))), float(np.max(getattr(rule, n)))) for n in names
        }

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """parameters × count. Draws come in opposite pairs, so that few give a steady mean."""
        errors = rng.multivariate_normal(
            0 * self.values, self.correlations, count // 2, method="eigh"
        )
        errors, reach = np.vstack([errors, -errors]), np.tile(self.reach, (count, 1))
        reach[errors[:, INDEX.pull] < 0, INDEX.pull] = (self.values - self.lower)[INDEX.pull]
        draws = (self.values + errors * reach / Z).clip(LOWEST, HIGHEST).T
        if self.values[INDEX.confidence] >= 1:
            bounds = rng.uniform(min(self.lower[INDEX.confidence], 1), 1, count)
            draws[INDEX.confidence] = np.where(rng.random(count) < BOUNDED_SHARE, bounds, UNBOUNDED)
        return draws


def ranges_of(peaks: Peaks, influence: Influence, error: float) -> Ranges:
    """About the best fit, with its pull set to match the `influence` and its standard `error`."""
    point = peaks.best
    (values, reach, covariance), slope = _errors(point), point.influence_slopes[INDEX.pull]
    ends = [values - reach, values + reach]
    if slope > 0:
        to_pull = values[INDEX.pull] + (np.array(influence) - point.influence) / slope
        values[INDEX.pull] = min(to_pull[0], 1)
        reach[INDEX.pull] = max(reach[INDEX.pull], Z * error / slope)
        ends = [values - reach, values + reach]
        ends[0][INDEX.pull] = min(ends[0][INDEX.pull], to_pull[1])
        ends[1][INDEX.pull] = max(ends[1][INDEX.pull], to_pull[2])
    bounds = _confidences(point) if influence.found else (0, UNBOUNDED)
    ends[0][INDEX.confidence] = min(ends[0][INDEX.confidence], bounds[0])
    ends[1][INDEX.confidence] = max(ends[1][INDEX.confidence], bounds[1])
    for middle, rival_reach, _ in map(_errors, peaks.rivals):
        ends += [middle - rival_reach, middle + rival_reach]
    deviations = np.diag(covariance) ** 0.5 + 1e-30
    correlations = covariance / np.outer(deviations, deviations)
    np.fill_diagonal(correlations, 1)
    return Ranges(values, np.min(ends, axis=0), np.max(ends, axis=0), correlations, reach)


def _errors(point: Point) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, their reach and their covariance. The drift counts as part of the shock."""
    joined = np.eye(len(point.values))
    joined[INDEX.shock, INDEX.drift], joined[INDEX.drift, INDEX.drift] = 1, 0
    values, covariance = joined @ point.values, joined @ point.covariance() @ joined.T
    found, blind = Parameters(*values), blindness(point)
    # What the filter may err by beyond chance, set on simulated runs.
    gate = (found.confidence < 1) * found.post_noise**0.5  # noisy posts blur who hears whom
    allowance = Parameters(
        pull=0.002 + 0.1 * blind * abs(found.pull),
        stubbornness=0.004 + 0.08 * blind * found.stubbornness + 0.6 * gate,
        confidence=(found.confidence < 1) * (0.002 + 0.7 * point.doubt**0.5) + 0.7 * gate,
        fade=0,
        turning=0,
        shock=0.14 * found.shock + 0.15 * point.doubt + 0.07 * gate**2 + 1e-7,
    ).array()
    is_moving = point.free | (np.arange(len(values)) == INDEX.confidence)
    return values, is_moving * np.hypot(1.1 * Z * np.diag(covariance) ** 0.5, allowance), covariance


def _confidences(point: Point) -> tuple[float, float]:
    """The least and greatest confidence that the data does not reject, the rest held fixed."""
    found = point.parameters
    if found.confidence < 1:
        sides = np.geomspace(0.001, 0.5, LANES - 1)
        line = (found.confidence + np.concatenate([-sides[::-1], [0], sides])).clip(0)
    else:
        line = np.append(np.linspace(0.05, 1, LANES - 1), UNBOUNDED)
    losses = point.observed.losses(found._replace(confidence=line).array())
    kept = np.flatnonzero(losses <= losses[np.abs(line - found.confidence).argmin()] + REJECTED)
    return line[max(kept[0] - 1, 0)], line[min(kept[-1] + 1, len(line) - 1)]
