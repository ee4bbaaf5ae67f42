"""A forecast and its backtest in a few sentences."""

from math import ceil, log10

import numpy as np
import pandas as pd

from unigo.data.steps import spelled
from unigo.forecasting.forecast import Forecast
from unigo.forecasting.naive import NAIVE

ENOUGH_POSTS = 200  # to say where opinion stands today


def conclusions(forecast: Forecast, scores: pd.DataFrame) -> list[str]:
    """Where the population is heading, how sure that is, and whether a naive guess does as well.

    scores: a table from `evaluate`, whose first row is this forecast's model.
    """
    return [*heading(forecast), verdict(scores)]


def heading(forecast: Forecast) -> tuple[str, str]:
    panel = forecast.panel
    table = forecast.population(0.9)
    end = table[table.time == table.time.iloc[-1]].set_index("measure")
    posts, steps = _latest_posts(panel.values)
    middle = np.mean(panel.scale)
    digits = max(0, ceil(2.5 - log10(np.ptp(panel.scale))))
    when = spelled(forecast.times[-1])
    when = when if isinstance(forecast.times, pd.DatetimeIndex) else f"time {when}"

    def outlook(measure: str, today: float, form: str) -> str:
        value, lower, upper = end.loc[measure, ["value", "lower", "upper"]].to_numpy()
        if lower <= today <= upper or f"{today:{form}}" in (f"{lower:{form}}", f"{upper:{form}}"):
            change = "That range includes the latest level, so no change is shown"
        elif lower > today:
            change = "All of that range is above the latest level, so expect a rise"
        else:
            change = "All of that range is below the latest level, so expect a fall"
        return (
            f"{today:{form}}. The forecast for {when} is {value:{form}}, and 9 times in 10 it will "
            f"lie between {lower:{form}} and {upper:{form}}. {change}."
        )

    latest = "step" if steps == 1 else f"{steps} steps"
    mean = outlook("mean", posts.mean(), f"z.{digits}f")
    share = outlook("share", (posts > middle).mean(), ".0%")
    return (
        f"Over the latest {latest}, the mean post was {mean}",
        f"The share of posts above {middle:g} was {share}",
    )


def _latest_posts(values: np.ndarray) -> tuple[np.ndarray, int]:
    """The last steps' posts: enough of them, but from within the last tenth if it has any."""
    totals = (~np.isnan(values)).sum(axis=1)[::-1].cumsum()
    enough = min(ENOUGH_POSTS, values.shape[1] / 2)  # more steps would lag behind a trend
    any_at, enough_at = np.searchsorted(totals, [1, enough]) + 1
    steps = int(max(any_at, min(enough_at, len(values) // 10)))
    return values[-steps:][~np.isnan(values[-steps:])], steps


def verdict(scores: pd.DataFrame) -> str:
    ours = scores.iloc[0]
    naive = scores[scores.model.isin(list(NAIVE))].sort_values("mse", kind="stable").iloc[0]
    if ours.model == naive.model:
        comparison = "this was the best of the three naive forecasts."
    else:
        if ours.difference_upper < 0:
            finding = "beat the best naive guess by more than chance"
        elif ours.difference_lower > 0:
            finding = "did worse than the best naive guess, by more than chance"
        else:
            finding = "was level with the best naive guess, as far as chance lets us tell"
        comparison = (
            f"the forecast {finding}. Its mean squared error was {1000 * ours.mse:.3g} × 10⁻³, "
            f"against {1000 * naive.mse:.3g} for {naive.model!r}; the 95% interval of the "
            f"difference is {1000 * ours.difference_lower:z.3g} to "
            f"{1000 * ours.difference_upper:z.3g}."
        )
    if pd.notna(ours.coverage):
        comparison += f" Its 90% intervals held {ours.coverage:.0%} of the posts."
    return f"In the backtest, on {ours.cells:,} forecasts of single posts, {comparison}"
