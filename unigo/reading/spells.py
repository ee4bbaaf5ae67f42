"""From edges, and the times at which they were seen, to a panel's ties."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from unigo.data.steps import spelled
from unigo.data.ties import Ties
from unigo.reading.dates import as_dates, parse_times
from unigo.reading.edges import Edges
from unigo.reading.tables import Table
from unigo.reading.timeline import Timeline

IGNORE = "write both alike, or pass columns={'tie_time': None} if ties always count"


@dataclass
class TieMaker:
    """Makes ties among `nodes` users, and keeps count of what it merges or leaves out."""

    nodes: int
    line: Timeline
    dayfirst: bool | None
    notes: Counter = field(default_factory=Counter)
    is_binned: bool = False

    def of_waves(self, times: list, graphs: list[Edges]) -> Ties:
        """Each graph replaces the one before."""
        table = Table(pd.DataFrame(), "the times of the graphs")
        order, steps = self._place(table, pd.Series(times, range(1, len(times) + 1)))
        latest = {
            max(0, steps[i]): graphs[i] for i in order.argsort() if steps[i] < self.line.steps
        }
        self.notes["graphs left out, as replaced or too late"] = len(graphs) - len(latest)
        matrices = {step: self.fixed(graph).at(0) for step, graph in latest.items()}
        return Ties.of_graphs(matrices)

    def timed(self, edges: Edges, lasting: int | None) -> Ties:
        """Each edge counts from its time on, or for `lasting` steps. One without always does."""
        assert edges.times is not None
        has_time, steps = ~(edges.times.isna() | (edges.times == "")).to_numpy(), self.line.steps
        seen = self._place(edges.table, edges.times[has_time], -(lasting or 1))[1]
        starts, ends = np.zeros(len(has_time), np.int32), np.full(len(has_time), steps, np.int32)
        starts[has_time] = seen.clip(0)
        if lasting:
            ends[has_time] = (seen + min(lasting, 10**9)).clip(0, steps)
        self.notes["edges outside the steps left out"] = int((starts >= ends).sum())
        return self._ties(edges, starts, ends)

    def fixed(self, edges: Edges) -> Ties:
        starts = np.zeros(len(edges.sources), np.int32)
        return self._ties(edges, starts, starts + self.line.steps)

    def _place(
        self, table: Table, column: pd.Series, earliest: int = -1
    ) -> tuple[pd.Index, np.ndarray]:
        """The times in a column, which must be of the posts' kind, and their steps."""
        times, first = parse_times(table, column, self.dayfirst), self.line.bounds[0]
        times = as_dates(times) if isinstance(first, pd.Timestamp) else times
        like = f"the opinions' times, such as {spelled(first)}"
        if isinstance(times, pd.DatetimeIndex) != isinstance(first, pd.Timestamp):
            table.refuse(True, column, f"the time {{}} is not written like {like}; {IGNORE}")
        steps, is_binned = self.line.place(times, earliest)
        if steps.min() >= self.line.steps:
            table.refuse(True, column, f"every time, as {{}}, is later than {like}; {IGNORE}")
        self.is_binned |= is_binned
        return times, steps

    def _ties(self, edges: Edges, starts: np.ndarray, ends: np.ndarray) -> Ties:
        ties = self._merged(edges, starts, ends).until(self.line.steps)
        return ties if edges.directed else ties.mutual()

    def _merged(self, edges: Edges, starts: np.ndarray, ends: np.ndarray) -> Ties:
        """One spell for each stretch of each tie, with a mutual one from its lower end."""
        sources, targets, weights = edges.sources, edges.targets, edges.weights
        is_loop = sources == targets
        is_void = ~is_loop & (False if weights is None else weights == 0)
        is_kept = ~is_loop & ~is_void & (starts < ends)
        if not edges.directed:
            sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)
        pairs = sources[is_kept].astype(np.int64) * self.nodes + targets[is_kept]
        weights = None if weights is None else weights[is_kept]
        ties = Ties.merged(self.nodes, pairs, starts[is_kept], ends[is_kept], weights)
        self.notes["titles, comments and empty rows"] += edges.table.skipped
        self.notes["self-loops left out"] += int(is_loop.sum())
        self.notes["edges of weight 0 left out"] += int(is_void.sum())
        self.notes["edges merged with another"] += len(pairs) - len(ties.weights)
        return ties
