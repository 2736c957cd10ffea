"""Results as people read them. Words and brackets carry the meaning, so that nothing is lost without colour."""

from __future__ import annotations

from typing import TYPE_CHECKING

from termcolor import COLORS, colored

from lqc_guard.cli.terminal import visible

if TYPE_CHECKING:
    from lqc_guard.results import Decision, Passage, Verification

_STYLES = {"clear": "green", "supported": "green", "flagged": "red", "unverified": "cyan", "not checked": "cyan"}
_WRONG, _UNCHECKED = "bold red", "underline"
_ROLES = {"system": "system prompt", "user": "user's message", "tool": "tool result"}
_NEEDS = {
    "referent": "what it refers to",
    "choice": "a choice",
    "slot": "a value",
    "material": "the text or data",
    "vague": "a request",
    "place": "a place",
    "reading": "one reading",
}
_EXCERPT = 200


def _styled(text: str, style: str = "") -> str:
    """A style is termcolor's attributes and at most one of its colours, with spaces between them."""
    names = style.split()
    colour = next((name for name in names if name in COLORS), None)
    attributes = [name for name in names if name != colour]
    return colored(visible(text), colour, attrs=attributes) if names else visible(text)


def show(*parts: str | tuple[str, str], end: str = "\n") -> None:
    """Print strings and (string, style) pairs."""
    print(*(_styled(part) if isinstance(part, str) else _styled(*part) for part in parts), sep="", end=end, flush=True)


def _headline(word: str, detail: str | None) -> None:
    show((word, f"bold {_STYLES[word]}"), f"  {detail}" if detail else "")


def _one_line(text: str) -> str:
    return " ".join(text.split())


def show_decision(decision: Decision) -> None:
    if not decision.checked:
        _headline("not checked", decision.reason)
    elif decision.flagged:
        need = f", needs {_NEEDS[decision.need]}" if decision.need else ""
        _headline("flagged", f"{decision.kind}, score {decision.score:.2f}{need}")
    else:
        _headline("clear", f"highest score {decision.score:.2f}")


def show_verification(answer: str, verification: Verification) -> None:
    """The status and, if there are spans, the answer with false text in [[brackets]] and what each rests on."""
    _headline(verification.status, verification.reason)
    if verification.score is not None:
        show(f"  Chance of an error: {verification.score:.0%}")
    if verification.action == "redacted":
        show("  Each notice stands for text that was removed.")
    elif verification.action:
        show(f"  The model's first answer was {verification.action}.")
    if verification.spans or verification.unchecked:
        show("  ", *_marked(answer, verification))
    for span in verification.spans:
        details = filter(None, (span.kind, f"characters {span.start}-{span.end}", f"score {span.score:.2f}"))
        show("  ", (_one_line(span.text), _WRONG), f"  {', '.join(details)}")
        if span.explanation:
            show(f"    {_one_line(span.explanation)}")
        if span.evidence:
            show((f"    {_citation(span.evidence)}", "dark"))
    if verification.unchecked:
        claims = "; ".join(_one_line(span.text) for span in verification.unchecked)
        show("  Not checked, so neither right nor wrong: ", (claims, _UNCHECKED))


def _marked(answer: str, verification: Verification) -> list[tuple[str, str]]:
    marks = [(span, f"[[{span.text}]]", _WRONG) for span in verification.spans]
    marks += [(span, span.text, _UNCHECKED) for span in verification.unchecked]
    parts, at = [], 0
    for span, text, style in sorted(marks, key=lambda mark: mark[0].start):
        parts += [(answer[at : span.start], ""), (text, style)]
        at = span.end
    # Indented, so that a line of the answer cannot pass for a verdict.
    return [(text.replace("\n", "\n  "), style) for text, style in [*parts, (answer[at:], "")]]


def _citation(passage: Passage) -> str:
    origin = _one_line(", ".join(filter(None, (passage.title, passage.source)))) or _ROLES.get(passage.role or "")
    text = _one_line(passage.text)
    if len(text) > _EXCERPT:
        text = f"{text[:_EXCERPT]}..."
    return f"evidence ({origin}): {text}" if origin else f"evidence: {text}"
