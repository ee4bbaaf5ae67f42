"""From each user's forecast to the population's, and to joint futures."""

import numpy as np
from scipy.special import ndtri, stdtrit

from unigo.data.population import measured, measures
from unigo.forecasting.prediction import Prediction
from unigo.forecasting.smoothing import POWERS, Smoothing, shared_variance, smooth

POOL = 4096  # posts that stand for the population
GOLDEN = (5**0.5 - 1) / 2
# For the mean, the share and the spread: how far users' forecasts count beside the measure's own
# running mean. The last two lean on quantiles, which are less sure than the mean.
FROM_USERS = np.array([1, 0.5, 0.5])
DRIFT_KEPT = 0.75  # of the running mean's squared error, since the forecast does better than it
LEAST_FREEDOM = 3  # of Student's t; a long history adds to it
MOST_SHARED = 0.995  # of a user's variance


class Together:
    """Some users as a whole, from their past posts on [0, 1] and their chances of posting."""

    def __init__(self, past: np.ndarray, rates: np.ndarray, above: float = 0.5) -> None:
        self.rates, self.above = rates + 1e-12, above
        self.posts = max(1.0, rates.sum())  # in a step
        self.pooled = pool_of(self.rates)
        self.steps = np.count_nonzero(~np.isnan(past).all(axis=1))
        if self.steps:
            self.users = smooth(past)
            self.series = [smooth(each[:, None]) for each in measured(past, above)]

    def quantiles(self, prediction: Prediction, levels: np.ndarray) -> np.ndarray:
        """levels × measures × horizon.

        A measure is taken to err as its own running mean has, and by its distance from that too.
        """
        leads, expected = np.arange(1, len(prediction.mean) + 1), self._expected(prediction)
        if not self.steps:
            return (expected + np.sign(levels - 0.5)[:, None, None]).clip(0, 1)
        lately = np.array([each.levels for each in self.series])
        value = lately + FROM_USERS[:, None] * (expected - lately)
        share, spread = (value[1] * self.posts + 1) / (self.posts + 2), value[2]
        # Chance in who posts, and in how each of them moves.
        moved = np.minimum(1, self.users.at_ages(leads) / (spread**2 + 1e-12))
        luck = 1 / self.posts - (1 - moved) / len(self.rates)
        chance = luck * np.array([spread**2, share * (1 - share), spread**2 / 2])
        drift = np.array([each.variance(leads)[:, 0] for each in self.series])
        variance = np.maximum(DRIFT_KEPT * drift, chance) + (expected - lately) ** 2
        freedom = LEAST_FREEDOM + self.steps / np.sqrt(leads) / 2
        return (value + stdtrit(freedom, levels[:, None, None]) * np.sqrt(variance)).clip(0, 1)

    def samples(self, prediction: Prediction, count: int, rng: np.random.Generator) -> np.ndarray:
        """count × horizon × nodes. Each post is its user's quantile at a normal score, of which one
        part is common to all and one the user's own. Both parts wander as such errors have.
        """
        lower, upper = prediction.interval(0.9)
        deviations = (upper - lower) / (2 * ndtri(0.95)) + 1e-7
        typical = deviations @ (self.rates / self.rates.sum())
        common = np.minimum(self._common(len(typical)) / typical**2, MOST_SHARED)[:, None]
        draws = np.empty((count, *deviations.shape))
        for draw in draws:
            together = _wandering(self.series[0], rng.standard_normal((2, len(typical), 1)))
            alone = _wandering(self.users, rng.standard_normal((2, *draw.shape), np.float32))
            draw[:] = prediction.at_scores(common**0.5 * together + (1 - common) ** 0.5 * alone)
        return draws

    def _expected(self, prediction: Prediction) -> np.ndarray:
        """measures × horizon, from the users' forecasts alone."""
        pool, horizon = prediction.of(self.pooled), len(prediction.mean)
        expected = measures(
            pool.at_scores(even_scores(POOL)), np.ones(POOL, np.float32), self.above
        )
        expected[0] = prediction.mean @ (self.rates / self.rates.sum())
        if self.steps:  # a shock that all share moves the mean, and does not spread the posts
            shared = self._common(horizon) / (self.users.at_ages(np.arange(horizon) + 1) + 1e-14)
            apart = pool.mean.var(axis=1)
            expected[2] = np.sqrt(apart + (expected[2] ** 2 - apart).clip(0) * (1 - shared).clip(0))
        return expected

    def _common(self, horizon: int) -> np.ndarray:
        """The variance of the common shocks: the mean's own, less what users' noise puts in it."""
        return shared_variance(self.series[0], self.posts, self.users, np.arange(1, horizon + 1))


def pool_of(rates: np.ndarray) -> np.ndarray:
    """POOL users, each as often as they post."""
    return np.searchsorted(rates.cumsum() / rates.sum(), (np.arange(POOL) + 0.5) / POOL)


def even_scores(count: int, first: int = 0) -> np.ndarray:
    """1 × count normal scores, whose levels are spread evenly over any run of them."""
    return ndtri((0.5 + GOLDEN * np.arange(first, first + count)[None]) % 1).astype(np.float32)


def _wandering(errors: Smoothing, shocks: np.ndarray) -> np.ndarray:
    """Normal scores along the horizon: fresh noise, and a walk that grows as the errors do."""
    noise = errors.growth[POWERS == 0] + 1e-14
    whole = errors.at_ages(np.arange(1, shocks.shape[1] + 1))[:, None] + 1e-14
    moves = np.sqrt(np.diff(whole, axis=0, prepend=[noise]).clip(0))
    return (noise**0.5 * shocks[0] + (moves * shocks[1]).cumsum(axis=0)) / whole**0.5
