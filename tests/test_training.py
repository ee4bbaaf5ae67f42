import json
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
import torch
from pandas.testing import assert_frame_equal
from safetensors.numpy import save_file

import unigo
from tests.support import ROOT, kill_when
from unigo.datasets.corpus import Corpus
from unigo.datasets.windows import window
from unigo.models.base import Batch
from unigo.models.catalogue import MODELS, build, load_model
from unigo.models.devices import pick_device, torch_threads
from unigo.storage import atomic, load_arrays, require_same_settings, save_arrays
from unigo.training import Schedule, train

STORED = ROOT / "tests" / "stored" / "format_1"


def examples():
    graphs = [nx.cycle_graph(10 + size) for size in range(6)]
    runs = [unigo.simulate(graph, unigo.Rule(0.5), 99, seed=len(graph)) for graph in graphs]
    return [window(run.values, run.adjacency, 10, 100) for run in runs]


def small_run(checkpoint=None, updates=120, device="cpu", **schedule):
    data, model = examples(), build("unigo", width=4, supernodes=3, layers=1, dropout=0.1)
    curve = train(
        model,
        lambda rng: [data[i] for i in rng.integers(5, size=2)],
        data[5:],
        Schedule(updates, **{"learning_rate": 0.02, "rounds": 12} | schedule),
        checkpoint=checkpoint,
        device=device,
    )
    return model, curve


def test_training_learns_and_leaves_the_callers_generator_alone():
    state = torch.get_rng_state()
    _, curve = small_run()
    assert curve.validation.min() < curve.validation[0] / 2
    assert torch.equal(state, torch.get_rng_state())


def test_a_killed_run_resumes_to_the_same_result(tmp_path):
    path = tmp_path / "run.safetensors"
    kill_when(
        f"from tests.test_training import small_run; small_run({str(path)!r}, 400)",
        lambda: path.exists() and len(load_arrays(path)[1]["history"]) > 2,
    )
    assert len(load_arrays(path)[1]["history"]) < 13
    (resumed, resumed_curve), (whole, curve) = small_run(path, 400), small_run(None, 400)
    assert_frame_equal(resumed_curve, curve, check_exact=True)
    for model in resumed, load_model(path, "cpu"):
        torch.testing.assert_close(model.state_dict(), whole.state_dict(), atol=0, rtol=0)


def test_training_stops_early_at_its_best_weights():
    model, curve = small_run(learning_rate=50.0, patience=2)
    assert len(curve) == curve.validation.idxmin() + 3 < 13
    assert model.error(Batch(examples()[5:])).item() == pytest.approx(curve.validation.min())


def test_the_rate_warms_up_and_then_cools_along_a_cosine():
    rates = [Schedule(1000, learning_rate=2).rate(progress) for progress in (0, 1 / 3, 0.5, 1)]
    assert rates == pytest.approx([2 / 30, 1.5, 1, 0])


def test_each_update_draws_anew_and_validation_pools_the_cells():
    data, draws = examples(), []
    data[5].targets[:, 1:] = np.nan

    def draw(rng):
        draws.append(rng.random())
        return data[:1]

    model = build("unigo-c")
    curve = train(model, draw, data[4:], Schedule(5, rounds=1), prepare=False, device="cpu")
    assert len(set(draws)) == 5
    misses = np.vstack([model.output(each).numpy() - each.targets for each in data[4:]])
    assert curve.validation.min() == pytest.approx(np.nanmean(misses**2), rel=1e-5)


@pytest.mark.parametrize("settings", [({"a": 1}, {"a": 1, "b": 2}), ({"a": 1, "b": 2}, {"a": 1})])
def test_a_setting_on_one_side_alone_is_a_difference(settings, tmp_path):
    with pytest.raises(ValueError, match=r"b is .* there"):
        require_same_settings(tmp_path, *settings)


def test_a_checkpoint_is_not_resumed_with_other_settings(tmp_path):
    small_run(tmp_path / "run.safetensors", 3)
    with pytest.raises(ValueError, match="seed is 0 there and 1 here"):
        small_run(tmp_path / "run.safetensors", 3, seed=1)


