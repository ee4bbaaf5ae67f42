from functools import partial

import networkx as nx
import numpy as np
import pytest
import torch
from scipy import sparse
from torch.testing import assert_close
from torch_geometric.nn import MemPooling

import unigo
from unigo.datasets.windows import CorpusWindows, Example, recent_steps, thin, window
from unigo.experiments.gates import gates_by_confidence
from unigo.forecasting.neural import shipped
from unigo.models import gated
from unigo.models.base import Batch, masked_mean
from unigo.models.baselines import disknet, odes
from unigo.models.catalogue import build, load_model, save_model
from unigo.models.devices import seeded
from unigo.models.skeleton import Assignment, averaging, sharpening_loss

ANY_GRAPH = (
    "gcn gat gin graphsage edgeconv sgc odnet ndcn unigo-c unigo unigo-deep unigo-gated".split()
)


def example(graph=None, seed=0):
    graph = nx.gnp_random_graph(12, 0.25, seed) if graph is None else graph
    panel = unigo.simulate(graph, unigo.Rule(0.3, 0.3, 0.2), 99, seed=seed)
    return window(panel.values, panel.adjacency, 10, 100)


def star(*opinions):
    """Node 0 listens to all the others."""
    graph = nx.DiGraph([(0, i) for i in range(1, len(opinions))])
    return Batch([Example(example(graph).adjacency, np.repeat(opinions, 10).reshape(-1, 10))])


@pytest.mark.parametrize("name", ANY_GRAPH)
@torch.no_grad()
def test_a_forecast_ignores_batch_mates_and_node_order(name):
    model, one, mate = build(name).eval(), example(), example(nx.path_graph(70), 1)
    alone = model(Batch([one]))
    assert alone.shape == (12, 90)
    assert_close(model(Batch([mate, one]))[70:], alone, atol=1e-4, rtol=0)
    order = np.random.default_rng(0).permutation(12)
    shuffled = Example(one.adjacency[order][:, order], one.inputs[order])
    assert_close(model(Batch([shuffled])), alone[order], atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", [*ANY_GRAPH, "sinn", "disknet"])
def test_every_weight_gets_a_finite_gradient_and_survives_saving(name, tmp_path):
    config = {"sinn": {"nodes": 12, "steps": 100}, "disknet": {"nodes": 12, "warm_up": 3}}
    model, one = build(name, **config.get(name, {})), example()
    one.targets[::2, ::3] = np.nan
    batch = Batch([one])
    with seeded(0):
        model.prepare(batch)
        model.loss(batch, 0).backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())
    save_model(model, tmp_path / "model.safetensors")
    assert_close(load_model(tmp_path / "model.safetensors", "cpu")(batch), model.eval()(batch))


def test_sparse_products_and_their_gradients():
    matrix = sparse.random_array((7, 7), density=0.4, rng=0, format="csr")
    graph = Batch([Example(matrix, np.zeros((7, 1)))]).graph
    with seeded(0):
        x = torch.randn(7, 3, dtype=torch.double, requires_grad=True)
    assert_close(graph.sum(x), torch.tensor(matrix.toarray()) @ x, atol=1e-6, rtol=0)
    assert_close(graph.dots(x), (x @ x.T)[matrix.nonzero()])
    assert torch.autograd.gradcheck(graph.sum, (x, graph.weights.double().requires_grad_()))
    assert torch.autograd.gradcheck(graph.dots, (x,))


def test_assignment_and_kl_match_torch_geometrics_mem_pooling():
    with seeded(0):
        ours, theirs, x = (
            Assignment(6, 5, 3, tau=2.0),
            MemPooling(6, 6, 3, 5, tau=2.0),
            torch.randn(20, 6),
        )
    theirs.k.data, theirs.conv.weight.data = ours.keys.data, 5 * ours.mix.data.view(1, 3, 1, 1)
    expected = theirs(x)[1]
    assert_close(ours(x), expected[0])
    assert_close(sharpening_loss(ours(x), [20]), MemPooling.kl_loss(expected) / 20)


