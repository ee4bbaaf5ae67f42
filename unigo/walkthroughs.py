"""The pieces that the two walkthroughs use."""

import io
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from unigo.data.graphs import as_adjacency
from unigo.data.panel import Panel
from unigo.datasets.windows import STEPS_IN, STEPS_OUT, Example, window
from unigo.dynamics.outcomes import outcome, with_outcomes
from unigo.dynamics.rule import Rule
from unigo.dynamics.simulation import simulate, sweep
from unigo.forecasting.forecast import forecast
from unigo.metrics import mse
from unigo.plots.opinions import trajectories

GRAPHS = {
    "random": lambda people: nx.gnp_random_graph(people, 0.2, seed=0),
    "small world": lambda people: nx.watts_strogatz_graph(people, 8, 0.1, seed=0),
    "hubs": lambda people: nx.barabasi_albert_graph(people, 4, seed=0),
    "two circles": lambda people: nx.planted_partition_graph(2, people // 2, 0.3, 0.005, seed=0),
}


def phases(graph: Any, stubbornness: Sequence[float], confidence: Sequence[float]) -> pd.DataFrame:
    """How each rule ends, from one sweep: a row per stubbornness, and a column per confidence."""
    rules = [Rule(*pair) for pair in product(stubbornness, confidence)]
    states = np.array([outcome(run).state for run in sweep(graph, rules, 100)])
    rows, columns = (
        pd.Index(stubbornness, name="stubbornness"),
        pd.Index(confidence, name="confidence"),
    )
    return pd.DataFrame(states.reshape(len(rows), -1), rows, columns)


def dirichlet_energy(graph: Any, states: np.ndarray) -> np.ndarray:
    """The mean squared difference across a tie, for each row of a steps × nodes array."""
    ties = as_adjacency(graph)[0].tocoo()
    return np.average((states[:, ties.row] - states[:, ties.col]) ** 2, axis=1, weights=ties.data)


def side_by_side(**rows: Any) -> pd.DataFrame:
    """Each person's value by each method, as a row per method."""
    values = {name: np.asarray(row, dtype=float) for name, row in rows.items()}
    return pd.DataFrame(values).rename_axis("person").T.round(5)


def by_opinion(stages: dict[str, np.ndarray], opinions: np.ndarray) -> dict[str, np.ndarray]:
    """UniGO's stages, with nodes and supernodes ordered from low opinion to high."""
    assignment = stages["assignment"]
    order = np.argsort(opinions @ assignment / assignment.sum(axis=0))
    return stages | {
        "assignment": assignment[np.argsort(opinions)][:, order],
        "skeleton": stages["skeleton"][order][:, order],
        "evolved": stages["evolved"][order],
    }


def random_runs(count: int, seed: int) -> list[Panel]:
    """Runs of 100 rows on small graphs with hubs. Half have stubbornness, and half have noise."""
    rng, runs = np.random.default_rng(seed), []
    for number in range(count):
        stubbornness, noise = rng.uniform(0, [0.7, 0.15]) * rng.integers(2, size=2)
        rule = Rule(stubbornness, rng.uniform(0.1, 0.4), noise)
        graph = nx.barabasi_albert_graph(60, 3, seed=seed + number)
        runs.append(simulate(graph, rule, STEPS_IN + STEPS_OUT - 1, seed=seed + number))
    return runs


def as_examples(runs: Sequence[Panel]) -> list[Example]:
    """The first 10 steps of each run in, and the rest out."""
    return [window(run.values, run.adjacency, STEPS_IN, len(run.values)) for run in runs]


def errors_on(runs: Sequence[Panel], models: Mapping[str, Any]) -> pd.Series:
    """Each model's MSE × 10⁻³ when it forecasts the runs from their first 10 steps."""

    def error(model: Any, run: Panel) -> float:
        predicted = forecast(run.until(STEPS_IN), STEPS_OUT, model=model).mean
        return 1000 * mse(predicted, run.values[STEPS_IN:])

    means = {name: np.mean([error(model, run) for run in runs]) for name, model in models.items()}
    return pd.Series(means, name="mse").rename_axis("model")


def snapshot(
    graph: str, people: int, stubbornness: float, confidence: float, noise: float
) -> bytes:
    """One of the explorer's figures, as PNG."""
    panel = simulate(GRAPHS[graph](people), Rule(stubbornness, confidence, noise), 50)
    # Fixed margins, since laying out takes longer than drawing.
    figure, image = Figure((5.4, 3.2)), io.BytesIO()
    figure.subplots_adjust(0.12, 0.16, 0.98, 0.85)
    (title,) = with_outcomes({graph: panel})
    trajectories(panel, figure.add_subplot(), title)
    figure.savefig(image, format="png", dpi=100)
    return image.getvalue()


def explorer() -> Any:
    """Sliders for the rule and the graph, above a figure that follows them."""
    import ipywidgets as widgets

    controls = {
        "graph": widgets.SelectionSlider(options=list(GRAPHS)),
        "people": widgets.IntSlider(100, min=20, max=300, step=20),
        "stubbornness": widgets.FloatSlider(0, min=0, max=1, step=0.01),
        "confidence": widgets.FloatSlider(0.23, min=0, max=1, step=0.01),
        "noise": widgets.FloatSlider(0, min=0, max=0.3, step=0.01),
    }
    # An image, not an Output widget, which would swallow errors and can hang a headless run.
    image = widgets.Image(format="png", width=540)

    def redraw(_: Any = None) -> None:
        image.value = snapshot(**{name: control.value for name, control in controls.items()})

    for name, control in controls.items():
        control.description, control.continuous_update = name, False
        control.style.description_width = "7em"
        control.observe(redraw, "value")
    redraw()
    return widgets.VBox([*controls.values(), image])
