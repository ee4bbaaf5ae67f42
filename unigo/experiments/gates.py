"""What `unigo-gated` learns, and how far that carries to rules that it has never seen."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import torch

from unigo.data.panel import Panel
from unigo.datasets.windows import STEPS_IN, STEPS_OUT, window
from unigo.dynamics.rule import Deffuant, Rule
from unigo.dynamics.simulation import simulate
from unigo.metrics import mse
from unigo.models.base import Batch, Model
from unigo.models.catalogue import build
from unigo.models.devices import torch_threads
from unigo.models.gated import BINS
from unigo.plots.style import BLUE, GREY, grid
from unigo.training import Schedule, train

GAPS = pd.Index((np.arange(BINS + 1) + 0.5) / BINS, name="gap")
# UniSyn has self weight 1, stubbornness from 0.3 to 0.7, and confidence in tenths up to 0.5.
UNSEEN_RULES: dict[str, Rule | Deffuant] = {
    "HK, confidence 0.25": Rule(confidence=0.25),
    "FJ + HK + noise, stubbornness 0.15": Rule(0.15, 0.35, 0.08),
    "HK, self weight 0": Rule(confidence=0.25, self_weight=0),
    "HK with jumps": Rule(confidence=0.25, jump=0.02),
    "slow HK, self weight 10": Rule(confidence=0.25, self_weight=10),
    "slow HK, self weight 100": Rule(confidence=0.25, self_weight=100),
    "slow DeGroot, self weight 100": Rule(self_weight=100),
    "Deffuant, rate 0.5": Deffuant(0.25, 0.5),
    "slow Deffuant, rate 0.05": Deffuant(0.25, 0.05),
}


def on_unseen_rules(models: Mapping[str, Sequence[Model]], runs: int) -> pd.DataFrame:
    """MSE × 10⁻³ by rule, as a mean over runs on new graphs and over each name's models."""
    rows = []
    for seed in range(runs):
        hubs = nx.barabasi_albert_graph(400, 3, seed=seed)
        graph = nx.watts_strogatz_graph(400, 6, 0.2, seed=seed) if seed % 2 else hubs
        for name, rule in UNSEEN_RULES.items():
            run = simulate(graph, rule, STEPS_IN + STEPS_OUT - 1, seed=seed)
            past, truth = run.values[:STEPS_IN], run.values[STEPS_IN:]
            errors = {
                label: np.mean([mse(m.outlook(past, run.adjacency).mean, truth) for m in seeds])
                for label, seeds in models.items()
            }
            rows.append({"rule": name, "last": np.mean((truth - past[-1]) ** 2)} | errors)
    return 1000 * pd.DataFrame(rows).groupby("rule", sort=False).mean()


def update_costs(models: Sequence[str], updates: int) -> pd.DataFrame:
    """Milliseconds of one CPU core for an update, on a graph of 13,000 directed edges."""
    run = simulate(nx.barabasi_albert_graph(2200, 3, seed=0), Rule(0, 0.3, 0.1), 99)
    examples, costs = [window(run.values, run.adjacency, STEPS_IN, len(run.values))], {}
    for name in [models[0], *models]:  # the first pass only warms torch up
        network, began = build(name), time.process_time()
        schedule = Schedule(updates, rounds=1)
        train(network, lambda _: examples, examples, schedule, device="cpu", progress_bar=False)
        costs[name] = 1000 * (time.process_time() - began) / updates
    return pd.Series(costs).rename_axis("model").to_frame("milliseconds")


@torch.no_grad()
@torch_threads()
def gate_on(model: Any, run: Panel) -> pd.Series:
    """The weight that the mean node gives to each gap, as read from a run's first 10 steps."""
    example = window(run.values, run.adjacency, STEPS_IN, STEPS_IN)
    gate = model.infer(Batch([example], next(model.parameters()).device)).gate.mean(0)
    return pd.Series(gate.cpu().numpy(), GAPS)


def gates_by_confidence(model: Model, bounds: Sequence[float]) -> pd.DataFrame:
    """A column for each true bound: the gate that `model` reads from an HK run with that bound."""
    graph = nx.barabasi_albert_graph(500, 4, seed=0)
    runs = {bound: simulate(graph, Rule(confidence=bound), STEPS_IN - 1) for bound in bounds}
    return pd.DataFrame({bound: gate_on(model, run) for bound, run in runs.items()})


def draw_all_gates(model: Any) -> Any:
    """The gates among which a model chooses."""
    (ax,) = grid(1, 1, figsize=(5.4, 2.6))
    ax.plot(GAPS, model.gates().detach().cpu().numpy(), color=BLUE, alpha=0.7)
    ax.set(xlim=(0, 0.7), xlabel="gap in opinion", ylabel="weight of a tie")
    return ax


def draw_gates(gates: pd.DataFrame) -> list:
    """Each column of `gates_by_confidence` over the true rule."""
    panels = grid(1, gates.shape[1], sharey=True, figsize=(2.1 * gates.shape[1], 2.4))
    for ax, (bound, gate) in zip(panels, gates.items(), strict=True):
        ax.fill_between([0, bound], 1, color=GREY, alpha=0.3, lw=0, label="the rule")
        ax.plot(gate, color=BLUE, label="learned")
        ax.set(xlim=(0, 0.7), ylim=(0, 1.05), xlabel="gap in opinion", title=f"confidence {bound}")
    panels[0].set_ylabel("weight of a tie")
    panels[0].legend(loc="upper right")
    return panels
