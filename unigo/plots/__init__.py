"""Figures. Each function takes axes, or makes them, and returns them."""

from unigo.plots.dynamics import animation, loss_surface, runs
from unigo.plots.fits import effect, held, leaders, targets
from unigo.plots.forecasts import answers, answers_table, population, population_table, users
from unigo.plots.opinions import network, posts, trajectories
from unigo.plots.scores import backtest, bars, differences, lines
from unigo.plots.style import grid, use_style

__all__ = [
    "animation",
    "answers",
    "answers_table",
    "backtest",
    "bars",
    "differences",
    "effect",
    "grid",
    "held",
    "leaders",
    "lines",
    "loss_surface",
    "network",
    "population",
    "population_table",
    "posts",
    "runs",
    "targets",
    "trajectories",
    "use_style",
    "users",
]
