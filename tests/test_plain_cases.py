"""Panels whose right forecast is plain."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import unigo
from tests.support import definitions, noisy_posts, panel_of
from unigo import Rule, metrics
from unigo.data.quantiles import SCORES
from unigo.experiments.worlds import seen_through
from unigo.filtering.likelihood import Observed
from unigo.forecasting import combination, cycles, naive, rollout
from unigo.forecasting.prediction import LEADS, Prediction

PLAIN_CASES = definitions("10_benchmark").PLAIN_CASES
plain_case = definitions("10_benchmark").plain_case
MODELS = ["auto", "unigo", "unigo-posts", "rule", "last", "own-mean", "population-mean"]
GRAPH = nx.barabasi_albert_graph(300, 3, seed=0)


def covered(panel, origin, model, leads=slice(None)):
    truth = panel.values[origin:]
    lower, upper = unigo.forecast(panel.until(origin), len(truth), model=model).interval(0.9)
    return metrics.coverage(lower.values[leads], upper.values[leads], truth[leads])


def mean_ahead(name):
    return unigo.forecast(plain_case(name, 0).until(100), 64).mean.mean(axis=1).to_numpy()


def test_a_rise_goes_on_and_a_shift_stays():
    assert 0.6 < mean_ahead("a steady rise")[-1] < 0.72
    assert mean_ahead("a shift 20 steps ago") == pytest.approx(0.6, abs=0.03)
    assert mean_ahead("a shift one step ago") == pytest.approx(0.6, abs=0.06)


def test_a_cycle_goes_on_and_none_is_found_in_a_walk_or_in_noise():
    weeks = 0.5 + 0.1 * np.sin(2 * np.pi * np.arange(100, 164) / 7)
    assert mean_ahead("a weekly cycle") == pytest.approx(weeks, abs=0.01)
    for seed in range(10):
        assert not cycles.common_cycle(plain_case("a shared random walk", seed).values).any()
        assert not cycles.common_cycle(noisy_posts(100, seed=seed)).any()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", [name for name in PLAIN_CASES if "walk" not in name])
def test_every_models_intervals_hold(name, model):
    assert covered(plain_case(name, 1), 100, model) > 0.82


@pytest.mark.parametrize("model", ["auto", "last", "own-mean"])
def test_intervals_hold_far_ahead_on_a_shared_walk(model):
    walks = [plain_case("a shared random walk", seed) for seed in range(30)]
    assert np.mean([covered(panel, 100, model, slice(60, None)) for panel in walks]) > 0.75


@pytest.mark.parametrize("model", MODELS)
def test_intervals_hold_at_once_after_a_silence(model):
    silent = [plain_case("walkers, silent for 30 steps", seed) for seed in range(8)]
    assert 0.83 < np.mean([covered(panel, 100, model, slice(1)) for panel in silent]) < 0.99


@pytest.mark.parametrize("model", ["auto", "rule", "own-mean"])
def test_intervals_hold_after_three_waves(model):
    assert 0.84 < covered(panel_of(noisy_posts(6, 300, observed=1)), 3, model) < 0.97


def test_a_walks_intervals_go_on_widening_past_the_networks_last_lead():
    walks = 0.5 + np.random.default_rng(0).normal(0, 0.002, (900, 200)).cumsum(axis=0)
    lower, upper = unigo.forecast(panel_of(walks[:388]), 512).interval(0.9)
    widths = (upper - lower).mean(axis=1).to_numpy()
    assert widths[511] / widths[127] == pytest.approx(2, rel=0.3)  # √4


def test_a_few_gaps_cost_little_and_users_who_are_not_there_cost_nothing():
    run = unigo.simulate(GRAPH, Rule(0.1, 0.3, 0.05), 40)

    def error(panel):
        return metrics.mse(
            unigo.forecast(panel.until(10), 31).mean.values[:, :300], run.values[10:]
        )

    ghosts = nx.disjoint_union(GRAPH, nx.empty_graph(7))
    haunted = panel_of(np.pad(run.values, [(0, 0), (0, 7)], constant_values=np.nan), ghosts)
    complete = error(run)
    assert error(haunted) == pytest.approx(complete, rel=0.1)
    assert error(seen_through(run, 0.97, 0)) < 1.5 * complete
    assert error(replace(run, adjacency=sparse.csr_array((300, 300)))) > 3 * complete


def test_the_rule_of_a_huge_panel_is_found_from_its_first_posts(monkeypatch):
    run = seen_through(unigo.simulate(GRAPH, Rule(0.3, 0.25, 0.1), 60), 0.5, 0)
    late = panel_of(np.vstack([np.full((20, 300), np.nan), run.values]), GRAPH)
    monkeypatch.setattr(rollout, "WORK", 1e4)
    assert 30 < rollout._enough_steps(Observed.of(late.values, late.ties)) < 70
    monkeypatch.setattr(rollout, "_enough_steps", lambda observed: 12)
    monkeypatch.setattr(rollout, "WORK", 1e6)
    found = unigo.forecast(run, 1).parameters.mean()
    assert found.tolist() == pytest.approx([0.3, 0.25, 0.1], abs=0.05)


def test_a_slow_run_without_noise_is_forecast_nearly_exactly():
    run = unigo.simulate(GRAPH, Rule(self_weight=30), 60)
    assert metrics.mse(unigo.forecast(run.until(10), 51).mean, run.values[10:]) < 1e-7
    assert covered(run, 10, "auto") > 0.85


@pytest.mark.parametrize("seed", [0, 1])
def test_each_users_own_bound_is_found_in_an_exact_run(seed):
    bounds = np.random.default_rng(seed).uniform(0.05, 0.25, 500)
    graph = nx.barabasi_albert_graph(500, 3, seed=seed)
    fitted = unigo.fit(unigo.simulate(graph, Rule(confidence=bounds), 9, seed=seed))
    low, high = (
        fitted.estimate.parameters.confidence + fitted.estimate.own["confidence"].quantiles[[0, -1]]
    )
    assert np.mean((low - 0.003 <= bounds) & (bounds <= high + 0.003)) > 0.9
    assert fitted.rule.stubbornness < 1e-4 and fitted.rule.self_weight == pytest.approx(1, abs=0.01)


def test_intervals_hold_far_ahead_in_an_exact_run():
    run = unigo.simulate(nx.barabasi_albert_graph(500, 3, seed=0), Rule(confidence=0.234), 99)
    assert metrics.coverage(*unigo.forecast(run.until(10)).interval(0.9), run.values[10:]) > 0.85


@pytest.mark.parametrize("model", ["auto", "last"])
def test_a_stranger_is_like_those_who_post_now_and_not_those_who_left(model):
    rng, values = np.random.default_rng(0), np.full((30, 401), np.nan)
    values[:20, :200] = rng.normal(0.5, 0.02, 200)
    values[15:, 200:400] = rng.choice([0.2, 0.8], 200)
    panel = panel_of(values + rng.normal(0, 0.01, values.shape), nx.empty_graph(401))
    forecast = unigo.forecast(panel, 5, model=model)
    assert [ends.iloc[0, -1] for ends in forecast.interval(0.9)] == pytest.approx(
        [0.2, 0.8], abs=0.03
    )


@pytest.mark.parametrize("model", ["auto", "rule"])
def test_a_steep_rise_stops_at_the_end_of_the_scale(model):
    values = np.linspace(0.1, 0.97, 40)[:, None] + np.random.default_rng(0).normal(
        0, 0.01, (40, 30)
    )
    mean = unigo.forecast(panel_of(values), 60, model=model).prediction.mean  # as it is scored
    assert 0.97 < mean.max() <= 1 + 1e-6


def test_the_members_are_weighted_by_their_squared_precision(monkeypatch):
    def member(mean, deviation):
        offsets = SCORES[:, None, None] * np.full((len(LEADS), 30), deviation, np.float32)
        shared = dict.fromkeys(["correlation", "stretch"], np.zeros(len(LEADS)))
        return lambda *_: Prediction(np.full((128, 30), mean), offsets, is_expected=True, **shared)

    monkeypatch.setattr(combination, "unigo_posts", member(0.5, 0.04))
    monkeypatch.setattr(combination, "rule", member(0.67, 0.02))
    forecast = unigo.forecast(panel_of(noisy_posts()), 3)
    assert forecast.weights == pytest.approx({"unigo-posts": 1 / 17, "rule": 16 / 17}, abs=1e-4)
    assert_allclose(forecast.mean, 0.66, atol=1e-4)
    mixture = 0.04**2 / 17 + 0.02**2 * 16 / 17 + 0.17**2 * 16 / 17**2
    assert forecast.samples(500).std() == pytest.approx(mixture**0.5, rel=0.03)


def test_the_rule_knows_that_it_errs_more_where_users_keep_going_one_way():
    rng = np.random.default_rng(0)
    slopes = rng.normal(0, 0.004, 200) + rng.normal(0, 0.0003, (50, 200)).cumsum(axis=0)
    panel = panel_of((0.5 + slopes.cumsum(axis=0)).clip(0, 1), nx.empty_graph(200))
    assert covered(panel, 35, "rule", slice(-1, None)) > 0.7


def test_a_forecaster_that_gives_its_own_quantiles_keeps_them():
    def sure(past, horizon):
        return Prediction(
            naive.own_mean(past, horizon).mean, SCORES[:, None, None] * np.full((8, 1), 0.01)
        )

    lower, upper = unigo.forecast(panel_of(noisy_posts()), 5, model=sure).interval(0.9)
    assert_allclose(upper - lower, 2 * 0.01645, atol=1e-5)


@pytest.mark.parametrize("model", ["last", "population-mean"])
def test_a_forecast_with_no_intervals_gets_ones_that_hold_nine_posts_in_ten(model):
    assert covered(panel_of(noisy_posts(120, 200)), 100, model) == pytest.approx(0.9, abs=0.04)


def test_posts_at_the_ends_of_the_scale_are_inside_their_intervals():
    rng = np.random.default_rng(0)
    stances = (rng.uniform(0.3, 0.7, 200) + rng.normal(0, 0.5, (80, 200))).clip(0, 1)
    for model in "auto", "rule":
        assert covered(panel_of(stances), 60, model) > 0.87
