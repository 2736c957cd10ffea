"""Rebuilds the shipped verifier."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import safetensors.numpy
import torch

from lqc_guard.runtime.arrays import Tensors
from lqc_guard.runtime.spec import BackboneSpec
from lqc_guard.training.examples import AnswerExample
from lqc_guard.verify.reader import VerifierConfig
from recipes.answer_examples import with_evidence
from recipes.sources import Sources
from recipes.verifier_tuning import tune_top_blocks

SEED = 0
CONFIG = VerifierConfig(
    backbone=BackboneSpec(
        name="MoritzLaurer/mDeBERTa-v3-base-mnli-xnli",
        revision="8adb042d524ecd5c26d3e3ba0e3fbcf7e2d0864c",
        layers=(8, 11),
    )
)
_TUNING_ROWS = {
    "written": 10_000,
    "ragtruth twins": 300,
    "mfava twins": 160,
    "xquad": 400,
    "restated": 100,
    "mushroom": 100,
}


def tuning_examples(sources: Sources) -> Iterator[AnswerExample]:
    taken: Counter[str] = Counter()
    for number, example in enumerate(with_evidence(sources, SEED)):
        if example.source in ("mushroom", "restated") and number % 5:  # These come sorted by language.
            continue
        taken[example.source] += 1
        if taken[example.source] <= _TUNING_ROWS.get(example.source, 0):
            yield example


def tuned_updates(sources: Sources, work: Path) -> Tensors:
    """The slow step, kept in `work` so that the heads can be refitted alone."""
    finished = work / "verifier-updates.safetensors"
    if not finished.exists():
        torch.manual_seed(SEED)
        updates = tune_top_blocks(CONFIG.backbone, list(tuning_examples(sources)), finished.with_suffix(".checkpoint"))
        safetensors.numpy.save_file(updates, finished)
    return safetensors.numpy.load_file(finished)
