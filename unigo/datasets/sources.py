"""The three real data sets: where their files are published, and how each becomes a panel."""

import os
from dataclasses import replace
from pathlib import Path

import pandas as pd

from unigo.data.panel import Panel
from unigo.reading.reader import read

_GITHUB = "https://raw.githubusercontent.com"
_PAPER = f"{_GITHUB}/Lihaogx/UniGO/38d963654cdc330d33c1b2ad8a9d159a9ad15cc0/data/raw_data"
_VOTES = (
    f"{_GITHUB}/evoeten/United-Nations-General-Assembly-Votes-and-Ideal-Points/"
    "a6dce7ec687f73a738593319a57b91333b7a3cab/Output"
)
_BORDERS = f"{_GITHUB}/mledoze/countries/5e9f370050f83ad2ba4cb885f75d66114badf72c/dist"

# The path under UNIGO_DATA → the folder that it is published in, and its SHA-256 there.
FILES = {
    "delhi/delhi_edges.txt": (
        f"{_PAPER}/delhi",
        "899ed009265c6fd7211cd6fe0ee3fa20a4162ca34c6b59b6e060da3be1766a2f",
    ),
    "delhi/delhi_opinion.txt": (
        f"{_PAPER}/delhi",
        "1161c877645e45a7a2fd31bf3b5b3d6f385bde7bced71ff26b05167465a289c1",
    ),
    "us-election/election_edges.txt": (
        f"{_PAPER}/election",
        "6382fa009720462a0cac8134afc0a6d6d29972994fafaf2b85efed5675d387bf",
    ),
    "us-election/election_opinion.txt": (
        f"{_PAPER}/election",
        "7a09746373a3badc8103f3a64afc35f92b7c90f1bcb0df0e858ce90f971b3b58",
    ),
    "un-votes/IdealpointestimatesAll_Apr2020.csv": (
        _VOTES,
        "9757b73a770355f4be8fa306afc15fb552dd9338ac14022436d9f198307596de",
    ),
    "un-votes/countries.csv": (
        _BORDERS,
        "a88af407ec37fdc7fa7652c08785aefd96f26a944b6653b942410d70ba29db2f",
    ),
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

    home, checksum = FILES[name]
    url = f"{home}/{Path(name).name}"
    try:
        return Path(pooch.retrieve(url, checksum, Path(name).name, pooch.os_cache("unigo")))
    except OSError as error:
        raise ConnectionError(
            f"could not download {url}; try again, or set UNIGO_DATA to a folder that holds {name}"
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
