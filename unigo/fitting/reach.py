"""How far a push at each user carries. The rule is linear in small changes, x′ = M x, so one pass
of Mᵀ back from the population's mean tells what a push at any user and step does to it.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr

from unigo.dynamics.rule import Rule

MOST_PROBES = 256


class Linearised:
    """The rule near opinions that are known to within `variances`."""

    def __init__(
        self, graph: sparse.csr_array, rule: Rule, opinions: np.ndarray, variances: np.ndarray
    ) -> None:
        nodes = graph.shape[0]
        values = [np.broadcast_to(each, nodes) for each in rule.on(pd.RangeIndex(nodes))]
        self.stubbornness, self.confidence, _, _, self_weight = values
        self.ties = graph.tocoo()
        self.opinions = opinions
        self.variances = variances
        listeners, speakers = self.ties.coords
        self.heard = self._heard(opinions[speakers], variances[speakers])
        self.totals = self_weight + np.bincount(listeners, self.heard, nodes) + 1e-30
        shares = sparse.csr_array(
            (self.heard / self.totals[listeners], self.ties.coords), graph.shape
        )
        means = shares + sparse.diags_array(1 - shares.sum(axis=1))
        moves = sparse.diags_array(1 - self.stubbornness) @ means
        self.backwards = moves.T.tocsr().astype(np.float32)

    def _heard(self, said: np.ndarray | float, variances: np.ndarray | float) -> np.ndarray:
        """Each tie's weight, times the chance that what is said is within the listener's bound."""
        listeners = self.ties.row
        slack = self.confidence[listeners] - np.abs(said - self.opinions[listeners])
        return self.ties.data * ndtr(slack / np.sqrt(self.variances[listeners] + variances + 1e-12))

    def reach(self, shares: np.ndarray, horizon: int) -> np.ndarray:
        """How far Σ shares·x moves in `horizon` steps, for each unit that each user is held away.

        Holding a user takes a push at each step, less what returns to them by itself. That is the
        diagonal of a power of M, which random probes in the same pass estimate (Hutchinson, 1990).
        """
        nodes = len(shares)
        users = np.arange(nodes)
        rng = np.random.default_rng(0)
        probes = int(np.clip(1e7 // nodes, 16, MOST_PROBES))
        columns = 1 + rng.permutation(nodes) % probes
        signs = rng.choice([-1, 1], nodes)
        carried = np.zeros((nodes, 1 + probes), np.float32)
        carried[:, 0] = shares
        carried[users, columns] = signs
        effects, returns, pushes = np.zeros((3, horizon + 1, nodes))
        for step in range(horizon + 1):
            effects[step] = carried[:, 0]
            returns[step] = (signs * carried[users, columns]).clip(0, 1)
            pushes[step] = (1 - np.einsum("tn,tn->n", pushes[:step], returns[step:0:-1])).clip(0)
            carried = self.backwards @ carried
        return np.einsum("tn,tn->n", pushes, effects[::-1])

    def rough_gains(
        self, shares: np.ndarray, goal: float, is_held: np.ndarray, horizon: int
    ) -> np.ndarray:
        """About how far Σ shares·x moves if each user is held at `goal`, besides those held now."""
        carried = shares * ~is_held
        lasting = np.zeros(len(shares))  # what a push at every step does
        for _ in range(horizon):
            lasting += carried
            carried = self.backwards @ carried * ~is_held
        listeners, speakers = self.ties.coords
        heard = self._heard(goal, 0)
        gaps = self.opinions[speakers] - self.opinions[listeners]
        totals = self.totals[listeners] + heard - self.heard + 1e-30
        pushes = (heard * (goal - self.opinions[listeners]) - self.heard * gaps) / totals
        worth = (lasting * (1 - self.stubbornness))[listeners]
        return shares * (goal - self.opinions) + np.bincount(speakers, worth * pushes, len(shares))
