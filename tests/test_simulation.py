import random
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import unigo
from unigo import Deffuant, Rule, simulate, sweep
from unigo.dynamics import simulation, threads
from unigo.dynamics.simulation import run_rules


def reference_step(weights, x, x0, stubbornness, confidence, self_weight):
    after = []
    for i in range(len(x)):
        heard = [(self_weight[i], x[i])]
        heard += [
            (w, x[j])
            for j, w in enumerate(weights[i])
            if j != i and abs(x[i] - x[j]) <= confidence[i]
        ]
        total = sum(w for w, _ in heard)
        mean = sum(w * opinion for w, opinion in heard) / total if total else x[i]
        after.append(stubbornness[i] * x0[i] + (1 - stubbornness[i]) * mean)
    return after


@given(st.integers(0, 10**6), st.integers(1, 12), st.sampled_from([1, 3, 19]))
def test_every_step_matches_a_plain_loop(seed, nodes, count):
    rng = np.random.default_rng(seed)
    weights = rng.random((nodes, nodes)) * (rng.random((nodes, nodes)) < 0.4)
    draws = [(*rng.random((2, nodes)), rng.choice([0, 1, 2.5], nodes)) for _ in range(count)]
    rules = [Rule(a, d, self_weight=w) for a, d, w in draws]
    runs = sweep(sparse.csr_array(weights), rules, 4, seed=seed)
    for run, parameters in zip(runs.astype(float), draws, strict=True):
        for step in range(4):
            assert_allclose(
                run[step + 1], reference_step(weights, run[step], run[0], *parameters), atol=1e-6
            )


@pytest.mark.parametrize("confidence", [0.3, 0.25])
def test_all_nodes_move_at_once_and_the_bound_includes_its_edge(confidence):
    graph = nx.path_graph("abc")
    graph.add_node("lone")
    start = {"a": 0, "b": 0.25, "c": 0.5, "lone": 0.9}
    panel = simulate(graph, Rule(confidence=confidence), 1, initial=start)
    assert list(panel.opinions.columns) == ["a", "b", "c", "lone"]
    assert_array_equal(panel.values[0], list(start.values()))
    assert_allclose(panel.values[1], [0.125, 0.25, 0.375, 0.9], atol=1e-7)


def test_rounding_never_parts_opinions_that_are_one_bound_apart():
    for low in range(100):
        for gap in range(1, 101 - low, 7):
            start = [low / 100, (low + gap) / 100]
            end = sweep(
                sparse.csr_array([[0, 1], [1, 0]]), [Rule(confidence=gap / 100)], 1, initial=start
            )
            assert_allclose(end[0, 1], np.mean(start), atol=1e-6)


def test_fj_reaches_its_closed_form_and_leaves_its_inputs_alone():
    graph, rng = nx.barabasi_albert_graph(40, 2, seed=0), np.random.default_rng(0)
    start, alpha = rng.random(40), rng.uniform(0.2, 0.8, 40)
    matrix = nx.to_scipy_sparse_array(graph, dtype=float) + sparse.eye_array(40)
    before = start.copy(), matrix.toarray()
    end = simulate(matrix, Rule(alpha, self_weight=0), 200, initial=start).values[-1]
    weights = nx.to_numpy_array(graph)
    weights /= weights.sum(axis=1, keepdims=True)
    assert_allclose(
        end, np.linalg.solve(np.eye(40) - (1 - alpha)[:, None] * weights, alpha * start), atol=1e-6
    )
    assert_array_equal(start, before[0])
    assert_array_equal(matrix.toarray(), before[1])


def test_fj_on_one_edge():
    values = simulate(nx.path_graph(2), Rule(0.5, self_weight=0), 60, initial=[0, 1]).values
    assert_allclose(values[[1, -1]], [[0.5, 0.5], [1 / 3, 2 / 3]], atol=1e-7)


def test_fj_matches_ndlib():
    opinions = pytest.importorskip("ndlib.models.opinions")
    from ndlib.models.ModelConfig import Configuration

    graph, start = nx.watts_strogatz_graph(50, 4, 0.3, seed=0), np.linspace(0, 1, 50)
    model, config = opinions.FJModel(graph), Configuration()
    for node in graph:
        config.add_node_configuration("stubbornness", node, 0.1 + node / 100)
    model.set_initial_status(config)
    model.status, model.initial_status = dict(enumerate(start)), dict(enumerate(start))
    model.iteration_bunch(11)
    ours = simulate(graph, Rule(0.1 + np.arange(50) / 100, self_weight=0), 10, initial=start)
    assert_allclose(ours.values[-1], [model.status[node] for node in graph], atol=1e-6)


