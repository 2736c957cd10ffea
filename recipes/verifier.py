"""Rebuilds the shipped verifier: a model for English, and one for every other language."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lqc_guard.errors import InputError
from lqc_guard.runtime.arrays import Floats, Tensors
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.conversion import checkpoint_folder
from lqc_guard.runtime.model_folder import StoredModel, updates_in
from lqc_guard.runtime.spec import BackboneSpec
from lqc_guard.runtime.tokenizer import HubTokenizer
from lqc_guard.training.card import model_card
from lqc_guard.training.examples import AnswerExample
from lqc_guard.training.lessons import Lesson, lessons
from lqc_guard.training.metrics import Figures, span_figures
from lqc_guard.training.spans import SpanTraining, fit_span_head, verdicts
from lqc_guard.training.states import lesson_readings
from lqc_guard.training.tuning import Tuning
from lqc_guard.verify.calibration import LoggedAnswer, calibrate
from lqc_guard.verify.config import ENGLISH_PREFIX, VerifierConfig, parts
from lqc_guard.verify.hidden_state import HiddenStateVerifier
from recipes.answer_examples import Mixture
from recipes.sources import Sources
from recipes.twins import held_out_pairs, held_out_twins
from recipes.verifier_tuning import tune_on_claims

Model = StoredModel[VerifierConfig]


def _config(
    backbone: str, revision: str, unsupported_lean: float = 0, missing_number_lean: float = 0
) -> VerifierConfig:
    spec = BackboneSpec(name=backbone, revision=revision, layers=(10, 12), frozen_positions=True)
    return VerifierConfig(
        backbone=spec,
        hinted=True,
        near_miss_lean=1,
        unsupported_lean=unsupported_lean,
        missing_number_lean=missing_number_lean,
    )


def joined(general: Model, english: Model) -> Model:
    tensors = {**general.tensors, **{ENGLISH_PREFIX + name: tensor for name, tensor in english.tensors.items()}}
    return StoredModel(general.config.model_copy(update={"english": english.config}), tensors)


_MULTILINGUAL_CONFIG = _config(
    "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7",
    "b5113eb38ab63efdd7f280f8c144ea8b13f978ce",
)
_ENGLISH_CONFIG = _config(
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
    "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
    unsupported_lean=1.5,
    missing_number_lean=1,
)
UNTRAINED = joined(StoredModel(_MULTILINGUAL_CONFIG, {}), StoredModel(_ENGLISH_CONFIG, {}))
_TUNING = Tuning(rate=7e-4, group_rows=6, twin_slack=16, sample_steps=6, first_block=4)
_BLIND = SpanTraining(epochs=3, rate=4e-4)
_CARD_FIGURES = ("right passed", "right flagged", "wrong caught")


class Part(NamedTuple):
    """How one of the verifier's two models is trained."""

    is_english: bool
    tuning: Tuning
    false_alarms: float
    """The share of right answers from held-out domains that its threshold flags."""

    @property
    def name(self) -> str:
        return "english" if self.is_english else "multilingual"

    def of(self, whole: Model) -> Model:
        """This part of a verifier, as a model of its own."""
        own = parts(whole)[ENGLISH_PREFIX if self.is_english else ""]
        return StoredModel(own.config.model_copy(update={"english": None}), own.tensors)

    def examples(self, sources: Sources, epoch: int) -> Iterable[AnswerExample]:
        mixture = Mixture(sources, f"{self.tuning.seed} {epoch}")
        return sources.sampled(mixture.english() if self.is_english else mixture.multilingual())


ENGLISH = Part(True, replace(_TUNING, epochs=1.5, groups_per_step=3), false_alarms=0.07)
MULTILINGUAL = Part(False, replace(_TUNING, epochs=2.4, groups_per_step=3), false_alarms=0.08)


def tuned(part: Part, sources: Sources, work: Path, start: Model = UNTRAINED) -> dict[str, Floats]:
    """The slow step, which resumes from its checkpoint in `work`."""
    own = part.of(start)
    tokenizer = HubTokenizer(checkpoint_folder(own.config.backbone))

    def epoch_lessons(epoch: int) -> list[Lesson]:
        return lessons(tokenizer, own.config, part.examples(sources, epoch))

    return tune_on_claims(own, epoch_lessons, part.tuning, work)


def with_blind_head(part: Part, sources: Sources, tensors: Tensors, start: Model = UNTRAINED) -> Model:
    """The evidence-free head learns on the served states. It begins as the start's, or else as a copy of the other."""
    own = part.of(start)
    backbone = Backbone(own.config.backbone, updates_in(tensors))
    examples = sources.sampled(Mixture(sources, "blind").without_evidence(english=part.is_english))
    found = lessons(backbone.tokenizer, own.config, examples)
    first = own.tensors or {name.replace("sighted.", "blind."): tensor for name, tensor in tensors.items()}
    blind = fit_span_head("blind", found, lesson_readings(backbone, found), _BLIND, first)
    return StoredModel(own.config, {**tensors, **blind})


def calibrated(part: Part, sources: Sources, model: Model) -> Model:
    conversations = sources.sampled(held_out_twins(english=part.is_english))
    log = [LoggedAnswer(true.question, true.answer, true.evidence) for true, *_ in conversations]
    return calibrate(HiddenStateVerifier(model), log, part.false_alarms).model


def with_card(model: Model, sources: Sources, start: Model = UNTRAINED) -> Model:
    figures: Figures = {}
    for part in (ENGLISH, MULTILINGUAL):
        pairs = sources.sampled(held_out_pairs(english=part.is_english))
        examples = [twin for pair in pairs for twin in pair]
        found = span_figures(examples, verdicts(model, examples))
        figures |= {f"{part.name}, {len(pairs)} pairs: {name}": found[name] for name in _CARD_FIGURES}
    card = model_card(
        model.config,
        data=sources.credits(),
        settings={part.name: part.tuning for part in (ENGLISH, MULTILINGUAL)},
        figures=figures,
        measured_on="model-written conversations from domains that training left out, on which the thresholds were set",
        start_card=start.card,
    )
    return replace(model, card=card)


def build(sources: Sources, work: Path, start: Model = UNTRAINED) -> Model:
    """`start` gives the backbones and, if it has been trained, the updates and heads to go on from."""
    if not start.config.english:
        raise InputError("The starting verifier has no model for English; start from one that this recipe made.")

    def trained(part: Part) -> Model:
        tensors = tuned(part, sources, work, start)
        return calibrated(part, sources, with_blind_head(part, sources, tensors, start))

    return with_card(joined(trained(MULTILINGUAL), trained(ENGLISH)), sources, start)
