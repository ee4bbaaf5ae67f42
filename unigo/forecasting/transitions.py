"""On a rating scale: which answers have followed which."""

import numpy as np

from unigo.datasets.windows import carry_forward
from unigo.forecasting.marginals import Chances

MOST_CELLS = 500_000  # more would add little to a table this small


class Transitions:
    """Of a history of answers on [0, 1]. A user's state is their latest answer, if any."""

    def __init__(self, values: np.ndarray, answers: int) -> None:
        self.answers = answers
        codes = np.round(values * (answers - 1))
        states = carry_forward(codes, before_first=answers).astype(np.int16)
        self.latest = states[-1]
        stride = 1 + codes.size // MOST_CELLS
        self.states = states[:, ::stride]
        self.codes = codes[:, ::stride]

    def chances(self, lead: int, prior: Chances) -> Chances:
        """What followed each user's present state `lead` steps later, or as many as were seen.

        The prior counts as one post for each answer, so it stands where the table is empty.
        """
        lag = max(1, min(lead, len(self.codes) - 1))
        later = self.codes[lag:]
        seen = ~np.isnan(later)
        cells = later[seen].astype(int) * (self.answers + 1) + self.states[: len(later)][seen]
        table = np.bincount(cells, minlength=self.answers * (self.answers + 1))
        counts = table.reshape(self.answers, -1).astype(np.float32)[:, self.latest]
        return Chances((counts + self.answers * prior.values) / (counts.sum(axis=0) + self.answers))