def test_an_edge_points_from_the_listener_and_parallel_edges_add():
    graph = nx.MultiDiGraph([("a", "b", {"weight": 2}), ("a", "b"), ("a", "c"), ("a", "a")])
    panel = simulate(graph, Rule(self_weight=0), 1, initial={"a": 0.1, "b": 1, "c": 0})
    assert_allclose(panel.values[1], [0.75, 1, 0], atol=1e-7)
    assert set(panel.graph.edges(data="weight")) == {("a", "b", 3), ("a", "c", 1)}


def test_a_seed_fixes_the_run_and_touches_no_global_generator():
    graph, rule = nx.cycle_graph(20), Rule(noise=0.1, jump=0.1)
    first = simulate(graph, rule, seed=1).values
    random.random()
    states = random.getstate(), np.random.get_state()[1].copy()  # noqa: NPY002
    assert_array_equal(first, simulate(graph, rule, seed=1).values)
    assert not np.array_equal(first[1], simulate(graph, rule, initial=first[0], seed=2).values[1])
    assert random.getstate() == states[0]
    assert_array_equal(np.random.get_state()[1], states[1])  # noqa: NPY002


def test_a_run_does_not_depend_on_threads_or_on_the_runs_beside_it():
    graph = nx.barabasi_albert_graph(60, 3, seed=0)
    rules = [Rule(0.2, 0.3, 0.1, 0.01)] * 35 + [Deffuant(0.3)] * 2 + [Rule(noise=0.2)]
    runs = sweep(graph, rules, 30, seed=3, threads=1)
    assert_array_equal(runs, sweep(graph, rules, 30, seed=3, threads=4))
    assert_array_equal(runs[0, 1:], simulate(graph, rules[0], 30, seed=3).values[1:])
    assert_array_equal(runs[20], sweep(graph, rules[:1], 30, seed=3, streams=[20])[0])
    assert len({run.tobytes() for run in runs}) == len(rules)


def test_one_run_does_not_depend_on_the_threads_that_share_it(monkeypatch):
    monkeypatch.setattr(threads, "LEAST_WORK", 1000)
    graph = nx.to_scipy_sparse_array(nx.barabasi_albert_graph(6000, 3, seed=0))
    rule = Rule(np.linspace(0, 1, 6000), 0.3, 0.1, 0.01)
    runs = sweep(graph, [rule] * 17, 15, threads=1)
    assert_array_equal(sweep(graph, [rule] * 17, 15, threads=5), runs)
    weighted = graph * np.linspace(1, 2, 6000)
    expected = simulate(weighted, rule, 15).values
    monkeypatch.setattr(simulation, "LARGE", 1)
    assert_array_equal(simulate(weighted, rule, 15).values, expected)
    for count in 1, 2, 7:
        assert_array_equal(simulate(graph, rule, 15, threads=count).values[1:], runs[0, 1:])


def test_each_graph_moves_opinions_on_from_its_step_and_anchors_stay():
    graphs = {
        1: nx.path_graph("abc"),
        4: nx.Graph(["da", "cb"]),
        6: nx.Graph(["ab"]),
        9: nx.Graph(["bd"]),
    }
    panel = simulate(graphs, Rule(0.3), 6)
    assert list(panel.nodes) == list("abcd") and list(panel.graph.edges) == [("a", "b")]
    edges = [[], *[["ab", "bc"]] * 3, *[["ad", "bc"]] * 2]
    for step, ties in enumerate(edges):
        assert ["".join(edge) for edge in panel.graph_at(step).edges] == ties
        weights, x = nx.to_numpy_array(panel.graph_at(step)), panel.values
        after = reference_step(weights, x[step], x[0], [0.3] * 4, [1] * 4, [1] * 4)
        assert_allclose(x[step + 1], after, atol=1e-6)
    again = run_rules(panel.ties, panel.nodes, [Rule(0.3)], 6, panel.values[0], seed=0)
    assert_array_equal(again[0, 1:], panel.values[1:])


def test_noise_carries_on_from_one_graph_to_the_next():
    graph, rules = nx.cycle_graph(30), [Rule(0.2, noise=0.1, jump=0.1)] * 3 + [Deffuant()]
    cut = dict.fromkeys([0, 3, 4, 10], graph)
    assert_array_equal(sweep(cut, rules, 12), sweep(graph, rules, 12))


def test_noise_is_uniform_centred_and_independent():
    runs = sweep(nx.empty_graph(500), [Rule(1, noise=0.2)] * 16, 50, initial=0.5)
    draws = (runs[:, 1:].astype(float) - 0.5) / 0.2
    assert stats.kstest(draws.ravel(), stats.uniform(-0.5, 1).cdf).pvalue > 0.001
    for axis in range(3):
        assert abs(np.corrcoef(draws.ravel(), np.roll(draws, 1, axis).ravel())[0, 1]) < 0.006


def test_jumps_come_at_their_rate_and_land_anywhere():
    values = simulate(nx.empty_graph(2000), Rule(1, jump=0.1), 50, initial=0.25).values[1:]
    jumps = values[values != 0.25]
    assert len(jumps) / values.size == pytest.approx(0.1, abs=0.004)
    assert stats.kstest(jumps, "uniform").pvalue > 0.001


