import csv
import gzip
import zipfile
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import unigo
from tests.reading.samples import EDGES, NAN, POSTS, assert_clean, at_times
from unigo.reading import delimited, files
from unigo.reading.cells import save_csv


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
    assert_clean(read(edges, posts))
    posts = posts.replace(",id,", ",author,")
    assert_clean(read(edges, posts, columns={"user": "User ID"}))
    with pytest.raises(ValueError, match="'author' and 'User ID' could each be the user"):
        read(edges, posts)


@pytest.mark.parametrize(
    "columns", [{"user": "who", "opinion": "q7"}, {"who": "user", "q7": "opinion"}]
)
def test_unusual_names_are_mapped(read, columns):
    assert_clean(read(posts=POSTS.replace("user", "who").replace("opinion", "q7"), columns=columns))


@pytest.mark.parametrize("corner", ["time", "", "Year"])
def test_wide_files(read, corner):
    assert_clean(read(posts=f"{corner},b,a,007\n1,-0.5,0.25,\n2,,NA,1\n4,,0.75,\n"))


def test_a_wide_file_may_have_its_times_last(read):
    assert_clean(read(posts="b,a,007,time\n-0.5,0.25,,1\n,NA,1,2\n,0.75,,4\n"))


def test_a_wide_frames_times_need_no_known_name():
    table = pd.DataFrame({"when": [3, 4], "a": [1, 2], "b": [2, 2]})
    for form in table, table.set_index("when"), table.set_index("when").rename_axis(None):
        panel = unigo.read(nx.path_graph("ab"), form, scale=(1, 5))
        assert panel.opinions.to_dict() == {"a": {3: 1, 4: 2}, "b": {3: 2, 4: 2}}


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


@pytest.mark.parametrize("kind", ["csv.gz", "parquet", "xlsx", "dta", "sav", "jsonl"])
def test_other_containers(tmp_path, kind):
    paths = tmp_path / f"edges.{kind}", tmp_path / f"posts.{kind}"
    for path, text in zip(paths, (EDGES, POSTS), strict=True):
        header, *rows = csv.reader(text.splitlines())
        frame = pd.DataFrame(rows, columns=header).astype({header[2]: float})
        if kind == "csv.gz":
            path.write_bytes(gzip.compress(text.encode()))
        elif kind == "parquet":
            frame.to_parquet(path)
        elif kind == "dta":
            frame.to_stata(path, write_index=False)
        elif kind == "sav":
            pyreadstat.write_sav(frame, path)
        elif kind == "jsonl":
            frame.to_json(path, orient="records", lines=True)
        else:
            frame.to_excel(path, index=False, startrow=2, startcol=1)
    assert_clean(unigo.read(*paths))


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
        ({"layout": "tall"}, "unknown layout 'tall'"),
        ({"encoding": ["utf-8"]}, "encoding must be"),
        ({"posts": "user,age,opinion\na,31,0.5\n"}, "no column for the time"),
        ({"posts": "user,age,q1\na,31,0.5\n"}, "no column for the time"),
        ({"posts": "id,q1,q2\na,0,1\n"}, "layout='per-person'"),
        ({"posts": "id,poster,date,stance\n1,a,1,0\n2,a,2,1\n"}, "may be the post's"),
        ({"posts": "user,time,opinion\na,1,0,5\n"}, "row 2: '5' lies beyond"),
        ({"posts": "user,time,opinion\na,1,0,5\nb,1,1\nb,2,0\n"}, "row 2"),
        ({"posts": "user,time,opinion,\nb,1,1,\na,1,0,5\n"}, "row 3: '5' lies beyond"),
        ({"posts": POSTS + "A,2,0.5\n"}, "'A' has only posts and 'a' has ties and posts"),
        ({"posts": POSTS + "zoë,2,0\nzoe\u0308,2,0\n"}, "If they are one user"),
        ({"posts": POSTS + "1.23457E+18,2,0\n"}, "row 6: .* rounded"),
        ({"edges": "user,time,rating\na,1,good\n", "posts": EDGES}, "these look swapped"),
        ({"edges": "time,a,b\n1,0,1\n", "posts": EDGES}, "swapped"),
        ({"edges": "a,1,0.5\nb,1,1\n", "posts": "a,b\n"}, "swapped"),
        ({"posts": "id,w1,w2\na,0,1\nb,1,1\nMean,0.5,1\n"}, "'Mean' looks like no user"),
        ({"edges": "a,1,0.5\n", "posts": EDGES}, "these look swapped"),
        ({"edges": "1,2\n2,3\n", "posts": "pid,1,2,3\n1,0,1,1\n2,1,1,0\n"}, "layout='per-person'"),
        ({"edges": "ego,alter\na,b\nTotal,\n"}, "edges.csv: 'Total' looks like no user"),
        ({"topic": "guns"}, "no column for the topic"),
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
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10)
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
    .filter(lambda s: s and s[0] not in "#'" and s[-1] != ".")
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


