"""The summaries from which the network reads a panel. None depends on the order of the users, or
on the units of the posts.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unigo.data.common import common_part, without_group_means
from unigo.data.ties import Ties
from unigo.influence_network import products as at
from unigo.influence_network.products import Products, products

HOPS = np.array([0, at.ONE_HOP, at.TWO_HOPS, at.THREE_HOPS])
PAST = np.arange(at.LATER)
OWN = [*PAST, at.CURVE, at.SKEW]
FRIENDS = [*at.ONE_HOP + PAST]
FARTHER = [*at.TWO_HOPS + PAST, at.THREE_HOPS + at.FAST, at.THREE_HOPS + at.MEAN]
TURNOVER = [at.FRESH, at.COMING, at.GOING]
TODAY = [*HOPS[1:3] + at.SURPRISE, at.COMING_SURPRISE]
BOUNDED = [*range(at.WITHIN, at.CURVE)]
# The regressors of each regression of a user's move.
REGRESSIONS = [
    [at.LAST, at.ONE_HOP + at.LAST],
    OWN + FRIENDS,
    OWN + FRIENDS + FARTHER + TURNOVER,
    OWN + FRIENDS + FARTHER + TURNOVER + TODAY,
    OWN + FRIENDS + BOUNDED,
    # Backwards in time: were friends further apart at this step than they were to be later?
    [at.LAST, at.ONE_HOP + at.LAST, *HOPS + at.LATER],
]
# The columns whose correlations are given too: they show how alike friends are, and the noise.
CORRELATED = [
    *HOPS[:3] + at.LAST,
    at.FAST,
    at.MEAN,
    *HOPS[1:] + at.MEAN,
    *HOPS[:3] + at.LATER,
    *HOPS[1:3] + at.SURPRISE,
    at.POST,
]
# Beyond these sizes, the network takes a panel for one of these sizes, and is no surer of it.
MOST_ROWS, MOST_USERS, MOST_STEPS = 20_000, 2000, 400
# The summaries are those of each span and of all spans together, and then those of the panel.
SPANS, SPAN_SUMMARIES, PANEL_SUMMARIES = len(at.SPANS) + 1, 237, 59


class Summary(NamedTuple):
    values: np.ndarray
    unit: float  # the posts' standard deviation, on the 0 to 1 scale


def summarise(values: np.ndarray, ties: Ties, groupings: Sequence[np.ndarray] = ()) -> Summary:
    """Of steps × nodes on [0, 1]. What `groupings` of the users explain is taken out first."""
    seen = ~np.isnan(values)
    first, last = np.flatnonzero(seen.any(axis=1))[[0, -1]]
    values = values[: last + 1].astype(np.float32)
    posts = without_group_means(values - common_part(values)[:, None], groupings)
    opening = posts[seen.argmax(axis=0), np.arange(posts.shape[1])]
    unit = max(float(np.nanstd(opening)), float(np.nanstd(posts)) / 2, 1e-6)
    posts = (posts[first:] - np.nanmean(posts)) / unit
    ties = ties.until(last + 1)
    ties = replace(ties, starts=(ties.starts - first).clip(0), ends=ties.ends - first)
    sums = products(posts, ties)
    parts: list[ArrayLike] = [
        _regressions(sums),
        _gaps(sums),
        _about_the_posts(values[first:], posts, unit),
        _about_the_ties(ties, len(posts)),
        [sum(each.max() + 1 for each in groupings) / posts.shape[1] * 5, len(groupings) > 0],
    ]
    return Summary(np.concatenate(parts, dtype=np.float32), unit)


def _regressions(sums: Products) -> np.ndarray:
    """For each span, and for all but the first together: correlations, slopes and what is left."""
    grams = np.concatenate([sums.grams, sums.grams[1:].sum(axis=0, keepdims=True)])
    counts = np.append(sums.counts, sums.counts[1:].sum())
    sizes = np.sqrt(np.diagonal(grams, axis1=1, axis2=2) / counts.clip(1)[:, None] + 1e-8)
    correlations = grams / (counts.clip(1)[:, None, None] * sizes[:, :, None] * sizes[:, None])
    # A ridge as strong as a few rows steadies a span that has few.
    ridge = (1e-4 + 0.5 / (counts.clip(max=MOST_ROWS) + 5))[:, None, None] * np.eye(at.COLUMNS)
    correlations = correlations + ridge

    root = np.linalg.cholesky(correlations[:, CORRELATED][:, :, CORRELATED])
    rows, columns = np.tril_indices(len(CORRELATED), -1)
    parts = [
        np.log1p(counts.clip(max=MOST_ROWS))[:, None],
        np.log(sizes[:, [*CORRELATED, at.WITHIN + 1, at.COMING]] + 0.003),
        np.log(np.diagonal(root, axis1=1, axis2=2)),
        root[:, rows, columns],
        np.arcsinh(5 * correlations[:, OWN + FRIENDS + FARTHER + TURNOVER, at.POST]),
    ]
    for regressors in REGRESSIONS:
        links = correlations[:, regressors, at.POST]
        among = correlations[:, regressors][:, :, regressors]
        betas = np.linalg.solve(among, links[..., None])[..., 0]
        unexplained = 1 - np.sum(betas * links, axis=1, keepdims=True)
        slopes = betas * sizes[:, [at.POST]] / (sizes[:, regressors] + 0.05 * sizes[:, [at.POST]])
        parts += [np.arcsinh(4 * slopes), np.log(unexplained.clip(1e-4))]
    return (np.hstack(parts) * (counts > 0)[:, None]).ravel()


def _gaps(sums: Products) -> np.ndarray:
    """How far apart people are across ties that last, that begin and that end."""
    counts = sums.gaps[:, :1]
    means = sums.gaps[:, 1:] / counts.clip(1)
    logs = np.arcsinh(10 * means)
    contrasts = (logs[1:] - logs[0]) * (counts[1:] > 0)
    return np.concatenate([np.log1p(counts.clip(max=MOST_ROWS)), logs, contrasts], axis=None)


def _about_the_posts(values: np.ndarray, posts: np.ndarray, unit: float) -> np.ndarray:
    """The panel's size and gaps, and the shape of its posts."""
    seen = ~np.isnan(values)
    said = values[seen]
    counts = seen.sum(axis=0)
    counts = counts[counts > 0]
    moves = np.abs(np.diff(values, axis=0))
    moves = moves[~np.isnan(moves)]
    shares = [
        counts.mean() / len(values),
        len(counts) / values.shape[1],
        np.mean(said == said.min()),
        np.mean(said == said.max()),
        np.count_nonzero(moves == 0) / (len(moves) + 1),
        counts.std() / counts.mean(),
    ]
    amounts: list[Any] = [
        min(len(values), MOST_STEPS),
        min(len(counts), MOST_USERS),
        min(counts.mean(), MOST_STEPS),
        np.count_nonzero(np.bincount((said * 40).round().astype(int))),
        (said.std() + 1e-6) / unit,
        (moves.sum() + 1e-9) ** 2 / (len(moves) * (moves @ moves) + 1e-9) + 0.01,
    ]
    return np.concatenate([shares, np.log(amounts), _shape(posts[seen]), _shape(posts[0, seen[0]])])


def _shape(posts: np.ndarray) -> list[float]:
    """Their variance, skew and kurtosis, and how many lie near the middle."""
    posts = posts - posts.mean()
    variance = np.mean(posts * posts) + 1e-6
    squares = posts * posts / variance
    return [
        np.log(variance + 0.01),
        abs(np.arcsinh(np.mean(squares * posts) / variance**0.5)),
        np.log(np.mean(squares * squares) + 0.1),
        np.mean(np.sqrt(squares)),
        np.mean(squares < 0.1),
    ]


def _about_the_ties(ties: Ties, steps: int) -> list[float]:
    """How many friends people have, how often ties change, and how many are returned."""
    graph = ties.at(steps - 1)
    degrees = np.diff(graph.indptr)
    logs = np.log(degrees[degrees > 0].clip(max=100)) if graph.nnz else np.zeros(1)
    count = graph.nnz + 1
    return [
        logs.mean(),
        logs.std(),
        np.mean(degrees == 0),
        np.log1p(np.count_nonzero(ties.starts) / count),
        np.log1p(np.count_nonzero(ties.ends < steps) / count),
        graph.multiply(graph.T).nnz / count,
        np.log(graph.data).std() if graph.nnz else 0,
    ]
