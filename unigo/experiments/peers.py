"""Other people's forecasters, which see each user alone, under the same strict scoring as ours."""

import subprocess
import tempfile
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from unigo import metrics
from unigo.data.population import measured
from unigo.datasets.named import load
from unigo.datasets.windows import STEPS_OUT
from unigo.evaluation.protocols import evenly, strict
from unigo.evaluation.scores import PINBALL_LEVELS, mean_pinball
from unigo.experiments.jobs import Result

CHRONOS = "amazon/chronos-2"
CHRONOS_LEVELS = np.linspace(0.05, 0.95, 10).round(2).tolist()


@cache
def _chronos() -> Any:
    try:
        from chronos import BaseChronosPipeline
    except ImportError as error:
        raise ImportError("Chronos-2 needs: pip install chronos-forecasting") from error
    return BaseChronosPipeline.from_pretrained(CHRONOS)


def chronos(past: np.ndarray, horizon: int) -> tuple[np.ndarray, float]:
    """The mean of ten quantiles, then the 5% and 95% ones; and the seconds that it took."""
    pipeline, began = _chronos(), time.process_time()
    posters, forecast = (
        ~np.isnan(past).all(axis=0),
        np.full((3, horizon, past.shape[1]), np.nanmean(past)),
    )
    series = past.T[posters, None].astype(np.float32)
    quantiles = np.concatenate(pipeline.predict_quantiles(series, horizon, CHRONOS_LEVELS)[0]).T
    forecast[..., posters] = quantiles.mean(axis=0), quantiles[0], quantiles[-1]
    return forecast, time.process_time() - began


def autoets(
    past: np.ndarray, horizon: int, python: Path, levels: Sequence[float] = (0.05, 0.95)
) -> tuple[np.ndarray, float]:
    """The mean, then the quantiles; and the seconds that it took. `python` has statsforecast."""
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "series.npy"), Path(folder, "forecast.npy")
        np.save(given, past)
        command = [
            python,
            "-P",
            Path(__file__).with_name("autoets.py"),
            given,
            found,
            horizon,
            *levels,
        ]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        if done.returncode:
            raise ValueError(f"{python} could not run AutoETS: {done.stderr.strip()[-300:]}")
        return np.load(found), float(done.stdout)


def score_peer(python: Path, _: Path, model: str, dataset: str, origins: int) -> Result:
    """A job. AutoETS also forecasts the population's mean, as a series of its own."""
    values, rows, pinballs = load(dataset).unit_values(), [], []
    for origin in evenly(strict(values).test, origins):
        past, truth = values[:origin], values[origin : origin + STEPS_OUT]
        if np.isnan(truth).all():
            continue
        forecast, seconds = (
            chronos(past, len(truth)) if model == "chronos-2" else autoets(past, len(truth), python)
        )
        mean, lower, upper = forecast.clip(0, 1)
        cells = np.count_nonzero(~np.isnan(truth))
        rows.append(
            [metrics.mse(mean, truth), metrics.coverage(lower, upper, truth), seconds, cells]
        )
        if model == "autoets":
            series, later = measured(past, 0.5)[0], measured(truth, 0.5)[0]
            quantiles = autoets(series[:, None], len(truth), python, PINBALL_LEVELS)[0][1:, :, 0]
            pinballs.append([mean_pinball(quantiles, later), np.count_nonzero(~np.isnan(later))])
    errors, coverages, times, cells = np.array(rows).T
    result = {
        "mse": errors @ cells / cells.sum(),
        "coverage": coverages @ cells / cells.sum(),
        "time": times.mean(),
    }
    if pinballs:
        losses, steps = np.array(pinballs).T
        result["mean_pinball"] = losses @ steps / steps.sum()
    return result
