"""Build the UniSyn corpus (the paper's 4.2 and A.1): run the grid, filter it, and keep a draw."""

import time
import zlib
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unigo.checks import whole_number
from unigo.data.graphs import as_adjacency
from unigo.datasets.corpus import CONTENTS, Corpus, graph_file, load_graph, runs_file
from unigo.datasets.grid import RULE_SETTINGS, GraphSetting, graph_settings
from unigo.dynamics.communities import communities
from unigo.dynamics.outcomes import outcome
from unigo.dynamics.rule import Rule
from unigo.dynamics.simulation import sweep
from unigo.dynamics.streams import Stream
from unigo.parallel import Workers, run_jobs
from unigo.storage import atomic, load_arrays, require_same_settings, save_arrays

SIMULATED_STEPS = 200
STORED_ROWS = 100
SLOWER_THAN = 80  # steps to converge, for a run to pass the filter
ER_SHARE = 0.03  # ER graphs are 70 times denser; this share gives Table 4's mean edge count


def synthesise(
    folder: str | PathLike[str],
    *,
    sizes: Sequence[int] = (500, 1000, 2000, 3000),
    repeats: int = 5,
    keep: int = 3878,
    seed: int = 0,
    workers: Workers = -1,
) -> Corpus:
    """Build UniSyn in `folder`, or finish a build that was stopped. The defaults are the paper's.

    The result does not depend on `workers`, a number of processes or a Dask address.
    """
    folder = Path(folder).expanduser().absolute()
    settings: dict[str, Any] = {
        "sizes": [whole_number("a size", size, least=10) for size in sizes],
        "repeats": whole_number("repeats", repeats),
        "keep": whole_number("keep", keep),
        "seed": whole_number("seed", seed, least=0),
    }
    header = folder / "settings.safetensors"
    if header.exists():
        require_same_settings(folder, load_arrays(header)[1], settings)
    else:
        save_arrays(header, {}, settings)
    if not (folder / "index.csv").exists():
        index = _build(folder, graph_settings(sizes, repeats), keep, seed, workers)
        with atomic(folder / "index.csv") as scratch:  # last, as the sign of a whole corpus
            index.to_csv(scratch, index=False)
    return Corpus(folder)


def _build(
    folder: Path, graphs: Sequence[GraphSetting], keep: int, seed: int, workers: Workers
) -> pd.DataFrame:
    """Store the graphs and the kept runs, and return a row for every run of the grid."""
    jobs = [(folder, number, graph, seed) for number, graph in enumerate(graphs)]
    index = pd.concat(run_jobs(_run_grid, jobs, workers, "grid"), ignore_index=True)

    rng = np.random.default_rng(seed)
    index["part"] = split_by_graph(graphs, rng)[index.graph]
    index["survives"] = (index.converged_at > SLOWER_THAN) | index.converged_at.isna()
    index["kept"] = index.index.isin(draw_evenly(index[index.survives], keep, rng))

    kept_settings = index[index.kept].groupby("graph").setting
    jobs_to_store = [(folder, number, kept.tolist(), seed) for number, kept in kept_settings]
    checksums = run_jobs(_store, jobs_to_store, workers, "kept runs")
    columns = [f"{content}_crc32" for content in CONTENTS]
    index[columns] = 0
    index.loc[index.kept, columns] = np.vstack(checksums)
    return index


def split_by_graph(graphs: Sequence[GraphSetting], rng: np.random.Generator) -> np.ndarray:
    """Each graph's part: 70% train, 10% validation and 20% test, for each kind of graph alike."""
    table = pd.DataFrame(graphs).assign(order=rng.random(len(graphs)))
    by_kind = table.groupby("kind").order
    position = (by_kind.rank() - 0.5) / by_kind.transform("size")
    return np.array(["train", "validation", "test"])[np.searchsorted([0.7, 0.8], position)]


def draw_evenly(survivors: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.Index:
    """Draw from the families in turn, so that each gets an equal share, or all that it has."""
    shuffled = survivors.iloc[rng.permutation(len(survivors))]

    def take_turns(runs: pd.DataFrame, count: int) -> pd.DataFrame:
        turn = runs.groupby("family").cumcount()
        return runs.iloc[np.argsort(turn.to_numpy(), kind="stable")[:count]]

    dense = take_turns(shuffled[shuffled.kind == "ER"], round(ER_SHARE * count))
    return take_turns(pd.concat([dense, shuffled[shuffled.kind != "ER"]]), count).index


def _seed(seed: int, graph: int) -> int:
    return int(np.random.SeedSequence([seed, graph]).generate_state(1)[0])


def _run(
    adjacency: sparse.csr_array, labels: np.ndarray, settings: Iterable[int], steps: int, seed: int
) -> tuple[list[Rule], np.ndarray]:
    """A setting's run is the same whichever others run beside it."""
    numbers = list(settings)
    rules = [RULE_SETTINGS[n].draw(labels, Stream.CONFIDENCE.generator(seed, n)) for n in numbers]
    return rules, sweep(adjacency, rules, steps, seed=seed, streams=numbers)


def _run_grid(folder: Path, number: int, graph: GraphSetting, seed: int) -> pd.DataFrame:
    """Store one graph, with the outcome of every setting on it."""
    path = graph_file(folder, number)
    seed = _seed(seed, number)
    if not path.exists():
        adjacency, _ = as_adjacency(graph.draw(seed))
        began = time.perf_counter()
        labels = communities(adjacency, seed=seed)
        simulation_began = time.perf_counter()
        _, runs = _run(adjacency, labels, range(len(RULE_SETTINGS)), SIMULATED_STEPS, seed)
        outcomes = [outcome(run) for run in runs]
        seconds = {
            "communities": simulation_began - began,
            "simulation": time.perf_counter() - simulation_began,
        }
        arrays = {
            "indptr": adjacency.indptr.astype(np.int32),
            "indices": adjacency.indices.astype(np.int32),
            "communities": labels,
        }
        save_arrays(path, arrays, {"outcomes": outcomes, "seconds": seconds})
    arrays, about = load_arrays(path)
    runs_table = pd.DataFrame(RULE_SETTINGS).rename_axis("setting").reset_index()
    ends = pd.DataFrame(about["outcomes"], columns=["converged_at", "state"])
    return runs_table.join(ends.astype({"converged_at": float})).assign(
        graph=number, **graph._asdict(), edges=len(arrays["indices"]) // 2
    )


def _store(folder: Path, number: int, settings: list[int], seed: int) -> np.ndarray:
    """Run the kept settings again, which is cheaper than to store all; return their checksums."""
    paths = [runs_file(folder, number, content) for content in CONTENTS]
    adjacency, labels = load_graph(folder, number)
    rules, runs = _run(adjacency, labels, settings, STORED_ROWS - 1, _seed(seed, number))
    confidence = np.array([np.full(len(labels), rule.confidence) for rule in rules], np.float32)
    for path, array in zip(paths, (confidence, runs), strict=True):
        with atomic(path) as scratch:
            np.save(scratch, array)
    return np.array([[zlib.crc32(run) for run in array] for array in (confidence, runs)]).T
