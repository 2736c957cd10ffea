"""Reads a judge's reply, in whichever form it came. Only a reply that plainly says so counts as "nothing wrong"."""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple, get_args

from lqc_guard.text import Range
from lqc_guard.verify.judge.alignment import Aligner, Placement, Quote, QuoteKind

OPEN, CLOSE = "[HAL]", "[/HAL]"
OPEN_OUTSIDE, CLOSE_OUTSIDE = "[OUTSIDE]", "[/OUTSIDE]"
CANNOT_JUDGE = "[CANNOT_JUDGE]"

_MARK = re.compile(
    r"""
    \[ (?P<closes>/?) (?P<tag>HAL|OUTSIDE) \]
    (?: [ ]? \[ (?P<kind>contradicted|unsupported) :? (?P<explanation> (?: [^][\n] | \[\w*\] )* ) \] )?
    """,
    re.IGNORECASE | re.VERBOSE,
)
_FENCE_TAG = re.compile(r"</?answer-[0-9a-f]+>")
_CODE_BLOCK = re.compile(r"```\w*\n(.*)```", re.DOTALL)
_JSON_START = re.compile(r'\{(?=\s*")|\[(?=\s*[{"])')
_EMPTY_LIST = re.compile(r"\[\s*\]")
_BULLET = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)])\s")
_LIST_KEY = re.compile(r"span|quote|hallucinat", re.IGNORECASE)
_MOST_BROKEN_JSON = 64
_MOST_QUOTES = 500
_LONGEST_EXPLANATION = 300
_KINDS: tuple[QuoteKind, ...] = get_args(QuoteKind)


class Reply(NamedTuple):
    placements: list[Placement]
    """What the judge marks, quotes that are not in the answer included."""
    covered: Range
    """The part of the answer that the reply accounts for. Outside it, silence means nothing."""
    declined: bool = False


def has_marks(text: str) -> bool:
    return bool(_MARK.search(text))


def read_reply(reply: str, answer: str, *, echo_expected: bool) -> Reply:
    """Read a marked echo, quotes in JSON, or a plain list of quotes."""
    text = _FENCE_TAG.sub("", _after_thinking(reply, answer)).strip()
    if (block := _CODE_BLOCK.fullmatch(text)) and not answer.lstrip().startswith("```"):
        text = block[1].strip()
    aligner, everything = Aligner(answer), (0, len(answer))
    if has_marks(text) and not has_marks(answer):
        placements, covered = aligner.place_echo(*_without_marks(text))
    elif aligner.is_copy(text):
        return Reply([], everything if echo_expected else (0, 0))
    elif CANNOT_JUDGE in text:
        return Reply([], (0, 0), declined=True)
    elif (quotes := _json_quotes(text, answer)) is not None:
        placements, covered = aligner.place_quotes(quotes[:_MOST_QUOTES]), everything
        if not quotes:
            return Reply([], everything)
    elif echo_expected and ("|" not in text or "|" in answer) and _is_most_of(text, answer):
        return Reply([], (0, 0))  # An echo that was cut short or reworded, and not one long quote.
    elif listed := _listed_quotes(text, aligner):
        placements, covered = aligner.place_quotes(listed[:_MOST_QUOTES]), everything
    else:
        return Reply([], (0, 0))
    return Reply(placements, covered if _clears_the_rest(placements) else (0, 0))


def _clears_the_rest(placements: list[Placement]) -> bool:
    """Not if the strongest objection, or a fact that was left unchecked, cannot be found: it could be anywhere."""
    if len(placements) >= _MOST_QUOTES:  # Any further ones were not read.
        return False
    outside = [placement for placement in placements if placement.quote.kind == "outside"]
    objections = [placement for placement in placements if placement.quote.kind != "outside"]
    strongest = sorted(objections, key=lambda placement: (placement.quote.probability, bool(placement.ranges)))[-1:]
    return bool(placements) and all(placement.ranges for placement in outside + strongest)


def _after_thinking(reply: str, answer: str) -> str:
    """Some chat templates leave out the opening tag. Thinking that never ends holds no verdict."""
    _, closing, rest = reply.partition("</think>")
    is_opened = reply.lstrip().startswith("<think>")
    return rest if is_opened or (closing and closing not in answer) else reply


