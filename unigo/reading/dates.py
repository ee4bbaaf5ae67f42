"""From a column of times, however they are written, to numbers or timestamps."""

import re
import warnings
from operator import eq
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from unigo.reading.cells import NUMBER, filled, text_of
from unigo.reading.tables import Table

EPOCH_FROM = 10**8  # no study has this many steps, and as seconds it is 1973
EXCEL_DAYS = 18_264, 73_051  # 1950 to 2100
NOT_A_DATE = "the time {} is neither a number nor a date with a year; write it as 2024-03-31 14:00"
UNLIKE = "the time {} is not written like the others; write them all in one way"

WAVE = "(?:[Ww]ave|WAVE|[Rr]ound|[WwTt])[ _]?"
YEAR = r"(?:19|20)\d\d"
MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|"
    "sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAYS = (
    rf"{YEAR}(?:[-/]\d+(?:[-/]\d+)?|_\d\d(?:_\d\d)?|[- ]?[qwm]\d+|[- ]{MONTH})",
    rf"\d+[./-]\d+[./-]\d+|\d\d?[/-]{YEAR}|q[1-4] {YEAR}",
    rf"{_WEEKDAY}(?:\d\d?[-. ]*)?{MONTH}[-_., ']*(?:\d\d?,? )?\d\d(?:\d\d)?",
    rf"\d\d?[- ]{MONTH}\b",
)
DATE = rf"(?:{'|'.join(_DAYS)})(?:[ T]\d\d?:\d\d.*)?"
ZONE_NAME = r" (?!GMT)([A-Z]{2,3}T)$"  # as Google Forms writes EST
DAY_AND_MONTH = r"^(\d{1,2})([./-])(\d{1,2})[./-](\d{2,4})\b"

# 20240131 and 20240201 are a day apart, not 70 steps.
_MM = "(?:0[1-9]|1[0-2])"
WEEK = "%G%V%u"
COMPACT = {
    rf"{YEAR}_?{_MM}": "%Y%m",
    rf"{YEAR}[Mm]\d\d?": "%Y%m",
    rf"{YEAR}(?:[0-5]|-?W\d)\d": WEEK,
    rf"{YEAR}_?{_MM}_?\d\d": "%Y%m%d",
    rf"{YEAR}{_MM}[0-3]\d[0-2]\d": "%Y%m%d%H",
    rf"{YEAR}{_MM}\d{{6}}": "%Y%m%d%H%M",
    rf"{YEAR}{_MM}\d{{8}}": "%Y%m%d%H%M%S",
}


def parse_times(table: Table, column: pd.Series, dayfirst: bool | None) -> pd.Index:
    """Each row's time, as a number or a timestamp."""
    column = filled(table, column, "time")
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if pd.api.types.is_datetime64_any_dtype(column):
        return pd.DatetimeIndex(column.array)
    if column.head(10_000).nunique() > 5_000:  # too few repeat to be worth finding
        return _parse(table, column.astype(str), dayfirst)
    codes, _ = pd.factorize(column)
    is_first = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0
    distinct = text_of(column[is_first])  # under their rows' numbers, for messages
    return _parse(table, distinct, dayfirst)[codes]


def are_dates(cells: Any) -> pd.Series:
    """Which cells look like dates."""
    text = text_of(cells)
    return text.str.match(DATE, case=False) & ~text.str.fullmatch(NUMBER)


def as_dates(values: pd.Index) -> pd.Index:
    """Seconds since 1970 or a finer unit, which their size tells, in UTC; or Excel's days."""
    if isinstance(values, pd.DatetimeIndex) or values.empty:
        return values
    least = values.min()
    most = values.max()
    if EXCEL_DAYS[0] <= least and most <= EXCEL_DAYS[1]:
        return pd.to_datetime(values, unit="D", origin="1899-12-30").round("s")
    for unit, size in ("s", 1), ("ms", 10**3), ("us", 10**6), ("ns", 10**9):
        if EPOCH_FROM * size <= least and most < 41 * EPOCH_FROM * size:  # 1973 to 2099
            return pd.to_datetime(values, unit=unit, utc=True)
    return values


def _parse(table: Table, text: pd.Series, dayfirst: bool | None) -> pd.Index:
    """The times in text, which must all be written in one way."""
    if text.iloc[0].endswith(".0"):
        text = text.str.removesuffix(".0")
    if _all_match(text, WAVE + r"\d+"):
        text = text.str.replace(WAVE, "", regex=True)
    if _all_match(text, rf"{YEAR}[-/–_]\d\d(?:\d\d)?"):
        years = text.str[:4].astype(int)
        ends = text.str[-2:].astype(int)
        if ((years + 1) % 100 == ends).all():  # school years, as 2009-10
            return pd.Index(years.to_numpy())
    for pattern, layout in COMPACT.items():
        if _all_match(text, pattern):
            monday = "1" if layout == WEEK else ""
            digits = text.str.replace(r"\D", "", regex=True) + monday
            dates = pd.to_datetime(digits, format=layout, errors="coerce")
            table.refuse(dates.isna(), text, NOT_A_DATE)
            return pd.DatetimeIndex(dates)
    if _all_match(text, r"\d{4}[- ]?[Qq][1-4]|[Qq][1-4] \d{4}"):
        year_first = text.str.replace(r"^(..) (\d{4})$", r"\2\1", regex=True)
        return pd.PeriodIndex(year_first.str.replace(" ", ""), freq="Q").to_timestamp()

    is_number = text.str.fullmatch(NUMBER)
    if not is_number.all():
        are_most_numbers = is_number.mean() > 0.5
        table.refuse(is_number != are_most_numbers, text, UNLIKE)
        return _parse_dates(table, text, dayfirst)
    values = text.astype("float64[pyarrow]").to_numpy(float)
    table.refuse(np.abs(values) >= 2**62, text, "the time {} is too large")
    if text.str.isdigit().all():  # floats would round nanoseconds
        values = text.astype("int64[pyarrow]").to_numpy(np.int64)
    return pd.Index(values)


