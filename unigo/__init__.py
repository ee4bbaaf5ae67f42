"""Simulate, fit and forecast opinions on a social graph. Arrays are steps × nodes everywhere."""

from unigo import metrics
from unigo.data.panel import Panel
from unigo.datasets.named import load
from unigo.dynamics.communities import by_community, communities
from unigo.dynamics.outcomes import outcome
from unigo.dynamics.rule import Deffuant, Rule
from unigo.dynamics.simulation import simulate, sweep
from unigo.evaluation.scores import evaluate
from unigo.fitting.fit import Fit, fit
from unigo.forecasting.forecast import Forecast, forecast
from unigo.reading.reader import read

__all__ = [
    "Deffuant",
    "Fit",
    "Forecast",
    "Panel",
    "Rule",
    "by_community",
    "communities",
    "evaluate",
    "fit",
    "forecast",
    "load",
    "metrics",
    "outcome",
    "read",
    "simulate",
    "sweep",
]
