"""Argument checks that several public functions share."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np
import psutil

T = TypeVar("T")


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """Return `value` as an int, or say why it is not a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}")
    return int(value)


def probability(level: Any) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ValueError(f"level must lie between 0 and 1, as 0.9 does, got {level!r}")
    return float(level)


def tails(level: Any) -> np.ndarray:
    """The levels of the two ends of a central interval."""
    return (1 + probability(level) * np.array([-1, 1])) / 2


def choose(kind: str, name: str, options: Mapping[str, T]) -> T:
    """Look `name` up, and list the options if it is not among them."""
    if not isinstance(name, str) or name not in options:
        raise ValueError(f"unknown {kind} {name!r}; choose from {', '.join(map(repr, options))}")
    return options[name]


def require_memory(size: float, job: str, fix: str) -> None:
    """Refuse a job of `size` bytes before it starts, if the machine cannot hold it."""
    free = psutil.virtual_memory().available
    if size > free:
        raise ValueError(
            f"{job} needs {size / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free; {fix}"
        )
