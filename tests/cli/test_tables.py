import pytest
from hypothesis import given
from hypothesis import strategies as st

from lqc_guard.cli.tables import read_rows
from lqc_guard.errors import InputError

TEXTS = ["Hello, who wrote Faust?", "Où est le café; ici?"]
CSV = 'id,text\n1,"Hello, who wrote Faust?"\n2,Où est le café; ici?\n'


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
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_files_as_people_save_them(read, name, content):
    assert texts(read(content, name)) == TEXTS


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


def test_no_column_is_lost(read):
    [(_, row)] = read("note,Query,note,\na,b,c,d")
    assert row.as_written == {"note": "a", "Query": "b", "note (column 3)": "c", "(column 4)": "d"}


def test_a_long_cell(read):
    assert texts(read(f"text\n{'x' * 200_000}")) == ["x" * 200_000]


@pytest.mark.parametrize(
    ("name", "content", "option", "settled"),
    [
        ("a.csv", "Nr;Frage\n1;a", "--column text=NAME", {"names": {"text": "frage"}}),
        ("b.csv", "query,prompt\nb,a", "--column text=NAME", {"names": {"text": "prompt"}}),
        ("c.csv", "a", "--format text", {"format": "text"}),
        ("a.txt", "id,text\n1,a", "--format csv", {"format": "csv"}),
        ("a.json", '[{"text": "a"}]', "JSON Lines", None),
        ("d.csv", "text\na".encode("utf-16")[:-1], "--encoding", None),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, name, content, option, settled):
    with pytest.raises(InputError, match=option):
        read(content, name)
    if settled:
        assert texts(read(content, name, **settled)) == ["a"]


@given(st.lists(st.sampled_from([*b'",;\t\r\n\x00\xff {}[a'])), st.sampled_from(["f.csv", "f.jsonl", "f.txt"]))
def test_any_bytes_give_rows_or_an_input_error(read, content, name):
    for start in (b"", b"id,text\n"):
        try:
            lines = [line for line, _ in read(start + bytes(content), name)]
        except InputError:
            continue
        assert lines == sorted(set(lines))
