import re
import subprocess
import sys
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import multivariate_normal

import unigo
from tests.support import ROOT, definitions, noisy_posts, panel_of
from unigo import Rule
from unigo.data.ties import Ties
from unigo.experiments.schools import school
from unigo.experiments.worlds import seen_through
from unigo.filtering.estimate import Estimate
from unigo.filtering.likelihood import Observed
from unigo.filtering.parameters import Parameters
from unigo.fitting import fit as fitting

influence = definitions("09b_influence_checks")
GRAPH = nx.barabasi_albert_graph(200, 3, seed=0)


def test_without_ties_the_filter_and_smoother_are_the_exact_normal_ones():
    model = Parameters(stubbornness=0.3, shock=4e-4, drift=1e-4, post_noise=1e-3, anchors=0.02)
    posts = noisy_posts(12, 3000, 0.6)
    observed = Observed.of(posts, Ties.fixed(sparse.csr_array((3000, 3000))))
    t, s = np.ogrid[:15, :15]
    first = np.minimum(t, s)
    mood = model.shock * 0.7 ** np.abs(t - s) * (1 - 0.49**first) / 0.51
    held = model.anchors + model.drift * first + mood
    seen = np.flatnonzero(~np.isnan(posts[:, 0]))
    gain = held[:, seen] @ np.linalg.inv(held[np.ix_(seen, seen)] + 1e-3 * np.eye(len(seen)))
    mean = observed.centre + gain @ (posts[seen, 0] - observed.centre)
    variance = np.diag(held - gain @ held[seen]) + model.post_noise
    estimate = Estimate(observed, model)
    ahead = np.array(list(estimate.ahead(3)))[..., 0]
    assert_allclose([*estimate.held()[:, 0], *ahead[:, 0]], mean, atol=2e-3)
    assert_allclose(ahead[:, 1] / estimate.followed.variance_scale[0], variance[12:], rtol=1e-3)


def test_the_news_has_the_likelihood_of_its_normal_process():
    model = Parameters(fade=0.5, level=2e-4, flash=3e-4, post_noise=1e-4)
    posts = 0.5 + np.random.default_rng(0).normal(0, 0.01, (20, 1)).cumsum(axis=0)
    observed = Observed.of(posts, Ties.fixed(sparse.csr_array((1, 1))))
    t, s = np.ogrid[:20, :20]
    covariance = 2e-4 * np.minimum(t, s) + 3e-4 * 0.5 ** np.abs(t - s) + 1e-4 * np.eye(20)
    exact = -multivariate_normal(np.full(20, observed.centre), covariance).logpdf(posts[:, 0])
    loss = observed.losses(model.array()[:, None])[0] + 10 * np.log(2 * np.pi)
    assert loss == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("method", ["filter", "paper"])
@pytest.mark.parametrize(
    ("model", "truth"),
    [
        ("hk", {"confidence": 0.137}),
        ("fj", {"stubbornness": 0.613}),
        ("hk+fj", {"stubbornness": 0.333, "confidence": 0.218}),
    ],
)
def test_known_parameters_are_recovered_from_clean_runs(model, truth, method):
    fit = unigo.fit(unigo.simulate(GRAPH, Rule(**truth), 40), model, method=method, trials=12)
    assert {name: getattr(fit.rule, name) for name in truth} == pytest.approx(truth, abs=0.02)
    assert fit.test_mse < 1e-3 and fit.surface(3).shape == (3, 3)


def test_weights_direction_and_ties_over_time_are_followed():
    rng, graphs = np.random.default_rng(0), {}
    for step in 0, 5, 10:
        graphs[step] = nx.gnp_random_graph(200, 0.02, seed=step, directed=True)
        for *_, tie in graphs[step].edges(data=True):
            tie["weight"] = rng.uniform(1, 30)
    run = unigo.simulate(graphs, Rule(0.2, noise=0.02, self_weight=100), 15)
    rule = unigo.fit(run).rule
    assert [rule.stubbornness, rule.self_weight] == pytest.approx([0.2, 100], rel=0.05)


def test_few_posts_give_a_range_that_holds_the_truth():
    fit = unigo.fit(seen_through(unigo.simulate(GRAPH, Rule(0.3, noise=0.05), 40), 0.2, 0))
    assert fit.ranges["stubbornness"][0] < 0.3 < fit.ranges["stubbornness"][1]
    assert fit.ranges["confidence"][1] == np.inf and not fit.opinions.isna().any(axis=None)


@pytest.mark.parametrize("waves", [2, 3])
def test_a_few_waves_are_fitted_and_said_to_decide_little(waves):
    panel = panel_of(noisy_posts(waves, 50, observed=1))
    fit = unigo.fit(panel)
    assert np.ptp(fit.ranges["stubbornness"]) > 0.3 and "cannot decide" in repr(fit)
    assert "cannot tell users apart" in fit.summary()["users"]
    assert "cannot tell users apart" in repr(unigo.forecast(panel, 1, model="rule").parameters)


def test_stubbornness_is_told_apart_where_it_differs():
    stubbornness = np.random.default_rng(0).uniform(0.1, 0.9, 200)
    fit = unigo.fit(unigo.simulate(GRAPH, Rule(stubbornness, noise=0.01), 20))
    assert np.median(np.abs(fit.rule.stubbornness - stubbornness)) < 0.05  # one for all: 0.2


