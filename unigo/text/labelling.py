"""Label many texts with any function from texts to stances, and never label one twice."""

import hashlib
import math
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from unigo.checks import whole_number
from unigo.progress import progress

Labeller = Callable[[list[str]], ArrayLike]
SPOT_CHECKS = 16


def label(
    texts: Iterable[str],
    labeller: Labeller,
    *,
    store: str | PathLike[str] | None = None,
    name: str | None = None,
    batch_size: int = 64,
) -> np.ndarray:
    """Model-labelled stances: 0 is against, 1 is in favour, and NaN is no stance or no text.

    store: a file that keeps each finished batch, so that a stopped run carries on from there.
    name: what the store files these labels under. A `ZeroShot` names itself by its target and
        settings, and its model's revision and precision. Name any other labeller, and rename it
        when it changes.
    """
    if isinstance(texts, str):
        raise TypeError("texts must be a list or a column of texts, not one text")
    unversioned = None if name else getattr(labeller, "unversioned_name", None)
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

        if unversioned:  # labels that release 0.1 stored
            missing = {text: _key(unversioned, text) for text in keys if keys[text] not in known}
            stored = {text: known[key] for text, key in missing.items() if key in known}
            if stored and _reproduces(labeller, stored):
                save(stored, stored.values())
        # Texts of like length waste the least on padding.
        to_do = sorted((text for text, key in keys.items() if key not in known), key=len)
        with progress(
            desc="labelling", total=len(keys), initial=len(keys) - len(to_do), mininterval=2
        ) as bar:
            for first in range(0, len(to_do), whole_number("batch_size", batch_size)):
                batch = to_do[first : first + batch_size]
                save(batch, _checked(labeller, batch))
                bar.update(len(batch))
    return np.array([known[keys[text]] if text else None for text in texts], dtype=float)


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
