"""Futures of the held opinions, run through the simulator's own kernel."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from unigo.dynamics.rule import Rule
from unigo.dynamics.simulation import LANES, run_rules
from unigo.dynamics.streams import FIRST_FUTURE
from unigo.filtering import filter
from unigo.filtering.estimate import Estimate
from unigo.filtering.individuals import QUANTILES
from unigo.filtering.news import LEVEL
from unigo.filtering.parameters import LEAST_VARIANCE

MOST_DRAWS = 96
STEPS_AT_ONCE, CELLS_AT_ONCE = 32, 1e8


class Futures(NamedTuple):
    """For each draw: a rule, and the users' opinions and anchors to start from."""

    adjacency: sparse.csr_array
    rules: Sequence[Rule]
    opinions: np.ndarray
    anchors: np.ndarray
    seed: int

    def run(self, horizon: int) -> Iterator[np.ndarray]:
        """A few steps at a time, as draws × steps × nodes. A longer run begins the same."""
        now, nodes, draws = self.opinions, pd.RangeIndex(self.adjacency.shape[0]), len(self.rules)
        at_once = int(np.clip(CELLS_AT_ONCE // (draws * len(nodes)), 1, STEPS_AT_ONCE))
        for first in range(0, horizon, at_once):
            streams = range(FIRST_FUTURE + first * draws, FIRST_FUTURE + (first + 1) * draws)
            steps = min(at_once, horizon - first)
            runs = run_rules(
                self.adjacency,
                nodes,
                self.rules,
                steps,
                now,
                seed=self.seed,
                anchors=self.anchors,
                streams=streams,
            )
            now = runs[:, -1]
            yield runs[:, 1:]


def draws_for(nodes: int) -> int:
    """Whole SIMD vectors of draws: fewer where there are many users to average over."""
    return int(np.clip(200_000 // nodes * LANES, LANES, MOST_DRAWS))


def draw_futures(
    estimate: Estimate,
    rules: Sequence[Rule],
    adjacency: sparse.csr_array,
    rng: np.random.Generator,
    seed: int,
) -> Futures:
    """One future for each rule, with the users' opinions and own parameters drawn as well."""
    users = estimate.state.users[..., 0].T
    level, nodes = np.float32(estimate.state.news[0, 0, LEVEL]), users.shape[1]
    # In opposite pairs, so that few draws give a steady mean.
    first, second = (
        np.vstack([half, -half])[: len(rules)]
        for half in rng.standard_normal((2, -(-len(rules) // 2), nodes), np.float32)
    )
    deviation = np.sqrt(users[filter.XX])
    along = users[filter.XB] / (deviation + 1e-12)
    across = np.sqrt((users[filter.BB] - along**2).clip(0))
    opinions = (level + users[filter.X] + deviation * first).clip(0, 1)
    anchors = level + users[filter.B] + along * first + across * second
    for name, own in estimate.own.items():
        picks = rng.permuted(np.tile(np.arange(len(rules))[:, None] % QUANTILES, nodes), axis=0)
        departures = np.take_along_axis(own.quantiles, picks, axis=0)
        values = (getattr(estimate.parameters, name) + departures).clip(0, 1)
        rules = [replace(rule, **{name: row}) for rule, row in zip(rules, values, strict=True)]
    return Futures(adjacency, rules, opinions, anchors, seed)


def simulated(
    estimate: Estimate, futures: Futures, horizon: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """As `Estimate.ahead`, but from the futures' own mean and variance."""
    level, fitted = float(estimate.state.news[0, 0, LEVEL]), estimate.parameters
    moments = (
        each
        for runs in futures.run(horizon)
        for each in zip(runs.mean(0), runs.var(0), strict=True)
    )
    drifted = 0.0  # the kernel's anchors stand still, and its noise holds only a drift's first step
    for lead, ((mean, variance), news) in enumerate(
        zip(moments, estimate.news(horizon), strict=True)
    ):
        drifted += fitted.drift * (1 - (1 - fitted.stubbornness) ** (2 * lead)) + LEAST_VARIANCE
        yield estimate.as_posts(mean - level, variance + drifted, news)
