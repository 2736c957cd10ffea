"""The same conversations through every adapter, with the same verdicts expected."""

import json
import threading
from contextlib import ExitStack
from itertools import product

import pytest
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda

from lqc_guard import Guard, PromptVerifier, limits
from lqc_guard.query.guidance import AFTER_REPLY
from lqc_guard.verify.remedies import WITHHELD_NOTICE
from tests.adapters.cases import (
    ANSWER,
    ASK,
    BAD,
    CLEAR,
    EVIDENCE,
    GOOD,
    REPLY,
    TOWER,
    VAGUE,
    after_a_search,
    marked,
    system_text,
)
from tests.adapters.drivers import driver
from tests.fake_llm import FakeLLM, Reply
from tests.fake_wikipedia import FakeWikipedia, Scripted

# Sync and async share their code, so most scenarios call each adapter one way, and the central ones every way.
ROUTES = [("graph", "invoke"), ("middleware", "astream"), ("wrapped", "ainvoke"), ("proxy", "stream")]
ALL_ROUTES = [
    *product(("graph", "middleware", "wrapped"), ("invoke", "ainvoke", "stream", "astream")),
    *product(("proxy",), ("invoke", "stream")),
]


class Chat:
    def __init__(self, take_turn):
        self.take_turn, self.messages = take_turn, []

    def say(self, text, evidence=None):
        self.messages += after_a_search(text, evidence) if evidence else [{"role": "user", "content": text}]
        turn = self.take_turn(self.messages)
        self.messages.append({"role": "assistant", "content": turn.text})
        assert json.loads(json.dumps(turn.verdict, allow_nan=False)) == turn.verdict
        for span in (turn.verdict["verification"] or {}).get("spans", []):
            assert turn.text[span["start"] : span["end"]] == span["text"]
        return turn


@pytest.fixture(params=ROUTES, ids="-".join)
def start(request, llm):
    with ExitStack() as stack:

        def chat(*replies, **options):
            return Chat(stack.enter_context(driver(*request.param, Guard(**options), llm.script(*replies))))

        yield chat


every_way = pytest.mark.parametrize("start", ALL_ROUTES, ids="-".join, indirect=True)


def test_a_clear_question_reaches_the_model_unchanged(start, llm):
    text, verdict = start("Shakespeare wrote it.").say(CLEAR)
    assert (text, verdict["route"]) == ("Shakespeare wrote it.", "answer")
    assert [request["messages"] for request in llm.requests] == [[{"role": "user", "content": CLEAR}]]


@every_way
def test_the_verdict_is_the_guards_own(start, guard):
    _, verdict = start(Reply(["The Eif", "fel Tower was completed in 19", "50."])).say(TOWER, EVIDENCE)
    assert verdict["query"] == guard.check(TOWER).model_dump(mode="json")
    direct = guard.verify(TOWER, BAD, [EVIDENCE])
    assert (verdict["verification"]["status"], verdict["verification"]["scores"]) == ("flagged", direct.scores)
    assert "1950" in marked(verdict)


def test_a_vague_question_draws_one_question_from_one_call(start, llm):
    text, verdict = start(ASK).say(VAGUE)
    assert (text, verdict["route"]) == (ASK, "clarify")
    assert verdict["verification"]["spans"] == verdict["verification"]["unchecked"] == []
    assert [system_text(request) for request in llm.requests] == [verdict["query"]["guidance"]]


def test_a_reply_is_answered_with_its_question_and_a_new_topic_on_its_own(start, llm):
    chat = start(ASK, ANSWER, "Shakespeare wrote it.")
    chat.say(VAGUE)
    _, verdict = chat.say(REPLY)
    assert (verdict["route"], verdict["query"]["question"]) == ("answer", f"{VAGUE} {REPLY}")
    assert system_text(llm.requests[-1]) == AFTER_REPLY
    _, verdict = chat.say(CLEAR)
    assert (verdict["route"], verdict["query"]["question"]) == ("answer", CLEAR)
    assert system_text(llm.requests[-1]) == ""


def test_questions_are_not_endless(start, llm):
    chat = start(ASK, "Assuming the United States, it is 21.")
    turns = [chat.say(text) for text in ("What is the legal drinking age?", "I don't know", "just answer")]
    assert [turn.verdict["route"] for turn in turns] == ["clarify", "answer", "answer"]
    assert "assumption" in system_text(llm.requests[1])


def test_it_does_not_ask_for_what_it_was_told(start):
    chat = start("Noted.", ANSWER)
    chat.say("I live in Japan.")
    assert chat.say("What is the legal drinking age?").verdict["route"] == "answer"


def test_a_bare_reply_is_searched_with_its_question(start):
    searches = []
    retriever = RunnableLambda(lambda query: searches.append(query) or [Document(ANSWER)])
    chat = start("Do you mean in Japan?", ANSWER, retriever=retriever)
    chat.say(VAGUE)
    chat.say("yes")
    assert searches == [f"{VAGUE} yes"]


