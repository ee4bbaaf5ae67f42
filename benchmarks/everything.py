"""Time every public function and notebook: python benchmarks/everything.py [part ...]

The parts are functions, targets, notebooks, busy and labeller. Each job runs in a process of its
own, after a small warm-up call, and its peak memory includes its input.
"""

import contextlib
import os
import runpy
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy import sparse

import unigo

ROOT = Path(__file__).parents[1]
RULE = unigo.Rule(0.3, 0.25, 0.1)


@dataclass(frozen=True)
class World:
    """A graph with hubs, whose ties have one end drawn by a power law, and a run of RULE on it."""

    nodes: int = 2_000
    steps: int = 100
    ties: int = 5  # for each node
    timed: bool = False  # whether each tie starts at a step of its own

    @cached_property
    def edges(self):
        rng = np.random.default_rng(0)
        ends = (self.nodes * rng.random((2, self.ties * self.nodes)) ** [[1], [4]]).astype(int)
        table = pd.DataFrame({"source": ends[0], "target": ends[1]}).query("source != target")
        return table.assign(time=rng.integers(self.steps, size=len(table))) if self.timed else table

    def matrix(self, until=np.inf):
        edges = self.edges[self.edges.time <= until] if self.timed else self.edges
        ends = edges.source, edges.target
        matrix = sparse.csr_array((np.ones(len(edges)), ends), shape=(self.nodes, self.nodes))
        return (matrix + matrix.T).sign()

    def graph(self):
        """As `simulate` takes it: with timed ties, ten graphs by step."""
        starts = range(0, self.steps, self.steps // 10)
        return {step: self.matrix(step) for step in starts} if self.timed else self.matrix()

    def run(self, observed=0.3):
        panel = unigo.simulate(self.graph(), RULE, self.steps - 1)
        for row, rng in zip(panel.values, np.random.default_rng(0).spawn(self.steps), strict=True):
            row[rng.random(len(row)) >= observed] = np.nan
        return panel

    def write(self, observed, edges, opinions):
        self.edges.to_csv(edges, index=False)
        self.run(observed).opinions.stack().dropna().rename("opinion").round(6).to_csv(opinions)


SIZES = {
    "usual": World(),
    "10 × users": World(nodes=20_000),
    "10 × steps": World(steps=1_000),
    "timed ties": World(timed=True),
    "10 × timed ties": World(ties=50, timed=True),
}


def reading(world, observed=0.3):
    folder = tempfile.TemporaryDirectory()
    files = Path(folder.name, "edges.csv"), Path(folder.name, "posts.csv")
    in_child(world.write, observed, *files)  # so that writing does not set the peak
    return lambda keep_alive=folder: unigo.read(*files)


def scoring(metric, world):
    truth = world.run().values
    return partial(metric, np.nan_to_num(truth[::-1]), truth)


def drawing(world):
    from unigo import plots

    forecast = unigo.forecast(world.run(), 25)
    drawings = (
        forecast.plot,
        partial(plots.posts, forecast.panel),
        partial(plots.network, forecast.panel),
    )
    return lambda: [
        draw().figure.canvas.draw() for draw in (*drawings, lambda: plots.users(forecast)[0])
    ]


def saving(world):
    folder, forecast = tempfile.TemporaryDirectory(), unigo.forecast(world.run(), 25)
    return lambda: forecast.to_csv(Path(folder.name, "forecast.csv"))


def stepping_in(panel):
    fit = unigo.fit(panel)
    return lambda: fit.what_if(30, hold={panel.nodes[0]: 1}).population()


def targeting(world):
    return partial(unigo.fit(world.run()).targets, 30, budget=10, towards=1)


def chances(world):
    panel = world.run()
    on_five_points = replace(panel, values=np.round(4 * panel.values) / 4)
    return lambda: unigo.forecast(on_five_points, 25).probabilities()


def selecting(world):
    from unigo import text

    table = world.edges.rename(columns={"source": "user", "target": "reply_to"})
    table = table.assign(time=table.get("time", 0), text="a post")
    return lambda: text.select(text.read_posts(table), off_topic=["football"])


def training(world, model="unigo", updates=50):
    from unigo.datasets.windows import window
    from unigo.models.catalogue import build
    from unigo.training import Schedule, train

    examples = [window(world.run().values, world.matrix(), 10, 100)]
    schedule = Schedule(updates, rounds=1)
    return lambda: train(build(model), lambda _: examples, examples, schedule, progress_bar=False)


def exploring(_):
    definitions = runpy.run_path(ROOT / "tests" / "support.py")["definitions"]
    return partial(definitions("07_opinion_dynamics").draw, "random", 300, 0.1, 0.2, 0.1)


# Each takes a world, prepares the input, and returns the call to time.
FUNCTIONS = {
    "read": reading,
    "simulate": lambda w: partial(unigo.simulate, w.graph(), RULE, w.steps),
    "simulate, Deffuant": lambda w: partial(
        unigo.simulate, w.graph(), unigo.Deffuant(0.3), w.steps
    ),
    "sweep, 96 rules": lambda w: partial(unigo.sweep, w.graph(), [RULE] * 96, w.steps),
    "outcome": lambda w: partial(unigo.outcome, w.run()),
    "communities": lambda w: partial(unigo.communities, w.matrix()),
    "fit": lambda w: partial(unigo.fit, w.run()),
    "fit.opinions": lambda w: unigo.fit(w.run()).estimate.held,
    "fit.leaders": lambda w: partial(unigo.fit(w.run()).leaders, 30),
    "fit.targets": targeting,
    "fit.what_if": lambda w: stepping_in(w.run()),
    "forecast": lambda w: partial(unigo.forecast, w.run()),
    "forecast, complete steps": lambda w: partial(unigo.forecast, w.run(1)),
    "forecast, unigo": lambda w: partial(unigo.forecast, w.run(), model="unigo"),
    "forecast, unigo-gated": lambda w: partial(unigo.forecast, w.run(), model="unigo-gated"),
    "forecast.population": lambda w: unigo.forecast(w.run()).population,
    "forecast.samples, 100": lambda w: partial(unigo.forecast(w.run(), 25).samples, 100),
    "forecast and probabilities": chances,
    "evaluate, 5 origins": lambda w: partial(unigo.evaluate, w.run(), origins=5),
    "mse": partial(scoring, unigo.metrics.mse),
    "mwd": partial(scoring, unigo.metrics.mwd),
    "to_csv": saving,
    "four figures": drawing,
    "text.select": selecting,
    "train, 50 updates": training,
    "train unigo-gated, 5 updates": partial(training, model="unigo-gated", updates=5),
}
DELHI, SMALL = partial(unigo.load, "delhi"), World(50)
LARGE, HUGE = World(100_000), World(10**6, 50)
# The job, its world, and its limits in seconds and GB.
TARGETS = {
    "forecast, delhi": (lambda _: partial(unigo.forecast, DELHI()), SMALL, 0.5, None),
    "evaluate, delhi, every origin": (lambda _: partial(unigo.evaluate, DELHI()), SMALL, 20, None),
    "fit, delhi": (lambda _: partial(unigo.fit, DELHI()), SMALL, 10, None),
    "what-if, delhi": (lambda _: stepping_in(DELHI()), SMALL, 1, None),
    "train, 50 updates of 16,000 nodes": (training, World(16_000), 16, 1.5),
    "explorer redraw": (exploring, SMALL, 0.3, None),
    "read, 10 million posts": (partial(reading, observed=1), LARGE, 20, 3),
    "read, 10 million timed ties": (reading, World(100_000, 20, 100, timed=True), 30, 3),
    "fit, 100,000 × 100": (FUNCTIONS["fit"], LARGE, 180, 4),
    "targets, 100,000 × 100": (targeting, LARGE, 60, 4),
    "forecast, 100,000 × 100": (FUNCTIONS["forecast"], LARGE, 30, 4),
    "forecast, 1,000,000 × 50": (FUNCTIONS["forecast"], HUGE, 120, 8),
    "forecast, 1,000,000 × 50, complete": (FUNCTIONS["forecast, complete steps"], HUGE, 120, 8),
}


def in_child(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def time_call(name, world, repeat_under=0):
    prepare = FUNCTIONS[name] if name in FUNCTIONS else TARGETS[name][0]
    prepare(SMALL)()
    call = prepare(world)
    seconds = timeit.timeit(call, "gc.enable()", number=1)
    if seconds < repeat_under:  # a virtual machine's first touch of memory can swamp a quick call
        seconds = min(seconds, timeit.timeit(call, "gc.enable()", number=1))
    peak = next(
        line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line
    )
    return {"work": name, "seconds": seconds, "GB": int(peak.split()[1]) * 1024 / 1e9}


def time_command(name, *command, env=None):
    """With the memory of all its processes, sampled."""
    with tempfile.TemporaryDirectory() as folder:
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(
            command, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(
                    peak, sum(p.memory_info().rss for p in [process, *process.children(True)])
                )
            time.sleep(0.05)
        assert process.returncode == 0, f"{name} failed"
        return {"work": name, "seconds": time.perf_counter() - began, "GB": peak / 1e9}


def functions():
    for name in FUNCTIONS:
        rows = {size: in_child(time_call, name, world, 2) for size, world in SIZES.items()}
        seconds = {size: row["seconds"] for size, row in rows.items()}
        yield {"work": name} | seconds | {"GB": max(row["GB"] for row in rows.values())}


@contextlib.contextmanager
def others_at_work():
    """Two processes that never rest."""
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
    try:
        yield
    finally:
        for other in others:
            other.kill()


def posts_a_second(precision, one_pass):
    from unigo import text
    from unigo.datasets.sources import local_file
    from unigo.text.classifier import Classifier
    from unigo.text.labelling import _batches

    Classifier.precision = precision
    pile = local_file("stance/feminist_train_text.txt").read_text("utf-8").splitlines()
    tweets = _batches(pile, 64)[0]  # the typical batch of a long job
    labeller = text.ZeroShot("the feminist movement", one_pass=one_pass)
    labeller(tweets[:1])
    return len(tweets) / timeit.timeit(partial(labeller, tweets), number=1)


def labeller():
    """A processor without bfloat16 runs in float32, and so that is timed on any."""
    from unigo.text.classifier import Classifier

    for precision in dict.fromkeys(["float32", Classifier("").precision]):
        speed = partial(in_child, posts_a_second, precision)
        row = {"precision": precision, "one pass": speed(True), "three passes": speed(False)}
        with others_at_work():
            yield row | {"one pass, busy": speed(True)}


def busy():
    world = SIZES["10 × users"]
    for name in "simulate", "sweep, 96 rules", "fit", "forecast", "train, 50 updates":
        alone = in_child(time_call, name, world, 2)["seconds"]
        with others_at_work():
            yield {"work": name, "slowdown": in_child(time_call, name, world, 2)["seconds"] / alone}


def targets():
    first = "import networkx, unigo; unigo.simulate(networkx.path_graph(9), unigo.Rule())"
    example = "import unigo; demo = unigo.load('demo'); unigo.forecast(demo); unigo.fit(demo)"
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"NUMBA_CACHE_DIR": cache}
        for name in "first use", "later use":
            yield time_command(f"forecast and fit, {name}", sys.executable, "-c", example, env=env)
    time_command("warm-up", sys.executable, "-c", first)
    yield time_command("import and first simulate", sys.executable, "-c", first) | {"limit_s": 2}
    yield time_command("make run", "make", "-C", ROOT, "run") | {"limit_s": 15}
    for name, (_, world, seconds, memory) in TARGETS.items():
        yield in_child(time_call, name, world) | {"limit_s": seconds, "limit_GB": memory}


def notebooks():
    papermill, paths = [sys.executable, "-m", "papermill"], sorted(ROOT.glob("notebooks/*.ipynb"))
    for path in paths:
        yield time_command(path.stem, *papermill, path, "out.ipynb")
    for size in "usual", "10 × users", "10 × steps", "10 × timed ties":
        with tempfile.TemporaryDirectory() as folder:
            edges, opinions = f"{folder}/edges.csv", f"{folder}/posts.csv"
            SIZES[size].write(0.3, edges, opinions)
            files = "-p", "edges", edges, "-p", "opinions", opinions
            for path in (path for path in paths if path.stem in ("00_forecast", "09_influence")):
                yield time_command(f"{path.stem}, {size}", *papermill, path, "out.ipynb", *files)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (functions, targets, notebooks, busy, labeller)}
    for part in sys.argv[1:] or parts:
        pd.DataFrame(parts[part]()).to_csv(sys.stdout, index=False, float_format="%.3g")
