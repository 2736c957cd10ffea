"""The loop that tunes backbones, on queries and on claims."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from lqc_guard.errors import ModelError
from lqc_guard.query.encoder import QueryTokens
from lqc_guard.results import Passage
from lqc_guard.runtime.conversion import checkpoint_folder
from lqc_guard.runtime.model_folder import StoredModel, updates_in
from lqc_guard.runtime.spec import BackboneSpec
from lqc_guard.runtime.tokenizer import HubTokenizer
from lqc_guard.training.examples import AnswerExample, QueryExample
from lqc_guard.training.lessons import lessons
from lqc_guard.training.low_rank import TunableBackbone
from lqc_guard.training.query_tuning import tune_on_queries
from lqc_guard.training.tuning import Tuning
from lqc_guard.verify.config import VerifierConfig
from recipes.verifier_tuning import tune_on_claims
from tests.tiny_models import tiny_backbone
from tests.training.tuning_steps import STEPS_PER_SAVE, TuningSteps

ROWS, STEPS = 12, 6
SETTINGS = Tuning(group_rows=2, groups_per_step=1, rank=2, first_block=1, rate=0.02)


@pytest.fixture(scope="module")
def on_queries(tmp_path_factory):
    spec = BackboneSpec(name=tiny_backbone(tmp_path_factory.mktemp("bert"), "bert"), layers=(2,))
    tokens = [QueryTokens((2, 5 + row % 2, *range(7, 9 + row % 3))) for row in range(ROWS)]

    def run(work, settings=SETTINGS, start=None, first_label=0):
        labels = [first_label, *(row % 2 for row in range(1, ROWS))]
        examples = [QueryExample("", {"incomplete": on}, family=f"{row // 2}") for row, on in enumerate(labels)]
        torch.manual_seed(0)
        model = TunableBackbone(spec, settings.rank, settings.first_block)
        model.start_from(updates_in(start or {}))
        return tune_on_queries(model, tokens, examples, 0.25, settings, work)

    return run


@pytest.fixture(scope="module")
def on_claims(tmp_path_factory):
    folder = tiny_backbone(tmp_path_factory.mktemp("deberta"), "deberta-v2")
    config = VerifierConfig(backbone=BackboneSpec(name=folder, layers=(2,), frozen_positions=True), hinted=True)
    tokenizer = HubTokenizer(checkpoint_folder(config.backbone))

    def run(work, settings=SETTINGS, start=None, first_label=0):
        labels = [first_label, *(row % 2 for row in range(1, ROWS))]
        examples = [
            AnswerExample(f"Van {row // 2}?", f"It is {row % 2} m.", [Passage(text="It is 0 m.")], {(6, 7): wrong})
            for row, wrong in enumerate(labels)
        ]
        found = lessons(tokenizer, config, examples)
        return tune_on_claims(StoredModel(config, start or {}), lambda epoch: found, settings, work)

    return run


@pytest.fixture(params=["queries", "claims"])
def tensors_of(request, on_queries, on_claims):
    if request.param == "claims":
        return on_claims
    return lambda *arguments, **options: on_queries(*arguments, **options).tensors


@pytest.fixture
def steps(monkeypatch):
    return TuningSteps(monkeypatch)


def test_an_interrupted_run_ends_where_a_whole_one_does(tensors_of, steps, tmp_path):
    whole = tensors_of(tmp_path / "whole")
    assert steps.taken == STEPS
    assert all(tensor.any() for tensor in whole.values())
    steps.begin(interrupt_after=STEPS_PER_SAVE + 1)
    with pytest.raises(KeyboardInterrupt):
        tensors_of(tmp_path / "cut")
    for left in (STEPS - STEPS_PER_SAVE, 0):
        steps.begin()
        np.testing.assert_equal(tensors_of(tmp_path / "cut"), whole)
        assert steps.taken == left


def test_a_checkpoint_serves_only_its_own_data_settings_and_start(tensors_of, steps, tmp_path):
    first = tensors_of(tmp_path)
    for change in ({"first_label": 1}, {"settings": replace(SETTINGS, rate=0.01)}, {"start": first}):
        steps.begin()
        tensors_of(tmp_path, **change)
        assert steps.taken == STEPS, change
    steps.begin()
    np.testing.assert_equal(tensors_of(tmp_path), first)
    assert steps.taken == 0


def test_no_steps_from_a_trained_model_give_that_model(tensors_of, tmp_path):
    trained = tensors_of(tmp_path)
    again = tensors_of(tmp_path, replace(SETTINGS, epochs=0, seed=1), start=trained)
    np.testing.assert_equal(updates_in(again), updates_in(trained))
    assert again.keys() == trained.keys()
    for name, tensor in trained.items():
        np.testing.assert_allclose(again[name], tensor, atol=1e-4)  # A head is standardised anew.


@pytest.mark.parametrize("other", [{"rank": 3}, {"first_block": 0}])
def test_a_start_with_other_updates_is_refused(on_claims, other, tmp_path):
    trained = on_claims(tmp_path, replace(SETTINGS, epochs=0))
    with pytest.raises(ModelError, match="another rank, or are in other blocks"):
        on_claims(tmp_path, replace(SETTINGS, **other), start=trained)


def test_a_damaged_checkpoint_is_named(on_queries, tmp_path):
    on_queries(tmp_path)
    (checkpoint,) = tmp_path.iterdir()
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
    with pytest.raises(ModelError, match=f"{checkpoint.name} is damaged"):
        on_queries(tmp_path)


def test_twins_are_read_together_and_their_vectors_are_kept(on_queries, tmp_path):
    tuned = on_queries(tmp_path)
    families = [example.family for example in tuned.examples]
    assert families[::2] == families[1::2] != sorted(families[::2])
    assert tuned.vectors.any(axis=1).all()
    np.testing.assert_equal(on_queries(tmp_path).vectors, tuned.vectors)


def test_part_of_an_epoch_takes_that_part_of_its_steps(on_queries, steps, tmp_path):
    on_queries(tmp_path, replace(SETTINGS, epochs=1.5))
    assert steps.taken == 9
