import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import unigo
from tests.support import definitions, noisy_posts, panel_of
from unigo.data.population import measured, posting_rates
from unigo.notebook.conclusions import heading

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
            [truth] * 3, abs=0.03
        )
        assert (rows.lower < truth).all() and (truth < rows.upper).all()
    share = rows_of(forecast.population(above=2), "share")
    assert share.value.tolist() == pytest.approx([norm.sf(0.25, 0.45, 0.16)] * 3, abs=0.02)
    # The mean of 400 posts has a deviation of 0.64 / 20.
    mean = rows_of(table, "mean")
    assert (mean.upper - mean.lower).tolist() == pytest.approx([2 * 1.645 * 0.032] * 3, rel=0.3)


def test_answers_that_are_heaped_on_the_middle_are_not_counted_as_above_it():
    rng = np.random.default_rng(0)
    warmth = (rng.normal(50, 15, 800) + rng.normal(0, 10, (12, 800))).clip(0, 100)
    warmth[np.abs(warmth - 50) < 8] = 50  # as on a feeling thermometer
    forecast = unigo.forecast(panel_of(warmth, scale=(0, 100)), 2)
    draws = forecast.samples(50)
    assert (draws == 50).mean() == pytest.approx((warmth == 50).mean(), abs=0.04)
    for line in 49, 50:
        shares = rows_of(forecast.population(above=line), "share").value.tolist()
        assert shares == pytest.approx([(warmth > line).mean()] * 2, abs=0.03)
        assert shares == pytest.approx((draws > line).mean(axis=(0, 2)), abs=0.01)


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
    assert means.loc["mute", ["lower", "upper"]].tolist() == pytest.approx([0, 1], abs=0.05)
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


def steady_survey(chances, seed=0, waves=6, people=400):
    """Each keeps their answer three times in four, and otherwise draws a new one."""
    rng = np.random.default_rng(seed)
    answers = 1 + rng.choice(len(chances), (waves, people), p=chances)
    for wave in range(1, waves):
        answers[wave] = np.where(rng.random(people) < 0.75, answers[wave - 1], answers[wave])
    return panel_of(answers, scale=(1, len(chances)))


@pytest.mark.parametrize("model", ["auto", "rule"])
def test_a_steady_share_on_a_rating_scale_stays_in_a_narrow_range(model):
    panel = steady_survey([0.3, 0.25, 0.2, 0.15, 0.1])
    forecast = unigo.forecast(panel, 2, model=model)
    share = rows_of(forecast.population(), "share").iloc[-1]
    assert share.value == pytest.approx(0.25, abs=0.03) and share.upper - share.lower < 0.15
    assert (forecast.samples(200)[:, -1] > 3).mean() == pytest.approx(share.value, abs=0.01)


@pytest.mark.parametrize("chances", [[0.7, 0.3], [0.3, 0.25, 0.2, 0.15, 0.1]], ids=["yes", "five"])
def test_on_a_rating_scale_every_view_tells_the_same_chances(chances):
    panel = steady_survey(chances, people=100)
    forecast, answers = unigo.forecast(panel, 3), np.array(panel.answers)
    table = forecast.probabilities()
    assert list(table) == ["time", "user", "answer", "probability"]
    found = table.probability.to_numpy().reshape(3, 100, -1)
    assert_allclose(found.sum(axis=2), 1)
    assert_allclose(found @ answers, forecast.mean, atol=1e-3)
    draws = forecast.samples(3000)
    assert_allclose((draws[..., None] == answers).mean(axis=0), found, atol=0.05)
    lower, upper = (ends.to_numpy()[..., None] for ends in forecast.interval(0.8))
    assert np.isin([lower, upper], answers).all()
    assert ((found * ((lower <= answers) & (answers <= upper))).sum(axis=2) >= 0.8).all()
    shares = rows_of(forecast.population(above=1), "share").value
    assert_allclose(shares, 1 - found[..., 0].mean(axis=1), atol=1e-3)


def test_the_chances_of_a_markov_survey_are_near_the_true_ones():
    chances = np.array([0.3, 0.25, 0.2, 0.15, 0.1])
    panel = steady_survey(chances, waves=8, people=1000)
    found = unigo.forecast(panel, 1).probabilities().probability.to_numpy().reshape(1000, 5)
    true = 0.75 * np.eye(5)[panel.values[-1].astype(int) - 1] + 0.25 * chances
    assert np.abs(found - true).mean() < 0.025


def test_the_chances_of_a_later_wave_are_those_of_so_many_steps():
    chances = np.array([0.3, 0.25, 0.2, 0.15, 0.1])
    panel = steady_survey(chances, waves=10, people=1000)
    found = unigo.forecast(panel, 4).probabilities().probability.to_numpy().reshape(4, 1000, 5)
    true = 0.75**4 * np.eye(5)[panel.values[-1].astype(int) - 1] + (1 - 0.75**4) * chances
    assert np.abs(found[-1] - true).mean() < 0.03


def test_probabilities_are_refused_where_there_is_no_rating_scale():
    with pytest.raises(ValueError, match="for rating scales"):
        unigo.forecast(panel_of(noisy_posts()), 1).probabilities()


@pytest.mark.parametrize("name", ["a steady rise", "a shared random walk", "sparse posts"])
def test_the_population_is_what_the_draws_make_it(name):
    panel = (
        panel_of(noisy_posts(40, 200, 1))
        if name == "sparse posts"
        else plain_case(name, 0).until(100)
    )
    forecast = unigo.forecast(panel, 64)
    draws = forecast.samples(1500)[:, -1]
    assert_allclose(draws.mean(axis=0), forecast.mean.iloc[-1], atol=0.012)
    measures = measured(draws, 0.5)
    for row, drawn in zip(forecast.population().tail(3).itertuples(), measures, strict=True):
        lower, upper = np.quantile(drawn, [0.05, 0.95])
        assert [row.lower, row.upper] == pytest.approx(
            [lower, upper], abs=0.15 * (upper - lower) + 0.005
        )


def test_a_steady_rise_is_shown_as_a_rise():
    panel = plain_case("a steady rise", 0).until(100)
    forecast = unigo.forecast(panel, 64)
    mean = rows_of(forecast.population(), "mean")
    assert_allclose(mean.value, forecast.mean.mean(axis=1), atol=1e-5)
    assert mean.lower.iloc[-1] > panel.values[-1].mean()
    assert "expect a rise" in heading(forecast)[0]
