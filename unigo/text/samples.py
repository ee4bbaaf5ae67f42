"""A sample of posts goes out as a CSV file, and comes back with a researcher's labels."""

import csv
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unigo.checks import whole_number
from unigo.reading.cells import save_csv
from unigo.reading.files import load_table
from unigo.reading.tables import plain

CLASSES = "none", "against", "favour"
NONE, AGAINST, FAVOUR = range(3)
SPELLINGS = {
    NONE: "none neutral neither nostance offtopic unrelated",
    AGAINST: "against oppose opposes anti con",
    FAVOUR: "favour favor infavour infavor for support supports pro",
}
ROLES = {"text": ["text"], "label": ["label", "stance"]}


def save_sample(
    texts: Iterable[str], path: str | PathLike[str], count: int = 100, *, seed: int = 0
) -> Path:
    """Write `count` different texts, drawn at random, beside an empty column named `label`.

    Fill it in with favour, against or none. No model's answer is shown, since it would sway yours.
    With the same texts and seed, a larger sample begins with the smaller one.
    """
    path = Path(path).expanduser()
    if path.exists():
        raise FileExistsError(f"{path} exists and may hold your labels; choose another name")
    distinct = sorted({text.strip() for text in texts if isinstance(text, str)} - {""})
    rows = np.random.default_rng(seed).permutation(len(distinct))[: whole_number("count", count)]
    sample = {"number": range(1, len(rows) + 1), "label": "", "text": [distinct[i] for i in rows]}
    # Excel needs the byte-order mark to show accents and emoji.
    save_csv(pd.DataFrame(sample), path, encoding="utf-8-sig", quoting=csv.QUOTE_NONNUMERIC)
    return path


def read_sample(source: Any) -> tuple[list[str], np.ndarray]:
    """The labelled texts of a file or DataFrame, each once, and their places in `CLASSES`."""
    table = load_table(source, "labels", ROLES).with_header()
    found = table.find(ROLES)
    if found.keys() != ROLES.keys():
        raise ValueError(f"{table.origin} needs the columns text and label; it has {table.header}")
    texts, words = (table.cells[found[role]].astype(str).fillna("").str.strip() for role in ROLES)
    is_labelled = words != ""
    texts = texts[is_labelled]
    words = words[is_labelled]
    if words.empty:
        raise ValueError(f"{table.origin} has no labels yet; fill in favour, against or none")
    table.refuse(texts == "", words, "the label {} has no text")
    meanings = {word: kind for kind, spellings in SPELLINGS.items() for word in spellings.split()}
    classes = words.map(lambda word: meanings.get(plain(word)))
    # Numbers are refused too: 0 is "against" to some people and "none" to others.
    table.refuse(classes.isna(), words, "the label {} is not favour, against or none; write one")
    first = classes.groupby(texts.to_numpy()).transform("first")
    table.refuse(classes != first, words, "the label {} differs from this text's earlier label")
    is_first = ~texts.duplicated()
    return texts[is_first].tolist(), classes[is_first].to_numpy(int)
