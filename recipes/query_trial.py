"""The classifier's figures on queries that it was not trained on, for any thresholds and gates."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import nan
from statistics import fmean
from typing import NamedTuple

import numpy as np

from lqc_guard.conversation.tools import read_tools
from lqc_guard.query.classifier import QueryClassifier, raised_kinds
from lqc_guard.query.config import SECOND_OUTPUTS
from lqc_guard.query.guidance import ASKING_KINDS
from lqc_guard.query.reading import Query, read_history
from lqc_guard.query.second_look import SECOND_HEAD
from lqc_guard.results import KINDS
from lqc_guard.runtime.arrays import Floats, Mlp, sigmoid
from lqc_guard.training.metrics import Figures, Mask, share
from lqc_guard.training.states import head_inputs
from recipes.sampling import some
from recipes.scenes import scene_examples
from recipes.sources import Sources
from recipes.written import Row

FLAW_SUITES = ("paper", "unedited", "time", "unanswerable", "false_premise")
_WRITTEN_FLAW_SUITES = ("place", "reference", "ambiguous")
"""These take the place of the first two when the dev suites are missing."""
_TASK_SUITES = ("tasks", "scenes", "foreign_scenes")
"""Only a flag that asks the user counts in these."""
_CLEAR_SUITES = ("ordinary", "traffic", "dialogues")
_SILENT_ON_TIME = (*_CLEAR_SUITES, *_TASK_SUITES, "context", "place")
_NEEDS = SECOND_OUTPUTS[len(KINDS) :]
_DIALOGUE_ROWS = 200


class Case(NamedTuple):
    query: Query
    suite: str
    source: str
    flawed: bool
    need: str


class Outcome(NamedTuple):
    """What becomes of each case under one setting."""

    looked_twice: Mask
    flagged: Mask
    """A time flag is no false alarm on a case whose label says nothing of time, and is left out."""
    timed: Mask
    asks: Mask


def _query(row: Row) -> Query:
    return Query(row["text"], read_history(row.get("history")), read_tools(row.get("tools") or ()))


def _held_out_cases(sources: Sources, suite_rows: Iterable[Row]) -> Iterator[Case]:
    for row in suite_rows:
        yield Case(_query(row), row["suite"], row["source"], row["flawed"], row.get("need", ""))
    for example in scene_examples("dev"):
        need = next((need for need in _NEEDS if example.labels.get(need)), "")
        suite = "scenes" if example.source.endswith("/en") else "foreign_scenes"
        yield Case(example.query, suite, example.source, example.flawed, need)
    # People's messages to a service, from a source that is never trained on.
    settled = [row for row in sources.every_row("queries/sgd") if row["label"] == "clear"]
    for row in some(settled, _DIALOGUE_ROWS, random.Random(0)):
        yield Case(_query(row), "dialogues", "sgd", False, "")


def _rate(happened: Mask, rows: Mask) -> float:
    return share((happened & rows).sum(), rows.sum())


def _mean(values: Sequence[float]) -> float:
    return fmean(values) if values else nan


class Trial:
    """Both looks' scores for the held-out scenes and dialogues, and for `suite_rows`: by default, the dev queries."""

    def __init__(self, classifier: QueryClassifier, sources: Sources, suite_rows: Iterable[Row] | None = None) -> None:
        by_suite = defaultdict(list)
        for case in _held_out_cases(sources, sources.dev_queries if suite_rows is None else suite_rows):
            by_suite[case.suite].append(case)
        self.cases = [case for cases in by_suite.values() for case in sources.sampled(cases)]
        tensors = classifier.model.tensors
        inputs = head_inputs(classifier, [case.query for case in self.cases])
        first_width = tensors["kinds.0.weight"].shape[1]
        self.first = sigmoid(Mlp(tensors, "kinds")(inputs[:, :first_width]))
        logits = Mlp(tensors, SECOND_HEAD)(inputs)
        self.second = sigmoid(logits[:, : len(KINDS)])
        self._named_need = np.array(_NEEDS)[logits[:, len(KINDS) :].argmax(axis=1)]
        _, suites, origins, flawed, needs = zip(*self.cases)
        self._source, self._flawed, self._need = np.array(origins), np.array(flawed), np.array(needs)
        self._suites: dict[str, Mask] = {name: np.array(suites) == name for name in by_suite}
        self._silent_on_time = ~self._flawed & (np.isin(suites, _SILENT_ON_TIME) | (self._source == "geo"))

    def outcome(self, thresholds: Floats, gates: Floats) -> Outcome:
        looked_twice = np.asarray((self.first >= np.minimum(gates, thresholds)).any(axis=1))
        kind = np.where(looked_twice, raised_kinds(self.second, thresholds), "")
        timed = kind == "time_dependent"
        flagged = (kind != "") & ~(timed & self._silent_on_time)
        return Outcome(looked_twice, flagged, timed, asks=np.isin(kind, list(ASKING_KINDS)))

    def figures(self, thresholds: Floats, gates: Floats) -> Figures:
        """Each is named `SUITE.FIGURE`. A missing suite has none, and one with no rows to measure it on is NaN."""
        outcome = self.outcome(thresholds, gates)
        found: Figures = {}
        for name, rows in self._suites.items():
            if name in _TASK_SUITES:
                own = self._task_figures(rows, outcome.asks)
            elif name in _CLEAR_SUITES:
                own = self._clear_figures(name, outcome)
            else:
                own = self._flaw_figures(rows, outcome.flagged)
            found |= {f"{name}.{figure}": value for figure, value in own.items()}
        flaws = [name for name in (*FLAW_SUITES, *_WRITTEN_FLAW_SUITES) if name in self._suites]
        for figure in ("recall", "balanced_accuracy"):
            found[f"flaws.{figure}"] = _mean([found[f"{name}.{figure}"] for name in flaws])
        return found

    def ordinary_alarms(self, outcome: Outcome) -> Figures:
        """The false alarms on each source of ordinary prompts."""
        rows = self._suites.get("ordinary", np.zeros_like(self._flawed))
        sources = np.unique(self._source[rows]).tolist()
        return {source: _rate(outcome.flagged, rows & (self._source == source)) for source in sources}

    def _flaw_figures(self, rows: Mask, flagged: Mask) -> Figures:
        alarms, recall = _rate(flagged, rows & ~self._flawed), _rate(flagged, rows & self._flawed)
        return {"false_alarms": alarms, "recall": recall, "balanced_accuracy": (recall + 1 - alarms) / 2}

    def _task_figures(self, rows: Mask, asks: Mask) -> Figures:
        flawed = rows & self._flawed
        by_need = (flawed & (self._need == need) for need in _NEEDS)
        recalls = [_rate(asks, own) for own in by_need if own.any()]
        return {
            "false_alarms": _rate(asks, rows & ~self._flawed),
            "recall": _mean(recalls),
            "worst_need": min(recalls, default=nan),
            "need_right": _rate(self._named_need == self._need, flawed & asks),
        }

    def _clear_figures(self, suite: str, outcome: Outcome) -> Figures:
        rows = self._suites[suite]
        if suite == "ordinary":
            by_source = self.ordinary_alarms(outcome).values()
            alarms = {"false_alarms": fmean(by_source), "worst_source": max(by_source)}
        else:
            alarms = {"false_alarms": _rate(outcome.flagged, rows)}
        timed, looked_twice = _rate(outcome.timed, rows), _rate(outcome.looked_twice, rows)
        return alarms | {"time_dependent": timed, "second_looks": looked_twice}
