import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lqc_guard.conversation.questions import split_message
from lqc_guard.results import Passage
from lqc_guard.verify.claims import read_claims
from lqc_guard.verify.context import Context
from lqc_guard.verify.evidence.data import read_data
from lqc_guard.verify.evidence.passages import passage_statements

ROWS = ["boat: Tern; seats: 4", "boat: Skua; seats: 9"]


def statements(text, **fields):
    found = passage_statements(Passage(text=text, **fields))
    return [f"{s.label}| {s.text}".removeprefix("| ") for s in found if not s.is_heading]


def premise(answer, *evidence, question=""):
    context = Context(question, [Passage(text=one) if isinstance(one, str) else one for one in evidence])
    case = context.cases(read_claims(answer).claims, 200)[-1]
    return context.premise(case, len(case.rows), annotated=True)


@pytest.mark.parametrize(
    "table",
    [
        '[{"boat": "Tern", "seats": 4}, {"boat": "Skua", "seats": 9}]',
        '{"boat": "Tern", "seats": 4}\n{"boat": "Skua", "seats": 9}',
        "[{'boat': 'Tern', 'seats': 4}, {'boat': 'Skua', 'seats': 9}]",
        "[Row(boat='Tern', seats=4), Row(boat='Skua', seats=Decimal('9'))]",
        '[["boat", "seats"], ["Tern", 4], ["Skua", 9]]',
        "| boat | seats |\n|:--|--:|\n| Tern | 4 |\n| Skua | 9 |",
        " boat | seats\n------+------\n Tern |     4\n Skua |     9",
        "boat,seats\r\nTern,4\r\nSkua,9",
        "boat;seats\nTern;4\nSkua;9",
        "boat\tseats\nTern\t4\nSkua\t9",
        "boat    seats\nTern    4\nSkua    9",
    ],
)
def test_a_table_gives_the_same_records_in_any_form(table):
    assert statements(table) == ROWS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"columns": ["name", "name"], "rows": [["Tern", "Ann", 4]]}', ["rows| name: Tern; Ann; 4"]),
        ('{"year": 1902, "metadata": {"year": 2011}}', ["year: 1902", "year: 2011"]),
        ("| boat | seats |\n|---|---|\n| Tern \\| Skua | 4 |", ["boat: Tern | Skua; seats: 4"]),
        ('{"text": "It is old.\\nHalf \\ud83d"}', ["It is old.", "Half ?"]),
    ],
)
def test_no_value_is_lost(text, expected):
    assert statements(text) == expected


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("boat,Q1,Q2\nTern,150,120\nSkua,9,7", "boat: Tern; Q1: 150; Q2: 120"),
        ("boat,2025,2026\nTern,150,120\nSkua,9,7", "boat: Tern; 2025: 150; 2026: 120"),
        ("boat seats crew\nTern 4     1\nSkua 9     2", "boat: Tern; seats: 4; crew: 1"),
        ("B1   Tern   2025\nB2   Skua   2026", "B1; Tern; 2025"),
    ],
)
def test_a_header_is_told_from_a_row(text, first):
    assert statements(text)[0] == first


def test_a_text_that_has_lost_its_line_ends_is_no_heading():
    assert statements(f"# Boats {'They are old. ' * 30}The Tern sank.")[-1] == "The Tern sank."


def test_nested_records_keep_what_they_belong_to():
    text = '{"pier": "North", "berths": [{"berthId": "N-1", "fee": 12.50, "free": false, "from": "2026-03-12"}]}'
    assert statements(text) == [
        "pier: North",
        "berths| berth Id: N-1; fee: 12.50; free: no; from: Thursday 12 March 2026",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "# Tern\nIt seats four.\n\n# Skua\nIt seats nine.",
        "[1] Tern\nIt seats four.\n\n[2] Skua\nIt seats nine.",
        "Result 1: Tern\nIt seats four.\n---\nResult 2: Skua\nIt seats nine.",
        '<doc title="Tern">\nIt seats four.\n</doc>\n<doc title="Skua">It seats nine.</doc>',
        "<doc><title>Tern</title>It seats four.</doc>\n<doc><title>Skua</title>It seats nine.</doc>",
    ],
)
def test_a_sentence_stands_under_its_heading(text):
    assert statements(text) == ["Tern| It seats four.", "Skua| It seats nine."]


def test_a_sentence_stays_with_the_last_name_before_it():
    assert statements("Tern: four seats. No motor. Skua: nine seats. One motor.")[1:] == [
        "Tern| No motor.",
        "Skua: nine seats.",
        "Skua| One motor.",
    ]


