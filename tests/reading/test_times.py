from datetime import timedelta

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import unigo
from tests.reading.samples import NAN, at_times


def dated(times, **options):
    posts = pd.DataFrame({"user": 0, "time": times, "opinion": 0.5})
    return unigo.read(nx.path_graph(2), posts, **options)


@pytest.mark.parametrize(
    ("times", "options", "steps", "following"),
    [
        ((2000, 2004, 2012), {}, 4, 2016),
        ((2000, 2004), {"step": 1}, 5, 2005),
        ((0, 4, 5, 11), {"step": 5}, 3, 15),
        (("1.0", "3.0"), {}, 2, 5),
        ((20240131, 20240201), {}, 2, "2024-02-02"),
        ((202312, 202401), {}, 2, "2024-02-01"),
        (("2024-01", "2024-04"), {}, 2, "2024-07-01"),
        (("2024-01-31", "2024-02-29"), {}, 2, "2024-03-31"),
        (("2024-01-01", "2024-01-08", "2024-01-22"), {}, 4, "2024-01-29"),
        (("2024-01-01 09:30", "2024-01-01 10:30"), {}, 2, "2024-01-01 11:30"),
        (("13/04/2024", "11/04/2024"), {}, 2, "2024-04-15"),
        (("4/12/24", "4/13/24"), {}, 2, "2024-04-14"),
        (("03.04.2024", "04.04.2024"), {}, 2, "2024-04-05"),
        (("03/04/2024", "04/04/2024"), {"dayfirst": True}, 2, "2024-04-05"),
        (("2024/03/04", "2024/03/05"), {"dayfirst": True}, 2, "2024-03-06"),
        (("May 31, 2024", "June 1, 2024"), {}, 2, "2024-06-02"),
        (("2024-03-01 05:59", "2024-03-01 13:07:02"), {"step": "6h"}, 3, "2024-03-01 18:00"),
        (
            ("2024-03-01T23:30+02:00", "2024-03-02T00:30+02:00"),
            {"step": "1d"},
            2,
            "2024-03-03T00:00+02:00",
        ),
        (
            ("2024-03-01T23:30+02:00", "2024-03-02T00:30+03:00"),
            {"step": "1D"},
            1,
            "2024-03-02T00:00Z",
        ),
        (("Wed Oct 10 20:19:24 +0000 2018",), {"step": "1h"}, 1, "2018-10-10T21:00Z"),
        ((1700000000, 1700090001), {"step": "1D"}, 2, "2023-11-16T00:00Z"),
        ((1700000000, 1700086400), {}, 2, "2023-11-16T22:13:20Z"),
        (("wave1", "Wave 2"), {}, 2, 3),
        ((0, 1, 50), {"step": 1}, 51, 51),
        (("2024-01-15", "2024-02-15", "2024-04-15"), {}, 4, "2024-05-15"),
        (("2023-02-28", "2023-03-30", "2023-04-30"), {}, 3, "2023-05-30"),
        (("2019-11-05", "2020-11-05", "2021-11-05"), {}, 3, "2022-11-05"),
        (("2024-01-15 09:00", "2024-02-15 09:00"), {}, 2, "2024-03-15 09:00"),
        (("2024Q1", "2024Q2"), {}, 2, "2024-07-01"),
        ((20240301220000, 20240302010000), {"step": "1D"}, 2, "2024-03-03"),
        ((202403012200, 202403012300), {}, 2, "2024-03-02"),
        ((2024030122, 2024030123), {}, 2, "2024-03-02"),
        ((202351, 202352, 202401), {}, 3, "2024-01-08"),
        (("2020-W53", "2021-W01"), {}, 2, "2021-01-11"),
        (("24-03-01", "24-03-02"), {"dayfirst": True}, 2, "2003-03-24"),
        (("30/12/23", "31/12/23"), {}, 2, "2024-01-01"),
        (("2024-03-01 23:00 GMT+2",), {"step": "1h"}, 1, "2024-03-01T22:00Z"),
        (("2024-03-01 23:00:00 UTC-5:30",), {"step": "30min"}, 1, "2024-03-02T05:00Z"),
        (("Fri Mar 01 2024 23:00:00 GMT+0200 (EET)",), {"step": "h"}, 1, "2024-03-01T22:00Z"),
        ((45352, 45353.75), {"step": "1D"}, 2, "2024-03-03"),
        ((45352, 45353), {"step": 1}, 2, 45354),
        ((1700000000123, 1700090001456), {"step": "1D"}, 2, "2023-11-16T00:00Z"),
    ],
)
def test_times_become_steps_and_carry_on(read, times, options, steps, following):
    panel = read(posts=at_times(*times), **options)
    assert len(panel.times) == steps
    assert panel.future(1)[0] == (
        pd.Timestamp(following) if isinstance(following, str) else following
    )


