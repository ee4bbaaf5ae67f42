"""What the posts network sees of a history: forecasts to weigh, and the evidence to weigh them by.

A post is split as common(t) + own(user, t). Each part is averaged at several half-lives. All
evidence is a ratio to the panel's own spread or errors, so it reads alike at any scale. Stored
networks read the first columns of each block, so a new column goes last.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from unigo.data.common import common_part
from unigo.data.graphs import row_normalised
from unigo.data.population import posting_rates
from unigo.data.quantiles import LEVELS
from unigo.posts_network.evidence import FLOOR, error_evidence, shape_evidence, tie_evidence
from unigo.posts_network.histories import FAST, MIDDLE, SLOW, histories
from unigo.posts_network.regressions import (
    BOUNDS,
    loadings,
    pooled_forecasts,
    present_population,
    regressors,
)
from unigo.posts_network.slopes import COMMON_SPANS, OWN_SPANS, slopes, steadiness


class Features(NamedTuple):
    """Blocks of columns. Here each is a list of arrays with a row for each node or one for all,
    and in the network it is a tensor.
    """

    own_levels: Any  # where a user may stand, apart from the common part: one is picked softly
    common_levels: Any  # the same for the common part
    trends: Any  # moves that may carry on, or turn back: each gets a gain
    own_error: Any  # the size of a user's own surprises
    common_error: Any  # that of the shocks that reach everyone
    spread: Any  # that of the differences between all posts
    rates: Any  # the chance of a post at a coming step
    own_quantiles: Any  # at LEVELS
    slopes: Any  # of straight lines, which may carry on: each gets a gain, times the lead
    evidence: Any  # the ratios from which the network sets its weights

    def packed(self) -> np.ndarray:
        """The blocks side by side, as a batch carries them."""
        return _join(len(self.rates[0]), *(part for block in self for part in block))


def summarise(past: np.ndarray, adjacency: sparse.csr_array) -> Features:
    """From steps × nodes on [0, 1], with at least one post."""
    seen = ~np.isnan(past)
    posts = np.where(seen, past, 0).astype(np.float32)
    counts = seen.sum(axis=0)[:, None]
    common = common_part(past)
    own_part = past - common[:, None]
    mixing = row_normalised(adjacency)
    rates = posting_rates(past)
    variance = float(np.mean((past[seen] - posts.sum(dtype=float) / counts.sum()) ** 2)) + FLOOR
    if counts.sum() < 30:  # too few posts to rule out that others would differ
        variance += 0.05 / counts.sum() ** 2

    # The forecasts to weigh.
    own = histories(own_part.T)
    shared = histories(common[None])
    friends, ties = _neighbours(own.levels, counts, mixing)
    population = np.average(own.levels[:, MIDDLE], weights=counts[:, 0] > 0)
    own.levels[counts[:, 0] == 0] = population
    shrunk, own_share, lasting = _shrunk_means(own_part, counts, friends[:, 2:])
    levels = _join(len(counts), own.levels, shrunk, population + friends[:, [0, 2]], [population])
    now_own = own.levels[:, MIDDLE, None]
    now = now_own + shared.levels[0, MIDDLE]
    common_slopes, common_scores = slopes(common[:, None], COMMON_SPANS)
    own_slopes, own_scores = slopes(own_part, OWN_SPANS)
    gaps = regressors(own, mixing)
    moves, coefficients = pooled_forecasts(own_part, gaps, mixing)
    moves = np.hstack([moves, gaps[:, -len(BOUNDS) :]])
    loading, loading_evidence = loadings(own_part, common)
    present = present_population(past, rates)
    quantiles = own_quantiles(past, LEVELS)
    trends = [
        _trends(own.levels),
        _trends(shared.levels),
        friends[:, :1] - friends[:, 1:2],
        friends[:, 1:2] - friends[:, 2:],
        friends[:, 2:],
        moves,
        loading * _trends(shared.levels)[:, 1:],
        present.mean - now,
        quantiles[:, [len(LEVELS) // 2]] - now,
    ]

    # The evidence to weigh them by.
    pooled, personal, error, own_error = error_evidence(own, variance)
    common_evidence, _, common_error, _ = error_evidence(shared, np.nanvar(common) + error / 10)
    shape = shape_evidence(past, posts, seen, now, own_error)
    evidence = [
        np.arcsinh((quantiles[:, 2:-2] - now) / own_error**0.5) / 2,
        personal,
        shape,
        ties,
        2 * own_share - 1,
        np.arcsinh((levels - now_own) / own_error**0.5) / 2,
        np.arcsinh((now_own - population) / variance**0.5),
        np.log1p(own.masses) / 2,
        np.log1p(own.ages) / 3,
        pooled,
        common_evidence,
        lasting,
        tie_evidence(own.levels - population, friends, counts[:, 0] * (ties[:, 0] > 0)),
        np.average(shape, axis=0, weights=counts[:, 0]),
        np.log([error / variance, common_error / error, variance * 20]) / 4,
        np.log([min(len(past), 2000) / 30, min(len(counts), 500) / 100, seen.mean() * 3]) / 2,
        np.arcsinh((shared.levels[0] - shared.levels[0, MIDDLE]) / (common_error + error) ** 0.5),
        common_scores,
        np.tanh(common_slopes[:, :-1] * common_slopes[0, -1] / (np.mean(common_slopes**2) + 1e-14)),
        steadiness(common),
        own_scores,
        np.average(own_scores, axis=0, weights=counts[:, 0]),
        np.arcsinh(np.hstack([moves, present.mean - now]) / own_error**0.5),
        np.arcsinh(common_slopes * len(past) / (common_error + error / 100) ** 0.5) / 2,
        coefficients,
        loading,
        loading_evidence,
        rates[:, None],
        present.evidence,
    ]
    return Features(
        own_levels=[levels],
        common_levels=[shared.levels],
        trends=trends,
        own_error=[np.sqrt(own_error)],
        common_error=[np.sqrt([common_error])],
        spread=[np.sqrt([variance])],
        rates=[rates[:, None]],
        own_quantiles=[np.where(counts > 0, quantiles, present.quantiles)],
        slopes=[
            common_slopes,
            own_slopes,
            loading * common_slopes[:, 2],
            present.widening * (now - present.mean),
        ],
        evidence=evidence,
    )


def own_quantiles(past: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """nodes × levels: the quantiles of each user's posts, or of all posts for one who has none."""
    ordered, counts = np.sort(past.T), (~np.isnan(past)).sum(axis=0)[:, None]
    ranks = levels * (counts - 1).clip(0)
    below, above = (
        np.take_along_axis(ordered, f(ranks).astype(int), 1) for f in (np.floor, np.ceil)
    )
    quantiles = below + (above - below) * (ranks % 1)
    if not counts.all():
        quantiles[counts[:, 0] == 0] = np.nanquantile(past, levels)
    return quantiles


