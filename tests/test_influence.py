from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import unigo
from tests.support import definitions, noisy_posts, panel_of
from unigo.data.common import common_part, without_group_means
from unigo.data.ties import Ties
from unigo.experiments.schools import school
from unigo.experiments.worlds import WORLDS, crowd, with_half_the_ties
from unigo.fitting.influence import Influence, groupings_of
from unigo.influence_network import products as at
from unigo.influence_network.network import EDGES
from unigo.influence_network.posterior import Histogram, chances_of, read, shipped_weights

GRAPH = nx.barabasi_albert_graph(200, 3, seed=0)
NULLS = [name for name, world in WORLDS.items() if world.influence == 0]


def intervals(draw, seeds):
    """The network's value, lower and upper, each with a value for each seed."""
    panels = map(draw, range(seeds))
    histograms = (read(panel.unit_values(), panel.ties).of.influence for panel in panels)
    return np.transpose([each.quantile([0.5, 0.025, 0.975]) for each in histograms])


@pytest.mark.parametrize("name", NULLS)
def test_a_world_with_no_influence_seldom_raises_an_alarm(name):
    _, lower, upper = intervals(WORLDS[name].draw, 30)
    assert np.mean((lower > 0) | (upper < 0)) <= 0.2


@pytest.mark.parametrize(
    "name",
    ["posts, influence 0.1", "150 pupils, influence 0.25", "600 pupils who select, influence 0.25"],
)
def test_a_real_influence_is_found_and_held_by_its_interval(name):
    _, lower, upper = intervals(WORLDS[name].draw, 20)
    truth = WORLDS[name].influence
    assert np.mean(lower > 0) >= 0.7 and np.mean((lower < truth) & (truth < upper)) >= 0.85


def test_intervals_hold_on_new_societies():
    example, rng = definitions("03d_influence_network").example, np.random.default_rng(0)
    summaries, truths = map(np.array, zip(*(example(rng) for _ in range(400)), strict=True))
    chances, strangeness = chances_of(summaries, shipped_weights())
    for edges, rows, truth in zip(EDGES, chances, truths.T, strict=True):
        lower, upper = np.transpose(
            [Histogram(edges, row).quantile([0.025, 0.975]) for row in rows]
        )
        is_held = (lower - 1e-4 <= truth) & (truth.clip(max=edges[-2]) <= upper + 1e-4)
        assert is_held[~np.isnan(truth)].mean() > 0.92
    assert np.mean(strangeness > 1) < 0.01


def test_on_posts_a_regression_is_fooled_and_the_fit_is_near():
    estimate = definitions("09b_influence_checks").estimate
    assert estimate(crowd(15))["regression"] > 0.15
    errors = [unigo.fit(crowd(seed, 0.1)).influence.value - 0.1 for seed in range(0, 18, 3)]
    assert np.mean(np.abs(errors)) < 0.04


def test_repulsion_is_called_so():
    found = [unigo.fit(school(seed, pupils=300, influence=-0.2)).influence for seed in range(5)]
    assert sum(each.verdict().startswith("Repulsion") for each in found) >= 4
    assert np.mean([each.value for each in found]) == pytest.approx(-0.2, abs=0.05)


def test_with_ties_unrecorded_it_is_the_influence_through_the_recorded_ones():
    value, lower, upper = intervals(lambda seed: with_half_the_ties(seed, 0.1), 10)
    assert np.mean((lower < 0.05) & (upper > 0.05)) >= 0.8 and np.median(value) < 0.09


@pytest.mark.parametrize(
    ("ends", "words"),
    [
        ((0.01, 0.3), "Influence was found"),
        ((-0.3, -0.01), "Repulsion was found"),
        ((-0.02, 0.04), "No influence was found, or none to speak of"),
        ((0, 0.3), "The data cannot decide"),
        ((-0.3, 0.01), "The data cannot decide"),
    ],
)
def test_the_verdict_leads_with_what_the_interval_shows(ends, words):
    assert Influence(np.mean(ends), *ends).verdict().startswith(words)


def test_noise_in_posts_is_not_influence():
    found = unigo.fit(panel_of(noisy_posts(60, 200, observed=1), GRAPH)).influence
    assert found.lower <= 0 <= found.upper and abs(found.value) < 0.02


def test_yes_or_no_answers_that_seldom_change_still_show_influence():
    rng, mixing = np.random.default_rng(0), nx.to_scipy_sparse_array(GRAPH).astype(float)
    answers = [rng.random(200) < 0.5]
    for _ in range(12):  # one in five copies a friend
        copied = rng.random(200) < mixing @ answers[-1] / mixing.sum(axis=1)
        answers.append(np.where(rng.random(200) < 0.2, copied, answers[-1]))
    found = unigo.fit(panel_of(answers, GRAPH)).influence
    assert 0 < found.lower < 0.2 < found.upper


@pytest.mark.parametrize("name", ["clinicians", "crowds"])
def test_an_experiment_shows_influence_and_its_control_none(real, name):
    control = unigo.fit(real(f"{name}-control")).influence
    assert unigo.fit(real(name)).influence.found and control.lower <= 0 <= control.upper
    assert abs(control.value) < 0.05


