"""The verifier's tables in docs/quality.md."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from tqdm import tqdm

from lqc_guard import Guard, HiddenStateVerifier
from lqc_guard.results import Verification
from lqc_guard.training.examples import AnswerExample
from lqc_guard.training.metrics import Figures, by_language, span_figures
from lqc_guard.training.rows import answer_example
from lqc_guard.verify.hidden_state import Examination
from lqc_guard.verify.protocol import DEFAULT_STRICTNESS
from recipes.markdown import SETTINGS, Cells, table
from recipes.sources import Sources
from recipes.twins import conversation_twins, held_out_pairs
from recipes.written import Row

_DIGITS = 2
_WITH_EVIDENCE = {"rag": "Documents", "agent": "Agents", "languages": "Other languages"}
_ERRORS = {
    "name": "Another name",
    "invented": "An invented addition",
    "negation": "A negation",
    "number": "Another number",
    "date": "Another date",
    "swap": "A value from elsewhere in the evidence",
    "condition": "A dropped or widened condition",
    "action": "An action that did not happen",
    "memory": "A detail that the user gave earlier",
    "derived": "A wrong calculation",
    "comparison": "A reversed comparison",
}
_BENCHMARKS = {
    "twins": "One-sentence twins, model-written",
    "ragtruth": "RAGTruth",
    "modern": "FaithJudge, by recent LLMs, labelled whole by a model",
}


class _Judged(NamedTuple):
    example: AnswerExample
    results: Mapping[float, Verification]
    """By strictness."""
    kind: str = ""
    """The kind of error in its conversation's false twin."""


def _judge(
    verifier: HiddenStateVerifier, example: AnswerExample, settings: Iterable[float] = (DEFAULT_STRICTNESS,)
) -> _Judged:
    """Its claims are read once, however many settings there are."""
    examination = Examination(verifier, example.question, example.evidence)
    return _Judged(example, {strictness: examination.verify(example.answer, strictness) for strictness in settings})


def _judge_all(verifier: HiddenStateVerifier, examples: Sequence[AnswerExample]) -> list[_Judged]:
    return [_judge(verifier, example) for example in tqdm(examples, desc="Verifying", disable=None, leave=False)]


def _review_all(guard: Guard, verifier: HiddenStateVerifier, rows: Sequence[Row]) -> Iterator[_Judged]:
    """As `Guard.review` does, which joins a reply to a clarifying question with the request before it."""
    for row in tqdm(rows, desc="Reviewing", disable=None, leave=False):
        question = guard.begin_turn(row["messages"]).question
        for twin in conversation_twins(row):
            yield _judge(verifier, replace(twin, question=question), SETTINGS)._replace(kind=row.get("kind", ""))


def _figures(judged: Sequence[_Judged], strictness: float = DEFAULT_STRICTNESS) -> Figures:
    if not judged:
        return {}
    return span_figures([one.example for one in judged], [one.results[strictness] for one in judged])


def _figure_row(label: str, judged: Sequence[_Judged], names: Iterable[str]) -> Cells:
    found = _figures(judged)
    return [label, len(judged) or None, *map(found.get, names)]


def _suite(sources: Sources, rows: Iterable[Row], name: str) -> list[Row]:
    return sources.sampled(row for row in rows if row["suite"] == name)


def _conversation_tables(guard: Guard, verifier: HiddenStateVerifier, sources: Sources) -> Iterator[str]:
    rows = sources.suite("conversations")

    def reviewed(suite: str) -> list[_Judged]:
        return list(_review_all(guard, verifier, _suite(sources, rows, suite)))

    def held_out(*, english: bool) -> list[_Judged]:
        pairs = sources.sampled(held_out_pairs(english=english))
        return _judge_all(verifier, [twin for pair in pairs for twin in pair])

    suites = {label: reviewed(suite) for suite, label in _WITH_EVIDENCE.items()}
    together = [one for judged in suites.values() for one in judged]
    suites |= {
        "All three": together,
        "Chat that rests on no evidence": reviewed("chat"),
        "Held-out domains of `data/conversations`, English": held_out(english=True),
        "the same, other languages": held_out(english=False),
    }
    names = ("right flagged", "right passed", "wrong caught", "wrong passed")
    figure_rows = [_figure_row(label, judged, names) for label, judged in suites.items()]
    yield table("Conversations", ["Suite", "Answers", *map(str.capitalize, names)], figure_rows, _DIGITS)
    wrong = [one for one in together if one.example.spans]
    if flagged := [one for one in wrong if one.results[DEFAULT_STRICTNESS].spans]:
        yield f"A flagged twin's spans have an IoU of {_figures(flagged)['IoU']:.2f} with its error."
    yield _error_table(wrong)
    yield _strictness_table(together)


