"""What the answer LLM is told. Each instruction lets it simply answer, so a false alarm costs little."""

from collections.abc import Mapping
from types import MappingProxyType

from lqc_guard.results import KINDS, Kind

ASKING_KINDS: frozenset[Kind] = frozenset({"incomplete", "ambiguous"})

_UNLESS = "If the conversation, your instructions or a tool settles the matter, just answer."

DEFAULT_GUIDANCE: Mapping[Kind, str] = MappingProxyType(
    {
        "incomplete": "The user's latest message seems to lack a detail that the answer depends on, such as the "
        f"country or what it refers to. {_UNLESS} Otherwise do not guess: ask one short question for that detail. "
        # Without an opening to copy, a small model repeats the user's question.
        'If it is the country, begin with "Which country are you asking about", in the user\'s language.',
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
