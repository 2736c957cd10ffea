import gzip
import io
import json
import sys
from datetime import datetime
from decimal import Decimal

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from lqc_guard import limits
from lqc_guard.audit.files.finding import find_files
from lqc_guard.audit.files.reading import read_rows
from lqc_guard.errors import InputError, MissingExtraError

TEXTS = ["Hello, who wrote Faust?", "Où est le café; ici?"]
CSV = 'id,text\n1,"Hello, who wrote Faust?"\n2,Où est le café; ici?\n'
RECORDS = [{"id": number, "text": text} for number, text in enumerate(TEXTS, 1)]


def parquet(records):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), buffer)
    return buffer.getvalue()


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


BOOK = workbook(Notes=[["Exported today"]], Log=[["Prompts"], [], ["ID", "Query"], [1, TEXTS[0]], [], [2, TEXTS[1]]])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(content, name="a.csv", columns=("text",), **options):
        path = tmp_path_factory.getbasetemp() / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_rows(path, columns, **options))

    return read


def texts(rows):
    return [None if isinstance(row, InputError) else row["text"] for _, row in rows]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", CSV),
        *((f"{encoding}.csv", CSV.encode(encoding)) for encoding in ("utf-8-sig", "utf-16", "utf-32")),
        ("windows.CSV", CSV.replace("\n", "\r\n")),
        ("mac.csv", CSV.replace("\n", "\r")),
        ("titled.csv", f"Question\nExported today,,\n,\n\n{CSV}\n,\n"),
        ("joined.csv", CSV.replace("\n2,", "\nid,text\n2,")),
        ("semicolons.csv", 'sep=;\nID; Query \n1;Hello, who wrote Faust?\n2; "Où est le café; ici?";\n'),
        ("pipes.csv", "PROMPT|n\nHello, who wrote Faust?|1\nOù est le café; ici?"),
        ("one-column.csv", 'Text\nHello, who wrote Faust?\n"Où est le café; ici?"\n'),
        ("unicode-text.txt", "id\ttext\r\n1\tHello, who wrote Faust?\r\n2\tOù est le café; ici?\r\n".encode("utf-16")),
        ("lines.txt", "\n" + "\r\n\r\n".join(TEXTS)),
        ("objects.jsonl", '\ufeff{"Text": "Hello, who wrote Faust?"}\n\n\ufeff{"query": "Où est le café; ici?"}'),
        ("objects.log", '{"text": "Hello, who wrote Faust?"}\n"Où est le café; ici?"'),
        ("lines.json", "\n".join(map(json.dumps, RECORDS))),
        ("array.json", json.dumps(RECORDS)),
        ("array.jsonl", json.dumps(RECORDS, indent=2, ensure_ascii=False).encode("utf-16")),
        ("strings.json", json.dumps(TEXTS)),
        ("page.json", json.dumps({"data": RECORDS, "meta": {"page": 1}})),
        ("jq.jsonl", "\n".join(json.dumps(record, indent=2) for record in RECORDS)),
        ("table.parquet", parquet(RECORDS)),
        ("book.xlsx", BOOK),
    ],
    ids=lambda value: value if isinstance(value, str) and value[0].isalpha() and "\n" not in value else "",
)
def test_files_as_people_save_them(read, name, content):
    content = content.encode() if isinstance(content, str) else content
    assert texts(read(content, name)) == texts(read(gzip.compress(content), f"{name}.gz")) == TEXTS


def test_another_encoding_is_never_guessed(read):
    saved = CSV.encode("cp1252")
    assert "--encoding" in str(read(saved)[1][1])
    assert texts(read(saved, encoding="cp1252")) == TEXTS


def test_rows_have_the_number_of_their_first_line(read):
    rows = read('Title\n\nid,text\n1,"a\nb"\n\n2,c\u2028d\n3,e')
    assert [(line, row["text"]) for line, row in rows] == [(4, "a\nb"), (7, "c\u2028d"), (8, "e")]


def test_a_bad_row_costs_only_itself(read):
    assert texts(read('id,text\n1,"open\n2,b\n3,too,many\n4,"d"\n5,"open\n6,f')) == [None, "b", None, "d", None, "f"]
    lines = ['{"text": "a"}', "{", "3", '{"other": 1}', "[" * 100_000, '{"text": "b"}']
    assert texts(read("\n".join(lines), "a.jsonl")) == ["a", None, None, None, None, "b"]


LAYOUTS = {
    "one line": json.dumps,
    "compact": lambda records: json.dumps(records, separators=(",", ":")),
    "indented": lambda records: json.dumps(records, indent=2),
    "a record a line": lambda records: "[\n" + ",\n".join(map(json.dumps, records)) + "\n]",
    "envelope": lambda records: json.dumps({"data": records, "meta": {"text": "no record"}}, indent=1),
    "jq": lambda records: "\n".join(json.dumps(record, indent=2) for record in records),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("fault", ['"5" tall"', "'b'", '"C:\\dir"', '[{"cut": "sho', "[1", '{"a": 1', "1}]", "1,"])
@pytest.mark.parametrize("broken", range(3))
def test_a_broken_record_of_a_document_costs_only_itself(read, layout, fault, broken):
    records = [{"text": text, "parts": [{"a": 1}, {"b": "}, {"}], "note": text.upper()} for text in "abc"]
    rows = read(LAYOUTS[layout](records).replace(f'"{"ABC"[broken]}"', fault), "a.json")
    assert None in texts(rows)
    assert [text for text in texts(rows) if text] == [text for text in "abc" if text != "abc"[broken] or fault == "1}]"]


def test_a_document_says_what_was_not_read(read):
    [_, (number, broken), _] = read('[{"text": "a"}, {"text": b}, {"text": "c"},]', "a.json")
    assert (number, '\'{"text": b}' in str(broken), "11 characters were not read" in str(broken)) == (2, True, True)
    assert texts(read('[{"text": "a"}, {"te', "a.json")) == texts(read('[{"text": "a"}', "a.json")) == ["a", None]
    assert texts(read('[{"text": "é"}, {"text": "b"}]'.encode("cp1252"), "a.json")) == [None, "b"]


def test_a_record_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "RECORD", 10_000)
    records = [{"text": "x" * 30_000}, {"text": "b"}]
    [(_, refused), (_, row)] = read(json.dumps(records), "a.json")
    assert ("limit of 10,000" in str(refused), row) == (True, {"text": "b"})
    with pytest.raises(InputError, match="limit of 10,000"):
        read(json.dumps(records[0]), "a.jsonl")


