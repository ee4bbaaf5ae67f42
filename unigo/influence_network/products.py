"""One compiled pass over a panel, for sums of products between each post and what surrounds it.

Each post gets a row of regressors: the user's running means, and the gaps from those to the means
of friends, of friends' friends, and so on. The rows' Gram matrix holds every regression among them.
"""

import math
from typing import NamedTuple

import numpy as np

from unigo.data.ties import Ties
from unigo.dynamics.lanes import compiled, inner, load, store

SPANS = np.array([0, 1, 2, 3, 5, 10, 30])  # the first step of each span that has its own sums
KEPT = np.array([0.001, 0.6, 0.9, 1], np.float32)  # of a running mean's weight, in a step
BOUNDS = np.array([0.3, 0.55, 0.85, 1.25, 1.8], np.float32)  # on gaps, in standard deviations

# A user's levels: running means, the first post, the mean of later posts, and today's surprise.
LAST, FAST, SLOW, MEAN, FIRST, LATER, SURPRISE = range(7)
LEVELS = 8  # a whole SIMD vector
# A row: the user's levels, the means of those at 1, 2 and 3 hops, and then the rest.
ONE_HOP, TWO_HOPS, THREE_HOPS, WITHIN = LEVELS * np.arange(1, 5)
BY_TIES, CURVE, SKEW, FRESH, COMING, COMING_SURPRISE, GOING, POST, COLUMNS = range(
    WITHIN + len(BOUNDS) + 2, WITHIN + len(BOUNDS) + 11
)
LASTING, NEW, ENDED = range(3)  # kinds of tie at a step


class Products(NamedTuple):
    grams: np.ndarray  # spans × COLUMNS × COLUMNS
    counts: np.ndarray  # of the rows in each span
    gaps: np.ndarray  # kinds of tie × 6: see `_add_gaps`


def products(posts: np.ndarray, ties: Ties) -> Products:
    """Of standardised posts, steps × nodes, with NaN for silence."""
    posts = np.ascontiguousarray(posts, np.float32)
    seen = ~np.isnan(posts)
    nodes = posts.shape[1]
    spells = ties.compact(ties.weights.mean() if len(ties.weights) else 1)
    # The sum and the number of each user's posts that are still to come.
    later = np.column_stack([posts.sum(axis=0, where=seen), seen.sum(axis=0)]).astype(np.float32)
    levels = np.zeros((4, nodes, LEVELS), np.float32)  # at 0 to 3 hops
    known = np.zeros_like(levels)  # 1 where such a level rests on any post
    masses = np.zeros((nodes, FIRST), np.float32)
    rows = np.zeros((nodes, COLUMNS), np.float32)
    grams = np.zeros((len(SPANS), COLUMNS, COLUMNS))
    counts = np.zeros(len(SPANS))
    gaps = np.zeros((3, 6))
    for t, span in enumerate(np.searchsorted(SPANS, np.arange(len(posts)), "right") - 1):
        count = _step(posts[t], t, spells, later, levels, known, masses, rows, gaps)
        filled = rows[:count].astype(float)  # some columns are all but collinear
        grams[span] += filled.T @ filled
        counts[span] += count
    return Products(grams, counts, gaps)


@compiled
def _step(
    posts: np.ndarray,
    t: int,
    spells: tuple,
    later: np.ndarray,
    levels: np.ndarray,
    known: np.ndarray,
    masses: np.ndarray,
    rows: np.ndarray,
    gaps: np.ndarray,
) -> int:
    """Fill a row for each of a step's posts but a user's first, and return how many."""
    before = max(t - 1, 0)  # the step whose ties moved opinions to where they are
    _look_ahead(posts, later, levels[0], known[0])
    for hops in range(1, 4):
        _average(levels[hops - 1], known[hops - 1], spells, before, levels[hops], known[hops])
    count = 0
    for i in range(len(posts)):
        if not np.isnan(posts[i]) and (t == 0 or known[0, i, MEAN]):
            _fill_row(rows[count], i, posts[i], levels, known, spells, t)
            count += 1
    if t:
        _add_gaps(gaps, posts, levels[0], known[0], spells, t)
    _look_back(posts, masses, levels[0], known[0])
    return count


@inner
def _look_ahead(
    posts: np.ndarray, later: np.ndarray, levels: np.ndarray, known: np.ndarray
) -> None:
    for i in range(len(posts)):
        has_posted = not np.isnan(posts[i])
        if has_posted:
            later[i, 0] -= posts[i]
            later[i, 1] -= 1
        known[i, LATER] = later[i, 1] > 0
        levels[i, LATER] = later[i, 0] / later[i, 1] if later[i, 1] > 0 else 0
        known[i, SURPRISE] = has_posted
        levels[i, SURPRISE] = posts[i] - levels[i, FAST] if has_posted else 0


