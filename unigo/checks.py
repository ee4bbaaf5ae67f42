"""Argument checks that several public functions share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import psutil

T = TypeVar("T")
CONTAINER_CAP = Path("/sys/fs/cgroup/memory.max")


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
    """Refuse a job of `size` bytes before it starts, if the process may not take that much."""
    free = _free_memory()
    if size > free:
        raise ValueError(
            f"{job} needs {size / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free; {fix}"
        )


def _free_memory() -> float:
    """The machine's, or less under a cap on this process or on its container, as clusters set."""
    process = psutil.Process()
    used = process.memory_info()
    rooms = [psutil.virtual_memory().available]
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        rooms.append(cap - used.vms)
    if CONTAINER_CAP.exists() and (text := CONTAINER_CAP.read_text().strip()).isdigit():
        rooms.append(int(text) - used.rss)
    return max(0, min(rooms))


@contextmanager
def within_memory(job: str) -> Iterator[None]:
    """Say what ran out of memory and what to do, where its size could not be foreseen."""
    try:
        yield
    except MemoryError as error:
        raise ValueError(
            f"{job} needs more memory than this process may take; raise its cap, or use fewer "
            "users or a longer step"
        ) from error