@torch.no_grad()
def test_the_skeleton_is_s_a_s_and_nothing_grows_with_the_graph():
    model, one = build("unigo"), example()
    tenfold = Example(
        sparse.block_diag([one.adjacency] * 10, "csr"), *(np.tile(a, (10, 1)) for a in one[1:3])
    )
    batch = Batch([one])
    s = model.forecast_and_assignment(batch)[1]
    skeleton = model.skeleton.coarsen(model.embed(batch), s, batch)[1][0]
    assert_close(skeleton, s.T @ torch.tensor(one.adjacency.toarray()).float() @ s)
    assert_close(model(Batch([tenfold]))[:12], model(batch))
    assert_close(model.loss(Batch([tenfold]), 0), model.loss(batch, 0))


@torch.no_grad()
def test_equation_18_is_the_error_plus_the_weighted_kl_term():
    model, batch = build("unigo", kl_weight=3.0), Batch([example(seed=3)])
    with seeded(0):
        model.prepare(batch)
    forecast, assignment = model.forecast_and_assignment(batch)
    kl = MemPooling.kl_loss(assignment[None]) / 12
    assert kl > 0.01
    assert_close(model.loss(batch, 0), (forecast - batch.targets).square().mean() + 3 * kl)


def test_the_loss_skips_silence_and_never_broadcasts():
    assert masked_mean(torch.square, torch.zeros(2), torch.tensor([0.5, torch.nan])) == 0.25
    with pytest.raises(ValueError, match="shape"):
        masked_mean(torch.square, torch.zeros(2, 1), torch.zeros(2))


def test_gaps_are_filled_from_a_users_own_past():
    past = np.array([[0.2, np.nan, np.nan], [np.nan, 0.6, np.nan]])
    assert recent_steps(past)[:, -2:].tolist() == [[0.2, 0.2], [0.4, 0.6], [0.4, 0.4]]


def test_thinning_keeps_sixteen_true_neighbours():
    dense = example(nx.gnp_random_graph(80, 0.6, 0)).adjacency
    thinned = thin(dense, np.random.default_rng(0))
    assert set(thinned.sum(axis=1)) == {16} and (thinned > dense).nnz == 0


@torch.no_grad()
def test_graphsage_averages_its_neighbours_and_gin_counts_them():
    for name, is_same in ("graphsage", True), ("gin", False):
        few, many = (build(name)(batch)[0] for batch in (star(0.1, 0.9), star(0.1, 0.9, 0.9)))
        assert torch.allclose(few, many) == is_same


@torch.no_grad()
def test_gcn_normalises_by_both_degrees():
    model, batch = build("gcn", layers=1), Batch([example(nx.path_graph(3))])
    root = 6**-0.5
    mixing = torch.tensor([[1 / 2, root, 0], [root, 1 / 3, root], [0, root, 1 / 2]])
    assert_close(
        model.body(batch.centred, batch.graph.edge_index),
        model.body.convs[0].lin(mixing @ batch.centred),
    )


@torch.no_grad()
def test_gat_weighs_neighbours_by_what_they_hold():
    layer, batch = build("gat").body.convs[0], star(0.1, 0.5, 0.9)
    edges, attention = layer(batch.centred, batch.graph.edge_index, return_attention_weights=True)[
        1
    ]
    assert_close(attention[edges[1] == 0].sum(0), torch.ones(4))
    assert attention[edges[1] == 0].std(0).max() > 0.01


@torch.no_grad()
def test_sgc_is_linear_before_its_sigmoid():
    low, middle, high = (build("sgc")(star(0.3, x)).logit() for x in (0.0, 0.5, 1.0))
    assert_close(middle, (low + high) / 2)


def test_integration_is_eulers():
    assert_close(
        torch.cat(odes.integrate(lambda h: -h, torch.ones(1), 5)), 0.9 ** torch.arange(1, 6)
    )


@torch.no_grad()
def test_no_ndcn_state_ever_falls():
    changes = build("ndcn").states(Batch([example()])).diff(dim=0)
    assert changes.min() >= 0 and changes.max() > 0


