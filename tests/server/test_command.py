import socket
import threading

import httpx
import pytest

from lqc_guard.cli.main import main
from tests.fake_llm import Reply
from tests.server.cases import user
from tests.server.hosting import command, eventually


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv("LQC_GUARD_TOKEN", raising=False)


def test_any_address_but_loopback_needs_a_token(capsys):
    assert main(["serve", "--host", "0.0.0.0"]) == 2
    assert "LQC_GUARD_TOKEN" in capsys.readouterr().err


def test_a_port_in_use_is_explained(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "--port", str(taken.getsockname()[1])]) == 2
    assert "--port" in capsys.readouterr().err


def test_sigterm_lets_a_stream_finish_and_nothing_is_logged(llm, http):
    def refuses_connections():
        try:
            http.get(f"{url}/health")
        except httpx.TransportError:
            return True
        return False

    gate = threading.Event()
    llm.script(Reply("Greetings, guard", gate=gate))
    secrets = {"LQC_GUARD_TOKEN": "the-token", "LQC_GUARD_UPSTREAM_KEY": "the-key"}
    with command("--upstream", llm.url, **secrets) as (process, url):
        assert url.startswith("http://127.0.0.1:")
        request = {
            "json": {"messages": [user("Hi!")], "stream": True},
            "headers": {"authorization": "Bearer the-token"},
        }
        with http.stream("POST", f"{url}/v1/chat/completions", **request) as response:
            process.terminate()
            eventually(refuses_connections)
            gate.set()
            assert "data: [DONE]" in response.iter_lines()
        assert (process.wait(60), process.stderr.read()) == (0, "")
    assert llm.headers[0]["authorization"] == "Bearer the-key"
