import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lqc_guard.verify.judge.replies import read_reply
from lqc_guard.verify.judge.voting import tally

BAD = "The Eiffel Tower was completed in 1950."
TWICE = "Ada was born in 1815 and died in 1815."


def judged(reply, answer, echo=True):
    return tally(answer, [read_reply(reply, answer, echo_expected=echo)], 0.5)


def marked(reply, answer):
    return [answer[start:end] for start, end in judged(reply, answer).wrong]


@pytest.mark.parametrize(
    "reply",
    [
        "The Eiffel Tower was completed in [HAL]1950[/HAL].",
        "Sure, here it is:\nThe  Eiffel tower was completed in [hal] 1950 [/hal]",
        "<answer-0a1b>\nThe Eiffel Tower was completed in [HAL]1950[/HAL].\n</answer-0a1b>",
        "The Eiffel Tower was completed in [HAL]1950",
        "The Eiffel Tower was completed in [HAL]1889[/HAL].",
        "The year [HAL]1950[/HAL] is wrong.",
        '["1950"]',
        '{"spans": [{"before": "completed in", "text": "1950"}]}',
        '```json\n{"hallucination_spans": ["1950"]}\n```',
        '<think>Perhaps {"spans": []}?</think>[{"text": "1950", "prob": 0.9}]',
        'Perhaps {"spans": ["Eiffel"]}?</think>["1950"]',
        'I found one error: {"hallucinated_span": "1950", "indices": [3, 7]} Hope this helps!',
        '{"spans": [{"text": "1950"}, {"te',
        "1950 | Gustave Dupont",
        "- 1950",
    ],
)
def test_each_form_of_reply_is_read(reply):
    assert marked(reply, BAD) == ["1950"]


@pytest.mark.parametrize(
    "reply",
    [BAD, f"```\n{BAD}\n```", BAD.replace(" ", "\n"), "[]", '{"spans": []}', '{"hallucinated_span": null}'],
)
def test_a_plain_all_clear_is_read(reply):
    result = judged(reply, BAD)
    assert (result.wrong, result.outside, result.unjudged) == ([], [], [])


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "The answer looks correct to me.",
        "I can't help with that.",
        "The Eiffel Tower was completed in 1889.",
        "The Eiffel Tower was completed in **1950**.",
        'The Eiffel Tower was completed in "1950".',
        f"This is false: {BAD}",
        "The Eiffel Tower was",
        '["Gustave Dupont"]',
        '["completed in 1889"]',
        '{"spans": [',
        '{"spans": [{"start": 34, "end": 38}]}',
        '{"error": "overloaded", "details": []}',
        '{"hallucinated": true, "spans": []}',
        "{}",
        '{"parts": [{"spans": []}, {"spans": ["19',
        '<think>So far, {"spans": []}',
        '[{"a":' * 3000,
        "[CANNOT_JUDGE]",
    ],
    ids=lambda reply: reply[:50],
)
def test_nothing_else_clears_an_answer(reply):
    result = judged(reply, BAD)
    assert (result.wrong, result.unjudged) == ([], [(0, len(BAD))])


def test_a_judge_that_repeats_the_answer_when_asked_for_quotes_has_not_judged():
    assert judged(BAD, BAD, echo=False).unjudged


def test_json_in_the_answer_does_not_clear_it():
    assert judged('It says {"spans": []}, oddly.', f'{BAD} {{"spans": []}}').unjudged


def test_quotes_that_add_up_to_the_answer_are_not_an_echo():
    assert marked("Gregory | Lahm", "Gregory Lahm") == ["Gregory", "Lahm"]


@pytest.mark.parametrize(
    ("reply", "starts"),
    [
        ("Ada was born in 1815 and died in [HAL]1815[/HAL].", [33]),
        ("Ada was borne in 1815, and  died in [HAL]1815[/HAL]", [33]),
        ('[{"text": "1815", "before": "died in"}]', [33]),
        ('{"hallucinated_span": "1815", "indices": [30, 34]}', [33]),
        ('["died", "1815"]', [25, 33]),
        ('["1815", "1815"]', [16, 33]),
    ],
)
def test_repeats_are_told_apart(reply, starts):
    assert [start for start, _ in judged(reply, TWICE).wrong] == starts


