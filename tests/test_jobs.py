from types import SimpleNamespace

import pytest
import torch

from tests.support import as_notebook, definitions
from unigo.experiments import jobs, keys, real, tables
from unigo.experiments.jobs import Jobs, depends_on
from unigo.models.devices import pick_device


def count_call(calls, learning_rate, model="x", **_more):
    calls.append(learning_rate)
    return {"validation": abs(learning_rate - (0.003 if model == "x" else 0.03))}


def test_a_result_is_reused_only_for_the_same_settings_and_data(tmp_path):
    calls = []
    for identity, rate in ("a", 1), ("a", 1), ("a", 2), ("b", 1):
        runner = Jobs(tmp_path, workers=1, data=calls, identity=identity)
        (result,) = runner.run(count_call, [{"learning_rate": rate}])
    assert calls == [1, 2, 1]
    assert result["learning_rate"] == 1 and {"torch", "hardware"} <= result["environment"].keys()
    with pytest.raises(ValueError, match="pass identity="):
        Jobs(tmp_path, data=calls)


def test_each_row_gets_its_own_best_rate_and_no_run_is_made_twice(tmp_path):
    calls = []
    rows = {"first": {"model": "x"}, "second": {"model": "y"}}
    results = Jobs(tmp_path, 1, data=calls, identity="").tuned(count_call, rows, 2)
    assert [(r["model"], r["learning_rate"], r["seed"]) for r in results] == [
        ("first", 0.003, 0),
        ("first", 0.003, 1),
        ("second", 0.03, 0),
        ("second", 0.03, 1),
    ]
    assert len(calls) == 2 * (4 + 1)
    assert tables.searches(results).loc["second"].to_dict() == pytest.approx(
        {0.03: 0, 0.01: 20, 0.003: 27, 0.001: 29}
    )


CELLS = """
from functools import partial
from math import sin as wave
import numpy as np
LIMIT = 3
SIZES = np.array([4, 5])
x = table = object()
def halve(n):
    return n if n < LIMIT else halve(n / 2)
def scaled(n, factor=SIZES[0], *, shift=6):
    return factor * n + shift
METHODS = {"halve": halve, "scaled": partial(scaled, shift=7)}
def job(x: int):
    table = [wave(METHODS[name](x)) for name in METHODS]
    return {"value": np.sum(table) + SIZES[1]}
def plot():
    return "red"
"""


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("np.sum", "np.mean", True),
        ("n / 2", "n / 4", True),
        ("LIMIT = 3", "LIMIT = 3.5", True),
        ("[4, 5]", "[4, 6]", True),
        ("shift=6", "shift=8", True),
        ("shift=7", "shift=8", True),
        ("import sin", "import cos", True),
        ("n / 2)", "n/2)  # in two", False),
        ("red", "blue", False),
        ("LIMIT = 3", "OTHER = 1\nLIMIT = 3", False),
    ],
)
def test_a_jobs_key_follows_what_it_reads_from_its_notebook(old, new, matters):
    assert old in CELLS
    before, after = (keys.code_hash(as_notebook(s).job) for s in (CELLS, CELLS.replace(old, new)))
    assert (before != after) == matters


def test_a_value_that_a_job_closes_over_is_part_of_its_key():
    source = "def make(size):\n    def job():\n        return {'a': size}\n    return job"
    make = as_notebook(source).make
    assert keys.code_hash(make(1)) == keys.code_hash(make(1)) != keys.code_hash(make(2))


@pytest.mark.parametrize("made", ["thing = object()", "class thing: pass"])
def test_a_job_that_reads_what_cannot_be_hashed_is_refused(made, tmp_path):
    job = as_notebook(f"{made}\ndef job():\n    return {{'a': str(thing)}}").job
    with pytest.raises(ValueError, match="make it inside the job, or give it to Jobs as data="):
        Jobs(tmp_path, 1).run(job, [{}])


def test_a_job_may_return_numpy_values_and_gets_a_checkpoint_if_it_asks(tmp_path):
    source = "import numpy\ndef job(checkpoint):\n    checkpoint.touch()\n"
    source += "    return {'a': numpy.arange(2), 'b': numpy.True_}"
    runner = Jobs(tmp_path / "new", 1)
    (result,) = runner.run(as_notebook(source).job, [{}])
    assert (result["a"], result["b"]) == ([0, 1], True) and runner.checkpoint(result).exists()


@pytest.mark.parametrize(
    ("folder", "reruns"),
    [
        ("models", [True, True]),
        ("training", [True, True]),
        ("forecasting", [False, True]),
        ("weights", [False, True]),
        ("plots", [False, False]),
    ],
)
def test_which_folders_pretraining_and_scoring_depend_on(folder, reruns, monkeypatch):
    both = definitions("03_pretraining").pretrain, real.score_as_it_is
    before = [keys.code_hash(job) for job in both]
    assert folder in keys.FOLDER_HASHES
    monkeypatch.setitem(keys.FOLDER_HASHES, folder, "edited")
    assert [keys.code_hash(job) != code for job, code in zip(both, before, strict=True)] == reruns


def test_a_folders_hash_follows_its_files(tmp_path, monkeypatch):
    monkeypatch.setattr(keys, "PACKAGE", tmp_path)
    (tmp_path / "models" / "deep").mkdir(parents=True)
    (tmp_path / "metrics.py").write_text("a = 1")
    hashes = []
    for text in "a = 1", "a = 2":
        (tmp_path / "models" / "deep" / "net.py").write_text(text)
        hashes.append(keys._hash_folders())
    assert [name for name in hashes[0] if hashes[0][name] != hashes[1][name]] == ["models"]
    with pytest.raises(ValueError, match="unigo has no 'modles'"):
        depends_on("modles")


def test_workers_take_the_gpus_in_turn_and_few_share_each(tmp_path, monkeypatch):
    monkeypatch.setattr("unigo.models.devices._fault", lambda gpu: "")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(jobs, "cpu_count", lambda: 64)
    taken = []
    for name in "LokyProcess-1", "LokyProcess-2", "LokyProcess-3", "MainProcess":
        monkeypatch.setattr(jobs, "current_process", lambda name=name: SimpleNamespace(name=name))
        taken.append([str(jobs.own_device(device)) for device in (None, "cuda:1", "cpu")])
    assert taken == [[gpu, "cuda:1", "cpu"] for gpu in ("cuda:1", "cuda:0", "cuda:1", "cuda")]
    counts = [Jobs(tmp_path, -1, d)._processes() for d in (None, "cuda:1", "cpu")]
    assert counts == [8, 4, -1]

    def job():
        return {"seen": str(pick_device())}

    (result,) = Jobs(tmp_path, 1, "cpu").run(job, [{}])
    assert (result["seen"], result["device"]) == ("cpu", "CPU")
