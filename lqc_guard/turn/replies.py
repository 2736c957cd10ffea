"""What a host gives a turn, and what it gets back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lqc_guard.conversation.reasoning import without_reasoning
from lqc_guard.results import Span, Verdict, Verification
from lqc_guard.verify.remedies import revision_request


class Draft(NamedTuple):
    """What the answer LLM replied."""

    text: str
    calls_tools: bool = False


class Delivery(NamedTuple):
    """The text to deliver, and the verdict on it."""

    text: str
    verdict: Verdict

    def replaces(self, draft: Draft) -> bool:
        """If so, a host keeps nothing of the draft but its tool calls and its cost. Other fields can repeat it."""
        return self.text != draft.text or bool(self.verdict.verification and self.verdict.verification.action)


class Progress(NamedTuple):
    """What a host is to do about a reply that is still being written."""

    spans: Sequence[Span] = ()
    """Newly flagged text, under `annotate`."""
    text: str = ""
    """More that the user may see, under `redact`. The delivered text begins with all of it."""
    stop: bool = False
    """Under `withhold`: the reply is rejected, so end the model's call, and finish the turn."""


@dataclass(frozen=True)
class Revision:
    """Asks the host to call the answer LLM again, with `messages` added, and to pass on what comes of it."""

    draft: Draft
    verification: Verification

    @property
    def request(self) -> str:
        return revision_request(without_reasoning(self.draft.text), self.verification)

    @property
    def messages(self) -> list[dict[str, str]]:
        """The draft comes first, because many chat templates need roles to alternate."""
        draft = without_reasoning(self.draft.text)
        return [{"role": "assistant", "content": draft}, {"role": "user", "content": self.request}]
