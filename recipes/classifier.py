"""Rebuilds the shipped query classifier."""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np

from lqc_guard.query.classifier import QueryClassifier
from lqc_guard.query.config import SECOND_OUTPUTS
from lqc_guard.query.encoder import hybrid
from lqc_guard.query.second_look import SECOND_HEAD, head_input
from lqc_guard.results import KINDS
from lqc_guard.runtime.arrays import Floats, Tensors
from lqc_guard.runtime.model_folder import StoredModel
from lqc_guard.training.card import model_card
from lqc_guard.training.examples import QueryExample
from lqc_guard.training.queries import QueryTraining, fit_adaptable_head, fit_head
from lqc_guard.training.query_tuning import Tuned
from lqc_guard.training.states import head_inputs, query_states
from recipes.choices import choice_twins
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
_SECOND_SETTINGS = replace(SETTINGS, epochs=10, rate=5e-4, contrastive=0.2, dropout=0.2)
_SOURCE_WEIGHTS = {"situatedqa_geo": 3.0, "situatedqa_temp": 3.0, "clamber": 4.0, "coconot": 4.0}
"""These flaws weigh more, because they are few or much like their clear neighbours."""
_CHOICE_WEIGHT = 3.0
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
    return replace(example, weight=example.weight * _SOURCE_WEIGHTS.get(example.source, 1))


def second_head(tuned: Tuned, tensors: Tensors, sources: Sources, start: Model) -> Tensors:
    """`tensors` are all the others of the model."""
    config = start.config
    classifier = QueryClassifier(StoredModel(config, tensors))
    assert classifier.second
    _, examples, vectors = tuned.last(_SECOND_SHARE)
    firsts = hybrid(query_states(classifier.backbone, config.template, [e.text for e in examples]), config.alpha)
    inputs = list(map(head_input, firsts, vectors, (classifier.second.excerpts(example.query) for example in examples)))
    choices = sources.sampled(twin for twin in choice_twins(random.Random(SEED)) if not sources.held_out(twin.text))
    inputs += list(head_inputs(classifier, [twin.query for twin in choices]))
    weighted = [*map(_weighted, examples), *(replace(twin, weight=_CHOICE_WEIGHT) for twin in choices)]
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
    return with_thresholds({**tensors, **second_head(second, tensors, sources, start)}, sources, start)
