"""Infer each node's stubbornness, confidence and noise from observed transitions.

Given a confidence d, Eq. 7 is a line through the origin: (x' − m) = α·(x(0) − m) + noise, where m
is the mean that d lets the node hear. So d goes on a grid, α has a closed form, and priors for all
three are fitted to the whole population (empirical Bayes).
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse

from unigo.data.graphs import row_normalised
from unigo.dynamics.kernel import SLACK
from unigo.dynamics.rule import Rule

MOST_TRANSITIONS = 40  # the first and the last 20
PRIOR_NODES = 2000
EXACT = 1e-13  # the variance of float32's rounding: a fit cannot be closer
COARSE_GRID = np.concatenate([np.linspace(0, 0.6, 31), [0.65, 0.7, 0.8, 0.9, 1]])


class Sums(NamedTuple):
    """nodes × grid: the sums of squares and products of x = x(0) − m and y = x' − m."""

    xx: np.ndarray
    xy: np.ndarray
    yy: np.ndarray
    counts: np.ndarray  # nodes × 1: transitions


@dataclass(frozen=True)
class Prior:
    grid: np.ndarray
    chances: np.ndarray  # of each confidence on the grid
    self_weight: float
    stubbornness: float = 0.3
    stubbornness_variance: float = 0.05
    noise_variance: float = 0.003
    noise_strength: float = 4.0  # the number of transitions that this variance is worth


class Posterior(NamedTuple):
    """What the transitions say of each node. The first four are nodes × grid."""

    likelihood: np.ndarray  # as a logarithm
    chances: np.ndarray
    stubbornness: np.ndarray
    stubbornness_variance: np.ndarray
    squared_misses: np.ndarray
    noise_variance: np.ndarray


