import csv
import gzip
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import unigo
from unigo.reading import tables

EDGES = "source,target,weight\na,b,1.5\nb,007,2\n"
POSTS = "user,time,opinion\na,1,0.25\nb,1,-0.5\n007,2,1\na,4,0.75\n"
NAN = np.nan


@pytest.fixture
def read(tmp_path):
    def from_text(edges=EDGES, posts=POSTS, **options):
        for name, text in ("edges.csv", edges), ("posts.csv", posts):
            (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return unigo.read(tmp_path / "edges.csv", tmp_path / "posts.csv", **options)

    return from_text


def assert_clean(panel):
    assert list(panel.nodes) == ["007", "a", "b"]
    assert list(panel.times) == [1, 2, 3, 4]
    assert_array_equal(
        panel.values, [[NAN, 0.25, -0.5], [1, NAN, NAN], [NAN] * 3, [NAN, 0.75, NAN]]
    )
    assert_array_equal(panel.adjacency.toarray(), [[0, 0, 2], [0, 0, 1.5], [2, 1.5, 0]])
    assert panel.scale == (-1, 1)


def each_row(change):
    return lambda text: "".join(change(row) + "\n" for row in text.splitlines())


SAVED_AS = {
    "clean": lambda text: text,
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", "   "),
    "pipes": lambda text: text.replace(",", "|"),
    "padded": lambda text: text.replace(",", " , "),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "title": lambda text: 'Wave 3, "final\n\n' + text,
    "padded title": lambda text: "Survey export,,\n,,\n" + text,
    "comments": lambda text: "# made by hand, in 2024\n" + text + "# the end\n",
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "quoted": each_row(lambda row: '"' + row.replace(",", '","') + '"'),
    "trailing separator": each_row(lambda row: row + ","),
    "empty first column": each_row(lambda row: "," + row),
    "minus sign": lambda text: text.replace("-", "−"),
}


@pytest.mark.parametrize("change", SAVED_AS.values(), ids=SAVED_AS)
def test_files_as_people_save_them(read, change):
    assert_clean(read(change(EDGES), change(POSTS)))


@pytest.mark.parametrize("name", [name for name in SAVED_AS if name != "title"])
def test_the_same_without_headers(read, name):
    assert_clean(read(*(SAVED_AS[name](text.partition("\n")[2]) for text in (EDGES, POSTS))))


def test_columns_in_any_case_and_order_among_others(read):
    edges = "Weight,note,To,From\n1.5,x,b,a\n2,y,007,b\n"
    posts = "OPINION,id,User ID,Step\n0.75,1,a,4\n1,2,007,2\n-0.5,3,b,1\n0.25,4,a,1\n"
    assert_clean(read(edges, posts, columns={"user": "User ID"}))
    with pytest.raises(ValueError, match="'id' and 'User ID' could each be the user"):
        read(edges, posts)


@pytest.mark.parametrize(
    "columns", [{"user": "who", "opinion": "q7"}, {"who": "user", "q7": "opinion"}]
)
def test_unusual_names_are_mapped(read, columns):
    assert_clean(read(posts=POSTS.replace("user", "who").replace("opinion", "q7"), columns=columns))


@pytest.mark.parametrize("corner", ["time", "", "Year"])
def test_wide_files(read, corner):
    assert_clean(read(posts=f"{corner},b,a,007\n1,-0.5,0.25,\n2,,NA,1\n4,,0.75,\n"))


def test_a_wide_file_of_two_numbered_users_is_not_taken_for_posts(read):
    panel = read("1,2\n", "time,1,2\n0,0.1,0.2\n1,0.3,0.4\n")
    assert_array_equal(panel.values, [[0.1, 0.2], [0.3, 0.4]])


def test_a_panels_own_graph_and_table_read_back(demo):
    for table in demo.opinions, demo.opinions.rename_axis(index=None, columns=None):
        again = unigo.read(demo.graph, table, scale=demo.scale)
        assert_frame_equal(again.opinions, demo.opinions)
        assert (again.adjacency != demo.adjacency).nnz == 0


def test_frames_with_numbered_columns_are_told_apart():
    graph, values = nx.path_graph(3), [[0.1, 0.2, 0.3], [0.4, 0.5, 0.6]]
    assert_array_equal(unigo.read(graph, pd.DataFrame(values)).values, values)
    assert_array_equal(unigo.read(nx.path_graph(2), pd.DataFrame(values)).values, values)
    assert_array_equal(unigo.read(graph, pd.DataFrame([(2, 7, 0.5)])).values, [[NAN, NAN, 0.5]])


@pytest.mark.parametrize("kind", ["csv.gz", "parquet", "xlsx"])
def test_other_containers(tmp_path, kind):
    paths = tmp_path / f"edges.{kind}", tmp_path / f"posts.{kind}"
    for path, text in zip(paths, (EDGES, POSTS), strict=True):
        header, *rows = csv.reader(text.splitlines())
        frame = pd.DataFrame(rows, columns=header).astype({header[2]: float})
        if kind == "csv.gz":
            path.write_bytes(gzip.compress(text.encode()))
        elif kind == "parquet":
            frame.to_parquet(path)
        else:
            frame.to_excel(path, index=False, startrow=2, startcol=1)
    assert_clean(unigo.read(*paths))


def test_graphml_keeps_direction_and_lone_users(tmp_path):
    graph = nx.DiGraph([("a", "b", {"weight": 2.0}), ("a", "a")])
    graph.add_node("lone")
    nx.write_graphml(graph, tmp_path / "ties.graphml")
    posts = pd.DataFrame({"user": ["a", "c"], "time": 0, "opinion": 0.5})
    panel = unigo.read(tmp_path / "ties.graphml", posts)
    assert list(panel.graph.edges(data="weight")) == [("a", "b", 2)]
    assert panel.directed and not unigo.read(graph, posts, directed=False).directed
    counts = panel.summary()[
        ["users", "users without posts", "users without ties", "self-loops left out"]
    ]
    assert counts.tolist() == [4, 2, 2, 1]


def test_ids_stay_as_written(read):
    ids = [
        "NA",
        "null",
        "1.0",
        "1",
        "01",
        "1e3",
        "#tag",
        "1400000000000002738",
        "1400000000000002739",
        "Zoë",
    ]
    edges = "".join(f"{a},{b}\n" for a, b in pairwise(ids))
    panel = read(edges, "".join(f"{user},0,0.{i}\n" for i, user in enumerate(ids)))
    assert panel.opinions.loc[0, ids].tolist() == [i / 10 for i in range(10)]
    assert panel.summary()["ties"] == 9


def test_numbers_in_a_frame_match_ids_in_a_file(tmp_path):
    (tmp_path / "edges.csv").write_text("1,2\n2,10\n")
    posts = pd.DataFrame({"user": [10.0, 2.0], "time": 0, "opinion": [0.1, 0.2]})
    assert unigo.read(tmp_path / "edges.csv", posts).opinions.loc[0].dropna().to_dict() == {
        "2": 0.2,
        "10": 0.1,
    }


def test_repeats_loops_and_blanks_are_counted(read):
    posts = "a,0,0.25\na,0,0.75\nb,0,\nb,1,1\n"
    panel = read("a,b\nb,a\na,a\n", posts)
    assert_array_equal(panel.values, [[0.5, NAN], [NAN, 1]])
    assert_array_equal(panel.adjacency.toarray(), [[0, 1], [1, 0]])
    assert panel.notes == {
        "self-loops left out": 1,
        "edges merged with another": 1,
        "blank opinions": 1,
        "posts averaged with another": 1,
    }
    assert_array_equal(read("a,b,1\nb,a,2\n", posts).adjacency.toarray(), [[0, 3], [3, 0]])
    assert read("a,b\nb,a\n", posts, directed=True).graph.number_of_edges() == 2
    directed = read("a,b,1\na,b,2\n", posts, directed=True)
    assert_array_equal(directed.adjacency.toarray(), [[0, 3], [0, 0]])


def at_times(*times):
    return "user,time,opinion\n" + "".join(f'a,"{time}",0.5\n' for time in times)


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
    ("inputs", "message"),
    [
        ({"posts": POSTS + "a,5,high\n"}, r"posts.csv, row 6: the opinion 'high' is not a number"),
        ({"posts": "a,1,high\nb,1,0.5\n"}, "row 1: the opinion 'high' is not a number"),
        (
            {"posts": "Title\n\n" + POSTS + "a,5,7\n"},
            r"row 8: the opinion 7.0 .* -0.5 to 7, .*scale=",
        ),
        ({"scale": (0, 1)}, r"row 3: the opinion -0.5 is outside 0 to 1"),
        ({"scale": (1, -1)}, "scale must be two numbers"),
        ({"posts": POSTS + "a,5,0,5\n"}, "row 6"),
        ({"posts": POSTS + ",5,0.5\n"}, "row 6: the user is blank"),
        ({"posts": POSTS + "a,,0.5\n"}, "row 6: the time is blank"),
        ({"posts": POSTS + "a,soon,0.5\n"}, "row 6: the time 'soon'"),
        ({"posts": POSTS + "a,2.5,0.5\n"}, "row 6: the time '2.5' is not a whole step"),
        ({"posts": POSTS + "a,5000000,0.5\n"}, "limit of 100,000"),
        (
            {"posts": at_times("03/04/2024", "04/05/2024")},
            "row 2: the date '03/04/2024' may .*dayfirst=",
        ),
        ({"posts": at_times("13/04/2024", "04/14/2024")}, "row 3: .* month first"),
        ({"posts": at_times("2024-02-28", "2024-02-30")}, "row 3: the time '2024-02-30'"),
        ({"posts": at_times("14:00", "15:00")}, "date with a year"),
        ({"posts": at_times("2024-01-01 10:00Z", "2024-01-01 11:00")}, "row 3: .* no time zone"),
        (
            {"posts": at_times("2024-01-01 10:00:01", "2024-01-01 10:07", "2024-01-02")},
            "irregular .*step=",
        ),
        ({"posts": at_times(1700000000, 1700000001, 1709999999)}, "epoch .*step="),
        ({"posts": at_times("2020-01-01", "2024-01-01"), "step": "1s"}, "limit of 100,000"),
        ({"posts": at_times("2020-01-01"), "step": "soon"}, "not a length of time"),
        ({"step": "6h"}, "step numbers"),
        ({"posts": "x,y,z\na,1,0.5\n"}, "no column for the user or the time or the opinion"),
        ({"posts": "user,time,opinion\n"}, "holds no opinions"),
        ({"posts": ""}, "holds no opinions"),
        ({"posts": "time,a,a\n1,0,1\n"}, "column 3 is headed 'a'"),
        ({"posts": "Zoë,1,0.5\n".encode("latin-1")}, "not UTF-8"),
        ({"posts": "A,1,0.5\n"}, "share no id"),
        ({"edges": "left,right\na,b\n"}, "row 1: is .'left', 'right'. a header or an edge"),
        ({"edges": "a,B\n"}, "'B' has only ties and 'b' has only posts"),
        ({"edges": ""}, "edges.csv is empty"),
        ({"edges": "a,b,-1\n"}, "edges.csv, row 1: the weight '-1'"),
        ({"edges": "a;b;1,234\n"}, "decimals or thousands"),
        ({"edges": "a,b,1,2\n"}, "4 column"),
        ({"columns": {"weight": "times"}}, "no column for the weight"),
        ({"directed": "no"}, "directed must be"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, inputs, message):
    with pytest.raises(ValueError, match=message):
        read(**inputs)


def test_missing_and_oversized_input_is_refused(read, monkeypatch):
    with pytest.raises(FileNotFoundError, match=r"no edges file at .*nowhere\.csv"):
        unigo.read("nowhere.csv", "posts.csv")
    many = pd.DataFrame({"user": range(90_000), "time": range(90_000), "opinion": 0.5})
    with pytest.raises(ValueError, match="over the limit of 500,000,000 cells"):
        unigo.read(nx.path_graph(2), many)
    monkeypatch.setattr(tables, "MAX_FILE_BYTES", 10)
    with pytest.raises(ValueError, match="over the limit"):
        read()


def test_editing_the_table_leaves_the_panel_alone(read):
    panel = read()
    table = panel.opinions
    table.iloc[:] = 0
    assert_clean(panel)
    assert panel.until(2).opinions.shape == (2, 3)


IDS = (
    st.text("ab01 ,;\"'.=$é#-", min_size=1, max_size=5)
    .map(str.strip)
    .filter(lambda s: s and s[0] != "#")
)


@given(
    st.data(),
    st.lists(IDS, min_size=2, max_size=6, unique=True),
    st.sampled_from(",;\t"),
    st.booleans(),
)
def test_round_trip_through_files_in_any_row_order(tmp_path, data, ids, separator, is_wide):
    cell = st.tuples(st.sampled_from(ids), st.integers(0, 6))
    posts = data.draw(st.dictionaries(cell, st.floats(0, 1), min_size=1))
    rows = data.draw(st.permutations([(*key, value) for key, value in posts.items()]))
    table = pd.DataFrame(rows, columns=["user", "time", "opinion"])
    if is_wide:
        table = table.pivot(index="time", columns="user", values="opinion").reset_index()
    table.to_csv(tmp_path / "posts.csv", sep=separator, index=False)
    edges = pd.DataFrame({"source": ids[:-1], "target": ids[1:]})
    edges.to_csv(tmp_path / "edges.csv", sep=separator, index=False)
    panel = unigo.read(tmp_path / "edges.csv", tmp_path / "posts.csv", step=1)
    assert panel.opinions.T.stack().dropna().to_dict() == posts
    assert nx.utils.edges_equal(panel.graph.edges, edges.itertuples(index=False))


@given(
    st.lists(st.floats(0, 1), min_size=3, max_size=9).flatmap(
        lambda v: st.tuples(st.just(v), st.permutations(v))
    )
)
def test_row_order_does_not_even_change_rounding(orders):
    first, second = (
        unigo.read(nx.path_graph(2), pd.DataFrame({"user": 0, "time": 0, "opinion": values}))
        for values in orders
    )
    assert_array_equal(first.values, second.values)
