"""Whole models from a user's examples: adapted from an existing model, or new on any backbone."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

import torch

from lqc_guard.errors import InputError
from lqc_guard.query.classifier import QueryClassifier
from lqc_guard.query.config import ClassifierConfig
from lqc_guard.query.encoder import hybrid, tokens_alone
from lqc_guard.query.reading import canonical, last_question
from lqc_guard.results import KINDS
from lqc_guard.runtime.arrays import Floats, Tensors
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.cache import cache_folder
from lqc_guard.runtime.conversion import checkpoint_folder
from lqc_guard.runtime.model_folder import Config, StoredModel, updates_in
from lqc_guard.runtime.threads import parallel_map
from lqc_guard.runtime.tokenizer import HubTokenizer
from lqc_guard.training.backbones import pinned
from lqc_guard.training.card import model_card
from lqc_guard.training.examples import AnswerExample, QueryExample
from lqc_guard.training.lessons import FocusedCase, focused_cases, lessons_of
from lqc_guard.training.low_rank import TunableBackbone
from lqc_guard.training.metrics import Figures, flag_figures, span_figures
from lqc_guard.training.queries import QueryTraining, adapted_heads, fit_adaptable_head, for_first_look
from lqc_guard.training.query_tuning import tune_on_queries
from lqc_guard.training.spans import SpanTraining, fit_span_head, verdicts
from lqc_guard.training.states import lesson_readings, query_states
from lqc_guard.training.tuning import Tuning
from lqc_guard.verify.config import VerifierConfig, part_for
from lqc_guard.verify.hidden_state import HiddenStateVerifier

Example = TypeVar("Example", QueryExample, AnswerExample)
_HELD_OUT_SHARE = 0.2
_FEWEST_EXAMPLES = 10
_NEW_THRESHOLD = 0.5
_ADAPTING_SLOWDOWN = 5
"""A verifier that is adapted learns this many times as slowly as a new one."""
_NO_SENTENCES = "The answers hold no sentences to learn from; give some that are not only code or markup."


class Trained(NamedTuple, Generic[Config]):
    model: StoredModel[Config]
    before: Figures | None
    """The starting model's held-out figures, if there was one."""
    after: Figures


def _subject(example: QueryExample | AnswerExample) -> str:
    if isinstance(example, QueryExample):
        return canonical(example.text)
    return canonical(example.question or "".join(passage.text for passage in example.evidence) or example.answer)


def _wording(example: QueryExample | AnswerExample) -> str:
    return canonical(example.text if isinstance(example, QueryExample) else f"{example.question} {example.answer}")


