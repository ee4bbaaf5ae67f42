"""The data that notebooks open."""

from inspect import signature
from pathlib import Path
from typing import Any

from unigo.data.panel import Panel
from unigo.datasets.corpus import Corpus
from unigo.datasets.named import load
from unigo.datasets.synthesis import synthesise
from unigo.notebook.places import runs_folder
from unigo.reading.reader import read

# The settings that choose a panel, by kind: a data set's name, and every argument of `read`.
DATA: dict[str, type] = (
    {"dataset": str}
    | dict.fromkeys(signature(read).parameters, object)
    | {"edges": Path, "opinions": Path, "people": Path}
    | {"scale": list, "answers": list, "missing": list, "columns": dict}
    | {"directed": bool, "dayfirst": bool, "topic": str}
)


def open_panel(dataset: str | None, edges: Any, opinions: Any, **options: Any) -> Panel:
    """The user's two files, read with `options`, or else a named data set."""
    given = {name: value for name, value in options.items() if value is not None}
    if edges is None and opinions is None:
        topic = given.pop("topic", None) if dataset else None
        if given:
            raise ValueError(
                f"{', '.join(given)} is for your own files; give edges and opinions too"
            )
        return load(dataset or "demo", topic=topic)
    if opinions is None or dataset is not None:
        raise ValueError("give either dataset, or your own opinions and, if you have any, edges")
    return read(edges, opinions, **given)


def open_corpus(settings: dict[str, Any], workers: int | str) -> Corpus:
    """UniSyn with these settings, built under runs/ if no notebook has built it yet."""
    name = "-".join(f"{key}{value}" for key, value in sorted(settings.items()))
    folder = "".join(c for c in name.replace(", ", "_") if c.isalnum() or c in "-_")
    return synthesise(runs_folder() / "unisyn" / folder, **settings, workers=workers)
