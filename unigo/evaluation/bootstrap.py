"""Is a difference between two forecasts' errors more than chance?"""

from collections.abc import Mapping

import numpy as np
import pandas as pd


def bootstrap(gaps: Mapping[str, np.ndarray], counts: np.ndarray, resamples: int) -> pd.DataFrame:
    """Each mean gap with a 95% interval, from sums of gaps and counts of cells, steps × users.

    It resamples whole users and blocks of steps, since errors run alike within each.
    """
    rng, (steps, users) = np.random.default_rng(0), counts.shape
    length = max(1, round(steps ** (1 / 3)))
    starts = rng.multinomial(-(-steps // length), np.full(steps, 1 / steps), resamples)
    by_step = sum(np.roll(starts, shift, axis=1) for shift in range(length))
    by_user = rng.multinomial(users, np.full(users, 1 / users), resamples)

    def resampled(cells: np.ndarray) -> np.ndarray:
        return ((by_step @ cells) * by_user).sum(axis=1)

    cells = resampled(counts).clip(1)
    rows = {
        model: [gap.sum() / counts.sum(), *np.quantile(resampled(gap) / cells, [0.025, 0.975])]
        for model, gap in gaps.items()
    }
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["difference", "lower", "upper"])
    return table.rename_axis("model")
