"""From a table of raw posts to the users, ties and posts worth labelling (the paper's A.3)."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from unigo.checks import whole_number
from unigo.reading.cells import ids, numbers, save_csv
from unigo.reading.dates import EPOCH_FROM, as_dates, parse_times
from unigo.reading.files import load_table
from unigo.reading.layouts import OPINION_ROLES
from unigo.reading.reader import by_role
from unigo.reading.tables import with_names

INVENTED_POSTS = Path(__file__).with_name("invented_posts.csv")
POST_ROLES = {
    "user": [name for name in OPINION_ROLES["user"] if name != "id"],  # "id" is the post's own
    "time": OPINION_ROLES["time"],
    "text": ["text", "fulltext", "content", "body", "message", "tweet", "post"],
    "reply_to": ["replyto", "repliesto", "inreplyto", "inreplytouserid"],
    "repost_of": ["repostof", "retweetof", "retweeteduser"],
    "bot_score": ["botscore"],
}


def read_posts(
    source: Any,
    *,
    columns: Mapping[str, str] | None = None,
    dayfirst: bool | None = None,
    encoding: str = "utf-8-sig",
) -> pd.DataFrame:
    """Read `user, time, text`, a user's id in `reply_to` or `repost_of`, and any `bot_score`."""
    names = by_role(columns or {}, list(POST_ROLES))
    roles = with_names(POST_ROLES, names)
    table = load_table(source, "posts", roles, encoding).with_header().without_empty_rows()
    found = table.find(roles)
    tie = "repost_of" if "repost_of" in found else "reply_to"
    if missing := [role for role in ("user", "time", "text", tie, *names) if role not in found]:
        raise table.lacks(missing)
    if table.cells.empty:
        raise ValueError(f"{table.origin} holds no posts")
    cells = {role: table.cells[column].reset_index(drop=True) for role, column in found.items()}
    times = parse_times(table, table.cells[found["time"]], dayfirst)
    if not isinstance(times, pd.DatetimeIndex) and times.min() >= EPOCH_FROM:
        times = as_dates(times)
    user = ids(table, table.cells[found["user"]], "user").astype(str).to_numpy()
    posts = pd.DataFrame(
        {"user": user, "time": times, "text": cells["text"].fillna("").astype(str)}
    )
    for role in "reply_to", "repost_of":
        others = cells.get(role, pd.Series(dtype=str)).dropna()
        posts[role] = ids(table, others[others != ""], role).astype(str)
    if "bot_score" in found:
        posts["bot_score"] = numbers(table, table.cells[found["bot_score"]], "bot score")
    return posts


def _early(posts: pd.DataFrame, cutoff: Any) -> pd.DataFrame:
    if cutoff is None:
        return posts
    if pd.api.types.is_datetime64_any_dtype(posts.time):
        if not re.match(r"\d{4}-\d", str(cutoff)):
            raise ValueError(f"write the cutoff as 2024-03-31 or 2024-03-31 14:00, got {cutoff!r}")
        cutoff = pd.Timestamp(cutoff)
        cutoff = cutoff if cutoff.tz else cutoff.tz_localize(posts.time.dt.tz)
    return posts[posts.time < cutoff]


