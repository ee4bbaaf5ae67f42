from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil
import pytest

from tests.support import definitions, wait_until
from unigo.datasets.synthesis import synthesise
from unigo.experiments import unisyn

distributed = pytest.importorskip("distributed", reason='needs the "cluster" extra')


def test_a_cluster_gives_the_local_results_even_when_a_worker_is_killed(corpus, tmp_path):
    pretrain = definitions("03_pretraining").pretrain  # which the workers cannot import
    grid = [
        {"model": "unigo", "updates": 60, "edges": 200, "learning_rate": 0.01, "seed": seed}
        for seed in range(4)
    ]
    local = unisyn.jobs_on(corpus, tmp_path / "local", 1).run(pretrain, grid)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        ThreadPoolExecutor() as background,
    ):
        address, folder = cluster.scheduler_address, tmp_path / "cluster"
        built = synthesise(tmp_path / "unisyn", **corpus.settings, workers=address)
        running = background.submit(unisyn.jobs_on(built, folder, address).run, pretrain, grid)
        wait_until(lambda: list(folder.glob("pretrain-*.safetensors")))
        assert not running.done()
        psutil.Process(cluster.workers[0].pid).kill()
        remote = running.result(timeout=300)
    pd.testing.assert_frame_equal(built.grid, corpus.grid)
    assert all(np.array_equal(built[run].values, corpus[run].values) for run in range(len(corpus)))
    assert [(r["mse"], r["validation"]) for r in remote] == [
        (r["mse"], r["validation"]) for r in local
    ]
