"""A graph, and the opinions of its nodes over time."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from unigo.checks import whole_number
from unigo.data.ratings import Answers, rating_scale
from unigo.data.steps import as_label, in_words, labels, spelled
from unigo.data.ties import Ties

if TYPE_CHECKING:
    import networkx as nx

MOST_NAMED = 20


def summary_html(summary: pd.Series) -> str:
    """A small table for a notebook, in which users' text is neither HTML nor MathJax."""
    return summary.to_frame().to_html(classes="tex2jax_ignore mathjax_ignore")


def first_few(names: Any) -> str:
    """The start of a list, for a summary or a message."""
    text = ", ".join(map(str, names[:MOST_NAMED]))
    others = len(names) - MOST_NAMED
    return f"{text} and {others:,} more" if others > 0 else text


@dataclass(frozen=True, eq=False, repr=False)
class Panel:
    """Opinions on a social graph. Make one with `unigo.read`, `unigo.load` or `unigo.simulate`.

    values: steps × nodes, in the user's units, NaN where a node is silent.
    adjacency: nodes × nodes and sparse; entry (a, b) is how much a listens to b at the last step.
    step: the gap between two `times`, as an integer or a pandas offset.
    scale: the lowest and highest opinion that could be held.
    notes: counts of what reading merged or left out.
    changes: the ties over time, or None if the graph is fixed.
    read_as: how each table was understood.
    binned: whether a step holds what came after its label, and not only at it.
    people: the users' attributes, indexed like `nodes`, with NaN for gaps. It may have no columns.
    answer_labels: the word for each answer that has one, as {1.0: "Oppose"}.
    known_answers: the `answers` of the panel that this was cut from, or () if it had none.
    """

    values: np.ndarray
    adjacency: sparse.csr_array
    nodes: pd.Index
    times: pd.Index
    step: Any = 1
    scale: tuple[float, float] = (0.0, 1.0)
    name: str = "your data"
    notes: dict[str, int] = field(default_factory=dict)
    given_directed: bool = False
    changes: Ties | None = None
    read_as: dict[str, str] = field(default_factory=dict)
    binned: bool = False
    people: pd.DataFrame = field(default_factory=pd.DataFrame)
    answer_labels: dict[float, str] = field(default_factory=dict)
    known_answers: Answers | None = None

    def __post_init__(self) -> None:
        steps = len(self.times)
        nodes = len(self.nodes)
        if self.values.shape != (steps, nodes) or self.adjacency.shape != (nodes, nodes):
            raise ValueError(
                f"{steps} times and {nodes} nodes do not match values of shape "
                f"{self.values.shape} and a graph of shape {self.adjacency.shape}"
            )
        object.__setattr__(self, "people", _by_node(self.people, self.nodes))

    @cached_property
    def answers(self) -> Answers | None:
        """A rating scale's answers from low to high, with any that nobody gave; or None.

        A rating scale has at most 11 evenly spaced answers that span `scale` and hold all opinions.
        """
        if self.known_answers == ():
            return None
        expected = self.known_answers or tuple(sorted(self.answer_labels))
        return rating_scale(self.values, self.scale, expected)

    @property
    def opinions(self) -> pd.DataFrame:
        """A row per step and a column per node, NaN where silent. Editing it edits a copy."""
        return self._table.copy(deep=False)

    @cached_property
    def _table(self) -> pd.DataFrame:
        return self.label(self.values, self.times)

    @property
    def ties(self) -> Ties:
        """The ties over time, whether or not they change."""
        return self.changes or Ties.fixed(self.adjacency)

    @cached_property
    def directed(self) -> bool:
        """Whether the graph was given as directed, or has a tie that is stronger one way."""
        return self.given_directed or (self.adjacency != self.adjacency.T).nnz > 0

    @cached_property
    def graph(self) -> "nx.Graph":
        """The latest ties in networkx, under the user's ids."""
        return self._as_networkx(self.adjacency)

    def graph_at(self, time: Any) -> "nx.Graph":
        """The ties in the step that holds `time`."""
        step = self._bounds.searchsorted(as_label(time, self.times, latest=True), "right") - 1
        if not 0 <= step < len(self.times):
            raise ValueError(f"no step holds {time!r}: they run {self._span}")
        return self._as_networkx(self.ties.at(step))

    def _as_networkx(self, adjacency: sparse.csr_array) -> "nx.Graph":
        import networkx as nx

        graph = nx.DiGraph() if self.directed else nx.Graph()
        graph.add_nodes_from(self.nodes)
        ties = adjacency.tocoo()
        listeners = self.nodes[ties.row]
        speakers = self.nodes[ties.col]
        graph.add_weighted_edges_from(zip(listeners, speakers, ties.data.tolist(), strict=True))
        return graph

    def until(self, steps: int) -> "Panel":
        """The first `steps` steps, with only the ties that were seen in them."""
        if whole_number("steps", steps) > len(self.times):
            raise ValueError(f"cannot take {steps} steps from a panel of {len(self.times)}")
        values = self.values[:steps]
        answers = self.answers
        if answers is None and rating_scale(values, self.scale):
            answers = ()  # these steps look like ratings only by chance
        cut = replace(self, values=values, times=self.times[:steps], known_answers=answers)
        if self.changes is None:
            return cut
        return replace(cut, adjacency=self.changes.at(steps - 1), changes=self.changes.until(steps))

    def before(self, time: Any) -> "Panel":
        """The steps that hold nothing from `time` or later, with only the ties seen in them."""
        cut = as_label(time, self.times)
        steps = int((self._bounds[1:] <= cut if self.binned else self.times < cut).sum())
        if steps < 1:
            raise ValueError(f"no whole step lies before {time!r}: they run {self._span}")
        return self.until(steps)

    def future(self, horizon: int) -> pd.Index:
        """The labels of the `horizon` steps after the last."""
        return labels(self.times[0], self.step, len(self.times) + horizon)[len(self.times) :]

    @property
    def _bounds(self) -> pd.Index:
        return self.times.append(self.future(1))

    @property
    def _span(self) -> str:
        return f"from {spelled(self.times[0])} to {spelled(self.times[-1])}"

    def unit_values(self) -> np.ndarray:
        """The opinions on [0, 1], where all models and scores work."""
        low, high = self.scale
        return (self.values - low) / (high - low)

    def from_unit(self, values: np.ndarray) -> np.ndarray:
        """Values on [0, 1], back in the user's units."""
        low, high = self.scale
        return np.clip(low + values.astype(float) * (high - low), low, high)

    def label(self, values: np.ndarray, times: pd.Index) -> pd.DataFrame:
        """A steps × nodes array under the user's time labels and ids."""
        return pd.DataFrame(values, times.rename("time"), self.nodes.rename("user"), copy=False)

    def summary(self) -> pd.Series:
        """The panel's size and gaps, how it was read, and what that merged or left out."""
        seen = ~np.isnan(self.values)
        has_posts = seen.any(axis=0)
        ever = self.changes.ever() if self.changes else self.adjacency
        degrees = np.diff(ever.indptr) + np.bincount(ever.indices, minlength=len(self.nodes))
        entries_per_tie = 1 if self.directed else 2
        first, last = (
            spelled(t) if isinstance(t, pd.Timestamp) else t for t in self.times[[0, -1]]
        )
        facts: dict[str, Any] = {"users": len(self.nodes), "ties": ever.nnz // entries_per_tie}
        if self.changes:
            facts["ties at the last step"] = self.adjacency.nnz // entries_per_tie
        facts |= {
            "directed": self.directed,
            "steps": len(self.times),
            "step": in_words(self.step),
            "from": first,
            "to": last,
            "scale": f"{self.scale[0]:g} to {self.scale[1]:g}",
            "cells observed": f"{seen.mean():.1%}",
            "steps without posts": int((~seen.any(axis=1)).sum()),
            "users without posts": int((~has_posts).sum()),
            "users without ties": int((degrees == 0).sum()),
        }
        # A code for no answer, or a name spelt two ways, shows in these two lists.
        most_tied = np.argsort(-degrees, kind="stable")
        silent = most_tied[~has_posts[most_tied] & (degrees[most_tied] > 0)]
        lists = {
            "ids with ties and no posts": self.nodes[silent],
            "ids with posts and no ties": self.nodes[has_posts & (degrees == 0) & (ever.nnz > 0)],
        }
        facts |= {row: first_few(ids) for row, ids in lists.items() if len(ids)}
        if self.answer_labels:
            labelled = sorted(self.answer_labels.items())
            facts["answers"] = ", ".join(f"{answer:g} {word}" for answer, word in labelled)
        if len(self.people.columns):
            facts["people's attributes"] = ", ".join(map(str, self.people.columns))
        return pd.Series(facts | self.read_as | self.notes, name=self.name, dtype=object)

    def _repr_html_(self) -> str:
        return summary_html(self.summary())

    def __repr__(self) -> str:
        return f"Panel({self.name!r}: {len(self.times)} steps × {len(self.nodes)} users)"


def _by_node(people: pd.DataFrame, nodes: pd.Index) -> pd.DataFrame:
    """`people` in the order of `nodes`. If the nodes have all been renamed, so are its rows."""
    if people.columns.empty:
        return pd.DataFrame(index=nodes)
    if len(people) == len(nodes) and not nodes.isin(people.index).any():
        return people.set_axis(nodes)
    return people.reindex(nodes)


def checked_values(panel: Panel) -> np.ndarray:
    """The opinions on [0, 1], if this is a panel and holds any."""
    if not isinstance(panel, Panel):
        raise TypeError(f"expected a Panel, as unigo.read returns, got {type(panel).__name__}")
    values = panel.unit_values()
    if np.isnan(values).all():
        raise ValueError("the panel holds no opinion")
    return values
