"""Jobs that are done once: each result is filed under a hash of its data, settings and code."""

import hashlib
import json
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from multiprocessing import current_process
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from joblib import cpu_count

from unigo.experiments.fingerprint import reach
from unigo.forecasting.neural import weights_file
from unigo.models.base import Model
from unigo.models.catalogue import MODELS, load_model, save_model
from unigo.models.devices import pick_device, preferring, torch_threads
from unigo.parallel import Workers, run_jobs
from unigo.storage import atomic, environment, load_arrays

Result = dict[str, Any]
# The paper's A.5 has 0.01, 0.001 and 0.0001, which leaves most models' best rate at an end.
LEARNING_RATES = (0.03, 0.01, 0.003, 0.001)
JOBS_PER_GPU = 4  # one small job leaves a GPU mostly idle, and each process takes memory there

# Torch's generator and thread count belong to the process, and a Dask worker may have threads.
_ONE_AT_A_TIME = threading.Lock()


def digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


class Jobs:
    """Runs `job(data, checkpoint, **settings)`, unless `folder` already holds that result.

    identity: any JSON that changes whenever `data` does.
    device: for all of a job's code that names none. Left out, jobs share the GPUs, if any.
    """

    def __init__(
        self,
        data: Any,
        identity: Any,
        folder: str | PathLike[str],
        workers: Workers = -1,
        device: str | None = None,
    ) -> None:
        self.data, self.identity, self.workers, self.device = data, identity, workers, device
        self.folder = Path(folder).expanduser().absolute()

    def run(self, job: Callable[..., Result], grid: Sequence[Mapping[str, Any]]) -> list[Result]:
        """Each result holds its settings, its duration and its environment too."""
        records = {self._path(job, settings): settings for settings in grid}
        to_do = [
            (job, self.data, path, dict(settings), code_of(job, settings), self.device)
            for path, settings in records.items()
            if not path.exists()
        ]
        if to_do:
            run_jobs(_do, to_do, self._processes(), job.__name__.strip("_"))
        return [json.loads(self._path(job, settings).read_text()) for settings in grid]

    def tuned(
        self, job: Callable[..., Result], grid: Sequence[Mapping[str, Any]], seeds: int
    ) -> list[Result]:
        """Each setting with each seed, at the learning rate that validates best with seed 0.

        Every rate gets a whole run: a short one favours rates that start fast and then stall.
        A result's "search" holds the validation error at each of LEARNING_RATES.
        """
        trials = [{**s, "learning_rate": rate, "seed": 0} for s in grid for rate in LEARNING_RATES]
        errors = [result["validation"] for result in self.run(job, trials)]
        searches = np.reshape(errors, (len(grid), len(LEARNING_RATES)))
        repeats = [
            {**settings, "learning_rate": LEARNING_RATES[search.argmin()], "seed": seed}
            for settings, search in zip(grid, searches, strict=True)
            for seed in range(seeds)
        ]
        results = zip(self.run(job, repeats), searches.repeat(seeds, axis=0), strict=True)
        return [result | {"search": search.tolist()} for result, search in results]

    def checkpoint(self, result: Result) -> Path:
        return self.folder / f"{result['name']}.safetensors"

    def model(self, result: Result) -> Model:
        """The model that a job trained, at its best weights."""
        return load_model(self.checkpoint(result), self.device)

    def ship(self, result: Result, path: str | PathLike[str], trained_on: Any) -> None:
        """Save a job's best weights, with its data (any JSON) and its settings in the header."""
        record = {key: result[key] for key in ("code", "validation", "device", "environment")}
        record = {"trained_on": trained_on, "settings": result["settings"]} | record
        save_model(self.model(result), path, **record)

    def _path(self, job: Callable[..., Result], settings: Mapping[str, Any]) -> Path:
        key = [job.__name__, code_of(job, settings), self.identity, settings]
        name = digest([json.dumps(key, sort_keys=True).encode()])
        return self.folder / f"{settings.get('model', 'job')}-{name}.json"

    def _processes(self) -> Workers:
        """On GPUs, −1 means a few processes for each, and not one for each core."""
        if self.workers != -1 or pick_device(self.device).type != "cuda":
            return self.workers
        gpus = torch.cuda.device_count() if pick_device(self.device).index is None else 1
        return min(cpu_count(), JOBS_PER_GPU * gpus)


def code_of(job: Callable[..., Result], settings: Mapping[str, Any]) -> str:
    """A hash of the code that a job can reach, and of the shipped weights that it can load."""
    names = sorted(value for value in settings.values() if isinstance(value, str))
    syntax, weights = _reached(f"{job.__module__}.{job.__name__}", *names)
    arrays = [item for file in weights for item in sorted(load_arrays(file)[0].items())]
    return digest([syntax, *(array.tobytes() for _, array in arrays)])


@cache
def _reached(job: str, *names: str) -> tuple[bytes, list[Path]]:
    classes = {name: f"unigo.{path.replace(':', '.')}" for name, path in MODELS.items()}
    roots = [job, *(classes[name] for name in names if name in classes)]
    # These two spell models' names, but use none of them.
    code = reach(roots, classes, {"unigo.models.catalogue.MODELS", "unigo.storage.HEADER_KEY"})
    can_load = f"{weights_file.__module__}.WEIGHTS" in code
    files = [weights_file(name) for name, path in classes.items() if can_load and path in code]
    return json.dumps(code, sort_keys=True).encode(), [file for file in files if file.exists()]


def own_device(device: str | None) -> torch.device:
    """Unless one is named, workers take the GPUs in turn, by the number in a process's name."""
    place, number = pick_device(device), current_process().name.rpartition("-")[2]
    if place.type == "cuda" and place.index is None and number.isdigit():
        return torch.device("cuda", int(number) % torch.cuda.device_count())
    return place


def _do(
    job: Callable[..., Result], data: Any, path: Path, settings: dict, code: str, device: str | None
) -> None:
    if code != code_of(job, settings):
        raise RuntimeError("a worker has other code than this process; restart the kernel and them")
    place = own_device(device)
    with _ONE_AT_A_TIME, torch_threads(), preferring(place):
        began = time.process_time()
        result = job(data, path.with_suffix(".safetensors"), **settings)
    record = {
        "name": path.stem,
        "settings": settings,
        "code": code,
        "seconds": time.process_time() - began,
        "device": torch.cuda.get_device_name(place) if place.type == "cuda" else place.type.upper(),
        "environment": environment(),
    }
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(settings | record | result))
