import numpy as np
import pandas as pd
import pytest

import unigo
from tests.support import noisy_posts, panel_of
from unigo.experiments import real, tables
from unigo.experiments.jobs import Jobs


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
    table = tables.bootstrap(gaps, counts, 1000)
    assert table.loc["steady"].tolist() == pytest.approx([2, 2, 2])
    assert table.upper["by user"] - table.lower["by user"] == pytest.approx(
        2 * 1.96 / 400**0.5, rel=0.15
    )


def test_the_placebo_keeps_the_degrees_and_little_else(demo):
    rewired = real.rewire(demo.adjacency, 0)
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
