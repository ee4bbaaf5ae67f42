"""How well sets of parameters foretell each post, from the posts before it.

An innovation is a post less the filter's forecast of it.
"""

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
from unigo.filtering import filter
from unigo.filtering.news import first_news
from unigo.filtering.parameters import INDEX, UNBOUNDED, Parameters

OUTLIER = 16  # in variances: a squared innovation beyond it costs only its logarithm
SMALL = 3e6  # ties × steps
MOST_SCORED = 400_000  # posts; more would cost memory, and add little


class State(NamedTuple):
    """What the filter holds after a step, with a lane for each set of parameters."""

    users: np.ndarray  # nodes × filter.COLUMNS × lanes
    news: np.ndarray  # lanes × 4 × 3
    scratch: np.ndarray

    def copy(self) -> "State":
        return State(*(part.copy() for part in self))


class Innovations(NamedTuple):
    """rows × 2 × sets: the innovation and its variance. There is a row for each post less its
    step's mean, and then one for each such mean.
    """

    rows: np.ndarray
    influence: np.ndarray  # for each set
    state_variance: float  # of a held opinion at the end, on average, for the first set


@dataclass(frozen=True, eq=False)
class Observed:
    """Posts on [0, 1] and their ties, as the filter takes them."""

    posts: np.ndarray
    ties: Ties
    strength: float  # the total weight of a tied user's ties, on average
    centre: float  # of the first opinions
    is_scored: np.ndarray  # whether each user's posts count in the likelihood
    own: np.ndarray  # nodes × 2: how each user departs in stubbornness and in confidence
    outlier: float
    on_pass: Callable[[], Any] | None = None  # for a progress bar

    @classmethod
    def of(cls, values: np.ndarray, ties: Ties) -> "Observed":
        posts = np.ascontiguousarray(values, np.float32)
        nodes = values.shape[1]
        totals = ties.at(len(posts) - 1).sum(axis=1)
        totals = totals[totals > 0] if totals.any() else ties.weights
        strength = float(totals.mean()) if len(totals) else 1.0
        counts = np.cumsum((~np.isnan(posts)).sum(axis=1))
        early = posts[: 1 + np.searchsorted(counts, min(100, counts[-1] / 10))]
        centre = float(np.nanmean(early, dtype=float))
        is_scored = np.arange(nodes) % -(-counts[-1] // MOST_SCORED) == 0
        # Where most answers are repeated, a change is what there is to explain, and no outlier.
        moves = np.abs(np.diff(posts[:, is_scored], axis=0))
        changing = (np.count_nonzero(moves > 0) + 1) / (np.count_nonzero(moves >= 0) + 1)
        own = np.zeros((nodes, 2), np.float32)
        return cls(posts, ties, strength, centre, is_scored, own, OUTLIER / changing)

    @property
    def work(self) -> int:
        return work(len(self.posts), self.ties)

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
    def is_later(self) -> np.ndarray:
        """For each scored post, whether its user has posted before, as a rule needs."""
        steps, users = self.cells
        return steps > np.isnan(self.posts).argmin(axis=0)[users]

    @cached_property
    def weights(self) -> np.ndarray:
        """How much each row of `Innovations` counts. A step's mean uses up one of its posts."""
        counts = (~np.isnan(self.posts)).sum(axis=1)
        return np.concatenate([1 - 1 / counts[self.cells[0]], counts > 0], dtype=np.float32)

    def by_user(self, rows: np.ndarray) -> np.ndarray:
        """Add up the rows of `Innovations` that are each user's."""
        users = self.cells[1]
        places = np.ones(len(users), rows.dtype), users, np.arange(len(users) + 1)
        return sparse.csc_array(places, (self.posts.shape[1], len(users))) @ rows[: len(users)]

    @cached_property
    def _spells(self) -> tuple[np.ndarray, ...]:
        return self.ties.compact(self.strength)

    def alone(self, parameters: Parameters) -> np.ndarray:
        """Lanes for one set. A small panel fills them all, to save compiling a second kernel."""
        return np.repeat(parameters.array()[:, None], LANES if self.work < SMALL else 1, axis=1)

    def first_state(self, lanes: np.ndarray) -> State:
        given = Parameters(*lanes)
        nodes, width = self.posts.shape[1], lanes.shape[1]
        users = aligned(nodes, filter.COLUMNS, width)
        users[:, filter.X] = users[:, filter.B] = self.centre
        users[:, filter.XB] = users[:, filter.BB] = given.anchors
        users[:, filter.XX] = given.anchors + given.first_mood
        return State(users, first_news(given), aligned(nodes, 2, width))

    def advance(
        self, state: State, lanes: np.ndarray, first: int, posts: np.ndarray, scored: int = 0
    ) -> np.ndarray:
        """Take `state` through `posts`, from step `first`. Returns rows as `Innovations` has."""
        rows = aligned(scored + len(posts), 2, lanes.shape[1])
        filter.filter_kernel(lanes.shape[1])(
            posts,
            ~np.isnan(posts).all(axis=1),
            first,
            len(self.posts),
            self._spells,
            np.ascontiguousarray(lanes, np.float32),
            bool(lanes[INDEX.confidence].min() < UNBOUNDED),
            self.own,
            self.is_scored,
            *state,
            rows[:scored],
            rows[scored:],
        )
        return rows

    def innovations(self, sets: np.ndarray) -> Innovations:
        """For any number of sets of parameters, a set in each column."""
        first, *others = self._passes(sets)
        if not others:
            return first
        rows, influence, _ = zip(first, *others, strict=True)
        return first._replace(rows=np.concatenate(rows, axis=2), influence=np.hstack(influence))

    def costs(self, rows: np.ndarray) -> np.ndarray:
        """Minus the log-likelihood of each innovation: normal, but lenient to a user's outliers."""
        variances = rows[:, 1]
        squares = np.square(rows[:, 0]) / variances
        own = squares[: -len(self.posts)]
        is_far = own > self.outlier
        own[is_far] = self.outlier * (1 + np.log(own[is_far] / self.outlier))
        return (squares + np.log(variances)) * (self.weights[:, None] / 2)

    def losses(self, sets: np.ndarray) -> np.ndarray:
        """The total cost of each set of parameters."""
        totals = [self.costs(each.rows).sum(axis=0, dtype=float) for each in self._passes(sets)]
        return np.nan_to_num(np.concatenate(totals), nan=np.inf)

    def squared_errors(self, sets: np.ndarray) -> np.ndarray:
        """For each set of parameters, the mean squared innovation of the posts."""
        steps = self.cells[0]
        innovations = (each.rows[:, 0] for each in self._passes(sets))
        whole = (rows[: len(steps)] + rows[len(steps) + steps] for rows in innovations)
        return np.concatenate([np.square(rows).mean(axis=0, dtype=float) for rows in whole])

    def _passes(self, sets: np.ndarray) -> Iterator[Innovations]:
        for first in range(0, sets.shape[1], LANES):
            used = min(LANES, sets.shape[1] - first)
            lanes = sets[:, first + np.arange(LANES).clip(max=used - 1)]
            state = self.first_state(lanes)
            rows = self.advance(state, lanes, 0, self.posts, len(self.cells[0]))
            if self.on_pass:
                self.on_pass()
            means = state.users[self.is_scored].mean(axis=0, dtype=float)[:, :used]
            influence = means[filter.CLOSED] / (means[filter.LISTENED] + 1e-12)
            yield Innovations(rows[..., :used], influence, means[filter.XX, 0])
