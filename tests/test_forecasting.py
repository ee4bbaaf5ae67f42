from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import unigo
from tests.support import noisy_posts, panel_of
from unigo import Rule, checks, metrics
from unigo.forecasting.forecasters import FORECASTERS
from unigo.forecasting.neural import WEIGHTS, shipped
from unigo.forecasting.prediction import Past
from unigo.forecasting.rollout import knowing

NAN = np.nan
AWKWARD = {
    "one post": panel_of([[0.3]], nx.empty_graph(1)),
    "one step": panel_of([[0.1, NAN, 0.9]]),
    "all alike": panel_of(np.full((12, 4), 0.7)),
    "at the ends": panel_of(np.tile([0, 1, 1], (9, 1))),
    "no ties": panel_of(noisy_posts(), nx.empty_graph(30)),
    "long silence": panel_of(np.vstack([noisy_posts(3), np.full((400, 30), NAN)])),
    "late start": panel_of(np.vstack([np.full((30, 30), NAN), noisy_posts(2)])),
    "exact, after a silence": panel_of(
        np.vstack([np.full((9, 4), NAN), np.linspace([0, 0.3, 0.6, 1], 0.5, 12)])
    ),
    "directed": panel_of(noisy_posts(observed=1), nx.gnp_random_graph(30, 0.05, 0, directed=True)),
}


def assert_sound(forecast, horizon):
    (lower, upper), (inner_lower, inner_upper) = forecast.interval(0.9), forecast.interval(0.5)
    low, high = forecast.panel.scale
    assert forecast.mean.shape == (horizon, len(forecast.panel.nodes))
    ordered = np.stack(
        [0 * lower + low, lower, inner_lower, forecast.mean, inner_upper, upper, 0 * upper + high]
    )
    if forecast.panel.answers:  # the ends are answers, and need not lie about the mean
        ordered = np.delete(ordered, 3, axis=0)
        assert np.isin(ordered, forecast.panel.answers).all()
    assert (np.diff(ordered, axis=0) >= -1e-6).all()
    whole = forecast.population()
    assert ((whole.lower <= whole.value) & (whole.value <= whole.upper)).all()
    assert np.isfinite(forecast.samples(2)).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", FORECASTERS)
@pytest.mark.parametrize("panel", AWKWARD.values(), ids=AWKWARD)
def test_every_forecaster_takes_every_awkward_panel(panel, model):
    assert_sound(unigo.forecast(panel, 200, model=model), 200)


@given(
    st.integers(1, 30),
    st.integers(1, 12),
    st.floats(0.05, 1.3),
    st.integers(1, 140),
    st.integers(0, 99),
)
def test_the_default_is_sound_on_any_small_panel(steps, nodes, observed, horizon, seed):
    values = noisy_posts(steps, nodes, observed, seed)
    values[seed % steps, 0] = 0.5
    assert_sound(unigo.forecast(panel_of(values), horizon), horizon)


def test_the_naive_forecasts_by_hand():
    panel = panel_of([[1, NAN, NAN], [2, 5, NAN], [NAN, 4, NAN]], scale=(1, 5))
    expected = {"last": [2, 4, 3], "own-mean": [1.5, 4.5, 3], "population-mean": [3, 3, 3]}
    for model, row in expected.items():
        assert_allclose(unigo.forecast(panel, 2, model=model).mean, [row, row])


@pytest.mark.parametrize("model", FORECASTERS)
def test_a_longer_forecast_begins_as_a_shorter_one_does(model):
    panel = panel_of(noisy_posts(observed=1))
    short, long = (unigo.forecast(panel, horizon, model=model).to_frame() for horizon in (5, 150))
    pd.testing.assert_frame_equal(short, long.head(len(short)), atol=1e-6)


@pytest.mark.parametrize("model", ["auto", "unigo"])
def test_history_matters_and_units_and_node_order_do_not(model):
    rising, falling = (
        panel_of(np.tile(path, (3, 1)).T) for path in ([0, 0.25, 0.5], [1, 0.75, 0.5])
    )
    assert not np.allclose(
        *(unigo.forecast(panel, model=model).mean for panel in (rising, falling))
    )
    panel, order = panel_of(noisy_posts()), np.random.default_rng(0).permutation(30)
    other = replace(
        panel,
        values=1 + 4 * panel.values[:, order],
        adjacency=panel.adjacency[order][:, order],
        scale=(1, 5),
    )
    expected = 1 + 4 * unigo.forecast(panel, model=model).mean[order]
    assert_allclose(unigo.forecast(other, model=model).mean, expected, atol=4e-3)


