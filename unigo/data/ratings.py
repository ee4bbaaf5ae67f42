"""Rating scales: a few evenly spaced answers, from one end of a panel's scale to the other."""

import numpy as np

MOST_ANSWERS = 11
TOLERANCE = 1e-6  # of the scale's length, which allows for opinions stored as float32
CHUNK = 100_000  # so that opinions which are no ratings show it early

Answers = tuple[float, ...]


def rating_scale(
    values: np.ndarray, scale: tuple[float, float], expected: Answers = ()
) -> Answers | None:
    """The answers that span `scale` and hold every opinion, or None if over 11 would be needed.

    Where several sets would do, the `expected` one comes first, then all the whole numbers of the
    scale, and then the smallest set.
    """
    low, high = map(float, scale)
    counts = list(range(2, MOST_ANSWERS + 1))
    # -1 to 1 is also how yes and no are written, so it has a 0 only if somebody gave one.
    if low % 1 == 0 and high - low + 1 in counts and (low, high) != (-1, 1):
        counts.insert(0, int(high - low + 1))
    if len(expected) in counts and np.allclose(expected, evenly_spaced(scale, len(expected))):
        counts.insert(0, len(expected))
    for count in counts:
        if _holds_all(values, scale, count):
            return None if np.isnan(values).all() else evenly_spaced(scale, count)
    return None


def evenly_spaced(scale: tuple[float, float], count: int) -> Answers:
    """`count` answers from one end to the other, rounded so that 3 × 0.1 is 0.3."""
    low, high = scale
    inner = np.linspace(low, high, count)[1:-1].round(12)
    return (float(low), *inner.tolist(), float(high))


def _holds_all(values: np.ndarray, scale: tuple[float, float], count: int) -> bool:
    low, high = scale
    gaps = count - 1
    for chunk in np.array_split(values.ravel(), 1 + values.size // CHUNK):
        position = (chunk - low) / (high - low)
        nearest = np.round(position * gaps).clip(0, gaps) / gaps
        if (np.abs(position - nearest) > TOLERANCE).any():
            return False
    return True
