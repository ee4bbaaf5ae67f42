"""The default forecast on simulations that no model was trained on. Each `check_` is a job."""

from typing import Any

import numpy as np
import pandas as pd

from unigo import metrics
from unigo.data.panel import Panel
from unigo.datasets.grid import GraphSetting
from unigo.datasets.windows import STEPS_IN, STEPS_OUT
from unigo.dynamics.communities import by_community
from unigo.dynamics.outcomes import outcome
from unigo.dynamics.rule import PerNode, Rule
from unigo.dynamics.simulation import simulate
from unigo.dynamics.streams import Stream
from unigo.experiments.jobs import Jobs, Result
from unigo.experiments.worlds import PLAIN_CASES, plain_case, seen_through, some_graph
from unigo.forecasting.forecast import forecast
from unigo.forecasting.prediction import Past
from unigo.forecasting.rollout import knowing

FAMILIES = ["HK", "HK by node", "HK by community", "HK + noise", "FJ + noise", "FJ + HK + noise"]
STILL_MOVING_AT = 20
MODELS = ["last", "unigo", "unigo-posts", "auto"]
FIRST_SEED = 1000  # the default was designed on other runs than these


def _scores(run: Panel, seen: Panel, true: Rule, origin: int) -> dict[str, float]:
    """MSE × 10⁻³ against the opinions held. The floor knows the rule, and sees every opinion."""
    truth, before = run.values[origin:], seen.until(origin)
    forecasts = {name: forecast(before, len(truth), model=name) for name in MODELS}
    means = {name: each.mean for name, each in forecasts.items()}
    means["floor"] = knowing(true, Past(run.values[:origin], run.adjacency), len(truth)).mean
    errors = {name: 1000 * metrics.mse(mean, truth) for name, mean in means.items()}
    covered = metrics.coverage(*forecasts["auto"].interval(0.9), seen.values[origin:])
    return errors | {"auto's coverage": covered}


def check_complete(_: Any, __: Any, number: int) -> Result:
    """10 steps in and 90 out. Noise-free runs are drawn again until they are still moving."""
    rng = np.random.default_rng([Stream.OFF_GRID.value, number])
    family = FAMILIES[number % len(FAMILIES)]
    while True:
        nodes, seed = int(rng.integers(400, 1800)), int(rng.integers(2**31))
        kind = rng.choice(["BA", "WS", "ER"], p=[0.4, 0.4, 0.2])
        p = rng.uniform(4, 16) / nodes if kind == "ER" else rng.uniform(0.05, 0.35)
        setting = GraphSetting(kind, nodes, int(rng.integers(2, 7)) + 2 * (kind == "WS"), p)
        graph, middle = setting.draw(seed), rng.uniform(0.12, 0.38)
        confidence: PerNode = middle if "HK" in family else np.inf
        if "by" in family:
            draws = rng.uniform(middle - 0.1, middle + 0.1, nodes)
            confidence = draws if "node" in family else by_community(graph, draws[:5].tolist())
        stubbornness, noise = rng.uniform(0.2, 0.75), rng.uniform(0.03, 0.27)
        true = Rule(stubbornness * ("FJ" in family), confidence, noise * ("noise" in family))
        run = simulate(graph, true, STEPS_IN + STEPS_OUT - 1, seed=seed)
        if (outcome(run).converged_at or np.inf) > STILL_MOVING_AT:
            name = "complete, noisy" if "noise" in family else "complete, noise-free"
            return {"runs": name, "scores": _scores(run, run, true, STEPS_IN)}


def gappy_run(number: int) -> tuple[Panel, Panel, Rule]:
    """A run of 60 steps, how it was seen, and its rule. Every other one is slow."""
    seed = FIRST_SEED + number
    rng = Stream.WORLDS.generator(seed, 5)
    self_weight = np.exp(rng.uniform(2.5, 5)) if number % 2 else 1
    stubbornness, noise = rng.uniform([0.02, 0.01], [0.3, 0.06]) * rng.integers(2, size=2)
    true = Rule(stubbornness, rng.uniform(0.15, 0.45), noise, 0, self_weight)
    run = simulate(some_graph(300, seed), true, 59, seed=seed)
    return run, seen_through(run, rng.uniform(0.35, 1), rng.choice([0, 0.03]), seed), true


def check_gappy(_: Any, __: Any, number: int) -> Result:
    """14 steps in and 46 out, with 35% to 100% of the cells seen, and half the time with noise."""
    name = "with gaps, slow" if number % 2 else "with gaps, fast"
    return {"runs": name, "scores": _scores(*gappy_run(number), origin=14)}


def check_plain(_: Any, __: Any, case: str, seed: int) -> Result:
    panel = plain_case(case, FIRST_SEED + seed)
    truth, ahead = panel.values[100:], forecast(panel.until(100), 90)
    lower, upper = (ends.to_numpy() for ends in ahead.interval(0.9))
    scores = {
        "mean at lead 64": ahead.mean.iloc[63].mean(),
        "true mean": truth[63].mean(),
        "coverage at lead 1": metrics.coverage(lower[0], upper[0], truth[0]),
        "coverage at lead 90": metrics.coverage(lower[-1], upper[-1], truth[-1]),
    }
    return {"runs": case, "scores": scores}


def _means(results: list[Result]) -> pd.DataFrame:
    table = pd.DataFrame([each["scores"] for each in results], [each["runs"] for each in results])
    return table.groupby(level=0, sort=False).mean().rename_axis("runs")


def rule_runs(jobs: Jobs, runs: int) -> pd.DataFrame:
    """Mean MSE × 10⁻³ on `runs` complete runs of the rule, and on as many with gaps."""
    grid = [{"number": number} for number in range(runs)]
    return _means(jobs.run(check_complete, grid) + jobs.run(check_gappy, grid))


def plain_cases(jobs: Jobs, seeds: int) -> pd.DataFrame:
    grid = [{"case": case, "seed": seed} for case in PLAIN_CASES for seed in range(seeds)]
    return _means(jobs.run(check_plain, grid))
