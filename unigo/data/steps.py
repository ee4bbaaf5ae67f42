"""The labels of steps: whole numbers, or times that follow the calendar and the local clock."""

import re
from typing import Any

import pandas as pd

_HOUR = pd.Timedelta(hours=1)
_INSTANT = pd.Timedelta(microseconds=1)


def labels(first: Any, step: Any, count: int) -> pd.Index:
    """The labels of `count` steps from `first`."""
    if not isinstance(first, pd.Timestamp):
        return pd.RangeIndex(first, first + count * step, step)
    if first.tz is None or (isinstance(step, pd.offsets.Tick) and abs(pd.Timedelta(step)) <= _HOUR):
        return pd.date_range(first, periods=count, freq=step)
    # Where the clocks skipped a step's start, its label is the time that they skipped to.
    clock = min(first.tz_localize(None), (first - _INSTANT).tz_localize(None) + _INSTANT)
    return in_zone(pd.date_range(clock, periods=count, freq=step), first.tz)


def in_zone(times: Any, zone: Any) -> Any:
    """Times in a zone, or in none. Where either side has none, they keep their clock time."""
    if times.tz is not None and zone is not None:
        return times.tz_convert(zone)
    return times.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")


def as_label(time: Any, times: pd.Index, latest: bool = False) -> Any:
    """`time` as one of the kind of `times`. "2024-03" is that month's first or `latest` moment."""
    has_dates = isinstance(times, pd.DatetimeIndex)
    text = str(time)
    if not re.match(r"\d{4}" if has_dates else r"-?\d+(\.\d+)?$", text):
        raise ValueError(
            f"write the time as the panel does, like {spelled(times[0])}; got {time!r}"
        )
    if not has_dates:
        return pd.to_numeric(text)
    is_period = latest and len(text) < len("2024-03-31")
    return in_zone(pd.Period(text).end_time if is_period else pd.Timestamp(text), times.tz)


def spelled(time: Any) -> str:
    """A label as people write it: a date has no 00:00:00."""
    return re.sub(r" 00:00:00([+-]\d\d:\d\d)?$", "", str(time))


def in_words(step: Any) -> str:
    """A step's length, as "3 months"."""
    if not isinstance(step, pd.offsets.BaseOffset):
        return str(step)
    names = {"h": "hour", "min": "minute", "s": "second", "D": "day", "W": "week"}
    names |= {"MS": "month", "QS": "quarter", "YS": "year"}
    if "months" in step.kwds:
        count = step.kwds["months"]
        unit = "month"
    else:
        count = step.n
        unit = names.get(step.rule_code.split("-")[0], "")
    if unit == "month" and count % 12 == 0:
        count //= 12
        unit = "year"
    return f"{count} {unit}{'s' * (count != 1)}" if unit else step.freqstr
