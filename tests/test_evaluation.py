from dataclasses import replace

import numpy as np
import pytest

import unigo
from tests.support import noisy_posts, panel_of
from unigo.datasets.windows import window
from unigo.evaluation import protocols
from unigo.evaluation.bootstrap import bootstrap
from unigo.evaluation.scores import ranked_probability_score
from unigo.experiments.schools import school
from unigo.forecasting.forecasters import FORECASTERS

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


def test_a_cycle_that_comes_later_is_not_seen_from_an_earlier_origin():
    values = noisy_posts(100, observed=1)
    cycling = values + 0.1 * (np.arange(100)[:, None] % 2) * (np.arange(100)[:, None] > 80)
    scores = [
        unigo.evaluate(panel_of(v.clip(0, 1)), origins=1, horizon=1).mse for v in (values, cycling)
    ]
    assert scores[0].tolist() == pytest.approx(scores[1].tolist(), rel=1e-6)


def test_a_fit_that_has_seen_the_test_is_fitted_again_at_each_origin():
    panel = school(0, pupils=300, waves=3, influence=0.3)
    early = unigo.fit(panel.until(2))
    scores = unigo.evaluate(panel, {"whole": unigo.fit(panel), "early": early}).set_index("model")
    expected = unigo.metrics.mse(
        unigo.forecast(panel.until(2), 1, model=early).mean, panel.values[2:]
    )
    assert scores.mse[["whole", "early"]].tolist() == pytest.approx(
        [expected / np.ptp(panel.scale) ** 2] * 2
    )
    elsewhere = unigo.fit(school(1, pupils=300, waves=3))
    assert unigo.evaluate(panel, elsewhere).mse[0] != pytest.approx(scores.mse["early"])


def test_the_ranked_probability_score_by_hand():
    chances = np.array([0.2, 0.5, 0.3])[:, None, None] * np.ones((1, 2))
    score = ranked_probability_score(chances, np.array([[0.5, np.nan]]))
    assert score == pytest.approx((0.2**2 + 0.3**2) / 2)
