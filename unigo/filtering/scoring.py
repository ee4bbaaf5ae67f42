"""Climb the likelihood by Fisher scoring.

One pass of the filter, with one parameter nudged in each lane, gives the slopes of every innovation
and of its variance. Those give the likelihood's gradient, and its curvature too.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear

from unigo.filtering.likelihood import Observed
from unigo.filtering.parameters import (
    HIGHEST,
    INDEX,
    LONGEST_MOVES,
    LOWEST,
    PRIOR_DEVIATION,
    VARIANCES,
    Parameters,
)

PINNING = 1e-3  # how closely the influence keeps to a value that it is given


class Point:
    """The likelihood near some parameters.

    fixed: the names of those that may not move.
    typical: roughly the variance of an innovation, which sizes the nudges.
    pinned: an influence that the parameters must give.
    """

    def __init__(
        self,
        observed: Observed,
        values: np.ndarray,
        fixed: Collection[str],
        typical: float,
        pinned: float | None = None,
    ) -> None:
        self.observed = observed
        self.values = values
        self.fixed = fixed
        self.pinned = pinned
        self.parameters = Parameters(*values.tolist())
        self.free = np.array([name not in fixed for name in Parameters._fields])

        nudges = _nudges(values, typical, len(observed.posts))
        sets = np.column_stack([values, values[:, None] + np.diag(nudges)[:, self.free]])
        rows, influence, self.state_variance = observed.innovations(sets)
        per_nudge = np.diag(1 / nudges)[self.free]
        self.influence = float(influence[0])
        self.influence_slopes = (influence[1:] - influence[0]) @ per_nudge
        first = rows[..., :1].copy()
        self.typical = float(np.exp(np.average(np.log(first[:, 1, 0]), weights=observed.weights)))
        later = first[: -len(observed.posts), 0, 0][observed.is_later]
        self.squared_error = float(np.square(later, dtype=float).sum()) / max(1, len(later))

        products = _products(observed, rows, first)
        departures = self.free * (values - Parameters().array()) / PRIOR_DEVIATION
        self.loss = float(observed.costs(first).sum(dtype=float) + departures @ departures / 2)
        self.gradient = products[0, 1:] @ per_nudge + departures / PRIOR_DEVIATION
        self.information = per_nudge.T @ products[1:, 1:] @ per_nudge + np.diag(PRIOR_DEVIATION**-2)
        self.curvature = self.information
        if pinned is not None:
            miss = (self.influence - pinned) / PINNING
            slopes = self.influence_slopes / PINNING
            self.loss += miss**2 / 2
            self.gradient += miss * slopes
            self.curvature = self.information + np.outer(slopes, slopes)

    def changed(self, **changes: Any) -> "Point":
        """The point that differs from this one in some arguments."""
        names = "observed", "values", "fixed", "typical", "pinned"
        return Point(**{name: getattr(self, name) for name in names} | changes)

    def covariance(self) -> np.ndarray:
        """Of the free parameters' estimates: the inverse of the information."""
        units = self.free * np.diag(self.information) ** -0.5
        scale = np.outer(units, units)
        return scale * np.linalg.inv(scale * self.information + 1e-5 * np.eye(len(units)))

    @property
    def influence_error(self) -> float:
        return float(self.influence_slopes @ self.covariance() @ self.influence_slopes) ** 0.5


def _products(observed: Observed, rows: np.ndarray, first: np.ndarray) -> np.ndarray:
    """The loss is near a sum of squares: of each innovation, and of its square less its variance.

    This is the Gram matrix of those residuals and of each nudge's effect. It overwrites `rows`.
    """
    innovation, variance = first[..., 0].T
    squares = innovation**2 / variance
    lenience = 1 / np.maximum(squares / observed.outlier, 1)
    lenience[-len(observed.posts) :] = 1
    by_innovation = np.sqrt(observed.weights * lenience / variance)
    by_variance = np.sqrt(observed.weights / 2) / variance
    rows -= first
    rows[:, 0, 0] = innovation
    rows[:, 1, 0] = variance * (1 - lenience * squares)
    rows *= np.column_stack([by_innovation, by_variance])[..., None]
    terms = rows.reshape(-1, rows.shape[2])
    return (terms.T @ terms).astype(float)


def _nudges(values: np.ndarray, typical: float, steps: int) -> np.ndarray:
    """Small beside an innovation of variance `typical`, yet large beside float32's rounding."""
    piling_up = Parameters(drift=1, level=1, trend=2).array()[VARIANCES]
    nudges = np.full(len(values), np.clip(typical**0.5, 2e-4, 4e-3))
    nudges[VARIANCES] = 0.02 * values[VARIANCES] + 1e-3 * typical / steps**piling_up
    return np.where(values + nudges > HIGHEST, -nudges, nudges)


def _best_move(point: Point, damping: float) -> np.ndarray:
    """The best move by the local quadratic, within the limits and not too far."""
    values, free = point.values, point.free
    low = np.maximum(LOWEST - values, -LONGEST_MOVES)
    low[VARIANCES] = -0.97 * values[VARIANCES]
    low[INDEX.confidence] = max(low[INDEX.confidence], -0.3 * values[INDEX.confidence])
    high = np.minimum(HIGHEST - values, LONGEST_MOVES).clip(1e-12)  # a start may lie beyond them
    units = np.diag(point.information)[free] ** -0.5
    curvature = point.curvature[free][:, free] * np.outer(units, units)
    factor = cholesky(curvature + damping * np.eye(len(units)))
    target = solve_triangular(factor, -point.gradient[free] * units, trans="T")
    limits = low[free] / units, high[free] / units
    move = np.zeros(len(values))
    move[free] = units * lsq_linear(factor, target, limits, "bvls").x
    return move


def descend(point: Point, enough: float, most: int = 30) -> Point:
    """Levenberg and Marquardt's method, until a move promises to gain less than `enough`."""
    damping = 1e-3
    for _ in range(most):
        move = _best_move(point, damping)
        hoped = -point.gradient @ move - move @ point.curvature @ move / 2
        if hoped < enough:
            break
        moved = np.where(point.free, (point.values + move).clip(LOWEST, HIGHEST), point.values)
        with np.errstate(all="ignore"):  # a move may overflow the filter, and is then not taken
            tried = point.changed(values=moved)
        gained = point.loss - tried.loss if np.isfinite(tried.information).all() else -np.inf
        damping = max(damping / 5, 1e-4) if gained > hoped / 3 else max(10 * damping, 0.02)
        if gained > 0:
            point = tried
    return point
