"""How well a labeller's verdicts agree with someone's labels, with 95% intervals."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from unigo.text.samples import AGAINST, FAVOUR, NONE
from unigo.text.zero_shot import Verdict

DRAWS = 4000


def score(classes: np.ndarray, verdict: Verdict) -> pd.DataFrame:
    """A row for each measure, with `value`, `lower` and `upper`; NaN where the labels cannot tell.

    AUC: the chance that a post in favour is rated above one against, silenced or not.
    right side: the share of posts with a stance that are rated on their own side of 0.5.
    stances dropped: the share of those posts that are taken for silence.
    silence caught: the share of the other posts that are.
    accuracy, macro-F1, kappa (Cohen's): over the three classes favour, against and none.
    """
    counts = np.zeros((3, 2, 2))  # class × rated in favour × silenced
    np.add.at(counts, (classes, 1 * (verdict.stance > 0.5), 1 * verdict.is_silent), 1)
    # A Bayesian bootstrap. Its small prior keeps a perfect score from looking certain.
    prior = 0.2 * counts.any(axis=(1, 2), keepdims=True)
    draws = np.random.default_rng(0).gamma(counts + prior, size=(DRAWS, *counts.shape))
    value, drawn = _measures(counts[None]).iloc[0], _measures(draws)
    table = {
        "value": value,
        "lower": np.minimum(drawn.quantile(0.025), value),
        "upper": np.maximum(drawn.quantile(0.975), value),
    }
    auc = _auc(verdict.stance[classes == FAVOUR], verdict.stance[classes == AGAINST])
    first = pd.DataFrame([auc], ["AUC"], list(table))
    return pd.concat([first, pd.DataFrame(table)]).rename_axis("measure")


def _measures(counts: np.ndarray) -> pd.DataFrame:
    shares = counts / counts.sum(axis=(1, 2, 3), keepdims=True)
    silenced = shares[..., 1].sum(axis=2)
    confusion = np.dstack([silenced, shares[..., 0]])  # draws × class × the labeller's class
    true, given, right = confusion.sum(axis=2), confusion.sum(axis=1), confusion.diagonal(0, 1, 2)
    sided, by_chance = true[:, AGAINST] + true[:, FAVOUR], (true * given).sum(axis=1)
    occurs = true[0] > 0
    with np.errstate(invalid="ignore", divide="ignore"):
        measures = {
            "right side": (shares[:, AGAINST, 0] + shares[:, FAVOUR, 1]).sum(axis=1) / sided,
            "stances dropped": (silenced[:, AGAINST] + silenced[:, FAVOUR]) / sided,
            "silence caught": silenced[:, NONE] / true[:, NONE],
            "accuracy": right.sum(axis=1),
            "macro-F1": (2 * right / (true + given))[:, occurs].mean(axis=1),
            "kappa": (right.sum(axis=1) - by_chance) / (1 - by_chance),
        }
    return pd.DataFrame(measures)


def _auc(favour: np.ndarray, against: np.ndarray) -> tuple[float, float, float]:
    """With Newcombe's (2006) interval: the true values from which this one is no surprise."""
    m, n = len(favour), len(against)
    if not m or not n:
        return np.nan, np.nan, np.nan
    auc = (rankdata(np.r_[favour, against])[:m].mean() - (m + 1) / 2) / n
    true = np.append(np.linspace(0, 1, 2001), auc)
    pairs = 1 + ((m + n) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
    plausible = true[(auc - true) ** 2 <= 1.96**2 * true * (1 - true) * pairs / (m * n)]
    return auc, plausible.min(), plausible.max()
