"""Share each step of one long run between threads."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from itertools import pairwise

import numpy as np

from unigo.dynamics.kernel import GROUP

LEAST_WORK = 100_000  # ties and nodes in a part, below which waking a thread costs more
PARTS = 4  # for each thread, to balance the load when one starts late


def share_steps(
    kernel: Callable[..., None], span: range, indptr: np.ndarray, pool: Executor, threads: int
) -> None:
    """Move all nodes on from each step in `span`. A thread with nothing to do sleeps."""
    nodes = len(indptr) - 1
    work = (indptr + np.arange(nodes + 1))[::GROUP]
    count = min(PARTS * threads, work[-1] // LEAST_WORK)
    if threads == 1 or count < 2:
        return kernel((span.start + 1, span.stop + 1), (0, nodes))
    cuts = GROUP * np.searchsorted(work, np.arange(count) * work[-1] / count)
    parts = list(pairwise([*np.unique(cuts).tolist(), nodes]))

    def take(step: int, remaining: Iterator[tuple[int, int]]) -> None:
        for part in remaining:
            kernel((step + 1, step + 2), part)

    for step in span:
        remaining = iter(parts)
        futures = [pool.submit(take, step, remaining) for _ in range(min(threads, len(parts)) - 1)]
        take(step, remaining)
        for future in futures:
            if not future.cancel():
                future.result()