@torch.no_grad()
def test_odnet_conserves_the_degree_weighted_sum_and_ignores_the_dissimilar():
    batch = Batch([example()])
    h = build("odnet").encoder(batch.centred)
    pull = build("odnet").velocity(h, batch.graph, delta=0)
    assert pull.abs().max() > 0.1
    assert_close((batch.graph.degree * pull).sum(0), torch.zeros(64), atol=1e-4, rtol=0)
    assert not build("odnet", low=1.1, high=1.2).velocity(h, batch.graph, delta=0).any()


@torch.no_grad()
def test_odnets_velocity_matches_a_plain_loop():
    graph = Batch([example()]).graph
    with seeded(0):
        h = torch.randn(12, 3).clamp(-3, 3)
    expected = 0.3 * h * (1 - h**2)
    for i, j in zip(*graph.scipy.nonzero(), strict=True):
        s = (1 + torch.cosine_similarity(h[i], h[j], 0)) / 2
        phi = 1.4 * s if s > 0.8 else s if s >= 0.4 else -0.5 * (1 - s)
        expected[i] += phi * (h[j] - h[i]) / graph.degree[i]
    assert_close(build("odnet", repulsion=-0.5).velocity(h, graph, delta=0.3), expected)


@torch.no_grad()
def test_odnet_settles_at_one_from_however_far():
    velocity = partial(build("odnet").velocity, graph=star(0.5, 0.5).graph, delta=1)
    settled = odes.integrate(velocity, torch.tensor([[1e4, -9.0]] * 2), 90)[-1]
    assert_close(settled, torch.tensor([[1.0, -1.0]] * 2))


@torch.no_grad()
@pytest.mark.parametrize(("name", "hops"), [("unigo", 1), ("unigo-deep", 3)])
def test_how_far_an_embedding_sees(name, hops):
    model, one = build(name), example(nx.path_graph(8))
    changed = one._replace(inputs=np.vstack([1 - one.inputs[:1], one.inputs[1:]]))
    moved = (model.embed(Batch([one])) != model.embed(Batch([changed]))).any(1)
    assert moved.tolist() == [node <= hops for node in range(8)]


def test_sinns_slope_is_its_derivative_and_consensus_feels_no_force():
    model, time = (
        build("sinn", nodes=5, steps=100).double(),
        torch.tensor([0.4], dtype=torch.double),
    )
    before, after = model.opinions(torch.cat([time - 1e-5, time + 1e-5]))[2]
    assert_close(model.slope(time, 2)[1], (after - before) / 2e-5)
    assert model.force(torch.full((5,), 0.3, dtype=torch.double), 2) == 0
    assert model.force(torch.tensor([0.2, 0.5, 0.9], dtype=torch.double), 0) > 0


def test_disknets_sparse_misfit_is_the_dense_one():
    one = example()
    a, s = (
        torch.tensor(one.adjacency.toarray()).float(),
        build("disknet", nodes=12, supernodes=4).assignment(),
    )
    assert_close(
        disknet.reconstruction_error(s, s @ a @ s.T, Batch([one]).graph), (a - s.T @ s).norm()
    )


def test_disknet_lays_a_ring_out_in_order():
    order = np.random.default_rng(0).permutation(30)
    ring = example(nx.cycle_graph(30)).adjacency[order][:, order]
    ranks = disknet.angular_ranks(ring)
    assert set(np.abs(np.subtract(*ranks[np.array(ring.nonzero())]))) == {1, 29}


