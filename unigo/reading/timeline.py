"""From the times of posts to evenly spaced steps."""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format
from pandas.tseries.frequencies import to_offset

from unigo.checks import whole_number
from unigo.reading.cells import NUMBER, filled
from unigo.reading.tables import Table

MAX_STEPS = 100_000
EPOCH_FROM = 10**8  # no study has this many steps, and as seconds it is 1973
LEAST_FILLED = 0.25  # timestamps that fill less of their own grid are irregular
DAY_AND_MONTH = r"^(\d{1,2})([./-])(\d{1,2})[./-]\d{2,4}\b"
ASK_FOR_STEP = 'say how long a step is, as in step="6h" or step="1D"'


class Timeline(NamedTuple):
    positions: np.ndarray  # each post's step
    times: pd.Index
    step: Any


def timeline(table: Table, column: pd.Series, step: Any, dayfirst: bool | None) -> Timeline:
    """Place each post on a grid of steps, in which steps without posts stay."""
    codes, distinct = parse_times(table, column, dayfirst)
    if isinstance(step, str) and step.isdigit():
        step = int(step)
    is_duration = step is not None and not isinstance(step, int | float | np.number)
    if is_duration and not isinstance(distinct, pd.DatetimeIndex):
        distinct = from_epoch(table, distinct)
    if isinstance(distinct, pd.DatetimeIndex):
        if step is not None and not is_duration:
            raise ValueError(f"{table.origin} has dates, and step={step} no unit; {ASK_FOR_STEP}")
        grid = _bin_timestamps(table, distinct, step)
    else:
        table.refuse((distinct % 1 != 0)[codes], column, "the time {} is not a whole step number")
        grid = _bin_integers(table, distinct.to_numpy(np.int64), step)
    return grid._replace(positions=grid.positions[codes])


def parse_times(
    table: Table, column: pd.Series, dayfirst: bool | None
) -> tuple[np.ndarray, pd.Index]:
    """The distinct times, as numbers or timestamps, and which of them each row has."""
    codes, distinct = pd.factorize(filled(table, column, "time"))
    if isinstance(distinct, pd.PeriodIndex):
        distinct = distinct.to_timestamp()
    if isinstance(distinct, pd.DatetimeIndex):
        return codes, distinct
    rows = column.index[np.unique(codes, return_index=True)[1]]
    text = pd.Series(distinct.astype(str), rows).str.strip()
    is_numeric = text.str.fullmatch(NUMBER)
    if not is_numeric.all():
        problem = "the time {} is not written like the others; use all numbers or all dates"
        table.refuse((is_numeric != (is_numeric.mean() > 0.5)), text, problem)
        return codes, _parse_dates(table, text, dayfirst)
    # 20240131 and 20240201 are a day apart, not 70 steps.
    month = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])"
    for pattern, layout in (month, "%Y%m"), (month + r"[0-3]\d", "%Y%m%d"):
        if text.str.fullmatch(pattern).all():
            dates = pd.DatetimeIndex(pd.to_datetime(text, format=layout, errors="coerce"))
            if not dates.hasnans:
                return codes, dates
    values = pd.to_numeric(text)
    table.refuse(values.astype(float).abs() >= 2**62, text, "the time {} is too large")
    return codes, pd.Index(values)


