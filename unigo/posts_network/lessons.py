"""Training examples for the posts network: a simulated history's summary, and what came next."""

from functools import lru_cache

import numpy as np

from unigo.datasets.windows import Example
from unigo.dynamics.streams import Stream
from unigo.posts_network.features import LEADS, summarise
from unigo.posts_network.societies import (
    Society,
    Voices,
    between,
    draw_graph,
    draw_run,
    draw_society,
)

REPEATS = 8


def draw_history(
    rng: np.random.Generator, observation_model: bool = True
) -> tuple[Society, np.ndarray]:
    """A society, and the posts so far. It runs on for as long as the longest lead."""
    while True:
        steps = int(between(rng, *((1, 2000) if rng.random() < 0.15 else (6, 300))))
        nodes = int(between(rng, *((3, 800) if rng.random() < 0.15 else (20, 160))))
        nodes, length = min(nodes, 60_000 // steps), steps + LEADS[-1]
        if observation_model:
            society = draw_society(nodes, length, rng)
        else:
            graph = draw_graph(nodes, rng)
            run = draw_run(graph, length, rng)
            society = Society(graph, run, np.ones_like(run), Voices(np.zeros(nodes), 0, 0, 0))
        past = society.observe(steps, rng)
        if not np.isnan(past).all():
            return society, past


def lesson(rng: np.random.Generator, observation_model: bool = True) -> Example:
    """The targets are a post at each lead, then the mean of several: a guide with less noise."""
    society, past = draw_history(rng, observation_model)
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

    def __init__(self, size: int, seed: int, observation_model: bool = True) -> None:
        self.size = size
        self.get = lru_cache(maxsize=None)(
            lambda number: lesson(Stream.LESSONS.generator(seed, number), observation_model)
        )

    def draw(self, count: int, rng: np.random.Generator) -> list[Example]:
        return [self.get(number) for number in rng.integers(self.size, size=count).tolist()]

    def held_out(self, count: int) -> list[Example]:
        return [self.get(self.size + number) for number in range(count)]
