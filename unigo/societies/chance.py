"""The random draws and processes of which societies are made."""

import math

import numpy as np
from scipy.signal import lfilter


class Chance:
    """A random generator that switches a society's ingredients on, and sizes them.

    clutter: scales the chance of every optional ingredient. At 0, a society is the bare rule.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.clutter = 0.0 if rng.random() < 0.14 else rng.uniform(0.3, 1.5)

    def flip(self, chance: float) -> bool:
        return self.rng.random() < chance

    def has(self, chance: float) -> bool:
        """Whether an optional ingredient is present."""
        return self.flip(chance * self.clutter)

    def maybe(self, chance: float, value: float) -> float:
        """The size of an optional ingredient, or 0 if it is absent."""
        return value if self.has(chance) else 0.0

    def uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def pick(self, *options: int) -> int:
        return options[int(len(options) * self.rng.random())]

    def normal(self, *shape: int, tail: float = 0) -> np.ndarray:
        """Noise of variance 1, with heavy tails if `tail` is above 0."""
        noise = self.rng.standard_normal(shape, np.float32)
        if tail:
            noise *= np.exp(
                np.float32(tail) * self.rng.standard_normal(shape, np.float32) - tail**2
            )
        return noise

    def lognormal(self, most: float, count: int) -> np.ndarray:
        """Factors about 1, whose logarithms have a standard deviation of up to `most`."""
        return np.exp(np.float32(self.uniform(0, most)) * self.normal(count))

    def wander(self, innovations: np.ndarray, memory: float) -> np.ndarray:
        """A stationary AR(1) process of variance 1 that forgets over `memory` steps."""
        keep = np.float32(math.exp(-1 / memory))
        start = keep * self.normal(1, *innovations.shape[1:])
        gain = np.sqrt(1 - keep**2)
        return lfilter([gain], np.array([1, -keep], np.float32), innovations, axis=0, zi=start)[0]

    def volatility(self, steps: int, series: int = 1) -> np.ndarray:
        """steps × series of factors about 1: calm and restless times."""
        level = self.wander(self.normal(steps, series), self.log_uniform(1, 200))
        return np.exp(np.float32(self.uniform(0, 0.8)) * level)
