"""What posts have in common at each step: with everyone's, and with those of people alike."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

LEAST_VARIANCE = 1e-8  # moves under 10⁻⁴ of the scale count as none


def common_part(values: np.ndarray, shrink: bool = True) -> np.ndarray:
    """The step effects of post = user effect + step effect + noise. NaN at a step with no post.

    They are net of who happened to post. `shrink` draws them to 0 where few did (empirical Bayes).
    """
    seen = (~np.isnan(values)).astype(np.float32)
    posts = np.where(seen, values, 0).astype(np.float32)
    per_step = seen.sum(axis=1)
    per_user = seen.sum(axis=0).clip(1)
    step_totals = posts.sum(axis=1)
    user_totals = posts.sum(axis=0)
    freedom = max(1, per_step.sum() - seen.any(axis=0).sum())
    noise = np.square((posts - user_totals / per_user) * seen).sum() / freedom
    common = np.zeros(len(posts), np.float32)
    for _ in range(4):  # backfitting
        users = (user_totals - common @ seen) / per_user
        shifts = (step_totals - seen @ users) / per_step.clip(1)
        variance = np.average(shifts**2, weights=per_step) - noise / per_step.mean()
        variance = max(variance, noise / 300) + LEAST_VARIANCE
        common = shifts * variance / (variance + noise / per_step.clip(1))
    return np.where(per_step > 0, common if shrink else shifts, np.nan)


def without_group_means(values: np.ndarray, groupings: Iterable[np.ndarray]) -> np.ndarray:
    """The posts, less what their groups explain at each step. A grouping numbers users' groups."""
    users = np.arange(values.shape[1])
    ones = np.ones(len(users), np.float32)
    members = [(each, sparse.csr_array((ones, (each, users)))) for each in groupings]
    seen = np.ascontiguousarray(~np.isnan(values.T))
    rest = np.where(seen, values.T, 0).astype(np.float32)
    for groups, member in members * (3 if len(members) > 1 else 1):  # backfitting
        means = member @ rest / (member @ seen).clip(1)
        rest -= seen * means[groups]
    return np.where(seen, rest, np.nan).T
