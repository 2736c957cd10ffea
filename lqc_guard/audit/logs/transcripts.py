"""Gathers the cells of one row into one conversation."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lqc_guard import limits
from lqc_guard.audit.files.cells import first_at, is_blank, parsed, text_of
from lqc_guard.audit.logs.bodies import Body, replies_in, request_in
from lqc_guard.audit.logs.messages import Message, assistant_message, deepeval_tool_calls, messages_in, user_message
from lqc_guard.errors import InputError

Row = Mapping[str, Any]
"""Cells under the names of the commands' columns. A question or an answer may be a whole request or response."""

RESPONSE_MARKS = ("choices", "stop_reason")
"""A record with one of these is itself a response, of OpenAI's or of Anthropic's."""


class Transcript(NamedTuple):
    messages: list[Message]
    request: Mapping[str, Any]
    """The request's other fields, such as its tools."""
    response: Mapping[str, Any]
    is_one_turn: bool
    """A request repeats the earlier answers, which have rows of their own. A saved chat has all of its answers."""
    is_tabular: bool
    """Whether the question and the answer were cells of plain text."""


def transcripts_of(row: Row, record: Mapping[str, Any]) -> list[Transcript]:
    """One for each choice of the response.

    Args:
        record: All the row's fields under their own names, for a record that is a request or a response.
    """
    responses = replies_in(row.get("answer") or _response_in(record))
    return [_transcript(row, record, response) for response in responses] or [_transcript(row, record, None)]


def _transcript(row: Row, record: Mapping[str, Any], response: Body | None) -> Transcript:
    column = "text" if "text" in row else "question"
    chat = _chat(row, column)
    request = request_in(row.get(column))
    is_tabular = not (chat or request or response)

    asked = request.messages if request else _question(row, column, chat)
    answered = response.messages if response else _answer(row, is_tabular)
    if any(message.get("role") == "user" for message in answered):
        messages = answered  # A graph returns its whole state.
    else:
        messages = [*_history(row), *chat, *asked, *deepeval_tool_calls(row.get("tools_called")), *answered]
    is_only_a_chat = bool(chat) and not (asked or answered)
    is_only_a_request = bool(request) and not (chat or response or "answer" in row)
    is_one_turn = not (is_only_a_chat or is_only_a_request)
    request_fields = {} if is_tabular else {**record, **_fields(request)}
    return Transcript(messages, request_fields, _fields(response), is_one_turn, is_tabular)


def _fields(body: Body | None) -> Mapping[str, Any]:
    return body.fields if body else {}


def _response_in(record: Mapping[str, Any]) -> Mapping[str, Any] | None:
    return record if first_at(record, *RESPONSE_MARKS) and first_at(record, "choices.0.message", "role") else None


def _chat(row: Row, question_column: str) -> list[Message]:
    """In a table, a column of this name may be something else, such as a count."""
    chat = messages_in(row.get("messages"))
    if not chat and "messages" in row and not row.keys() & {question_column, "answer"}:
        raise InputError("The messages cannot be read; write them as a list of role/content objects.")
    return chat or []


def _history(row: Row) -> list[Message]:
    cell = parsed(row.get("history"))
    if not cell or is_blank(cell):
        return []
    if not (history := messages_in(cell)):
        raise InputError("The history cannot be read; write it as a list of role/content objects.")
    return history


def _question(row: Row, column: str, chat: Sequence[Message]) -> list[Message]:
    is_the_query = column == "text" and not chat
    if is_blank(row.get(column)) and not is_the_query:
        return []
    question = text_of(row, column, limits.QUERY)
    last_asked = [message["content"] for message in chat if message.get("role") == "user"][-1:]
    return [] if last_asked == [question] else [user_message(question)]


def _answer(row: Row, is_tabular: bool) -> list[Message]:
    if "answer" not in row or (is_blank(row["answer"]) and not is_tabular):
        return []
    # Beside a request, JSON is a response in which no text was found. In a table it may be the answer itself.
    cell = row["answer"] if is_tabular else parsed(row["answer"])
    return [assistant_message(text_of({"answer": cell}, "answer", limits.ANSWER))]
