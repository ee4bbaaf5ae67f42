"""From edges, and the times at which they were seen, to a panel's ties."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from unigo.data.steps import spelled
from unigo.data.ties import Ties
from unigo.reading.dates import as_dates, parse_times
from unigo.reading.edges import NOBODY, Edges
from unigo.reading.tables import Table
from unigo.reading.timeline import Timeline

IGNORE = "write both alike, or pass columns={'tie_time': None} if ties always count"


@dataclass
class TieMaker:
    """Places edges on the posts' timeline. `is_binned` says if any came after its step's label."""

    line: Timeline
    dayfirst: bool | None
    is_binned: bool = False

    def of_graphs(self, times: list, graphs: list[Edges]) -> Ties:
        """Each graph replaces the one before."""
        table = Table(pd.DataFrame(), "the times of the graphs")
        parsed, steps = self._starts(table, pd.Series(times, range(1, len(times) + 1)))
        in_order = [i for i in parsed.argsort() if steps[i] < self.line.steps]
        latest = {max(0, steps[i]): graphs[i] for i in in_order}
        left_out = len(graphs) - len(latest)
        graphs[0].table.notes["graphs left out, as replaced or too late"] = left_out
        return Ties.of_graphs({step: self.of_edges(each).at(0) for step, each in latest.items()})

    def of_edges(self, edges: Edges, lasting: int | None = None) -> Ties:
        """Each edge counts through its end, or for `lasting` steps, a wave, or for ever."""
        return _merged(edges, *self._spells(edges, lasting), self.line.steps)

    def _spells(self, edges: Edges, lasting: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Each edge's first step, and the step after its last."""
        ties = edges.ties
        steps = self.line.steps
        starts = np.zeros(len(ties), np.int32)
        ends = np.full(len(ties), steps, np.int32)
        if "start" in ties:
            has_start = ties.start.notna().to_numpy()
            began, first = self._starts(edges.table, ties.start.dropna(), -(lasting or 1))
            starts[has_start] = first.clip(0)
            if lasting:
                ends[has_start] = (first + min(lasting, 10**9)).clip(0, steps)
            elif edges.are_waves:
                ends[has_start] = _until_next_wave(began, first, steps)
                edges.table.notes["edges with no wave, which always count"] = len(ties) - len(first)
        if "end" in ties:
            has_end = ties.end.notna().to_numpy()
            ended = self._parse(edges.table, ties.end.dropna())
            ends[has_end] = (self.line.place(ended)[0] + 1).clip(0, steps)
            if "start" in ties:
                is_backwards = ended[has_start[has_end]] < began[has_end[has_start]]
                problem = "the tie ends at {}, before it starts; correct it, or leave the end empty"
                edges.table.refuse(is_backwards, ties.end[has_start & has_end], problem)
        return starts, ends

    def _starts(
        self, table: Table, column: pd.Series, earliest: int = -1
    ) -> tuple[pd.Index, np.ndarray]:
        """The times in a column, and their steps."""
        times = self._parse(table, column)
        steps, is_binned = self.line.place(times, earliest)
        problem = f"every time, as {{}}, is later than {self._example}; {IGNORE}"
        table.refuse(steps.min() >= self.line.steps, column, problem)
        self.is_binned |= is_binned
        return times, steps

    def _parse(self, table: Table, column: pd.Series) -> pd.Index:
        """The times in a column, which must be of the posts' kind."""
        has_dates = isinstance(self.line.bounds, pd.DatetimeIndex)
        times = parse_times(table, column, self.dayfirst)
        if has_dates:
            times = as_dates(times)
        problem = f"the time {{}} is not written like {self._example}; {IGNORE}"
        table.refuse(isinstance(times, pd.DatetimeIndex) != has_dates, column, problem)
        return self.line.aligned(times)

    @property
    def _example(self) -> str:
        return f"the opinions' times, such as {spelled(self.line.bounds[0])}"


def _until_next_wave(times: pd.Index, steps: np.ndarray, count: int) -> np.ndarray:
    """The step at which each edge's wave is replaced. Of earlier waves, only the latest counts."""
    waves = np.append(np.unique(steps), count + 1)
    ends = waves[np.searchsorted(waves, steps, "right")].clip(0, count)
    is_early = steps < 0
    if is_early.any():
        ends[times < times[is_early].max()] = 0
    return ends


def _merged(edges: Edges, starts: np.ndarray, ends: np.ndarray, steps: int) -> Ties:
    """One spell for each stretch of each tie. All that is left out or merged is counted."""
    sources = edges.ties.source.to_numpy()
    targets = edges.ties.target.to_numpy()
    weights = edges.ties.weight.to_numpy() if "weight" in edges.ties else None
    notes = edges.table.notes
    is_kept = (sources != NOBODY) & (targets != NOBODY)
    reasons = {"self-loops": sources == targets, "edges outside the steps": starts >= ends}
    if weights is not None:
        is_kept &= ~np.isnan(weights)
        reasons["edges of weight 0"] = weights == 0
    for reason, is_left_out in reasons.items():
        notes[f"{reason} left out"] += int((is_kept & is_left_out).sum())
        is_kept &= ~is_left_out

    if not edges.directed:  # each pair once, from its lower end
        sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)
    nodes = len(edges.nodes)
    pairs = sources[is_kept].astype(np.int64) * nodes + targets[is_kept]
    weights = None if weights is None else weights[is_kept]
    ties = Ties.merged(nodes, pairs, starts[is_kept], ends[is_kept], weights)
    other = "another, or with the wave before" if edges.are_waves else "another"
    notes[f"edges merged with {other}"] += len(pairs) - len(ties.weights)
    del pairs, sources, targets  # before the peak of memory
    ties = ties.until(steps)
    return ties if edges.directed else ties.mutual()
