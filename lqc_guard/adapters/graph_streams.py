"""What a graph's streams are told, and what is kept from them. Outside a graph, all of it does nothing."""

from contextlib import suppress

from langchain_core.messages import AIMessageChunk
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ensure_config
from langgraph.config import get_stream_writer
from langgraph.constants import TAG_NOSTREAM
from langgraph.graph.message import push_message

from lqc_guard.results import METADATA_KEY, Verdict
from lqc_guard.turn import Progress, Turn

_OUTSIDE_A_GRAPH = (RuntimeError, KeyError)
"""What LangGraph raises outside any run, and in a run that is not a graph's."""


def unstreamed(config: RunnableConfig | None) -> RunnableConfig:
    """Keeps the tokens of every model call under this config out of a graph's message stream."""
    config = ensure_config(config)
    return {**config, "tags": [*config.get("tags", []), TAG_NOSTREAM]}


def announce(verdict: Verdict, **marks: bool) -> Verdict:
    """A message that has streamed is not sent again when it changes, so a graph's custom stream gets the verdict."""
    with suppress(*_OUTSIDE_A_GRAPH):
        get_stream_writer()({METADATA_KEY: verdict.model_dump(mode="json"), **marks})
    return verdict


def announce_spans(turn: Turn, progress: Progress) -> None:
    if progress.spans:
        announce(turn.partial_verdict(progress.spans), partial=True)


def push(chunk: AIMessageChunk) -> None:
    """Put released text on the message stream."""
    with suppress(*_OUTSIDE_A_GRAPH):
        push_message(chunk, state_key=None)
