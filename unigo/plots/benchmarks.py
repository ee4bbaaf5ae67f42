"""The figure that sets forecasters side by side on many panels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from unigo.plots.style import BLUE, GREY, INK, VERMILION, grid


def benchmark(
    ratios: pd.DataFrame, coverage: pd.DataFrame, seconds: pd.DataFrame
) -> Sequence[Axes]:
    """Three tables with a row per panel and a column per model, side by side."""
    names = [*seconds.index, "all panels"]
    panels = grid(1, 3, (9.6, 1.9 + 0.26 * len(names)), sharey=True, width_ratios=[1.5, 1, 1])
    marks = {
        "auto": ("o", BLUE, "our default"),
        "chronos-2": ("s", VERMILION, "Chronos-2"),
        "autoets": ("^", INK, "AutoETS"),
        "last": ("|", GREY, "last value"),
        "own-mean": ("x", GREY, "own mean"),
    }
    parts = (
        (ratios.clip(upper=4), "MSE over the best rival's (4: or more)", 1),
        (coverage, "posts in the 90% interval", 0.9),
        (seconds, "seconds for a forecast", None),
    )
    for ax, (table, label, aim) in zip(panels, parts, strict=True):
        for model, column in table.filter(list(marks)).iloc[: len(names)].items():
            mark, colour, name = marks[str(model)]
            ax.plot(
                column,
                np.arange(len(column)),
                mark,
                color=colour,
                ms=6 if model == "auto" else 4,
                label=name,
                zorder=3 if model == "auto" else 2,
            )
        if aim:
            ax.axvline(aim, color=GREY, lw=1, zorder=1)
        ax.set(xlabel=label, xscale="linear" if aim == 0.9 else "log")
        ax.grid(axis="y", color="0.92")
    panels[0].set_xticks([0.7, 1, 1.5, 2, 3, 4], labels=["0.7", "1", "1.5", "2", "3", "4"])
    panels[0].minorticks_off()
    panels[2].xaxis.set_major_formatter("{x:g}")
    panels[0].set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.4, -0.6))
    panels[0].figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5
    )
    return panels
