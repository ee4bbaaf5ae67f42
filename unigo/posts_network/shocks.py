"""The random draws and processes of which simulated societies are made."""

import numpy as np
from scipy import sparse
from scipy.signal import lfilter

Random = np.random.Generator


def between(rng: Random, low: float, high: float) -> float:
    """A draw that is uniform in its logarithm."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def shocks(shape: tuple[int, ...], tail: float, rng: Random) -> np.ndarray:
    """Noise of variance 1, with heavy tails if `tail` is above 0."""
    pushes = rng.standard_normal(shape, np.float32)
    if tail:
        pushes *= np.exp(np.float32(tail) * rng.standard_normal(shape, np.float32) - tail**2)
    return pushes


def wander(pushes: np.ndarray, memory: float, rng: Random) -> np.ndarray:
    """A stationary AR(1) process of variance 1 that forgets over `memory` steps."""
    keep = np.exp(-1 / memory)
    start = keep * rng.standard_normal((1, *pushes.shape[1:]))
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], pushes, axis=0, zi=start)[0]


def among_friends(field: np.ndarray, mixing: sparse.csr_array, pull: float) -> np.ndarray:
    """Make neighbours alike, or unlike if `pull` is negative. Nodes are on the last axis."""
    mixed = field.T
    for _ in range(3 if pull else 0):
        mixed = field.T + pull * (mixing @ mixed)
    return mixed.T * (field.std() / (mixed.std() + 1e-9))
