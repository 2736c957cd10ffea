"""Holds, on disk, the records whose meaning depends on others that may come later or in another file."""

import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lqc_guard.errors import InputError

_TABLES = """
    CREATE TABLE waiting (kind TEXT, key TEXT, folder TEXT, item TEXT);
    CREATE INDEX by_key ON waiting (kind, key, folder);
    CREATE TABLE called (trace TEXT PRIMARY KEY);
"""


class Located(NamedTuple):
    """A row, and the record that it comes from."""

    file: str
    line: int | None
    record: dict[str, Any]
    row: dict[str, Any]


class Waiting:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # A temporary file, which goes when it is closed.
        self._database.executescript(_TABLES)

    def close(self) -> None:
        self._database.close()

    def add(self, kind: str, key: str, item: Located) -> None:
        """`kind` is "request" or "response", with a custom id as the key, or "trace", with its id."""
        values = kind, ascii(key), _folder(item), json.dumps(item)
        self._database.execute("INSERT INTO waiting VALUES (?, ?, ?, ?)", values)

    def note_model_call(self, trace: str) -> None:
        self._database.execute("INSERT OR IGNORE INTO called VALUES (?)", [ascii(trace)])

    def traces_without_model_calls(self) -> Iterator[Located]:
        """Each once, though Langfuse exports both a trace and its outermost observation."""
        first_of_each = "SELECT min(rowid) FROM waiting WHERE kind = 'trace' GROUP BY key"
        return self._items(f"rowid IN ({first_of_each}) AND key NOT IN (SELECT trace FROM called)")

    def responses(self) -> Iterator[Located]:
        return self._items("kind = 'response'")

    def unanswered_requests(self) -> Iterator[Located]:
        return self._items("kind = 'request' AND key NOT IN (SELECT key FROM waiting WHERE kind = 'response')")

    def request_for(self, custom_id: str, response: Located) -> Located | None:
        """Batches often reuse ids, so the request is the only one in the response's folder, or else of all."""
        same_id, key = "kind = 'request' AND key = ?", ascii(custom_id)
        for requests in (self._items(f"{same_id} AND folder = ?", key, _folder(response)), self._items(same_id, key)):
            if not (first := next(requests, None)):
                continue
            if any(other.row != first.row for other in requests):
                raise InputError(
                    f"Several requests have the custom_id {custom_id!r:.80}; "
                    "put each batch's files in a folder of its own."
                )
            return first
        return None

    def _items(self, condition: str, *values: str) -> Iterator[Located]:
        for (item,) in self._database.execute(f"SELECT item FROM waiting WHERE {condition} ORDER BY rowid", values):
            yield Located(*json.loads(item))


def _folder(item: Located) -> str:
    return ascii(str(Path(item.file).parent))
