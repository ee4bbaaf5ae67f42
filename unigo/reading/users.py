"""One numbering for the users of both tables, and checks that the tables mean the same people."""

from contextlib import suppress
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import pandas as pd

from unigo.reading.edges import Edges
from unigo.reading.posts import Posts

TOTAL = "(grand )?total|sum|mean|average"


def number_users(
    graphs: list[Edges], posts: Posts, as_text: bool
) -> tuple[pd.Index, list[Edges], np.ndarray]:
    """All ids, sorted so that row order never matters; the edges among them; each post's user."""
    codes, posting = pd.factorize(posts.users)
    lists = [pd.Index(ids, tupleize_cols=False) for ids in [*(g.nodes for g in graphs), posting]]
    if as_text or len({ids.inferred_type for ids in lists if len(ids)}) > 1:
        lists = [ids.map(str).astype(str) for ids in lists]
    present = [ids.infer_objects() for ids in lists if len(ids)]
    nodes = present[0].append(present[1:]).unique().rename(None)
    text = nodes.map(str).astype(str)
    digits = np.where(text.str.isdigit(), text.str.len(), np.inf)  # so that 9 comes before 10
    order = pd.DataFrame({"digits": digits, "text": text}).sort_values(["digits", "text"]).index
    nodes, text = nodes[order], text[order]
    *places, users = [nodes.get_indexer(ids).astype(np.int32) for ids in lists]
    has_ties, has_posts = np.zeros((2, len(nodes)), bool)
    has_ties[np.concatenate(places)] = has_posts[users] = True
    for edges, place in zip(graphs, places, strict=True):
        _check_ids_match(edges, posts, has_posts[place])
    _check_spellings(text, has_ties, has_posts)
    if len(totals := text[~has_ties & text.str.fullmatch(TOTAL, case=False)]):
        raise posts.table.error(f"{totals[0]!r} looks like no user; remove it, or give it a tie")
    renumbered = [
        replace(edges, nodes=nodes, sources=place[edges.sources], targets=place[edges.targets])
        for edges, place in zip(graphs, places, strict=True)
    ]
    return nodes, renumbered, users[codes]


def _check_ids_match(edges: Edges, posts: Posts, has_posts: np.ndarray) -> None:
    if len(has_posts) and not has_posts.any():
        raise ValueError(
            f"{edges.table.origin} and {posts.table.origin} share no id: one has "
            f"{edges.nodes[:3].tolist()} and the other {posts.users.unique()[:3].tolist()}; "
            "write them the same way in both"
        )
    if edges.table.is_text and not edges.table.header and edges.kind == "a list":
        first = [*edges.sources[:1], *edges.targets[:1]]
        is_known = (np.isin(ends[1:], first).any() for ends in (edges.sources, edges.targets))
        if first and not has_posts[first].any() and not any(is_known):
            problem = f"is {tuple(edges.nodes[first])!r} a header or an edge? Neither id occurs "
            problem += "elsewhere. Start with the header source,target, or use columns="
            edges.table.refuse(True, edges.table.cells[0], problem)


def _check_spellings(ids: pd.Index, has_ties: np.ndarray, has_posts: np.ndarray) -> None:
    """Ids are never altered, so two that look alike are two users only if both tables have both."""
    looks = pd.Series(ids.str.lower().str.replace(r"(\w)[. \x00]+$", r"\1", regex=True))
    is_foreign = ~ids.str.isascii()
    looks[is_foreign] = [_look(text) for text in ids[is_foreign]]
    is_doubtful = looks.duplicated(keep=False) & ~(has_ties & has_posts)
    if is_doubtful.any():
        what = np.where(has_ties, np.where(has_posts, "ties and posts", "only ties"), "only posts")
        alike = np.flatnonzero(looks == looks[is_doubtful].iloc[0])
        first, second, *_ = (f"{ids[i]!a} has {what[i]}" for i in alike)
        raise ValueError(
            f"{first} and {second}. If they are one user, write the id one way, or name each "
            "file's encoding, as in encoding=('utf-8', 'cp1252'); if not, list both in both "
            "tables, with a blank opinion or a tie to themselves"
        )


def _look(text: str) -> str:
    """An id without its case and Unicode form, and as it was before a wrong encoding garbled it."""
    for encoding in "cp1252", "latin-1":
        with suppress(UnicodeError):
            text = text.encode(encoding).decode("utf-8")
    return normalize("NFKC", text).casefold()
