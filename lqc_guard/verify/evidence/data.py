"""Reads JSON and Python reprs into dicts, lists and strings. Numbers stay as written, so 12.50 keeps its zero."""

import ast
import json
import re
from typing import Any

_LONGEST_REPR = 200_000
_ESCAPE = re.compile(r"""\\(?P<known>[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})?""")
_STRING_OR_OTHER_CODE = re.compile(
    r"""(?P<code>  # No repr has these, and Python may warn of them or of what they hide.
        \b\d[\w.]{0,40}?(?:and|else|for|i[fns]|not|or)  # a number that runs into a keyword
        | \# | '{3} | "{3}  # a comment, or a long string
        | \b(?i:r?[ft]|[ft]r)['"]  # a string with code in it
        | \b[bB](?P<quote>['"])(?:(?!(?P=quote))[^\\]|\\[^uU])*+\\[uU]  # bytes with a character's escape
    )
    | '(?:[^'\\]|\\.)*+'? | "(?:[^"\\]|\\.)*+"?
    """,
    re.DOTALL | re.VERBOSE,
)
_CONSTANTS = {True: "yes", False: "no", None: "null"}


def _from_python(node: ast.expr) -> Any:
    match node:
        case ast.Dict(keys=keys, values=values):
            return {str(_from_python(key)): _from_python(value) for key, value in zip(keys, values) if key}
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return [_from_python(item) for item in items]
        case ast.Call(args=[], keywords=keywords):  # a dataclass, a Document, a row
            return {keyword.arg or "": _from_python(keyword.value) for keyword in keywords}
        case ast.Call(args=[only], keywords=[]):  # Decimal("1.50")
            return _from_python(only)
        case ast.Call(func=ast.Attribute(attr="date" | "datetime"), args=[year, month, day, *clock]):
            date = "-".join(ast.unparse(part).zfill(2) for part in (year, month, day))
            return f"{date} {':'.join(ast.unparse(part).zfill(2) for part in clock[:2])}".strip()
        case ast.Constant(value=str() | bool() | None as value):
            return value
    return ast.unparse(node)


def _from_repr(text: str) -> Any:
    """Python would warn of "5in" outside a string, and of an unknown escape, such as that in a Windows path.

    Silencing its warnings instead is not safe on the worker threads that read evidence.
    """
    if any(token["code"] for token in _STRING_OR_OTHER_CODE.finditer(text)):
        return None
    escaped = _ESCAPE.sub(lambda escape: escape[0] if escape["known"] else "\\\\", text)
    return _from_python(ast.parse(escaped, mode="eval").body)


def _from_json_or_repr(text: str) -> Any:
    try:
        return json.loads(text, parse_float=str, parse_int=str, parse_constant=str, strict=False)
    except ValueError:
        return _from_repr(text) if len(text) <= _LONGEST_REPR else None


def read_data(text: str) -> dict[str, Any] | list[Any] | None:
    """The data that the whole text spells, if it does. Nothing is evaluated."""
    try:
        data = _from_json_or_repr(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return data if isinstance(data, dict | list) else None


def is_plain(value: Any) -> bool:
    """Whether it can be written as one cell."""
    if isinstance(value, list):
        return not any(isinstance(item, dict | list) for item in value)
    return not (isinstance(value, dict) and value)


def cell(value: Any) -> str:
    if isinstance(value, list | dict):
        return ", ".join(map(cell, value)) or "none"
    text = value if isinstance(value, str) else _CONSTANTS[value]
    return text.encode(errors="replace").decode()  # JSON can escape a lone surrogate.
