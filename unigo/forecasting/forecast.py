"""The main job: a panel in, and a forecast with intervals out."""

from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from unigo.checks import probability, require_memory, whole_number
from unigo.data.panel import Panel, checked_values, summary_html
from unigo.data.population import as_table, groups_of, line_of, posting_rates
from unigo.data.steps import spelled
from unigo.dynamics.streams import Stream
from unigo.forecasting.forecasters import find_forecaster
from unigo.forecasting.prediction import Past, Prediction
from unigo.forecasting.together import Together
from unigo.reading.cells import save_csv

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """What each user would post at each later step, in the panel's own ids, times and units."""

    panel: Panel
    model: str
    prediction: Prediction
    seed: int = 0

    @property
    def times(self) -> pd.Index:
        return self.panel.future(len(self.prediction.mean))

    @property
    def mean(self) -> pd.DataFrame:
        """The expected opinion, horizon × nodes."""
        return self._label(self.prediction.mean)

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
        return self._label(self.prediction.quantile(probability(level)))

    def interval(self, level: float = 0.9) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The lower and upper ends of the range that holds a post with probability `level`."""
        lower, upper = self.prediction.interval(probability(level))
        return self._label(lower), self._label(upper)

    def samples(self, draws: int) -> np.ndarray:
        """Joint futures, draws × horizon × nodes, in which users share shocks as they have done."""
        cells = whole_number("draws", draws) * self.prediction.mean.size
        require_memory(
            24 * cells + 100 * self.prediction.mean.size, f"{draws:,} draws", "take fewer"
        )
        together, rng = (
            Together(self.panel.unit_values(), self._rates),
            Stream.SAMPLES.generator(self.seed),
        )
        return self.panel.from_unit(together.samples(self.prediction, draws, rng))

    def population(self, level: float = 0.9, *, above: Any = None, by: Any = None) -> pd.DataFrame:
        """Where the posts to come are heading: rows of time, measure, value, lower, upper.

        The measures are their mean, the share of them above the scale's middle (or `above`), and
        their spread, as a standard deviation. `by` maps users to groups, and adds a group column.
        """
        past, line = self.panel.unit_values(), line_of(self.panel, above)
        levels = (1 + probability(level) * np.array([0, -1, 1])) / 2
        groups = {
            group: Together(past[:, users], self._rates[users], line).quantiles(
                self.prediction.of(users), levels
            )
            for group, users in groups_of(self.panel, by).items()
        }
        return as_table(self.panel, self.times, groups)

    @cached_property
    def _rates(self) -> np.ndarray:
        return posting_rates(self.panel.values)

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
        times = self.times
        facts = {
            "data": self.panel.name,
            "users": len(self.panel.nodes),
            "horizon": f"{len(times)} steps, {spelled(times[0])} to {spelled(times[-1])}",
            "model": self.model,
            "uses": ", ".join(
                f"{name} {share:.0%}" for name, share in self.weights.items() if share >= 0.005
            ),
        }
        return pd.Series(facts, name="forecast", dtype=object)

    def _label(self, values: np.ndarray) -> pd.DataFrame:
        return self.panel.label(self.panel.from_unit(values), self.times)

    def _repr_html_(self) -> str:
        return summary_html(self.summary())

    def __repr__(self) -> str:
        return "Forecast({data!r}: {users} users, {horizon}; uses {uses})".format(**self.summary())


def past_of(panel: Panel, seed: int, device: str | None) -> Past:
    """The panel as forecasters take it, checked."""
    values, seed = checked_values(panel), whole_number("seed", seed, least=0)
    return Past(values, panel.adjacency, seed, device, panel.changes)


def forecast(
    panel: Panel,
    horizon: int = 90,
    *,
    model: Any = "auto",
    seed: int = 0,
    device: str | None = None,
) -> Forecast:
    """Forecast every user's opinion for the `horizon` steps after the panel's last.

    model: "auto" combines the next five by a backtest inside the history: "unigo-posts", "rule",
        "last", "own-mean" and "population-mean". "unigo" is the paper's. A `Fit`, a `Rule`, a
        checkpoint's path, a trained model or your own function (docs/forecasting.md) also does.
    device: "cpu" or "cuda". Left out, a GPU is used if there is one.
    """
    horizon, past = whole_number("horizon", horizon), past_of(panel, seed, device)
    name, forecaster = find_forecaster(model, panel.nodes, device)
    job = f"a forecast of {horizon:,} steps × {len(panel.nodes):,} users"
    require_memory(32 * horizon * len(panel.nodes), job, "shorten the horizon")
    return Forecast(panel, name, forecaster(past, horizon), past.seed)
