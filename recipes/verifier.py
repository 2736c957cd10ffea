"""Rebuilds the shipped verifier."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import safetensors.numpy
import torch

from lqc_guard.runtime.arrays import Tensors
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.model_folder import StoredModel
from lqc_guard.runtime.spec import BackboneSpec
from lqc_guard.training.card import model_card
from lqc_guard.training.examples import AnswerExample
from lqc_guard.training.metrics import span_figures
from lqc_guard.training.spans import SpanTraining, fit_span_head, verdicts
from lqc_guard.training.states import read_answers
from lqc_guard.verify.reader import VerifierConfig
from recipes.answer_examples import from_row, with_evidence, without_evidence
from recipes.sources import Sources
from recipes.twins import twin_examples, written_rows
from recipes.verifier_tuning import tune_top_blocks

SEED = 0
CONFIG = VerifierConfig(
    backbone=BackboneSpec(
        name="MoritzLaurer/mDeBERTa-v3-base-mnli-xnli",
        revision="8adb042d524ecd5c26d3e3ba0e3fbcf7e2d0864c",
        layers=(8, 11),
    ),
    threshold=0.55,
)
SETTINGS = SpanTraining(epochs=3, seed=SEED)
_WEIGHTS = {"mushroom": 1.5, "ragtruth": 1.5, "agent": 2.0, "clarifying": 2.0}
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


def dev_sets(sources: Sources) -> dict[str, list[AnswerExample]]:
    sets = {"written twins": [twin for row in written_rows("dev") for twin in twin_examples(row, row["kind"])]}
    for row in sources.suite("answers"):
        sets.setdefault(row["suite"], []).append(from_row({"lang": row["source"], **row}, row["source"]))
    sets["mushroom without evidence"] = [replace(example, evidence=[]) for example in sets["mushroom"]]
    return sets


def build(sources: Sources, work: Path) -> StoredModel[VerifierConfig]:
    tensors = dict(tuned_updates(sources, work))
    backbone = Backbone(CONFIG.backbone, StoredModel(CONFIG, tensors).updates)
    for name, source in (("sighted", with_evidence), ("blind", without_evidence)):
        examples = [replace(example, weight=_WEIGHTS.get(example.source, 1.0)) for example in source(sources, SEED)]
        tensors |= fit_span_head(name, examples, read_answers(backbone, CONFIG, examples), SETTINGS)
    figures: dict[str, float] = {}
    for name, examples in dev_sets(sources).items():
        found = span_figures(
            examples, verdicts(tensors, CONFIG.threshold, examples, read_answers(backbone, CONFIG, examples))
        )
        figures |= {
            f"{name}: {figure}": found[figure] for figure in (("IoU", "Cor") if "mushroom" in name else list(found)[2:])
        }
    measured_on = "dev answers, on which the threshold was also chosen; means are over answers, not languages"
    card = model_card(CONFIG, data=sources.credits(), settings=SETTINGS, figures=figures, measured_on=measured_on)
    return StoredModel(CONFIG, tensors, card)