@inner
def _look_back(
    posts: np.ndarray, masses: np.ndarray, levels: np.ndarray, known: np.ndarray
) -> None:
    """Take a step's posts into the running means."""
    for i in range(len(posts)):
        for k in range(FIRST):
            masses[i, k] = masses[i, k] * KEPT[k] + np.float32(1e-20) * known[i, k]
        if not np.isnan(posts[i]):
            for k in range(FIRST):
                masses[i, k] += 1
                levels[i, k] += (posts[i] - levels[i, k]) / masses[i, k]
                known[i, k] = 1
            if not known[i, FIRST]:
                levels[i, FIRST] = posts[i]
                known[i, FIRST] = 1


@inner
def _average(
    values: np.ndarray,
    known: np.ndarray,
    spells: tuple,
    t: int,
    means: np.ndarray,
    any_known: np.ndarray,
) -> None:
    """Each user's weighted mean of their friends' known values, or 0 where none is known."""
    indptr, speakers, weights, starts, ends = spells
    for i in range(len(values)):
        total = weight = load(values, i, LEVELS) * 0
        for e in range(indptr[i], indptr[i + 1]):
            if starts[e] <= t < ends[e]:
                total = total + weights[e] * load(values, speakers[e], LEVELS)
                weight = weight + weights[e] * load(known, speakers[e], LEVELS)
        store(means, i, total / (weight + 1e-20))
        store(any_known, i, weight / (weight + 1e-20))


@inner
def _fill_row(
    row: np.ndarray,
    i: int,
    post: float,
    levels: np.ndarray,
    known: np.ndarray,
    spells: tuple,
    t: int,
) -> None:
    """Levels enter as gaps from one hop to the next, so that small moves are not lost in them."""
    for k in range(LEVELS):
        row[k] = levels[0, i, k]
        for hops in range(1, 4):
            nearer = levels[hops - 1, i, k] if k != SURPRISE or hops > 1 else 0
            row[hops * LEVELS + k] = known[hops, i, k] * (levels[hops, i, k] - nearer)
    for k in range(WITHIN, COLUMNS):
        row[k] = 0
    indptr, speakers, weights, starts, ends = spells
    before = max(t - 1, 0)
    strength = fresh = coming = going = 0.0
    for e in range(indptr[i], indptr[i + 1]):
        j = speakers[e]
        if starts[e] > t or ends[e] <= before or not known[0, j, LAST]:
            continue
        # How far this friend stands from the mean of the others.
        apart = levels[0, j, FAST] - levels[1, i, FAST]
        if starts[e] == t:
            row[COMING] += apart
            row[COMING_SURPRISE] += levels[0, j, SURPRISE]
            coming += 1
            continue
        strength += weights[e]
        if 0 < starts[e] == before:
            row[FRESH] += apart
            fresh += 1
        if ends[e] == t:
            row[GOING] += apart
            going += 1
        gap = levels[0, j, LAST] - levels[0, i, LAST]
        for k in range(len(BOUNDS)):
            row[WITHIN + k] += weights[e] * gap * (abs(gap) <= BOUNDS[k])
        gap = levels[0, j, SLOW] - levels[0, i, SLOW]
        for k in range(2):
            row[WITHIN + len(BOUNDS) + k] += weights[e] * gap * (abs(gap) <= BOUNDS[1 + 2 * k])
    for k in range(WITHIN, BY_TIES):
        row[k] /= strength + 1
    row[BY_TIES] = row[ONE_HOP + FAST] * math.log((strength + 1) / 6)
    row[CURVE] = row[FAST] * (abs(row[FAST]) - 1)
    row[SKEW] = abs(row[FAST]) - 0.8
    row[FRESH] /= max(fresh, 1)
    row[COMING] /= max(coming, 1)
    row[COMING_SURPRISE] /= max(coming, 1)
    row[GOING] /= max(going, 1)
    row[POST] = post - row[LAST]
    for k in range(FIRST, LAST, -1):
        row[k] -= row[k - 1]
    row[LATER] -= known[0, i, LATER] * levels[0, i, LAST]


@inner
def _add_gaps(
    sums: np.ndarray,
    posts: np.ndarray,
    levels: np.ndarray,
    known: np.ndarray,
    spells: tuple,
    t: int,
) -> None:
    """For ties that last, begin or end at step t, with gaps g before it and h in its posts, sum
    1, |g|, g², |h|, h² and g·h. Noise cancels in the last.
    """
    indptr, speakers, _, starts, ends = spells
    for i in range(len(posts)):
        if np.isnan(posts[i]) or not known[i, FAST]:
            continue
        for e in range(indptr[i], indptr[i + 1]):
            j = speakers[e]
            if starts[e] <= t <= ends[e] and known[j, FAST] and not np.isnan(posts[j]):
                kind = NEW if starts[e] == t else ENDED if ends[e] == t else LASTING
                g = levels[j, FAST] - levels[i, FAST]
                h = posts[j] - posts[i]
                terms = np.float32(1), abs(g), g * g, abs(h), h * h, g * h
                for k in range(6):
                    sums[kind, k] += terms[k]
