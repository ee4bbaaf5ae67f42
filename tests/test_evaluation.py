from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from unigo.forecasting.backtest import replay

import unigo
from tests.support import noisy_posts, panel_of
from unigo.datasets.windows import window
from unigo.evaluation import protocols
from unigo.evaluation.bootstrap import bootstrap
from unigo.forecasting.forecasters import FORECASTERS
from unigo.forecasting.prediction import Past

NAIVE = ["last", "own-mean", "population-mean"]


@pytest.mark.parametrize("model", FORECASTERS)
@pytest.mark.parametrize("observed", [0.5, 1])
def test_no_step_at_or_after_the_origin_can_change_a_forecast(model, observed):
    panel = panel_of(noisy_posts(20, observed=observed))
    changed = replace(panel, values=np.vstack([panel.values[:16], noisy_posts(4, seed=1)]))
    tables = [
        unigo.forecast(each.until(16), 4, model=model).to_frame() for each in (panel, changed)
    ]
    assert tables[0].equals(tables[1])
    first, second = (
        next(replay(FORECASTERS[model], Past(each.values, each.adjacency), [16], 4)).prediction
        for each in (panel, changed)
    )
    assert_array_equal(first.mean, second.mean)
    assert_array_equal(first.offsets, second.offsets)


def test_all_cells_of_all_origins_are_pooled():
    values = np.zeros((10, 2))
    values[8:] = [[0.2, np.nan], [0.5, 0.1]]
    scores = unigo.evaluate(panel_of(values), ["last"])
    assert scores.model.tolist() == NAIVE and scores.cells[0] == 5
    assert scores.mse[0] == pytest.approx((0.2**2 + 0.5**2 + 0.1**2 + 0.3**2 + 0.1**2) / 5)


def test_strict_parts_do_not_share_a_target():
    values = np.arange(100.0)[:, None]
    split = protocols.strict(values)
    for origins, end, steps in (
        (split.training, 70, range(10, 70)),
        (split.validation, 80, range(70, 80)),
    ):
        targets = np.concatenate(
            [window(values, None, origin, end).targets[0] for origin in origins]
        )
        assert set(targets[~np.isnan(targets)]) == set(steps)
    assert (split.training_end, split.validation_end, split.test) == (70, 80, range(80, 100))


def test_the_papers_protocol_fills_gaps_and_splits_windows():
    values = np.full((104, 1), np.nan)
    values[50] = 0.9
    split = protocols.paper(values)
    assert (split.training, split.validation, split.test) == (
        range(10, 13),
        range(13, 14),
        range(14, 15),
    )
    assert split.values[:, 0].tolist() == [0.5] * 50 + [0.9] * 54
    with pytest.raises(ValueError, match="at least 102 steps"):
        unigo.evaluate(panel_of(noisy_posts(74)), protocol="paper")


def test_nothing_to_score_is_an_error():
    with pytest.raises(ValueError, match="nothing to score"):
        unigo.evaluate(panel_of([[0.5]] * 8 + [[np.nan]] * 2), "last")


def test_a_function_of_ones_own_is_scored_and_checked():
    def middle(past, horizon):
        return np.full((horizon, past.values.shape[1]), 0.5)

    panel = panel_of(noisy_posts())
    scores = unigo.evaluate(panel, middle, origins=1).set_index("model")
    assert scores.mse["middle"] == pytest.approx(np.nanmean((panel.values[32:] - 0.5) ** 2))
    with pytest.raises(ValueError, match="horizon × nodes"):
        unigo.evaluate(panel, lambda past, horizon: np.zeros(3))


def test_differences_are_from_the_best_naive_forecast_and_have_intervals():
    scores = unigo.evaluate(panel_of(noisy_posts(60, 100)), "last", origins=3).set_index("model")
    assert scores.difference.tolist() == pytest.approx(
        (scores.mse - scores.mse["own-mean"]).tolist()
    )
    last = scores.loc["last"]
    assert 0 < last.difference_lower < last.difference < last.difference_upper


def test_the_right_distribution_of_posts_is_nearer_than_random_numbers():
    rng = np.random.default_rng(0)
    panel = panel_of(rng.normal(0.5, 0.1, (50, 300)))
    noise = unigo.metrics.population_distance(rng.normal(0.5, 0.1, (10, 300)), panel.values[40:])
    assert unigo.evaluate(panel, "population-mean", origins=1).population_distance[0] < noise


@pytest.mark.parametrize("shape", [(64, 1), (1, 64)], ids=["steps", "users"])
def test_a_gap_that_whole_steps_or_whole_users_share_is_as_uncertain_as_their_mean(shape):
    shared, cells = np.random.default_rng(0).normal(size=shape), np.ones((64, 64))
    found = bootstrap({"model": shared * cells}, cells, 2000).loc["model"]
    assert found.upper - found.lower == pytest.approx(2 * 1.96 * shared.std() / 8, rel=0.3)
