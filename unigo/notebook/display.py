"""How tables and published results look in a notebook."""

from typing import Any

import pandas as pd

from unigo.notebook.mistakes import explain_mistakes
from unigo.notebook.places import in_checkout
from unigo.plots.style import use_style

ERRORS = """
    mse mwd population_distance pinball mean_pinball difference difference_lower difference_upper
""".split()


def set_up() -> None:
    """Style this notebook's output. Call it above the settings, to explain mistakes in them too."""
    from IPython import get_ipython

    shell: Any = get_ipython()
    use_style()
    pd.set_option("display.html.use_mathjax", False)  # or an id between $ signs would be typeset
    shell.display_formatter.formatters["text/html"].for_type(pd.DataFrame, _with_blanks)
    explain_mistakes(shell)


def _with_blanks(table: pd.DataFrame) -> str:
    limits: dict[str, Any] = {"max_rows": 10 if len(table) > 60 else None, "max_cols": 20}
    return table.to_html(na_rep="", notebook=True, show_dimensions="truncate", **limits)  # type: ignore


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
    path = _published(f"{name}.csv")
    return for_reading(pd.read_csv(path, index_col=list(range(index)))) if path else pd.DataFrame()


def published_figure(name: str, alt: str = "", width: int = 600) -> Any:
    """A figure from figures/, as "03_pretraining/table_1". `alt` says what it shows."""
    from IPython.display import Image

    path = _published(f"{name}.png")
    return Image(path.read_bytes(), width=width, alt=alt or name) if path else None


def _published(name: str) -> Any:
    """A missing file is no error, since the notebook that shows it is also the one to make it."""
    path = in_checkout(f"figures/{name}")
    if path is None:
        print(f"Not published yet: figures/{name}")
    return path
