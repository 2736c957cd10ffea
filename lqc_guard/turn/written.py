"""Turns whose answer is already written: one that is only reviewed, and one from a chat loop of the user's own."""

from collections.abc import Awaitable, Callable, Sequence
from typing import cast

from lqc_guard.conversation import Conversation
from lqc_guard.results import Passage, Verdict
from lqc_guard.turn.policy import Policy
from lqc_guard.turn.replies import Delivery, Draft, Revision
from lqc_guard.turn.turn import Turn

Revise = Callable[[str], str]
"""Sends the answer LLM one more user message, and returns its reply's text."""
AsyncRevise = Callable[[str], Awaitable[str]]


def review(policy: Policy, before: Conversation, answer: Draft, given: Sequence[Passage] = ()) -> Verdict:
    """The verdict on the answer to a conversation. Nothing is changed or recorded."""
    turn = Turn.begin(policy.only_observing(), lambda: before, lambda: given)
    return cast(Delivery, turn.finish(answer)).verdict  # That policy never revises.


def deliver(turn: Turn, answer: str, revise: Revise | None, model: str | None) -> Delivery:
    """Finish the turn, with a second draft if it asks for one, and record it."""
    step = turn.finish(Draft(answer))
    if isinstance(step, Revision):
        step = turn.finish_revision(step, _second_draft(revise, step))
    turn.record(Draft(step.text), step.verdict, model)
    return step


async def adeliver(turn: Turn, answer: str, revise: AsyncRevise | None, model: str | None) -> Delivery:
    step = await turn.afinish(Draft(answer))
    if isinstance(step, Revision):
        step = await turn.afinish_revision(step, await _asecond_draft(revise, step))
    await turn.arecord(Draft(step.text), step.verdict, model)
    return step


def _second_draft(revise: Revise | None, revision: Revision) -> Draft | Exception | None:
    try:
        return Draft(revise(revision.request)) if revise else None
    except Exception as error:
        return error


async def _asecond_draft(revise: AsyncRevise | None, revision: Revision) -> Draft | Exception | None:
    try:
        return Draft(await revise(revision.request)) if revise else None
    except Exception as error:
        return error
