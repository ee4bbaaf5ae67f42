"""From the times of posts to evenly spaced steps, and where other times fall among those."""

import re
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset
from pandas.tseries.offsets import BaseOffset

from unigo.checks import whole_number
from unigo.data.steps import in_words, in_zone, labels, spelled
from unigo.reading.dates import as_dates, parse_times
from unigo.reading.tables import Table

MAX_STEPS = 100_000
LARGE = 10_000  # numbers from here up are seldom steps or years
ASK_FOR_STEP = 'say how long a step is, as in step="6h", "1D", "W" or "MS"'
UNITS = {
    "s": "s|secs?|seconds?",
    "min": "mins?|minutes?",
    "h": "h|hrs?|hours?|hourly",
    "D": "d|days?|daily",
    "W": "w|weeks?|weekly",
    "MS": "(?-i:M|MS)|me|months?|monthly",
    "QS": "q|qe|quarters?|quarterly",
    "YS": "y|ye|years?|yearly|annual(ly)?",
}


class Timeline(NamedTuple):
    """bounds: each step's label, which is when it starts, and then the end of the last."""

    bounds: pd.Index
    step: Any

    @property
    def steps(self) -> int:
        return len(self.bounds) - 1

    def aligned(self, times: pd.Index) -> pd.Index:
        """Times in the timeline's own zone, so that they can be compared."""
        if isinstance(self.bounds, pd.DatetimeIndex):
            return in_zone(times, self.bounds.tz)
        return times

    def place(self, times: pd.Index, earliest: int = -1) -> tuple[np.ndarray, bool]:
        """Each time's step, down to `earliest`, and whether any falls after its step's label."""
        times = self.aligned(times)
        earlier = [self.bounds[0]]
        least = times.min()
        while len(earlier) < -earliest and earlier[-1] > least:
            earlier.append(labels(earlier[-1], -self.step, 2)[1])
        bounds = pd.Index(earlier[::-1]).append(self.bounds[1:])
        found = bounds.searchsorted(times, "right") - 1
        is_inside = (found >= 0) & (found < len(bounds) - 1)
        return found - (len(earlier) - 1), bool((is_inside & (bounds[found] != times)).any())


def timeline(
    table: Table, column: pd.Series, users: np.ndarray, step: Any, dayfirst: bool | None
) -> tuple[Timeline, pd.Index]:
    """The steps from the first post to the last, empty ones included, and each post's time."""
    times = parse_times(table, column, dayfirst)
    step = int(step) if isinstance(step, str) and step.isdigit() else step
    is_number = isinstance(step, int | float | np.number)
    has_dates = isinstance(times, pd.DatetimeIndex)
    if is_number and has_dates:
        raise table.error(f"the times are dates, and step={step} has no unit; {ASK_FOR_STEP}")
    if not (is_number or has_dates) and (step is not None or times.min() >= LARGE):
        times = as_dates(times)
        # Only seconds since 1970 are long enough to be nothing else.
        if not isinstance(times, pd.DatetimeIndex) or (step is None and times.tz is None):
            problem = "the time {} is no date that we know; for step numbers pass a whole step=1, "
            table.refuse(True, column, problem + 'and for Excel\'s day numbers step="1D"')
    if isinstance(times, pd.DatetimeIndex):
        if step is None:
            _check_not_interviews(table, times, users)
        return _of_dates(table, times.unique().sort_values(), step), times
    table.refuse(times % 1 != 0, column, "the time {} is not a whole step number")
    return _of_numbers(table, np.unique(times.to_numpy(np.int64)), step), times


def _of_numbers(table: Table, values: np.ndarray, given: Any) -> Timeline:
    first = int(values[0])
    last = int(values[-1])
    step = whole_number("step", (np.gcd.reduce(values - first) or 1) if given is None else given)
    count = (last - first) // step + 1
    _check_length(table, count, first, last)
    if given is None and len(values) < count / 5:
        raise table.error(
            f"the times from {first} to {last} fill only {len(values):,} of {count:,} steps; look "
            f"for a stray time, choose a longer step=, or pass step={step} to keep the empty ones"
        )
    return Timeline(labels(first, step, count + 1), step)


def _of_dates(table: Table, stamps: pd.DatetimeIndex, given: Any) -> Timeline:
    if given is None:
        first, step = _own_spacing(table, stamps)
    else:
        step = _as_offset(given)
        clock = stamps[0].tz_localize(None)
        start = step.rollback(clock.normalize())
        if isinstance(step, pd.offsets.Tick):
            start += (clock - start) // pd.Timedelta(step) * step
        if isinstance(step, pd.offsets.Week):  # so that passing it again does not shift the weeks
            step = pd.offsets.Week(step.n)
        first = in_zone(start, stamps.tz)
    count = _count(first, stamps[-1], step)
    _check_length(table, count, stamps[0], stamps[-1])
    bounds = labels(first, step, int(1.5 * count) + 4)  # enough, though months differ in length
    begin = (bounds <= stamps[0]).sum() - 1
    end = (bounds <= stamps[-1]).sum() + 1
    return Timeline(bounds[begin:end], step)


