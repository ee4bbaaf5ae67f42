"""A UniSyn corpus on disk."""

import zlib
from os import PathLike
from pathlib import Path
from tokenize import TokenError

import numpy as np
import pandas as pd
from scipy import sparse

from unigo.data.panel import Panel
from unigo.dynamics.rule import Rule
from unigo.storage import load_arrays

CONTENTS = "confidence", "opinions"


def graph_file(folder: Path, graph: int) -> Path:
    return folder / "graphs" / f"{graph:04d}.safetensors"


def runs_file(folder: Path, graph: int, content: str) -> Path:
    return folder / "runs" / f"{graph:04d}.{content}.npy"


def load_graph(folder: Path, graph: int) -> tuple[sparse.csr_array, np.ndarray]:
    """A stored graph, and its nodes' communities."""
    arrays, _ = load_arrays(graph_file(folder, graph))
    indices = arrays["indices"]
    labels = arrays["communities"]
    matrix = (np.ones(len(indices)), indices, arrays["indptr"])
    return sparse.csr_array(matrix, shape=(len(labels), len(labels))), labels


class Corpus:
    """The runs that `synthesise` kept. `corpus[i]` is a panel over a memory-mapped array.

    grid: a row for every run of the grid, with its setting, its outcome and its fate.
    runs: the rows of those kept, numbered as `corpus[i]` takes them.
    """

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        if not (self.folder / "index.csv").exists():
            raise FileNotFoundError(
                f"{self.folder} holds no finished corpus; run the 01_synthesis notebook to build it"
            )
        self.settings = load_arrays(self.folder / "settings.safetensors")[1]
        self.grid = pd.read_csv(self.folder / "index.csv")
        rows = self.grid.groupby("graph").size()
        graphs = len(list((self.folder / "graphs").glob("[0-9]*")))
        if self.grid.kept.dtype != bool or rows.nunique() > 1 or len(rows) < graphs:
            raise ValueError(f"{self.folder / 'index.csv'} is cut short; delete it and build again")
        self.runs = self.grid[self.grid.kept].reset_index(drop=True)
        self._slots = self.runs.groupby("graph").cumcount().to_numpy()
        self._checked: set[tuple[int, str]] = set()

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """A worker is sent the folder's path, and opens the corpus itself."""
        return Corpus, (self.folder.absolute(),)

    def __len__(self) -> int:
        return len(self.runs)

    def __getitem__(self, run: int) -> Panel:
        values = self.read(run, "opinions")
        adjacency, _ = load_graph(self.folder, self.runs.graph.iloc[run])
        times, nodes = map(pd.RangeIndex, values.shape)
        return Panel(
            values, adjacency, nodes, times, name=f"simulated {self.runs.family.iloc[run]}"
        )

    def rule(self, run: int) -> Rule:
        """The true rule behind a run."""
        row = self.runs.iloc[run]
        return Rule(row.stubbornness, np.array(self.read(run, "confidence")), row.noise)

    def part(self, name: str, family: str | None = None) -> np.ndarray:
        """The numbers of the runs in "train", "validation" or "test", of one family or of all."""
        is_chosen = self.runs.part == name
        if family:
            is_chosen &= self.runs.family == family
        return np.flatnonzero(is_chosen)

    def read(self, run: int, content: str) -> np.ndarray:
        """A run's "opinions" or its nodes' "confidence", memory-mapped and checked at first use."""
        path = runs_file(self.folder, self.runs.graph.iloc[run], content)
        try:
            values = np.load(path, mmap_mode="r", allow_pickle=False)[self._slots[run]]
        except (ValueError, EOFError, IndexError, TokenError) as error:
            raise _damaged(path, "it is cut short, or its header is lost") from error
        if (run, content) not in self._checked and not self._is_intact(run, content, values):
            raise _damaged(path, f"run {run} is not as it was stored")
        self._checked.add((run, content))
        return values

    def _is_intact(self, run: int, content: str, values: np.ndarray) -> bool:
        if f"{content}_crc32" in self.runs:
            return zlib.crc32(values.data) == self.runs[f"{content}_crc32"].iloc[run]
        # Release 0.1 stored no checksums. Damage leaves zeros, which a run reaches only by noise.
        if content == "confidence" or values.all():
            return bool(values.all())
        rule = self.runs.iloc[run]
        steps, nodes = np.nonzero(values == 0)
        # A lower bound for Eq. 7 at each zero, before noise, which subtracts at most noise / 2.
        within = values[steps - 1, nodes] - self.read(run, "confidence")[nodes]
        least_mean = np.maximum(within, values.min(axis=1)[steps - 1])
        least = rule.stubbornness * values[0, nodes] + (1 - rule.stubbornness) * least_mean
        return bool(steps.all() and rule.noise and (least <= rule.noise / 2 + 1e-6).all())


def _damaged(path: Path, cause: str) -> ValueError:
    return ValueError(f"{path} is damaged: {cause}. Delete index.csv and build the corpus again")
