"""The ties as a researcher records them: at each step or only once, and perhaps not all."""

import numpy as np

from unigo.data.ties import FOREVER, Ties
from unigo.societies.chance import Chance


def record(
    spells: np.ndarray, weights: np.ndarray, nodes: int, turns: np.ndarray, chance: Chance
) -> tuple[Ties, float]:
    """The ties seen at the `turns` that are steps, and the share of a listener's ties among them.

    spells: as `Course` has them. weights: of the slots.
    """
    chooser, friend, began, ended, slot, is_mutual = spells.T
    starts, ends = np.searchsorted(turns, [began, ended])
    if chance.flip(0.3):  # one graph, with no times: the first, the last, or all that ever were
        first, last = [(0, 0), (len(turns) - 1,) * 2, (0, len(turns) - 1)][chance.pick(0, 1, 1, 2)]
        is_seen = (starts <= last) & (ends > first) & (starts < ends)
        starts = np.zeros_like(starts)
        ends = np.where(is_seen, len(turns), 0)
    is_recorded = starts < ends
    is_recorded &= chance.rng.random(len(spells)) >= chance.maybe(0.15, chance.uniform(0, 0.6))

    both = np.concatenate([np.arange(len(spells)), np.flatnonzero(is_mutual)])
    listeners = np.concatenate([chooser, friend[is_mutual > 0]])
    speakers = np.concatenate([friend, chooser[is_mutual > 0]])
    lasting = (ended.clip(max=turns[-1]) - began.clip(turns[0])).clip(0) * weights[slot]
    whole = np.bincount(listeners, lasting[both], nodes)
    part = np.bincount(listeners, (lasting * is_recorded)[both], nodes)
    share = float(np.mean(part[part > 0] / whole[part > 0])) if part.any() else 0.0

    kept = np.flatnonzero(is_recorded[both])
    rows = both[kept]
    pairs = listeners[kept] * nodes + speakers[kept]
    given = None if (weights == 1).all() else weights[slot[rows]].astype(float)
    ends = np.where(ends < len(turns), ends, FOREVER)
    spans = starts[rows].astype(np.int32), ends[rows].astype(np.int32)
    return Ties.merged(nodes, pairs, *spans, given), share
