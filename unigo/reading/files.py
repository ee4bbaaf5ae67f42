"""Find the table in a file as people save it: its format, its separator and its first row."""

import csv
import gzip
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from unigo.reading.cells import FORMULA, text_of
from unigo.reading.tables import Roles, Table, from_frame, plain

MAX_FILE_BYTES = 4 * 10**9
HEAD_ROWS = 200
CHUNK = 30_000  # rows that are Python strings at one time
SEPARATORS = "\t;|, "  # in order of trust, since commas and spaces also occur inside values

# Nullable integers keep long ids exact among blanks. Survey answers are read as their codes.
_PARQUET = partial(pd.read_parquet, dtype_backend="numpy_nullable")
_SPSS = partial(pd.read_spss, convert_categoricals=False)
_STATA = partial(pd.read_stata, convert_categoricals=False)
BINARY = {".parquet": _PARQUET, ".pq": _PARQUET, ".sav": _SPSS, ".zsav": _SPSS, ".dta": _STATA}
WORKBOOKS = ".xlsx", ".xlsm"


@contextmanager
def opened(source: Any, content: str, encoding: str) -> Iterator[tuple[Path, str, TextIO]]:
    """A file's path, its suffix and its text. Whatever fails in reading it names the file."""
    if not isinstance(source, str | PathLike):
        raise TypeError(f"the {content} must be a path or a DataFrame, got {type(source).__name__}")
    path = Path(source).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"no {content} file at {path.absolute()}")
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


def load_table(source: Any, content: str, roles: Roles, encoding: str = "utf-8-sig") -> Table:
    """A DataFrame, an array or a file, without its titles and empty rows."""
    if isinstance(source, pd.DataFrame | np.ndarray):
        return from_frame(pd.DataFrame(source), f"the {content} DataFrame")
    with opened(source, content, encoding) as (path, suffix, file):
        if suffix in BINARY:
            return from_frame(BINARY[suffix](path), str(path))
        if suffix in (".jsonl", ".ndjson", ".json"):
            return from_frame(_records(file.read()), str(path))
        if suffix in WORKBOOKS:
            sheet = pd.read_excel(path, header=None, dtype=object, na_filter=False).apply(_shown)
            start = _first_row(sheet.head(HEAD_ROWS).to_numpy().tolist(), roles)
            return _tidy(sheet.iloc[start:], start, str(path))
        return _read_text(file, roles, str(path))


def _records(text: str) -> pd.DataFrame:
    """JSON lines or a JSON array. `pd.read_json` would round long ids in a column with blanks."""
    lines = (line for line in text.split("\n") if line.strip())
    rows = json.loads(text) if text.lstrip().startswith("[") else list(map(json.loads, lines))
    return pd.DataFrame(rows, range(1, len(rows) + 1), dtype=object).apply(text_of)


def _shown(column: pd.Series) -> pd.Series:
    """A sheet's column as text. Long numbers that it held as floats show that they are rounded."""
    long = [cell for cell in column if isinstance(cell, int) and cell >= 10**15]
    if long and all(float(cell) == cell for cell in long):
        column = column.replace({cell: f"{cell:.15e}" for cell in long})
    return column.astype(str).fillna("")  # pandas gives NaN for an error such as #DIV/0!


def _read_text(file: TextIO, roles: Roles, origin: str) -> Table:
    lines = list(islice(file, HEAD_ROWS))
    heads = {separator: _split(lines, separator) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda each: _fit(heads[each], roles))
    head = heads[separator]
    start = _first_row(head, roles)
    if start == len(head):
        return Table(pd.DataFrame(), origin, start)
    file.seek(0)
    for _ in range(start):  # not skiprows=, which a stray quote in a title would derail
        file.readline()
    width = max(len(head[start]), _usual_width(head[start:]))
    cells = _parse(file, separator, width, start)
    is_quoted = all(line.startswith('"') for line in lines[start : start + 2])
    if len(head[start]) == width - 1 and is_quoted and cells[0].iloc[1:].is_unique:
        cells.iloc[0] = ["", *cells.iloc[0, :-1]]  # R gives its row names no heading
    table = _tidy(cells, start, origin)
    for line in lines[:start]:  # SNAP's header is a comment
        names = re.split(r"[\s,;|]+", line.strip("#% \t\n"))
        is_header = len(names) == table.cells.shape[1] and _names_roles(names, roles)
        if is_header and not _names_roles(head[start], roles):
            return replace(table, header=names)
    return table


