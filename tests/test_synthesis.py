import shutil

import numpy as np
import pandas as pd
import pytest

import unigo
from tests.support import ROOT, kill_when
from unigo.datasets import grid
from unigo.datasets.corpus import Corpus, runs_file
from unigo.datasets.synthesis import draw_evenly, split_by_graph, synthesise


def test_the_grid_is_the_papers():
    families = pd.DataFrame(grid.RULE_SETTINGS).family.value_counts()
    assert sorted(families) == sorted([1, 5, 4, 3, 3, 20, 15, 15, 25, 20, 100])
    graphs = grid.graph_settings([500, 1000, 2000, 3000], 5)
    assert len(graphs) * len(grid.RULE_SETTINGS) == 67_520
    parts = pd.Series(split_by_graph(graphs, np.random.default_rng(0))).value_counts()
    assert parts.to_dict() == {"train": 224, "test": 64, "validation": 32}


def test_families_share_the_draw_as_evenly_as_they_can():
    survivors = pd.DataFrame(
        {"family": ["rare"] * 10 + ["a"] * 500 + ["b"] * 900, "kind": ["BA", "ER"] * 705}
    )
    drawn = survivors.loc[
        draw_evenly(survivors[survivors.index % 20 < 19], 200, np.random.default_rng(0))
    ]
    assert (drawn.kind == "ER").sum() == 6
    assert drawn.family.value_counts().to_dict() in [
        {"rare": 7, "a": 96 + k, "b": 97 - k} for k in (0, 1)
    ]


def test_kept_runs_are_slow_mapped_and_follow_their_rule(corpus):
    runs = corpus.runs
    assert len(corpus) == 60 and not (runs.converged_at <= 80).any()
    assert runs.groupby("graph").part.nunique().max() == 1
    assert isinstance(corpus[0].values, np.memmap)
    quiet = runs.index[runs.noise == 0]
    assert len(quiet) > 0
    for run in quiet:
        panel = corpus[run]
        again = unigo.sweep(panel.adjacency, [corpus.rule(run)], 99, initial=panel.values[0])
        np.testing.assert_array_equal(again[0], panel.values)


def test_a_killed_build_resumes_to_the_same_corpus_on_other_workers(corpus, tmp_path):
    kill_when(
        "from unigo.datasets.synthesis import synthesise;"
        f"synthesise({str(tmp_path)!r}, **{corpus.settings}, workers=1)",
        (tmp_path / "graphs" / "0002.safetensors").exists,
    )
    with pytest.raises(FileNotFoundError, match="no finished corpus"):
        Corpus(tmp_path)
    finished = (tmp_path / "graphs" / "0001.safetensors").stat().st_mtime_ns
    resumed = synthesise(tmp_path, **corpus.settings, workers=2)
    assert (tmp_path / "graphs" / "0001.safetensors").stat().st_mtime_ns == finished
    pd.testing.assert_frame_equal(resumed.grid, corpus.grid)
    assert all(np.array_equal(resumed[run].values, corpus[run].values) for run in range(60))


def test_a_corpus_is_not_reused_with_other_settings(corpus):
    with pytest.raises(ValueError, match="keep is 60 there and 61 here"):
        synthesise(corpus.folder, **corpus.settings | {"keep": 61})


def zeroed(data):
    return data[:-100] + bytes(40) + data[-60:]


@pytest.mark.parametrize("damage", [zeroed, lambda data: data[:-9], lambda data: b""])
@pytest.mark.parametrize("content", ["opinions", "confidence"])
@pytest.mark.parametrize("has_checksums", [True, False])
def test_a_damaged_run_is_named(corpus, tmp_path, damage, content, has_checksums):
    source = corpus.folder if has_checksums else ROOT / "tests" / "stored" / "format_1" / "corpus"
    copy = Corpus(shutil.copytree(source, tmp_path / "copy"))
    path = runs_file(copy.folder, copy.runs.graph.iloc[-1], content)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=f"{path.name} is damaged"):
        [copy.read(run, content) for run in range(len(copy))]


def test_the_zeros_that_noise_makes_are_no_damage_and_an_index_is_built_again(corpus, tmp_path):
    index = shutil.copytree(corpus.folder, tmp_path / "copy") / "index.csv"
    corpus.grid.filter(regex="^(?!.*crc32)").to_csv(index, index=False)
    old = Corpus(index.parent)
    assert sum((old[run].values == 0).sum() for run in range(60)) > 0
    index.write_bytes(index.read_bytes()[:-500])
    with pytest.raises(ValueError, match=r"index\.csv is cut short"):
        Corpus(index.parent)
    index.unlink()
    again = synthesise(index.parent, **corpus.settings, workers=1)
    pd.testing.assert_frame_equal(again.grid, corpus.grid)
