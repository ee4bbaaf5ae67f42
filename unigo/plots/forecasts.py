"""Figures of a forecast."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from unigo.checks import choose
from unigo.data.population import as_table, line_of, measured
from unigo.plots.opinions import over_posts, spaced
from unigo.plots.style import (
    BLUE,
    INK,
    OPINIONS,
    axes,
    legend_below,
    literal,
    opinion_label,
    time_axis,
)

Forecast = Any  # whatever offers what `unigo.Forecast` does
TITLES = {
    "mean": "mean post",
    "share": "share of posts above the middle",
    "spread": "spread of posts",
}
LEAST_RANGE = 0.02  # of the scale, so that an axis does not magnify a negligible change


def population_table(forecast: Forecast) -> pd.DataFrame:
    """The population's measures at each step: as posted so far, and as forecast at 90%."""
    panel = forecast.panel
    values = measured(panel.unit_values(), line_of(panel, None))
    past = as_table(
        panel, panel.times, {None: np.stack([values, np.nan * values, np.nan * values])}
    )
    parts = {"posts": past, "forecast": forecast.population()}
    return pd.concat(parts, names=["part"]).reset_index(0).reset_index(drop=True)


def band(
    ax: Axes, times: Any, mean: Any, lower: Any, upper: Any, colour: str, *labels: str
) -> None:
    ax.plot(
        times, mean, color=colour, label=labels[0], marker="o" if len(times) < 5 else None, ms=4
    )
    if len(times) == 1:
        ax.vlines(times, lower, upper, color=colour, alpha=0.25, lw=8, label=labels[1])
    else:
        ax.fill_between(times, lower, upper, color=colour, alpha=0.18, lw=0, label=labels[1])


def population(forecast: Forecast, ax: Axes | None = None, *, measure: str | None = None) -> Axes:
    """One measure of the posts so far, and its forecast with a 90% interval.

    Left out, it is the mean, or the share where most posts sit at the scale's ends.
    """
    panel = forecast.panel
    posts = panel.values[~np.isnan(panel.values)]
    is_mostly_at_ends = np.isin(posts, panel.scale).sum() > len(posts) / 2
    measure = measure or ("share" if is_mostly_at_ends else "mean")
    title = choose("measure", measure, TITLES)
    table = population_table(forecast)
    rows = table[table.measure == measure].dropna(subset="value")
    past = rows[rows.part == "posts"]
    ahead = rows[rows.part == "forecast"]

    ax = axes(ax, (5.4, 3.5))
    # With a dot for each step, a wave between two empty ones still shows.
    ax.plot(
        past.time, past.value, "o-", color=INK, lw=1, ms=4 if len(past) < 40 else 2, label="so far"
    )
    band(ax, ahead.time, ahead.value, ahead.lower, ahead.upper, BLUE, "forecast", "90% interval")
    least = LEAST_RANGE * (1 if measure == "share" else np.ptp(panel.scale))
    if np.ptp(ax.get_ylim()) < least:
        ax.set_ylim(*(np.mean(ax.get_ylim()) + least * np.array([-0.5, 0.5])))
    label = opinion_label(panel.scale)
    if measure == "share":
        label = f"share above {np.mean(panel.scale):g}"
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(ylabel=label, title=literal(f"{panel.name}: {title}"))
    time_axis(ax, forecast.times)
    legend_below(ax, 3)
    return ax


def answers_table(forecast: Forecast) -> pd.DataFrame:
    """On a rating scale, each answer's share of a step's posts: so far, and as forecast."""
    panel = forecast.panel
    if not panel.answers:
        raise ValueError("this figure is for rating scales, of at most 11 evenly spaced answers")
    codes = np.round(panel.unit_values() * (len(panel.answers) - 1))
    counts = np.array([(codes == code).sum(axis=1) for code in range(len(panel.answers))]).T
    has_posts = counts.any(axis=1)
    past = counts[has_posts] / counts[has_posts].sum(axis=1, keepdims=True)
    joint = forecast.joint
    ahead = [marginal.values @ joint.rates / joint.rates.sum() for marginal in joint.marginals()]
    names = [panel.answer_labels.get(answer, f"{answer:g}") for answer in panel.answers]
    parts = {
        "posts": pd.DataFrame(past, panel.times[has_posts], names),
        "forecast": pd.DataFrame(ahead, forecast.times, names),
    }
    return pd.concat(parts, names=["part", "time"])


def answers(forecast: Forecast, ax: Axes | None = None) -> Axes:
    """On a rating scale, each answer's share over time, stacked. The forecast is the paler part."""
    table = answers_table(forecast)
    past = table.loc["posts"]
    ahead = pd.concat([past.tail(1), table.loc["forecast"]])
    ax = axes(ax, (6.2, 3.4))
    colours = list(OPINIONS(np.linspace(0, 1, table.shape[1])))
    layers = ax.stackplot(past.index, past.T, colors=colours, lw=0.5, ec="white")
    ax.stackplot(ahead.index, ahead.T, colors=colours, lw=0.5, ec="white", alpha=0.55)
    ax.axvline(past.index[-1], color=INK, lw=1, ls="--")
    ax.annotate("forecast", (past.index[-1], 1), (3, 3), textcoords="offset points", size=9)
    ax.margins(0)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(ylabel="share of answers", ylim=(0, 1))
    ax.set_title(literal(f"{forecast.panel.name}: each answer's share"), pad=16)
    names = [literal(name, 24) for name in table.columns]
    ax.legend(layers[::-1], names[::-1], loc="upper left", bbox_to_anchor=(1, 1))
    time_axis(ax, forecast.times)
    return ax


def users(
    forecast: Forecast, chosen: Sequence[Any] | None = None, panels: Sequence[Axes] | None = None
) -> Sequence[Axes]:
    """A panel for each of a few users: by default, active ones from across the range of opinion."""
    posts = forecast.panel.opinions
    mean = forecast.mean
    lower, upper = forecast.interval(0.9)
    if chosen is None:
        counts = posts.iloc[len(posts) // 2 :].count()
        ordered = mean.iloc[0][counts >= counts.median()].sort_values().index.to_numpy()
        extremes = len(ordered) // 50
        chosen = list(spaced(ordered[extremes : len(ordered) - extremes], 4))

    def ahead(ax: Axes, user: Any) -> None:
        band(ax, mean.index, mean[user], lower[user], upper[user], BLUE, "forecast", "90% interval")

    return over_posts(forecast.panel, chosen, ahead, mean.index, panels)
