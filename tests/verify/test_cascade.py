import pytest

from lqc_guard import CascadeVerifier, Guard, GuardError, PromptVerifier
from tests.fake_llm import Reply

QUESTION = "When was the Eiffel Tower completed?"
EV, BAD = "The Eiffel Tower was completed in 1889.", "The Eiffel Tower was completed in 1950."


@pytest.fixture
def llm(llm):
    return llm.script('["Eiffel"]')


def test_the_llm_is_called_only_without_evidence_on_plain_cases(llm, guard):
    cascade = CascadeVerifier(llm.chat_model(), guard.verifier)
    verify = Guard(verifier=cascade).verify
    assert [span.text for span in verify(QUESTION, BAD, [EV]).spans] == ["1950"]
    assert verify(QUESTION, EV, [EV]).status == "supported"
    assert verify("Hi!", "Hello! How can I help you along?").status == "supported"
    assert llm.requests == []
    assert [span.text for span in verify(QUESTION, BAD).spans] == ["Eiffel"]
    assert (cascade.verified, cascade.escalated, cascade.saved_share) == (4, 1, 0.75)


def test_the_llm_decides_where_the_local_model_is_unsure(llm, guard):
    cascade = CascadeVerifier(PromptVerifier(llm.chat_model()), guard.verifier, unsure=(0, 1))
    assert [span.text for span in Guard(verifier=cascade).verify(QUESTION, EV, [EV]).spans] == ["Eiffel"]


def test_when_the_llm_fails_local_marks_stand_and_nothing_passes(llm, guard):
    llm.script(Reply(status=500))
    verify = Guard(verifier=CascadeVerifier(llm.chat_model(), guard.verifier, unsure=(0, 1))).verify
    results = [verify(QUESTION, BAD, [EV]), verify(QUESTION, EV, [EV]), verify(QUESTION, BAD, [])]
    assert [result.status for result in results] == ["flagged", "unverified", "unverified"]
    assert all("The judge raised" in result.reason for result in results)


def test_the_llm_can_turn_a_local_mark_into_an_unchecked_fact(llm, guard):
    llm.script(f"[OUTSIDE]{BAD}[/OUTSIDE]")
    result = Guard(verifier=CascadeVerifier(llm.chat_model(), guard.verifier, unsure=(0, 1))).verify(
        QUESTION, BAD, [EV]
    )
    assert (result.status, result.spans, [span.text for span in result.unchecked]) == ("unverified", [], [BAD])


def test_the_local_model_is_the_guards_own_copy(llm, guard):
    assert CascadeVerifier(llm.chat_model()).local is guard.verifier


@pytest.mark.parametrize("options", [{"unsure": 0.5}, {"unsure": (0.8, 0.2)}, {"local": "my-model"}])
def test_bad_options_are_named(llm, options):
    with pytest.raises(GuardError, match=next(iter(options))):
        CascadeVerifier(llm.chat_model(), **options)
