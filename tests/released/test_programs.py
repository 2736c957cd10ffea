"""The programs in the first release's manual still run, and do what it says."""

import re
from pathlib import Path

import uvicorn
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from lqc_guard import build_graph
from tests.adapters.cases import ANSWER, ASK, BAD, CLEAR, EVIDENCE, TOWER, verdict_of
from tests.fake_wikipedia import FakeWikipedia
from tests.server.hosting import hosted

MANUAL = Path(__file__).with_name("programs.md").read_text()
PROGRAMS = dict(re.findall(r"## ([^\n]+)\n\n```python\n(.*?)```", MANUAL, re.DOTALL))


def run(source, **names):
    """The program's variables. `names` are those that the manual takes as given."""
    exec(source, names)
    return names


def test_checking_and_verifying_then_a_loop_of_your_own(capsys):
    names = run(PROGRAMS["check and verify"])
    decision, verification = capsys.readouterr().out.splitlines()
    assert decision.startswith("True incomplete It seems that the user's")
    assert verification.startswith("flagged") and "1950" in verification
    names = run(PROGRAMS["own loop"], **names)
    assert (names["text"], names["verdict"].verification.status) == ("It was built in 1889.", "supported")


def test_an_agent_and_its_custom_stream(llm, capsys):
    llm.script("Shakespeare wrote it.")
    names = run(PROGRAMS["agent"], create_agent=create_agent, model=llm.chat_model(), tools=[])
    run(PROGRAMS["custom stream"], agent=names["agent"], question=CLEAR)
    assert capsys.readouterr().out.startswith("Shakespeare wrote it.{'route': 'answer'")


def test_an_interrupt(llm):
    given = {"build_graph": build_graph, "InMemorySaver": InMemorySaver, "Command": Command}
    names = run(PROGRAMS["interrupt"], model=llm.script(ASK, ANSWER).chat_model(), **given)
    reply = names["graph"].get_state(names["thread"]).values["messages"][-1]
    assert (reply.text, verdict_of(reply)["route"]) == (ANSWER, "answer")


def test_a_folder(tmp_path, monkeypatch):
    (tmp_path / "handbook").mkdir()
    (tmp_path / "handbook" / "tower.md").write_text(EVIDENCE)
    monkeypatch.chdir(tmp_path)
    assert run(PROGRAMS["folder"])["guard"].verify(TOWER, BAD).spans[0].evidence.source == "tower.md"


def test_wikipedia(monkeypatch):
    with FakeWikipedia([{"title": "Eiffel Tower", "text": EVIDENCE}]) as wiki:
        monkeypatch.setenv("LQC_GUARD_WIKI_ENDPOINT", wiki.endpoint)
        assert run(PROGRAMS["wikipedia"])["guard"].verify(TOWER, BAD).spans[0].evidence.title == "Eiffel Tower"


def test_a_judge_then_a_cascade(llm):
    llm.script('{"spans": [{"before": "completed in", "text": "1950"}]}')
    names = run(PROGRAMS["judge"])
    assert [span.text for span in names["result"].spans] == ["1950"]
    names = run(PROGRAMS["cascade"], **names)
    assert (names["guard"].verify(TOWER, BAD, [EVIDENCE]).status, names["cascade"].verified) == ("flagged", 1)


def test_the_application_and_its_client(llm, monkeypatch, capsys):
    apps = []
    monkeypatch.setattr(uvicorn, "run", apps.append)
    run(PROGRAMS["application"].replace("http://127.0.0.1:11434/v1", llm.script(ASK).url))
    with hosted(*apps) as url:
        run(PROGRAMS["proxy client"].replace("http://127.0.0.1:8000", url))["client"].close()
    assert capsys.readouterr().out == f"{ASK} clarify\n"
