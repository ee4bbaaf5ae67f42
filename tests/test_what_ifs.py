from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose

import unigo
from tests.support import definitions, panel_of
from unigo import Rule
from unigo.dynamics.rule import Repulsion
from unigo.experiments.schools import school
from unigo.experiments.worlds import seen_through
from unigo.filtering.parameters import INDEX

influence = definitions("09b_influence_checks")
GRAPH = nx.barabasi_albert_graph(200, 3, seed=0)
HUBS = [0, 1, 3, 4, 5]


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


def test_doing_nothing_changes_nothing_however_noisy_the_futures(demo):
    effect = unigo.fit(demo.until(40)).what_if(40)
    assert not effect.mean.any(axis=None) and (effect.population().upper < 1e-12).all()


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


def test_the_effect_of_holding_hubs_is_foretold():
    checks = [influence.check_what_if(seed) for seed in range(4)]
    assert np.mean([abs(each["value"] / each["truth"] - 1) for each in checks]) < 0.15
    assert sum(each["lower"] <= each["truth"] <= each["upper"] for each in checks) >= 3


@pytest.fixture(scope="module")
def survey():
    """A fit of answers from 1 to 5, with influence."""
    panel = school(0, pupils=300, influence=0.25)
    return unigo.fit(replace(panel, values=panel.values.round().clip(1, 5), scale=(1, 5)))


def with_effect(fit, effect):
    """The last step's mean, share and spread, once the effect is added to the fit's forecast."""
    baseline = unigo.forecast(fit.panel, effect.baseline.horizon, model=fit).population()
    return (baseline.value + effect.population().value).tail(3).tolist()


@pytest.mark.parametrize("name", ["survey", "exact"])
def test_with_everyone_held_the_forecast_and_the_change_add_up_to_where_they_are(name, request):
    fit = request.getfixturevalue(name)
    for opinion, share in zip(fit.panel.scale, (0, 1), strict=True):
        effect = fit.what_if(4, hold=dict.fromkeys(fit.panel.nodes, opinion))
        assert_allclose(
            unigo.forecast(fit.panel, 4, model=fit).mean + effect.mean, opinion, atol=1e-5
        )
        assert with_effect(fit, effect) == pytest.approx([opinion, share, 0], abs=1e-3)


def test_the_share_on_a_rating_scale_counts_those_held_once(survey):
    held = survey.panel.nodes[:150]
    effect = survey.what_if(1, hold=dict.fromkeys(held, 5))
    shares = effect.population(by=dict.fromkeys(held, "held")).query("measure == 'share'")
    chances = effect.baseline.probabilities().query("answer > 3 and user < 150")
    assert shares.value.item() == pytest.approx(1 - chances.probability.sum() / 150, abs=0.02)
    assert 0.5 + 0.5 * (survey.panel.values[-1] > 3).mean() < with_effect(survey, effect)[1] < 0.9


def test_an_effect_says_who_was_held_and_parts_their_change_from_the_rest(exact):
    effect = exact.what_if(10, hold={4: 10, 5: 10}, move={7: 0})
    own, others, whole = effect.parts().value.tail(3)
    last = effect.mean.iloc[-1]
    assert [own, whole] == pytest.approx([last[[4, 5, 7]].sum() / 200, last.mean()], abs=1e-5)
    assert others > own > 0 and effect.held.to_dict() == {4: 10, 5: 10}
    assert "held at 10: 4, 5" in repr(effect) and "moved to 0: 7" in repr(effect)
    assert effect.parts(towards=10).value.tolist() == pytest.approx(effect.parts().value.tolist())
    assert effect.parts(towards=0).value.iloc[-1] == pytest.approx(-whole)


def test_a_what_if_is_as_unsure_as_the_influence(survey):
    others = survey.what_if(1, hold=dict.fromkeys(range(0, 300, 5), 5)).parts(0.95).iloc[1]
    value, lower, upper = survey.influence
    assert others.upper / others.lower == pytest.approx(upper / lower, rel=0.35)
    assert others.value > 0.1 * value


