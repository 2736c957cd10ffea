"""Cuts JSON documents of any size into their records. After one that is not valid, reading resumes at the next."""

import json
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

from lqc_guard import limits
from lqc_guard.audit.files.opening import CHARACTERS_AT_ONCE, check_decoded
from lqc_guard.errors import InputError

_LOOKAHEAD = 512
"""Characters within which a pattern below matches, or a number or an escape ends."""
_QUOTED_CHARACTERS = 40
_ENVELOPE = r'\{\s*"(?:data|runs|requests)"\s*:\s*\['
"""How Langfuse's and LangSmith's APIs, and a request for an Anthropic batch, hold their records."""
_ENVELOPE_START = re.compile(_ENVELOPE)
_ENVELOPED_DOCUMENT = re.compile(rf"\s*{_ENVELOPE}\s*\{{")
_ENVELOPE_FIELD = re.compile(r'\s*,\s*"[^"]*"\s*:\s*')
_ENVELOPE_END = re.compile(r"\s*\}")
_ARRAY_OR_LAID_OUT_OBJECT = re.compile(r"\s*(?:\[|\{[ \t]*[\r\n])")
_ARRAY_START, _ARRAY_END = re.compile(r"\[\s*"), re.compile(r"\]")
_SEPARATORS = re.compile(r"[\s,\ufeff]*")
"""A missing or a spare comma leaves no doubt. Files joined end to end have byte-order marks inside."""
_INDENT = re.compile(r"[\r\n][ \t]*\Z")
_FIRST_KEY = re.compile(r'\{\s*(?P<key>"[^"\n]{1,80}")\s*:')
_ANY_NEXT_VALUE = re.compile(r'[,\r\n][ \t]*[{"]')
_MESSAGE_KEYS = ({"role", "content"}, {"from", "value"})


def _finite(number: str) -> float | None:
    return value if math.isfinite(value := float(number)) else None


DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
"""Python writes NaN for a missing value."""


class _UnreadableError(Exception):
    """Its message goes on from "The record", and the record is still ahead."""


def is_document(head: str) -> bool:
    """Whether a file that begins so is something else than an object on each line."""
    return bool(_ARRAY_OR_LAID_OUT_OBJECT.match(head) or _ENVELOPED_DOCUMENT.match(head))


def document_values(head: str, read: Callable[[int], str]) -> Iterator[Any]:
    """Each record, or an `InputError` in its place. `read` gives so many of the characters that follow `head`."""
    window = _Window(f"\n{head}", read)  # The first record begins a line too.
    return _Splitter(window, has_envelopes=bool(_ENVELOPED_DOCUMENT.match(head))).values()


class _Window:
    """The text from one place on, of which no more is held than one record needs."""

    def __init__(self, head: str, read: Callable[[int], str]) -> None:
        self._text, self._read = head, read
        self._at = 0

    @property
    def _held(self) -> int:
        return len(self._text) - self._at

    def _extend(self) -> bool:
        """It doubles, so that a long record is decoded only a few times. False at the end of the file."""
        if more := self._read(max(self._held, CHARACTERS_AT_ONCE)):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def peek(self) -> str:
        if self._held < _LOOKAHEAD:
            self._extend()
        return self._text[self._at : self._at + _LOOKAHEAD]

    def take(self, pattern: re.Pattern[str]) -> str:
        """What the pattern matches here, if anything."""
        found = pattern.match(self.peek())
        self._at += found.end() if found else 0
        return found[0] if found else ""

    def decode(self, offset: int = 0) -> tuple[Any, int]:
        """The value that begins this far ahead, and how far ahead it ends."""
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at + offset)
            except json.JSONDecodeError as error:
                # An unterminated string is reported at its start.
                reached = len(self._text) if error.msg.startswith("Unterminated") else error.pos
                if not self._extends_past(reached):
                    raise _UnreadableError(f"is not valid JSON ({error.msg.removesuffix(' at')})") from error
            except (ValueError, RecursionError) as error:
                raise _UnreadableError("is nested too deeply, or has too long a number") from error
            else:
                if not self._extends_past(end):
                    return value, end - self._at

    def _extends_past(self, reached: int) -> bool:
        """Reads on if the window's end may have cut the decoder short."""
        if reached - self._at > limits.RECORD:
            raise _UnreadableError(f"is longer than the limit of {limits.RECORD:,} characters")
        return len(self._text) - reached < _LOOKAHEAD and self._extend()

    def take_value(self) -> tuple[Any, str]:
        """With its source."""
        value, length = self.decode()
        self._at += length
        return value, self._text[self._at - length : self._at]

    def pass_to(self, pattern: re.Pattern[str]) -> int:
        """Moves on to the next match, or else to the end of the file. Gives the number of characters passed."""
        passed = 0
        while not (found := pattern.search(self._text, self._at + 1)):
            passed += self._move_to(max(self._at, len(self._text) - _LOOKAHEAD))
            if not self._extend():
                return passed + self._move_to(len(self._text))
        return passed + self._move_to(found.start())

    def _move_to(self, place: int) -> int:
        distance, self._at = place - self._at, place
        return distance