def test_intervals_cover_nine_posts_in_ten():
    scores = unigo.evaluate(panel_of(noisy_posts(100, 200)), "auto", origins=3).set_index("model")
    assert scores.coverage["auto"] == pytest.approx(0.9, abs=0.025)
    assert scores.mse["auto"] == pytest.approx(0.08**2, rel=0.08)


@pytest.mark.parametrize(
    "rule", [Rule(0.45, 0.27, 0.13), Rule(0, 0.17, 0.07), Rule(0.2, 0.3, 0.05, self_weight=0)]
)
def test_a_noisy_rule_is_identified_and_forecast_near_the_floor(rule):
    run = unigo.simulate(nx.barabasi_albert_graph(600, 3, seed=0), rule, 99)
    forecast, truth = unigo.forecast(run.until(10), 90), run.values[10:]
    assert forecast.weights["rule"] > 0.5
    assert_allclose(
        forecast.parameters.mean(), [rule.stubbornness, rule.confidence, rule.noise], atol=0.025
    )
    floor = knowing(rule, Past(run.values[:10], run.adjacency), 90).mean
    assert 0.95 < metrics.mse(forecast.mean, truth) / metrics.mse(floor, truth) < 1.1


def test_a_noise_free_run_is_forecast_far_better_than_by_unigo():
    run = unigo.simulate(nx.watts_strogatz_graph(500, 6, 0.2, seed=0), Rule(confidence=0.2371), 99)
    ours, papers = (unigo.forecast(run.until(10), model=model).mean for model in ("auto", "unigo"))
    assert metrics.mse(ours, run.values[10:]) < metrics.mse(papers, run.values[10:]) / 10


def test_the_csv_has_the_users_labels_and_runs_no_formula(tmp_path):
    ids = ["=1+1", "-7", "@ann", "a,b"]
    posts = pd.DataFrame({"user": ids, "time": pd.Timestamp("2024-12-31"), "opinion": [1, 2, 3, 5]})
    forecast = unigo.forecast(unigo.read(nx.path_graph(ids), posts, scale=(1, 5)), 2, model="last")
    forecast.to_csv(tmp_path / "forecast.csv")
    saved = pd.read_csv(tmp_path / "forecast.csv")
    assert list(saved) == ["time", "user", "mean", "lower", "upper"]
    assert_array_equal(saved.time.unique(), ["2025-01-01", "2025-01-02"])
    assert dict(zip(saved.user, saved["mean"], strict=True)) == {
        "'=1+1": 1,
        "-7": 2,
        "'@ann": 3,
        "a,b": 5,
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, "horizon must be"),
        ({"horizon": 2.5}, "horizon must be"),
        ({"horizon": 10**12}, "GB of memory"),
        ({"model": "unigoo"}, "unknown model 'unigoo'; choose from 'auto'"),
        ({"device": "abacus"}, "device must be"),
    ],
)
def test_bad_requests_are_named(demo, options, message):
    with pytest.raises(ValueError, match=message):
        unigo.forecast(demo, **options)


def test_an_empty_panel_and_a_percentage_are_refused(demo):
    with pytest.raises(ValueError, match="no opinion"):
        unigo.forecast(panel_of([[NAN, NAN]]))
    with pytest.raises(ValueError, match="between 0 and 1"):
        unigo.forecast(demo, 1, model="last").interval(90)


def test_the_shipped_weights_are_small():
    assert 0 < sum(path.stat().st_size for path in WEIGHTS.iterdir()) < 6e6


@pytest.mark.parametrize("model", ["auto", "unigo", "unigo-gated"])
def test_torchs_default_type_does_not_matter(model, demo):
    expected = unigo.forecast(demo, 3, model=model).mean
    shipped.cache_clear()
    torch.set_default_dtype(torch.float64)
    try:
        assert_allclose(unigo.forecast(demo, 3, model=model).mean, expected, atol=1e-5)
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_cap_on_memory_gives_a_clear_refusal(demo, monkeypatch, tmp_path):
    def exhausted(past, horizon):
        raise MemoryError

    with pytest.raises(ValueError, match="the forecast needs more memory than this process may"):
        unigo.forecast(demo, model=exhausted)
    (tmp_path / "memory.max").write_text("1000000\n")
    monkeypatch.setattr(checks, "CONTAINER_CAP", tmp_path / "memory.max")
    with pytest.raises(ValueError, match="GB is free"):
        unigo.forecast(demo)
