"""The graphs and rule settings of the paper's A.1."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import networkx as nx
import numpy as np

from unigo.dynamics.rule import Rule

STUBBORNNESS = (0.3, 0.4, 0.5, 0.6, 0.7)
CONFIDENCE = (0.1, 0.2, 0.3, 0.4)
NOISE = (0.05, 0.1, 0.15, 0.2, 0.25)
RANGES = ((0.1, 0.3), (0.2, 0.4), (0.3, 0.5))


class GraphSetting(NamedTuple):
    kind: str
    nodes: int
    k: int = 0
    p: float = 0.0

    def draw(self, seed: int) -> nx.Graph:
        if self.kind == "BA":
            return nx.barabasi_albert_graph(self.nodes, self.k, seed=seed)
        if self.kind == "ER":
            return nx.gnp_random_graph(self.nodes, self.p, seed=seed)
        return nx.watts_strogatz_graph(self.nodes, self.k, self.p, seed=seed)


class RuleSetting(NamedTuple):
    """Confidence is drawn from `low` to `high`, for each node or community if `varies_by` one."""

    family: str
    stubbornness: float
    low: float
    high: float
    varies_by: str
    noise: float

    def draw(self, communities: np.ndarray, rng: np.random.Generator) -> Rule:
        if not self.varies_by:
            return Rule(self.stubbornness, self.low, self.noise)
        groups = communities if self.varies_by == "community" else np.arange(len(communities))
        confidence = rng.uniform(self.low, self.high, groups.max() + 1)[groups]
        return Rule(self.stubbornness, confidence, self.noise)


def graph_settings(sizes: Sequence[int], repeats: int) -> list[GraphSetting]:
    """Sixteen kinds of graph, at each size, `repeats` times each."""
    settings = []
    for nodes in sizes:
        settings += [GraphSetting("BA", nodes, k=k) for k in (2, 3, 4, 5)]
        settings += [GraphSetting("ER", nodes, p=p) for p in (0.1, 0.2, 0.3)]
        settings += [GraphSetting("WS", nodes, *kp) for kp in product((4, 6, 8), (0.1, 0.2, 0.3))]
    return [setting for setting in settings for _ in range(repeats)]


def _rule_settings() -> Iterator[RuleSetting]:
    bounds = [(np.inf, np.inf, "")]
    bounds += [(confidence, confidence, "") for confidence in CONFIDENCE]
    bounds += [(low, high, by) for by in ("node", "community") for low, high in RANGES]
    for noise, stubbornness, (low, high, by) in product((0, *NOISE), (0, *STUBBORNNESS), bounds):
        parts = []
        if stubbornness:
            parts.append("FJ")
        if low < np.inf:
            parts.append(f"HK by {by}" if by else "HK")
        if noise:
            if by or not parts:
                continue  # noise goes only with FJ, plain HK or both
            parts.append("noise")
        yield RuleSetting(" + ".join(parts) or "DeGroot", stubbornness, low, high, by, noise)


RULE_SETTINGS = list(_rule_settings())
