"""Weights by name, from a server on loopback."""

import hashlib
import http.server
import threading

import pytest

from praviC_jax.errors import InputError
from praviC_jax.pretrained import import_model
from weights_import.download import PUBLISHED, Published, cache_folder


@pytest.fixture
def publish(state, saved, monkeypatch):
    """Publishes a checkpoint as `tiny` at one of the server's paths, and returns the requests that it gets."""
    body, requests = saved(state).read_bytes(), []
    answers = {"/whole": body, "/cut": body[:-1000], "/changed": body[:-1] + b"?", "/page": b"<html>Log in</html>"}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            answer = answers.get(self.path, b"")
            self.send_response(200 if answer else 404)
            self.send_header("Content-Length", len(body if self.path == "/cut" else answer))
            self.end_headers()
            self.wfile.write(answer)

    def publish(path, hashed):
        digest = hashlib.sha256(body).hexdigest()[:8] if hashed else ""
        monkeypatch.setitem(
            PUBLISHED, "tiny", Published(f"http://127.0.0.1:{server.server_port}{path}", "x3d_s", digest)
        )
        return requests

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield publish
        server.shutdown()


def test_a_name_is_downloaded_once_and_brings_its_preset(publish, capsys):
    requests = publish("/whole", hashed=True)
    assert [import_model("tiny").frames for _ in range(2)] == [13, 13]
    assert requests == ["/whole"]
    assert [path.name for path in cache_folder().iterdir()] == ["tiny.pth"]
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("path", "hashed", "message"),
    [
        ("/cut", False, "stopped after"),
        ("/changed", True, "SHA-256"),
        ("/page", False, "not a check"),
        ("/x", False, "404"),
    ],
)
def test_a_failed_download_leaves_nothing(publish, path, hashed, message):
    publish(path, hashed)
    with pytest.raises(InputError, match=message):
        import_model("tiny")
    assert not list(cache_folder().iterdir())
