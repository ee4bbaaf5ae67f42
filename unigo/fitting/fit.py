"""Fit the unified rule to posts, and ask the fit whether people influence each other."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, overload

import numpy as np
import pandas as pd

from unigo.checks import choose, require_memory, whole_number, within_memory
from unigo.data.panel import Panel, checked_values, summary_html
from unigo.data.population import opinion_on_unit, posting_rates
from unigo.dynamics.rule import Rule
from unigo.dynamics.streams import Stream
from unigo.filtering import filter
from unigo.filtering.estimate import Estimate, estimate
from unigo.filtering.futures import draw_futures, draws_for
from unigo.filtering.likelihood import Observed
from unigo.filtering.parameters import UNBOUNDED
from unigo.fitting import wording
from unigo.fitting.influence import Influence, Selection, groupings_of
from unigo.fitting.interventions import Effect, Intervention
from unigo.fitting.paper import PaperFit, fit_as_the_paper_does
from unigo.fitting.reach import Linearised
from unigo.fitting.targets import Campaign
from unigo.fitting.uncertainty import INTERVAL, Uncertainty, influence_of, pinned
from unigo.forecasting.forecast import forecast
from unigo.influence_network.posterior import read
from unigo.metrics import mse
from unigo.progress import progress

# What each model holds fixed.
GIVEN: dict[str, dict[str, float]] = {
    "hk": {"stubbornness": 0},
    "fj": {"confidence": UNBOUNDED},
    "hk+fj": {},
}
WORK = 2e7  # ties × steps; the parameters of a larger panel are fitted to a sample of its users
ENOUGH = 0.1  # a gain in log-likelihood that is not worth another pass


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The unified rule, fitted to posts that show the opinions held through gaps and noise.

    The rule's parameters and the errors are on the [0, 1] scale. Opinions are in the panel's units.

    selection: None unless ties form during the panel.
    allowed_for: the columns of `panel.people` that influence and selection are net of.
    """

    panel: Panel
    model: str
    influence: Influence
    selection: Selection | None
    allowed_for: tuple[str, ...]
    estimate: Estimate
    uncertainty: Uncertainty
    seed: int

    @cached_property
    def rule(self) -> Rule:
        """A parameter has a value for each user only if the posts tell users apart in it.

        The self weight has if it fits better as a multiple of each user's ties. A `Rule` cannot
        repel, so under repulsion its self weight is as large as under no influence.
        """
        return self.estimate.rule

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """A 95% range for each parameter of `rule`; where users differ, it holds 95% of them."""
        strength = self.estimate.observed.strength
        fitted = self.estimate.parameters
        usual = fitted.rule(strength, strength)
        ranges = self.uncertainty.ranges(strength)
        for name, own in self.estimate.own.items():
            ranges[name] = getattr(fitted, name) + np.quantile(own.quantiles, INTERVAL[1:])
        for name in GIVEN[self.model]:
            ranges[name] = np.full(2, getattr(usual, name))
        held = {name: np.append(ends, getattr(usual, name)) for name, ends in ranges.items()}
        return {name: (max(0.0, float(v.min())), float(v.max())) for name, v in held.items()}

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
        first = self.panel.until(middle)
        later = self.panel.unit_values()[middle:]
        observed = Observed.of(checked_values(first), first.ties)
        guess = read(observed.posts, first.ties).of
        ahead = estimate(observed, guess, GIVEN[self.model], WORK, ENOUGH)[0].ahead(len(later))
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
        intervention = Intervention.of(self.panel, hold, move, cut, join)
        baseline = forecast(self.panel, horizon, model=self, seed=self.seed)
        rng = Stream.FUTURES.generator(self.seed)
        draws = self.uncertainty.draw(draws_for(4 * len(self.panel.nodes)), rng)
        rules = [each.signed_rule(*self.estimate.strengths) for each in draws]
        futures = draw_futures(self.estimate, rules, self.panel.adjacency, rng, self.seed)
        return Effect(baseline, self.influence, intervention, futures)

    def leaders(self, horizon: int) -> pd.Series:
        """How far the population's mean moves in `horizon` steps, per unit that each user is held
        away from where they would be. It counts the user's own posts, and holds for small moves.

        It says who is heard, whatever they believe; `targets` says whom a campaign should reach.
        Where no influence was found, the name says so, and the values are for if there is any.
        """
        size = 24 * whole_number("horizon", horizon) * len(self.panel.nodes)
        require_memory(size, f"{horizon:,} steps of reach", "shorten the horizon")
        users = self.estimate.state.users[..., 0].T
        rule = self.estimate.rule_of(self.uncertainty.if_any())
        linear = Linearised(self.panel.adjacency, rule, users[filter.X], users[filter.XX])
        name = "reach" if self.influence.found else f"reach. {self._caveat}"
        reach = pd.Series(linear.reach(self._shares, horizon), self._users, name=name)
        # Among equals, those whom more people hear come first, and then those further out.
        order = np.lexsort([-np.abs(users[filter.X] - 0.5), -self._listeners, -reach.round(9)])
        return reach.iloc[order]

    def targets(self, horizon: int, *, budget: int = 10, towards: Any = None) -> pd.DataFrame:
        """Whom to hold at the opinion `towards`, the top of the scale if left out, so as to bring
        the population nearest to it in `horizon` steps. It has a row for each user, as chosen.

        gain: the fall that the user adds, in the population's mean distance from `towards`.
        own, others: the parts of that gain from the user's own change, and from everyone else's.
        opinion, listeners: where the user stands now, and how many people hear them.

        Where no influence was found, the heading says so, and the gains are for if there is any.
        """
        if whole_number("budget", budget) > len(self.panel.nodes):
            raise ValueError(f"budget is {budget:,}, and there are {len(self.panel.nodes):,} users")
        goal = 1.0 if towards is None else opinion_on_unit(self.panel, towards, "towards")
        parameters = self.uncertainty.if_any()
        graph = self.panel.adjacency
        horizon = whole_number("horizon", horizon)
        campaign = Campaign(self.estimate, parameters, graph, self._shares, goal, horizon)
        users, gains = campaign.choose(budget)
        own, others = gains.T * np.ptp(self.panel.scale)
        columns = {
            "gain": own + others,
            "own": own,
            "others": others,
            "opinion": self.panel.from_unit(self.estimate.latest()[users]),
            "listeners": self._listeners[users],
        }
        table = pd.DataFrame(columns, self._users[users])
        return table.rename_axis(columns=None if self.influence.found else self._caveat)

    def summary(self) -> pd.Series:
        return pd.Series(wording.facts(self), name=f"{self.model} on {self.panel.name}")

    @property
    def _caveat(self) -> str:
        return f"{self.influence.verdict()} These values are for if there is any influence."

    @property
    def _users(self) -> pd.Index:
        return self.panel.nodes.rename("user")

    @property
    def _listeners(self) -> np.ndarray:
        return np.bincount(self.panel.adjacency.indices, minlength=len(self.panel.nodes))

    @cached_property
    def _shares(self) -> np.ndarray:
        """Each user's share of the posts to come."""
        rates = posting_rates(self.panel.values) + 1e-9
        return rates / rates.sum()

    def _repr_html_(self) -> str:
        return summary_html(self.summary())

    def __repr__(self) -> str:
        (_, verdict), *facts = self.summary().items()
        return "\n".join([verdict, *(f"  {name}: {fact}" for name, fact in facts)])


