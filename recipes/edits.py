"""Makes a true answer false by one small edit: another value, another name, or the opposite comparison."""

import random
import re
from collections.abc import Iterator
from dataclasses import replace

from lqc_guard.text import Range, word_list
from lqc_guard.training.examples import AnswerExample, highest
from lqc_guard.verify.values.moments import MONTHS, WEEKDAYS

Edit = tuple[Range, str]

_NUMBER = re.compile(r"(?<![\w.,\[:-])(?<!^)\d+(?:,\d{3})*(?:[.,]\d\d?)?(?![\d\]]|[.,]\d)", re.MULTILINE)
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{3,}(?: [A-Z][a-z]{2,})*")
_HEDGE = re.compile(r"(?:about|around|roughly|nearly|almost|over|under|than|approximately|least|~) ?\W?$")
_OPPOSITES = """
    cheaper/pricier cheapest/priciest highest/lowest higher/lower largest/smallest larger/smaller biggest/smallest
    longest/shortest longer/shorter fastest/slowest faster/slower earliest/latest earlier/later warmest/coolest
    warmer/cooler oldest/newest older/newer above/below busiest/quietest increased/decreased rose/fell heavier/lighter
    more+than/less+than the+most/the+least closest/furthest
"""
_OPPOSITE = {
    first.replace("+", " "): second.replace("+", " ")
    for pair in _OPPOSITES.split()
    for first, second in (pair.split("/")[::-1], pair.split("/"))
}
_COMPARISON = re.compile(rf"(?<!no )(?<!at the )\b(?:{'|'.join(_OPPOSITE)})\b(?! (?:this|today|on\b))")
_HEDGE_REACH = 20
"""In characters before a number. A hedged number stays true when it is changed a little."""
_BORROWED_SHARE = 0.3
"""Of the changed numbers, these become another one from the evidence."""
_LEADING_DIGITS = 3
_DIGIT_STEPS, _CALENDAR_STEPS = (-3, -2, -1, 1, 2, 3), (-1, 1, 2)


def _near_miss(digits: str, rng: random.Random) -> str:
    """The number with one digit changed."""
    at = rng.choice([at for at, character in enumerate(digits) if character.isdigit()][:_LEADING_DIGITS])
    allowed = set("123456789" if at == 0 else "0123456789")
    choices = {str(int(digits[at]) + step) for step in _DIGIT_STEPS} & allowed
    return digits[:at] + rng.choice(sorted(choices)) + digits[at + 1 :]


def value_edits(example: AnswerExample, rng: random.Random) -> Iterator[Edit]:
    evidence = " ".join(passage.text for passage in example.evidence)
    for found in _NUMBER.finditer(example.answer):
        if _HEDGE.search(example.answer[: found.start()][-_HEDGE_REACH:]):
            continue
        others = [other for other in _NUMBER.findall(evidence) if len(other) == len(found[0]) and other != found[0]]
        if others and rng.random() < _BORROWED_SHARE:
            yield found.span(), rng.choice(others)
        else:
            yield found.span(), _near_miss(found[0], rng)
    for names in (MONTHS, WEEKDAYS):
        for found in re.finditer(rf"(?<=\w )(?:{'|'.join(names)})\b", example.answer):
            yield found.span(), names[(names.index(found[0]) + rng.choice(_CALENDAR_STEPS)) % len(names)]


def name_edits(example: AnswerExample, rng: random.Random) -> Iterator[Edit]:
    evidence = " ".join(passage.text for passage in example.evidence)
    others = [name for name in _NAME.findall(evidence) if not set(name.split()) & set(word_list(example.answer))]
    for found in _NAME.finditer(example.answer):
        if others and found[0] in evidence:
            yield found.span(), rng.choice(others)


def comparison_edits(example: AnswerExample) -> Iterator[Edit]:
    return ((found.span(), _OPPOSITE[found[0]]) for found in _COMPARISON.finditer(example.answer))


def is_checkable(example: AnswerExample, at: Range) -> bool:
    """Whether this part of the answer is right by the evidence, so that changing it makes an error."""
    unchecked = any(highest(example.labels.get(name, {}), at, 0) for name in ("outside", "claim_free"))
    return not unchecked and not highest(example.spans, at, 0)


def edited(example: AnswerExample, edit: Edit) -> AnswerExample:
    (start, end), text = edit
    wrong = (start, start + len(text))
    answer = example.answer[:start] + text + example.answer[end:]
    return replace(example, answer=answer, spans={wrong: 1.0}, labels={"contradicted": {wrong: 1.0}}, focus=[wrong])
