import json

import pytest

import praviC_jax as pv
from praviC_jax.main import main
from praviC_jax.video import live
from tests.serving.cameras import Server
from tests.serving.colours import colour_model


@pytest.fixture(scope="session")
def colour_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("colours") / "model"
    pv.save(colour_model(), folder)
    return folder


@pytest.fixture
def stream_command(colour_folder, capfd):
    """Runs the command line, and returns its status, its records and all that reached standard error."""

    def run(*flags):
        status = main([f"--model={colour_folder}", *flags])
        out, err = capfd.readouterr()
        return status, [json.loads(line) for line in out.splitlines()], err

    return run


@pytest.fixture
def serve(monkeypatch):
    """Starts servers on loopback. Clients reach them directly, and retry quickly."""
    monkeypatch.delenv("http_proxy", raising=False)
    monkeypatch.setattr(live, "FIRST_WAIT", 0.02)
    servers = []

    def start(script, port=0):
        servers.append(Server(script, port))
        return servers[-1]

    yield start
    for server in servers:
        server.die()
