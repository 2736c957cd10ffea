"""The slow steps of the classifier's recipe. Each resumes from `work`, and takes no time once it is complete."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
import torch

from lqc_guard.query.config import SECOND_PREFIX, ClassifierConfig, SecondLookConfig
from lqc_guard.query.encoder import QueryTokens, tokens_alone, tokens_in_context
from lqc_guard.query.excerpt import Excerpts
from lqc_guard.query.second_look import CUE_HEAD
from lqc_guard.runtime.arrays import Floats, Mlp, Tensors
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.conversion import checkpoint_folder
from lqc_guard.runtime.spec import BackboneSpec
from lqc_guard.runtime.tokenizer import HubTokenizer
from lqc_guard.training.examples import QueryExample
from lqc_guard.training.low_rank import TunableBackbone
from lqc_guard.training.query_tuning import QueryTuning, tune_on_queries, tuning_steps
from recipes.classifier_data import first_look_examples, second_look_examples
from recipes.cues import fit_cues
from recipes.deberta import TunableDeberta
from recipes.sources import Sources

SEED = 0
SECOND = SecondLookConfig(
    backbone=BackboneSpec(
        name="MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
        revision="6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
        layers=(8, 10),
        frozen_positions=True,
    )
)
CONFIG = ClassifierConfig(
    backbone=BackboneSpec(
        name="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        layers=(6, 9),
    ),
    second=SECOND,
)
FIRST_TUNING = QueryTuning(group_rows=16, groups_per_step=2, rate=1.5e-3, seed=SEED)
SECOND_TUNING = QueryTuning(group_rows=7, groups_per_step=3, rate=8e-4, seed=SEED)
_RANK = 16
_FIRST_LOOK_TUNED_FROM, _SECOND_LOOK_TUNED_FROM = 2, 4
"""The lowest block that gets updates."""


class Tuned(NamedTuple):
    tensors: Tensors
    examples: Sequence[QueryExample]
    """In the order in which they were learnt from."""
    vectors: Floats
    """Each example's, from just before that. The later ones are close to what the finished model gives new queries."""

    def last(self, share: float) -> "Tuned":
        start = round(len(self.examples) * (1 - share))
        return Tuned(self.tensors, self.examples[start:], self.vectors[start:])


def _tuned(
    model: TunableBackbone | TunableDeberta,
    tokens: Sequence[QueryTokens],
    examples: Sequence[QueryExample],
    settings: QueryTuning,
    checkpoint: Path,
) -> Tuned:
    torch.set_flush_denormal(True)
    vectors = tune_on_queries(model, tokens, examples, CONFIG.alpha, settings, checkpoint)
    order = [row for step in tuning_steps(tokens, examples, settings) for group in step for row in group]
    return Tuned(model.export(), [examples[row] for row in order], vectors[order].astype(np.float32))


def first_look(sources: Sources, work: Path) -> Tuned:
    examples = first_look_examples(sources, SEED)
    tokenizer = HubTokenizer(checkpoint_folder(CONFIG.backbone))
    tokens = [tokens_alone(tokenizer, CONFIG.template, example.text) for example in examples]
    torch.manual_seed(SEED)
    model = TunableBackbone(CONFIG.backbone, _RANK, _FIRST_LOOK_TUNED_FROM)
    return _tuned(model, tokens, examples, FIRST_TUNING, work / "classifier-first.safetensors")


def excerpts_and_cues(sources: Sources, work: Path) -> tuple[Excerpts, Tensors]:
    words = Backbone(CONFIG.backbone.model_copy(update={"layers": (0,)}), {})  # Tuning leaves the embeddings alone.
    if not (path := work / "classifier-cues.safetensors").exists():
        safetensors.numpy.save_file(fit_cues(words, sources, SEED), path)
    cues = safetensors.numpy.load_file(path)
    return Excerpts(SECOND, words, Mlp(cues, CUE_HEAD)), cues


def second_look(sources: Sources, work: Path) -> Tuned:
    excerpts, cues = excerpts_and_cues(sources, work)
    examples = second_look_examples(sources, SEED + 1)
    tokenizer = HubTokenizer(checkpoint_folder(SECOND.backbone))
    tokens = [tokens_in_context(tokenizer, excerpts(example.query).text, example.text) for example in examples]
    torch.manual_seed(SEED)
    model = TunableDeberta(SECOND.backbone, rank=_RANK, first_block=_SECOND_LOOK_TUNED_FROM)
    tuned = _tuned(model, tokens, examples, SECOND_TUNING, work / "classifier-second.safetensors")
    return tuned._replace(tensors={**cues, **{SECOND_PREFIX + name: t for name, t in tuned.tensors.items()}})
