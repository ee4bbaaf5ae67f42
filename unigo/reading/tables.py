"""Find the table in a file as people save it: its separator, its first row and its columns."""

import csv
import gzip
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

MAX_FILE_BYTES = 4 * 10**9
HEAD_ROWS = 200
SEPARATORS = "\t;|, "  # in order of trust, since commas and spaces also occur inside values

Roles = Mapping[str, Collection[str]]  # what a column is for → the names that it goes by


@dataclass(frozen=True)
class Table:
    """Cells under the row numbers that the user sees. Columns are numbered until one has a name."""

    cells: pd.DataFrame
    origin: str
    skipped: int = 0  # titles, comments and empty rows
    header: list[Any] = field(default_factory=list)

    def error(self, row: Any, problem: str) -> ValueError:
        return ValueError(f"{self.origin}, row {row}: {problem}")

    def refuse(self, bad: Any, column: pd.Series, problem: str) -> None:
        """Raise `problem` at the first of the `bad` cells, if any, with {} as its value."""
        if np.any(bad):
            first = int(np.argmax(bad))
            value = repr(column.iloc[[first]].tolist()[0])
            raise self.error(column.index[first], problem.replace("{}", value))

    def with_header(self) -> "Table":
        """The table with its first row as the header, unless it has a header already."""
        if self.header or self.cells.empty:
            return self
        return replace(self, cells=self.cells.iloc[1:], header=self.cells.iloc[0].tolist())

    def find(self, roles: Roles) -> dict[str, int]:
        """The column for each role that the header names."""
        found = {}
        for role, names in roles.items():
            matches = [i for i, name in enumerate(self.header) if plain(name) in names]
            matches = [i for i in matches if plain(self.header[i]) == role] or matches
            if len(matches) > 1:
                rivals = " and ".join(repr(self.header[i]) for i in matches)
                raise ValueError(
                    f"{self.origin}: columns {rivals} could each be the {role}; "
                    f"choose with columns={{{role!r}: ...}}"
                )
            if matches:
                found[role] = matches[0]
        return found

    def lacks(self, roles: Sequence[str]) -> ValueError:
        return ValueError(
            f"{self.origin}: found no column for the {' or the '.join(roles)} among "
            f"{self.header!r:.200}; rename it, or pass columns={{{roles[0]!r}: 'its name'}}"
        )


def plain(name: Any) -> str:
    """A column name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def with_names(roles: Roles, columns: Mapping[str, str]) -> Roles:
    """`roles`, where the user's own column names take the place of the usual ones."""
    taken = {plain(name) for role, name in columns.items() if role in roles}
    return {
        role: [plain(columns[role])] if role in columns else [n for n in names if n not in taken]
        for role, names in roles.items()
    }


def existing_file(source: Any, content: str) -> Path:
    if not isinstance(source, str | PathLike):
        raise TypeError(f"the {content} must be a path or a DataFrame, got {type(source).__name__}")
    path = Path(source).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"no {content} file at {path.absolute()}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_FILE_BYTES / 1e9:g} GB for one file")
    return path


def load_table(source: Any, content: str, roles: Roles, encoding: str = "utf-8-sig") -> Table:
    """A DataFrame, or a Parquet, Excel or text file, without its titles and empty rows."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, f"the {content} DataFrame")
    path = existing_file(source, content)
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            return _from_frame(pd.read_parquet(path), str(path))
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            sheet = pd.read_excel(path, header=None, dtype=object, na_filter=False).astype(str)
            start = _first_row(sheet.head(HEAD_ROWS).to_numpy().tolist(), roles)
            return _from_text(sheet.iloc[start:], start, str(path))
        return _read_text(path, roles, encoding)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not UTF-8 text; save it as CSV UTF-8, or pass encoding= ({error})"
        ) from error
    except (ValueError, OSError, EOFError, csv.Error, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} cannot be read as a table: {str(error).strip()}") from error


def _from_frame(frame: pd.DataFrame, origin: str) -> Table:
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    is_numbered = list(frame.columns) == list(range(frame.shape[1]))
    cells = frame.set_axis(range(frame.shape[1]), axis=1).dropna(how="all")
    return Table(cells, origin, len(frame) - len(cells), [] if is_numbered else list(frame.columns))


def _read_text(path: Path, roles: Roles, encoding: str) -> Table:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding=encoding) as file:
        lines = list(islice(file, HEAD_ROWS))
        heads = {separator: _split(lines, separator) for separator in SEPARATORS}
        separator = max(SEPARATORS, key=lambda each: _fit(heads[each], roles))
        head = heads[separator]
        start = _first_row(head, roles)
        if start == len(head):
            return Table(pd.DataFrame(), str(path), start)
        file.seek(0)
        for _ in range(start):  # not skiprows=, which a stray quote in a title would derail
            file.readline()
        try:
            cells = pd.read_csv(
                file,
                sep=r"\s+" if separator == " " else separator,
                names=range(max(len(head[start]), _usual_width(head[start:]))),
                dtype=str,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
        except pd.errors.ParserError as error:
            message = re.sub(r"(line|row) (\d+)", lambda m: f"row {int(m[2]) + start}", str(error))
            raise ValueError(f"{message.strip()}; quote values that hold {separator!r}") from error
    return _from_text(cells, start, str(path))


def _from_text(cells: pd.DataFrame, start: int, origin: str) -> Table:
    if cells.empty:
        return Table(pd.DataFrame(), origin, start)
    cells = cells.apply(lambda column: column.str.strip())
    cells.index = pd.RangeIndex(start + 1, start + 1 + len(cells))
    filled = cells != ""
    is_comment = cells[0].str.startswith("# ") & (cells.index > start + 1)
    keep = filled.any(axis=1) & ~is_comment
    cells = cells.loc[keep, filled.any()]
    return Table(cells.set_axis(range(cells.shape[1]), axis=1), origin, start + int((~keep).sum()))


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
    """The number of rows above the table."""
    width = _usual_width(rows)
    headers = [i for i, row in enumerate(rows) if _names_roles(row, roles)]
    if headers:
        return next((i for i in headers if len(rows[i]) == width), headers[0])
    for i, row in enumerate(rows):
        if _is_aside(row) or sum(bool(cell.strip()) for cell in row) < min(2, width):
            continue
        if len(row) == width or (len(row) == width + 1 and not row[-1].strip()):
            return i
        if re.fullmatch(r"[-+\d.,\s]*", row[-1]):  # it ends like data, so it may be data
            raise ValueError(
                f"row {i + 1} has {len(row)} fields and most have {width}; "
                "mend it, or remove it if it is a title"
            )
    return len(rows)
