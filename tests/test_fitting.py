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
from unigo.experiments.worlds import seen_through
from unigo.filtering.estimate import Estimate
from unigo.filtering.likelihood import Observed
from unigo.filtering.parameters import Parameters
from unigo.fitting import fit as fitting

influence = definitions("09b_influence_checks")
GRAPH = nx.barabasi_albert_graph(200, 3, seed=0)
HUBS = [0, 1, 3, 4, 5]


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
    assert_allclose(ahead[:, 1] / estimate.loudness[0], variance[12:], rtol=1e-3)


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


def test_noise_in_posts_is_not_influence():
    rng = np.random.default_rng(0)
    fit = unigo.fit(
        panel_of((rng.uniform(0.2, 0.8, 200) + rng.normal(0, 0.12, (40, 200))).clip(0, 1), GRAPH)
    )
    assert fit.influence.lower < 0 < fit.influence.upper and abs(fit.influence.value) < 0.02
    assert repr(fit.what_if(5, hold={0: 1})).startswith("No influence was found")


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


def test_yes_or_no_answers_that_seldom_change_still_show_influence():
    rng, mixing = np.random.default_rng(0), nx.to_scipy_sparse_array(GRAPH).astype(float)
    answers = [rng.random(200) < 0.5]
    for _ in range(12):  # one in five copies a friend
        copied = rng.random(200) < mixing @ answers[-1] / mixing.sum(axis=1)
        answers.append(np.where(rng.random(200) < 0.2, copied, answers[-1]))
    found = unigo.fit(panel_of(answers, GRAPH)).influence
    assert 0 < found.lower < 0.2 < found.upper


def test_stubbornness_is_told_apart_where_it_differs():
    stubbornness = np.random.default_rng(0).uniform(0.1, 0.9, 200)
    fit = unigo.fit(unigo.simulate(GRAPH, Rule(stubbornness, noise=0.01), 20))
    assert np.median(np.abs(fit.rule.stubbornness - stubbornness)) < 0.02


def test_a_sample_of_a_large_panel_gives_the_same_rule(monkeypatch):
    run = unigo.simulate(
        nx.barabasi_albert_graph(3000, 3, seed=0), Rule(0.1, noise=0.05, self_weight=30), 20
    )
    monkeypatch.setattr(fitting, "WORK", 2e5)
    fit = unigo.fit(seen_through(run, 0.5, 0.03))
    assert fit.ranges["self_weight"][0] < 30 < fit.ranges["self_weight"][1] < 50


def test_confounders_fool_a_regression_and_seldom_the_fit():
    nulls = [influence.check_world(list(influence.CONFOUNDERS), 0, seed) for seed in range(5)]
    assert min(each["regression"] for each in nulls) > 0.15
    assert sum(each["lower"] > 0 for each in nulls) <= 1


def test_an_influence_of_a_tenth_is_found():
    worlds = enumerate(influence.WORLDS.values())
    found = [influence.check_world(each, 0.1, seed) for seed, each in worlds]
    assert all(each["lower"] > 0 for each in found)
    assert np.mean([abs(each["value"] - 0.1) for each in found]) < 0.03


@pytest.mark.parametrize("name", ["clinicians", "crowds"])
def test_an_experiment_shows_influence_and_its_control_none(real, name):
    control = unigo.fit(real(f"{name}-control")).influence
    assert unigo.fit(real(name)).influence.found and control.lower < 0 < control.upper


def test_ranges_hold_the_rules_behind_sparse_noisy_posts():
    held = [list(influence.check_rule(seed)["held"].values()) for seed in range(10)]
    assert np.mean(held) >= 0.85


def test_the_effect_of_holding_hubs_is_foretold():
    checks = [influence.check_what_if(seed) for seed in range(4)]
    assert np.mean([abs(each["value"] / each["truth"] - 1) for each in checks]) < 0.15
    assert sum(each["lower"] <= each["truth"] <= each["upper"] for each in checks) >= 3


