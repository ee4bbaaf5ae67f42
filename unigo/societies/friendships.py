"""Who is tied to whom: how people choose their friends, and choose them anew."""

from typing import NamedTuple

import numpy as np
from numba import njit

from unigo.dynamics.lanes import inner
from unigo.societies.chance import Chance

NOBODY = -1


class People(NamedTuple):
    """What people look for in a friend. A friend is chosen by a multinomial logit model."""

    rooms: np.ndarray  # such as school classes: neighbouring numbers share one
    kinds: np.ndarray  # such as sexes
    fame: np.ndarray  # in log-odds; it makes hubs
    same_kind: float  # the log-odds that being of one kind adds
    selection: float  # the log-odds that a gap of one standard deviation in opinion takes away
    reach: int  # how far along the ring of people a near acquaintance is; 0 for the same room
    near: float  # the chance that an acquaintance is near
    closure: float  # the chance that an acquaintance is a friend's friend
    returned: float  # the chance that a tie is returned


class Friends(NamedTuple):
    """Person i fills the slots from `first[i]` up to `first[i + 1]`, each with one friend."""

    first: np.ndarray
    friend: np.ndarray
    is_mutual: np.ndarray
    weight: np.ndarray


def draw_people(nodes: int, chance: Chance) -> People:
    room_size = int(chance.log_uniform(4, 80))
    strength = chance.uniform(0, 3) if chance.flip(0.75) else chance.uniform(3, 7)
    strength *= -0.4 if chance.flip(0.07) else 1
    return People(
        rooms=np.arange(nodes) // room_size,
        kinds=chance.rng.integers(chance.pick(2, 2, 3, 5), size=nodes),
        fame=chance.flip(0.45) * chance.uniform(0, 2.5) * chance.normal(nodes),
        same_kind=chance.maybe(0.45, chance.uniform(0, 4)),
        selection=chance.maybe(0.55, strength),
        reach=chance.pick(0, int(chance.log_uniform(2, 30))),
        near=min(1.0, chance.uniform(-0.7, 1.5)),
        closure=chance.flip(0.4) * chance.uniform(0, 0.7),
        returned=1.0 if chance.flip(0.6) else chance.uniform(-0.2, 0.8),
    )


def draw_friends(people: People, opinions: np.ndarray, filled: float, chance: Chance) -> Friends:
    """The first ties: a few friends each, or whole rooms as cliques, or none at all.

    filled: the share of the slots that hold a friend from the start.
    """
    nodes = len(opinions)
    if np.count_nonzero(people.rooms == 0) <= 16 and chance.flip(0.2):
        return _cliques(people.rooms)
    usual = 0 if chance.flip(0.02) else chance.log_uniform(1, 6 if chance.flip(0.9) else 20)
    if chance.flip(0.5):
        counts = np.full(nodes, round(usual))
    else:
        counts = chance.rng.poisson(usual * chance.lognormal(0.8, nodes).clip(max=5))
    first = np.append(0, counts.cumsum())
    slots = first[-1]
    weights = chance.lognormal(1.2, slots) if chance.flip(0.15) else np.ones(slots, np.float32)
    friends = Friends(first, np.full(slots, NOBODY), np.zeros(slots, bool), weights)
    _fill(friends, people, opinions, chance.rng)
    friends.friend[chance.rng.random(slots) >= filled] = NOBODY
    return friends


def _cliques(rooms: np.ndarray) -> Friends:
    """Everyone hears everyone else in their room."""
    nodes = np.arange(len(rooms))
    later = np.searchsorted(rooms, rooms, "right") - nodes - 1
    first = np.append(0, later.cumsum())
    friend = np.arange(first[-1]) + np.repeat(nodes + 1 - first[:-1], later)
    return Friends(first, friend, np.ones(len(friend), bool), np.ones(len(friend), np.float32))


@njit(cache=True)
def _fill(friends: Friends, people: People, opinions: np.ndarray, rng: np.random.Generator) -> None:
    standardised = opinions / (opinions.std() + 1e-9)
    for i in range(len(opinions)):
        for slot in range(friends.first[i], friends.first[i + 1]):
            choose_friend(friends, people, standardised, i, slot, rng)


