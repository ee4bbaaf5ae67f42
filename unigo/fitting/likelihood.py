"""How well sets of parameters foretell each post, from the posts before it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from unigo.data.sampling import neighbourhoods, work
from unigo.data.ties import Ties
from unigo.dynamics.lanes import aligned
from unigo.dynamics.simulation import LANES
from unigo.fitting import filter
from unigo.fitting.news import first_news
from unigo.fitting.parameters import Parameters

LENIENT = 4
SMALL = 3e6  # ties × steps
MOST_SCORED = 400_000  # posts; more would cost memory, and add little


def moves_of(posts: np.ndarray) -> np.ndarray:
    """Every change from one of a user's posts to the next."""
    users, steps = np.nonzero(~np.isnan(posts.T))
    return np.diff(posts[steps, users].astype(float))[np.diff(users) == 0]


class Beliefs(NamedTuple):
    """What the filter holds after a step, with a lane for each set of parameters."""

    users: np.ndarray  # nodes × filter.COLUMNS × lanes
    news: np.ndarray  # lanes × 4 × 3
    scratch: np.ndarray


class Surprises(NamedTuple):
    """A column for each lane. A row for each post less its step's mean, then for each such mean."""

    misses: np.ndarray
    variances: np.ndarray
    influence: np.ndarray  # for each lane
    doubt: float  # the mean variance of a held opinion at the end, in the first lane


