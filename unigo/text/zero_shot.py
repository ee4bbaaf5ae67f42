"""The default labeller: ask an entailment model whether a post's author supports the target."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp

from unigo.text.classifier import Classifier, as_words
from unigo.text.probe import Probe, shipped_probe

DEFAULT_MODEL = "MoritzLaurer/deberta-v3-large-zeroshot-v2.0"

# Wording and thresholds do not carry from one kind of model to another. These were chosen for the
# default model, and serve the rest of its family,
FAMILY = "zeroshot-v2.0"
FAMILY_SETTINGS = {
    "least_relevance": 0.03,
    "support": "The author of this text is in favor of {}.",
    "oppose": "The author of this text is against {}.",
    "relevant": "This text expresses an opinion related to {}.",
    "side_weight": 0.5,
}
# and these for facebook/bart-large-mnli, and serve any other entailment model.
PLAIN_SETTINGS = {
    "least_relevance": 0.1,
    "support": "The author supports {}.",
    "oppose": "The author opposes {}.",
    "relevant": "The author gives an opinion on {}.",
    "side_weight": 0,
}
NO_WORDS = -20  # the log-odds that a post without a word takes a stance
BY_MODEL: Any = None  # a setting that is left to the two tables above


class Encoding(NamedTuple):
    """The model's outputs for each text."""

    side: np.ndarray  # log-odds of favour over against
    relevance: np.ndarray  # log-odds that it takes a stance
    features: np.ndarray  # texts × the model's width

    def of(self, rows: np.ndarray) -> "Encoding":
        return Encoding(*(part[rows] for part in self))


class Classification(NamedTuple):
    stance: np.ndarray  # from 0, against, to 1, in favour, whether or not the text takes a stance
    is_silent: np.ndarray

    def labels(self) -> np.ndarray:
        return np.where(self.is_silent, np.nan, self.stance)


@dataclass(frozen=True)
class ZeroShot:
    """Stances towards `target`, from a local English model that has seen no example of them.

    The model says how far a post implies each of three claims. `support` against `oppose` gives
    the stance. Relevance is the log-odds of `relevant`, averaged with those of the likelier side,
    which count for `side_weight`: so a mere mention of the target is not a stance.

    model: an entailment (NLI) model's name on the Hugging Face hub, or its folder.
    least_relevance: a post whose relevance, as a probability, is under this counts as silence.
    revision: a commit or branch of the model on the hub; by default its latest.
    one_pass: with the default model and claims, put only `support` to the model, and let a probe
        read the rest from its states. That is about three times as fast, and as accurate.
    """

    target: str
    model: str = DEFAULT_MODEL
    least_relevance: float = BY_MODEL
    support: str = BY_MODEL
    oppose: str = BY_MODEL
    relevant: str = BY_MODEL
    device: str | None = field(default=None, repr=False)
    side_weight: float = BY_MODEL
    revision: str | None = field(default=None, repr=False)
    one_pass: bool = field(default=True, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.target, str) or not self.target.strip():
            raise ValueError(f'name a target, such as "the new tram line"; got {self.target!r}')
        if str(self.model).startswith("~") or isinstance(self.model, Path):
            object.__setattr__(self, "model", str(Path(self.model).expanduser()))
        defaults = FAMILY_SETTINGS if FAMILY in self.model else PLAIN_SETTINGS
        for name, value in defaults.items():
            if getattr(self, name) is BY_MODEL:
                object.__setattr__(self, name, value)
        for name in "least_relevance", "side_weight":
            value = getattr(self, name)
            if isinstance(value, str) or not 0 <= value <= 1:
                raise ValueError(f"{name} must be a number from 0 to 1, got {value!r}")

    @cached_property
    def classifier(self) -> Classifier:
        return Classifier(self.model, self.revision, self.device)

    @cached_property
    def probe(self) -> Probe | None:
        """None where each claim needs a pass of its own."""
        learnt_with = FAMILY_SETTINGS | {"least_relevance": self.least_relevance}
        if not self.one_pass or any(getattr(self, k) != v for k, v in learnt_with.items()):
            return None
        return shipped_probe() if self.classifier.version in shipped_probe().versions else None

    @property
    def name(self) -> str:
        """All that decides its labels. The store files them under this."""
        name = f"{self!r} at {self.classifier.version} in {self.classifier.precision}"
        if self.probe is None:
            return name
        numbers = self.probe.weights.tobytes() + self.probe.intercepts.tobytes()
        return f"{name}, by the probe {hashlib.sha256(numbers).hexdigest()}"

    @property
    def teacher_name(self) -> str:
        """That of the labeller with three passes, whose stored labels serve this one too."""
        return replace(self, one_pass=False).name if self.probe else self.name

    @property
    def unversioned_name(self) -> str | None:
        """What unigo 0.1.0 filed the same labeller under, with no revision or precision."""
        fields = "target model least_relevance support oppose relevant device".split()
        settings = ", ".join(f"{name}={getattr(self, name)!r}" for name in fields)
        return None if self.side_weight else f"ZeroShot({settings})"

    def encode(self, texts: Iterable[str]) -> Encoding:
        rows, distinct = pd.factorize(np.array([as_words(text) for text in texts], dtype=object))
        if self.probe is None:
            encoding = self._by_three_passes(distinct.tolist())
        else:
            claims = [self.support.format(self.target)] * len(distinct)
            features = self.classifier.states(distinct.tolist(), claims, self.probe.layers)
            side, relevance = self.probe(features).T
            encoding = Encoding(side, relevance, features)
        # Given nothing to read, as in a post of one link, the model finds every claim half true.
        encoding.relevance[[not any(map(str.isalpha, text)) for text in distinct]] = NO_WORDS
        return encoding.of(rows)

    def _by_three_passes(self, texts: list[str]) -> Encoding:
        claims = [each.format(self.target) for each in (self.support, self.oppose, self.relevant)]
        tripled = [text for text in texts for _ in claims]
        log_probabilities, features = self.classifier(tripled, claims * len(texts))
        if "entailment" not in log_probabilities:
            raise ValueError(
                f"{self.model} has the classes {list(log_probabilities)}; use an entailment model"
            )
        entailment = log_probabilities.pop("entailment").to_numpy()
        log_odds = entailment - logsumexp(log_probabilities, axis=1)
        favour, against, relevant = log_odds.reshape(-1, 3).T
        likelier_side = np.maximum(favour, against)
        return Encoding(
            side=entailment[0::3] - entailment[1::3],
            relevance=(1 - self.side_weight) * relevant + self.side_weight * likelier_side,
            features=(features[0::3] + features[1::3] + features[2::3]) / 3,
        )

    def classify(self, encoding: Encoding) -> Classification:
        is_silent = expit(encoding.relevance) < self.least_relevance
        return Classification(expit(encoding.side), is_silent)

    def stance(self, texts: Iterable[str]) -> np.ndarray:
        """From 0, against, to 1, in favour, whether or not the post takes a stance."""
        return expit(self.encode(texts).side)

    def relevance(self, texts: Iterable[str]) -> np.ndarray:
        return expit(self.encode(texts).relevance)

    def __call__(self, texts: Iterable[str]) -> np.ndarray:
        return self.classify(self.encode(texts)).labels()