def test_the_estimate_does_not_depend_on_the_seed_the_units_or_the_order_of_users():
    panel = school(3, pupils=300, influence=0.2, selection=1)
    order = np.random.default_rng(0).permutation(300)
    graphs = {step: panel.ties.at(step)[order][:, order].sorted_indices() for step in range(4)}
    other = replace(
        panel,
        values=-10 * panel.values[:, order],
        scale=(-10 * panel.scale[1], -10 * panel.scale[0]),
        adjacency=graphs[3],
        changes=Ties.of_graphs(graphs),
    )
    first, second = unigo.fit(panel), unigo.fit(replace(other, values=other.values), seed=7)
    assert first.influence.verdict() == second.influence.verdict()
    assert_allclose(first.influence, second.influence, atol=0.04)  # the scale is mirrored too
    same_way = unigo.fit(replace(other, values=panel.values[:, order], scale=panel.scale), seed=7)
    assert_allclose(
        [first.influence, first.selection], [same_way.influence, same_way.selection], atol=2e-3
    )


def test_selection_is_measured_where_ties_form():
    for truth in 0, 1, 2:
        found = [
            unigo.fit(school(seed, pupils=300, selection=truth)).selection for seed in range(4)
        ]
        assert np.mean([each.value for each in found]) == pytest.approx(truth, abs=0.35)
        assert sum(each.found for each in found) == (4 if truth else 0)
    assert unigo.fit(school(0, kept=1)).selection is None


def test_attributes_are_allowed_for():
    """Girls and boys keep to themselves and differ, and so seem to select by opinion."""
    rng, is_girl = np.random.default_rng(0), np.arange(400) % 2 == 0
    graphs = {}
    for wave in range(4):
        graphs[wave] = nx.empty_graph(400, nx.DiGraph)
        graphs[wave].add_edges_from(
            (i, (i + 2 * k) % 400) for i in range(400) for k in rng.integers(1, 200, 4)
        )
    held = 0.35 + 0.3 * is_girl + rng.normal(0, 0.07, 400)
    panel = unigo.simulate(graphs, unigo.Rule(), 3)
    panel = replace(panel, values=held + rng.normal(0, 0.03, (4, 400)))
    people = pd.DataFrame({"girl": is_girl, "name": [f"pupil {i}" for i in range(400)]})
    blind, seeing = unigo.fit(panel), unigo.fit(replace(panel, people=people))
    assert blind.selection.found and not seeing.selection.found
    assert seeing.allowed_for == ("girl",) and "allowed for: girl" in repr(seeing)


def test_a_measure_is_cut_into_bands_and_gaps_are_a_group():
    people = pd.DataFrame({"age": np.linspace(12, 16, 200), "room": np.arange(200) % 7, "all": 1})
    people.loc[:9, "room"] = np.nan
    groupings = groupings_of(people)
    assert {name: len(set(groups)) for name, groups in groupings.items()} == {"age": 5, "room": 8}


def test_a_panel_unlike_any_society_is_called_so():
    steps, users = np.ogrid[:60, :200]
    flipping = 0.5 + 0.4 * (-1.0) ** (steps + users) * np.linspace(0.2, 1, 200)
    assert "unlike any" in repr(unigo.fit(panel_of(flipping, nx.cycle_graph(200))))
    assert "unlike any" not in repr(unigo.fit(crowd(0)))


def test_with_no_ties_nothing_is_decided():
    assert unigo.fit(panel_of(noisy_posts(), nx.empty_graph(30))).influence == (0, -1, 1)


def test_the_products_match_a_plain_regression():
    run = unigo.simulate(GRAPH, unigo.Rule(0.2, noise=0.1, self_weight=5), 8)
    posts = (run.values - 0.5).astype(np.float32)
    matrix = nx.to_numpy_array(GRAPH)
    gaps = posts[:-1] @ (matrix / matrix.sum(axis=0)) - posts[:-1]
    rows = np.stack([posts[:-1], gaps, np.diff(posts, axis=0)]).reshape(3, -1)
    columns = [at.LAST, at.ONE_HOP + at.LAST, at.POST]
    gram = at.products(posts, run.ties).grams[1:].sum(axis=0)
    assert_allclose(gram[np.ix_(columns, columns)], rows @ rows.T, rtol=5e-3)


def test_the_common_part_is_net_of_who_posts_and_so_are_groups_means():
    steps, users = np.array([0, 0.1, -0.1, 0.2]), np.linspace(0.3, 0.7, 60)
    values = steps[:, None] + users
    values[1, :20] = np.nan
    common = common_part(values, shrink=False)
    assert_allclose(common - common[0], steps, atol=2e-3)
    rest = without_group_means(values, [np.arange(60) % 3])
    by_group = pd.DataFrame(values.T).groupby(np.arange(60) % 3).transform("mean")
    assert_allclose(rest, values - by_group.to_numpy().T, atol=1e-6)
