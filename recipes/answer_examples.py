"""What the verifier's two models learn from in one epoch: all the written answers, and samples of the public sets."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from lqc_guard import inputs
from lqc_guard.results import Passage
from lqc_guard.text import Range, sentences
from lqc_guard.training.examples import AnswerExample, highest
from lqc_guard.verify.claims import read_claims
from recipes.edits import comparison_edits, edited, is_checkable, name_edits, value_edits
from recipes.exact_cases import signed_twins, table_twins
from recipes.sampling import Item, some
from recipes.sources import Sources
from recipes.twins import (
    comparison_rows,
    conversation_rows,
    conversation_twins,
    short_conversation_rows,
    short_twins,
    twins,
    written_rows,
)
from recipes.written import Row

Examples = Iterator[AnswerExample]

TWIN_FILES = ("reference", "business", "multilingual", "conversational", "distractors", "agent")
_NOISY = 0.6
"""The weight of rows whose labels are a model's, or often wrong."""
_MUSHROOM_ROWS = 500
_RESTATED_SHARE, _LONGEST_RESTATED = 0.5, 300
_ENGLISH_EVIDENCE_SHARE, _LONGEST_EVIDENCE_SENTENCE = 0.4, 400
_CASES_PER_TABLE, _TABLES_PER_SIGNED_CASE = 2, 6
_MOST_OUTSIDE_CLAIMS = 2


class _EnglishSizes(NamedTuple):
    """The most rows of each sort in an epoch. A share is that of the conversations which also get a value changed."""

    edit_share: float = 0.25
    short_twins: int = 1000
    tables: int = 330
    ragtruth: int = 3000
    right_ragtruth: int = 500
    right_faithjudge: int = 450
    wrong_faithjudge: int = 300
    xquad: int = 150
    outside_twins: int = 250
    outside_mushroom: int = 120
    claim_free: int = 250


class _MultilingualSizes(NamedTuple):
    edit_share: float = 0.4
    english_conversations: int = 350
    foreign_twins: int = 450
    any_twins: int = 250
    tables: int = 50
    mfava: int = 500
    xquad: int = 300
    outside_mushroom: int = 130
    claim_free: int = 200


class _BlindSizes(NamedTuple):
    model_labelled_mushroom: int = 400
    false_twins: int = 400
    conversations: int = 250
    claim_free: int = 500


_ENGLISH, _MULTILINGUAL, _BLIND = _EnglishSizes(), _MultilingualSizes(), _BlindSizes()


def from_row(row: Row, source: str) -> AnswerExample:
    soft = {(label["start"], label["end"]): label["prob"] for label in row.get("soft_labels", [])}
    hard = dict.fromkeys(map(tuple, row["spans"]), 1.0)
    spans = soft if soft and hard else hard
    return AnswerExample(row["question"], row["answer"], inputs.passages(row["evidence"]), spans, source, row["lang"])


def _everywhere(example: AnswerExample, **labels: float) -> AnswerExample:
    return replace(example, labels={name: {(0, len(example.answer)): value} for name, value in labels.items()})


def _claim_ranges(example: AnswerExample) -> list[Range]:
    return [(claim.start, claim.end) for claim in read_claims(example.answer).claims]


def _in_language(rows: Iterable[Row], *, english: bool) -> list[Row]:
    """Those in English, or those in any other language."""
    return [row for row in rows if (row["lang"] == "en") == english]


def _true_answer(conversation: Row) -> AnswerExample:
    return next(conversation_twins(conversation))


def _has_digit(text: str) -> bool:
    return bool(re.search(r"\d", text))


