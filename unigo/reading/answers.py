"""From answers, as numbers, words or labelled codes, to opinions on a scale."""

import re
from typing import Any

import numpy as np
import pandas as pd

from unigo.data.panel import first_few
from unigo.reading.cells import as_numbers, is_blank, numbers, text_of
from unigo.reading.codes import decoded, folded, in_labels, is_listed, leave_out
from unigo.reading.tables import Settings, Table

USUAL_CODES = "-?([89]|66|77|88|9+[1-9])"


def read_answers(table: Table, columns: list[int], given: Settings) -> tuple[pd.Series, dict]:
    """The opinions in `columns`, row by row, and the word for each opinion that has one."""
    answers, labels = _without_labels(table, columns, given)
    cells = answers[columns[0]]
    if len(columns) > 1:
        cells = pd.Series(answers.to_numpy().ravel(), answers.index.repeat(len(columns)))
    cells = leave_out(table, cells, is_listed(cells, given.missing), "opinions")
    if given.words:
        values = _of_words(table, cells, given.words)
    else:
        fix = "list the answers from low to high in answers=, and words for none in missing="
        values = numbers(table, cells, "opinion", fix)
    coded = sum(count for note, count in table.notes.items() if note.startswith("opinions coded"))
    table.notes["blank opinions"] = int(np.isnan(values).sum()) - coded
    return pd.Series(values, cells.index, copy=False), given.words or labels


def _without_labels(table: Table, columns: list, given: Settings) -> tuple[pd.DataFrame, dict]:
    """The columns without labelled codes for no answer, and in words if the user listed words.

    Otherwise the codes are the opinions, and so each label must have one code at every wave.
    """
    answers = table.cells[columns]
    words = list(given.words.values())
    labels: dict[Any, str] = {}
    codes: dict[str, Any] = {}
    for i in sorted({*table.labels, *table.declared}.intersection(columns)):
        column, own = decoded(table, i, "opinions", given.missing, words)
        answers[i] = leave_out(table, column, is_listed(column, given.missing), "opinions")
        if is_listed(list(own.values()), words).any():
            answers[i] = in_labels(answers[i], own)
            continue
        for label, code in {label: code for code, label in own.items()}.items():
            if codes.setdefault(label, code) != code and (answers[i] == code).any():
                raise table.error(
                    f"{label!r} is coded {code} in {table.header[i]!r} and {codes[label]} "
                    "before it; list the labels from low to high in answers="
                )
        labels |= {code: label for code, label in own.items() if code not in (given.missing or [])}
    return answers, {code: labels[code] for code in labels if not isinstance(code, str)}


def _of_words(table: Table, cells: pd.Series, words: dict[float, str]) -> np.ndarray:
    positions, distinct = pd.factorize(text_of(cells))
    meanings = dict(zip(folded(list(words.values())), words, strict=True))
    values = folded(distinct).str.replace(r"^(-?\d+)\.0$", r"\1", regex=True).map(meanings)
    if np.isnan(as_numbers(list(meanings))).all():  # the same survey, exported as numbers
        codes = pd.Series(as_numbers(distinct))
        values = values.fillna(codes.where(codes.isin(words)))
    is_unknown = (values.isna() & ~is_blank(distinct)).to_numpy()
    problem = f"the opinion {{}} is not among answers={list(words.values())!r:.300}; "
    fix = "add it there, or to missing= if it means no answer"
    table.refuse(is_unknown[positions], cells, problem + fix)
    return values.to_numpy(float)[positions]


def may_be_answers(column: pd.Series, given: Settings) -> bool:
    """Whether at least half of what a column holds would pass for opinions."""
    cells = column[~is_blank(column) & ~is_listed(column, given.missing)]
    low, high = given.scale or (-1, 1)
    values = as_numbers(cells)
    fits = is_listed(cells, list(given.words.values())) | ((low <= values) & (values <= high))
    return len(cells) > 0 and fits.mean() >= 0.5


def scale_of(table: Table, values: pd.Series, labels: dict, given: Settings) -> tuple[float, float]:
    """The scale that was given, or else 0 to 1 or -1 to 1. Codes for no answer are refused."""
    least = values.min()
    most = values.max()
    if np.isnan(least):
        raise ValueError(f"{table.origin} holds no opinions")
    low, high = given.scale or (0.0 if least >= 0 else -1.0, 1.0)
    is_outside = (values < low) | (values > high)
    codes = list(np.unique(values[is_outside]))
    is_partly_labelled = sum(low <= code <= high for code in labels) < high - low + 1
    if not codes and is_partly_labelled and given.missing != [] and not given.words:
        usual = [code for code in labels if re.fullmatch(USUAL_CODES, f"{code:g}")]
        codes = [code for code in usual if low < code < high and (values == code).any()]
    fix = f"pass missing=[{first_few([f'{code:g}' for code in codes])}] for no answer"
    labelled = first_few([f"{code:g} is {labels[code]!r}" for code in codes if code in labels])
    if codes and not is_outside.any():
        raise table.error(f"among the opinions, {labelled}; {fix}, or missing=[] for an opinion")

    fix += ", or else correct it or the scale"
    if not given.scale:
        fix = "pass scale=(lowest, highest possible), and any code for none in missing="
    problem = f"the opinion {{}} is outside {low:g} to {high:g}; opinions run from {least:g} to "
    problem += f"{most:g}, so {fix}" + (f" ({labelled})" if labelled else "")
    table.refuse(is_outside, values, problem)
    return low, high
