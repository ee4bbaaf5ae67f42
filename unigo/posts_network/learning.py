"""Train the posts network, on simulated posts alone."""

from pathlib import Path
from typing import Any

from unigo.models.base import Batch
from unigo.models.catalogue import build
from unigo.posts_network.lessons import Lessons
from unigo.posts_network.network import unpack
from unigo.posts_network.slopes import SLOPES
from unigo.training import Schedule, train

PANELS_PER_UPDATE = 24


def learn_from_posts(
    _: None,
    checkpoint: Path,
    panels: int,
    updates: int,
    learning_rate: float = 0.003,
    seed: int = 0,
) -> dict[str, Any]:
    """A job: train from nothing, on a pool of `panels` lessons."""
    lessons = Lessons(panels, seed)
    validation = lessons.held_out(max(1, min(500, panels // 10)))
    evidence = unpack(Batch(validation[:1]).inputs).evidence.shape[1]
    curve = train(
        build("unigo-posts", seed=seed, evidence=evidence, slopes=SLOPES),
        lambda rng: lessons.draw(PANELS_PER_UPDATE, rng),
        validation,
        Schedule(updates, learning_rate, seed=seed),
        checkpoint=checkpoint,
        data=panels,
        progress_bar=False,
    )
    return {"validation": curve.validation.min(), "curve": curve.to_dict("list")}
