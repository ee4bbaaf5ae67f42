"""What reaches everyone at once: passing news, and trends, shifts, walks and waves that last."""

import numpy as np
from scipy.signal import lfilter

from unigo.societies.chance import Chance
from unigo.societies.friendships import Friends, draw_sharing, shared


def draw_news(
    steps: int, history: int, first: np.ndarray, spread: float, friends: Friends, chance: Chance
) -> np.ndarray:
    """steps × nodes on the 0 to 1 scale, for people whose `first` opinions have a variance of 1."""
    common = np.zeros((steps, 1))
    for how_often, memories in (0.55, (5, 500)), (0.7, (0.2, 5)):
        if chance.has(how_often):
            common += spread * _passing(steps, memories, chance)
    for how_often, change in (0.45, _trend), (0.18, _shifts), (0.3, _walk), (0.1, _wave):
        if chance.has(how_often):
            common += change(steps, history, chance)
    # It is 0 at the end of the history, or in its middle, so that opinions are then on the scale.
    common -= common[chance.pick(history - 1, history // 2)]
    sensitivity = 1 + chance.maybe(0.45, chance.uniform(0, 0.7)) * _leaning(first, friends, chance)
    news = common * sensitivity
    if chance.has(0.5):  # an issue that divides people, or draws them together
        issue = _passing(steps, (2, 300), chance)
        news += 0.4 * spread * (issue - issue[0]) * _leaning(first, friends, chance)
    return news.astype(np.float32)


def _leaning(first: np.ndarray, friends: Friends, chance: Chance) -> np.ndarray:
    """How each person takes the news: by their opinion, or in a way that friends may share."""
    own = shared(friends, chance.normal(len(first)), *draw_sharing(chance, 0.5))
    angle = chance.uniform(0, 2 * np.pi)
    return np.cos(angle) * own + np.sin(angle) * first


def _passing(steps: int, memories: tuple[float, float], chance: Chance) -> np.ndarray:
    pushes = chance.normal(steps, 1, tail=chance.uniform(0, 0.5))
    if chance.flip(0.5):
        pushes *= chance.volatility(steps)
    if memories[1] > 5 and chance.flip(0.3):
        inertia = chance.log_uniform(1, 30)
        pushes = chance.wander(pushes, inertia) / np.sqrt(1 + inertia)
    return chance.log_uniform(0.03, 1.5) * chance.wander(pushes, chance.log_uniform(*memories))


def _trend(steps: int, history: int, chance: Chance) -> np.ndarray:
    slopes = chance.wander(chance.normal(steps, 1), max(history, 5) * chance.log_uniform(0.1, 30))
    return chance.log_uniform(0.02, 0.45) * slopes.cumsum(axis=0) / max(history, 8)


def _shifts(steps: int, history: int, chance: Chance) -> np.ndarray:
    """Rare leaps, one of them in the history and often near its end. Some of a leap may pass."""
    is_leap = chance.rng.random((steps, 1)) < chance.log_uniform(0.1, 2) / max(history, 20)
    is_leap[history - int(chance.log_uniform(1, history + 1))] = True
    leaps = is_leap * chance.log_uniform(0.02, 0.3) * chance.normal(steps, 1)
    passing = chance.flip(1 / 3) * chance.uniform(0, 1)
    fading = lfilter([1], [1, -np.exp(-1 / chance.log_uniform(0.5, 20))], leaps, axis=0)
    return (1 - passing) * leaps.cumsum(axis=0) + passing * fading


def _walk(steps: int, history: int, chance: Chance) -> np.ndarray:
    moves = chance.normal(steps, 1, tail=chance.flip(0.5) * chance.uniform(0, 0.5))
    return chance.log_uniform(0.02, 0.25) * moves.cumsum(axis=0) / max(history, 20) ** 0.5


def _wave(steps: int, history: int, chance: Chance) -> np.ndarray:
    """A cycle whose phase wanders, so that it can be followed for only so long."""
    speeds = 1 + chance.log_uniform(0.05, 2) * chance.normal(steps, 1)
    phase = chance.uniform(0, 1) + speeds.cumsum(axis=0) / chance.log_uniform(4, 8 + 2 * history)
    return chance.log_uniform(0.01, 0.15) * np.sin(2 * np.pi * phase)
