"""How verdicts are scored against labels, in training reports and in evaluations."""

from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lqc_guard.results import Verification
from lqc_guard.text import Range
from lqc_guard.training.examples import AnswerExample

Figures = dict[str, float]


def figure_text(value: object) -> str:
    return ("–" if np.isnan(value) else f"{value:.3f}") if isinstance(value, float) else str(value)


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
    return characters(span for span, probability in example.spans.items() if probability > 0.5)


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
    """For an answer without evidence, `unchecked` spans count as its marks."""
    gold = [wrong_characters(example) for example in examples]
    marked = [
        characters((span.start, span.end) for span in (result.spans if example.evidence else result.unchecked))
        for example, result in zip(examples, results)
    ]
    right = [result.status for result, wrong in zip(results, gold) if not wrong]
    overlaps = [len(wrong & found) for wrong, found in zip(gold, marked) if wrong]
    return {
        "IoU": fmean(map(iou, gold, marked)),
        "Cor": fmean(correlation(example, result.scores) for example, result in zip(examples, results)),
        "right passed": share(right.count("supported"), len(right)),
        "right flagged": share(right.count("flagged"), len(right)),
        "wrong caught": share(sum(map(bool, overlaps)), len(overlaps)),
        "answer F1": flag_figures([*map(bool, gold)], [*map(bool, marked)])["F1"],
        "span F1": share(2 * sum(overlaps), sum(map(len, gold + marked))),
    }
