"""The fitted model's parameters.

    held opinion  x ← stubbornness·b + (1 − stubbornness)·(the mean that one hears) + shock + drift
    anchor        b ← b + drift
    post          y = x + news + noise

News is common to all: a lasting level, which may have a trend, and a flash that fades.
The compiled code holds their order: touch filter.py and news.py after changing it.
"""

from typing import Any, NamedTuple

import numpy as np

from unigo.dynamics.rule import Repulsion, Rule

UNBOUNDED = 4.0  # a confidence that no gap comes near
LEAST_VARIANCE = 1e-9  # float32 cannot follow a run more closely
LEAST_PULL = 1e-9  # keeps a self weight finite


class Parameters(NamedTuple):
    """Each is a number, or an array of alternatives. All from `shock` on are variances."""

    pull: Any = 0  # the neighbours' share in the mean, for a user of average ties who hears all
    stubbornness: Any = 0.1
    confidence: Any = UNBOUNDED
    even: Any = 0  # how far self weights grow with users' ties; at 1, all give the same share
    alike: Any = 0  # how far what is learnt of friends' anchors carries over to one's own
    shared: Any = 0  # the same for their shocks
    fade: Any = 0.3  # the share of a flash that is left a step later
    turning: Any = 0.5  # a trend lasts for the history's length over 16 times this
    shock: Any = 0
    drift: Any = 0
    post_noise: Any = 0
    anchors: Any = 0  # between users, at the first step
    first_mood: Any = 0  # of the opinions about those anchors
    level: Any = 0  # of a step's lasting news
    flash: Any = 0
    trend: Any = 0  # of the level's slope

    def array(self) -> np.ndarray:
        """A value for each parameter, or a row of alternatives."""
        return np.array(np.broadcast_arrays(*self), dtype=float)

    def rule(self, usual: float, totals: Any) -> Rule:
        """The rule for users whose ties weigh `totals`, where the fit took `usual` for average."""
        strength = usual + self.even * (totals - usual) if np.any(self.even) else usual
        pull = np.clip(self.pull, LEAST_PULL, 1)
        rule = {
            "stubbornness": np.clip(self.stubbornness, 0, 1),
            "confidence": np.where(self.confidence < 1, np.maximum(self.confidence, 0), np.inf),
            "noise": np.sqrt(12 * np.maximum(self.shock + self.drift, 0)),
            "self_weight": strength * (1 - pull) / pull,
        }
        return Rule(**{name: v if v.ndim else float(v) for name, v in rule.items()})  # type: ignore[arg-type]

    def signed_rule(self, usual: float, totals: Any) -> Rule:
        """As `rule`, but one that repels if the pull is negative."""
        rule = self._replace(pull=abs(self.pull)).rule(usual, totals)
        return Repulsion(**vars(rule)) if self.pull < 0 else rule


def _table(variances: float, **values: float) -> np.ndarray:
    """A number for each parameter."""
    return np.array([values.get(name, variances) for name in Parameters._fields])


INDEX = Parameters(*range(len(Parameters._fields)))
VARIANCES = slice(INDEX.shock, None)
# A pull may be negative, or its estimate could only err upwards where there is none.
LOWEST = _table(0, pull=-0.9, confidence=0.01, alike=-2, shared=-2, turning=0.02)
HIGHEST = _table(1, stubbornness=0.95, confidence=UNBOUNDED, alike=10, shared=10, fade=0.9)
# A weak normal prior about the defaults settles what the data leaves open.
PRIOR_DEVIATION = _table(
    0.2,
    pull=0.5,
    stubbornness=0.4,
    confidence=1e3,
    even=1,
    alike=1.5,
    shared=1.5,
    fade=0.3,
    turning=0.35,
)
# The most that a search moves each in one go.
LONGEST_MOVES = _table(
    1, pull=0.3, stubbornness=0.3, confidence=0.1, alike=1.5, shared=1.5, fade=0.3, turning=0.3
)