@inner
def choose_friend(
    friends: Friends,
    people: People,
    opinions: np.ndarray,
    i: int,
    slot: int,
    rng: np.random.Generator,
) -> None:
    """Fill one of i's slots with one of several acquaintances, each by their odds."""
    chosen = NOBODY
    total = 0.0
    for _ in range(
        6 + int(8 * abs(people.selection))
    ):  # the choosy must meet more to find their like
        j = _acquaintance(friends, people, i, rng)
        log_odds = people.fame[j] + people.same_kind * (people.kinds[i] == people.kinds[j])
        odds = np.exp(log_odds - people.selection * abs(opinions[i] - opinions[j]))
        if rng.random() * (total + odds) < odds:
            if j == i or _are_tied(friends, i, j):
                continue
            chosen = j
        total += odds
    friends.friend[slot] = chosen
    friends.is_mutual[slot] = rng.random() < people.returned


@inner
def _acquaintance(friends: Friends, people: People, i: int, rng: np.random.Generator) -> int:
    """A friend's friend, someone near, or anyone."""
    nodes = len(people.rooms)
    if people.closure and rng.random() < people.closure:
        j = _any_friend(friends, _any_friend(friends, i, rng), rng)
        if j != i:
            return j
    if rng.random() >= people.near:
        return int(rng.random() * nodes)
    if people.reach:
        return (i - people.reach + int(rng.random() * (2 * people.reach + 1))) % nodes
    first = np.searchsorted(people.rooms, people.rooms[i])
    size = np.searchsorted(people.rooms, people.rooms[i] + 1) - first
    return first + int(rng.random() * size)


@inner
def _any_friend(friends: Friends, i: int, rng: np.random.Generator) -> int:
    """One of those whom i chose, or i if there is none."""
    count = friends.first[i + 1] - friends.first[i]
    j = friends.friend[friends.first[i] + int(rng.random() * count)] if count else NOBODY
    return i if j == NOBODY else j


@inner
def _are_tied(friends: Friends, i: int, j: int) -> bool:
    is_tied = False
    for slot in range(friends.first[i], friends.first[i + 1]):
        is_tied |= friends.friend[slot] == j
    for slot in range(friends.first[j], friends.first[j + 1]):
        is_tied |= friends.friend[slot] == i and friends.is_mutual[slot]
    return is_tied


@njit(cache=True)
def heard(friends: Friends, values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """nodes × 3: over the friends within each person's bound, the weighted sum of the gaps to
    them and their total weight; and the total weight of all friends.
    """
    sums = np.zeros((len(values), 3), np.float32)
    for i in range(len(values)):
        for slot in range(friends.first[i], friends.first[i + 1]):
            j = friends.friend[slot]
            if j != NOBODY:
                gap = values[j] - values[i]
                _hear(sums, i, gap, friends.weight[slot], bounds[i])
                _hear(sums, j, -gap, friends.weight[slot] * friends.is_mutual[slot], bounds[j])
    return sums


@inner
def _hear(sums: np.ndarray, i: int, gap: float, weight: float, bound: float) -> None:
    within = weight * (abs(gap) <= bound)
    sums[i, 0] += within * gap
    sums[i, 1] += within
    sums[i, 2] += weight


@njit(cache=True)
def shared(friends: Friends, values: np.ndarray, hops: int, strength: float) -> np.ndarray:
    """The values, made alike among friends up to `hops` away, and with their size kept."""
    unbounded = np.full(len(values), np.inf, np.float32)
    mixed = values.copy()
    for _ in range(hops):
        sums = heard(friends, mixed, unbounded)
        for i in range(len(values)):
            if sums[i, 1]:
                mixed[i] += strength * (mixed[i] + sums[i, 0] / sums[i, 1])
    if hops:
        mixed *= np.sqrt((values @ values) / (mixed @ mixed + 1e-30))
    return mixed


def draw_sharing(chance: Chance, how_often: float) -> tuple[int, float]:
    """The hops and the strength for `shared`."""
    hops = chance.pick(1, 1, 1, 2, 2, 3, 4) * chance.has(how_often)
    return hops, chance.log_uniform(0.3, 3)
