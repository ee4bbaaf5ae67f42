"""Tables 2 and 3: every model on one panel."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unigo.data.panel import Panel
from unigo.datasets.windows import STEPS_OUT, carry_forward, window
from unigo.dynamics.streams import Stream
from unigo.evaluation.protocols import PROTOCOLS, Split, evenly
from unigo.evaluation.scores import score
from unigo.experiments.jobs import Jobs, Result, digest
from unigo.experiments.paper import TABLE_3
from unigo.forecasting.backtest import Trial, replay
from unigo.forecasting.forecasters import FORECASTERS
from unigo.forecasting.neural import from_model, weights_file
from unigo.forecasting.prediction import Forecaster, Past
from unigo.models.catalogue import build, load_model
from unigo.parallel import Workers
from unigo.storage import save_arrays
from unigo.training import Schedule, train

# Trained on the panel itself. "unigo-s" starts from nothing, and "unigo-tuned" from pretraining.
TRAINED = "gcn gat gin graphsage sgc odnet ndcn sinn disknet unigo-s unigo-tuned".split()
# Used as they are, with no training on the panel.
READY = ["unigo-c", "unigo", "auto", "last", "own-mean", "population-mean"]
PRETRAINED = {"unigo": "unigo", "unigo-tuned": "unigo", "unigo-c": "unigo-c", "auto": "unigo-posts"}


def panel_jobs(panel: Panel, folder: str | PathLike[str], workers: Workers = -1) -> Jobs:
    values, graph = panel.unit_values(), panel.adjacency
    arrays = values, graph.indptr, graph.indices, graph.data
    return Jobs(
        Past(values, graph), digest(a.astype(float).tobytes() for a in arrays), folder, workers
    )


def compare(
    jobs: Jobs,
    protocol: str,
    updates: int,
    seeds: int,
    origins: int,
    trained: Sequence[str] = TRAINED,
    ready: Sequence[str] = READY,
    rewired: bool = False,
) -> list[Result]:
    """Each trained model gets the same learning-rate search and updates, and all the same test."""

    def settings(model: str, **more: Any) -> dict[str, Any]:
        shared = {"model": model, "protocol": protocol, "origins": origins, "rewired": rewired}
        if model in PRETRAINED:  # so that new weights are scored anew
            shared["weights"] = digest([weights_file(PRETRAINED[model]).read_bytes()])
        return shared | more

    grid = [settings(model, updates=updates) for model in trained]
    results = jobs.tuned(fit_and_score, grid, seeds)
    return results + jobs.run(fit_and_score, [settings(model) for model in ready])


def fit_and_score(
    past: Past,
    checkpoint: Path,
    model: str,
    protocol: str,
    origins: int,
    rewired: bool,
    updates: int = 0,
    learning_rate: float = 0.001,
    seed: int = 0,
    weights: str = "",
) -> Result:
    """Train `model` for `updates`, if any, and score it. `weights` only tells results apart."""
    split, result = PROTOCOLS[protocol](past.values), {}
    adjacency = rewire(past.adjacency, seed) if rewired else past.adjacency
    forecaster: Forecaster
    if updates:
        schedule = Schedule(updates, learning_rate, seed=seed)
        forecaster, result["validation"] = _train(model, split, adjacency, schedule, checkpoint)
    elif model == "unigo-c":
        forecaster = partial(from_model, load_model(weights_file(PRETRAINED[model])))
    else:
        forecaster = FORECASTERS[model]
    starts = evenly(split.test, origins)
    trials = list(replay(forecaster, Past(split.values, adjacency), starts, STEPS_OUT))
    save_arrays(checkpoint.with_suffix(".errors"), _errors(trials, split.values.shape), {})
    return result | score(trials)


def _train(
    name: str, split: Split, adjacency: sparse.csr_array, schedule: Schedule, checkpoint: Path
) -> tuple[Forecaster, float]:
    steps, nodes = split.values.shape
    tied: Mapping[str, Any] = {
        "sinn": {"nodes": nodes, "steps": steps},
        "disknet": {"nodes": nodes, "warm_up": min(3000, 10 * schedule.updates)},
    }
    if name == "unigo-tuned":
        model = load_model(weights_file(PRETRAINED[name]))
    else:
        model = build(name.removesuffix("-s"), seed=schedule.seed, **tied.get(name, {}))
    has_posts = ~np.isnan(split.values).all(axis=1)
    training = [origin for origin in split.training if has_posts[:origin].any()]
    if not training:
        raise ValueError(f"{steps} steps are too few to train on and still validate and test")
    example = cache(partial(window, split.values, adjacency))
    curve = train(
        model,
        lambda rng: [example(int(rng.choice(training)), split.training_end)],
        [example(origin, split.validation_end) for origin in evenly(split.validation, 3)],
        schedule,
        checkpoint=checkpoint,
        prepare=name != "unigo-tuned",
        progress_bar=False,
    )
    return partial(from_model, model), float(curve.validation.min())


def _errors(trials: list[Trial], shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    """Sums of squared errors, and counts of cells: by step and user, and by lead time."""
    by_cell, by_lead = np.zeros((2, *shape), np.float32), np.zeros((2, STEPS_OUT))
    for trial in trials:
        both = np.stack([np.nan_to_num(trial.misses**2), ~np.isnan(trial.truth)])
        by_cell[:, trial.origin : trial.origin + len(trial.truth)] += both
        by_lead[:, : len(trial.truth)] += both.sum(axis=2)
    return {"by_cell": by_cell[:, by_cell[1].any(axis=1)], "by_lead": by_lead}


def rewire(adjacency: sparse.csr_array, seed: int) -> sparse.csr_array:
    """A placebo: a graph of the same shape, with the users dealt to its places at random."""
    order = Stream.PLACEBO.generator(seed).permutation(adjacency.shape[0])
    return adjacency[order][:, order].sorted_indices()


def table_3(panel: Panel) -> pd.DataFrame:
    """Table 3's counts, and A.3's two measures of change as we read them, on [0, 1]."""
    values = panel.unit_values()
    latest = carry_forward(values, before_first=np.nan)
    first = carry_forward(values[::-1], before_first=np.nan)[-1]
    sides = np.sign(latest - 0.5)
    counts = panel.summary()
    facts = {
        "nodes": counts["users"],
        "edges": counts["ties"],
        "messages": (~np.isnan(values)).sum() + panel.notes.get("posts averaged with another", 0),
        "steps": counts["steps"],
        "changes of side per user": (np.abs(np.diff(sides, axis=0)) > 0).sum(axis=0).mean(),
        "mean shift, first to last": np.nanmean(np.abs(latest[-1] - first)),
    }
    table = pd.Series(facts).rename_axis("statistic").to_frame("ours")
    return table.assign(paper=TABLE_3[panel.name]) if panel.name in TABLE_3 else table
