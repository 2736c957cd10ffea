"""Reads the model-written answers and their markup.

`⟦true|false⟧` is a slot, `⟪…⟫` a fact from outside the evidence, and `⟬…⟭` text that claims nothing.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from lqc_guard import inputs
from lqc_guard.conversation import Conversation
from lqc_guard.text import Range, trimmed
from lqc_guard.training.examples import AnswerExample
from recipes.written import Row, rows_by_file, split_of, written_lines

_MARKUP = re.compile(r"⟦(?P<true>[^|⟦⟧]*)\|(?P<false>[^⟦⟧]*)⟧|(?P<open>[⟪⟬])|(?P<close>[⟫⟭])")
_QUESTION = re.compile(r"\w[?？؟]")
_AFTER_WORD = re.compile(r"(?<=\S)\s")
_BRACKET_LABELS = {"⟪": "outside", "⟬": "claim_free"}


def _filled(template: str, wrong: int | None) -> tuple[str, list[Range], dict[str, list[Range]]]:
    """The answer with one slot false, where each slot stands, and where each kind of bracket does."""
    answer, cursor, opened = "", 0, ("", 0)
    slots: list[Range] = []
    bracketed: dict[str, list[Range]] = {name: [] for name in _BRACKET_LABELS.values()}
    for mark in _MARKUP.finditer(template):
        answer, cursor = answer + template[cursor : mark.start()], mark.end()
        if mark["open"]:
            opened = _BRACKET_LABELS[mark["open"]], len(answer)
        elif mark["close"]:
            bracketed[opened[0]].append((opened[1], len(answer)))
        else:
            text = mark["false" if len(slots) == wrong else "true"]
            slots.append((len(answer), len(answer) + len(text)))
            answer += text
    return answer + template[cursor:], slots, bracketed


def twins(example: AnswerExample) -> Iterator[AnswerExample]:
    """From an example whose answer has markup: the true answer, then one false answer per slot."""
    answer, slots, bracketed = _filled(example.answer, None)
    questions = [found.span() for found in _QUESTION.finditer(answer)]
    factual = [(start, end) for start, end in slots if start < end] + bracketed["outside"]
    labels = {
        "outside": {(0, len(answer) + 1): 0.0} | dict.fromkeys(bracketed["outside"], 1.0),
        "claim_free": dict.fromkeys(factual, 0.0) | dict.fromkeys(bracketed["claim_free"] + questions, 1.0),
    }
    yield replace(example, answer=answer, labels=labels)
    for number, (true_start, true_end) in enumerate(slots):
        false, false_slots, _ = _filled(example.answer, number)
        start, end = trimmed(false, *false_slots[number])
        if start == end:  # A word was dropped, so the error shows in the next one.
            next_word = _AFTER_WORD.split(false[start:])[0]
            start, end = trimmed(false, start, start + len(next_word))
        if start < end:
            kind = {"contradicted": {(start, end): float(true_start < true_end)}}
            yield replace(example, answer=false, spans={(start, end): 1.0}, labels=kind, focus=[(start, end)])


def written_rows(name: str) -> list[Row]:
    return [json.loads(line) for line in written_lines(f"twins/{name}.jsonl")]


def short_twins(row: Row) -> Iterator[AnswerExample]:
    """From a row of `data/twins`."""
    return twins(AnswerExample(row["q"], row["a"], inputs.passages(row["e"]), source="twins", lang=row["lang"]))


def _rows_in(folder: str) -> list[Row]:
    return [row for rows in rows_by_file(folder).values() for row in rows]


def short_conversation_rows() -> list[Row]:
    """Terse replies and reports. They are too easy to set a threshold on, so none is held out."""
    return _rows_in("conversations/short")


def comparison_rows() -> list[Row]:
    """English answers in which every slot is a word that compares two values."""
    return _rows_in("conversations/comparisons")


def conversation_rows(split: str) -> list[Row]:
    """The rows of `data/conversations`. Whole domains are held out as "dev"."""
    return [row for row in _rows_in("conversations") if split_of(row["source"]) == split]


def conversation_twins(row: Row) -> Iterator[AnswerExample]:
    read = Conversation.read(row["messages"])
    return twins(AnswerExample(read.question, row["answer"], read.evidence, source=row["suite"], lang=row["lang"]))


def held_out_twins(*, english: bool) -> list[list[AnswerExample]]:
    """For each held-out conversation with evidence, its true answer and then its false twins."""
    rows = (row for row in conversation_rows("dev") if (row["lang"] == "en") == english)
    return [list(conversation_twins(row)) for row in rows if row["suite"] != "chat"]


def held_out_pairs(*, english: bool) -> list[tuple[AnswerExample, AnswerExample]]:
    """One false twin for each true answer, from a different slot each time."""
    conversations = enumerate(held_out_twins(english=english))
    return [(true, false[number % len(false)]) for number, (true, *false) in conversations if false]
