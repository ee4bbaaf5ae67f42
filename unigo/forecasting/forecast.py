"""The main job: a panel in, and a forecast with intervals out."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from unigo.checks import require_memory, whole_number
from unigo.data.panel import Panel, checked_values, summary_html
from unigo.forecasting.forecasters import find_forecaster
from unigo.forecasting.prediction import Past, Prediction
from unigo.reading.cells import save_csv

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """What each user would post at each later step, in the panel's own ids, times and units."""

    panel: Panel
    model: str
    prediction: Prediction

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
        """Each user's inferred stubbornness, confidence and noise, on [0, 1], if a rule was used.

        They describe the data. They cannot tell influence from like-minded friends or shared news.
        """
        return pd.DataFrame(self.prediction.parameters, self.panel.nodes.rename("user"))

    def quantile(self, level: float) -> pd.DataFrame:
        """The value that a post falls below with probability `level`, horizon × nodes."""
        return self._label(self.prediction.quantile(_probability(level)))

    def interval(self, level: float = 0.9) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The lower and upper ends of the range that holds a post with probability `level`."""
        lower, upper = self.prediction.interval(_probability(level))
        return self._label(lower), self._label(upper)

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

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the population's past and forecast."""
        from unigo import plots

        return plots.population(self, ax)

    def summary(self) -> pd.Series:
        times = self.times
        facts = {
            "data": self.panel.name,
            "users": len(self.panel.nodes),
            "horizon": f"{len(times)} steps, {times[0]} to {times[-1]}",
            "model": self.model,
            "uses": ", ".join(f"{name} {share:.0%}" for name, share in self.weights.items()),
        }
        return pd.Series(facts, name="forecast", dtype=object)

    def _label(self, values: np.ndarray) -> pd.DataFrame:
        return self.panel.label(self.panel.from_unit(values), self.times)

    def _repr_html_(self) -> str:
        return summary_html(self.summary())

    def __repr__(self) -> str:
        return "Forecast({data!r}: {users} users, {horizon}; uses {uses})".format(**self.summary())


def _probability(level: float) -> float:
    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, as 0.9 does, got {level!r}")
    return float(level)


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

    model: "auto" chooses and blends from the history alone. The others are "unigo" (the paper's),
        "unigo-posts", "rule", "last", "own-mean" and "population-mean". A checkpoint's path or a
        trained model also does.
    device: "cpu" or "cuda". Left out, a GPU is used if there is one.
    """
    horizon, past = whole_number("horizon", horizon), past_of(panel, seed, device)
    name, forecaster = find_forecaster(model, device)
    job = f"a forecast of {horizon:,} steps × {len(panel.nodes):,} users"
    require_memory(32 * horizon * len(panel.nodes), job, "shorten the horizon")
    return Forecast(panel, name, forecaster(past, horizon))
