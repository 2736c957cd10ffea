import pytest
from hypothesis import given
from hypothesis import strategies as st

from lqc_guard.verify.claims import read_claims


def texts(answer):
    return [claim.text for claim in read_claims(answer).claims]


def test_markup_and_citation_marks_are_not_read():
    answer = "1. The **mill** opened in `1902` [1].\n2. See [the map](https://example.org/map)【4:0†source】."
    assert texts(answer) == ["The mill opened in 1902.", "See the map."]
    found = read_claims(answer)
    assert [(answer[slice(*at)], number) for at, number in found.citations] == [("[1]", 1)]
    assert [answer[slice(*at)] for at in found.links] == ["https://example.org/map"]


def test_a_figure_is_not_mistaken_for_its_list_number():
    answer = "1. 1 egg"
    (claim,) = read_claims(answer).claims
    assert (claim.start, claim.end) == (3, 8)


def test_an_item_is_read_under_its_lead_in_and_a_pronoun_after_its_sentence():
    claims = read_claims(
        "The mill is old. It leaks. Both wheels turn.\n\nThe tour covers:\n- the loft\n- the weir"
    ).claims
    leads = [claim.lead for claim in claims]
    assert leads[:2] + leads[-2:] == ["", "The mill is old.", "The tour covers:", "The tour covers:"]


def test_a_row_is_read_under_its_header():
    answer = "| Mill | Wheels |\n|---|---|\n| Upper | **2** |\n| Lower | 1 | spare cell |"
    found = read_claims(answer)
    assert [claim.text for claim in found.claims] == ["Mill: Upper; Wheels: 2", "Mill: Lower; Wheels: 1"]
    assert answer[slice(*found.claims[0].located(0, 11))] == "Upper"
    assert ["spare cell" in answer[slice(*at)] for at in found.unread] == [True]


@pytest.mark.parametrize("answer", ["```sh\nrm -rf build\n```", "~~~\nrm -rf build", "- ```\n  rm -rf build\n  ```"])
def test_code_is_unread(answer):
    found = read_claims(answer)
    assert not found.claims
    assert ["rm -rf build" in answer[slice(*at)] for at in found.unread] == [True]


def test_indented_prose_and_deep_quotes_hide_nothing():
    assert texts("    The mill burned down.") == ["The mill burned down."]
    deep = read_claims("> " * 200 + "The mill burned down.")
    assert deep.claims or deep.unread


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("1950.", ["1950."]),
        ("Wheels:\n\n4.", ["Wheels:", "4."]),
        ("1950. It opened then.", ["1950.", "It opened then."]),
        ("99. Upper\n100. Lower", ["Upper", "Lower"]),
        ("See [the map](https://example.org/mill). The mill is old.", ["See the map.", "The mill is old."]),
        ("![The map](https://example.org/1902) 1902 shows it.", ["The map 1902 shows it."]),
        ("| Mill | Wheels |\n|-|-|\n| Upper\\|Lower | 2 |", ["Mill: Upper|Lower; Wheels: 2"]),
    ],
)
def test_no_word_is_lost_to_markup_that_looks_like_it(answer, expected):
    assert texts(answer) == expected


def test_a_table_without_rows_is_unread():
    assert read_claims("| The mill burned | down |\n|---|---|").unread == [(0, 26)]


@given(
    st.lists(st.sampled_from(["The tide rose.", "It fell.", "\n\n# Tides\n\n", "\n- high\n", "Times:\n"]), min_size=2)
)
def test_later_text_changes_no_earlier_claim(parts):
    earlier = read_claims(" ".join(parts[:-1])).claims[:-1]
    assert read_claims(" ".join(parts)).claims[: len(earlier)] == earlier
