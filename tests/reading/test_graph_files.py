"""Pajek, GML, GEXF and GraphML, as the programs that use them write them."""

import pandas as pd
import pytest

import unigo
from tests.reading.samples import history, pairs

VERTICES = '*Vertices 3\n1 "a" 0.1 0.2 0.5\n2 "b"\n3 c ic Red\n'


@pytest.fixture
def read_graph(tmp_path):
    def from_text(suffix, text, users="abc", times=(1, 2, 3)):
        (tmp_path / f"ties.{suffix}").write_text(text)
        posts = pd.DataFrame(0.5, pd.Index(times, name="time"), list(users))
        return unigo.read(tmp_path / f"ties.{suffix}", posts)

    return from_text


def weights(panel):
    return {f"{a}{b}": weight for a, b, weight in panel.graph.edges(data="weight")}


@pytest.mark.parametrize(
    "text",
    [
        VERTICES + "*Arcs\n*Edges\n1 2\n2 3 1 c Blue\n",
        "% a class\n*Network friends\n" + VERTICES + "% 1 3\n*edges\n1 2\n%1 3\n\n2 3\n",
        VERTICES + '*Edges :1 "likes"\n1 2\n2 3\n',
        (VERTICES + "*Edges\n1 2\n2 3\n").replace("\n", "\r\n"),
        "a b\nb c\n",
    ],
)
def test_one_path_in_pajek(read_graph, text):
    panel = read_graph("net", text)
    assert list(panel.nodes) == list("abc") and weights(panel) == {"ab": 1, "bc": 1}


def test_pajeks_arcs_and_matrix_are_directed(read_graph):
    assert weights(read_graph("net", VERTICES + "*Arcs\n1 2 1e-05\n")) == {"ab": 1e-5}
    panel = read_graph("net", VERTICES + "*Matrix\n0 1 0\n1 0 2\n0 0 0\n")
    assert weights(panel) == {"ab": 1, "ba": 1, "bc": 2}


@pytest.mark.parametrize("vertices", ["", "1\n2\n3\n", '1 "x"\n2 "x"\n3 "y"\n'])
def test_pajeks_numbers_are_the_ids_where_its_labels_are_not(read_graph, vertices):
    assert pairs(read_graph("net", f"*Vertices 3\n{vertices}*Edges\n1 3\n", "123").graph) == ["13"]


def test_labels_that_are_numbers_are_not_confused_with_pajeks_own(read_graph):
    panel = read_graph("net", '*Vertices 3\n1 "0"\n2 "1"\n3 "2"\n*Edges\n1 2\n', "123")
    assert pairs(panel.graph) == ["01"]


def gml(edges, key="name"):
    nodes = "".join(
        f'node\n[\nid {i}\n{key} "{name}"\nsex "1e5"\n]\n' for i, name in enumerate("abé")
    )
    return f'Creator "igraph"\nVersion 1\ngraph\n[\ndirected 1\n{nodes}{edges}]\n'


@pytest.mark.parametrize("key", ["name", "label"])
def test_igraphs_gml(read_graph, key):
    edges = [(0, 1, "1e-05"), (1, 2, "2e+20"), (2, 0, "1.5E-1"), (2, 0, "1")]
    text = "".join(f"edge\n[\nsource {a}\ntarget {b}\nweight {w}\n]\n" for a, b, w in edges)
    panel = read_graph("gml", gml(text, key), "abé")
    assert weights(panel) == {"ab": 1e-5, "bé": 2e20, "éa": 1.15}
    assert panel.summary()["parts of the graph not used"] == "sex"


def gexf(edges, graph="", node=""):
    nodes = "".join(f'<node id="{i}" label="{name}" {node}/>' for i, name in enumerate("abc"))
    return f"""<?xml version="1.0"?><gexf xmlns="http://gexf.net/1.3" version="1.3">
        <graph mode="dynamic" {graph}><nodes>{nodes}</nodes><edges>{edges}</edges></graph></gexf>"""


@pytest.mark.parametrize(
    ("style", "times"),
    [
        ("double", ["1.0", "2.0", "3.0"]),
        ("date", ["2024-03-01", "2024-03-02", "2024-03-03"]),
        ("dateTime", [f"2024-03-0{day}T09:00:00.000Z" for day in "123"]),
    ],
)
def test_gephis_spells_and_timestamps(read_graph, style, times):
    edges = """<edge source="0" target="1">
        <spells><spell end="{0}"/><spell start="{2}"/></spells></edge>
        <edge source="1" target="2" start="{0}" end="{1}"/>
        <edge source="0" target="2"><spells><spell timestamp="{1}"/></spells></edge>"""
    panel = read_graph("gexf", gexf(edges.format(*times), f'timeformat="{style}"'), times=times)
    assert history(panel) == [["ab", "bc"], ["ac", "bc"], ["ab"]]


def test_gexf_gives_each_edge_its_direction(read_graph):
    edges = '<edge source="0" target="1" weight="2"/><edge source="1" target="2" type="mutual"/>'
    panel = read_graph("gexf", gexf(edges, 'defaultedgetype="directed"'))
    assert weights(panel) == {"ab": 2, "bc": 1, "cb": 1}


CHANGING = '<attvalues><attvalue for="weight" value="2" start="1" end="2"/></attvalues>'


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("net", VERTICES.replace('"b"', '"a"') + "*Edges\n1 3\n", "two nodes are labelled 'a'"),
        ("net", VERTICES + "*Edges\n1 4\n", "an edge ends at '4'"),
        ("net", VERTICES + "*Edges\n1\n", "only one vertex"),
        ("net", VERTICES + "*Matrix\n0 1\n", "not square"),
        ("net", VERTICES + '*Arcs :1 "likes"\n1 2\n*Arcs :2 "hates"\n2 3\n', r"\*Arcs and \*Arcs"),
        ("paj", 2 * f"*Network a\n{VERTICES}*Arcs\n1 2\n", r"\*Vertices and \*Arcs"),
        ("net", VERTICES + "*Arcs\n1 2\n*Edges\n2 3\n", r"\*Arcs and \*Edges"),
        ("net", VERTICES + "*Edgeslist\n2 1 3\n", r"\*Edgeslist"),
        ("net", VERTICES + "*Edges\n1 2\n*Partition sex\n*Vertices 3\n1\n2\n1\n", r"\*Partition"),
        ("net", VERTICES + "*Edges\n1 2 1 [1,3-*]\n", r"times, such as \[1,3-\*\]"),
        ("net", VERTICES.replace('"b"', '"b" [2-3]') + "*Arcs\n1 2\n", "it has times"),
        ("gml", gml("").replace('"b"', '"a"'), "two nodes are labelled 'a'"),
        ("gexf", gexf('<edge source="0" target="1"/>', node='start="2"'), "nodes have times"),
        ("gexf", gexf('<edge source="0" target="1" endopen="2"/>'), "endopen"),
        ("gexf", gexf(f'<edge source="0" target="1">{CHANGING}</edge>'), "weight changes over"),
        ("graphml", '<graphml><graph id="a"/><graph id="b"/></graphml>', "several graphs"),
    ],
)
def test_what_a_graph_file_would_lose_is_refused(read_graph, suffix, text, message):
    with pytest.raises(ValueError, match=message):
        read_graph(suffix, text)
