"""The main job: a panel in, and a forecast with intervals out."""

from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from unigo.checks import probability, require_memory, tails, whole_number, within_memory
from unigo.data.panel import Panel, checked_values, summary_html
from unigo.data.population import as_table, groups_of, line_of
from unigo.data.steps import spelled
from unigo.dynamics.streams import Stream
from unigo.forecasting.combination import joint_of
from unigo.forecasting.forecasters import find_forecaster
from unigo.forecasting.joint import Joint
from unigo.forecasting.prediction import Past, Prediction
from unigo.reading.cells import save_csv

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """What each user would post at each later step, in the panel's own ids, times and units."""

    panel: Panel
    model: str
    horizon: int
    past: Past
    prediction: Prediction

    @cached_property
    def joint(self) -> Joint:
        """The one distribution from which all but the mean is read, on the 0 to 1 scale."""
        return joint_of(self.prediction, self.past, self.horizon)

    @property
    def times(self) -> pd.Index:
        return self.panel.future(self.horizon)

    @property
    def mean(self) -> pd.DataFrame:
        """The expected opinion, horizon × nodes."""
        return self._label(self.prediction.mean[: self.horizon])

    @property
    def weights(self) -> dict[str, float]:
        """The forecasters that this forecast used, and the share of each."""
        return self.prediction.weights or {self.model: 1.0}

    @property
    def parameters(self) -> pd.DataFrame:
        """The fitted stubbornness, confidence and noise, on [0, 1], if a rule was used.

        There is a row for each user. The table's heading says whether the rows are their own.
        """
        table = pd.DataFrame(self.prediction.parameters, self.panel.nodes.rename("user"))
        return table.rename_axis(columns=self.prediction.remark or None)

    def quantile(self, level: float) -> pd.DataFrame:
        """The value that a post falls below with probability `level`, horizon × nodes."""
        return self._posts(self.joint.quantiles(np.array([probability(level)]))[0])

    def interval(self, level: float = 0.9) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The lower and upper ends of the range that holds a post with probability `level`.

        On a rating scale the ends are answers, so the range holds at least that share.
        """
        lower, upper = self.joint.holding_the_mean(*self.joint.quantiles(tails(level)))
        return self._posts(lower), self._posts(upper)

    def samples(self, draws: int) -> np.ndarray:
        """Joint futures, draws × horizon × nodes, in which users share shocks as they have done."""
        cells = whole_number("draws", draws) * (self.horizon + 8) * len(self.panel.nodes)
        require_memory(24 * cells, f"{draws:,} draws", "take fewer")
        rng = Stream.SAMPLES.generator(self.past.seed)
        return self._in_units(self.joint.samples(draws, rng))

    def probabilities(self) -> pd.DataFrame:
        """On a rating scale, each user's chance of each answer: time, user, answer, probability."""
        if not self.panel.answers:
            raise ValueError(
                "probabilities are for rating scales, of at most 11 evenly spaced answers; for "
                "this panel, use interval(), quantile() or population(above=)"
            )
        axes = [self.times, self.panel.nodes, self.panel.answers]
        cells = self.horizon * len(self.panel.nodes) * self.past.answers
        require_memory(64 * cells, f"a table of {cells:,} chances", "shorten the horizon")
        chances = np.array([marginal.values.T for marginal in self.joint.marginals()], float)
        chances /= chances.sum(axis=2, keepdims=True)
        rows = pd.MultiIndex.from_product(axes, names=["time", "user", "answer"])
        return pd.Series(chances.ravel(), rows, name="probability").reset_index()

    def population(self, level: float = 0.9, *, above: Any = None, by: Any = None) -> pd.DataFrame:
        """Where the posts to come are heading: rows of time, measure, value, lower, upper.

        The measures are their mean, the share of them above the scale's middle (or `above`), and
        their spread, as a standard deviation. `by` is a column of `panel.people`, or maps users to
        groups, and adds a group column.
        """
        groups = groups_of(self.panel, by)
        found = self.joint.population(
            tails(level), list(groups.values()), line_of(self.panel, above)
        )
        found[:, 1] = np.minimum(found[:, 1], found[:, 0])
        found[:, 2] = np.maximum(found[:, 2], found[:, 0])
        return as_table(self.panel, self.times, dict(zip(groups, found, strict=True)))

    def appended(self) -> Panel:
        """The panel with the forecast mean as its next steps, to plot as one."""
        values = np.vstack([self.panel.values, self.mean])
        return replace(self.panel, values=values, times=self.panel.times.append(self.times))

    def to_frame(self, level: float = 0.9) -> pd.DataFrame:
        """A row for each time and user: time, user, mean, lower, upper."""
        tables = zip(("mean", "lower", "upper"), (self.mean, *self.interval(level)), strict=True)
        times, users = self.times, self.panel.nodes
        cells = {
            "time": times.repeat(len(users)),
            "user": users[np.tile(np.arange(len(users)), len(times))],
        }
        return pd.DataFrame(cells | {name: table.to_numpy().ravel() for name, table in tables})

    def to_csv(self, path: str | PathLike[str], level: float = 0.9) -> None:
        """Save `to_frame`. An id that a spreadsheet would run as a formula gains an apostrophe."""
        save_csv(self.to_frame(level), path, float_format="%.7g")

    def plot(self, ax: "Axes | None" = None, *, measure: str | None = None) -> "Axes":
        """Draw the population's past and forecast: its "mean", "share" or "spread".

        Left out, it is the mean, or the share where most posts sit at the scale's ends.
        """
        from unigo import plots

        return plots.population(self, ax, measure=measure)

    def summary(self) -> pd.Series:
        first, last = map(spelled, self.times[[0, -1]])
        span = f"{self.horizon} steps, {first} to {last}" if self.horizon > 1 else f"1 step, {last}"
        facts = {
            "data": self.panel.name,
            "users": len(self.panel.nodes),
            "horizon": span,
            "model": self.model,
            "uses": ", ".join(
                f"{name} {share:.0%}" for name, share in self.weights.items() if share >= 0.005
            ),
        }
        return pd.Series(facts, name="forecast", dtype=object)

    def _label(self, values: np.ndarray) -> pd.DataFrame:
        return self.panel.label(self.panel.from_unit(values), self.times)

    def _posts(self, values: np.ndarray) -> pd.DataFrame:
        return self.panel.label(self._in_units(values), self.times)

    def _in_units(self, posts: np.ndarray) -> np.ndarray:
        """Posts on [0, 1] in the panel's units. An answer is then the panel's own, to the bit."""
        if not self.panel.answers:
            return self.panel.from_unit(posts)
        return np.take(self.panel.answers, np.rint(posts * (self.past.answers - 1)).astype(int))

    def _repr_html_(self) -> str:
        return summary_html(self.summary())

    def __repr__(self) -> str:
        return "Forecast({data!r}: {users} users, {horizon}; uses {uses})".format(**self.summary())


