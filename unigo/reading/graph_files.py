"""Graphs from networkx, and from the files of networkx, igraph, Gephi and Pajek."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO
from xml.etree import ElementTree

from unigo.reading.files import BINARY

WITH_ATTRIBUTES = r"(?:[^\s,;|{]+([\s,;|])){2}\{(?:'.*)?\}\s*"  # as nx.write_edgelist writes
NAME_KEYS = "name", "label", "id"
Edge = tuple[Any, Any, dict[str, Any]]  # its two ends, and its attributes


class Graph(NamedTuple):
    """nodes: each one's attributes, by the key that edges use. left_out: other parts of a file."""

    nodes: dict[Any, dict[str, Any]]
    edges: list[Edge]
    directed: bool
    left_out: tuple[str, ...] = ()
    are_keys_ids: bool = True  # or else they only number the nodes within the file


def from_networkx(graph: Any) -> Graph:
    defaults = graph.graph.get("edge_default", {})
    edges = [(source, target, defaults | data) for source, target, data in graph.edges(data=True)]
    return Graph(dict(graph.nodes(data=True)), edges, graph.is_directed())


def graph_in(file: TextIO, suffix: str, directed: bool | None) -> Graph | None:
    """The graph that a file holds, or None if it holds a table."""
    if suffix in BINARY:
        return None
    if suffix == ".gexf":
        return _read_gexf(file)
    if suffix == ".graphml":
        return _read_graphml(file)
    if suffix == ".gml":
        return _read_gml(file.read())
    if suffix in (".net", ".paj"):
        text = file.read()
        if re.search(r"(?im)^\s*\*vertices", text):
            return _read_pajek(text)
        file.seek(0)
    if listed := re.fullmatch(WITH_ATTRIBUTES, file.readline()):
        import networkx as nx

        file.seek(0)
        kind = nx.MultiDiGraph if directed else nx.MultiGraph
        return from_networkx(nx.parse_edgelist(file, None, listed[1], kind))
    return None


def _read_graphml(file: TextIO) -> Graph:
    import networkx as nx

    content = file.buffer.read()
    if len(re.findall(rb"<graph[\s>]", content)) > 1:  # networkx would keep only the first
        raise ValueError("it holds several graphs; save each in a file of its own")
    return from_networkx(nx.parse_graphml(content))


def _read_gml(text: str) -> Graph:
    """networkx would read 1e-05 as 1, and refuse an edge that is repeated."""
    import networkx as nx

    def with_point(match: re.Match) -> str:
        return f"{match[1]}.0{match[2]}" if match[1] else match[0]

    text = re.sub(r'"[^"]*"|(?<![\w.])(\d+)([eE][-+]?\d+)', with_point, text)
    if not re.search(r"\bmultigraph\s+1", text):
        text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1)
    return from_networkx(nx.parse_gml(text, label="id"))._replace(are_keys_ids=False)


def _read_gexf(file: TextIO) -> Graph:
    """networkx's reader loses timestamps, and fails on open spells and on times of day."""
    root = ElementTree.parse(file.buffer).getroot()
    titles = {}
    defaults = {}
    for attribute in root.iterfind(".//{*}attributes[@class='edge']/{*}attribute"):
        titles[attribute.get("id")] = attribute.get("title")
        if default := attribute.findtext("{*}default"):
            defaults[attribute.get("title")] = default
    graphs = root.findall("{*}graph")
    if len(graphs) != 1:
        raise ValueError(f"it holds {len(graphs)} graphs; save one in each file")
    default_type = graphs[0].get("defaultedgetype", "undirected")

    edges: list[Edge] = []
    for edge in root.iterfind(".//{*}edge"):
        data: dict[Any, Any] = {"type": default_type} | defaults
        data |= {key: value for key, value in edge.items() if key in ("weight", "type", "label")}
        for value in edge.iterfind("{*}attvalues/{*}attvalue"):
            title = titles.get(value.get("for"), value.get("for"))
            if any(_gexf_spells(value)):
                raise ValueError(f"an edge's {title} changes over time; give each value an edge")
            data[title if title != "type" else "kind"] = value.get("value")
        spells = _gexf_spells(edge)
        edges += [(edge.get("source"), edge.get("target"), data | spell) for spell in spells]

    nodes = {node.get("id"): node for node in root.iterfind(".//{*}node")}
    left_out = [each.get("title", "") for each in root.iterfind(".//*[@class='node']/{*}attribute")]
    if any(spell for node in nodes.values() for spell in _gexf_spells(node)):
        left_out.append(_times_of_nodes(edges))
    labels = {key: {"label": node.get("label", key)} for key, node in nodes.items()}
    return Graph(labels, edges, default_type == "directed", tuple(left_out))


