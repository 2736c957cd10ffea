"""Rebuilds the shipped query classifier."""

import random
from pathlib import Path

import safetensors.numpy
import torch

from lqc_guard.query.encoder import ClassifierConfig
from lqc_guard.runtime.arrays import Tensors
from lqc_guard.runtime.spec import BackboneSpec
from lqc_guard.training.examples import QueryExample
from lqc_guard.training.low_rank import tune_backbone
from recipes.query_labels import public_examples, written_examples
from recipes.query_variants import derived, retyped
from recipes.sources import Sources

SEED = 0
CONFIG = ClassifierConfig(
    backbone=BackboneSpec(
        name="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        layers=(6, 9),
    )
)
_TUNING_DRAWS = 3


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
