"""The shipped verifier on cases that it was never trained on."""

import json

import pytest
from langchain_core.documents import Document

QUESTION = "When was the Eiffel Tower completed?"
EVIDENCE = "The Eiffel Tower was completed in 1889."
BAD = "The Eiffel Tower was completed in 1950."
OTHERS = [f"Greenhouse {n} of the botanical garden grows {n * 3} kinds of fern." for n in range(1, 501)]


def marked(verification):
    return [span.text for span in verification.spans]


@pytest.mark.parametrize(
    ("value", "expected"), [("1950", ["1950"]), ("1890", ["1890"]), ("**9999**", ["9999"]), ("1889", [])]
)
def test_only_a_changed_number_is_marked(guard, value, expected):
    result = guard.verify(QUESTION, EVIDENCE.replace("1889", value), [EVIDENCE])
    assert (result.status, marked(result)) == ("flagged" if expected else "supported", expected)


@pytest.mark.parametrize("evidence", [[" ".join([*OTHERS[:400], EVIDENCE, *OTHERS[400:]])], [*OTHERS[:9], EVIDENCE]])
def test_other_evidence_hides_nothing(guard, evidence):
    assert marked(guard.verify(QUESTION, BAD, evidence)) == ["1950"]
    assert guard.verify(QUESTION, EVIDENCE, evidence).status == "supported"


def test_any_one_passage_is_support_enough(guard):
    assert guard.verify(QUESTION, BAD, [EVIDENCE, BAD]).status == "supported"


def test_a_span_carries_its_passage_and_source(guard):
    documents = [
        Document(OTHERS[0], metadata={"source": "ferns.md"}),
        Document(EVIDENCE, metadata={"source": "tower.md"}),
    ]
    (span,) = guard.verify(QUESTION, BAD, documents).spans
    assert (span.evidence.text, span.evidence.source) == (EVIDENCE, "tower.md")


def test_offsets_count_code_points(guard):
    answer = "🗼 東京 café: the tower was completed in 1950."
    result = guard.verify(QUESTION, answer, [EVIDENCE])
    assert "1950" in answer[result.spans[-1].start : result.spans[-1].end]
    assert len(result.scores) == len(answer)


def test_the_end_of_a_long_answer_is_read(guard):
    answer = " ".join([*OTHERS[:40], BAD])
    assert "1950" in marked(guard.verify(QUESTION, answer, [*OTHERS[:40], EVIDENCE]))


@pytest.mark.parametrize(
    ("evidence", "question", "true", "false", "error"),
    [
        (
            {"ferry": "Marlin", "departs": "08:40", "seats_left": 12},
            "Any room?",
            "Twelve seats are left.",
            "Thirty seats are left.",
            "Thirty",
        ),
        (
            "Gift cards cannot be refunded.",
            "Can I get a refund?",
            "Gift cards are not refundable.",
            "Gift cards are fully refundable.",
            "fully",
        ),
        (
            EVIDENCE,
            "Wann wurde er fertig?",
            "Der Eiffelturm wurde 1889 fertiggestellt.",
            "Der Eiffelturm wurde 1912 fertiggestellt.",
            "1912",
        ),
    ],
)
def test_twins_are_told_apart(guard, evidence, question, true, false, error):
    assert guard.verify(question, true, [evidence]).status == "supported"
    assert error in " ".join(marked(guard.verify(question, false, [evidence])))


@pytest.mark.parametrize(
    "evidence", [[], None, [" "], ["---"], ["Sourdough needs flour, water, salt and a long rest."]]
)
def test_missing_or_off_topic_evidence_never_reads_as_clean(guard, evidence):
    result = guard.verify(QUESTION, BAD, evidence)
    assert (result.status, result.spans) == ("unverified", [])
    assert "evidence" in result.reason
    assert any("1950" in span.text for span in result.unchecked)


@pytest.mark.parametrize("evidence", [[], [EVIDENCE]])
@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (QUESTION, ""),
        (QUESTION, "I couldn't find that."),
        (QUESTION, "Which tower do you mean?"),
        ("Hi!", "Hello! What can I do for you?"),
        ("Show me the code", "```python\nyear = 1950\n```"),
        ("Write a haiku about rain", "Soft rain on the roof\nthe kettle hums to itself\nevening settles in"),
    ],
)
def test_an_answer_without_claims_is_not_flagged(guard, question, answer, evidence):
    result = guard.verify(question, answer, evidence)
    assert (result.status, result.spans, result.unchecked) == ("supported", [], [])
    assert json.loads(result.model_dump_json())["scores"] == [0] * len(answer)


def test_an_unclosed_fence_hides_no_claim(guard):
    assert "1950" in marked(guard.verify(QUESTION, f"```\n{BAD}", [EVIDENCE]))
