"""Table 5: HK, FJ and HK+FJ fitted to real data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from unigo import metrics
from unigo.data.panel import Panel
from unigo.experiments.paper import TABLE_5
from unigo.fitting.fit import fit
from unigo.fitting.paper import FREE_PARAMETERS, Halves
from unigo.forecasting.naive import NAIVE
from unigo.forecasting.prediction import Past


def fit_all(panels: Sequence[Panel], seeds: int, trials: int) -> pd.DataFrame:
    """MSE × 10⁻³: a row per panel, rule and seed, and one per naive forecast from the middle."""
    rows = []
    for panel in panels:
        for model, seed in ((model, seed) for model in FREE_PARAMETERS for seed in range(seeds)):
            result = fit(panel, model, method="paper", trials=trials, seed=seed)
            row = {"data": panel.name, "model": model, "seed": seed}
            row |= {"train": 1000 * result.train_mse, "test": 1000 * result.test_mse}
            for name, (low, high) in result.ranges.items():
                row |= {name: getattr(result.rule, name), f"{name} from": low, f"{name} to": high}
            rows.append(row)
        halves = Halves(panel)
        first, second = np.split(halves.values, [halves.middle])
        for model, forecaster in NAIVE.items():
            predicted = forecaster(Past(first, panel.adjacency), len(second)).mean
            rows.append(
                {"data": panel.name, "model": model, "test": 1000 * metrics.mse(predicted, second)}
            )
    return pd.DataFrame(rows)


def table_5(fits: pd.DataFrame) -> pd.DataFrame:
    """The second half's MSE as a mean and deviation over seeds, beside the paper's."""
    table = fits.groupby(["data", "model"], sort=False).test.agg(mse="mean", deviation="std")
    return table.assign(paper=TABLE_5.T.stack())


def verdicts(table: pd.DataFrame) -> pd.DataFrame:
    """For each data set: HK+FJ's MSE as a ratio to its best rival's. Below 1, HK+FJ wins."""
    mse = table.mse.unstack()
    return pd.DataFrame(
        {
            "best of all": mse.idxmin(axis=1),
            "HK+FJ / better of HK and FJ": mse["hk+fj"] / mse[["hk", "fj"]].min(axis=1),
            "HK+FJ / best naive": mse["hk+fj"] / mse[list(NAIVE)].min(axis=1),
        }
    )


def side_by_side(panels: Mapping[str, Panel], trials: int) -> pd.DataFrame:
    """HK+FJ by the paper's procedure and by the filter: its ranges, and the second half's MSE."""
    rows = {}
    for name, panel in panels.items():
        fits: dict[str, Any] = {
            "paper": fit(panel, method="paper", trials=trials),
            "filter": fit(panel),
        }
        for method, result in fits.items():
            row = {"test MSE × 10⁻³": 1000 * result.test_mse}
            for parameter in FREE_PARAMETERS["hk+fj"]:
                values = np.mean(getattr(result.rule, parameter)), *result.ranges[parameter]
                row |= dict(
                    zip([parameter, f"{parameter} from", f"{parameter} to"], values, strict=True)
                )
            rows[name, method] = row
    return pd.DataFrame(rows).T.rename_axis(["data", "method"])
