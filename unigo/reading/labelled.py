"""Stata's and SPSS's files, whose cells are codes that may have labels."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from unigo.reading.tables import Table, from_frame

SPSS_EPOCH = pd.Timestamp("1582-10-14").as_unit("s")
SPSS_PERIODS = "MOYR", "QYR", "WKYR"  # formats of dates that pyreadstat leaves as seconds
UNICODE_STATA = b"<release>118", b"<release>119"


def read_spss(path: Path) -> Table:
    import pyreadstat

    meta: Any
    frame, meta = pyreadstat.read_sav(path, user_missing=True)
    declared: dict[int, list[Any]] = {}
    for i, name in enumerate(frame):
        for codes in meta.missing_ranges.get(name, []):
            is_missing = frame[name].between(codes["lo"], codes["hi"])
            declared[i] = [*declared.get(i, []), *frame[name][is_missing].unique()]
        is_period = meta.original_variable_types[name].startswith(SPSS_PERIODS)
        if is_period and pd.api.types.is_float_dtype(frame[name]):
            frame[name] = SPSS_EPOCH + pd.to_timedelta(frame[name].round().astype("Int64"), "s")
    labels = {frame.columns.get_loc(name): own for name, own in meta.variable_value_labels.items()}
    return replace(_table(frame, path), labels=labels, declared_missing=declared)


def read_stata(path: Path, encoding: str) -> Table:
    """Stata 13 and earlier do not record their encoding, so pandas takes it for Latin-1."""
    import pyreadstat

    with path.open("rb") as file:
        start = file.read(40)
    is_unicode = any(mark in start for mark in UNICODE_STATA)

    def decoded(text: Any) -> Any:
        if is_unicode or not isinstance(text, str):
            return text
        return text.encode("latin-1").decode(encoding)

    frame = pd.read_stata(path, convert_categoricals=False).rename(columns=decoded)
    for name in frame.select_dtypes(["object", "str"]):
        frame[name] = frame[name].map(decoded)
    # pandas converts all of Stata's dates, and pyreadstat alone says which labels a column has.
    as_stored = None if is_unicode else "ISO-8859-1"
    _, meta = pyreadstat.read_dta(path, metadataonly=True, encoding=as_stored)
    labels = {
        meta.column_names.index(name): {code: decoded(label) for code, label in own.items()}
        for name, own in meta.variable_value_labels.items()
    }
    return replace(_table(frame, path), labels=labels)


def _table(frame: pd.DataFrame, path: Path) -> Table:
    return from_frame(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), str(path))
