"""The ratios by which the posts network tells one kind of panel, and of user, from another.

The constant factors only bring each to a size near 1. The shipped weights depend on all of them.
"""

import numpy as np

from unigo.posts_network.histories import FAST, MIDDLE, SLOW, Histories

FLOOR = 1e-8  # a variance: moves under 10⁻⁴ of the scale count as none


def error_evidence(
    own: Histories, variance: float
) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    """How each half-life would have done, and how posts part with time: pooled, and for each user.

    Also returns the best half-life's squared error, pooled and for each user.
    """

    def shrunk(total: np.ndarray, weight: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
        return (total + prior) / (weight + 1) + FLOOR

    def pool(total: np.ndarray, weight: np.ndarray, prior: float) -> np.ndarray:
        total, weight = total.sum(axis=0, dtype=float), weight.sum(axis=0, dtype=float)
        return np.where(weight > 0, total / weight.clip(1e-9), prior) + FLOOR

    errors = pool(own.errors, own.error_weight, variance)
    best = errors.argmin()
    lags = pool(own.lags, own.lag_weights, errors[0])
    own_errors = shrunk(own.errors, own.error_weight, errors)
    own_error = own_errors[:, best, None]
    recent = own.moves[:, 1:] + FLOOR
    pooled_recent = pool(recent * own.error_weight, own.error_weight, variance)
    mean_move = pool(own.moves[:, :1], own.error_weight, variance**0.5)
    pooled = [
        np.arcsinh(10 * np.log(errors / errors[best])) / 3,
        np.log(lags / errors[best]) / 2,
        np.arcsinh(10 * np.log(lags[1:] / lags[0])) / 3,
        np.log1p(own.lag_weights.sum(axis=0)[[0, 3, 5, 7]].clip(max=1e4)) / 5,
        np.log(pooled_recent / errors[0]),
        np.log(mean_move**2 / errors[0] + 1e-3),
    ]
    own_move = shrunk(own.moves[:, :1], own.error_weight, mean_move)
    personal = [
        np.log(own_errors / own_error),
        np.log(shrunk(own.lags, own.lag_weights, lags) / own_error) / 2,
        np.log(own_error / errors[best]),
        np.log(recent / own_error + 0.01) / 2,
        np.log(own_move**2 / own_errors[:, :1] + 1e-3),
    ]
    return np.concatenate(pooled).clip(-6, 6), np.hstack(personal), errors[best], own_error


def tie_evidence(levels: np.ndarray, friends: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Whether neighbours agree, move together, and close the gaps between them."""
    fast, middle, slow = levels[:, [FAST, MIDDLE, SLOW]].T
    pairs = [
        (slow, friends[:, 2]),
        (fast - middle, friends[:, 0] - friends[:, 1]),
        (middle - slow, friends[:, 1] - friends[:, 2]),
        (fast - middle, friends[:, 1] - middle),
        (fast - middle, middle),
        (fast - middle, middle - slow),
    ]
    weights = counts / (counts + 3)
    size = [((weights @ a**2) * (weights @ b**2)) ** 0.5 + FLOOR for a, b in pairs]
    return 2 * np.array([weights @ (a * b) for a, b in pairs]) / size


def shape_evidence(
    past: np.ndarray, posts: np.ndarray, seen: np.ndarray, now: np.ndarray, error: np.ndarray
) -> np.ndarray:
    """For quantiles: the room to each end of the scale, posts at the ends, repeats and skew."""
    counts = seen.sum(axis=0)
    shares = [(past <= 0).sum(0), (past >= 1).sum(0), (past[1:] == past[:-1]).sum(0)]
    deviations = (posts - posts.sum(axis=0) / counts.clip(1).astype(np.float32)) * seen
    squares = deviations**2
    variance = squares.sum(axis=0) / counts.clip(1) + FLOOR
    skew = (squares * deviations).sum(axis=0) / (counts + 3) / variance**1.5
    room = np.tanh(np.hstack([now, 1 - now]) / (3 * error**0.5))
    return np.column_stack([*(np.sqrt(shares / (counts + 1))), np.arcsinh(skew), room])
