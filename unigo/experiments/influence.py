"""Checks of the fitted model on simulated worlds. Each `check_` function is a job."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from unigo.data.graphs import row_normalised
from unigo.data.panel import Panel
from unigo.datasets.named import DATA_SETS, load
from unigo.datasets.windows import carry_forward
from unigo.dynamics.rule import Rule
from unigo.dynamics.simulation import run_rules, simulate
from unigo.dynamics.streams import Stream
from unigo.experiments.jobs import Jobs, Result
from unigo.experiments.worlds import CONFOUNDERS, crowd, seen_through, some_graph
from unigo.fitting.fit import fit
from unigo.fitting.interventions import holding

POST_NOISE = 0.08
FIRST_SEED = 1000  # the fit's allowances were set on other worlds than these
WORLDS = {"none": [], **{name: [name] for name in CONFOUNDERS}, "all four": CONFOUNDERS}


def regression(panel: Panel) -> float:
    """The textbook estimate: the slope of a user's next change on the gap to their neighbours."""
    latest, seen = carry_forward(panel.values, before_first=np.nan), ~np.isnan(panel.values)
    mixing = row_normalised(panel.adjacency)
    with np.errstate(invalid="ignore"):
        gaps = (mixing @ np.nan_to_num(latest).T / (mixing @ ~np.isnan(latest).T)).T - latest
    is_used = seen[1:] & ~np.isnan(gaps[:-1])
    return float(np.polyfit(gaps[:-1][is_used], np.diff(latest, axis=0)[is_used], 1)[0])


def estimates(panels: Sequence[Panel]) -> pd.DataFrame:
    """Each panel's influence with its interval, beside the regression's."""
    rows = {
        panel.name: fit(panel).influence._asdict() | {"regression": regression(panel)}
        for panel in panels
    }
    return pd.DataFrame(rows).T.rename_axis("data")


def some_crowds() -> list[Panel]:
    """With every confounder and an influence of 0 or 0.1, on each kind of graph."""
    return [
        replace(
            seen_through(crowd(CONFOUNDERS, size, seed), 0.5, POST_NOISE, seed),
            name=f"truly {size}, {kind}",
        )
        for size in (0, 0.1)
        for seed, kind in enumerate(["hubs", "small world", "circles"])
    ]


def with_controls(names: Sequence[str]) -> list[Panel]:
    """The named data sets: first each experiment beside its control, and then the rest."""
    experiments = [name for name in names if f"{name}-control" in DATA_SETS]
    paired = [each for name in experiments for each in (name, f"{name}-control")]
    return [load(name) for name in dict.fromkeys([*paired, *names])]


def check_world(
    _: Any, __: Any, confounders: list[str], influence: float, seed: int, sharing: int = 1
) -> Result:
    panel = seen_through(crowd(confounders, influence, seed, sharing), 0.5, POST_NOISE, seed)
    return estimates([panel]).iloc[0].to_dict()


def check_rule(_: Any, __: Any, seed: int, is_clean: bool = False) -> Result:
    """Whether each range holds the truth, and by how much each value errs, 30 steps into a run."""
    rng = Stream.WORLDS.generator(seed, 2)
    truth = {
        "stubbornness": rng.uniform(0.02, 0.6) * (rng.random() < 0.7),
        "confidence": rng.uniform(0.12, 0.45) if rng.random() < 0.75 else np.inf,
        "noise": rng.uniform(0.02, 0.2) * (rng.random() < 0.7),
        "self_weight": rng.choice([1, np.exp(rng.uniform(1, 4.5))]),
    }
    observed, noise = (1, 0) if is_clean else (rng.uniform(0.25, 1), rng.choice([0, 0.05]))
    found = fit(
        seen_through(
            simulate(some_graph(300, seed), Rule(**truth), 29, seed=seed), observed, noise, seed
        )
    )
    held = {name: bool(low <= truth[name] <= high) for name, (low, high) in found.ranges.items()}
    errors = [
        abs(min(np.mean(getattr(found.rule, n)), 1) - min(truth[n], 1)) for n in list(truth)[:3]
    ]
    return {"held": held, "error": float(max(errors))}