def from_epoch(table: Table, values: pd.Index) -> pd.DatetimeIndex:
    """Timestamps in UTC, from seconds since 1970 or a finer unit, which their size tells."""
    if values.min() < EPOCH_FROM:
        raise ValueError(f"{table.origin} has step numbers for times, so it needs a whole number")
    unit = ("s", "ms", "us", "ns")[min(3, int(np.log10(values.max() / EPOCH_FROM) // 3))]
    return pd.to_datetime(values, unit=unit, utc=True)


def _parse_dates(table: Table, text: pd.Series, dayfirst: bool | None) -> pd.DatetimeIndex:
    problem = "the time {} is neither a number nor a date with a year; write it as 2024-03-31 14:00"
    has_year = text.str.contains(r"\d{4}|\d{1,2}[./ -]\w{1,9}[./ -]\d\d")
    table.refuse(~has_year, text, problem)
    if text.str.match(r"\d{4}\D").all():
        dayfirst = False
    elif dayfirst is None:
        dayfirst = _day_comes_first(table, text)
    with warnings.catch_warnings(action="ignore"):
        guess = guess_datetime_format(text.iloc[0], dayfirst=dayfirst)
    is_year_first = text.str.match(r"\d{4}\D")
    if is_year_first.any() and dayfirst:  # or pandas would swap their month and day too
        table.refuse(is_year_first, text, "the time {} is not written like the others")
    for layout in filter(None, ["ISO8601", guess, "mixed"]):  # the quickest first
        options = {"format": layout, "dayfirst": dayfirst, "errors": "coerce"}
        try:
            dates = pd.to_datetime(text, **options)
        except ValueError:  # the offsets differ
            has_offset = text.str.contains(r":\d\d.*(?:Z|UTC|GMT|[+-]\d\d)")
            table.refuse(~has_offset, text, "the time {} has no time zone, and others have; add it")
            dates = pd.to_datetime(text, utc=True, **options)
        if dates.notna().all():
            break
    table.refuse(dates.isna(), text, problem)
    return pd.DatetimeIndex(dates)


def _day_comes_first(table: Table, text: pd.Series) -> bool:
    """Read the order of day and month off the whole column, or ask for it."""
    dates = text[text.str.match(DAY_AND_MONTH)].str.replace(r"[\sT,].*", "", regex=True)
    dates = dates.drop_duplicates()
    parts = dates.str.extract(DAY_AND_MONTH)
    first, second = parts[0].astype(int), parts[2].astype(int)
    if (first > 12).any():
        table.refuse(second > 12, dates, "the date {} has its month first, and others their day")
        return True
    if (second > 12).any():
        return False
    if len(dates) and (parts[1] == ".").all():  # no country writes month.day.year
        return True
    problem = "the date {} may have its day or its month first; pass dayfirst=True or False"
    table.refuse(first != second, dates, problem)
    return False


def _check_length(table: Table, steps: float, first: Any, last: Any) -> None:
    if steps > MAX_STEPS:
        raise ValueError(
            f"{table.origin}: the times from {first} to {last} make {steps:,.0f} steps, over the "
            f"limit of {MAX_STEPS:,}; look for a stray time, or choose a longer step="
        )


def _bin_integers(table: Table, values: np.ndarray, step: Any) -> Timeline:
    first, last = int(values.min()), int(values.max())
    if step is None:
        step = int(np.gcd.reduce(values - first)) or 1
        steps = (last - first) // step + 1
        if first >= EPOCH_FROM and (len(values) < LEAST_FILLED * steps or steps > MAX_STEPS):
            raise ValueError(f"{table.origin} has irregular epoch timestamps; {ASK_FOR_STEP}")
    step = whole_number("step", step)
    _check_length(table, (last - first) // step + 1, first, last)
    return Timeline((values - first) // step, pd.RangeIndex(first, last + 1, step), step)


def _bin_timestamps(table: Table, stamps: pd.DatetimeIndex, step: Any) -> Timeline:
    order = stamps.argsort()
    ordered = stamps[order]
    if step is None:
        offset, origin = _own_spacing(table, ordered.unique()), "start"
    else:
        offset, origin = _as_offset(step), "start_day"
    length = (ordered[0].tz_localize(None) + 2 * offset) - (ordered[0].tz_localize(None) + offset)
    _check_length(table, (ordered[-1] - ordered[0]) / length, ordered[0], ordered[-1])
    options = {"origin": origin} if isinstance(offset, pd.offsets.Tick) else {}
    counts = pd.Series(0, ordered).resample(offset, **options).size()
    positions = np.empty(len(stamps), np.int64)
    positions[order] = np.repeat(np.arange(len(counts)), counts)
    return Timeline(positions, counts.index, offset)


def _as_offset(step: Any) -> pd.DateOffset:
    if isinstance(step, str):
        usual = {"H": "h", "d": "D", "w": "W", "M": "MS", "Q": "QS", "Y": "YS", "y": "YS"}
        step = re.sub(r"(?<![A-Za-z-])[HdwMQYy]$", lambda unit: usual[unit[0]], step)
    try:
        offset = to_offset(step)
    except (ValueError, TypeError):
        offset = None
    if offset is None or offset.n < 1:
        raise ValueError(f"step={step!r} is not a length of time; {ASK_FOR_STEP}")
    return offset


def _own_spacing(table: Table, stamps: pd.DatetimeIndex) -> pd.DateOffset:
    """The step of regular timestamps: whole months or days by the calendar, or else a duration."""
    clock = stamps.tz_localize(None)
    if len(stamps) > 1 and (clock == clock.normalize()).all():
        months = int(np.gcd.reduce(np.diff(clock.year * 12 + clock.month)))
        if clock.is_month_start.all():
            return pd.offsets.MonthBegin(months)
        if clock.is_month_end.all():
            return pd.offsets.MonthEnd(months)
    if (clock == clock.normalize()).all():
        return pd.offsets.Day(int(np.gcd.reduce((clock - clock[0]).days)) or 1)
    gap = pd.Timedelta(int(np.gcd.reduce(np.diff(stamps.asi8))), stamps.unit)
    if not gap or len(stamps) < LEAST_FILLED * ((stamps[-1] - stamps[0]) / gap + 1):
        raise ValueError(f"{table.origin} has irregular timestamps; {ASK_FOR_STEP}")
    return to_offset(gap)
