"""How tables, published results and mistakes look in a notebook."""

import traceback
from pathlib import Path
from typing import Any

import pandas as pd

from unigo.notebook.places import in_checkout
from unigo.plots.style import use_style

ERRORS = """
    mse mwd population_distance pinball mean_pinball difference difference_lower difference_upper
""".split()


def set_up(shell: Any) -> None:
    use_style()
    pd.set_option("display.html.use_mathjax", False)  # or an id between $ signs would be typeset
    shell.display_formatter.formatters["text/html"].for_type(pd.DataFrame, _with_blanks)
    shell.set_custom_exc((ValueError, TypeError, OSError, ImportError, NameError), _show_briefly)


def _with_blanks(table: pd.DataFrame) -> str:
    limits: dict[str, Any] = {"max_rows": 10 if len(table) > 60 else None, "max_cols": 20}
    return table.to_html(na_rep="", notebook=True, show_dimensions="truncate", **limits)  # type: ignore


def _show_briefly(shell: Any, kind: type, error: Any, trace: Any, tb_offset: Any = None) -> None:
    """Show the package's refusals, and cells run too early, as one line. `%debug` has the rest."""
    files = [Path(frame.filename) for frame in traceback.extract_tb(trace)]
    if any(file.is_relative_to(Path(__file__).parents[1]) for file in files):
        error._render_traceback_ = lambda: [f"{kind.__name__}: {error}"]
    elif kind is NameError:
        error._render_traceback_ = lambda: [f"NameError: {error}; have the cells above been run?"]
    shell.showtraceback((kind, error, trace), tb_offset=tb_offset)


def for_reading(table: pd.DataFrame) -> pd.DataFrame:
    """Rounded, and without empty columns, such as the deviations of a single seed."""
    filled = table.dropna(axis=1, how="all") if len(table) else table
    return filled.round(dict.fromkeys(filled.select_dtypes("number"), 3))


def thousandths(scores: pd.DataFrame) -> pd.DataFrame:
    """A table from `evaluate`, with errors in units of 10⁻³ as the paper shows them."""
    errors = scores.columns.intersection(ERRORS)
    return scores.assign(**{name: 1000 * scores[name] for name in errors}).set_index("model")


def published(name: str, index: int = 1) -> pd.DataFrame:
    """A table from figures/, as "03_pretraining/table_1". Its first `index` columns name rows."""
    return for_reading(pd.read_csv(_published(f"{name}.csv"), index_col=list(range(index))))


def published_figure(name: str, width: int = 600) -> Any:
    """A figure from figures/, as "03_pretraining/table_1"."""
    from IPython.display import Image

    return Image(_published(f"{name}.png").read_bytes(), width=width, alt=f"Published: {name}")


def _published(name: str) -> Path:
    if path := in_checkout(f"figures/{name}"):
        return path
    raise FileNotFoundError(f"figures/{name} is missing; run this from the unigo checkout")
