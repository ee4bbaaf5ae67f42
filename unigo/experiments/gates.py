"""The gates that `unigo-gated` infers, beside the bounded confidence that made the data."""

from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import torch
from matplotlib.axes import Axes

from unigo.datasets.windows import STEPS_IN, window
from unigo.dynamics.rule import Rule
from unigo.dynamics.simulation import simulate
from unigo.models.base import Batch
from unigo.models.devices import torch_threads
from unigo.models.gated import BINS
from unigo.plots.style import BLUE, GREY, grid

GAPS = pd.Index((np.arange(BINS + 1) + 0.5) / BINS, name="gap")


@torch.no_grad()
@torch_threads()
def gates_by_confidence(model: Any, bounds: Sequence[float]) -> pd.DataFrame:
    """A column for each true bound: the nodes' mean gate, inferred from 10 steps of an HK run."""
    graph = nx.barabasi_albert_graph(500, 4, seed=0)
    gates = {}
    for bound in bounds:
        run = simulate(graph, Rule(confidence=bound), STEPS_IN - 1)
        example = window(run.values, run.adjacency, STEPS_IN, STEPS_IN)
        batch = Batch([example], next(model.parameters()).device)
        gates[bound] = model.infer(batch).gate.mean(0).cpu().numpy()
    return pd.DataFrame(gates, GAPS)


def draw_gates(gates: pd.DataFrame) -> list[Axes]:
    """Each column of `gates_by_confidence` over the true rule."""
    panels = grid(1, gates.shape[1], sharey=True, figsize=(2.1 * gates.shape[1], 2.4))
    for ax, (bound, gate) in zip(panels, gates.items(), strict=True):
        ax.fill_between([0, bound], 1, color=GREY, alpha=0.3, lw=0, label="the rule")
        ax.plot(gate, color=BLUE, label="learned")
        ax.set(xlim=(0, 0.7), ylim=(0, 1.05), xlabel="gap in opinion", title=f"confidence {bound}")
    panels[0].set_ylabel("weight of a tie")
    panels[0].legend(loc="upper right")
    return panels
