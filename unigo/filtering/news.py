"""The part of posts that is common to all users: a level, its slope, and a passing flash.

For each set of parameters, row 0 of its 4 × 3 state is their mean and the rest their covariance.
"""

import math
from collections.abc import Iterator

import numpy as np

from unigo.dynamics.lanes import compiled, inner
from unigo.filtering.parameters import INDEX, Parameters

LEVEL, SLOPE, FLASH = range(3)
FADE, LEVEL_VARIANCE, FLASH_VARIANCE, TREND = INDEX.fade, INDEX.level, INDEX.flash, INDEX.trend
TURNING = INDEX.turning
LEAP = 16  # a squared innovation of this many variances is taken for a shift of the level


def first_news(parameters: Parameters) -> np.ndarray:
    news = np.zeros((len(parameters.flash), 4, 3))
    news[:, 1 + SLOPE, SLOPE] = parameters.trend
    news[:, 1 + FLASH, FLASH] = parameters.flash
    return news


@compiled
def advance_news(news: np.ndarray, parameters: np.ndarray, steps: int) -> None:
    """One step on, where the history has `steps` steps."""
    for lane in range(len(news)):
        state = news[lane]
        fade = parameters[FADE, lane]
        lasting = math.exp(-16 * parameters[TURNING, lane] / max(steps, 12))
        for row in range(4):
            state[row, LEVEL] += state[row, SLOPE]
            state[row, SLOPE] *= lasting
            state[row, FLASH] *= fade
        for column in range(3):
            state[1 + LEVEL, column] += state[1 + SLOPE, column]
            state[1 + SLOPE, column] *= lasting
            state[1 + FLASH, column] *= fade
        state[1 + LEVEL, LEVEL] += parameters[LEVEL_VARIANCE, lane]
        state[1 + SLOPE, SLOPE] += parameters[TREND, lane] * (1 - lasting * lasting)
        state[1 + FLASH, FLASH] += parameters[FLASH_VARIANCE, lane] * (1 - fade * fade)


@inner
def observe_news(news: np.ndarray, seen: np.ndarray, today: np.ndarray) -> None:
    """Kalman's update. `seen` holds a row of noisy values of the news, and one of their variances.

    Those rows are left holding the innovations and their variances, and `today` the news itself.
    """
    for lane in range(len(news)):
        state = news[lane]
        # The covariances of the level, the slope and the flash with what is seen.
        level = state[1 + LEVEL, LEVEL] + state[1 + LEVEL, FLASH]
        slope = state[1 + SLOPE, LEVEL] + state[1 + SLOPE, FLASH]
        flash = state[1 + FLASH, LEVEL] + state[1 + FLASH, FLASH]
        innovation = seen[0, lane] - state[0, LEVEL] - state[0, FLASH]
        variance = level + flash + seen[1, lane]
        seen[0, lane] = innovation
        seen[1, lane] = variance
        leap = max(0.0, innovation * innovation - LEAP * variance)
        state[1 + LEVEL, LEVEL] += leap
        links = -innovation, level + leap, slope, flash
        for row in range(4):
            for column in range(3):
                state[row, column] -= links[row] * links[1 + column] / (variance + leap)
        today[lane] = state[0, LEVEL] + state[0, FLASH]


def news_ahead(
    news: np.ndarray, parameters: np.ndarray, steps: int, horizon: int
) -> Iterator[tuple[float, float]]:
    """The first lane's mean and variance at each step after a history of `steps` steps."""
    news = news[:1].copy()
    parameters = parameters.astype(np.float32)
    for _ in range(horizon):
        advance_news(news, parameters, steps)
        links = (news[0, :, LEVEL] + news[0, :, FLASH]).tolist()
        yield links[0], links[1 + LEVEL] + links[1 + FLASH]
