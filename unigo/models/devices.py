"""Where torch runs: on which device, with how many threads, and from which seed."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch

CPU = torch.device("cpu")
_PREFERRED: ContextVar[torch.device | None] = ContextVar("device", default=None)


def pick_device(device: str | torch.device | None = None) -> torch.device:
    """The device asked for, or else a GPU if one works. Asking for the CPU never starts CUDA."""
    device = device or _PREFERRED.get()
    try:
        chosen = torch.device(device or "cuda")
    except RuntimeError as error:
        raise ValueError(f'device must be "cpu" or "cuda", got {device!r}') from error
    fault = _fault(chosen) if chosen.type == "cuda" else ""
    if not fault:
        return chosen
    if device:
        raise ValueError(f"device={device!r}, but {fault}; leave it out to use the CPU")
    return CPU


def _fault(gpu: torch.device) -> str:
    """Why this GPU cannot be used, if so. Torch calls one available even if it is too old."""
    if not torch.cuda.is_available():
        return "torch finds no GPU"
    try:
        torch.ones(1, device=gpu).item()
    except RuntimeError as error:
        return f"that GPU does not work ({str(error).splitlines()[0]})"
    return ""


@contextmanager
def preferring(device: torch.device) -> Iterator[None]:
    """For a while, make this the choice of all code that names no device."""
    token = _PREFERRED.set(device)
    try:
        yield
    finally:
        _PREFERRED.reset(token)


@contextmanager
def torch_threads(count: int = 1) -> Iterator[None]:
    """Torch's threads spin while they wait for each other, so on a shared machine one is fastest.

    One thread also rounds sums alike, however many cores there are.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def seeded(*seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seed the CPU and `device` for a while, then leave the caller's generators as they were."""
    gpus = [device] if device.type == "cuda" else []
    state = int(np.random.SeedSequence(seed).generate_state(1)[0])
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(state)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(state)
        yield
