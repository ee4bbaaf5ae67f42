"""Figures. Each function takes axes, or makes them, and returns them."""

from unigo.plots.benchmarks import benchmark
from unigo.plots.dynamics import (
    animation,
    loss_surface,
    matrix,
    phase_diagram,
    runs,
    supernodes,
)
from unigo.plots.fits import effect, held, influences, leaders
from unigo.plots.forecasts import population, population_table, users
from unigo.plots.opinions import network, posts, trajectories
from unigo.plots.scores import backtest, bars, differences, lines
from unigo.plots.style import grid, use_style

__all__ = [
    "animation",
    "backtest",
    "bars",
    "benchmark",
    "differences",
    "effect",
    "grid",
    "held",
    "influences",
    "leaders",
    "lines",
    "loss_surface",
    "matrix",
    "network",
    "phase_diagram",
    "population",
    "population_table",
    "posts",
    "runs",
    "supernodes",
    "trajectories",
    "use_style",
    "users",
]
