"""From answers, as numbers, words or labelled codes, to opinions on a scale."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unigo.data.panel import first_few
from unigo.data.ratings import evenly_spaced
from unigo.reading.cells import as_numbers, is_blank, numbers, text_of
from unigo.reading.codes import Missing, folded, in_labels, is_listed, leave_out, non_answers
from unigo.reading.tables import Table

USUAL_CODES = "-?([89]|66|77|88|9+[6-9])"


@dataclass(frozen=True)
class Coding:
    """What the user says about the answers. `words` has the word for each opinion, if given."""

    scale: tuple[float, float] | None
    words: dict[float, str]
    missing: Missing

    @classmethod
    def checked(cls, scale: Any, answers: Any, missing: Any) -> "Coding":
        if missing is not None:
            missing = list(missing) if pd.api.types.is_list_like(missing) else [missing]
        if scale is not None:
            ends = np.asarray(scale)
            is_pair = ends.shape == (2,) and ends.dtype.kind in "iuf" and np.isfinite(ends).all()
            if not is_pair or ends[0] >= ends[1]:
                raise ValueError(f"scale must be two numbers, (lowest, highest), got {scale!r}")
            scale = (float(ends[0]), float(ends[1]))
        if answers is None:
            return cls(scale, {}, missing)
        is_ordered = isinstance(answers, list | tuple | range | np.ndarray | pd.Index)
        words = list(map(str, answers)) if is_ordered else []
        if len(words) < 2 or not folded(words).is_unique or is_listed(words, missing).any():
            raise ValueError(
                "answers must list two or more different answers from low to high, none of them "
                f"also in missing, got {answers!r}"
            )
        scale = scale or (1.0, float(len(words)))
        return cls(scale, dict(zip(evenly_spaced(scale, len(words)), words, strict=True)), missing)

    def without_labelled_gaps(self, table: Table, i: int) -> pd.Series:
        """A labelled column with blanks for no answer, and in words if the user listed words."""
        column = table.cells[i]
        labels = table.labels.get(i, {})
        words = list(self.words.values())
        codes = set(non_answers(table, i, self.missing))
        if words:
            codes -= {code for code, label in labels.items() if is_listed([label], words).all()}
        elif self.scale and i not in table.declared_missing:
            middle = sum(self.scale) / 2  # where "No opinion" is an answer between two others
            if {middle - 1, middle + 1} <= labels.keys() - codes:
                codes.discard(middle)
        is_code = column.isin(codes) | is_listed(column, self.missing)
        column = leave_out(table, column, is_code, "opinions", labels)
        if not words:
            return column
        is_word = is_listed(list(labels.values()), words)
        return in_labels(column, labels) if is_word.any() else column

    def opinions(self, table: Table, cells: pd.Series) -> np.ndarray:
        """Cells as numbers, with NaN for blanks and for the user's codes."""
        cells = leave_out(table, cells, is_listed(cells, self.missing), "opinions")
        if not self.words:
            fix = "list the answers from low to high in answers=, and words for none in missing="
            return numbers(table, cells, "opinion", fix)

        positions, distinct = pd.factorize(text_of(cells))
        meanings = dict(zip(folded(list(self.words.values())), self.words, strict=True))
        values = folded(distinct).str.replace(r"^(-?\d+)\.0$", r"\1", regex=True).map(meanings)
        if np.isnan(as_numbers(list(meanings))).all():  # the same survey, exported as numbers
            codes = pd.Series(as_numbers(distinct))
            values = values.fillna(codes.where(codes.isin(self.words)))
        is_unknown = (values.isna() & ~is_blank(distinct)).to_numpy()
        problem = f"the opinion {{}} is not among answers={list(self.words.values())!r:.300}; "
        fix = "add it there, or to missing= if it means no answer"
        table.refuse(is_unknown[positions], cells, problem + fix)
        return values.to_numpy(float)[positions]

    def scale_of(
        self, table: Table, values: pd.Series, labels: dict[Any, str]
    ) -> tuple[float, float]:
        """The scale that was given, or else 0 to 1 or -1 to 1, if it holds every opinion."""
        least = values.min()
        most = values.max()
        if np.isnan(least):
            raise ValueError(f"{table.origin} holds no opinions")
        low, high = self.scale or (0.0 if least >= 0 else -1.0, 1.0)
        is_outside = (values < low) | (values > high)
        if is_outside.any():
            outside = np.unique(values[is_outside])
            if self.scale:
                codes = first_few([f"{code:g}" for code in outside])
                fix = f"pass missing=[{codes}] for no answer, or else correct it or the scale"
            else:
                fix = "pass scale=(lowest, highest possible), and any code for none in missing="
            labelled = [f"{code:g} is {labels[code]!r}" for code in outside if code in labels]
            if labelled:
                fix += f" ({first_few(labelled)})"
            problem = f"the opinion {{}} is outside {low:g} to {high:g}; opinions run from "
            table.refuse(is_outside, values, f"{problem}{least:g} to {most:g}, so {fix}")
        if self.missing != [] and not self.words:
            _check_for_codes(table, values, labels, (low, high))
        return low, high


def shared_labels(table: Table, columns: list[int], missing: Missing) -> dict[Any, str]:
    """The value labels of the answers, each of which must have the same code at every wave."""
    labels: dict[Any, str] = {}
    codes: dict[str, Any] = {}
    for i in sorted(table.labels.keys() & columns):
        gaps = non_answers(table, i, missing)
        given = set(table.cells[i].unique())
        for code, label in table.labels[i].items():
            if codes.setdefault(label, code) != code and code in given:
                raise table.error(
                    f"{label!r} is coded {code} in {table.header[i]!r} and {codes[label]} "
                    "before it; list the labels from low to high in answers="
                )
            if code in given or not (code in gaps or code in (missing or [])):
                labels[code] = label
    return {code: label for code, label in labels.items() if not isinstance(code, str)}


def _check_for_codes(
    table: Table, values: pd.Series, labels: dict[Any, str], scale: tuple[float, float]
) -> None:
    """On a scale with labels at only some points, a label at 8, 9 or 98 may be for no answer."""
    low, high = scale
    inside = [code for code in labels if low <= code <= high]
    is_partly_labelled = len(inside) < high - low + 1
    codes = [
        code for code in inside if low < code < high and re.fullmatch(USUAL_CODES, f"{code:g}")
    ]
    given = [code for code in codes if is_partly_labelled and (values == code).any()]
    if given:
        labelled = first_few([f"{code:g} is {labels[code]!r}" for code in given])
        listed = ", ".join(f"{code:g}" for code in given)
        raise table.error(
            f"among the opinions, {labelled}; pass missing=[{listed}] if that is no answer, or "
            "missing=[] if it is an opinion"
        )
