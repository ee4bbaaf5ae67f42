"""Read a user's edges and opinions into a panel."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unigo.checks import choose, require_memory, whole_number
from unigo.data.panel import Panel
from unigo.reading.cells import text_of
from unigo.reading.edges import EDGE_ROLES, read_edges
from unigo.reading.layouts import LAYOUTS, ROLES
from unigo.reading.posts import Posts, read_posts
from unigo.reading.spells import TieMaker
from unigo.reading.tables import Names
from unigo.reading.timeline import timeline
from unigo.reading.users import number_users

MAX_CELLS = 500_000_000


def read(
    edges: Any,
    opinions: Any,
    *,
    scale: tuple[float, float] | None = None,
    step: Any = None,
    directed: bool | None = None,
    columns: Names | None = None,
    topic: Any = None,
    layout: str | None = None,
    ties_last: int | None = None,
    dayfirst: bool | None = None,
    encoding: str | Sequence[str] = "utf-8-sig",
) -> Panel:
    """Make a panel from two files or DataFrames. docs/your-data.md has the whole format.

    edges: `source, target[, weight][, time]`, a matrix, a networkx graph or a graph's file; or a
        mapping from times to any of those, each of which replaces the one before.
    opinions: `user, time, opinion`; or a column per user; or a row per user and a column per wave.
    scale: the lowest and highest possible opinion; needed unless that is (0, 1) or (-1, 1).
    step: the length of a step, as 5, "6h" or "monthly"; needed for irregular times.
    directed: whether source listens to target and not the reverse. Edge lists are undirected
        unless this says otherwise, and a graph or a matrix keeps its own kind.
    columns: unusual column names by role, as {"user": "respondent", "opinion": "q17"}.
    topic: the one to read; needed if there are several.
    layout: "long", "wide" or "per-person"; needed only if the opinions do not show it.
    ties_last: for how many steps a tie with a time counts. By default it counts from then on.
    dayfirst: whether 03/04/2024 is in April; needed only if the dates do not show it.
    encoding: of both files, or a pair: the edges' and the opinions'.
    """
    if directed not in (None, True, False):
        raise ValueError(f"directed must be True or False, got {directed!r}")
    if layout is not None:
        choose("layout", layout, LAYOUTS)
    encodings = [encoding] * 2 if isinstance(encoding, str) else encoding
    if not isinstance(encodings, Sequence) or len(encodings) != 2:
        raise ValueError(
            f"encoding must be one name, or the edges' and the opinions', got {encoding}"
        )
    names = by_role(columns or {}, [*EDGE_ROLES, *ROLES])
    sources = list(edges.values()) if isinstance(edges, Mapping) else [edges]
    if not sources:
        raise ValueError("the mapping from times to graphs is empty")
    graphs = [read_edges(source, directed, names, encodings[0]) for source in sources]
    known = {i for each in graphs for ids in (each.nodes, *each.other_ids) for i in ids.map(str)}
    posts = read_posts(opinions, known, names, topic, layout, encodings[1])
    posting = set(text_of(posts.users.unique()))
    graphs = [graph.named_as(posting) for graph in graphs]
    from_file = any(isinstance(source, str | PathLike) for source in (*sources, opinions))
    nodes, graphs, users = number_users(graphs, posts, from_file)
    scale = _scale(posts, scale)
    line, times = timeline(posts.table, posts.times, step, dayfirst)
    steps, is_binned = line.place(times)
    values, notes = _average(posts.values, steps, users, line.steps, len(nodes))
    maker, changes = TieMaker(len(nodes), line, dayfirst), None
    if isinstance(edges, Mapping) and ties_last is None:
        changes = maker.of_waves(list(edges), graphs)
    elif graphs[0].times is not None and not isinstance(edges, Mapping):
        lasting = None if ties_last is None else whole_number("ties_last", ties_last)
        changes = maker.timed(graphs[0], lasting)
    elif ties_last is not None:
        raise ValueError("ties_last needs one table of edges that has a time column")
    adjacency = (changes or maker.fixed(graphs[0])).at(line.steps - 1)
    maker.notes.update(notes | {"titles, comments and empty rows": posts.table.skipped})
    read_as = {"edges": graphs[-1].kind} | graphs[-1].columns | posts.read_as
    return Panel(
        values,
        adjacency,
        nodes,
        line.bounds[:-1],
        line.step,
        scale,
        name=Path(opinions).name if isinstance(opinions, str | PathLike) else "your data",
        notes=dict(+maker.notes),
        given_directed=any(graph.directed for graph in graphs),
        changes=changes,
        read_as={row: text for row, text in read_as.items() if text},
        binned=is_binned or maker.is_binned,
    )


def by_role(columns: Names, roles: list[str]) -> dict[str, Any]:
    """`columns` as role → name. It may also be written name → role, as for `DataFrame.rename`."""
    if all(role in roles for role in columns):
        return dict(columns)
    if all(role in roles for role in columns.values()):
        return {str(role): name for name, role in columns.items()}
    raise ValueError(f"columns must map some of {roles} to column names, got {dict(columns)}")


def _scale(posts: Posts, scale: Any) -> tuple[float, float]:
    if np.isnan(posts.values).all():
        raise ValueError(f"{posts.table.origin} holds no opinions")
    least, most = np.nanmin(posts.values), np.nanmax(posts.values)
    if scale is None:
        low, high = (0.0 if least >= 0 else -1.0), 1.0
        fix = f"opinions run from {least:g} to {most:g}, so pass scale=(lowest, highest possible)"
    else:
        ends = np.asarray(scale)
        is_pair = ends.shape == (2,) and ends.dtype.kind in "iuf" and np.isfinite(ends).all()
        if not is_pair or ends[0] >= ends[1]:
            raise ValueError(f"scale must be two numbers, (lowest, highest), got {scale!r}")
        low, high = map(float, ends)
        fix = f"opinions run from {least:g} to {most:g}, so correct it or widen scale="
    outside = (posts.values < low) | (posts.values > high)
    problem = f"the opinion {{}} is outside {low:g} to {high:g}; {fix}"
    posts.table.refuse(outside, pd.Series(posts.values, posts.times.index, copy=False), problem)
    return low, high


def _average(
    opinions: np.ndarray, steps: np.ndarray, users: np.ndarray, *shape: int
) -> tuple[np.ndarray, dict[str, int]]:
    size, job = shape[0] * shape[1], "a panel of {:,} steps × {:,} users".format(*shape)
    if size > MAX_CELLS:
        raise ValueError(f"{job} is over the limit of {MAX_CELLS:,} cells; choose a longer step=")
    require_memory(16 * size, job, "choose a longer step=")
    posted = ~np.isnan(opinions)
    order = np.argsort(opinions)[: posted.sum()]  # so that no rounding depends on the rows' order
    cells = (steps * shape[1] + users)[order]
    values: np.ndarray = np.bincount(cells, opinions[order], size)
    counts = np.bincount(cells, minlength=size)
    with np.errstate(invalid="ignore"):
        values /= counts
    notes = {
        "blank opinions": int((~posted).sum()),
        "posts averaged with another": len(cells) - int(np.count_nonzero(counts)),
    }
    return values.reshape(shape), notes
