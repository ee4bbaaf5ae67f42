"""A table as the user sees it: cells under their row numbers, and columns found by their names."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from unigo.data.steps import spelled

Roles = Mapping[str, Collection[str]]  # what a column is for → the names that it goes by
Names = Mapping[str, str | None]  # the same, as the user says; None if there is no such column


@dataclass(frozen=True)
class Table:
    """Columns are numbered. The header is empty until we know that there is one."""

    cells: pd.DataFrame
    origin: str
    skipped: int = 0  # titles, comments and empty rows
    header: list[Any] = field(default_factory=list)
    is_text: bool = False  # or else it came from a DataFrame, whose index may hold labels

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

    def with_header(self) -> "Table":
        """The table with its first row as the header, unless it has a header already."""
        if self.header or self.cells.empty:
            return self
        table = replace(self, cells=self.cells.iloc[1:], header=self.first_row)
        if table.header[-1] == "":
            spilt = table.cells[len(table.header) - 1]
            problem = "{} lies beyond the header's last column; name that column, or quote a value"
            table.refuse(spilt != "", spilt, f"{problem} that holds the separator")
        return table

    def without_empty_rows(self) -> "Table":
        cells = self.cells
        if not self.is_text:
            cells = cells[(cells.notna() & (cells != "")).any(axis=1)]
        return replace(self, cells=cells, skipped=self.skipped + len(self.cells) - len(cells))

    def names(self, roles: Roles) -> set[str]:
        """The roles that the first row names."""
        cells = set(map(plain, self.first_row))
        return {role for role, names in roles.items() if not cells.isdisjoint(names)}

    def find(self, roles: Roles) -> dict[str, int]:
        """The column for each role that the header names. "id" yields to any other name."""
        found, header = {}, list(map(plain, self.header))
        for role, names in roles.items():
            matches = [i for i, name in enumerate(header) if name in names]
            matches = [i for i in matches if header[i] != "id"] or matches
            matches = [i for i in matches if header[i] == role.rpartition("_")[2]] or matches
            if len(matches) > 1:
                rivals = " and ".join(repr(self.header[i]) for i in matches)
                raise self.error(
                    f"columns {rivals} could each be the {role}; "
                    f"choose with columns={{{role!r}: ...}}"
                )
            if matches:
                found[role] = matches[0]
        return found

    def unused(self, found: Mapping[str, int]) -> list[int]:
        return [i for i, name in enumerate(self.header) if plain(name) and i not in found.values()]

    def lacks(self, roles: Sequence[str]) -> ValueError:
        return self.error(
            f"found no column for the {' or the '.join(roles)} among {self.header!r:.200}; "
            f"rename it, or pass columns={{{roles[0]!r}: 'its name'}}"
        )

    def describe(self, found: Mapping[str, int]) -> dict[str, str]:
        """A row for the summary: the roles, and the column that was taken for each."""
        return {", ".join(found): self.headings(found.values())} if found else {}

    def headings(self, columns: Iterable[int]) -> str:
        """Columns by their names or else their numbers. Column -1 is the index."""
        names = [spelled(name) or "the first column" for name in self.header]
        names = [*(names or (f"column {i + 1}" for i in self.cells)), "the row"]
        return ", ".join(names[i] for i in columns if i < len(names))[:200]


def from_frame(frame: pd.DataFrame, origin: str) -> Table:
    """A named index becomes columns, and columns that pandas merely numbered have no header."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    is_numbered = list(frame.columns) == list(range(frame.shape[1]))
    cells = frame.set_axis(range(frame.shape[1]), axis=1)
    return Table(cells, origin, header=[] if is_numbered else list(frame.columns))


def plain(name: Any) -> str:
    """A column name without its case, spaces and punctuation, or pandas's word for none."""
    return re.sub(r"^unnamed: \d+$|[\W_]+", "", str(name).casefold())


def with_names(roles: Roles, columns: Names) -> Roles:
    """`roles`, where the user's own column names, or None, take the place of the usual ones."""
    given = {role: name for role, name in columns.items() if role in roles}
    own = {role: set() if name is None else {plain(name)} for role, name in given.items()}
    return {role: set(names).difference(*own.values()) for role, names in roles.items()} | own
