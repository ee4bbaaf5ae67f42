"""One look for every figure: colour-blind-safe, and legible at a paper's column width."""

from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator, LogLocator, NullLocator

# Okabe and Ito's palette.
BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
ORANGE = "#E69F00"
PINK = "#CC79A7"
SKY = "#56B4E9"
GREY = "#8C8C8C"
INK = "#222222"
COLOURS = [BLUE, VERMILION, GREEN, ORANGE, PINK, SKY, INK, GREY]
# Diverging, with a grey middle that shows on white.
OPINIONS = LinearSegmentedColormap.from_list(
    "opinions", ["#24379E", "#5B92EA", "#B8B8B8", "#F0825A", "#A50421"]
).with_extremes(bad="white")

SIZE = (5.4, 3.2)
STYLE: dict[Any, Any] = {
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": plt.cycler(color=COLOURS),
    "legend.frameon": False,
    "legend.fontsize": 9,
    "pdf.fonttype": 42,
}


class DescribedFigure(Figure):
    """Its text form is its titles and axis labels, which the book takes as alternative text."""

    def __repr__(self) -> str:
        titles = [text for ax in self.axes for text in (ax.get_title("left"), ax.get_title())]
        labels = [text for ax in self.axes for text in (ax.get_ylabel(), ax.get_xlabel())]

        def listed(texts: list[str]) -> str:
            return "; ".join(dict.fromkeys(" ".join(text.split()) for text in texts if text))

        parts = [listed(titles), f"Axes: {listed(labels)}"]
        return ". ".join(filter(None, parts)).replace(r"\$", "$")


def use_style() -> None:
    """Apply the style to every figure from now on."""
    mpl.rcParams.update(STYLE)


def axes(ax: Axes | None, size: tuple[float, float] = SIZE) -> Axes:
    """`ax`, or new axes in our style."""
    return grid(1, 1, size)[0] if ax is None else ax


def grid(
    rows: int, columns: int, figsize: tuple[float, float] | None = None, **sharing: Any
) -> list[Axes]:
    """The axes of a new figure of small panels, row by row."""
    # Made outside the context, which would undo a notebook's display set-up at its first figure.
    size = figsize or (2.5 * columns + 0.6, 2.1 * rows + 0.5)
    figure = plt.figure(figsize=size, dpi=110, layout="constrained", FigureClass=DescribedFigure)
    with mpl.rc_context(STYLE):
        return list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)


def literal(label: Any, most: int = 64) -> str:
    """A user's text, which matplotlib would otherwise typeset as mathematics between $ signs.

    A line of over `most` characters loses its middle, since ids often differ only at their ends.
    """
    half = (most - 1) // 2
    lines = str(label).split("\n")
    short = [line if len(line) <= most else f"{line[:half]}…{line[-half:]}" for line in lines]
    return "\n".join(short).replace("$", r"\$")


def time_axis(ax: Axes, times: pd.Index) -> None:
    if isinstance(times, pd.DatetimeIndex):
        # With other limits, some spans of time have no interval that fits.
        ticks = AutoDateLocator(times.tz, minticks=3, maxticks=8)
        ax.xaxis.set(major_locator=ticks, major_formatter=ConciseDateFormatter(ticks, times.tz))
        ax.set_xlabel(f"time ({times.tz})" if times.tz else "time")
    else:
        ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        ax.set_xlabel("time (step)")


def opinion_label(scale: tuple[float, float]) -> str:
    return f"opinion ({scale[0]:g} to {scale[1]:g})".replace("-", "−")


def legend_below(ax: Axes, columns: int = 3) -> None:
    """Under the axis label, where it hides no data."""
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=columns, columnspacing=1)


def plain_ticks(axis: Axis) -> None:
    """Write a logarithmic axis's 20 as 20, and not as 2 × 10¹."""
    low, high = axis.get_view_interval()
    if high < 1000 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 8 * low else AutoLocator())
        axis.set(major_formatter="{x:g}", minor_locator=NullLocator())
