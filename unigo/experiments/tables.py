"""From the results of jobs to tables. Errors are in units of 10⁻³."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from unigo.datasets.corpus import Corpus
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
    table["population distance"] = 1000 * scores.population_distance.groupby("model").mean()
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


def against_naive(jobs: Jobs, results: Sequence[Result], resamples: int) -> pd.DataFrame:
    """Each model's MSE less the best naive forecast's, with a 95% interval."""
    errors = _errors(jobs, results, "by_cell")
    best = min(NAIVE, key=lambda name: errors[name][0].sum())
    gaps = {model: each[0] - errors[best][0] for model, each in errors.items() if model != best}
    return bootstrap(gaps, errors[best][1], resamples).assign(against=best)


def placebo(
    jobs: Jobs, real: Sequence[Result], rewired: Sequence[Result], resamples: int
) -> pd.DataFrame:
    """Each model's MSE on a rewired graph less that on the true one. Above 0, the ties matter."""
    true, false = _errors(jobs, real, "by_cell"), _errors(jobs, rewired, "by_cell")
    gaps = {model: each[0] - true[model][0] for model, each in false.items()}
    return bootstrap(gaps, next(iter(true.values()))[1], resamples)


def bootstrap(gaps: dict[str, np.ndarray], counts: np.ndarray, resamples: int) -> pd.DataFrame:
    """Resample whole users and blocks of steps, since errors run alike within each."""
    rng, (steps, users) = np.random.default_rng(0), counts.shape
    length = max(1, round(steps ** (1 / 3)))
    starts = rng.multinomial(-(-steps // length), np.full(steps, 1 / steps), resamples)
    by_step = sum(np.roll(starts, shift, axis=1) for shift in range(length))
    by_user = rng.multinomial(users, np.full(users, 1 / users), resamples)

    def resampled(cells: np.ndarray) -> np.ndarray:
        return ((by_step @ cells) * by_user).sum(axis=1)

    rows = {
        model: [
            gap.sum() / counts.sum(),
            *np.quantile(resampled(gap) / resampled(counts).clip(1), [0.025, 0.975]),
        ]
        for model, gap in gaps.items()
    }
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["difference", "lower", "upper"])
    return 1000 * table.rename_axis("model")
