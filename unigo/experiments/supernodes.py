"""What a trained UniGO's supernodes hold, and whether they are in use."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch

from unigo.datasets.corpus import Corpus
from unigo.datasets.windows import CorpusWindows, Example
from unigo.experiments.jobs import Jobs, Result
from unigo.models.base import Batch
from unigo.models.devices import torch_threads
from unigo.models.unigo import UniGO


@torch.no_grad()
@torch_threads()
def stages_of(model: Any, example: Example) -> dict[str, np.ndarray]:
    """What a UniGO computes on one graph: the assignment S, the skeleton SᵀAS, and Z."""
    batch = Batch([example], next(model.parameters()).device)
    x = model.embed(batch)
    assignment = model.skeleton.assign(x)
    pooled, skeletons = model.skeleton.coarsen(x, assignment, batch)
    evolved = model.skeleton.evolve(pooled, skeletons)
    stages = {"assignment": assignment, "skeleton": skeletons[0], "evolved": evolved[0]}
    return {name: stage.cpu().numpy() for name, stage in stages.items()}


def diagnostics(jobs: Jobs, corpus: Corpus, results: Sequence[Result]) -> pd.DataFrame:
    """For each model with a skeleton, means over its seeds and over some validation graphs."""
    windows = CorpusWindows(corpus)
    examples = [windows[run] for run in corpus.part("validation")[::20]]
    rows = []
    for result in results:
        model = jobs.model(result)
        if isinstance(model, UniGO):
            rows += [{"model": result["model"]} | _measures(stages_of(model, e)) for e in examples]
    return pd.DataFrame(rows).groupby("model", sort=False).mean()


def _measures(stages: Mapping[str, np.ndarray]) -> dict[str, float]:
    """Whether assignments are sharp, and whether supernodes are used and differ."""
    assignment = stages["assignment"]
    evolved = stages["evolved"]
    usage = assignment.mean(axis=0)
    return {
        "a node's largest share": assignment.max(axis=1).mean(),
        "that share, if uniform": 1 / len(usage),
        "supernodes in use (perplexity)": np.exp(-usage @ np.log(usage)),
        "spread of Z over its size": evolved.std(axis=0).mean() / np.abs(evolved).mean(),
    }