class _Splitter:
    """Takes documents one after another: arrays of records, envelopes around such arrays, and single records."""

    def __init__(self, window: _Window, *, has_envelopes: bool) -> None:
        self._window, self._has_envelopes = window, has_envelopes
        self._is_in_array = False
        self._line_opening = ""
        """The line end, the indent and the bracket of the last record that began a line."""

    def values(self) -> Iterator[Any]:
        while True:
            separators = self._window.take(_SEPARATORS)
            if not (ahead := self._window.peek()):
                break
            if _SEPARATORS.fullmatch(ahead[0]):  # There are more of them than were looked at.
                continue
            try:
                if self._takes_brackets():
                    continue
                if ahead.startswith(("{", "[")) and (indent := _INDENT.search(separators)):
                    self._line_opening = indent[0] + ahead[0]
                yield self._record()
            except _UnreadableError as error:
                yield self._passed_over(error)
        if self._is_in_array:
            yield InputError("The file ends within its array, so records may be missing; copy it again.")

    def _takes_brackets(self) -> bool:
        """Those that open or close an array of records."""
        window = self._window
        if self._is_in_array:
            self._is_in_array = not window.take(_ARRAY_END)
            if self._has_envelopes and not self._is_in_array:
                self._take_rest_of_envelope()
            return not self._is_in_array
        if self._has_envelopes and window.take(_ENVELOPE_START):
            self._is_in_array = True
        elif (opening := _ARRAY_START.match(window.peek())) and not self._is_message_at(opening.end()):
            self._is_in_array = bool(window.take(_ARRAY_START))
        return self._is_in_array

    def _take_rest_of_envelope(self) -> None:
        while self._window.take(_ENVELOPE_FIELD):
            self._window.take_value()
        self._window.take(_ENVELOPE_END)

    def _is_message_at(self, offset: int) -> bool:
        """An array of messages is one conversation, and so one record."""
        try:
            first, _ = self._window.decode(offset)
        except _UnreadableError:
            return False
        return isinstance(first, dict) and any(keys <= first.keys() for keys in _MESSAGE_KEYS)

    def _record(self) -> Any:
        value, source = self._window.take_value()
        try:
            check_decoded(source)
        except InputError as error:
            return error
        return value

    def _passed_over(self, fault: _UnreadableError) -> InputError:
        broken = self._window.peek()
        length = self._window.pass_to(self._next_record(broken))
        if not self._window.peek():
            self._is_in_array = False  # Its end may be among what was passed over.
        return InputError(
            f"The record that begins {broken[:_QUOTED_CHARACTERS]!r} {fault}, "
            f"so {length:,} characters were not read; correct it."
        )

    def _next_record(self, broken: str) -> re.Pattern[str]:
        """Quotes and brackets no longer show where a broken record ends, so the next is known by how it begins."""
        if self._line_opening:
            return re.compile(re.escape(self._line_opening))
        if first := _FIRST_KEY.match(broken):
            return re.compile(rf",\s*\{{\s*{re.escape(first['key'])}")
        return _ANY_NEXT_VALUE
