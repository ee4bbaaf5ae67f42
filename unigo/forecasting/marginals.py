"""Each user's distribution at one step: quantiles on a continuous scale, or a chance for each
answer of a rating scale. Both turn a standard normal score into a post.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from unigo.data.quantiles import MEAN, SCORES, SLOPE, mean_square

JUST_ABOVE = 1e-6  # an answer that lies on a line is not above it, however it was rounded


class Quantiles(NamedTuple):
    values: np.ndarray  # LEVELS × users; a post beyond the scale lies at its end
    neutral: float = 0  # a post that comes this near to the scale's middle lies exactly on it

    def of(self, users: np.ndarray) -> "Quantiles":
        return self._replace(values=self.values[:, users])

    def at(self, scores: np.ndarray) -> np.ndarray:
        """The posts at draws × users (or draws × 1) scores, straight on past the last levels."""
        below = sum((scores > known for known in SCORES[1:-1]), np.zeros(scores.shape, np.uint8))
        share = (scores - SCORES[below]) / np.diff(SCORES)[below]
        if scores.shape[1] == 1:
            low, high = self.values[below[:, 0]], self.values[below[:, 0] + 1]
        else:
            users = self.values.shape[1]
            cells = below * np.intp(users) + np.arange(users)
            low, high = self.values.take(cells), self.values.take(cells + users)
        posts = (low + share * (high - low)).clip(0, 1)
        return np.where(np.abs(posts - 0.5) < self.neutral, 0.5, posts) if self.neutral else posts

    def chance_above(self, line: float, moves: np.ndarray | None = None) -> np.ndarray:
        """For each user; or for each of draws × users `moves` of their posts."""
        users = self.values.shape[1]
        if abs(line - 0.5) < self.neutral:
            line = 0.5 + np.copysign(self.neutral, line + JUST_ABOVE - 0.5)
        lines = line + JUST_ABOVE - (np.zeros(users) if moves is None else moves)
        below = sum(
            (known <= lines for known in self.values[1:-1]), np.zeros(lines.shape, np.uint8)
        )
        cells = below * np.intp(users) + np.arange(users)
        low, high = self.values.take(cells), self.values.take(cells + users)
        scores = SCORES[below] + np.diff(SCORES)[below] * (lines - low) / (high - low + 1e-12)
        return ndtr(-scores) * (line < 1)

    def variance(self) -> np.ndarray:
        values = self.values.clip(0, 1)
        return mean_square(values - MEAN @ values)

    def slope(self) -> np.ndarray:
        """The covariance of a post with its score."""
        values = self.values.clip(0, 1)
        return SLOPE @ (values - values[len(values) // 2])

    def with_mean(self, mean: np.ndarray) -> "Quantiles":
        """Moved as by a shift of their log-odds, so that posts at the scale's ends stay there."""
        values = self.values.clip(0, 1)
        for _ in range(3):  # Newton's method
            room = values * (1 - values)
            values += room * (MEAN @ (mean - values) / (MEAN @ room + 1e-12)).clip(-1, 1)
        return self._replace(values=values)

    def if_moved(self, means: np.ndarray, line: float) -> tuple[np.ndarray, np.ndarray]:
        """The chance above `line` and the variance, for each row of means. The first is its own."""
        return self.chance_above(line, means - means[0]), np.tile(self.variance(), (len(means), 1))

    def rounded(self, answers: int) -> "Chances":
        """Each post as the nearest of so many answers."""
        lines = (np.arange(answers - 1) + 0.5) / (answers - 1)
        above = np.array([self.chance_above(line) for line in lines], np.float32)
        return Chances(-np.diff(above, axis=0, prepend=np.float32(1), append=np.float32(0)))


class Chances(NamedTuple):
    values: np.ndarray  # answers × users

    @property
    def answers(self) -> np.ndarray:
        return np.linspace(0, 1, len(self.values), dtype=np.float32)

    def of(self, users: np.ndarray) -> "Chances":
        return Chances(self.values[:, users])

    def at(self, scores: np.ndarray) -> np.ndarray:
        """The answers at draws × users (or draws × 1) scores."""
        return (scores > self._cuts()[:, None]).mean(axis=0)

    def chance_above(self, line: float) -> np.ndarray:
        return self.values[self.answers > line + JUST_ABOVE].sum(axis=0)

    def variance(self) -> np.ndarray:
        gaps = self.answers[:, None] - self.answers @ self.values
        return (self.values * gaps**2).sum(axis=0)

    def slope(self) -> np.ndarray:
        """The covariance of an answer with its score."""
        return np.exp(-(self._cuts() ** 2) / 2).mean(axis=0) / np.sqrt(2 * np.pi)

    def with_mean(self, mean: np.ndarray) -> "Chances":
        """The nearest chances that have this mean: p(a)·exp(θ·a), by exponential tilting."""
        chances = self.values + np.float32(1e-7)
        chances /= chances.sum(axis=0)
        answers = self.answers[:, None]
        wanted = mean.clip(1e-6, 1 - 1e-6)
        users = np.arange(len(wanted))
        for attempt in range(60):  # Newton's method on the log-odds, in ever shorter moves
            users = users[np.abs(self.answers @ chances[:, users] - wanted[users]) > 3e-6]
            if not len(users):
                break
            some, goal = chances[:, users], wanted[users]
            found, rest = self.answers @ some, (1 - self.answers) @ some
            variance = (some * (answers - found) ** 2).sum(axis=0) + 1e-20
            move = np.log(goal * rest / ((1 - goal) * found)) * found * rest / variance
            longest = 4 * (len(answers) - 1) / (1 + attempt / 2)
            some *= np.exp(move.clip(-longest, longest) * (answers - found))
            chances[:, users] = some / some.sum(axis=0)
        return Chances(chances)

    def if_moved(self, means: np.ndarray, line: float) -> tuple[np.ndarray, np.ndarray]:
        """The chance above `line` and the variance, for each row of means. The first is its own."""
        tilted = Chances(np.tile(self.values, len(means))).with_mean(means.ravel())
        return tilted.chance_above(line).reshape(means.shape), tilted.variance().reshape(
            means.shape
        )

    def _cuts(self) -> np.ndarray:
        """The scores that part the answers."""
        return ndtri(self.values[:-1].cumsum(axis=0).clip(0, 1))


Marginal = Quantiles | Chances
