"""Training examples for the posts network: a simulated history's summary, and what came next."""

from functools import lru_cache

import numpy as np

from unigo.datasets.windows import Example
from unigo.dynamics.streams import Stream
from unigo.posts_network.features import LEADS, summarise
from unigo.posts_network.shocks import between
from unigo.posts_network.societies import Society, draw_society

REPEATS = 8
LENGTHS, LENGTH_SHARES = [(1, 2000), (2, 12), (6, 300)], [0.1, 0.2, 0.7]  # of histories, in steps


def draw_history(rng: np.random.Generator) -> tuple[Society, np.ndarray]:
    """A society, and the posts so far. It runs on for as long as the longest lead."""
    while True:
        steps = int(between(rng, *LENGTHS[rng.choice(len(LENGTHS), p=LENGTH_SHARES)]))
        nodes = int(between(rng, *((3, 800) if rng.random() < 0.15 else (20, 160))))
        nodes, length = min(nodes, 60_000 // steps), steps + LEADS[-1]
        society = draw_society(nodes, length, steps, rng)
        past = society.observe(steps, rng)
        if not np.isnan(past).all():
            return society, past


def lesson(rng: np.random.Generator) -> Example:
    """The targets are a post at each lead, then the mean of several: a guide with less noise."""
    society, past = draw_history(rng)
    ahead = len(past) - 1 + LEADS
    posts = society.voices.post(np.stack([society.opinions[ahead]] * REPEATS), rng)
    # Those who post more count for more, as they do in a score, but no lead is left empty.
    chance = society.activity[ahead]
    is_silent = rng.random(chance.shape) * chance.mean(axis=1, keepdims=True) >= chance
    targets = np.where(is_silent, np.nan, [posts[0], posts.mean(axis=0)])
    flat = targets.reshape(2 * len(LEADS), -1).T.astype(np.float32)
    return Example(society.adjacency, summarise(past, society.adjacency).packed(), flat, len(past))


class Lessons:
    """A numbered pool of lessons. Each is made when first drawn, and kept for the next time."""

    def __init__(self, size: int, seed: int) -> None:
        self.size = size
        self.get = lru_cache(maxsize=None)(
            lambda number: lesson(Stream.LESSONS.generator(seed, number))
        )

    def draw(self, count: int, rng: np.random.Generator) -> list[Example]:
        return [self.get(number) for number in rng.integers(self.size, size=count).tolist()]

    def held_out(self, count: int) -> list[Example]:
        return [self.get(self.size + number) for number in range(count)]
