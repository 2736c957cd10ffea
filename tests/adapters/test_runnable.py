import asyncio
import threading
from operator import itemgetter

import pytest
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import (
    ConfigurableField,
    RunnableBranch,
    RunnableLambda,
    RunnableParallel,
    RunnablePassthrough,
)
from langchain_core.tools import tool
from pydantic import BaseModel

from lqc_guard import Guard, GuardError
from lqc_guard.query.guidance import AFTER_REPLY
from lqc_guard.verify.remedies import WITHHELD_NOTICE
from tests.adapters.cases import (
    ASK,
    BAD,
    CLEAR,
    EVIDENCE,
    GOOD,
    REPLY,
    TOWER,
    VAGUE,
    guidance_in,
    marked,
    system_text,
    verdict_of,
)
from tests.fake_llm import Reply
from tests.fake_wire import USAGE

RAG_PROMPT = ChatPromptTemplate([("system", "Use this: {context}"), ("user", "Question: {question}")])
PROMPT = ChatPromptTemplate([("user", "Question: {question}")])


class Shelf(BaseRetriever):
    queries: list[str]

    def _get_relevant_documents(self, query, *, run_manager):
        self.queries.append(query)
        return [Document(EVIDENCE, metadata={"source": "tower.md"})]


class Year(BaseModel):
    year: int


@pytest.fixture
def shelf():
    return Shelf(queries=[])


@pytest.fixture
def rag(shelf, model):
    context = shelf | (lambda documents: documents[0].page_content)
    return {"context": context, "question": RunnablePassthrough()} | RAG_PROMPT | model | StrOutputParser()


@pytest.fixture
def verdicts():
    return []


@pytest.fixture
def wrap(verdicts):
    return lambda chain, guard=None, **options: (guard or Guard()).wrap(chain, on_verdict=verdicts.append, **options)


def test_a_rag_chain_is_checked_on_its_question_and_documents(wrap, rag, llm, verdicts):
    llm.script(BAD)
    output = wrap(rag).invoke(TOWER)
    assert (output, type(output)) == (BAD, type(rag.invoke(TOWER)))
    assert llm.requests[0] == llm.requests[1]
    assert verdicts[0].query.question == TOWER
    assert verdicts[0].verification.spans[0].evidence.source == "tower.md"


def test_guidance_reaches_the_model_but_neither_the_retriever_nor_the_next_call(wrap, rag, shelf, llm, verdicts):
    guarded = wrap(rag)
    guarded.invoke(VAGUE)
    guarded.invoke(CLEAR)
    assert shelf.queries == [VAGUE, CLEAR]
    prompt = f"Use this: {EVIDENCE}"
    assert list(map(system_text, llm.requests)) == [f"{prompt}\n\n{verdicts[0].query.guidance}", prompt]


@pytest.mark.parametrize(
    "around",
    [
        lambda chain: chain.with_config(tags=["mine"]),
        lambda chain: chain.with_retry(),
        lambda chain: chain.with_fallbacks([chain]),
        lambda chain: RunnablePassthrough.assign(answer=chain),
        lambda chain: RunnableParallel(answer=chain, question=itemgetter("question")),
        lambda chain: RunnableBranch((lambda _: False, lambda _: "No."), chain),
        lambda chain: RunnablePassthrough.assign(question=chain | StrOutputParser()) | chain,
    ],
    ids=["config", "retry", "fallbacks", "assign", "parallel", "branch", "rewrite first"],
)
def test_guidance_finds_the_answering_model(wrap, model, llm, verdicts, around):
    wrap(around(PROMPT | model)).invoke({"question": VAGUE})
    assert guidance_in(llm.requests[-1]) == verdicts[0].query.guidance
    assert not any(map(guidance_in, llm.requests[:-1]))


def test_a_model_hidden_in_a_function_gets_guidance_through_the_input(wrap, model, llm, verdicts):
    hidden = RunnableLambda(lambda input: model.invoke(input))
    wrap(hidden).invoke(VAGUE)
    wrap(hidden).invoke([("user", VAGUE)])
    assert list(map(guidance_in, llm.requests)) == [verdicts[0].query.guidance] * 2


