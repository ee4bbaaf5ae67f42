"""Scores. Arrays are steps × nodes, and a NaN in the truth is a silence, which is not scored."""

import numpy as np
from numpy.typing import ArrayLike

ROUNDING = 1e-7  # forecasts are float32, and an interval that ends at a rating must hold it


def _pair(predicted: ArrayLike, truth: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Both as steps × nodes, with NaN in the same cells."""
    if hasattr(predicted, "columns") and hasattr(truth, "columns"):
        if set(predicted.columns) != set(truth.columns):
            raise ValueError("predicted and truth have different users in their columns")
        predicted = predicted.reindex(columns=truth.columns)  # type: ignore[union-attr]
    guess, real = np.asarray(predicted, dtype=float), np.asarray(truth, dtype=float)
    if guess.shape != real.shape or real.ndim not in (1, 2):
        raise ValueError(
            f"expected two arrays of one shape, steps × nodes, got {guess.shape} and {real.shape}"
        )
    silent = np.isnan(real)
    if silent.all():
        raise ValueError("the truth holds no observed cell to score")
    if (np.isnan(guess) & ~silent).any():
        raise ValueError("the prediction is NaN where the truth is observed")
    return np.where(silent, np.nan, guess).reshape(len(real), -1), real.reshape(len(real), -1)


def mse(predicted: ArrayLike, truth: ArrayLike) -> float:
    """The mean squared error over the observed cells."""
    guess, real = _pair(predicted, truth)
    return float(np.nanmean((guess - real) ** 2))


def mwd(predicted: ArrayLike, truth: ArrayLike) -> float:
    """The 2-Wasserstein distance between a node's predicted and true values, averaged over nodes.

    The paper does not define MWD; this follows its authors' code. It ignores the order of steps,
    and as it sets means against noisy posts, a forecast can gain on it by adding noise.
    """
    guess, real = _pair(predicted, truth)
    posted = ~np.isnan(real).all(axis=0)
    # Samples of one size are matched in sorted order. POT would loop over the nodes in Python.
    gaps = np.sort(guess.T[posted]) - np.sort(real.T[posted])
    return float(np.sqrt(np.nanmean(gaps**2, axis=1)).mean())


def population_distance(predicted: ArrayLike, truth: ArrayLike) -> float:
    """The 2-Wasserstein distance between a step's posts and those forecast, averaged over steps.

    predicted: draws of the posts, as `Forecast.samples` gives, or one draw as steps × nodes. Means
    will not do: they lie closer together than noisy posts. It notices missed polarization.
    """
    draws = list(predicted) if np.ndim(predicted) == 3 else [predicted]  # type: ignore[arg-type]
    guesses, reals = zip(*(_pair(draw, truth) for draw in draws), strict=True)
    steps = ~np.isnan(reals[0]).all(axis=1)
    # With the truth once for each draw, the two samples are of one size, and match in sorted order.
    gaps = np.sort(np.hstack(guesses)[steps]) - np.sort(reals[0][steps]).repeat(len(draws), axis=1)
    return float(np.sqrt(np.nanmean(gaps**2, axis=1)).mean())


def pinball(quantile: ArrayLike, truth: ArrayLike, level: float) -> float:
    """The mean pinball loss of a forecast `level` quantile. The true quantile scores best."""
    guess, real = _pair(quantile, truth)
    return float(np.nanmean(np.maximum(level * (real - guess), (level - 1) * (real - guess))))


def coverage(lower: ArrayLike, upper: ArrayLike, truth: ArrayLike) -> float:
    """The share of the observed cells that lie in the interval, its ends included."""
    (low, real), (high, _) = _pair(lower, truth), _pair(upper, truth)
    is_inside = (low - ROUNDING <= real) & (real <= high + ROUNDING)
    return float(is_inside.sum() / (~np.isnan(real)).sum())
