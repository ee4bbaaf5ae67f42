"""From a table of raw posts to the users, ties and posts worth labelling (the paper's A.3)."""

import csv
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from unigo.checks import whole_number
from unigo.reading.cells import NUMBER, ids, numbers, save_csv
from unigo.reading.dates import EPOCH_FROM, as_dates, parse_times
from unigo.reading.files import load_table
from unigo.reading.layouts import OPINION_ROLES
from unigo.reading.reader import by_role, read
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
TIES = "reply_to", "repost_of"
FILTERS = {  # each step of the funnel, and the argument that sets it
    "listed accounts": "drop_accounts",
    "bots": "most_bot_score",
    "off-topic posts": "off_topic",
    "quiet users": "least_posts",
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
    missing = [role for role in ("user", "time", "text", tie, *names) if role not in found]
    if missing:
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
    for role in TIES:
        others = cells.get(role, pd.Series(dtype=str)).dropna()
        posts[role] = _as_users(ids(table, others[others != ""], role).astype(str), posts.user)
    if "bot_score" in found:
        posts["bot_score"] = numbers(table, table.cells[found["bot_score"]], "bot score")
    return posts


def _as_users(names: pd.Series, users: pd.Series) -> pd.Series:
    """Spell each name as its user's posts do: "@Ann" is "ann", unless it could be two users."""

    def handle(spellings: pd.Series) -> pd.Series:
        return spellings.astype(str).str.removeprefix("@").str.casefold()

    users = users.drop_duplicates()
    known = users.set_axis(handle(users))
    found = handle(names).map(known[~known.index.duplicated(keep=False)])
    return names.where(found.isna(), found)


def _has_dates(posts: pd.DataFrame) -> bool:
    return pd.api.types.is_datetime64_any_dtype(posts.time)


def _numbered(posts: pd.DataFrame) -> str:
    return f"the posts' times are numbers, from {posts.time.min()} to {posts.time.max()}, not dates"


def _is_early(posts: pd.DataFrame, cutoff: Any) -> pd.Series:
    if cutoff is None:
        return pd.Series(True, posts.index)
    if _has_dates(posts):
        if not re.match(r"\d{4}-\d", str(cutoff)) or pd.isna(pd.to_datetime(cutoff, "coerce")):
            raise ValueError(f"write the cutoff as 2024-03-31 or 2024-03-31 14:00, got {cutoff!r}")
        moment = pd.Timestamp(cutoff)
        zone = posts.time.dt.tz
        if moment.tz and not zone:
            raise ValueError("the posts' times have no time zone, so write the cutoff without one")
        moment = moment if moment.tz else moment.tz_localize(zone)
    elif re.fullmatch(NUMBER, str(cutoff)):
        moment = float(cutoff)
    else:
        raise ValueError(f"{_numbered(posts)}; make the cutoff such a number, not {cutoff!r}")
    if moment <= posts.time.min():
        raise ValueError(
            f"no post is before the cutoff, {cutoff}: they run from {posts.time.min()} to "
            f"{posts.time.max()}; choose a later cutoff, or none"
        )
    return posts.time < moment


def keywords(posts: pd.DataFrame, count: int = 50, *, cutoff: Any = None) -> pd.DataFrame:
    """The words with the most tf-idf weight: a list from which to pick the off-topic ones."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    words = TfidfVectorizer(stop_words="english")
    weights = words.fit_transform(posts.text[_is_early(posts, cutoff)])
    table = pd.DataFrame(
        {"weight": np.ravel(weights.sum(axis=0)), "posts": weights.getnnz(axis=0)},
        pd.Index(words.get_feature_names_out(), name="word"),
    )
    return table.nlargest(count, "weight")


@dataclass(frozen=True, eq=False)
class Selection:
    """What `select` kept.

    edges: who replied to or reposted whom, and when. funnel: what each step removed.
    """

    posts: pd.DataFrame
    edges: pd.DataFrame
    funnel: pd.DataFrame

    def count_steps(self, step: Any) -> int:
        """How many steps the posts fill. Ask before labelling, to learn early of a wrong `step`."""
        if not _has_dates(self.posts) and step is not None and not str(step).isdigit():
            raise ValueError(f"{_numbered(self.posts)}; use step=1, not step={step!r}")
        unlabelled = self.posts[["user", "time"]].assign(opinion=0.5)
        return len(read(self.edges, unlabelled, step=step, directed=True).times)

    def table(self, stances: ArrayLike, target: str | None = None) -> pd.DataFrame:
        """Each post's user, time, stance (as `opinion`), `target` if there is one, and text."""
        if np.shape(stances) != (len(self.posts),):
            raise ValueError(
                f"{len(self.posts)} posts were selected and there are {np.size(stances)} stances; "
                "label selection.posts.text"
            )
        named = {} if target is None else {"target": target}
        opinions = self.posts[["user", "time"]].assign(opinion=np.asarray(stances, dtype=float))
        return opinions.assign(**named, text=self.posts.text)

    def save(
        self, folder: str | PathLike[str], stances: ArrayLike, target: str | None = None
    ) -> tuple[Path, Path]:
        """Write the two files that `unigo.read` takes. A post with no stance is left blank."""
        edges = Path(folder, "edges.csv")
        opinions = Path(folder, "model_labelled_opinions.csv")
        save_csv(self.table(stances, target), opinions, quoting=csv.QUOTE_NONNUMERIC)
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
    posts = posts.assign(**{tie: _as_users(posts[tie], posts.user) for tie in TIES})
    is_early = _is_early(posts, cutoff)
    is_kept = pd.Series(True, posts.index)
    stages = {"all": is_kept}
    listed = _as_users(pd.Series(_listed(drop_accounts), dtype=str), posts.user)
    for name in listed[~listed.isin(posts[["user", *TIES]].stack())]:
        near = get_close_matches(name, posts.user.astype(str).unique(), n=1)
        fix = f"did you mean {near[0]!r}?" if near else "remove it from the list"
        raise ValueError(f"drop_accounts names {name!r}, who is not in the posts; {fix}")
    stages["listed accounts"] = is_kept = ~posts.user.isin(listed)
    if most_bot_score is not None:
        if "bot_score" not in posts:
            raise ValueError("most_bot_score needs a bot_score column in the posts")
        bots = posts.user[is_early & (posts.bot_score > most_bot_score)]
        stages["bots"] = is_kept = is_kept & ~posts.user.isin(bots)
    stages["off-topic posts"] = is_kept = is_kept & ~_mentions(posts.text, _listed(off_topic))
    counts = posts.user[is_kept & is_early].value_counts()
    active = counts.index[counts >= whole_number("least_posts", least_posts)]
    stages["quiet users"] = is_kept = is_kept & posts.user.isin(active)
    edges = _ties(posts[is_kept & is_early])
    if edges.empty:
        raise ValueError(f"{_why_no_ties(posts, stages, is_early)}\n\n{_funnel(posts, stages)}")
    edges = _largest_component(edges)
    connected = {*edges.source, *edges.target}
    stages["smaller components"] = is_kept = is_kept & posts.user.isin(connected)
    return Selection(posts[is_kept], edges, _funnel(posts, stages))


def _funnel(posts: pd.DataFrame, stages: Mapping[str, pd.Series]) -> pd.DataFrame:
    left = {stage: (posts.user[kept].nunique(), kept.sum()) for stage, kept in stages.items()}
    funnel = pd.DataFrame.from_dict(left, orient="index", columns=["users", "posts"])
    removed = (funnel.shift() - funnel).fillna(0).astype(int).add_suffix(" removed")
    return funnel.join(removed).rename_axis("step")


def _why_no_ties(posts: pd.DataFrame, stages: Mapping[str, pd.Series], is_early: pd.Series) -> str:
    for stage, setting in FILTERS.items():
        if stage in stages and not stages[stage].any():
            return f"the filter on {stage} removed everyone who was left; change {setting}"
    if _ties(posts).empty:
        return (
            "no user replies to or reposts another; check that reply_to and repost_of hold "
            "users' ids, not posts' ids"
        )
    stage = next(stage for stage, kept in stages.items() if _ties(posts[kept & is_early]).empty)
    if stage == "all":
        return "no user replies to or reposts another before the cutoff; choose a later cutoff"
    return f"the filter on {stage} left no user who is tied to another; change {FILTERS[stage]}"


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
    """From the one who replies or reposts, who is the listener: a count for each time."""
    pairs = posts[["user", "time", *TIES]].melt(["user", "time"], value_name="target")
    pairs = pairs.rename(columns={"user": "source"})
    pairs = pairs[pairs.target.isin(posts.user) & (pairs.target != pairs.source)]
    return pairs.groupby(["source", "target", "time"]).size().reset_index(name="weight")


def _largest_component(edges: pd.DataFrame) -> pd.DataFrame:
    import networkx as nx

    graph = nx.from_pandas_edgelist(edges.drop_duplicates(["source", "target"]))
    largest = max(nx.connected_components(graph), key=len)
    return edges[edges.source.isin(largest)].reset_index(drop=True)
