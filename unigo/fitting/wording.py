"""A fit in sentences, in the panel's own units, for a reader who does not know the rule."""

from typing import TYPE_CHECKING

import numpy as np

from unigo.data.steps import in_words

if TYPE_CHECKING:
    from unigo.fitting.fit import Fit


def facts(fit: "Fit") -> dict[str, str]:
    """The verdict, and then a line on each thing that was measured."""
    width = float(np.ptp(fit.panel.scale))
    step = "one step" if isinstance(fit.panel.step, int | np.integer) else in_words(fit.panel.step)
    lines = {"verdict": fit.influence.verdict(), "influence": _influence(fit, step)}
    if fit.selection:
        lines["selection"] = _selection(fit)
    if fit.allowed_for:
        lines["allowed for"] = ", ".join(fit.allowed_for)
    lines["stubbornness"] = (
        f"in {step}, a person goes {_usual(fit, 'stubbornness'):.0%} of the way back to their "
        f"own long-run opinion ({_range(fit, 'stubbornness', 1, '.0%')})"
    )
    if fit.influence.found:
        lines["confidence"] = _confidence(fit, width)
    shock = width / 12**0.5  # the rule's noise is the width of an even draw
    lines["noise"] = (
        f"in {step}, an opinion also moves by about {_short(shock * _usual(fit, 'noise'))} for "
        f"reasons of its own ({_range(fit, 'noise', shock, '.2g')})"
    )
    error = width * fit.estimate.parameters.post_noise**0.5
    lines["noise in posts"] = f"a post misses the opinion held by about {_short(error)}"
    lines["users"] = fit.estimate.differences()
    return lines


def _influence(fit: "Fit", step: str) -> str:
    value, lower, upper = fit.influence
    form = "z.1%" if upper - lower < 0.2 else "z.0%"
    return (
        f"in {step}, a person closes {value:{form}} of the gap to their friends' mean opinion "
        f"(95% interval {lower:{form}} to {upper:{form}}{'; below 0, they widen it' * (lower < 0)})"
    )


def _selection(fit: "Fit") -> str:
    assert fit.selection
    value, upper, lower = np.exp(-np.array(fit.selection))
    return (
        f"a gap of one standard deviation in opinion multiplies the odds of a new tie by "
        f"{value:.2g} (95% interval {lower:.2g} to {upper:.2g}; 1 is no selection)"
    )


def _confidence(fit: "Fit", width: float) -> str:
    bound = _usual(fit, "confidence")
    if np.isinf(bound):
        return "no sign that people ignore friends whose opinions are far from their own"
    return (
        f"people ignore friends whose opinions are more than {_short(width * bound)} from their "
        f"own ({_range(fit, 'confidence', width, '.2g')})"
    )


def _usual(fit: "Fit", name: str) -> float:
    return float(np.mean(getattr(fit.rule, name)))


def _range(fit: "Fit", name: str, unit: float, form: str) -> str:
    low, high = (unit * end for end in fit.ranges[name])
    ends = ["no limit" if np.isinf(end) else _short(end, form) for end in (low, high)]
    return f"{'95% of people' if name in fit.estimate.own else '95% range'} {ends[0]} to {ends[1]}"


def _short(value: float, form: str = ".2g") -> str:
    """Two significant digits, and no exponent."""
    if form.endswith("%"):
        return f"{value:{form}}"
    return np.format_float_positional(round(value, 5), 2, fractional=False, trim="-")
