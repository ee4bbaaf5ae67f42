"""Label many texts with any function from texts to stances, and never label one twice."""

import hashlib
import math
import sqlite3
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from unigo.checks import whole_number
from unigo.progress import progress, say

Labeller = Callable[[list[str]], ArrayLike]
SPOT_CHECKS = 16
WORTH_SAYING = 20  # seconds


def label(
    texts: Iterable[str],
    labeller: Labeller,
    *,
    store: str | PathLike[str] | None = None,
    name: str | None = None,
    batch_size: int = 64,
) -> np.ndarray:
    """Model-labelled stances: 0 is against, 1 is in favour, and NaN is no stance or no text.

    A long job first times one batch, and says how long the rest will take.

    store: a file that keeps each finished batch, so that a stopped run carries on from there.
    name: what the store files these labels under. A `ZeroShot` names itself by its target and
        settings, and its model's revision and precision. Name any other labeller, and rename it
        when it changes.
    """
    if isinstance(texts, str):
        raise TypeError("texts must be a list or a column of texts, not one text")
    unversioned = None if name else getattr(labeller, "unversioned_name", None)
    teacher = name or getattr(labeller, "teacher_name", None)
    name = name or getattr(labeller, "name", None)
    if store is not None:
        if name is None:
            raise ValueError(
                "pass name= with store=, so that two labellers' labels are never mixed"
            )
        store = Path(store).expanduser()
        store.parent.mkdir(parents=True, exist_ok=True)
    texts = [text.strip() if isinstance(text, str) else "" for text in texts]
    keys = {text: _key(name, text) for text in texts if text}
    with closing(sqlite3.connect(store or ":memory:", timeout=60)) as labels:
        labels.execute("CREATE TABLE IF NOT EXISTS stance (key BLOB PRIMARY KEY, value REAL)")
        known = dict(labels.execute("SELECT key, value FROM stance"))

        def save(batch: Iterable[str], stances: Iterable[float | None]) -> None:
            rows = list(zip(map(keys.get, batch), stances, strict=True))
            with labels:
                labels.executemany("INSERT OR REPLACE INTO stance VALUES (?, ?)", rows)
            known.update(rows)

        def missing() -> list[str]:
            return [text for text, key in keys.items() if key not in known]

        def stored_under(other: str | None) -> dict[str, float | None]:
            theirs = {text: _key(other, text) for text in missing() if other}
            return {text: known[key] for text, key in theirs.items() if key in known}

        stored = stored_under(teacher)
        save(stored, stored.values())
        stored = stored_under(unversioned)  # labels that release 0.1 stored
        if stored and _reproduces(labeller, stored):
            save(stored, stored.values())
        batches = _batches(missing(), whole_number("batch_size", batch_size))
        _in_turn(batches, lambda batch: save(batch, _checked(labeller, batch)))
    return np.array([known[keys[text]] if text else None for text in texts], dtype=float)


def _batches(texts: list[str], size: int) -> list[list[str]]:
    """Texts of like length, which waste the least on padding. The most typical batch is first."""
    texts = sorted(texts, key=len)
    batches = [texts[first : first + size] for first in range(0, len(texts), size)]
    usual = sum(map(len, texts)) / max(1, len(batches))
    return sorted(batches, key=lambda batch: abs(sum(map(len, batch)) - usual))


def _in_turn(batches: list[list[str]], do: Callable[[list[str]], None]) -> None:
    """With a progress bar, and before it the time that the job will take."""
    total = sum(map(len, batches))
    if len(batches) > 2 and len(batches[0]) > 1:
        (first, *typical), *batches = batches
        do([first])  # so that loading the model is not timed
        began = time.perf_counter()
        do(typical)
        seconds = (time.perf_counter() - began) * total / len(typical)
        if seconds > WORTH_SAYING:
            say(f"Labelling {total:,} texts will take about {_duration(seconds)} on this machine.")
    done = total - sum(map(len, batches))
    with progress(desc="labelling", total=total, initial=done, mininterval=2) as bar:
        for batch in batches:
            do(batch)
            bar.update(len(batch))


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{round(seconds, -1):.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 6000 else f"{seconds / 3600:.1f} hours"


def _key(name: str | None, text: str) -> bytes:
    return hashlib.sha256(repr((name, text)).encode()).digest()


def _reproduces(labeller: Labeller, stored: dict[str, float | None]) -> bool:
    """Whether labels from an unknown revision of the model are, by a sample, this revision's.

    Rounding alone moves a stance a little, and now and then across the threshold of relevance.
    """
    sample = list(stored)[:: math.ceil(len(stored) / SPOT_CHECKS)]
    before = np.array([stored[text] for text in sample], dtype=float)
    agrees = np.isclose(_checked(labeller, sample), before, atol=0.05, equal_nan=True)
    return agrees.mean() > 0.85


def _checked(labeller: Labeller, batch: list[str]) -> list[float]:
    stances = np.asarray(labeller(batch), dtype=float)
    if stances.shape != (len(batch),) or ((stances < 0) | (stances > 1)).any():
        raise ValueError(
            f"a labeller must give each of {len(batch)} texts a number from 0 to 1, or NaN for no "
            f"stance; it gave {stances.tolist()!r:.200}"
        )
    return stances.tolist()
