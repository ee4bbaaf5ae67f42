"""A panel seen through fitted parameters: the opinions held so far, and those to come."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from unigo.dynamics.rule import Rule
from unigo.filtering import filter
from unigo.filtering.individuals import (
    QUANTILES,
    TOPS,
    Followed,
    Individuals,
    differ,
    follow,
    individuals,
)
from unigo.filtering.likelihood import Observed, State
from unigo.filtering.news import LEVEL, news_ahead
from unigo.filtering.parameters import LEAST_VARIANCE, Parameters
from unigo.filtering.scoring import Point, descend
from unigo.filtering.search import freed, likeliest, moving
from unigo.influence_network.network import Unknowns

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
    def followed(self) -> Followed:
        return follow(self.observed, self.lane)

    @property
    def state(self) -> State:
        """After the last step."""
        return self.followed.state

    @cached_property
    def strengths(self) -> tuple[float, np.ndarray]:
        """The total weight of a user's ties: on average, and each user's at the last step."""
        observed = self.observed
        return observed.strength, observed.ties.at(len(observed.posts) - 1).sum(axis=1)

    @cached_property
    def rule(self) -> Rule:
        return self.rule_of(self.parameters)

    def rule_of(self, parameters: Parameters) -> Rule:
        """With a value for each user in those parameters in which users differ."""
        rule = parameters.rule(*self.strengths)
        values = {name: getattr(parameters, name) + own.means for name, own in self.own.items()}
        return replace(rule, **{name: each.clip(0, 1) for name, each in values.items()})

    def differences(self) -> str:
        if self.own:
            return f"they differ in {', '.join(self.own)}; the other values are one for all"
        return "the data cannot tell users apart, so each value is one for all"

    def ahead(self, horizon: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each later step, the mean and variance of each user's post."""
        state = self.state.copy()
        for step, news in enumerate(self.news(horizon), len(self.observed.posts)):
            self.observed.advance(state, self.lane, step, self.silence)
            yield self.as_posts(state.users[:, filter.X, 0], state.users[:, filter.XX, 0], news)

    def news(self, horizon: int) -> Iterator[tuple[float, float]]:
        return news_ahead(self.state.news, self.lane, len(self.observed.posts), horizon)

    def as_posts(
        self, mean: np.ndarray, variance: np.ndarray, news: tuple[float, float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """From the mean and variance of held opinions, and of the news, to those of posts."""
        own = self.followed.variance_scale * (variance + self.parameters.post_noise)
        return mean + news[0], own + news[1]

    def latest(self) -> np.ndarray:
        """Each opinion at the last step, with the lasting news."""
        return self.state.users[:, filter.X, 0] + np.float32(self.state.news[0, 0, LEVEL])

    def held(self) -> np.ndarray:
        """steps × nodes: each opinion with the lasting news, given later posts as well as earlier.

        This is Rauch, Tung and Striebel's smoother, kept node by node as the filter is.
        """
        observed = self.observed
        state = observed.first_state(self.lane)
        alpha = self.parameters.stubbornness + observed.own[:, 0]
        means, levels, links = [], [], []
        for step, posts in enumerate(observed.posts):
            observed.advance(state, self.lane, step, posts[None])
            after = state.copy()
            observed.advance(after, self.lane, step + 1, self.silence)
            now, then = (each.users[..., 0].astype(float) for each in (state, after))
            means.append(state.users[:, [filter.X, filter.B], 0])
            levels.append(state.news[0, 0, LEVEL])
            links.append(
                (_smoothing_gain(now, then, alpha), after.users[:, [filter.X, filter.B], 0])
            )
        for step in reversed(range(len(means) - 1)):
            gain, expected = links[step]
            means[step] += np.einsum("nij,nj->ni", gain, means[step + 1] - expected)
        return np.array([mean[:, 0] + level for mean, level in zip(means, levels, strict=True)])

    @cached_property
    def silence(self) -> np.ndarray:
        return np.full_like(self.observed.posts[:1], np.nan)


def _smoothing_gain(now: np.ndarray, then: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """nodes × 2 × 2: the slopes of (x, b) now on (x, b) a step later."""
    square = np.array([[filter.XX, filter.XB], [filter.XB, filter.BB]])
    moves = np.stack([then[:, filter.KEPT], alpha, 0 * alpha, 1 + 0 * alpha], 1).reshape(-1, 2, 2)
    later = then[:, square] * (1 + 1e-4 * np.eye(2)) + 1e-12 * np.eye(2)  # x and b may be as one
    return np.linalg.solve(later, moves @ now[:, square]).swapaxes(1, 2).astype(np.float32)


def estimate(
    observed: Observed, guess: Unknowns, given: Mapping[str, float], work: float, enough: float
) -> tuple[Estimate, Point]:
    """Fit the parameters that are not `given`, on a sample of about `work` ties × steps.

    guess: the influence network's histograms. enough: a gain that is not worth another pass.
    """
    best = likeliest(observed.sample(work), guess, given, enough)
    start = moving(best, guess, given)
    found, point = _with_individuals(observed, best, start, given, work, enough)
    point = freed(point, given, enough)
    return replace(found, parameters=point.parameters), point


def _with_individuals(
    observed: Observed,
    best: Point,
    start: Point,
    given: Mapping[str, float],
    work: float,
    enough: float,
) -> tuple[Estimate, Point]:
    """`best`, unless a value for each user, sought from `start`, is clearly better."""
    found = Estimate(observed, best.parameters), best
    is_bounded = best.parameters.confidence < 1
    names = [name for name in ["confidence"] * is_bounded + ["stubbornness"] if name not in given]
    # Users may differ in one at most: confidence first, since stubbornness can make up for it.
    if not (name := next((name for name in names if differ(start, name)), "")):
        return found
    worthwhile = LEAST_GAIN * best.observed.is_scored.sum()
    own = None
    point = start
    for _ in range(MOST_ROUNDS):  # each is sharper, since less passes for noise in it
        before = point.loss
        own = individuals(observed, point.values, name, own)
        departures = np.outer(own.quantiles[QUANTILES // 2], [each == name for each in TOPS])
        varied = replace(observed, own=departures.astype(np.float32), outlier=best.observed.outlier)
        point = point.changed(observed=varied.sample(work), fixed={name, *best.fixed})
        point = descend(point, enough)
        if point.loss < min(found[1].loss, best.loss - worthwhile):
            found = Estimate(varied, point.parameters, {name: own}), point
        if before - point.loss < worthwhile / 4 or point.typical < 10 * LEAST_VARIANCE:
            break
    return found
