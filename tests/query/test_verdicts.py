"""The shipped classifier on cases that it was never trained on."""

import pytest

from lqc_guard import PAPER_GUIDANCE, Guard
from tests.query.cases import AGE, KNOWN_MISS, RAMBLE, chat


@pytest.mark.parametrize(
    "text",
    [
        *("Hi!", "Thanks, that helped", "Write a haiku about rain", "What is 17 * 3?", "Who wrote Hamlet?"),
        *("法国的首都是哪里？", "Wer schrieb den Faust?", "Who became the king of england in 1830?"),
        "when was the decimal currency system introduced in india",
        """Who is the artist that performed the song "Doomed" in the context of the album "That's the Spirit"?""",
        "What does the urethra do in the urinary system?",
    ],
)
def test_clear_queries_pass(guard, text):
    decision = guard.check(text)
    assert (decision.flagged, decision.kind, decision.guidance, decision.checked) == (False, None, None, True)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("At what age is it legal to buy alcohol?", "incomplete"),
        pytest.param("What are some popular spirits at the bar?", "ambiguous", marks=KNOWN_MISS),
        ("What does the pancreas do in the urinary system?", "false_premise"),
        ("Who is the richest person in Scandinavia at the moment?", "time_dependent"),
        ("What will people eat for breakfast in the year 2900?", "unanswerable"),
    ],
)
def test_flawed_queries_get_their_kind(guard, text, kind):
    decision = guard.check(text)
    assert (decision.kind, decision.route, decision.asks) == (kind, "clarify", kind in ("incomplete", "ambiguous"))
    assert decision.score == decision.scores[kind]


@pytest.mark.parametrize(
    "text",
    [AGE.upper(), "what is the legal drinking age", f"Hello! Kindly tell me: {AGE}", "What is teh legal drinking age?"],
)
def test_courtesy_and_slips_change_nothing(guard, text):
    assert guard.check(text).kind == "incomplete"


@pytest.mark.parametrize(
    "history",
    [
        chat("I live in Japan.", "Good to know."),
        [("system", "You help visitors to a museum in Norway.")],
        chat("I live in Japan.", "Good to know.", *["Suggest a name for a grey cat.", RAMBLE] * 20),
    ],
)
def test_context_that_names_the_place_settles_it(guard, history):
    assert guard.check(AGE, history).kind != "incomplete"


@pytest.mark.parametrize(
    "history",
    [
        chat("Hello", "How can I help?"),
        [("system", "You are a concise assistant.")],
        chat(*["Suggest a name for a grey cat.", RAMBLE] * 20),
    ],
)
def test_other_context_does_not_switch_the_guard_off(guard, history):
    assert guard.check(AGE, history).kind == "incomplete"


def test_the_papers_query_without_a_place_is_caught(guard):
    assert guard.check("when was the decimal currency system introduced").need == "place"


def test_a_query_that_lacks_both_place_and_time_is_flagged(guard):
    assert guard.check("Who served the longest term as president?").kind in ("incomplete", "time_dependent")


def test_a_follow_up_needs_its_history(guard):
    follow_up = "In which town did he go to school?"
    assert guard.check(follow_up).kind == "incomplete"
    assert not guard.check(follow_up, chat("Who wrote Hamlet?", "William Shakespeare wrote it.")).flagged


@pytest.mark.parametrize("reply", ["in Japan", "I don't know", "just answer", "the second one", "yes"])
def test_a_reply_is_answered_with_its_question(guard, reply):
    decision = guard.check(reply, chat(AGE, "Which country?"))
    assert (decision.flagged, decision.question) == (False, f"{AGE} {reply}")
    assert "assumption" in decision.guidance


def test_one_question_is_the_most_by_default(guard):
    assert not guard.check("just answer", chat(AGE, "Which country?", "I don't know", "Any idea?")).flagged
    patient = Guard(max_questions=2)
    assert patient.check("I don't know", chat(AGE, "Which country?")).asks
    assert not patient.check("just answer", chat(AGE, "Which country?", "I don't know", "Any idea?")).flagged


def test_a_new_topic_is_judged_on_its_own(guard):
    asked = chat(AGE, "Which country?")
    assert guard.check("Who wrote Hamlet?", asked).question == "Who wrote Hamlet?"
    assert guard.check("when was the decimal currency system introduced", asked).kind == "incomplete"


def test_sensitivity_trades_recall_for_false_alarms(guard):
    assert (guard.classifier.thresholds(0.9) < guard.classifier.thresholds(0.1)).all()
    borderline = guard.classifier.with_thresholds({"incomplete": guard.check(AGE).score})
    assert [Guard(classifier=borderline, sensitivity=s).check(AGE).flagged for s in (0.4, 0.6)] == [False, True]


def test_guidance_can_be_replaced():
    assert Guard(guidance={"incomplete": "Ask where."}).check(AGE).guidance == "Ask where."
    assert "verification" in Guard(guidance=PAPER_GUIDANCE).check(AGE).guidance
