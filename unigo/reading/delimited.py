"""Find the table in text as people save it: its separator, its first row and its header."""

import csv
import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import TextIO

import pandas as pd

from unigo.reading.cells import FORMULA
from unigo.reading.tables import SKIPPED, Roles, Table, plain

HEAD_ROWS = 200
CHUNK = 30_000  # rows that are Python strings at one time
SEPARATORS = "\t;|, "  # in order of trust, since commas and spaces also occur inside values

Rows = list[list[str]]


def read_delimited(file: TextIO, roles: Roles, origin: str) -> Table:
    lines = list(islice(file, HEAD_ROWS))
    heads = {separator: _split(lines, separator) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda each: _suitability(heads[each], roles))
    head = heads[separator]
    start = rows_above_table(head, roles)
    if start == len(head):
        return Table(pd.DataFrame(), origin)

    file.seek(0)
    for _ in range(start):  # not skiprows=, which a stray quote in a title would derail
        file.readline()
    width = max(len(head[start]), _usual_width(head[start:]))
    cells = _parse(file, separator, width, start)
    is_quoted = all(line.startswith('"') for line in lines[start : start + 2])
    lacks_a_heading = len(head[start]) == width - 1
    if lacks_a_heading and is_quoted and cells[0].iloc[1:].is_unique:  # as R writes row names
        cells.iloc[0] = ["", *cells.iloc[0, :-1]]
    table = tidy(cells, start, origin)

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

    multiline = pd.concat(cells[i][cells[i].str.contains("\n", regex=False)] for i in cells)
    without_prose = multiline.str.replace(", ", "")
    separators = without_prose.str.count(re.escape(separator))
    in_whole_rows = multiline.str.count("\n+") * (width - 1)
    if len(multiline) and (separators >= in_whole_rows).all():
        raise ValueError(
            f"a quotation mark in row {multiline.index.min() + start + 1} swallows the rows after "
            "it; remove it, or quote that value and double the marks inside"
        )
    return cells


def tidy(cells: pd.DataFrame, start: int, origin: str) -> Table:
    """Text cells without padding, `save_csv`'s apostrophes, comments, or empty rows and columns."""
    if cells.empty:
        return Table(pd.DataFrame(), origin)
    for i in cells:
        cells[i] = cells[i].str.strip()
        if cells[i].str.startswith("'").any():
            cells[i] = cells[i].str.replace(f"^'({FORMULA})", r"\1", regex=True).str.strip()
    cells.index = pd.RangeIndex(start + 1, start + 1 + len(cells))
    is_filled = cells != ""
    is_comment = cells[0].str.match("# |```") & (cells.index > start + 1)
    is_kept = is_filled.any(axis=1) & ~is_comment
    is_kept.iloc[1 : _header_rows(cells)] = False
    has_values = is_filled[is_kept].any()
    cells = cells.loc[is_kept, has_values]
    cells = cells.set_axis(range(cells.shape[1]), axis=1)
    notes = Counter({SKIPPED: start + int((~is_kept).sum())})
    return Table(cells, origin, is_text=True, notes=notes)


def _header_rows(cells: pd.DataFrame) -> int:
    """Qualtrics follows its header with a row of questions and, in text, a row of import ids."""
    rows = cells.head(3).to_numpy().tolist()
    for i, row in enumerate(rows):
        if any(cell.startswith('{"ImportId"') for cell in row):
            return i + 1
    has_questions = len(rows) > 1 and {"Response ID", "Start Date"}.intersection(rows[1])
    return 2 if has_questions else 1


def rows_above_table(rows: Rows, roles: Roles) -> int:
    """The number of titles and comments. The header may lack a cell above R's row names."""
    width = _usual_width(rows)
    headers = [i for i, row in enumerate(rows) if _names_roles(row, roles)]
    if headers:
        return next((i for i in headers if len(rows[i]) >= width), headers[0])
    for i, row in enumerate(rows):
        filled = sum(bool(cell.strip()) for cell in row)
        if _is_aside(row) or filled < min(2, width):
            continue
        ends_in_separator = len(row) == width + 1 and not row[-1].strip()
        if len(row) == width or ends_in_separator:
            return i
        stems = {re.sub(r"\d+", "", cell) for cell in row}
        is_numbered = len(stems) == 1 and stems != {""}
        row_names = [each[0] for each in rows[i + 1 : i + 3] if each]
        if len(row) == width - 1 and (is_numbered or row[:2] == row_names):
            return i
        if re.fullmatch(r"[-+\d.,\s]*", row[-1]):  # it ends like data, so it may be data
            raise ValueError(
                f"row {i + 1} has {len(row)} fields and most have {width}; "
                "mend it, or remove it if it is a title"
            )
    return len(rows)


def _split(lines: list[str], separator: str) -> Rows:
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    return [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]


def _suitability(rows: Rows, roles: Roles) -> tuple[bool, bool]:
    """Whether a separator gives the table a header, and whether it gives it an even width."""
    width = _usual_width(rows)
    has_header = any(_names_roles(row, roles) and len(row) >= width > 1 for row in rows)
    widths = [len(row) for row in rows if not _is_aside(row)]
    is_even = width > 1 and widths.count(width) > 0.4 * len(widths)
    return has_header, is_even


def _usual_width(rows: Rows) -> int:
    widths = Counter(len(row) for row in reversed(rows) if not _is_aside(row))
    return widths.most_common(1)[0][0] if widths else 0


def _is_aside(row: list[str]) -> bool:
    """Whether a row is empty or a comment. A hashtag or a percentage may begin a true row."""
    return not "".join(row).strip() or bool(re.match(r"[#%]+(\s|$)", row[0]))


def _names_roles(row: list[str], roles: Roles) -> bool:
    """Whether a row is a header. One letter may be an id, and split prose is no header."""
    names = {plain(cell) for cell in row} - {"i", "j"}
    known = sum(not names.isdisjoint(each) for each in roles.values())
    return known >= 2 and row[0].strip() not in ("#", "%")