def test_damaged_and_newer_checkpoints_are_named(tmp_path):
    path = tmp_path / "model.safetensors"
    path.write_bytes((STORED / "checkpoint.safetensors").read_bytes()[:-40])
    with pytest.raises(ValueError, match="is damaged"):
        load_model(path)
    flipped = bytearray((STORED / "checkpoint.safetensors").read_bytes())
    flipped[-100] ^= 1
    path.write_bytes(flipped)
    with pytest.raises(ValueError, match="is damaged"):
        load_model(path)
    save_file({}, path, {"unigo": json.dumps({"format_version": 99})})
    with pytest.raises(ValueError, match=r"format version 99 .* upgrade unigo"):
        load_model(path)


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    path = tmp_path / "result.csv"
    path.write_text("old")
    with pytest.raises(OSError, match="disk full"), atomic(path) as scratch:
        scratch.write_text("half")
        raise OSError("disk full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_files_of_format_1_still_open():
    """Never make these files again: they stand for what users have stored."""
    corpus, expected = Corpus(STORED / "corpus"), json.loads((STORED / "expected.json").read_text())
    panel = corpus[0]
    assert len(corpus) == expected["runs"] and panel.adjacency.nnz == expected["entries"]
    np.testing.assert_allclose(panel.values[-1], expected["last step"], atol=1e-7)
    assert corpus.rule(0).noise == corpus.runs.noise[0]
    forecast = unigo.forecast(panel.until(10), 90, model=STORED / "checkpoint.safetensors")
    np.testing.assert_allclose(forecast.mean.iloc[-1], expected["forecast"], atol=1e-5)


def test_training_and_forecasts_use_one_thread_and_put_the_rest_back():
    data, model, seen = examples(), build("unigo-c"), set()
    model.register_forward_hook(lambda *_: seen.add(torch.get_num_threads()))
    with torch_threads(3):
        train(model, lambda rng: data[:1], data[5:], Schedule(2))
        model.output(data[0])
        assert seen == {1} and torch.get_num_threads() == 3
        train(model, lambda rng: data[:1], data[5:], Schedule(2), threads=2)
        assert seen == {1, 2} and torch.get_num_threads() == 3


@pytest.mark.parametrize("is_available", [False, True])
def test_a_gpu_that_does_not_work_leaves_the_cpu_alone(is_available, monkeypatch, demo):
    def fail(*_, **__):
        raise RuntimeError("the driver is too old")

    ones = torch.ones
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: is_available)
    monkeypatch.setattr(torch.cuda, "_lazy_init", fail)
    monkeypatch.setattr(torch, "ones", lambda *a, **k: (fail if "device" in k else ones)(*a, **k))
    for device in "cpu", None:
        unigo.forecast(demo.until(12), 2, model=STORED / "checkpoint.safetensors", device=device)
    with pytest.raises(ValueError, match="too old" if is_available else "finds no GPU"):
        pick_device("cuda")


needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@needs_gpu
@pytest.mark.parametrize("name", [name for name in MODELS if name != "unigo-posts"])
def test_a_gpu_is_used_unasked_and_its_checkpoint_loads_on_a_cpu(name, tmp_path):
    config = {"sinn": {"nodes": 10, "steps": 100}, "disknet": {"nodes": 10, "warm_up": 3}}
    data, model, path = examples()[:1], build(name, **config.get(name, {})), tmp_path / "run"
    state = torch.cuda.get_rng_state()
    train(model, lambda rng: data, data, Schedule(3), checkpoint=path)
    on_gpu, on_cpu = model.output(data[0]), load_model(path, "cpu").output(data[0])
    assert on_gpu.is_cuda and torch.equal(state, torch.cuda.get_rng_state())
    torch.testing.assert_close(on_cpu, on_gpu.cpu(), atol=1e-4, rtol=0)


@needs_gpu
def test_a_run_on_a_gpu_resumes_to_the_same_result_but_for_rounding(tmp_path, monkeypatch):
    def save_and_stop(path, arrays, about):
        save_arrays(path, arrays, about)
        if len(about["history"]) == 5:
            raise InterruptedError

    monkeypatch.setattr("unigo.training.save_arrays", save_and_stop)
    with pytest.raises(InterruptedError):
        small_run(tmp_path / "run", 36, "cuda")
    resumed, whole = (small_run(path, 36, "cuda")[1] for path in (tmp_path / "run", None))
    assert_frame_equal(resumed, whole, rtol=1e-3)


@needs_gpu
def test_asking_for_the_cpu_never_starts_cuda():
    code = """if True:
        import torch, unigo, tests.test_training
        unigo.forecast(unigo.load("demo"), model="unigo", device="cpu")
        tests.test_training.small_run(updates=3)
        assert not torch.cuda.is_initialized()"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