def _is_most_of(text: str, answer: str) -> bool:
    return 2 * len(text) > len(answer) or answer.lstrip().startswith(text)


def _without_marks(text: str) -> tuple[str, dict[Range, Quote]]:
    """The echo, and what is marked in it. A mark runs to the next tag of its name, or else to the end."""
    echo, removed = _MARK.sub("", text), 0
    marks: dict[Range, Quote] = {}
    opened: dict[str, int] = {}

    def close(name: str, end: int, kind: str | None = None, explanation: str | None = None) -> None:
        if (start := opened.pop(name, end)) < end and len(marks) < _MOST_QUOTES:
            found = "outside" if name == "OUTSIDE" else _kind(kind)
            # Of two marks on the same words the inner one stands.
            marks.setdefault((start, end), Quote(echo[start:end], kind=found, explanation=_one_line(explanation)))

    for tag in _MARK.finditer(text):
        at, name = tag.start() - removed, tag["tag"].upper()
        removed += len(tag[0])
        close(name, at, tag["kind"], tag["explanation"])
        if not tag["closes"]:
            opened[name] = at
    for name in list(opened):
        close(name, len(echo))
    return echo, marks


def _kind(said: object) -> QuoteKind | None:
    return next((kind for kind in _KINDS if kind == str(said).strip().lower()), None)


def _one_line(said: object) -> str | None:
    if not isinstance(said, str):
        return None
    encodable = said.encode(errors="replace").decode()  # JSON can escape half a character.
    return textwrap.shorten(encodable, _LONGEST_EXPLANATION, placeholder="…") or None


def _listed_quotes(text: str, aligner: Aligner) -> list[Quote]:
    """Quotes between `|`, or one to a line. Lines could be prose, so they count only if all are in the answer."""
    if "|" in text:
        return [Quote(piece) for piece in text.split("|") if piece.strip()]
    lines = [_BULLET.sub("", line) for line in text.splitlines() if line.strip()]
    return [Quote(line) for line in lines] if all(map(aligner.holds, lines)) else []


def _json_values(text: str) -> Iterator[tuple[Any, str]]:
    """Each outermost JSON object or list, with its source. `None` stands for one that is broken."""
    decoder = json.JSONDecoder(strict=False)
    end = broken = 0
    while broken < _MOST_BROKEN_JSON and (opening := _JSON_START.search(text, end)):
        try:
            value, end = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            end, broken = opening.end(), broken + 1
            yield None, text[opening.start() :]
        else:
            yield value, text[opening.start() : end]


def _json_quotes(text: str, answer: str) -> list[Quote] | None:
    if _EMPTY_LIST.fullmatch(text):
        return []
    # JSON that the judge repeats from the answer is the answer's, and must not clear it.
    found = [_quotes_in(value) for value, source in _json_values(text) if source not in answer]
    if quotes := [quote for listed in found for quote in listed or ()]:
        return quotes
    return [] if found and None not in found else None


def _quotes_in(value: Any) -> list[Quote] | None:
    """The quotes of a list, of one quote's object, or of an object that holds either. `None` for other JSON."""
    if isinstance(value, dict) and _quote(value) is None:
        held = [item for key, item in value.items() if _LIST_KEY.search(key)]
        if held and all(item in (None, False, "", []) for item in held):
            return []
        value = next((item for item in held if isinstance(item, list) and item), None)
    quotes = [_quote(item) for item in (value if isinstance(value, list) else [value])]
    return [quote for quote in quotes if quote] or None


def _quote(item: Any) -> Quote | None:
    fields = item if isinstance(item, dict) else {"text": item}
    text = next((fields[key] for key in ("text", "quote", "span", "hallucinated_span") if key in fields), None)
    if not isinstance(text, str) or not text.strip():
        return None
    probability = fields.get("probability", fields.get("prob"))
    before, indices = fields.get("before"), fields.get("indices")
    near = indices[0] if isinstance(indices, list) and indices else fields.get("start")
    return Quote(
        text,
        probability if isinstance(probability, int | float) and 0 < probability <= 1 else 1.0,
        before if isinstance(before, str) else "",
        near if isinstance(near, int) else None,
        _kind(fields.get("kind")),
        _one_line(fields.get("explanation")),
    )
