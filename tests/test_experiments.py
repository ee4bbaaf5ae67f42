from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

import unigo
from tests.support import noisy_posts, panel_of
from unigo.data.ties import Ties
from unigo.datasets.corpus import Corpus
from unigo.evaluation.bootstrap import bootstrap
from unigo.evaluation.protocols import strict
from unigo.experiments import ablations, jobs, pretraining, real, tables
from unigo.experiments.fingerprint import SOURCES, reach
from unigo.experiments.jobs import Jobs
from unigo.forecasting import neural
from unigo.forecasting.prediction import Past
from unigo.models.catalogue import build, load_model, save_model
from unigo.models.devices import pick_device
from unigo.storage import load_arrays


def count_call(calls, _, learning_rate, model="x", **_more):
    calls.append(learning_rate)
    return {"validation": abs(learning_rate - (0.003 if model == "x" else 0.03))}


def test_a_result_is_reused_only_for_the_same_settings_and_data(tmp_path):
    calls = []
    for identity, rate in ("a", 1), ("a", 1), ("a", 2), ("b", 1):
        (result,) = Jobs(calls, identity, tmp_path, workers=1).run(
            count_call, [{"learning_rate": rate}]
        )
    assert calls == [1, 2, 1]
    assert result["learning_rate"] == 1 and {"torch", "hardware"} <= result["environment"].keys()


def test_each_model_gets_its_own_best_rate_and_no_run_is_made_twice(tmp_path):
    calls = []
    results = Jobs(calls, None, tmp_path, 1).tuned(count_call, [{"model": m} for m in "xy"], 2)
    chosen = [(r["model"], r["learning_rate"], r["seed"]) for r in results]
    assert chosen == [("x", 0.003, 0), ("x", 0.003, 1), ("y", 0.03, 0), ("y", 0.03, 1)]
    assert len(calls) == 2 * (4 + 1)
    assert tables.searches(results).loc["y"].to_dict() == pytest.approx(
        {0.03: 0, 0.01: 20, 0.003: 27, 0.001: 29}
    )


def test_scores_pool_the_nodes_of_runs_and_then_spread_over_seeds():
    scores = pd.DataFrame(
        {
            "model": "m",
            "seed": [0, 0, 1, 1],
            "nodes": [1, 3] * 2,
            "mse": [0.004, 0, 0.012, 0],
            "mwd": 0,
        }
    )
    table = tables.over_seeds(tables.pooled(scores, "model", "seed"))
    assert table.loc["m", ["mse", "mse ±"]].tolist() == pytest.approx([2, 2**0.5])


def test_the_bootstrap_widens_for_errors_that_a_user_repeats():
    rng, counts = np.random.default_rng(0), np.ones((27, 400))
    gaps = {"steady": 0.002 * counts, "by user": counts * rng.normal(0, 0.001, 400)}
    table = 1000 * bootstrap(gaps, counts, 1000)
    assert table.loc["steady"].tolist() == pytest.approx([2, 2, 2])
    assert table.upper["by user"] - table.lower["by user"] == pytest.approx(
        2 * 1.96 / 400**0.5, rel=0.15
    )


def test_the_placebo_keeps_the_degrees_and_little_else(demo):
    rewired = real.rewire(Past(demo.values, demo.adjacency), 0).adjacency
    assert sorted(rewired.sum(axis=1)) == sorted(demo.adjacency.sum(axis=1))
    assert (rewired * demo.adjacency).nnz < 0.1 * rewired.nnz


def test_training_never_sees_the_test_steps_and_scoring_is_evaluates(tmp_path):
    values = noisy_posts()
    panels = panel_of(values), panel_of(np.vstack([values[:32], noisy_posts(8, seed=1)]))
    first, second = (
        real.compare(
            real.panel_jobs(panel, tmp_path, 1), "strict", 4, 1, 2, ["unigo-s", "disknet"], ["last"]
        )
        for panel in panels
    )
    for a, b in zip(first[:2], second[:2], strict=True):
        assert a["validation"] == b["validation"] and a["mse"] != b["mse"]
    assert first[2]["mse"] == unigo.evaluate(panels[0], "last", origins=2).mse[0]


