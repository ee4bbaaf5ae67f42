import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse

import unigo
from tests.reading.samples import history, pairs
from tests.support import noisy_posts
from unigo.data.ties import Ties

POSTS = "user,time,opinion\na,1,0\nb,1,0.5\nc,3,1\nc,2,1\n"
TABLE = pd.DataFrame({"user": list("abc"), "time": [1, 2, 3], "opinion": 0.5})
WEIGHTED = nx.Graph([("a", "b", {"weight": 2.0}), ("b", "c", {"weight": 1.0})])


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


@pytest.mark.parametrize(
    "edges",
    [
        '"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n',
        '"V1" "V2"\n"1" "a" "b"\n"2" "b" "c"\n',
        '"","V1","V2"\n"1","a","b"\n"2","b","c"\n',
        '"V1","V2"\n"a","b"\n"b","c"\n',
        ",0,1\n0,a,b\n1,b,c\n",
        "a b {}\nb c {}\n",
        "# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\na\tb\nb\tc\n",
        "source,target,sign\na,b,1\nb,c,+1\n",
        "Source,Target,Type,Id,Label,timeset,Weight\na,b,Undirected,0,,,1\nb,c,Undirected,1,,,1\n",
        ",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\n",
        "name;c;a;b\na;;;1\nb;1;1;\nc;;;1\n",
        '"a" "b" "c"\n"a" 0 1 0\n"b" 1 0 1\n"c" 0 1 0\n',
        "a,b,c\n0,1,0\n1,0,1\n0,1,0\n",
    ],
)
def test_one_path_as_other_tools_write_it(read, edges):
    panel = read(edges, POSTS)
    assert list(panel.nodes) == list("abc") and not panel.directed
    assert_array_equal(panel.adjacency.toarray(), [[0, 1, 0], [1, 0, 1], [0, 1, 0]])


@pytest.mark.parametrize("size", [2, 3, 4, 9])
@pytest.mark.parametrize("first", [0, 1])
def test_a_matrix_as_a_file_a_frame_or_an_array(tmp_path, size, first):
    matrix, ids = np.triu(np.ones((size, size), int), 1), range(first, first + size)
    posts = pd.DataFrame({"user": ids, "time": 0, "opinion": 0.5})
    labelled = pd.DataFrame(matrix, ids, ids)
    np.savetxt(tmp_path / "bare.dat", matrix, "%d")
    labelled.to_csv(tmp_path / "labelled.csv")
    labelled.rename(columns=lambda i: f"V{i + 1 - first}").to_csv(tmp_path / "r.csv", index=False)
    for edges in matrix, labelled, labelled[::-1], *tmp_path.iterdir():
        assert_array_equal(unigo.read(edges, posts).adjacency.toarray(), matrix)
    with pytest.raises(ValueError, match="the matrix has no ids"):
        unigo.read(matrix, posts.assign(user=posts.user + 2))


@given(st.integers(3, 7), st.integers(0, 99), st.booleans(), st.sampled_from([1, 9]))
def test_any_matrix_reads_back_with_or_without_its_ids(tmp_path, size, seed, is_mutual, most):
    matrix = np.random.default_rng(seed).integers(most + 1, size=(size, size))
    matrix = (np.maximum(matrix, matrix.T) if is_mutual else matrix) * (1 - np.eye(size, dtype=int))
    posts = pd.DataFrame({"user": range(size), "time": 0, "opinion": 0.5})
    for has_ids in False, True:
        pd.DataFrame(matrix).to_csv(tmp_path / "ties.csv", header=has_ids, index=has_ids)
        assert_array_equal(unigo.read(tmp_path / "ties.csv", posts).adjacency.toarray(), matrix)


@pytest.mark.parametrize("edges", ["1,2\n2,3\n", "1,2,1\n2,3,1\n1,3,0\n", "0,1\n1,2\n2,3\n"])
def test_a_short_list_of_numbers_is_no_matrix(read, edges):
    assert {"12", "23"} <= set(pairs(read(edges, "user,time,opinion\n1,0,0.5\n").graph))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("txt", nx.write_edgelist),
        ("gml", nx.write_gml),
        ("net", nx.write_pajek),
        ("gexf", nx.write_gexf),
        ("graphml.gz", nx.write_graphml),
    ],
)
def test_networkxs_files(tmp_path, name, write):
    write(WEIGHTED, tmp_path / f"ties.{name}")
    assert nx.utils.graphs_equal(unigo.read(tmp_path / f"ties.{name}", TABLE).graph, WEIGHTED)


