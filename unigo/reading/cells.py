"""Turn a table's columns into numbers and ids, and write ids back as harmless text."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from unigo.reading.tables import Table
from unigo.storage import atomic

BLANK = r"|na|n/a|nan|null|none|[-.]|#(?:n/a|div/0!|value!|ref!|name\?|num!|null!)"
NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"


def text_of(cells: Any) -> pd.Series:
    return pd.Series(cells).astype(str).fillna("").str.strip()


def is_blank(cells: Any) -> pd.Series:
    """Which cells are empty, or say so."""
    return text_of(cells).str.fullmatch(BLANK, case=False)


def as_numbers(cells: Any) -> np.ndarray:
    """Cells as floats, in either decimal style, with NaN for all that is no number."""
    cells = pd.Series(cells)
    if not pd.api.types.is_numeric_dtype(cells):
        text = text_of(cells).str.replace("−", "-").str.replace(",", ".")
        cells = text.where(text.str.fullmatch(NUMBER)).astype("float64[pyarrow]")
    return cells.to_numpy(float, na_value=np.nan)


def are_numbers(cells: Any) -> bool:
    """Whether each cell holds a number or is blank."""
    return bool(is_blank(pd.Series(cells)[np.isnan(as_numbers(cells))]).all())


def numbers(
    table: Table, column: pd.Series, role: str, fix: str = "correct it, or leave the cell empty"
) -> np.ndarray:
    """A column as floats, with NaN for blanks."""
    values = as_numbers(column)
    if not pd.api.types.is_numeric_dtype(column):
        others = column[np.isnan(values)]
        table.refuse(~is_blank(others), others, f"the {role} {{}} is not a number; {fix}")
        text = text_of(column)
        commas = text[text.str.contains(",", regex=False)]
        if len(commas) and commas.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all():
            problem = f"the comma in the {role} {{}} may mark decimals or thousands; use a point"
            table.refuse([True], commas, f"{problem} for decimals and nothing for thousands")
    table.refuse(np.isinf(values), column, f"the {role} {{}} is not finite; correct it")
    return values


def filled(table: Table, column: pd.Series, role: str) -> pd.Series:
    """A column that must have no blanks."""
    is_empty = column.isna() | (column == "")
    table.refuse(is_empty, column, f"the {role} is blank; fill it in, or remove the row")
    return column


def ids(table: Table, column: pd.Series, role: str, allow_gaps: bool = False) -> pd.Series:
    """A column of ids. Whole floats become integers, since one blank cell makes pandas use them."""
    if column.dtype == object:
        is_list = column.map(type).isin([list, set])
        table.refuse(is_list, column, f"the {role} {{}} is a list; give each id a row of its own")
    if column.dtype == object or isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
        column = column.convert_dtypes() if column.hasnans else column.infer_objects()
    if not allow_gaps:
        filled(table, column, role)
    problem = f"the {role} {{}} is a long number that was rounded; save and read the ids as text"
    if pd.api.types.is_float_dtype(column) and (column.dropna() % 1 == 0).all():
        table.refuse(np.spacing(np.abs(column.fillna(0).to_numpy())) > 1, column, problem)
        return column.astype("Int64" if column.hasnans else np.int64)
    if isinstance(column.dtype, pd.StringDtype):
        some = column[column.str.contains("+", regex=False, na=False)]
        table.refuse(some.str.fullmatch(r"\d(?:[.,]\d+)?[eE]\+\d\d"), some, problem)
    return column


def as_text(labels: pd.Index) -> pd.Index:
    """Labels that a spreadsheet will not run: what may start a formula gets an apostrophe first."""
    text = labels.astype(str)
    return text.where(~text.str.match(FORMULA) | text.str.fullmatch(NUMBER), "'" + text)


def save_csv(table: pd.DataFrame, path: str | PathLike[str], **options: object) -> None:
    """Write a table without its index, whole or not at all, with its text made safe."""
    texts = table.select_dtypes(["object", "str"]).columns
    safe = table.assign(**{name: as_text(pd.Index(table[name])) for name in texts})
    with atomic(path) as scratch:
        safe.to_csv(scratch, index=False, **options)
