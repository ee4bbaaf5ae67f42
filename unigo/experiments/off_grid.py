"""The default forecast on simulated runs whose graphs and parameters no model was trained on."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from unigo import metrics
from unigo.datasets.grid import GraphSetting
from unigo.datasets.windows import STEPS_IN, STEPS_OUT
from unigo.dynamics.communities import by_community
from unigo.dynamics.outcomes import outcome
from unigo.dynamics.rule import PerNode, Rule
from unigo.dynamics.simulation import simulate
from unigo.dynamics.streams import Stream
from unigo.experiments.jobs import Jobs, Result, digest
from unigo.forecasting.combination import auto
from unigo.forecasting.naive import last
from unigo.forecasting.neural import from_model
from unigo.forecasting.prediction import Forecaster, Past
from unigo.forecasting.rollout import knowing, rule
from unigo.models.catalogue import load_model
from unigo.parallel import Workers

FAMILIES = ["HK", "HK by node", "HK by community", "HK + noise", "FJ + noise", "FJ + HK + noise"]
STILL_MOVING_AT = 20


def check(unigo: Path, network: Path, runs: int, folder: Path, workers: Workers) -> list[Result]:
    """Score the two weights files, and the forecasts that need none, on `runs` runs."""
    paths = [unigo.absolute(), network.absolute()]
    jobs = Jobs(paths, digest(path.read_bytes() for path in paths), folder, workers)
    return jobs.run(off_grid_run, [{"number": number} for number in range(runs)])


def off_grid_run(checkpoints: Sequence[Path], _: Path, number: int) -> Result:
    """One run of a family. Noise-free runs are drawn again until they are still moving."""
    rng = np.random.default_rng([Stream.OFF_GRID.value, number])
    family = FAMILIES[number % len(FAMILIES)]
    while True:
        nodes, seed = int(rng.integers(400, 1800)), int(rng.integers(2**31))
        kind = rng.choice(["BA", "WS", "ER"], p=[0.4, 0.4, 0.2])
        p = rng.uniform(4, 16) / nodes if kind == "ER" else rng.uniform(0.05, 0.35)
        graph = GraphSetting(kind, nodes, int(rng.integers(2, 7)) + 2 * (kind == "WS"), p).draw(
            seed
        )
        middle = rng.uniform(0.12, 0.38)
        confidence: PerNode = middle if "HK" in family else np.inf
        if "by" in family:
            draws = rng.uniform(middle - 0.1, middle + 0.1, nodes)
            confidence = draws if "node" in family else by_community(graph, draws[:5].tolist())
        stubbornness, noise = rng.uniform(0.2, 0.75), rng.uniform(0.03, 0.27)
        true = Rule(stubbornness * ("FJ" in family), confidence, noise * ("noise" in family))
        panel = simulate(graph, true, STEPS_IN + STEPS_OUT - 1, seed=seed)
        if (outcome(panel).converged_at or np.inf) > STILL_MOVING_AT:
            break
    unigo, network = (partial(from_model, load_model(path)) for path in checkpoints)
    forecasters: dict[str, Forecaster] = {
        "last": last,
        "unigo": unigo,
        "rule": rule,
        "auto": partial(auto, network=network),
        "floor": partial(knowing, true),
    }
    past, truth = Past(panel.values[:STEPS_IN], panel.adjacency), panel.values[STEPS_IN:]
    errors = {name: metrics.mse(f(past, STEPS_OUT).mean, truth) for name, f in forecasters.items()}
    return {"family": family, "errors": errors}


def off_grid_table(results: Sequence[Result]) -> pd.DataFrame:
    """Mean MSE × 10⁻³ for each family, for noisy and noise-free runs, and for all."""
    runs = 1000 * pd.DataFrame([r["errors"] for r in results], [r["family"] for r in results])
    kinds = np.where(runs.index.str.contains("noise"), "all noisy", "all noise-free")
    groups = runs.index, kinds, np.full(len(runs), "all")
    return pd.concat(runs.groupby(group, sort=False).mean() for group in groups).rename_axis("runs")
