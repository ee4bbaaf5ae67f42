"""What codes stand for: an id, an answer, or no answer. Each one left out is counted by name."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from unigo.reading.cells import are_numbers, as_numbers, filled, ids, text_of
from unigo.reading.tables import Missing, Table

NO_ANSWER = (
    "(i )?(do ?n[o']?t|does ?n[o']?t) know|dk|refus(ed|al|e)|(refused?|declined?) to (answer|say)|"
    "declined|(i )?(prefer|would rather|rather) not( to)? (say|answer)|can ?[n']o?t (say|choose)|"
    "no (answer|response|data)|non-?response|n[/.]?a|not (answered|applicable|ascertained|"
    "asked|known|present|stated)|did not answer|does not apply|inap(plicable)?|skip(ped)?|unknown|"
    "missing( value| data)?|absent|weiss nicht|keine angabe|ne sait pas|no sabe|weet niet"
)
NOBODY = r"nobody|no[ -]?one|none|no (\w+ )?(friend|nomination)s?( named)?|not named"


def folded(cells: Any) -> pd.Series:
    """Words without what varies between exports: case, runs of spaces and curly apostrophes."""
    text = text_of(cells).str.replace("’", "'").str.replace("\xa0", " ")
    return text.str.replace(r"\s+", " ", regex=True).str.casefold()


def is_listed(cells: Any, missing: Missing) -> np.ndarray:
    """Which cells hold one of the user's codes, as a number or in words."""
    cells = pd.Series(cells)
    if not missing:
        return np.zeros(len(cells), bool)
    codes = as_numbers(pd.Series(missing, dtype=object))
    found = np.isin(as_numbers(cells), codes)
    if np.isnan(codes).any():
        found |= folded(cells).isin(folded(missing)).to_numpy()
    return found


def is_stray_code(cells: Any, missing: Missing) -> np.ndarray:
    """Which cells hold one of the user's codes, and lie apart from the other numbers.

    99 may mean no answer in a survey that also has a pupil 99 among 160, or an age of 99.
    """
    is_code = is_listed(cells, missing)
    if not is_code.any():
        return is_code
    values = as_numbers(cells)
    others = values[~is_code & ~np.isnan(values)]
    if not len(others):
        return is_code
    lowest = others.min() - 1 if others.min() >= 1 else others.min()
    highest = others.max()
    while highest + 1 in values[is_code]:
        highest += 1
    return is_code & ~((lowest <= values) & (values <= highest))


def leave_out(table: Table, column: pd.Series, is_code: Any, what: str) -> pd.Series:
    """The column with blanks for some codes, which the summary will count."""
    if not np.any(is_code):
        return column
    labels = table.labels.get(column.name, {})
    for code, count in column[np.asarray(is_code)].value_counts().items():
        name = str(code).removesuffix(".0") + (f" ({labels[code]})" if code in labels else "")
        table.notes[f"{what} coded {name} left out"] += count
    if pd.api.types.is_integer_dtype(column):  # as floats, long ids would be rounded
        column = column.astype("Int64")
    return column.mask(np.asarray(is_code))


def decoded(
    table: Table, i: int, what: str, missing: Missing, answers: Missing = None
) -> tuple[pd.Series, dict[Any, str]]:
    """A column with blanks for no answer, and the labels of its other codes.

    A code is no answer if SPSS declares it missing or its label says so, unless `answers` has it.
    """
    column = table.cells[i]
    labels = table.labels.get(i, {})
    if not labels and i not in table.declared:
        return column, {}
    words = folded(list(labels.values()))
    pattern = f"{NO_ANSWER}|{NOBODY}" if what == "ids" else NO_ANSWER
    # As in "98. Don't know / refused (volunteered)".
    is_gap = words.str.fullmatch(rf"[-\d\W]*({pattern})(\s*([/,;:(\[.-]| or ).*|\W*)")
    gaps = {*compress(labels, is_gap | is_listed(words, missing)), *table.declared.get(i, [])}
    gaps -= set(compress(labels, is_listed(words, answers)))
    others = {code: label for code, label in labels.items() if code not in gaps}
    return leave_out(table, column, column.isin(gaps), what), others


def answered(table: Table, i: int, missing: Missing, what: str) -> pd.Series:
    """A column of weights, times or attributes, with blanks where it has a code for no answer."""
    column, labels = decoded(table, i, what, missing)
    if labels and what in ("weights", "times"):
        table.read_as[f"labels of {what} not used"] = table.headings([i])
    return leave_out(table, column, is_stray_code(column, missing), what)


def in_labels(column: pd.Series, labels: dict[Any, str]) -> pd.Series:
    """A column as text, with each code's label in its place."""
    text = text_of(column).str.removesuffix(".0")
    return text_of(column.map(labels).astype(object).fillna(text)).mask(text == "")


def labelled_ids(table: Table, i: int, role: str, missing: Missing, others: Any = ()) -> pd.Series:
    """A column of ids, with gaps for nobody. Value labels are the ids, if there are any.

    Where `others`, the ids that these should match, are all numbers and the labels are words,
    the codes are the ids. A labelled target who is not among them is then a code for nobody.
    """
    if role != "target":
        filled(table, table.cells[i], role)
    column, names = decoded(table, i, "ids", missing)
    if names:
        gaps = set(compress(names, is_stray_code(list(names), missing)))
        others = pd.Series(list(others), dtype=object).dropna()
        if len(others) and are_numbers(others) and not are_numbers(list(names.values())):
            gaps |= set(names).difference(as_numbers(others)) if role == "target" else set()
            names = {}
        column = leave_out(table, column, column.isin(gaps), "ids")
    if names:
        named = in_labels(column, names)
        is_shared = column.notna() & named.duplicated() & ~column.duplicated()
        table.refuse(is_shared, named, f"two {role}s are labelled {{}}; label them apart")
        column = named.rename(i)
    column = ids(table, column, role, allow_gaps=True)
    is_empty = column.isin([""])
    return column.mask(is_empty) if is_empty.any() else column