@dataclass(frozen=True, eq=False)
class Observed:
    """Posts on [0, 1] and their ties, as the filter takes them."""

    posts: np.ndarray
    ties: Ties
    strength: float  # the total weight of a tied user's ties, on average
    centre: float  # of the first opinions
    is_scored: np.ndarray  # whether each user's posts count in the likelihood
    own: np.ndarray  # nodes × 2: how each user departs in stubbornness and in confidence
    changing: float  # the share of posts that differ from the user's one before
    strictness: float
    on_pass: Callable[[], Any] | None = None  # for a progress bar

    @classmethod
    def of(cls, values: np.ndarray, ties: Ties, strictness: float = LENIENT) -> "Observed":
        posts, nodes = np.ascontiguousarray(values, np.float32), values.shape[1]
        totals = ties.at(len(posts) - 1).sum(axis=1)
        totals = totals[totals > 0] if totals.any() else ties.weights
        counts = np.cumsum((~np.isnan(posts)).sum(axis=1))
        early = posts[: 1 + np.searchsorted(counts, min(100, counts[-1] / 10))]
        strength, centre = totals.mean() if len(totals) else 1, np.nanmean(early, dtype=float)
        is_scored = np.arange(nodes) % -(-counts[-1] // MOST_SCORED) == 0
        own = np.zeros((nodes, 2), np.float32)
        moves = moves_of(posts[:, is_scored])
        changing = float(np.count_nonzero(moves) + 1) / (len(moves) + 1)
        return cls(
            posts, ties, float(strength), float(centre), is_scored, own, changing, strictness
        )

    @property
    def outlier(self) -> float:
        """Beyond so many variances, a squared surprise costs only its logarithm.

        Where most answers are repeated, a change is what there is to explain, and no outlier.
        """
        return self.strictness / self.changing

    @property
    def work(self) -> int:
        return work(len(self.posts), self.ties)

    @cached_property
    def graph(self) -> sparse.csr_array:
        """Each tie at its mean weight over the steps."""
        ties, (steps, nodes) = self.ties, self.posts.shape
        lasting = (np.minimum(ties.ends, steps) - ties.starts).clip(0) / steps
        spells = ties.weights * lasting, ties.speakers, ties.indptr
        graph = sparse.csr_array(spells, (nodes, nodes), copy=True)
        graph.eliminate_zeros()
        return graph

    def opening(self, steps: int) -> "Observed | None":
        """Up to the first so many steps that have posts, or None if there are no more than that."""
        posted = np.flatnonzero(~np.isnan(self.posts).all(axis=1))
        return (
            replace(self, posts=self.posts[: posted[steps - 1] + 1])
            if len(posted) > steps
            else None
        )

    def sample(self, most: float) -> "Observed":
        """Some posters, and those whom they listen to, if all would be more than `most` work."""
        if not (sample := neighbourhoods(self.posts, self.ties, most)):
            return self
        users, ties, is_whole = sample
        posts = np.ascontiguousarray(self.posts[:, users])
        return replace(self, posts=posts, ties=ties, is_scored=is_whole, own=self.own[users])

    @cached_property
    def cells(self) -> tuple[np.ndarray, ...]:
        """Each scored post's step and user."""
        return np.nonzero(~np.isnan(self.posts) & self.is_scored)

    @cached_property
    def weights(self) -> np.ndarray:
        """How much each row of `Surprises` counts. A step's mean uses up one of its posts."""
        counts = (~np.isnan(self.posts)).sum(axis=1)
        return np.concatenate([1 - 1 / counts[self.cells[0]], counts > 0], dtype=np.float32)

    def by_user(self, rows: np.ndarray) -> np.ndarray:
        """Add up the rows of `Surprises` that are each user's."""
        users = self.cells[1]
        places = np.ones(len(users), rows.dtype), users, np.arange(len(users) + 1)
        return sparse.csc_array(places, (self.posts.shape[1], len(users))) @ rows[: len(users)]

    @cached_property
    def _spells(self) -> tuple[np.ndarray, ...]:
        ties = self.ties
        weights = (ties.weights / self.strength).astype(np.float32)
        steps = (np.asarray(each, np.int32) for each in (ties.starts, ties.ends))
        return ties.indptr.astype(np.uint32), ties.speakers.astype(np.uint32), weights, *steps

    def alone(self, parameters: Parameters) -> np.ndarray:
        """Lanes for one set. A small panel fills them all, to save compiling a second kernel."""
        return np.repeat(parameters.array()[:, None], LANES if self.work < SMALL else 1, axis=1)

    def first_beliefs(self, lanes: np.ndarray) -> Beliefs:
        given, nodes, width = Parameters(*lanes), self.posts.shape[1], lanes.shape[1]
        users = aligned(nodes, filter.COLUMNS, width)
        users[:, filter.X] = users[:, filter.B] = self.centre
        users[:, filter.XB] = users[:, filter.BB] = given.anchors
        users[:, filter.XX] = given.anchors + given.first_mood
        return Beliefs(users, first_news(given), aligned(nodes, 2, width))

    def advance(
        self, beliefs: Beliefs, lanes: np.ndarray, first: int, posts: np.ndarray, scored: int = 0
    ) -> np.ndarray:
        """Take `beliefs` through `posts`, from step `first`. Returns rows as for `Surprises`."""
        rows = aligned(scored + len(posts), 2, lanes.shape[1])
        model = self._spells, np.ascontiguousarray(lanes, np.float32), self.own, self.is_scored
        run = filter.filter_kernel(lanes.shape[1])
        run(posts, first, len(self.posts), *model, *beliefs, rows[:scored], rows[scored:])
        return rows

    def surprises(self, sets: np.ndarray) -> Surprises:
        """One pass with up to LANES sets of parameters, a set in each column."""
        lanes, used = sets[:, np.arange(LANES).clip(max=sets.shape[1] - 1)], slice(sets.shape[1])
        beliefs = self.first_beliefs(lanes)
        rows = self.advance(beliefs, lanes, 0, self.posts, len(self.cells[0]))
        if self.on_pass:
            self.on_pass()
        means = beliefs.users[self.is_scored].mean(axis=0, dtype=float)[:, used]
        influence = means[filter.CLOSED] / (means[filter.LISTENED] + 1e-12)
        return Surprises(rows[:, 0, used], rows[:, 1, used], influence, means[filter.XX, 0])

    def costs(self, misses: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Minus the log-likelihood of each surprise: normal, but lenient to a user's outliers."""
        squares = np.square(misses) / variances
        own = squares[: -len(self.posts)]
        own[:] = np.minimum(own, self.outlier) + self.outlier * np.log(
            np.maximum(own / self.outlier, 1)
        )
        return (squares + np.log(variances)) * (self.weights[:, None] / 2)

    def losses(self, sets: np.ndarray) -> np.ndarray:
        """The total cost of each set of parameters."""
        totals = [self.costs(*each[:2]).sum(axis=0, dtype=float) for each in self._passes(sets)]
        return np.nan_to_num(np.concatenate(totals), nan=np.inf)

    def squared_errors(self, sets: np.ndarray) -> np.ndarray:
        """For each set of parameters, the mean squared surprise of the posts."""
        steps = self.cells[0]
        misses = (each.misses for each in self._passes(sets))
        whole = (rows[: len(steps)] + rows[len(steps) + steps] for rows in misses)
        return np.concatenate([np.square(rows).mean(axis=0, dtype=float) for rows in whole])

    def _passes(self, sets: np.ndarray) -> Iterator[Surprises]:
        return (self.surprises(sets[:, i : i + LANES]) for i in range(0, sets.shape[1], LANES))
