import numpy as np
import pandas as pd
import pytest

import unigo
from tests.support import noisy_posts, panel_of
from unigo.notebook.conclusions import heading, verdict


@pytest.mark.parametrize(
    ("before", "latest", "words"),
    [(0.7, 0.3, "expect a rise"), (0.3, 0.7, "expect a fall"), (0.3, 0.3, "no change is shown")],
)
def test_a_change_is_told_only_if_the_whole_interval_shows_it(before, latest, words):
    values = np.random.default_rng(0).normal(before, 0.01, (60, 200))
    values[-1] += latest - before
    mean, _ = heading(unigo.forecast(panel_of(values), 1, model="own-mean"))
    assert mean.startswith(f"Over the latest step, the mean post was {values[-1].mean():.3f}.")
    assert words in mean and "for time 60 is" in mean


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
