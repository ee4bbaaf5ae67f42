"""Figures of a fit, and of its what-ifs."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from unigo.plots.forecasts import band
from unigo.plots.opinions import draw_graph, over_posts, spaced
from unigo.plots.style import BLUE, GREY, axes, legend_below, literal, time_axis

Fit = Any  # whatever offers what `unigo.Fit` does


def held(fit: Fit, chosen: Sequence[Any] | None = None) -> Sequence[Axes]:
    """The opinions that a few users held, through their posts: by default, four active ones."""
    posts = fit.panel.opinions
    opinions = fit.opinions
    if chosen is None:
        ordered = opinions.mean()[posts.count() >= posts.count().median()].sort_values().index
        chosen = list(spaced(ordered.to_numpy(), 4))

    def line(ax: Axes, user: Any) -> None:
        ax.plot(posts.index, opinions[user], color=BLUE, label="opinion held")

    return over_posts(fit.panel, chosen, line, posts.index)


def leaders(fit: Fit, horizon: int, ax: Axes | None = None) -> Axes:
    """The graph, with each user shaded and sized by how far they could move the population."""
    ax = axes(ax, (4.8, 3.8))
    reach = fit.leaders(horizon).reindex(fit.panel.nodes).to_numpy()
    shown, dots = draw_graph(ax, fit.panel.adjacency, reach, cmap="Oranges", vmin=0)
    dots.set_sizes(dots.get_sizes()[0] * (0.3 + 4 * reach[shown] / reach.max()))
    ax.figure.colorbar(dots, ax=ax, label="move in the mean, per unit held away", shrink=0.8)
    ax.set_title(f"Each user's reach in {horizon} steps")
    return ax


def effect(what_if: Any, ax: Axes | None = None, title: str = "") -> Axes:
    """The change that a what-if makes to the population's mean, with its 90% interval."""
    ax = axes(ax, (5.4, 3.5))
    rows = what_if.population().query("measure == 'mean'")
    ax.axhline(0, color=GREY, lw=1)
    band(ax, rows.time, rows.value, rows.lower, rows.upper, BLUE, "expected", "90% interval")
    warning = "" if what_if.influence.found else "No influence was found, so this is in doubt\n"
    ax.set(ylabel="change in the mean post", title=warning + literal(title))
    time_axis(ax, pd.Index(rows.time))
    legend_below(ax, 2)
    return ax