def _gexf_spells(element: ElementTree.Element) -> Iterator[dict[str, Any]]:
    """The start and end of each of an element's spells. Without times, it has one empty spell."""
    spells = element.findall("{*}spells/{*}spell") + element.findall("{*}slices/{*}slice")
    for spell in spells or [element]:
        if others := {"startopen", "endopen", "intervals", "timestamps"}.intersection(spell.keys()):
            raise ValueError(f"it has times as {others.pop()}; write them as start and end")
        times = {end: spell.get(end, spell.get("timestamp")) for end in ("start", "end")}
        yield {end: time for end, time in times.items() if time is not None}


def _read_pajek(text: str) -> Graph:
    """networkx's reader takes comments and partitions for edges, and loses times and sections."""
    nodes: dict[Any, dict[str, Any]] = {}
    edges: list[Edge] = []
    left_out = []
    relations = set()
    has_timed_nodes = False
    is_in_network = True
    text = re.sub(r"(?m)^\s*(%|/\*).*", "", text)
    for section in re.split(r"(?m)^\s*\*", text)[1:]:
        title, *lines = [line.strip() for line in section.splitlines() if line.strip()]
        kind, *details = title.lower().split()
        rows = [re.findall(r'"[^"]*"|\[[^\]]*\]|\S+', line) for line in lines]
        if kind == "network":
            is_in_network = True
        elif kind not in ("vertices", "arcs", "edges", "arcslist", "edgeslist", "matrix"):
            is_in_network = False  # a partition or a vector, which has its own *Vertices
            left_out.append(f"*{title}")
        elif kind == "vertices" and is_in_network:
            if nodes:
                raise ValueError("it holds several networks; save each in a file of its own")
            nodes = {str(i + 1): {"label": str(i + 1)} for i in range(int(details[0]))}
            nodes |= {row[0]: {"label": row[1].strip('"')} for row in rows if _has_label(row)}
            has_timed_nodes = any(row[-1].startswith("[") for row in rows)
        elif kind != "vertices" and rows:
            relations.add(details[0] if details else "")
            relations |= {row.pop(0) for row in rows if row[0].endswith(":")}
            edges += _pajek_edges(kind, rows)
    if len({relation.strip(":") for relation in relations} - {""}) > 1:
        raise ValueError("it holds several relations; save the one that you want in its own file")
    if has_timed_nodes:
        left_out.append(_times_of_nodes(edges))
    return Graph(nodes, edges, False, tuple(left_out), are_keys_ids=False)


def _has_label(vertex: list[str]) -> bool:
    return len(vertex) > 1 and vertex[1] != '""' and not vertex[1].startswith("[")


def _pajek_edges(kind: str, rows: list[list[str]]) -> Iterator[Edge]:
    data: dict[str, Any] = {"type": "undirected" if kind.startswith("edges") else "directed"}
    if kind == "matrix":
        if {len(row) for row in rows} != {len(rows)}:
            raise ValueError("its *Matrix is not square")
        if rows == [list(column) for column in zip(*rows, strict=True)]:
            data["type"] = "undirected"
    for number, row in enumerate(rows, 1):
        if kind == "matrix":
            for other, weight in enumerate(row, 1):
                if float(weight) and (data["type"] == "directed" or other >= number):
                    yield str(number), str(other), data | {"weight": weight}
        elif kind.endswith("list"):
            yield from ((row[0], target, data) for target in row[1:])
        elif len(row) < 2:
            raise ValueError(f"the line {row[0]!r} under *{kind} has only one vertex")
        else:
            has_weight = len(row) > 2 and re.match(r"[-+.\d]", row[2])
            own = data | ({"weight": row[2]} if has_weight else {})
            times = [each for each in row[2:] if each.startswith("[")]
            yield from ((row[0], row[1], own | spell) for spell in _pajek_spells(times))


def _pajek_spells(times: list[str]) -> list[dict[str, str]]:
    """[1-3,5,7-*] is from 1 to 3, at 5, and from 7 on."""
    spells = re.findall(r"(\d+)(?:\s*-\s*(\d+|\*))?", "".join(times))
    return [{"start": start, "end": (end or start).strip("*")} for start, end in spells] or [{}]


def _times_of_nodes(edges: list[Edge]) -> str:
    """Nodes' times can be left out only where each edge has its own."""
    if not all("start" in data or "end" in data for _, _, data in edges):
        raise ValueError("its nodes have times and some edges have none; give each edge its times")
    return "the times of nodes"
