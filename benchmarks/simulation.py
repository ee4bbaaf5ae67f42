"""Time `sweep` and `simulate` against vectorised NumPy and Seldon: python benchmarks/simulation.py

Each side's time is the best of several repeats, after a warm-up whose results must agree.
"""

import contextlib
import ctypes
import logging
import os
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse

import unigo

STEPS = 100


def best_time(work, repeats=5):
    return min(timeit.repeat(work, number=1, repeat=repeats))


def numpy_sweep(matrix, rules, steps, start):
    """The fastest NumPy form that we found: float32, a run at a time so that it stays in cache."""
    matrix = sparse.csr_array(matrix + sparse.eye_array(len(start)))  # each node hears itself
    degrees, rows = np.diff(matrix.indptr), matrix.indptr[:-1].astype(np.intp)
    neighbours = matrix.indices.astype(np.intp)
    rng = np.random.default_rng(0)
    out = np.empty((len(rules), steps + 1, len(start)), np.float32)
    out[:, 0] = start
    for run, rule in zip(out, rules, strict=True):
        for step in range(steps):
            others = run[step].take(neighbours)
            heard = (np.abs(others - run[step].repeat(degrees)) <= rule.confidence).astype("f4")
            x = np.add.reduceat(heard * others, rows) / np.add.reduceat(heard, rows)
            if rule.stubbornness:
                x = rule.stubbornness * run[0] + (1 - rule.stubbornness) * x
            if rule.noise:
                x = np.clip(x + rule.noise * (rng.random(len(x), np.float32) - 0.5), 0, 1)
            run[step + 1] = x
    return out


@contextlib.contextmanager
def silenced():
    """Seldon's C++ prints its settings to file descriptor 1."""
    saved = os.dup(1)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            ctypes.CDLL(None).fflush(None)
            os.dup2(saved, 1)
            os.close(saved)


def seldon_seconds_per_step(matrix, start):
    """The difference between two run lengths, so that its set-up and output do not count."""
    import pyseldonlib

    logging.disable(logging.INFO)
    matrix = sparse.csr_array(matrix + sparse.eye_array(len(start)))
    with tempfile.TemporaryDirectory() as folder:
        network = Path(folder, "network.txt")
        rows = np.split(matrix.indices, matrix.indptr[1:-1])
        lines = ([i, len(r), *r, *[1 / len(r)] * len(r)] for i, r in enumerate(rows))
        network.write_text("\n".join(", ".join(map(str, line)) for line in lines))

        def run(steps):
            settings = pyseldonlib.Other_Settings(output_initial=False)
            model = pyseldonlib.DeGroot_Model(
                steps, convergence_tol=0.0, network_file=str(network), other_settings=settings
            )
            for node, opinion in enumerate(start):
                model.set_agent_opinion(node, opinion)
            output = str(Path(tempfile.mkdtemp(dir=folder), "out"))
            return best_time(partial(model.run, output), 1), model.agent_opinion()

        with silenced():
            after_five = run(5)[1]
            short, long = (min(run(steps)[0] for _ in range(5)) for steps in (100, 2100))
    ours = unigo.simulate(matrix, unigo.Rule(), 5, initial=start).values[-1]
    np.testing.assert_allclose(after_five, ours, atol=1e-5)
    return (long - short) / 2000


def against_numpy(matrix, rules, ours, repeats):
    start = np.random.default_rng(0).random(matrix.shape[0])
    check = [unigo.Rule(stubbornness=0.3, confidence=0.25)]
    gaps = numpy_sweep(matrix, check, 1, start) - unigo.sweep(matrix, check, 1, initial=start)
    assert np.abs(gaps).mean() < 1e-5
    ours(steps=1, initial=start)
    return (
        best_time(partial(ours, steps=STEPS, initial=start), 2 * repeats + 1),
        best_time(partial(numpy_sweep, matrix, rules, STEPS, start), repeats),
    )


def random_graph(size):
    """Mean degree 8, made without networkx, which takes too long at a million nodes."""
    ends = np.random.default_rng(0).integers(size, size=(2, 4 * size))
    ends = ends[:, ends[0] != ends[1]]
    matrix = sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(size, size))
    return ((matrix + matrix.T) > 0).astype(float)


def measure():
    graphs = {
        "BA(2000, 4)": nx.to_scipy_sparse_array(nx.barabasi_albert_graph(2000, 4, seed=0)),
        "ER(1000, 0.2)": nx.to_scipy_sparse_array(nx.gnp_random_graph(1000, 0.2, seed=0)),
    }
    draws = np.random.default_rng(0).uniform([0.3, 0.1, 0.05], [0.7, 0.4, 0.25], (96, 3))
    noisy = [unigo.Rule(*draw) for draw in draws.tolist()]
    for (name, matrix), target in zip(graphs.items(), (15, 60), strict=True):
        times = against_numpy(matrix, noisy, partial(unigo.sweep, matrix, noisy), 3)
        yield f"sweep, 96 noisy FJ+HK rules, {name}", "NumPy", *times, target
    for name, matrix in graphs.items():
        start = np.random.default_rng(0).random(matrix.shape[0])
        ours = best_time(partial(unigo.sweep, matrix, [unigo.Rule()] * 96, STEPS, initial=start))
        peer = 96 * STEPS * seldon_seconds_per_step(matrix, start)
        yield f"sweep, 96 DeGroot runs, {name}", "Seldon", ours, peer, 2
    rule = unigo.Rule(confidence=0.25)
    for size in (1_000, 10_000, 100_000, 1_000_000):
        matrix = random_graph(size)
        repeats = max(1, min(20, 300_000 // size))
        times = against_numpy(matrix, [rule], partial(unigo.simulate, matrix, rule), repeats)
        yield f"simulate, one HK run, {size:,} nodes", "NumPy", *times, 3 if size < 10**5 else 8


if __name__ == "__main__":
    table = pd.DataFrame(measure(), columns=["work", "peer", "ours_s", "peer_s", "target"])
    table.insert(4, "ratio", table.peer_s / table.ours_s)
    table.to_csv(sys.stdout, index=False, float_format="%.4g")
