"""Data sets by name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import signature

import numpy as np

from unigo.checks import choose
from unigo.data.panel import Panel
from unigo.datasets import sources
from unigo.dynamics.rule import Rule
from unigo.dynamics.simulation import simulate


def demo() -> Panel:
    """Simulated: 300 users in three circles drift into camps, and post now and then, noisily."""
    import networkx as nx

    rng = np.random.default_rng(0)
    graph = nx.planted_partition_graph(3, 100, p_in=0.07, p_out=0.002, seed=0)
    start = (np.repeat([0.3, 0.55, 0.72], 100) + rng.normal(0, 0.17, 300)).clip(0, 1)
    rule = Rule(confidence=0.25, noise=0.03, self_weight=150)
    run = simulate(graph, rule, steps=119, initial=start, seed=0)
    posts = (run.values + rng.normal(0, 0.05, run.values.shape)).clip(0, 1)
    is_posted = rng.random(posts.shape) < rng.beta(2, 4, 300)
    return replace(run, values=np.where(is_posted, 2 * posts - 1, np.nan), scale=(-1.0, 1.0))


DATA_SETS: dict[str, Callable[..., Panel]] = {
    "demo": demo,
    "delhi": sources.delhi,
    "us-election": sources.us_election,
    "un-votes": sources.un_votes,
    "reddit": sources.reddit,
    "us-senate": sources.us_senate,
    "us-masks": sources.us_masks,
    "swiss-communes": sources.swiss_communes,
    "clinicians": sources.clinicians,
    "clinicians-control": partial(sources.clinicians, control=True),
    "crowds": sources.crowds,
    "crowds-control": partial(sources.crowds, control=True),
    "glasgow": sources.glasgow,
}


def load(name: str, *, topic: str | None = None) -> Panel:
    """Load "demo" (simulated; needs no network) or a real data set from docs/data-sets.md.

    Real data is downloaded once, or read from the folder that the variable UNIGO_DATA names.
    topic: for "glasgow", which has "alcohol" (the default), "tobacco" and "cannabis".
    """
    make = choose("data set", name, DATA_SETS)
    if topic is None:
        return replace(make(), name="demo (simulated)" if name == "demo" else name)
    if "topic" not in signature(make).parameters:
        raise ValueError(f"{name} has only one topic; leave topic= out")
    return replace(make(topic=topic), name=f"{name} ({topic})")
