"""Measures of the posts seen at a step: their mean, their share above a line, and spread."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from unigo.data.panel import Panel

MEASURES = ["mean", "share", "spread"]
HALF_LIVES, PRIOR_STEPS = (0.2, 1, 3, 10, 30, np.inf), (0.01, 0.1, 0.5, 3, 20, 1e4)
CHECKED_STEPS, CHECKED_USERS = 12, 2000


def posting_rates(values: np.ndarray) -> np.ndarray:
    """Each user's chance of a post at a coming step, so that those who have left do not count.

    It is their recent rate, drawn towards everyone's. How recent, and how far, are whatever would
    best have foretold who posted in the last few steps.
    """
    seen = ~np.isnan(values[~np.isnan(values).all(axis=1)])

    def rates(
        seen: np.ndarray, ends: np.ndarray, half_life: float, prior: np.ndarray
    ) -> np.ndarray:
        ages = ends[:, None] - 1 - np.arange(len(seen))
        weights = np.where(ages >= 0, 0.5 ** (ages.clip(0) / half_life), 0).astype(np.float32)
        posts, steps = weights @ seen, weights.sum(axis=1, keepdims=True)
        return (posts + prior * posts.mean(axis=1, keepdims=True) / steps) / (steps + prior)

    some = seen[:, :: 1 + seen.shape[1] // CHECKED_USERS].astype(np.float32)
    ends, priors = np.arange(1, len(seen))[-CHECKED_STEPS:], np.array(PRIOR_STEPS)[:, None, None]
    misses = [
        np.square(rates(some, ends, h, priors) - some[ends]).sum(axis=(1, 2)) for h in HALF_LIVES
    ]
    half_life, prior = np.unravel_index(np.argmin(misses), np.shape(misses))
    return rates(seen, np.array([len(seen)]), HALF_LIVES[half_life], priors[prior])[0]


def measures(posts: np.ndarray, weights: np.ndarray, above: float, noise: float = 0) -> np.ndarray:
    """MEASURES over the last axis, stacked first. `noise` is a variance still to be added."""
    posts = np.nan_to_num(posts)
    weights = weights.astype(posts.dtype)
    total = weights.sum(axis=-1)

    def average(values: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return np.einsum("...i,...i->...", values, weights) / total

    mean = average(posts)
    is_above = ndtr((posts - above) / noise**0.5) if noise else posts > above + 1e-6
    return np.stack(
        [mean, average(is_above), np.sqrt(average((posts - mean[..., None]) ** 2) + noise)]
    )


def measured(values: np.ndarray, above: float) -> np.ndarray:
    """MEASURES × steps, of posts with gaps. NaN where a step has none."""
    parts = np.array_split(values, 1 + min(values.size // 10**7, len(values) - 1))
    return np.hstack([measures(posts, ~np.isnan(posts), above) for posts in parts])


def opinion_on_unit(panel: Panel, opinion: Any, argument: str) -> float:
    """An opinion that the user gave, on [0, 1]."""
    low, high = panel.scale
    if not (isinstance(opinion, Real) and low <= float(opinion) <= high):
        raise ValueError(f"{argument} must be an opinion from {low:g} to {high:g}, got {opinion!r}")
    return (float(opinion) - low) / (high - low)


def line_of(panel: Panel, above: Any) -> float:
    """`above` on [0, 1]. Left out, it is the middle of the scale."""
    return 0.5 if above is None else opinion_on_unit(panel, above, "above")


def groups_of(panel: Panel, by: Any) -> dict[Any, np.ndarray]:
    """The positions of each group's users. `by` is a column of `panel.people`, or a mapping.

    Users whom it leaves out are in no group, and those whom the panel lacks are left out.
    """
    if by is None:
        return {None: np.arange(len(panel.nodes))}
    if isinstance(by, str):
        if by not in panel.people:
            raise ValueError(
                f"by={by!r} is not among the columns of panel.people, {list(panel.people)}; "
                "pass a table that has it to read, as people="
            )
        by = panel.people[by]
    if not isinstance(by, Mapping | pd.Series):
        raise TypeError(
            "by must name a column of panel.people, or map users to groups as a dict does, "
            f"got {type(by).__name__}"
        )
    roster = dict(by.items())
    found = positions(panel, list(roster), "by", allow_absent=True)
    labels = pd.Series(list(roster.values()), found)[found >= 0].sort_index()
    if labels.isna().all():
        raise ValueError("by puts nobody in a group")
    return {group: users.to_numpy() for group, users in labels.groupby(labels).groups.items()}


def positions(
    panel: Panel, users: list[Any], argument: str, *, allow_absent: bool = False
) -> np.ndarray:
    """Where users are in the panel. Ids from files are text, so 7 also finds "7".

    With `allow_absent`, those who are not there get -1, as long as somebody is found.
    """
    found = panel.nodes.get_indexer(pd.Index(users, dtype=object, tupleize_cols=False))
    if (found < 0).any() and panel.nodes.inferred_type == "string":
        found = panel.nodes.get_indexer([str(user) for user in users])
    is_absent = found < 0
    if is_absent.any() and (is_absent.all() or not allow_absent):
        raise ValueError(
            f"{argument} names {users[is_absent.argmax()]!r}, who is not among the panel's users, "
            f"such as {panel.nodes[:3].tolist()}"
        )
    return found


def as_table(
    panel: Panel, times: pd.Index, groups: Mapping[Any, np.ndarray], is_change: bool = False
) -> pd.DataFrame:
    """In the panel's units, from each group's (value, lower, upper) × MEASURES × times."""
    low, high = panel.scale
    factors, shifts = np.array([[high - low, 1, high - low], [0 if is_change else low, 0, 0]])
    rows = pd.MultiIndex.from_product([times, MEASURES], names=["time", "measure"])
    tables = {
        group: pd.DataFrame(
            (cells.T * factors[:, None] + shifts[:, None]).reshape(-1, 3),
            rows,
            ["value", "lower", "upper"],
        ).reset_index()
        for group, cells in groups.items()
    }
    if list(tables) == [None]:
        return tables[None]
    return pd.concat(
        [table.assign(group=[group] * len(table)) for group, table in tables.items()],
        ignore_index=True,
    )
