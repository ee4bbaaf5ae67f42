"""Run independent jobs in local processes, or on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from joblib import Parallel, delayed

from unigo.progress import progress

Workers = int | str


def run_jobs(
    job: Callable[..., Any], arguments: Sequence[tuple], workers: Workers, title: str
) -> list:
    """`[job(*each) for each in arguments]`, with a progress bar.

    workers: a number of local processes (−1: one per core), or a Dask scheduler's address.
    """
    run = _on_cluster if isinstance(workers, str) else _locally
    return list(progress(run(job, arguments, workers), title, len(arguments), mininterval=2))


def _locally(job: Callable[..., Any], arguments: Sequence[tuple], workers: Any) -> Iterator[Any]:
    with warnings.catch_warnings():
        # joblib replaces a worker that has grown after a large job, and calls that a leak.
        warnings.filterwarnings("ignore", "A worker stopped")
        parallel = Parallel(workers, return_as="generator", batch_size=1)
        yield from parallel(delayed(job)(*each) for each in arguments)


def _on_cluster(job: Callable[..., Any], arguments: Sequence[tuple], address: Any) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError('a scheduler address needs Dask: pip install ".[cluster]"') from error
    with Client(address) as client:
        futures = [client.submit(job, *each, pure=False) for each in arguments]
        yield from (future.result() for future in futures)