def test_days_follow_the_clock_through_summer_time():
    times = pd.DatetimeIndex(["2024-03-30 23:30", "2024-04-01 00:30"], tz="Europe/Berlin")
    posts = pd.DataFrame({"user": 0, "time": times, "opinion": [0.1, 0.9]})
    panel = unigo.read(nx.path_graph(2), posts, step="1D")
    assert_array_equal(panel.values[:, 0], [0.1, NAN, 0.9])
    assert panel.future(1)[0] == pd.Timestamp("2024-04-02", tz="Europe/Berlin")


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (pd.date_range("2024", periods=6, freq="WOM-1MON"), 'step="MS"'),
        ([f"2024-0{month}-0{day}" for month in (1, 2, 3) for day in (3, 4, 6)], 'step="MS"'),
        (["2024-01-01", "2024-01-08", "2024-01-16", "2024-01-22"], 'step="W"'),
        ([0, 1, 50], "fill only 3 of 51 steps.*step=1"),
        (["24-03-01", "24-03-02"], "year first or last"),
        (["23.12.31", "24.01.01"], "year first or last"),
        ([45352, 45353], "Excel's day numbers"),
        ([240331, 240401], "no date that we know"),
        ([202352, 202353], "row 1: the time '202353'"),
        ([20240230, 20240301], "row 0: the time '20240230'"),
    ],
)
def test_doubtful_times_are_refused_with_what_settles_them(times, message):
    with pytest.raises(ValueError, match=message):
        dated(times)


@pytest.mark.parametrize(
    ("steps", "words", "labels"),
    [
        (["monthly", "1 month", "M", "ME", pd.DateOffset(months=1)], "1 month", ["02-01", "03-01"]),
        ([pd.offsets.MonthEnd(), pd.offsets.MonthBegin()], "1 month", ["02-01", "03-01"]),
        (["quarterly", "Q"], "1 quarter", ["01-01"]),
        (["Yearly", "12 months", pd.DateOffset(years=1)], "1 year", None),
        (["W", "weekly", pd.DateOffset(weeks=1)], "1 week", ["02-19", "02-26", "03-04"]),
        (["2W", "2 weeks"], "2 weeks", ["02-19", "03-04"]),
        (["10 days", "10D"], "10 days", ["02-21", "03-02"]),
        ([timedelta(days=10)], "10 days", ["02-21", "03-02"]),
    ],
)
def test_steps_as_people_say_them_are_labelled_by_their_start(steps, words, labels):
    for step in steps:
        panel = dated(["2024-02-21 10:00", "2024-03-04 00:00"], step=step)
        assert panel.summary()["step"] == words
        assert labels is None or list(panel.times.strftime("%m-%d")) == labels


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Sao_Paulo", "America/New_York"])
@pytest.mark.parametrize("step", ["1D", "6h", "2h"])
@pytest.mark.parametrize("as_text", [False, True])
def test_steps_keep_to_the_local_clock_in_the_past_and_the_horizon(zone, step, as_text):
    clock = pd.date_range("2017-01-01", "2018-12-31", freq=step)
    starts = clock.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
    past = starts[: len(starts) // 2]
    for options in {}, {"step": step}:
        times = past + pd.Timedelta(minutes=30 * len(options))
        if not options and (past.tz_localize(None) != clock[: len(past)]).any():
            continue  # a start that the clocks skipped is not regular
        panel = dated(times.astype(str) if as_text else times, **options)
        assert_array_equal(panel.times.tz_convert(zone), past)
        assert not np.isnan(panel.values[:, 0]).any()
        if not as_text:  # offsets do not say when the clocks will next change
            assert_array_equal(panel.future(len(starts) - len(past)), starts[len(past) :])


def test_hours_neither_merge_nor_skip_when_the_clocks_change():
    for day in "2024-03-31", "2024-10-27":
        hours = pd.date_range(day, periods=6, freq="h", tz="Europe/Berlin")
        assert_array_equal(dated(hours).times, hours)
        assert_array_equal(dated(hours[2:], step="1h").times, hours[2:])


@given(
    st.lists(st.integers(0, 10**8), min_size=1, max_size=8),
    st.sampled_from(["7h", "1D", "3D", "W", "2W", "MS", "5MS", "QS", "YS"]),
)
def test_each_post_lies_between_its_steps_label_and_the_next(seconds, step):
    times = pd.to_datetime(np.add(seconds, 10**9), unit="s")
    posts = pd.DataFrame({"user": range(len(times)), "time": times, "opinion": 0.5})
    panel = unigo.read(nx.path_graph(len(times)), posts, step=step)
    rows, bounds = np.nanargmax(panel.values, axis=0), panel.times.append(panel.future(1))
    assert ((bounds[rows] <= times) & (times < bounds[rows + 1])).all()
    assert (rows.min(), rows.max()) == (0, len(panel.times) - 1)


def test_before_keeps_nothing_from_that_time_on():
    years = dated([2012, 2016, 2020])
    assert [len(years.before(time).times) for time in (2016, 2019, "2020", 2050)] == [1, 2, 2, 3]
    days = dated(pd.date_range("2024-03-01 18:00", periods=3, tz="Asia/Tokyo"), step="1D")
    cuts = "2024-03-02", "2024-03-02 12:00", pd.Timestamp("2024-03-02 15:00Z"), 2025
    assert [len(days.before(time).times) for time in cuts] == [1, 1, 2, 3]
    for panel, time, message in (years, 2012, "no whole step"), (days, 2, "as the panel does"):
        with pytest.raises(ValueError, match=message):
            panel.before(time)
