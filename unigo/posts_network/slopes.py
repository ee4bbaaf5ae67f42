"""Straight lines through recent steps, and whether to believe them."""

import numpy as np

from unigo.posts_network.evidence import FLOOR

# The half-lives of the weights on past steps, as shares of the history.
COMMON_SPANS, OWN_SPANS = np.array([0.03, 0.1, 0.3, 3]), np.array([0.1, 1])
SHORTEST = 0.7  # steps


def slopes(series: np.ndarray, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For steps × series with gaps: each slope for each span, drawn to 0 as far as it is in doubt,
    and its score: the slope over its standard error.
    """
    seen, ages = ~np.isnan(series), np.arange(len(series))[::-1].astype(float)
    values, seen = np.where(seen, series, 0), seen.astype(np.float32)
    weights = 0.5 ** (ages / np.maximum(SHORTEST, spans[:, None] * len(series)))
    mass, age, age_squared = ((weights * ages**power) @ seen + FLOOR for power in range(3))
    total, product, square = weights @ values, (weights * ages) @ values, weights @ values**2
    spread = (age_squared - age**2 / mass).clip(0) + 0.1
    slope = (age * total / mass - product) / spread
    noise = ((square - total**2 / mass) - slope**2 * spread).clip(0) / (mass - 1).clip(0.3) + FLOOR
    scores = slope * np.sqrt(spread / noise)
    return (slope * scores**2 / (scores**2 + 1)).T, np.arcsinh(np.abs(scores)).T / 2


def steadiness(common: np.ndarray) -> np.ndarray:
    """Whether the common part has moved one way in many steps, as a trend does, or in one leap."""
    path, facts = common[~np.isnan(common)], []
    for stride in 1, max(1, len(path) // 12), max(1, len(path) // 4):
        moves = np.diff(path[::-stride][:25])
        size = np.sqrt(moves @ moves) + FLOOR**0.5
        largest, latest = np.abs(moves).max(initial=0), np.abs(moves[:1]).sum()
        facts += [
            abs(moves.sum()) / size / 2,
            largest / size,
            latest / size,
            moves[1:] @ moves[:-1] / size**2,
        ]
    return np.array(facts)
