"""A UniSyn corpus on disk."""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from unigo.data.panel import Panel
from unigo.dynamics.rule import Rule
from unigo.storage import load_arrays

PAPER_TABLE_4 = {"runs": 3878, "mean nodes": 1652.4, "mean edges": 16336.11}


def graph_file(folder: Path, graph: int) -> Path:
    return folder / "graphs" / f"{graph:04d}.safetensors"


def runs_file(folder: Path, graph: int, content: str) -> Path:
    return folder / "runs" / f"{graph:04d}.{content}.npy"


def load_graph(folder: Path, graph: int) -> tuple[sparse.csr_array, np.ndarray]:
    """A stored graph, and its nodes' communities."""
    arrays, _ = load_arrays(graph_file(folder, graph))
    indices, labels = arrays["indices"], arrays["communities"]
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
        self.runs = self.grid[self.grid.kept].reset_index(drop=True)
        self._slots = self.runs.groupby("graph").cumcount().to_numpy()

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
        return np.flatnonzero(
            (self.runs.part == name) & (self.runs.family == (family or self.runs.family))
        )

    def statistics(self) -> pd.DataFrame:
        """Table 4, beside the paper's."""
        ours = [len(self), self.runs.nodes.mean(), self.runs.edges.mean()]
        rows = {"paper": list(PAPER_TABLE_4.values()), "ours": ours}
        return pd.DataFrame.from_dict(rows, orient="index", columns=list(PAPER_TABLE_4)).round(1)

    def families(self) -> pd.DataFrame:
        """For each family of rules: how its runs end, and how many pass the filter and are kept."""
        counts = self.grid.groupby("family", sort=False).agg(
            runs=("kept", "size"),
            converge=("converged_at", "count"),
            median_step=("converged_at", "median"),
            survive=("survives", "sum"),
            kept=("kept", "sum"),
        )
        return counts.join(pd.crosstab(self.grid.family, self.grid.state))

    def examples(self) -> dict[str, Panel]:
        """One kept run from each family."""
        rows = self.runs.groupby("family").sample(random_state=0)
        return {f"{row.family} ({row.kind})": self[row.Index] for row in rows.itertuples()}

    def cost(self) -> pd.Series:
        """The seconds that the grid took, summed over the workers."""
        files = [graph_file(self.folder, graph) for graph in self.grid.graph.unique()]
        return pd.DataFrame([load_arrays(file)[1]["seconds"] for file in files]).sum()

    def read(self, run: int, content: str) -> np.ndarray:
        """A run's "opinions" or its nodes' "confidence", memory-mapped."""
        path = runs_file(self.folder, self.runs.graph.iloc[run], content)
        return np.load(path, mmap_mode="r", allow_pickle=False)[self._slots[run]]
