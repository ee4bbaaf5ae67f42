"""Graphs in the formats that networkx reads."""

import re
from typing import Any, TextIO

from unigo.reading.files import BINARY, WORKBOOKS

SUFFIXES = ".graphml", ".gexf", ".gml", ".net", ".paj"
WITH_ATTRIBUTES = r"(?:[^\s,;|{]+([\s,;|])){2}\{(?:'.*)?\}\s*"  # as nx.write_edgelist writes


def graph_in(file: TextIO, suffix: str, directed: bool | None) -> Any:
    """The graph that a file holds, or None if it holds a table."""
    if suffix in (*BINARY, *WORKBOOKS):
        return None
    listed = suffix not in SUFFIXES and re.fullmatch(WITH_ATTRIBUTES, file.readline())
    if suffix not in SUFFIXES and not listed:
        return None
    import networkx as nx

    file.seek(0)
    if listed:
        return nx.parse_edgelist(
            file, None, listed[1], nx.MultiDiGraph if directed else nx.MultiGraph
        )
    if suffix in (".graphml", ".gexf"):
        return (nx.read_graphml if suffix == ".graphml" else nx.read_gexf)(file.buffer)
    text = file.read()
    if suffix == ".gml":
        return nx.parse_gml(text, label="label" if re.search(r"node[^\]]*\blabel", text) else "id")
    return nx.parse_pajek(_one_section(text))


def _one_section(pajek: str) -> str:
    """Pajek without empty sections, since networkx takes all ties to be of the first one's kind."""
    sections = [part for part in re.split(r"(?m)^(?=\*)", pajek) if "\n" in part.strip()]
    kinds = [part.split()[0].lower() for part in sections]
    ties = [kind for kind in kinds if kind.startswith(("*arcs", "*edges", "*matrix"))]
    if len(ties) > 1 or any(kind.endswith("list") for kind in ties):
        raise ValueError(f"it has {' and '.join(ties)}; save it with one *Edges or *Arcs section")
    return "".join(["*Vertices 0\n", *sections])
