"""Scores. Arrays are steps × nodes, and a NaN in the truth is a silence, which is not scored."""

import numpy as np
from numpy.typing import ArrayLike

ROUNDING = 1e-7  # forecasts are float32, and an interval that ends at a rating must hold it
CELLS_AT_ONCE = 100_000  # POT keeps some twenty arrays as large as its input


def _aligned(predicted: ArrayLike, truth: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Both as steps × nodes, with NaN in the same cells."""
    if hasattr(predicted, "columns") and hasattr(truth, "columns"):
        if set(predicted.columns) != set(truth.columns):
            raise ValueError("predicted and truth have different users in their columns")
        predicted = predicted.reindex(columns=truth.columns)  # type: ignore[union-attr]
    predicted = np.asarray(predicted, dtype=float)
    truth = np.asarray(truth, dtype=float)
    if predicted.shape != truth.shape or truth.ndim not in (1, 2):
        raise ValueError(
            "expected two arrays of one shape, steps × nodes, "
            f"got {predicted.shape} and {truth.shape}"
        )
    is_silent = np.isnan(truth)
    if is_silent.all():
        raise ValueError("the truth holds no observed cell to score")
    if (np.isnan(predicted) & ~is_silent).any():
        raise ValueError("the prediction is NaN where the truth is observed")
    steps = len(truth)
    return np.where(is_silent, np.nan, predicted).reshape(steps, -1), truth.reshape(steps, -1)


def mse(predicted: ArrayLike, truth: ArrayLike) -> float:
    """The mean squared error over the observed cells."""
    predicted, truth = _aligned(predicted, truth)
    return float(np.nanmean((predicted - truth) ** 2))


def mwd(predicted: ArrayLike, truth: ArrayLike) -> float:
    """The mean Wasserstein distance: W₂ between a node's predicted and true values, over nodes.

    The paper does not define MWD; this follows its authors' code. It ignores the order of steps,
    and as it sets means against noisy posts, a forecast can gain on it by adding noise.
    """
    return _mean_wasserstein(*_aligned(predicted, truth))


def population_distance(predicted: ArrayLike, truth: ArrayLike) -> float:
    """The 2-Wasserstein distance between a step's posts and those forecast, averaged over steps.

    predicted: draws of the posts, as `Forecast.samples` gives, or one draw as steps × nodes. Means
    will not do: they lie closer together than noisy posts. It notices missed polarization.
    """
    draws = list(predicted) if np.ndim(predicted) == 3 else [predicted]  # type: ignore[arg-type]
    aligned_draws, truths = zip(*(_aligned(draw, truth) for draw in draws), strict=True)
    return _mean_wasserstein(np.hstack(aligned_draws).T, truths[0].T)


def _mean_wasserstein(predicted: np.ndarray, truth: np.ndarray) -> float:
    """W₂ between each column of one and of the other, as a mean over columns that are observed."""
    import ot  # here, because it imports torch

    observed = np.flatnonzero(~np.isnan(truth).all(axis=0))
    batch_size = max(1, CELLS_AT_ONCE // len(predicted))
    squared_distances = []
    for first in range(0, len(observed), batch_size):
        columns = observed[first : first + batch_size]
        u_values, u_weights = _empirical(predicted[:, columns])
        v_values, v_weights = _empirical(truth[:, columns])
        squared_distances.append(
            ot.wasserstein_1d(u_values, v_values, u_weights, v_weights, p=2, require_sort=False)
        )
    return float(np.sqrt(np.concatenate(squared_distances)).mean())


def _empirical(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's sorted values and their weights. Silences come last, with a weight of 0."""
    values = np.sort(samples, axis=0)
    counts = (~np.isnan(values)).sum(axis=0)
    values = values[: counts.max()]
    is_observed = ~np.isnan(values)
    return np.where(is_observed, values, np.nanmax(values, axis=0)), is_observed / counts


def pinball(quantile: ArrayLike, truth: ArrayLike, level: float) -> float:
    """The mean pinball loss of a forecast `level` quantile. The true quantile scores best."""
    quantile, truth = _aligned(quantile, truth)
    residuals = truth - quantile
    return float(np.nanmean(np.maximum(level * residuals, (level - 1) * residuals)))


def coverage(lower: ArrayLike, upper: ArrayLike, truth: ArrayLike) -> float:
    """The share of the observed cells that lie in the interval, its ends included."""
    upper, _ = _aligned(upper, truth)
    lower, truth = _aligned(lower, truth)
    is_inside = (lower - ROUNDING <= truth) & (truth <= upper + ROUNDING)
    return float(is_inside.sum() / (~np.isnan(truth)).sum())
