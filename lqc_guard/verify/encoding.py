"""A claim and its premise as the tokens and features that a model reads. Training and serving share it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lqc_guard.runtime.arrays import Floats
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.spec import MAX_TOKENS
from lqc_guard.runtime.tokenizer import Tokenizer, Tokens
from lqc_guard.text import QUESTION_MARKS, Range, trimmed
from lqc_guard.verify.config import VerifierConfig
from lqc_guard.verify.context import Case, Context
from lqc_guard.verify.features import echoed, token_features

SUMMARY_ROWS = 2
"""Rows of `claim_states` before the tokens': the sequence's summary, then the question's."""
MARKS = ("in_claim", "in_lead", "echoed")
"""The hints that every token has, before the features that only the claim's have."""

_LONGEST_QUESTION = 160
_LONGEST_HYPOTHESIS = MAX_TOKENS * 2 // 3


@dataclass(frozen=True)
class Encoded:
    ids: list[int]
    question_rows: list[int]
    rows: list[int]
    """The claim's own tokens."""
    ranges: list[Range]
    """Where each of those stands in the claim's text."""
    features: Floats
    marks: Floats | None

    @property
    def hints(self) -> Floats | None:
        if self.marks is None:
            return None
        features = np.zeros((len(self.ids), self.features.shape[1]), np.float32)
        features[self.rows] = self.features
        return np.hstack([self.marks, features])


def _lead(context: Context, case: Case, config: VerifierConfig) -> str:
    """An entailment model judges best with the question among its premises, but "Yes." says nothing without it."""
    claim = case.claim
    if case.replies and claim.is_fragment and not claim.lead and not claim.text.endswith(QUESTION_MARKS):
        return " ".join(context.index.request[-_LONGEST_QUESTION:].split())
    return claim.lead if config.annotated else ""


def _fitted(tokenizer: Tokenizer, context: Context, case: Case, hypothesis: str, annotated: bool) -> tuple[str, Tokens]:
    """The longest premise that fits beside the hypothesis. Some scripts take several tokens a character."""
    statements = len(case.rows)
    premise = context.premise(case, statements, annotated=annotated)
    while len((tokens := tokenizer.pair(premise, hypothesis)).ids) > MAX_TOKENS:
        statements -= 1
        if statements > 0:
            premise = context.premise(case, statements, annotated=annotated)
        else:
            premise = premise[: len(premise) * 3 // 4]
    return premise, tokens


def _pieces(tokenizer: Tokenizer, lead: str, text: str, start: int, end: int) -> list[tuple[str, Range]]:
    """The claim in parts that leave room for evidence, each with its lead. Nearly always there is one."""
    if len(tokenizer.ids(f"{lead} {text[start:end]}")) <= _LONGEST_HYPOTHESIS or (end - start < 2 and not lead):
        return [(lead, (start, end))]
    if lead:
        return _pieces(tokenizer, "", text, start, end)
    middle = (start + end) // 2
    return _pieces(tokenizer, "", text, start, middle) + _pieces(tokenizer, "", text, middle, end)


def encode(
    tokenizer: Tokenizer, config: VerifierConfig, context: Context, case: Case, language: str | None = None
) -> list[Encoded]:
    """The sequences that read all of the claim. `language` is for a model with a language vector."""
    text, found = case.claim.text, []
    one_hot = np.array([code == language for code in config.languages], np.float32)
    for lead, (start, end) in _pieces(tokenizer, _lead(context, case, config), text, 0, len(text)):
        lead = f"{lead} " if lead else ""
        premise, (ids, offsets, sides) = _fitted(tokenizer, context, case, lead + text[start:end], config.annotated)
        premise_rows = [row for row, side in enumerate(sides) if side == 0]
        lead_rows = [row for row, side in enumerate(sides) if side == 1 and offsets[row][1] <= len(lead)]
        rows = [row for row, side in enumerate(sides) if side == 1 and offsets[row][1] > len(lead)]
        shift = start - len(lead)
        ranges = [trimmed(text, max(start, offsets[row][0] + shift), offsets[row][1] + shift) for row in rows]
        if not rows:  # characters that the tokenizer drops
            rows, ranges = [len(ids) - 1], [(start, end)]
        features = token_features(context, case, ranges, config.features)
        features = np.hstack([features, np.tile(one_hot, (len(rows), 1))])
        marks = None
        if config.hinted:
            marks = np.zeros((len(ids), len(MARKS)), np.float32)
            marks[rows, MARKS.index("in_claim")] = 1
            marks[lead_rows, MARKS.index("in_lead")] = 1
            marks[premise_rows, MARKS.index("echoed")] = echoed(premise, text, [offsets[row] for row in premise_rows])
        question_rows = _question_rows(context, premise, premise_rows, offsets) if case.replies else []
        found.append(Encoded(ids, question_rows + lead_rows, rows, ranges, features, marks))
    return found


def _question_rows(context: Context, premise: str, rows: Sequence[int], offsets: Sequence[Range]) -> list[int]:
    if not context.index.asked:
        return []
    question = context.index.entries[context.index.asked[-1]].statement.text
    start = premise.rfind(question)
    return [row for row in rows if start >= 0 and start < offsets[row][1] <= start + len(question)]


def fingerprint(pieces: Sequence[Encoded]) -> bytes:
    """Equal for claims that one model would read alike."""
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(repr((piece.ids, piece.question_rows, piece.rows)).encode())
        digest.update(piece.features.tobytes())
        digest.update(b"" if piece.marks is None else piece.marks.tobytes())
    return digest.digest()


def claim_rows(states: Any, encoded: Encoded) -> list[Any]:
    """What is stacked into `claim_states`, from a sequence's states in NumPy or in torch."""
    question = states[encoded.question_rows].sum(axis=0) / max(1, len(encoded.question_rows))
    return [states[0], question, states[encoded.rows]]


def claim_states(backbone: Backbone, encoded: Encoded) -> Floats:
    read = sorted({0, *encoded.question_rows, *encoded.rows})
    found = backbone.states(encoded.ids, encoded.hints, rows=read)
    states = np.zeros((len(encoded.ids), found.shape[1]), np.float32)
    states[read] = found
    return np.vstack(claim_rows(states, encoded)).astype(np.float32)
