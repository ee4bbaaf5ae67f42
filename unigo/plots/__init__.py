"""Figures. Each function takes axes, or makes them, and returns them."""

from unigo.plots.dynamics import animation, loss_surface, runs
from unigo.plots.fits import effect, held, leaders
from unigo.plots.forecasts import population, population_table, users
from unigo.plots.opinions import network, posts, trajectories
from unigo.plots.scores import backtest, bars, differences, lines
from unigo.plots.style import grid, use_style

__all__ = [
    "animation",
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
    "trajectories",
    "use_style",
    "users",
]
