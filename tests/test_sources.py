import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pooch
import pytest

import unigo
from unigo.datasets import sources

CONTENT = b"1,2\n" * 5000


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("delhi", {"users": 548, "ties": 3638, "steps": 183, "scale": "-1 to 1"}),
        (
            "us-election",
            {"users": 526, "steps": 104, "steps without posts": 5, "self-loops left out": 4},
        ),
        ("un-votes", {"users": 197, "steps": 74, "steps without posts": 1, "scale": "-3.5 to 3.5"}),
    ],
)
def test_real_data_has_its_published_size(real, name, facts):
    assert real(name).summary()[list(facts)].to_dict() == facts


@pytest.mark.parametrize(
    ("name", "shape", "pairs", "errors"),
    [  # from a separate script; the errors are those of last, own-mean and population-mean
        ("reddit", (5, 575), 2332, [39.54, 36.59, 34.63]),
        ("us-senate", (38, 620), 708, [24.98, 24.8, 53.04]),
        ("us-masks", (72, 51), 111, [5.643, 100.6, 109.1]),
        ("swiss-communes", (11, 2233), 7978, [5.328, 16.68, 21.32]),
        ("clinicians", (3, 2039), 3718, [11.96, 14.51, 41.64]),
        ("crowds", (5, 576), 3168, [5.351, 5.999, 9.367]),
    ],
)
def test_naive_forecasts_of_real_data_give_the_reference_figures(real, name, shape, pairs, errors):
    panel = real(name)
    ever = sum(panel.ties.at(step) for step in range(shape[0]))
    assert (panel.values.shape, ever.nnz // 2) == (shape, pairs)
    assert list(1000 * unigo.evaluate(panel, [], origins=5).mse) == pytest.approx(errors, rel=5e-4)


@pytest.mark.parametrize(("name", "degree"), [("clinicians-control", 4), ("crowds-control", 11)])
def test_a_control_has_other_people_and_sham_ties_within_their_group(real, name, degree):
    control = real(name)
    assert control.nodes.intersection(real(name.removesuffix("-control")).nodes).empty
    assert set(np.diff(control.adjacency.indptr)) == {degree}
    assert all(a.rpartition("-")[0] == b.rpartition("-")[0] for a, b in control.graph.edges)


def test_no_account_id_survives_loading(real):
    assert list(real("us-election").nodes) == [str(number) for number in range(526)]


def test_unknown_names_and_wrong_folders_are_named(monkeypatch, tmp_path):
    with pytest.raises(ValueError, match="unknown data set 'dehli'; choose from 'demo'"):
        unigo.load("dehli")
    monkeypatch.setenv("UNIGO_DATA", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="UNIGO_DATA is set, but"):
        unigo.load("delhi")


@pytest.fixture
def replies(monkeypatch, tmp_path, tmp_path_factory):
    """The bodies that a server on loopback will send for "edges.txt", one for each request."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(bodies.pop(0))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/edges.txt"
        listing = f"file,sha256,source\nedges.txt,{hashlib.sha256(CONTENT).hexdigest()},{url}"
        monkeypatch.setattr(sources, "FILES", tmp_path_factory.mktemp("list") / "files.csv")
        sources.FILES.write_text(listing)
        monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path)
        monkeypatch.delenv("UNIGO_DATA", raising=False)
        yield bodies
        server.shutdown()


def test_only_a_whole_and_true_download_is_kept_and_it_is_kept_for_good(replies, tmp_path):
    replies += [CONTENT[:9000], CONTENT[::-1], CONTENT]
    with pytest.raises(ConnectionError, match="could not download"):
        sources.fetch("edges.txt")
    with pytest.raises(ValueError, match=r"edges.txt has the wrong checksum, .* try again"):
        sources.fetch("edges.txt")
    assert list(tmp_path.iterdir()) == []
    assert (
        sources.fetch("edges.txt").read_bytes()
        == sources.fetch("edges.txt").read_bytes()
        == CONTENT
    )


def test_a_cache_that_cannot_be_written_is_no_failed_download(replies, monkeypatch, tmp_path):
    (tmp_path / "a file").touch()
    monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "a file" / "unigo")
    with pytest.raises(OSError, match=r"the cache folder .*unigo cannot be written") as raised:
        sources.fetch("edges.txt")
    assert not isinstance(raised.value, ConnectionError)


def test_glasgow_has_three_topics_and_a_graph_for_each_wave(real):
    panel = real("glasgow")
    # Counted in the files: the nominations of each wave, less one pupil's of themselves.
    assert [panel.ties.at(step).nnz for step in range(3)] == [586, 516, 497]
    assert panel.directed and panel.adjacency.sum(axis=1).max() == 6
    assert panel.people.sex.value_counts().to_dict() == {"boy": 84, "girl": 76}
    assert panel.people.age["s001"] == 13.3
    for topic, counts in ("alcohol", [16, 124, 118, 96, 33]), ("tobacco", [337, 26, 70]):
        own = unigo.load("glasgow", topic=topic)
        assert [(own.values == answer).sum() for answer in own.answers] == counts
    for name, message in ("glasgow", "choose from 'alcohol'"), ("demo", "only one topic"):
        with pytest.raises(ValueError, match=message):
            unigo.load(name, topic="beer")
