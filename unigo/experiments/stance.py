"""Measure a labeller on SemEval-2016 Task 6, as labelled by Mohammad et al.'s annotators."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from unigo.datasets.sources import local_file
from unigo.text.labelling import label
from unigo.text.zero_shot import ZeroShot, classify

TARGETS = {
    "abortion": "the legalisation of abortion",
    "hillary": "Hillary Clinton",
    "feminist": "the feminist movement",
    "atheism": "atheism",
}
SENTIMENT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
NONE, AGAINST, FAVOUR = range(3)


def _read(target: str, part: str) -> tuple[list[str], np.ndarray]:
    texts, labels = (
        local_file(f"stance/{target}_{part}_{kind}.txt").read_text(encoding="utf-8").split("\n")
        for kind in ("text", "labels")
    )
    classes = np.array([int(each) for each in labels if each])
    # The collectors put this tag in place of the one that they searched for.
    return [text.replace("#SemST", "") for text in texts[: len(classes)]], classes


def _sentiment(texts: list[str]) -> np.ndarray:
    return np.exp(classify(SENTIMENT_MODEL, texts)["positive"])


def _auc(favour: np.ndarray, against: np.ndarray) -> np.ndarray:
    pairs = favour.shape[-1] * against.shape[-1]
    return mannwhitneyu(favour, against, axis=-1).statistic / pairs


def _scores(stances: np.ndarray, is_favour: np.ndarray) -> dict[str, float]:
    """AUC with a 95% bootstrap interval, and accuracy."""
    rng, sides = np.random.default_rng(0), (stances[is_favour], stances[~is_favour])
    lower, upper = np.quantile(
        _auc(*(rng.choice(s, (1000, len(s))) for s in sides)), [0.025, 0.975]
    )
    accuracy = np.mean((stances > 0.5) == is_favour)
    return {"auc": float(_auc(*sides)), "auc from": lower, "auc to": upper, "accuracy": accuracy}


def measure(model: str, store: Path, part: str = "train") -> pd.DataFrame:
    """Favour against against, on all posts that take a stance, and how many posts are silenced."""
    rows = {}
    for key, target in TARGETS.items():
        (texts, classes), labeller = _read(key, part), ZeroShot(target, model)
        takes_side = classes != NONE
        sided, is_favour = np.array(texts)[takes_side], classes[takes_side] == FAVOUR
        usual = np.bincount(_read(key, "val")[1])[[AGAINST, FAVOUR]].argmax()
        stances = {
            "zero-shot": label(sided, labeller.stance, store=store, name=f"stance {labeller}"),
            "sentiment": label(sided, _sentiment, store=store, name=SENTIMENT_MODEL),
            "majority": np.full(len(sided), float(usual)),
        }
        for name, values in stances.items():
            rows[key, name] = {"posts": len(sided)} | _scores(values, is_favour)
        relevance = label(texts, labeller.relevance, store=store, name=f"relevance {labeller}")
        is_silenced = relevance < labeller.least_relevance
        rows[key, "zero-shot"]["silenced, with a stance"] = is_silenced[takes_side].mean()
        rows[key, "zero-shot"]["silenced, with none"] = is_silenced[~takes_side].mean()
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["target", "labeller"])
    means = (
        table.drop(columns=["posts", "auc from", "auc to"]).groupby("labeller", sort=False).mean()
    )
    return pd.concat([table, pd.concat({"mean": means}, names=["target"])])
