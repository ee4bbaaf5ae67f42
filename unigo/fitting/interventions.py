"""What if we stepped in? Paired futures, with and without a change, and each user's reach."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr

from unigo.checks import probability
from unigo.data.panel import Panel, summary_html
from unigo.data.population import as_table, groups_of, line_of, measures, positions
from unigo.dynamics.rule import Rule
from unigo.filtering.futures import Futures
from unigo.fitting.influence import Influence

MOST_PROBES = 256


@dataclass(frozen=True, eq=False, repr=False)
class Effect:
    """The change that stepping in makes to the opinions held, in the panel's units."""

    panel: Panel
    influence: Influence
    horizon: int
    left_alone: Futures
    changed: Futures
    rates: np.ndarray  # of posting
    post_noise: float

    @cached_property
    def mean(self) -> pd.DataFrame:
        """The expected change from doing nothing, horizon × nodes."""
        changes = np.vstack(
            [(after - before).mean(axis=0, dtype=float) for before, after in self._pairs()]
        )
        return self.panel.label(changes * np.ptp(self.panel.scale), self.panel.future(self.horizon))

    def population(self, level: float = 0.9, *, above: Any = None, by: Any = None) -> pd.DataFrame:
        """The change in the posts' mean, share and spread, as `Forecast.population` gives them."""
        line, groups = line_of(self.panel, above), groups_of(self.panel, by)
        tails = (1 + probability(level) * np.array([-1, 1])) / 2
        cells: dict[Any, list[np.ndarray]] = {group: [] for group in groups}
        for pair in self._pairs():
            for group, users in groups.items():
                rates = self.rates[users].astype(np.float32)
                before, after = (
                    measures(runs[..., users], rates, line, self.post_noise) for runs in pair
                )
                value, (lower, upper) = (
                    (after - before).mean(axis=1),
                    np.quantile(after - before, tails, axis=1),
                )
                cells[group].append(
                    np.stack([value, np.minimum(lower, value), np.maximum(upper, value)])
                )
        joined = {group: np.concatenate(parts, axis=2) for group, parts in cells.items()}
        return as_table(self.panel, self.panel.future(self.horizon), joined, is_change=True)

    def summary(self) -> pd.Series:
        last = self._population.query("measure == 'mean'").iloc[-1]
        facts = {
            "influence": self.influence.verdict(),
            f"change in the mean after {self.horizon} steps": (
                f"{last.value:+.3g} (90% interval {last.lower:+.3g} to {last.upper:+.3g})"
            ),
        }
        if not self.influence.found:
            facts["influence"] += " Any change beyond the users whom you named is in doubt."
        return pd.Series(facts, name="what if")

    @cached_property
    def _population(self) -> pd.DataFrame:
        return self.population()

    def _pairs(self) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        return zip(self.left_alone.run(self.horizon), self.changed.run(self.horizon), strict=True)

    def _repr_html_(self) -> str:
        return summary_html(self.summary())

    def __repr__(self) -> str:
        verdict, (name, change) = self.influence.verdict(), list(self.summary().items())[1]
        return f"{verdict} The {name} is {change}."


def step_in(futures: Futures, panel: Panel, hold: Any, move: Any, cut: Any, join: Any) -> Futures:
    """The same draws, with users held or moved and ties cut or joined."""
    (held, held_at), (moved, moved_to) = (
        _opinions(panel, hold, "hold"),
        _opinions(panel, move, "move"),
    )
    if len(both := np.intersect1d(held, moved)):
        raise ValueError(f"{panel.nodes[both[0]]!r} is in both hold and move; choose one")
    opinions, anchors, rules = futures.opinions.copy(), futures.anchors.copy(), futures.rules
    opinions[:, moved] = moved_to
    opinions[:, held] = anchors[:, held] = held_at
    if len(held):
        is_held = np.isin(np.arange(len(panel.nodes)), held)
        rules = [holding(rule, is_held) for rule in rules]
    graph, is_cut, is_joined = (
        futures.adjacency,
        _ties(panel, cut, "cut"),
        _ties(panel, join, "join"),
    )
    if (missing := (is_cut - is_cut * graph.sign()).tocoo()).nnz:
        pair = panel.nodes[[missing.row[0], missing.col[0]]].tolist()
        raise ValueError(f"cut names {tuple(pair)!r}, which is not among the latest ties")
    graph = graph - graph * is_cut
    usual = np.median(futures.adjacency.data) if futures.adjacency.nnz else 1
    graph = graph + usual * (is_joined - is_joined * graph.sign())
    return Futures(graph, rules, opinions, anchors, futures.seed)


