import pytest
from hypothesis import given
from hypothesis import strategies as st

from lqc_guard.text import chunks, sentences, word_list


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Lee met J. R. Hall in the U.S. Senate.", "It cost 3.5 million."],
        ["Er kam am 3. Mai zurück.", "Dann ging er."],
        ["It costs $53.", "Pay by June 30.", "You are on 3.9.", "We leave at 11:15.", "Good."],
        ["Montag, 4. Juni ist sein 80. Geburtstag.", "Er bleibt vom 3.–5. Mai.", "Steps: 1. Open it."],
        ["它在巴黎。", "它很高！"],
        ["we left early.", "why was that?", "who can say"],
    ],
)
def test_sentences(expected):
    text = " ".join(expected)
    assert [text[start:end] for start, end in sentences(text, 200)] == expected


@given(st.text(), st.integers(3, 40))
def test_sentences_lose_nothing_and_keep_to_the_limit(text, longest):
    pieces = [text[start:end] for start, end in sentences(text, longest)]
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(len(piece) <= longest for piece in pieces)


def test_chunks_hold_as_many_whole_sentences_as_fit():
    text = "One is here. Two is here. Three is here.\nFour."
    found = [text[start:end] for start, end in chunks(text, 25)]
    assert found == ["One is here. Two is here.", "Three is here.\nFour."]


def test_words_keep_numbers_whole_and_split_unspaced_scripts():
    assert word_list("1,204.5 kg at 08:40, 東京 café") == ["1,204.5", "kg", "at", "08:40", "東", "京", "café"]
