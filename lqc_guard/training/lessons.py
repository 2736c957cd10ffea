"""Labelled answers as the claims that a span head learns from, each with its targets."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from math import nan
from typing import NamedTuple

import numpy as np

from lqc_guard.runtime.arrays import Floats
from lqc_guard.runtime.tokenizer import Tokenizer
from lqc_guard.training.examples import LIKELY, AnswerExample, highest
from lqc_guard.verify.claims import Claim, read_claims
from lqc_guard.verify.config import VerifierConfig
from lqc_guard.verify.context import Case, Context
from lqc_guard.verify.encoding import Encoded, encode
from lqc_guard.verify.span_head import CLAIM_OUTPUTS


class Lesson(NamedTuple):
    encoded: Encoded
    token_targets: Floats
    claim_targets: Floats
    """In the order of `CLAIM_OUTPUTS`. NaN is unknown."""
    weight: float
    family: int
    """The same for a claim and its false twins."""

    @property
    def ids(self) -> Sequence[int]:
        return self.encoded.ids


class FocusedCase(NamedTuple):
    example: AnswerExample
    context: Context
    case: Case


def _in_focus(example: AnswerExample, claim: Claim) -> bool:
    return example.focus is None or any(start < claim.end and claim.start < end for start, end in example.focus)


def focused_cases(examples: Iterable[AnswerExample], budget: int) -> Iterator[FocusedCase]:
    """Twins that follow one another share their evidence's index, and the claims that they begin alike with."""
    context: Context | None = None
    about: object = None
    known: list[Case] = []
    for example in examples:
        if context is None or about != (example.question, example.evidence):
            about, known = (example.question, example.evidence), []
            context = Context(example.question, example.evidence)
        claims = read_claims(example.answer).claims
        wanted = [number for number, claim in enumerate(claims) if _in_focus(example, claim)]
        cases: list[Case] = []
        for number, claim in enumerate(claims[: max(wanted, default=-1) + 1]):
            is_known = number < len(known) and known[number].claim == claim
            cases.append(known[number] if is_known else context.case(claim, cases, budget))
        known = known or cases
        yield from (FocusedCase(example, context, cases[number]) for number in wanted)


def _claim_targets(example: AnswerExample, claim: Claim, tokens: Sequence[float]) -> list[float]:
    found = {name: highest(labels, (claim.start, claim.end), nan) for name, labels in example.labels.items()}
    is_wrong = max(tokens) > LIKELY
    if is_wrong:
        found |= {"claim_free": 0.0, "outside": 0.0}
    else:
        found["contradicted"] = nan
    found.setdefault("wrong", float(is_wrong))
    return [found.get(name, nan) for name in CLAIM_OUTPUTS]


def lessons_of(
    tokenizer: Tokenizer, config: VerifierConfig, example: AnswerExample, context: Context, case: Case
) -> Iterator[Lesson]:
    shared_by_twins = f"{example.question} {example.answer[: case.claim.start]} {len(context.index.entries)}"
    family = zlib.crc32(shared_by_twins.encode())
    for encoded in encode(tokenizer, config, context, case, example.lang):
        tokens = [highest(example.spans, case.claim.located(*at), 0.0) for at in encoded.ranges]
        claim = _claim_targets(example, case.claim, tokens)
        yield Lesson(encoded, np.array(tokens, np.float32), np.array(claim, np.float32), example.weight, family)


def lessons(tokenizer: Tokenizer, config: VerifierConfig, examples: Iterable[AnswerExample]) -> list[Lesson]:
    cases = focused_cases(examples, config.evidence_bytes)
    return [lesson for found in cases for lesson in lessons_of(tokenizer, config, *found)]
