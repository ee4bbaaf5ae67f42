"""Whom to hold at a goal, by greedy search (Kempe, Kleinberg and Tardos, 2003).

The linearised rule shortlists users. The filter then carries each one's campaign forward in a lane
of its own, with the uncertainty in everyone's opinion, and the best joins those already chosen.
"""

import numpy as np
from scipy import sparse

from unigo.dynamics.simulation import LANES
from unigo.filtering import filter
from unigo.filtering.estimate import Estimate
from unigo.filtering.likelihood import State
from unigo.filtering.news import LEVEL
from unigo.filtering.parameters import Parameters
from unigo.fitting.reach import Linearised

WORK = 3e6  # ties × steps, of the passes that choose one user
STEP_COST = 1500  # in ties: that of calling the filter


class Campaign:
    """Opinions here are the filter's, which leave out the news."""

    def __init__(
        self,
        estimate: Estimate,
        parameters: Parameters,
        graph: sparse.csr_array,
        shares: np.ndarray,
        goal: float,
        horizon: int,
    ) -> None:
        self.estimate = estimate
        self.lanes = np.repeat(parameters.array()[:, None], LANES, axis=1)
        self.rule = estimate.rule_of(parameters)
        self.graph = graph
        self.shares = shares
        self.horizon = horizon
        self.goal = goal - estimate.state.news[0, 0, LEVEL]
        self.is_held = np.zeros(len(shares), bool)

    def choose(self, budget: int) -> tuple[list[int], np.ndarray]:
        """The users in the order chosen, and what each adds: by their own change, and by others'.

        A gain is a fall in the population's mean distance from the goal.
        """
        passes = max(1, int(WORK / self.horizon / (self.graph.nnz + len(self.shares) + STEP_COST)))
        means, variances = self._outcomes(np.array([], int))[..., 0]
        known = np.full(len(means), -np.inf)  # each user's gain when last tried
        chosen, gains = [], []
        for _ in range(budget):
            shortlist = self._shortlist(means, variances, known, passes * LANES)
            before = self.shares * np.abs(means - self.goal)
            best = -np.inf
            for first in range(0, len(shortlist), LANES):
                users = shortlist[first : first + LANES]
                outcomes = self._outcomes(users)[..., : len(users)]
                known[users] = before.sum() - self.shares @ np.abs(outcomes[0] - self.goal)
                if known[users].max() > best:
                    lane = known[users].argmax()
                    user, best = users[lane], known[users[lane]]
                    means, variances = outcomes[..., lane]
            self.is_held[user] = True
            chosen.append(int(user))
            gains.append([before[user], best - before[user]])
        return chosen, np.array(gains)

    def _shortlist(
        self, means: np.ndarray, variances: np.ndarray, known: np.ndarray, count: int
    ) -> np.ndarray:
        """Those whom the linearised rule rates best, and those who did best in earlier rounds."""
        shares = self.shares * np.sign(self.goal - means)
        linear = Linearised(self.graph, self.rule, means, variances)
        rough = linear.rough_gains(shares, self.goal, self.is_held, self.horizon)
        rough[self.is_held] = known[self.is_held] = -np.inf
        proven = np.argsort(-known)[: min(count // 2, np.isfinite(known).sum())]
        rough[proven] = np.inf
        return np.argsort(-rough)[: min(count, np.count_nonzero(~self.is_held))]

    def _outcomes(self, users: np.ndarray) -> np.ndarray:
        """2 × nodes × LANES: the last means and variances, with one more user held in each lane."""
        observed = self.estimate.observed
        state = observed.first_state(self.lanes)
        state.users[:] = self.estimate.state.users[..., :1]
        steps = len(observed.posts)
        self._hold(state, users)
        for step in range(steps, steps + self.horizon):
            observed.advance(state, self.lanes, step, self.estimate.silence)
            self._hold(state, users)
        return state.users[:, [filter.X, filter.XX]].swapaxes(0, 1).astype(float)

    def _hold(self, state: State, users: np.ndarray) -> None:
        lanes = np.arange(len(users))
        held = np.flatnonzero(self.is_held)
        for column, value in (filter.X, self.goal), (filter.XX, 0):
            state.users[held, column] = value
            state.users[users, column, lanes] = value