def _count(first: pd.Timestamp, last: pd.Timestamp, step: BaseOffset) -> float:
    """About how many steps reach from one time to another."""
    some = labels(first, step, 6)
    return (last - first) / ((some[-1] - some[0]) / 5) + 1


def _check_length(table: Table, steps: float, first: Any, last: Any) -> None:
    if steps > MAX_STEPS:
        raise table.error(
            f"the times from {spelled(first)} to {spelled(last)} make {steps:,.0f} steps, over "
            f"the limit of {MAX_STEPS:,}; look for a stray time, or choose a longer step="
        )


def _as_offset(step: Any) -> BaseOffset:
    """A step as people say it. Weeks, months and years go by the calendar, from their first day."""
    if type(step) is pd.DateOffset:
        text = " ".join(f"{step.n * count} {unit}" for unit, count in step.kwds.items())
    elif isinstance(step, timedelta) and step == timedelta(step.days):
        text = f"{step.days}D"
    else:
        text = to_offset(step).freqstr if isinstance(step, BaseOffset | timedelta) else str(step)
    for unit, words in UNITS.items():
        text = re.sub(rf"(?i)^\s*(\d*)\s*(?:{words})\s*$", rf"\g<1>{unit}", text)
    try:
        offset = to_offset(text)
    except ValueError:
        offset = None
    if offset is None or offset.n < 1:
        raise ValueError(f"step={step!r} is not a length of time; {ASK_FOR_STEP}")

    # pandas names weeks, and offsets such as QE-MAR, by their ends. We need their starts.
    if isinstance(offset, pd.offsets.Week):
        return pd.offsets.Week(offset.n, weekday=(offset.weekday + 1) % 7)
    if isinstance(offset, pd.offsets.QuarterEnd):
        return pd.offsets.QuarterBegin(offset.n, startingMonth=offset.startingMonth % 12 + 1)
    if isinstance(offset, pd.offsets.YearEnd):
        return pd.offsets.YearBegin(offset.n, month=offset.month % 12 + 1)
    if re.search(r"EQ?$|bh$", offset.rule_code.split("-")[0]):
        raise ValueError(f"step={step!r} is an offset that we cannot use; {ASK_FOR_STEP}")
    return offset


def _check_not_interviews(table: Table, times: pd.DatetimeIndex, users: np.ndarray) -> None:
    """A wave's interviews may be spread over days. Then every user's gaps are alike, and long."""
    is_sampled = users < 1000
    posts = pd.DataFrame({"user": users[is_sampled], "time": times[is_sampled]})
    posts = posts.drop_duplicates().sort_values("time")
    gaps = posts.groupby("user").time.diff().dropna()
    usual = gaps.median()
    between_dates = posts.time.drop_duplicates().diff().median()
    if len(gaps) >= 20 and gaps.quantile(0.05) >= 0.3 * usual and usual >= 4 * between_dates:
        days = usual / pd.Timedelta(days=1)
        raise table.error(
            f"each user answers about every {days:.3g} days, at times of their own, so most of the "
            f"steps would be silent; give the table a column of waves, or {ASK_FOR_STEP}"
        )


def _own_spacing(table: Table, stamps: pd.DatetimeIndex) -> tuple[pd.Timestamp, BaseOffset]:
    """The first label and the step of regular times: by their own clock, or else by UTC."""
    for times in [stamps] if stamps.tz is None else [stamps, stamps.tz_convert("UTC")]:
        step = _spacing(times.tz_localize(None))
        if len(times) >= _count(times[0], times[-1], step) / 3:
            return times[0], step
    raise table.error(
        f"irregular dates or epoch timestamps would leave most steps of {in_words(step)} empty; "
        f'say how long a step is, as in step="{_filled_step(stamps.tz_localize(None))}"'
    )


def _filled_step(clock: pd.DatetimeIndex) -> str:
    """The shortest of the usual steps that the times mostly fill."""
    for period, step in {"h": "1h", "D": "1D", "W": "W", "M": "MS", "Q": "QS"}.items():
        numbers = np.unique(clock.to_period(period).asi8)
        if len(numbers) > 0.7 * (np.ptp(numbers) + 1):
            return step
    return "YS"


def _spacing(clock: pd.DatetimeIndex) -> BaseOffset:
    """The longest step that meets every time: whole months by the calendar, or a duration."""
    gap = pd.Timedelta(int(np.gcd.reduce(np.diff(clock.asi8))), clock.unit)
    if gap % pd.Timedelta(days=1):
        return to_offset(gap)
    day = 31 if clock.is_month_end.all() else int(clock.day.max())
    if gap and (clock.day == np.minimum(day, clock.days_in_month)).all():
        months = int(np.gcd.reduce(np.diff(clock.year * 12 + clock.month)))
        return pd.DateOffset(months=months, day=day)
    return pd.offsets.Day(gap.days or 1)