def _join(nodes: int, *parts: np.ndarray | list) -> np.ndarray:
    """Put columns side by side, and repeat for every node those that are about the whole panel."""
    wide = [np.broadcast_to(part, (nodes, np.shape(part)[-1])) for part in parts]
    return np.concatenate(wide, axis=1, dtype=np.float32)


def _shrunk_means(
    own: np.ndarray, counts: np.ndarray, friends: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best forecast if opinions never move: own means, shrunk to what neighbours suggest.

    Also returns the share that each user's own mean keeps, and evidence on whether means do last.
    """
    seen = ~np.isnan(own)
    posts, weights = np.where(seen, own, 0), counts / (counts + 3)
    means = posts.sum(axis=0)[:, None] / counts.clip(1)
    centre = np.average(means, weights=weights)
    slope = (weights * friends * (means - centre)).sum() / ((weights * friends**2).sum() + FLOOR)
    expected = centre + friends * slope * weights.sum() / (weights.sum() + 30)
    within = np.square((posts - means.T) * seen).sum() / max(1, (counts - 1).clip(0).sum()) + FLOOR
    blur = within / counts.clip(1)
    between = max(np.average((means - expected) ** 2 - blur, weights=weights), within / 200)
    share = (counts > 0) * between / (between + blur)
    # A user's early and late means covary by `between` if nothing moves, and by less if it does.
    lasting = [np.log(between / within) / 3]
    for cut in len(own) // 2, len(own) * 4 // 5:
        (early, n), (late, m) = (
            (posts[part].sum(axis=0)[:, None], seen[part].sum(axis=0)[:, None])
            for part in (slice(cut), slice(cut, None))
        )
        trust = n * m / (n + 3) / (m + 3)
        products = trust * (early / n.clip(1) - expected) * (late / m.clip(1) - expected)
        lasting.append(np.arcsinh(3 * (products.sum() / between - trust.sum()) / (trust.sum() + 1)))
    return expected + share * (means - expected), share, np.array(lasting)


def _trends(levels: np.ndarray) -> np.ndarray:
    """How far faster means have run ahead of slower ones."""
    return levels[:, [0, 1, 3]] - levels[:, [2, 4, 6]]


def _neighbours(
    levels: np.ndarray, counts: np.ndarray, mixing: sparse.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    """Neighbours' fast, middle and slow levels about the population's, and how many they are."""
    trust = counts / (counts + np.float32(1))
    has_posted = counts[:, 0] > 0
    centred = levels[:, [FAST, MIDDLE, SLOW]] - np.average(levels[:, MIDDLE], weights=has_posted)
    heard = mixing @ trust
    degree = np.diff(mixing.indptr)[:, None].clip(max=100)
    return mixing @ (trust * centred) / heard.clip(1e-6), np.hstack([heard, np.log1p(degree) / 2])
