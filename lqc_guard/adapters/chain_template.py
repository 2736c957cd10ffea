"""Reads the system prompt that a chain will give its model, before the chain runs."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from langchain_core.messages import BaseMessage, SystemMessage
from langchain_core.prompts import ChatPromptTemplate, SystemMessagePromptTemplate
from langchain_core.runnables.base import RunnableBindingBase

from lqc_guard.adapters.chain_guidance import Chain, ParsedOutput, with_answering_models


def system_template(chain: Chain) -> ChatPromptTemplate | None:
    """The system messages of the template that feeds the answering model. Of several, those that all of them have."""
    feeders: list[Chain | None] = []

    def note(model: Chain, fed_by: Chain | None) -> Chain:
        feeders.append(fed_by.bound if isinstance(fed_by, RunnableBindingBase) else fed_by)
        return model

    with suppress(ParsedOutput):
        with_answering_models(note, chain)
    templates = [feeder for feeder in feeders if isinstance(feeder, ChatPromptTemplate)]
    if not templates or len(templates) < len(feeders):
        return None
    first, *others = templates
    system = [message for message in first.messages if isinstance(message, SystemMessage | SystemMessagePromptTemplate)]
    shared = [message for message in system if all(message in other.messages for other in others)]
    return ChatPromptTemplate(shared, partial_variables=dict(first.partial_variables)) if shared else None


def system_messages(template: ChatPromptTemplate | None, variables: Mapping[str, Any]) -> list[BaseMessage]:
    """A variable that the chain has yet to fill, such as its documents, is left blank."""
    if template is None:
        return []
    blanks = dict.fromkeys(template.input_variables, "")
    try:
        return template.format_messages(**{**blanks, **variables})
    except Exception:  # A blank does not fit every format, such as "{price:.2f}". The query is still to be checked.
        return []
