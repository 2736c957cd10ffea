"""The classifier's tables in docs/quality.md."""

from collections import Counter
from collections.abc import Iterator, Mapping

from lqc_guard.errors import InputError
from lqc_guard.query.classifier import DEFAULT_SENSITIVITY, QueryClassifier
from lqc_guard.training.metrics import Figures
from recipes.markdown import SETTINGS, Cells, table
from recipes.query_trial import Trial
from recipes.sources import Sources

_IN_APPLICATIONS = {
    "tasks": "Pairs of requests, by another writer",
    "traffic": "Ordinary messages, by that writer",
    "scenes": "Held-out domains of `data/scenes`, English",
    "foreign_scenes": "the same, other languages",
    "dialogues": "Settled turns that people wrote (SGD, never trained on)",
}
_BY_SENSITIVITY = {
    "tasks.recall": "Recall on the pairs",
    "tasks.false_alarms": "Their settled twins flagged",
    "traffic.false_alarms": "Ordinary messages in applications flagged",
    "ordinary.false_alarms": "Ordinary prompts flagged",
}
_PUBLIC = {
    "paper": "The LQC paper's mix",
    "unedited": "Natural questions that lack a place or time (SituatedQA)",
    "time": "Time-dependent (EverGreenQA)",
    "unanswerable": "Unanswerable (KUQ)",
    "false_premise": "False premises against their true twins (FalseQA)",
    "flaws": "Mean of those",
    "follow_up": "Follow-ups, with and without their history",
    "context": "Context that does and does not name a place",
    "languages": "Time-dependent, in other languages",
}


def _in_applications(figures: Figures, sizes: Mapping[str, int]) -> str:
    names = ("false_alarms", "recall", "worst_need", "need_right")
    rows = [
        [label, sizes.get(suite), *(figures.get(f"{suite}.{name}") for name in names)]
        for suite, label in _IN_APPLICATIONS.items()
    ]
    columns = ["Suite", "Messages", "False alarms", "Recall", "The worst need", "The right need, when caught"]
    return table("In applications", columns, rows)


def _by_sensitivity(figures: Mapping[float, Figures]) -> str:
    rows = [[label, *(found.get(name) for found in figures.values())] for name, label in _BY_SENSITIVITY.items()]
    return table("Sensitivity", ["`sensitivity`", *map(str, figures)], rows)


def _public_sets(figures: Figures, by_source: Figures) -> str:
    worst = max(by_source, key=by_source.__getitem__, default="")
    ordinary = {
        f"Ordinary prompts, mean of {len(by_source)} sources": figures.get("ordinary.false_alarms"),
        f"the worst source ({worst})": by_source.get(worst),
        "a source left out of training (ifeval)": by_source.get("ifeval"),
        "called `time_dependent`": figures.get("ordinary.time_dependent"),
    }
    rows: list[Cells] = [[label, rate, None, None] for label, rate in ordinary.items()]
    names = ("false_alarms", "recall", "balanced_accuracy")
    rows += [[label, *(figures.get(f"{suite}.{name}") for name in names)] for suite, label in _PUBLIC.items()]
    return table("Public sets", ["Suite", "False alarms", "Recall", "Balanced accuracy"], rows)


def query_tables(classifier: QueryClassifier, sources: Sources) -> Iterator[str]:
    if not classifier.second:
        raise InputError("This classifier has no second look, which the tables need; measure it with `lqc-guard eval`.")
    # No written queries stand in for missing suites here, since the model may have been trained on them.
    trial = Trial(classifier, sources, sources.suite("queries"))
    thresholds = {sensitivity: classifier.thresholds(sensitivity) for sensitivity in SETTINGS}
    figures = {sensitivity: trial.figures(own, classifier.gates(own)) for sensitivity, own in thresholds.items()}
    usual = thresholds[DEFAULT_SENSITIVITY]
    by_source = trial.ordinary_alarms(trial.outcome(usual, classifier.gates(usual)))
    yield _in_applications(figures[DEFAULT_SENSITIVITY], Counter(case.suite for case in trial.cases))
    yield _by_sensitivity(figures)
    yield _public_sets(figures[DEFAULT_SENSITIVITY], by_source)
