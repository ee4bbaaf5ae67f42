"""One numbering for the users of both tables, and checks that the tables mean the same people."""

from contextlib import suppress
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import pandas as pd

from unigo.reading.cells import as_numbers, is_blank, text_of
from unigo.reading.codes import is_listed, is_stray_code, leave_out
from unigo.reading.edge_lists import NOMINATIONS
from unigo.reading.edges import NOBODY, Edges
from unigo.reading.matrices import WITHOUT_IDS
from unigo.reading.posts import Posts
from unigo.reading.tables import Missing, Table

TOTAL = "(grand )?total|sum|mean|average"


def number_users(
    graphs: list[Edges], posts: Posts, missing: Missing, as_text: bool
) -> tuple[pd.Index, list[Edges], np.ndarray]:
    """All ids but the codes for nobody; the edges among them; and each post's user, or NOBODY."""
    authors, posting = pd.factorize(posts.users)
    posting_text = set(text_of(posting))
    graphs = [_named_as(edges, posting_text) for edges in graphs]
    lists = [edges.nodes for edges in graphs] + [pd.Index(posting.tolist(), tupleize_cols=False)]
    if as_text or len({ids.inferred_type for ids in lists if len(ids)}) > 1:
        lists = [ids.map(str).astype(str) for ids in lists]
    present = [ids.infer_objects() for ids in lists if len(ids)]
    nodes = _in_order(present[0].append(present[1:]).unique().rename(None))
    nodes = nodes[~_are_codes(text_of(nodes), graphs, posting_text, missing)]

    *places, users = [nodes.get_indexer(ids).astype(np.int32) for ids in lists]
    has_ties = np.isin(np.arange(len(nodes)), np.concatenate(places))
    has_posts = np.isin(np.arange(len(nodes)), users)
    renumbered = []
    for edges, place in zip(graphs, places, strict=True):
        _check_ids_match(edges, posts.table, posting, np.isin(place, users) & (place != NOBODY))
        ties = edges.ties.copy(deep=False)
        for end in "source", "target":
            ties[end] = _renumbered(edges.table, edges.nodes, place, ties[end].to_numpy())
        renumbered.append(replace(edges, names=[nodes], ties=ties))
    text = nodes.map(str).astype(str)
    _check_spellings(text, has_ties, has_posts)
    for total in np.flatnonzero(text.str.fullmatch(TOTAL, case=False)):
        if not any(total in _whole(edges.ties).to_numpy() for edges in renumbered):
            problem = f"{text[total]!r} looks like no user; remove it, or give it a tie"
            raise (posts if has_posts[total] else graphs[0]).table.error(problem)
    return nodes, renumbered, _renumbered(posts.table, posting, users, authors)


def _in_order(ids: pd.Index) -> pd.Index:
    """Sorted, so that the order of rows never matters, and with 9 before 10."""
    text = ids.map(str).astype(str)
    digits = np.where(text.str.isdigit(), text.str.len(), np.inf)
    return ids[pd.DataFrame({"digits": digits, "text": text}).sort_values(["digits", "text"]).index]


def _are_codes(ids: pd.Series, graphs: list[Edges], users: set, missing: Missing) -> np.ndarray:
    """Which ids are codes. One with a row of its own is a code only if it stands apart."""
    is_code = is_listed(ids, missing)
    if graphs[0].kind == NOMINATIONS:  # where R writes NA for each slot left empty
        is_code |= is_blank(ids).to_numpy()
    if is_code.any():
        sources = [text_of(edges.nodes).reindex(edges.ties.source.unique()) for edges in graphs]
        has_row = ids.isin(users.union(*sources)).to_numpy()
        is_code[has_row] = is_stray_code(ids[has_row], missing)
    return is_code


