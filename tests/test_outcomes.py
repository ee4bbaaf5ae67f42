import networkx as nx
import numpy as np
import pytest

import unigo
from tests.support import panel_of

RNG = np.random.default_rng(0)


def camps(*middles, deviation):
    return RNG.normal(np.repeat(middles, 300 // len(middles)), deviation).clip(0, 1)


@pytest.mark.parametrize("steps", [10, 100])
def test_one_noisy_camp_is_a_consensus(steps):
    graph = nx.barabasi_albert_graph(300, 3, seed=0)
    run = unigo.simulate(graph, unigo.Rule(confidence=1, noise=0.3), steps)
    assert unigo.outcome(run).state == "consensus"


@pytest.mark.parametrize(
    ("opinions", "state"),
    [
        (camps(0.25, 0.75, deviation=0.07), "polarization"),
        (np.append(RNG.uniform(0, 0.4, 150), RNG.uniform(0.6, 1, 150)), "polarization"),
        (camps(0.2, 0.5, 0.8, deviation=0.03), "fragmentation"),
        (RNG.random(300), "fragmentation"),
        (RNG.random(40), "fragmentation"),
        (np.append(np.linspace(0, 0.47, 150), np.linspace(0.53, 1, 150)), "fragmentation"),
    ],
)
def test_wide_camps_are_two_only_if_one_clear_gap_parts_them(opinions, state):
    assert unigo.outcome(np.tile(opinions, (20, 1))).state == state


def test_a_panel_with_gaps_is_judged_by_each_users_latest_posts():
    values = np.vstack([RNG.random((20, 300)), np.tile(camps(0.2, 0.8, deviation=0.01), (20, 1))])
    values[RNG.random(values.shape) < 0.7] = np.nan
    values[:, 0] = np.nan
    assert unigo.outcome(panel_of(values)) == (20, "polarization")
    with pytest.raises(ValueError, match="no opinion"):
        unigo.outcome(np.full((3, 2), np.nan))


@pytest.mark.parametrize("steps", [3, 10, 41, 100])
@pytest.mark.parametrize("noise", [0, 0.02])
def test_people_who_swap_opinions_for_ever_are_two_camps(steps, noise):
    graph = nx.complete_bipartite_graph(1, 1) if not noise else nx.complete_bipartite_graph(20, 20)
    start = np.repeat([0.1, 0.9], len(graph) // 2)
    run = unigo.simulate(graph, unigo.Rule(noise=noise, self_weight=0), steps, initial=start)
    assert unigo.outcome(run) == (None, "polarization")


def test_three_who_pass_their_opinions_round_are_three_camps():
    graph = nx.cycle_graph(3, nx.DiGraph)
    run = unigo.simulate(graph, unigo.Rule(self_weight=0), 90, initial=[0, 0.5, 1])
    assert unigo.outcome(run).state == "fragmentation"
