"""From the results of jobs to tables. Errors are in units of 10⁻³."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from unigo.datasets.corpus import Corpus
from unigo.evaluation.bootstrap import bootstrap
from unigo.experiments.jobs import LEARNING_RATES, Jobs, Result
from unigo.experiments.paper import TABLE_1, TABLE_2
from unigo.forecasting.naive import NAIVE
from unigo.storage import load_arrays

RECORDED = (
    "model protocol rewired seed updates edges learning_rate validation seconds device".split()
)


def records(results: Sequence[Result]) -> pd.DataFrame:
    """Each job's settings, duration, versions and hardware."""
    return pd.DataFrame(
        {key: r[key] for key in RECORDED if key in r} | r["environment"] for r in results
    )


def searches(results: Sequence[Result]) -> pd.DataFrame:
    """Validation MSE with a row per trained model and a column per learning rate."""
    errors = {result["model"]: result["search"] for result in results if "search" in result}
    return 1000 * pd.DataFrame(errors, LEARNING_RATES).T.rename_axis("model")


def by_run(results: Sequence[Result], corpus: Corpus) -> pd.DataFrame:
    """A row per result and test run."""
    runs = corpus.runs.iloc[corpus.part("test")][["family", "nodes", "noise"]]
    runs = runs.assign(noise=np.where(runs.noise > 0, "noisy", "noise-free"))
    return pd.concat(
        runs.assign(model=r["model"], seed=r.get("seed", 0), mse=r["mse"], mwd=r["mwd"])
        for r in results
    )


def pooled(scores: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """MSE and MWD over all the nodes of the runs in each group."""
    weighted = scores.assign(mse=scores.mse * scores.nodes, mwd=scores.mwd * scores.nodes)
    sums = weighted.groupby(list(keys), sort=False)[["mse", "mwd", "nodes"]].sum()
    return 1000 * sums[["mse", "mwd"]].div(sums.nodes, axis=0)


def over_seeds(table: pd.DataFrame) -> pd.DataFrame:
    """Each model's mean and standard deviation."""
    grouped = table.groupby("model", sort=False)[["mse", "mwd"]].agg(["mean", "std"])
    return grouped.set_axis(["mse", "mse ±", "mwd", "mwd ±"], axis=1)


def table_1(scores: pd.DataFrame) -> pd.DataFrame:
    """With each model's MSE above the floor, for noisy and noise-free runs apart."""
    excess = split_by(scores, "noise")
    excess = (excess - excess.loc["floor"]).add_prefix("above floor, ")
    return over_seeds(pooled(scores, "model", "seed")).join(excess).join(TABLE_1)


def against_graphsage(scores: pd.DataFrame) -> pd.DataFrame:
    """Table 1, with each model's MSE above the floor as a share of GraphSAGE's."""
    table = table_1(scores).drop(columns=TABLE_1.columns)
    excess = table.mse - table.mse["floor"]
    return table.assign(**{"above floor, over graphsage's": excess / excess["graphsage"]})


def split_by(scores: pd.DataFrame, key: str) -> pd.DataFrame:
    """Mean MSE, with a row per model and a column per value of `key`."""
    return pooled(scores, "model", key).mse.unstack().reindex(scores.model.unique())


def per_family(scores: pd.DataFrame) -> pd.DataFrame:
    """Table 1 within each family of rules."""
    families = scores.groupby("family")
    tables = {name: over_seeds(pooled(runs, "model", "seed")) for name, runs in families}
    return pd.concat(tables, names=["family"])


def curves(results: Sequence[Result]) -> pd.DataFrame:
    """Validation MSE by update, as a mean over seeds, from the first round on."""
    points = pd.concat(pd.DataFrame(r["curve"]).assign(model=r["model"]) for r in results)
    table = points.pivot_table("validation", "update", "model", sort=False)
    return 1000 * table.iloc[1:]


def table_2(results: Sequence[Result], dataset: str = "") -> pd.DataFrame:
    """Scores on one panel, beside the paper's for `dataset` if it has them."""
    scores = pd.DataFrame(results).set_index("model")
    table = over_seeds(1000 * scores[["mse", "mwd"]])
    return table.join(TABLE_2[dataset]) if dataset in TABLE_2 else table


def _errors(jobs: Jobs, results: Sequence[Result], kind: str) -> dict[str, np.ndarray]:
    """For each model: sums of squared errors and counts of cells, as a mean over its seeds."""
    arrays: dict[str, list[np.ndarray]] = {}
    for result in results:
        stored, _ = load_arrays(jobs.checkpoint(result).with_suffix(".errors"))
        arrays.setdefault(result["model"], []).append(stored[kind])
    return {model: np.mean(each, axis=0, dtype=float) for model, each in arrays.items()}


def by_lead(jobs: Jobs, results: Sequence[Result]) -> pd.DataFrame:
    """MSE with a row per lead time and a column per model."""
    errors = _errors(jobs, results, "by_lead")
    table = pd.DataFrame({m: 1000 * pd.Series(e[0]) / e[1] for m, e in errors.items()})
    return table.set_axis(pd.Index(table.index + 1, name="steps ahead")).dropna(how="all")


def against(jobs: Jobs, results: Sequence[Result], rival: str, resamples: int) -> pd.DataFrame:
    """Each model's MSE less one rival's, with a 95% interval."""
    errors = _errors(jobs, results, "by_cell")
    gaps = {model: each[0] - errors[rival][0] for model, each in errors.items() if model != rival}
    return (1000 * bootstrap(gaps, errors[rival][1], resamples)).assign(against=rival)


def against_naive(jobs: Jobs, results: Sequence[Result], resamples: int) -> pd.DataFrame:
    """Each model's MSE less the best naive forecast's, with a 95% interval."""
    naive = [result for result in results if result["model"] in NAIVE]
    return against(jobs, results, min(naive, key=lambda r: r["mse"])["model"], resamples)


def placebo(
    jobs: Jobs, real: Sequence[Result], rewired: Sequence[Result], resamples: int
) -> pd.DataFrame:
    """Each model's MSE on a rewired graph less that on the true one. Above 0, the ties matter."""
    true, false = _errors(jobs, real, "by_cell"), _errors(jobs, rewired, "by_cell")
    gaps = {model: each[0] - true[model][0] for model, each in false.items()}
    return 1000 * bootstrap(gaps, next(iter(true.values()))[1], resamples)
