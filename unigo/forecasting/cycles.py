"""A cycle that all users share, such as the week's. Forecasters take it out, and put it back."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from unigo.data.common import common_part

LONGEST_PERIOD, FEWEST_CYCLES = 168, 3
SIGNIFICANCE = 1e-3  # the chance of finding a cycle where there is none


def common_cycle(values: np.ndarray) -> np.ndarray:
    """One period of it, from step 0; or a single 0 if no period stands out.

    Each period gets an analysis of variance of the moves from step to step, in which a trend or a
    walk leaves no pattern.
    """
    periods = range(2, min(len(values) // FEWEST_CYCLES, LONGEST_PERIOD) + 1)
    common = pd.Series(common_part(values, shrink=False), dtype=float)
    moves = common.diff().dropna()
    tests = [_f_test(moves.index.to_numpy() % period, moves.to_numpy()) for period in periods]
    if not tests or min(tests)[0] > SIGNIFICANCE / len(periods):
        return np.zeros(1)
    (_, ratio), period = min(zip(tests, periods, strict=True))
    swings = common - common.interpolate().rolling(period, center=True).mean()
    pattern = swings.groupby(swings.index % period).mean()
    return (1 - 1 / ratio) * (pattern - pattern.mean()).fillna(0).to_numpy()


def _f_test(phases: np.ndarray, moves: np.ndarray) -> tuple[float, float]:
    """The p-value and the F ratio, for moves that differ by their phase in the cycle."""
    counts = np.bincount(phases)
    groups = np.count_nonzero(counts)
    if not 1 < groups < len(moves):
        return 1.0, 1.0
    moves = moves - moves.mean()
    between = np.sum(np.bincount(phases, moves) ** 2 / counts.clip(1))
    within = max(moves @ moves - between, 1e-4 * between, 1e-9)
    # Halved, since noise makes each move undo the one before.
    freedom = (groups - 1) / 2, (len(moves) - groups) / 2
    ratio = between / freedom[0] / (within / freedom[1])
    return fdtrc(*freedom, ratio), ratio
