"""One simulated society: its ties, its opinions, its posts, and the truth about them.

Every ingredient is switched on at random and sized over orders of magnitude, so a network that is
trained here has to read a panel's character from the panel. When a network goes wrong on some kind
of panel, that kind belongs here.
"""

from typing import NamedTuple

import numpy as np

from unigo.data.ties import Ties
from unigo.societies import opinions, posts
from unigo.societies.chance import Chance
from unigo.societies.dynamics import draw_habits, run
from unigo.societies.friendships import draw_friends, draw_people
from unigo.societies.news import draw_news
from unigo.societies.records import record


class Truth(NamedTuple):
    """For one step of the history. The last three are in the units of the posts."""

    influence: float  # through the ties that were recorded
    selection: float
    stubbornness: float
    confidence: float
    shock: float  # the standard deviation of a person's own move
    noise: float  # that of a post about the opinion held


class Society(NamedTuple):
    """The first three are steps × nodes: the history, and then the future."""

    said: np.ndarray  # what each person would post, on [0, 1]
    activity: np.ndarray  # their chance of posting it
    is_seen: np.ndarray  # whether they did
    ties: Ties  # as recorded over the history
    attributes: np.ndarray  # nodes × 2: each person's room and kind
    truth: Truth

    @property
    def posts(self) -> np.ndarray:
        return np.where(self.is_seen, self.said, np.nan)


def draw_society(nodes: int, history: int, future: int, rng: np.random.Generator) -> Society:
    """A society that is watched for `history` steps, and then runs on for `future` more."""
    chance = Chance(rng)
    steps = history + future
    noise = posts.draw_noise(history, chance)
    spread, centre = _place_on_the_scale(noise, chance)
    # Between the waves of a survey, people may take several turns to change an answer or a tie.
    turns = chance.pick(2, 3, 5) if history < 10 and chance.has(0.2) else 1
    unseen = int(chance.maybe(0.3, chance.log_uniform(2, 25)))  # turns before the first step
    at_steps = unseen + turns * np.arange(steps)

    people = draw_people(nodes, chance)
    start = opinions.draw_start(people, noise, chance)
    habits = draw_habits(nodes, history, turns, spread, chance)
    judged = start.anchors + chance.pick(0, 1, 1) * start.moods
    friends = draw_friends(
        people, judged, chance.uniform(0, 0.7) if habits.is_growing else 1, chance
    )
    start = opinions.alike_unseen(start, friends, habits.shock_sharing, chance)
    news = draw_news(steps, history, start.anchors, spread, friends, chance)

    shape = at_steps[-1] + 1, nodes
    shocks = opinions.draw_shocks(shape, turns * history, habits.stubbornness.mean(), chance)
    drifts = opinions.draw_drifts(shape, turns * history, start, people, chance)
    drifts[: unseen * chance.flip(0.5)] = 0
    if chance.has(0.5 if turns > 1 else 0.06):  # opinions are held as answers, and told as they are
        habits = habits._replace(answers=chance.pick(*posts.ANSWERS))
        noise *= chance.flip(0.4)
        spread = chance.uniform(0.15, 0.45)
        drifts[unseen:-1] += np.diff(news, axis=0).repeat(turns, axis=0) / (turns * spread)
        news *= 0
    elif chance.has(0.06):  # people stand still but for the news, and may all think alike
        shocks *= 0
        drifts *= 0
        start = start._replace(anchors=chance.pick(0, 1) * start.anchors, moods=0 * start.moods)
    anchors = centre + spread * start.anchors
    last = at_steps[history - 1]
    course = run(
        anchors + spread * start.moods,
        anchors,
        spread * shocks,
        spread * drifts,
        habits,
        friends,
        people,
        last + 1,
        rng,
    )
    held = course.opinions[at_steps] + news

    measurement = posts.draw_measurement(held, history, spread * noise, habits.answers, chance)
    latent = measurement.latent(held, chance)
    latent[0] = held[0] + measurement.noise[0] * start.errors
    if chance.has(0.04):  # as with scores that are scaled anew at each step
        latent += centre - latent.mean(axis=1, keepdims=True)
    said = posts.with_habits(measurement.post(latent, held, chance), chance)
    activity = posts.draw_activity(said.shape, history, noise, chance)
    if chance.has(0.05):
        activity *= posts.outspoken(latent, chance)
    is_seen = rng.random(said.shape, np.float32) < activity

    ties, recorded = record(course.spells, friends.weight, nodes, at_steps[:history], chance)
    share = course.shares[unseen : max(last, unseen + 1)].mean()
    to_posts = said[:history].std() / (latent[:history].std() + 1e-9) + 1e-9
    moves = spread * np.sqrt(turns * np.mean((shocks + drifts)[unseen : last + 1] ** 2))
    # Over several turns, influence is the weight that friends' opinions have gained.
    kept = 1 - float(habits.stubbornness.mean())
    truth = Truth(
        influence=recorded * (kept**turns - (kept - share) ** turns),
        selection=people.selection,
        stubbornness=1 - kept**turns,
        confidence=to_posts * habits.confidence.mean(),
        shock=to_posts * moves,
        noise=_unexplained(said[:history], held[:history]),
    )
    attributes = np.column_stack([people.rooms, people.kinds])
    return Society(said, activity, is_seen, ties, attributes, truth)


def _place_on_the_scale(noise: float, chance: Chance) -> tuple[float, float]:
    """The opinions' standard deviation and mean. Without clutter, they fill the scale."""
    if not chance.clutter:
        return 12**-0.5, 0.5
    is_stance = noise > 0.5 and chance.flip(0.3)  # which often lies at the scale's ends
    whole = chance.uniform(0.3, 0.8) if is_stance else chance.log_uniform(0.04, 0.35)
    centre = chance.uniform(0.35, 0.65) if chance.flip(0.7) else chance.uniform(0.05, 0.95)
    return whole / (1 + noise**2) ** 0.5, centre


def _unexplained(posts: np.ndarray, opinions: np.ndarray) -> float:
    """The standard deviation of the posts about their regression on the opinions."""
    posts = posts - posts.mean()
    opinions = opinions - opinions.mean()
    slope = np.vdot(posts, opinions) / (np.vdot(opinions, opinions) + 1e-12)
    return float(np.std(posts - slope * opinions))