def keywords(posts: pd.DataFrame, count: int = 50, *, cutoff: Any = None) -> pd.DataFrame:
    """The words with the most tf-idf weight: a list from which to pick the off-topic ones."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    words = TfidfVectorizer(stop_words="english")
    weights = words.fit_transform(_early(posts, cutoff).text)
    table = {"weight": np.ravel(weights.sum(axis=0)), "posts": weights.getnnz(axis=0)}
    return pd.DataFrame(table, pd.Index(words.get_feature_names_out(), name="word")).nlargest(
        count, "weight"
    )


@dataclass(frozen=True, eq=False)
class Selection:
    """posts: those kept. edges: who replied to or reposted whom. funnel: what each step removed."""

    posts: pd.DataFrame
    edges: pd.DataFrame
    funnel: pd.DataFrame

    def save(self, folder: str | PathLike[str], stances: ArrayLike) -> tuple[Path, Path]:
        """Write the two files that `unigo.read` takes. A post with no stance is left blank."""
        edges, opinions = Path(folder, "edges.csv"), Path(folder, "model_labelled_opinions.csv")
        save_csv(self.posts[["user", "time"]].assign(opinion=np.asarray(stances)), opinions)
        save_csv(self.edges, edges)
        return edges, opinions


def select(
    posts: pd.DataFrame,
    *,
    drop_accounts: Iterable[Any] = (),
    most_bot_score: float | None = None,
    off_topic: Iterable[str] = (),
    least_posts: int = 1,
    cutoff: Any = None,
) -> Selection:
    """Drop listed accounts, bots, off-topic posts, quiet users, and all but the largest component.

    Only posts before `cutoff` decide who stays and who is tied, so a backtest from then on sees no
    future ties. The later posts of those who stay are kept.
    """
    stages = {"all": (posts.user.nunique(), len(posts))}

    def keep(stage: str, is_kept: pd.Series) -> pd.DataFrame:
        stages[stage] = posts.user[is_kept].nunique(), int(is_kept.sum())
        return posts[is_kept]

    posts = keep("listed accounts", ~posts.user.isin(_listed(drop_accounts)))
    if most_bot_score is not None:
        if "bot_score" not in posts:
            raise ValueError("most_bot_score needs a bot_score column in the posts")
        early = _early(posts, cutoff)
        posts = keep("bots", ~posts.user.isin(early.user[early.bot_score > most_bot_score]))
    posts = keep("off-topic posts", ~_mentions(posts.text, _listed(off_topic)))
    counts = _early(posts, cutoff).user.value_counts()
    active = counts.index[counts >= whole_number("least_posts", least_posts)]
    posts = keep("quiet users", posts.user.isin(active))
    edges = _largest_component(_ties(_early(posts, cutoff)))
    posts = keep("smaller components", posts.user.isin({*edges.source, *edges.target}))
    funnel = pd.DataFrame.from_dict(stages, orient="index", columns=["users", "posts"])
    removed = (funnel.shift() - funnel).fillna(0).astype(int).add_suffix(" removed")
    return Selection(posts, edges, funnel.join(removed).rename_axis("step"))


def _listed(items: Iterable[Any]) -> list[str]:
    return [str(item) for item in ([items] if isinstance(items, str | int) else items)]


def _mentions(texts: pd.Series, words: list[str]) -> pd.Series:
    """Whole words in any case. Scripts without spaces, from U+2E80 up, match anywhere."""
    letter = r"[^\W\u2e80-\U0010ffff]"
    options = "|".join(re.escape(word) for word in words if word.strip()) or "(?!)"
    pattern = re.compile(
        rf"(?<!{letter})(?:{options})(?!{letter})|(?=[\u2e80-\U0010ffff])(?:{options})", re.I
    )
    return texts.map(lambda text: bool(pattern.search(text))).astype(bool)


def _ties(posts: pd.DataFrame) -> pd.DataFrame:
    """From the one who replies or reposts, who is the listener, weighted by how often."""
    pairs = posts.melt("user", ["reply_to", "repost_of"], value_name="target").rename(
        columns={"user": "source"}
    )
    pairs = pairs[pairs.target.isin(posts.user) & (pairs.target != pairs.source)]
    return pairs.groupby(["source", "target"]).size().reset_index(name="weight")


def _largest_component(edges: pd.DataFrame) -> pd.DataFrame:
    import networkx as nx

    if edges.empty:
        raise ValueError(
            "none of the users who are left replies to or reposts another; loosen the filters, "
            "and check that reply_to and repost_of hold users' ids, not posts' ids"
        )
    largest = max(nx.connected_components(nx.from_pandas_edgelist(edges)), key=len)
    return edges[edges.source.isin(largest)].reset_index(drop=True)
