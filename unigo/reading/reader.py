"""Read a user's edges and opinions into a panel."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unigo.checks import choose, require_memory, whole_number, within_memory
from unigo.data.panel import Panel
from unigo.data.ratings import evenly_spaced
from unigo.reading.answers import scale_of
from unigo.reading.codes import folded, is_listed
from unigo.reading.edge_lists import END_ROLES, end_columns
from unigo.reading.edges import ATTRIBUTE_ROLES, NOBODY
from unigo.reading.files import DEFAULT_ENCODING
from unigo.reading.headings import is_nomination, questions
from unigo.reading.layouts import LAYOUTS, OPINION_ROLES, ROLES
from unigo.reading.networks import load_network, read_edges
from unigo.reading.people import read_people
from unigo.reading.posts import read_posts
from unigo.reading.spells import TieMaker
from unigo.reading.tables import Missing, Names, Settings, Table, plain, with_names
from unigo.reading.timeline import timeline
from unigo.reading.users import number_users

MAX_CELLS = 500_000_000


@within_memory("reading these files")
def read(
    edges: Any,
    opinions: Any,
    *,
    people: Any = None,
    scale: tuple[float, float] | None = None,
    answers: Sequence[Any] | None = None,
    missing: Any = None,
    step: Any = None,
    directed: bool | None = None,
    columns: Names | None = None,
    topic: Any = None,
    layout: str | None = None,
    ties_last: int | None = None,
    dayfirst: bool | None = None,
    encoding: str | Sequence[str] = DEFAULT_ENCODING,
) -> Panel:
    """Make a panel from files or DataFrames. docs/your-data.md has the whole format.

    Every column, section, label and code is used, or named in `summary()` as left out, or refused.

    edges: `source, target[, weight][, time, wave, or start and end]`; `id, friend1, friend2…`;
        a matrix; a networkx graph or a graph's file; a mapping from times to any of those, each
        of which replaces the one before; or None, for no ties.
    opinions: `user, time, opinion`; or a column per user; or a row per user and a column per wave.
    people: a row for each user, with attributes such as sex, age or class. Gaps are allowed.
    scale: the lowest and highest possible opinion; needed unless that is (0, 1) or (-1, 1).
    answers: answers in words, from low to high. They are read as 1, 2, 3…, or spread over `scale`.
    missing: the codes or words that mean no answer, as [98, 99], in opinions and in ids.
    step: the length of a step, as 5, "6h" or "monthly"; needed for irregular times.
    directed: whether source listens to target and not the reverse. A graph or a matrix keeps its
        own kind. A list is undirected, unless its header says who names whom.
    columns: unusual column names by role, as {"user": "respondent", "opinion": "q17"}. A list
        gives the "opinion" a column for each wave, or the "target" a column for each friend.
    topic: the one to read; needed if there are several.
    layout: "long", "wide" or "per-person"; needed only if the opinions do not show it.
    ties_last: for how many steps a tie with a time and no end counts.
    dayfirst: whether 03/04/2024 is in April; needed only if the dates do not show it.
    encoding: of all files, or one each for the edges, the opinions and perhaps the people.
    """
    if directed not in (None, True, False):
        raise ValueError(f"directed must be True or False, got {directed!r}")
    if layout is not None:
        choose("layout", layout, LAYOUTS)
    if missing is not None:
        missing = list(missing) if pd.api.types.is_list_like(missing) else [missing]
    scale, words = _scale_and_words(scale, answers, missing)
    encodings = _encodings(encoding)
    names = by_role(columns or {}, [*END_ROLES, *ATTRIBUTE_ROLES, *ROLES])
    sources = [edges]
    if isinstance(edges, Mapping):
        sources = list(edges.values())
        names["tie_time"] = None  # the keys alone say when a tie counts
    if not sources:
        raise ValueError("the mapping from times to graphs is empty")
    given = Settings(names, missing, scale, words, topic, layout, directed, dayfirst)

    try:
        graphs = [read_edges(source, given, encodings[0]) for source in sources]
        known = {node for graph in graphs for ids in graph.names for node in ids.map(str).tolist()}
        posts = read_posts(opinions, known, given, encodings[1])
        scale = scale_of(posts.table, posts.values, posts.labels, given)
        from_file = any(isinstance(source, str | PathLike) for source in (*sources, opinions))
        nodes, graphs, users = number_users(graphs, posts, missing, from_file)
    except (ValueError, TypeError):
        _check_not_swapped(sources[0], opinions, given, encodings)
        raise

    rows = users != NOBODY if NOBODY in users else slice(None)  # a slice copies nothing
    line, times = timeline(posts.table, posts.times.iloc[rows], users[rows], step, dayfirst)
    steps, is_binned = line.place(times)
    shape = (line.steps, len(nodes))
    values = _average(posts.values.to_numpy()[rows], steps, users[rows], shape, posts.table.notes)

    maker = TieMaker(line, dayfirst)
    if ties_last is not None and "start" not in graphs[0].ties:
        raise ValueError("ties_last needs one table of edges that has a time column")
    if isinstance(edges, Mapping):
        ties = maker.of_graphs(list(edges), graphs)
    else:
        lasting = None if ties_last is None else whole_number("ties_last", ties_last)
        ties = maker.of_edges(graphs[0], lasting)
    is_fixed = not isinstance(edges, Mapping) and {"start", "end"}.isdisjoint(graphs[0].ties)

    tables = [("edge", graph.table) for graph in graphs] + [("opinion", posts.table)]
    attributes = pd.DataFrame()
    if people is not None:
        others = [table for _, table in tables]
        attributes, table = read_people(people, nodes, others, given, encodings[2])
        tables.append(("people's", table))
    labels = {float(code): word for code, word in posts.labels.items()}
    return Panel(
        values,
        ties.at(line.steps - 1),
        nodes,
        line.bounds[:-1],
        line.step,
        scale,
        name=Path(opinions).name if isinstance(opinions, str | PathLike) else "your data",
        notes=dict(sum((table.notes for _, table in tables), Counter())),
        given_directed=any(graph.directed for graph in graphs),
        changes=None if is_fixed else ties,
        read_as=_read_as(tables),
        binned=is_binned or maker.is_binned,
        people=attributes,
        answer_labels={code: labels[code] for code in labels if scale[0] <= code <= scale[1]},
    )


def by_role(columns: Names, roles: list[str]) -> dict[str, Any]:
    """`columns` as role → name. It may also be written name → role, as for `DataFrame.rename`."""
    if all(role in roles for role in columns):
        return {role: list(n) if isinstance(n, tuple) else n for role, n in columns.items()}
    if all(role in roles for role in columns.values()):
        return {str(role): name for name, role in columns.items()}
    raise ValueError(f"columns must map some of {roles} to column names, got {dict(columns)}")


def _scale_and_words(scale: Any, answers: Any, missing: Missing) -> tuple[Any, dict[float, str]]:
    """The scale, if there is one yet, and the opinion for which each of `answers` stands."""
    if scale is not None:
        ends = np.asarray(scale)
        is_pair = ends.shape == (2,) and ends.dtype.kind in "iuf" and np.isfinite(ends).all()
        if not is_pair or ends[0] >= ends[1]:
            raise ValueError(f"scale must be two numbers, (lowest, highest), got {scale!r}")
        scale = (float(ends[0]), float(ends[1]))
    if answers is None:
        return scale, {}
    is_ordered = isinstance(answers, list | tuple | range | np.ndarray | pd.Index)
    words = list(map(str, answers)) if is_ordered else []
    if len(words) < 2 or not folded(words).is_unique or is_listed(words, missing).any():
        raise ValueError(
            "answers must list two or more different answers from low to high, none of them "
            f"also in missing, got {answers!r}"
        )
    scale = scale or (1.0, float(len(words)))
    return scale, dict(zip(evenly_spaced(scale, len(words)), words, strict=True))


def _encodings(encoding: Any) -> list[str]:
    """Those of the edges, the opinions and the people."""
    given = [encoding] * 2 if isinstance(encoding, str) else encoding
    if not isinstance(given, Sequence) or len(given) not in (2, 3):
        raise ValueError(
            "encoding must be one name, or those of the edges, the opinions and perhaps the "
            f"people, got {encoding}"
        )
    return [given[0], given[1], given[-1]]


def _check_not_swapped(edges: Any, opinions: Any, given: Settings, encodings: list[str]) -> None:
    """After a failure: whether each table is headed as the other should be."""
    try:
        first = _content(load_network(edges, given, encodings[0]), given.names)
        second = _content(load_network(opinions, given, encodings[1]), given.names)
    except (ValueError, TypeError, OSError):  # then the first failure is the one to report
        return
    if (first, second) in (("opinions", "edges"), ("opinions", None), (None, "edges")):
        raise ValueError(
            "by their headings, these look swapped; pass the edges first, and then the opinions"
        ) from None


def _content(table: Any, names: Names) -> str | None:
    """What a table's header says that it holds, if it says one thing."""
    if not isinstance(table, Table):
        return "edges"
    table = replace(table, header=table.first_row or [""])
    roles = table.names(with_names(OPINION_ROLES, names))
    others = [i for i, name in enumerate(table.header) if i and not is_nomination(name)]
    has_waves = any(len(waves) > 1 for waves in questions(table, others).values())
    if end_columns(table, names):
        return "both" if has_waves or len(roles) > 2 else "edges"
    is_wide = plain(table.header[0]) in OPINION_ROLES["time"]
    is_per_person = has_waves and not re.search(r"\d", str(table.header[0]))
    return "opinions" if len(others) > 1 and (len(roles) > 1 or is_wide or is_per_person) else None


