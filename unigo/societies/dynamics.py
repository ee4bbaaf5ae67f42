"""Opinions and ties moving together, turn by turn.

    x ← x + share·(the mean of the friends heard − x) + stubbornness·(anchor − x) + shock + drift
    anchor ← anchor + drift

This is the unified rule with more freedom: the share may be negative, anchors drift, and people
choose new friends as their opinions change. One step of a panel may hold several turns.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from unigo.data.ties import FOREVER
from unigo.societies.chance import Chance
from unigo.societies.friendships import (
    NOBODY,
    Friends,
    People,
    choose_friend,
    draw_sharing,
    heard,
    shared,
)


class Habits(NamedTuple):
    """How people move in one turn. The arrays have a value for each person."""

    pull: np.ndarray  # the friends' share in the mean, for someone of average ties who hears all
    stubbornness: np.ndarray
    confidence: np.ndarray
    is_even: bool  # whether those with few friends give them as large a share as those with many
    answers: int  # if opinions are held as answers of a rating scale, how many there are; else 0
    margin: float  # how far beyond the scale's ends an opinion may go
    turnover: float  # the chance that a tie ends, and another takes its place
    is_growing: bool  # whether ties never end, so that new ones only fill empty slots
    falling_out: float  # how much a gap of one standard deviation raises that chance's logarithm
    shock_sharing: tuple[int, float]
    drift_sharing: tuple[int, float]


class Course(NamedTuple):
    """What a run leaves."""

    opinions: np.ndarray  # turns × nodes
    spells: np.ndarray  # rows of chooser, friend, first turn, end, slot, and whether it is mutual
    shares: np.ndarray  # for each turn, the mean share of the gap closed by those who heard anyone


def draw_habits(nodes: int, steps: int, turns: int, spread: float, chance: Chance) -> Habits:
    """For a history of `steps` steps of so many `turns`, and opinions of that `spread`."""
    pull = _pull(steps, chance)
    stubbornness = chance.uniform(0, 0.95) ** 2 if chance.flip(0.85) else 0
    if pull < 0 and chance.flip(0.7):  # or friends push each other to the ends of the scale
        stubbornness = min(0.95, stubbornness - 1.5 * pull)
    confidence = spread * chance.log_uniform(0.25, 2.5)
    is_bounded = pull > 0 and chance.flip(0.15 if chance.clutter else 0.7)
    is_changing = chance.flip(0.5 if steps < 8 else 0.2)
    pace = min(1, 6 / steps) ** chance.uniform(0.3, 1)
    return Habits(
        pull=_varied(np.sign(pull) * _per_turn(abs(pull), turns), nodes, chance),
        stubbornness=_varied(_per_turn(stubbornness, turns), nodes, chance),
        confidence=_varied(confidence, nodes, chance) + np.float32(0 if is_bounded else np.inf),
        is_even=chance.flip(0.7 if chance.clutter else 0.2),
        answers=0,
        margin=1.0 if chance.has(0.8) else 0.0,
        turnover=is_changing * chance.uniform(0.05, 1) * pace / turns,
        is_growing=is_changing and chance.flip(0.1 if steps < 8 else 0.35),
        falling_out=chance.maybe(0.3, chance.uniform(0, 1.2)),
        shock_sharing=draw_sharing(chance, 0.4),
        drift_sharing=draw_sharing(chance, 0.45),
    )


def _pull(steps: int, chance: Chance) -> float:
    if chance.flip(0.4 if chance.clutter else 0.1):
        return 0
    if chance.flip(0.1):
        return -chance.log_uniform(0.03, 0.4)
    if chance.flip(0.8 if steps < 8 else 0.25 if chance.clutter else 0.5):
        return chance.uniform(0.03, 1)
    return chance.log_uniform(0.015, 0.6)


def _per_turn(share: float, turns: int) -> float:
    return 1 - (1 - share) ** (1 / turns)


def _varied(value: float, nodes: int, chance: Chance) -> np.ndarray:
    """The same value for everyone, or values that differ about it."""
    width = chance.flip(0.3) * chance.uniform(0, 1)
    return (value * chance.rng.uniform(1 - width, 1 + width, nodes)).clip(-1, 1).astype(np.float32)


@njit(cache=True)
def run(
    start: np.ndarray,
    anchors: np.ndarray,
    shocks: np.ndarray,  # turns × nodes, as are the drifts
    drifts: np.ndarray,
    habits: Habits,
    friends: Friends,
    people: People,
    choosing: int,  # the turns for which ties may change
    rng: np.random.Generator,
) -> Course:
    opinions = np.empty_like(shocks)
    shares = np.zeros(len(shocks))
    spells = [(0, 0, 0, 0, 0, 0) for _ in range(0)]
    began = np.zeros(len(friends.friend), np.int64)
    strengths = heard(friends, start, habits.confidence)[:, 2]
    usual = strengths.sum() / max(1, np.count_nonzero(strengths)) + 1e-9
    x = start.copy()
    anchors = anchors.copy()
    for turn in range(len(shocks)):
        _onto_the_scale(x, habits, rng)
        if 0 < turn < choosing and habits.turnover:
            _choose_anew(friends, people, habits, x, turn, began, spells, rng)
        opinions[turn] = x
        drift = shared(friends, drifts[turn], *habits.drift_sharing)
        shares[turn] = _follow_the_rule(x, anchors, habits, friends, usual)
        x += shared(friends, shocks[turn], *habits.shock_sharing) + drift
        anchors += drift
    for i in range(len(x)):
        for slot in range(friends.first[i], friends.first[i + 1]):
            _end_spell(friends, i, slot, began[slot], FOREVER, spells)
    table = np.array(spells) if spells else np.zeros((0, 6), np.int64)
    return Course(opinions, table, shares)


@njit(cache=True)
def _follow_the_rule(
    x: np.ndarray, anchors: np.ndarray, habits: Habits, friends: Friends, usual: float
) -> float:
    """Move everyone at once. Returns the mean share of the gap that was closed."""
    sums = (
        heard(friends, x, habits.confidence) if habits.pull.any() else np.zeros((0, 3), np.float32)
    )
    closed = 0.0
    listeners = 0
    for i in range(len(x)):
        x[i] += habits.stubbornness[i] * (anchors[i] - x[i])
        if len(sums) and sums[i, 1]:
            gaps, weight, strength = sums[i, 0], sums[i, 1], sums[i, 2]
            pull = habits.pull[i]
            self_weight = (1 - abs(pull)) * (strength if habits.is_even else usual)
            share = (
                (1 - habits.stubbornness[i]) * pull * weight / (abs(pull) * weight + self_weight)
            )
            x[i] += share * gaps / weight
            closed += share
            listeners += 1
    return closed / max(1, listeners)


@njit(cache=True)
def _onto_the_scale(x: np.ndarray, habits: Habits, rng: np.random.Generator) -> None:
    """Rounding at random keeps the expected move, so a small pull moves a few people one point."""
    for i in range(len(x)):
        if habits.answers:
            gaps = habits.answers - 1
            x[i] = min(max(np.floor(x[i] * gaps + rng.random()), 0), gaps) / gaps
        else:
            x[i] = min(max(x[i], -habits.margin), 1 + habits.margin)


@njit(cache=True)
def _choose_anew(
    friends: Friends,
    people: People,
    habits: Habits,
    x: np.ndarray,
    turn: int,
    began: np.ndarray,
    spells: list,
    rng: np.random.Generator,
) -> None:
    """End some ties, perhaps those across wide gaps above all, and put new ones in their place."""
    standardised = x / np.float32(x.std() + 1e-9)
    for i in range(len(x)):
        for slot in range(friends.first[i], friends.first[i + 1]):
            if habits.is_growing and friends.friend[slot] != NOBODY:
                continue
            ending = habits.turnover
            if habits.falling_out and friends.friend[slot] != NOBODY:
                gap = abs(standardised[i] - standardised[friends.friend[slot]])
                ending *= np.exp(habits.falling_out * (gap - 1))
            if rng.random() < ending:
                _end_spell(friends, i, slot, began[slot], turn, spells)
                friends.friend[slot] = NOBODY
                choose_friend(friends, people, standardised, i, slot, rng)
                began[slot] = turn


@njit(cache=True)
def _end_spell(friends: Friends, i: int, slot: int, began: int, end: int, spells: list) -> None:
    if friends.friend[slot] != NOBODY:
        spells.append((i, friends.friend[slot], began, end, slot, int(friends.is_mutual[slot])))
