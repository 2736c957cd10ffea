"""One turn, as the report shows it and as its marks are saved."""

import json
from typing import Any

from lqc_guard.audit.jobs import Result
from lqc_guard.audit.logs.exchanges import Exchange
from lqc_guard.conversation import Message
from lqc_guard.conversation.reasoning import answer_start

_LONGEST_CONTEXT = 100_000
"""Characters of JSON. With hundreds of longer cards, a browser could not open the page."""
_LONGEST_QUESTION = 2000
"""Of a turn whose context is left out."""


def card(number: int, place: str, exchange: Exchange, result: Result, groups: dict[str, list[str]]) -> dict[str, Any]:
    reply = exchange.answer or ""
    start = answer_start(reply)  # Training must not take a model's reasoning for its answer.
    context = _context(exchange)
    question = exchange.conversation.question
    return {
        **result,
        "id": number,
        "place": place,
        "turn": exchange.turn,
        "groups": groups,
        "question": question if context else question[:_LONGEST_QUESTION],
        "answer": reply[start:],
        "spans": _moved(result["spans"], start),
        "unchecked": _moved(result["unchecked"], start),
        "action": _action(exchange),
        "context": context,
    }


def _action(exchange: Exchange) -> str | None:
    """What the guard did to the answer when it was given, if its own log says."""
    verification = exchange.verdict["verification"] if exchange.verdict else None
    return verification["action"] if verification else None


def _moved(spans: list[dict[str, Any]], start: int) -> list[dict[str, Any]]:
    return [span | {"start": span["start"] - start, "end": span["end"] - start} for span in spans]


def _context(exchange: Exchange) -> dict[str, Any] | None:
    """What `train` and `calibrate` need beside the text. It is never cut short, which would teach them wrongly."""
    said = exchange.conversation
    passages = [*exchange.evidence, *said.evidence]
    if sum(len(passage.text) for passage in passages) > _LONGEST_CONTEXT:
        return None
    context = {
        "history": [_as_chat_message(message) for message in said.history],
        "tools": exchange.tools,
        "evidence": [passage.model_dump(exclude_defaults=True) for passage in passages],
    }
    return context if len(json.dumps(context, ensure_ascii=False)) <= _LONGEST_CONTEXT else None


def _as_chat_message(message: Message) -> dict[str, Any]:
    if message.role == "tool":
        text = "\n".join(passage.text for passage in message.passages)
        return {"role": "tool", "name": message.passages[0].tool, "content": text}
    calls = [{"name": call.name, "arguments": call.arguments} for call in message.calls]
    said = {"role": "system" if message.role == "note" else message.role, "content": message.text}
    return {**said, "tool_calls": calls} if calls else said
