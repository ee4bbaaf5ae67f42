"""Which columns are waves, and how long a wave is."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import unigo
from tests.reading.samples import save_labelled

MONTHS = list(pd.date_range("2025", periods=12, freq="MS"))


def per_person(header):
    count = header.count(",")
    return f"{header}\na,{','.join(map(str, range(count)))}\nb{',1' * count}\n"


@pytest.mark.parametrize("layout", [None, "per-person"])
@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("id,baseline,wave1,wave2", [0, 1, 2]),
        ("id,Baseline,W2,W3", [1, 2, 3]),
        ("id,smoke_pre,smoke_t1,smoke_t2", [0, 1, 2]),
        ("id,baseline,month3,month6", [0, 3, 6]),
        ("id,baseline,6 months,12 months", [0, 6, 12]),
        ("id,baseline,followup1,followup2", [0, 1, 2]),
        ("id,pre,mid,post", [1, 2, 3]),
        ("id,w1_q17,w2_q17,w3_q17", [1, 2, 3]),
        ("id,smokeW1,smokeW2,smokeW3", [1, 2, 3]),
        ("id,Wave 1,wave_2,W3", [1, 2, 3]),
        ("id,January,February,March", [1, 2, 3]),
        ("id,nov,dec,jan", [11, 12, 13]),
        ("id,2009-10,2010-11,2011-12", [2009, 2010, 2011]),
        ("id,1998/99,1999/00,2000/01", [1998, 1999, 2000]),
        ("id,2009-2010,2010-2011,2011-2012", [2009, 2010, 2011]),
        ("id,2025-01,2025-02,2025-03", MONTHS[:3]),
        ("id,01/2025,02/2025,03/2025", MONTHS[:3]),
        ("id,2025m1,2025m2,2025m3", MONTHS[:3]),
        ("id,smoke_2025_01,smoke_2025_02,smoke_2025_03", MONTHS[:3]),
        ("id,1 Jan 2025,1 Feb 2025,1 Mar 2025", MONTHS[:3]),
        ("id,X2025.01.01,X2025.02.01,X2025.03.01", MONTHS[:3]),
        ("id,Q1 2025,Q2 2025,Q3 2025", MONTHS[:9:3]),
    ],
)
def test_every_wave_is_read(read, header, times, layout):
    panel = read("a,b\n", per_person(header), scale=(0, 5), layout=layout)
    assert list(panel.times) == times
    assert panel.opinions["a"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("layout", [None, "per-person"])
def test_an_attribute_beside_the_months_is_no_wave(read, layout):
    names = [month.month_name() for month in MONTHS]
    for months in names, sorted(names):
        posts = per_person(",".join(["id", "education", *months]))
        panel = read("a,b\n", posts, scale=(0, 12), layout=layout)
        assert panel.opinions["a"].tolist() == [months.index(name) + 1 for name in names]
        assert panel.summary()["opinion columns not used"] == "education"


@pytest.mark.parametrize(
    "header",
    [
        "id,education,leden,únor",
        "id,baseline,2020,2021",
        "id,baseline,week4,week6",
        "id,w1,mid,w2",
        "id,pre,halfway,post",
        "id,w1,wave1,w2",
        "id,wave1,wave2,final",
        "id,pre,post,month6,month12",
        "id,Spring 2020,Fall 2020,Spring 2021",
    ],
)
def test_waves_in_doubt_must_be_listed(read, header):
    with pytest.raises(
        ValueError, match=r"list them from first to last, as in columns=\{'opinion'"
    ):
        read("a,b\n", per_person(header), scale=(0, 5), layout="per-person")
    listed = header.split(",")[:1:-1]
    panel = read("a,b\n", per_person(header), scale=(0, 5), columns={"opinion": listed})
    assert panel.opinions["a"].tolist() == list(range(len(listed), 0, -1))


@pytest.mark.parametrize("layout", [None, "per-person"])
@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("id,screening,wave1,wave2", [0, 1, 2]),
        ("id,smoke,smoke_w2,smoke_w3", [1, 2, 3]),
        ("id,party_entry,party_w1,party_w2", [0, 1, 2]),
        ("id,Vorher,2020,2022", [2018, 2020, 2022]),
        ("id,smoke_w1,smoke_w2,exit", [1, 2, 3]),
    ],
)
def test_a_wave_under_an_unknown_word_is_never_left_out(read, header, times, layout):
    listed = header.split(",")[1:]
    with pytest.raises(ValueError, match=f"may be a wave.*{re.escape(str(listed))}"):
        read("a,b\n", per_person(header), scale=(0, 5), layout=layout)
    panel = read("a,b\n", per_person(header), scale=(0, 5), columns={"opinion": listed})
    assert panel.opinions["a"].to_dict() == dict(zip(times, range(3), strict=True))


def test_a_wave_in_words_is_noticed_and_attributes_are_not(read):
    posts = "id,age,education,height,town,{},w1,w2\na,1,2,150,A,No,No,Yes\nb,2,1,160,B,,Yes,No\n"
    with pytest.raises(ValueError, match="'intro' may be a wave"):
        read("a,b\n", posts.format("intro"), answers=["No", "Yes"])
    panel = read("a,b\n", posts.format("married"), answers=["No", "Yes"])
    assert panel.summary()["opinion columns not used"] == "age, education, height, town, married"


@pytest.mark.parametrize(
    "header", ["id,w1,w2,baseline", "id,mid,post,pre", "id,post,follow-up,pre"]
)
def test_the_first_wave_is_first_in_any_column(read, header):
    assert read("a,b\n", per_person(header), scale=(0, 5)).opinions["a"].tolist() == [2, 0, 1]


def test_numbered_waves_and_a_baseline_in_reverse(read):
    panel = read("a,b\n", per_person("id,w2,w1,baseline"), scale=(0, 5))
    assert panel.opinions["a"].to_dict() == {0: 2, 1: 1, 2: 0}


@pytest.mark.parametrize("header", ["id,Jan-25,Jan-26", "id,Jan-25,Feb-25", "id,jan25,feb25"])
def test_a_heading_that_may_be_a_day_or_a_year_is_blamed(read, header):
    with pytest.raises(ValueError, match=r"(?i)row of headings: the time 'Jan-?25' .* with a year"):
        read("a,b\n", per_person(header))
    panel = read("a,b\n", per_person(header), columns={"opinion": header.split(",")[1:]})
    assert panel.opinions["a"].tolist() == [0, 1]


def test_a_topic_may_name_numbered_columns(read):
    posts = "id,beer1,beer2,wine1,wine2\na,0,1,1,1\nb,0,0,1,0\n"
    assert_array_equal(read("a,b\n", posts, topic="wine").values, [[1, 1], [1, 0]])


def interviews(starts, days):
    rng = np.random.default_rng(0)
    times = starts.repeat(60) + pd.to_timedelta(rng.integers(days, size=60 * len(starts)), "D")
    return pd.DataFrame({"user": np.tile(range(60), len(starts)), "time": times, "opinion": 0.5})


@pytest.mark.parametrize(
    ("step", "days"), [("MS", 14), ("MS", 28), ("W-MON", 4), ("QS", 50), ("YS", 150)]
)
def test_interviews_spread_over_days_need_their_step(step, days):
    starts = pd.date_range("2024", periods=12, freq=step)
    with pytest.raises(ValueError, match=r"each user answers about every .*step="):
        unigo.read(None, interviews(starts, days))
    panel = unigo.read(None, interviews(starts, days), step=step.removesuffix("-MON"))
    assert list(panel.times) == list(starts) and not np.isnan(panel.values).any()


def test_waves_that_straddle_months_are_refused_and_random_posts_are_not():
    with pytest.raises(ValueError, match=r"about every 30\S* days.*step="):
        unigo.read(
            None, interviews(pd.date_range("2024", periods=12, freq="MS").shift(24, "D"), 14)
        )
    posts = interviews(pd.DatetimeIndex(["2024"] * 12), 360)
    assert unigo.read(None, posts).summary()["step"] == "1 day"


@pytest.mark.parametrize(
    "step",
    ["QE-MAR", "QE-JAN", "QE", "QS-FEB", "YE-MAR", "YS-APR", "W-SUN", "W-WED", "W-MON", "B", "SMS"],
)
def test_an_offset_groups_days_as_pandas_does(step):
    days = pd.Series(np.linspace(0, 1, 182), pd.date_range("2024-01-01", "2024-06-30"))
    panel = unigo.read(
        None, pd.DataFrame({"user": 0, "time": days.index, "opinion": days}), step=step
    )
    assert panel.values[:, 0] == pytest.approx(days.resample(step).mean().to_numpy())


@pytest.mark.parametrize("step", ["bh", "cbh", "BME", "SME", "BQE-MAR", "HYE"])
def test_an_offset_that_we_cannot_label_is_refused(step):
    with pytest.raises(ValueError, match=f"step='{step}' is an offset that we cannot use"):
        unigo.read(None, interviews(pd.DatetimeIndex(["2024"]), 9), step=step)


@pytest.mark.parametrize("style", ["MOYR8", "MOYR6", "QYR8", "DATE11"])
def test_spss_dates_in_any_format(tmp_path, style):
    months = MONTHS[::3]
    seconds = [
        86_400.0 * (month.date() - pd.Timestamp("1582-10-14").date()).days for month in months
    ]
    columns = {"user": "a", "time": seconds, "opinion": 0.5}
    path = save_labelled(tmp_path / "s.sav", columns, {}, variable_format={"time": style})
    assert list(unigo.read(None, path).times) == months


def test_statas_months(tmp_path):
    posts = pd.DataFrame({"user": "a", "time": MONTHS, "opinion": 0.5})
    posts.to_stata(tmp_path / "s.dta", convert_dates={"time": "tm"}, write_index=False)
    assert list(unigo.read(None, tmp_path / "s.dta").times) == MONTHS


@pytest.mark.parametrize(
    "posts",
    [
        "user,time,opinion\na,1,0\na,2,1\nb,1,1\nb,2,1\n",
        "a,1,0\na,2,1\nb,1,1\nb,2,1\n",
        "time,a,b\n1,0,1\n2,1,1\n",
        "id,w1,w2\na,0,1\nb,1,1\n",
        "Land,w1,w2\na,0,1\nb,1,1\n",
    ],
)
def test_no_edges_give_a_panel_without_ties(tmp_path, posts):
    (tmp_path / "posts.csv").write_text(posts)
    panel = unigo.read(None, tmp_path / "posts.csv")
    assert panel.opinions.to_dict("list") == {"a": [0, 1], "b": [1, 1]}
    assert panel.adjacency.nnz == 0 and unigo.forecast(panel, 1, model="last").mean.shape == (1, 2)
