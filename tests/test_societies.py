import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import unigo
from unigo.societies.chance import Chance
from unigo.societies.dynamics import Habits, run
from unigo.societies.friendships import People, draw_friends
from unigo.societies.records import record
from unigo.societies.society import draw_society

pytestmark = pytest.mark.xdist_group("societies")  # so that one process compiles them


class Plain(Chance):
    """No ingredient is ever switched on."""

    def flip(self, chance):
        return False


def strangers(nodes, selection=0.0):
    zeros = np.zeros(nodes, int)
    return People(zeros, zeros, zeros.astype(np.float32), 0.0, selection, 0, 0.0, 0.0, 1.0)


@pytest.mark.filterwarnings("error")
@given(st.integers(1, 40), st.integers(1, 20), st.integers(0, 5), st.integers(0, 10**6))
def test_any_society_is_a_sound_panel_and_repeats_with_its_seed(nodes, history, future, seed):
    society, again = (
        draw_society(nodes, history, future, np.random.default_rng(seed)) for _ in "ab"
    )
    assert_array_equal(society.posts, again.posts)
    assert society.said.shape == (history + future, nodes)
    assert 0 <= society.said.min() <= society.said.max() <= 1
    assert -1 <= society.truth.influence <= 1 and (society.ties.starts < history).all()
    assert not society.ties.ever().diagonal().any()


def test_without_its_extras_a_society_runs_as_the_simulators_rule_does():
    chance, people = Plain(np.random.default_rng(0)), strangers(80)
    start = chance.rng.random(80, np.float32)
    friends = draw_friends(people, start, 1, chance)
    each = [np.full(80, value, np.float32) for value in (0.75, 0.2, 0.3)]
    habits = Habits(*each, False, 0, 0.0, 0.0, False, 0.0, (0, 1.0), (0, 1.0))
    none = np.zeros((6, 80), np.float32)
    course = run(start, start, none, none, habits, friends, people, 6, chance.rng)
    ties, share = record(course.spells, friends.weight, 80, np.arange(6), chance)
    strengths = ties.at(0).sum(axis=1)
    rule = unigo.Rule(0.2, 0.3, self_weight=strengths[strengths > 0].mean() / 3)
    expected = unigo.simulate(sparse.csr_array(ties.at(0)), rule, 5, initial=start)
    assert share == 1
    assert_allclose(course.opinions, expected.values, atol=1e-5)


@pytest.mark.parametrize("selection", [0.0, 1.0, 3.0])
def test_selection_is_the_log_odds_that_a_gap_takes_away(selection):
    opinions = np.resize(np.float32([-1, 1]), 6000)
    friends = draw_friends(strangers(6000, selection), opinions, 1, Plain(np.random.default_rng(0)))
    is_alike = opinions[friends.friend] == opinions.repeat(np.diff(friends.first))
    odds = is_alike.mean() / (1 - is_alike.mean())
    assert np.log(odds) / 2 == pytest.approx(selection, abs=0.03 + selection / 10)
