"""The users' attributes, such as sex, age or class, from a table with a row for each."""

from typing import Any

import numpy as np
import pandas as pd

from unigo.data.panel import first_few
from unigo.reading.cells import are_numbers, as_numbers, ids, is_blank, text_of
from unigo.reading.codes import answered, in_labels, labelled_ids
from unigo.reading.files import load_table
from unigo.reading.headings import is_nomination, questions
from unigo.reading.layouts import OPINION_ROLES
from unigo.reading.tables import INDEX, Missing, Settings, Table, plain, with_names


def read_people(
    source: Any, nodes: pd.Index, others: list[Table], given: Settings, encoding: str
) -> tuple[pd.DataFrame, Table]:
    """The attributes of `nodes`, in their order, and the table that they came from.

    If it is also one of the `others`, which hold the opinions and the ties, its attributes are
    the columns that those left, and that are the same at every wave.
    """
    if isinstance(source, pd.Series):
        source = source.to_frame()
    usual = {*OPINION_ROLES["user"], *with_names(OPINION_ROLES, given.names)["user"]}
    table = load_table(source, "people", {"user": usual}, encoding)
    table = table.with_header() if table.is_text else table
    table = table.without_empty_rows()
    known = pd.Index(nodes.map(str))
    if table.cells.empty:
        raise ValueError(f"{table.origin} holds no people")
    if table.is_text and table.header[0] in known and plain(table.header[0]) not in usual:
        raise table.error("its first row is a person's; start with a header, such as id,sex,age")
    column, users = _users(table, known, usual, given.missing)
    has_user = users.isin(known).to_numpy()
    table.read_as["people left out, with no posts or ties"] = first_few(users[~has_user].unique())
    table.notes["users missing from people"] = int((~known.isin(users)).sum())

    columns = [i for i in table.others([column]) if table.header and plain(table.header[i])]
    if taken := table.used_in(others):
        taken |= {i for waves in questions(table, columns).values() for i in waves}
        columns = [i for i in columns if i not in taken and not is_nomination(table.header[i])]
    attributes = {}
    for i in columns:
        values = _attribute(table, i, given.missing)[has_user]
        by_user = values.groupby(users[has_user].to_numpy())
        differs = values.notna() & (values != by_user.transform("first"))
        if not taken:
            problem = f"this person's {table.header[i]} is {{}}, and differs in an earlier row"
            table.refuse(differs, values, f"{problem}; give each person one row")
        if not differs.any():
            attributes[i] = by_user.first().reindex(known).set_axis(nodes)
    table.used.update([column, *attributes])
    people = pd.DataFrame(attributes, nodes).rename(columns=lambda i: table.header[i])
    if not people.columns.is_unique:
        raise table.error("two of its columns have the same heading; head them apart")
    return people, table


def _users(table: Table, known: pd.Index, usual: set, missing: Missing) -> tuple[int, pd.Series]:
    """The ids, as text, and their column: one that is headed so, or the first, or the index."""
    options = [i for i, name in enumerate(table.header) if plain(name) in usual]
    options = options or list(table.cells)[:1] + ([] if table.is_text else [INDEX])
    index = table.cells.index.to_series()

    def shared(i: int) -> int:
        cells = text_of(index if i == INDEX else table.cells[i]).str.removesuffix(".0")
        return known.isin([*cells, *table.labels.get(i, {}).values()]).sum()

    best = max(options, key=shared)
    if not shared(best):
        raise table.error(
            f"it has none of the panel's users, such as {known[:3].tolist()}; give it a column "
            "`id`, and write the ids the same way in every table"
        )
    if best == INDEX:
        return best, ids(table, index, "user").astype(str)
    return best, labelled_ids(table, best, "user", missing, known).astype(str)


def _attribute(table: Table, i: int, missing: Missing) -> pd.Series:
    """A column as numbers if it holds only those, and otherwise as text or categories."""
    column = answered(table, i, missing, f"{table.header[i]} values")
    labels = table.labels.get(i, {})
    if labels and column.dropna().isin(labels).all():
        column = in_labels(column, labels)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    is_number = pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)
    text = text_of(column)
    if is_number or are_numbers(text):
        values = pd.Series(as_numbers(column), column.index)
        return values.astype(np.int64) if (values % 1 == 0).all() else values
    return text.mask(is_blank(text) & (text.str.lower() != "none"))  # which may be a religion