ANSWERS = [[1, 2], [2, NAN], [3, 4]]
PEOPLE = "a,1,2,3\nb,2,,4\n"


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("id,2019,2020,2021", [2019, 2020, 2021]),
        ("Country,2019,2020,2021", [2019, 2020, 2021]),
        (",X2019,X2020,X2021", [2019, 2020, 2021]),
        ("id,wave1,wave2,wave3", [1, 2, 3]),
        ("name,Wave 1,Wave 2,Wave 3", [1, 2, 3]),
        ("respondent,q17_w4,q17_w5,q17_w6", [4, 5, 6]),
        ("id,Jan 2024,Feb 2024,Mar 2024", list(pd.date_range("2024", periods=3, freq="MS"))),
    ],
)
def test_a_row_per_person(read, tmp_path, header, times):
    panel = read("a,b\n", f"{header}\n{PEOPLE}", scale=(1, 5))
    assert list(panel.times) == times
    assert_array_equal(panel.values, ANSWERS)
    assert panel.summary()["layout"].startswith("per-person")
    for index in None, 0:
        frame = pd.read_csv(tmp_path / "posts.csv", index_col=index)
        assert_array_equal(unigo.read(panel.graph, frame, scale=(1, 5)).values, ANSWERS)


def test_a_survey_with_other_columns_and_two_questions(read):
    posts = "age,id,guns_w1,guns_w2,tax_w1,tax_w2\n31,a,0,1,0.5,0.5\n45,b,1,1,0.25,0\n"
    with pytest.raises(ValueError, match=r"\['guns', 'tax'\]; choose one with topic="):
        read(posts=posts)
    for topic in "tax", "tax_w":
        assert read(posts=posts, topic=topic).opinions["b"].tolist() == [0.25, 0]
    told = read("a,b\n", "id,pre,mid,post\n" + PEOPLE, layout="per-person", scale=(1, 5))
    assert_array_equal(told.values, ANSWERS)


def test_numbered_people_never_become_times(read):
    panel = read("1,2\n", "id,1,2\n1,1,2\n2,3,4\n", scale=(1, 5))
    assert_array_equal(panel.values, [[1, 3], [2, 4]])
    values = np.random.default_rng(0).random((4, 6))
    long = pd.DataFrame(values).rename_axis(index="time", columns="user").stack().reset_index()
    for index, columns in ("user", "time"), ("time", "user"):
        table = long.pivot(index=index, columns=columns, values=0)
        assert_array_equal(unigo.read(nx.path_graph(6), table).values, values)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(("waves", "most"), [(3, 5), (3, 100), (4, 5)])
def test_a_table_without_any_labels_needs_its_layout(tmp_path, first, waves, most):
    answers = np.random.default_rng(0).integers(1, most + 1, (50, waves))
    np.savetxt(tmp_path / "answers.dat", answers, "%d")
    graph = nx.path_graph(range(first, first + 50))
    for table in tmp_path / "answers.dat", pd.DataFrame(answers), answers:
        with pytest.raises(ValueError, match="layout='per-person'"):
            unigo.read(graph, table, scale=(1, most))
        panel = unigo.read(graph, table, scale=(1, most), layout="per-person")
        assert_array_equal(panel.values, answers.T)


def test_the_author_and_not_the_posts_id_is_the_user(read):
    posts = "id,author_id,created_at,stance\n1,2,0,0.1\n2,1,0,0.2\n3,2,1,0.3\n"
    panel = read("1,2\n", posts)
    assert_array_equal(panel.values, [[0.2, 0.1], [NAN, 0.3]])
    assert panel.read_as == {
        "edges": "a list",
        "source, target": "column 1, column 2",
        "layout": "long (a row per post)",
        "user, time, opinion": "author_id, created_at, stance",
        "opinion columns not used": "id",
    }