def _parse(file: TextIO, separator: str, width: int, start: int) -> pd.DataFrame:
    """The rest of the file as text cells, every row of it or none."""
    options = {"dtype": str, "na_filter": False, "skip_blank_lines": False, "chunksize": CHUNK}
    sep = r"\s+" if separator == " " else separator
    fix = f"quote values that hold {separator!r} or a quotation mark"
    try:  # with a spare column, since pandas 3.0 cuts a long row short if it begins a chunk
        chunks = pd.read_csv(
            file, sep=sep, names=range(width + 1), skipinitialspace=True, **options
        )
        cells = pd.concat(chunks, ignore_index=True)
    except pd.errors.ParserError as error:
        if not (place := re.search(r"(line|row) (\d+)", str(error))):
            raise
        row = int(place[2]) + start + (place[1] == "row")
        raise ValueError(f"row {row} has too many fields, or never ends; {fix}") from error
    if (is_long := cells.pop(width) != "").any():
        raise ValueError(f"row {is_long.argmax() + start + 1} has over {width} fields; {fix}")
    long = pd.concat(cells[i][cells[i].str.contains("\n", regex=False)] for i in cells)
    parts = long.str.replace(", ", "").str.count(re.escape(separator))  # less the commas of prose
    if len(long) and (parts >= long.str.count("\n+") * (width - 1)).all():
        raise ValueError(
            f"a quotation mark in row {long.index.min() + start + 1} swallows the rows after it; "
            "remove it, or quote that value and double the marks inside"
        )
    return cells


def _tidy(cells: pd.DataFrame, start: int, origin: str) -> Table:
    """Text cells without padding, `save_csv`'s apostrophes, comments, or empty rows and columns."""
    if cells.empty:
        return Table(pd.DataFrame(), origin, start)
    for i in cells:
        cells[i] = cells[i].str.strip()
        if cells[i].str.startswith("'").any():
            cells[i] = cells[i].str.replace(f"^'({FORMULA})", r"\1", regex=True).str.strip()
    cells.index = pd.RangeIndex(start + 1, start + 1 + len(cells))
    filled = cells != ""
    is_comment = cells[0].str.match("# |```") & (cells.index > start + 1)
    keep = filled.any(axis=1) & ~is_comment
    cells = cells.loc[keep, filled[keep].any()]
    cells = cells.set_axis(range(cells.shape[1]), axis=1)
    return Table(cells, origin, start + int((~keep).sum()), is_text=True)


def _split(lines: list[str], separator: str) -> list[list[str]]:
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    return [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]


def _is_aside(row: list[str]) -> bool:
    """Whether a row is empty or a comment. A hashtag or a percentage may begin a true row."""
    return not "".join(row).strip() or bool(re.match(r"[#%]+(\s|$)", row[0]))


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in reversed(rows) if not _is_aside(row))
    return widths.most_common(1)[0][0] if widths else 0


def _names_roles(row: list[str], roles: Roles) -> bool:
    """Whether a row is a header. Prose that is split at its spaces is not one."""
    names = {plain(cell) for cell in row}
    known = sum(not names.isdisjoint(each) for each in roles.values())
    return known >= 2 and row[0].strip() not in ("#", "%")


def _fit(rows: list[list[str]], roles: Roles) -> tuple[bool, bool]:
    """How well a separator suits the rows: it gives the table a header, or an even width."""
    width = _usual_width(rows)
    body = [row for row in rows if not _is_aside(row)]
    even = float(np.mean([len(row) == width for row in body])) if width > 1 else 0
    return any(_names_roles(row, roles) and len(row) >= width > 1 for row in rows), even > 0.4


def _first_row(rows: list[list[str]], roles: Roles) -> int:
    """The number of rows above the table. Its header may lack a cell above R's row names."""
    width = _usual_width(rows)
    headers = [i for i, row in enumerate(rows) if _names_roles(row, roles)]
    if headers:
        return next((i for i in headers if len(rows[i]) == width), headers[0])
    for i, row in enumerate(rows):
        if _is_aside(row) or sum(bool(cell.strip()) for cell in row) < min(2, width):
            continue
        if len(row) == width or (len(row) == width + 1 and not row[-1].strip()):
            return i
        stems = {re.sub(r"\d+", "", cell) for cell in row}
        row_names = [each[0] for each in rows[i + 1 : i + 3] if each]
        if len(row) == width - 1 and (row[:2] == row_names or (len(stems) == 1 and stems != {""})):
            return i
        if re.fullmatch(r"[-+\d.,\s]*", row[-1]):  # it ends like data, so it may be data
            raise ValueError(
                f"row {i + 1} has {len(row)} fields and most have {width}; "
                "mend it, or remove it if it is a title"
            )
    return len(rows)