@torch.no_grad()
def test_with_the_true_gate_the_gated_network_runs_and_replays_the_rule():
    graph = nx.gnp_random_graph(30, 0.2, 0, directed=True)
    nx.set_edge_attributes(graph, {tie: 1 + sum(tie) % 3 for tie in graph.edges}, "weight")
    run = unigo.simulate(graph, unigo.Rule(0.02, 0.25), 99)
    model, batch = build("unigo-gated"), Batch([window(run.values, run.adjacency, 10, 100)])
    wrong, true = ((torch.arange(gated.BINS + 1) < bins).float() for bins in (40, 25))
    reading = model.infer(batch)._replace(gate=true.repeat(30, 1), stubbornness=torch.tensor(0.02))
    assert (batch.targets[:, -1] - batch.inputs[:, -1]).abs().max() > 0.005
    assert_close(model.roll_out(batch, reading), batch.targets, atol=1e-5, rtol=0)
    misfits = model.log_errors(batch, torch.stack([wrong, true], 1), torch.tensor([0.02, 0.5]))
    errors = misfits.exp().mean(0) - 1e-5
    assert errors[1, 0] < 1e-8 and errors.flatten().sort().values[1] > 1e-4


@torch.no_grad()
def test_each_ablation_of_the_gated_network_removes_its_part():
    one = example(nx.path_graph(120))
    far = Batch([one._replace(inputs=np.vstack([one.inputs[:60], 1 - one.inputs[60:] ** 2]))])
    for supernodes in 0, 8:
        model = build("unigo-gated", supernodes=supernodes)
        near, moved = (model.infer(batch).state[0] for batch in (Batch([one]), far))
        assert torch.allclose(near, moved, atol=1e-6) == (supernodes == 0)
    assert build("unigo-gated", sees_gaps=False).gates().std(0).max() < 1e-6
    once = build("unigo-gated", rounds=1)
    assert not once.roll_out(far, once.infer(far)).diff().any()


@torch.no_grad()
def test_averaging_over_the_skeleton_matches_dense_matrices():
    one, s = example(), torch.rand(12, 3, generator=torch.Generator().manual_seed(0)).softmax(1)
    x, skeleton = Batch([one]).inputs, s.T @ torch.tensor(one.adjacency.toarray()).float() @ s
    expected = s @ (skeleton / skeleton.sum(1, keepdim=True)) @ (s / s.sum(0)).T @ x
    assert_close(averaging(s, Batch([one]))(x), expected, atol=1e-3, rtol=0)


def test_the_shipped_gated_network_finds_a_runs_confidence():
    for bound, gate in gates_by_confidence(shipped("unigo-gated", "cpu"), [0.2, 0.35]).items():
        assert gate[: bound - 0.05].min() > 0.7 and gate[bound + 0.05 : 0.7].max() < 0.2


@torch.no_grad()
def test_nodes_and_supernodes_take_the_weighted_mean_of_their_neighbours():
    ties = torch.tensor([[0.0, 3, 1], [0, 0, 2], [0, 0, 0]])
    shares = torch.tensor([[0, 0.75, 0.25], [0, 0, 1], [0, 0, 0]])
    graph = Batch([Example(sparse.csr_array(ties.numpy()), np.zeros((3, 1)))]).graph
    assert_close(graph.mean(torch.eye(3)), shares)
    skeleton, h = build("unigo", width=3, layers=1).skeleton, torch.eye(3)
    (layer,) = skeleton.layers
    expected = skeleton.expand((layer.own(h) + layer.neighbours(shares)).relu())
    assert_close(skeleton.evolve(h[None], ties[None])[0], expected)


@torch.no_grad()
def test_the_gated_loss_adds_the_replays_misfit():
    model, batch = build("unigo-gated"), Batch([example()])
    reading = model.infer(batch)
    mse = (model.refine(batch, reading) - batch.targets).square().mean()
    assert_close(model.loss(batch, 0) - mse, 0.002 * reading.log_error.mean())


def test_a_windows_inputs_end_where_its_targets_begin(corpus):
    steps = np.arange(30.0)[:, None]
    one = window(steps, sparse.csr_array((1, 1)), origin=12, end=15)
    assert one.inputs[0].tolist() == [*range(2, 12)] and np.isnan(one.targets[0, 3:]).all()
    assert one.targets[0, :3].tolist() == [12, 13, 14]
    run = corpus.runs.noise.argmax()
    stored = CorpusWindows(corpus)[run]
    assert np.array_equal(np.hstack([stored.inputs, stored.targets]), corpus[run].values.T)
