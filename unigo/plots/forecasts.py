"""Figures of a forecast."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from unigo.plots.opinions import spaced
from unigo.plots.style import (
    BLUE,
    GREY,
    INK,
    axes,
    grid,
    legend_below,
    literal,
    opinion_label,
    time_axis,
)

Forecast = Any  # whatever offers what `unigo.Forecast` does
SAMPLED_USERS = 1000


def population_table(forecast: Forecast) -> pd.DataFrame:
    """For each step, past and future: the mean post, and the range that holds 90% of posts.

    Future users count as much as they have posted lately, as past ones do by posting.
    """
    posts = forecast.panel.opinions
    seen = posts.notna().to_numpy()
    activity = seen[-max(1, len(seen) // 4) :].sum(axis=0) + 1e-6 * seen.sum(axis=0)
    shares = (np.arange(SAMPLED_USERS) + 0.5) / SAMPLED_USERS
    sample = np.searchsorted(activity.cumsum() / activity.sum(), shares)
    some = forecast.prediction.of(sample)
    draws = np.hstack([some.quantile(level) for level in np.arange(0.01, 1, 0.02)])
    future = forecast.panel.from_unit(np.quantile(draws, [0.05, 0.95], axis=1))
    columns = ["mean", "lower", "upper"]
    past = [posts.mean(axis=1), *(posts.T.quantile(level) for level in (0.05, 0.95))]
    ahead = [forecast.mean.to_numpy() @ activity / activity.sum(), *future]
    return pd.concat(
        {
            "posts": pd.DataFrame(dict(zip(columns, past, strict=True))),
            "forecast": pd.DataFrame(dict(zip(columns, ahead, strict=True)), forecast.times),
        },
        names=["part", "time"],
    ).reset_index()


def _band(
    ax: Axes, times: Any, mean: Any, lower: Any, upper: Any, colour: str, *labels: str
) -> None:
    ax.plot(times, mean, color=colour, label=labels[0], marker="o" if len(times) == 1 else None)
    ax.fill_between(
        times, lower, upper, color=colour, alpha=0.18, lw=3 * (len(times) == 1), label=labels[1]
    )


def population(forecast: Forecast, ax: Axes | None = None) -> Axes:
    """The population's posts so far, and its forecast."""
    ax, table = axes(ax, (5.4, 3.5)), population_table(forecast)
    for part, colour, *labels in (
        ("posts", INK, "mean post", "90% of posts"),
        ("forecast", BLUE, "forecast mean", "forecast for 90% of posts"),
    ):
        rows = table[table.part == part]
        _band(ax, rows.time, rows["mean"], rows.lower, rows.upper, colour, *labels)
    title = f"{forecast.panel.name}: {len(forecast.panel.nodes):,} users"
    ax.set(ylabel=opinion_label(forecast.panel.scale), title=literal(title))
    time_axis(ax, forecast.times)
    legend_below(ax, 2)
    return ax


def users(
    forecast: Forecast, chosen: Sequence[Any] | None = None, panels: Sequence[Axes] | None = None
) -> Sequence[Axes]:
    """A panel for each of a few users: by default, active ones from across the range of opinion."""
    posts, mean, (lower, upper) = forecast.panel.opinions, forecast.mean, forecast.interval(0.9)
    if chosen is None:
        counts = posts.iloc[len(posts) // 2 :].count()
        ordered = mean.iloc[0][counts >= counts.median()].sort_values().index.to_numpy()
        chosen = list(spaced(ordered[len(ordered) // 50 : len(ordered) - len(ordered) // 50], 4))
    if panels is None:
        panels = grid(-(-len(chosen) // 2), min(2, len(chosen)), sharex=True, sharey=True)
    for ax, user in zip(panels, chosen, strict=False):
        ax.plot(posts.index, posts[user], ".", ms=4, color=GREY, label="posts")
        _band(
            ax, mean.index, mean[user], lower[user], upper[user], BLUE, "forecast", "90% interval"
        )
        ax.set(title=literal(f"user {user}"), ylabel=opinion_label(forecast.panel.scale))
        time_axis(ax, mean.index)
        ax.label_outer()
    panels[0].figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3
    )
    return panels
