"""Rebuilds the shipped query classifier."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from lqc_guard.query.classifier import QueryClassifier
from lqc_guard.query.config import SECOND_OUTPUTS
from lqc_guard.query.encoder import hybrid
from lqc_guard.query.excerpt import Excerpts
from lqc_guard.query.second_look import SECOND_HEAD, head_input
from lqc_guard.results import KINDS
from lqc_guard.runtime.arrays import Floats, Tensors
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.model_folder import StoredModel, updates_in
from lqc_guard.training.card import model_card
from lqc_guard.training.examples import QueryExample
from lqc_guard.training.queries import QueryTraining, fit_adaptable_head, fit_head
from lqc_guard.training.query_tuning import Tuned
from lqc_guard.training.states import query_states
from recipes.classifier_tuning import (
    FIRST_TUNING,
    SECOND_TUNING,
    SEED,
    UNTRAINED,
    Model,
    excerpts_and_cues,
    first_look,
    second_config,
    second_look,
)
from recipes.query_trial import Trial
from recipes.sources import Sources
from recipes.thresholds import best_settings

SETTINGS = QueryTraining(epochs=4, dropout=0.4, seed=SEED)
_SMALL_HEAD = replace(SETTINGS, hidden=64, dropout=0.2)
_SECOND_SETTINGS = replace(SETTINGS, epochs=8, dropout=0.3)
_SOURCE_WEIGHTS = dict.fromkeys(("situatedqa_geo", "situatedqa_temp", "clamber", "coconot"), 2.0)
_NEED_WEIGHTS = {"choice": 2.0, "slot": 2.5}
"""These flaws weigh more, because they are few or much like their clear neighbours."""
_FIRST_SHARE, _SECOND_SHARE = 0.6, 0.4
"""The heads learn from the vectors of this last share of the tuning, which saves reading everything again."""


def first_heads(tuned: Tuned) -> dict[str, Floats]:
    _, examples, vectors = tuned.last(_FIRST_SHARE)
    heads = fit_adaptable_head("kinds", vectors, examples, KINDS, SETTINGS)
    for name in ("reply", "request"):
        rows = [row for row, example in enumerate(examples) if name in example.labels]
        heads |= fit_head(name, vectors[rows], [examples[row] for row in rows], [name], _SMALL_HEAD)
    return heads


def _weighted(example: QueryExample) -> QueryExample:
    if not example.flawed:
        return example
    by_need = max((weight for need, weight in _NEED_WEIGHTS.items() if example.labels.get(need)), default=1)
    return replace(example, weight=example.weight * by_need * _SOURCE_WEIGHTS.get(example.source, 1))


def second_head(tuned: Tuned, tensors: Tensors, excerpts: Excerpts, start: Model = UNTRAINED) -> dict[str, Floats]:
    """`tensors` are all the others of the model."""
    config = start.config
    first_backbone = Backbone(config.backbone, updates_in(tensors))
    _, examples, vectors = tuned.last(_SECOND_SHARE)
    firsts = hybrid(query_states(first_backbone, config.template, [e.text for e in examples]), config.alpha)
    inputs = list(map(head_input, firsts, vectors, (excerpts(example.query) for example in examples)))
    weighted = list(map(_weighted, examples))
    return fit_adaptable_head(SECOND_HEAD, np.stack(inputs), weighted, SECOND_OUTPUTS, _SECOND_SETTINGS)


def with_thresholds(tensors: Tensors, sources: Sources, start: Model = UNTRAINED) -> Model:
    trial = Trial(QueryClassifier(StoredModel(start.config, tensors)), sources)
    thresholds, gates = best_settings(trial)
    second = second_config(start).model_copy(update={"gates": gates})
    config = start.config.model_copy(update={"thresholds": thresholds, "second": second})
    queries = "the dev suites" if sources.suite("queries") else "model-written queries that training left out"
    card = model_card(
        config,
        data=sources.credits(),
        settings={"first look": FIRST_TUNING, "second look": SECOND_TUNING, "heads": (SETTINGS, _SECOND_SETTINGS)},
        figures=trial.figures(*np.array([list(thresholds.values()), list(gates.values())], np.float32)),
        measured_on=f"{queries} and on scenes from domains that training left out, which also set the thresholds",
        start_card=start.card,
    )
    return StoredModel(config, tensors, card)


def build(sources: Sources, work: Path, start: Model = UNTRAINED) -> Model:
    """`start` gives the backbones and, if it has been trained, their updates. The heads that judge are fitted anew."""
    excerpts, cues = excerpts_and_cues(sources, work, start)
    first, second = first_look(sources, work, start), second_look(sources, work, excerpts, start)
    tensors = {**cues, **first.tensors, **second.tensors, **first_heads(first)}
    return with_thresholds(tensors | second_head(second, tensors, excerpts, start), sources, start)
