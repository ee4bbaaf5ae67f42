"""How held opinions become posts: noise, rating scales, and who is silent when."""

from typing import NamedTuple

import numpy as np

from unigo.societies.chance import Chance

ANSWERS = 2, 2, 2, 3, 3, 3, 4, 4, 5, 5, 5, 6, 7, 7, 10, 11


class Measurement(NamedTuple):
    """From an opinion on the 0 to 1 scale to a post."""

    noise: np.ndarray  # steps × nodes: its standard deviation
    tail: float  # how much it varies from post to post
    is_squashed: bool  # whether the scale's ends are neared smoothly, and not hit
    cuts: np.ndarray  # between the answers of a rating scale; none if posts are continuous
    careless: float  # the chance that a post is anyone's
    merged: float  # the chance that a cell averages two posts

    def latent(self, opinions: np.ndarray, chance: Chance) -> np.ndarray:
        """Opinions with noise."""
        if not self.noise.any():
            return opinions
        return opinions + self.noise * chance.normal(*opinions.shape, tail=self.tail)

    def post(self, latent: np.ndarray, opinions: np.ndarray, chance: Chance) -> np.ndarray:
        posts = self._on_the_scale(latent)
        if self.careless:
            is_careless = chance.rng.random(posts.shape, np.float32) < self.careless
            posts = np.where(is_careless, chance.rng.permuted(posts, axis=-1), posts)
        if self.merged:
            is_merged = chance.rng.random(posts.shape, np.float32) < self.merged
            second = self._on_the_scale(self.latent(opinions, chance))
            posts = np.where(is_merged, (posts + second) / 2, posts)
        return posts

    def _on_the_scale(self, latent: np.ndarray) -> np.ndarray:
        if len(self.cuts):
            return (np.searchsorted(self.cuts, latent) / len(self.cuts)).astype(np.float32)
        return (1 + np.tanh(2 * latent - 1)) / 2 if self.is_squashed else latent.clip(0, 1)


def draw_noise(history: int, chance: Chance) -> float:
    """The noise in posts, over the spread of opinions: from none, through votes, to chatter."""
    if chance.flip(0.05 if chance.clutter else 0.6):
        return 0
    if chance.flip(0.2):
        return chance.log_uniform(0.005, 0.12)
    is_chatter = history >= 8 and chance.flip(0.3)
    return chance.log_uniform(0.8, 8) if is_chatter else chance.log_uniform(0.12, 1.5)


def draw_measurement(
    opinions: np.ndarray, history: int, noise: float, answers: int, chance: Chance
) -> Measurement:
    """For steps × nodes of opinions. If they are held as `answers`, posts take the same ones."""
    nodes = opinions.shape[1]
    sizes = np.float32(noise) * chance.lognormal(chance.maybe(0.7, 0.7), nodes)
    eras = chance.volatility(len(opinions)) ** chance.maybe(0.6, 0.5)
    cuts = np.zeros(0)
    if answers:
        cuts = (np.arange(1, answers) - 0.5) / (answers - 1)
    elif chance.has(0.45 if history < 12 or noise > 0.15 else 0.15):
        some = opinions[chance.rng.integers(history, size=nodes), np.arange(nodes)]
        cuts = _cuts(some + sizes * chance.normal(nodes), chance)
    return Measurement(
        noise=eras * sizes,
        tail=chance.maybe(0.5, chance.uniform(0, 0.8)),
        is_squashed=chance.has(0.35),
        cuts=cuts,
        careless=chance.maybe(0.3 if len(cuts) else 0.05, chance.log_uniform(0.01, 0.4)),
        merged=chance.maybe(0.5, chance.uniform(0, 0.7)) if noise > 0.15 and history > 12 else 0,
    )


def _cuts(latent: np.ndarray, chance: Chance) -> np.ndarray:
    """Evenly spaced over the posts' range, or placed so that some answers are far more common."""
    count = 21 if chance.flip(0.04) else chance.pick(*ANSWERS)
    if chance.flip(0.5):
        even = np.linspace(-1, 1, count + 1)[1:-1] * chance.uniform(1.2, 3)
        return latent.mean() + latent.std() * (even + chance.uniform(-1, 1))
    shares = chance.rng.dirichlet(np.full(count, chance.log_uniform(0.7, 8)))
    shares[chance.pick(0, -1)] += chance.flip(0.4) * chance.log_uniform(0.2, 6)
    return np.quantile(latent, shares.cumsum()[:-1] / shares.sum())


def with_habits(posts: np.ndarray, chance: Chance) -> np.ndarray:
    """Some repeat their last post without thought; and some things, once done, stay done."""
    if chance.has(0.15):
        renewal = chance.log_uniform(0.1, 0.9) ** chance.lognormal(0.8, posts.shape[1])
        is_fresh = chance.rng.random(posts.shape, np.float32) < renewal
        latest = np.maximum.accumulate(is_fresh * np.arange(len(posts))[:, None], axis=0)
        return np.take_along_axis(posts, latest, axis=0)
    if chance.has(0.03):
        return (np.maximum if chance.flip(0.5) else np.minimum).accumulate(posts, axis=0)
    return posts


def draw_activity(shape: tuple[int, int], history: int, noise: float, chance: Chance) -> np.ndarray:
    """The chance of a post in each cell: keen and quiet people, busy and dead hours, and people
    who arrive late or leave. Noisy posts tend to be sparse too.
    """
    steps, nodes = shape
    is_sparse = chance.flip(0.05 if history < 8 else 0.75 if noise > 0.8 else 0.25)
    seen = chance.log_uniform(0.04, 0.7) if is_sparse else chance.uniform(0.45, 1.5)
    activity = np.full(shape, min(seen, 1), np.float32)
    if seen < 1 and chance.has(0.75):
        keenness = chance.lognormal(1.3, nodes)
        busy = np.exp(chance.uniform(0, 0.8) * chance.wander(chance.normal(steps, 1), 4))
        activity = 1 - (1 - activity) ** (keenness / keenness.mean() * busy / busy.mean())
    if chance.has(0.35):
        activity *= _present(shape, history, chance)
    if (
        chance.has(0.08) and history > 2
    ):  # a long silence, of some or of all, and then they are back
        is_silent = chance.rng.random(nodes) < chance.uniform(0.1, 2)
        activity[history - int(chance.log_uniform(1, 1 + 0.7 * history)) : history, is_silent] = 0
    return activity


def _present(shape: tuple[int, int], history: int, chance: Chance) -> np.ndarray:
    """Some come late and some leave early; or each serves a term, as members of a parliament do."""
    steps, nodes = shape
    time = np.arange(steps)[:, None]
    if chance.flip(0.25):
        terms = 1 + chance.rng.exponential(history * chance.log_uniform(0.15, 2), nodes)
        arrivals = chance.rng.uniform(-terms, 1.5 * history)
        return (arrivals <= time) & (time < arrivals + terms)
    span = history * chance.log_uniform(1, 4)
    is_late, is_leaving = chance.rng.random((2, nodes)) < chance.rng.uniform(-0.3, 0.7, (2, 1))
    arrivals, departures = chance.rng.uniform(0, span, (2, nodes))
    return (~is_late | (time >= arrivals)) & (~is_leaving | (time <= departures))


def outspoken(latent: np.ndarray, chance: Chance) -> np.ndarray:
    """Whether each post is far enough from the middle to be worth making."""
    distances = np.abs(latent - latent[0].mean()) / (latent[0].std() + 1e-9)
    blur = chance.flip(0.5) * chance.uniform(0, 0.6)
    return distances + blur * chance.normal(*latent.shape) > chance.uniform(0.2, 1.1)