def _error_table(wrong: Sequence[_Judged]) -> str:
    by_kind = {label: [one for one in wrong if one.kind == kind] for kind, label in _ERRORS.items()}
    rows = [_figure_row(label, judged, ["wrong caught"]) for label, judged in by_kind.items()]
    return table("Errors", ["Error", "Answers", "Caught"], rows, _DIGITS)


def _strictness_table(judged: Sequence[_Judged]) -> str:
    figures = [_figures(judged, strictness) for strictness in SETTINGS]
    labels = {"right flagged": "Right answers flagged, in all three suites", "wrong caught": "Wrong answers caught"}
    rows = [[label, *(found.get(name) for found in figures)] for name, label in labels.items()]
    return table("Strictness", ["`strictness`", *map(str, SETTINGS)], rows, _DIGITS)


def _benchmark_table(verifier: HiddenStateVerifier, sources: Sources, rows: Sequence[Row]) -> str:
    names = ("right flagged", "wrong caught", "answer F1", "span F1")
    figure_rows = []
    for suite, label in _BENCHMARKS.items():
        judged = _judge_all(verifier, [answer_example(row) for row in _suite(sources, rows, suite)])
        figure_rows.append(_figure_row(label, judged, names))
    columns = ["Suite", "Answers", "Right flagged", "Wrong caught", "Answer F1", "Span F1"]
    return table("Benchmarks", columns, figure_rows, _DIGITS)


def _each_language(verifier: HiddenStateVerifier, examples: Sequence[AnswerExample]) -> dict[str, Figures]:
    results = [one.results[DEFAULT_STRICTNESS] for one in _judge_all(verifier, examples)]
    return {lang: figures for lang, figures in by_language(examples, results).items() if lang != "all"}


def _mushroom_tables(verifier: HiddenStateVerifier, rows: Sequence[Row]) -> Iterator[str]:
    if not rows:
        yield table("Mu-SHROOM", [], [])
        return
    examples = [answer_example(row | {"lang": row["source"]}) for row in rows]
    sighted = _each_language(verifier, examples)
    blind = _each_language(verifier, [replace(example, evidence=[]) for example in examples])

    def mean(languages: Mapping[str, Figures], name: str) -> float:
        return fmean(figures[name] for figures in languages.values())

    means: list[Cells] = [
        ["With evidence", mean(sighted, "IoU"), mean(sighted, "Cor")],
        ["Without evidence (`unchecked` spans)", mean(blind, "IoU"), None],
        ["Marking everything", mean(sighted, "mark-all IoU"), None],
    ]
    yield table("Mu-SHROOM", [f"Mean of {len(sighted)} languages", "IoU", "Cor"], means)
    by_iou = sorted((figures["IoU"], lang) for lang, figures in sighted.items())
    (lowest, worst), (highest, best) = by_iou[0], by_iou[-1]
    yield f"IoU runs from {lowest:.2f} in `{worst}` to {highest:.2f} in `{best}`."


def answer_tables(guard: Guard, verifier: HiddenStateVerifier, sources: Sources) -> Iterator[str]:
    """The guard is used only to read each conversation's question."""
    yield from _conversation_tables(guard, verifier, sources)
    rows = sources.suite("answers")
    yield _benchmark_table(verifier, sources, rows)
    yield from _mushroom_tables(verifier, _suite(sources, rows, "mushroom"))
