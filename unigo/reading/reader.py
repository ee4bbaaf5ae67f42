"""Read a user's edges and opinions into a panel."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from scipy import sparse

from unigo.checks import require_memory
from unigo.data.panel import Panel
from unigo.data.ties import Ties as Spells
from unigo.reading.layouts import EDGE_ROLES, OPINION_ROLES, Posts, Ties, read_posts, read_ties
from unigo.reading.timeline import timeline

MAX_CELLS = 500_000_000


def read(
    edges: Any,
    opinions: Any,
    *,
    scale: tuple[float, float] | None = None,
    step: Any = None,
    directed: bool | None = None,
    columns: Mapping[str, str] | None = None,
    ties_last: int | None = None,
    dayfirst: bool | None = None,
    encoding: str = "utf-8-sig",
) -> Panel:
    """Make a panel from two files or DataFrames. docs/your-data.md has the whole format.

    edges: `source, target[, weight]`, or a networkx graph, a sparse matrix or a GraphML file.
    opinions: `user, time, opinion`, or a time column and then a column per user.
    scale: the lowest and highest possible opinion; needed unless that is (0, 1) or (-1, 1).
    step: the length of a step, as 5 or "6h"; needed for irregular timestamps.
    directed: whether source listens to target and not the reverse. Tables are undirected unless
        this says otherwise, and a graph keeps its own kind.
    columns: unusual column names by role, as {"user": "respondent", "opinion": "q17"}.
    dayfirst: whether 03/04/2024 is in April; needed only if the dates do not show it.
    """
    if directed not in (None, True, False):
        raise ValueError(f"directed must be True or False, got {directed!r}")
    names = by_role(columns or {}, [*EDGE_ROLES, *OPINION_ROLES])
    ties = read_ties(edges, directed, names, encoding)
    posts = read_posts(opinions, ties.nodes, names, encoding)
    from_file = isinstance(edges, str | PathLike) or isinstance(opinions, str | PathLike)
    nodes, (sources, targets, listed, users) = _number_nodes(ties, posts, from_file)
    _check_ids_match(ties, posts, sources, targets, listed, users)
    _check_spellings(nodes, listed, users)
    scale = _scale(posts, scale)
    grid = timeline(posts.table, posts.times, step, dayfirst)
    values, post_notes = _average(posts.values, grid.positions, users, len(grid.times), len(nodes))
    adjacency, tie_notes = _adjacency(ties, sources, targets, len(nodes))
    notes = {"titles, comments and empty rows": ties.skipped + posts.table.skipped}
    notes = {note: count for note, count in (notes | tie_notes | post_notes).items() if count}
    name = Path(opinions).name if isinstance(opinions, str | PathLike) else "your data"
    panel = Panel(
        values, adjacency, nodes, grid.times, grid.step, scale, name, notes, ties.directed
    )
    if ties.times is None:
        return panel
    seen, graphs = grid.times.searchsorted(ties.times, "right") - 1, {}
    for now in range(len(values)):
        counts = (seen <= now) & (now < seen + (ties_last or len(values) - seen))
        some = ties._replace(weights=None if ties.weights is None else ties.weights[counts])
        graphs[now] = _adjacency(some, sources[counts], targets[counts], len(nodes))[0]
    return replace(panel, adjacency=graphs[now], changes=Spells.of_graphs(graphs))


def by_role(columns: Mapping[str, str], roles: list[str]) -> dict[str, str]:
    """`columns` as role → name. It may also be written name → role, as for `DataFrame.rename`."""
    if all(role in roles for role in columns):
        return dict(columns)
    if all(role in roles for role in columns.values()):
        return {role: name for name, role in columns.items()}
    raise ValueError(f"columns must map some of {roles} to column names, got {dict(columns)}")


def _number_nodes(ties: Ties, posts: Posts, from_file: bool) -> tuple[pd.Index, list[np.ndarray]]:
    """All ids, sorted so that row order never matters, and each column as positions among them."""
    columns = [ties.sources, ties.targets, ties.nodes, posts.users]
    coded = [pd.factorize(column) for column in columns]
    distinct = [pd.Index(ids, tupleize_cols=False) for _, ids in coded]
    kinds = {ids.inferred_type for ids in distinct if len(ids)}
    if len(kinds) > 1 or from_file:
        distinct = [ids.map(str).astype(str) for ids in distinct]
    present = [ids for ids in distinct if len(ids)]
    nodes = present[0].append(present[1:]).unique()
    text = nodes.map(str).astype(str)
    digits = np.where(text.str.isdigit(), text.str.len(), np.inf)  # so that 9 comes before 10
    nodes = nodes[
        pd.DataFrame({"digits": digits, "text": text}).sort_values(["digits", "text"]).index
    ]
    places = [
        nodes.get_indexer(ids)[codes] for (codes, _), ids in zip(coded, distinct, strict=True)
    ]
    return nodes.rename(None), places


def _check_ids_match(
    ties: Ties,
    posts: Posts,
    sources: np.ndarray,
    targets: np.ndarray,
    listed: np.ndarray,
    users: np.ndarray,
) -> None:
    if len(listed) and not np.isin(listed, users).any():
        raise ValueError(
            f"{ties.origin} and {posts.table.origin} share no id: one has "
            f"{ties.nodes[:3].tolist()} and the other {posts.users.unique()[:3].tolist()}; "
            "write them the same way in both"
        )
    if ties.first_row is not None:
        elsewhere = np.concatenate([sources[1:], targets[1:], users])
        if not ((elsewhere == sources[0]) | (elsewhere == targets[0])).any():
            raise ValueError(
                f"{ties.origin}, row {ties.first_row}: is ({ties.sources.iloc[0]!r}, "
                f"{ties.targets.iloc[0]!r}) a header or an edge? Neither id occurs elsewhere. "
                "Start the file with the header source,target, or name its own with columns="
            )


def _check_spellings(nodes: pd.Index, listed: np.ndarray, users: np.ndarray) -> None:
    """Ids are never altered, so one that each file spells its own way has to be asked about."""
    has_ties, has_posts = (np.bincount(some, minlength=len(nodes)) > 0 for some in (listed, users))

    def by_look(is_chosen: np.ndarray) -> dict[str, Any]:
        return {normalize("NFKC", str(node)).casefold(): node for node in nodes[is_chosen]}

    tied, posting = by_look(has_ties & ~has_posts), by_look(has_posts & ~has_ties)
    if alike := tied.keys() & posting.keys():
        look = min(alike)
        raise ValueError(
            f"{tied[look]!a} has only ties and {posting[look]!a} has only posts. If they are one "
            "user, write the id the same way in both files; if not, give the first a blank opinion"
        )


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


def _totals(keys: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """Sum by key, smallest value first, so that not even the rounding depends on row order."""
    order = np.argsort(values)
    return np.bincount(keys[order], values[order], size)


def _average(
    opinions: np.ndarray, steps: np.ndarray, users: np.ndarray, *shape: int
) -> tuple[np.ndarray, dict[str, int]]:
    size, job = shape[0] * shape[1], "a panel of {:,} steps × {:,} users".format(*shape)
    if size > MAX_CELLS:
        raise ValueError(f"{job} is over the limit of {MAX_CELLS:,} cells; choose a longer step=")
    require_memory(16 * size, job, "choose a longer step=")
    posted = ~np.isnan(opinions)
    cells = (steps * shape[1] + users)[posted]
    values, counts = _totals(cells, opinions[posted], size), np.bincount(cells, minlength=size)
    with np.errstate(invalid="ignore"):
        values /= counts
    notes = {
        "blank opinions": int((~posted).sum()),
        "posts averaged with another": len(cells) - int(np.count_nonzero(counts)),
    }
    return values.reshape(shape), notes


def _adjacency(
    ties: Ties, sources: np.ndarray, targets: np.ndarray, size: int
) -> tuple[sparse.csr_array, dict[str, int]]:
    weights = np.ones(len(sources)) if ties.weights is None else ties.weights
    is_loop = sources == targets
    keep = ~is_loop & (weights > 0)
    if not ties.directed:
        sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)
    pairs, which = np.unique((sources * size + targets)[keep], return_inverse=True)
    totals = _totals(which, weights[keep], len(pairs))
    data = np.ones(len(pairs)) if ties.weights is None else totals.astype(float)
    matrix = sparse.csr_array((data, np.divmod(pairs, size)), shape=(size, size))
    notes = {
        "self-loops left out": int(is_loop.sum()) + ties.loops,
        "edges of weight 0 left out": int((~is_loop & ~keep).sum()),
        "edges merged with another": len(which) - len(pairs),
    }
    return (matrix if ties.directed else matrix + matrix.T), notes
