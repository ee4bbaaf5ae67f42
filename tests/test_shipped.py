"""Stored forecasts pin the shipped weights. `python -m tests.test_shipped` stores them anew."""

import json

import numpy as np
import pytest

import unigo
from tests.support import ROOT
from unigo.forecasting.neural import WEIGHTS

STORED = ROOT / "tests" / "stored" / "forecasts.json"
MODELS = {"auto": "auto"} | {path.stem: path for path in sorted(WEIGHTS.glob("unigo*"))}


def some_cells(model):
    forecast = unigo.forecast(unigo.load("demo"), 90, model=model, device="cpu")
    return np.stack([forecast.mean, *forecast.interval(0.9)])[:, [0, 9, 89], ::100].ravel()


@pytest.mark.parametrize("name", MODELS)
def test_the_shipped_weights_give_the_stored_forecast(name):
    assert some_cells(MODELS[name]) == pytest.approx(json.loads(STORED.read_text())[name], abs=2e-3)


if __name__ == "__main__":
    rows = [f'"{name}": {some_cells(model).round(5).tolist()}' for name, model in MODELS.items()]
    STORED.write_text("{\n" + ",\n".join(rows) + "\n}\n")