def test_the_statistics_of_table_3_by_hand():
    table = real.table_3(panel_of([[0.2, np.nan], [np.nan, 0.6], [0.9, 0.7], [0.4, np.nan]]))
    assert table.ours.tolist() == pytest.approx([2, 1, 5, 4, 1, 0.15])


JOB = """
import math
from toy.parts import Box, helper
LIMIT = 3
def job(x: int):
    'A docstring.'
    from toy import late
    if x < 0:
        raise ValueError(f"{x} is negative")
    return helper(x) + late.ONE + Box().used() + math.sin(LIMIT) + len(f"{x:>{LIMIT}}") + len("net")
def plot():
    return "red"
"""
PARTS = """
def helper(x):
    return x + 1
class Box:
    def used(self):
        return self._inner()
    def _inner(self):
        return 10
    def unused(self):
        return 20
class Net(Box):
    def forward(self):
        return 30
"""


def toy_code(old="", new=""):
    sources = {"toy": "", "toy.job": JOB, "toy.parts": PARTS, "toy.late": "ONE = 1.0\nTWO = 2.0"}
    assert any(old in source for source in sources.values())
    edited = {name: source.replace(old, new) for name, source in sources.items()}
    return reach(["toy.job.job"], {"net": "toy.parts.Net"}, sources=edited)


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("x + 1", "x + 2", True),
        ("LIMIT = 3", "LIMIT = 4", True),
        ("LIMIT = 3", "LIMIT = 3\nLIMIT += 1", True),
        ("ONE = 1.0", "ONE = 1", True),
        ("return 10", "return 11", True),
        ("return 30", "return 31", True),
        ("import math", "import cmath as math", True),
        ("x + 1", "(x +\n 1)  # one more", False),
        ("A docstring.", "Another.", False),
        ("x: int", "x: Box", False),
        ("is negative", "is below 0", False),
        ("red", "blue", False),
        ("return 20", "return 21", False),
        ("TWO = 2.0", "TWO = 3.0", False),
    ],
)
def test_only_an_edit_that_a_job_can_reach_changes_its_code(old, new, matters):
    assert (toy_code(old, new) != toy_code()) == matters


def test_the_code_reads_alike_in_every_python():
    assert jobs.digest([repr(sorted(toy_code().items())).encode()]) == "a51bb071576039c6"


@pytest.mark.parametrize(
    ("module", "reruns"),
    [
        ("models.skeleton", {"unigo"}),
        ("models.baselines.gnns", {"gcn"}),
        ("training", {"unigo", "gcn"}),
        ("plots.style reading.reader forecasting.forecasters dynamics.kernel", set()),
    ],
)
def test_which_modules_table_1_depends_on(module, reruns, corpus, tmp_path, monkeypatch):
    def paths():
        jobs._reached.cache_clear()
        runner = pretraining.corpus_jobs(corpus, tmp_path)
        return {m: runner._path(pretraining.pretrain, {"model": m}) for m in ("unigo", "gcn")}

    with monkeypatch.context() as patch:
        for name in module.split():
            patch.setitem(SOURCES, f"unigo.{name}", SOURCES[f"unigo.{name}"].replace("1", "2"))
            patch.setitem(SOURCES, f"unigo.{name}", SOURCES[f"unigo.{name}"].replace("64", "32"))
        edited = paths()
    assert {model for model, path in paths().items() if path != edited[model]} == reruns


def test_new_shipped_weights_are_scored_anew_but_not_pretrained_anew(tmp_path, monkeypatch):
    monkeypatch.setattr(neural, "WEIGHTS", tmp_path)
    jobs._reached.cache_clear()
    codes = []
    for seed in range(2):
        save_model(build("unigo", seed=seed), tmp_path / "unigo.safetensors")
        both = real.score_as_it_is, pretraining.pretrain
        codes.append([jobs.code_of(job, {"model": "unigo"}) for job in both])
    jobs._reached.cache_clear()
    assert codes[0][0] != codes[1][0] and codes[0][1] == codes[1][1]