def _all_match(text: pd.Series, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, text.iloc[0]) and text.str.fullmatch(pattern).all())


def _parse_dates(table: Table, text: pd.Series, dayfirst: bool | None) -> pd.DatetimeIndex:
    is_year_first = text.str.match(r"\d{4}\D")
    if is_year_first.all():
        dayfirst = False
    else:
        has_year = text.str.contains(r"\d{4}|\d{1,2}[./ -]\w{1,9}[./ -]\d\d")
        table.refuse(~has_year, text, NOT_A_DATE)
        dayfirst = _day_comes_first(table, text, dayfirst)
        table.refuse(is_year_first & dayfirst, text, UNLIKE)  # pandas would swap their days too
    text = _with_plain_zones(text)
    with warnings.catch_warnings(action="ignore"):
        guess = guess_datetime_format(text.iloc[0], dayfirst=dayfirst)
    for layout in filter(None, ["ISO8601", guess, "mixed"]):  # the quickest first
        options = {"format": layout, "dayfirst": dayfirst, "errors": "coerce", "cache": False}
        try:
            dates = pd.DatetimeIndex(pd.to_datetime(text, **options))
        except ValueError:  # the offsets differ
            has_offset = text.str.contains(r":\d\d.*(?:Z|UTC|GMT|[+-]\d\d)")
            table.refuse(~has_offset, text, "the time {} has no time zone, and others have; add it")
            dates = pd.DatetimeIndex(pd.to_datetime(text, utc=True, **options))
            dates = dates if dates.hasnans else dates.tz_convert(_zone(text, dates))
        if not dates.hasnans:
            break
    table.refuse(dates.isna(), text, NOT_A_DATE)
    ahead = text[dates.year > pd.Timestamp.now().year + 1]
    table.refuse(~ahead.str.contains(r"\d{4}"), ahead, "the year in {} needs its century")
    return dates


def _with_plain_zones(text: pd.Series) -> pd.Series:
    """With +02 for GMT+2, which pandas takes for two hours behind, and without names like EST."""
    if text.str.contains("(?:GMT|UTC) ?[+-]").any():
        text = text.str.replace(r"(?:GMT|UTC) ?([+-]\d[\d:]*)(?: \(.*\))?", r"\1", regex=True)
        text = text.str.replace(r"(:\d\d ?(?:[AP]M )?[+-])(\d(?::\d\d)?)$", r"\g<1>0\2", regex=True)
    zones = text.head(10_000).str.extract(ZONE_NAME)[0].dropna().unique()
    if len(zones) in (1, 2):  # one zone's winter and summer
        text = text.str.replace(f" (?:{'|'.join(zones)})$", "", regex=True)
    return text


def _zone(text: pd.Series, dates: pd.DatetimeIndex) -> str:
    """A time zone whose changes of clocks explain the offsets as written, or else UTC."""
    sample = dates.argsort()[:: 1 + len(dates) // 1000]
    moments = dates[sample].to_pydatetime()
    offsets = [pd.Timestamp(written).utcoffset() for written in text.iloc[sample]]
    for name in sorted(available_timezones(), key=lambda name: (len(name), name)):
        zone = ZoneInfo(name)
        own = (moment.astimezone(zone).utcoffset() for moment in moments)
        if all(map(eq, own, offsets)):
            return name
    return "UTC"


def _day_comes_first(table: Table, text: pd.Series, dayfirst: bool | None) -> bool:
    """Read the order of day and month off the whole column, or ask for it."""
    dates = text[text.str.match(DAY_AND_MONTH)].str.replace(r"[\sT,].*", "", regex=True)
    dates = dates.drop_duplicates()
    parts = dates.str.extract(DAY_AND_MONTH)
    first = parts[0].astype(int)
    second = parts[2].astype(int)
    last = parts[3].astype(int)
    if dayfirst is None and first.min() > 12 and last.max() <= 31:
        problem = "the date {} may have its year first or last; write years in full"
        is_slowest = first.nunique() <= last.nunique()
        table.refuse(is_slowest, dates, f"{problem}, or pass dayfirst=True if it is last")
    if dayfirst is None:
        has_dots = len(dates) > 0 and (parts[1] == ".").all()  # no country writes month.day.year
        may_be_day_first = (second <= 12).all()
        dayfirst = bool((first > 12).any() or (has_dots and may_be_day_first))
        if may_be_day_first and not dayfirst:
            problem = "the date {} may have its day or its month first; pass dayfirst=True or False"
            table.refuse(first != second, dates, problem)
    order = "its month first, and others their day" if dayfirst else "no month first"
    problem = f"the date {{}} has {order}; correct it or dayfirst="
    months = second if dayfirst else first
    table.refuse(months > 12, dates, problem)
    return dayfirst
