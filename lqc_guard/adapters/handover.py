"""Carries a turn's judgements from the step of a graph that calls the model to the step that verifies.

They cannot go in the graph's state, which is stored. A turn that is not found here is only judged again.
"""

import threading

from cachetools import TTLCache
from langchain_core.messages import AIMessage, BaseMessage

from lqc_guard.turn import Turn

_MOST_TURNS, _SECONDS_KEPT = 64, 60

_fed_turns: TTLCache[str | None, Turn] = TTLCache(_MOST_TURNS, _SECONDS_KEPT)
_fed_turns_lock = threading.Lock()


def hand_over(turn: Turn, reply: AIMessage) -> None:
    if not reply.tool_calls:  # Otherwise the turn goes on, and this reply is not verified.
        with _fed_turns_lock:
            _fed_turns[reply.id] = turn


def take_over(turn: Turn, reply: BaseMessage) -> None:
    with _fed_turns_lock:
        fed = _fed_turns.pop(reply.id, None)
    if fed:
        turn.take_over(fed)
