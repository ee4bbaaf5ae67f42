from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import unigo
from tests.support import noisy_posts, panel_of
from unigo.notebook.conclusions import heading, verdict


@pytest.mark.parametrize(
    ("lower", "upper", "words"),
    [(0.4, 0.6, "expect a rise"), (0.1, 0.2, "expect a fall"), (0.29, 0.6, "no change is shown")],
)
def test_a_change_is_told_only_if_the_whole_interval_shows_it(lower, upper, words):
    panel = panel_of(np.linspace(0.9, 0.3, 60)[:, None].repeat(50, axis=1))
    rows = {"time": 60, "measure": ["mean", "share"], "value": (lower + upper) / 2}
    table = pd.DataFrame(rows | {"lower": lower, "upper": upper})
    mean, share = heading(Mock(panel=panel, times=panel.future(1), population=lambda _: table))
    assert mean.startswith("Over the latest step, the mean post was 0.300.")
    assert words in mean and f"between {lower:.3f} and {upper:.3f}" in mean
    assert share.startswith("The share of posts above 0.5 was 0%.") and "expect a rise" in share


def test_the_latest_level_reaches_back_over_silence():
    values = noisy_posts(steps=20)
    values[-5:] = np.nan
    mean, _ = heading(unigo.forecast(panel_of(values), 1, model="last"))
    assert f"latest 6 steps, the mean post was {np.nanmean(values[-6]):.3f}." in mean


@pytest.mark.parametrize(
    ("model", "ends", "words"),
    [
        ("auto", (-0.002, -0.001), "beat the best naive guess"),
        ("auto", (-0.002, 0.001), "was level with"),
        ("auto", (0.001, 0.002), "did worse than"),
        ("own-mean", (0, 0), "the best of the three naive"),
    ],
)
def test_a_win_is_told_only_if_the_whole_interval_shows_it(model, ends, words):
    rows = {"model": [model, "last", "own-mean"], "mse": [0.004, 0.009, 0.005]}
    scores = pd.DataFrame(rows).assign(
        difference_lower=ends[0], difference_upper=ends[1], coverage=0.9, cells=100
    )
    assert words in verdict(scores) and "'last'" not in verdict(scores)