def _average(
    opinions: np.ndarray,
    steps: np.ndarray,
    users: np.ndarray,
    shape: tuple[int, int],
    notes: Counter,
) -> np.ndarray:
    """Steps × users: the mean of each user's posts in each step."""
    size = shape[0] * shape[1]
    job = f"a panel of {shape[0]:,} steps × {shape[1]:,} users"
    if size > MAX_CELLS:
        raise ValueError(f"{job} is over the limit of {MAX_CELLS:,} cells; choose a longer step=")
    require_memory(16 * size, job, "choose a longer step=")
    posted = int((~np.isnan(opinions)).sum())
    order = np.argsort(opinions)[:posted]  # so that no rounding depends on the rows' order
    cells = (steps * shape[1] + users)[order]
    values: np.ndarray = np.bincount(cells, opinions[order], size)
    counts = np.bincount(cells, minlength=size)
    with np.errstate(invalid="ignore"):
        values /= counts
    notes["posts averaged with another"] = posted - int(np.count_nonzero(counts))
    return values.reshape(shape)


def _read_as(tables: list[tuple[str, Table]]) -> dict[str, str]:
    """How the tables were read, and every column that was not. Waves' tables may differ."""
    rows: dict[str, dict[str, None]] = {}
    for content, table in tables:
        used = table.used | table.used_in([other for _, other in tables])
        unused = {f"{content} columns not used": table.headings(table.others(used))}
        for row, text in (table.read_as | unused).items():
            if text:
                rows.setdefault(row, {})[text] = None
    return {row: "; ".join(texts) for row, texts in rows.items()}
