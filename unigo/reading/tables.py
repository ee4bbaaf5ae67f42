"""A table as the user sees it: cells under their row numbers, and columns found by their names."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from unigo.data.steps import spelled

Roles = Mapping[str, Collection[str]]  # what a column is for → the names that it goes by
Names = Mapping[str, Any]  # the same, as the user says: a name, a list, or None for no such column
Missing = list[Any] | None  # the user's codes for no answer; [] says that there are none

INDEX = -1  # a DataFrame's index, as a column number
SKIPPED = "titles, comments and empty rows"
# Names that often mean something else. Each yields to the names before it, and to all others.
VAGUE_NAMES = (
    "id pupil student name emailaddress round sweep recordeddate from to head tail i j".split()
)


class Settings(NamedTuple):
    """The arguments of `read`. `words` has the word for each opinion, if answers are in words."""

    names: Names
    missing: Missing
    scale: tuple[float, float] | None
    words: dict[float, str]
    topic: Any
    layout: str | None
    directed: bool | None
    dayfirst: bool | None


@dataclass(frozen=True)
class Table:
    """Columns are numbered. The header is empty until we know that there is one.

    is_text: whether the cells came from text or a sheet, and so the index holds row numbers.
    labels: Stata's or SPSS's value labels, as column → code → label.
    declared: by column, the codes that SPSS marks as no answer.
    notes, read_as: rows for the panel's summary, which all copies of a table share.
    used: the columns that were read, which is shared too.
    """

    cells: pd.DataFrame
    origin: str
    header: list[Any] = field(default_factory=list)
    is_text: bool = False
    labels: dict[int, dict[Any, str]] = field(default_factory=dict)
    declared: dict[int, list[Any]] = field(default_factory=dict)
    notes: Counter = field(default_factory=Counter)
    read_as: dict[str, str] = field(default_factory=dict)
    used: set[Any] = field(default_factory=set)

    @property
    def first_row(self) -> list[Any]:
        """The header, or else what may be one."""
        return self.header or self.cells.head(1).to_numpy().ravel().tolist()

    def error(self, problem: str) -> ValueError:
        return ValueError(f"{self.origin}: {problem}")

    def refuse(self, bad: Any, column: pd.Series, problem: str) -> None:
        """Raise `problem` at the first of the `bad` cells, if any, with {} as its value."""
        if np.any(bad):
            first = int(np.argmax(bad))
            problem = problem.replace("{}", f"{column.iloc[[first]].tolist()[0]!r:.80}")
            raise ValueError(f"{self.origin}, row {column.index[first]}: {problem}")

    def lacks(self, roles: Sequence[str]) -> ValueError:
        return self.error(
            f"found no column for the {' or the '.join(roles)} among {self.first_row!r:.200}; "
            f"rename it, or pass columns={{{roles[0]!r}: 'its name'}}"
        )

    def with_header(self) -> "Table":
        """The table with its first row as the header, unless it has a header already."""
        if self.header or self.cells.empty:
            return self
        table = replace(self, cells=self.cells.iloc[1:], header=self.first_row)
        if table.header[-1] == "":
            last = table.cells[len(table.header) - 1]
            problem = "{} lies beyond the header's last column; name that column, or quote a value"
            table.refuse(last != "", last, f"{problem} that holds the separator")
        return table

    def without_empty_rows(self) -> "Table":
        if self.is_text:  # which lost them when it was loaded
            return self
        is_filled = (self.cells.notna() & (self.cells != "")).any(axis=1)
        self.notes[SKIPPED] += int((~is_filled).sum())
        return replace(self, cells=self.cells[is_filled])

    def names(self, roles: Roles) -> set[str]:
        """The roles that the first row names."""
        cells = set(map(plain, self.first_row))
        return {role for role, names in roles.items() if not cells.isdisjoint(names)}

    def find(self, roles: Roles, taken: Collection[int] = ()) -> dict[str, int]:
        """The column for each role that the header names. No column has two roles."""
        header = [plain(name) if i not in taken else "" for i, name in enumerate(self.header)]
        found: dict[str, int] = {}
        for role, names in roles.items():
            free = [i for i, name in enumerate(header) if name in names and i not in found.values()]
            ranks = {i: _rank(header[i], role) for i in free}
            best = [i for i in free if ranks[i] == min(ranks.values())]
            if len(best) > 1:
                rivals = " and ".join(repr(self.header[i]) for i in best)
                raise self.error(
                    f"columns {rivals} could each be the {role}; "
                    f"choose with columns={{{role!r}: ...}}"
                )
            if best:
                found[role] = best[0]
        return found

    def find_all(self, role: str, names: Sequence[Any]) -> list[int]:
        """The columns that the user lists for one role, in that order."""
        header = list(map(plain, self.header))
        for name in names:
            if header.count(plain(name)) != 1:
                raise self.error(
                    f"columns= lists {name!r} for the {role}, and that is not one column among "
                    f"{self.header!r:.200}"
                )
        return [header.index(plain(name)) for name in names]

    def others(self, used: Collection[Any]) -> list[int]:
        return [i for i in self.cells if i not in used]

    def use(self, what: str, columns: Collection[Any]) -> None:
        """Say in the summary what these columns were taken for."""
        self.used.update(columns)
        self.read_as[what] = self.headings(columns)

    def used_in(self, tables: Iterable["Table"]) -> set[Any]:
        """The columns used by those tables that are this one again, as when one file holds all."""
        same = [table for table in tables if self.header and table.header == self.header]
        return {i for table in same for i in table.used}

    def headings(self, columns: Iterable[int]) -> str:
        """Columns by their names, or else by their numbers."""
        names = {i: spelled(name) for i, name in enumerate(self.header)} | {INDEX: "the row"}
        return ", ".join(names.get(i) or f"column {i + 1}" for i in columns)


def _rank(name: str, role: str) -> int:
    """The lower, the surer that a column of this name has the role."""
    if name == role.rpartition("_")[2]:
        return -2
    return VAGUE_NAMES.index(name) if name in VAGUE_NAMES else -1


def from_frame(frame: pd.DataFrame, origin: str) -> Table:
    """A named index becomes columns, and columns that pandas merely numbered have no header."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    is_numbered = list(frame.columns) == list(range(frame.shape[1]))
    cells = frame.set_axis(range(frame.shape[1]), axis=1)
    for i in cells.select_dtypes(object, exclude="str"):
        if np.ndarray in map(type, cells[i].dropna().head(1)):  # Parquet's, which == cannot compare
            cells[i] = cells[i].map(list, na_action="ignore")
    return Table(cells, origin, header=[] if is_numbered else list(frame.columns))


def plain(name: Any) -> str:
    """A column name without its case, spaces and punctuation, or pandas's word for none."""
    return re.sub(r"^unnamed: \d+$|[\W_]+", "", str(name).casefold())


def words_in(name: Any) -> list[str]:
    """Those of end_date or endDate."""
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(name))]


def with_names(roles: Roles, columns: Names) -> dict[str, set[str]]:
    """`roles`, where the user's own column names, or None, take the place of the usual ones."""
    own = {
        role: set() if name is None or isinstance(name, list) else {plain(name)}
        for role, name in columns.items()
        if role in roles
    }
    return {role: set(names).difference(*own.values()) for role, names in roles.items()} | own
