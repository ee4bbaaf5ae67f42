"""Ties as surveys record them: named by each person, at each wave, or with a start and an end."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import unigo
from tests.reading.samples import history, pairs, told

POSTS = "id,w1,w2,w3\na,0,0,0\nb,0,0,0\nc,1,1,1\n"
NUMBERED = "id,w1,w2,w3\n1,0,0,0\n2,0,0,0\n3,1,1,1\n"


@pytest.mark.parametrize("name", ["wave", "Wave", "round", "survey_wave", "sweep"])
def test_each_wave_replaces_the_one_before(read, name):
    edges = f"source,target,{name}\na,b,1\nb,c,1\nb,c,2\na,c,3\n"
    panel = read(edges, POSTS)
    assert history(panel) == [["ab", "bc"], ["bc"], ["ac"]]
    assert pairs(panel.before(3).graph) == ["bc"]
    assert history(read(edges, POSTS, columns={"tie_time": name}))[2] == ["ab", "ac", "bc"]
    assert read(edges, POSTS, columns={"tie_time": None}).changes is None


def test_a_wave_lasts_until_the_next_that_was_asked(read):
    edges = "source,target,Jahr\na,c,-1\na,b,0\nb,c,3\nb,d,9\n"
    panel = read(edges, POSTS, columns={"tie_wave": "Jahr"})
    assert history(panel) == [["ab"], ["ab"], ["bc"]]
    assert history(read("ego,alter,wave\na,b,1\na,,2\n", POSTS)) == [["ab"], [], []]


@pytest.mark.parametrize(
    "edges",
    [
        "ego,alter\na,b\na,c\nc,a\n",
        "ego,alter\na,b\na,c\nc,a\nb,\n",
        "Nominator,Nominee\na,b\na,c\nc,a\n",
        "follower,followee\na,b\na,c\nc,a\n",
        "user_id,friend_id\na,b\na,c\nc,a\n",
        "name,friend\na,b\na,c\nc,a\n",
        "id,friend1,friend2\na,b,c\nb,,\nc,a,\n",
        "id,friend1,friend2\na,b,c\nb\nc,a\n",
        "id,friend1,friend2\na,b,c\nb,NA,NA\nc,NA,a\n",
        "Schüler;Friend 1;Friend 2;age\na;b;c;13\nc;a;;14\n",
        "ego,alter_1,alter_2,value\na,b,c,-3\nc,a,a,x\n",
        "friend2,friend1,id\nc,b,a\n,a,c\n",
        "pupil,f1,f2\na,b,c\nc,a,\n",
        "id,best_friend,friend2\na,b,c\nc,a,\n",
        'id,friends\na,"b, c"\nb,\nc,a\n',
        "id,friends\na,\"['b', 'c']\"\nb,[]\nc,['a']\n",
    ],
)
def test_those_who_name_others_listen_to_them(read, edges):
    panel = read(edges, POSTS.replace("id", "name"))
    assert list(panel.nodes) == list("abc") and panel.directed
    assert_array_equal(panel.adjacency.toarray(), [[0, 1, 1], [0, 0, 0], [1, 0, 0]])
    assert not read(edges, POSTS, directed=False).directed


@pytest.mark.parametrize("header", ["from,to", "user1,user2", "sender,receiver", "i,j"])
def test_other_headers_stay_mutual(read, header):
    panel = read(f"{header}\na,b\n", POSTS)
    assert pairs(panel.graph) == ["ab"] and not panel.directed


@pytest.mark.parametrize("edges", ["i,j\nj,a\na,i\n", "a,f1\nf1,f2\nf2,a\n"])
def test_ids_that_look_like_headings_are_ids(read, edges):
    assert read(edges, POSTS).summary()["ties"] == 3


def test_a_matrix_of_people_named_by_letters_is_no_list(read):
    rows = "".join(",".join(map(str, row)) + "\n" for row in np.eye(10, k=1, dtype=int))
    assert read(",".join("abcdefghij") + "\n" + rows, POSTS).summary()["ties"] == 9


def test_numbered_friends_with_gaps_from_pandas(tmp_path):
    ties = pd.DataFrame({"id": [1, 2, 3], "friend1": [2, 3, 1], "friend2": [3, None, None]})
    ties["friend3"] = np.nan
    ties.to_csv(tmp_path / "ties.csv", index=False)
    posts = pd.DataFrame({"id": [1, 2, 3], "w1": 0, "w2": 1})
    for edges in ties, ties.set_index("id"), tmp_path / "ties.csv":
        panel = unigo.read(edges, posts)
        assert len(panel.nodes) == 3 and pairs(panel.graph) == ["12", "13", "23", "31"]


@pytest.mark.parametrize(
    "style",
    [
        "friend{k}_w{w}",
        "w{w}_friend{k}",
        "Wave {w} friend {k}",
        "f{k}t{w}",
    ],
)
def test_friends_in_columns_for_each_wave(read, style):
    header = ",".join(style.format(k=k, w=w) for w in (1, 2, 3) for k in (1, 2))
    panel = read(f"id,{header}\na,b,c,c,,,\nb,,,a,,,\n", POSTS)
    assert history(panel) == [["ab", "ac"], ["ac", "ba"], []]


def test_friends_in_rows_for_each_wave_or_under_other_headings(read):
    edges = "id,year,friend1,friend2\na,1,b,c\na,2,c,\nb,2,a,\na,3,,\n"
    assert history(read(edges, POSTS)) == [["ab", "ac"], ["ac", "ba"], []]
    edges = edges.replace("friend", "Q5_")
    with pytest.raises(ValueError, match="'target' may be a list"):
        read(edges, POSTS)
    panel = read(edges, POSTS, columns={"target": ["Q5_1", "Q5_2"]})
    assert history(panel) == [["ab", "ac"], ["ac", "ba"], []]


@pytest.mark.parametrize(
    "header",
    [
        "friend1_1,friend2_1,friend1_2,friend2_2",
        "friend_1_1,friend_1_2,friend_2_1,friend_2_2",
        "friend11,friend12,friend21,friend22",
        "friend1_1,friend1_2,friend1_3",
        "friend1,friend2,friend1_w2",
        "friend_baseline,friend_w2",
    ],
)
def test_friends_waves_in_doubt_are_refused(read, header):
    with pytest.raises(ValueError, match="like friend1_w2"):
        read(f"id,{header}\na{',b' * (header.count(',') + 1)}\n", POSTS)


def test_an_unknown_header_is_blamed_and_not_the_survey(read):
    with pytest.raises(ValueError, match=r"edges.csv, row 1: is \('Kind', 'Kumpel'\) a header"):
        read("Kind,Kumpel\na,b\nb,c\n", POSTS.replace("id", "Kind"))
    with pytest.raises(ValueError, match=r"edges.csv: .* no header that names .* may be a list"):
        read("id,Kumpel1,Kumpel2\na,b,c\n", POSTS)


@pytest.mark.parametrize(
    "header",
    [
        "start,end",
        "start,stop",
        "Start Date,End Date",
        "since,until",
        "first_wave,last_wave",
        "from,to",
    ],
)
def test_a_tie_counts_from_its_start_through_its_end(read, header):
    panel = read(f"source,target,{header}\na,b,1,2\nb,c,2,2\na,c,3,\nc,d,NA,1\n", POSTS)
    assert history(panel) == [["ab", "cd"], ["ab", "bc"], ["ac"]]
    assert pairs(panel.until(2).graph) == ["ab", "bc"]
    assert (panel.until(2).ties.ends > 2).sum() == 4  # no end shows before its time


def test_networkdynamics_terminus_is_refused_since_it_is_no_last_time(read):
    edges = "onset,terminus,tail,head\n-Inf,2,a,b\n2,2,b,c\n2.5,Inf,a,c\n"
    with pytest.raises(ValueError, match=r"'terminus' may say when .*the last time with the tie"):
        read(edges, POSTS)
    panel = read(edges.replace("terminus", "end"), POSTS)
    assert history(panel) == [["ab"], ["ab", "ac", "bc"], ["ac"]]


@pytest.mark.parametrize("header", ["i,j,tie", "source,target,x7", "ego,alter,friend"])
@pytest.mark.parametrize("cells", [(1, 0, 1), ("1.0", "0.0", 9), ("TRUE", "FALSE", "NA")])
def test_pairs_that_are_not_tied_never_become_ties(read, header, cells):
    name = header.split(",")[2]
    edges = header + "\na,b,{}\na,c,{}\nb,c,{}\n"
    with pytest.raises(ValueError, match=f"'{name}' may say whether .*'weight': '{name}'"):
        read(edges.format(*cells), POSTS)
    ones = edges.format(1, 0, 1)
    assert pairs(read(ones, POSTS, columns={"weight": name}).graph) == ["ab", "bc"]
    assert pairs(read(ones, POSTS, columns={"weight": None}).graph) == ["ab", "ac", "bc"]


def test_row_numbers_and_a_persons_sex_do_not_say_who_is_tied(read):
    for edges in ",source,target\n0,a,b\n1,b,c\n", "id,girl,friend\na,0,b\nb,1,c\n":
        assert pairs(read(edges, POSTS).graph) == ["ab", "bc"]


def test_a_tie_counts_in_each_month_that_it_touches(read):
    edges = "source,target,start,end\na,b,2023-05-01,2024-02-01\nb,c,2024-02-20,9999-12-31\n"
    panel = read(edges, POSTS.replace("w", "2024-0"))
    assert history(panel) == [["ab"], ["ab", "bc"], ["bc"]] and panel.binned


STEP = st.integers(-2, 7)


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), STEP, st.integers(0, 4)), max_size=20)
)
def test_spells_and_waves_match_a_plain_loop(rows):
    rows = [(a, b, start, start + length) for a, b, start, length in [(0, 1, 0, 0), *rows]]
    edges = pd.DataFrame(rows, columns=["ego", "alter", "start", "end"])
    posts = pd.DataFrame(np.full((6, 4), 0.5))
    spells = unigo.read(edges, posts)
    waves = unigo.read(edges.drop(columns="end").rename(columns={"start": "wave"}), posts)
    for step in range(6):
        lasting = {(a, b) for a, b, start, end in rows if a != b and start <= step <= end}
        assert set(spells.graph_at(step).edges) == lasting
        latest = max(start for _, _, start, _ in rows if start <= step)
        named = {(a, b) for a, b, start, _ in rows if a != b and start == latest}
        assert set(waves.graph_at(step).edges) == named


def test_a_file_for_each_wave_may_name_its_wave_in_its_headings():
    ties = {w: pd.DataFrame({"id": [0], f"friend1_w{w}": w, f"friend2_w{w}": 3}) for w in (1, 2)}
    assert history(unigo.read(ties, pd.DataFrame(np.zeros((3, 4))))) == [
        [],
        ["01", "03"],
        ["02", "03"],
    ]


def test_following_since_a_time_is_no_wave_but_naming_in_a_year_is(read):
    rows = "\na,b,1\nb,c,2\n"
    assert history(read("follower,followee,timestamp" + rows, POSTS))[1] == ["ab", "bc"]
    assert history(read("ego,alter,year" + rows, POSTS))[1] == ["bc"]


def test_a_mapping_overrules_and_names_the_times_in_its_graphs():
    panel = unigo.read({0: nx.Graph([(0, 1, {"start": 1})])}, pd.DataFrame(np.zeros((3, 2))))
    assert history(panel) == [["01"]] * 3 and panel.summary()["edge columns not used"] == "start"


def test_one_file_may_hold_the_answers_the_friends_and_the_people(tmp_path):
    path = tmp_path / "survey.csv"
    path.write_text("id,born,wave1,wave2,friend,note\na,2010-01-01,0,1,b,\nb,2010-05-02,1,1,,\n")
    panel = unigo.read(path, path, people=path)
    assert pairs(panel.graph) == ["ab"] and panel.values.tolist() == [[0, 1], [1, 1]]
    assert list(panel.people) == ["born", "note"] and "not used" not in told(panel)


@pytest.mark.parametrize(
    ("matrix", "missing"),
    [
        ("0 1 10\n9 0 10\n10 10 0\n", [9, 10]),
        ("10 1 10\n0 10 0\n0 0 10\n", [10]),
        ("0 11 1\n9 0 0\n10 0 0\n", [9, 10]),
        ("0 1 9\nNA 0 0\n0 0 0\n", [9]),
    ],
)
def test_rsienas_codes_are_no_weights(read, matrix, missing):
    matrix = "".join(f"{row} 0\n" for row in matrix.splitlines()) + "0 0 0 0\n"
    posts = NUMBERED + "4,0,0,0\n"
    with pytest.raises(ValueError, match=rf"RSiena .* missing=\[{str(missing)[1:-1]}\]"):
        read(matrix, posts)
    panel = read(matrix, posts, missing=missing)
    assert panel.adjacency[0, 1] == panel.adjacency.max() == 1 and panel.adjacency[1:].nnz == 0
    assert read(matrix, posts, missing=[]).adjacency.max() >= 9


@pytest.mark.parametrize("row", ["{} {} {}", "{}\t{}\t{}\t1A\t2B", "{},{},{}"])
def test_sociopatterns_has_its_time_first(read, row):
    edges = f"{row.format(1704103220, 31, 47)}\n{row.format(1704189620, 47, 52)}\n"
    panel = read(edges, "id,2024-01-01,2024-01-02\n31,0,1\n47,1,1\n")
    assert list(panel.nodes) == ["31", "47", "52"]
    assert history(panel) == [["3147"], ["3147", "4752"]]


def test_seconds_from_the_start_of_a_study_are_no_users(read):
    edges = "20 1 2\n40 2 3\n40 1 3\n60 3 1\n"
    with pytest.raises(ValueError, match="time,source,target"):
        read(edges, NUMBERED)
    assert read("t i j\n" + edges, NUMBERED, columns={"tie_time": None}).summary()["ties"] == 3


@pytest.mark.parametrize("key", ["target", "friends"])
def test_a_list_of_targets_is_never_one_user(tmp_path, key):
    records = pd.DataFrame({"source": [1, 2, 3], key: [[2, 3], [], [2]]})
    records.to_json(tmp_path / "ties.jsonl", orient="records", lines=True)
    records.to_parquet(tmp_path / "ties.parquet")
    posts = pd.DataFrame({"id": [1, 2, 3], "w1": 0, "w2": 1})
    for edges in records, *tmp_path.iterdir():
        with pytest.raises(ValueError, match="is a list; give each id a row"):
            unigo.read(edges, posts)


@pytest.mark.parametrize(
    "edges",
    [
        "source,target\na,b\n",
        "ego,alter,wave\na,b,1\n",
        "id,friend1,friend2\na,b,c\n",
        "a,b\nb,c\n",
    ],
)
@pytest.mark.parametrize(
    "header", ["id,wave1,wave2", "name,2019,2020", "Land,Jan-25,Feb-25", "id,age,w1,w2", "id,q1,q2"]
)
def test_a_survey_and_its_ties_swapped(read, edges, header):
    with pytest.raises(ValueError, match="these look swapped"):
        read(f"{header}\na{',1' * header.count(',')}\nb{',0' * header.count(',')}\n", edges)


def test_a_name_spelt_two_ways_is_named(read):
    summary = told(read("source,target\na,b\nb,Cathy\n", POSTS.replace("c,", "Kathy,")))
    assert "ids with ties and no posts: Cathy" in summary
    assert "ids with posts and no ties: Kathy" in summary
