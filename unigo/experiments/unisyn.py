"""How every model is fed and scored on UniSyn: 10 steps in, and 90 out."""

from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike

import numpy as np
import pandas as pd

from unigo import metrics
from unigo.datasets.corpus import Corpus
from unigo.datasets.windows import STEPS_IN, STEPS_OUT, CorpusWindows, Example
from unigo.experiments.jobs import Jobs, Result
from unigo.experiments.keys import digest
from unigo.experiments.tables import over_seeds
from unigo.forecasting import naive, rollout
from unigo.forecasting.prediction import Forecaster, Past
from unigo.models.base import Model
from unigo.parallel import Workers
from unigo.training import Draw

VALIDATION_RUNS = 48
# What training and scoring a network on a corpus uses, for `depends_on`.
TRAINING_CODE = "datasets", "experiments", "metrics", "models", "training"


def jobs_on(
    corpus: Corpus, folder: str | PathLike[str], workers: Workers = -1, device: str | None = None
) -> Jobs:
    """Jobs that get this corpus as their first argument."""
    # The runs' outcomes are part of the identity, since other code may have simulated them.
    outcomes = digest([corpus.grid[["converged_at", "kept"]].to_numpy(float).tobytes()])
    return Jobs(folder, workers, device, data=corpus, identity=[corpus.settings, outcomes])


def training_batches(corpus: Corpus, edges: int, family: str | None = None) -> Draw:
    """Each batch is random training runs, as many as hold `edges` directed edges between them."""
    return partial(CorpusWindows(corpus).draw, corpus.part("train", family), edges)


def validation_examples(corpus: Corpus, family: str | None = None) -> list[Example]:
    """The same sample of the validation runs, for every model and seed."""
    windows = CorpusWindows(corpus)
    runs = np.random.default_rng(0).permutation(corpus.part("validation", family))
    return [windows[run] for run in runs[:VALIDATION_RUNS]]


def score_network(corpus: Corpus, network: Model) -> Result:
    """A list of MSEs and one of MWDs, with an item for each test run."""
    windows = CorpusWindows(corpus)
    return _score(corpus, lambda run: network.output(windows[run]).T.cpu().numpy())


def score_reference(corpus: Corpus, model: str) -> Result:
    """A job: likewise for "last", "rule" or "floor". Networks see thinned graphs; these do not."""

    def predict(run: int) -> np.ndarray:
        forecasters: dict[str, Forecaster] = {
            "last": naive.last,
            "rule": rollout.rule,
            "floor": partial(rollout.knowing, corpus.rule(run)),
        }
        panel = corpus[run]
        past = Past(np.array(panel.values[:STEPS_IN], dtype=float), panel.adjacency)
        return forecasters[model](past, STEPS_OUT).mean[:STEPS_OUT]

    return _score(corpus, predict)


def _score(corpus: Corpus, predict: Callable[[int], np.ndarray]) -> Result:
    scores: Result = {"mse": [], "mwd": []}
    for run in corpus.part("test"):
        predicted = predict(run)
        truth = corpus.read(run, "opinions")[STEPS_IN:]
        scores["mse"].append(metrics.mse(predicted, truth))
        scores["mwd"].append(metrics.mwd(predicted, truth))
    return scores


def by_run(results: Sequence[Result], corpus: Corpus) -> pd.DataFrame:
    """A row of scores for each result and test run, indexed by the run's number."""
    runs = corpus.runs.iloc[corpus.part("test")][["family", "nodes", "noise"]]
    runs = runs.assign(noise=np.where(runs.noise > 0, "noisy", "noise-free"))
    return pd.concat(
        runs.assign(model=each["model"], seed=each.get("seed", 0), mse=each["mse"], mwd=each["mwd"])
        for each in results
    )


def pooled(scores: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """MSE and MWD × 10⁻³ in each group of rows, with each run weighted by its nodes."""
    weighted = scores.assign(mse=scores.mse * scores.nodes, mwd=scores.mwd * scores.nodes)
    sums = weighted.groupby(list(keys), sort=False)[["mse", "mwd", "nodes"]].sum()
    return 1000 * sums[["mse", "mwd"]].div(sums.nodes, axis=0)


def by_model(scores: pd.DataFrame) -> pd.DataFrame:
    """Each model's MSE and MWD × 10⁻³, as a mean and a standard deviation over its seeds."""
    return over_seeds(pooled(scores, "model", "seed"))


def by_family(scores: pd.DataFrame) -> pd.DataFrame:
    """`by_model`, within each family of rules."""
    tables = {family: by_model(runs) for family, runs in scores.groupby("family")}
    return pd.concat(tables, names=["family"])


def above_floor(scores: pd.DataFrame) -> pd.DataFrame:
    """Each model's MSE × 10⁻³ less the floor's, for noisy and noise-free runs apart."""
    errors = pooled(scores, "model", "noise").mse.unstack()
    return (errors - errors.loc["floor"]).add_prefix("above floor, ")
