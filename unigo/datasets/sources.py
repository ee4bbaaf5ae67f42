"""The real data sets: how each one's files are fetched, and how they become a panel."""

import os
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unigo.checks import choose
from unigo.data.panel import Panel
from unigo.reading.reader import read

FILES = Path(__file__).with_name("files.csv")  # each file's address and its SHA-256 there
GLASGOW_ANSWERS = {
    "alcohol": ["none", "once or twice a year", "once a month", "once a week", "over once a week"],
    "tobacco": ["none", "occasional", "regular"],
    "cannabis": ["none", "tried once", "occasional", "regular"],
}


def local_file(name: str) -> Path:
    """A file in the folder that UNIGO_DATA names."""
    if not os.environ.get("UNIGO_DATA"):
        raise FileNotFoundError(
            f"set UNIGO_DATA to a folder that holds {name}; see docs/data-sets.md"
        )
    path = Path(os.environ["UNIGO_DATA"]).expanduser() / name
    if not path.is_file():
        raise FileNotFoundError(f"UNIGO_DATA is set, but there is no {path.absolute()}")
    return path


def fetch(name: str) -> Path:
    """A file from UNIGO_DATA if that is set, or else downloaded, checked and cached."""
    if os.environ.get("UNIGO_DATA"):
        return local_file(name)
    import pooch
    from requests import RequestException

    checksum, url = pd.read_csv(FILES, index_col="file").loc[name]
    fix = f"try again, or set UNIGO_DATA to a folder that holds {name}"
    cache = pooch.os_cache("unigo")
    try:
        return Path(pooch.retrieve(url, checksum, Path(name).name, cache))
    except RequestException as error:
        raise ConnectionError(f"could not download {url}; {fix}") from error
    except OSError as error:
        raise OSError(
            f"the cache folder {cache} cannot be written ({error}); make it writable and give it "
            f"room, or set UNIGO_DATA to a folder that holds {name}"
        ) from error
    except ValueError as error:
        raise ValueError(
            f"what came from {url} has the wrong checksum, so it was not kept: it was damaged on "
            f"the way, or a proxy sent something else; {fix}"
        ) from error


def delhi() -> Panel:
    """Tweets after the 2013 Delhi election (De et al., 2019), as published with the paper."""
    return read(fetch("delhi/delhi_edges.txt"), fetch("delhi/delhi_opinion.txt"), scale=(-1, 1))


def us_election() -> Panel:
    """Posts on the 2024 US election, model-labelled with GPT-3.5 by the paper's authors."""
    files = fetch("us-election/election_edges.txt"), fetch("us-election/election_opinion.txt")
    panel = read(*files, scale=(-1, 1))
    # The source has real account ids, which must not be shown beside an opinion.
    return replace(panel, nodes=pd.RangeIndex(len(panel.nodes)).astype(str))


def un_votes() -> Panel:
    """Ideal points by UN session (Bailey, Strezhnev and Voeten), tied by land borders."""
    points = pd.read_csv(fetch("un-votes/IdealpointestimatesAll_Apr2020.csv"), encoding="latin-1")
    countries = pd.read_csv(fetch("un-votes/countries.csv"), usecols=["cca3", "borders"])
    borders = countries.assign(borders=countries.borders.str.split(",")).explode("borders")
    borders = borders[borders.isin(set(points.iso3c)).all(axis=1)]
    names = {"user": "iso3c", "time": "session", "opinion": "IdealPoint"}
    return read(borders, points, scale=(-3.5, 3.5), columns=names)


def reddit() -> Panel:
    """Pro-Trump scores by half-year, model-labelled by Morini, Pollacci and Rossetti; replies."""
    halves = list(pairwise(pd.date_range("2017-01-01", periods=6, freq="6MS")))

    def stacked(part: str) -> pd.DataFrame:
        return pd.concat(
            pd.read_csv(fetch(f"reddit/politics_{start:%F}_{end:%F}_{part}.csv")).assign(time=start)
            for start, end in halves
        )

    scores = stacked("nodelist")
    scores = scores[scores.duplicated("id", keep=False)]
    replies = stacked("edgelist").drop(columns="weight")
    replies = replies[replies.from_id.isin(scores.id) & replies.to_id.isin(scores.id)]
    return read(replies, scores, columns={"opinion": "mean_score"})


def us_senate() -> Panel:
    """Senators' positions by Congress (Voteview), each tied to the others from their state."""
    seats = pd.read_csv(fetch("us-senate/Sall_members.csv"))
    seats = seats.query("chamber == 'Senate' and congress >= 80")
    seats = seats[seats.icpsr.isin(seats.dropna(subset="nokken_poole_dim1").icpsr)]
    names = {"user": "icpsr", "time": "congress", "opinion": "nokken_poole_dim1"}
    ties = _pairs_within(
        seats.rename(columns={"congress": "time"}), ["time", "state_abbrev"], "icpsr"
    )
    return read(ties, seats, scale=(-1, 1), columns=names, ties_last=1)


