"""The shipped verifier on cases that it was never trained on."""

import json

import pytest
from langchain_core.documents import Document

from lqc_guard import HiddenStateVerifier, Passage
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.verify.config import ENGLISH_PREFIX
from lqc_guard.verify.evidence.index import EvidenceIndex
from lqc_guard.verify.evidence.sections import REMEMBERED_BYTES
from lqc_guard.verify.hidden_state import Examination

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


def test_a_true_sentence_is_not_blamed_for_the_false_one_that_its_pronoun_points_to(guard):
    true = "The tower is in Paris. It was built in 1889. It is 330 metres tall."
    assert marked(guard.verify("Tell me about the tower.", true.replace("1889", "1950"), [true])) == ["1950"]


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
        (QUESTION, "Which tower do you mean?"),
        ("Hi!", "Hello! What can I do for you?"),
        ("Write a haiku about rain", "Soft rain on the roof\nthe kettle hums to itself\nevening settles in"),
    ],
)
def test_an_answer_without_claims_is_not_flagged(guard, question, answer, evidence):
    result = guard.verify(question, answer, evidence)
    assert (result.status, result.spans, result.unchecked) == ("supported", [], [])
    assert json.loads(result.model_dump_json())["scores"] == pytest.approx([0] * len(answer), abs=0.01)


def test_giving_up_is_no_claim_and_is_not_flagged_even_where_the_evidence_answers(guard):
    assert guard.verify(QUESTION, "I couldn't find that.").status == "supported"
    assert guard.verify(QUESTION, "I couldn't find that.", [EVIDENCE]).spans == []


def test_a_later_claim_changes_nothing_about_an_earlier_one(guard):
    alone = guard.verify(QUESTION, BAD, [EVIDENCE])
    followed = guard.verify(QUESTION, f"{BAD} {EVIDENCE} It has 900 lifts.", [EVIDENCE])
    assert followed.spans[: len(alone.spans)] == alone.spans
    assert followed.scores[: len(BAD)] == alone.scores


def test_a_span_says_what_is_wrong_and_why(guard):
    evidence = "Hire bikes are green. They must be back within 45 days. Helmets are free."
    result = guard.verify("How long can I keep it?", "You have 60 days to bring it back.", [evidence])
    (span,) = result.spans
    assert (span.kind, span.explanation) == ("contradicted", "The evidence gives 45 days.")
    assert span.evidence.text == "They must be back within 45 days."
    assert 0.5 <= span.score <= result.score <= 1


def test_an_invented_specific_is_unsupported(guard):
    evidence = "Hire bikes are green. They must be back within 45 days. Helmets are free."
    answer = "Helmets are free. Every hire also includes a voucher for our café."
    assert {span.kind for span in guard.verify("What is included?", answer, [evidence]).spans} == {"unsupported"}


def test_a_fact_from_outside_is_unchecked_and_the_rest_is_counted(guard):
    result = guard.verify(QUESTION, f"{EVIDENCE} Octopuses have three hearts.", [EVIDENCE])
    assert (result.status, [span.text for span in result.unchecked]) == ("unverified", ["Octopuses have three hearts."])
    assert result.reason.startswith("1 of 2 statements held.")


def test_strictness_moves_the_line_and_not_the_score(guard):
    answers = [f"The tower was {done} in 1889." for done in ("completed", "opened", "painted", "planned", "sold")]
    lax, usual, strict = (
        [guard.verifier.verify(QUESTION, answer, [Passage(text=EVIDENCE)], strictness) for answer in answers]
        for strictness in (0, 0.5, 1)
    )
    flagged = [sum(result.status == "flagged" for result in results) for results in (lax, usual, strict)]
    assert flagged == sorted(flagged)
    assert flagged[0] < flagged[-1]
    assert [result.score for result in lax] == [result.score for result in strict]


def test_english_traffic_opens_one_backbone():
    verifier = HiddenStateVerifier.from_pretrained()
    verifier.verify(QUESTION, BAD, [Passage(text=EVIDENCE)])
    assert [prefix for prefix, reader in verifier.readers.items() if reader._backbone] == [ENGLISH_PREFIX]


@pytest.mark.parametrize("answer", ["𓀀𓀁" * 150 + " in 1950.", "x" * 2000, "| " * 400, "\u200b", "9" * 400])
def test_odd_text_gets_a_score_for_each_character(guard, answer):
    assert len(guard.verify("𓀀" * 500, answer, ["𓀁" * 500, EVIDENCE]).scores) == len(answer)


def test_a_revision_rereads_only_the_claim_that_changed(guard, monkeypatch):
    read, states = [], Backbone.states
    monkeypatch.setattr(Backbone, "states", lambda *args, **rows: read.append(args[1]) or states(*args, **rows))
    examination = Examination(guard.verifier, QUESTION, [Passage(text=EVIDENCE), Passage(text=OTHERS[0])])
    assert marked(examination.verify(f"{BAD} {OTHERS[0]}", 0.5)) == ["1950"]
    assert marked(examination.verify(f"{BAD.replace('1950', '1951')} {OTHERS[0]}", 0.5)) == ["1951"]
    assert len(read) == 3


def test_a_later_turn_reuses_the_entries_of_a_passage_that_is_the_same_in_every_way():
    def entry(question, **origin):
        return EvidenceIndex(question, [Passage(text=EVIDENCE, **origin)]).entries[0]

    first = entry(QUESTION, source="tower.md")
    assert entry("And how tall is it?", source="tower.md") is first
    assert entry(QUESTION, source="secret.md").as_passage().source == "secret.md"


def test_two_copies_of_a_table_stay_two_tables():
    rows = Passage(text=json.dumps([{"part": "bolt", "count": 2}, {"part": "nut", "count": 3}]), role="tool")
    assert len({entry.statement.table for entry in EvidenceIndex("", [rows, rows]).entries}) == 2


def test_remembered_evidence_gives_way_to_newer_evidence():
    def entry(number):
        passage = Passage(text=EVIDENCE, source=f"{number}{'x' * (REMEMBERED_BYTES // 50)}")
        return EvidenceIndex("", [passage]).entries[0]

    first = entry(0)
    assert entry(0) is first
    for number in range(1, 51):
        entry(number)
    assert entry(0) is not first
