"""Rebuilds the shipped query classifier."""

import random
from dataclasses import replace
from pathlib import Path

import safetensors.numpy
import torch

from lqc_guard.query.calibration import score_matrix
from lqc_guard.query.classifier import QueryClassifier
from lqc_guard.query.encoder import ClassifierConfig
from lqc_guard.results import KINDS
from lqc_guard.runtime.arrays import Floats, Tensors
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.model_folder import StoredModel
from lqc_guard.runtime.spec import BackboneSpec
from lqc_guard.training.card import model_card
from lqc_guard.training.examples import QueryExample
from lqc_guard.training.low_rank import tune_backbone
from lqc_guard.training.queries import QueryTraining, calibrated, fit_context, fit_head, query_vectors, rehearsal
from recipes.conversations import context_examples, history_of, reply_examples
from recipes.query_labels import public_examples, written_examples
from recipes.query_variants import derived, retyped
from recipes.sources import Sources
from recipes.thresholds import Suites

SEED = 0
CONFIG = ClassifierConfig(
    backbone=BackboneSpec(
        name="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        layers=(6, 9),
    )
)
SETTINGS = QueryTraining(epochs=3, dropout=0.4, seed=SEED)
# Flaws that are few, or much like their clear neighbours, weigh more in the final head.
_FLAW_WEIGHTS = {"situatedqa_temp": 2.0, "clamber": 3.0, "coconot": 2.0}
_TUNING_DRAWS = 3
_CALIBRATION_ROWS = 6000


def draw(sources: Sources, rng: random.Random) -> list[QueryExample]:
    """One epoch's examples. Each draw takes other ordinary prompts and other variants."""
    examples = [*public_examples(sources, rng), *written_examples()]
    examples += list(derived(examples, rng))
    return [retyped(example, rng) for example in examples if not sources.held_out(example.text)]


def tuned_updates(sources: Sources, work: Path) -> Tensors:
    """The slow step, kept in `work` so that the heads can be refitted alone."""
    finished = work / "query-updates.safetensors"
    if not finished.exists():
        rng = random.Random(SEED)
        torch.manual_seed(SEED)
        examples = [example for _ in range(_TUNING_DRAWS) for example in draw(sources, rng)]
        updates = tune_backbone(CONFIG, examples, epochs=1, checkpoint=finished.with_suffix(".checkpoint"))
        safetensors.numpy.save_file(updates, finished)
    return safetensors.numpy.load_file(finished)


def build(sources: Sources, work: Path) -> StoredModel[ClassifierConfig]:
    rng = random.Random(SEED + 1)
    tensors = dict(tuned_updates(sources, work))
    backbone = Backbone(CONFIG.backbone, StoredModel(CONFIG, tensors).updates)

    def vectors(examples: list[QueryExample]) -> Floats:
        return query_vectors(backbone, CONFIG, [example.text for example in examples])

    queries = [
        replace(q, weight=q.weight * _FLAW_WEIGHTS.get(q.source, 1)) if q.flawed else q for q in draw(sources, rng)
    ]
    tensors |= fit_head("kinds", vectors(queries), queries, KINDS, SETTINGS) | rehearsal(vectors(queries))
    dev = random.Random(SEED).sample(list(public_examples(sources, random.Random(SEED), "dev")), _CALIBRATION_ROWS)
    tensors |= calibrated(tensors, vectors(dev), dev)
    replies = list(reply_examples(sources, queries, rng))
    tensors |= fit_head(
        "reply", vectors(replies), replies, ["reply"], replace(SETTINGS, hidden=64, epochs=8, dropout=0.2)
    )
    tensors |= fit_context(
        backbone, CONFIG, list(context_examples(sources, queries, rng)), replace(SETTINGS, epochs=6, dropout=0.2)
    )

    rows = sources.suite("queries")
    classifier = QueryClassifier(StoredModel(CONFIG, tensors), backbone).with_thresholds(dict.fromkeys(KINDS, 0.5))
    suites = Suites(rows, score_matrix(classifier, [(row["text"], history_of(row)) for row in rows]))
    thresholds = suites.best_thresholds()
    config = CONFIG.model_copy(update={"thresholds": thresholds})
    figures = suites.figures(list(thresholds.values()))
    measured_on = "the dev suites, on which the thresholds were also chosen"
    card = model_card(config, data=sources.credits(), settings=SETTINGS, figures=figures, measured_on=measured_on)
    return StoredModel(config, tensors, card)
