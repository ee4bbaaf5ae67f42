"""When a run settles, and in what state."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from unigo.data.panel import Panel

# The paper's A.1: a run has converged once its mean change is below this for so many steps.
TOLERANCE = 1e-4
QUIET_STEPS = 10
MAJORITY = 0.9
LONGEST_PERIOD = 24
NORMAL_90_WIDTH = 3.3  # of the band that holds 90% of a normal distribution, in deviations
MAX_CAMP_WIDTH = 0.4  # to which noise may widen a camp


class Outcome(NamedTuple):
    """converged_at: the first of 10 steps in a row that move opinions by under 10⁻⁴ on average,
    or None if there is no such step.
    state: "consensus", "polarization" or "fragmentation".
    """

    converged_at: int | None
    state: str


def outcome(run: Panel | np.ndarray, *, camp_width: float = 0.1) -> Outcome:
    """How a run ends: any panel, or one steps × nodes array from `sweep`.

    It is consensus if one camp holds 90% of the nodes, polarization if two well-parted camps do,
    and otherwise fragmentation. A camp is a band of opinions `camp_width` wide, widened for noise;
    two camps may be of any width if a clear gap parts them. Each user counts by their mean over the
    last tenth of the run, or else by their latest post. In a run that goes round in a cycle, only
    the steps at the last one's point of the cycle count.
    """
    values = run.unit_values() if isinstance(run, Panel) else np.asarray(run)
    if values.ndim != 2:
        raise ValueError(f"expected one run of steps × nodes, got shape {values.shape}")
    moves = np.abs(np.diff(values, axis=0))
    movement = moves.mean(axis=1)
    if np.isnan(movement).any():
        movement = pd.DataFrame(moves).mean(axis=1).to_numpy()
    final, standard_error = _final_opinions(values[:: -_period(values)][::-1])
    return Outcome(_first_quiet_step(movement), _state(np.sort(final), camp_width, standard_error))


def _period(values: np.ndarray) -> int:
    """The steps after which the run's end repeats itself far more closely than after one; or 1."""
    some = (
        pd.DataFrame(values[-2 * LONGEST_PERIOD :, :: 1 + values.shape[1] // 50]).ffill().to_numpy()
    )
    half = (len(some) + 1) // 2
    if half < 2:
        return 1
    earlier = sliding_window_view(some[:-1], len(some) - half, axis=0)[::-1]  # by lag, from 1
    gaps = np.nan_to_num(earlier - some[half:].T)
    changes = np.square(gaps).mean(axis=(1, 2))
    is_repeat = changes < changes[0] / 10 - TOLERANCE
    return 1 + int(is_repeat.argmax())


def _final_opinions(values: np.ndarray) -> tuple[np.ndarray, float]:
    """The final opinions of those who ever posted, and their standard error from noise."""
    tenth = max(1, len(values) // 10)
    end = values[-tenth:]
    recent = values[-max(tenth, 3) :]
    final = end.mean(axis=0)
    moves = np.diff(recent, axis=0)
    if np.isnan(final).any() or np.isnan(moves).any():
        filled = pd.DataFrame(values).ffill()
        final = pd.DataFrame(end).mean().fillna(filled.iloc[-1]).dropna().to_numpy()
        moves = (values - filled.shift().to_numpy())[-len(recent) :]
    if not len(final):
        raise ValueError("the run holds no opinion")
    moves = moves[~np.isnan(moves)]
    variance = np.square(moves).sum() / max(1, len(moves))
    posts_per_user = max(1, (~np.isnan(end)).sum() / len(final))
    return final, float(np.sqrt(variance / posts_per_user))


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


def _state(opinions: np.ndarray, width: float, standard_error: float) -> str:
    widened = max(width, min(width + NORMAL_90_WIDTH * standard_error, MAX_CAMP_WIDTH))
    state = _narrow_camps(opinions, width) or _wide_camps(opinions, width)
    return state or _narrow_camps(opinions, widened) or "fragmentation"


def _narrow_camps(opinions: np.ndarray, width: float) -> str | None:
    first = _largest_camp(opinions, width)
    if len(first) >= MAJORITY * len(opinions):
        return "consensus"
    # Leaving a margin stops one broad crowd from passing as two camps side by side.
    apart = opinions[(opinions < first[0] - width) | (opinions > first[-1] + width)]
    second = _largest_camp(apart, width)
    return "polarization" if len(first) + len(second) >= MAJORITY * len(opinions) else None


def _wide_camps(opinions: np.ndarray, width: float) -> str | None:
    """Leave out isolated opinions, and cut at every gap that is too wide to be chance."""
    below, above = np.searchsorted(opinions, [opinions - width / 4, opinions + width / 4])
    density = above - below
    crowded = opinions[density >= 0.15 * np.median(density)]
    cuts = np.flatnonzero(np.diff(crowded) > max(width / 2, 8 / len(opinions))) + 1
    two_largest = sorted(np.split(crowded, cuts), key=len)[-2:]
    camps = sorted(two_largest, key=np.min)
    if len(camps) < 2 or sum(map(len, camps)) < MAJORITY * len(opinions):
        return None
    lower, upper = camps
    are_apart = upper[0] - lower[-1] > max(np.ptp(lower), np.ptp(upper)) / 4
    are_large = min(len(lower), len(upper)) > (1 - MAJORITY) * len(opinions)
    return "polarization" if are_apart and are_large else None


def _largest_camp(opinions: np.ndarray, width: float) -> np.ndarray:
    if len(opinions) == 0:
        return opinions
    ends = np.searchsorted(opinions, opinions + width, side="right")
    start = (ends - np.arange(len(opinions))).argmax()
    return opinions[start : ends[start]]