def _renumbered(table: Table, ids: pd.Index, places: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Positions among `ids` as their `places`. Those that have none are counted, and NOBODY."""
    renumbered = np.append(places, np.int32(NOBODY))[cells]  # last, where NOBODY points
    if (places == NOBODY).any():
        named = cells != NOBODY
        leave_out(table, pd.Series(ids[cells[named]]), renumbered[named] == NOBODY, "ids")
    return renumbered


def _whole(ties: pd.DataFrame) -> pd.DataFrame:
    """The two ends of those ties that have both."""
    return ties.loc[(ties.source != NOBODY) & (ties.target != NOBODY), ["source", "target"]]


def _named_as(edges: Edges, users: set[str]) -> Edges:
    """The edges under those of their nodes' names that the opinions use."""
    if len(edges.names) > 1:
        shared = [len(users.intersection(text_of(names))) for names in edges.names]
        is_a_draw = edges.table.is_text and shared[0] == shared[1]
        if edges.kind == WITHOUT_IDS and (max(shared) < len(users) or is_a_draw):
            raise edges.table.error(
                "the matrix has no ids, and the opinions do not show that its rows are the users "
                "from 0 or those from 1; give it a header of ids"
            )
        edges = replace(edges, names=[edges.names[int(np.argmax(shared))]])
    if not edges.nodes.is_unique:
        repeated = edges.nodes[edges.nodes.duplicated()][0]
        raise edges.table.error(f"two nodes are labelled {repeated!r}; label them apart")
    return edges


def _check_ids_match(edges: Edges, other: Table, posting: pd.Index, has_posts: np.ndarray) -> None:
    """Without a header, a first row may be one after all, and a first column may hold times."""
    if len(has_posts) and not has_posts.any():
        raise ValueError(
            f"{edges.table.origin} and {other.origin} share no id: one has "
            f"{edges.nodes[:3].tolist()} and the other {posting[:3].tolist()}; "
            "write them the same way in both"
        )
    ties = edges.ties
    if edges.kind != "a list" or edges.table.header or ties.empty:
        return
    first = [ties.source.iloc[0], ties.target.iloc[0]]
    recurs = ties[["source", "target"]].iloc[1:].isin(first).any(axis=None)
    if edges.table.is_text and not has_posts[first].any() and not recurs:
        problem = f"is {tuple(edges.nodes[first])!r} a header or an edge? Neither id occurs "
        problem += "elsewhere. Start with the header source,target, or use columns="
        edges.table.refuse(True, edges.table.cells[0], problem)
    if "weight" in ties and ties.weight.nunique() > 1:
        sources_posting = has_posts[ties.source.unique()].mean()
        targets_posting = has_posts[ties.target.unique()].mean()
        weights_posting = np.isin(ties.weight.unique(), as_numbers(posting)).mean()
        if 2 * sources_posting < min(targets_posting, weights_posting):
            raise edges.table.error(
                "its last two columns hold users' ids, and its first mostly does not; give it a "
                "header, such as time,source,target"
            )


def _check_spellings(ids: pd.Index, has_ties: np.ndarray, has_posts: np.ndarray) -> None:
    """Ids are never altered, so two that look alike are two users only if both tables have both."""
    normalised = pd.Series(ids.str.lower().str.replace(r"(\w)[. \x00]+$", r"\1", regex=True))
    is_foreign = ~ids.str.isascii()
    normalised[is_foreign] = [_normalised(text) for text in ids[is_foreign]]
    is_doubtful = normalised.duplicated(keep=False) & ~(has_ties & has_posts)
    if is_doubtful.any():
        what = np.where(has_ties, np.where(has_posts, "ties and posts", "only ties"), "only posts")
        alike = np.flatnonzero(normalised == normalised[is_doubtful].iloc[0])
        first, second, *_ = (f"{ids[i]!a} has {what[i]}" for i in alike)
        raise ValueError(
            f"{first} and {second}. If they are one user, write the id one way, or name each "
            "file's encoding, as in encoding=('utf-8', 'cp1252'); if not, list both in both "
            "tables, with a blank opinion or a tie to themselves"
        )


def _normalised(text: str) -> str:
    """An id without its case and Unicode form, and as it was before a wrong encoding garbled it."""
    for encoding in "cp1252", "latin-1":
        with suppress(UnicodeError):
            text = text.encode(encoding).decode("utf-8")
    return normalize("NFKC", text).casefold()
