"""The verifier's examples: real labelled answers, and true and false twins made from them and from passages."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from lqc_guard.text import Range, sentences, word_list
from lqc_guard.training.examples import AnswerExample
from lqc_guard.verify.statements import answer_sentences
from recipes.sources import Row, Sources
from recipes.twins import twin_examples, written_rows

TWIN_FILES = ("reference", "business", "multilingual", "conversational", "distractors")
_RAGTRUTH_ROWS = {"qa": 300, "data2txt": 260, "summary": 340}
_NUMBER = re.compile(r"(?<![\d.,\[])\d{1,4}(?![\d\]]|[.,]\d)")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{3,}(?: [A-Z][a-z]{2,})*")


def from_row(row: Row, source: str) -> AnswerExample:
    soft = {(label["start"], label["end"]): label["prob"] for label in row.get("soft_labels", [])}
    spans = soft if soft and row["spans"] else dict.fromkeys(map(tuple, row["spans"]), 1.0)
    return AnswerExample(row["question"], row["answer"], row["evidence"], spans, source, row["lang"])


def _some(rows: list[Row], most: int, rng: random.Random) -> list[Row]:
    """A sample that a larger `most` only extends, so that cached states stay useful."""
    return rng.sample(rows, len(rows))[:most]


def _swapped(example: AnswerExample, at: Range, value: str) -> AnswerExample:
    answer = example.answer[: at[0]] + value + example.answer[at[1] :]
    return replace(example, answer=answer, spans={(at[0], at[0] + len(value)): 1.0})


def _falsified(example: AnswerExample, rng: random.Random) -> AnswerExample | None:
    """The answer with a number or name that the evidence gives changed, often to another from the evidence."""
    evidence = " ".join(example.evidence)
    patterns = [_NUMBER, _NAME] if example.lang == "en" else [_NUMBER]
    found = [match for pattern in patterns for match in pattern.finditer(example.answer, 3) if match[0] in evidence]
    if not found:
        return None
    match = rng.choice(found)
    others = [o for o in match.re.findall(evidence) if not set(o.split()) & set(word_list(example.answer))]
    if match.re is _NUMBER:
        others = [other for other in others if len(other) == len(match[0])]
        if not others or rng.random() < 0.6:
            others = [str(abs(int(match[0]) + rng.choice([-1, 1]) * rng.choice([1, 1, 3, 7, 10, 25])))]
    others = [other for other in others if other != match[0]]
    return _swapped(example, match.span(), rng.choice(others)) if others else None


def _true_sentences(example: AnswerExample) -> list[AnswerExample]:
    """Each unmarked sentence as an answer of its own."""
    return [
        replace(example, answer=example.answer[start:end], spans={})
        for start, end in answer_sentences(example.answer)
        if 30 < end - start < 220 and not any(a < end and start < b for a, b in example.spans)
    ]


def _sentence_twins(examples: list[AnswerExample], most: int, rng: random.Random) -> Iterator[AnswerExample]:
    pairs = [(true, _falsified(true, rng)) for example in examples for true in _true_sentences(example)]
    pairs = [pair for pair in rng.sample(pairs, len(pairs)) if pair[1]]
    yield from (twin for pair in pairs[:most] for twin in pair if twin)


def _restated_evidence(mushroom: list[AnswerExample], rng: random.Random) -> Iterator[AnswerExample]:
    """Right answers to Mu-SHROOM's questions, which has almost none: the first sentence of its evidence."""
    for example in mushroom:
        text = re.sub(r"\[\d+\]", "", example.evidence[0])
        (start, end), *_ = sentences(text, 300)
        true = replace(example, answer=text[start:end], spans={}, source="restated")
        yield true
        if rng.random() < 0.5 and (false := _falsified(true, rng)):
            yield false


