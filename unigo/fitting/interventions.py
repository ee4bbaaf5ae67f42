"""What if we stepped in? Paired futures, with and without a change, laid on the fit's forecast."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unigo.checks import tails
from unigo.data.panel import Panel, first_few, summary_html
from unigo.data.population import as_table, groups_of, line_of, opinion_on_unit, positions
from unigo.dynamics.rule import Rule
from unigo.filtering.futures import Futures
from unigo.fitting.influence import Influence
from unigo.forecasting.forecast import Forecast
from unigo.forecasting.marginals import JUST_ABOVE


@dataclass(frozen=True, eq=False)
class Intervention:
    """`held` and `moved` are opinions on [0, 1], by position. `cut` and `joined` mark pairs."""

    held: pd.Series
    moved: pd.Series
    cut: sparse.csr_array
    joined: sparse.csr_array

    @classmethod
    def of(cls, panel: Panel, hold: Any, move: Any, cut: Any, join: Any) -> "Intervention":
        """From the arguments of `Fit.what_if`."""
        found = cls(
            _opinions(panel, hold, "hold"),
            _opinions(panel, move, "move"),
            _ties(panel, cut, "cut"),
            _ties(panel, join, "join"),
        )
        if len(both := found.held.index.intersection(found.moved.index)):
            raise ValueError(f"{panel.nodes[both[0]]!r} is in both hold and move; choose one")
        if (missing := (found.cut - found.cut * panel.adjacency.sign()).tocoo()).nnz:
            pair = panel.nodes[[missing.row[0], missing.col[0]]].tolist()
            raise ValueError(f"cut names {tuple(pair)!r}, which is not among the latest ties")
        return found

    def on(self, futures: Futures) -> Futures:
        """The same draws, with users held or moved and ties cut or joined."""
        opinions = futures.opinions.copy()
        anchors = futures.anchors.copy()
        opinions[:, self.moved.index] = self.moved
        opinions[:, self.held.index] = anchors[:, self.held.index] = self.held
        is_held = np.isin(np.arange(opinions.shape[1]), self.held.index)
        rules = [holding(rule, is_held) if is_held.any() else rule for rule in futures.rules]
        graph = futures.adjacency - futures.adjacency * self.cut
        usual = np.median(futures.adjacency.data) if futures.adjacency.nnz else 1
        graph = graph + usual * (self.joined - self.joined * graph.sign())
        return Futures(graph, rules, opinions, anchors, futures.seed)


@dataclass(frozen=True, eq=False, repr=False)
class Effect:
    """The change that stepping in makes, in the panel's units.

    It is the change from `baseline`, which is `unigo.forecast(panel, horizon, model=fit)`. The two
    added together are the forecast with the intervention.
    """

    baseline: Forecast
    influence: Influence
    intervention: Intervention
    left_alone: Futures

    @property
    def held(self) -> pd.Series:
        """The opinion at which each held user is kept."""
        return self._by_user(self.intervention.held, "held at")

    @property
    def moved(self) -> pd.Series:
        """The opinion to which each moved user is put, once."""
        return self._by_user(self.intervention.moved, "moved to")

    @property
    def mean(self) -> pd.DataFrame:
        """The expected change from doing nothing, horizon × nodes."""
        panel = self.baseline.panel
        return panel.label(self._changes[0] * np.ptp(panel.scale), self.baseline.times)

    def parts(self, level: float = 0.9, *, towards: Any = None) -> pd.DataFrame:
        """The change in the population's mean, as rows of time, part, value, lower, upper.

        The "own" part is that of the users who are held or moved. The "others" part is everyone
        else's, and only it needs influence. "all" is their sum. With `towards`, it is the fall in
        the mean distance from that opinion, as in `Fit.targets`.
        """
        panel = self.baseline.panel
        if towards is None:
            _, parts = self._changes
        else:
            goal = opinion_on_unit(panel, towards, "towards")
            _, parts = self._split(-np.abs(means - goal) for means in self._means())
        own, others = parts * np.ptp(panel.scale)
        cells = _with_interval(np.stack([own, others, own + others], axis=1), level)
        rows = pd.MultiIndex.from_product(
            [self.baseline.times, ["own", "others", "all"]], names=["time", "part"]
        )
        return pd.DataFrame(cells.reshape(3, -1).T, rows, ["value", "lower", "upper"]).reset_index()

    def population(self, level: float = 0.9, *, above: Any = None, by: Any = None) -> pd.DataFrame:
        """The change in the posts' mean, share and spread, as `Forecast.population` gives them."""
        panel, joint = self.baseline.panel, self.baseline.joint
        line = line_of(panel, above)
        groups = groups_of(panel, by)
        spreads = joint.population(tails(level), list(groups.values()), line)[:, 0, 2]
        held = self.intervention.held
        changes = np.empty((len(groups), 3, self.baseline.horizon, len(self.left_alone.rules)))
        for step, (marginal, means) in enumerate(
            zip(joint.marginals(), self._means(), strict=True)
        ):
            shares, variances = marginal.if_moved(means, line)
            shares[1:, held.index] = held > line + JUST_ABOVE
            variances[1:, held.index] = 0
            for cells, users, spread in zip(changes, groups.values(), spreads, strict=True):
                weights = joint.rates[users] / joint.rates[users].sum()
                mean = means[:, users] @ weights
                share = shares[:, users] @ weights
                variance = (variances[:, users] + (means[:, users] - mean[:, None]) ** 2) @ weights
                widening = np.sqrt((variance + 1e-14) / (variance[0] + 1e-14))
                measures = np.array([mean, share, spread[step] * widening])
                cells[:, step] = measures[:, 1:] - measures[:, :1]
        tables = {
            group: _with_interval(cells, level)
            for group, cells in zip(groups, changes, strict=True)
        }
        return as_table(panel, self.baseline.times, tables, is_change=True)

    def summary(self) -> pd.Series:
        facts = {"influence": self.influence.verdict()}
        if not self.influence.found:
            facts["influence"] += " Any change in other people is in doubt."
        for users in self.held, self.moved:
            for opinion, same in users.groupby(users):
                facts[f"{users.name} {opinion:g}"] = first_few(same.index)
        names = {
            "all": f"change in the mean after {self.baseline.horizon} steps",
            "own": "from those people's own change",
            "others": "from everyone else's",
        }
        last = self.parts().tail(3).set_index("part")
        for part, name in list(names.items())[: 3 if len(self.held) or len(self.moved) else 1]:
            value, lower, upper = last.loc[part, ["value", "lower", "upper"]]
            facts[name] = f"{value:+z.3g}"
            if upper - lower > 1e-9:
                facts[name] += f" (90% interval {lower:+z.3g} to {upper:+z.3g})"
        return pd.Series(facts, name="what if")

    def _means(self) -> Iterator[np.ndarray]:
        """For each step, users' expected posts: first the baseline's, and then each draw's."""
        horizon = self.baseline.horizon
        changed = self.intervention.on(self.left_alone)
        pairs = zip(self.left_alone.run(horizon), changed.run(horizon), strict=True)
        steps = (step for before, after in pairs for step in (after - before).swapaxes(0, 1))
        held = self.intervention.held
        for baseline, change in zip(self.baseline.prediction.mean[:horizon], steps, strict=True):
            means = np.vstack([baseline, (baseline + change).clip(0, 1)], dtype=float)
            means[1:, held.index] = held
            yield means

    @cached_property
    def _changes(self) -> tuple[np.ndarray, np.ndarray]:
        return self._split(self._means())

    def _split(self, steps: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each user's expected change; and the two parts of the mean's, × horizon × draws."""
        rates = self.baseline.past.rates + 1e-9
        named = self.intervention.held.index.union(self.intervention.moved.index)
        is_named = np.isin(np.arange(len(rates)), named)
        weights = np.array([is_named, ~is_named]) * rates / rates.sum()
        by_user, parts = [], []
        for means in steps:
            changes = means[1:] - means[0]
            by_user.append(changes.mean(axis=0))
            parts.append(weights @ changes.T)
        return np.array(by_user), np.stack(parts, axis=1)

    def _by_user(self, opinions: pd.Series, name: str) -> pd.Series:
        panel = self.baseline.panel
        users = panel.nodes[opinions.index].rename("user")
        return pd.Series(panel.from_unit(opinions.to_numpy()).round(12), users, name=name)

    def _repr_html_(self) -> str:
        return summary_html(self.summary())

    def __repr__(self) -> str:
        (_, verdict), *facts = self.summary().items()
        return "\n".join([verdict, *(f"  {name}: {fact}" for name, fact in facts)])


def _with_interval(draws: np.ndarray, level: float) -> np.ndarray:
    """The mean over the last axis, and an interval that holds it, stacked first."""
    value = draws.mean(axis=-1)
    lower, upper = np.quantile(draws, tails(level), axis=-1)
    return np.stack([value, np.minimum(lower, value), np.maximum(upper, value)])


def holding(rule: Any, is_held: np.ndarray) -> Rule:
    """The rule, but with some users kept at their anchors."""
    stubbornness = np.where(is_held, 1, rule.stubbornness)
    return replace(rule, stubbornness=stubbornness, noise=np.where(is_held, 0, rule.noise))


def _opinions(panel: Panel, given: Any, argument: str) -> pd.Series:
    """A mapping from users to opinions, as one from positions to values on [0, 1]."""
    if not isinstance(given := {} if given is None else given, Mapping | pd.Series):
        raise TypeError(
            f'{argument} must map users to opinions, as {{"ann": 1}} does, got {given!r:.80}'
        )
    low, high = panel.scale
    given = dict(given.items())
    for user, value in given.items():
        if not (isinstance(value, Real) and low <= float(value) <= high):
            raise ValueError(
                f"{argument} puts {user!r} at {value!r}; choose from {low:g} to {high:g}"
            )
    values = np.array(list(given.values()), dtype=float)
    return pd.Series((values - low) / (high - low), positions(panel, list(given), argument))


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
