"""The rules by which opinions move."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from unigo.data.graphs import per_node

PerNode = float | ArrayLike | Mapping[Any, float]
LARGEST = 1e30  # leaves float32 room to add such numbers up


def check_range(name: str, value: Any, most: float) -> None:
    """Refuse anything but numbers from 0 to `most`."""
    values = np.asarray(list(value.values()) if isinstance(value, Mapping) else value)
    if values.dtype.kind not in "iuf" or values.ndim > 1:
        raise ValueError(f"{name} must be a number or one number per node, got {value!r:.80}")
    outside = ~((values >= 0) & (values <= most))
    if outside.any():
        raise ValueError(f"{name} must lie between 0 and {most:g}, got {values[outside][0]}")


class _Parameters:
    """Each parameter is a number, an array in the graph's node order, or a mapping by node."""

    LIMITS: ClassVar[dict[str, float]]

    def __post_init__(self) -> None:
        for name, most in self.LIMITS.items():
            check_range(name, getattr(self, name), most)

    def on(self, nodes: pd.Index) -> list[np.ndarray]:
        """The parameters in the order of `LIMITS`, each a 0-D array or one value per node."""
        return [per_node(name, getattr(self, name), nodes) for name in self.LIMITS]


@dataclass(frozen=True)
class Rule(_Parameters):
    """The unified rule (Eq. 7 and 8). All nodes move at once:

        x_i ← clip(stubbornness·x_i(0) + (1 − stubbornness)·m_i + noise·η, 0, 1)

    m_i is the weighted mean of i itself, with weight `self_weight`, and of its neighbours within
    `confidence` of it; η is uniform on (−½, ½). With probability `jump`, the node takes a uniform
    random opinion instead (Eq. 4).

    `Rule()` is DeGroot. Stubbornness gives Friedkin-Johnsen (Eq. 1 has `self_weight=0`), and
    confidence gives Hegselmann-Krause (Eq. 2). Each parameter is a number or one value per node.
    """

    stubbornness: PerNode = 0.0
    confidence: PerNode = math.inf
    noise: PerNode = 0.0
    jump: PerNode = 0.0
    self_weight: PerNode = 1.0

    LIMITS: ClassVar = {
        "stubbornness": 1,
        "confidence": math.inf,
        "noise": LARGEST,
        "jump": 1,
        "self_weight": LARGEST,
    }


class Repulsion(Rule):
    """The rule, but each node moves away from its neighbours by as much as it would have neared."""

    def on(self, nodes: pd.Index) -> list[np.ndarray]:
        *others, self_weight = super().on(nodes)
        return [*others, -self_weight]


@dataclass(frozen=True)
class Deffuant(_Parameters):
    """Deffuant-Weisbuch: people meet in pairs, as many times in a step as there are nodes.

    A random node meets a neighbour, drawn by weight. Each of the two who listens to the other, and
    finds them within `confidence`, moves the share `rate` of the way towards them.
    """

    confidence: PerNode = math.inf
    rate: PerNode = 0.5

    LIMITS: ClassVar = {"confidence": math.inf, "rate": 1}
