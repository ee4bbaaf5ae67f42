import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import unigo
from tests.support import definitions, noisy_posts, panel_of
from unigo.data.population import measured, posting_rates

NAN = np.nan
plain_case = definitions("10_benchmark").plain_case


def rows_of(table, measure):
    return table[table.measure == measure]


def test_the_measures_by_hand():
    values = np.array([[0.2, 0.5, 0.8, NAN], [NAN] * 4])
    assert_allclose(measured(values, 0.5).T, [[0.5, 1 / 3, 0.06**0.5], [NAN] * 3])


def test_the_share_counts_posts_and_not_users_means():
    values = np.random.default_rng(0).normal(0.45, 0.16, (40, 400)).clip(0, 1)
    forecast = unigo.forecast(panel_of(1 + 4 * values, scale=(1, 5)), 3)
    table = forecast.population()
    assert list(table) == ["time", "measure", "value", "lower", "upper"]
    for measure, truth in ("mean", 2.8), ("share", norm.sf(0.5, 0.45, 0.16)), ("spread", 0.64):
        rows = rows_of(table, measure)
        assert rows.time.tolist() == [40, 41, 42] and rows.value.tolist() == pytest.approx(
            [truth] * 3, abs=0.02
        )
    share = rows_of(forecast.population(above=2), "share")
    assert share.value.tolist() == pytest.approx([norm.sf(0.25, 0.45, 0.16)] * 3, abs=0.02)
    # The mean of 400 posts has a deviation of 0.64 / 20.
    mean = rows_of(table, "mean")
    assert (mean.upper - mean.lower).tolist() == pytest.approx([2 * 1.645 * 0.032] * 3, rel=0.3)


def test_those_who_have_left_do_not_count_and_few_posts_mean_a_wide_interval():
    values = np.tile(np.repeat([0.2, 0.8], 50), (30, 1)) + np.random.default_rng(0).normal(
        0, 0.03, (30, 100)
    )
    values[15:, 50:] = NAN
    assert_allclose(posting_rates(values), np.repeat([1, 0], 50), atol=0.02)
    assert_allclose(
        rows_of(unigo.forecast(panel_of(values), 2).population(), "mean").value, 0.2, atol=0.02
    )
    many, few = (
        unigo.forecast(panel_of(noisy_posts(40, 300, seen)), 1).population() for seen in (0.8, 0.05)
    )
    assert ((few.upper - few.lower) > 3 * (many.upper - many.lower)).all()


def test_groups_each_get_their_rows():
    values = np.tile(np.repeat([0.2, 0.8, NAN], 10), (10, 1))
    forecast, by = (
        unigo.forecast(panel_of(values), 1),
        dict(enumerate(np.repeat(["low", "high", "mute"], 10))),
    )
    means = rows_of(forecast.population(by=by), "mean").set_index("group")
    assert means.value[["low", "high"]].tolist() == pytest.approx([0.2, 0.8], abs=0.01)
    assert means.loc["mute", ["lower", "upper"]].tolist() == [0, 1]
    with pytest.raises(ValueError, match="by names 'zed'"):
        forecast.population(by={"zed": 1})
    with pytest.raises(ValueError, match="above must be an opinion from 0 to 1"):
        forecast.population(above=50)


def test_draws_agree_with_each_users_quantiles_and_share_shocks_as_users_do():
    def correlation(draws):
        return np.corrcoef(draws[:, -1].T)[np.triu_indices(50, 1)].mean()

    together, apart = (
        unigo.forecast(plain_case(name, 0).until(100), 30)
        for name in ("a shared random walk", "walkers, silent for 30 steps")
    )
    draws = together.samples(1000)
    assert draws.shape == (1000, 30, 50) and np.array_equal(draws[:5], together.samples(5))
    for level in 0.05, 0.5, 0.8:
        assert (draws < together.quantile(level).to_numpy()).mean() == pytest.approx(
            level, abs=0.03
        )
    assert correlation(draws) > 0.6 and correlation(apart.samples(300)) < 0.15
    assert np.corrcoef(draws[:, -2:].mean(axis=2).T)[0, 1] > 0.9  # a walk, and not fresh noise
    mean = rows_of(together.population(), "mean").iloc[-1]
    assert np.ptp(np.quantile(draws[:, -1].mean(axis=1), [0.05, 0.95])) == pytest.approx(
        mean.upper - mean.lower, rel=0.3
    )


def test_the_populations_intervals_hold_on_simulated_panels():
    panels = [plain_case("a shared random walk", seed) for seed in range(6)]
    panels += [panel_of(noisy_posts(100, 60, 0.3, seed)) for seed in range(6)]
    scores = [unigo.evaluate(panel, "last", origins=2, horizon=8).iloc[0] for panel in panels]
    for measure in "mean", "share", "spread":
        assert np.mean([row[f"{measure}_coverage"] for row in scores]) > 0.82
