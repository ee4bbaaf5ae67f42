"""Turn a table's columns into numbers and ids, and write ids back as harmless text."""

from os import PathLike

import numpy as np
import pandas as pd

from unigo.reading.tables import Table
from unigo.storage import atomic

BLANKS = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "."]
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def is_number(cell: object) -> bool:
    """Whether a cell holds a number or is blank, in either decimal style."""
    text = str(cell).strip().lower().replace(",", ".").replace("−", "-")
    return text in BLANKS or bool(pd.Series([text]).str.fullmatch(NUMBER).iloc[0])


def numbers(table: Table, column: pd.Series, role: str) -> np.ndarray:
    """A column as floats, with NaN for blanks."""
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        text = column.astype(str).fillna("").str.strip().str.replace("−", "-")
        commas = text[text.str.contains(",", regex=False)]
        if len(commas) and commas.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all():
            problem = f"the comma in the {role} {{}} may mark decimals or thousands; use a point"
            table.refuse([True], commas, f"{problem} for decimals and nothing for thousands")
        text = text.str.replace(",", ".", regex=False)
        is_valid = text.str.fullmatch(NUMBER)
        is_blank = text[~is_valid].str.lower().isin(BLANKS)
        problem = f"the {role} {{}} is not a number; correct it, or leave the cell empty"
        table.refuse(~is_blank, column[~is_valid], problem)
        values = text.where(is_valid).astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    table.refuse(np.isinf(values), column, f"the {role} {{}} is not finite; correct it")
    return values


def filled(table: Table, column: pd.Series, role: str) -> pd.Series:
    """A column that must have no blanks."""
    is_blank = column.isna() | (column == "")
    table.refuse(is_blank, column, f"the {role} is blank; fill it in, or remove the row")
    return column


def ids(table: Table, column: pd.Series, role: str) -> pd.Series:
    """A column of ids. Whole floats become integers, since one blank cell makes pandas use them."""
    column = filled(table, column, role)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(column.dtype.categories.dtype)
    if pd.api.types.is_float_dtype(column) and (column % 1 == 0).all():
        problem = f"the {role} {{}} is a float too long to be exact; read the ids as text"
        table.refuse(column.abs() > 2**53, column, problem)
        return column.astype(np.int64)
    return column.infer_objects()


def as_text(labels: pd.Index) -> pd.Index:
    """Labels that a spreadsheet will not run: what may start a formula gets an apostrophe first."""
    text = labels.astype(str)
    is_formula = text.str.match(r"\s*[=+\-@]|[\t\r]") & ~text.str.fullmatch(NUMBER)
    return text.where(~is_formula, "'" + text)


def save_csv(table: pd.DataFrame, path: str | PathLike[str], **options: object) -> None:
    """Write a table without its index, whole or not at all, with its text made safe."""
    texts = table.select_dtypes(["object", "str"]).columns
    safe = table.assign(**{name: as_text(pd.Index(table[name])) for name in texts})
    with atomic(path) as scratch:
        safe.to_csv(scratch, index=False, **options)
