"""How verdicts are scored against labels, in training reports and in evaluations."""

from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lqc_guard.results import Verification
from lqc_guard.text import Range
from lqc_guard.training.examples import LIKELY, AnswerExample

Figures = dict[str, float]
Mask = NDArray[np.bool_]


def figure_text(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return "–" if np.isnan(value) else f"{value:.3f}"


def share(part: float, whole: float) -> float:
    """NaN where there is nothing to take a share of."""
    return float(part / whole) if whole else float("nan")


def flag_figures(flawed: ArrayLike, flagged: ArrayLike) -> Figures:
    gold, found = np.asarray(flawed, bool), np.asarray(flagged, bool)
    hits = (gold & found).sum()
    recall, alarms = share(hits, gold.sum()), share((found & ~gold).sum(), (~gold).sum())
    return {
        "accuracy": share((gold == found).sum(), len(gold)),
        "balanced accuracy": (recall + 1 - alarms) / 2,
        "F1": share(2 * hits, gold.sum() + found.sum()),
        "recall": recall,
        "false alarms": alarms,
    }


def characters(ranges: Iterable[Range]) -> set[int]:
    return {at for start, end in ranges for at in range(start, end)}


def wrong_characters(example: AnswerExample) -> set[int]:
    return characters(span for span, probability in example.spans.items() if probability > LIKELY)


def marked_characters(example: AnswerExample, result: Verification) -> set[int]:
    """For an answer without evidence, `unchecked` spans count as its marks."""
    spans = result.spans if example.evidence else result.unchecked
    return characters((span.start, span.end) for span in spans)


def iou(gold: set[int], marked: set[int]) -> float:
    return len(gold & marked) / len(gold | marked) if gold | marked else 1.0


def _ranks(values: ArrayLike) -> NDArray[np.float64]:
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: NDArray[np.float64] = (counts.cumsum() - counts / 2)[position]
    return ranks


def correlation(example: AnswerExample, scores: Sequence[float]) -> float:
    """Mu-SHROOM's Cor: Spearman's over characters, where a constant series matches only another constant one."""
    gold = np.zeros(len(example.answer))
    for (start, end), probability in example.spans.items():
        gold[start:end] = probability
    constant = [len(set(series)) <= 1 for series in (gold, scores)]
    return float(all(constant)) if any(constant) else float(np.corrcoef(_ranks(gold), _ranks(scores))[0, 1])


def span_figures(examples: Sequence[AnswerExample], results: Sequence[Verification]) -> Figures:
    gold = [wrong_characters(example) for example in examples]
    marked = list(map(marked_characters, examples, results))
    right = [result.status for result, errors in zip(results, gold) if not errors]
    wrong = [result.status for result, errors in zip(results, gold) if errors]
    overlaps = [len(errors & found) for errors, found in zip(gold, marked) if errors]
    return {
        "IoU": fmean(map(iou, gold, marked)),
        "Cor": fmean(correlation(example, result.scores) for example, result in zip(examples, results)),
        "right passed": share(right.count("supported"), len(right)),
        "right flagged": share(right.count("flagged"), len(right)),
        "wrong caught": share(sum(map(bool, overlaps)), len(wrong)),
        "wrong passed": share(wrong.count("supported"), len(wrong)),
        "answer F1": flag_figures([*map(bool, gold)], [*map(bool, marked)])["F1"],
        "span F1": share(2 * sum(overlaps), sum(map(len, gold + marked))),
    }


def by_language(examples: Sequence[AnswerExample], results: Sequence[Verification]) -> dict[str, Figures]:
    """Figures for all answers and for each language, beside the IoU of marking everything and of marking nothing."""
    table = {}
    for lang in ["all", *sorted({example.lang for example in examples} - {"", "all"})]:
        rows = [row for row, example in enumerate(examples) if lang in ("all", example.lang)]
        members = [examples[row] for row in rows]
        table[lang] = {
            "rows": len(members),
            "mark-all IoU": fmean(iou(wrong_characters(e), set(range(len(e.answer)))) for e in members),
            "mark-none IoU": fmean(iou(wrong_characters(e), set()) for e in members),
            **span_figures(members, [results[row] for row in rows]),
        }
    return table
