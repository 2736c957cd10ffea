"""From one row of a log or table to its answers."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pydantic import ValidationError

from lqc_guard import limits
from lqc_guard.audit.files.cells import evidence_of, first_at, is_blank, parsed, text_of
from lqc_guard.audit.logs.messages import Message
from lqc_guard.audit.logs.transcripts import Row, Transcript, transcripts_of
from lqc_guard.conversation import Conversation
from lqc_guard.conversation.anthropic import read_anthropic_request
from lqc_guard.conversation.responses import read_responses_request
from lqc_guard.errors import InputError
from lqc_guard.results import METADATA_KEY, Passage, Verdict

_EVIDENCE_FIELDS = ("context", "contexts", "documents", "source_documents")
_STORED_UPSTREAM = ("previous_response_id", "conversation.id", "prompt.id")


@dataclass(frozen=True)
class Exchange:
    """One answer, with all that came before it."""

    conversation: Conversation
    answer: str | None
    """`None` if the log ends before it."""
    turn: int = 1
    """Which of the conversation's answers it is."""
    called: Sequence[str] = ()
    """The tools that were called for it."""
    evidence: Sequence[Passage] = ()
    """From outside the messages."""
    tools: Sequence[Any] = ()
    """The schemas, as they were logged."""
    model: str | None = None
    time: Any = None
    """As it was logged."""
    verdict: Mapping[str, Any] | None = None
    """The guard's own, as JSON, if that was logged too."""
    is_tabular: bool = False
    """Whether the question and the answer were cells of plain text."""


class _Answer(NamedTuple):
    at: int
    """The index of its message, which is one past the last if the log ends before it."""
    turn: int
    called: Sequence[str] = ()


def exchanges_in(row: Row, record: Mapping[str, Any]) -> Iterator[Exchange]:
    """None if the model only called tools. They come one at a time, because each holds all the messages before it."""
    if not is_blank(row.get(METADATA_KEY)):
        yield _with_logged_verdict(row, record)
        return
    for transcript in transcripts_of(row, record):
        conversation, tools = _conversation(row, transcript)
        details = _details(row, transcript)
        answers = list(_answers(conversation))
        if transcript.is_one_turn:
            answers = [answer for answer in answers[-1:] if answer.at >= len(conversation.messages) - 1]
        for answer in answers:
            yield replace(_exchange(conversation, answer), tools=tools, **details)


def _details(row: Row, transcript: Transcript) -> dict[str, Any]:
    """The fields that all of a transcript's exchanges share."""
    response, request = transcript.response, transcript.request
    model = row.get("model") or first_at(response, "model", "response_metadata.model_name") or request.get("model")
    return {
        "evidence": evidence_of(row) or _evidence_among(response) or _evidence_among(request),
        "model": _name(model),
        "time": row.get("time") or first_at(response, "created", "created_at"),
        "is_tabular": transcript.is_tabular,
    }


def _with_logged_verdict(row: Row, record: Mapping[str, Any]) -> Exchange:
    logged = parsed(row[METADATA_KEY])
    try:
        verdict = Verdict.model_validate(logged).model_dump(mode="json")
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, (METADATA_KEY, *fault["loc"])))
        raise InputError(f"The logged verdict cannot be read ({place}: {fault['msg']}).") from error
    said = exchanges_in({"messages": row["messages"]}, record) if row.get("messages") else ()
    last = deque(said, maxlen=1)
    tools = parsed(row.get("tools"))
    return replace(
        last[0] if last else Exchange(Conversation(), None),
        called=[name for name in tools if isinstance(name, str)] if isinstance(tools, list) else [],
        evidence=evidence_of(row),
        model=_name(row.get("model")),
        time=row.get("time"),
        verdict=verdict,
    )


def _name(value: Any) -> str | None:
    return None if is_blank(value) else str(value).strip()


def _evidence_among(fields: Mapping[str, Any]) -> list[Passage]:
    """A retrieval chain takes or returns its documents beside the text."""
    found = first_at(fields, *_EVIDENCE_FIELDS)
    return evidence_of({"evidence": found}) if isinstance(found, str | list) else []


def _conversation(row: Row, transcript: Transcript) -> tuple[Conversation, list[Any]]:
    request = transcript.request
    listed = parsed(row.get("tools") or request.get("tools"))
    tools = [tool for tool in listed if isinstance(tool, dict)] if isinstance(listed, list) else []
    tools += filter(None, map(_tool_schema, transcript.messages))
    messages = [message for message in transcript.messages if not _tool_schema(message)]
    system = first_at({**request, **row}, "system", "instructions")
    if not isinstance(system, list | None):
        system = text_of({"system": system}, "system", limits.HISTORY)
    # This reader takes chat messages as well as its own items, and a trace may mix the two.
    conversation = read_responses_request({"instructions": system, "input": messages, "tools": tools})
    lacks_request = not transcript.is_tabular and conversation.turn_start is None
    is_held_upstream = first_at(request, *_STORED_UPSTREAM) or _is_held_by_anthropic(request)
    return replace(conversation, is_partial=conversation.is_partial or lacks_request or bool(is_held_upstream)), tools


def _is_held_by_anthropic(request: Mapping[str, Any]) -> bool:
    return read_anthropic_request({**request, "system": None, "messages": [], "tools": None}).is_partial


def _tool_schema(message: Message) -> dict[str, Any] | None:
    """Langfuse's LangChain handler lists the tools' schemas as messages of the role `tool`."""
    if message.get("role") == "tool" and "tool_call_id" not in message:
        match schema := parsed(message["content"]):
            case {"function": {"name": _}} | {"name": _, "input_schema": _} | {"name": _, "parameters": _}:
                return dict(schema)
    return None


def _answers(conversation: Conversation) -> Iterator[_Answer]:
    messages = conversation.messages
    turn = 1
    called: dict[str, None] = {}
    for at, message in enumerate(messages):
        if message.role == "user":
            called = {}
        called |= {str(call.name): None for call in message.calls if call.name}
        # In the Responses API, the prose that goes with a call is an item before it.
        goes_with_calls = any(near.calls for near in messages[at : at + 2])
        if message.role == "assistant" and not goes_with_calls:
            yield _Answer(at, turn, list(called))
            turn += 1
    if not messages or messages[-1].role in ("user", "system"):
        yield _Answer(len(messages), turn)


def _exchange(conversation: Conversation, answer: _Answer) -> Exchange:
    if answer.at == len(conversation.messages):
        return Exchange(conversation, None, answer.turn)
    message = conversation.messages[answer.at]
    is_partial = conversation.is_partial or message.has_unseen_evidence
    before = Conversation(conversation.messages[: answer.at], conversation.tools, is_partial)
    return Exchange(before, message.text, answer.turn, answer.called)
