"""Climb the likelihood by Fisher scoring, and measure how sharp its peak is.

One pass of the filter, with one parameter nudged in each lane, gives the slopes of every surprise
and of its variance. Those give the likelihood's gradient, and its curvature too.
"""

from collections.abc import Collection

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear

from unigo.fitting.likelihood import Observed
from unigo.fitting.parameters import (
    HIGHEST,
    INDEX,
    LOWEST,
    PRIOR_DEVIATION,
    VARIANCES,
    Parameters,
)

LONGEST_MOVES = Parameters(0.3, 0.3, 0.1, 1, 1, 1.5, 1.5, 0.3, 0.3, *[1] * 8).array()


class Point:
    """The likelihood near some parameters. `fixed` names those that may not move."""

    def __init__(
        self, observed: Observed, values: np.ndarray, fixed: Collection[str], typical: float
    ) -> None:
        self.observed, self.values, self.fixed = observed, values, fixed
        self.parameters = Parameters(*values.tolist())
        self.free = np.array([name not in fixed for name in Parameters._fields])
        nudges = _nudges(values, typical, len(observed.posts))
        lanes = np.column_stack([values, values[:, None] + np.diag(nudges)[:, self.free]])
        misses, variances, influence, self.doubt = observed.surprises(lanes)
        per_nudge = np.diag(1 / nudges)[self.free]
        self.influence, self.influence_slopes = (
            influence[0],
            (influence - influence[0])[1:] @ per_nudge,
        )
        self.miss, self.variance = misses[:, :1].copy(), variances[:, :1].copy()
        weights, squares = observed.weights[:, None], self.miss**2 / self.variance
        self.typical = float(np.exp(np.average(np.log(self.variance), weights=weights)))
        lenience = observed.outlier / np.maximum(squares, observed.outlier)
        lenience[-len(observed.posts) :] = 1
        # The loss is near a sum of squares, of each surprise and of its square's own surprise.
        by_miss, by_size = np.sqrt(weights * lenience / self.variance), np.sqrt(weights / 2)
        self._terms = [
            (self.miss * by_miss, (misses - self.miss) * by_miss),
            ((1 - lenience * squares) * by_size, (variances / self.variance - 1) * by_size),
        ]
        self._per_nudge = per_nudge = np.vstack([0 * nudges, per_nudge])
        strange = self.free * (values - Parameters().array()) / PRIOR_DEVIATION
        strange[INDEX.confidence] = 0
        cost = observed.costs(self.miss, self.variance).sum(dtype=float)
        self.loss = float(cost + strange @ strange / 2)
        gradient = sum(error[:, 0] @ moves for error, moves in self._terms) @ per_nudge
        information = per_nudge.T @ sum(moves.T @ moves for _, moves in self._terms) @ per_nudge
        self.gradient = gradient + strange / PRIOR_DEVIATION
        self.information = information + np.diag(PRIOR_DEVIATION**-2)

    def covariance(self) -> np.ndarray:
        """Of the free parameters' estimates: the inverse of the information, but wider wherever a
        user's surprises, or friends', pull the estimates alike (a sandwich estimator).
        """
        observed, free = self.observed, self.free
        pulls = observed.by_user(np.add(*(error * moves for error, moves in self._terms)))
        pulls, graph = pulls @ self._per_nudge, observed.graph
        units = free * np.diag(self.information) ** -0.5
        scale = np.outer(units, units)
        scatter = scale * (pulls.T @ (pulls + (graph + graph.T).sign() @ pulls))
        whiten = np.linalg.inv(cholesky(scale * self.information + 1e-5 * np.eye(len(free))))
        sizes, axes = np.linalg.eigh(whiten.T @ scatter @ whiten)
        return scale * (whiten @ axes * sizes.clip(1) @ (whiten @ axes).T)


def _nudges(values: np.ndarray, typical: float, steps: int) -> np.ndarray:
    """Small beside a surprise of variance `typical`, yet large beside float32's rounding."""
    piling_up = Parameters(drift=1, level=1, trend=2).array()[VARIANCES]
    nudges = np.full(len(values), np.clip(typical**0.5, 2e-4, 4e-3))
    nudges[VARIANCES] = 0.02 * values[VARIANCES] + 1e-3 * typical / steps**piling_up
    return np.where(values + nudges > HIGHEST, -nudges, nudges)


def _best_move(point: Point, damping: float) -> np.ndarray:
    """The best move by the local quadratic, within the limits and not too far."""
    values, free = point.values, point.free
    low, high = (
        np.maximum(LOWEST - values, -LONGEST_MOVES),
        np.minimum(HIGHEST - values, LONGEST_MOVES),
    )
    low[VARIANCES] = -0.97 * values[VARIANCES]
    low[INDEX.confidence] = max(low[INDEX.confidence], -0.3 * values[INDEX.confidence])
    high = np.maximum(high, 1e-12)  # a start may lie beyond the limits
    units = np.diag(point.information)[free] ** -0.5
    curvature = point.information[free][:, free] * np.outer(units, units)
    factor = cholesky(curvature + damping * np.eye(len(units)))
    target = solve_triangular(factor, -point.gradient[free] * units, trans="T")
    move, limits = np.zeros(len(values)), (low[free] / units, high[free] / units)
    move[free] = units * lsq_linear(factor, target, limits, "bvls").x
    return move


def descend(point: Point, enough: float, most: int = 30) -> Point:
    """Levenberg and Marquardt's method, until a move promises to gain less than `enough`."""
    damping = 1e-3
    for _ in range(most):
        move = _best_move(point, damping)
        hoped = -point.gradient @ move - move @ point.information @ move / 2
        if hoped < enough:
            break
        moved = np.where(point.free, (point.values + move).clip(LOWEST, HIGHEST), point.values)
        with np.errstate(all="ignore"):  # a move may overflow the filter, and is then not taken
            tried = Point(point.observed, moved, point.fixed, point.typical)
        gained = point.loss - tried.loss if np.isfinite(tried.information).all() else -np.inf
        damping = max(damping / 5, 1e-4) if gained > hoped / 3 else max(10 * damping, 0.02)
        if gained > 0:
            point = tried
    return point
