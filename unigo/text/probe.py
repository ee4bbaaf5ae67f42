"""A linear probe that reads, from one pass through the default model, what three passes give.

It is learnt by knowledge distillation (Hinton and others, 2015), in 06b_labeller_accuracy.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from unigo.storage import load_arrays, save_arrays

WEIGHTS = Path(__file__).parents[1] / "weights" / "stance.safetensors"


class Probe(NamedTuple):
    """From `Classifier.states` to two log-odds: of the side, and of relevance.

    versions: those of the model that it was learnt on, as `Classifier.version` gives them.
    """

    weights: np.ndarray  # features × 2
    intercepts: np.ndarray
    layers: int
    versions: list[str]

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ self.weights + self.intercepts

    def save(self, path: Path) -> None:
        arrays = {"weights": self.weights, "intercepts": self.intercepts}
        save_arrays(path, arrays, {"layers": self.layers, "versions": self.versions})


@cache
def shipped_probe() -> Probe:
    arrays, about = load_arrays(WEIGHTS)
    return Probe(arrays["weights"], arrays["intercepts"], about["layers"], about["versions"])
