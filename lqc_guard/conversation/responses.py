"""Reads a request to OpenAI's Responses API, by putting its items into the form of chat messages."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lqc_guard import inputs
from lqc_guard.conversation.conversation import Conversation

Item = Mapping[str, Any]

_HELD_UPSTREAM = ("previous_response_id", "conversation", "prompt")
_ARGUMENT_FIELDS = ("arguments", "input", "action", "operation")
_NO_EVIDENCE = ("reasoning", "mcp_list_tools", "mcp_approval_request", "mcp_approval_response")


def input_items(request: Item) -> list[Any]:
    given = request.get("input") or []
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)


def read_responses_request(request: Item) -> Conversation:
    instructions = request.get("instructions")
    messages: list[Item] = [{"role": "system", "content": instructions}] if instructions else []
    is_partial = any(request.get(name) for name in _HELD_UPSTREAM)
    for item in input_items(request):
        if (found := _as_messages(item)) is None:
            is_partial = True
        else:
            messages += found
    return replace(Conversation.read(messages, request.get("tools")), is_partial=is_partial)


def _as_messages(item: Item) -> list[Item] | None:
    """`None` for an item whose content only the provider has, such as a reference or a web search."""
    match item:
        case {"role": _}:
            return [item]
        case {"type": str(kind)} if kind in _NO_EVIDENCE:
            return []
        case {"type": "file_search_call", "results": list(results)}:
            found = [_search_result(result) for result in results if isinstance(result, Mapping)]
            return [{"role": "tool", "name": "file_search", "content": found}]
        case {"type": "mcp_call"}:
            return [_call(item), _result(item, item.get("error") or item.get("output"))]
        case {"call_id": str(), "output": output}:
            return [_result(item, output)]
        case {"call_id": str()}:
            return [_call(item)]
    return None


def _call_id(item: Item) -> Any:
    return item.get("call_id") or item.get("id")


def _call(item: Item) -> Item:
    arguments = next((item[name] for name in _ARGUMENT_FIELDS if name in item), None)
    call = {"id": _call_id(item), "name": item.get("name") or item.get("type"), "arguments": arguments}
    return {"role": "assistant", "tool_calls": [call]}


def _result(item: Item, output: Any) -> Item:
    parts = output if isinstance(output, list) else [output]
    are_blocks = all(isinstance(part, Mapping) and "type" in part for part in parts)
    return {
        "role": "tool",
        "tool_call_id": _call_id(item),
        "content": parts if are_blocks else inputs.as_text(output),
        "status": "error" if item.get("error") else item.get("status"),
    }


def _search_result(result: Item) -> Item:
    return {"type": "search_result", "source": result.get("filename"), "content": str(result.get("text") or "")}
