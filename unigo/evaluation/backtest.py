"""Forecast later steps of a history from its earlier ones."""

from collections.abc import Iterator

import numpy as np

from unigo.forecasting.prediction import Past


def cuts(past: Past, origins: list[int], horizon: int) -> Iterator[tuple[Past, np.ndarray]]:
    """What came before and after each origin that has posts on both sides."""
    has_posts = ~np.isnan(past.values).all(axis=1)
    for origin in origins:
        if has_posts[:origin].any() and has_posts[origin : origin + horizon].any():
            yield past.until(origin), past.values[origin : origin + horizon]
