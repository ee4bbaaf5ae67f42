"""A panel seen through fitted parameters: the opinions held so far, and those to come."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from unigo.dynamics.rule import Rule
from unigo.fitting import filter
from unigo.fitting.individuals import QUANTILES, TOPS, Individuals, differ, follow, individuals
from unigo.fitting.likelihood import LENIENT, Beliefs, Observed
from unigo.fitting.news import LEVEL, news_ahead
from unigo.fitting.parameters import LEAST_VARIANCE, Parameters
from unigo.fitting.scoring import Point, descend
from unigo.fitting.search import CLEAR_GAIN, Peaks, likeliest, with_either_self_weight

EXACT = 0.3  # noise in posts, as a share of a surprise's variance, that is as good as none
PURE = dict.fromkeys("even alike shared drift post_noise first_mood flash trend".split(), 0.0)
LEAST_GAIN = 1  # in log-likelihood, for each user; a value of one's own gains 0.5 by chance
MOST_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Estimate:
    """own: for each parameter in which users differ, how each departs from `parameters`."""

    observed: Observed
    parameters: Parameters
    own: Mapping[str, Individuals] = field(default_factory=dict)

    @cached_property
    def lane(self) -> np.ndarray:
        """The parameters as the filter takes them. Nobody is forecast to be pushed away."""
        return self.observed.alone(self.parameters._replace(pull=max(self.parameters.pull, 0)))

    @cached_property
    def _followed(self) -> tuple[Beliefs, np.ndarray]:
        return follow(self.observed, self.lane)

    @property
    def beliefs(self) -> Beliefs:
        """After the last step."""
        return self._followed[0]

    @property
    def loudness(self) -> np.ndarray:
        return self._followed[1]

    @cached_property
    def strengths(self) -> tuple[float, np.ndarray]:
        """The total weight of a user's ties: on average, and each user's at the last step."""
        observed = self.observed
        return observed.strength, observed.ties.at(len(observed.posts) - 1).sum(axis=1)

    @cached_property
    def rule(self) -> Rule:
        """With a value for each user in those parameters in which users differ."""
        rule = self.parameters.rule(*self.strengths)
        values = {
            name: getattr(self.parameters, name) + own.means for name, own in self.own.items()
        }
        return replace(rule, **{name: each.clip(0, 1) for name, each in values.items()})

    def differences(self) -> str:
        if self.own:
            return f"they differ in {', '.join(self.own)}; the other values are one for all"
        return "the data cannot tell users apart, so each value is one for all"

    def ahead(self, horizon: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each later step, the mean and variance of each user's post."""
        beliefs, steps = Beliefs(*(part.copy() for part in self.beliefs)), len(self.observed.posts)
        for step, news in enumerate(self.news(horizon), steps):
            self.observed.advance(beliefs, self.lane, step, self._silence)
            yield self.as_posts(beliefs.users[:, filter.X, 0], beliefs.users[:, filter.XX, 0], news)

    def news(self, horizon: int) -> Iterator[tuple[float, float]]:
        return news_ahead(self.beliefs.news, self.lane, len(self.observed.posts), horizon)

    def as_posts(
        self, mean: np.ndarray, variance: np.ndarray, news: tuple[float, float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """From the mean and variance of held opinions, and of the news, to those of posts."""
        return mean + news[0], self.loudness * (variance + self.parameters.post_noise) + news[1]

    def held(self) -> np.ndarray:
        """steps × nodes: each opinion with the lasting news, given later posts as well as earlier.

        This is Rauch, Tung and Striebel's smoother, kept node by node as the filter is.
        """
        observed, beliefs = self.observed, self.observed.first_beliefs(self.lane)
        alpha = self.parameters.stubbornness + observed.own[:, 0]
        means, levels, links = [], [], []
        for step, posts in enumerate(observed.posts):
            observed.advance(beliefs, self.lane, step, posts[None])
            after = Beliefs(*(part.copy() for part in beliefs))
            observed.advance(after, self.lane, step + 1, self._silence)
            now, then = beliefs.users[..., 0].astype(float), after.users[..., 0].astype(float)
            means.append(beliefs.users[:, [filter.X, filter.B], 0])
            levels.append(beliefs.news[0, 0, LEVEL])
            links.append(
                (_smoothing_gain(now, then, alpha), after.users[:, [filter.X, filter.B], 0])
            )
        for step in reversed(range(len(means) - 1)):
            gain, expected = links[step]
            means[step] += np.einsum("nij,nj->ni", gain, means[step + 1] - expected)
        return np.array([mean[:, 0] + level for mean, level in zip(means, levels, strict=True)])

    @cached_property
    def _silence(self) -> np.ndarray:
        return np.full_like(self.observed.posts[:1], np.nan)


def _smoothing_gain(now: np.ndarray, then: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """nodes × 2 × 2: the slopes of (x, b) now on (x, b) a step later."""
    square = np.array([[filter.XX, filter.XB], [filter.XB, filter.BB]])
    moves = np.stack([then[:, filter.KEPT], alpha, 0 * alpha, 1 + 0 * alpha], 1).reshape(-1, 2, 2)
    later = then[:, square] * (1 + 1e-4 * np.eye(2)) + 1e-12 * np.eye(2)  # x and b may be as one
    return np.linalg.solve(later, moves @ now[:, square]).swapaxes(1, 2).astype(np.float32)


def estimate(
    observed: Observed, given: Mapping[str, float], work: float, enough: float
) -> tuple[Estimate, Peaks]:
    """Fit the parameters that are not `given`, on a sample of about `work` ties × steps."""
    found = _with_individuals(observed, given, work, enough)
    best = found[1].best
    if best.parameters.post_noise > EXACT * best.typical or not best.influence_slopes.any():
        return found
    if not found[0].own and best.parameters.shock > 10 * best.parameters.drift:
        return found  # its moves are real shocks
    # Without noise, the terms for confounders can follow a run's smooth paths, and hide its rule.
    pure = _with_individuals(replace(observed, strictness=LENIENT), {**PURE, **given}, work, enough)
    rival = Point(replace(best.observed, strictness=LENIENT), best.values, best.fixed, best.typical)
    return pure if pure[1].best.loss < rival.loss - CLEAR_GAIN else found


def _with_individuals(
    observed: Observed, given: Mapping[str, float], work: float, enough: float
) -> tuple[Estimate, Peaks]:
    best, rivals = likeliest(observed.sample(work), given, enough)
    is_bounded = best.parameters.confidence < 1
    names = [name for name in ["confidence"] * is_bounded + ["stubbornness"] if name not in given]
    found = Estimate(observed, best.parameters), Peaks(best, rivals)
    # One at most, and confidence first, since stubbornness can make up for a wrong one.
    if not (name := next((name for name in names if differ(best, name)), "")):
        return found
    own, point, worthwhile = None, best, LEAST_GAIN * best.observed.is_scored.sum()
    for _ in range(MOST_ROUNDS):  # each is sharper, since less passes for noise in it
        before = point.loss
        own = individuals(observed, point.values, name, own)
        departures = np.outer(own.quantiles[QUANTILES // 2], [each == name for each in TOPS])
        varied = replace(
            observed, own=departures.astype(np.float32), strictness=best.observed.strictness
        )
        point = descend(
            Point(varied.sample(work), point.values, {name, *best.fixed}, best.typical), enough
        )
        point = with_either_self_weight(point, given, enough).best
        if point.loss < min(found[1].best.loss, best.loss - worthwhile):
            found = Estimate(varied, point.parameters, {name: own}), Peaks(point, [])
        if before - point.loss < worthwhile / 4 or point.typical < 10 * LEAST_VARIANCE:
            break
    return found
