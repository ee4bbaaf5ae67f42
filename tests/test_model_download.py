"""A model's first download, from a mock of the hub that fails or stalls."""

import hashlib
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest

from unigo.text.classifier import Classifier

COMMIT = "a" * 40
CONTENTS = {"config.json": b"{}", "model.safetensors": b"0123456789" * 100}


def tag(name):
    return hashlib.sha1(name.encode()).hexdigest()


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        fault = self.server.fault
        name = self.path.rpartition("/")[2]
        if fault == "silent":
            self.server.is_closing.wait()
            return b""
        if "/tree/" in self.path:
            files = [
                {"type": "file", "path": k, "size": len(v), "oid": tag(k)}
                for k, v in CONTENTS.items()
            ]
            body = json.dumps(files).encode()
        else:
            body = CONTENTS.get(name, json.dumps({"id": "mock/model", "sha": COMMIT}).encode())
        self.send_response(503 if fault == "down" else 200)
        for header in ("Content-Length", len(body)), ("ETag", tag(name)), ("X-Repo-Commit", COMMIT):
            self.send_header(*header)
        self.end_headers()
        return body

    def do_GET(self):
        body = self.do_HEAD()
        if not self.path.endswith(".safetensors") or self.server.fault not in ("stalls", "cut off"):
            self.wfile.write(body)
        elif self.server.fault == "stalls":
            self.server.is_closing.wait()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    pytest.importorskip("huggingface_hub", reason='needs the "text" extra')
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.fault, server.is_closing = None, Event()
    Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    settings = {
        "constants.ENDPOINT": address,
        "hf_api.api.endpoint": address,
        "constants.HUGGINGFACE_CO_URL_TEMPLATE": address
        + "/{repo_id}/resolve/{revision}/{filename}",
        "constants.HF_HUB_CACHE": str(tmp_path / "cache"),
        "constants.HF_HUB_DOWNLOAD_TIMEOUT": 0.3,
    }
    for name, value in settings.items():
        monkeypatch.setattr(f"huggingface_hub.{name}", value)
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the client's retries
    monkeypatch.setattr("unigo.text.classifier.PATIENCE", 2)
    yield server
    server.is_closing.set()
    server.shutdown()
    server.server_close()


def downloaded():
    return {path.name: path.read_bytes() for path in Classifier("mock/model").folder.iterdir()}


@pytest.mark.parametrize("fault", ["down", "silent", "stalls", "cut off"])
def test_a_failed_download_ends_in_a_message_and_the_next_one_is_whole(hub, fault):
    for hub.fault in fault, "down":  # the second must not take half a download for the model
        with pytest.raises(ConnectionError, match=r"cannot get the model 'mock/model'.*its folder"):
            downloaded()
    hub.fault = None
    assert downloaded() == CONTENTS


def test_an_earlier_download_serves_when_the_hub_does_not_answer(hub):
    downloaded()
    hub.fault = "silent"
    assert downloaded() == CONTENTS


def test_a_cache_that_cannot_be_written_is_not_blamed_on_the_hub(hub, tmp_path):
    (tmp_path / "cache").write_text("a file, where a folder should be")
    with pytest.raises(OSError, match=r"cannot save the model.*HF_HOME"):
        downloaded()