def holding(rule: Any, is_held: np.ndarray) -> Rule:
    """The rule, but with some users kept at their anchors."""
    stubbornness, noise = np.where(is_held, 1, rule.stubbornness), np.where(is_held, 0, rule.noise)
    return replace(rule, stubbornness=stubbornness, noise=noise)


def _opinions(panel: Panel, given: Any, argument: str) -> tuple[np.ndarray, np.ndarray]:
    if not isinstance(given := {} if given is None else given, Mapping | pd.Series):
        raise TypeError(
            f'{argument} must map users to opinions, as {{"ann": 1}} does, got {given!r:.80}'
        )
    (low, high), given = panel.scale, dict(given)
    for user, value in given.items():
        if not (isinstance(value, Real) and low <= float(value) <= high):
            raise ValueError(
                f"{argument} puts {user!r} at {value!r}; choose from {low:g} to {high:g}"
            )
    values = np.array(list(given.values()), dtype=float)
    return positions(panel, list(given), argument), (values - low) / (high - low)


def _ties(panel: Panel, given: Any, argument: str) -> sparse.csr_array:
    """1 at each pair, and both ways round unless the panel is directed."""
    pairs = [] if given is None else list(given)
    if any(
        isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2 for pair in pairs
    ):
        raise ValueError(
            f'{argument} must list pairs of users, as [("a", "b")] does, got {given!r:.80}'
        )
    ends = positions(panel, [user for pair in pairs for user in pair], argument).reshape(-1, 2).T
    if (ends[0] == ends[1]).any():
        raise ValueError(f"{argument} pairs a user with themselves")
    matrix = sparse.csr_array((np.ones(len(pairs)), tuple(ends)), panel.adjacency.shape)
    return (matrix if panel.directed else matrix + matrix.T).sign()


def reach(
    graph: sparse.csr_array,
    rule: Rule,
    opinions: np.ndarray,
    doubts: np.ndarray,
    shares: np.ndarray,
    horizon: int,
) -> np.ndarray:
    """How far Σ shares·x moves in `horizon` steps, for each unit that each user is held away.

    The rule is linear in small changes, x′ = M x, so one pass of Mᵀ back from `shares` tells what a
    push at any user and step does. Holding a user takes a push at each step, less what returns to
    them by itself. That is the diagonal of a power of M, which random probes in the same pass give.
    """
    nodes, ties = graph.shape[0], graph.tocoo()
    stubbornness, confidence, _, _, own = (
        np.broadcast_to(v, nodes) for v in rule.on(pd.RangeIndex(nodes))
    )
    slack = confidence[ties.row] - np.abs(opinions[ties.col] - opinions[ties.row])
    heard = ties.data * ndtr(slack / np.sqrt(doubts[ties.row] + doubts[ties.col] + 1e-12))
    total = own + np.bincount(ties.row, heard, nodes)
    moves = sparse.csr_array((heard / (total[ties.row] + 1e-30), ties.coords), graph.shape)
    moves = sparse.diags_array(1 - stubbornness) @ (
        moves + sparse.diags_array(1 - moves.sum(axis=1))
    )
    backwards, users = moves.T.tocsr().astype(np.float32), np.arange(nodes)
    rng, probes = np.random.default_rng(0), int(np.clip(1e7 // nodes, 16, MOST_PROBES))
    columns, signs = 1 + rng.permutation(nodes) % probes, rng.choice([-1, 1], nodes)
    carried = np.zeros((nodes, 1 + probes), np.float32)
    carried[:, 0], carried[users, columns] = shares, signs
    effects, returns, pushes = np.zeros((3, horizon + 1, nodes))
    for step in range(horizon + 1):
        effects[step], returns[step] = carried[:, 0], (signs * carried[users, columns]).clip(0, 1)
        pushes[step] = (1 - np.einsum("tn,tn->n", pushes[:step], returns[step:0:-1])).clip(0)
        carried = backwards @ carried
    return np.einsum("tn,tn->n", pushes, effects[::-1])