@pytest.mark.parametrize(
    "chain_of",
    [
        lambda prompt, model: prompt | model,
        lambda prompt, model: prompt | model.with_retry() | StrOutputParser(),
        lambda prompt, model: RunnablePassthrough.assign(answer=prompt.with_config(tags=["mine"]) | model),
        lambda prompt, model: RunnablePassthrough.assign(unused=PROMPT | model) | prompt | model,
        lambda prompt, model: (prompt | model).with_fallbacks([prompt | model]),
    ],
    ids=["plain", "retry", "assign", "rewrite first", "fallbacks"],
)
def test_the_query_is_checked_with_the_chains_system_prompt(wrap, guard, model, verdicts, chain_of):
    system = ("system", "Our {people} all live in {country}.{later}")
    prompt = ChatPromptTemplate([system, ("user", "{question}")]).partial(people=lambda: "customers")
    chain = RunnablePassthrough.assign(later=lambda _: " Be kind.") | chain_of(prompt, model)
    wrap(chain, Guard(verifier=False)).invoke({"question": VAGUE, "country": "Peru"})
    assert verdicts[0].query == guard.check(VAGUE, [("system", "Our customers all live in Peru.")])
    assert verdicts[0].query.scores != guard.check(VAGUE).scores


def test_a_system_prompt_that_cannot_be_known_early_is_left_out(wrap, guard, model, verdicts):
    priced = ChatPromptTemplate([("system", "In Peru it costs {price:.2f}."), ("user", "{question}")])
    peru = ChatPromptTemplate([("system", "Our customers all live in Peru."), ("user", "{question}")])
    for chain in (
        RunnablePassthrough.assign(price=lambda _: 2) | priced | model,
        RunnableBranch((lambda _: False, peru | model), PROMPT | model),
    ):
        wrap(chain, Guard(verifier=False)).invoke({"question": VAGUE})
    assert [verdict.query for verdict in verdicts] == [guard.check(VAGUE)] * 2


def test_a_fact_in_the_chains_own_prompt_is_evidence(wrap, model, llm):
    llm.script(BAD)
    chain = ChatPromptTemplate([("system", EVIDENCE), ("user", "{question}")]) | model
    assert "1950" in marked(verdict_of(wrap(chain).invoke({"question": TOWER})))


def test_what_the_assistant_wrote_is_not_evidence_when_a_prompt_quotes_it(wrap, model, llm, verdicts):
    llm.script(BAD)
    quoting = ChatPromptTemplate([("system", "{history}"), ("user", "{question}")]) | model
    wrap(quoting).invoke({"question": TOWER, "history": f"AI: {BAD}"})
    wrap(RunnablePassthrough.assign(history=PROMPT | model | StrOutputParser()) | quoting).invoke({"question": TOWER})
    assert [verdict.verification.status for verdict in verdicts] == ["unverified"] * 2


def test_a_tool_in_a_chain_gives_evidence(wrap, model, llm, verdicts):
    @tool
    def look_up(question: str) -> str:
        """Search."""
        return EVIDENCE

    llm.script(BAD)
    wrap(RunnablePassthrough.assign(unused=look_up) | PROMPT | model).invoke({"question": TOWER})
    assert verdicts[0].verification.spans[0].evidence.source == "look_up"


def test_text_streams_live(wrap, rag, llm, verdicts):
    gate = threading.Event()
    llm.script(Reply(BAD, gate=gate))
    pieces = []
    for piece in wrap(rag).stream(TOWER):
        pieces.append(piece)
        if piece:
            gate.set()
    assert "".join(pieces) == BAD
    assert [verdict.verification.status for verdict in verdicts] == ["flagged"]


def test_chunks_add_up_to_the_message_with_its_usage_and_verdict(wrap, model, llm):
    llm.script(GOOD)
    first, *rest = wrap(model).stream(TOWER)
    whole = sum(rest, first)
    assert (type(whole), whole.text, whole.id) == (AIMessageChunk, GOOD, first.id)
    assert whole.usage_metadata["total_tokens"] == USAGE["total_tokens"]
    assert verdict_of(whole)["query"]["question"] == TOWER


def test_a_stream_can_be_dropped(wrap, model, verdicts):
    stream = wrap(model).stream(CLEAR)
    next(stream)
    stream.close()
    assert verdicts == []


def test_a_dict_gains_the_verdict_streamed_or_not(wrap, shelf, model, llm):
    llm.script(BAD)
    answer = RAG_PROMPT | model | StrOutputParser()
    chain = wrap(RunnablePassthrough.assign(context=itemgetter("question") | shelf).assign(answer=answer))
    first, *rest = chain.stream({"question": TOWER})
    output = chain.invoke({"question": TOWER})
    assert sum(rest, first) == output
    assert set(output) == {"question", "context", "answer", "lqc_guard"}
    assert "1950" in marked(output["lqc_guard"])


@pytest.mark.parametrize(("on_flagged", "delivered"), [("withhold", WITHHELD_NOTICE), ("revise", GOOD)])
def test_a_chain_holds_a_flagged_answer(wrap, rag, llm, on_flagged, delivered):
    llm.script(BAD, GOOD)
    assert list(wrap(rag, Guard(on_flagged=on_flagged)).stream(TOWER)) == [delivered]


