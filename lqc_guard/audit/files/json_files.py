"""The records of JSON Lines, and of JSON documents."""

import json
from collections.abc import Iterator
from typing import Any

from lqc_guard.audit.files.columns import Columns
from lqc_guard.audit.files.json_documents import DECODER
from lqc_guard.audit.files.opening import check_decoded
from lqc_guard.audit.files.tables import Line, Records
from lqc_guard.errors import InputError


def line_records(lines: Iterator[Line], wanted: Columns) -> Records:
    for number, line in lines:
        if line := line.lstrip("\ufeff").strip():  # Files joined end to end have byte-order marks inside.
            try:
                yield number, _record(_decoded(check_decoded(line)), wanted)
            except InputError as error:
                yield number, error


def document_records(values: Iterator[Any], wanted: Columns) -> Records:
    """Records are counted in place of lines."""
    for number, value in enumerate(values, 1):
        try:
            yield number, value if isinstance(value, InputError) else _record(value, wanted)
        except InputError as error:
            yield number, error


def _decoded(line: str) -> Any:
    try:
        return DECODER.decode(line)
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg}, character {error.colno}" if isinstance(error, json.JSONDecodeError) else "too large"
        raise InputError(f"The line is not valid JSON ({cause}); put one whole object on each line.") from error


def _record(value: Any, wanted: Columns) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if isinstance(value, str) and wanted.of_plain_text:
        return {wanted.of_plain_text: value}
    if isinstance(value, list) and "messages" in wanted.instead:
        return {"messages": value}
    raise InputError(f"The row is not a JSON object; write one with the keys {', '.join(wanted.required)}.")