@overload
def fit(
    panel: Panel, model: str = ..., *, method: Literal["filter"] = ..., seed: int = ...
) -> Fit: ...
@overload
def fit(
    panel: Panel, model: str = ..., *, method: Literal["paper"], trials: int = ..., seed: int = ...
) -> PaperFit: ...


@within_memory("the fit")
def fit(
    panel: Panel, model: str = "hk+fj", *, method: str = "filter", trials: int = 30, seed: int = 0
) -> Fit | PaperFit:
    """Fit the unified rule to a panel's posts, and measure how far users influence each other.

    model: "hk" has no stubbornness, "fj" has no bound on confidence, and "hk+fj" has both.
    method: "paper" is the procedure of the paper's A.2, with `trials` of Bayesian optimisation. It
        takes posts for exact opinions, and so reads their noise as influence.
    """
    model = str(model).lower()
    seed = whole_number("seed", seed, least=0)
    given = choose("rule", model, GIVEN)
    values = checked_values(panel)
    if choose("method", method, {"filter": False, "paper": True}):
        return fit_as_the_paper_does(panel, model, trials, seed)
    if (~np.isnan(values)).sum(axis=0).max() < 2:
        raise ValueError("a fit needs users who post at two steps or more, and here none does")
    ties = panel.ties
    groupings = groupings_of(panel.people)
    with progress(desc="fitting", unit=" passes", delay=3, mininterval=1) as bar:
        posterior = read(values, ties, list(groupings.values()))
        observed = replace(Observed.of(values, ties), on_pass=bar.update)
        found, likeliest = estimate(observed, posterior.of, given, WORK, ENOUGH)
        influence = influence_of(posterior, likeliest)
        point = pinned(likeliest, influence, ENOUGH)
    selection = None
    if ties.starts.any():
        selection = Selection(*posterior.of.selection.quantile(INTERVAL).tolist())
    own = {name: each for name, each in found.own.items() if getattr(point.parameters, name) < 1}
    fitted = Estimate(replace(found.observed, on_pass=None), point.parameters, own)
    uncertainty = Uncertainty.at(point, influence, posterior)
    return Fit(panel, model, influence, selection, tuple(groupings), fitted, uncertainty, seed)
