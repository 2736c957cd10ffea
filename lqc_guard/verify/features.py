"""What the model is told about each token beside its text: where its word occurs, and how its value stands."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from lqc_guard.runtime.arrays import Floats
from lqc_guard.terms import folded, has_digit, stem, terms
from lqc_guard.text import Range, word_list, words
from lqc_guard.verify.context import Case, Context
from lqc_guard.verify.grounding import Standing

# "Chosen" is the claim's own statements, and "anywhere" all the evidence; neither holds the user's own words.
MATCH_FEATURES = ("word_chosen", "stem_chosen", "word_anywhere", "stem_anywhere", "pair_chosen", "pair_anywhere")
WORD_FEATURES = (*MATCH_FEATURES, "stem_asked", "number", "name", "word", "unknown_number", "unknown_name")
STANDINGS: tuple[Standing, ...] = get_args(Standing)
VALUE_FEATURES = (*(f"value_{standing}" for standing in STANDINGS), "value_chance")
CLAIM_FEATURES = (
    *(f"share_{name}" for name in MATCH_FEATURES),
    "question_covered",
    "has_question",
    "replies",
    "has_tool_result",
    "has_document",
)
FEATURES = (*WORD_FEATURES, *VALUE_FEATURES, *CLAIM_FEATURES)


def _word_features(context: Context, case: Case) -> Floats:
    text, index = case.claim.text, context.index
    chosen = [entry for entry in case.grounding.chosen if not entry.source.by_user]
    chosen_words = {folded(word) for e in chosen for word in word_list(f"{e.statement.label} {e.statement.text}")}
    chosen_terms = set[str]().union(*(entry.terms for entry in chosen))
    stems = ["", *map(stem, word_list(text)), ""]
    by_character = np.zeros((len(text) + 1, len(WORD_FEATURES)), np.float32)
    for (start, end), before, this, after in zip(words(text), stems, stems[1:], stems[2:]):
        word, pairs = text[start:end], (f"{before} {this}", f"{this} {after}")
        is_name, is_known = word[0].isupper() and start > 0, this in index.postings
        found = {
            "word_chosen": folded(word) in chosen_words,
            "stem_chosen": this in chosen_terms,
            "word_anywhere": folded(word) in index.words,
            "stem_anywhere": is_known,
            "pair_chosen": any(pair in chosen_terms for pair in pairs),
            "pair_anywhere": any(pair in index.postings for pair in pairs),
            "stem_asked": this in index.user_postings,
            "number": has_digit(word),
            "name": is_name,
            "word": True,
            "unknown_number": has_digit(word) and not is_known,
            "unknown_name": is_name and not is_known,
        }
        by_character[start:end] = [found[name] for name in WORD_FEATURES]
    return by_character


def _value_features(case: Case) -> Floats:
    by_character = np.zeros((len(case.claim.text) + 1, len(VALUE_FEATURES)), np.float32)
    for finding in case.grounding.findings:
        standings = {finding.standing, "conflicting" if finding.near_miss else None}
        standing = [name in standings for name in STANDINGS]
        by_character[finding.value.start : finding.value.end] = [*standing, finding.chance**0.5]
    return by_character


def _claim_features(context: Context, case: Case, word_features: Floats) -> list[float]:
    totals = dict(zip(WORD_FEATURES, word_features.sum(axis=0).tolist()))
    asked = context.asked_stems
    sources = [entry.source for entry in case.grounding.chosen if not entry.source.by_user]
    found = {
        **{f"share_{name}": totals[name] / max(1, totals["word"]) for name in MATCH_FEATURES},
        "question_covered": sum(term in context.index.postings for term in asked) / max(1, len(asked)),
        "has_question": bool(asked),
        "replies": case.replies,
        "has_tool_result": any(source.passage.role == "tool" for source in sources),
        "has_document": any(source.passage.role in (None, "user") for source in sources),
    }
    return [found[name] for name in CLAIM_FEATURES]


def _by_token(by_character: Floats, ranges: Sequence[Range]) -> Floats:
    """A token can run past its word, as "1950." does, so it takes the highest of its characters."""
    return np.stack([by_character[start : max(start + 1, end)].max(axis=0) for start, end in ranges])


def token_features(context: Context, case: Case, ranges: Sequence[Range], names: Sequence[str]) -> Floats:
    """A row for each range of the claim's text, and a column for each of the names."""
    by_word = _word_features(context, case)
    own = _by_token(np.hstack([by_word, _value_features(case)]), ranges)
    shared = np.tile(np.array(_claim_features(context, case, by_word), np.float32), (len(ranges), 1))
    return np.hstack([own, shared])[:, [FEATURES.index(name) for name in names]]


def echoed(premise: str, claim: str, ranges: Sequence[Range]) -> Floats:
    """For each range of the premise, whether the claim has its word too."""
    said = terms(word_list(claim))
    by_character = np.zeros(len(premise) + 1, np.float32)
    for start, end in words(premise):
        by_character[start:end] = stem(premise[start:end]) in said
    return by_character[[max(start, end - 1) for start, end in ranges]]
