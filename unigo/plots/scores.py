"""Figures of scores and learning curves."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from unigo.plots.style import BLUE, COLOURS, GREY, INK, VERMILION, axes, literal, plain_ticks

NAIVE = ("last", "own-mean", "population-mean")  # drawn in grey
MSE_LABEL = "MSE on the 0 to 1 scale (×10⁻³)"


def bars(
    values: pd.Series,
    ax: Axes | None = None,
    *,
    label: str = MSE_LABEL,
    deviations: pd.Series | None = None,
    marks: Mapping[str, pd.Series] | None = None,
    title: str = "",
) -> Axes:
    """A bar for each model, with the naive forecasts in grey. `marks` adds others' figures."""
    ax = axes(ax, (5.4, 1.1 + 0.24 * len(values)))
    rows = np.arange(len(values))
    colours = [GREY if name in NAIVE else BLUE for name in values.index]
    spread = None if deviations is None else deviations.fillna(0)
    drawn = ax.barh(rows, values, 0.7, xerr=spread, color=colours, ecolor=INK)
    if not marks:
        ax.bar_label(drawn, [f"{value:.4g}" for value in values], padding=3, size=8)
    for name, others in (marks or {}).items():
        ax.plot(others.reindex(values.index), rows, "D", ms=5, color=VERMILION, label=name)
        ax.legend(loc="lower right", bbox_to_anchor=(1, 0.98), handletextpad=0)
    ax.set_yticks(rows, [literal(name, 32) for name in values.index])
    ax.set(xlabel=label, title=literal(title), ylim=(len(rows) - 0.4, -0.6))
    ax.margins(x=0.12)
    return ax


def backtest(scores: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The MSE of each model in a table from `evaluate`."""
    return bars(1000 * scores.set_index("model").mse, ax, title="Backtest: lower is better")


def lines(
    table: pd.DataFrame, ax: Axes | None = None, *, label: str, log: bool = False, title: str = ""
) -> Axes:
    """A line for each column, against the index."""
    ax = axes(ax, (6.2, 3.2))
    for number, (name, column) in enumerate(table.items()):
        colour = COLOURS[number % len(COLOURS)]
        dashes = ["-", "--", ":"][number % 3]
        marker = "o" if len(table) < 5 else None  # or a single point would not show
        ax.plot(column.dropna(), dashes, color=colour, marker=marker, ms=4, label=literal(name, 32))
    ax.set(xlabel=table.index.name, ylabel=label, yscale="log" if log else "linear")
    ax.set_title(literal(title))
    if table.index.dtype.kind == "i":
        ax.locator_params("x", integer=True, min_n_ticks=1)
    if log:
        plain_ticks(ax.yaxis)
    if table.shape[1] > 1:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def differences(
    table: pd.DataFrame, ax: Axes | None = None, *, label: str, title: str = ""
) -> Axes:
    """Each row's `difference` with its interval from `lower` to `upper`, against a line at 0."""
    ax = axes(ax, (5.4, 1.1 + 0.24 * len(table)))
    rows = np.arange(len(table))
    ax.axvline(0, color=GREY, lw=1)
    ax.hlines(rows, table.lower, table.upper, color=BLUE)
    ax.plot(table.difference, rows, "o", ms=4, color=BLUE)
    ax.locator_params("x", nbins=6)  # small differences have long labels
    ax.set_yticks(rows, [literal(name, 32) for name in table.index])
    ax.set(xlabel=label, title=literal(title), ylim=(len(rows) - 0.4, -0.6))
    return ax