def test_deffuant_keeps_the_mean_and_respects_bound_and_direction():
    run = simulate(nx.complete_graph(60), Deffuant(0.6, rate=0.3), 100).values
    assert_allclose(run.mean(axis=1), run[0].mean(), atol=1e-5)
    assert run[-1].std() < 1e-4
    assert_allclose(simulate(nx.path_graph(2), Deffuant(0.5), 9, initial=[0, 1]).values[-1], [0, 1])
    assert_allclose(simulate(nx.DiGraph([(0, 1)]), Deffuant(), 60, initial=[0, 1]).values[-1], 1)


def test_deffuant_meets_neighbours_by_weight():
    stars = nx.DiGraph()
    for i in range(0, 6000, 3):
        stars.add_weighted_edges_from([(i, i + 1, 3), (i, i + 2, 1)])
    end = simulate(stars, Deffuant(rate=1), 20, initial=np.tile([0.5, 1, 0], 2000)).values[-1]
    assert end[::3].mean() == pytest.approx(0.75, abs=0.03)


def test_a_ring_of_a_million_nodes():
    size = 10**6
    ring = sparse.diags_array([1.0] * 4, offsets=[1, -1, size - 1, 1 - size], shape=(size, size))
    values = simulate(ring, Rule(), 10).values
    assert_allclose(values[10], sum(np.roll(values[9], k) for k in (-1, 0, 1)) / 3, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: Rule(stubbornness=1.2), "stubbornness must lie between 0 and 1"),
        (lambda g: Rule(confidence=[0.1, -1]), "confidence must lie"),
        (lambda g: Rule(noise=float("nan")), "noise must lie"),
        (lambda g: Rule(jump="0.1"), "jump must be a number"),
        (lambda g: Deffuant(rate=2), "rate must lie"),
        (lambda g: simulate(g, Rule([0.1, 0.2])), "each of the 3 nodes"),
        (lambda g: simulate(g, Rule(), initial={0: 0.5}), "no value for 2 node"),
        (lambda g: simulate(g, Rule(), initial=[0, 1, 2]), "initial must lie"),
        (lambda g: simulate(g, Rule(), -1), "steps must be a whole number"),
        (lambda g: simulate(g, Rule(), 10**13), "GB of memory"),
        (lambda g: simulate({-1: g}, Rule()), "a graph's step must be"),
        (lambda g: simulate({}, Rule()), "is empty"),
        (lambda g: sweep(g, []), "one or more Rule"),
        (lambda g: simulate(nx.Graph(), Rule()), "no nodes"),
        (lambda g: simulate(sparse.csr_array([[0, -1], [1, 0]]), Rule()), "not negative"),
        (lambda g: simulate(sparse.csr_array((2, 3)), Rule()), "square"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(nx.path_graph(3))


@pytest.mark.parametrize(
    ("confidence", "state"), [(0.4, "consensus"), (0.2, "polarization"), (0.05, "fragmentation")]
)
def test_hk_has_its_three_known_endings(confidence, state):
    panel = simulate(
        nx.complete_graph(100), Rule(confidence=confidence), initial=np.linspace(0, 1, 100)
    )
    assert unigo.outcome(panel).state == state


def test_convergence_needs_ten_quiet_steps_in_a_row():
    def converged_at(moves):
        return unigo.outcome(np.cumsum([0, *moves])[:, None]).converged_at

    assert converged_at([1e-2] * 3 + [9e-5] * 10) == 3
    assert converged_at([1e-2] * 3 + [9e-5] * 9) is None
    assert converged_at([0] * 9 + [2e-4] + [0] * 10) == 10


def test_one_broad_crowd_is_not_two_camps():
    assert unigo.outcome(np.linspace(0.4, 0.6, 100)[None]).state == "fragmentation"


def test_communities_merge_into_their_best_connected_neighbours():
    graph = nx.disjoint_union_all([nx.complete_graph(size) for size in (10, 8, 4)])
    graph.add_edges_from([(0, 10), (18, 11), (19, 12), (20, 1)])
    assert unigo.communities(graph, 5).tolist() == [0] * 10 + [1] * 8 + [2] * 4
    assert unigo.by_community(graph, [0.3, 0.1]).tolist() == [0.1] * 10 + [0.3] * 12


@pytest.mark.parametrize(
    "graph", [nx.empty_graph(40), nx.gnp_random_graph(200, 0.01, 0, directed=True)]
)
def test_any_graph_gets_five_communities(graph):
    assert set(unigo.communities(graph)) == set(range(5))


def test_simulating_does_not_import_torch():
    code = (
        "import sys, networkx, unigo; unigo.simulate(networkx.path_graph(3), unigo.Rule());"
        "print(sorted({'torch', 'matplotlib', 'optuna'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
