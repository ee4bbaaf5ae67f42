import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import noisy_posts
from unigo import metrics


def test_silence_is_not_scored():
    assert metrics.mse([[0, 9], [1, 1]], [[0.5, np.nan], [1, 0]]) == pytest.approx(1.25 / 3)


def test_mwd_is_a_distance_and_not_its_square_even_for_integers():
    assert metrics.mwd([[0]], [[0.5]]) == 0.5
    assert metrics.mwd([[0], [0]], [[1], [1]]) == 1
    assert metrics.mwd([[0], [1]], [[1], [0]]) == 0


def by_sorting(predicted, truth):
    """W₂ between two samples of one size: match them in sorted order."""
    return np.sqrt(np.mean((np.sort(predicted) - np.sort(truth)) ** 2))


@given(st.integers(0, 1000), st.sampled_from([1, 13, 1000]))
def test_distances_match_sorted_samples_of_each_users_and_each_steps_posts(seed, batch):
    truth, predicted = noisy_posts(6, 5, 0.6, seed), np.random.default_rng(seed).random((6, 5))

    def by_row(guesses, reals):
        pairs = [(g[~np.isnan(r)], r[~np.isnan(r)]) for g, r in zip(guesses, reals, strict=True)]
        return np.mean([by_sorting(g, r) for g, r in pairs if len(r)])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(metrics, "CELLS_AT_ONCE", batch)
        distances = metrics.mwd(predicted, truth), metrics.population_distance(predicted, truth)
    assert distances == pytest.approx((by_row(predicted.T, truth.T), by_row(predicted, truth)))


def test_pinball_and_coverage():
    assert metrics.pinball([0.5, 0.5], [1, 0], 0.9) == pytest.approx((0.45 + 0.05) / 2)
    assert metrics.pinball([0.5], [1], 0.9) == pytest.approx(0.45)  # too low costs the more
    assert metrics.coverage([0] * 4, [0.5] * 4, [0, 0.5, 0.6, np.nan]) == pytest.approx(2 / 3)


def test_tables_are_matched_by_user():
    truth = pd.DataFrame({"a": [0.0], "b": [1.0]})
    assert metrics.mse(truth[["b", "a"]], truth) == 0


@pytest.mark.parametrize("metric", [metrics.mse, metrics.mwd, metrics.population_distance])
@pytest.mark.parametrize(
    ("predicted", "truth", "message"),
    [([[0], [1]], [0, 1], "one shape"), ([np.nan], [1], "is NaN"), ([0], [np.nan], "no observed")],
)
def test_what_cannot_be_scored_is_refused(metric, predicted, truth, message):
    with pytest.raises(ValueError, match=message):
        metric(predicted, truth)


def test_draws_of_the_population_are_pooled():
    truth, draws = noisy_posts(1, 9, 0.7), np.random.default_rng(0).random((4, 1, 9))
    seen = ~np.isnan(truth)
    expected = by_sorting(draws[:, seen].ravel(), truth[seen].repeat(4))
    assert metrics.population_distance(draws, truth) == pytest.approx(expected)
