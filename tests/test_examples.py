import runpy

import pytest

from lqc_guard.server.app import create_app
from tests.adapters.cases import ANSWER, ASK, BAD
from tests.adapters.hosts import ROOT
from tests.fake_llm import FakeLLM, Reply
from tests.server.hosting import hosted

EXAMPLES = {
    "graph.py": ([ASK, ANSWER], f"[clarify] {ASK}\n> in Japan\n[answer] {ANSWER}"),
    "middleware.py": ([Reply(tool_calls=[("look_up", {"landmark": "Eiffel Tower"})]), BAD], f"{BAD}\nflagged ['"),
    "own_graph.py": ([BAD], f"{BAD}\nflagged ['"),
    "wrapped_chain.py": ([BAD], f"{BAD}\nflagged ['"),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, monkeypatch, capsys):
    replies, expected = EXAMPLES[name]
    with FakeLLM(*replies) as llm:
        for variable, value in llm.env.items():
            monkeypatch.setenv(variable, value)
        monkeypatch.setattr("sys.argv", [name, "--model", "openai:fake"])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    assert expected in capsys.readouterr().out


def test_proxy_example(guard, monkeypatch, capsys):
    with FakeLLM(ASK) as llm, hosted(create_app(guard, llm.url)) as url:
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        monkeypatch.setattr("sys.argv", ["proxy.py", "--url", f"{url}/v1", "--model", "fake"])
        runpy.run_path(str(ROOT / "examples" / "proxy.py"), run_name="__main__")
    assert capsys.readouterr().out == f"[clarify] {ASK}\n"


def test_every_example_is_run():
    assert {path.name for path in (ROOT / "examples").glob("*.py")} == {*EXAMPLES, "proxy.py"}
