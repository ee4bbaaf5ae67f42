"""From a panel's summaries to the chances of each value of what is to be known.

The same layers read each span of steps, and residual layers then read all spans together. The
arrays may be NumPy's or torch's, so that the network is trained in torch and used without it.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from unigo.influence_network.summaries import PANEL_SUMMARIES, SPAN_SUMMARIES, SPANS

NIL = 1e-4  # the bin from −NIL to NIL holds the societies with exactly none
BLOCKS = 3


class Unknowns(NamedTuple):
    """The last three are in standard deviations of the posts."""

    influence: Any
    selection: Any
    stubbornness: Any
    confidence: Any
    shock: Any
    noise: Any


def _widening(top: float, bins: int) -> np.ndarray:
    """Edges from NIL to `top`, closer together near 0."""
    return np.append(NIL, top * np.linspace(0, 1, bins + 2)[2:] ** 1.7)


EDGES = Unknowns(
    influence=np.concatenate([-_widening(0.6, 10)[::-1], _widening(1, 30)]),
    selection=np.concatenate([-_widening(3, 5)[::-1], _widening(7, 20)]),
    stubbornness=np.append(-NIL, _widening(1, 26)),
    confidence=np.append(np.geomspace(0.05, 6, 36), 1e9),  # the last bin is for no bound
    shock=np.append(-NIL, _widening(2, 28)),
    noise=np.append(-NIL, _widening(1.5, 20)),
)
BINS = [len(edges) - 1 for edges in EDGES]


def shapes(span_width: int, width: int) -> dict[str, tuple[int, int]]:
    """Each layer's inputs and outputs."""
    layers = {
        "span": (SPAN_SUMMARIES, span_width),
        "context": (PANEL_SUMMARIES, SPANS * span_width),
        "span_hidden": (span_width, span_width),
        "span_out": (span_width, span_width // 4),
        "join": (SPANS * span_width // 4 + PANEL_SUMMARIES, width),
    }
    for block in range(BLOCKS):
        layers |= {f"in{block}": (width, width), f"out{block}": (width, width)}
    return layers | {"chances": (width, sum(BINS))}


def standardised(summaries: np.ndarray, weights: Mapping[str, np.ndarray]) -> np.ndarray:
    """panels × summaries, as the layers take them. A span that has no post stays 0."""
    values = ((summaries - weights["centre"]) / weights["spread"]).clip(-6, 6)
    has_posts = summaries[:, :-PANEL_SUMMARIES:SPAN_SUMMARIES] > 0
    values[:, :-PANEL_SUMMARIES] *= has_posts.repeat(SPAN_SUMMARIES, axis=1)
    return values


def forward(
    inputs: Any, weights: Mapping[str, Any], activation: Callable, join: Callable
) -> tuple[Any, Any]:
    """The logits of all bins side by side, and the last hidden layer. `join` concatenates."""

    def layer(name: str, values: Any) -> Any:
        return values @ weights[name] + weights[f"{name}_bias"]

    count = len(inputs)
    panel = inputs[:, -PANEL_SUMMARIES:]
    spans = layer("span", inputs[:, :-PANEL_SUMMARIES].reshape(count, SPANS, -1))
    spans = activation(spans + layer("context", panel).reshape(count, SPANS, -1))
    spans = spans + activation(layer("span_hidden", spans))
    spans = activation(layer("span_out", spans))
    hidden = layer("join", join([spans.reshape(count, -1), panel], 1))
    for block in range(BLOCKS):
        hidden = hidden + layer(f"out{block}", activation(layer(f"in{block}", hidden)))
    return layer("chances", activation(hidden)), hidden
