import asyncio
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage

from lqc_guard import Guard, GuardError, limits
from lqc_guard.conversation.tools import read_tools
from lqc_guard.query.guidance import DEFAULT_GUIDANCE, guidance_for
from lqc_guard.verify import hidden_state

AGE = "What is the legal drinking age?"
QUESTION = "When was the Eiffel Tower completed?"
EVIDENCE = "The Eiffel Tower was completed in 1889."
BAD = "The Eiffel Tower was completed in 1950."
any_text = st.text(st.characters(), max_size=40)


def nested(depth):
    data = {}
    for _ in range(depth):
        data = {"next": data}
    return data


@pytest.mark.parametrize("text", ["", " \n\t"])
def test_an_empty_query_is_not_flagged_and_says_so(guard, text):
    decision = guard.check(text)
    assert (decision.flagged, decision.checked) == (False, False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda guard: guard.check(None), "query is of type NoneType"),
        (lambda guard: guard.check(b"hi"), "bytes"),
        (lambda guard: guard.check("hi", "earlier"), "history is of type str"),
        (lambda guard: guard.check("hi", ["earlier"]), "has no role"),
        (lambda guard: guard.check_batch("hi"), "pass a list"),
        (lambda guard: guard.verify("q", 3), "answer is of type int"),
        (lambda guard: guard.verify("q", "a", [3]), "evidence is of type int"),
        (lambda guard: guard.verify_batch(["q"], ["a", "b"]), "1 questions, 2 answers"),
        (lambda guard: Guard(sensitivity=2), "sensitivity=2"),
        (lambda guard: Guard(strictness=-1), "strictness=-1"),
        (lambda guard: Guard(on_flagged="hide"), "on_flagged"),
        (lambda guard: Guard(on_unverified="revise"), "on_unverified"),
        (lambda guard: Guard(verifier=False, on_unverified="withhold"), "pass a verifier"),
        (lambda guard: guard.check("hi", tools=[3]), "tool of type int"),
        (lambda guard: guard.verify("q", "a", [nested(100_000)]), "nested too deeply"),
        (lambda guard: guard.review([]), "add the answer"),
        (lambda guard: guard.review([("user", "hi")]), "add the answer"),
        (lambda guard: Guard(classifier="folder"), "from_pretrained"),
        (lambda guard: Guard(guidance={"vague": "Ask."}), "guidance"),
        (lambda guard: Guard(guidance=["incomplete"]), "pass a dict"),
        (lambda guard: Guard(guidance={"incomplete": None}), "pass a string for each kind"),
        (lambda guard: Guard(retrieval_timeout=float("inf")), "retrieval_timeout=inf"),
    ],
)
def test_bad_input_is_named(guard, call, message):
    with pytest.raises(GuardError, match=message):
        call(guard)


def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time():
    code = """
import resource
from lqc_guard import Guard, GuardError
guard, huge = Guard(), "word " * 20_000_000
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + 50_000_000,) * 2)
calls = [(guard.check, huge), (guard.check, "q", [("user", huge)])]
calls += [(guard.verify, "q", huge), (guard.verify, "q", "a", [huge])]
for call, *arguments in calls:
    try:
        call(*arguments)
    except GuardError as error:
        print(error.what)
"""
    if sys.platform != "linux":
        pytest.skip("the cap is set through /proc")
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert output.split() == ["query", "history", "answer", "evidence"]


def test_a_turn_past_a_limit_goes_on_unchecked(guard):
    decision = guard.begin_turn([("user", "x" * (limits.QUERY + 1))])
    assert (decision.checked, "limit" in decision.reason) == (False, True)
    answer = "x" * (limits.ANSWER + 1)
    text, verdict = guard.finish_turn(decision, answer, [EVIDENCE])
    assert (text, verdict.verification.status) == (answer, "unverified")


def test_a_loop_of_your_own_revises_against_its_messages():
    async def arevise(request):
        return EVIDENCE

    guard, messages = Guard(on_flagged="revise"), [("system", EVIDENCE), ("user", QUESTION)]
    decision = guard.begin_turn(messages)
    text, verdict = delivery = guard.finish_turn(decision, BAD, revise=lambda request: EVIDENCE, messages=messages)
    assert (text, verdict.verification.action) == (EVIDENCE, "revised")
    assert asyncio.run(guard.afinish_turn(decision, BAD, revise=arevise, messages=messages)) == delivery
    assert guard.finish_turn(decision, BAD, revise=lambda request: 1 / 0, messages=messages).text == BAD