def us_masks() -> Panel:
    """The percentage who wear masks, by state and week (CMU Delphi), tied by borders."""
    name = "covidcast-fb-survey-smoothed_wwearing_mask_7d-2021-01-01-to-2022-11-27.csv"
    days = pd.read_csv(fetch(f"us-masks/{name}"), parse_dates=["time_value"])
    days = days.assign(user=days.geo_value.str.upper(), time=days.time_value)
    weeks = days[(days.time.max() - days.time).dt.days % 7 == 0]  # each is a mean of seven days
    borders = pd.read_csv(fetch("us-masks/neighbors-states.csv"))
    return read(borders, weeks[["user", "time", "value"]], scale=(0, 100))


def swiss_communes() -> Panel:
    """The SVP's share of the vote by commune (SRF Data), each tied to the six nearest."""
    from scipy.spatial import KDTree

    votes = pd.read_csv(fetch("swiss-communes/party_11.csv"))
    votes = votes[votes.support > 0].dropna(subset="municipality")  # 0 means that it had no list
    places = pd.read_csv(fetch("swiss-communes/g1g17vz.csv"), sep=";", encoding="latin-1")
    places = places[places.GMDNR.isin(votes.municipality)]
    centres = places[["X_CNTR", "Y_CNTR"]]
    numbers = places.GMDNR.to_numpy()
    distances, near = KDTree(centres).query(centres, k=10)
    nearest = np.take_along_axis(near, np.lexsort((near, distances)), 1)[:, 1:7]  # draws: by row
    ties = pd.DataFrame({"source": numbers.repeat(6), "target": numbers[nearest.ravel()]})
    return read(ties, votes, columns={"user": "municipality", "opinion": "support"})


def clinicians(control: bool = False) -> Panel:
    """Three estimates of a risk (Centola and others). The control saw nobody: its ties are sham."""
    people = pd.read_csv(fetch("clinicians/CIP_experimental_final.csv"))
    people = people[people.net == ("Control" if control else "Social")]
    people = people.assign(user=_joined(people.trial, people.subject_id))
    answers = _rounds(people)
    people = people[people.user.isin(answers.user)]
    if control:
        trials = people.groupby("trial").user
        ring = [trials.transform(np.roll, places) for places in (1, 2)]
        ties = pd.concat(pd.DataFrame({"source": people.user, "target": each}) for each in ring)
    else:
        seen = people.assign(other=people.all_neighbor_list.str.findall(r"\d+")).explode("other")
        seen = seen.dropna(subset="other")
        others = _joined(seen.trial, seen.other.astype(int) + 10_000)
        ties = pd.DataFrame({"source": seen.user, "target": others})
    return read(ties[ties.target.isin(people.user).to_numpy()], answers, scale=(0, 100))


def crowds(control: bool = False) -> Panel:
    """Five estimates of a fact (Lorenz and others), as log₁₀ over the first round's median."""
    people = pd.read_csv(fetch("crowds/lorenz2011.csv"))
    people = people.assign(user=_joined(people.session, people.task, people.subject_id))
    medians = people.groupby("truth").response_1.transform("median").set_axis(people.user)
    people = people[(people.network == "Solo") == control]
    answers = _rounds(people)
    ratios = answers.opinion / answers.user.map(medians)
    answers = answers.assign(opinion=np.log10(ratios.clip(0.01, 100)))
    return read(_pairs_within(people, ["session", "task"], "user"), answers, scale=(-2, 2))


def glasgow(topic: str = "alcohol") -> Panel:
    """Pupils' use of a substance at three waves, and whom each named as a friend at each."""
    import rdata

    words = choose("topic", topic, GLASGOW_ANSWERS)
    arrays: dict[str, Any] = {}
    for part in "substances", "friendship", "demographic":
        path = fetch(f"glasgow/Glasgow-{part}.RData")
        arrays |= rdata.read_rda(path, default_encoding="ascii")
    tables = {name: array.to_pandas() for name, array in arrays.items()}
    waves = []
    for wave in 1, 2, 3:
        # 1 is a best friend and 2 a friend; 10 marks an absent pupil, and NaN is unknown.
        codes = tables[f"friendship.{wave}"].rename_axis(index="ego", columns="alter").stack()
        waves.append(codes[codes.isin([1, 2])].index.to_frame(index=False).assign(wave=wave))
    people = pd.DataFrame({"sex": tables["sex.F"].map({1: "boy", 2: "girl"}), "age": tables["age"]})
    opinions = tables[topic].rename_axis(index="id", columns=None)
    return read(pd.concat(waves), opinions, people=people.rename_axis("id"), answers=words)


def _joined(first: pd.Series, *others: pd.Series) -> pd.Series:
    """One id from several columns."""
    return first.astype(str).str.cat([other.astype(str).to_numpy() for other in others], sep="-")


def _rounds(people: pd.DataFrame) -> pd.DataFrame:
    """An experiment's answers, from the columns response_1, response_2 and so on."""
    answers = people.set_index("user").filter(regex=r"^response_\d$")
    answers = answers.rename(columns=lambda name: int(name[-1])).rename_axis(columns="time")
    return answers.stack().dropna().rename("opinion").reset_index()


def _pairs_within(people: pd.DataFrame, group: list[str], user: str) -> pd.DataFrame:
    """A tie for every two members of a group."""
    members = people[[*group, user]]
    pairs = members.rename(columns={user: "source"}).merge(members.rename(columns={user: "target"}))
    return pairs[pairs.source < pairs.target]