def test_futures_differ_in_what_the_influence_leaves_open():
    fit = unigo.fit(seen_through(unigo.simulate(GRAPH, Rule(0.3, noise=0.1), 20), 0.5, 0.05), "fj")
    draws = np.array(fit.uncertainty.draw(2000, np.random.default_rng(0)))
    covariance, slopes = fit.uncertainty.covariance, fit.uncertainty.slopes
    link = covariance @ slopes
    given_the_influence = covariance - np.outer(link, link) / (slopes @ link)
    assert draws[:, INDEX.anchors].var() == pytest.approx(
        given_the_influence[INDEX.anchors, INDEX.anchors], rel=0.5
    )


def test_a_rule_with_no_bound_has_none_in_any_future():
    fit = unigo.fit(seen_through(unigo.simulate(GRAPH, Rule(0.3, noise=0.1), 20), 0.5, 0.05), "fj")
    assert {rule.confidence for rule in fit.what_if(2).left_alone.rules} == {np.inf}
    assert fit.ranges["confidence"] == (np.inf, np.inf)


def test_under_repulsion_friends_move_the_other_way():
    run = unigo.simulate(nx.path_graph(2), Repulsion(self_weight=3), 1, initial=[0.4, 0.6])
    assert_allclose(run.values[1], [0.35, 0.65], atol=1e-6)
    fit = unigo.fit(school(0, pupils=600, waves=6, influence=-0.2))
    own, others, _ = fit.what_if(2, hold=dict.fromkeys(range(0, 600, 9), 5)).parts().value.tail(3)
    assert others < 0 < own


def test_futures_keep_the_level_that_news_has_reached():
    run = unigo.simulate(GRAPH, Rule(0.4, noise=0.03), 30, initial=np.linspace(0.1, 0.4, 200))
    fit = unigo.fit(panel_of(run.values + 0.4 * (np.arange(31) > 10)[:, None], GRAPH), "fj")
    (futures,) = fit.what_if(20).left_alone.run(20)
    assert futures[:, -1].mean() == pytest.approx(fit.panel.values[-1].mean(), abs=0.02)


def test_targets_are_those_of_a_greedy_search_with_the_true_rule(exact):
    first, last = exact.panel.values[[0, -1]]

    def mean_with(users):
        return plain_future(GRAPH, last, first, 8, dict.fromkeys(users, 0)).mean()

    chosen = []
    for _ in range(3):
        others = [user for user in range(40) if user not in chosen]  # the rest have few ties
        chosen.append(min(others, key=lambda user: mean_with([*chosen, user])))
    targets = exact.targets(8, budget=3, towards=0)
    assert targets.index.tolist() == chosen and targets.columns.name is None
    assert targets.gain.sum() == pytest.approx(mean_with([]) - mean_with(chosen), rel=0.02)
    assert_allclose(targets.opinion, last[chosen], atol=0.01)


@pytest.mark.parametrize("is_bounded", [False, True])
def test_targets_get_most_of_the_best_gain_from_noisy_posts(is_bounded):
    gains = influence.check_targets(0, is_bounded)["gains"]
    assert gains["the fit's targets"] > 0.85 * gains["knowing the truth"] > gains["at random"]


def test_a_campaign_against_smoking_reaches_smokers(real):
    fit = unigo.fit(real("glasgow", topic="tobacco"))
    assert (fit.targets(3, budget=10, towards=1).opinion > 1.7).all()


def test_with_no_influence_targets_and_leaders_say_so_and_still_rank_by_ties():
    order = np.random.default_rng(0).permutation(200)
    graph = nx.empty_graph(200)
    graph.add_edges_from((order[a], order[b]) for a, b in GRAPH.edges)
    posts = np.random.default_rng(1).normal(0.5, 0.05, (20, 200))
    fit = unigo.fit(panel_of(posts, graph))
    targets, leaders = fit.targets(20, budget=5), fit.leaders(20)
    assert "if there is any influence" in repr(targets) and "if there is any" in repr(leaders)
    for users in targets.index, leaders.index[:5]:
        assert min(degree for _, degree in graph.degree(users)) > 12
    assert "in doubt" in repr(fit.what_if(5, hold={0: 1}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 201}, "there are 200 users"),
        ({"budget": 0}, "budget must be"),
        ({"towards": 11}, "towards must be an opinion from 0 to 10"),
    ],
)
def test_a_bad_campaign_is_named(exact, options, message):
    with pytest.raises(ValueError, match=message):
        exact.targets(3, **options)
