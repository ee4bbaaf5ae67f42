"""Influence and selection, each with its 95% interval, and what they come to in words."""

from typing import NamedTuple

import numpy as np
import pandas as pd

NEGLIGIBLE = 0.05  # an influence that is not worth speaking of
NEGLIGIBLE_SELECTION = 0.3  # it takes about a quarter off the odds of a tie
FEWEST_IN_A_GROUP = 4


class Influence(NamedTuple):
    """The share of the gap to the neighbours whom a user hears that the user closes in one step,
    averaged over users with ties, with a 95% interval. Below 0, users widen that gap.
    """

    value: float
    lower: float
    upper: float

    @property
    def found(self) -> bool:
        return self.lower > 0

    def __str__(self) -> str:
        return f"{self.value:z.3f} (95% interval {self.lower:z.3f} to {self.upper:z.3f})"

    def verdict(self) -> str:
        if self.found:
            return "Influence was found: people move towards their friends."
        if self.upper < 0:
            return "Repulsion was found: people move away from their friends."
        if max(self.upper, -self.lower) < NEGLIGIBLE:
            return "No influence was found, or none to speak of."
        return "The data cannot decide whether people influence each other."


class StrangeInfluence(Influence):
    """That of a panel which is unlike the societies that the network learned from."""

    def verdict(self) -> str:
        return (
            f"{super().verdict()} But this panel is unlike any that the method learned from, so "
            "do not rely on that."
        )


class Selection(NamedTuple):
    """How far a gap of one standard deviation in the opinions held lowers the log-odds that a tie
    forms, with a 95% interval.
    """

    value: float
    lower: float
    upper: float

    @property
    def found(self) -> bool:
        return self.lower > 0

    def __str__(self) -> str:
        return f"{self.value:z.2f} (95% interval {self.lower:z.2f} to {self.upper:z.2f})"

    def verdict(self) -> str:
        if self.found:
            return "Selection was found: people choose friends whose opinions are like their own."
        if self.upper < 0:
            return "People choose friends whose opinions are unlike their own."
        if max(self.upper, -self.lower) < NEGLIGIBLE_SELECTION:
            return "No selection was found, or none to speak of."
        return "The data cannot decide whether people choose friends by their opinions."


def groupings_of(people: pd.DataFrame) -> dict[str, np.ndarray]:
    """For each attribute that sorts users into groups, the number of each user's group.

    A measure such as age is cut into bands of equal size. Gaps are one group, and so are values
    that too few share, which leaves nothing of a column of names.
    """
    groupings = {}
    for name, column in people.items():
        if pd.api.types.is_numeric_dtype(column) and column.nunique() > 2:
            is_code = (column.dropna() % 1 == 0).all() and column.nunique() <= len(column) / 10
            if not is_code:
                column = pd.qcut(column, int(np.clip(len(column) / 40, 2, 10)), duplicates="drop")
        groups = pd.factorize(column)[0] + 1
        groups[np.bincount(groups)[groups] < FEWEST_IN_A_GROUP] = 0
        if np.ptp(groups):
            groupings[str(name)] = np.unique(groups, return_inverse=True)[1]
    return groupings
