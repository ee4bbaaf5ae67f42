"""Fit the unified rule to posts, and ask the fit whether people influence each other."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, overload

import numpy as np
import pandas as pd

from unigo.checks import choose, require_memory, whole_number
from unigo.data.panel import Panel, checked_values, summary_html
from unigo.data.population import posting_rates
from unigo.dynamics.rule import Rule
from unigo.dynamics.streams import Stream
from unigo.filtering import filter
from unigo.filtering.estimate import Estimate, estimate
from unigo.filtering.futures import draw_futures, draws_for
from unigo.fitting.influence import Influence, measure
from unigo.fitting.interventions import Effect, reach, step_in
from unigo.filtering.likelihood import Observed
from unigo.fitting.paper import PaperFit, fit_as_the_paper_does
from unigo.filtering.parameters import UNBOUNDED, Parameters
from unigo.fitting.ranges import Ranges, ranges_of
from unigo.metrics import mse
from unigo.progress import progress

# What each model holds fixed.
GIVEN: dict[str, dict[str, float]] = {
    "hk": {"stubbornness": 0},
    "fj": {"confidence": UNBOUNDED},
    "hk+fj": {},
}
WORK = 4e7  # ties × steps; the parameters of a larger panel are fitted to a sample of its users
ENOUGH = 0.05  # a gain in log-likelihood that is not worth another pass


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The unified rule, fitted to posts that show the opinions held through gaps and noise.

    The rule's parameters and the errors are on the [0, 1] scale. Opinions are in the panel's units.
    """

    panel: Panel
    model: str
    influence: Influence
    estimate: Estimate
    doubts: Ranges
    seed: int

    @cached_property
    def rule(self) -> Rule:
        """A parameter has a value for each user only if the posts tell users apart in it.

        The self weight has if it fits better as a multiple of each user's ties.
        """
        return self.estimate.rule

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """A 95% range for each parameter of `rule`; where users differ, it holds 95% of them."""
        ranges = self.doubts.of_rule(self.estimate.observed.strength)
        for name, own in self.estimate.own.items():
            ends = getattr(self.estimate.parameters, name) + np.quantile(
                own.quantiles, [0.025, 0.975]
            )
            ranges[name] = max(0.0, float(ends[0])), float(ends[1])
        return ranges

    @cached_property
    def opinions(self) -> pd.DataFrame:
        """The opinions held, as opposed to posted: steps × nodes, with no gaps."""
        job = "the opinions of {:,} steps × {:,} users".format(*self.panel.values.shape)
        require_memory(48 * self.panel.values.size, job, "fit fewer steps, with until()")
        return self.panel.label(self.panel.from_unit(self.estimate.held()), self.panel.times)

    @cached_property
    def test_mse(self) -> float:
        """The error on the second half's posts, of the same model fitted to the first half's."""
        middle = len(self.panel.times) // 2
        first, later = self.panel.until(middle), self.panel.unit_values()[middle:]
        observed = Observed.of(checked_values(first), first.ties)
        ahead = estimate(observed, GIVEN[self.model], WORK, ENOUGH)[0].ahead(len(later))
        return mse(np.clip([mean for mean, _ in ahead], 0, 1), later)

    def surface(self, points: int = 41) -> pd.DataFrame:
        """The MSE of each next post, with a row per stubbornness and a column per confidence."""
        line = pd.Index(np.linspace(0, 1, whole_number("points", points, least=2)))
        stubbornness, confidence = np.meshgrid(line, line, indexing="ij")
        sets = self.estimate.parameters._replace(
            stubbornness=stubbornness.ravel(), confidence=confidence.ravel()
        )
        errors = self.estimate.observed.sample(WORK / 20).squared_errors(sets.array())
        return pd.DataFrame(
            errors.reshape(points, -1), line.rename("stubbornness"), line.rename("confidence")
        )

    def what_if(
        self,
        horizon: int,
        *,
        hold: Mapping[Any, float] | None = None,
        move: Mapping[Any, float] | None = None,
        cut: Iterable[tuple[Any, Any]] | None = None,
        join: Iterable[tuple[Any, Any]] | None = None,
    ) -> Effect:
        """The change from doing nothing, over the uncertainty in both the rule and the opinions.

        hold: users to keep at an opinion, free of noise. move: users to put there once.
        cut, join: pairs of users; in a directed panel, the first listens to the second.
        """
        horizon, nodes = whole_number("horizon", horizon), len(self.panel.nodes)
        require_memory(
            16 * horizon * nodes, f"a what-if of {horizon:,} steps", "shorten the horizon"
        )
        rng, strengths = Stream.FUTURES.generator(self.seed), self.estimate.strengths
        draws = self.doubts.draw(draws_for(nodes), rng).T
        rules = [Parameters(*draw).rule(*strengths) for draw in draws]
        futures = draw_futures(self.estimate, rules, self.panel.adjacency, rng, self.seed)
        changed, noise = (
            step_in(futures, self.panel, hold, move, cut, join),
            self.estimate.parameters.post_noise,
        )
        return Effect(self.panel, self.influence, horizon, futures, changed, self._rates, noise)

    def leaders(self, horizon: int) -> pd.Series:
        """How far the population's mean moves in `horizon` steps, per unit that each user is held
        away from where they would be. It counts the user's own posts, and holds for small moves.
        """
        horizon, users = whole_number("horizon", horizon), self.estimate.beliefs.users[..., 0].T
        require_memory(
            24 * horizon * users.shape[1], f"{horizon:,} steps of reach", "shorten the horizon"
        )
        opinions, doubts, shares = (
            users[filter.X],
            users[filter.XX],
            self._rates / self._rates.sum(),
        )
        moves = reach(self.panel.adjacency, self.rule, opinions, doubts, shares, horizon)
        ranked = pd.Series(moves, self.panel.nodes.rename("user"), name="reach")
        return ranked.sort_values(ascending=False, kind="stable")

    def summary(self) -> pd.Series:
        facts = {"verdict": self.influence.verdict(), "influence": str(self.influence)}
        for name, (low, high) in self.ranges.items():
            value = np.mean(getattr(self.rule, name))
            if name == "self_weight" and self.estimate.parameters.even:
                usual = self.estimate.observed.strength
                value, name = (
                    self.estimate.parameters.rule(usual, usual).self_weight,
                    "self_weight, with average ties",
                )
            kind = "95% of users" if name in self.estimate.own else "95% range"
            facts[name] = f"{_shown(value)} ({kind} {_shown(low)} to {_shown(high)})"
        facts["noise in posts"] = (
            f"{self.estimate.parameters.post_noise**0.5:.3f} (standard deviation)"
        )
        facts["users"] = self.estimate.differences()
        return pd.Series(facts, name=f"{self.model} on {self.panel.name}")

    @cached_property
    def _rates(self) -> np.ndarray:
        return posting_rates(self.panel.values)

    def _repr_html_(self) -> str:
        return summary_html(self.summary())

    def __repr__(self) -> str:
        verdict, *facts = self.summary().items()
        return "\n".join([f"Fit({self.model!r}): {verdict[1]}", *(f"  {k}: {v}" for k, v in facts)])


