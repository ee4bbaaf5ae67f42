"""Jobs that are done once: each result is filed under a hash of all of its settings."""

import hashlib
import json
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from unigo.parallel import Workers, run_jobs
from unigo.storage import atomic, environment

Result = dict[str, Any]
# The paper's A.5 has 0.01, 0.001 and 0.0001, which leaves most models' best rate at an end.
LEARNING_RATES = (0.03, 0.01, 0.003, 0.001)

# Torch's generator and thread count belong to the process, and a Dask worker may have threads.
_ONE_AT_A_TIME = threading.Lock()


def digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


class Jobs:
    """Runs `job(data, checkpoint, **settings)`, unless `folder` already holds that result.

    identity: any JSON that changes whenever `data` does.
    """

    def __init__(
        self, data: Any, identity: Any, folder: str | PathLike[str], workers: Workers = -1
    ) -> None:
        self.data, self.identity, self.workers = data, identity, workers
        self.folder = Path(folder).expanduser().absolute()

    def run(self, job: Callable[..., Result], grid: Sequence[Mapping[str, Any]]) -> list[Result]:
        """Each result holds its settings, its duration and its environment too."""
        records = {self._path(job, settings): settings for settings in grid}
        to_do = [
            (job, self.data, path, dict(s)) for path, s in records.items() if not path.exists()
        ]
        if to_do:
            run_jobs(_do, to_do, self.workers, job.__name__.strip("_"))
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

    def _path(self, job: Callable[..., Result], settings: Mapping[str, Any]) -> Path:
        key = json.dumps([job.__name__, version("unigo"), self.identity, settings], sort_keys=True)
        return self.folder / f"{settings.get('model', 'job')}-{digest([key.encode()])}.json"


def _do(job: Callable[..., Result], data: Any, path: Path, settings: dict[str, Any]) -> None:
    with _ONE_AT_A_TIME:
        threads, began = torch.get_num_threads(), time.process_time()
        torch.set_num_threads(1)  # sums round differently when they are split between threads
        try:
            result = job(data, path.with_suffix(".safetensors"), **settings)
        finally:
            torch.set_num_threads(threads)
    record = {
        "name": path.stem,
        "seconds": time.process_time() - began,
        "environment": environment(),
    }
    record["device"] = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(settings | record | result))
