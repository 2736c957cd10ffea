"""A conversation with the guarded graph, printed as it happens."""

import asyncio
from collections.abc import Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk, AnyMessage, HumanMessage

from lqc_guard.adapters.graph import GuardInput, build_graph
from lqc_guard.cli.display import show, show_decision, show_verification
from lqc_guard.errors import GuardError, ModelError
from lqc_guard.guard import Guard
from lqc_guard.results import METADATA_KEY, Decision, Verdict


class TerminalChat:
    """Turns run on an event loop, so that Ctrl-C stops the model at once. Use `contextlib.closing`."""

    def __init__(self, model: BaseChatModel, guard: Guard, system_prompt: str | None = None) -> None:
        self._graph = build_graph(model, guard=guard, system_prompt=system_prompt)
        self._runner = asyncio.Runner()  # One for all turns, because providers' clients keep their connections.
        self.messages: list[AnyMessage] = []

    def close(self) -> None:
        self._runner.close()

    def say(self, text: str, evidence: Sequence[str] = ()) -> None:
        """Print the query's verdict, the reply and the reply's verdict. A turn that fails is forgotten."""
        request: GuardInput = {"messages": [*self.messages, HumanMessage(text)], "evidence": list(evidence)}
        self.messages = self._runner.run(self._turn(request))
        reply = self.messages[-1]
        if verification := Verdict.model_validate(reply.response_metadata[METADATA_KEY]).verification:
            show(("guard: ", "dark"), end="")
            show_verification(reply.text, verification)

    async def _turn(self, request: GuardInput) -> list[AnyMessage]:
        messages: list[AnyMessage] = []
        streamed = False
        data: Any
        try:
            async for mode, data in self._graph.astream(request, stream_mode=["updates", "messages", "values"]):
                if mode == "values":
                    messages = data["messages"]
                elif mode == "updates" and "guard" in data:
                    show(("guard: ", "dark"), end="")
                    show_decision(Decision.model_validate(data["guard"]["lqc_query"]))
                    show(("model: ", "bold"), end="")
                elif mode == "messages" and isinstance(data[0], AIMessageChunk):
                    _show_reply(data[0].text)
                    streamed = True
            if not streamed:  # The guard held the tokens back, or the model has no stream.
                _show_reply(messages[-1].text)
        except (GuardError, BrokenPipeError):
            raise
        except Exception as error:  # Each provider has its own errors.
            raise ModelError(
                f"The chat model failed ({type(error).__name__}: {error!s:.300}); check its name, key and address."
            ) from error
        finally:
            show()
        return messages


def _show_reply(text: str) -> None:
    show(text.replace("\n", "\n       "), end="")  # Indented, so that no line can pass for a verdict.
