import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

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


def test_no_account_id_survives_loading(real):
    assert list(real("us-election").nodes) == [str(number) for number in range(526)]


def test_unknown_names_and_wrong_folders_are_named(monkeypatch, tmp_path):
    with pytest.raises(ValueError, match="unknown data set 'dehli'; choose from 'demo'"):
        unigo.load("dehli")
    monkeypatch.setenv("UNIGO_DATA", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="UNIGO_DATA is set, but"):
        unigo.load("delhi")


@pytest.fixture
def replies(monkeypatch, tmp_path):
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
        home = f"http://127.0.0.1:{server.server_port}", hashlib.sha256(CONTENT).hexdigest()
        monkeypatch.setitem(sources.FILES, "edges.txt", home)
        monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path)
        monkeypatch.delenv("UNIGO_DATA", raising=False)
        yield bodies
        server.shutdown()


def test_only_a_whole_and_true_download_is_kept_and_it_is_kept_for_good(replies, tmp_path):
    replies += [CONTENT[:9000], CONTENT[::-1], CONTENT]
    with pytest.raises(ConnectionError, match="could not download"):
        sources.fetch("edges.txt")
    with pytest.raises(ValueError, match="SHA256"):
        sources.fetch("edges.txt")
    assert list(tmp_path.iterdir()) == []
    assert (
        sources.fetch("edges.txt").read_bytes()
        == sources.fetch("edges.txt").read_bytes()
        == CONTENT
    )
