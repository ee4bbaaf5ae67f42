"""A forecast as one joint distribution. Intervals, draws, chances and the population's measures
are all read from it.

It is a Gaussian copula. Each post is its user's quantile at a standard normal score:

    score = correlation·shift + loading·stretch + rest·own·(1 + s·stretch) / √(1 + s²)

`shift` and `stretch` are paths that all users share: one moves everyone the same way, and the
other moves everyone away from the mean by the share s of their distance. `own` is the user's part.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from unigo.data.quantiles import LEADS, interpolate, mean_square
from unigo.datasets.windows import first_posts
from unigo.forecasting.marginals import JUST_ABOVE, Marginal, Quantiles
from unigo.forecasting.prediction import Past, Prediction
from unigo.forecasting.transitions import Transitions

MOST_KEPT = 2e6  # steps × users
POOL = 2048  # posts that stand for a population
# Two normal scores for each of them. In a row, the levels of any run of them are evenly spread.
_STRIDES = np.array([[(5**0.5 - 1) / 2], [2**0.5]])
EVEN_SCORES = ndtri((0.5 + _STRIDES * np.arange(POOL)) % 1).astype(np.float32)


class Joint:
    """Of a prediction that has its offsets, correlation and stretch."""

    def __init__(self, prediction: Prediction, past: Past, horizon: int) -> None:
        assert prediction.offsets is not None
        self.prediction = prediction
        self.past = past
        self.mean = prediction.mean[:horizon]
        self.rates = past.rates.clip(1e-9, 1)
        self.offsets = np.broadcast_to(
            prediction.offsets, (*prediction.offsets.shape[:2], self.mean.shape[1])
        )
        self.shares = interpolate(np.eye(len(LEADS)), LEADS, np.arange(horizon) + 1)
        self.correlation = self.shares @ prediction.correlation
        self.stretch = self.shares @ prediction.stretch

    def marginals(self) -> Iterable[Marginal]:
        """Each user's distribution, a step at a time. Those of a small forecast are kept."""
        return self._kept if self.mean.size < MOST_KEPT else self._marginals()

    @cached_property
    def _kept(self) -> list[Marginal]:
        return list(self._marginals())

    def _marginals(self) -> Iterator[Marginal]:
        answers = self.past.answers
        for step, mean in enumerate(self.mean):
            quantiles = self._quantiles(step)
            if not answers:
                yield quantiles._replace(neutral=self._neutral)
            elif self.prediction.is_expected:
                chances = self._transitions.chances(step + 1, quantiles.rounded(answers))
                yield chances.with_mean(mean)
            else:
                yield quantiles.rounded(answers)

    def _quantiles(self, step: int) -> Quantiles:
        shares, mean = self.shares[step], self.mean[step]
        offsets = sum(shares[k] * self.offsets[:, k] for k in np.flatnonzero(shares))
        quantiles = Quantiles(mean + self._growth[step] * offsets)
        is_centred = self.prediction.is_expected and not self.past.answers
        return quantiles.with_mean(mean) if is_centred else quantiles

    @cached_property
    def _neutral(self) -> float:
        """People heap their answers on the scale's middle, which no smooth distribution does. This
        is the distance from it that holds as many of the next posts as it held of the latest.
        """
        users = pool_of(self.rates, self.mean[0])
        latest = first_posts(self.past.values[::-1, users])
        heaped = np.mean(np.abs(latest - 0.5) < JUST_ABOVE)
        posts = self._quantiles(0).of(users).at(EVEN_SCORES[:1])
        return float(np.quantile(np.abs(posts - 0.5), heaped)) if heaped else 0.0

    @cached_property
    def _transitions(self) -> Transitions:
        return Transitions(self.past.values, self.past.answers)

    @cached_property
    def _variances(self) -> np.ndarray:
        """Of a typical user's post, at LEADS."""
        users = pool_of(self.rates, self.mean[0])
        return mean_square(self.offsets[:, :, users]).mean(axis=1) + 1e-14

    @cached_property
    def _growth(self) -> np.ndarray:
        """For each step: past the last lead, offsets go on widening as they did before it."""
        leads = np.arange(len(self.mean)) + 1
        power = np.clip(np.log2(self._variances[-1] / self._variances[-2]) / 2, 0, 1)
        return ((leads / LEADS[-1]).clip(1) ** power).astype(np.float32)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        """levels × horizon × nodes."""
        scores = ndtri(levels).astype(np.float32)[:, None]
        return np.stack([marginal.at(scores) for marginal in self.marginals()], axis=1)

    def holding_the_mean(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, ...]:
        """An interval, stretched where a skewed forecast's would miss its mean. On a rating scale
        its ends stay answers: that of a likely "no" need not reach "yes".
        """
        if self.past.answers:
            return lower, upper
        return np.minimum(lower, self.mean), np.maximum(upper, self.mean)

    def samples(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """count × horizon × nodes."""
        horizon, nodes = self.mean.shape
        variance = self.shares @ self._variances * self._growth**2
        shift = _paths(variance * self.correlation**2, count, 1, rng)
        stretch = _paths(self.stretch**2, count, 1, rng)
        own = _paths(variance * (1 - self.correlation**2), count, nodes, rng)
        draws = np.empty((count, horizon, nodes))
        for step, marginal in enumerate(self.marginals()):
            loadings = self._loadings(step, self.mean[step], marginal)
            scores = self._scores(step, loadings, next(shift), next(stretch), next(own))
            draws[:, step] = marginal.at(scores)
        return draws

    def _loadings(self, step: int, means: np.ndarray, marginal: Marginal) -> np.ndarray:
        """How far these users' scores follow the stretch."""
        centre = self.mean[step] @ self.rates / self.rates.sum()
        room = np.sqrt(1 - self.correlation[step] ** 2)
        loadings = self.stretch[step] * (means - centre) / (marginal.slope() + 1e-9)
        return loadings.clip(-room, room).astype(np.float32)

    def _scores(
        self,
        step: int,
        loadings: np.ndarray,
        shift: np.ndarray,
        stretch: np.ndarray,
        own: np.ndarray,
    ) -> np.ndarray:
        correlation, size = float(self.correlation[step]), float(self.stretch[step])
        rest = np.sqrt((1 - correlation**2 - loadings**2).clip(0) / (1 + size**2))
        return correlation * shift + loadings * stretch + rest * own * (1 + size * stretch)

    def population(self, levels: np.ndarray, groups: list[np.ndarray], line: float) -> np.ndarray:
        """groups × (the value, then each level) × MEASURES × horizon, with shares above `line`."""
        pools = [users[pool_of(self.rates[users], self.mean[0, users])] for users in groups]
        scores = ndtri(levels).round(5).astype(np.float32)
        table = np.empty((len(groups), 1 + len(levels), 3, len(self.mean)))
        for step, marginal in enumerate(self.marginals()):
            exact = np.array([self.mean[step], marginal.chance_above(line)])
            for cells, users, pool in zip(table, groups, pools, strict=True):
                rates = self.rates[users]
                spread, gaps = self._about(step, marginal.of(pool), pool, rates.sum(), scores, line)
                cells[:, :, step] = np.append(exact[:, users] @ rates / rates.sum(), spread)
                cells[1:, :, step] += gaps
        return table.clip(0, 1)

    def _about(
        self,
        step: int,
        marginal: Marginal,
        pool: np.ndarray,
        posters: float,
        scores: np.ndarray,
        line: float,
    ) -> tuple[float, np.ndarray]:
        """The spread of a pool's posts, and how far each measure's quantiles lie from its value.

        The shift, the stretch and chance each move a measure, and their moves add in quadrature.
        """
        # Rows: two draws with neither shared path, then each score of the shift and of the stretch.
        signed = np.union1d(scores, -scores)
        shift = np.concatenate([[0, 0], signed, 0 * signed], dtype=np.float32)[:, None]
        stretch = np.concatenate([[0, 0], 0 * signed, signed], dtype=np.float32)[:, None]
        own = EVEN_SCORES[(np.arange(len(shift)) == 1).astype(int)]
        loadings = self._loadings(step, self.mean[step, pool], marginal)
        posts = marginal.at(self._scores(step, loadings, shift, stretch, own))
        measures = _measures(posts, line)
        # A measure's median, with neither path, may differ from its mean over them.
        skew = (measures[:, 0] - _measures(marginal.at(own[:1]), line)[:, 0]) * [1, 1, 0]
        moves = (measures[:, 2:] - measures[:, :1]).reshape(3, 2, -1)
        chance = _sampling_variances(posts[:2], self.rates[pool], line) / max(1, posters)
        gaps = []
        for score in scores:
            side = np.sign(score)
            shared = (side * moves[..., np.abs(signed) == abs(score)]).max(axis=2).clip(0)
            gaps.append(skew + side * np.sqrt((shared**2).sum(axis=1) + score**2 * chance))
        return measures[2, 0], np.array(gaps)


def _measures(posts: np.ndarray, line: float) -> np.ndarray:
    """MEASURES × draws."""
    return np.array(
        [posts.mean(axis=1), (posts > line + JUST_ABOVE).mean(axis=1), posts.std(axis=1)]
    )


def _sampling_variances(pair: np.ndarray, rates: np.ndarray, line: float) -> np.ndarray:
    """What one post adds to each measure's variance, by who posts and by what they say.

    pair: two draws of each user's post. The spread's is by the delta method.
    """
    gaps = pair - pair.mean()
    terms = np.array([gaps, pair > line + JUST_ABOVE, gaps**2 / (2 * gaps.std() + 1e-9)])
    first, second = (terms - terms.mean(axis=(1, 2), keepdims=True)).swapaxes(0, 1)
    return ((1 - rates) * first**2 + rates * (first - second) ** 2 / 2).mean(axis=1)


def pool_of(rates: np.ndarray, means: np.ndarray) -> np.ndarray:
    """POOL users from low opinion to high, each as often as they post."""
    order = np.argsort(means, kind="stable")
    bounds = rates[order].cumsum() / rates.sum()
    return order[np.searchsorted(bounds, (np.arange(POOL) + 0.5) / POOL)]


def _paths(
    variances: np.ndarray, count: int, nodes: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """For each step, count × nodes normal scores: fresh noise, and a walk that makes the
    `variances` grow. The noise is what they would be at a lead of 0.
    """
    variances = np.maximum.accumulate(variances) + 1e-14
    noise = max(0, 2 * variances[0] - variances[:2][-1])
    walk = np.zeros((count, nodes), np.float32)
    streams = rng.spawn(len(variances))  # so that more draws begin as fewer do
    growths = np.diff(variances, prepend=noise)
    for growth, variance, stream in zip(growths, variances, streams, strict=True):
        shocks = stream.standard_normal((count, 2, nodes), np.float32)
        walk += np.float32(np.sqrt(growth)) * shocks[:, 0]
        yield (walk + np.float32(np.sqrt(noise)) * shocks[:, 1]) / np.float32(np.sqrt(variance))
