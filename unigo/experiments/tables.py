"""From the results of training jobs to tables."""

from collections.abc import Sequence

import pandas as pd

from unigo.experiments.jobs import LEARNING_RATES, Result

RECORDED = (
    "model protocol rewired seed updates edges learning_rate validation seconds device".split()
)


def training_result(curve: pd.DataFrame) -> Result:
    """What a job reports of a learning curve from `train`: its least validation error, and it."""
    return {"validation": float(curve.validation.min()), "curve": curve.to_dict("list")}


def best_seed(results: Sequence[Result], model: str) -> Result:
    """The result of one model that has the least validation error."""
    seeds = [result for result in results if result["model"] == model]
    return min(seeds, key=lambda result: result["validation"])


def records(results: Sequence[Result]) -> pd.DataFrame:
    """Each job's settings, duration, versions and hardware."""
    return pd.DataFrame(
        {key: result[key] for key in RECORDED if key in result} | result["environment"]
        for result in results
    )


def searches(results: Sequence[Result]) -> pd.DataFrame:
    """Validation MSE × 10⁻³ from `Jobs.tuned`, with a row per model and a column per rate."""
    errors = {result["model"]: result["search"] for result in results if "search" in result}
    return 1000 * pd.DataFrame(errors, LEARNING_RATES).T.rename_axis("model")


def curves(results: Sequence[Result]) -> pd.DataFrame:
    """The validation error by update, as a mean over seeds, from the first round on."""
    points = pd.concat(pd.DataFrame(each["curve"]).assign(model=each["model"]) for each in results)
    return points.pivot_table("validation", "update", "model", sort=False).iloc[1:]


def over_seeds(table: pd.DataFrame) -> pd.DataFrame:
    """The mean and standard deviation of each model's `mse` and `mwd`."""
    grouped = table.groupby("model", sort=False)[["mse", "mwd"]].agg(["mean", "std"])
    return grouped.set_axis(["mse", "mse ±", "mwd", "mwd ±"], axis=1)
