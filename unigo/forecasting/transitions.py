"""On a rating scale: which answers have followed which."""

import numpy as np

from unigo.datasets.windows import carry_forward
from unigo.forecasting.marginals import Chances

MOST_CELLS = 500_000  # more would add little to a table this small
PRIOR_ANSWERS = 10
TABLE_SHARE = 0.7


class Transitions:
    """Of a history of answers on [0, 1]. A user's state is their latest answer, if they have one."""

    def __init__(self, values: np.ndarray, answers: int) -> None:
        self.answers = answers
        codes = np.round(values * (answers - 1))
        states = carry_forward(codes, before_first=answers).astype(np.int16)
        self.latest = states[-1]
        stride = 1 + codes.size // MOST_CELLS
        self.states = states[:, ::stride]
        self.codes = codes[:, ::stride]

    def chances(self, lead: int, prior: Chances) -> Chances:
        lag = max(1, min(lead, len(self.codes) - 1))
        counts = self._counts(lag) * np.float32(lag / lead)
        table = (counts + PRIOR_ANSWERS * prior.values) / (counts.sum(axis=0) + PRIOR_ANSWERS)
        return Chances(TABLE_SHARE * table + (1 - TABLE_SHARE) * prior.values)

    def _counts(self, lag: int) -> np.ndarray:
        """answers × users: how often each answer came `lag` steps after the user's present state."""
        later = self.codes[lag:]
        seen = ~np.isnan(later)
        cells = later[seen].astype(int) * (self.answers + 1) + self.states[: len(later)][seen]
        table = np.bincount(cells, minlength=self.answers * (self.answers + 1))
        return table.reshape(self.answers, -1).astype(np.float32)[:, self.latest]