def _short_answers(sources: Sources, most: int, rng: random.Random) -> Iterator[AnswerExample]:
    """XQuAD's bare answers, against another answer from the same passage; half with evidence in another language."""
    rows = sources.rows("passages/xquad")
    translations: dict[str, dict[str, Row]] = defaultdict(dict)
    neighbours = defaultdict(set)
    for row in rows:
        translations[row["id"]][row["lang"]] = row
        neighbours[row["context"]].add(row["answers"][0])
    for row in _some(rows, most, rng):
        right = row["answers"][0]
        others = sorted(other for other in neighbours[row["context"]] if other not in right and right not in other)
        alike = [other for other in others if bool(re.search(r"\d", other)) == bool(re.search(r"\d", right))]
        passage = translations[row["id"]]["en"] if rng.random() < 0.5 else row
        ranges = [r for r in sentences(passage["context"], 400) if r[0] <= passage["answer_starts"][0] < r[1]]
        if alike and ranges:
            true = AnswerExample(
                row["question"], right, [passage["context"][slice(*ranges[0])]], {}, "xquad", row["lang"]
            )
            yield from (true, _swapped(true, (0, len(right)), rng.choice(alike)))


def _claim_free(name: str, twins: list[AnswerExample], rng: random.Random) -> Iterator[AnswerExample]:
    for row in written_rows(name):
        other = rng.choice(twins)
        yield AnswerExample(row["q"], row["a"], other.evidence, source=name, claim_free=True)
        if rng.random() < 0.5 and len(answer_sentences(row["a"])) == 1 and "\n" not in row["a"]:
            yield AnswerExample(other.question, row["a"], other.evidence, source=name, claim_free=True)


def _agent_twins() -> list[AnswerExample]:
    """Readings with units, and reports of actions, which sound like chat and are claims."""
    return [twin for row in written_rows("agent") for twin in twin_examples(row, "agent")]


def with_evidence(sources: Sources, seed: int) -> Iterator[AnswerExample]:
    """Each part has a generator of its own, so that resizing one leaves the others as they were."""
    rngs = (random.Random(f"{seed} {part}") for part in range(100))
    mushroom = [from_row(row, "mushroom") for row in sources.rows("answers/mushroom")]
    yield from mushroom
    yield from _restated_evidence(mushroom, next(rngs))
    rows = sources.rows("answers/ragtruth")
    ragtruth = []
    for task, most in _RAGTRUTH_ROWS.items():
        ragtruth += [from_row(r, "ragtruth") for r in _some([r for r in rows if r["task"] == task], most, next(rngs))]
    yield from ragtruth
    prose = [from_row(row, "ragtruth twins") for row in rows if row["task"] != "data2txt"]
    yield from _sentence_twins(prose, 450, next(rngs))
    mfava = [from_row(row, "mfava twins") for row in sources.rows("answers/mfava")]
    yield from _sentence_twins(mfava, 400, next(rngs))
    yield from _short_answers(sources, 600, next(rngs))
    twins = [twin for name in TWIN_FILES[:3] for row in written_rows(name) for twin in twin_examples(row, "written")]
    yield from _claim_free("no_claim", twins, next(rngs))
    rng = next(rngs)
    for example in rng.sample(twins, 450) + rng.sample(mushroom, 50):
        evidence = rng.choice(rng.choice([twins, twins, mushroom, ragtruth])).evidence
        yield replace(example, evidence=evidence, spans={}, source="off_topic", off_topic=True)
    yield from twins
    yield from (twin for name in TWIN_FILES[3:] for row in written_rows(name) for twin in twin_examples(row, "written"))
    yield from _agent_twins()
    yield from _claim_free("clarifying", twins, next(rngs))


def without_evidence(sources: Sources, seed: int) -> Iterator[AnswerExample]:
    """For the head that says which claims deserve a check, and which sentences make none."""
    rng = random.Random(seed)
    examples = [from_row(row, "mushroom") for row in sources.rows("answers/mushroom")]
    twins = [twin for name in TWIN_FILES[:3] for row in written_rows(name) for twin in twin_examples(row, "written")]
    examples += _claim_free("no_claim", twins, rng)
    examples += rng.sample([twin for twin in twins if twin.spans], 900)
    examples += [
        from_row(r, "ragtruth") for r in _some([r for r in sources.rows("answers/ragtruth") if r["spans"]], 60, rng)
    ]
    examples += [twin for twin in _agent_twins() if twin.spans]
    examples += _claim_free("clarifying", twins, rng)
    return (replace(example, evidence=[]) for example in examples)
