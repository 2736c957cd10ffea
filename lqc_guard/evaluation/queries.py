"""How a classifier does on labelled queries."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from lqc_guard.evaluation.report import Report
from lqc_guard.query.calibration import score_matrix
from lqc_guard.query.classifier import QueryClassifier, raised_kinds
from lqc_guard.results import KINDS
from lqc_guard.runtime.arrays import Floats
from lqc_guard.training.examples import QueryExample
from lqc_guard.training.metrics import Figures, Mask, flag_figures, share

_WORST = 15
_QUOTED_CHARACTERS = 300
_SENSITIVITIES = [step / 10 for step in range(11)]


def _by_source(examples: Sequence[QueryExample], flawed: Mask, flagged: Mask) -> dict[str, Figures]:
    sources = np.array([example.source for example in examples])
    groups = {"all": np.ones(len(examples), bool)}
    groups |= {name: sources == name for name in sorted(set(sources.tolist()) - {""})}
    return {
        name: {"rows": int(rows.sum()), **flag_figures(flawed[rows], flagged[rows])} for name, rows in groups.items()
    }


def _by_kind(examples: Sequence[QueryExample], flawed: Mask, raised: NDArray[np.str_]) -> dict[str, Figures]:
    table: dict[str, Figures] = {}
    for kind in KINDS:
        rows = np.array([bool(example.labels.get(kind)) for example in examples])
        caught, named = (raised != "")[rows].sum(), raised == kind
        table[kind] = {
            "rows": int(rows.sum()),
            "recall": share(caught, rows.sum()),
            "kind right, when flagged": share(named[rows].sum(), caught),
            "raised on clear queries": share(named[~flawed].sum(), (~flawed).sum()),
        }
    return table


def _list_errors(
    report: Report, title: str, examples: Sequence[QueryExample], scores: Floats, rows: Iterable[int]
) -> None:
    cells = []
    for row in islice(rows, _WORST):
        example, likeliest = examples[row], KINDS[scores[row].argmax()]
        cells.append((example.text[:_QUOTED_CHARACTERS], example.source, likeliest, float(scores[row].max())))
    report.table(title, ["query", "source", "likeliest flaw", "score"], cells)


def evaluate_queries(
    report: Report, classifier: QueryClassifier, examples: Sequence[QueryExample], sensitivity: float
) -> None:
    scores = score_matrix(classifier, [example.query for example in examples])
    raised = raised_kinds(scores, classifier.thresholds(sensitivity))
    flawed, flagged = np.array([example.flawed for example in examples]), raised != ""
    report.figure_table("Queries, by source", _by_source(examples, flawed, flagged))
    report.figure_table("By kind", _by_kind(examples, flawed, raised))

    curve = [flag_figures(flawed, (scores >= classifier.thresholds(own)).any(axis=1)) for own in _SENSITIVITIES]
    report.figure_table("By sensitivity", dict(zip(map(str, _SENSITIVITIES), curve)))
    with report.plot("sensitivity", "share") as axes:
        for line in ("recall", "false alarms"):
            axes.plot(_SENSITIVITIES, [figures[line] for figures in curve], marker="o", label=line)

    rising = np.argsort(scores.max(axis=1)).tolist()
    false_alarms = (row for row in reversed(rising) if flagged[row] and not flawed[row])
    _list_errors(report, "Worst false alarms", examples, scores, false_alarms)
    _list_errors(report, "Worst misses", examples, scores, (row for row in rising if flawed[row] and not flagged[row]))