def test_graphml_has_its_own_names_and_default_weight(tmp_path):
    (
        tmp_path / "ties.graphml"
    ).write_text("""<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
        <key id="w" for="edge" attr.name="Weight" attr.type="double"><default>2</default></key>
        <key id="n" for="node" attr.name="name" attr.type="string"/>
        <graph edgedefault="undirected">
        <node id="n0"><data key="n">a</data></node> <node id="n1"><data key="n">b</data></node>
        <node id="n2"><data key="n">c</data></node> <edge source="n0" target="n1"/>
        <edge source="n1" target="n2"><data key="w">1</data></edge></graph></graphml>""")
    assert nx.utils.graphs_equal(unigo.read(tmp_path / "ties.graphml", TABLE).graph, WEIGHTED)


def test_parallel_edges_without_weights_count_once():
    graph = nx.MultiGraph([("a", "b"), ("a", "b")])
    assert unigo.read(graph, TABLE).adjacency.max() == 1
    assert unigo.simulate(graph, unigo.Rule(), 1).adjacency.max() == 1


def test_gephis_type_is_each_edges_direction(read):
    edges = "Source,Target,Type\na,b,Directed\nb,c,Undirected\n"
    assert pairs(read(edges, POSTS).graph) == ["ab", "bc", "cb"]
    assert not read(edges, POSTS, directed=False).directed


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        ("source,target,sign\na,b,-1\n", {}, "row 2: the sign '-1' marks a foe"),
        ("source,target,weight,sign\na,b,2,neg\n", {}, "marks a foe"),
        (",a,b\na,0,-1\nb,1,0\n", {}, "no foes"),
        ("from to\n1 a b\n2 b c\n", {}, "row 2: 'b' lies beyond"),
        ("source,target,sent\na,b,2024-03-01\n", {}, "'sent' may say when"),
        ("source,target,start,end\na,b,3,2\n", {}, "row 2: the tie ends at '2', before it starts"),
        ("source,target,start,end of tie\na,b,1,2\n", {}, "'end of tie' may say when"),
        ("source,target,start,duration\na,b,1,2\n", {}, "'duration' may say when"),
        ("source,target,w1,w2\na,b,1,0\n", {}, "'w1' may say when"),
        ("source,target,start,gone\na,b,2024-01-01,2024-03-01\n", {}, "'gone' may say when"),
        ('Source,Target,timeset\na,b,"<[1, 2]>"\n', {}, "'timeset' may say when"),
        ("source,target,time\na,b,2024-03-01\n", {}, "not written like the opinions' times"),
        ("a b 1082040961\n", {}, "is later than the opinions' times"),
        ("a,b\n", {"ties_last": 2}, "ties_last needs"),
        ("source,target,time\na,b,1\n", {"ties_last": 0}, "ties_last must be"),
    ],
)
def test_ties_that_a_panel_cannot_hold_are_refused(read, edges, options, message):
    with pytest.raises(ValueError, match=message):
        read(edges, POSTS, **options)


def test_a_tie_counts_from_its_time_on_or_for_a_while(read):
    edges = "source,target,time\na,b,0\nb,c,2\na,c,\nc,d,9\n"
    panel = read(edges, POSTS)
    assert history(panel) == [["ab", "ac"], ["ab", "ac", "bc"], ["ab", "ac", "bc"]]
    assert pairs(panel.until(1).graph) == pairs(panel.before(2).graph) == ["ab", "ac"]
    assert panel.notes == {"edges outside the steps left out": 1}
    assert history(read(edges, POSTS, ties_last=2)) == [["ab", "ac"], ["ac", "bc"], ["ac", "bc"]]
    assert read(edges, POSTS, columns={"tie_time": None}).until(1).summary()["ties"] == 4
    with pytest.raises(ValueError, match="no step holds 4: they run from 1 to 3"):
        panel.graph_at(4)


@pytest.mark.parametrize(
    "edges",
    [
        "# source target timestamp\na b 1082040961\nb c 1082155839\n",
        "a b 1082040961\nb c 1082155839\n",
        "% sym positive\na b 1 1082040961000\nb c 1 1082155839000\n",
        "a,b,2004-04-15 23:59\nb,c,2004-04-16 00:00\n",
    ],
)
def test_timestamps_on_ties_are_binned_like_the_posts(read, edges):
    panel = read(edges, "a,2004-04-15,0\nb,2004-04-16,1\n")
    assert history(panel) == [["ab"], ["ab", "bc"]] and panel.adjacency.max() == 1