def test_evidence_lasts_one_turn(start):
    chat = start(GOOD, BAD)
    assert chat.say(TOWER, EVIDENCE).verdict["verification"]["status"] == "supported"
    assert chat.say(TOWER).verdict["verification"]["status"] == "unverified"


def test_offsets_count_code_points(start):
    assert "1950" in marked(start("🗼 東京 café: the tower was completed in 1950.").say(TOWER, EVIDENCE).verdict)


def test_a_refusal_or_silence_has_no_spans(start):
    for reply in ("I couldn't find that.", ""):
        text, verdict = start(reply).say(TOWER, EVIDENCE)
        assert (text, marked(verdict)) == (reply, "")


@every_way
def test_withhold_delivers_nothing_of_a_rejected_answer(start):
    chat = start(BAD, GOOD, on_flagged="withhold")
    turn = chat.say(TOWER, EVIDENCE)
    assert (turn.text, turn.verdict["verification"]["action"]) == (WITHHELD_NOTICE, "withheld")
    assert "completed in 1950" not in repr(turn)
    assert chat.say(TOWER, EVIDENCE).text == GOOD


@every_way
def test_revise_shows_the_spans_and_evidence_and_verifies_again(start, llm):
    text, verdict = start(BAD, GOOD, on_flagged="revise").say(TOWER, EVIDENCE)
    assert (text, verdict["verification"]["status"], verdict["verification"]["action"]) == (
        GOOD,
        "supported",
        "revised",
    )
    request = llm.requests[1]["messages"][-1]["content"]
    assert "1950" in request
    assert EVIDENCE in request


def test_revise_tries_once(start, llm):
    _, verdict = start(BAD, on_flagged="revise").say(TOWER, EVIDENCE)
    assert (verdict["verification"]["status"], len(llm.requests)) == ("flagged", 2)


def test_a_failed_revision_leaves_the_draft_marked(start):
    text, verdict = start(BAD, Reply(status=500), on_flagged="revise").say(TOWER, EVIDENCE)
    assert (text, verdict["verification"]["status"]) == (BAD, "flagged")


def test_shadow_mode_records_and_changes_nothing(start, llm):
    chat = start(ANSWER, BAD, shadow=True, on_flagged="withhold")
    assert chat.say(VAGUE).verdict["query"]["flagged"]
    text, verdict = chat.say(TOWER, EVIDENCE)
    assert (text, verdict["verification"]["status"]) == (BAD, "flagged")
    assert not any(map(system_text, llm.requests))


def test_a_failing_or_hanging_search_ends_the_turn_unverified(start):
    released = threading.Event()
    for search, cause in [(lambda _: 1 / 0, "ZeroDivisionError"), (lambda _: released.wait(), "time")]:
        text, verdict = start(BAD, retriever=RunnableLambda(search), retrieval_timeout=0.3).say(TOWER)
        assert (text, verdict["verification"]["status"]) == (BAD, "unverified")
        assert cause in verdict["verification"]["reason"]
    released.set()


def test_wikipedias_refusal_is_named(start):
    with FakeWikipedia().script(Scripted(b"Slow down", 429, {"Retry-After": "3000"})) as wiki:
        text, verdict = start(BAD, retriever=wiki.retriever(language="en")).say(TOWER)
    assert (text, verdict["verification"]["status"]) == (BAD, "unverified")
    assert "429" in verdict["verification"]["reason"]


def test_oversized_text_goes_through_unchecked(start):
    long_answer = "x" * (limits.ANSWER + 1)
    text, verdict = start(long_answer).say("y" * (limits.QUERY + 1))
    assert (text, verdict["query"]["checked"], verdict["verification"]["status"]) == (long_answer, False, "unverified")
    assert "limit" in verdict["query"]["reason"]
    assert "limit" in verdict["verification"]["reason"]


def test_a_judges_words_never_reach_the_user(start):
    with FakeLLM("Hmm, let me think about that.") as judge:
        text, verdict = start(BAD, verifier=PromptVerifier(judge.chat_model())).say(TOWER, EVIDENCE)
    assert judge.requests
    assert (text, verdict["verification"]["status"]) == (BAD, "unverified")


def test_a_hanging_judge_ends_the_turn_unverified(start):
    with FakeLLM(Reply(BAD, stall=600)) as judge:
        text, verdict = start(BAD, verifier=PromptVerifier(judge.chat_model(), timeout=0.1)).say(TOWER, EVIDENCE)
    assert (text, verdict["verification"]["status"]) == (BAD, "unverified")


def test_either_stage_can_be_off(start):
    text, verdict = start(ANSWER, classifier=False, verifier=False, on_flagged="withhold").say(VAGUE)
    assert (text, verdict["query"]["checked"], verdict["verification"]) == (ANSWER, False, None)