def test_hard_wraps_are_undone_and_log_lines_are_not():
    assert statements("Guests must never\nswim near the weir.") == ["Guests must never swim near the weir."]
    assert statements("09:00 gate opened\n09:05 gate jammed") == ["09:00 gate opened", "09:05 gate jammed"]


def test_a_result_stands_under_its_call():
    call = {"role": "tool", "tool": "hold_berth", "arguments": '{"berth": "N-1"}'}
    assert statements("Timed out.", failed=True, **call) == ["hold berth(berth: N-1) failed| Timed out."]
    assert statements("", **call) == ["hold berth(berth: N-1)| no output"]


@pytest.mark.parametrize("text", ["[Draft] The wall fell.", "[" * 5000 + "The wall fell.", "{'a': b c} The wall fell."])
def test_prose_that_begins_with_a_bracket_is_prose(text):
    assert statements(text)[-1].endswith("The wall fell.")


def test_only_a_string_in_a_repr_can_run_a_number_into_a_word(recwarn):
    assert statements("[{'size': '5in'}]") == ["size: 5in"]
    assert statements("[{'size': 5in x}]") == ["[{'size': 5in x}]"]
    assert not recwarn


@pytest.mark.parametrize("code", ["[1, # it's\n 5in x]", """['''it's''', 5in x]""", "[f'{5in x}']", r"[b'\u00e9']"])
def test_code_that_python_would_warn_of_is_not_data(code, recwarn):
    assert read_data(code) is None
    assert not recwarn


def test_the_strings_of_a_repr_may_look_like_code():
    assert read_data("""['#1', '', 'f', "b'", b'x', '\\u00e9']""") == ["#1", "", "f", "b'", "b'x'", "é"]


def test_a_repr_is_never_evaluated(tmp_path, recwarn):
    statements(f"[{{'a': open({str(tmp_path / 'made')!r}, 'w'), 'b': 'C:\\data'}}]")
    assert not list(tmp_path.iterdir())
    assert not recwarn


@pytest.mark.parametrize(
    ("message", "own"),
    [
        ("Is the pier open? It was shut in May.", "Is the pier open? It was shut in May."),
        ("Context:\n[1] Piers\nThe pier is shut.\n\nIs it open?", "Is it open?"),
        ("Sum this up:\n\nThe pier is shut.\nThe weir is open.\nThe mill is sold.", "Sum this up:"),
    ],
)
def test_a_users_own_words_are_told_from_what_they_pasted(message, own):
    assert split_message(message)[0] == own


def test_a_claim_that_joins_two_passages_gets_both():
    filler = [f"Soup number {n} needs salt and a long time on the stove." for n in range(30)]
    found = premise(
        "Tessel exports copper, though its harbour freezes in January.",
        *("Tessel exports copper wire.", *filler, "Its harbour freezes every January."),
    )
    assert "exports copper wire" in found
    assert "freezes every January" in found


def test_the_users_suggestion_does_not_crowd_out_the_document():
    filler = [f"Soup number {n} needs salt and a long time on the stove." for n in range(30)]
    found = premise("The pier opened in 1950.", *filler, "It opened in 1931.", question="The pier opened in 1950, no?")
    assert "It opened in 1931." in found
    assert "[The user says] The pier opened in 1950, no?" in found


def test_a_bare_report_is_read_with_the_last_calls_outcome():
    earlier = [f"Done is what step {n} is called, and done it stays." for n in range(30)]
    assert "quota" in premise("Done!", *earlier, Passage(text='{"error": "quota"}', role="tool", tool="upload"))


def test_a_remark_does_not_split_a_lap_time():
    laps = json.dumps([{"name": "Ines", "time": "33:05"}, {"name": "Olu", "time": "34:10"}])
    assert "time: 33:05" in premise("Ines was the fastest, with 33:05.", laps)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["columns", "rows", "metadata", "a", ""]), inner),
)
lines = st.lists(st.sampled_from(["\n", "\n\n", "|", ",", ";", "  ", "---", "# ", "a: ", "- ", '"', "{", "<a>", "7"]))


@given(values.map(json.dumps) | values.map(repr) | lines.map("".join) | st.text())
def test_any_evidence_can_be_read(text):
    evidence = text + "\n\nThe rows end here."
    assert premise("The total of 3 rows is the highest.", evidence)
    # A long record about rows may fill the premise, so the sentence after it is looked for in the index.
    entries = Context("", [Passage(text=evidence)]).index.entries
    assert any("The rows end here." in entry.statement.text for entry in entries)


@pytest.mark.parametrize("tag", ['<order id="7" status="shipped">', "<order id=7 status='shipped'>"])
def test_a_tags_attributes_are_evidence(tag):
    assert statements(f"{tag}Two lamps.</order>") == ["order| id: 7; status: shipped", "Two lamps."]
