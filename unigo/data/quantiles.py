"""A post's distribution, kept as quantiles. It is straight between them on the scale of normal
scores, where the score of a level is the standard normal quantile at that level.
"""

import numpy as np
from scipy.special import ndtri

LEADS = np.array([1, 2, 4, 8, 16, 32, 64, 128])  # the steps ahead at which quantiles are kept
LEVELS = np.array([0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.995])
SCORES = ndtri(LEVELS).astype(np.float32)


def interpolate(values: np.ndarray, known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """From values at the points `known`, along the first axis. Beyond them, the ends are held."""
    shares = np.stack([np.interp(wanted, known, one) for one in np.eye(len(known))], axis=1)
    return np.tensordot(shares.astype(np.float32), values, 1)


# Quadrature: for quantiles q, the mean is MEAN·q and the mean square is q·SQUARE·q.
_GRID = ndtri((np.arange(2000) + 0.5) / 2000)
_BASIS = interpolate(np.eye(len(LEVELS)), SCORES, _GRID)
MEAN = _BASIS.mean(axis=0).astype(np.float32)
SQUARE = (_BASIS.T @ _BASIS / len(_GRID)).astype(np.float32)
SLOPE = (_GRID @ _BASIS / len(_GRID)).astype(np.float32)  # SLOPE·q is the covariance with the score


def mean_square(offsets: np.ndarray) -> np.ndarray:
    """Of quantiles with LEVELS on the first axis."""
    return (offsets * np.tensordot(SQUARE, offsets, 1)).sum(axis=0)
