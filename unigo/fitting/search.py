"""Find the likeliest parameters: first with every tie heard, and then with a bound."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unigo.dynamics.simulation import LANES
from unigo.fitting.likelihood import LENIENT, Observed, moves_of
from unigo.fitting.parameters import Parameters
from unigo.fitting.scoring import Point, descend

BOUNDS, PULLS = (0.08, 0.14, 0.22, 0.33, 0.5), (0.15, 0.5, 0.85)  # where a bound's search starts
CLEAR_GAIN, CLEAR_SCORE = 7, 2.5  # in log-likelihood, and in standard errors over the users
SHORT, EARLY = 20, 5  # steps


class Peaks(NamedTuple):
    """The fit that the data supports, and any other that it cannot rule out."""

    best: Point
    rivals: list[Point]


def first_point(observed: Observed, given: Mapping[str, float]) -> Point:
    """Parameters without influence, sized by the posts' spread and by their moves."""
    moves, spread = moves_of(observed.posts), np.nanvar(observed.posts, dtype=float) + 1e-6
    move = np.mean(moves**2) / 2 + 1e-8 if len(moves) else spread
    guess = Parameters(
        stubbornness=0.2,
        shock=move / 4,
        drift=move / 100,
        post_noise=move / 2,
        anchors=max(spread - move, spread / 5),
        first_mood=move / 10,
        level=move / 200,
        flash=move / 100,
        trend=move / 100 / len(observed.posts) ** 2,
    )._replace(**given)
    return Point(observed, guess.array(), {"confidence", "settled", "even", *given}, move)


def likeliest(observed: Observed, given: Mapping[str, float], enough: float = 0.05) -> Peaks:
    """The parameters, but for those `given`. A bound is taken only on clear evidence of one."""
    open_minded = _unbounded(observed, given, enough)
    if not len(observed.ties.speakers) or "pull" in given:
        return Peaks(open_minded, [])
    open_minded, rivals = with_either_self_weight(open_minded, given, enough)
    if "confidence" in given:
        return Peaks(open_minded, rivals)
    bounded = _bounded(open_minded, given, enough)
    gain = open_minded.loss - bounded.loss
    if gain < CLEAR_GAIN + 2 * enough or not _foretells_better(bounded, open_minded):
        return Peaks(open_minded, rivals + [bounded] * int(gain > 1 and bounded.influence > 0))
    if observed.strictness > LENIENT:  # a tie that is misjudged at the bound makes an outlier
        lenient, fixed = replace(observed, strictness=LENIENT), {"settled", "even", *given}
        bounded = descend(Point(lenient, bounded.values, fixed, bounded.typical), enough)
    bounded, rivals = with_either_self_weight(bounded, given, enough)
    return Peaks(_pinned(bounded, enough), rivals)


def _unbounded(observed: Observed, given: Mapping[str, float], enough: float) -> Point:
    first = first_point(observed, given)
    starts = [first]
    if not {"stubbornness", "first_mood"} & given.keys() and len(observed.posts) < SHORT:
        # A short history may also be first tries that are far from the anchors, and soon given up.
        half = first.parameters.anchors / 2
        other = first.parameters._replace(
            stubbornness=0.7, anchors=half, first_mood=half, alike=0.5
        )
        starts.append(Point(observed, other.array(), first.fixed, first.typical))
    return min((descend(start, enough) for start in starts), key=lambda point: point.loss)


def _bounded(unbounded: Point, given: Mapping[str, float], enough: float) -> Point:
    observed, found, (bounds, pulls) = (
        unbounded.observed,
        unbounded.parameters,
        np.meshgrid(BOUNDS, PULLS),
    )
    # Friends who are out of reach make a strong pull look weak.
    pulls = max(found.pull, 0) + pulls * min(1 - found.pull, 25 * abs(found.pull) + 0.1)
    tries = found._replace(confidence=bounds.ravel(), pull=pulls.ravel().clip(max=1)).array()
    start, fixed = tries[:, observed.losses(tries).argmin()], {"settled", "even", *given}
    point = descend(Point(observed, start, fixed, unbounded.typical), enough, most=3)
    if point.loss < unbounded.loss + CLEAR_GAIN:
        point = descend(point, enough)
    # With no drift to carry it on, a run soon stands still, and shows its rule at its start.
    if "drift" in given and (opening := observed.opening(EARLY)):
        early = likeliest(opening, given, enough).best
        if early.parameters.confidence < 1:
            again = descend(Point(observed, early.values, fixed, early.typical), enough)
            point = min(point, _pinned(again, enough), key=lambda each: each.loss)
    return point


def with_either_self_weight(point: Point, given: Mapping[str, float], enough: float) -> Peaks:
    """One self weight for all, as in the paper, unless one that grows with the ties fits better."""
    if {"even", "pull"} & given.keys():
        return Peaks(point, [])
    flipped = point.parameters._replace(even=1 - point.parameters.even).array()
    other = descend(Point(point.observed, flipped, point.fixed, point.typical), enough)
    best, rival = sorted([point, other], key=lambda each: each.loss + 2 * each.parameters.even)
    return Peaks(best, [rival] if rival.loss < best.loss + 2 else [])


def _foretells_better(point: Point, other: Point) -> bool:
    """Whether the posts themselves are foretold better, and not just the size of their noise."""
    observed, variance = point.observed, (point.variance + other.variance) / 2
    gains = observed.by_user(
        observed.costs(other.miss, variance) - observed.costs(point.miss, variance)
    )
    return point.influence > 0 and gains.sum() > CLEAR_SCORE * np.sqrt(np.sum(gains**2)) / 2


def _pinned(point: Point, enough: float) -> Point:
    """Where opinions are known closely, the loss is rugged in confidence: try ever finer rows."""
    reach = point.parameters.confidence / 2
    while reach > 3 * point.doubt**0.5:
        line = point.parameters.confidence + np.linspace(-reach, reach, LANES - 1)
        rows = point.parameters._replace(confidence=line).array()
        losses = point.observed.losses(rows)
        lowest = np.flatnonzero(losses <= losses.min() + 0.01)
        best, reach = lowest[len(lowest) // 2], reach / 4
        if best != len(line) // 2:
            moved = Point(
                point.observed, rows[:, best], {"confidence", *point.fixed}, point.typical
            )
            point = descend(moved, enough)
    return point
