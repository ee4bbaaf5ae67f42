"""Tables 2 and 3: every model on one panel."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unigo.data.panel import Panel
from unigo.data.ties import Ties
from unigo.datasets.windows import STEPS_OUT, Example, carry_forward, window
from unigo.dynamics.streams import Stream
from unigo.evaluation.protocols import PROTOCOLS, Split, evenly
from unigo.evaluation.scores import score
from unigo.experiments.jobs import Jobs, Result, digest
from unigo.experiments.paper import TABLE_3
from unigo.forecasting.backtest import Trial, replay
from unigo.forecasting.forecasters import FORECASTERS
from unigo.forecasting.naive import NAIVE
from unigo.forecasting.neural import from_model, weights_file
from unigo.forecasting.prediction import Forecaster, Past
from unigo.models.catalogue import build, load_model
from unigo.parallel import Workers
from unigo.storage import save_arrays
from unigo.training import Draw, Schedule, train

# Trained on the panel itself. "unigo-s" starts from nothing, and "unigo-tuned" from pretraining.
TRAINED = "gcn gat gin graphsage sgc odnet ndcn sinn disknet unigo-s unigo-tuned".split()
# Used as they are, with no training on the panel.
READY = ["unigo-c", "unigo", "auto", *NAIVE]
TRAINING_USERS = 0.7


def panel_jobs(
    panel: Panel, folder: str | PathLike[str], workers: Workers = -1, device: str | None = None
) -> Jobs:
    past = Past(panel.unit_values(), panel.adjacency, changes=panel.changes)
    arrays = past.values, *vars(panel.ties).values()
    return Jobs(past, digest(a.astype(float).tobytes() for a in arrays), folder, workers, device)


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
    test = {"protocol": protocol, "origins": origins, "rewired": rewired}
    networks = [model.removesuffix("-s").removesuffix("-tuned") for model in trained]
    grid = [
        {"model": model, "network": network, "updates": updates} | test
        for model, network in zip(trained, networks, strict=True)
    ]
    results = jobs.tuned(fit_and_score, grid, seeds)
    return results + jobs.run(score_as_it_is, [{"model": model} | test for model in ready])


def score_as_it_is(
    past: Past, checkpoint: Path, model: str, protocol: str, origins: int, rewired: bool
) -> Result:
    """Score a shipped network, or a forecaster by name."""
    path = weights_file(model)
    forecaster = partial(from_model, load_model(path)) if path.exists() else FORECASTERS[model]
    past = rewire(past, 0) if rewired else past
    return _score(forecaster, past, PROTOCOLS[protocol](past.values), origins, checkpoint)


def fit_and_score(
    past: Past,
    checkpoint: Path,
    model: str,
    network: str,
    protocol: str,
    origins: int,
    rewired: bool,
    updates: int,
    learning_rate: float,
    seed: int,
) -> Result:
    """Train `network` on the panel, from its shipped weights if `model` ends in "-tuned"."""
    past, split = rewire(past, seed) if rewired else past, PROTOCOLS[protocol](past.values)
    (steps, nodes), is_tuned = past.values.shape, model.endswith("-tuned")
    tied: Mapping[str, Any] = {
        "sinn": {"nodes": nodes, "steps": steps},
        "disknet": {"nodes": nodes, "warm_up": min(3000, 10 * updates)},
    }
    if is_tuned:
        learner = load_model(weights_file(network))
    else:
        learner = build(network, seed=seed, **tied.get(network, {}))
    curve = train(
        learner,
        *lessons(past, split),
        Schedule(updates, learning_rate, seed=seed),
        checkpoint=checkpoint,
        prepare=not is_tuned,
        progress_bar=False,
    )
    scores = _score(partial(from_model, learner), past, split, origins, checkpoint)
    return scores | {"validation": float(curve.validation.min())}


def lessons(past: Past, split: Split) -> tuple[Draw, list[Example]]:
    """Training and validation windows, each with the ties that were known before its origin.

    Where the steps before the test are too few or too empty to split, the users are split instead.
    """
    has_posts = ~np.isnan(split.values).all(axis=1)

    @cache
    def example(origin: int, end: int) -> Example:
        return window(split.values, past.until(origin).adjacency, origin, end)

    def usable(origins: Sequence[int], end: int) -> list[int]:
        return [at for at in origins if has_posts[:at].any() and has_posts[at:end].any()]

    def of_users(origin: int, is_kept: np.ndarray) -> Example:
        whole = example(origin, split.validation_end)
        assert whole.targets is not None
        return whole._replace(targets=np.where(is_kept[:, None], whole.targets, np.nan))

    training = usable(split.training, split.training_end)
    validation = usable(evenly(split.validation, 3), split.validation_end)
    if training and validation:
        checks = [example(origin, split.validation_end) for origin in validation]
        return lambda rng: [example(int(rng.choice(training)), split.training_end)], checks
    if not (both := usable(range(split.test.start), split.validation_end)):
        raise ValueError("training needs two steps with posts before the last fifth of the steps")
    users = split.values.shape[1]
    trains = np.random.default_rng(0).permutation(users) < int(TRAINING_USERS * users)
    return lambda rng: [of_users(int(rng.choice(both)), trains)], [of_users(both[-1], ~trains)]


def _score(forecaster: Forecaster, past: Past, split: Split, origins: int, path: Path) -> Result:
    starts = evenly(split.test, origins)
    trials = list(replay(forecaster, replace(past, values=split.values), starts, STEPS_OUT))
    save_arrays(path.with_suffix(".errors"), _errors(trials, split.values.shape), {})
    return score(trials)


def _errors(trials: list[Trial], shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    """Sums of squared errors, and counts of cells: by step and user, and by lead time."""
    by_cell, by_lead = np.zeros((2, *shape), np.float32), np.zeros((2, STEPS_OUT))
    for trial in trials:
        both = np.stack([np.nan_to_num(trial.misses**2), ~np.isnan(trial.truth)])
        by_cell[:, trial.origin : trial.origin + len(trial.truth)] += both
        by_lead[:, : len(trial.truth)] += both.sum(axis=2)
    return {"by_cell": by_cell[:, by_cell[1].any(axis=1)], "by_lead": by_lead}


def rewire(past: Past, seed: int) -> Past:
    """A placebo: at each step a graph of the same shape, with the users dealt to it at random."""
    order = Stream.PLACEBO.generator(seed).permutation(past.adjacency.shape[0])
    if (ties := past.changes) is not None:
        places, counts = order.argsort(), np.diff(ties.indptr)
        spells = np.repeat(places, counts).argsort(kind="stable")
        columns = places[ties.speakers], ties.weights, ties.starts, ties.ends
        ties = Ties(np.r_[0, counts[order].cumsum()], *(column[spells] for column in columns))
    return replace(past, adjacency=past.adjacency[order][:, order].sorted_indices(), changes=ties)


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