class Transitions:
    """A history's steps at which a node is seen twice running. `filled` has no gaps."""

    def __init__(
        self,
        values: np.ndarray,
        filled: np.ndarray,
        anchors: np.ndarray,
        adjacency: sparse.csr_array,
    ) -> None:
        steps = np.arange(len(values) - 1)
        steps = np.union1d(steps[: MOST_TRANSITIONS // 2], steps[-MOST_TRANSITIONS // 2 :])
        self.anchors = anchors.astype(np.float32)
        self.before = np.ascontiguousarray(filled[steps].T, np.float32)
        after = np.where(np.isnan(values[steps]), np.nan, values[steps + 1])
        self.after = np.ascontiguousarray(after.T, np.float32)
        self.adjacency = adjacency
        self.graph = adjacency.indptr.astype(int), adjacency.indices.astype(int), adjacency.data

    def unclip(self, noise_variance: float) -> None:
        """Put opinions on the scale's ends as far beyond them as noise takes them on average."""
        overshoot = np.float32(np.sqrt(12 * noise_variance) / 6)
        self.after += overshoot * ((self.after == 1).astype(np.float32) - (self.after == 0))

    def sums(self, nodes: np.ndarray, prior: Prior) -> Sums:
        out = np.zeros((3, len(nodes), len(prior.grid)))
        bounds = prior.grid.astype(np.float32) + np.float32(SLACK)
        arrays = self.before, self.after, self.anchors, nodes, bounds
        _add_up(*self.graph, *arrays, prior.self_weight, out)
        return Sums(out[0], out[1], out[2], (~np.isnan(self.after[nodes])).sum(1, keepdims=True))


@njit(nogil=True, cache=True)
def _add_up(
    indptr: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    anchors: np.ndarray,
    nodes: np.ndarray,
    bounds: np.ndarray,
    self_weight: float,
    out: np.ndarray,
) -> None:
    """Each neighbour is filed under the least bound that admits it, so one pass serves the grid."""
    pulls, masses = np.empty(len(bounds)), np.empty(len(bounds))
    for row, i in enumerate(nodes):
        for t in range(before.shape[1]):
            if np.isnan(after[i, t]):
                continue
            pulls[:], masses[:] = 0, 0
            for edge in range(indptr[i], indptr[i + 1]):
                gap = before[neighbours[edge], t] - before[i, t]
                least = min(np.searchsorted(bounds, abs(gap)), len(bounds) - 1)
                pulls[least] += weights[edge] * gap
                masses[least] += weights[edge]
            pull, heard, mean = 0.0, self_weight, np.float64(before[i, t])
            for g in range(len(bounds)):
                if masses[g]:
                    pull, heard = pull + pulls[g], heard + masses[g]
                    mean = before[i, t] + pull / heard
                x, y = anchors[i] - mean, after[i, t] - mean
                out[0, row, g] += x * x
                out[1, row, g] += x * y
                out[2, row, g] += y * y


def posterior(sums: Sums, prior: Prior) -> Posterior:
    """Noise has an inverse-gamma prior, so a node that the rule misses does not sway the rest."""
    alpha, spread, strength = prior.stubbornness, prior.stubbornness_variance, prior.noise_strength
    ridge = prior.noise_variance / spread
    slope = sums.xy - alpha * sums.xx
    shift = slope / (sums.xx + ridge)
    misses = (sums.yy - alpha * (sums.xy + slope) - shift * slope).clip(0)
    scatter, freedom = strength * prior.noise_variance + misses, strength + sums.counts
    likelihood = -0.5 * (freedom * np.log(scatter) + np.log1p(sums.xx / ridge))
    chances = _normalised(likelihood + np.log(prior.chances + 1e-12))
    squared_misses = (chances * misses).sum(1, keepdims=True)
    noise = (strength * prior.noise_variance + squared_misses) / freedom
    variance = prior.noise_variance / (sums.xx + ridge)
    return Posterior(likelihood, chances, alpha + shift, variance, squared_misses, noise)


def _normalised(logs: np.ndarray) -> np.ndarray:
    odds = np.exp((logs - logs.max(axis=-1, keepdims=True)).clip(-60))
    return odds / odds.sum(axis=-1, keepdims=True)


def _refit(sums: Sums, prior: Prior) -> Prior:
    """One round of empirical Bayes."""
    fit = posterior(sums, prior)
    trust = fit.chances / fit.noise_variance
    # Stubbornness: a precision-weighted mean, and MacKay's update for the spread about it.
    own_share = 1 - fit.stubbornness_variance / prior.stubbornness_variance
    shift, evidence = fit.stubbornness - prior.stubbornness, (trust * own_share).sum() + 1e-300
    move = (trust * shift).sum() / evidence
    spread = (trust * (shift - move * own_share) ** 2).sum() / evidence
    if (fit.chances * own_share).sum() < 0.15 * len(trust):
        spread = 0  # too faint to tell from a short series' own bias
    # Noise: the more the nodes' variances differ beyond chance, the less the pooled one is worth.
    pooled = (1 / fit.noise_variance).mean() ** -1
    pooled *= (fit.squared_misses / fit.noise_variance).sum() / sums.counts.sum()
    scaled = (fit.squared_misses / (pooled + EXACT) - sums.counts) ** 2 - 2 * sums.counts
    excess = scaled.sum() / (sums.counts * (sums.counts + 2)).sum()
    return replace(
        prior,
        chances=_confidence_prior(fit.likelihood, prior.chances),
        stubbornness=float(np.clip(prior.stubbornness + move, 0, 1)),
        stubbornness_variance=float(np.clip(spread, 1e-12, 0.1)),
        noise_variance=float(pooled + EXACT),
        noise_strength=float(np.clip(2 / max(excess, 1e-9), 2, 200)),
    )


def _confidence_prior(likelihood: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """The likeliest mixture of confidences, or one for all if the mixture is hardly better."""
    odds = _normalised(likelihood)
    chances = 0.9 * chances + 0.1 / len(chances)
    for _ in range(25):
        chances = chances * ((1 / (odds @ chances)) @ odds) / len(odds)
    shared = np.log(odds).sum(axis=0)
    return _normalised(shared) if np.log(odds @ chances).sum() < shared.max() + 8 else chances


def _zoom(prior: Prior) -> Prior:
    """Add grid points where the prior is, since a noise-free run needs its bound very exactly."""
    mass = np.cumsum([0, *(prior.chances[1:] + prior.chances[:-1] + 1e-9)])
    finer = np.interp(np.linspace(0, mass[-1], 66)[1:-1], mass, prior.grid)
    grid = np.union1d(COARSE_GRID, finer)
    chances = np.interp(grid, prior.grid, prior.chances / np.gradient(prior.grid)) * np.gradient(
        grid
    )
    return replace(prior, grid=grid, chances=chances / chances.sum())


def fit_prior(transitions: Transitions) -> Prior:
    """The population's parameters, from a sample of the nodes that have transitions."""
    nodes = np.flatnonzero((~np.isnan(transitions.after)).any(axis=1))
    flat = np.full(len(COARSE_GRID), 1 / len(COARSE_GRID))
    if len(nodes) == 0:  # nothing was seen to move, so nothing is forecast to
        return Prior(np.zeros(1), np.ones(1), 1.0, 0.0, EXACT, EXACT)
    nodes = nodes[:: -(-len(nodes) // PRIOR_NODES)]

    def settle(prior: Prior, nodes: np.ndarray, rounds: int) -> Prior:
        sums = transitions.sums(nodes, prior)
        for _ in range(rounds):
            prior = _refit(sums, prior)
        return prior

    few = nodes[:: -(-len(nodes) // 300)]
    rough = [settle(Prior(COARSE_GRID, flat, self_weight), few, 8) for self_weight in (1.0, 0.0)]
    prior = rough[1] if rough[1].noise_variance < 0.95 * rough[0].noise_variance else rough[0]
    transitions.unclip(prior.noise_variance)
    prior = settle(prior, nodes, 6)
    for _ in range(2 if prior.noise_variance < 1e-5 else 1):
        prior = settle(_zoom(prior), nodes, 5)
    return prior


def _like_neighbours(fit: Posterior, prior: Prior, adjacency: sparse.csr_array) -> np.ndarray:
    """Chances of each confidence, leaning on a node's neighbours as far as they foretell it."""
    odds, mixing, chances = _normalised(fit.likelihood), row_normalised(adjacency), fit.chances

    def priors(lean: float) -> np.ndarray:
        theirs = lean * (mixing @ chances)
        return theirs + (1 - theirs.sum(axis=1, keepdims=True)) * (prior.chances + 1e-12)

    lean = max((0, 0.5, 0.9), key=lambda each: np.log((priors(each) * odds).sum(axis=1)).sum())
    for _ in range(5 if lean else 0):
        chances = priors(lean) * odds
        chances /= chances.sum(axis=1, keepdims=True)
    return chances


def draw_rules(
    transitions: Transitions, prior: Prior, count: int, rng: np.random.Generator
) -> list[Rule]:
    """Rules with per-node parameters, drawn from their posterior."""
    nodes = np.arange(len(transitions.anchors))
    draws = []
    for some in np.array_split(nodes, -(-len(nodes) // 20_000)):
        fit = posterior(transitions.sums(some, prior), prior)
        chances = _like_neighbours(fit, prior, transitions.adjacency[some][:, some])
        rows = np.arange(len(some))
        # Stratified, so that the mean of a few runs is nearer to the mean of many.
        shares = (rng.permuted(np.tile(np.arange(count), (len(some), 1)), axis=1).T + 0.5) / count
        cumulative = (chances.cumsum(axis=1) + rows[:, None]).ravel()
        picks = np.searchsorted(cumulative, (shares + rows).T).T - rows * len(prior.grid)
        doubt = fit.stubbornness_variance[rows, picks] ** 0.5 * rng.standard_normal(picks.shape)
        stubbornness = (fit.stubbornness[rows, picks] + doubt).clip(0, 1)
        noise = np.broadcast_to(np.sqrt(12 * fit.noise_variance.T), picks.shape)
        draws.append(np.stack([stubbornness, prior.grid[picks], noise], 1).astype(np.float32))
    return [
        Rule(a, d, noise, 0, prior.self_weight) for a, d, noise in np.concatenate(draws, axis=2)
    ]
