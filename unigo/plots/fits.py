"""Figures of a fit, and of its what-ifs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from unigo.plots.forecasts import band
from unigo.plots.opinions import draw_graph, over_posts, spaced
from unigo.plots.style import (
    BLUE,
    GREY,
    INK,
    OPINIONS,
    axes,
    legend_below,
    literal,
    opinion_label,
    time_axis,
)

Fit = Any  # whatever offers what `unigo.Fit` does
MOST_NAMED, MOST_AROUND = 25, 200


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


def targets(fit: Fit, chosen: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The users in a table from `Fit.targets`, numbered on the graph and named beside it."""
    ax = axes(ax, (7.2, 4.8))
    panel = fit.panel
    named = chosen.index[:MOST_NAMED]
    users = panel.nodes.get_indexer(named)
    opinions = panel.from_unit(fit.estimate.latest())
    low, high = panel.scale
    colouring: dict[str, Any] = {"cmap": OPINIONS, "vmin": low, "vmax": high}
    shown, dots = draw_graph(ax, panel.adjacency, opinions, users, MOST_AROUND, **colouring)
    dots.set_sizes(dots.get_sizes().clip(max=70))
    places = np.asarray(dots.get_offsets())[pd.Index(shown).get_indexer(users)]
    places = _apart(places, 0.13)
    ax.scatter(
        places[:, 0], places[:, 1], 230, opinions[users], zorder=3, ec=INK, lw=1.6, **colouring
    )
    outline = [withStroke(linewidth=2, foreground="white")]
    for number, (x, y) in enumerate(places, 1):
        ax.text(x, y, str(number), size=8, ha="center", va="center", path_effects=outline, zorder=4)
    lines = [literal(f"{number}: {user}", 24) for number, user in enumerate(named, 1)]
    lines += [f"and {len(chosen) - len(named):,} more"] * (len(chosen) > len(named))
    ax.text(1, 0.98, "\n".join(lines), va="top", size=9, transform=ax.transAxes)
    label = f"latest {opinion_label(panel.scale)}"
    ax.figure.colorbar(dots, ax=ax, label=label, location="left", shrink=0.6)
    ax.set_title("Whom to reach" + ("" if fit.influence.found else ", if there is any influence"))
    return ax


def _apart(places: np.ndarray, least: float) -> np.ndarray:
    """A few points, nudged until none hides another."""
    places = places.astype(float)
    for _ in range(50):
        gaps = places[:, None] - places
        distances = np.linalg.norm(gaps, axis=2, keepdims=True) + 1e-9
        places += (gaps / distances * (least - distances).clip(0) / 2).sum(axis=1)
    return places


def effect(what_if: Any, ax: Axes | None = None, title: str = "") -> Axes:
    """The change that a what-if makes to the population's mean, with its 90% interval, and the
    part of it that is the named users' own.
    """
    ax = axes(ax, (5.4, 3.5))
    parts = what_if.parts()
    rows = parts[parts.part == "all"]
    ax.axhline(0, color=GREY, lw=1)
    band(ax, rows.time, rows.value, rows.lower, rows.upper, BLUE, "expected", "90% interval")
    if (own := parts[parts.part == "own"]).value.any():
        marker = "o" if len(own) < 5 else None
        ax.plot(own.time, own.value, "--", color=INK, marker=marker, ms=3, label="their own part")
    warning = "" if what_if.influence.found else "Influence was not found, so this is in doubt\n"
    ax.set(ylabel="change in the mean post", title=warning + literal(title))
    time_axis(ax, pd.Index(rows.time))
    legend_below(ax, 3)
    return ax
