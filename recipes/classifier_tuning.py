"""The slow steps of the classifier's recipe. Each resumes from its checkpoint in `work`.

Each takes a `start`, which gives the backbones and, if it has been trained, the updates and the cues to go on from.
"""

from pathlib import Path

import torch

from lqc_guard.errors import InputError
from lqc_guard.query.config import SECOND_PREFIX, ClassifierConfig, SecondLookConfig
from lqc_guard.query.encoder import tokens_alone, tokens_in_context
from lqc_guard.query.excerpt import Excerpts
from lqc_guard.query.second_look import CUE_HEAD
from lqc_guard.runtime.arrays import Mlp, Tensors
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.conversion import checkpoint_folder
from lqc_guard.runtime.model_folder import StoredModel, updates_in
from lqc_guard.runtime.spec import BackboneSpec
from lqc_guard.runtime.tokenizer import HubTokenizer
from lqc_guard.training.low_rank import TunableBackbone
from lqc_guard.training.query_tuning import Tuned, tune_on_queries
from lqc_guard.training.tuning import Tuning
from recipes.classifier_data import first_look_examples, second_look_examples
from recipes.cues import fit_cues
from recipes.deberta import TunableDeberta
from recipes.sources import Sources

Model = StoredModel[ClassifierConfig]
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
UNTRAINED = StoredModel(CONFIG, {})
FIRST_TUNING = Tuning(group_rows=16, groups_per_step=2, rate=1.5e-3, first_block=2, seed=SEED)
SECOND_TUNING = Tuning(group_rows=7, groups_per_step=3, rate=8e-4, first_block=4, seed=SEED)


def second_config(start: Model) -> SecondLookConfig:
    if not start.config.second:
        raise InputError("The starting classifier has no second look; start from one that this recipe made.")
    return start.config.second


def first_look(sources: Sources, work: Path, start: Model = UNTRAINED) -> Tuned:
    config = start.config
    examples = sources.sampled(first_look_examples(sources, SEED))
    tokenizer = HubTokenizer(checkpoint_folder(config.backbone))
    tokens = [tokens_alone(tokenizer, config.template, example.text) for example in examples]
    torch.manual_seed(SEED)
    model = TunableBackbone(config.backbone, FIRST_TUNING.rank, FIRST_TUNING.first_block)
    model.start_from(start.updates)
    return tune_on_queries(model, tokens, examples, config.alpha, FIRST_TUNING, work)


def excerpts_and_cues(sources: Sources, work: Path, start: Model = UNTRAINED) -> tuple[Excerpts, Tensors]:
    """A trained start keeps its cues, since its second look learnt to read the excerpts that they choose."""
    second = second_config(start)
    embeddings = start.config.backbone.model_copy(update={"layers": (0,)})  # Tuning leaves them alone.
    words = Backbone(embeddings, {})
    cues = {name: tensor for name, tensor in start.tensors.items() if name.startswith(CUE_HEAD)}
    cues = cues or fit_cues(words, sources, SEED, work)
    return Excerpts(second, words, Mlp(cues, CUE_HEAD)), cues


def second_look(sources: Sources, work: Path, excerpts: Excerpts, start: Model = UNTRAINED) -> Tuned:
    spec = second_config(start).backbone
    examples = sources.sampled(second_look_examples(sources, SEED + 1))
    tokenizer = HubTokenizer(checkpoint_folder(spec))
    tokens = [tokens_in_context(tokenizer, excerpts(example.query).text, example.text) for example in examples]
    torch.manual_seed(SEED)
    model = TunableDeberta(spec, rank=SECOND_TUNING.rank, first_block=SECOND_TUNING.first_block)
    model.start_from(updates_in(start.tensors, SECOND_PREFIX))
    tuned = tune_on_queries(model, tokens, examples, start.config.alpha, SECOND_TUNING, work)
    return tuned._replace(tensors={SECOND_PREFIX + name: tensor for name, tensor in tuned.tensors.items()})
