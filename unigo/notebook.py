"""What every notebook does first: check its parameters, and find a folder for its results."""

import ast
import difflib
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unigo.data.panel import Panel
from unigo.datasets.corpus import Corpus
from unigo.datasets.named import load
from unigo.datasets.synthesis import synthesise
from unigo.plots.style import use_style
from unigo.reading.cells import save_csv
from unigo.reading.reader import read
from unigo.storage import atomic, environment

# A preset in params/ sizes all the notebooks at once, so each meets names that only others use.
PRESET_NAMES = set(
    """
    preset datasets seeds origins corpus trials updates long_updates batch_edges posts_training
    off_grid_runs real_updates resamples ablations ablation_seeds posts_ablation stance_model
    measure_stance
    """.split()
)


def runs_folder() -> Path:
    """`runs/` here, or beside `notebooks/`, which is where JupyterLab starts a notebook."""
    here = Path.cwd()
    return (here.parent if here.name == "notebooks" else here) / "runs"


def published(name: str) -> pd.DataFrame:
    """A table from the checkout's figures/ folder."""
    for checkout in runs_folder().parent, Path(__file__).parents[1]:
        if (path := checkout / "figures" / f"{name}.csv").exists():
            return pd.read_csv(path, index_col=0)
    raise FileNotFoundError(f"figures/{name}.csv is missing; run this from the unigo checkout")


def parameters_of(cells: list[str], values: dict[str, Any]) -> dict[str, Any]:
    """A notebook's parameters, from the source of the cells run so far and its variables.

    Papermill only warns of a name that the notebook does not have. Here that is an error.
    """

    def names(cell: str) -> list[str]:
        assignments = [node for node in ast.parse(cell).body if isinstance(node, ast.Assign)]
        return [ast.unparse(node.targets[0]) for node in assignments]

    at = max((i for i, cell in enumerate(cells) if cell.startswith("# Settings")), default=None)
    if at is None:
        raise RuntimeError("run the cell of settings first")
    declared, following = names(cells[at]), cells[at + 1] if at + 1 < len(cells) else ""
    injected = names(following) if following.startswith("# Parameters") else []
    for name in injected:
        if name not in declared and not ("preset" in injected and name in PRESET_NAMES):
            near = difflib.get_close_matches(name, declared, 1)
            hint = f"did you mean {near[0]!r}?" if near else f"it has {', '.join(declared)}"
            raise ValueError(f"this notebook has no parameter {name!r}; {hint}")
    return {name: values[name] for name in declared}


class Run:
    """One run of a notebook, with a folder of its own unless `output` names one."""

    def __init__(self, name: str, output: str | None = None) -> None:
        from IPython import get_ipython

        variables = get_ipython().user_ns
        parameters = parameters_of(variables["In"], variables)
        use_style()
        if output is None:
            home = runs_folder() / name
            home.mkdir(parents=True, exist_ok=True)
            output = tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=home)
        self.folder = Path(output).expanduser()
        parameters.pop("output", None)
        self.note("run", {"parameters": parameters, "environment": environment()})

    def note(self, name: str, facts: dict[str, Any]) -> None:
        with atomic(self.folder / f"{name}.json") as scratch:
            scratch.write_text(json.dumps(facts, indent=2, default=str) + "\n")

    def table(self, name: str, table: pd.DataFrame) -> pd.DataFrame:
        """Save a table as CSV, and return it, rounded, for the notebook to show."""
        is_numbered = table.index.names == [None] and table.index.dtype.kind == "i"
        flat = table if is_numbered else table.reset_index()
        save_csv(flat.rename(columns=str), self.folder / f"{name}.csv", float_format="%.6g")
        return table.round(dict.fromkeys(table.select_dtypes("number"), 3))

    def figure(self, name: str, drawn: Any, table: pd.DataFrame | None = None) -> None:
        """Save the figure of some axes as PNG and PDF, beside the table that it was drawn from."""
        figure = np.ravel(drawn)[0].get_figure(root=True)
        for kind, undated in ("png", {}), ("pdf", {"CreationDate": None}):
            with atomic(self.folder / f"{name}.{kind}") as scratch:
                figure.savefig(scratch, metadata=undated, dpi=200, bbox_inches="tight")
        if table is not None:
            self.table(name, table)


def open_panel(dataset: str | None, edges: Any, opinions: Any, **options: Any) -> Panel:
    """The user's two files, read with `options`, or else a named data set."""
    given = {name: value for name, value in options.items() if value is not None}
    if edges is None and opinions is None:
        if given:
            raise ValueError(
                f"{', '.join(given)} is for your own files; give edges and opinions too"
            )
        return load(dataset or "demo")
    if edges is None or opinions is None or dataset is not None:
        raise ValueError("give either dataset, or both edges and opinions")
    # `papermill -p` passes these as text.
    for name in given.keys() & {"scale", "directed", "dayfirst", "columns"}:
        if isinstance(text := given[name], str):
            try:
                given[name] = ast.literal_eval(text if name == "columns" else text.title())
            except (ValueError, SyntaxError) as error:
                raise ValueError(f"cannot make sense of {name}={text!r}") from error
    return read(str(edges), str(opinions), **given)


def open_corpus(settings: dict[str, Any], workers: int | str) -> Corpus:
    """UniSyn with these settings, built under runs/ if no notebook has built it yet."""
    name = "-".join(f"{key}{value}" for key, value in sorted(settings.items()))
    folder = "".join(c for c in name.replace(", ", "_") if c.isalnum() or c in "-_")
    return synthesise(runs_folder() / "unisyn" / folder, **settings, workers=workers)


def thousandths(scores: pd.DataFrame) -> pd.DataFrame:
    """A table from `evaluate`, with errors in units of 10⁻³ as the paper shows them."""
    errors = scores.columns.intersection(["mse", "mwd", "population_distance", "pinball"])
    return scores.assign(**{name: 1000 * scores[name] for name in errors}).set_index("model")
