"""What the users of a panel tell about each other: regressions across them, and the population."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from unigo.data.population import measured
from unigo.data.quantiles import LEVELS
from unigo.posts_network.evidence import FLOOR, error_evidence
from unigo.posts_network.histories import FAST, MIDDLE, SLOW, Histories, histories
from unigo.posts_network.slopes import slopes

HELD_OUT = 0.05, 0.3  # shares of the history, each of which a regression learns to forecast
BOUNDS = np.array([0.6, 1.2])  # on the gap to a friend, in standard deviations
MOST_POSTERS = 3000  # in a step; the network is no surer of a larger population


def pooled_forecasts(
    own_part: np.ndarray, today: np.ndarray, mixing: sparse.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    """Each user's coming move, by ridge regressions across users of the history's latest moves.

    today: the `regressors` now. Also returns their coefficients, and how much they explain.
    """
    moves = np.zeros((len(today), len(HELD_OUT)))
    evidence = np.zeros((len(HELD_OUT), today.shape[1] + 2))
    for column, share in enumerate(HELD_OUT):
        cut = len(own_part) - int(np.ceil(share * len(own_part)))
        if not cut:
            continue
        then = histories(own_part[:cut].T)
        counts = (~np.isnan(own_part[cut:])).sum(axis=0)
        is_used = (counts > 0) & (then.masses[:, SLOW] > 0)
        if is_used.sum() < 3:
            continue
        moved = (np.nansum(own_part[cut:], axis=0) / counts.clip(1) - then.levels[:, FAST])[is_used]
        before = regressors(then, mixing)[is_used]
        gram = before.T @ before + (4 * moved.var() + FLOOR) * np.eye(before.shape[1])
        coefficients = np.linalg.solve(gram, before.T @ moved)
        unexplained = (np.var(moved - before @ coefficients) + FLOOR) / (moved.var() + FLOOR)
        moves[:, column] = today @ coefficients
        evidence[column] = (
            *np.arcsinh(2 * coefficients),
            np.log(unexplained),
            np.log(len(moved)) / 5,
        )
    return moves, evidence.ravel().clip(-6, 6)


def regressors(own: Histories, mixing: sparse.csr_array) -> np.ndarray:
    """Gaps between a user's running means, and from those to the population's and to friends':
    all of them, and those within each of BOUNDS.
    """
    has_posted = own.masses[:, [SLOW]] > 0
    levels = own.levels[:, [0, FAST, MIDDLE, SLOW]].astype(float)
    levels = has_posted * (levels - levels.sum(axis=0, where=has_posted) / max(1, has_posted.sum()))
    heard = mixing @ has_posted
    friends = (heard > 0) * (mixing @ levels[:, [1, 3]] / heard.clip(1e-6) - levels[:, [1, 3]])
    listeners, speakers = mixing.tocoo().coords
    gaps = (levels[speakers, 1] - levels[listeners, 1]).astype(np.float32)
    weights = mixing.data * (has_posted[speakers, 0] & has_posted[listeners, 0])
    near = []
    for bound in BOUNDS * levels[has_posted[:, 0], 3].std():
        within = weights * (np.abs(gaps) <= bound)
        totals = np.bincount(listeners, within, len(levels)) + 0.1
        near.append(np.bincount(listeners, within * gaps, len(levels)) / totals)
    return np.column_stack([np.diff(levels), levels[:, 1], friends, *near])


def loadings(own_part: np.ndarray, common: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How much further than others each user follows the common part, shrunk by empirical Bayes.

    Also returns how much users differ in that, and how far the estimates are trusted.
    """
    seen = (~np.isnan(own_part)).astype(np.float32)
    values = np.nan_to_num(own_part)
    common = np.nan_to_num(common)
    counts = seen.sum(axis=0).clip(1)
    means = values.sum(axis=0) / counts
    squares = (common**2 @ seen - (common @ seen) ** 2 / counts).clip(0) + FLOOR
    products = common @ values - (common @ seen) * means
    residuals = (np.square(values).sum(axis=0) - counts * means**2 - products**2 / squares).clip(0)
    noise = residuals.sum() / max(1, (counts - 2).clip(0).sum()) + FLOOR
    between = np.clip(np.sum(products**2 / squares - noise * (counts > 1)) / squares.sum(), 1e-3, 1)
    shrunk = products / (squares + noise / between)
    trust = np.mean(squares / (squares + noise / between))
    return shrunk[:, None].clip(-3, 3), np.array([np.log(between) / 4, trust])


class Present(NamedTuple):
    """The population that posts now."""

    mean: float
    quantiles: np.ndarray  # at LEVELS
    widening: float  # the growth of its spread in a step, as a share of that spread
    evidence: np.ndarray  # on how its mean and its spread have moved, beside what chance would do


def present_population(past: np.ndarray, rates: np.ndarray) -> Present:
    counts = (~np.isnan(past)).sum(axis=1)
    enough = min(200, past.shape[1], counts.sum())
    latest = past[-1 - np.searchsorted(counts[::-1].cumsum(), enough) :]
    latest = latest[~np.isnan(latest)]
    posters = np.clip(rates.sum(), 0.5, MOST_POSTERS)

    means, _, spreads = measured(past, 0.5)
    usual = np.nanmean(spreads) + 1e-4
    widening, scores = slopes(spreads[:, None] / usual, np.array([0.1, 1]))
    evidence: list[Any] = [
        [np.log(posters / 50) / 2, np.log((latest.std() + 1e-4) / usual), rates.mean()]
    ]
    evidence += [scores[0], np.arcsinh(3 * len(past) * widening[0])]
    for series in means, spreads:
        pooled, _, error, _ = error_evidence(histories(series[None] / usual), 1 / posters)
        evidence += [pooled[9:17], pooled[[0, 2, 4, 6, 8]], [np.log(error * posters + 1e-4) / 4]]
    return Present(
        float(latest.mean()),
        np.quantile(latest, LEVELS),
        float(widening[0, 1]),
        np.concatenate(evidence).clip(-6, 6),
    )
