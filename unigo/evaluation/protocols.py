"""The two ways to split one panel into training, validation and test windows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from unigo.datasets.windows import STEPS_IN, STEPS_OUT, carry_forward


class Split(NamedTuple):
    """Origins for each part. Training and validation targets stop at their part's end."""

    values: np.ndarray
    training: range
    training_end: int
    validation: range
    validation_end: int
    test: range


def strict(values: np.ndarray) -> Split:
    """70/10/20 by time. Only real posts are targets, and no part's targets are another's."""
    steps = len(values)
    if steps < 2:
        raise ValueError(
            "scoring needs at least 2 steps: one to forecast from, and one to score. This panel "
            "has one; if its posts were made at several times, choose a shorter step="
        )
    test = min(-(-8 * steps // 10), steps - 1)
    validation = min(-(-7 * steps // 10), test - 1)
    training = range(min(STEPS_IN, max(1, validation // 2)), validation)
    return Split(values, training, validation, range(validation, test), test, range(test, steps))


def paper(values: np.ndarray) -> Split:
    """70/10/20 over sliding windows of filled-in values. Their overlap flatters every model."""
    steps = len(values)
    origins = range(STEPS_IN, steps - STEPS_OUT + 1)
    if len(origins) < 3:
        raise ValueError(f"the paper's protocol needs at least 102 steps, got {steps}")
    test = len(origins) - max(1, round(0.2 * len(origins)))
    validation = test - max(1, round(0.1 * len(origins)))
    filled = carry_forward(values, before_first=0.5)
    return Split(
        filled, origins[:validation], steps, origins[validation:test], steps, origins[test:]
    )


PROTOCOLS: dict[str, Callable[[np.ndarray], Split]] = {"strict": strict, "paper": paper}


def evenly(origins: range, count: int | None) -> list[int]:
    """`count` evenly spaced origins, or all. The last, with one step to score, is spared."""
    if count is None or count >= len(origins):
        return list(origins)
    spaced = np.linspace(origins[0], origins[-1], count + 1)[:-1]
    return np.unique(spaced.astype(int)).tolist()