def _shown(value: float) -> str:
    return "no limit" if value > 1e6 else f"{value:.3f}" if value < 10 else f"{value:,.0f}"


@overload
def fit(
    panel: Panel, model: str = ..., *, method: Literal["filter"] = ..., seed: int = ...
) -> Fit: ...
@overload
def fit(
    panel: Panel, model: str = ..., *, method: Literal["paper"], trials: int = ..., seed: int = ...
) -> PaperFit: ...


def fit(
    panel: Panel, model: str = "hk+fj", *, method: str = "filter", trials: int = 30, seed: int = 0
) -> Fit | PaperFit:
    """Fit the unified rule to a panel's posts, and measure how far users influence each other.

    model: "hk" has no stubbornness, "fj" has no bound on confidence, and "hk+fj" has both.
    method: "paper" is the procedure of the paper's A.2, with `trials` of Bayesian optimisation. It
        takes posts for exact opinions, and so reads their noise as influence.
    """
    model, seed = str(model).lower(), whole_number("seed", seed, least=0)
    given, values = choose("rule", model, GIVEN), checked_values(panel)
    if choose("method", method, {"filter": False, "paper": True}):
        return fit_as_the_paper_does(panel, model, trials, seed)
    if (~np.isnan(values)).sum(axis=0).max() < 2:
        raise ValueError("a fit needs users who post at two steps or more, and here none does")
    with progress(desc="fitting", unit=" passes", delay=3, mininterval=1) as bar:
        observed = replace(Observed.of(values, panel.ties), on_pass=bar.update)
        found, peaks = estimate(observed, given, WORK, ENOUGH)
        influence, error = measure(peaks, given, Stream.LOOKALIKES.generator(seed))
        doubts = ranges_of(peaks, influence, error)
    parameters = found.parameters._replace(pull=Parameters(*doubts.values.tolist()).pull)
    quiet = replace(found.observed, on_pass=None)
    return Fit(panel, model, influence, Estimate(quiet, parameters, found.own), doubts, seed)
