"""A cycle that all users share, such as the week's: take it out, forecast, and put it back."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from unigo.forecasting.prediction import Forecaster, Past, Prediction

LONGEST_PERIOD, FEWEST_CYCLES = 168, 3
CHANCE = 1e-3  # of finding a cycle where there is none
SAMPLED_USERS = 2000


def with_cycle(forecaster: Forecaster) -> Forecaster:
    def forecast(past: Past, horizon: int) -> Prediction:
        steps, pattern = len(past.values), common_cycle(past.values)
        if not pattern.any():
            return forecaster(past, horizon)
        cycle = np.resize(pattern, steps + horizon)[:, None]
        rest = forecaster(replace(past, values=(past.values - cycle[:steps]).clip(0, 1)), horizon)
        return replace(rest, mean=(rest.mean + cycle[steps:].astype(np.float32)).clip(0, 1))

    return forecast


def common_cycle(values: np.ndarray) -> np.ndarray:
    """One period of it, from step 0; or a single 0 if no period stands out.

    Periods are judged on the moves from step to step, in which a trend or a walk leaves no pattern.
    """
    periods = range(2, min(len(values) // FEWEST_CYCLES, LONGEST_PERIOD) + 1)
    posts = pd.DataFrame(values[:, :: 1 + values.shape[1] // SAMPLED_USERS])
    common = (posts - posts.mean()).mean(axis=1)
    moves = common.diff().dropna()
    steps, moves = moves.index.to_numpy(), (moves - moves.mean()).to_numpy()
    best = CHANCE / max(1, len(periods)), 0, 1.0
    for period in periods:
        counts = np.bincount(steps % period)
        between = np.sum(np.bincount(steps % period, moves) ** 2 / counts.clip(1))
        # Halved, since noise makes each move undo the one before.
        freedom = (
            np.array([np.count_nonzero(counts) - 1, len(moves) - np.count_nonzero(counts)]) / 2
        )
        if freedom.min() > 0 and between > 1e-9:
            ratio = (
                between / freedom[0] / (max(moves @ moves - between, 1e-4 * between) / freedom[1])
            )
            best = min(best, (fdtrc(*freedom, ratio), period, ratio))
    _, period, ratio = best
    if not period:
        return np.zeros(1)
    swings = common - common.interpolate().rolling(period, center=True).mean()
    pattern = swings.groupby(swings.index % period).mean()
    return (1 - 1 / ratio) * (pattern - pattern.mean()).fillna(0).to_numpy()
