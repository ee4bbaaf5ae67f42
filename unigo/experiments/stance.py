"""Measure a labeller on SemEval-2016 Task 6, as labelled by Mohammad et al.'s annotators."""

import hashlib
from pathlib import Path

import numpy as np
import pandas as pd

from unigo.datasets.sources import local_file
from unigo.storage import load_arrays, save_arrays
from unigo.text.adapting import Head
from unigo.text.classifier import Classifier, as_words
from unigo.text.labelling import label
from unigo.text.samples import AGAINST, FAVOUR
from unigo.text.scoring import score
from unigo.text.selection import INVENTED_POSTS
from unigo.text.zero_shot import Classification, Encoding, ZeroShot

TARGETS = {
    "abortion": "the legalisation of abortion",
    "hillary": "Hillary Clinton",
    "feminist": "the feminist movement",
    "atheism": "atheism",
}
CHOSEN_ON = "abortion", "hillary"  # no choice of model, wording or setting looked at the others
SENTIMENT = Classifier("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
INVENTED_PROBES = INVENTED_POSTS.with_name("invented_probes.csv")
LABELS, SAMPLES = 100, 20


def _tweets(target: str, part: str) -> tuple[list[str], np.ndarray]:
    texts, labels = (
        local_file(f"stance/{target}_{part}_{kind}.txt").read_text(encoding="utf-8").split("\n")
        for kind in ("text", "labels")
    )
    classes = np.array([int(each) for each in labels if each])
    # The collectors put this tag in place of the one that they searched for.
    return [text.replace("#SemST", "") for text in texts[: len(classes)]], classes


def _reading(labeller: ZeroShot, texts: list[str], folder: Path) -> Encoding:
    """Kept on disk, since it takes minutes."""
    path = (
        folder / f"{hashlib.sha256(repr((labeller.name, texts)).encode()).hexdigest()}.safetensors"
    )
    if not path.exists():
        save_arrays(path, labeller.encode(texts)._asdict(), {})
    return Encoding(**load_arrays(path)[0])


def _sentiment(texts: list[str]) -> np.ndarray:
    return np.exp(SENTIMENT([as_words(text) for text in texts])[0]["positive"].to_numpy())


def _adapted(labeller: ZeroShot, reading: Encoding, classes: np.ndarray) -> pd.Series:
    """Learn from a random sample of the labels and score on the rest: the mean over samples."""
    scores = []
    for seed in range(SAMPLES):
        learnt, rest = np.split(np.random.default_rng(seed).permutation(len(classes)), [LABELS])
        head = Head(labeller, reading.of(learnt), classes[learnt])
        scores.append(score(classes[rest], head.classify(reading.of(rest))).value)
    return pd.DataFrame(scores).mean()


def measure(model: str, folder: Path, part: str = "train") -> pd.DataFrame:
    """Each target's scores, and their means. The model's outputs are kept in `folder`.

    Beside the labeller are a sentiment model and the side that is commoner in the `val` files.
    """
    rows = {}
    for key, target in TARGETS.items():
        (texts, classes), labeller = _tweets(key, part), ZeroShot(target, model)
        use = "chosen on" if key in CHOSEN_ON else "held out"
        reading = _reading(labeller, texts, folder)
        scores = score(classes, labeller.classify(reading))
        interval = {"AUC from": scores.lower["AUC"], "AUC to": scores.upper["AUC"]}
        rows[use, key, "zero-shot"] = {"posts": len(texts), **scores.value, **interval}
        rows[use, key, f"with {LABELS} labels"] = dict(_adapted(labeller, reading, classes))
        name = f"{SENTIMENT.version} in {SENTIMENT.precision}"
        usual = np.bincount(_tweets(key, "val")[1])[[AGAINST, FAVOUR]].argmax()
        baselines = {
            "sentiment": label(texts, _sentiment, store=folder / "labels.sqlite", name=name),
            "majority": np.full(len(texts), usual),
        }
        for baseline, stances in baselines.items():
            scores = score(classes, Classification(stances, np.zeros(len(texts), bool)))
            rows[use, key, baseline] = dict(scores.value[["AUC", "right side"]])
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["use", "target", "labeller"])
    means = table.drop(columns=["posts", *interval]).groupby(["use", "labeller"], sort=False).mean()
    means = pd.concat({"mean": means}, names=["target"]).reorder_levels(table.index.names)
    return pd.concat([table, means])


def probe(model: str, folder: Path) -> pd.DataFrame:
    """How the labeller treats invented, model-labelled sentences on other topics, by their kind.

    Only the `report` part is used, on which nothing was chosen. Off-topic sentences have no target
    of their own, and are put to each.
    """
    probes = pd.read_csv(INVENTED_PROBES, skiprows=1).query("part == 'report'")
    results = []
    for target in probes.target.dropna().unique():
        own, labeller = probes[probes.target.fillna(target) == target], ZeroShot(target, model)
        stances = labeller.classify(_reading(labeller, own.text.tolist(), folder)).labels()
        given = np.select([stances > 0.5, stances <= 0.5], ["favour", "against"], "silence")
        results.append(own.assign(labelled=given))
    found = pd.concat(results, ignore_index=True)
    return pd.crosstab(found.kind, found.labelled)
