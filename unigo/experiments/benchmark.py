"""The default forecast on real panels, beside the naive forecasts, Chronos-2 and AutoETS."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import t as student

from unigo.datasets.named import load
from unigo.datasets.windows import STEPS_OUT
from unigo.evaluation.protocols import evenly, strict
from unigo.evaluation.scores import evaluate
from unigo.experiments.jobs import Jobs, Result
from unigo.experiments.peers import score_peer
from unigo.forecasting.forecast import forecast
from unigo.forecasting.naive import NAIVE

PEERS = ["chronos-2", "autoets"]
OURS = ["auto", "unigo-posts", "rule"]
ALONE = "auto, without the graph"


def score_ours(_: Any, __: Any, dataset: str, origins: int) -> Result:
    """A job. The time is the processor's, for one default forecast."""
    panel = load(dataset)
    alone = replace(panel, adjacency=sparse.csr_array(panel.adjacency.shape), changes=None)
    scores = evaluate(panel, OURS, origins=origins).set_index("model")
    scores.loc[ALONE] = evaluate(alone, origins=origins).set_index("model").loc["auto"]
    starts, began = evenly(strict(panel.values).test, origins), time.process_time()
    for origin in starts:
        forecast(panel.until(origin), min(STEPS_OUT, len(panel.times) - origin))
    scores.loc["auto", "time"] = (time.process_time() - began) / len(starts)
    return {"scores": scores.reset_index().to_dict("records")}


def score_all(
    jobs: Jobs, panels: Sequence[str], origins: int, peers: Sequence[str]
) -> pd.DataFrame:
    """A row for each panel and model. `jobs.data` is the Python that has statsforecast, if any."""
    grid = [{"dataset": name, "origins": origins} for name in panels]
    rows = [row | each["settings"] for each in jobs.run(score_ours, grid) for row in each["scores"]]
    table = pd.DataFrame(rows)
    theirs = pd.DataFrame(
        jobs.run(score_peer, [each | {"model": m} for m in peers for each in grid])
    )
    table = pd.concat([table, theirs.filter(table.columns)]).drop(columns="origins")
    return table.set_index(["dataset", "model"]).loc[list(panels)]


def _by_model(scores: pd.DataFrame, column: str) -> pd.DataFrame:
    table = scores[column].unstack().reindex(scores.index.unique("dataset"))
    return table[scores.index.unique("model")]


def ratios(scores: pd.DataFrame) -> pd.DataFrame:
    """Each model's MSE over the least of the naive three and the peers, picked in hindsight."""
    errors = _by_model(scores, "mse")
    return _with_mean(errors.div(errors.filter([*NAIVE, *PEERS]).min(axis=1), axis=0))


def _with_mean(table: pd.DataFrame) -> pd.DataFrame:
    """With the geometric mean over the panels, and its 95% interval if they are several."""
    logs, means = np.log(table), {}
    means["geometric mean"] = np.exp(logs.mean())
    if len(table) > 1:
        reach = student.ppf(0.975, logs.count() - 1) * logs.sem()
        means |= {"95% from": np.exp(logs.mean() - reach), "95% to": np.exp(logs.mean() + reach)}
    return pd.concat([table, pd.DataFrame(means).T]).rename_axis(index="dataset", columns=None)


def default_table(scores: pd.DataFrame) -> pd.DataFrame:
    """The default against the best naive forecast, with a 95% interval, and what the graph adds."""
    auto, errors = scores.xs("auto", level="model"), _by_model(scores, "mse")
    naive = errors[list(NAIVE)].min(axis=1)
    return pd.DataFrame(
        {
            "mse × 10⁻³": 1000 * auto.mse,
            "over the best naive": auto.mse / naive,
            "lower": 1 + auto.difference_lower / naive,
            "upper": 1 + auto.difference_upper / naive,
            "with the graph, over without": auto.mse / errors[ALONE],
        }
    )


def coverage_table(scores: pd.DataFrame) -> pd.DataFrame:
    """How often 90% intervals held: for each model's posts, and for the default's population."""
    auto = scores.xs("auto", level="model").filter(like="_coverage")
    population = auto.rename(columns=lambda name: f"auto, the {name.removesuffix('_coverage')}")
    table = _by_model(scores, "coverage").filter(["auto", *PEERS]).join(population)
    return pd.concat([table, table.mean().to_frame("mean").T]).rename_axis("dataset")


def time_table(scores: pd.DataFrame) -> pd.DataFrame:
    """The processor's seconds for one forecast."""
    return _by_model(scores, "time").dropna(axis=1, how="all")


def population_pinball(scores: pd.DataFrame) -> pd.DataFrame:
    """The default's pinball loss for the population's mean, over AutoETS's on that series."""
    losses = _by_model(scores, "mean_pinball")
    return _with_mean(losses[["auto"]].div(losses["autoets"], axis=0).add_suffix(" over autoets"))