@pytest.fixture(scope="module")
def exact():
    """A fit of a complete run without noise, on a scale of 0 to 10."""
    run = unigo.simulate(GRAPH, Rule(0.1, self_weight=10), 12)
    return unigo.fit(replace(run, values=10 * run.values, scale=(0, 10)), "fj")


def plain_future(graph, start, anchors, steps, hold):
    x, matrix = start.copy(), nx.to_numpy_array(graph, range(200))
    x[list(hold)] = list(hold.values())
    for _ in range(steps):
        x = 0.1 * anchors + 0.9 * (10 * x + matrix @ x) / (10 + matrix.sum(axis=1))
        x[list(hold)] = list(hold.values())
    return x


def test_a_what_if_matches_a_plain_loop(exact):
    first, last = exact.panel.values[[0, -1]]
    changed, moved = GRAPH.copy(), last.copy()
    changed.remove_edge(0, 3)
    changed.add_edge(150, 199)
    moved[7] = 0
    effect = exact.what_if(40, hold={4: 10}, move={7: 0}, cut=[(3, 0)], join=[(150, 199)])
    expected = plain_future(changed, moved, first, 40, {4: 10}) - plain_future(
        GRAPH, last, first, 40, {}
    )
    assert_allclose(effect.mean.iloc[-1], expected, atol=0.03)
    rows = effect.population(by={0: "hub", 199: "leaf"}).query("time == 52 and measure == 'mean'")
    assert rows.set_index("group").value.to_dict() == pytest.approx(
        {"hub": expected[0], "leaf": expected[199]}, abs=0.03
    )


def test_in_a_directed_panel_a_new_tie_moves_only_the_listener():
    graph = nx.DiGraph([*GRAPH.edges, (200, 201), (202, 203)])
    fitted = unigo.fit(unigo.simulate(graph, Rule(0.1, self_weight=10), 12), "fj")
    change = fitted.what_if(5, join=[(200, 202)]).mean.iloc[-1]
    assert abs(change[200]) > 1e-3 and change[202] == 0


def test_a_held_user_is_free_of_noise():
    fitted = unigo.fit(unigo.simulate(GRAPH, Rule(0.3, noise=0.2), 20), "fj")
    for runs in fitted.what_if(5, hold={4: 0.5}).changed.run(5):
        assert_allclose(runs[..., 4], 0.5)


def test_doing_nothing_changes_nothing_however_noisy_the_futures(demo):
    effect = unigo.fit(demo.until(40)).what_if(40)
    assert not effect.mean.any(axis=None) and not effect.population().upper.any()


def test_leaders_match_a_simulation_for_each(exact):
    zero, leaders = np.zeros(200), exact.leaders(20)
    for user in [*HUBS, 150, 199]:
        assert leaders[user] == pytest.approx(
            plain_future(GRAPH, zero, zero, 20, {user: 1}).mean(), rel=0.01
        )
    assert leaders.is_monotonic_decreasing


def test_a_fit_and_a_rule_are_models(exact):
    first, last = exact.panel.values[[0, -1]]
    for model in exact, Rule(0.1, self_weight=dict.fromkeys(range(200), 10)):
        forecast = unigo.forecast(exact.panel, 8, model=model)
        assert_allclose(forecast.mean.iloc[-1], plain_future(GRAPH, last, first, 8, {}), atol=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hold": {"zed": 1}}, "hold names 'zed', who is not among"),
        ({"move": {0: 11}}, "choose from 0 to 10"),
        ({"hold": [0]}, "must map users to opinions"),
        ({"hold": {0: 1}, "move": {0: 2}}, "both hold and move"),
        ({"cut": [(150, 199)]}, "not among the latest ties"),
        ({"join": (0, 1)}, "must list pairs"),
    ],
)
def test_a_bad_what_if_is_named(exact, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        exact.what_if(3, **options)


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
    effect = fit.what_if(3, hold={0: 1})
    for table in fit.opinions, fit.leaders(3), effect.mean, effect.population().value:
        assert np.isfinite(table.to_numpy()).all()
