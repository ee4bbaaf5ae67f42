"""What the experiments share, and the logic that notebooks define."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import unigo
from tests.support import ROOT, definitions, noisy_posts, panel_of
from unigo.data.ties import Ties
from unigo.datasets.corpus import Corpus
from unigo.evaluation.bootstrap import bootstrap
from unigo.evaluation.protocols import strict
from unigo.experiments import real, tables, unisyn
from unigo.forecasting import neural
from unigo.forecasting.prediction import Past
from unigo.models.catalogue import load_model
from unigo.storage import load_arrays

TRAINING_NOTEBOOKS = "03_pretraining", "03b_gated_network", "05_ablations"
BRIEFLY = {"model": "unigo-c", "updates": 10, "edges": 400, "learning_rate": 0.01, "seed": 0}


def compare(jobs, updates, origins, trained, ready, rewired=False):
    test = {"protocol": "strict", "origins": origins, "rewired": rewired}
    rows = {model: {"model": model, "updates": updates} | test for model in trained}
    results = jobs.tuned(real.train_and_score, rows, 1)
    return results + jobs.run(real.score_as_it_is, [{"model": model} | test for model in ready])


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
    table = unisyn.by_model(scores)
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
        compare(real.jobs_on(panel, tmp_path, 1), 4, 2, ["unigo-s", "disknet"], ["last"])
        for panel in panels
    )
    for a, b in zip(first[:2], second[:2], strict=True):
        assert a["validation"] == b["validation"] and a["mse"] != b["mse"]
    assert first[2]["mse"] == unigo.evaluate(panels[0], "last", origins=2).mse[0]


def test_the_statistics_of_table_3_by_hand():
    statistics = definitions("04b_paper_protocol").statistics
    table = statistics(panel_of([[0.2, np.nan], [np.nan, 0.6], [0.9, 0.7], [0.4, np.nan]]))
    assert table.tolist() == pytest.approx([2, 1, 5, 4, 1, 0.15])


def pretrained(corpus, folder, notebook="03_pretraining", **changes):
    runner = unisyn.jobs_on(corpus, folder, 1, "cpu")
    return runner, runner.run(definitions(notebook).pretrain, [BRIEFLY | changes])[0]


def test_every_notebook_trains_on_unisyn_as_table_1_does(corpus, tmp_path):
    results = [pretrained(corpus, tmp_path / name, name)[1] for name in TRAINING_NOTEBOOKS]
    assert results[0]["mse"] == results[1]["mse"] == results[2]["mse"]


def test_training_on_unisyn_names_the_folders_that_it_runs(corpus, tmp_path):
    pretrained(corpus, tmp_path / "imports", model="unigo", updates=1)
    files = set()
    sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
    try:
        pretrained(corpus, tmp_path, model="unigo", updates=1)
    finally:
        sys.setprofile(None)
    ours = [Path(file) for file in files if Path(file).is_relative_to(ROOT / "unigo")]
    used = {file.relative_to(ROOT / "unigo").parts[0].removesuffix(".py") for file in ours}
    assert used - {"checks", "parallel", "progress", "storage"} == set(unisyn.TRAINING_CODE)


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
    runner.save_weights(result, tmp_path / "out.safetensors", trained_on="a small UniSyn")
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


def test_ablations_train_what_their_names_say(corpus, tmp_path):
    change = definitions("05_ablations").change
    assert change("supernode_share", 0.1, 30) == change("supernodes", 3, 30)
    assert change("learning_rate", "1e-3", 30) == {"learning_rate": 0.001}
    for notebook in TRAINING_NOTEBOOKS[1:]:
        changes = {"model": "unigo", "updates": 1} | change("supernodes", 3, 30)
        runner, result = pretrained(corpus, tmp_path, notebook, **changes)
        assert runner.model(result).config["supernodes"] == 3


def test_a_family_trains_on_its_own_runs_alone(corpus, tmp_path, monkeypatch):
    read, seen = Corpus.read, set()
    monkeypatch.setattr(Corpus, "read", lambda *a: seen.add(a[1]) or read(*a))
    pretrained(corpus, tmp_path, "05_ablations", family="FJ + HK + noise")
    assert set(corpus.runs.loc[list(seen)].query("part != 'test'").family) == {"FJ + HK + noise"}


def test_the_best_seed_is_chosen_on_validation_data():
    results = [{"model": m, "validation": v} for m, v in [("a", 2), ("a", 1), ("b", 0)]]
    assert tables.best_seed(results, "a") is results[1]


def test_tuning_starts_from_the_shipped_weights(tmp_path):
    runner = real.jobs_on(panel_of(noisy_posts()), tmp_path, 1)
    settings = {"protocol": "strict", "origins": 2, "rewired": False}
    barely = {"updates": 1, "learning_rate": 1e-9, "seed": 0} | settings
    (tuned,) = runner.run(real.train_and_score, [{"model": "unigo-tuned"} | barely])
    (as_it_is,) = runner.run(real.score_as_it_is, [{"model": "unigo"} | settings])
    assert tuned["mse"] == pytest.approx(as_it_is["mse"], rel=1e-4)


def followers(steps=30, users=60):
    """Everyone copies the person to their left, so only the ties tell what comes next."""
    start = np.random.default_rng(0).random(users)
    values = np.stack([np.roll(start, step) for step in range(steps)])
    left = sparse.csr_array(np.roll(np.eye(users), -1, axis=1))
    return replace(panel_of(values), adjacency=left)


def test_the_placebo_harms_a_model_that_needs_the_ties(tmp_path):
    runner = real.jobs_on(followers(4), tmp_path, 1)
    true, false = (
        compare(runner, 60, 2, ["graphsage"], ["unigo", "last"], rewired)
        for rewired in (False, True)
    )
    harm = real.placebo(runner, true, false, 200)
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
        compare(real.jobs_on(p, tmp_path, 1), 3, 1, ["unigo-s"], ["unigo"], rewired)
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
    draw, (check,) = real.training_windows(Past(values, panel_of(values).adjacency), split)
    (lesson,) = draw(np.random.default_rng(0))
    learns, checks = (~np.isnan(each.targets).all(axis=1) for each in (lesson, check))
    assert (learns != checks).all() and learns.sum() == 21
    for each in lesson, check:
        assert np.isnan(each.targets[:, split.test.start - each.origin :]).all()


@pytest.mark.parametrize(
    ("errors", "upper", "harm", "words"),
    [
        ([1, 2], -0.5, 0.1, ["unigo had the least", "These beat last", "ties help them: unigo"]),
        ([1, 2], 0.5, -0.1, ["unigo had the least", "No model beat last", "not shown to help"]),
        ([2, 1], 1.5, -0.1, ["last had the least", "No model beat last", "not shown to help"]),
    ],
)
def test_the_comparison_of_models_tells_what_its_intervals_show(errors, upper, harm, words):
    gaps = pd.DataFrame({"lower": -1.5, "upper": upper, "against": "last"}, ["unigo"])
    answer = definitions("04_real_data").answer(
        pd.Series(errors, ["unigo", "last"]), gaps, pd.DataFrame({"lower": harm}, ["unigo"])
    )
    assert all(each in paragraph for each, paragraph in zip(words, answer, strict=True))


def test_the_benchmarks_interval_is_over_the_best_rival():
    rows = {"auto": 1, "last": 4, "own-mean": 5, "population-mean": 6, "autoets": 2}
    scores = pd.concat({"a": pd.Series(rows)}, names=["dataset", "model"]).to_frame("mse")
    scores = scores.assign(difference_lower=-3.5, difference_upper=-2.5)
    ends = definitions("10_benchmark").default_intervals(scores, pd.DataFrame({"auto": [0.5]}))
    assert ends.loc["a"].tolist() == [0.25, 0.75]
