import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose

import unigo
from tests.support import ROOT, noisy_posts, panel_of
from unigo.data.quantiles import LEADS
from unigo.posts_network import lessons
from unigo.posts_network.features import summarise
from unigo.posts_network.histories import HALF_LIVES, histories
from unigo.posts_network.network import unpack
from unigo.posts_network.slopes import slopes
from unigo.societies.society import Society


def test_running_means_match_pandas():
    values = noisy_posts(60, 4)
    levels = histories(values.T).levels
    for column, half_life in enumerate(HALF_LIVES[1:-1], 1):
        expected = pd.DataFrame(values).ewm(halflife=half_life).mean().iloc[-1]
        assert_allclose(levels[:, column], expected, atol=1e-5)
    assert_allclose(levels[:, -1], np.nanmean(values, axis=0), atol=1e-5)


def test_slopes_match_a_weighted_straight_line():
    time = np.arange(50)
    series = 0.01 * time + np.random.default_rng(0).normal(0, 0.003, 50)
    expected = np.polyfit(time, series, 1, w=0.5 ** (time[::-1] / 20))[0]
    assert slopes(series[:, None], np.array([0.2]))[0].item() == pytest.approx(expected, rel=2e-3)


def test_a_lessons_targets_lie_each_lead_after_the_last_step_seen(monkeypatch):
    def clock(nodes, history, future, rng):
        said = np.tile(np.arange(history + future)[:, None] / 4000, nodes)
        return Society(said, 1 + 0 * said, said >= 0, panel_of(said).ties, None, None)

    monkeypatch.setattr(lessons, "draw_society", clock)
    lesson = lessons.lesson(np.random.default_rng(0))
    assert_allclose(4000 * lesson.targets[0, : len(LEADS)], lesson.steps - 1 + LEADS, atol=1e-2)


def test_the_features_hold_the_neighbours_levels_and_unpack_as_they_were_packed():
    panel = panel_of(np.tile([0.1, 0.3, 0.8], (30, 1)), nx.path_graph(3))
    features = summarise(panel.values, panel.adjacency)
    assert_allclose(features.own_levels[0][:, -3:-1].T, [[0.3, 0.45, 0.3]] * 2, atol=1e-4)
    for block, unpacked in zip(features, unpack(torch.tensor(features.packed())), strict=True):
        parts = [np.broadcast_to(part, (3, np.shape(part)[-1])) for part in block]
        assert_allclose(unpacked, np.hstack(parts), atol=1e-6)


def test_a_user_who_has_not_posted_is_forecast_like_their_like_minded_friends():
    rng, graph = np.random.default_rng(0), nx.planted_partition_graph(2, 60, 0.2, 0, seed=0)
    values = rng.normal(np.repeat([0.3, 0.7], 60), 0.05, (20, 120))
    values[:, [0, 119]] = np.nan
    mean = unigo.forecast(panel_of(values, graph), 1, model="unigo-posts").mean
    assert mean[[0, 119]].iloc[0].tolist() == pytest.approx([0.3, 0.7], abs=0.08)


def test_a_network_stored_at_format_1_gives_the_forecast_that_it_gave(demo):
    mean = unigo.forecast(demo, 20, model=ROOT / "tests/stored/format_1/posts.safetensors").mean
    assert_allclose(
        mean.iloc[[0, 19], [0, 150]], [[-0.40256, 0.03206], [-0.39344, 0.02697]], atol=1e-4
    )


def test_the_network_that_shipped_with_0_2_0_gives_the_forecast_that_it_gave(demo):
    forecast = unigo.forecast(
        demo, 20, model=ROOT / "tests/stored/format_1/posts_0_2_0.safetensors"
    )
    assert_allclose(
        forecast.mean.iloc[[0, 19], [0, 150]], [[-0.39187, 0.02603], [-0.32995, 0.03111]], atol=1e-4
    )
    assert forecast.samples(2).shape == (2, 20, 300)


def test_a_pooled_regression_finds_how_far_users_go_back_to_the_middle():
    rng = np.random.default_rng(0)
    values = 0.5 + rng.normal(0, 0.1, 2000) * 0.8 ** np.arange(8)[:, None]
    features = summarise(values, panel_of(values, nx.empty_graph(2000)).adjacency)
    fast = features.own_levels[0][:, 1] + features.common_levels[0][0, 1]
    assert_allclose(fast + features.trends[5][:, 0], 0.5 + 0.8 * (values[-1] - 0.5), atol=0.02)
