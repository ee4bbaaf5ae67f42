"""What each part and setting of UniGO is worth."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from unigo.data.panel import Panel
from unigo.datasets.corpus import Corpus
from unigo.datasets.windows import CorpusWindows, Example
from unigo.evaluation.scores import evaluate
from unigo.experiments import real, tables
from unigo.experiments.jobs import Jobs, Result
from unigo.experiments.pretraining import pretrain
from unigo.forecasting.naive import NAIVE
from unigo.models.base import Batch
from unigo.models.devices import torch_threads
from unigo.models.unigo import UniGO

PRETRAINED = ["unigo", "unigo-gated"]


def vary(
    jobs: Jobs, corpus: Corpus, base: Result, changes: Mapping[str, Sequence[Any]], seeds: int
) -> list[Result]:
    """Train `base` again with one setting changed at a time. Each result is named for its change.

    Supernodes are learned, so their number is fixed: a `supernode_share` is of the mean graph.
    """
    same = {key: base[key] for key in ("model", "updates", "edges", "learning_rate")}
    grid, names = [], []
    for setting, value in ((s, value) for s, values in changes.items() for value in values):
        change: dict[str, Any] = {"config": {setting: value}}
        if setting in ("family", "learning_rate"):
            change = {setting: float(value) if setting == "learning_rate" else value}
        elif setting == "supernode_share":
            change = {"config": {"supernodes": max(1, round(value * corpus.runs.nodes.mean()))}}
        grid += [same | change | {"seed": seed} for seed in range(seeds)]
        names += [f"{setting.replace('_', ' ')} = {value}"] * seeds
    return [r | {"model": name} for r, name in zip(jobs.run(pretrain, grid), names, strict=True)]


def ablation_table(jobs: Jobs, corpus: Corpus, results: Sequence[Result]) -> pd.DataFrame:
    """Test scores over seeds, beside the validation MSE and the state of the supernodes."""
    table = tables.over_seeds(tables.pooled(tables.by_run(results, corpus), "model", "seed"))
    table["validation"] = 1000 * pd.DataFrame(results).groupby("model").validation.mean()
    return table.join(supernode_health(jobs, corpus, results))


def zero_shot(
    jobs: Jobs, results: Sequence[Result], panels: Sequence[Panel], origins: int
) -> pd.DataFrame:
    """Strict MSE × 10⁻³ on each panel of models that saw only UniSyn, over their seeds."""
    models = [jobs.model(result) for result in results]
    names, table = np.array([result["model"] for result in results]), pd.DataFrame()
    for panel in panels:
        errors = pd.Series([1000 * evaluate(panel, [m], origins=origins).mse[0] for m in models])
        by_model = errors.groupby(names, sort=False)
        table[panel.name], table[f"{panel.name} ±"] = by_model.mean(), by_model.std()
    return table.rename_axis("model")


def pretraining_on(
    jobs: Jobs, updates: int, seeds: int, origins: int, resamples: int
) -> tuple[list[Result], list[Result], pd.DataFrame]:
    """Strict results on one panel, the same when rewired, and the changes in MSE between them."""
    compare = partial(real.compare, jobs, "strict", updates, seeds, origins)
    results = compare(["unigo-s", "unigo-tuned"], [*PRETRAINED, *NAIVE])
    rewired = compare(["unigo-tuned"], PRETRAINED, rewired=True)
    changes = {
        "less unigo-s": tables.against(jobs, results, "unigo-s", resamples).drop(list(NAIVE)),
        "less the best naive": tables.against_naive(jobs, results, resamples),
        "rewired less true": tables.placebo(jobs, results, rewired, resamples),
    }
    return results, rewired, pd.concat(changes, names=["change"]).drop(columns="against")


@torch.no_grad()
@torch_threads()
def take_apart(model: Any, example: Example) -> dict[str, np.ndarray]:
    """What a trained UniGO computes on one graph, stage by stage."""
    batch = Batch([example], next(model.parameters()).device)
    forecast, assignment = model.forecast_and_assignment(batch)
    pooled, skeleton = model.skeleton.coarsen(model.embed(batch), assignment, batch)
    evolved = model.skeleton.evolve(pooled, skeleton)[0]
    stages = {
        "assignment": assignment,
        "skeleton": skeleton[0],
        "evolved": evolved,
        "forecast": forecast,
    }
    return {name: stage.cpu().numpy() for name, stage in stages.items()}


def supernode_health(jobs: Jobs, corpus: Corpus, results: Sequence[Result]) -> pd.DataFrame:
    """For each model with a skeleton, means over its seeds and over some validation graphs."""
    windows = CorpusWindows(corpus)
    examples = [windows[run] for run in corpus.part("validation")[::20]]
    rows = [
        {"model": result["model"]} | _health(take_apart(model, example))
        for result in results
        if isinstance(model := jobs.model(result), UniGO)
        for example in examples
    ]
    return pd.DataFrame(rows).groupby("model", sort=False).mean()


def _health(stages: Mapping[str, np.ndarray]) -> dict[str, float]:
    """Whether assignments are sharp, and whether supernodes are used and differ."""
    assignment, evolved = stages["assignment"], stages["evolved"]
    usage = assignment.mean(axis=0)
    return {
        "a node's largest share": assignment.max(axis=1).mean(),
        "that share, if uniform": 1 / len(usage),
        "supernodes in use (perplexity)": np.exp(-usage @ np.log(usage)),
        "spread of Z over its size": evolved.std(axis=0).mean() / np.abs(evolved).mean(),
    }
