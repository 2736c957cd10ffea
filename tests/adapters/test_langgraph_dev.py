"""graphs/ under the real development server, which raises on any blocking call in async code."""

import shutil
import sys
import time
from contextlib import suppress

import httpx
import pytest
from langgraph_sdk import get_sync_client

from tests.adapters.cases import ANSWER, ASK, BAD, EVIDENCE, REPLY, TOWER, VAGUE, marked
from tests.adapters.hosts import ROOT, environment, free_port, require_package, running


@pytest.fixture(scope="module")
def client(lasting_llm, tmp_path_factory):
    require_package("langgraph_api")
    folder, port = tmp_path_factory.mktemp("dev"), free_port()
    shutil.copy(ROOT / "langgraph.json", folder)  # The server writes beside this file.
    shutil.copytree(ROOT / "graphs", folder / "graphs")
    command = [sys.executable, "-m", "langgraph_cli", "dev", "--no-browser", "--no-reload", f"--port={port}"]
    env = environment(
        lasting_llm, LANGGRAPH_CLI_NO_ANALYTICS="1", LANGGRAPH_NO_VERSION_CHECK="1", LANGSMITH_TRACING="false"
    )
    url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 300
    with (folder / "log").open("w") as log, running(command, cwd=folder, env=env, stdout=log, stderr=log) as server:
        while True:
            with suppress(httpx.TransportError):
                if httpx.get(f"{url}/ok").is_success:
                    break
            assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
            time.sleep(0.2)
        with get_sync_client(url=url, api_key=None) as client:
            yield client


def user(text, **more):
    return {"messages": [{"role": "user", "content": text}], **more}


@pytest.mark.parametrize("graph", ["chat", "agent"])
def test_a_question_and_its_reply(client, llm, graph):
    llm.script(ASK, ANSWER)
    thread = client.threads.create()["thread_id"]
    client.runs.wait(thread, graph, input=user(VAGUE))
    messages = client.runs.wait(thread, graph, input=user(REPLY))["messages"]
    assert [message["response_metadata"]["lqc_guard"]["route"] for message in messages[1::2]] == ["clarify", "answer"]


def test_interrupt_and_resume(client, llm):
    llm.script(ASK, ANSWER)
    thread = client.threads.create()["thread_id"]
    paused = client.runs.wait(thread, "chat_with_interrupts", input=user(VAGUE))
    assert paused["__interrupt__"][0]["value"]["question"] == ASK
    state = client.runs.wait(thread, "chat_with_interrupts", command={"resume": REPLY})
    assert [message["content"] for message in state["messages"]] == [VAGUE, ASK, REPLY, ANSWER]


def test_tokens_stream_and_one_verdict_follows(client, llm):
    llm.script(BAD)
    input = user(TOWER, evidence=[EVIDENCE])
    parts = list(client.runs.stream(None, "chat", input=input, stream_mode=["messages-tuple", "custom"]))
    assert "".join(part.data[0]["content"] for part in parts if part.event == "messages") == BAD
    (verdict,) = [part.data["lqc_guard"] for part in parts if part.event == "custom"]
    assert "1950" in marked(verdict)
