"""An answer as the span head sees it: each sentence read with its evidence. Training and serving share it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from lqc_guard.runtime.arrays import Floats
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.model_folder import ModelConfig
from lqc_guard.runtime.spec import MAX_TOKENS
from lqc_guard.runtime.tokenizer import Tokenizer
from lqc_guard.text import Range, trimmed, word_list, words
from lqc_guard.verify.evidence import EvidenceIndex, Selection, folded, stem, terms
from lqc_guard.verify.statements import answer_sentences

_QUESTION_CHARACTERS = 160
_FRAGMENT_CHARACTERS = 30
_RETRIEVAL_CHARACTERS = 400
SUMMARY_ROWS = 2
"""Rows of `sentence_states` before the tokens': the sequence's summary, then the question's."""


class VerifierConfig(ModelConfig):
    model_type: ClassVar[str] = "span verifier"

    languages: tuple[str, ...] = ()
    """The slots of the one-hot language vector; none means no vector."""
    threshold: float = Field(default=0.5, gt=0, lt=1)
    """The probability of holding an error from which an answer is flagged."""


@dataclass(frozen=True)
class Sentence:
    range: Range
    selection: Selection | None
    ids: list[int]
    question_rows: list[int]
    token_rows: list[int]
    token_ranges: list[Range]
    """Where each of the sentence's own tokens stands in the answer."""


def _encode(tokenizer: Tokenizer, answer: str, at: Range, question: str, selection: Selection | None) -> list[Sentence]:
    start, end = at
    evidence = f"{selection.text} " if selection else ""
    # An entailment model judges best with the question among its premises, but "Yes." says nothing without it.
    lead = f"{question} " if end - start <= _FRAGMENT_CHARACTERS and len(word_list(answer[start:end])) < 5 else ""
    ids, offsets, parts = tokenizer.pair(evidence + ("" if lead else question), (lead + answer[start:end]).lstrip())
    lead = lead.lstrip()
    if len(ids) > MAX_TOKENS:
        # Some scripts take several tokens a character. Shorten the longest part; all of the answer is still read.
        longest = max(end - start, len(question), len(evidence))
        if selection and len(evidence) == longest:
            return _encode(tokenizer, answer, at, question, replace(selection, text=evidence[: longest * 3 // 4]))
        if len(question) == longest:
            return _encode(tokenizer, answer, at, question[longest // 2 :], selection)
        halves = (start, (start + end) // 2), ((start + end) // 2, end)
        return [sentence for half in halves for sentence in _encode(tokenizer, answer, half, question, selection)]
    own = [row for row, part in enumerate(parts) if part == 1 and offsets[row][1] > len(lead)]
    shift = start - len(lead)
    ranges = [trimmed(answer, max(start, offsets[row][0] + shift), offsets[row][1] + shift) for row in own]
    if not own:  # characters that the tokenizer drops
        own, ranges = [len(ids) - 1], [at]
    asked = [row for row in range(own[0]) if parts[row] == 1 or (parts[row] == 0 and offsets[row][1] > len(evidence))]
    return [Sentence(at, selection, ids, asked, own, ranges)]


def read(tokenizer: Tokenizer, question: str, answer: str, index: EvidenceIndex) -> list[Sentence]:
    """The first sentence, and a short one soon after it, is read as the reply to the question."""
    question = " ".join(question[-_RETRIEVAL_CHARACTERS:].split())
    found: list[Sentence] = []
    for number, (start, end) in enumerate(answer_sentences(answer)):
        replies = number == 0 or (number < 3 and end - start <= _FRAGMENT_CHARACTERS)
        selection = index.select(answer[start:end], question, 0.7 if replies else 0.2) if index else None
        found += _encode(
            tokenizer, answer, (start, end), question[-_QUESTION_CHARACTERS:] if replies else "", selection
        )
    return found


def sentence_states(backbone: Backbone, sentence: Sentence) -> Floats:
    states = backbone.states(sentence.ids)
    question = states[sentence.question_rows].sum(axis=0) / max(1, len(sentence.question_rows))
    return np.vstack([states[0], question, states[sentence.token_rows]]).astype(np.float32)


def token_features(question: str, answer: str, sentence: Sentence, index: EvidenceIndex, language: Floats) -> Floats:
    """Per token, where its word occurs. This is how the head learns of evidence that the backbone did not read."""
    start, end = sentence.range
    text = answer[start:end]
    ranges, own = words(text), word_list(text)
    near_words = word_list(sentence.selection.text) if sentence.selection else []
    near_exact, near = set(map(folded, near_words)), terms(near_words)
    asked = {stem(word) for word in word_list(question[-_RETRIEVAL_CHARACTERS:])}
    stems = ["", *map(stem, own), ""]
    by_character = np.zeros((len(text) + 1, 12), np.float32)
    for (a, b), word, before, this, after in zip(ranges, own, stems, stems[1:], stems[2:]):
        pairs = f"{before} {this}", f"{this} {after}"
        number, name = any(map(str.isdigit, word)), word[0].isupper() and a > 0
        by_character[a:b] = (
            *(folded(word) in near_exact, this in near, folded(word) in index.words, this in index.postings),
            *(any(pair in known for pair in pairs) for known in (near, index.postings)),
            *(this in asked, number, name, True),
            *(cue and this not in index.postings for cue in (number, name)),
        )
    # A token can run past its word, as "1950." does.
    tokens = np.stack([by_character[a - start : max(a + 1, b) - start].max(axis=0) for a, b in sentence.token_ranges])
    question_cover = sum(term in index.postings for term in asked) / max(1, len(asked))
    overall = [*by_character.sum(axis=0)[:6] / max(1, by_character[:, 9].sum()), question_cover, bool(asked), *language]
    return np.hstack([tokens, np.tile(np.array(overall, np.float32), (len(tokens), 1))])


def language_vector(languages: Sequence[str], language: str | None) -> Floats:
    return np.array([code == language for code in languages], np.float32)
