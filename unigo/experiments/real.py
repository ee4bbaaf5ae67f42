"""How every model is trained and scored on one panel. Errors in tables are in units of 10⁻³."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unigo import metrics
from unigo.data.panel import Panel
from unigo.data.ties import Ties
from unigo.datasets.windows import STEPS_OUT, Example, window
from unigo.dynamics.streams import Stream
from unigo.evaluation.backtest import cuts
from unigo.evaluation.bootstrap import bootstrap
from unigo.evaluation.protocols import PROTOCOLS, Split, evenly
from unigo.experiments.jobs import Jobs, Result
from unigo.experiments.keys import digest
from unigo.experiments.tables import over_seeds
from unigo.forecasting.forecasters import FORECASTERS
from unigo.forecasting.naive import NAIVE
from unigo.forecasting.neural import from_model, weights_file
from unigo.forecasting.prediction import Forecaster, Past
from unigo.models.base import Model
from unigo.models.catalogue import build, load_model
from unigo.parallel import Workers
from unigo.storage import load_arrays, save_arrays
from unigo.training import Draw, Schedule, train

# "unigo-s" starts from random weights, and "unigo-tuned" from the shipped ones.
TRAINABLE = "gcn gat gin graphsage sgc odnet ndcn sinn disknet unigo-s unigo-tuned".split()
TRAINING_USERS = 0.7


def jobs_on(
    panel: Panel, folder: str | PathLike[str], workers: Workers = -1, device: str | None = None
) -> Jobs:
    """Jobs that get this panel, as a `Past` on the scale 0 to 1, as their first argument."""
    past = Past(panel.unit_values(), panel.adjacency, changes=panel.changes)
    arrays = past.values, *vars(panel.ties).values()
    identity = digest(array.astype(float).tobytes() for array in arrays)
    return Jobs(folder, workers, device, data=past, identity=identity)


def score_as_it_is(
    past: Past, checkpoint: Path, model: str, protocol: str, origins: int, rewired: bool
) -> Result:
    """A job: score a shipped network, or a forecaster by name, with no training."""
    path = weights_file(model)
    forecaster = partial(from_model, load_model(path)) if path.exists() else FORECASTERS[model]
    past = rewire(past, 0) if rewired else past
    return _score(forecaster, past, PROTOCOLS[protocol](past.values), origins, checkpoint)


def train_and_score(
    past: Past,
    checkpoint: Path,
    model: str,
    protocol: str,
    origins: int,
    rewired: bool,
    updates: int,
    learning_rate: float,
    seed: int,
) -> Result:
    """A job: train one of TRAINABLE on the early steps, and score it on the late ones."""
    split = PROTOCOLS[protocol](past.values)
    past = rewire(past, seed) if rewired else past
    schedule = Schedule(updates, learning_rate, seed=seed)
    network, curve = train_on(past, split, model, schedule, checkpoint)
    scores = _score(partial(from_model, network), past, split, origins, checkpoint)
    return scores | {"validation": float(curve.validation.min())}


def train_on(
    past: Past, split: Split, model: str, schedule: Schedule, checkpoint: Path | None = None
) -> tuple[Model, pd.DataFrame]:
    """One of TRAINABLE, trained on a panel, and its learning curve."""
    steps, nodes = past.values.shape
    sizes: Mapping[str, Any] = {  # of the networks that are tied to one panel
        "sinn": {"nodes": nodes, "steps": steps},
        "disknet": {"nodes": nodes, "warm_up": min(3000, 10 * schedule.updates)},
    }
    is_pretrained = model == "unigo-tuned"
    if is_pretrained:
        network = load_model(weights_file("unigo"))
    else:
        network = build(model.removesuffix("-s"), seed=schedule.seed, **sizes.get(model, {}))
    draw, validation = training_windows(past, split)
    curve = train(
        network,
        draw,
        validation,
        schedule,
        checkpoint=checkpoint,
        prepare=not is_pretrained,
        progress_bar=False,
    )
    return network, curve


def training_windows(past: Past, split: Split) -> tuple[Draw, list[Example]]:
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

    training_origins = usable(split.training, split.training_end)
    validation_origins = usable(evenly(split.validation, 3), split.validation_end)
    if training_origins and validation_origins:
        return (
            lambda rng: [example(int(rng.choice(training_origins)), split.training_end)],
            [example(origin, split.validation_end) for origin in validation_origins],
        )

    origins = usable(range(split.test.start), split.validation_end)
    if not origins:
        raise ValueError("training needs two steps with posts before the last fifth of the steps")
    users = split.values.shape[1]
    is_training = np.random.default_rng(0).permutation(users) < int(TRAINING_USERS * users)
    return (
        lambda rng: [of_users(int(rng.choice(origins)), is_training)],
        [of_users(origins[-1], ~is_training)],
    )


def rewire(past: Past, seed: int) -> Past:
    """A placebo: at each step a graph of the same shape, with the users permuted at random."""
    order = Stream.PLACEBO.generator(seed).permutation(past.adjacency.shape[0])
    ties = past.changes
    if ties is not None:
        new_numbers = order.argsort()
        counts = np.diff(ties.indptr)
        by_new_listener = np.repeat(new_numbers, counts).argsort(kind="stable")
        columns = new_numbers[ties.speakers], ties.weights, ties.starts, ties.ends
        indptr = np.r_[0, counts[order].cumsum()]
        ties = Ties(indptr, *(column[by_new_listener] for column in columns))
    return replace(past, adjacency=past.adjacency[order][:, order].sorted_indices(), changes=ties)


def _score(forecaster: Forecaster, past: Past, split: Split, origins: int, path: Path) -> Result:
    """The MSE and the MWD. Sums of squared errors and counts of cells are stored beside `path`."""
    by_cell = np.zeros((2, *split.values.shape), np.float32)
    by_lead = np.zeros((2, STEPS_OUT))
    distances = []
    whole = replace(past, values=split.values)
    for before, truth in cuts(whole, evenly(split.test, origins), STEPS_OUT):
        mean = forecaster(before, len(truth)).mean[: len(truth)]
        sums = np.stack([np.nan_to_num((truth - mean) ** 2), ~np.isnan(truth)])
        by_cell[:, len(before.values) :][:, : len(truth)] += sums
        by_lead[:, : len(truth)] += sums.sum(axis=2)
        distances.append(metrics.mwd(mean, truth))
    if not distances:
        raise ValueError(
            "nothing to score: the last fifth has no posts, or there are none before it"
        )
    errors: dict[str, np.ndarray] = {
        "by_cell": by_cell[:, by_cell[1].any(axis=1)],
        "by_lead": by_lead,
    }
    save_arrays(path.with_suffix(".errors"), errors, {})
    squares, cells = by_lead.sum(axis=1)
    return {"mse": squares / cells, "mwd": np.mean(distances), "cells": int(cells)}


def stored_errors(jobs: Jobs, results: Sequence[Result], by: str) -> dict[str, np.ndarray]:
    """Each model's sums of squared errors and counts of cells, as a mean over its seeds.

    by: "by_cell" for 2 × steps × users, or "by_lead" for 2 × 90.
    """
    arrays: dict[str, list[np.ndarray]] = {}
    for result in results:
        stored, _ = load_arrays(jobs.checkpoint(result).with_suffix(".errors"))
        arrays.setdefault(result["model"], []).append(stored[by])
    return {model: np.mean(seeds, axis=0, dtype=float) for model, seeds in arrays.items()}


def by_model(results: Sequence[Result]) -> pd.DataFrame:
    """Each model's MSE and MWD, as a mean and a standard deviation over its seeds."""
    return over_seeds(1000 * pd.DataFrame(results).set_index("model")[["mse", "mwd"]])


def best_naive(results: Sequence[Result]) -> str:
    naive = [result for result in results if result["model"] in NAIVE]
    return min(naive, key=lambda result: result["mse"])["model"]


def against(jobs: Jobs, results: Sequence[Result], rival: str, resamples: int) -> pd.DataFrame:
    """Each model's MSE less one rival's, with a 95% bootstrap interval."""
    errors = stored_errors(jobs, results, "by_cell")
    rival_sums, counts = errors.pop(rival)
    differences = {model: sums - rival_sums for model, (sums, _) in errors.items()}
    return 1000 * bootstrap(differences, counts, resamples)


def placebo(
    jobs: Jobs, results: Sequence[Result], rewired: Sequence[Result], resamples: int
) -> pd.DataFrame:
    """Each model's MSE on a rewired graph less that on the true one. Above 0, the ties matter."""
    on_true = stored_errors(jobs, results, "by_cell")
    on_rewired = stored_errors(jobs, rewired, "by_cell")
    differences = {model: sums - on_true[model][0] for model, (sums, _) in on_rewired.items()}
    _, counts = next(iter(on_true.values()))
    return 1000 * bootstrap(differences, counts, resamples)
