"""How well a labeller's classes agree with someone's labels, with 95% intervals."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from unigo.text.samples import AGAINST, FAVOUR, NONE
from unigo.text.zero_shot import Classification

DRAWS = 4000


def score(classes: np.ndarray, predicted: Classification) -> pd.DataFrame:
    """A row for each measure, with `value`, `lower` and `upper`; NaN where the labels cannot tell.

    AUC: the chance that a post in favour is rated above one against, silenced or not.
    right side: the share of posts with a stance that are rated on their own side of 0.5.
    stances dropped: the share of those posts that are taken for silence.
    silence caught: the share of the other posts that are.
    accuracy, macro-F1, kappa (Cohen's): over the three classes favour, against and none.
    """
    counts = np.zeros((3, 2, 2))  # class × rated in favour × silenced
    np.add.at(counts, (classes, 1 * (predicted.stance > 0.5), 1 * predicted.is_silent), 1)
    # A Bayesian bootstrap. Its small prior keeps a perfect score from looking certain.
    prior = 0.2 * counts.any(axis=(1, 2), keepdims=True)
    draws = np.random.default_rng(0).gamma(counts + prior, size=(DRAWS, *counts.shape))
    value = _measures(counts[None]).iloc[0]
    drawn = _measures(draws)
    table = {
        "value": value,
        "lower": np.minimum(drawn.quantile(0.025), value),
        "upper": np.maximum(drawn.quantile(0.975), value),
    }
    auc = _auc(predicted.stance[classes == FAVOUR], predicted.stance[classes == AGAINST])
    first = pd.DataFrame([auc], ["AUC"], list(table))
    return pd.concat([first, pd.DataFrame(table)]).rename_axis("measure")


def _measures(counts: np.ndarray) -> pd.DataFrame:
    shares = counts / counts.sum(axis=(1, 2, 3), keepdims=True)
    silenced = shares[..., 1].sum(axis=2)
    confusion = np.dstack([silenced, shares[..., 0]])  # draws × class × the labeller's class
    true = confusion.sum(axis=2)
    predicted = confusion.sum(axis=1)
    right = confusion.diagonal(0, 1, 2)
    sided = true[:, AGAINST] + true[:, FAVOUR]
    by_chance = (true * predicted).sum(axis=1)
    occurs = true[0] > 0
    with np.errstate(invalid="ignore", divide="ignore"):
        measures = {
            "right side": (shares[:, AGAINST, 0] + shares[:, FAVOUR, 1]).sum(axis=1) / sided,
            "stances dropped": (silenced[:, AGAINST] + silenced[:, FAVOUR]) / sided,
            "silence caught": silenced[:, NONE] / true[:, NONE],
            "accuracy": right.sum(axis=1),
            "macro-F1": (2 * right / (true + predicted))[:, occurs].mean(axis=1),
            "kappa": (right.sum(axis=1) - by_chance) / (1 - by_chance),
        }
    return pd.DataFrame(measures)


def _auc(favour: np.ndarray, against: np.ndarray) -> tuple[float, float, float]:
    """The Mann-Whitney AUC with Newcombe's (2006) interval: all θ with (AUC − θ)² ≤ z² Var(θ)."""
    m = len(favour)
    n = len(against)
    if not m or not n:
        return np.nan, np.nan, np.nan
    auc = (rankdata(np.r_[favour, against])[:m].mean() - (m + 1) / 2) / n
    theta = np.append(np.linspace(0, 1, 2001), auc)
    inflation = 1 + ((m + n) / 2 - 1) * ((1 - theta) / (2 - theta) + theta / (1 + theta))
    variance = theta * (1 - theta) * inflation / (m * n)
    plausible = theta[(auc - theta) ** 2 <= 1.96**2 * variance]
    return auc, plausible.min(), plausible.max()
