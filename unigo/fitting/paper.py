"""Fit one HK, FJ or HK+FJ rule to a panel (the paper's A.2)."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from unigo.checks import whole_number
from unigo.data.panel import Panel, checked_values, summary_html
from unigo.datasets.windows import first_posts
from unigo.dynamics.rule import Rule
from unigo.dynamics.simulation import LANES, run_rules

FREE_PARAMETERS = {
    "hk": ["confidence"],
    "fj": ["stubbornness"],
    "hk+fj": ["stubbornness", "confidence"],
}
PROFILE_VALUES = np.linspace(0, 1, 201).round(3).tolist()
# Stubbornness can make up for a slightly wrong confidence, so confidence gets the finer grids.
GRID_POINTS = {"stubbornness": 11, "confidence": 41}
GRID_HALF_WIDTHS = [
    {"stubbornness": 0.5, "confidence": 0.5},
    {"stubbornness": 0.2, "confidence": 0.06},
    {"stubbornness": 0.1, "confidence": 0.012},
    {"stubbornness": 0.05, "confidence": 0.003},
    {"stubbornness": 0.01, "confidence": 0.001},
]
AS_GOOD = 1.01  # a loss within 1% of the best fits equally well
CELLS_AT_ONCE = 3e7

Point = Mapping[str, float]


class Halves:
    """A panel's two halves. A rule runs from each user's first opinion in the first half."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.values = checked_values(panel)
        self.middle = len(self.values) // 2
        first, second = np.split(self.values, [self.middle])
        if self.middle < 2 or np.isnan(first).all() or np.isnan(second).all():
            raise ValueError("a fit needs at least 4 steps, and posts in both halves of them")
        self.start = first_posts(first)

    def training_loss(self, points: Sequence[Point]) -> np.ndarray:
        return self._mse(points, 0, self.middle)

    def test_loss(self, points: Sequence[Point]) -> np.ndarray:
        return self._mse(points, self.middle, len(self.values))

    def _mse(self, points: Sequence[Point], begin: int, end: int) -> np.ndarray:
        cells = begin * len(self.start) + np.flatnonzero(~np.isnan(self.values[begin:end]))
        truth = self.values.ravel()[cells].astype(np.float32)
        at_once = int(np.clip(CELLS_AT_ONCE // (end * len(self.start)), 1, 8 * LANES))
        losses = []
        for first in range(0, len(points), at_once):
            rules = [Rule(**point) for point in points[first : first + at_once]]
            runs = run_rules(self.panel.ties, self.panel.nodes, rules, end - 1, self.start, seed=0)
            losses += [np.square(run.take(cells) - truth).mean(dtype=float) for run in runs]
        return np.array(losses)


@dataclass(frozen=True, eq=False, repr=False)
class PaperFit:
    """A rule fitted by the paper's procedure. Errors and confidence are on the [0, 1] scale.

    ranges: for each free parameter, the values that fit within 1% as well, the other held fixed.
    trials: what the Bayesian search tried.
    """

    model: str
    rule: Rule
    train_mse: float
    test_mse: float
    ranges: dict[str, tuple[float, float]]
    trials: pd.DataFrame
    halves: Halves

    @property
    def panel(self) -> Panel:
        return self.halves.panel

    def surface(self, points: int = 41) -> pd.DataFrame:
        """The first half's MSE, with a row per stubbornness and a column per confidence."""
        line = pd.Index(np.linspace(0, 1, whole_number("points", points, least=2)))
        grid = [{"stubbornness": a, "confidence": d} for a, d in product(line, line)]
        losses = self.halves.training_loss(grid).reshape(points, points)
        return pd.DataFrame(losses, line.rename("stubbornness"), line.rename("confidence"))

    def summary(self) -> pd.Series:
        facts = {
            name: f"{getattr(self.rule, name):.3f} (as good: {low:.3f} to {high:.3f})"
            for name, (low, high) in self.ranges.items()
        }
        errors = {
            "first half MSE": f"{self.train_mse:.4g}",
            "second half MSE": f"{self.test_mse:.4g}",
        }
        return pd.Series(facts | errors, name=f"{self.model} on {self.halves.panel.name}")

    def _repr_html_(self) -> str:
        return summary_html(self.summary())

    def __repr__(self) -> str:
        facts = ", ".join(f"{name} {value}" for name, value in self.summary().items())
        return f"PaperFit({self.model!r}: {facts})"


def fit_as_the_paper_does(panel: Panel, model: str, trials: int, seed: int) -> PaperFit:
    """Fit "hk", "fj" or "hk+fj" to the first half's posts, and score it on the second half's.

    Bayesian optimisation proposes a rule in `trials` runs. The loss is rugged in confidence, which
    a Gaussian process smooths over, so grid sweeps then check that rule and refine it.
    """
    names = FREE_PARAMETERS[model]
    halves = Halves(panel)
    tried = _bayesian_search(halves, names, whole_number("trials", trials), seed)
    best = tried.loc[tried.mse.idxmin(), names].to_dict()
    best = _refine_on_grids(halves, best)
    ranges = {name: _flat_range(halves, best, name) for name in names}
    train_mse = float(halves.training_loss([best])[0])
    test_mse = float(halves.test_loss([best])[0])
    return PaperFit(model, Rule(**best), train_mse, test_mse, ranges, tried, halves)


def _bayesian_search(halves: Halves, names: list[str], trials: int, seed: int) -> pd.DataFrame:
    import optuna

    rows = []
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=seed))
        for _ in range(trials):
            trial = study.ask()
            point = {name: trial.suggest_float(name, 0, 1) for name in names}
            loss = float(halves.training_loss([point])[0])
            study.tell(trial, np.log(loss + 1e-9))
            rows.append(point | {"mse": loss})
    finally:
        optuna.logging.set_verbosity(verbosity)
    return pd.DataFrame(rows)


def _refine_on_grids(halves: Halves, best: Point) -> Point:
    """Sweep ever finer grids, each around the best point so far. The first spans all values."""
    centre: Point = dict.fromkeys(best, 0.5)
    for half_widths in GRID_HALF_WIDTHS:
        lines = [
            centre[name] + half_widths[name] * np.linspace(-1, 1, GRID_POINTS[name])
            for name in best
        ]
        points = product(*(np.unique(line.clip(0, 1)).tolist() for line in lines))
        grid = [best, *(dict(zip(best, point, strict=True)) for point in points)]
        best = grid[halves.training_loss(grid).argmin()]
        centre = best
    return best


def _flat_range(halves: Halves, best: Point, name: str) -> tuple[float, float]:
    line = sorted({*PROFILE_VALUES, best[name]})
    losses = halves.training_loss([{**best, name: value} for value in line])
    as_good = np.flatnonzero(losses <= AS_GOOD * losses[line.index(best[name])] + 1e-12)
    return line[as_good[0]], line[as_good[-1]]