def test_a_row_is_not_taken_for_the_header(read):
    assert texts(read(",text\n0,a\n1,question")) == ["a", "question"]
    assert texts(read("id,text\n1,a|question|b|c")) == ["a|question|b|c"]
    table = "See:\n| Question | Answer | Score |\nThat is all."
    assert texts(read(f'id,text\n1,a\n2,"{table}"')) == ["a", table]


def test_a_cell_past_the_limit_costs_only_its_row(read):
    assert texts(read(f"text\n{'x' * (2 * limits.EVIDENCE + 1)}\nb")) == [None, "b"]


def test_no_column_is_lost(read):
    [(_, row)] = read("note,Query,note,\na,b,c,d")
    assert row == {"note": "a", "Query": "b", "note (column 3)": "c", "(column 4)": "d", "text": "b"}
    [(_, row)] = read("text,a (column 4),a,a\n1,2,3,4")
    assert list(row.values()) == ["1", "2", "3", "4"]


def test_a_long_cell(read):
    assert texts(read(f"text\n{'x' * 200_000}")) == ["x" * 200_000]


@pytest.mark.parametrize(
    ("name", "content", "option", "settled"),
    [
        ("a.csv", "Nr;Frage\n1;a", "--column text=NAME", {"names": {"text": "frage"}}),
        ("b.csv", "query,prompt\nb,a", "--column text=NAME", {"names": {"text": "prompt"}}),
        ("c.csv", "a", "--format text", {"format": "text"}),
        ("a.txt", "id,text\n1,a", "--format csv", {"format": "csv"}),
        ("a.xls", "", "save it as CSV", None),
        ("a.xlsx", "text\na", "as a workbook", None),
        ("a.parquet", "text\na", "as Parquet", None),
        ("b.xlsx", workbook(Log=[["Frage"], ["a"]]), "--column text=NAME", {"names": {"text": "Frage"}}),
        ("a.csv.gz", gzip.compress(b"text\na")[:-9], "cut short", None),
        ("d.csv", "text\na".encode("utf-16")[:-1], "--encoding", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, name, content, option, settled):
    with pytest.raises(InputError, match=option):
        read(content, name)
    if settled:
        assert texts(read(content, name, **settled)) == ["a"]


def test_cells_become_json(read):
    record = {"text": "a", "at": datetime(2026, 3, 1, 9), "cost": Decimal("0.5"), "score": float("nan")}
    [(_, row)] = read(parquet([record | {"parts": [{"a": 1}, {"b": 2}]}]), "types.parquet")
    assert row == {"text": "a", "at": "2026-03-01T09:00:00", "cost": 0.5, "score": None, "parts": [{"a": 1}, {"b": 2}]}
    assert texts(read(r'["half \ude00", "b"]', "halves.json")) == ["half \ude00", "b"]


def test_every_sheet_with_the_columns_is_read(read):
    rows = read(workbook(May=[["text"], ["a_x000D_", "note"]], June=[[], ["text"], [1889]]), "months.xlsx")
    assert rows == [
        (2, {"text": "a\r", "(column 2)": "note", "lqc_sheet": "May"}),
        (3, {"text": 1889, "lqc_sheet": "June"}),
    ]


def test_a_column_may_be_a_dotted_path(read):
    path = {"names": {"text": "Call.turns.-1.said"}}
    record = {"call": {"turns": [{"said": "a"}, {"said": "b"}]}}
    cell = json.dumps(record["call"]).replace('"', '""')
    assert texts(read(f'id,call\n1,"{cell}"', **path)) == ["b"]
    assert texts(read(f'{json.dumps(record)}\n{{"call": 1}}', "a.jsonl", **path)) == ["b", None]
    assert texts(read("id,call.said\n1,c", names={"text": "call.said"})) == ["c"]


def test_a_missing_library_names_its_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(MissingExtraError, match=r"\.\[audit\]"):
        read(BOOK, "book.xlsx")


def test_folders_and_patterns_give_each_file_once_and_name_the_rest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs" / "may").mkdir(parents=True)
    for name in ("b.csv", "may/a.jsonl.gz", "notes.md", ".hidden.csv", "~$b.xlsx", "[1].json"):
        (tmp_path / "logs" / name).touch()
    (tmp_path / "logs" / "loop").symlink_to(".")
    skipped = []
    assert find_files(["logs", "logs/*.csv"], skipped.append) == ["logs/[1].json", "logs/b.csv", "logs/may/a.jsonl.gz"]
    assert [message.split()[0] for message in skipped] == ["logs/loop", "logs/notes.md"]
    assert find_files(["logs/[1].json", "logs/m*/*.gz"], print) == ["logs/[1].json", "logs/may/a.jsonl.gz"]