@pytest.mark.parametrize(
    ("answer", "quote", "expected"),
    [
        ("🗼 東京 café: it opened in 1950.", "CAFE", ["café"]),
        ("İİİ stands in İzmir, they say.", "izmir", ["İzmir"]),
        ("Dieter sah die Stadt.", "Die", ["die"]),
        ("It has 400 000\nrivets in all.", "400,000 rivets", ["400 000\nrivets"]),
        ("他 出 生 于 北 京 。", "北京", ["北 京"]),
        ("It was **built by** Gustav Eifel in Paris.", "built by Gustave Eiffel", ["built by** Gustav Eifel"]),
        (
            "Rome lies on the Seine and has long been in Spain.",
            "on the Seine ... in Spain",
            ["on the Seine", "in Spain"],
        ),
        ("It opened in 1950.", "50", ["1950"]),
        ("Es tibetano. Sucedió a su padre.", "años", []),
        ("She won a silver medal.", "gold medal", []),
    ],
)
def test_inexact_quotes(answer, quote, expected):
    assert marked(json.dumps([quote]), answer) == expected


def test_an_echo_cut_short_leaves_the_rest_unjudged():
    answer = f"{BAD} It stands in Lyon."
    result = judged("The Eiffel Tower was completed in [HAL]1950[/HAL].", answer)
    assert result.wrong == [(34, 38)]
    assert [answer[start:end] for start, end in result.unjudged] == [". It stands in Lyon."]


def test_every_quote_is_read_or_else_the_rest_is_unjudged():
    answer = " ".join(f"w{number}" for number in range(600))

    def reply(count):
        lines = (json.dumps({"text": word}) for word in answer.split()[:count])
        return read_reply("\n".join(lines), answer, echo_expected=False)

    assert (len(reply(100).placements), reply(100).covered) == (100, (0, len(answer)))
    assert reply(550).covered == (0, 0)


PIECES = st.sampled_from(["[HAL]", "[/HAL]", "|", '["', '"]', "\n", " ", "ß", "İ", "e\u0301", "ﬁ", "東", "1.5", "word"])
TEXTS = st.lists(PIECES | st.text(max_size=6), min_size=1, max_size=15).map("".join).filter(bool)


@st.composite
def cases(draw):
    answer = draw(TEXTS)
    start, end = sorted(draw(st.tuples(*[st.integers(0, len(answer))] * 2)))
    quote = answer[start:end] + draw(st.text(max_size=2))
    echo = f"{answer[:start]}[HAL]{quote}[/HAL]{answer[end:]}"
    return answer, draw(st.sampled_from([echo, json.dumps([quote, answer[end:]]), f"{quote}|{answer[:start]}"]) | TEXTS)


@given(st.lists(cases(), min_size=1, max_size=3), st.booleans())
def test_any_replies_give_ordered_disjoint_ranges(drawn, echo):
    answer = drawn[0][0]
    result = tally(answer, [read_reply(reply, answer, echo_expected=echo) for _, reply in drawn], 0.5)
    edges = [edge for at in sorted(result.wrong + result.unjudged) for edge in at]
    assert result.wrong == sorted(result.wrong)
    assert edges == sorted(edges)
    assert all(0 <= start < end <= len(answer) for start, end in result.wrong)
    assert len(result.scores) == len(answer)
    assert all(0 <= score <= 1 for score in result.scores)


@given(st.lists(st.sampled_from(["in", "1815", "café", "Köln", "東", "the"]), min_size=1, max_size=12), st.data())
def test_a_faithful_echo_marks_exactly_its_word(words, data):
    at = data.draw(st.integers(0, len(words) - 1))
    start = sum(len(word) + 1 for word in words[:at])
    echo = " ".join([*words[:at], f"[HAL]{words[at]}[/HAL]", *words[at + 1 :]])
    result = judged(echo, " ".join(words))
    assert (result.wrong, result.unjudged) == ([(start, start + len(words[at]))], [])
