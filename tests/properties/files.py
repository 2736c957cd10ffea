"""Tables, JSON documents and logs, as files."""

import io
import json
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from lqc_guard.audit.files.json_documents import DECODER
from lqc_guard.audit.files.opening import CHARACTERS_AT_ONCE
from lqc_guard.audit.files.reading import read_rows
from lqc_guard.audit.files.writing import write_rows
from lqc_guard.audit.jobs import AuditJob
from lqc_guard.audit.logs.reader import LogReader
from lqc_guard.errors import InputError
from tests.audit.logs import BAD, EVIDENCE, QUESTION, chat, logged_verdict
from tests.audit.test_files import BOOK
from tests.audit.test_logs import LOGS
from tests.properties.parser import TRACER, of_bytes, of_data, of_text


@contextmanager
def _saved(name, content):
    with TemporaryDirectory() as folder:
        path = Path(folder) / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        yield path


def _rows(path):
    """The rows that could be read. They come in order, each once, and can be written as strict JSON."""
    read = list(read_rows(path, ["text"]))
    numbers = [number for number, _ in read]
    assert numbers == sorted(set(numbers))
    rows = [row for _, row in read if not isinstance(row, InputError)]
    json.dumps(rows, allow_nan=False)
    return rows


def _rows_of(name, content):
    with _saved(name, content) as path:
        return _rows(path)


_TABLES = ['Title\n\nid,text\n1,"a\n""b"", c"\n2,kiwi\n', "Query;n\r\na;1\r\n", '{"text": "a"}\n"b"\n', "a\nb"]
_TABLE_WORDS = [*'",;|\t\r\n\0 {}[]=', "text", "\n| text | a | b |\n", "1e999", b"\xff", b"\xef\xbb\xbf", b"\x1f\x8b"]


@of_bytes(_TABLES, _TABLE_WORDS)
def table_files(content):
    """Any bytes give rows or our error. Any text comes back from a table that we wrote."""
    for name in ("a.csv", "a.jsonl", "a.txt"):
        with suppress(InputError):
            _rows_of(name, content)

    text = content.decode(errors="replace")
    for name in ("a.csv", "a.tsv", "a.jsonl"):
        with _saved(name, "") as path:
            write_rows(path, [{"id": "1", "text": text}, {"id": "2", "text": TRACER}])
            first, second = (row["text"] for row in _rows(path))
        assert first in (text, f"'{text}")
        assert second == TRACER


_JSON = [
    '{"a": [1.5e3, -12, true, null, NaN], "b": "c\\"\\u00e9\\ud83d\\uddfc"}',
    '{"data": [{"text": "a"}, {"text": "b"}], "meta": {"page": 1}}',
    '[{"content": "a", "role": "user"}]',
]


@of_text(_JSON, [*'{}[],:"\\\n 1.e-', '"text"', '{"text": "a"}', "true", "\\u12", "1e999", "\ufeff"])
def json_documents(text):
    """A record is read as `json` reads it, wherever a chunk ends in it. A broken one does not cost its neighbours."""
    with suppress(InputError):
        _rows_of("a.json", text)

    with suppress(ValueError, RecursionError):
        value, opening = DECODER.decode(text), '[{"text": "a", "pad": "", "value": '
        for cut in range(0, len(text), max(1, len(text) // 4)):
            padded = opening.replace('""', f'"{"x" * (CHARACTERS_AT_ONCE - len(opening) - cut)}"')
            assert [row["value"] for row in _rows_of("a.json", f"{padded}{text}}}]")] == [value]

    line = text.replace("\n", " ").replace("\r", " ").replace("[", "")
    rows = _rows_of("a.json", f'[\n  {{"text": "first"}},\n  {{{line},\n  {{"text": "last"}}\n]')
    assert (rows[0]["text"], rows[-1]["text"]) == ("first", "last")


_SHEET = "xl/worksheets/sheet2.xml"
with zipfile.ZipFile(io.BytesIO(BOOK)) as _book:
    _PARTS = {name: _book.read(name) for name in _book.namelist()}
_CELLS = ['<c t="d"><v>2026-03-01</v></c>', '<c t="s"><v>99</v></c>', "<c><v>1e999</v></c>", '<row r="3"/>', "_x000D_"]


@of_bytes([_PARTS[_SHEET]], [*_CELLS, *'<>"/&9'])
def workbooks(sheet):
    """A damaged sheet gives rows or our error."""
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as book:
        for name, content in (_PARTS | {_SHEET: sheet}).items():
            book.writestr(name, content)
    with suppress(InputError):
        _rows_of("a.xlsx", saved.getvalue())


@of_data([*LOGS.values(), [logged_verdict(**chat(EVIDENCE, QUESTION, BAD))]])
def logs(records):
    """No record stops the reading or goes unmentioned, and each entry gives a row that can be written."""
    lines = [json.dumps(record) for record in ({"answer": "first"}, *records, {"answer": "last"})]
    job = AuditJob()
    with _saved("log.jsonl", "\n".join(lines)) as path:
        reader = LogReader([str(path)], job.columns({}))
        entries = list(reader)
    answers = {entry.line: getattr(entry.exchange, "answer", None) for entry in entries}
    assert (answers[1], answers[len(lines)]) == ("first", "last")
    assert len(entries) + reader.passed_over > 2 or not records
    json.dumps([job.row(entry, {}, names_file=True) for entry in entries], allow_nan=False)