def test_a_sample_of_a_large_panel_gives_the_same_rule(monkeypatch):
    run = unigo.simulate(
        nx.barabasi_albert_graph(3000, 3, seed=0), Rule(0.1, noise=0.05, self_weight=30), 20
    )
    monkeypatch.setattr(fitting, "WORK", 2e5)
    fit = unigo.fit(seen_through(run, 0.5, 0.03))
    assert fit.ranges["self_weight"][0] < 30 < fit.ranges["self_weight"][1] < 50


def test_ranges_hold_the_rules_behind_sparse_noisy_posts():
    held = [list(influence.check_rule(seed)["held"].values()) for seed in range(10)]
    assert np.mean(held) >= 0.85


def test_the_paper_fits_only_the_first_half_and_scores_only_posts():
    values = [[0.2, np.nan, np.nan], [0.4, 0.9, np.nan], [np.nan, 0.8, 0.3], [0.2, np.nan, np.nan]]
    fit = unigo.fit(panel_of(values, nx.empty_graph(3)), "fj", method="paper", trials=2)
    assert fit.train_mse == pytest.approx(0.2**2 / 3, rel=1e-5)
    assert fit.test_mse == pytest.approx((0.1**2 + 0.2**2) / 3, rel=1e-5)


def test_bad_requests_are_named(demo):
    with pytest.raises(ValueError, match="unknown rule 'degroot'"):
        unigo.fit(demo, "degroot")
    with pytest.raises(ValueError, match="unknown method"):
        unigo.fit(demo, method="magic")
    with pytest.raises(ValueError, match="two steps or more"):
        unigo.fit(demo.until(1))


def test_a_fit_loads_no_torch():
    code = "import sys, unigo; unigo.fit(unigo.load('demo')); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


@pytest.mark.filterwarnings("error")
@given(
    st.integers(2, 25),
    st.integers(1, 15),
    st.floats(0.1, 1.3),
    st.sampled_from([1, 3, 1000]),
    st.integers(0, 999),
)
def test_any_small_panel_gets_a_sound_fit(steps, nodes, observed, levels, seed):
    values = np.round(noisy_posts(steps, nodes, observed, seed) * levels) / levels
    values[:2, 0] = 0.5
    graph = nx.gnp_random_graph(nodes, seed % 4 / 3, seed, directed=seed % 3 == 0)
    fit = unigo.fit(panel_of(values, graph), ["hk", "fj", "hk+fj"][seed % 3])
    assert -1 <= fit.influence.lower <= fit.influence.value <= fit.influence.upper <= 1
    assert all(0 <= low <= high for low, high in fit.ranges.values()) and repr(fit)
    effect, targets = fit.what_if(3, hold={0: 1}), fit.targets(3, budget=1)
    for table in fit.opinions, fit.leaders(3), effect.mean, effect.population().value, targets.gain:
        assert np.isfinite(table.to_numpy()).all()


@pytest.mark.parametrize("seed", range(20))
def test_an_exact_run_is_recovered_whatever_its_rule(seed):
    rng = np.random.default_rng(seed)
    truth = [0.418, 0.167] if seed == 0 else rng.uniform([0, 0.1], [0.7, 0.45]).tolist()
    graph = nx.gnp_random_graph(100, 0.2, seed=0) if seed % 2 == 0 else GRAPH
    fit = unigo.fit(unigo.simulate(graph, Rule(*truth), 30, seed=seed))
    found = [fit.rule.stubbornness, fit.rule.confidence, fit.rule.noise, fit.rule.self_weight]
    assert fit.influence.found and found == pytest.approx([*truth, 0, 1], abs=0.02)


def test_more_sets_of_parameters_than_lanes_are_all_tried():
    panel = panel_of(noisy_posts())
    observed = Observed.of(panel.values, panel.ties)
    sets = Parameters(np.linspace(0, 0.9, 37), shock=1e-3, post_noise=5e-3, anchors=0.03).array()
    together, last = observed.innovations(sets), observed.innovations(sets[:, -1:])
    assert together.rows.shape[2] == len(together.influence) == 37
    assert_allclose(together.rows[..., -1:], last.rows, rtol=1e-6)
    assert (np.diff(together.influence) > 0).all()


def test_the_rule_gives_the_influence_that_the_fit_reports():
    fit = unigo.fit(school(0, pupils=300, influence=0.3, kept=1), "fj")
    strengths = fit.panel.adjacency.sum(axis=1)
    shares = (1 - fit.rule.stubbornness) * strengths / (strengths + fit.rule.self_weight)
    assert fit.influence.found and shares.mean() == pytest.approx(fit.influence.value, abs=0.005)


def test_a_fit_is_told_in_the_panels_own_units():
    run = unigo.simulate(GRAPH, Rule(0.2, 0.3, 0.12**0.5 / 2), 30)
    words = repr(unigo.fit(replace(run, values=100 * run.values, scale=(0, 100))))
    assert words.startswith("Influence was found") and "self_weight" not in words
    assert "more than 30 from their own" in words
    assert float(re.search(r"moves by about ([\d.]+)", words)[1]) == pytest.approx(5, abs=0.3)
