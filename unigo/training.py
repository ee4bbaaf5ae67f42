"""The one training loop."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from unigo.checks import whole_number
from unigo.datasets.windows import Example
from unigo.models.base import Batch, Model
from unigo.models.catalogue import as_arrays, as_tensors, describe
from unigo.models.devices import pick_device, seeded, torch_threads
from unigo.progress import progress
from unigo.storage import load_arrays, require_same_settings, save_arrays

Draw = Callable[[np.random.Generator], Sequence[Example]]
WARM_UP_SHARE = 0.03  # of the updates
MAX_GRADIENT_NORM = 1.0


@dataclass(frozen=True)
class Schedule:
    """Adam with a linear warm-up and a cosine decay, and `rounds` validations on the way.

    Training stops early after `patience` rounds in a row without a better validation error.
    """

    updates: int = 2000
    learning_rate: float = 0.001
    rounds: int = 10
    patience: int = 5
    seed: int = 0

    def __post_init__(self) -> None:
        for name in "updates", "rounds", "patience":
            whole_number(name, getattr(self, name))
        whole_number("seed", self.seed, least=0)
        if isinstance(self.learning_rate, str) or not 0 < self.learning_rate < math.inf:
            raise ValueError(f"learning_rate must be a number above 0, got {self.learning_rate!r}")

    def rate(self, progress: float) -> float:
        """The learning rate when the share `progress` of the updates is done."""
        warm_up = min(1, (progress + 1 / self.updates) / WARM_UP_SHARE)
        return self.learning_rate * warm_up * (1 + math.cos(math.pi * progress)) / 2


@dataclass
class _State:
    """Everything that a run needs in order to carry on."""

    model: Model
    optimiser: torch.optim.Optimizer
    best: dict[str, np.ndarray] = field(default_factory=dict)
    history: list[dict[str, float]] = field(default_factory=list)

    @property
    def rounds_since_best(self) -> int:
        errors = [entry["validation"] for entry in self.history]
        return len(errors) - 1 - int(np.nanargmin(errors))

    def save(self, path: Path, settings: Mapping[str, Any]) -> None:
        tensors = {f"latest/{name}": value for name, value in self.model.state_dict().items()}
        for number, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"adam/{number}/{name}": value for name, value in moments.items()}
        save_arrays(path, self.best | as_arrays(tensors), {**settings, "history": self.history})

    def load(self, path: Path, settings: Mapping[str, Any]) -> None:
        arrays, about = load_arrays(path)
        self.history = about.pop("history", [])
        require_same_settings(path, about, settings)
        groups: dict[str, dict[str, np.ndarray]] = {}
        for key, array in arrays.items():
            group, _, name = key.rpartition("/")
            groups.setdefault(group, {})[name] = array
        self.best = groups.pop("")
        self.model.load_state_dict(as_tensors(groups.pop("latest")))
        moments = {
            int(group.removeprefix("adam/")): as_tensors(arrays) for group, arrays in groups.items()
        }
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})


@torch_threads()
def train(
    model: Model,
    draw: Draw,
    validation: Sequence[Example],
    schedule: Schedule,
    *,
    checkpoint: str | PathLike[str] | None = None,
    data: Any = None,
    prepare: bool = True,
    device: str | None = None,
    threads: int = 1,
    progress_bar: bool = True,
) -> pd.DataFrame:
    """Train `model` in place, leave it at its best on `validation`, and return the learning curve.

    draw: makes one update's examples from the generator that it is given, and from nothing else.
    checkpoint: written after each round. A stopped run resumes from it to the same result: to
        the bit on a CPU, and on a GPU as nearly as any two runs there agree.
    data: any JSON that identifies the data, so that a checkpoint is never resumed on other data.
    prepare: False keeps every weight of a model that is being fine-tuned.
    threads: more are faster on large graphs and idle cores, and far slower on busy ones.
    """
    if not validation:
        raise ValueError("training needs at least one validation example")
    torch.set_num_threads(whole_number("threads", threads))  # the decorator puts them back
    chosen_device = pick_device(device)
    model.to(chosen_device)
    optimiser = torch.optim.Adam(model.parameters(), weight_decay=model.weight_decay, fused=True)
    state = _State(model, optimiser)
    settings = describe(model) | asdict(schedule) | {"data": data}
    validation_batches = [Batch([example], chosen_device) for example in validation]

    def batch(update: int) -> Batch:
        return Batch(draw(np.random.default_rng([schedule.seed, update])), chosen_device)

    def end_round(update: int, loss: float) -> None:
        error = _validate(model, validation_batches)
        state.history.append({"update": update, "training": loss, "validation": error})
        if state.rounds_since_best == 0:
            state.best = as_arrays(model.state_dict())
        if checkpoint:
            state.save(Path(checkpoint), settings)

    if checkpoint and Path(checkpoint).exists():
        state.load(Path(checkpoint), settings)
    else:
        with seeded(schedule.seed, device=chosen_device):
            if prepare:
                model.prepare(batch(0))
        end_round(0, math.nan)
    ends = np.unique(np.linspace(0, schedule.updates, schedule.rounds + 1).astype(int)).tolist()
    done = len(state.history) - 1
    display = {"desc": settings["model"], "disable": not progress_bar, "mininterval": 2}
    with progress(total=ends[-1], initial=ends[done], **display) as bar:
        for first, end in pairwise(ends[done:]):
            if state.rounds_since_best >= schedule.patience:
                break
            # Summed on the device, or each update would wait for a copy to the CPU.
            total = torch.zeros((), device=chosen_device)
            model.train()
            with seeded(schedule.seed, end, device=chosen_device):
                for update in range(first, end):
                    total += _update(state, batch(update), schedule, update / schedule.updates)
                    bar.update()
            end_round(end, float(total) / (end - first))
            bar.set_postfix(validation=state.history[-1]["validation"], refresh=False)
    model.load_state_dict(as_tensors(state.best))
    model.eval()
    return pd.DataFrame(state.history)


def _update(state: _State, batch: Batch, schedule: Schedule, progress: float) -> torch.Tensor:
    state.optimiser.param_groups[0]["lr"] = schedule.rate(progress)
    state.optimiser.zero_grad()
    loss = state.model.loss(batch, progress)
    loss.backward()
    torch.nn.utils.clip_grad_norm_(state.model.parameters(), MAX_GRADIENT_NORM)
    state.optimiser.step()
    return loss.detach()


@torch.no_grad()
def _validate(model: Model, batches: Sequence[Batch]) -> float:
    """The error over all validation targets, pooled."""
    model.eval()
    errors = torch.stack([model.error(batch) for batch in batches])
    counts = torch.stack([(~batch.targets.isnan()).sum() for batch in batches])
    if not counts.any():
        raise ValueError("the validation examples hold no observed target")
    return float((errors * counts).sum() / counts.sum())
