"""Run functions in parallel, each once: a result is filed under its code, data and settings."""

import inspect
import json
import threading
import time
from collections.abc import Mapping, Sequence
from multiprocessing import current_process
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from joblib import cpu_count

from unigo.experiments.keys import Job, code_hash, depends_on, digest, package_hash
from unigo.models.base import Model
from unigo.models.catalogue import load_model, save_model
from unigo.models.devices import pick_device, preferring, torch_threads
from unigo.parallel import Workers, run_jobs
from unigo.storage import atomic, environment

__all__ = ["LEARNING_RATES", "Jobs", "Result", "depends_on"]

Settings = Mapping[str, Any]
Result = dict[str, Any]
# The paper's A.5 has 0.01, 0.001 and 0.0001, which leaves most models' best rate at an end.
LEARNING_RATES = (0.03, 0.01, 0.003, 0.001)
JOBS_PER_GPU = 4  # one small job leaves a GPU mostly idle, and each process takes memory there

# Torch's generator and thread count belong to the process, and a Dask worker may have threads.
_ONE_AT_A_TIME = threading.Lock()


class Jobs:
    """Runs `job(**settings)` for each of a grid of settings, unless `folder` holds that result.

    A job is a function that takes and returns what JSON can hold. If it has a parameter called
    `checkpoint`, it gets a path of its own there, to resume from and to leave a model in.

    workers: a number of local processes (−1: one per core), or a Dask scheduler's address.
    device: for all of a job's code that names none. Left out, jobs share the GPUs, if any.
    data: any object, which every job then gets as its first argument.
    identity: any JSON that changes whenever `data` does.
    """

    def __init__(
        self,
        folder: str | PathLike[str],
        workers: Workers = -1,
        device: str | None = None,
        *,
        data: Any = None,
        identity: Any = None,
    ) -> None:
        if data is not None and identity is None:
            raise ValueError("pass identity= with data=, or other data's results would be reused")
        self.folder = Path(folder).expanduser().absolute()
        self.workers = workers
        self.device = device
        self.data = data
        self.identity = identity

    def run(self, job: Job, grid: Sequence[Settings]) -> list[Result]:
        """What the job returns for each of the settings, with them, its duration and versions."""
        code = code_hash(job)
        paths = [self._path(job, code, settings) for settings in grid]
        to_do = [
            (job, self.data, dict(settings), path, code, package_hash(job), self.device)
            for path, settings in dict(zip(paths, grid, strict=True)).items()
            if not path.exists()
        ]
        if to_do:
            self.folder.mkdir(parents=True, exist_ok=True)
            run_jobs(_run_one, to_do, self._processes(), job.__name__)
        return [json.loads(path.read_text()) for path in paths]

    def repeated(self, job: Job, rows: Mapping[str, Settings], seeds: int) -> list[Result]:
        """Run each row's settings with each `seed`. A result's "model" is its row's name."""
        names = [name for name in rows for _ in range(seeds)]
        grid = [{**settings, "seed": seed} for settings in rows.values() for seed in range(seeds)]
        results = self.run(job, grid)
        return [result | {"model": name} for name, result in zip(names, results, strict=True)]

    def tuned(self, job: Job, rows: Mapping[str, Settings], seeds: int) -> list[Result]:
        """`repeated`, each row at the `learning_rate` that has the least "validation" with seed 0.

        Every rate gets a whole run: a short one favours rates that start fast and then stall.
        A result's "search" holds the validation error at each of LEARNING_RATES.
        """
        grid = [
            {**settings, "learning_rate": rate, "seed": 0}
            for settings in rows.values()
            for rate in LEARNING_RATES
        ]
        errors = [result["validation"] for result in self.run(job, grid)]
        searches = dict(zip(rows, np.reshape(errors, (-1, len(LEARNING_RATES))), strict=True))
        at_best_rates = {
            name: {**settings, "learning_rate": LEARNING_RATES[searches[name].argmin()]}
            for name, settings in rows.items()
        }
        results = self.repeated(job, at_best_rates, seeds)
        return [result | {"search": searches[result["model"]].tolist()} for result in results]

    def checkpoint(self, result: Result) -> Path:
        return self.folder / f"{result['name']}.safetensors"

    def model(self, result: Result) -> Model:
        """The model that a job trained, at its best weights."""
        return load_model(self.checkpoint(result), self.device)

    def save_weights(self, result: Result, path: str | PathLike[str], trained_on: Any) -> None:
        """Save a job's best weights, with its data (any JSON) and its settings in the header."""
        keys = "settings", "code", "validation", "device", "environment"
        record = {key: result[key] for key in keys}
        save_model(self.model(result), path, trained_on=trained_on, **record)

    def _path(self, job: Job, code: str, settings: Settings) -> Path:
        key = json.dumps([code, self.identity, settings], sort_keys=True)
        return self.folder / f"{job.__name__}-{digest([key.encode()])}.json"

    def _processes(self) -> Workers:
        """On GPUs, −1 means a few processes for each, and not one for each core."""
        if self.workers != -1:
            return self.workers
        device = pick_device(self.device)
        if device.type != "cuda":
            return -1
        gpus = torch.cuda.device_count() if device.index is None else 1
        return min(cpu_count(), JOBS_PER_GPU * gpus)


def own_device(name: str | None) -> torch.device:
    """Unless one is named, workers take the GPUs in turn, by the number in a process's name."""
    device = pick_device(name)
    number = current_process().name.rpartition("-")[2]
    if device.type == "cuda" and device.index is None and number.isdigit():
        return torch.device("cuda", int(number) % torch.cuda.device_count())
    return device


def _run_one(
    job: Job, data: Any, settings: dict, path: Path, code: str, package: str, wanted: str | None
) -> None:
    if package != package_hash(job):
        raise RuntimeError("a worker has other code than this process; restart the kernel and them")
    arguments = [] if data is None else [data]
    options = dict(settings)
    if "checkpoint" in inspect.signature(job).parameters:
        options["checkpoint"] = path.with_suffix(".safetensors")
    device = own_device(wanted)
    with _ONE_AT_A_TIME, torch_threads(), preferring(device):
        began = time.process_time()
        result = job(*arguments, **options)
        seconds = time.process_time() - began
    is_gpu = device.type == "cuda"
    record = {
        "name": path.stem,
        "settings": settings,
        "code": code,
        "seconds": seconds,
        "device": torch.cuda.get_device_name(device) if is_gpu else device.type.upper(),
        "environment": environment(),
    }
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(settings | record | result, default=lambda x: x.tolist()))
