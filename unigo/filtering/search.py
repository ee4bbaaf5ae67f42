"""Find the likeliest parameters, starting from the influence network's estimates.

The search is made with a bound on confidence and without, as far as the network thinks each
possible. Where posts may be exact, it fits the bare rule, and frees the rest last of all: they
could otherwise follow a run's smooth paths, and hide its rule.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from unigo.dynamics.simulation import LANES
from unigo.filtering.likelihood import Observed
from unigo.filtering.parameters import INDEX, LOWEST, UNBOUNDED, Parameters
from unigo.filtering.scoring import Point, descend
from unigo.influence_network.network import Unknowns
from unigo.influence_network.posterior import Histogram

POSSIBLE = 0.1  # the least chance that the network must give a kind of rule for it to be tried
BOUNDS = np.geomspace(0.07, 0.6, 7)
OPENING = 4  # steps
MOST_ROWS = 20  # of values of confidence
SLIGHT = 0.05  # noise or shocks, in standard deviations of the posts, that may be none at all
# What the simulator's own rule lacks.
BEYOND_THE_RULE = "even alike shared drift post_noise first_mood level flash trend".split()
BARE = dict.fromkeys(BEYOND_THE_RULE, 0.0) | {"fade": 0.3, "turning": 0.5}


def likeliest(
    observed: Observed, guess: Unknowns, given: Mapping[str, float], enough: float
) -> Point:
    """The parameters, but for those `given`. `guess` has the network's histograms."""
    bounded = 0 if "confidence" in given else 1 - guess.confidence.chances[-1]
    is_deterministic = _may_be_none(guess.noise) and _may_be_none(guess.shock)
    bounds = [UNBOUNDED] if bounded < 1 - POSSIBLE else []
    if is_deterministic and "confidence" not in given:
        bounds = [UNBOUNDED, BOUNDS[0]]
    elif bounded > POSSIBLE:
        bounds.append(min(0.9, float(guess.confidence.quantile(bounded / 2))))
    points = [_from(observed, guess, bound, given, enough) for bound in bounds]
    # A bound must foretell the posts themselves better, and not just the size of their noise. This
    # is Schwarz's criterion for their squared errors, with the bound as one more parameter.
    count = len(observed.weights)
    criteria = [
        count * np.log(point.squared_error + 1e-20) + np.log(count) * (bound < UNBOUNDED)
        for point, bound in zip(points, bounds, strict=True)
    ]
    return points[np.argmin(criteria)]


def is_bare(point: Point) -> bool:
    """Whether the simulator's own rule, with no noise in posts, is all that the fit needed."""
    return BARE.keys() <= set(point.fixed)


def freed(point: Point, given: Collection[str], enough: float) -> Point:
    """The bare rule with the rest set free, if that gains more than 1 for each (Akaike, 1974)."""
    if not is_bare(point):
        return point
    fixed = set(point.fixed) - (BARE.keys() - set(given))
    fixed |= {"turning"} if "confidence" not in fixed else set()
    whole = _climb(point.changed(fixed=fixed), enough)
    return whole if point.loss - whole.loss > whole.free.sum() - point.free.sum() else point


def moving(point: Point, guess: Unknowns, given: Mapping[str, float]) -> Point:
    """The point; or the network's rule, if the point has less influence than the network allows.

    Where users differ much, "nobody moves" can fit an exact run better than any one rule for all.
    """
    if not is_bare(point) or point.influence >= guess.influence.quantile(0.025):
        return point
    start = _start(point.observed, guess)._replace(**given)
    found = point.parameters._replace(pull=start.pull, stubbornness=start.stubbornness)
    return point.changed(values=found.array())


def _from(
    observed: Observed, guess: Unknowns, bound: float, given: Mapping[str, float], enough: float
) -> Point:
    start = _start(observed, guess)._replace(confidence=bound)._replace(**given)
    typical = start.shock + start.post_noise
    # One pass has lanes for all parameters but one.
    fixed = {"confidence" if bound == UNBOUNDED else "turning", *given}
    if _may_be_none(guess.noise):
        start = start._replace(**BARE, shock=typical)._replace(**given)
        fixed |= BARE.keys()
    values = start.array()
    if "confidence" not in fixed:
        if _may_be_none(guess.noise) and _may_be_none(guess.shock):
            values = _from_the_opening(observed, start, fixed, enough)
        # A tie that is misjudged at the bound makes an outlier.
        observed = replace(observed, outlier=observed.outlier / 4)
    return _climb(Point(observed, values, fixed, typical), enough)


def _from_the_opening(
    observed: Observed, start: Parameters, fixed: set[str], enough: float
) -> np.ndarray:
    """Least squares on a run's first moves, from each of BOUNDS.

    A run with no shocks soon stands still, which "nobody moves" explains better than any wrong
    bound does. Only its first moves lead a search to the right one.
    """
    first = np.isnan(observed.posts).all(axis=1).argmin()
    opening = replace(observed, posts=observed.posts[: first + OPENING], outlier=np.inf)
    sets = start._replace(confidence=BOUNDS).array().T
    held = {*fixed, "confidence"}
    points = [descend(Point(opening, each, held, start.shock), enough, most=8) for each in sets]
    best = min(points, key=lambda point: point.squared_error)
    return _climb(best.changed(fixed=fixed), enough).values


def _may_be_none(size: Histogram) -> bool:
    return bool(size.quantile(0.5) < SLIGHT * size.unit)


def _start(observed: Observed, guess: Unknowns) -> Parameters:
    """The network's medians, and small shares of a move for what it does not estimate."""
    median = Unknowns(*(float(each.quantile(0.5)) for each in guess))
    move = median.shock**2 + median.noise**2 + (guess.shock.unit / 100) ** 2
    stubbornness = min(median.stubbornness, 0.9)
    return Parameters(
        pull=np.clip(median.influence / (1 - stubbornness), -0.5, 0.95),
        stubbornness=stubbornness,
        shock=0.9 * median.shock**2 + move / 100,
        drift=0.1 * median.shock**2,
        post_noise=median.noise**2 + move / 100,
        anchors=max(guess.shock.unit**2 - move, guess.shock.unit**2 / 20),
        first_mood=move / 10,
        level=move / 200,
        flash=move / 100,
        trend=move / 100 / len(observed.posts) ** 2,
    )


def _climb(point: Point, enough: float) -> Point:
    """Where opinions are known closely, the loss is rugged in confidence and has no slope there.
    Ever finer rows of values then take turns with the other parameters.
    """
    half_width = point.parameters.confidence / 2
    if "confidence" in point.fixed or half_width < 3 * point.state_variance**0.5:
        return descend(point, enough)
    fixed = point.fixed
    for row in range(MOST_ROWS):
        line = point.parameters.confidence + np.linspace(-half_width, half_width, LANES - 1)
        sets = point.parameters._replace(confidence=line.clip(LOWEST[INDEX.confidence])).array()
        losses = point.observed.losses(sets)
        lowest = np.flatnonzero(losses <= losses.min() + 0.01)
        best = lowest[len(lowest) // 2]
        if row == 0 or best != len(line) // 2:
            point = descend(
                point.changed(values=sets[:, best], fixed={*fixed, "confidence"}), enough
            )
        if abs(best - len(line) // 2) < 2:  # else the others may have moved the best value on
            half_width /= 4
        if half_width < 3 * point.state_variance**0.5:
            break
    return descend(point.changed(fixed=fixed), enough)