def test_topics_are_never_averaged_unasked(read):
    posts = "user,time,topic,opinion\na,1,guns,0\na,1,tax,1\nb,1,Guns,0.5\nb,1,tax,1\n"
    for topic in None, "bees":
        with pytest.raises(ValueError, match=r"\['guns', 'tax'\]; choose one with topic="):
            read("a,b\n", posts, topic=topic)
    assert_array_equal(read("a,b\n", posts, topic="guns").values, [[0, 0.5]])
    posts = posts.replace("topic", "policy").lower()
    with pytest.raises(ValueError, match="once for each 'policy'"):
        read("a,b\n", posts)
    assert read("a,b\n", posts, columns={"topic": "policy"}, topic="tax").values.mean() == 1
    assert_array_equal(read("a,b\n", posts, columns={"topic": None}).values, [[0.5, 0.75]])


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize("later", ["plain", 'ends"', 'a "word" in it'])
def test_a_lone_quotation_mark_swallows_no_row(read, separator, later):
    posts = f'user,time,opinion,text\na,1,0,"so\nb,1,1,fine\na,2,1,{later}\nb,2,0,end\n'
    with pytest.raises(ValueError, match="row 2"):
        read(posts=posts.replace(",", separator))


def test_a_quoted_post_may_have_several_lines(read):
    posts = 'user,time,opinion,text\na,1,0,"Well, no.\nOne, two, three, four"\nb,1,1,fine\n'
    assert_array_equal(read("a,b\n", posts).values, [[0, 1]])


@pytest.mark.parametrize("kind", ["xlsx", "csv"])
def test_a_spreadsheets_errors_are_blanks_in_any_row(tmp_path, kind):
    opinions = ["#N/A", "#DIV/0!", *[0.5] * 250, "#VALUE!"]
    table = pd.DataFrame({"user": 0, "time": range(253), "opinion": opinions})
    (table.to_csv if kind == "csv" else table.to_excel)(tmp_path / f"posts.{kind}", index=False)
    panel = unigo.read(nx.path_graph(2), tmp_path / f"posts.{kind}")
    assert panel.notes == {"blank opinions": 3} and np.nansum(panel.values) == 125


def test_long_ids_are_exact_or_refused(tmp_path):
    ids = [1400000000000002738, 1400000000000002739]
    graph, rows = nx.path_graph(ids), {"time": [0, 0, None], "opinion": [0.25, 0.75, None]}
    table = pd.DataFrame({"user": pd.array([*ids, None], "Int64"), **rows})
    pq.write_table(pa.table({"user": [*ids, None], **rows}), tmp_path / "posts.parquet")
    table.to_json(tmp_path / "posts.jsonl", orient="records", lines=True)
    table.to_excel(tmp_path / "rounded.xlsx", index=False)
    table.assign(user=[987, 988, None]).to_excel(tmp_path / "short.xlsx", index=False)
    with (
        zipfile.ZipFile(tmp_path / "short.xlsx") as short,
        zipfile.ZipFile(tmp_path / "posts.xlsx", "w") as exact,
    ):
        for name in short.namelist():
            text = short.read(name).decode().replace(">987<", f">{ids[0]}<")
            exact.writestr(name, text.replace(">988<", f">{ids[1]}<"))
    for path in tmp_path.glob("posts.*"):
        assert unigo.read(graph, path).opinions[list(map(str, ids))].loc[0].tolist() == [0.25, 0.75]
    for rounded in tmp_path / "rounded.xlsx", table.astype(float):
        with pytest.raises(ValueError, match="was rounded"):
            unigo.read(graph, rounded)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_each_file_has_its_own_encoding(read, encoding):
    files = "José,b\n", "José,1,0.5\nb,1,1\n".encode(encoding)
    assert list(read(*files, encoding=("utf-8", encoding)).nodes) == ["José", "b"]
    with pytest.raises(ValueError, match="each file's encoding"):
        read(*files, encoding=encoding)


def test_ids_that_we_made_harmless_read_back(tmp_path):
    ids = ["@a", "=b", "'@a", "-5", "'-5", "'c", "+d"]
    save_csv(pd.DataFrame({"user": ids, "time": 0, "opinion": 0.5}), tmp_path / "posts.csv")
    assert set(unigo.read(nx.path_graph(ids), tmp_path / "posts.csv").nodes) == set(ids)


def test_ids_that_differ_by_case_are_two_users_if_both_tables_have_both(read):
    assert list(read("ab,AB\n", "ab,1,0\nAB,1,\n").nodes) == ["AB", "ab"]


def test_a_field_too_many_is_refused_in_any_row(read, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK", 3)
    for before in range(4):
        with pytest.raises(ValueError, match=f"row {6 + before}"):
            read(posts=POSTS + "b,2,0\n" * before + "a,5,0,5\nb,5,0\n")
