"""Load a table from a file of any format, or from a DataFrame."""

import gzip
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from unigo.reading.cells import text_of
from unigo.reading.delimited import HEAD_ROWS, read_delimited, rows_above_table, tidy
from unigo.reading.tables import Roles, Table, from_frame

MAX_FILE_BYTES = 4 * 10**9
DEFAULT_ENCODING = "utf-8-sig"
PARQUET = ".parquet", ".pq"
SPSS = ".sav", ".zsav"
WORKBOOKS = ".xlsx", ".xlsm"
BINARY = ".dta", *PARQUET, *SPSS, *WORKBOOKS
SPSS_EPOCH = pd.Timestamp("1582-10-14").as_unit("s")
SPSS_PERIODS = "MOYR", "QYR", "WKYR"  # formats of dates that pyreadstat leaves as seconds


@contextmanager
def opened(source: Any, content: str, encoding: str) -> Iterator[tuple[Path, str, TextIO]]:
    """A file's path, its suffix and its text. Whatever fails in reading it names the file."""
    if not isinstance(source, str | PathLike):
        raise TypeError(f"the {content} must be a path or a DataFrame, got {type(source).__name__}")
    path = Path(source).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"no {content} file at {path.absolute()}{_near_match(path)}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_FILE_BYTES / 1e9:g} GB for one file")
    opener: Callable[..., Any] = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding) as file:
            yield path, Path(path.name.lower().removesuffix(".gz")).suffix, file
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding.upper().removesuffix('-SIG')} text; save it as CSV UTF-8, or "
            f"name each file's encoding, as in encoding=('utf-8', 'cp1252') ({error})"
        ) from error
    except Exception as error:  # each format's library has errors of its own
        raise ValueError(f"{path} cannot be read: {str(error).strip()}") from error


def _near_match(path: Path) -> str:
    beside = {each.name.lower(): each.name for each in path.parent.glob("*") if each.is_file()}
    matches = get_close_matches(path.name.lower(), beside, n=1, cutoff=0.65)
    return f"; did you mean {beside[matches[0]]!r}?" if matches else ""


def load_table(source: Any, content: str, roles: Roles, encoding: str = DEFAULT_ENCODING) -> Table:
    """A DataFrame, an array or a file, without its titles and empty rows."""
    if isinstance(source, pd.DataFrame | np.ndarray):
        return from_frame(pd.DataFrame(source), f"the {content} DataFrame")
    with opened(source, content, encoding) as (path, suffix, file):
        if suffix in PARQUET:  # nullable integers keep long ids exact among blanks
            return from_frame(pd.read_parquet(path, dtype_backend="numpy_nullable"), str(path))
        if suffix in SPSS:
            return _read_spss(path)
        if suffix == ".dta":
            return _read_stata(path, "latin-1" if encoding == DEFAULT_ENCODING else encoding)
        if suffix in WORKBOOKS:
            return _read_workbook(path, roles, content)
        if suffix in (".jsonl", ".ndjson", ".json"):
            return from_frame(_read_json(file.read()), str(path))
        return read_delimited(file, roles, str(path))


def _read_spss(path: Path) -> Table:
    import pyreadstat

    meta: Any
    frame, meta = pyreadstat.read_sav(path, user_missing=True)
    declared = {}
    for i, name in enumerate(frame):
        if ranges := meta.missing_ranges.get(name):
            codes = frame[name].dropna().unique()
            declared[i] = [c for c in codes for each in ranges if each["lo"] <= c <= each["hi"]]
        is_period = meta.original_variable_types[name].startswith(SPSS_PERIODS)
        if is_period and pd.api.types.is_float_dtype(frame[name]):
            frame[name] = SPSS_EPOCH + pd.to_timedelta(frame[name].round().astype("Int64"), "s")
    labels = {frame.columns.get_loc(name): own for name, own in meta.variable_value_labels.items()}
    return replace(_from_rows(frame, path), labels=labels, declared=declared)


def _read_stata(path: Path, encoding: str) -> Table:
    """pandas converts all of Stata's dates, and pyreadstat alone says whose labels are whose."""
    import pyreadstat

    with path.open("rb") as file:
        is_old = not re.search(b"<release>(118|119|12)", file.read(40))

    def decoded(text: Any) -> Any:
        """Stata 13 and earlier do not record their encoding, so it is taken for Latin-1."""
        return text.encode("latin-1").decode(encoding) if is_old and isinstance(text, str) else text

    frame = pd.read_stata(path, convert_categoricals=False)
    for name in frame.select_dtypes(["object", "str"]):
        frame[name] = frame[name].map(decoded)
    _, meta = pyreadstat.read_dta(path, metadataonly=True, encoding="latin1" if is_old else None)
    labels = {
        meta.column_names.index(name): {code: decoded(label) for code, label in own.items()}
        for name, own in meta.variable_value_labels.items()
    }
    return replace(_from_rows(frame.rename(columns=decoded), path), labels=labels)


def _from_rows(frame: pd.DataFrame, path: Path) -> Table:
    return from_frame(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), str(path))


def _read_json(text: str) -> pd.DataFrame:
    """JSON lines or a JSON array. `pd.read_json` would round long ids in a column with blanks."""
    if text.lstrip().startswith("["):
        records = dict(enumerate(json.loads(text), 1))
    else:
        records = {}
        for number, line in enumerate(text.split("\n"), 1):
            try:
                if line.strip():
                    records[number] = json.loads(line)
            except json.JSONDecodeError as error:
                raise ValueError(f"line {number} is not a whole JSON record: {error.msg}") from None
    frame = pd.DataFrame(list(records.values()), list(records), dtype=object)
    return frame.apply(lambda column: column if list in map(type, column) else text_of(column))


def _read_workbook(path: Path, roles: Roles, content: str) -> Table:
    with pd.ExcelFile(path) as workbook:
        sheet = pd.read_excel(workbook, header=None, dtype=object, na_filter=False)
        other_sheets = workbook.sheet_names[1:]
    sheet = sheet.apply(_as_shown)
    start = rows_above_table(sheet.head(HEAD_ROWS).to_numpy().tolist(), roles)
    table = tidy(sheet.iloc[start:], start, str(path))
    table.read_as[f"sheets not used for the {content}"] = ", ".join(other_sheets)
    return table


def _as_shown(column: pd.Series) -> pd.Series:
    """A sheet's column as text. Long numbers that it held as floats show that they are rounded."""
    long = [cell for cell in column if isinstance(cell, int) and cell >= 10**15]
    if long and all(float(cell) == cell for cell in long):
        column = column.replace({cell: f"{cell:.15e}" for cell in long})
    return column.astype(str).fillna("")  # pandas gives NaN for an error such as #DIV/0!
