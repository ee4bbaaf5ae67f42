"""Small things that several test files make."""

import ast
import json
import linecache
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from types import ModuleType

import networkx as nx
import numpy as np
import pandas as pd

import unigo

ROOT = Path(__file__).parents[1]


def panel_of(values, graph=None, **options):
    """A panel over a steps × nodes array, on a ring unless a graph is given."""
    values = np.array(values, dtype=float)
    graph = nx.cycle_graph(values.shape[1]) if graph is None else graph
    adjacency = unigo.simulate(graph, unigo.Rule(), 0).adjacency
    times, nodes = map(pd.RangeIndex, values.shape)
    return unigo.Panel(values, adjacency, nodes, times, **options)


def noisy_posts(steps=40, nodes=30, observed=0.5, seed=0):
    rng = np.random.default_rng(seed)
    values = (rng.uniform(0.2, 0.8, nodes) + rng.normal(0, 0.08, (steps, nodes))).clip(0, 1)
    return np.where(rng.random(values.shape) < observed, values, np.nan)


def as_notebook(source, module=None):
    """Run code as a notebook's kernel would: in `__main__`, with its source at hand."""
    module = module or ModuleType("__main__")
    file = f"<cell {hash(source)}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), vars(module))
    return module


@cache
def definitions(name):
    """A notebook's settings, imports, functions and CONSTANTS, without running its experiment."""
    kept = []
    for cell in json.loads((ROOT / "notebooks" / f"{name}.ipynb").read_text("utf-8"))["cells"]:
        is_settings = cell["metadata"].get("tags") == ["parameters"]
        for node in ast.parse("".join(cell["source"])).body if cell["cell_type"] == "code" else []:
            is_constant = isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).isupper()
            is_code = isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef)
            if is_settings or is_constant or is_code:
                kept.append(ast.unparse(node))
    return as_notebook("\n".join(kept))


def wait_until(is_ready, seconds=120):
    deadline = time.monotonic() + seconds
    while not is_ready():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def kill_when(code, is_ready):
    """Run Python code in another process, and kill it without warning once it is under way."""
    with subprocess.Popen([sys.executable, "-c", code], cwd=ROOT) as process:
        try:
            wait_until(lambda: is_ready() or process.poll() is not None)
            assert process.poll() is None, "it ended before it could be killed"
        finally:
            process.kill()