def past_of(panel: Panel, seed: int, device: str | None) -> Past:
    """The panel as forecasters take it, checked."""
    values, seed = checked_values(panel), whole_number("seed", seed, least=0)
    return Past(values, panel.adjacency, seed, device, panel.changes, len(panel.answers or ()))


@within_memory("the forecast")
def forecast(
    panel: Panel,
    horizon: int = 90,
    *,
    model: Any = "auto",
    seed: int = 0,
    device: str | None = None,
) -> Forecast:
    """Forecast every user's opinion for the `horizon` steps after the panel's last.

    model: "auto" combines "unigo-posts" and "rule". "last", "own-mean" and "population-mean" are
        the naive forecasts, and "unigo" is the paper's. A `Fit`, a `Rule`, a checkpoint's path, a
        trained model or your own function (docs/forecasting.md) also does.
    device: "cpu" or "cuda". Left out, a GPU is used if there is one.
    """
    horizon, past = whole_number("horizon", horizon), past_of(panel, seed, device)
    name, forecaster = find_forecaster(model, panel.nodes, device)
    job = f"a forecast of {horizon:,} steps × {len(panel.nodes):,} users"
    require_memory(
        (32 * horizon + 2500) * len(panel.nodes) + 32 * panel.values.size,
        job,
        "shorten the horizon, or use fewer users",
    )
    return Forecast(panel, name, horizon, past, forecaster(past, horizon))
