"""Changes that last, in simulated societies: trends, shifts, waves, and groups that settle.

Sizes are on the 0 to 1 scale, and set against the length of the history, `now` steps.
"""

import numpy as np
from scipy import sparse
from scipy.signal import lfilter

from unigo.posts_network.shocks import Random, among_friends, between, shocks, wander


def lasting_changes(
    mixing: sparse.csr_array, steps: int, now: int, spread: float, rng: Random
) -> np.ndarray:
    """steps × nodes, and 0 at the end of the history, so that opinions are then on the scale."""
    nodes, common = mixing.shape[0], np.zeros((steps, 1))
    for chance, change in (0.3, _trend), (0.15, _shifts), (0.15, _walk), (0.1, _wave):
        if rng.random() < chance:
            common += change(steps, now, rng)
    pull = rng.choice([0, rng.uniform(0, 2)])
    sensitivity = among_friends(shocks((nodes,), 0, rng), mixing, pull)
    changes = common * (1 + rng.choice([0, rng.uniform(0, 0.6)]) * sensitivity)
    if rng.random() < 0.15:  # each user has a trend of their own
        pushes = among_friends(shocks((steps, nodes), 0, rng), mixing, pull)
        slopes = wander(pushes, now * between(rng, 0.2, 10), rng)
        changes += spread * between(rng, 0.1, 2) * slopes.cumsum(axis=0) / max(now, 5)
    return changes - changes[now - 1]


def _trend(steps: int, now: int, rng: Random) -> np.ndarray:
    slopes = wander(shocks((steps, 1), 0, rng), max(now, 5) * between(rng, 0.1, 30), rng)
    return between(rng, 0.02, 0.4) * slopes.cumsum(axis=0) / max(now, 10)


def _shifts(steps: int, now: int, rng: Random) -> np.ndarray:
    """Rare leaps, one of them in the history and often near its end. Some of a leap may pass."""
    leaps = (rng.random((steps, 1)) < between(rng, 0.1, 2) / max(now, 20)).astype(float)
    leaps[now - int(between(rng, 1, now + 1))] = 1
    leaps *= between(rng, 0.02, 0.3) * rng.standard_normal((steps, 1))
    passing = rng.choice([0, 0, rng.uniform(0, 1)])
    fading = lfilter([1], [1, -np.exp(-1 / between(rng, 0.5, 20))], leaps, axis=0)
    return (1 - passing) * leaps.cumsum(axis=0) + passing * fading


def _walk(steps: int, now: int, rng: Random) -> np.ndarray:
    moves = shocks((steps, 1), rng.choice([0, rng.uniform(0, 0.5)]), rng)
    return between(rng, 0.02, 0.25) * moves.cumsum(axis=0) / max(now, 20) ** 0.5


def _wave(steps: int, now: int, rng: Random) -> np.ndarray:
    """A cycle whose phase wanders, so that it can be followed for only so long."""
    speeds = 1 + between(rng, 0.05, 2) * rng.standard_normal((steps, 1))
    phase = rng.random() + speeds.cumsum(axis=0) / between(rng, 4, 8 + 2 * now)
    return between(rng, 0.01, 0.15) * np.sin(2 * np.pi * phase)


def settling(standing: np.ndarray, mixing: sparse.csr_array, steps: int, rng: Random) -> np.ndarray:
    """A group that has just met: first tries are given up, and friends may draw together."""
    influence = rng.choice([0, between(rng, 0.01, 0.7), between(rng, 0.01, 0.7)])
    pull_back = (1 - influence) * between(rng, 0.02, 1)
    now = standing + rng.choice([0, rng.uniform(0, 1)]) * rng.standard_normal(len(standing))
    path, is_tied = np.empty((steps, len(standing))), mixing.sum(axis=1)
    for row in path[:150]:
        row[:] = now
        now = now + pull_back * (standing - now) + influence * (mixing @ now - is_tied * now)
    path[150:] = now
    return path
