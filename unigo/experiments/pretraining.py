"""Table 1: every model that takes any graph, trained and scored on UniSyn."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from unigo import metrics
from unigo.datasets.corpus import Corpus
from unigo.datasets.windows import STEPS_IN, STEPS_OUT, CorpusWindows
from unigo.experiments.jobs import Jobs, Result, digest
from unigo.forecasting.naive import last
from unigo.forecasting.prediction import Forecaster, Past
from unigo.forecasting.rollout import knowing, rule
from unigo.models.catalogue import build
from unigo.parallel import Workers
from unigo.training import Schedule, train

VALIDATION_RUNS = 48
MODELS = ["gcn", "gat", "gin", "graphsage", "sgc", "odnet", "unigo-c", "unigo", "unigo-deep"]
FINALISTS = ["graphsage", "unigo-c", "unigo", "unigo-deep"]
# Rows that are another model with other settings. unigo-c has four rounds of messages too.
VARIANTS = {
    "graphsage-4": {"model": "graphsage", "config": {"layers": 4}},
    "unigo-no-kl": {"model": "unigo", "config": {"kl_weight": 0}},
}
GATED_RIVALS = ["unigo-gated", "graphsage", "edgeconv"]
GATED_ABLATIONS: dict[str, list] = {"sees_gaps": [False], "rounds": [1], "supernodes": [0]}


def corpus_jobs(
    corpus: Corpus, folder: str | PathLike[str], workers: Workers = -1, device: str | None = None
) -> Jobs:
    """The runs' outcomes are part of the identity, since other code may have simulated them."""
    outcomes = digest([corpus.grid[["converged_at", "kept"]].to_numpy(float).tobytes()])
    return Jobs(corpus.folder.absolute(), [corpus.settings, outcomes], folder, workers, device)


def compare(
    jobs: Jobs,
    models: Sequence[str],
    updates: int,
    seeds: int,
    edges: int,
    learning_rate: float | None = None,
) -> list[Result]:
    """Each model with each seed, at `learning_rate` or else after the same search for one."""
    grid = [{"model": m, "updates": updates, "edges": edges} | VARIANTS.get(m, {}) for m in models]
    if learning_rate:
        repeats = [{"learning_rate": learning_rate, "seed": seed} for seed in range(seeds)]
        results = jobs.run(pretrain, [each | repeat for each in grid for repeat in repeats])
    else:
        results = jobs.tuned(pretrain, grid, seeds)
    return [result | {"model": models[i // seeds]} for i, result in enumerate(results)]


def best(results: Sequence[Result], model: str) -> Result:
    """The seed of one model that has the least validation error."""
    return min((r for r in results if r["model"] == model), key=lambda r: r["validation"])


def pretrain(
    folder: Path,
    checkpoint: Path,
    model: str,
    updates: int,
    edges: int,
    learning_rate: float,
    seed: int = 0,
    config: Mapping[str, Any] | None = None,
    family: str | None = None,
) -> Result:
    """Train one model on batches of `edges` edges, from one family of rules or from all."""
    corpus = Corpus(folder)
    windows, network = CorpusWindows(corpus), build(model, seed=seed, **(config or {}))
    training, validation = corpus.part("train", family), corpus.part("validation", family)
    validation = np.random.default_rng(0).permutation(validation)[:VALIDATION_RUNS]
    curve = train(
        network,
        lambda rng: windows.draw(training, edges, rng),
        [windows[run] for run in validation],
        Schedule(updates, learning_rate, rounds=10, patience=10, seed=seed),  # never cut short
        checkpoint=checkpoint,
        data=[corpus.settings, edges, family],
        progress_bar=False,
    )

    def predict(run: int) -> np.ndarray:
        return network.output(windows[run]).T.cpu().numpy()

    result = {"validation": curve.validation.min(), "curve": curve.to_dict("list")}
    return result | score_runs(corpus, predict)


def score_runs(corpus: Corpus, predict: Callable[[int], np.ndarray]) -> Result:
    """MSE and MWD for each test run."""
    scores: Result = {"mse": [], "mwd": []}
    for run in corpus.part("test"):
        predicted = predict(run)
        truth = corpus.read(run, "opinions")[-len(predicted) :]
        scores["mse"].append(metrics.mse(predicted, truth))
        scores["mwd"].append(metrics.mwd(predicted, truth))
    return scores


def reference(folder: Path, _: Path, model: str) -> Result:
    """Score "last", "rule", or the "floor" that knows the true rule. They see each graph whole."""
    corpus = Corpus(folder)

    def predict(run: int) -> np.ndarray:
        panel = corpus[run]
        past = Past(np.array(panel.values[:STEPS_IN], dtype=float), panel.adjacency)
        forecasters: dict[str, Forecaster] = {
            "last": last,
            "rule": rule,
            "floor": partial(knowing, corpus.rule(run)),
        }
        return forecasters[model](past, STEPS_OUT).mean

    return score_runs(corpus, predict)
