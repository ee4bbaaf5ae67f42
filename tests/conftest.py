import os
from functools import cache

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

import unigo
from unigo.datasets.synthesis import synthesise

matplotlib.use("agg")
settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def demo():
    return unigo.load("demo")


@pytest.fixture(scope="session")
def real():
    """Loads a real data set, or skips where there is no way to get it."""

    @cache
    def load(name, **options):
        try:
            return unigo.load(name, **options)
        except ConnectionError as error:
            assert not os.environ.get("UNIGO_DATA")
            pytest.skip(f"UNIGO_DATA is not set, and the network does not have {name}: {error}")

    return load


@pytest.fixture(scope="session")
def small_model():
    """The name of a real entailment model. Outside CI, it skips where the hub is out of reach."""
    transformers = pytest.importorskip("transformers", reason='needs the "text" extra')
    name = "cross-encoder/nli-deberta-v3-xsmall"
    try:
        transformers.AutoConfig.from_pretrained(name)
    except OSError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"cannot download {name}: {error}")
    return name


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return synthesise(tmp_path_factory.mktemp("unisyn"), sizes=[30], repeats=1, keep=60, workers=1)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
