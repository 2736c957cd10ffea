"""Exact reasoning, with no model: how each value of a claim stands with its evidence."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lqc_guard.results import Passage
from lqc_guard.verify.claims import read_claims
from lqc_guard.verify.context import Context
from lqc_guard.verify.explanations import explain
from lqc_guard.verify.values.reading import find_values

PARCELS = "id,kg,state\nP-a,12,sent\nP-b,31,sent\nP-c,58,held\nP-d,140,sent"


def read(answer, evidence, question=""):
    context = Context(question, [Passage(text=evidence)])
    return context, context.cases(read_claims(answer).claims, 600)[-1]


def standing(value, evidence, frame="It comes to {}.", question=""):
    return read(frame.format(value), evidence, question)[1].grounding.findings[-1].standing


@pytest.mark.parametrize(
    ("text", "language", "amount", "unit"),
    [
        ("1,204.5", "en", 1204.5, ""),
        ("1.204,50 €", "de", 1204.5, "money"),
        ("1 204,50 €", "fr", 1204.5, "money"),
        ("₹1,20,000", "hi", 120_000, "money"),
        ("3万円", "ja", 30_000, "money"),
        ("$1.2M", "en", 1_200_000, "money"),
        ("2,5 Millionen", "de", 2_500_000, ""),
        ("-$40", "en", -40, "money"),
        ("−7 °C", "en", -7, "celsius"),
        ("35 cents", "en", 0.35, "money"),
        ("forty-two days", "en", 42, "day"),
        ("treinta minutos", "es", 30, "minute"),
        ("十二", "zh", 12, ""),
        ("an hour and 5 minutes", "en", 65, "minute"),
        ("3/4 mile", "en", 0.75, "mile"),
        ("2½ hours", "en", 2.5, "hour"),
        ("£16.5m", "en", 16_500_000, "money"),
        ("16.5m", "en", 16.5, "meter"),
    ],
)
def test_numbers_are_read(text, language, amount, unit):
    (value,) = find_values(text, language)
    assert (value.amounts[0], value.unit) == (pytest.approx(amount), unit)


@pytest.mark.parametrize("text", ["order A-1051", "version 3.4.10", "you may go", "she sat down", "B12"])
def test_names_and_words_are_not_values(text):
    assert find_values(text, "en") == []


@pytest.mark.parametrize(
    ("text", "days"), [("00/01/1900", [(1900, 1, 0)]), ("01/00/1900", [(1900, 1, 0)]), ("00.00.1900", [])]
)
def test_a_zero_in_a_date_is_an_unknown_day(text, days):
    assert [day for value in find_values(text, "en") for day in value.days] == days


def test_a_dash_in_a_range_is_no_sign():
    assert [(value.amounts[0], value.unit) for value in find_values("55-60 minutes", "en")] == [
        (55, "minute"),
        (60, "minute"),
    ]


@pytest.mark.parametrize(
    ("evidence", "right", "wrong"),
    [
        ('{"share": 0.34}', "34%", "3.4%"),
        ('{"water_c": 17}', "17°C", "17°F"),
        ('{"price_cents": 4250}', "$42.50", "$425"),
        ('{"on": "2027-05-09"}', "May 9", "May 19"),
        ('{"on": "2027-05-09"}', "Sunday", "Monday"),
        ('{"at": "2027-05-09T16:45:00"}', "4:45 PM", "4:45 AM"),
        ('{"riders_thousands": 365}', "365,000", "36,500"),
        ('{"per_extra_km": 0.3}', "30 cents", "3 cents"),
        ('{"days_in_month": 30}', "30 days", "30 months"),
        ("The walk takes 90 minutes.", "1.5 hours", "90 hours"),
        ("The cable is 2.5 km long.", "2,500 metres", "250 metres"),
    ],
)
def test_a_value_is_stated_in_any_form(evidence, right, wrong):
    assert standing(right, evidence) == "stated"
    assert standing(wrong, evidence) == "missing"


@pytest.mark.parametrize(
    ("frame", "right", "wrong"),
    [
        ("Der Termin ist jetzt am {} und bleibt so.", "9. Mai", "9. Juni"),
        ("La cita queda fijada para el {} sin cambios.", "9 de mayo de 2027", "9 de mayo de 2028"),
        ("ご予約は{}でございます。", "5月9日", "9月5日"),
    ],
)
def test_dates_match_across_languages(frame, right, wrong):
    assert [standing(date, '{"on": "2027-05-09"}', frame) for date in (right, wrong)] == ["stated", "missing"]


def test_a_word_can_give_the_sign():
    frames = ("Output fell by {}.", "Output rose by {}.")
    assert [standing("0.6%", "Output changed by -0.6%.", frame) for frame in frames] == ["stated", "conflicting"]


@pytest.mark.parametrize(
    ("evidence", "answer", "explanation"),
    [
        ("The ferry route is 26 km long.", "The route is 26 miles long.", "The evidence gives 26 km."),
        ("Links expire after 20 minutes.", "A link lasts 20 hours.", "The evidence gives 20 minutes."),
    ],
)
def test_a_figure_with_another_unit_is_a_near_miss(evidence, answer, explanation):
    context, case = read(answer, evidence)
    assert case.grounding.findings[0].near_miss == 1
    assert explain(context, case, (0, len(answer))).text == explanation


def test_a_converted_figure_and_one_that_measures_something_else_are_no_near_miss():
    assert standing("about 16 miles", "The ferry route is 26 km long.") == "rounded"
    assert not read("It takes 26 minutes.", "The ferry route is 26 km long.")[1].grounding.findings[0].near_miss


def test_a_duration_far_from_the_only_interval_is_read_beside_it():
    (finding,) = read("The trip takes nine hours.", '{"dep": "07:10", "arr": "08:00"}')[1].grounding.findings
    assert (finding.standing, finding.note) == ("missing", "from dep 07:10 to arr 08:00 is 50 minutes")


@pytest.mark.parametrize(
    ("value", "evidence"),
    [("five hours", '{"dep": "07:10", "arr": "09:40"}'), ("nine nights", '{"in": "2026-05-03", "out": "2026-05-07"}')],
)
def test_an_interval_is_not_counted_twice(value, evidence):
    assert standing(value, evidence, "It lasts {}.") == "missing"


def test_rounding_is_allowed_but_not_of_years():
    assert standing("about 4,800", "It holds 4,812 books.") == "rounded"
    assert standing("about 1930", "It opened in 1931.") == "missing"


@pytest.mark.parametrize(
    ("evidence", "question", "right", "wrong"),
    [
        ("The deposit was $240.00. A $17.35 charge applies.", "", "$222.65", "$223.65"),
        ("A berth costs $47 a night.", "How much for 13 nights?", "$611", "$601"),
        ("The sail costs $860, and members get 15% off.", "", "$731", "$741"),
        ("Visitors went from 640 to 784.", "", "22.5%", "32.5%"),
        ('{"from": "09:10", "to": "10:35"}', "", "85 minutes", "two hours"),
        ('{"out": "2027-05-09", "back": "2027-06-02"}', "", "24 days", "34 days"),
        ("It was sent on 9 May 2027, and takes 12 days.", "", "May 21", "May 23"),
        ("It starts at 09:10 and lasts 45 minutes.", "", "9:55", "10:05"),
        (PARCELS, "", "241 kg", "251 kg"),
        (PARCELS, "", "4 parcels", "5 parcels"),
    ],
)
def test_a_value_is_worked_out(evidence, question, right, wrong):
    assert [standing(value, evidence, question=question) for value in (right, wrong)] == ["derived", "missing"]


BERTHS = "boat,nights,price\nTern,4,$35\nSkua,9,$52\nAuk,6,$41"


@pytest.mark.parametrize(
    ("frame", "evidence", "question", "right", "wrong"),
    [
        ("You have {} left before the limit.", PARCELS, "The van takes 300 kg. What is left?", "59 kg", "69 kg"),
        ("The berths bring in {} altogether.", BERTHS, "What do they pay in all?", "$854", "$864"),
        ("Support is up {} points.", "Support was 27% in spring. Support is 34% in autumn.", "", "7", "9"),
    ],
)
def test_totals_and_shares_go_into_further_steps(frame, evidence, question, right, wrong):
    assert [standing(value, evidence, frame, question) for value in (right, wrong)] == ["derived", "missing"]


def test_the_words_of_a_claim_say_which_calculation_it_means():
    def finding(frame):
        evidence = "The oak table costs $640. The pine table costs $150."
        return read(frame, evidence)[1].grounding.findings[-1]

    assert finding("The oak table costs $490 more than the pine one.").standing == "derived"
    assert finding("Both tables together come to $590 in total.").note == "$640 + $150 is 790"
    assert finding("The oak table costs $590 more than the pine one.").note == "$640 − $150 is 490"


@pytest.mark.parametrize(
    ("answer", "evidence", "marked", "why"),
    [
        ("Keep it at 8 °C.", "Keep it at -8 °C.", "8", "The evidence gives -8 °C."),
        ("Return it within 60 days.", "Return it within 45 days, for $4.", "60", "The evidence gives 45 days."),
        ("It is on Monday, May 9.", '{"on": "2027-05-09"}', "Monday", "9 May 2027 is a Sunday."),
        (
            "You get $223.65 back.",
            "The deposit was $240.00. A $17.35 charge applies.",
            "223.65",
            "By the evidence, $240.00 − $17.35 is 222.65.",
        ),
        ("It is 14 m or so.", "The masts are 9 m and 22 m.", "or", None),
    ],
)
def test_a_wrong_value_is_explained(answer, evidence, marked, why):
    start = answer.index(marked)
    assert explain(*read(answer, evidence), (start, start + len(marked))).text == why


def test_a_comparison_is_given_its_ranks():
    context, case = read("P-c is the heaviest.", PARCELS)
    premise = context.premise(case, len(case.rows), annotated=True)
    assert "kg: 140 (highest)" in premise
    assert "kg: 58 (second highest)" in premise


FRAGMENTS = [
    "0",
    "9" * 30,
    "31",
    "2027",
    "0000",
    ".",
    ",",
    ":",
    "/",
    "-",
    " ",
    "%",
    "$",
    "May",
    "月",
    "日",
    "pm",
    "٣",
    "²",
]
value_soup = st.lists(st.sampled_from([*FRAGMENTS, " days", " years", "Monday", "İ", "ſ", "K"])).map("".join)


@given(value_soup, value_soup, st.sampled_from(["en", "de", "ja", "tr", "xx"]))
def test_any_text_can_be_read_for_values(claim, evidence, language):
    found = find_values(claim, language)
    assert all(claim[value.start : value.end] == value.text for value in found)
    assert all(first.end <= second.start for first, second in pairwise(found))
    context, case = read(f"Most {claim}", evidence)
    context.premise(case, len(case.rows), annotated=True)
    explain(context, case, (0, len(case.claim.text)))
