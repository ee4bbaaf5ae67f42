"""When a run settles, and in what state."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unigo.data.panel import Panel

TOLERANCE, QUIET_STEPS = 1e-4, 10  # the paper's A.1
MAJORITY = 0.9


class Outcome(NamedTuple):
    """converged_at: the first of 10 steps in a row that move opinions by under 10⁻⁴ on average,
    or None if there is no such step.
    state: "consensus", "polarization" or "fragmentation".
    """

    converged_at: int | None
    state: str


def outcome(run: Panel | np.ndarray, *, camp_width: float = 0.1) -> Outcome:
    """How a run ends: a panel from `simulate`, or one steps × nodes array from `sweep`.

    A camp is a band of opinions `camp_width` wide. It is consensus if one camp holds 90% of the
    nodes, polarization if two well-parted camps do, and otherwise fragmentation. Opinions are
    first averaged over the last tenth of the run, so that noise does not hide the camps.
    """
    values = run.unit_values() if isinstance(run, Panel) else np.asarray(run)
    if values.ndim != 2:
        raise ValueError(f"expected one run of steps × nodes, got shape {values.shape}")
    movement = np.abs(np.diff(values, axis=0)).mean(axis=1)
    final = values[-max(1, len(values) // 10) :].mean(axis=0)
    if np.isnan(movement).any() or np.isnan(final).any():
        raise ValueError("outcome needs a complete run, and this one has silent cells")
    return Outcome(_first_quiet_step(movement), _state(np.sort(final), camp_width))


def with_outcomes(runs: dict[str, Panel]) -> dict[str, Panel]:
    """The same runs, each with a second line in its name that says how it ends."""

    def ending(run: Panel) -> str:
        step, state = outcome(run)
        return state + (", still moving" if step is None else f" by step {step}")

    return {f"{name}\n{ending(run)}": run for name, run in runs.items()}


def _first_quiet_step(movement: np.ndarray) -> int | None:
    if len(movement) < QUIET_STEPS:
        return None
    quiet = sliding_window_view(movement < TOLERANCE, QUIET_STEPS).all(axis=1)
    return int(quiet.argmax()) if quiet.any() else None


def _state(opinions: np.ndarray, width: float) -> str:
    first = _largest_camp(opinions, width)
    if len(first) >= MAJORITY * len(opinions):
        return "consensus"
    # Leaving a margin stops one broad crowd from passing as two camps side by side.
    apart = opinions[(opinions < first[0] - width) | (opinions > first[-1] + width)]
    second = _largest_camp(apart, width)
    is_two_camps = len(first) + len(second) >= MAJORITY * len(opinions)
    return "polarization" if is_two_camps else "fragmentation"


def _largest_camp(opinions: np.ndarray, width: float) -> np.ndarray:
    if len(opinions) == 0:
        return opinions
    ends = np.searchsorted(opinions, opinions + width, side="right")
    start = (ends - np.arange(len(opinions))).argmax()
    return opinions[start : ends[start]]
