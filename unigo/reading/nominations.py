"""Tables in which people name others: `ego,alter`, `id,friend1,friend2`, or a list in a cell."""

import re
from typing import Any

import numpy as np
import pandas as pd

from unigo.reading.cells import ids_or_gaps, is_list, text_of
from unigo.reading.codes import Missing, labelled_ids
from unigo.reading.headings import parse_heading
from unigo.reading.tables import Table, plain

NAMED = "friend alter nominee nomination nominated named chosen followee following follows".split()
_NOMINATION = (
    rf"(best|close|first|second|third)*({'|'.join(NAMED)})(s|[a-f]|\d*)(id|name)?s?\d*"
    r"|(f|fr|bf|nom|choice)\d+"
)


def is_nomination(name: Any) -> bool:
    """Whether a heading is that of people named, as `friend`, `alter_id` and `friend2_w1` are."""
    heading = parse_heading(name)
    question = heading.question if heading.is_surely_time else name
    return bool(re.fullmatch(_NOMINATION, plain(question)))


def waves_in_headings(table: Table, columns: list[int]) -> dict[str, np.ndarray]:
    """Each column's wave as "start", if the headings give waves.

    In `friend1_2` either number may be the wave, so the other one is given as "other start".
    """
    headings = [parse_heading(table.header[i]) for i in columns]
    is_wave = [each.is_surely_time and each.question and each.kind != "stage" for each in headings]
    if all(is_wave):
        return {"start": np.array([heading.time for heading in headings])}
    numbers = [re.findall(r"\d+", str(table.header[i])) for i in columns]
    if all(len(each) == 1 and len(each[0]) == 2 and "0" not in each[0] for each in numbers):
        numbers = [list(each[0]) for each in numbers]  # friend11, friend12, friend21…
    if all(len(each) == 2 for each in numbers):
        firsts, seconds = np.array(numbers, int).T
        if len(set(firsts)) > 1 and len(set(seconds)) > 1:
            return {"start": seconds, "other start": firsts}
    if any(is_wave) or any(each.kind == "stage" for each in headings):
        raise table.error(
            f"the headings {table.headings(columns):.200} do not each give a wave's number; head "
            "them like friend1_w2, or pass a table for each wave"
        )
    return {}


def targets_of(
    table: Table, column: int, sources: pd.Series, missing: Missing, is_named: bool
) -> pd.Series:
    """The ids in a column of targets, under the positions of their rows. A list gives several."""
    cells = table.cells[column]
    if cells.dtype == object and cells.map(is_list).any():
        listed = cells.reset_index(drop=True).explode()
        return ids_or_gaps(table, listed.mask(listed == ""), "target")
    targets = labelled_ids(table, column, "target", missing, sources).reset_index(drop=True)
    if not is_named or not isinstance(targets.dtype, pd.StringDtype):
        return targets

    # A cell that is nobody's id may be a list, or an id that pandas wrote as a float.
    known = set(text_of(sources.drop_duplicates()))
    meanings = {}
    for cell in set(targets.dropna().unique()) - known:
        separator = "[,;|\n]" if re.search(r"[^\W\d]", cell) else r"[,;|\s]"
        parts = [part.strip("[]'\" ") for part in re.split(separator, cell)]
        parts = [re.sub(r"^(-?\d+)\.0$", r"\1", part) for part in parts if part]
        if known.intersection(parts) or re.fullmatch(r"[-\d.,;|\s\[\]]+", cell):
            meanings[cell] = parts
    if not meanings:
        return targets
    return targets.map(lambda cell: meanings.get(cell, cell)).explode().astype(str)
