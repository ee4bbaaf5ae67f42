"""Figures of a panel. Each draws a bounded sample, so it stays quick and readable at any size."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from unigo.data.panel import Panel
from unigo.plots.style import GREY, INK, OPINIONS, axes, grid, literal, opinion_label, time_axis

MOST_ROWS = 600
MOST_LINES = 120
MOST_NODES = 600
MOST_EDGES = 4000


def spaced(items: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the items, evenly spaced."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def posts(panel: Panel, ax: Axes | None = None) -> Axes:
    """Every post: a row per user, ordered by mean opinion, and white where silent."""
    ax = axes(ax)
    values = panel.values[:, spaced(np.argsort(panel.opinions.mean().to_numpy()), MOST_ROWS)]
    low, high = np.nanquantile(values, [0.01, 0.99])
    middle = np.mean(panel.scale)
    half_range = max(high - middle, middle - low) or panel.scale[1] - middle
    limits = {"vmin": middle - half_range, "vmax": middle + half_range}
    rows = np.arange(values.shape[1])
    image = ax.pcolormesh(panel.times, rows, values.T, cmap=OPINIONS, rasterized=True, **limits)
    ax.figure.colorbar(image, ax=ax, label=opinion_label(panel.scale))
    ax.set(ylabel="users, by mean opinion", yticks=[], title=literal(f"Posts in {panel.name}"))
    time_axis(ax, panel.times)
    return ax


def trajectories(panel: Panel, ax: Axes | None = None, title: str = "") -> Axes:
    """A line per user, in the colour of its last opinion, as `network` and `animation` end."""
    ax = axes(ax)
    values = panel.values[:, spaced(np.argsort(panel.values[0]), MOST_LINES)]
    is_few = values.shape[1] <= 12
    lines = ax.plot(panel.times, values, lw=2 if is_few else 0.6, alpha=1 if is_few else 0.8)
    low, high = panel.scale
    for line, last in zip(lines, pd.DataFrame(values).ffill().iloc[-1], strict=True):
        line.set_color(OPINIONS((last - low) / (high - low)))
    margin = 0.03 * (high - low)
    ax.set(
        ylim=(low - margin, high + margin), ylabel=opinion_label(panel.scale), title=literal(title)
    )
    time_axis(ax, panel.times)
    return ax


def over_posts(
    panel: Panel,
    chosen: Sequence[Any],
    draw: Callable[[Axes, Any], None],
    times: pd.Index,
    axes_of_users: Sequence[Axes] | None = None,
) -> Sequence[Axes]:
    """Each chosen user's posts on axes of their own, and over them what `draw(ax, user)` adds."""
    if axes_of_users is None:
        axes_of_users = grid(ceil(len(chosen) / 2), min(2, len(chosen)), sharex=True, sharey=True)
    for ax, user in zip(axes_of_users, chosen, strict=False):
        ax.plot(panel.times, panel.opinions[user], ".", ms=4, color=GREY, label="posts")
        draw(ax, user)
        ax.set(title=literal(f"user {user}", 26), ylabel=opinion_label(panel.scale))
        time_axis(ax, times)
        ax.label_outer()
    handles, labels = axes_of_users[0].get_legend_handles_labels()
    axes_of_users[0].figure.legend(handles, labels, loc="outside lower center", ncols=len(labels))
    return axes_of_users


def layout(
    adjacency: sparse.csr_array, around: Sequence[int] = (), most: int = MOST_NODES
) -> tuple[np.ndarray, np.ndarray]:
    """Some nodes, and a place in the unit disk for each. Of a large graph, they are those nearest
    to `around`, or else to the best-connected node.
    """
    import networkx as nx

    ties = (adjacency + adjacency.T).sign()
    nodes = np.arange(ties.shape[0])
    if len(nodes) > most:
        centres = around if len(around) else [np.diff(ties.indptr).argmax()]
        searches = [
            breadth_first_order(ties, at, return_predecessors=False)[:most] for at in centres
        ]
        turns = np.concatenate([np.arange(len(search)) for search in searches])
        near = np.concatenate(searches)[np.argsort(turns, kind="stable")]
        nodes = pd.unique(np.concatenate([near, nodes]))[: max(most, len(around))]
    found = nx.spring_layout(nx.from_scipy_sparse_array(ties[nodes][:, nodes]), seed=0)
    places = np.array(list(found.values())) @ [1, 1j]  # as complex numbers
    places -= np.median(places.real) + 1j * np.median(places.imag)
    # A spring layout puts isolated nodes far out and crowds the core. Radii by rank fill the disk.
    rank = np.abs(places).argsort().argsort()
    radius = np.sqrt((rank + 0.5) / len(nodes))
    angle = np.angle(places)
    return nodes, radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])


def draw_graph(
    ax: Axes,
    adjacency: sparse.csr_array,
    colours: np.ndarray,
    around: Sequence[int] = (),
    most: int = MOST_NODES,
    **colouring: Any,
) -> tuple[np.ndarray, PathCollection]:
    """Draw nodes and ties, and return the nodes that are shown and their dots."""
    nodes, places = layout(adjacency, around, most)
    edges = sparse.triu((adjacency + adjacency.T)[nodes][:, nodes], format="coo")
    ends = spaced(np.column_stack([edges.row, edges.col]), MOST_EDGES)
    opacity = min(0.7, 12 / (len(ends) + 1) ** 0.55)
    ax.add_collection(
        LineCollection(list(places[ends]), colors=GREY, lw=0.5, alpha=opacity, rasterized=True)
    )
    size = min(200, 8000 / len(nodes))
    dots = ax.scatter(
        places[:, 0], places[:, 1], size, colours[nodes], zorder=2, ec=INK, lw=0.25, **colouring
    )
    ax.set(aspect="equal", xlim=(-1.1, 1.1), ylim=(-1.1, 1.1))
    ax.set_axis_off()
    if len(nodes) < len(colours):
        centre = "numbered ones" if len(around) else "best-connected"
        note = f"{len(nodes)} of {len(colours):,} users, around the {centre}"
        ax.text(0.5, 0, note, ha="center", va="top", size=8, transform=ax.transAxes)
    return nodes, dots


def network(
    panel: Panel, opinions: pd.Series | None = None, ax: Axes | None = None, title: str = ""
) -> Axes:
    """The graph, coloured by `opinions` or else by each user's last one. Black is unknown."""
    ax = axes(ax, (4.6, 3.8))
    shown = panel.opinions.ffill().iloc[-1] if opinions is None else opinions.reindex(panel.nodes)
    middle = np.mean(panel.scale)
    half_range = (shown - middle).abs().max() or panel.scale[1] - middle
    limits = {"vmin": middle - half_range, "vmax": middle + half_range}
    colours = OPINIONS.with_extremes(bad="black")
    _, dots = draw_graph(
        ax, panel.adjacency, shown.to_numpy(), cmap=colours, plotnonfinite=True, **limits
    )
    ax.figure.colorbar(dots, ax=ax, label=opinion_label(panel.scale), shrink=0.8)
    ax.set_title(literal(title, 48))
    return ax
