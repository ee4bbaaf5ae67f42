"""On a rating scale: which answers have followed which."""

import numpy as np

from unigo.datasets.windows import carry_forward

MOST_CELLS = 500_000  # more would add little to a table this small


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

    def counts(self, lag: int) -> np.ndarray:
        """answers × users: how often each answer came `lag` steps after the user's present state."""
        later = self.codes[lag:]
        seen = ~np.isnan(later)
        cells = later[seen].astype(int) * (self.answers + 1) + self.states[: len(later)][seen]
        table = np.bincount(cells, minlength=self.answers * (self.answers + 1))
        return table.reshape(self.answers, -1).astype(np.float32)[:, self.latest]
