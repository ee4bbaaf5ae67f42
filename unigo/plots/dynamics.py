"""Figures of rules: over their parameters, and in motion."""

import re
from collections.abc import Sequence
from math import ceil
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from unigo.data.panel import Panel
from unigo.data.steps import spelled
from unigo.plots.opinions import draw_graph, spaced, trajectories
from unigo.plots.scores import MSE_LABEL
from unigo.plots.style import (
    OPINIONS,
    VERMILION,
    axes,
    grid,
    literal,
    opinion_label,
    plain_ticks,
)


def runs(named: dict[str, Panel], columns: int = 3) -> Sequence[Axes]:
    """Runs side by side, each titled with its name."""
    panels = grid(ceil(len(named) / columns), min(columns, len(named)), sharey=True)
    for ax, (name, panel) in zip(panels, named.items(), strict=False):
        trajectories(panel, ax)
        ax.set_title(literal(name, 28), size=9)
        if not ax.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            ax.set_ylabel("")
    for ax in panels[len(named) :]:
        ax.set_axis_off()
    scales = {panel.scale for panel in named.values()}
    if len(scales) == 1:
        key = ScalarMappable(Normalize(*scales.pop()), OPINIONS)
        panels[0].figure.colorbar(key, ax=panels[:columns][-1], label="colour: last opinion")
    return panels


def loss_surface(surface: pd.DataFrame, fit: Any, ax: Axes | None = None) -> Axes:
    """A table from `Fit.surface`, with the fitted rule and any trials of a search."""
    ax = axes(ax, (4.8, 3.8))
    is_search = hasattr(fit, "trials")  # as the paper's fit is
    # Most of the error in a next post is the same for every rule, and would hide the differences.
    losses = 1000 * (surface - (0 if is_search else surface.values.min()))
    floor = losses.max(axis=None) / 1e4 + 1e-12  # since an exact fit has no logarithm
    positive = losses.clip(lower=floor)
    shades = {"cmap": "cividis_r", "norm": "log", "rasterized": True}
    image = ax.pcolormesh(losses.columns, losses.index, positive, **shades)  # type: ignore[arg-type]
    label = f"first half's\n{MSE_LABEL}" if is_search else f"above the least\n{MSE_LABEL}"
    plain_ticks(ax.figure.colorbar(image, ax=ax, label=label).ax.yaxis)
    if is_search:
        trials = fit.trials.reindex(columns=["confidence", "stubbornness"])
        places = trials.confidence.fillna(1), trials.stubbornness.fillna(0)
        ax.plot(*places, "o", ms=4, color="white", mec="black", label="trials")
    best = np.array([fit.rule.confidence, fit.rule.stubbornness]).clip(max=1)
    ax.plot(*best, "*", ms=14, color=VERMILION, mec="white", label="fit", clip_on=False)
    ax.set(xlabel="confidence", ylabel="stubbornness", title=literal(fit.panel.name, 20))
    ax.legend(
        loc="lower right", bbox_to_anchor=(1.05, 0.97), ncols=2, handletextpad=0, columnspacing=0.5
    )
    return ax


class Player(FuncAnimation):
    """An animation that plays in a notebook or a page, with or without a network."""

    def to_jshtml(self, *arguments: Any, **options: Any) -> str:
        """Matplotlib's player takes its buttons' icons from the web. This one has their words."""
        page = re.sub(r"<link [^>]*>", "", super().to_jshtml(*arguments, **options))
        page = re.sub(r'(<button title="([^"]+)"[^>]*>)\s*<i [^>]*></i>', r"\1\2", page)
        page = page.replace("<img ", '<img alt="The graph, coloured by opinion at each step" ')
        return page + "<style>.anim-buttons button {width: auto; padding: 2px 6px}</style>"

    def _repr_html_(self) -> str:
        return self.to_jshtml()


def animation(panel: Panel, frames: int = 30) -> Player:
    """A run on its graph, with each node in the colour of its opinion at that step."""
    ax = axes(None, (4.4, 3.6))
    low, high = panel.scale
    nodes, dots = draw_graph(
        ax, panel.adjacency, panel.values[0], cmap=OPINIONS, vmin=low, vmax=high
    )
    figure = ax.get_figure(root=True)
    assert figure is not None
    figure.colorbar(dots, ax=ax, label=opinion_label(panel.scale), shrink=0.8)
    plt.close(figure)  # or a notebook would show a still of it as well

    def show(step: int) -> list:
        dots.set_array(panel.values[step, nodes])
        return [dots, ax.set_title(f"step {spelled(panel.times[step])}")]

    return Player(figure, show, spaced(np.arange(len(panel.times)), frames), interval=200)
