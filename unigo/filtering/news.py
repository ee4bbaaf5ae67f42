"""The part of posts that is common to all users: a level, its slope, and a passing flash.

For each set of parameters, row 0 of its 4 × 3 state is their mean and the rest their covariance.
"""

from collections.abc import Iterator

import numpy as np
from numba import njit

from unigo.filtering.parameters import INDEX, Parameters

LEVEL, SLOPE, FLASH = range(3)
FADE, LEVEL_VARIANCE, FLASH_VARIANCE, TREND = INDEX.fade, INDEX.level, INDEX.flash, INDEX.trend
TURNING = INDEX.turning
LEAP = 16  # a squared surprise of this many variances is taken for a shift of the level


def first_news(parameters: Parameters) -> np.ndarray:
    news = np.zeros((len(parameters.flash), 4, 3))
    news[:, 1 + SLOPE, SLOPE], news[:, 1 + FLASH, FLASH] = parameters.trend, parameters.flash
    return news


@njit(cache=True)
def advance_news(news: np.ndarray, parameters: np.ndarray, steps: int) -> None:
    """One step on, where the history has `steps` steps."""
    for lane in range(len(news)):
        state, fade = news[lane], parameters[FADE, lane]
        lasting = np.exp(-16 * parameters[TURNING, lane] / max(steps, 12))
        for row in range(4):
            state[row, LEVEL] += state[row, SLOPE]
            state[row, SLOPE] *= lasting
            state[row, FLASH] *= fade
        for column in range(3):
            state[1 + LEVEL, column] += state[1 + SLOPE, column]
            state[1 + SLOPE, column] *= lasting
            state[1 + FLASH, column] *= fade
        state[1 + LEVEL, LEVEL] += parameters[LEVEL_VARIANCE, lane]
        state[1 + SLOPE, SLOPE] += parameters[TREND, lane] * (1 - lasting**2)
        state[1 + FLASH, FLASH] += parameters[FLASH_VARIANCE, lane] * (1 - fade**2)


@njit(cache=True)
def observe_news(news: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Today's news, from a noisy view of it: `seen` holds a row of values, and one of variances.

    Those rows are left holding the surprises, and their variances.
    """
    today, links = np.empty(len(news), np.float32), np.empty(4)
    for lane in range(len(news)):
        state = news[lane]
        for row in range(4):
            links[row] = state[row, LEVEL] + state[row, FLASH]
        surprise = seen[0, lane] - links[0]
        variance = links[1 + LEVEL] + links[1 + FLASH] + seen[1, lane]
        seen[0, lane], seen[1, lane] = surprise, variance
        leap = max(0.0, surprise**2 - LEAP * variance)
        state[1 + LEVEL, LEVEL] += leap
        links[1 + LEVEL] += leap
        links[0] = -surprise
        for row in range(4):
            for column in range(3):
                state[row, column] -= links[row] * links[1 + column] / (variance + leap)
        today[lane] = state[0, LEVEL] + state[0, FLASH]
    return today


def news_ahead(
    news: np.ndarray, parameters: np.ndarray, steps: int, horizon: int
) -> Iterator[tuple[float, float]]:
    """The first lane's mean and variance at each step after a history of `steps` steps."""
    news, parameters = news[:1].copy(), parameters.astype(np.float32)
    for _ in range(horizon):
        advance_news(news, parameters, steps)
        links = (news[0, :, LEVEL] + news[0, :, FLASH]).tolist()
        yield links[0], links[1 + LEVEL] + links[1 + FLASH]
