"""Check a labeller against a few of the researcher's labels, and learn from them."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, logit

from unigo.text.labelling import Labeller, label
from unigo.text.samples import FAVOUR, NONE, read_sample
from unigo.text.scoring import score
from unigo.text.zero_shot import Reading, Verdict, ZeroShot

FOLDS = 10
LEAST_LABELS = 20
LEAST_OF_A_KIND = 5  # with fewer posts that take a stance, or none, silence is judged as before

# What a head expects before it sees a label: the zero-shot log-odds, tempered. The variances say
# how far labels may move its intercept, its slope, and all its weights on the features together.
SIDE_SLOPE, RELEVANCE_SLOPE = 0.4, 0.6
INTERCEPT_VARIANCE, SLOPE_VARIANCE, FEATURES_VARIANCE = 4, 0.05, 5


class Regression(NamedTuple):
    """New log-odds from the zero-shot log-odds and the model's features."""

    intercept: float
    slope: float
    weights: np.ndarray

    def __call__(self, odds: np.ndarray, features: np.ndarray) -> np.ndarray:
        return self.intercept + self.slope * odds + features @ self.weights


def _regress(
    odds: np.ndarray, features: np.ndarray, truth: np.ndarray, slope: float, counts: Any = 1
) -> Regression:
    """Logistic regression that is drawn towards `slope` × `odds`, so few labels do little harm."""
    width = features.shape[1]
    spread = np.sqrt([INTERCEPT_VARIANCE, SLOPE_VARIANCE, *[FEATURES_VARIANCE / width] * width])
    design = np.column_stack([np.ones(len(odds)), odds, features]) * spread

    def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
        fitted = slope * odds + design @ change
        misfit = counts * (np.logaddexp(0, fitted) - truth * fitted)
        gradient = design.T @ (counts * (expit(fitted) - truth))
        return misfit.sum() + change @ change / 2, gradient + change

    change = spread * minimize(loss, np.zeros(len(spread)), jac=True, method="L-BFGS-B").x
    return Regression(change[0], slope + change[1], change[2:])


class Head:
    """Two regressions over a labeller's readings: whether a post takes a side, and which."""

    def __init__(self, labeller: ZeroShot, reading: Reading, classes: np.ndarray) -> None:
        self.labeller = labeller
        self.centre, self.scale = reading.features.mean(axis=0), reading.features.std(axis=0) + 1e-6
        (side, relevance, features), takes = self._standard(reading), classes != NONE
        # Sides count as often as they occur, which keeps the population's mean unbiased.
        self.side = _regress(side[takes], features[takes], classes[takes] == FAVOUR, SIDE_SLOPE)
        self.relevance, kinds = None, np.bincount(takes, minlength=2)
        if kinds.min() >= LEAST_OF_A_KIND:  # stances and silence count equally
            counts = len(takes) / 2 / kinds[1 * takes]
            self.relevance = _regress(relevance, features, takes, RELEVANCE_SLOPE, counts)

    def _standard(self, reading: Reading) -> Reading:
        line = logit(np.clip(self.labeller.least_relevance, 0.001, 0.999))
        features = (reading.features - self.centre) / self.scale
        return Reading(reading.side, reading.relevance - line, features)

    def judge(self, reading: Reading) -> Verdict:
        side, relevance, features = self._standard(reading)
        stance = expit(self.side(side, features))
        if self.relevance is None:
            return Verdict(stance, self.labeller.judge(reading).is_silent)
        return Verdict(stance, self.relevance(relevance, features) < 0)


def cross_validate(labeller: ZeroShot, reading: Reading, classes: np.ndarray) -> Verdict:
    """Judge each text by a head that was fitted without it. Each fold has a share of each class."""
    folds = np.argsort(np.argsort(classes, kind="stable")) % FOLDS
    verdict = Verdict(np.empty(len(classes)), np.empty(len(classes), bool))
    for is_held in (folds == fold for fold in range(FOLDS)):
        head = Head(labeller, reading.of(~is_held), classes[~is_held])
        verdict.stance[is_held], verdict.is_silent[is_held] = head.judge(reading.of(is_held))
    return verdict


@dataclass(frozen=True, eq=False)
class Adapted:
    """A labeller from `adapt`.

    scores: its agreement with the labels, by cross-validation, below the zero-shot labeller's.
    """

    labeller: ZeroShot
    head: Head = field(repr=False)
    learnt: dict[str, int] = field(repr=False)
    scores: pd.DataFrame = field(repr=False)

    @property
    def name(self) -> str:
        """All that decides its labels. The store files them under this."""
        priors = SIDE_SLOPE, RELEVANCE_SLOPE, INTERCEPT_VARIANCE, SLOPE_VARIANCE, FEATURES_VARIANCE
        lesson = repr((sorted(self.learnt.items()), priors))
        return f"{self.labeller.name}, adapted to {hashlib.sha256(lesson.encode()).hexdigest()}"

    def read(self, texts: Iterable[str]) -> Reading:
        return self.labeller.read(texts)

    def judge(self, reading: Reading) -> Verdict:
        return self.head.judge(reading)

    def stance(self, texts: Iterable[str]) -> np.ndarray:
        """The chance that a post is in favour and not against, whether or not it takes a stance."""
        return self.judge(self.read(texts)).stance

    def __call__(self, texts: Iterable[str]) -> np.ndarray:
        return self.judge(self.read(texts)).labels()


def adapt(labeller: ZeroShot, labels: Any) -> Adapted:
    """Fit a small head over the model's outputs to `labels`, a filled-in `save_sample` file."""
    if not isinstance(labeller, ZeroShot):
        raise TypeError("only a ZeroShot can be adapted; agreement() scores any labeller")
    texts, classes = read_sample(labels)
    if len(texts) < LEAST_LABELS:
        raise ValueError(f"adapting needs {LEAST_LABELS} labels or more, and got {len(texts)}")
    reading = labeller.read(texts)
    scores = {
        "zero-shot": score(classes, labeller.judge(reading)),
        "adapted": score(classes, cross_validate(labeller, reading, classes)),
    }
    learnt = dict(zip(texts, classes.tolist(), strict=True))
    head = Head(labeller, reading, classes)
    return Adapted(labeller, head, learnt, pd.concat(scores, names=["labeller"]))


def agreement(labeller: Labeller, labels: Any) -> pd.DataFrame:
    """How well any labeller agrees with `labels`, a filled-in `save_sample` file; see `score`.

    A plain function gives no stance where it is silent, so for AUC its silence counts as 0.5.
    """
    texts, classes = read_sample(labels)
    if isinstance(labeller, Adapted) and (seen := labeller.learnt.keys() & texts):
        raise ValueError(
            f"this labeller learnt from {len(seen)} of these texts, which would flatter it; "
            "read its .scores, which are cross-validated, or label other texts"
        )
    if isinstance(labeller, ZeroShot | Adapted):
        return score(classes, labeller.judge(labeller.read(texts)))
    stances = label(texts, labeller)
    return score(classes, Verdict(np.nan_to_num(stances, nan=0.5), np.isnan(stances)))
