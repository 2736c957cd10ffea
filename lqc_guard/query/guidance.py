"""What the answer LLM is told. Each instruction lets it simply answer, so a false alarm costs little."""

import json
from collections.abc import Mapping, Sequence
from types import MappingProxyType

from lqc_guard.conversation import Tool
from lqc_guard.options import require
from lqc_guard.results import KINDS, Kind, Need

ASKING_KINDS: frozenset[Kind] = frozenset({"incomplete", "ambiguous"})

_UNLESS = "If the conversation, your instructions or a tool settles the matter, just answer."

DEFAULT_GUIDANCE: Mapping[Kind, str] = MappingProxyType(
    {
        "incomplete": "The user's latest message seems to lack a detail that the answer depends on. "
        f"{_UNLESS} Otherwise do not guess: ask one short question for that detail.",
        "time_dependent": "The answer to the user's latest message may change over time. "
        f"{_UNLESS} Otherwise give the latest answer that you have, and say as of when it holds.",
        "ambiguous": "The user's latest message seems to have more than one reading. "
        f"{_UNLESS} Otherwise do not guess: name the readings and ask in one short question which is meant.",
        "false_premise": "The user's latest message may rest on a false premise. Check the premise. "
        f"{_UNLESS} If the premise is wrong, correct it first; if it holds, answer without mentioning it.",
        "unanswerable": "The user's latest message may ask for something that nobody can know. "
        f"{_UNLESS} Otherwise say briefly why it cannot be known, and give what is known.",
    }
)

PAPER_GUIDANCE: Mapping[Kind, str] = MappingProxyType(
    dict.fromkeys(
        KINDS, "This query requires additional verification, please provide the reason why verification is necessary."
    )
)
"""The LQC paper's single template."""

AFTER_REPLY = (
    "If the user's latest message replies to your question, answer their earlier question now, using that reply. "
    "If a detail is still missing, choose the likeliest one and state your assumption. Do not ask another question."
)

_GAPS: Mapping[Need, tuple[str, str]] = {
    "referent": ("refers to something that has not been named", "what or whom they mean"),
    "choice": ("fits more than one of the options", "which one they mean, and name the options"),
    "slot": ("lacks a value that only they can give", "for that value"),
    "material": ("is about text, code or data that they have not shared", "them to paste it"),
    "vague": ("does not say what they want", "what they need help with"),
    "place": ("depends on a country or region that they have not named", "which country or region they mean"),
}
"""For each need, what is wrong with the message, and what to ask."""


def with_defaults(chosen: Mapping[Kind, str]) -> dict[Kind, str]:
    """An instruction for every kind: the user's own, or else the default."""
    has_kinds = isinstance(chosen, Mapping) and set(chosen) <= set(KINDS)
    require(has_kinds, "guidance", chosen, f"a dict with keys among {KINDS}")
    require(all(isinstance(text, str) for text in chosen.values()), "guidance", chosen, "a string for each kind")
    return {**DEFAULT_GUIDANCE, **chosen}


def guidance_for(template: str, need: Need | None, tools: Sequence[Tool]) -> str:
    """The default for an incomplete query is made specific to its need. Any other template is used as it is.

    Args:
        tools: Those that may serve the request, likeliest first. Naming another's parameters would mislead the LLM.
    """
    if template != DEFAULT_GUIDANCE["incomplete"] or need is None or need not in _GAPS:
        return template
    gap, question = _GAPS[need]
    findings = [f"It seems that the user's latest message {gap}."]
    if need == "slot" and tools and tools[0].required:
        findings.append(_requirements(tools[0]))
    ask = f"Otherwise do not guess: reply with one short question that asks {question}."
    return " ".join([*findings, _UNLESS, ask])


def _requirements(tool: Tool) -> str:
    return f"The tool {_quoted(tool.name)} requires {', '.join(map(_quoted, tool.required))}."


def _quoted(name: str) -> str:
    """A tool's definition may come from a third party."""
    return json.dumps(name, ensure_ascii=False)
