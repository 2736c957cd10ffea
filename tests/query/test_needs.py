"""Requests in applications: when the shipped classifier asks, and what for."""

import pytest
from langchain_core.tools import tool

from lqc_guard import Guard, build_graph
from lqc_guard.conversation.tools import read_tools
from tests.fake_llm import FakeLLM
from tests.query.cases import AGE, KEEN, KNOWN_MISS, RAMBLE, chat

THREE_ORDERS = chat("what have I got open", "You have three open orders: a desk lamp, a kettle and a pair of boots.")
SHOP = [("system", "You answer questions for Inkwell, a stationery box. There is one plan, at $12 a month.")]
DRAFT = chat("Write a note to my landlord about the boiler", "Dear Mr Okafor, the boiler has been cold since Monday.")
PARAMETERS = {"type": "object", "properties": {}, "required": ["date", "party_size"]}
BOOKING = {"type": "function", "function": {"name": "book_table", "description": "Reserve", "parameters": PARAMETERS}}
OTHER_TOOLS = [
    {"name": name, "parameters": {"required": ["id"]}} for name in ("get_menu", "order_taxi", "send_receipt")
]


@tool
def book_table(date: str, party_size: int, terrace: bool = False) -> str:
    """Reserve"""
    return "booked"


@pytest.mark.parametrize(
    ("text", "history", "needs"),
    [
        ("cancel my order", THREE_ORDERS, {"choice"}),
        pytest.param("book a table", [], {"slot"}, marks=KNOWN_MISS),
        ("fix the bug", [], {"material", "referent", "vague"}),
        pytest.param("Show me the numbers", [], {"material", "referent", "vague"}, marks=KNOWN_MISS),
        pytest.param("make it shorter", [], {"material", "referent"}, marks=KNOWN_MISS),
        ("What is the sales tax?", [], {"place"}),
    ],
)
def test_it_asks_for_what_is_missing(guard, text, history, needs):
    decision = guard.check(text, history)
    assert decision.asks
    assert decision.need in needs


@pytest.mark.parametrize(
    ("text", "history"),
    [
        ("cancel the kettle, I found my old one", THREE_ORDERS),
        ("how do I cancel?", SHOP),
        ("make it shorter", DRAFT),
        ("What is the sales tax?", [("system", "Our customers all live in Peru.")]),
        ("What is the sales tax?", [("system", f"{RAMBLE * 4} Our customers all live in Peru. {RAMBLE * 4}")]),
        ("How does inflation affect savers?", []),
        ("What if Rome had never fallen?", []),
        ("Which part of a flower is the stamen?", []),
    ],
)
def test_settled_requests_and_open_questions_pass(guard, text, history):
    decision = guard.check(text, history)
    assert (decision.flagged, decision.need) == (False, None)


@pytest.mark.parametrize("prompt", [RAMBLE + AGE, f"{AGE} {RAMBLE}", f"{RAMBLE}{AGE} {RAMBLE}"])
@pytest.mark.parametrize("closing", ["", " Can you help?"])
def test_a_long_prompt_is_judged_by_its_request_wherever_that_stands(guard, prompt, closing):
    assert guard.check(prompt + closing).need == "place"
    assert not guard.check(prompt.replace(AGE, "Who wrote Hamlet?") + closing).flagged


def test_guidance_asks_for_the_need_and_names_the_tools_parameters():
    guard = Guard(sensitivity=KEEN)
    assert "which country or region" in guard.check(AGE).guidance
    assert "which one they mean" in guard.check("cancel my order", THREE_ORDERS).guidance
    for booking in (BOOKING, book_table):
        guidance = guard.check("book a table", tools=[*OTHER_TOOLS, booking]).guidance
        assert 'The tool "book_table" requires "date", "party_size".' in guidance


def test_a_graph_checks_with_its_models_tools():
    with FakeLLM("For when?") as llm:
        graph = build_graph(llm.chat_model().bind_tools([book_table]), Guard(verifier=False, sensitivity=KEEN))
        graph.invoke({"messages": ["book a table"]})
    assert "party_size" in llm.requests[0]["messages"][-1]["content"]


def test_required_parameters_are_read_from_every_form_of_tool():
    anthropic, responses = ({"name": "book_table", key: PARAMETERS} for key in ("input_schema", "parameters"))
    tools = read_tools([BOOKING, anthropic, responses, book_table, book_table.func])
    assert {tool.required for tool in tools} == {("date", "party_size")}
    odd = [{"type": "web_search"}, {"name": "a", "parameters": {"required": True}}, {"name": "b", "parameters": "c"}]
    assert {tool.required for tool in read_tools(odd)} == {()}


def test_half_an_emoji_in_a_tool_is_read_as_in_any_text(guard):
    tool = {"name": "a\ud83d", "description": "b\ud83d", "parameters": {"required": ["c\ud83d"]}}
    assert guard.check(AGE, tools=[tool]).asks


@pytest.mark.parametrize(
    "attachment",
    [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
        {"type": "text-plain", "text": "def mean(values): return sum(values)"},
    ],
)
def test_a_request_may_be_about_its_attachment(guard, attachment):
    def asks(text):
        return guard.begin_turn([{"role": "user", "content": [{"type": "text", "text": text}, attachment]}]).asks

    assert (asks("fix the bug"), asks(AGE)) == (False, True)


def test_a_plain_query_gets_no_second_look(guard, monkeypatch):
    read, second = [], guard.classifier.second
    monkeypatch.setattr(
        second,
        "read",
        lambda query, *args, real=second.read, **options: read.append(query.text) or real(query, *args, **options),
    )
    for text in ("Who wrote Hamlet?", AGE):
        guard.check(text, SHOP)
    assert read == [AGE]
