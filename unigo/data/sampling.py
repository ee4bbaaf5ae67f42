"""A sample of a large panel in which some users keep all their ties."""

import numpy as np
from scipy import sparse

from unigo.data.ties import Ties

USER_COST = 4  # a user is about as much work as this many ties
FEWEST = 50


def work(steps: int, ties: Ties) -> int:
    """The size of a panel, in ties × steps."""
    return steps * (len(ties.speakers) + USER_COST * (len(ties.indptr) - 1))


def neighbourhoods(
    values: np.ndarray, ties: Ties, most: float
) -> tuple[np.ndarray, Ties, np.ndarray] | None:
    """Random posters and those whom they listen to, for about `most` work; or None to take all.

    Returns the users, the ties among them, and whether each is one of those posters.
    """
    steps, nodes = values.shape
    if work(steps, ties) <= most:
        return None
    order = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(values).all(axis=0)))
    costs = steps * np.cumsum((USER_COST + 2) * np.diff(ties.indptr)[order] + USER_COST)
    posters = order[: max(FEWEST, np.searchsorted(costs, most))]
    numbers = np.arange(len(ties.speakers))
    spells = sparse.csr_array((numbers, ties.speakers, ties.indptr), (nodes, nodes))
    users = np.union1d(posters, spells[posters].indices)
    if 2 * len(users) > nodes:  # on a dense graph, a few posters listen to nearly everyone
        return None
    among = spells[users][:, users]
    columns = (each[among.data] for each in (ties.weights, ties.starts, ties.ends))
    return users, Ties(among.indptr, among.indices, *columns), np.isin(users, posters)
