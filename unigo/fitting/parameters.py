"""The fitted model's parameters.

    held opinion  x ← stubbornness·b + (1 − stubbornness)·(the mean that one hears) + shock + drift
    anchor        b ← b + drift
    post          y = x + news + noise

News is common to all: a lasting level, which may have a trend, and a flash that fades.
The compiled code holds their order: touch filter.py and news.py after changing it.
"""

from typing import Any, NamedTuple

import numpy as np

from unigo.dynamics.rule import Rule

UNBOUNDED = 4.0  # a confidence that no gap comes near
LEAST_VARIANCE = 1e-9  # float32 cannot follow a run more closely
LEAST_PULL = 1e-9  # keeps a self weight finite


class Parameters(NamedTuple):
    """Each is a number, or an array of alternatives. All from `shock` on are variances."""

    pull: Any = 0  # the neighbours' share in the mean, for a user of average ties who hears all
    stubbornness: Any = 0.1
    confidence: Any = UNBOUNDED
    settled: Any = 0  # 1 if influence had run its course before the first step, and 0 if not begun
    even: Any = 0  # 1 if self weights grow with users' ties, so that all give the same share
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
        strength = totals if np.any(self.even) else usual
        pull = np.clip(self.pull, LEAST_PULL, 1)
        rule = {
            "stubbornness": np.clip(self.stubbornness, 0, 1),
            "confidence": np.where(self.confidence < 1, np.maximum(self.confidence, 0), np.inf),
            "noise": np.sqrt(12 * np.maximum(self.shock + self.drift, 0)),
            "self_weight": strength * (1 - pull) / pull,
        }
        return Rule(**{name: v if v.ndim else float(v) for name, v in rule.items()})  # type: ignore[arg-type]


INDEX = Parameters(*range(len(Parameters._fields)))
VARIANCES = slice(INDEX.shock, None)
# A pull may be negative, or its estimate could only err upwards where there is none.
LOWEST = Parameters(-0.5, 0, 0.01, 0, 0, -2, -2, 0, 0.02).array()
HIGHEST = Parameters(1, 0.95, UNBOUNDED, 1, 1, 10, 10, 0.9, 1, *[1] * 8).array()
# A weak normal prior about the defaults settles what the data leaves open.
PRIOR_DEVIATION = Parameters(0.5, 0.4, 10, 1, 1, 1.5, 1.5, 0.3, 0.35, *[0.2] * 8).array()