def hold_out(examples: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """Training and held-out examples. Repeats stay on one side, and so do answers to one question if there are many."""
    keys = [_subject(example) for example in examples]
    if len(set(keys)) < _FEWEST_EXAMPLES:
        keys = [_wording(example) for example in examples]
    distinct = sorted(set(keys))
    if len(distinct) < _FEWEST_EXAMPLES:
        raise InputError(f"There are {len(distinct)} different examples; give at least {_FEWEST_EXAMPLES}.")
    held = set(random.Random(seed).sample(distinct, round(len(distinct) * _HELD_OUT_SHARE)))
    training = [example for example, key in zip(examples, keys) if key not in held]
    return training, [example for example, key in zip(examples, keys) if key in held]


def _trained(
    model: StoredModel[Config],
    start: StoredModel[Config] | None,
    score: Callable[[StoredModel[Config]], Figures],
    settings: object,
    sizes: tuple[int, int],
) -> Trained[Config]:
    after = score(model)
    trained_on, held_out = sizes
    card = model_card(
        model.config,
        data=[f"{trained_on} examples given by the user"],
        settings=settings,
        figures=after,
        measured_on=f"{held_out} held-out examples",
        start_card=start.card if start else "",
    )
    return Trained(replace(model, card=card), score(start) if start else None, after)


def _tuned_updates(examples: Sequence[QueryExample], config: ClassifierConfig, tuning: Tuning) -> Tensors:
    tokenizer = HubTokenizer(checkpoint_folder(config.backbone))
    questions = (example.text[slice(*last_question(example.text))] for example in examples)
    tokens = [tokens_alone(tokenizer, config.template, question) for question in questions]
    torch.manual_seed(tuning.seed)
    model = TunableBackbone(config.backbone, tuning.rank, tuning.first_block)
    return tune_on_queries(model, tokens, examples, config.alpha, tuning, cache_folder() / "checkpoints").tensors


def _new_classifier(
    examples: Sequence[QueryExample], config: ClassifierConfig, settings: QueryTraining, tune_epochs: int
) -> StoredModel[ClassifierConfig]:
    """The paper's model: one look, at the query alone."""
    if len({example.flawed for example in examples}) < 2:
        raise InputError("A new classifier needs both clear and flawed examples; add some, or adapt a model.")
    seen = {kind: _NEW_THRESHOLD for kind in KINDS if any(example.labels.get(kind) for example in examples)}
    config = config.model_copy(update={"backbone": pinned(config.backbone), "thresholds": seen})
    tensors = _tuned_updates(examples, config, Tuning(tune_epochs, seed=settings.seed)) if tune_epochs else {}
    texts = [example.text for example in examples]
    states = query_states(Backbone(config.backbone, updates_in(tensors)), config.template, texts)
    head = fit_adaptable_head("kinds", hybrid(states, config.alpha), examples, KINDS, settings)
    return StoredModel(config, {**tensors, **head})


def train_classifier(
    examples: Sequence[QueryExample],
    held_out: Sequence[QueryExample],
    start: QueryClassifier | ClassifierConfig,
    settings: QueryTraining,
    tune_epochs: int = 0,
) -> Trained[ClassifierConfig]:
    """Adapt a classifier or, given a config, train a new one, first tuning its backbone for `tune_epochs`."""
    if isinstance(start, QueryClassifier):
        base = start.model
        if new := {kind for e in examples for kind in KINDS if e.labels.get(kind)} - set(base.config.thresholds):
            raise InputError(f"This classifier was trained without {min(new)}; train a new one with --backbone.")
        trained = start.with_heads(replace(base, tensors={**base.tensors, **adapted_heads(start, examples, settings)}))
    else:
        base, trained = None, QueryClassifier(_new_classifier(for_first_look(examples), start, settings, tune_epochs))

    def score(model: StoredModel[ClassifierConfig]) -> Figures:
        classifier = trained.with_heads(model)
        flagged = parallel_map(lambda example: classifier.assess(example.query).kind is not None, held_out)
        return flag_figures([example.flawed for example in held_out], flagged)

    return _trained(trained.model, base, score, settings, (len(examples), len(held_out)))


def _head_cases(
    sighted: Sequence[AnswerExample], blind: Sequence[AnswerExample], config: VerifierConfig
) -> dict[str, list[FocusedCase]]:
    """What each head learns from, by its name."""
    without_evidence = [replace(example, evidence=[]) for example in blind]
    return {
        "sighted": list(focused_cases(sighted, config.evidence_bytes)),
        "blind": list(focused_cases(without_evidence, config.evidence_bytes)),
    }


def _fitted_heads(
    backbone: Backbone,
    config: VerifierConfig,
    cases: Mapping[str, Sequence[FocusedCase]],
    settings: SpanTraining,
    start: Tensors | None,
) -> dict[str, Floats]:
    """Each named head that has cases to learn from."""
    tensors: dict[str, Floats] = {}
    for name, own in cases.items():
        if found := [lesson for case in own for lesson in lessons_of(backbone.tokenizer, config, *case)]:
            tensors |= fit_span_head(name, found, lesson_readings(backbone, found), settings, start)
    return tensors


def _require_right_and_wrong(sighted: Sequence[AnswerExample]) -> None:
    """Without both, a tagger learns where claims are and not whether they hold."""
    if len({bool(example.spans) for example in sighted}) < 2:
        raise InputError("Training needs both right and wrong answers, each with its evidence; add the missing ones.")


def _new_verifier(
    examples: Sequence[AnswerExample], config: VerifierConfig, settings: SpanTraining
) -> StoredModel[VerifierConfig]:
    sighted = [example for example in examples if example.evidence]
    _require_right_and_wrong(sighted)
    cases = _head_cases(sighted, examples, config)
    if not all(cases.values()):
        raise InputError(_NO_SENTENCES)
    config = config.model_copy(update={"backbone": pinned(config.backbone)})
    return StoredModel(config, _fitted_heads(Backbone(config.backbone, {}), config, cases, settings, None))


def _adapted_verifier(
    examples: Sequence[AnswerExample], start: HiddenStateVerifier, settings: SpanTraining
) -> StoredModel[VerifierConfig]:
    """Each head of each of its models learns from the claims that it would judge."""
    config, tensors = start.model.config, dict(start.model.tensors)
    if sighted := [example for example in examples if example.evidence]:
        _require_right_and_wrong(sighted)
    cases = _head_cases(sighted, [example for example in examples if not example.evidence], config)
    if not any(cases.values()):
        raise InputError(_NO_SENTENCES)
    for prefix, reader in start.readers.items():
        own = {name: [one for one in found if part_for(config, one.case) == prefix] for name, found in cases.items()}
        if any(own.values()):
            heads = _fitted_heads(reader.backbone(), reader.model.config, own, settings, reader.model.tensors)
            tensors |= {prefix + name: tensor for name, tensor in heads.items()}
    return StoredModel(config, tensors)


def train_verifier(
    examples: Sequence[AnswerExample],
    held_out: Sequence[AnswerExample],
    start: HiddenStateVerifier | VerifierConfig,
    settings: SpanTraining,
) -> Trained[VerifierConfig]:
    """Adapt a verifier or, given a config, train a new one."""
    if isinstance(start, HiddenStateVerifier):
        settings = replace(settings, rate=settings.rate / _ADAPTING_SLOWDOWN)
        base, trained = start.model, _adapted_verifier(examples, start, settings)
    else:
        base, trained = None, _new_verifier(examples, start, settings)

    def score(model: StoredModel[VerifierConfig]) -> Figures:
        return span_figures(held_out, verdicts(model, held_out))

    return _trained(trained, base, score, settings, (len(examples), len(held_out)))
