"""Reading messages and evidence. No model is needed."""

import base64

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages
from langchain_core.tools import tool

from lqc_guard import GuardError, Passage
from lqc_guard.conversation import Conversation, Tool
from lqc_guard.conversation.editing import with_guidance
from lqc_guard.conversation.reasoning import without_reasoning
from lqc_guard.inputs import passages
from tests.adapters.cases import CLEAR, EVIDENCE, TOWER, after_a_search, said

ENCODED = base64.b64encode(EVIDENCE.encode()).decode()
TEXT = [{"type": "text", "text": EVIDENCE}]
SEARCHED = {"role": "tool", "tool": "search", "source": "search", "arguments": "{}"}


def test_evidence_knows_where_it_came_from_in_either_form():
    messages = [said("system", "Be brief."), *after_a_search(TOWER, EVIDENCE), said("assistant", "In 1889.")]
    messages += after_a_search(CLEAR, "")
    for form in (messages, convert_to_messages(messages)):
        conversation = Conversation.read(form)
        assert conversation.question == CLEAR
        assert conversation.evidence == [
            Passage(text="Be brief.", role="system"),
            Passage(text=TOWER, role="user", earlier=True),
            Passage(text=EVIDENCE, earlier=True, **SEARCHED),
            Passage(text=CLEAR, role="user"),
            Passage(text="", **SEARCHED),
        ]


@pytest.mark.parametrize(
    "messages",
    [
        [
            AIMessage("", tool_calls=[{"id": "1", "name": "send", "args": {"to": "Kim"}}]),
            ToolMessage("Refused.", tool_call_id="1", status="error"),
        ],
        [
            said("assistant", [{"type": "tool_use", "id": "1", "name": "send", "input": {"to": "Kim"}}]),
            said("user", [{"type": "tool_result", "tool_use_id": "1", "content": "Refused.", "is_error": True}]),
        ],
    ],
    ids=["LangChain", "blocks"],
)
def test_a_tools_error_is_evidence_with_its_call(messages):
    conversation = Conversation.read([said("user", "Send it."), *messages])
    error = conversation.evidence[-1]
    assert (error.text, error.tool, error.arguments, error.failed) == ("Refused.", "send", '{"to": "Kim"}', True)
    assert conversation.question == "Send it."


@pytest.mark.parametrize(
    "block",
    [
        {"type": "search_result", "source": "https://tower.example", "title": "Tower", "content": TEXT},
        {"type": "document", "title": "Tower", "source": {"type": "text", "data": EVIDENCE}},
        {"type": "document", "source": {"type": "content", "content": TEXT}},
        {"type": "document", "document": {"data": {"fact": EVIDENCE}}},
        {"type": "json", "json": {"fact": EVIDENCE}},
        {"type": "text-plain", "title": "Tower", "text": EVIDENCE, "mime_type": "text/plain"},
        {"type": "text-plain", "base64": ENCODED, "mime_type": "text/plain"},
        {"type": "file", "file": {"filename": "tower.txt", "file_data": f"data:text/plain;base64,{ENCODED}"}},
    ],
)
def test_attached_text_is_evidence_and_not_the_question(block):
    attached = Conversation.read([HumanMessage([block, {"type": "text", "text": TOWER}])])
    returned = Conversation.read([HumanMessage(TOWER), ToolMessage([block], tool_call_id="1")])
    assert attached.question == TOWER
    for passage, role in [(attached.evidence[0], None), (returned.evidence[-1], "tool")]:
        assert (EVIDENCE in passage.text, passage.role, passage.title) == (True, role, block.get("title"))


def test_an_attachment_can_contradict_an_answer(guard):
    attached = [{"type": "text-plain", "text": EVIDENCE, "title": "Tower"}, {"type": "text", "text": TOWER}]
    verdict = guard.review([said("user", attached), said("assistant", EVIDENCE.replace("1889", "1950"))])
    assert verdict.verification.spans[0].evidence.title == "Tower"


def test_images_and_binary_files_are_passed_over_and_a_broken_text_file_is_refused():
    pdf = {"type": "file", "base64": ENCODED, "mime_type": "application/pdf"}
    assert Conversation.read([said("user", [pdf, {"type": "image", "url": "x"}])]).evidence == []
    with pytest.raises(GuardError, match="base64"):
        Conversation.read([said("user", [{**pdf, "base64": "A", "mime_type": "text/plain"}])])


def test_tools_are_read_in_every_form():
    def search():
        """Finds pages."""

    schema = {"name": "search", "description": "Finds pages."}
    forms = [schema, {"type": "function", "function": schema}, search, tool(search), {"type": "web_search"}]
    assert Conversation.read([], forms).tools == (*[Tool(**schema)] * 4, Tool("web_search", is_hosted=True))


def test_a_dict_is_a_passage_or_data_and_loses_nothing():
    plain, with_more, data = passages(
        [{"text": "a", "source": "s"}, {"text": "a", "source": "s", "likes": 5}, {"title": "Dune", "price": 5}]
    )
    assert plain == Passage(text="a", source="s")
    assert with_more == Passage(text='{"text": "a", "source": "s", "likes": 5}', source="s")
    assert data == Passage(text='{"title": "Dune", "price": 5}')


@pytest.mark.parametrize(
    "answer", ["It is false. Models write <think> and </think> around it.", "It is false. It ends with `</think>`."]
)
def test_a_tag_that_an_answer_only_mentions_hides_nothing(answer):
    assert without_reasoning(answer) == without_reasoning(f" <thinking>Hm.</thinking>\n{answer}") == answer


def test_guidance_joins_a_system_prompt_that_is_a_pair():
    messages = [("system", "Be brief."), ("user", CLEAR)]
    assert with_guidance(messages, "Ask.") == [("system", "Be brief.\n\nAsk."), ("user", CLEAR)]