def test_a_review_marks_and_changes_nothing():
    guard = Guard(on_flagged="withhold")
    messages = [("system", EVIDENCE), ("user", QUESTION), ("assistant", BAD)]
    verdict = guard.review(messages)
    assert (verdict.query.question, verdict.verification.action) == (QUESTION, None)
    assert "1950" in verdict.verification.spans[0].text
    assert asyncio.run(guard.areview(messages)) == verdict


def test_guidance_names_the_parameters_of_the_likeliest_tool_alone():
    required = {"book_table": ["date"], "order_taxi": ["address"], "get_menu": []}
    table, taxi, menu = read_tools({"name": name, "parameters": {"required": own}} for name, own in required.items())
    guidance = guidance_for(DEFAULT_GUIDANCE["incomplete"], "slot", [table, taxi])
    assert 'The tool "book_table" requires "date".' in guidance
    assert "taxi" not in guidance
    assert "requires" not in guidance_for(DEFAULT_GUIDANCE["incomplete"], "slot", [menu, taxi])


def test_strictness_is_passed_to_the_verifier(monkeypatch):
    seen, conclude = [], hidden_state.conclude
    monkeypatch.setattr(hidden_state, "conclude", lambda *arguments: seen.append(arguments[-1]) or conclude(*arguments))
    Guard(strictness=0.9).verify(QUESTION, BAD, [EVIDENCE])
    assert seen == [0.9]


def test_every_form_of_history_is_read_alike(guard):
    forms = [
        [
            HumanMessage([{"type": "text", "text": "I live in Japan."}, {"type": "image", "url": "x"}]),
            AIMessage("Noted."),
        ],
        [{"role": "user", "content": "I live in Japan."}, {"role": "assistant", "content": "Noted."}],
        [("human", "I live in Japan."), ("tool", "42"), ("ai", "Noted.")],
    ]
    first, *others = (guard.check(AGE, history) for history in forms)
    assert others == [first, first]
    assert first != guard.check(AGE)


def test_a_stage_that_is_off_never_reads_as_clean():
    guard = Guard(classifier=False, verifier=False)
    assert not guard.check(AGE).checked
    assert guard.verify(QUESTION, BAD, [EVIDENCE]).status == "unverified"


@settings(max_examples=25)
@given(any_text, any_text, st.lists(any_text, max_size=2))
@example("\ud800", "a😀e\u0301z \ud83d İ 1950", [EVIDENCE])
@example("ﷺ" * 150, "ﷺ" * 40, ["ﷺ" * 100])
def test_spans_are_ordered_disjoint_slices(guard, question, answer, evidence):
    result = guard.verify(question, answer, evidence)
    as_read = re.sub("[\ud800-\udfff]", "\ufffd", answer)  # JSON cannot carry a lone surrogate.
    assert len(result.scores) == len(answer)
    assert all(0 <= score <= 1 for score in result.scores)
    assert (result.status == "flagged") == bool(result.spans)
    for spans in (result.spans, result.unchecked):
        edges = [edge for span in spans for edge in (span.start, span.end)]
        assert edges == sorted(edges)
        for span in spans:
            assert span.text and span.text == as_read[span.start : span.end]
    result.model_dump_json()


@settings(max_examples=15)
@given(st.lists(any_text | st.just(AGE), max_size=4))
def test_batch_async_and_single_checks_agree(guard, texts):
    singles = [guard.check(text) for text in texts]
    assert guard.check_batch(texts) == singles
    assert [asyncio.run(guard.acheck(text)) for text in texts] == singles


def test_batch_async_threaded_and_single_verifications_agree(guard):
    answers = [BAD, EVIDENCE, f"{EVIDENCE} It is made of marble. {BAD}", "1950"] * 2
    verify = lambda answer: guard.verify(QUESTION, answer, [EVIDENCE])  # noqa: E731
    singles = list(map(verify, answers))
    assert guard.verify_batch([QUESTION] * 8, answers, [[EVIDENCE]] * 8) == singles
    assert asyncio.run(guard.averify(QUESTION, BAD, [EVIDENCE])) == singles[0]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(verify, answers)) == singles
