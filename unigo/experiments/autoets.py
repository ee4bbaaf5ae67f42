"""statsforecast's AutoETS: python -P autoets.py SERIES.npy FORECAST.npy HORIZON LEVEL ...

It imports nothing of unigo, since statsforecast needs an older pandas and so its own environment.
The series are steps × series with gaps. The forecast holds their means and then their quantiles at
each level, each as horizon × series. It prints the seconds that it took.
"""

import sys
import time
import warnings
from statistics import NormalDist

import numpy as np

FEWEST = 7  # AutoETS cannot fit a shorter series, so its mean stands in


def forecast(series: np.ndarray, horizon: int, scores: np.ndarray) -> np.ndarray:
    from statsforecast.models import AutoETS

    if len(series) < FEWEST or not np.ptp(series):
        mean, deviation = np.full(horizon, series.mean()), series.std()
    else:
        found = AutoETS().forecast(series, horizon, level=[90])
        mean, deviation = (
            found["mean"],
            (found["hi-90"] - found["mean"]) / NormalDist().inv_cdf(0.95),
        )
    return mean + scores[:, None] * np.nan_to_num(deviation)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    values, horizon = np.load(sys.argv[1]), int(sys.argv[3])
    scores = np.array([0, *(NormalDist().inv_cdf(float(level)) for level in sys.argv[4:])])
    forecast(np.arange(9.0) % 4, 1, scores)  # so that loading is not timed
    began, posts = time.process_time(), [each[~np.isnan(each)] for each in values.T]
    everyone = np.array([np.nanmean(values)])
    forecasts = [forecast(each if len(each) else everyone, horizon, scores) for each in posts]
    np.save(sys.argv[2], np.stack(forecasts, axis=2))
    print(time.process_time() - began)