def test_workers_take_the_gpus_in_turn_and_few_share_each(tmp_path, monkeypatch):
    monkeypatch.setattr("unigo.models.devices._fault", lambda gpu: "")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(jobs, "cpu_count", lambda: 64)
    taken = []
    for name in "LokyProcess-1", "LokyProcess-2", "LokyProcess-3", "MainProcess":
        monkeypatch.setattr(jobs, "current_process", lambda name=name: SimpleNamespace(name=name))
        taken.append([str(jobs.own_device(device)) for device in (None, "cuda:1", "cpu")])
    assert taken == [[gpu, "cuda:1", "cpu"] for gpu in ("cuda:1", "cuda:0", "cuda:1", "cuda")]
    counts = [Jobs(None, 0, tmp_path, -1, d)._processes() for d in (None, "cuda:1", "cpu")]
    assert counts == [8, 4, -1]

    def job(*_):
        return {"seen": str(pick_device())}

    (result,) = Jobs(None, 0, tmp_path, 1, "cpu").run(job, [{}])
    assert (result["seen"], result["device"]) == ("cpu", "CPU")


def pretrained(corpus, folder):
    runner = pretraining.corpus_jobs(corpus, folder, 1, "cpu")
    grid = [{"model": "unigo-c", "updates": 10, "edges": 400, "learning_rate": 0.01}]
    return runner, runner.run(pretraining.pretrain, grid)[0]


@pytest.mark.parametrize("part", ["train", "validation", "test"])
def test_pretraining_learns_chooses_and_scores_on_three_separate_parts(part, corpus, tmp_path):
    read = Corpus.read

    def mirror(self, run, content):
        values = read(self, run, content)
        return 1 - values if self.runs.part[run] == part else values

    before = pretrained(corpus, tmp_path / "a")[1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Corpus, "read", mirror)
        after = pretrained(corpus, tmp_path / "b")[1]
    learns = before["curve"]["training"][1:] != after["curve"]["training"][1:]
    chooses = before["curve"]["validation"][0] != after["curve"]["validation"][0]
    assert (learns, chooses) == (part == "train", part == "validation")
    assert part != "test" or before["mse"] != after["mse"]


def test_shipping_records_the_data_and_the_settings(corpus, tmp_path):
    runner, result = pretrained(corpus, tmp_path)
    runner.ship(result, tmp_path / "out.safetensors", trained_on="a small UniSyn")
    about = load_arrays(tmp_path / "out.safetensors")[1]
    assert about["trained_on"] == "a small UniSyn" and about["settings"]["updates"] == 10
    run = corpus[corpus.part("test")[0]]
    forecast = unigo.forecast(run.until(10), 90, model=load_model(tmp_path / "out.safetensors"))
    assert ((forecast.mean - run.values[10:]) ** 2).mean(axis=None) == pytest.approx(
        result["mse"][0], rel=1e-4
    )


@pytest.mark.parametrize("name", ["unigo", "unigo-c", "unigo-gated", "unigo-posts"])
def test_shipped_weights_say_where_they_came_from(name):
    about = load_arrays(neural.weights_file(name))[1]
    assert about["trained_on"] and about["settings"]["updates"] > 0


def test_variants_and_ablations_train_what_their_names_say(corpus, tmp_path):
    runner = pretraining.corpus_jobs(corpus, tmp_path, 1, "cpu")
    seeds = pretraining.compare(runner, ["unigo-no-kl"], 1, 2, 100, learning_rate=0.01)
    assert [runner.model(result).config["kl_weight"] for result in seeds] == [0, 0]
    least = min(result["validation"] for result in seeds)
    assert pretraining.best(seeds, "unigo-no-kl")["validation"] == least
    (changed,) = ablations.vary(runner, corpus, seeds[0]["settings"], {"supernodes": [3]}, 1)
    assert (changed["model"], runner.model(changed).config["supernodes"]) == ("supernodes = 3", 3)


