"""Where opinions start, and what moves them apart from friends.

Sizes are in standard deviations of the first anchors. A lasting change is sized against the length
of the history, so that a short history and a long one both show it.
"""

from typing import NamedTuple

import numpy as np

from unigo.societies.chance import Chance
from unigo.societies.friendships import Friends, People, draw_sharing, shared


class Start(NamedTuple):
    anchors: np.ndarray
    moods: np.ndarray  # the first opinions, less the anchors
    errors: np.ndarray  # the noise in the first posts, with a variance of 1
    centres: np.ndarray  # the part of each anchor that the person's room and kind explain


def draw_start(people: People, noise: float, chance: Chance) -> Start:
    """People's first opinions, before they have any friend. `noise` is that of their posts."""
    nodes = len(people.rooms)
    drawn = int(nodes * chance.log_uniform(1.5, 6)) if chance.has(0.05) else nodes
    own = _first_anchors(drawn, chance)
    moods = np.float32(chance.maybe(0.75, chance.log_uniform(0.08, 2))) * chance.normal(drawn)
    errors = chance.normal(drawn)
    if drawn > nodes:  # people are picked for an extreme first answer
        answers = own + moods + noise * errors
        extremity = np.abs(answers) if chance.flip(0.6) else answers
        picked = np.sort(np.argsort(extremity)[-nodes:])
        own, moods, errors = own[picked], moods[picked], errors[picked]
    centres = _by_group(people, chance, chance.maybe(0.6, chance.log_uniform(0.2, 2.5)))
    size = np.float32(1 / np.sqrt(1 + centres.var()))
    return Start(size * (own + centres), size * moods, errors, size * centres)


def _first_anchors(nodes: int, chance: Chance) -> np.ndarray:
    """Even over a range, or in two camps, or in one heap that may be skewed or have long tails."""
    if chance.flip(0.15 if chance.clutter else 0.85):
        return (12**0.5 * (chance.rng.random(nodes) - 0.5)).astype(np.float32)
    anchors = chance.normal(nodes, tail=chance.maybe(0.4, chance.uniform(0, 0.5)))
    if chance.has(0.25):
        camps = np.sign(anchors - chance.uniform(-0.7, 0.7))
        anchors = camps + chance.uniform(0.1, 0.7) * chance.normal(nodes)
    elif chance.has(0.25):
        anchors = chance.pick(-1, 1) * np.exp(chance.uniform(0.1, 0.8) * anchors.clip(-3, 3))
    return (anchors - anchors.mean()) / (anchors.std() + 1e-6)


def _by_group(people: People, chance: Chance, size: float) -> np.ndarray:
    """A value for each room or for each kind, or the sum of both."""
    by_room = chance.normal(people.rooms[-1] + 1)[people.rooms]
    by_kind = chance.normal(people.kinds.max() + 1)[people.kinds]
    angle = np.clip(chance.uniform(-0.5, 1.3), 0, 1) * np.pi / 2
    return (size * (np.cos(angle) * by_room + np.sin(angle) * by_kind)).astype(np.float32)


def alike_unseen(start: Start, friends: Friends, mood_sharing: tuple, chance: Chance) -> Start:
    """Friends may be alike, or now and then unlike, for reasons that came before the panel."""
    hops, strength = draw_sharing(chance, 0.4)
    strength *= -0.2 if chance.flip(0.08) else 1
    own = shared(friends, start.anchors - start.centres, hops, strength)
    moods = shared(friends, start.moods, *mood_sharing)
    return start._replace(anchors=start.centres + own, moods=moods)


def draw_shocks(shape: tuple[int, int], history: int, fading: float, chance: Chance) -> np.ndarray:
    """Pushes that the pull of the anchors undoes, at the rate `fading`. Some people stand still."""
    if chance.flip(0.08 if chance.clutter else 0.4):
        return np.zeros(shape, np.float32)
    size = chance.log_uniform(0.1, 1.5) if chance.flip(0.85) else chance.log_uniform(0.005, 0.1)
    fading = max(fading, 2 / (history + 4))
    return np.float32(size * np.sqrt(fading * (2 - fading))) * _innovations(shape, chance)


def _innovations(shape: tuple[int, int], chance: Chance) -> np.ndarray:
    """Noise of about variance 1, which may have long tails, come in rare leaps or vary in size."""
    pushes = chance.normal(*shape, tail=chance.maybe(0.5, chance.uniform(0, 0.9)))
    if chance.has(0.12):
        rate = chance.log_uniform(0.02, 0.4)
        pushes *= (chance.rng.random(shape, np.float32) < rate) / np.float32(np.sqrt(rate))
    if chance.has(0.6):
        restlessness = chance.lognormal(0.9, shape[1])
        pushes *= restlessness / restlessness.mean()
    if chance.has(0.45):
        pushes *= chance.volatility(shape[0], chance.pick(1, shape[1]))
    return pushes


def draw_drifts(
    shape: tuple[int, int], history: int, start: Start, people: People, chance: Chance
) -> np.ndarray:
    """The anchors' moves from each turn to the next."""
    path = np.zeros((shape[0] + 1, shape[1]), np.float32)
    if chance.has(0.6):
        path += _wandering(path.shape, history, chance)
    if chance.has(0.2):
        path += _own_trends(path.shape, history, chance)
    if chance.has(0.25):
        path += _group_moves(len(path), history, people, chance)
    if chance.has(0.3):
        path += _second_thoughts(len(path), history, start, chance)
    return np.diff(path, axis=0)


def _wandering(shape: tuple[int, int], history: int, chance: Chance) -> np.ndarray:
    """A slow walk, perhaps with momentum."""
    pushes = _innovations(shape, chance)
    if chance.has(0.35):
        inertia = chance.log_uniform(0.4, 15)
        pushes = chance.wander(pushes, inertia) / np.sqrt(1 + inertia)
    memory = (history + 4) * chance.log_uniform(0.2, 30)
    size = chance.log_uniform(0.1, 1.3) * np.sqrt(1 + memory / (history + 4) / 2)
    return size * chance.wander(pushes, memory)


def _own_trends(shape: tuple[int, int], history: int, chance: Chance) -> np.ndarray:
    """Each person keeps moving one way, for a time."""
    slopes = chance.wander(chance.normal(*shape), history * chance.log_uniform(0.1, 10))
    return chance.log_uniform(0.1, 2) * slopes.cumsum(axis=0) / max(history, 5)


def _group_moves(turns: int, history: int, people: People, chance: Chance) -> np.ndarray:
    """Rooms or kinds have trends of their own, or each has its own shocks."""
    if chance.flip(0.6):
        slopes = _by_group(people, chance, chance.log_uniform(0.1, 2) / max(history, 5))
        return np.arange(turns, dtype=np.float32)[:, None] * slopes
    groups = people.rooms if chance.flip(0.7) else people.kinds
    moves = chance.wander(
        chance.normal(turns, groups.max() + 1), chance.log_uniform(0.3, 5 * history)
    )
    return chance.log_uniform(0.1, 1.2) * moves[:, groups]


def _second_thoughts(turns: int, history: int, start: Start, chance: Chance) -> np.ndarray:
    """Each alone, people near their group's centre or one value for all; or they draw apart."""
    goal = start.centres if chance.flip(0.4) else chance.uniform(-2, 2) * chance.flip(0.6)
    rate = chance.log_uniform(0.1, 3) / (history + 2)
    done = 1 - np.exp(-rate * np.arange(turns, dtype=np.float32))
    return (-1 if chance.flip(0.25) else 1) * done[:, None] * (goal - start.anchors)