class Mixture:
    """Draws examples. Each epoch has a seed of its own, and so meets other rows of the large sets."""

    def __init__(self, sources: Sources, seed: str) -> None:
        self._sources, self._rng = sources, random.Random(seed)
        self._conversations = conversation_rows("train")
        self._twins = [row for name in TWIN_FILES for row in written_rows(name)]

    def _some(self, rows: Iterable[Item], most: int) -> list[Item]:
        return some(rows, most, self._rng)

    def _public(self, name: str, most: int, keep: Callable[[Row], object] = bool) -> list[AnswerExample]:
        return [from_row(row, name) for row in self._some(filter(keep, self._sources.rows(f"answers/{name}")), most)]

    def _mushroom_answers(self, *, english: bool) -> list[AnswerExample]:
        """The model for other languages learns from the English ones too."""
        return self._public("mushroom", _MUSHROOM_ROWS, lambda row: not english or row["lang"] == "en")

    def _unrelated_evidence(self) -> Sequence[Passage]:
        return next(short_twins(self._rng.choice(self._twins))).evidence

    def _written(self, rows: Iterable[Row], edit_share: float) -> Examples:
        for row in rows:
            true, *false = conversation_twins(row)
            yield from (true, *false)
            if row["suite"] != "chat":
                values = list(value_edits(true, self._rng)) if self._rng.random() < edit_share else []
                edits = self._some(values, 1) + self._some(comparison_edits(true), 1)
                yield from (edited(true, edit) for edit in edits if is_checkable(true, edit[0]))

    def _sampled_claims(self, examples: Iterable[AnswerExample], *, wrong: int, right: int) -> Examples:
        """Of each long answer, at most so many wrong and right claims."""
        for example in examples:
            ranges = _claim_ranges(example)
            marked = [at for at in ranges if highest(example.spans, at, 0)]
            focus = self._some(marked, wrong) + self._some((at for at in ranges if at not in marked), right)
            yield _everywhere(replace(example, focus=focus), outside=0.0)

    def _falsified(self, examples: Iterable[AnswerExample]) -> Examples:
        """One right claim of each answer, and the same claim with a value or name changed."""
        for example in examples:
            names = name_edits(example, self._rng) if example.lang == "en" else ()
            right = [at for at in _claim_ranges(example) if is_checkable(example, at)]
            edits = [*value_edits(example, self._rng), *names]
            within = [(claim, (at, text)) for claim in right for at, text in edits if claim[0] <= at[0] < claim[1]]
            for claim, edit in self._some(within, 1):
                yield _everywhere(replace(example, focus=[claim]), outside=0.0, claim_free=0.0)
                yield edited(example, edit)

    def _ragtruth(self) -> Examples:
        examples = self._public("ragtruth", _ENGLISH.ragtruth)
        yield from self._sampled_claims((example for example in examples if example.spans), wrong=2, right=1)
        right = self._some((example for example in examples if not example.spans), _ENGLISH.right_ragtruth)
        yield from self._sampled_claims(right, wrong=0, right=2)

    def _judged_by_a_model(self) -> Examples:
        """Recent LLMs' answers. Of a wrong one, only a lone quote by the judge says where the error is."""
        rows = self._sources.rows("answers/faithjudge")
        right = self._some((row for row in rows if not row["spans"]), _ENGLISH.right_faithjudge)
        yield from self._sampled_claims((from_row(row, "faithjudge") for row in right), wrong=0, right=2)
        located = (row for row in rows if row["spans"] and len(row.get("quoted_spans", [])) == 1)
        for row in self._some(located, _ENGLISH.wrong_faithjudge):
            example = from_row(row | {"spans": row["quoted_spans"]}, "faithjudge")
            yield from self._sampled_claims([replace(example, weight=_NOISY)], wrong=1, right=0)

    def _without_their_evidence(self, examples: Sequence[AnswerExample]) -> Examples:
        """Facts, true or false, with evidence on something else or with none but the question."""
        for example in examples:
            other = _true_answer(self._rng.choice(self._conversations)).evidence
            system = [passage for passage in other if passage.role == "system"]
            asked = Passage(text=example.question, role="user")
            evidence = self._rng.choice([[asked], [*system, asked], self._unrelated_evidence()])
            facts = [at for at in _claim_ranges(example) if highest(example.spans, at, 0)]
            moved = replace(example, evidence=evidence, spans={}, focus=facts[:_MOST_OUTSIDE_CLAIMS])
            yield _everywhere(moved, outside=1.0, claim_free=0.0)

    def _false_twins(self, rows: Iterable[Row]) -> list[AnswerExample]:
        return [twin for row in rows for twin in self._some(islice(short_twins(row), 1, None), 1)]

    def _claim_free(self, most: int) -> Examples:
        for row in self._some(written_rows("no_claim") + written_rows("clarifying"), most):
            evidence = self._rng.choice([self._unrelated_evidence(), [Passage(text=row["q"], role="user")]])
            example = AnswerExample(row["q"], row["a"], evidence, source="no claim")
            yield _everywhere(example, claim_free=1.0, outside=0.0)

    def _short_twins(self, rows: Iterable[Row], most: int) -> Examples:
        for row in self._some(rows, most):
            true, *false = short_twins(row)
            yield from (true, *self._some(false, 1))

    def _bare_answers(self, most: int, *, english: bool) -> Examples:
        """XQuAD's answers, against another answer from the same passage; some with evidence in English."""
        rows = self._sources.rows("passages/xquad")
        in_english = {row["id"]: row for row in rows if row["lang"] == "en"}
        neighbours = defaultdict(set)
        for row in rows:
            neighbours[row["context"]].add(row["answers"][0])
        for row in self._some(_in_language(rows, english=english), most):
            right = row["answers"][0]
            others = sorted(other for other in neighbours[row["context"]] if other not in right and right not in other)
            alike = [other for other in others if _has_digit(other) == _has_digit(right)]
            passage = in_english.get(row["id"], row) if self._rng.random() < _ENGLISH_EVIDENCE_SHARE else row
            context, answer_at = passage["context"], passage["answer_starts"][0]
            ranges = sentences(context, _LONGEST_EVIDENCE_SENTENCE)
            evidence = [Passage(text=context[start:end]) for start, end in ranges if start <= answer_at < end]
            if alike and evidence and "|" not in right:
                answer = f"⟦{right}|{self._rng.choice(alike)}⟧"
                yield from twins(AnswerExample(row["question"], answer, evidence, source="xquad", lang=row["lang"]))

    def _mushroom(self, *, english: bool) -> Examples:
        """It has almost no right answers, so the first sentence of the evidence serves as one."""
        for example in self._mushroom_answers(english=english):
            yield example
            if self._rng.random() < _RESTATED_SHARE and example.evidence:
                text = re.sub(r"\[\d+\]", "", example.evidence[0].text)
                for start, end in sentences(text, _LONGEST_RESTATED)[:1]:
                    restated = replace(example, answer=text[start:end], spans={}, source="restated")
                    yield _everywhere(restated, outside=0.0)

    def _exact(self, tables: int) -> Examples:
        """Twins over so many passages that hold a table, and some whose sign is wrong."""
        evidence = (_true_answer(row).evidence for row in _in_language(self._conversations, english=True))
        by_text = {passage.text: passage for passages in evidence for passage in passages if passage.role != "user"}
        shuffled = self._some(by_text.values(), len(by_text))
        found = (list(table_twins(passage, _CASES_PER_TABLE, self._rng)) for passage in shuffled)
        for cases in islice(filter(None, found), tables):
            yield from cases
        for _ in range(tables // _TABLES_PER_SIGNED_CASE):
            yield from signed_twins(self._rng)

    def english(self) -> Examples:
        sizes = _ENGLISH
        yield from self._written(_in_language(self._conversations, english=True), sizes.edit_share)
        yield from self._short_twins(_in_language(self._twins, english=True), sizes.short_twins)
        yield from self._written(short_conversation_rows(), edit_share=0)
        yield from self._written(comparison_rows(), edit_share=0)
        yield from self._exact(sizes.tables)
        yield from self._ragtruth()
        yield from self._judged_by_a_model()
        yield from self._mushroom(english=True)
        yield from self._bare_answers(sizes.xquad, english=True)
        facts = self._some(written_rows("reference"), sizes.outside_twins)
        yield from self._without_their_evidence(self._false_twins(facts))
        yield from self._without_their_evidence(self._public("mushroom_model_labelled", sizes.outside_mushroom))
        yield from self._claim_free(sizes.claim_free)

    def multilingual(self) -> Examples:
        sizes = _MULTILINGUAL
        yield from self._written(_in_language(self._conversations, english=False), sizes.edit_share)
        in_english = self._some(_in_language(self._conversations, english=True), sizes.english_conversations)
        yield from self._written(in_english, _ENGLISH.edit_share)
        yield from self._short_twins(_in_language(self._twins, english=False), sizes.foreign_twins)
        yield from self._short_twins(self._twins, sizes.any_twins)
        yield from self._exact(sizes.tables)
        yield from self._mushroom(english=False)
        yield from self._falsified(self._public("mfava", sizes.mfava))
        yield from self._bare_answers(sizes.xquad, english=False)
        yield from self._without_their_evidence(self._public("mushroom", sizes.outside_mushroom))
        yield from self._claim_free(sizes.claim_free)
        yield from self._written(short_conversation_rows(), edit_share=0)

    def without_evidence(self, *, english: bool) -> Examples:
        """For the head that says which words deserve a check, and which sentences claim nothing."""
        sizes, rows = _BLIND, _in_language(self._conversations, english=english)
        examples = self._mushroom_answers(english=english)
        if english:
            examples += self._public("mushroom_model_labelled", sizes.model_labelled_mushroom)
        examples += [_true_answer(row) for row in (*rows, *short_conversation_rows()) if row["suite"] == "chat"]
        examples += self._false_twins(self._some(_in_language(self._twins, english=english), sizes.false_twins))
        for row in self._some((row for row in rows if row["suite"] != "chat"), sizes.conversations):
            true, *false = conversation_twins(row)
            chat = [at for at, label in true.labels["claim_free"].items() if label]
            examples += [replace(true, focus=chat), *self._some(false, 1)]
        examples += self._claim_free(sizes.claim_free)
        return (replace(example, evidence=[]) for example in examples)
