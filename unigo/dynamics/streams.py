"""One seed serves many purposes. Each has a stream of its own, so that no two share draws."""

from enum import IntEnum

import numpy as np

# Forecasts number their runs from here, or a simulation with the same seed would reveal its noise.
FIRST_FUTURE = 2**30


class Stream(IntEnum):
    """Stored corpora and seeded results depend on these numbers."""

    START = 1
    NOISE = 2
    CONFIDENCE = 3
    LESSONS = 4
    FUTURES = 5
    PLACEBO = 6
    OFF_GRID = 7
    SOCIETIES = 8
    SAMPLES = 9
    WORLDS = 10

    def generator(self, seed: int, *numbers: int) -> np.random.Generator:
        return np.random.default_rng([seed, int(self), *numbers])
