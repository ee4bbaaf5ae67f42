"""Training examples for the posts network: a simulated history's summary, and what came next."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from unigo.data.quantiles import LEADS
from unigo.datasets.windows import Example
from unigo.dynamics.streams import Stream
from unigo.posts_network.features import Features, summarise
from unigo.societies.chance import Chance
from unigo.societies.society import draw_society

LENGTHS, LENGTH_SHARES = [(1, 2000), (2, 12), (6, 300)], [0.06, 0.34, 0.6]  # of histories, in steps
MOST_CELLS = 60_000


class Lesson(NamedTuple):
    adjacency: sparse.csr_array
    features: Features
    targets: np.ndarray
    steps: int

    def example(self) -> Example:
        return Example(self.adjacency, self.features.packed(), self.targets, self.steps)


def lesson(rng: np.random.Generator) -> Lesson:
    chance = Chance(rng)
    while True:
        steps = int(chance.log_uniform(*LENGTHS[rng.choice(len(LENGTHS), p=LENGTH_SHARES)]))
        nodes = chance.log_uniform(3, 1500) if chance.flip(0.16) else chance.log_uniform(14, 120)
        society = draw_society(min(int(nodes), MOST_CELLS // steps), steps, LEADS[-1], rng)
        if society.is_seen[:steps].any():
            break
    adjacency = society.ties.at(steps - 1).astype(np.float32)
    features = summarise(society.posts[:steps], adjacency)
    small = Features(*([np.array(part, np.float32) for part in block] for block in features))
    ahead = steps - 1 + LEADS
    targets = np.vstack([each[ahead] for each in society[:3]], dtype=np.float32).T
    return Lesson(adjacency, small, targets, steps)


class Lessons:
    """A numbered pool of lessons. Each is made when first drawn, and kept for the next time."""

    def __init__(self, size: int, seed: int) -> None:
        self.size = size
        self.get = lru_cache(maxsize=None)(
            lambda number: lesson(Stream.LESSONS.generator(seed, number))
        )

    def draw(self, count: int, rng: np.random.Generator) -> list[Example]:
        return [self.get(each).example() for each in rng.integers(self.size, size=count).tolist()]

    def held_out(self, count: int) -> list[Example]:
        return [self.get(self.size + number).example() for number in range(count)]
