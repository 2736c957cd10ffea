"""Tells a model's answer from the reasoning that some servers leave in front of it."""

import re

_OPENING = re.compile(r"<think(?:ing)?>")
_CLOSING = re.compile(r"(?<!`)</think(?:ing)?>\s*")
_THINKING_ALOUD = re.compile(
    r"\s*(?:(?:okay|ok|alright|so|first|right),? )*"
    r"(?:hmm|maybe|let me (?:think|see|try|figure)|let's (?:think|see|tackle)|(?:i|we) (?:need|have) to|the user"
    r"|i'm trying to|thinking process|嗯|好的，(?:用户|我现在))",
    re.IGNORECASE,
)


def may_be_reasoning(opening: str) -> bool:
    """Whether a reply that begins so is reasoning until a closing tag comes. With no opening tag, it is a guess."""
    return bool(_OPENING.match(opening.lstrip()) or _THINKING_ALOUD.match(opening))


def ends_reasoning(text: str) -> bool:
    return bool(_CLOSING.search(text))


def answer_start(reply: str) -> int:
    """Where the answer begins. Some chat templates write the opening tag themselves, so a reply can lack it."""
    opening, closing = _OPENING.search(reply), _CLOSING.search(reply)
    if opening and not reply[: opening.start()].strip():
        return closing.end() if closing else len(reply)
    if not closing:
        return 0
    are_tags_only_mentioned = opening is not None and opening.start() < closing.start()
    return 0 if are_tags_only_mentioned else closing.end()


def without_reasoning(reply: str) -> str:
    return reply[answer_start(reply) :]