def test_each_waves_graph_replaces_the_last(tmp_path):
    (tmp_path / "wave.csv").write_text("source,target\nb,c\n")
    waves = {2021: tmp_path / "wave.csv", 2020: nx.Graph([("a", "b")]), 2030: WEIGHTED}
    panel = unigo.read(waves, TABLE.assign(time=[2019, 2020, 2021]))
    assert history(panel) == [[], ["ab"], ["bc"]]
    assert pairs(panel.graph) == ["bc"] and pairs(panel.before(2021).graph) == ["ab"]
    assert panel.summary()[["ties", "ties at the last step"]].tolist() == [2, 1]
    days = pd.to_datetime(["2019-11-05", "2020-11-05", "2021-11-05"])
    dated = unigo.read({"2020-11-05": WEIGHTED}, TABLE.assign(time=days))
    assert [len(dated.graph_at(year).edges) for year in (2019, 2020)] == [0, 2]


NODE, STEP = st.integers(0, 3), st.integers(-3, 7)


@given(
    st.lists(st.tuples(NODE, NODE, STEP, st.integers(0, 3)), max_size=25),
    st.none() | st.integers(1, 4),
    st.booleans(),
    st.booleans(),
)
def test_ties_at_each_step_match_a_plain_loop(rows, lasting, directed, is_weighted):
    rows = [(0, 1, 0, 1), *rows]
    edges = pd.DataFrame(rows, columns=["source", "target", "time", "weight"])
    posts = pd.DataFrame(np.full((6, 4), 0.5))
    panel = unigo.read(
        edges.iloc[:, : 3 + is_weighted], posts, directed=directed, ties_last=lasting
    )
    for step in range(6):
        expected = np.zeros((4, 4))
        for a, b, time, weight in rows:
            if a != b and time <= step < time + (lasting or 99):
                expected[a, b] += weight if is_weighted else 1
        expected = expected if directed else expected + expected.T
        expected = expected if is_weighted else expected > 0
        assert_array_equal(panel.ties.at(step).toarray(), expected)
        assert_array_equal(panel.until(step + 1).adjacency.toarray(), expected)


def with_other_ties_from(step, ties_last):
    """Two panels with the same posts, whose ties differ from `step` on."""
    rng, posts = np.random.default_rng(0), pd.DataFrame(noisy_posts(20, 20, observed=0.9))

    def ties(first, last):
        ends = {end: rng.integers(20, size=80) for end in ("source", "target")}
        return pd.DataFrame(ends).assign(time=rng.integers(first, last, 80))

    early = ties(0, step)
    return [
        unigo.read(pd.concat([early, ties(step, 20)]), posts, ties_last=ties_last) for _ in "ab"
    ]


@pytest.mark.parametrize("ties_last", [None, 4])
def test_later_ties_cannot_change_a_forecast_or_a_fit(ties_last):
    one, other = with_other_ties_from(12, ties_last)
    assert_frame_equal(*(unigo.forecast(each.before(12), 5).mean for each in (one, other)))
    assert repr(unigo.fit(one.until(12)).rule) == repr(unigo.fit(other.until(12)).rule)
    assert not unigo.forecast(one, 5).mean.equals(unigo.forecast(other, 5).mean)


def test_later_ties_cannot_change_a_backtest():
    models = ["auto", "rule", "unigo"]
    scores = [unigo.evaluate(panel, models, origins=1) for panel in with_other_ties_from(16, 4)]
    assert_frame_equal(*scores)


@given(st.integers(0, 1000))
def test_a_tie_that_lasts_through_waves_is_one_spell(seed):
    weights = np.random.default_rng(seed).integers(3, size=(4, 5, 5)) * (1 - np.eye(5))
    ties = Ties.of_graphs({2 * wave: sparse.csr_array(each) for wave, each in enumerate(weights)})
    assert_array_equal([ties.at(step).toarray() for step in range(8)], weights.repeat(2, axis=0))
    assert len(ties.speakers) == np.sum((np.diff(weights, axis=0, prepend=0) != 0) & (weights > 0))
