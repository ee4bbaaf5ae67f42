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
from unigo.text.zero_shot import Classification, Encoding, ZeroShot

FOLDS = 10
LEAST_LABELS = 20
LEAST_OF_A_KIND = 5  # with fewer posts that take a stance, or none, the zero-shot threshold stays

# The Gaussian prior of both regressions. Its mean is the zero-shot log-odds times these slopes.
SIDE_SLOPE = 0.4
RELEVANCE_SLOPE = 0.6
INTERCEPT_VARIANCE = 4
SLOPE_VARIANCE = 0.05
FEATURES_VARIANCE = 5  # of all the features' weights together


class Regression(NamedTuple):
    """New log-odds from the zero-shot log-odds and the model's features."""

    intercept: float
    slope: float
    weights: np.ndarray

    def __call__(self, odds: np.ndarray, features: np.ndarray) -> np.ndarray:
        return self.intercept + self.slope * odds + features @ self.weights


def _regress(
    odds: np.ndarray, features: np.ndarray, truth: np.ndarray, slope: float, weights: Any = 1
) -> Regression:
    """The MAP estimate of a logistic regression, whose prior is centred on `slope` × `odds`."""
    width = features.shape[1]
    variances = [INTERCEPT_VARIANCE, SLOPE_VARIANCE, *[FEATURES_VARIANCE / width] * width]
    deviations = np.sqrt(variances)
    # With the columns scaled like this, each coefficient's prior is a standard normal.
    design = np.column_stack([np.ones(len(odds)), odds, features]) * deviations

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        fitted = slope * odds + design @ coefficients
        log_loss = weights * (np.logaddexp(0, fitted) - truth * fitted)
        gradient = design.T @ (weights * (expit(fitted) - truth))
        return log_loss.sum() + coefficients @ coefficients / 2, gradient + coefficients

    change = deviations * minimize(loss, np.zeros(len(deviations)), jac=True, method="L-BFGS-B").x
    return Regression(change[0], slope + change[1], change[2:])


class Head:
    """Two regressions over a labeller's encodings: whether a post takes a side, and which."""

    def __init__(self, labeller: ZeroShot, encoding: Encoding, classes: np.ndarray) -> None:
        self.labeller = labeller
        self.centre = encoding.features.mean(axis=0)
        self.scale = encoding.features.std(axis=0) + 1e-6
        side, relevance, features = self._standardise(encoding)
        has_stance = classes != NONE

        # The two sides are not reweighted, which keeps the population's mean unbiased.
        is_in_favour = classes[has_stance] == FAVOUR
        self.side = _regress(side[has_stance], features[has_stance], is_in_favour, SIDE_SLOPE)

        self.relevance = None
        counts = np.bincount(has_stance, minlength=2)
        if counts.min() >= LEAST_OF_A_KIND:
            balanced = len(classes) / 2 / counts[has_stance.astype(int)]  # class weights
            self.relevance = _regress(relevance, features, has_stance, RELEVANCE_SLOPE, balanced)

    def _standardise(self, encoding: Encoding) -> Encoding:
        threshold = logit(np.clip(self.labeller.least_relevance, 0.001, 0.999))
        features = (encoding.features - self.centre) / self.scale
        return Encoding(encoding.side, encoding.relevance - threshold, features)

    def classify(self, encoding: Encoding) -> Classification:
        side, relevance, features = self._standardise(encoding)
        stance = expit(self.side(side, features))
        if self.relevance is None:
            return Classification(stance, self.labeller.classify(encoding).is_silent)
        return Classification(stance, self.relevance(relevance, features) < 0)


def cross_validate(labeller: ZeroShot, encoding: Encoding, classes: np.ndarray) -> Classification:
    """Stratified k-fold: classify each text by a head that was fitted without it."""
    folds = np.argsort(np.argsort(classes, kind="stable")) % FOLDS
    stance = np.empty(len(classes))
    is_silent = np.empty(len(classes), bool)
    for fold in range(FOLDS):
        is_held_out = folds == fold
        head = Head(labeller, encoding.of(~is_held_out), classes[~is_held_out])
        stance[is_held_out], is_silent[is_held_out] = head.classify(encoding.of(is_held_out))
    return Classification(stance, is_silent)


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
        return f"{self.labeller.name}, {self._training}"

    @property
    def teacher_name(self) -> str:
        return f"{self.labeller.teacher_name}, {self._training}"

    @property
    def _training(self) -> str:
        priors = SIDE_SLOPE, RELEVANCE_SLOPE, INTERCEPT_VARIANCE, SLOPE_VARIANCE, FEATURES_VARIANCE
        training = repr((sorted(self.learnt.items()), priors))
        return f"adapted to {hashlib.sha256(training.encode()).hexdigest()}"

    def encode(self, texts: Iterable[str]) -> Encoding:
        return self.labeller.encode(texts)

    def classify(self, encoding: Encoding) -> Classification:
        return self.head.classify(encoding)

    def stance(self, texts: Iterable[str]) -> np.ndarray:
        """The chance that a post is in favour and not against, whether or not it takes a stance."""
        return self.classify(self.encode(texts)).stance

    def __call__(self, texts: Iterable[str]) -> np.ndarray:
        return self.classify(self.encode(texts)).labels()


def adapt(labeller: ZeroShot, labels: Any) -> Adapted:
    """Fit a small head over the model's outputs to `labels`, a filled-in `save_sample` file."""
    if not isinstance(labeller, ZeroShot):
        raise TypeError("only a ZeroShot can be adapted; agreement() scores any labeller")
    texts, classes = read_sample(labels)
    if len(texts) < LEAST_LABELS:
        raise ValueError(f"adapting needs {LEAST_LABELS} labels or more, and got {len(texts)}")
    encoding = labeller.encode(texts)
    scores = {
        "zero-shot": score(classes, labeller.classify(encoding)),
        "adapted": score(classes, cross_validate(labeller, encoding, classes)),
    }
    learnt = dict(zip(texts, classes.tolist(), strict=True))
    head = Head(labeller, encoding, classes)
    return Adapted(labeller, head, learnt, pd.concat(scores, names=["labeller"]))


def agreement(labeller: Labeller, labels: Any) -> pd.DataFrame:
    """How well any labeller agrees with `labels`, a filled-in `save_sample` file; see `score`.

    A plain function gives no stance where it is silent, so for AUC its silence counts as 0.5.
    """
    texts, classes = read_sample(labels)
    seen = labeller.learnt.keys() & texts if isinstance(labeller, Adapted) else set()
    if seen:
        raise ValueError(
            f"this labeller learnt from {len(seen)} of these texts, which would flatter it; "
            "read its .scores, which are cross-validated, or label other texts"
        )
    if isinstance(labeller, ZeroShot | Adapted):
        return score(classes, labeller.classify(labeller.encode(texts)))
    stances = label(texts, labeller)
    return score(classes, Classification(np.nan_to_num(stances, nan=0.5), np.isnan(stances)))
