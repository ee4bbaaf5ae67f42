"""The files of networkx, igraph, Gephi and Pajek. What networkx would lose is mended or refused."""

import re
from io import BytesIO
from typing import Any, TextIO

from unigo.reading.files import BINARY

NUMBERED = ".gml", ".net", ".paj"  # in which the nodes' keys only count them
WITH_ATTRIBUTES = r"(?:[^\s,;|{]+([\s,;|])){2}\{(?:'.*)?\}\s*"  # as nx.write_edgelist writes
AS_A_TABLE = "save the edges as a table instead, with the columns source, target, start and end"


def graph_in(file: TextIO, suffix: str, directed: bool | None) -> Any:
    """The networkx graph that a file holds, or None if it holds a table."""
    if suffix in BINARY:
        return None
    listed = suffix not in (".graphml", ".gexf") and re.fullmatch(WITH_ATTRIBUTES, file.readline())
    if not listed and suffix not in (".graphml", ".gexf", *NUMBERED):
        return None
    import networkx as nx

    file.seek(0)
    if listed:
        kind = nx.MultiDiGraph if directed else nx.MultiGraph
        return nx.parse_edgelist(file, None, listed[1], kind)
    if suffix in NUMBERED:
        return _read_gml(file.read()) if suffix == ".gml" else _read_pajek(file.read())
    content = file.buffer.read()
    if len(re.findall(rb"<graph[\s>]", content)) > 1:  # networkx would keep only the first
        raise ValueError("it holds several graphs; save each in a file of its own")
    return nx.parse_graphml(content) if suffix == ".graphml" else _read_gexf(content)


def _read_gml(text: str) -> Any:
    """networkx would read 1e-05 as 1, and refuse an edge that is repeated."""
    import networkx as nx

    def with_point(match: re.Match) -> str:
        return f"{match[1]}.0{match[2]}" if match[1] else match[0]

    text = re.sub(r'"[^"]*"|(?<![\w.])(\d+)([eE][-+]?\d+)', with_point, text)
    if not re.search(r"\bmultigraph\s+1", text):
        text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1)
    return nx.parse_gml(text, label="id")


def _read_gexf(content: bytes) -> Any:
    """networkx knows only `start` and `end`, and leaves them as text only if they are days."""
    import networkx as nx

    content = re.sub(rb"\stimeformat=\S\w+\S", b"", content)
    content = re.sub(rb"<graph\b", b'<graph timeformat="date"', content)
    content = re.sub(rb"""\stimestamp=(["'].*?["'])""", rb" start=\1 end=\1", content)
    if other := re.search(rb"\s(startopen|endopen|intervals|timestamps)=", content):
        raise ValueError(f"it has times as {other[1].decode()}; {AS_A_TABLE}")
    if re.search(rb"<attvalue\s[^>]*\b(start|end)=", content.partition(b"<edges")[2]):
        raise ValueError(f"an edge's attribute or weight changes over time; {AS_A_TABLE}")
    graph = nx.read_gexf(BytesIO(content))
    is_timed = {"start", "end", "spells", "slices"}.intersection
    has_timed_nodes = any(map(is_timed, graph.nodes.values()))
    if has_timed_nodes and not all(is_timed(data) for *_, data in graph.edges(data=True)):
        raise ValueError(f"its nodes have times and some edges have none; {AS_A_TABLE}")
    return graph


def _read_pajek(text: str) -> Any:
    """networkx takes all lines after the first edge for edges, and merges nodes labelled alike."""
    import networkx as nx

    text = re.sub(r"(?im)^[ \t]*(%|/\*|\*network).*", "", text)
    if not (start := re.search(r"(?im)^\s*\*vertices\s+(\d+)", text)):
        return None
    vertices, *sections = re.split(r"(?m)^[ \t]*(?=\*)", text[start.end() :])
    filled = [each for each in sections if not re.fullmatch(r"(?i)\*(arcs|edges).*\s*", each)]
    lines = list(filter(str.strip, "".join(filled).split("\n")))
    titles = [line.split()[0] for line in lines if line.startswith("*")]
    if " ".join(titles).lower() not in ("", "*edges", "*arcs", "*matrix"):
        listed = " and ".join(titles)
        raise ValueError(f"it has {listed}; save it with one *Edges or *Arcs section alone")
    if times := re.search(r"\[[-\d\s,*]+\]", re.sub('".*?"', "", text)):
        raise ValueError(f"it has times, such as {times[0]}; {AS_A_TABLE}")

    count = int(start[1])
    is_matrix = "".join(titles).lower() == "*matrix"
    widths = [len(line.split()) for line in lines[1:]]
    if 1 in widths or (is_matrix and widths != [count] * count):
        raise ValueError(
            "a line of ties has only one vertex, or its *Matrix is not square; mend it"
        )
    numbers = [f"{i} {i}" for i in range(1, count + 1)]
    graph = nx.parse_pajek([f"*Vertices {count}", *numbers, *lines])
    for number, quoted, bare in re.findall(r'(?m)^\s*(\d+)[ \t]+(?:"(.*?)"|(\S+))', vertices):
        graph.add_node(number, label=quoted or bare or number)
    if len(graph) > count:
        raise ValueError(
            f"an edge ends at {list(graph)[count]!r}, or a label is for it, and the vertices are "
            f"1 to {count}; correct it, or save each relation in a file of its own"
        )
    for data in graph.nodes.values():
        del data["id"]
    return graph