def test_tuning_starts_from_the_shipped_weights(tmp_path):
    runner = real.panel_jobs(panel_of(noisy_posts()), tmp_path, 1)
    settings = {"protocol": "strict", "origins": 2, "rewired": False}
    barely = {"network": "unigo", "updates": 1, "learning_rate": 1e-9, "seed": 0} | settings
    (tuned,) = runner.run(real.fit_and_score, [{"model": "unigo-tuned"} | barely])
    (as_it_is,) = runner.run(real.score_as_it_is, [{"model": "unigo"} | settings])
    assert tuned["mse"] == pytest.approx(as_it_is["mse"], rel=1e-4)


def followers(steps=30, users=60):
    """Everyone copies the person to their left, so only the ties tell what comes next."""
    start = np.random.default_rng(0).random(users)
    values = np.stack([np.roll(start, step) for step in range(steps)])
    left = sparse.csr_array(np.roll(np.eye(users), -1, axis=1))
    return replace(panel_of(values), adjacency=left)


def test_the_placebo_harms_a_model_that_needs_the_ties(tmp_path):
    runner = real.panel_jobs(followers(4), tmp_path, 1)
    true, false = (
        real.compare(runner, "strict", 60, 1, 2, ["graphsage"], ["unigo", "last"], rewired)
        for rewired in (False, True)
    )
    harm = tables.placebo(runner, true, false, 200)
    assert harm.lower["graphsage"] > 0 and harm.difference["unigo"] != 0
    assert harm.loc["last"].tolist() == [0, 0, 0]


def with_ties_from(step, panel):
    later = sparse.random_array(panel.adjacency.shape, density=0.2, rng=0, format="csr")
    return replace(
        panel, adjacency=later, changes=Ties.of_graphs({0: panel.adjacency, step: later})
    )


@pytest.mark.parametrize("rewired", [False, True])
def test_no_window_or_forecast_sees_a_later_tie(rewired, tmp_path):
    fixed = panel_of(noisy_posts())
    plain, too_late, in_the_test, in_time = (
        real.compare(
            real.panel_jobs(p, tmp_path, 1), "strict", 3, 1, 1, ["unigo-s"], ["unigo"], rewired
        )
        for p in (fixed, *(with_ties_from(step, fixed) for step in (32, 31, 15)))
    )
    for a, b, c in zip(plain, too_late, in_the_test, strict=True):
        assert a["mse"] == b["mse"] != c["mse"]
    assert plain[0]["validation"] == in_the_test[0]["validation"] != in_time[0]["validation"]


def test_the_placebo_deals_the_users_once_for_all_steps():
    panel = with_ties_from(15, panel_of(noisy_posts()))
    past = Past(panel.values, panel.adjacency, changes=panel.changes)
    for step in 15, 16:
        expected = real.rewire(Past(panel.values, past.until(step).adjacency), 3).adjacency
        assert (real.rewire(past, 3).until(step).adjacency != expected).nnz == 0


@pytest.mark.parametrize(("steps", "skipped"), [(3, []), (6, [4])])
def test_with_no_wave_to_validate_on_the_users_are_split(steps, skipped):
    values = noisy_posts(steps, observed=1)
    values[skipped] = np.nan
    split = strict(values)
    draw, (check,) = real.lessons(Past(values, panel_of(values).adjacency), split)
    (lesson,) = draw(np.random.default_rng(0))
    learns, checks = (~np.isnan(each.targets).all(axis=1) for each in (lesson, check))
    assert (learns != checks).all() and learns.sum() == 21
    for each in lesson, check:
        assert np.isnan(each.targets[:, split.test.start - each.origin :]).all()