def test_batches_keep_their_own_evidence(wrap, model, llm):
    llm.script(GOOD)
    chain = wrap(RAG_PROMPT | model)
    inputs = [{"question": TOWER, "context": context} for context in (EVIDENCE, BAD, "")]
    for replies in (chain.batch(inputs), asyncio.run(chain.abatch(inputs))):
        assert [verdict_of(r)["verification"]["status"] for r in replies] == ["supported", "flagged", "unverified"]


def test_config_arguments_and_schemas_pass_through(wrap, model, llm, runs):
    configurable = model.configurable_fields(temperature=ConfigurableField(id="heat"))
    wrap(configurable).invoke(VAGUE, {"configurable": {"heat": 0.25}, "callbacks": [runs]}, stop=["END"])
    assert (llm.requests[0]["temperature"], llm.requests[0]["stop"]) == (0.25, ["END"])
    assert runs.names == ["lqc_guard", "lqc_guard.check", "lqc_guard.verify"]
    chain = PROMPT | configurable
    assert wrap(chain).get_input_jsonschema() == chain.get_input_jsonschema()
    assert wrap(chain).config_specs == chain.config_specs


def test_a_wrapped_model_in_a_chain(wrap, model, llm):
    llm.script(GOOD)
    pieces = list((PROMPT | wrap(model) | StrOutputParser()).stream({"question": TOWER}))
    assert "".join(pieces) == GOOD
    assert len(list(filter(None, pieces))) > 1


def test_history_is_read_from_its_key(wrap, model, llm):
    chain = ChatPromptTemplate([("placeholder", "{chat_history}"), ("user", "{input}")]) | model
    reply = wrap(chain).invoke({"input": REPLY, "chat_history": [HumanMessage(VAGUE), AIMessage(ASK)]})
    assert verdict_of(reply)["query"]["question"] == f"{VAGUE} {REPLY}"
    assert guidance_in(llm.requests[0]) == AFTER_REPLY


@pytest.mark.parametrize(("question", "checked"), [("q", True), (itemgetter("q"), True), (None, False), ("x", False)])
def test_unusual_keys_are_named_or_the_verdict_says_so(wrap, model, llm, question, checked):
    llm.script(BAD)
    chain = ChatPromptTemplate([("user", "{tone} {notes} {q}")]) | model
    input = {"q": TOWER, "tone": "Be brief.", "notes": EVIDENCE}
    verdict = verdict_of(wrap(chain, question=question, evidence="notes").invoke(input))
    assert verdict["query"]["checked"] == checked
    assert verdict["query"]["question"] == TOWER if checked else "guard.wrap" in verdict["query"]["reason"]
    assert verdict["verification"]["status"] == "flagged"


def test_an_unusual_answer_key_is_named_or_the_verdict_says_so(wrap, model, llm, verdicts):
    llm.script(BAD)
    chain, input = RunnableParallel(said=RAG_PROMPT | model), {"question": TOWER, "context": EVIDENCE}
    assert "1950" in marked(wrap(chain, answer="said").invoke(input)["lqc_guard"])
    assert set(wrap(chain).invoke(input)) == {"said"}
    assert "answer=KEY" in verdicts[1].verification.reason


def test_parsed_output_is_neither_guided_nor_verified(wrap, model, llm, verdicts):
    llm.script('{"answer": "It is 20."}')
    chain = wrap(PROMPT | model | JsonOutputParser())
    assert chain.invoke({"question": VAGUE}) == list(chain.stream({"question": VAGUE}))[-1] == {"answer": "It is 20."}
    assert not any(map(guidance_in, llm.requests))
    assert (verdicts[0].query.flagged, verdicts[0].query.guidance) == (True, None)
    assert [verdict.verification.status for verdict in verdicts] == ["unverified"] * 2


def test_structured_output_from_a_wrapped_model(wrap, model, llm, verdicts):
    llm.script('{"year": 1889}')
    assert wrap(model).with_structured_output(Year).invoke(TOWER) == Year(year=1889)
    assert verdicts[0].verification.status == "unverified"


def test_tools_bind_and_their_calls_are_skipped(wrap, model, llm):
    llm.script(Reply(tool_calls=[("Year", {"year": 1889})]))
    reply = wrap(model).bind_tools([Year]).invoke(TOWER)
    assert reply.tool_calls[0]["args"] == {"year": 1889}
    assert "only prose" in verdict_of(reply)["verification"]["reason"]


def test_what_cannot_be_wrapped_names_the_remedy(guard, model):
    with pytest.raises(GuardError, match="chat model or chain"):
        guard.wrap(print)
    with pytest.raises(GuardError, match="GuardMiddleware"):
        guard.wrap(create_agent(model))
    with pytest.raises(GuardError, match="on_verdict"):
        guard.wrap(model, on_verdict=[])