def check_what_if(_: Any, __: Any, seed: int) -> Result:
    """The change in the mean after ten hubs are held at 1 for 30 steps: foretold, and true."""
    rng = Stream.WORLDS.generator(seed, 3)
    confidence = rng.uniform(0.3, 0.6) if rng.random() < 0.3 else np.inf
    rule = Rule(
        rng.uniform(0.01, 0.2), confidence, rng.uniform(0.02, 0.1), 0, np.exp(rng.uniform(1.5, 4.3))
    )
    run = simulate(some_graph(300, 3 * seed), rule, 59, seed=seed)
    is_hub = np.argsort(np.argsort(-run.adjacency.sum(axis=1))) < 10
    effect = fit(seen_through(run, 0.4, POST_NOISE, seed)).what_if(
        30, hold=dict.fromkeys(run.nodes[is_hub], 1)
    )

    def end(rule: Rule, values: np.ndarray) -> float:
        runs = run_rules(
            run.adjacency, run.nodes, [rule] * 64, 30, values[-1], anchors=values[0], seed=seed + 1
        )
        return float(runs[:, -1].mean())

    truth = end(holding(rule, is_hub), np.where(is_hub, 1, run.values)) - end(rule, run.values)
    last = effect.population().query("measure == 'mean'").iloc[-1]
    return last[["value", "lower", "upper"]].to_dict() | {"truth": truth}


def world_table(jobs: Jobs, seeds: int) -> pd.DataFrame:
    """For each kind of world, with no influence and with 0.1. The last is a harsher one."""
    kinds = {name: {"confounders": each} for name, each in WORLDS.items()}
    kinds["all four, shared over three hops"] = {"confounders": CONFOUNDERS, "sharing": 3}  # type: ignore[dict-item]
    grid = [
        {
            "world": name,
            "settings": kind | {"influence": influence, "seed": FIRST_SEED + seeds * number + seed},
        }
        for number, (name, kind) in enumerate(kinds.items())
        for influence in (0, 0.1)
        for seed in range(seeds)
    ]
    runs = pd.DataFrame(jobs.run(check_world, [each["settings"] for each in grid]))  # type: ignore[misc]
    runs = runs.assign(
        world=[each["world"] for each in grid], found=runs.lower > 0, error=(runs.value - 0.1).abs()
    )
    runs = pd.concat([runs, runs[runs.world.isin(WORLDS)].assign(world="the first six together")])
    none, some = (runs[runs.influence == size].groupby("world", sort=False) for size in (0, 0.1))
    return pd.DataFrame(
        {
            "no influence: regression": none.regression.mean(),
            "no influence: fit": none.value.mean(),
            "no influence: false alarms": none.found.mean(),
            "influence 0.1: found": some.found.mean(),
            "influence 0.1: mean error": some.error.mean(),
        }
    )


def rule_table(jobs: Jobs, runs: int) -> pd.DataFrame:
    """How often ranges hold the truth, and how well what-ifs do."""
    grid = [{"seed": FIRST_SEED + seed} for seed in range(runs)]
    held = pd.DataFrame(result["held"] for result in jobs.run(check_rule, grid))
    clean = pd.DataFrame(jobs.run(check_rule, [each | {"is_clean": True} for each in grid[::2]]))
    effects = pd.DataFrame(jobs.run(check_what_if, grid[::2]))
    facts = {
        **held.mean().add_prefix("the 95% range holds the true "),
        "all four ranges hold at once": held.all(axis=1).mean(),
        "clean runs: stubbornness, confidence and noise all within 0.02": (
            clean.error <= 0.02
        ).mean(),
        "what-if: within 25% of the true effect": (
            (effects.value / effects.truth - 1).abs() <= 0.25
        ).mean(),
        "what-if: the 90% interval holds it": effects.truth.between(
            effects.lower, effects.upper
        ).mean(),
    }
    return pd.Series(facts).rename_axis("check").to_frame("share of runs")
